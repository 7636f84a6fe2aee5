package predict

import (
	"image"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"ortrun/internal/base/testenv"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/preprocess"
	"ortrun/internal/session"
)

// maskModel takes a pixel mask, and gives the share of it that is 1 as its one score.
func maskModel(t *testing.T) string {
	return onnxtest.New().Input("x", onnx.Float32, "n", 3, "h", "w").Input("pixel_mask", onnx.Int64, "n", "h", "w").
		Output("y", onnx.Float32, "n", 1).Node("Cast", "pixel_mask", "mask", "to", int(onnx.Float32)).
		Node("Flatten", "mask", "row").Node("ReduceMean", "row", "y", "axes", []int{1}).Save(t)
}

func TestEachImageOfABatchHasItsOwnPixelMask(t *testing.T) {
	model := maskModel(t)
	beside(t, model, "config.json", `{"problem_type": "regression", "id2label": {"0": "covered"}}`)
	beside(t, model, "preprocessor_config.json", `{"image_processor_type": "DetrImageProcessor",
		"size": {"max_height": 32, "max_width": 32}, "pad_size": {"height": 32, "width": 32}}`)
	p := open(t, model, family.Overrides{Task: "classify"}, Options{Batch: 4, Workers: 4, FixedShape: true})
	var covered []float64
	for _, rec := range records(t, p, photo(t, image.Pt(64, 32), 1, 2, 3), photo(t, image.Pt(9, 9), 1, 2, 3), photo(t, image.Pt(8, 32), 1, 2, 3)) {
		covered = append(covered, float64(rec.Classes[0].Confidence))
	}
	if want := []float64{0.5, 1, 0.25}; !slices.Equal(covered, want) {
		t.Errorf("the masks cover %v, want %v", covered, want)
	}
	if diff := cmp.Diff([][]int{{4, 3, 32, 32}, {4, 32, 32}}, p.Options().Session.InputShapes); diff != "" {
		t.Errorf("the shapes that TensorRT would be given:\n%s", diff)
	}
}

func TestAGPUBatchesOnlyInputsOfOneSize(t *testing.T) {
	gpu, err := session.ParseDevice("cuda", nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		recipe preprocess.Recipe
		want   int
	}{
		{preprocess.Recipe{Resize: preprocess.Letterbox, Stride: 32}, deviceBatch},
		{preprocess.Recipe{Resize: preprocess.Crop}, deviceBatch},
		{preprocess.Recipe{Resize: preprocess.Fit, ResizeTo: image.Pt(300, 500)}, deviceBatch},
		{preprocess.Recipe{Resize: preprocess.Fit}, 1},
		{preprocess.Recipe{Resize: preprocess.Height, Stride: 8}, 1},
		{preprocess.Recipe{Resize: preprocess.TopLeft, Stride: 1, Pad: preprocess.PadZero}, 1},
	} {
		var opts Options
		if err := opts.chooseBatch(&family.Spec{Recipe: c.recipe}, gpu); err != nil || opts.Batch != c.want {
			t.Errorf("%+v: got a batch of %d, %v; want %d", c.recipe, opts.Batch, err, c.want)
		}
	}
}

// Ultralytics reads a file as grey, and then resizes it.
func TestAOneChannelYOLOSeesOpenCVsGrey(t *testing.T) {
	model := onnxtest.New().Input("x", onnx.Float32, 1, 1, 16, 24).Output("y", onnx.Float32, 1, 16*24).Node("Flatten", "x", "y").
		Meta("task", "classify").Meta("names", "{0: '0'}").Save(t)
	p := open(t, model, family.Overrides{Resize: preprocess.Stretch, Scale: 1, TaskOverrides: family.TaskOverrides{Logits: new(false)}}, Options{})
	path := testenv.Root("internal", "media", "imageio", "testdata", "grey", "plain.png")
	want, err := os.ReadFile(path + ".grey")
	if err != nil {
		t.Fatal(err)
	}
	rec := records(t, p, path)[0]
	for _, class := range rec.Classes {
		if float64(class.Confidence) != float64(want[class.Class]) {
			t.Errorf("pixel %d is %v, want %d", class.Class, class.Confidence, want[class.Class])
		}
	}
	if len(rec.Classes) == 0 {
		t.Errorf("got %+v", rec)
	}
}
