package family

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"ortrun/internal/base/pyliteral"
	"ortrun/internal/preprocess"
	"ortrun/internal/result"
)

// Overrides is what flags or a MODEL.ortrun.json say of a model. A zero field
// says nothing. The JSON keys are a public contract (docs/families.md).
type Overrides struct {
	Family    string            `json:"family,omitzero"`
	Task      result.Task       `json:"task,omitzero"`
	Labels    []string          `json:"labels,omitzero"`
	Keypoints [2]int            `json:"kpt_shape,omitzero"` // how many, and the values of each
	Size      Size              `json:"imgsz,omitzero"`
	Stride    int               `json:"stride,omitzero"`
	Resize    preprocess.Resize `json:"resize,omitzero"`
	Filter    preprocess.Filter `json:"filter,omitzero"`
	Keep      float64           `json:"crop,omitzero"`
	Scale     Scale             `json:"scale,omitzero"`
	Mean      *Triple           `json:"mean,omitzero"`
	Std       *Triple           `json:"std,omitzero"`
	BGR       *bool             `json:"bgr,omitzero"`
	IoU       float64           `json:"iou,omitzero"` // the default of --iou
	PixelOverrides
	Head *HeadOverrides `json:"head,omitzero"`
	TaskOverrides

	// Catalogue is the catalogue's overrides for the model, as JSON.
	Catalogue []byte `json:"-"`
}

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
	case !(o.IoU >= 0 && o.IoU <= 1):
		return fmt.Errorf("iou is %g, expected 0 to 1", o.IoU)
	case o.Std != nil && slices.Contains(o.Std[:], 0):
		return errors.New("std is 0, and pixels are divided by it")
	}
	return cmp.Or(
		oneOf("task", o.Task, Tasks()),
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
