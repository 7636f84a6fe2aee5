package family

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"ortrun/internal/base/pyliteral"
	"ortrun/internal/postprocess"
	"ortrun/internal/preprocess"
	"ortrun/internal/result"
	"ortrun/internal/tensor"
)

// Overrides is what flags or a MODEL.ortrun.json say of a model. A zero field
// says nothing. The JSON keys are a public contract (docs/settings.md).
type Overrides struct {
	Family    string      `json:"family,omitzero"`
	Task      result.Task `json:"task,omitzero"`
	Labels    []string    `json:"labels,omitzero"`
	Keypoints [2]int      `json:"kpt_shape,omitzero"` // how many, and the values of each

	// Pixels names a whole recipe, which the keys after it change. [preprocess.Recipe] explains those.
	Pixels    string             `json:"pixels,omitzero"`
	Size      Size               `json:"imgsz,omitzero"`
	Stride    int                `json:"stride,omitzero"`
	Resize    preprocess.Resize  `json:"resize,omitzero"`
	Filter    preprocess.Filter  `json:"filter,omitzero"`
	Keep      float64            `json:"crop,omitzero"`
	Scale     Scale              `json:"scale,omitzero"`
	Mean      *Triple            `json:"mean,omitzero"`
	Std       *Triple            `json:"std,omitzero"`
	BGR       *bool              `json:"bgr,omitzero"`
	Pad       preprocess.Padding `json:"pad,omitzero"`
	ResizeTo  Size               `json:"resize_to,omitzero"`
	RoundDown *bool              `json:"round_down,omitzero"`

	// Inputs gives constant values to inputs that are not the picture, by their names.
	Inputs map[string]Constant `json:"inputs,omitzero"`

	Conf float64        `json:"conf,omitzero"` // the default of --conf
	IoU  float64        `json:"iou,omitzero"`  // the default of --iou
	Head *HeadOverrides `json:"head,omitzero"`
	TaskOverrides

	// Catalogue is the catalogue's overrides for the model, as JSON.
	Catalogue []byte `json:"-"`
	// Prompts has the values of the inputs that stand for the prompts, by their names.
	Prompts map[string]*tensor.Tensor `json:"-"`
	// AllowUnknown is for a caller that reports no answers. An unknown setting then takes its usual value.
	AllowUnknown bool `json:"-"`
}

// HeadOverrides is the key "head". With a Layout it describes a whole head. Without
// one, it changes some choices of the head that is read from the graph.
type HeadOverrides struct {
	postprocess.Decoding
	Activation string `json:"activation,omitzero"` // what ortrun applies to the scores
	// AnchorsAssumed keeps the warning about default anchors, where ortrun has written them out.
	AnchorsAssumed bool `json:"anchors_assumed,omitzero"`
}

// activationNames has the name of each [postprocess.Scoring].
var activationNames = []string{postprocess.Direct: "none", postprocess.Sigmoid: "sigmoid", postprocess.Softmax: "softmax"}

// String returns the description as JSON on one line.
func (o *HeadOverrides) String() string {
	data, _ := json.Marshal(o) // it holds nothing that JSON cannot
	return string(data)
}

func (o *HeadOverrides) check() error {
	if o == nil {
		return nil
	}
	if err := cmp.Or(o.CheckValues(), oneOf("activation", o.Activation, activationNames)); err != nil {
		return fmt.Errorf("head: %w", err)
	}
	return nil
}

// TaskOverrides are the keys for models that give no boxes.
type TaskOverrides struct {
	Output         string              `json:"output,omitzero"`       // the name of the output to read
	OutputRange    [2]float64          `json:"output_range,omitzero"` // of a picture's values, or of landmarks' coordinates
	Logits         *bool               `json:"logits,omitzero"`       // the output still needs a sigmoid or a softmax
	Independent    *bool               `json:"independent,omitzero"`  // each class has a sigmoid of its own
	Pooling        postprocess.Pooling `json:"pooling,omitzero"`
	Blank          string              `json:"blank,omitzero"` // "first" or "last"
	DBThreshold    *float64            `json:"db_thresh,omitzero"`
	DBBoxThreshold *float64            `json:"db_box_thresh,omitzero"`
	DBUnclip       float64             `json:"db_unclip_ratio,omitzero"`
}

func (o *TaskOverrides) checkTaskKeys() error {
	notShare := func(v *float64) bool { return v != nil && (*v < 0 || *v > 1) }
	switch {
	case o.OutputRange != [2]float64{} && o.OutputRange[0] >= o.OutputRange[1]:
		return fmt.Errorf("output_range is %v, expected the lowest value and then the highest", o.OutputRange)
	case notShare(o.DBThreshold), notShare(o.DBBoxThreshold):
		return errors.New("db_thresh and db_box_thresh must be from 0 to 1")
	case o.DBUnclip < 0 || o.DBUnclip > 10:
		return fmt.Errorf("db_unclip_ratio is %g, expected a number above 0 and up to 10", o.DBUnclip)
	}
	return cmp.Or(
		oneOf("pooling", o.Pooling, []postprocess.Pooling{postprocess.FirstToken, postprocess.MeanToken}),
		oneOf("blank", o.Blank, []string{"first", "last"}),
	)
}

