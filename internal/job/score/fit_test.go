package score

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"ortrun/internal/base/testenv"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/predict"
	"ortrun/internal/preprocess"
	"ortrun/internal/session/ortlib"
	"ortrun/internal/session/ortlib/ortlibtest"
	"ortrun/internal/tensor"
)

// takingBGRBytes saves a YOLO whose first layer has been changed to take BGR in 0..255.
func takingBGRBytes(t *testing.T) string {
	m, err := onnx.Load(testenv.Shared(t, "data", "models", "yolo11n_dynamic.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	first := m.Graph.Nodes[slices.IndexFunc(m.Graph.Nodes, func(n *onnx.Node) bool { return n.Op == "Conv" })]
	stored := m.Graph.Constants()[first.Inputs[1]]
	array, err := stored.Array()
	if err != nil {
		t.Fatal(err)
	}
	weights, _ := tensor.Data[float32](array)
	changed := make([]float32, len(weights))
	for i, weight := range weights {
		colour := i / 9 % 3
		changed[i+9*(2-2*colour)] = weight / 255
	}
	*stored = *onnx.NewTensor(stored.Name, onnxtest.Array(changed, stored.Dims...))
	return (&onnxtest.Builder{Model: m}).Save(t)
}

func TestFitFindsThatADetectorTakesBGRBytes(t *testing.T) {
	photos, _ := filepath.Glob(testenv.Shared(t, "data", "coco", "images") + "/*.jpg")
	opts := Options{
		Data: Data{Annotations: testenv.Shared(t, "data", "coco", "instances.json"), Images: photos[:32]},
		Model: predict.Options{
			Model: takingBGRBytes(t), Overrides: family.Overrides{Size: family.Size{256, 256}},
			Library: ortlib.Options{Path: ortlibtest.Library(t)},
		},
	}
	if _, err := predict.Load(t.Context(), opts.Model); err == nil {
		t.Error("it runs with the recipe of its family, although its weights speak against that")
	}
	fit, err := FitPixels(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	if best := fit.Recipes[0]; best.Flags != "--pixels opencv --resize letterbox" || fit.Check() != nil {
		_ = fit.WriteText(os.Stderr)
		t.Errorf("the best is %s: %v", best.Flags, fit.Check())
	}
	if worst := fit.Recipes[len(fit.Recipes)-1]; worst.Tied {
		t.Errorf("%s is tied with the best", worst.Flags)
	}
}

func TestTheUsersFlagsStayFixed(t *testing.T) {
	caffe := family.Overrides{Pixels: "caffe", Resize: preprocess.Crop}
	for want, flags := range map[string]family.Overrides{
		"--pixels caffe --resize crop":             {},
		"--pixels caffe --resize top-left":         {Resize: preprocess.TopLeft},
		"--pixels caffe --resize crop --bgr=false": {BGR: new(false)},
		"--pixels unit --resize crop --std 2":      {Std: &family.Triple{2, 2, 2}},
		"--pixels bytes --resize crop --mean 127":  {Mean: &family.Triple{127, 127, 127}},
	} {
		if got := under(flags, caffe).Flags(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
