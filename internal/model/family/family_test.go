package family

import (
	"fmt"
	"image"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/testenv"
	"ortrun/internal/model/labels"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/preprocess"
)

// giving is a model of which only the shapes are known. Graphs that show their
// family are run in package predict's tests.
func giving(dims ...any) *onnxtest.Builder {
	return onnxtest.New().Input("x", onnx.Float32, 1, 3, 640, 640).Output("y", onnx.Float32, dims...)
}

// yolo is such a model that states its family.
func yolo(fields int) *onnxtest.Builder {
	return giving(1, fields, 8400).Meta(MetadataKey, `{"family": "yolov8"}`)
}

// detr has an output of so many logits, and one of boxes.
func detr(logits, boxes string, classes int) *onnxtest.Builder {
	return onnxtest.New().Input("x", onnx.Float32, 1, 3, 64, 64).Output(logits, onnx.Float32, 1, 300, classes).Output(boxes, onnx.Float32, 1, 300, 4)
}

// resolve saves a model as m.onnx among some files, given as name and content.
func resolve(t *testing.T, b *onnxtest.Builder, flags Overrides, files ...string) (*Spec, error) {
	t.Helper()
	dir := t.TempDir()
	for pair := range slices.Chunk(files, 2) {
		if err := os.WriteFile(filepath.Join(dir, pair[0]), []byte(pair[1]), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	b.Model.Path = filepath.Join(dir, "m.onnx")
	return Resolve(b.Model, flags)
}

func settings(spec *Spec) string {
	var lines []string
	for _, s := range spec.Settings() {
		lines = append(lines, fmt.Sprintf("%s=%v (%s)", s.Key, s.Value, s.Origin))
	}
	return strings.Join(append(lines, spec.Notes...), "\n")
}

func TestWhatIsAmbiguousOrUnknownIsRefused(t *testing.T) {
	for want, c := range map[string]struct {
		model *onnxtest.Builder
		flags Overrides
	}{
		"y float32[1,300,6]: that is no":   {model: giving(1, 300, 6)},
		"y float32[1,8400,85]: that is no": {model: giving(1, 8400, 85)},
		"y float32[1,17,1000]: that is no": {model: giving(1, 17, 1000)},
		"--family detr (":                  {model: detr("logits", "pred_boxes", 92)},
		"inspect":                          {model: giving(1, 3, 80, 80, 85)},
		"--task landmarks or --task sem":   {model: giving(1, 17, 160, 160)},
		"--task classify or --task values": {model: giving(1, 10)},
		"--pixels torchvision":             {model: giving(1, 1000)},
		`{"inputs": {"ids": 0}}`:           {model: giving(1, 10).Input("ids", onnx.Int64, 1, 7, 7, 7)},
		"fixed at [640,640]":               {giving(1, 84, 8400), Overrides{Family: "yolov8", Size: Size{320, 320}}},
		"task detect, not segment":         {giving(1, 84, 8400), Overrides{Family: "yolov8", Task: "segment"}},
		"family dfine, but its graph":      {giving(1, 84, 8400), Overrides{Family: "dfine"}},
		"family end2end, but its graph":    {giving(1, 300, 84), Overrides{Family: "end2end", Task: "obb"}},
		`family is "yolo", expected one`:   {giving(1, 84, 8400), Overrides{Family: "yolo"}},
	} {
		if _, err := resolve(t, c.model, c.flags); err == nil || !strings.Contains(err.Error()+hint.Of(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEachSettingComesFromTheMostTrustedPlace(t *testing.T) {
	b := onnxtest.New().Input("x", onnx.Float32, "n", 3, "h", "w").Output("y", onnx.Float32, "n", 6, "a").
		Meta("task", "detect").Meta("names", `{0: "it's", 1: 'a, b: 猫'}`).Meta("imgsz", "[500, 320]").Meta("stride", "64").
		Meta(MetadataKey, `{"family": "yolo11", "filter": "bicubic", "std": 3}`)
	spec, err := resolve(t, b, Overrides{Scale: 2, Catalogue: []byte(`{"bgr": false, "std": 2}`)}, "m.ortrun.json", `{"scale": 3, "bgr": true}`)
	if err != nil {
		t.Fatal(err)
	}
	want := `family=yolov8 (metadata)
task=detect (metadata)
labels=[it's a, b: 猫] (metadata)
imgsz=[512 320] (metadata)
stride=64 (metadata)
resize=letterbox (default)
filter=bicubic (metadata)
bgr=true (m.ortrun.json)
scale=2 (flag)
mean=[0 0 0] (default)
std=[2 2 2] (catalogue)`
	if got := settings(spec); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestSidecarsAsPeopleSaveThem(t *testing.T) {
	const clean = "{\n\"family\": \"yolox\",\n\"labels\": [\"é\"]\n}\n"
	wide := []byte("\xff\xfe")
	for _, r := range clean {
		wide = append(wide, byte(r), 0)
	}
	utf16 := string(wide)
	for content, problem := range map[string]string{
		clean: "", utf16: "", "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"): "",
		"":                     "is empty",
		`{"famly": "yolox"}`:   `unknown field "famly"`,
		`{"imgsz": [1, 2, 3]}`: "imgsz is [1, 2, 3]: expected",
		`{"family": "yolox", "labels": ["é"], "head": {"strides": [8.0, 16.0, 32.0]}}`: "",
		`{"head": {"strides": [8.5]}}`:            "at /head/strides/0, expected a whole number",
		`{"head": {"outputs": ["box clases:2"]}}`: `"clases" is no part of a row`,
		`{"std": 0}`:               "std is 0",
		`{} {}`:                    "line 1: not JSON at byte 3",
		"{\"labels\": [\"\xe9\"]}": "invalid UTF-8",
	} {
		spec, err := resolve(t, giving(1, 8400, 6), Overrides{}, "m.onnx.ortrun.json", content)
		if problem == "" && (err != nil || spec.Family != "yolox" || spec.Labels[0] != "é") ||
			problem != "" && (err == nil || !strings.Contains(err.Error(), "m.onnx.ortrun.json: ") || !strings.Contains(err.Error(), problem)) {
			t.Errorf("%q: got %v, want %q", content, err, problem)
		}
	}
}

func TestLabelsAndNotes(t *testing.T) {
	for name, c := range map[string]struct {
		model        *onnxtest.Builder
		labels       []string
		second, note string
	}{
		"80 unnamed":   {yolo(84), nil, "bicycle", ""},
		"only numbers": {yolo(6).Meta("names", "{0: '0', 1: '1'}"), nil, "1", ""},
		"with gaps":    {yolo(84), []string{"", "a"}, "a", "2 labels (flag) for the model's 80 classes"},
		"background":   {yolo(6), []string{"__background__", "a", "b"}, "b", ""},
		"broken":       {yolo(7).Meta("names", "{0: "), nil, "1", "names is ignored"},
		"91 unnamed":   {detr("labels", "dets", 91), nil, "person", "91 category ids"},
		"80 for 91":    {detr("labels", "dets", 91), labels.COCO(), "person", "91 category ids"},
		"1000 unnamed": {giving(1, 1000), nil, "goldfish", ""},
	} {
		spec, err := resolve(t, c.model, Overrides{Labels: c.labels, Pixels: "unit"})
		if err != nil {
			t.Fatal(name, err)
		}
		if notes := strings.Join(spec.Notes, "\n"); spec.Names()[1] != c.second || !strings.Contains(notes, c.note) || (notes == "") != (c.note == "") {
			t.Errorf("%s: class 1 is %q, with notes %q", name, spec.Names()[1], notes)
		}
	}
}

func TestLabelsThatMayBeShiftedAreRefused(t *testing.T) {
	for _, names := range [][]string{{"a"}, labels.COCO91(), labels.COCO()[1:]} {
		_, err := resolve(t, yolo(84), Overrides{Labels: names, Pixels: "unit"})
		if err == nil || !strings.Contains(err.Error(), "which of its 80 classes") {
			t.Errorf("%d labels: got %v", len(names), err)
		}
	}
}

func TestHuggingFaceConfigs(t *testing.T) {
	half, plain := [3]float64{0.5, 0.5, 0.5}, [3]float64{1, 1, 1}
	for config, want := range map[string]preprocess.Recipe{
		`{"size": {"height": 96, "width": 128}, "do_normalize": false, "image_mean": [1, 2, 3], "rescale_factor": 0.00392156862745098}`: {
			Resize: preprocess.Stretch, Filter: preprocess.Bilinear, Size: image.Pt(128, 96), Keep: 1, Std: plain,
		},
		`{"size": {"shortest_edge": 256}, "crop_size": 224, "resample": 3, "image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5]}`: {
			Resize: preprocess.Crop, Filter: preprocess.Bicubic, Size: image.Pt(224, 224), Keep: 0.875, RoundDown: true, Mean: half, Std: half,
		},
		`{"size": 800.0, "max_size": 1333, "do_normalize": false}`: {Resize: preprocess.Fit, Filter: preprocess.Bilinear, Size: image.Pt(1333, 800), Keep: 1, Std: plain},
	} {
		b := onnxtest.New().Input("x", onnx.Float32, "n", "c", "h", "w").Output("y", onnx.Float32, "n", 2)
		spec, err := resolve(t, b, Overrides{}, "preprocessor_config.json", config, "config.json", `{"id2label": {"1": "dog", "0": "cat"}}`)
		want.Channels, want.Scale = 3, 255
		if err != nil || spec.Recipe != want || spec.Labels[1] != "dog" {
			t.Errorf("%s: got %+v, %v", config, spec, err)
		}
	}
}

func TestPreprocessingInTheGraphIsNotRepeated(t *testing.T) {
	b := yolo(84).Const("w", make([]float32, 3), 1, 3, 1, 1).Const("flip", []int64{2, 1, 0}).Const("scale", float32(1./255)).
		Node("Gather", "x flip", "rgb", "axis", 1).Node("Mul", "rgb scale", "unit").Node("Conv", "unit w", "map")
	if spec, err := resolve(t, b, Overrides{}); err != nil || !spec.Recipe.BGR || spec.Recipe.Scale != 1 {
		t.Errorf("got %+v, %v", spec, err)
	}
}

// Each graph multiplies by 1/255, which quantisation has stored as 255 times a small scale.
func TestQuantisedPreprocessingIsNotRepeated(t *testing.T) {
	quantised := func() *onnxtest.Builder {
		return yolo(84).Const("w", make([]float32, 3), 1, 3, 1, 1).Const("byte", onnxtest.Array([]uint8{255})).Const("step", float32(1./255/255)).Const("zero", onnxtest.Array([]uint8{0}))
	}
	for form, b := range map[string]*onnxtest.Builder{
		"QDQ":       quantised().Node("DequantizeLinear", "byte step zero", "factor").Node("Mul", "x factor", "unit"),
		"QOperator": quantised().Node("QuantizeLinear", "x step zero", "q").Node("QLinearMul", "q step zero byte step zero step zero", "unit"),
	} {
		if spec, err := resolve(t, b.Node("Conv", "unit w", "map"), Overrides{}); err != nil || spec.Recipe.Scale != 1 {
			t.Errorf("%s: got %+v, %v", form, spec, err)
		}
	}
}

// ONNX Runtime saves such nodes in an optimised model.
func TestFusedConvolutionsKeepTheirStrides(t *testing.T) {
	m, err := onnx.Load(testenv.Shared(t, "data", "zoo", "scrfd_500m_kps.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	for i, n := range m.Graph.Nodes[1:] {
		if conv := m.Graph.Nodes[i]; n.Op == "Relu" && conv.Op == "Conv" {
			conv.Op, n.Op = "FusedConv", "Identity"
			conv.SetAttr("activation", "Relu")
		}
	}
	if spec, err := Resolve(m, Overrides{}); err != nil || !slices.Equal(spec.Head.Strides, []int{8, 16, 32}) {
		t.Errorf("got %+v, %v", spec, err)
	}
}

func TestRapidAIsMetadataNamesADetectorsClasses(t *testing.T) {
	spec, err := resolve(t, giving(1, 6, 8400).Meta("character", "text\ntitle"), Overrides{Family: "yolov8"})
	if err != nil || !slices.Equal(spec.Labels, []string{"text", "title"}) {
		t.Errorf("got %+v, %v", spec, err)
	}
}

func TestScale(t *testing.T) {
	for typed, want := range map[string]Scale{"255": 255, "1/255": 255, "0.00392": 255, "0.007843": 127.5, "1": 1, "0": 0, "nan": 0, "1,2": 0} {
		var got Scale
		if err := got.Set(typed); got != want || (err != nil) != (want == 0) {
			t.Errorf("%s: got %v, %v", typed, got, err)
		}
	}
}

func TestABakedThresholdIsFound(t *testing.T) {
	m, err := onnx.Open(testenv.Shared(t, "data", "models", "yolov8n_nms_320.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	if spec, err := Resolve(m, Overrides{}); err != nil || spec.Floor != 0.25 {
		t.Errorf("got %+v, %v", spec, err)
	}
}

// Whatever the graph and the sidecar, Resolve ends, with an error or a usable Spec.
func FuzzResolve(f *testing.F) {
	for _, b := range []*onnxtest.Builder{
		giving(1, 56, 8400).Const("w", make([]float32, 3), 1, 3, 1, 1).Node("Conv", "x w", "c").Node("Sigmoid", "c", "s").Node("Concat", "c s c", "y"),
		giving(1, 300, 38).Output("p", onnx.Float32, 1, 32, 160, 160).Node("TopK", "x", "y").Meta("kpt_shape", "[17, 3]"),
		giving(1, 100, 92).Output("b", onnx.Float32, 1, 100, 4).Node("Cast", "b", "y").Node("Cast", "y", "b"),
		giving(1, 300, 4).Output("s", onnx.Float32, 1, 300).Output("l", onnx.Int64, 1, 300).Input("z", onnx.Int64, 1, 2),
	} {
		data, _ := b.Model.Marshal()
		f.Add(data, []byte(`{}`))
		f.Add(data, []byte(`{"family": "detr", "imgsz": [32, 64], "mean": 0.5, "scale": "1/255"}`))
	}
	path := filepath.Join(f.TempDir(), "m.onnx")
	f.Fuzz(func(t *testing.T, data, sidecar []byte) {
		if err := os.WriteFile(path, data, 0o666); err != nil {
			t.Fatal(err)
		}
		m, err := onnx.Open(path)
		if err != nil {
			return
		}
		if spec, err := Resolve(m, Overrides{Catalogue: sidecar}); err == nil {
			if input := spec.Recipe.Plan(image.Pt(30, 20)).Input; input.X < 1 || input.Y < 1 || spec.Axes() == "" || spec.Preprocessing() == "" || settings(spec) == "" {
				t.Errorf("unusable: %+v", spec)
			}
		}
	})
}