const maxKeep = 1.5 // the largest crop_pct among timm's models is 1.15

// maxSide is the longest side of a model's input, in pixels.
const maxSide = 16384

// Check reports the first setting that cannot be right for any model.
func (o *Overrides) Check() error {
	switch {
	case o.Family != "" && find(o.Family) == nil:
		return oneOf("family", o.Family, Names())
	case o.Keypoints != [2]int{} && (o.Keypoints[0] < 1 || o.Keypoints[0] > 1<<16 || o.Keypoints[1] != 2 && o.Keypoints[1] != 3):
		return fmt.Errorf("kpt_shape is %v, expected a count and then 2 or 3", o.Keypoints)
	case o.Stride < 0 || o.Stride > 1024:
		return fmt.Errorf("stride is %d, expected 1 to 1024", o.Stride)
	case o.Keep != 0 && !(o.Keep >= 0.1 && o.Keep <= maxKeep):
		return fmt.Errorf("crop is %g, expected 0.1 to %g", o.Keep, maxKeep)
	case !(o.Conf >= 0 && o.Conf <= 1):
		return fmt.Errorf("conf is %g, expected 0 to 1", o.Conf)
	case !(o.IoU >= 0 && o.IoU <= 1):
		return fmt.Errorf("iou is %g, expected 0 to 1", o.IoU)
	case o.Std != nil && slices.Contains(o.Std[:], 0):
		return errors.New("std is 0, and pixels are divided by it")
	}
	return cmp.Or(
		oneOf("task", o.Task, result.Tasks),
		oneOf("pixels", o.Pixels, RecipeNames()),
		o.checkTaskKeys(),
		o.Head.check(),
		oneOf("resize", o.Resize, preprocess.Resizes),
		oneOf("filter", o.Filter, preprocess.Filters),
	)
}

func oneOf[T ~string](key string, value T, allowed []T) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%s is %q, expected one of %s", key, value, list(allowed))
}

func list[T ~string](words []T) string {
	var b strings.Builder
	for _, word := range words {
		b.WriteString(", " + string(word))
	}
	return strings.TrimPrefix(b.String(), ", ")
}

// numbers reads a Python or JSON number, list or string of numbers. Besides
// commas, it takes the separators that people type: "480x640" and "0.5 0.5 0.5".
func numbers(s string) ([]float64, error) {
	fields := strings.FieldsFunc(s, func(r rune) bool { return strings.ContainsRune(",xX\" \t\r\n[]()", r) })
	return pyliteral.Numbers(strings.Join(fields, ","))
}

// Size is a height and a width, in the order of Ultralytics' imgsz.
type Size [2]int

func (s Size) point() image.Point { return image.Pt(s[1], s[0]) }

func sizeOf(p image.Point) Size { return Size{p.Y, p.X} }

// Set reads one side, or both.
func (s *Size) Set(text string) error {
	sides, err := numbers(text)
	bad := func(v float64) bool { return v < 1 || v > maxSide || v != math.Trunc(v) }
	if err != nil || len(sides) != 1 && len(sides) != 2 || slices.ContainsFunc(sides, bad) {
		return fmt.Errorf("expected a side, or a height and a width, from 1 to %d", maxSide)
	}
	*s = Size{int(sides[0]), int(sides[len(sides)-1])}
	return nil
}

// UnmarshalJSON reads a number or a list.
func (s *Size) UnmarshalJSON(data []byte) error { return unmarshal("imgsz", data, s.Set) }

// Triple is a value for each channel of the input tensor.
type Triple [3]float64

// Set reads one value for all channels, or three.
func (t *Triple) Set(text string) error {
	values, err := numbers(text)
	if err != nil || len(values) != 1 && len(values) != 3 {
		return errors.New("expected one number or three")
	}
	*t = Triple{values[0], values[len(values)/2], values[len(values)-1]}
	return nil
}

// UnmarshalJSON reads a number or a list.
func (t *Triple) UnmarshalJSON(data []byte) error { return unmarshal("mean or std", data, t.Set) }

// Scale is what a pixel of 0..255 is divided by.
type Scale float64

// Set reads a divisor or a factor. Tools differ on which they state, and no model
// wants its pixels enlarged, so 255, 1/255 and 0.00392 all mean the same.
func (s *Scale) Set(text string) error {
	values, err := numbers(strings.TrimPrefix(strings.Trim(text, `"`), "1/"))
	if err != nil || len(values) != 1 || values[0] < 1e-6 || values[0] > 1e6 {
		return errors.New("expected a number such as 255, 1/255 or 1")
	}
	divisor := max(values[0], 1/values[0])
	if half := math.Round(2*divisor) / 2; values[0] < 1 && math.Abs(half/divisor-1) < 1e-3 {
		divisor = half
	}
	*s = Scale(divisor)
	return nil
}

// UnmarshalJSON reads a number or a string.
func (s *Scale) UnmarshalJSON(data []byte) error { return unmarshal("scale", data, s.Set) }

func unmarshal(key string, data []byte, set func(string) error) error {
	if string(data) == "null" {
		return nil
	}
	if err := set(string(data)); err != nil {
		return fmt.Errorf("%s is %.40s: %w", key, data, err)
	}
	return nil
}
