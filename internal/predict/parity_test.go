package predict

import (
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/cpu"

	"ortrun/internal/base/testenv"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/result"
)

// tolerance is the share of detections that must lie within px and score of Python's.
type tolerance struct{ px, score, share float64 }

var (
	exact     = tolerance{0.5, 0.002, 0.995}
	quantised = tolerance{2, 0.02, 0.95}

	references = map[string]tolerance{
		"yolov8n": exact, "yolo11n": exact, "yolo11n_dynamic": exact, "yolox_nano": exact, "yolov8n_nms_320": exact,
		"yolox_person_192": {0.5, 0.002, 0.97}, "yolov8n-seg_480x640": {0.5, 0.002, 0.97}, "yolo11n-pose": {1, 0.002, 0.97},
		"yolov5n_fp16": quantised, "yolo11n-face_int8": quantised, "yolo26n_int8": quantised,
		"yolo26n-seg_int8": quantised, "yolov10n_uint8": quantised,
	}
)

func TestParityWithPython(t *testing.T) {
	for name, within := range references {
		t.Run(name, func(t *testing.T) {
			holdAgainst(t, testenv.Shared(t, "data", "models", name+".onnx"), reference(t, name), within)
		})
	}
}

// A model with no metadata, other names for everything, a misleading file name and
// perhaps its output turned over gives the same answers.
func TestParityInDisguise(t *testing.T) {
	for name, within := range references {
		for _, transposed := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/transposed=", transposed), func(t *testing.T) {
				m, err := onnx.Load(testenv.Shared(t, "data", "models", name+".onnx"))
				if err != nil {
					t.Fatal(err)
				}
				disguise(m, transposed)
				path := filepath.Join(t.TempDir(), "rtdetr-yolov7-obb.onnx")
				if err := (&onnxtest.Builder{Model: m}).WriteFile(path); err != nil {
					t.Fatal(err)
				}
				want := slices.DeleteFunc(reference(t, name), func(r *result.Record) bool { return len(r.Detections) == 0 })
				holdAgainst(t, path, want[:min(len(want), *disguisedPhotos)], within)
			})
		}
	}
}

var disguisedPhotos = flag.Int("disguised-photos", 3, "how many photos TestParityInDisguise runs")

func disguise(m *onnx.Model, transposed bool) {
	g := m.Graph
	m.Metadata, m.Producer, g.ValueInfo = nil, "", nil
	if out := g.Outputs[0]; transposed {
		turn := &onnx.Node{Op: "Transpose", Inputs: []string{out.Name}, Outputs: []string{"turned"}}
		g.Nodes = append(g.Nodes, turn.SetAttr("perm", []int{0, 2, 1}))
		out.Name, out.Type.Shape[1], out.Type.Shape[2] = "turned", out.Type.Shape[2], out.Type.Shape[1]
		slices.Reverse(g.Outputs)
	}
	names := map[string]string{"": ""}
	rename := func(name *string) {
		if _, ok := names[*name]; !ok {
			names[*name] = fmt.Sprint("t", len(names))
		}
		*name = names[*name]
	}
	for _, info := range slices.Concat(g.Inputs, g.Outputs) {
		rename(&info.Name)
	}
	for _, t := range g.Initializers {
		rename(&t.Name)
	}
	for _, n := range g.Nodes {
		n.Name = ""
		for _, values := range [][]string{n.Inputs, n.Outputs} {
			for i := range values {
				rename(&values[i])
			}
		}
	}
}

func reference(t *testing.T, name string) []*result.Record {
	path := testenv.Shared(t, "reference", name+".jsonl")
	// This model quantises as it runs, which turns the last bit of a float into 0.06
	// of a score, so Python's own answers depend on the width of the CPU's vectors.
	// testdata has those of the same reference.py on a CPU with AVX2 alone.
	if name == "yolo26n_int8" && cpu.X86.HasAVX2 && !cpu.X86.HasAVX512F {
		path = filepath.Join("testdata", name+".avx2.jsonl")
	}
	return readReference(t, path)
}

func readReference(t *testing.T, path string) (all []*result.Record) {
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for rec, err := range result.ReadRecords(file) {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, rec)
	}
	return all
}

// holdAgainst pairs detections one to one, and counts those that agree among the
// larger number on each image.
func holdAgainst(t *testing.T, model string, want []*result.Record, within tolerance) {
	var paths []string
	for _, rec := range want {
		paths = append(paths, testenv.Shared(t, "data", "coco", "images", rec.Source))
	}
	agreed, total := 0, 0
	for i, got := range records(t, open(t, model, family.Overrides{}, Options{}), paths...) {
		if got.Size() != want[i].Size() {
			t.Fatalf("%s is %v, want %v: %s", got.Source, got.Size(), want[i].Size(), got.Error)
		}
		total += max(len(got.Detections), len(want[i].Detections))
		for _, w := range want[i].Detections {
			if at := slices.IndexFunc(got.Detections, func(g result.Detection) bool { return within.agree(w, g) }); at >= 0 {
				got.Detections, agreed = slices.Delete(got.Detections, at, at+1), agreed+1
			}
		}
	}
	t.Logf("%d of %d detections agree", agreed, total)
	if total == 0 || float64(agreed) < within.share*float64(total) {
		t.Fail()
	}
}

func (within tolerance) agree(want, got result.Detection) bool {
	measure := func(d result.Detection) (coordinates []float64, area float64) {
		coordinates = []float64{d.Box.X1, d.Box.Y1, d.Box.X2, d.Box.Y2}
		for _, k := range d.Keypoints {
			coordinates = append(coordinates, k.X, k.Y)
		}
		if d.Mask != nil {
			area = float64(d.Mask.Area)
		}
		return coordinates, area
	}
	a, areaA := measure(want)
	b, areaB := measure(got)
	return want.Class == got.Class && math.Abs(want.Confidence-got.Confidence) <= within.score &&
		slices.EqualFunc(a, b, func(x, y float64) bool { return math.Abs(x-y) <= within.px }) &&
		math.Abs(areaA-areaB) <= max(20, 0.02*areaA)
}
