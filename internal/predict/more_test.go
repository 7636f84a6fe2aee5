package predict

import (
	"errors"
	"fmt"
	"image"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/disintegration/imaging"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/testenv"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/result"
	"ortrun/internal/session/ortlib"
	"ortrun/internal/session/ortlib/ortlibtest"
)

// Most models in zoo/more do not say all that is needed to run them. Each must be refused
// until it is told, and must then give the answer of its makers' recipe in Python.

var (
	faceCrop = image.Rect(179, 62, 271, 176)
	wideCrop = image.Rect(140, 34, 310, 204)
)

func bestBox(r *result.Record) []float64 {
	if len(r.Detections) == 0 {
		return nil
	}
	d := r.Detections[0]
	return []float64{d.Box.X1, d.Box.Y1, d.Box.X2, d.Box.Y2, 500 * d.Confidence} // so that 0.002 counts as a pixel does
}

func bestClass(r *result.Record) []float64 {
	return []float64{float64(r.Classes[0].Class), r.Classes[0].Confidence}
}

func shares(classes ...int) func(*result.Record) []float64 {
	return func(r *result.Record) []float64 {
		all := make([]float64, len(classes))
		for _, area := range r.Areas {
			if at := slices.Index(classes, area.Class); at >= 0 {
				all[at] = area.Share
			}
		}
		return all
	}
}

func firstPoint(r *result.Record) []float64 { return []float64{r.Keypoints[0].X, r.Keypoints[0].Y} }

func firstNumbers(r *result.Record) (numbers []float64) {
	for _, v := range slices.Concat(r.Values, r.Embedding) {
		numbers = append(numbers, float64(v))
	}
	return numbers[:min(len(numbers), 4)]
}

func TestUnseenModelsAreRightOrAsk(t *testing.T) {
	for _, c := range []struct {
		model    string
		offers   string // in the refusal; "" if it needs nothing
		settings string
		photo    string
		crop     image.Rectangle
		answer   func(*result.Record) []float64
		want     []float64
		within   float64
	}{
		{
			model: "ppocrv3_det_en", offers: "--imgsz 736; add the recipe that it was trained with, such as --pixels imagenet", settings: `{"pixels": "imagenet", "bgr": true, "imgsz": 736, "db_unclip_ratio": 2}`,
			photo: "000000143931", answer: func(r *result.Record) []float64 { return []float64{float64(len(r.Detections))} }, want: []float64{12},
		},
		{
			model: "fsanet", offers: "--pixels keras", settings: `{"pixels": "insightface", "bgr": true}`,
			crop: faceCrop, answer: firstNumbers, want: []float64{1, -11.35, -3.39}, within: 0.01,
		},
		{model: "plate_colour_cls", offers: "--pixels unit", settings: `{"pixels": "unit", "bgr": true}`, answer: bestClass, want: []float64{0, 0.9999}, within: 0.001},
		{model: "teachable", offers: "--pixels keras", settings: `{"pixels": "unit", "scale": 127, "mean": 1, "filter": "bicubic"}`, answer: bestClass, want: []float64{1, 0.929}, within: 0.002},
		{
			model: "hagrid_crops_classifier", offers: "--pixels keras", settings: `{"pixels": "bytes", "mean": 127, "std": 128}`,
			photo: "000000020992", crop: image.Rect(207, 173, 281, 247), answer: bestClass, want: []float64{6, 0.956}, within: 0.002,
		},
		{model: "osnet_x0_25", offers: "--pixels imagenet", settings: `{"pixels": "imagenet"}`, answer: firstNumbers, want: []float64{0, 0, 0.638, 1.337}, within: 0.002},
		{
			model: "sinet_portrait", offers: "--pixels", settings: `{"pixels": "bytes", "mean": [102.9, 111.3, 126.9], "std": [16039.5, 16014, 16932]}`,
			answer: shares(1), want: []float64{0.569}, within: 0.002,
		},
		{
			model: "skin_hair_pan", offers: "--task semantic", settings: `{"task": "semantic", "pixels": "imagenet"}`,
			answer: shares(1, 2, 3), want: []float64{0.035, 0.414, 0.119}, within: 0.002,
		},
		{
			model: "blazeface_front", offers: "--write", settings: `{"pixels": "keras", "kpt_shape": [6, 2], "head": {
				"outputs": ["classes:1", "classes:1", "box keypoints:12", "box keypoints:12"], "strides": [8, 16], "activation": "sigmoid",
				"box": "grid-offsets", "origin": "centre", "centre": {"unit": "pixels"}, "size": {"function": "none", "unit": "pixels"}}}`,
			answer: bestBox, want: []float64{180, 82, 273, 176, 500 * 0.918}, within: 1,
		},
		{
			model: "fastestdet", offers: "--write", settings: `{"pixels": "unit", "bgr": true, "filter": "bilinear", "head": {
				"outputs": ["objectness box classes:80"], "strides": [16], "powers": [0.6, 0.4],
				"box": "grid-offsets", "centre": {"function": "tanh"}, "size": {"function": "sigmoid", "unit": "relative"}}}`,
			answer: bestBox, want: []float64{27, 12, 390, 512, 500 * 0.818}, within: 1.5, // its makers' filter is OpenCV's INTER_AREA
		},
		{
			model: "facemesh", offers: "--task landmarks", settings: `{"task": "landmarks", "pixels": "keras"}`,
			crop: wideCrop, answer: firstPoint, want: []float64{82.4, 105.8}, within: 0.1,
		},
		{model: "simplepose", offers: "--task landmarks", settings: `{"task": "landmarks"}`, answer: firstPoint, want: []float64{224, 120}, within: 4}, // half a cell
		{
			model: "retina_plate", offers: "--write", settings: `{"pixels": "opencv", "mean": [104, 117, 123], "resize": "letterbox", "pad": "black", "head": {
				"outputs": ["box", "background classes:1", "keypoints:8"], "strides": [8, 16, 32], "box": "prior-offsets", "origin": "centre",
				"anchors": [[24, 24, 48, 48], [96, 96, 192, 192], [384, 384, 768, 768]]}}`,
			photo: "000000143931", answer: bestBox, want: []float64{19, 264, 161, 329, 500 * 0.967}, within: 1,
		},
		{model: "yunet_2021_120x160", answer: bestBox, want: []float64{180, 69, 272, 174, 500}, within: 1},
	} {
		t.Run(c.model, func(t *testing.T) {
			path, photo := saveRenamed(t, loadShared(t, "zoo/more/"+c.model)), zooPhoto(t, c.photo)
			_, err := Options{Model: path}.ReadModel(t.Context())
			if (err != nil) != (c.offers != "") || !strings.Contains(hint.Of(err), c.offers) {
				t.Errorf("with no settings, got %v and the hint %q; want one with %q", err, hint.Of(err), c.offers)
			}
			if c.settings != "" {
				beside(t, path, filepath.Base(path)+".ortrun.json", c.settings)
			}
			if !c.crop.Empty() {
				photo = saveCrop(t, photo, c.crop)
			}
			p := open(t, path, family.Overrides{}, Options{Workers: 1, Precision: Float32})
			got := c.answer(predictOne(t, p, readPhoto(t, photo)))
			if !slices.EqualFunc(got, c.want, func(a, b float64) bool { return math.Abs(a-b) <= c.within }) || p.Spec.Notes != nil {
				t.Errorf("got %.4f with the warnings %q, want %v", got, p.Spec.Notes, c.want)
			}
		})
	}
}

