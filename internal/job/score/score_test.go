package score

import (
	"slices"
	"strings"
	"testing"

	"ortrun/internal/base/testenv"
	"ortrun/internal/model/family"
	"ortrun/internal/predict"
	"ortrun/internal/result"
	"ortrun/internal/session/ortlib"
	"ortrun/internal/session/ortlib/ortlibtest"
)

func TestOneSetScoresAModelWithSeveralRecipes(t *testing.T) {
	coco := testenv.Shared(t, "data", "coco")
	set, err := Open(result.Detect, Data{Annotations: coco + "/instances.json"})
	if err != nil {
		t.Fatal(err)
	}
	set.Items = set.Items[:6]
	mAP := func(overrides family.Overrides) float64 {
		p, err := predict.Load(t.Context(), predict.Options{
			Model: testenv.Shared(t, "data", "models", "yolox_nano.onnx"), Overrides: overrides,
			Thresholds: Validation(predict.Thresholds{}), Library: ortlib.Options{Path: ortlibtest.Library(t)},
		})
		if err != nil {
			t.Fatal(err)
		}
		defer p.Close()
		_, report, err := set.Score(t.Context(), p, func() {})
		if err != nil || report.Images != 6 {
			t.Fatal(report, err)
		}
		return report.MAP()
	}
	if right, wrong := mAP(family.Overrides{}), mAP(family.Overrides{Scale: 255}); right < 0.2 || wrong > 0.02 {
		t.Errorf("the mAP is %g with the right scale, and %g with a wrong one", right, wrong)
	}
}

func TestWhichFlagsReachTheBaseline(t *testing.T) {
	half := &family.Triple{0.5, 0.5, 0.5}
	for _, c := range []struct {
		model, baseline string
		flags           family.Overrides
		reach           []string
		warning         string
	}{
		{"yolov8n", "yolo11n", family.Overrides{Mean: half, Std: half}, []string{"mean", "std"}, ""},
		{"yolo11n_dynamic", "yolov8n", family.Overrides{Size: family.Size{320, 320}, Mean: half}, []string{"mean"}, "from the shape"},
		{"yolo11n", "yolox_nano", family.Overrides{Mean: half}, nil, "of another family, yolox"},
		{"yolox_nano", "yolo11n", family.Overrides{Family: "yolox", Scale: 1}, nil, "of another family"},
		{"yolox_person_192", "yolox_nano", family.Overrides{Labels: []string{"person"}}, nil, "another number of classes"},
		{"mnist", "shufflenet-v2-12-int8", family.Overrides{Scale: 2}, []string{"scale"}, ""},
	} {
		path := func(name string) string { return testenv.Shared(t, "data", "models", name+".onnx") }
		opts := predict.Options{Model: path(c.baseline), Overrides: c.flags}
		current, err := predict.Options{Model: path(c.model), Overrides: c.flags}.ReadModel(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		baseline, warnings, err := readBaseline(t.Context(), opts, current)
		if err != nil {
			t.Fatal(err)
		}
		said := strings.Join(warnings, "; ")
		got := givenKeys(baseline.Overrides)
		if !slices.Equal(got, c.reach) || !strings.Contains(said, c.warning) || (said == "") != (c.warning == "") {
			t.Errorf("%s against %s: %q reach the baseline, with the warnings %q", c.model, c.baseline, got, said)
		}
	}
}
