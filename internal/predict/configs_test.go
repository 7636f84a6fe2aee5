package predict

import (
	"bytes"
	"image"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"ortrun/internal/base/jsonread"
	"ortrun/internal/media/imageio"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/result"
	"ortrun/internal/tensor"
)

// configCase is a line that scripts/check_configs.py --write-tests made from the
// input tensor of transformers, timm or RF-DETR.
type configCase struct {
	Name      string                    `json:"name"`
	Model     string                    `json:"model"`
	Files     map[string]jsontext.Value `json:"files"`
	Warning   string                    `json:"warning"` // if it is set, there is no tensor
	Photo     [2]int                    `json:"photo"`
	Shape     []int                     `json:"shape"`
	Samples   []float64                 `json:"samples"`
	Tolerance float64                   `json:"tolerance"`
	Unmasked  int64                     `json:"unmasked"` // the sum of the pixel mask
	Label     string                    `json:"label"`
	Score     float64                   `json:"score"`
}

const scatter = 2654435761 // a prime that spreads numbers

// hashedNoise is a picture in which a shift of one pixel shows.
func hashedNoise(size image.Point) *imageio.Image {
	img := imageio.New(size.X, size.Y)
	for i := range img.Pix {
		img.Pix[i] = uint8(uint32(i) * uint32(i) * scatter >> 24)
	}
	return img
}

// samples returns 12 scattered values, and the mean of all.
func samples(values []float32) (picked []float64) {
	for i := range 12 {
		picked = append(picked, float64(values[i*scatter%len(values)]))
	}
	sum := 0.0
	for _, value := range values {
		sum += float64(value)
	}
	return append(picked, sum/float64(len(values)))
}

// configModel has the inputs and outputs of the script's model of that kind. Its logits are 2, 1 and -1.
func configModel(kind string) *onnxtest.Builder {
	b := onnxtest.New().Node("ReduceMean", "pixel_values", "mean", "keepdims", 0).Node("Sub", "mean mean", "zero")
	gives := func(name string, values []float32, shape ...int) {
		dims := make([]any, len(shape))
		for i, size := range shape {
			dims[i] = size
		}
		b.Const(name+"_values", values, shape...).Node("Add", name+"_values zero", name).Output(name, onnx.Float32, dims...)
	}
	logits, box := []float32{2, 1, -1}, []float32{0.5, 0.5, 0.2, 0.2}
	switch kind {
	case "classifier":
		b.Input("pixel_values", onnx.Float32, 1, 3, "h", "w")
		gives("logits", logits, 1, 3)
	case "detr":
		b.Input("pixel_values", onnx.Float32, 1, 3, "h", "w").Input("pixel_mask", onnx.Int64, 1, "h", "w")
		gives("logits", logits, 1, 1, 3)
		gives("pred_boxes", box, 1, 1, 4)
	case "rfdetr":
		b.Input("pixel_values", onnx.Float32, 1, 3, 384, 384)
		gives("dets", box, 1, 1, 4)
		gives("labels", logits, 1, 1, 3)
	}
	return b
}

func TestConfigFilesGiveTheLibrarysInput(t *testing.T) {
	data, err := os.ReadFile("testdata/configs.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var c configCase
		if err := jsonread.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		t.Run(c.Name, func(t *testing.T) {
			path := configModel(c.Model).Save(t)
			for name, content := range c.Files {
				beside(t, path, name, string(content))
			}
			p := open(t, path, family.Overrides{AllowUnknown: c.Warning != ""}, Options{Workers: 1})
			notes := strings.Join(p.Spec.Notes, "\n")
			if warns := strings.Contains(notes, ".json "); warns != (c.Warning != "") || !strings.Contains(notes, c.Warning) {
				t.Errorf("the warnings are %q, want %q", notes, c.Warning)
			}
			if c.Warning == "" {
				c.checkInputs(t, p)
			}
			if c.Label != "" {
				c.checkBestClass(t, p)
			}
		})
	}
}

func (c *configCase) checkInputs(t *testing.T, p *Predictor) {
	inputs, err := p.Inputs(hashedNoise(image.Pt(c.Photo[0], c.Photo[1])))
	if err != nil {
		t.Fatal(err)
	}
	pixels, _ := tensor.Data[float32](inputs[0])
	near := func(a, b float64) bool { return math.Abs(a-b) <= c.Tolerance }
	if shape, got := inputs[0].Shape()[1:], samples(pixels); !slices.Equal(shape, c.Shape) || !slices.EqualFunc(got, c.Samples, near) {
		t.Errorf("got %v with\n%.6f, want %v with\n%.6f", shape, got, c.Shape, c.Samples)
	}
	if c.Unmasked == 0 {
		return
	}
	mask, _ := tensor.Data[int64](inputs[1])
	var sum int64
	for _, value := range mask {
		sum += value
	}
	if sum != c.Unmasked {
		t.Errorf("the pixel mask adds up to %d, want %d", sum, c.Unmasked)
	}
}

func (c *configCase) checkBestClass(t *testing.T, p *Predictor) {
	rec, err := p.Predict(t.Context(), Request{Image: hashedNoise(image.Pt(8, 8))})
	if err != nil {
		t.Fatal(err)
	}
	if rec.Task == result.Values { // a regressor's
		if float64(rec.Values[0]) != c.Score {
			t.Errorf("the values are %v, want %g first", rec.Values, c.Score)
		}
		return
	}
	if best := rec.Classes[0]; best.Name != c.Label || c.Score != 0 && math.Abs(best.Confidence-c.Score) > 1e-5 {
		t.Errorf("the best class is %+v, want %s with %g", best, c.Label, c.Score)
	}
}