func saveCrop(t *testing.T, photo string, crop image.Rectangle) string {
	img := readPhoto(t, photo)
	part := image.NewNRGBA(image.Rectangle{Max: crop.Size()})
	for i := range crop.Dx() * crop.Dy() {
		x, y := crop.Min.X+i%crop.Dx(), crop.Min.Y+i/crop.Dx()
		copy(part.Pix[4*i:], img.Pix[3*(y*img.Width+x):][:3])
		part.Pix[4*i+3] = 255
	}
	path := filepath.Join(t.TempDir(), "crop.png")
	if err := imaging.Save(part, path); err != nil {
		t.Fatal(err)
	}
	return path
}

// LPRNet has its classes before its steps, and no axis for the batch. The reference is the best class of each step.
func TestClassesBeforeSteps(t *testing.T) {
	path := saveRenamed(t, loadShared(t, "zoo/more/lprnet"))
	if _, _, err := tryModel(t, path, zooPhoto(t, "")); !errors.As(err, new(*family.Question)) {
		t.Errorf("with no settings, got %v", err)
	}
	var alphabet []string
	for class := range 67 {
		alphabet = append(alphabet, fmt.Sprint(class, ","))
	}
	flags := family.Overrides{Pixels: "insightface", BGR: new(true), Labels: append(alphabet, "<blank>")}
	plate := saveCrop(t, zooPhoto(t, "000000143931"), image.Rect(371, 308, 515, 374))
	got := predictOne(t, open(t, path, flags, Options{}), readPhoto(t, plate)).Text.Text
	if want := "12,"; got != want {
		t.Errorf("it reads %q, want %q", got, want)
	}
}

func TestAnInvalidGraphGetsNoAdviceOnSettings(t *testing.T) {
	for _, task := range []result.Task{"", result.Embed} {
		_, err := Load(t.Context(), Options{
			Model: testenv.Shared(t, "data", "zoo", "more", "yolo_fastest_xl.onnx"), Overrides: family.Overrides{Task: task},
			Library: ortlib.Options{Path: ortlibtest.Library(t)},
		})
		if err == nil || strings.Contains(hint.Of(err), "--") {
			t.Errorf("got %v, with the hint %q", err, hint.Of(err))
		}
	}
}

func TestOtherInputsTakeConstants(t *testing.T) {
	g := newGraph()
	g.Input("gain", onnx.Float32, 1, 2).Input("shift", onnx.Int64, "n").Input("im_shape", onnx.Float32, 1, 2)
	sum := g.op("Add", g.op("Mul", "gain im_shape")+" "+g.op("Cast", "shift", "to", int(onnx.Float32)))
	g.Model.Graph.Inputs[0].Type = onnx.TensorType(onnx.Float32, 1, 3, 32, 48)
	path := g.gives(sum, "y", onnx.Float32, 1, 2).Save(t)
	if _, _, err := tryModel(t, path, zooPhoto(t, "")); !strings.Contains(hint.Of(err), `{"inputs": {"gain": `) {
		t.Errorf("with no values, got %v and the hint %q", err, hint.Of(err))
	}
	beside(t, path, "model.ortrun.json", `{"task": "values", "pixels": "unit", "inputs": {"gain": [[10, 100]], "shift": 1}}`)
	got := predictOne(t, open(t, path, family.Overrides{}, Options{}), noise(9, 9)).Values
	if want := []float32{10*32 + 1, 100*48 + 1}; !slices.Equal(got, want) { // im_shape has the height first
		t.Errorf("got %v, want %v", got, want)
	}
}
