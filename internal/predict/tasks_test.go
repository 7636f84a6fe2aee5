package predict

import (
	"bytes"
	"image"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"ortrun/internal/base/testenv"
	"ortrun/internal/model/family"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
	"ortrun/internal/tensor"
	"ortrun/internal/tensor/npy"
)

// This file holds the tasks that have no boxes against Python's answers, which
// 'scripts/check_tasks.py record' wrote to testdata/tasks.

// referenceStep is the distance between the rows and columns that the references keep of a map.
const referenceStep = 7

// pythonAnswers returns the reference for each photo, by the photo's path.
func pythonAnswers(t *testing.T, model string) map[string][]float32 {
	data, err := os.ReadFile(testenv.Root("testdata", "tasks", "python.npz"))
	if err != nil {
		t.Fatal(err)
	}
	archive, err := npy.OpenArchive(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	answers := map[string][]float32{}
	for _, name := range archive.Names {
		photo, ok := strings.CutPrefix(name, model+".")
		if !ok {
			continue
		}
		array, err := archive.Read(name)
		if err != nil {
			t.Fatal(err)
		}
		answers[testenv.Shared(t, "data", "coco", "images", photo+".jpg")], _ = tensor.Data[float32](array.Tensor.Cast(tensor.Float32).Contiguous())
	}
	if len(answers) == 0 {
		t.Fatalf("there are no references for %s", model)
	}
	return answers
}

func sampled[T uint16 | float32](values []T, size image.Point) (kept []float32) {
	for y := 0; y < size.Y; y += referenceStep {
		for x := 0; x < size.X; x += referenceStep {
			kept = append(kept, float32(values[y*size.X+x]))
		}
	}
	return kept
}

// numbersOf returns a record's answer in the form that the references have.
func numbersOf(rec *result.Record) (numbers []float32) {
	switch {
	case rec.ClassMap != nil:
		return sampled(rec.ClassMap.Classes, rec.Size())
	case rec.Map != nil:
		return sampled(rec.Map.Values, rec.Size())
	}
	for _, k := range rec.Keypoints {
		numbers = append(numbers, float32(k.X), float32(k.Y))
	}
	return append(numbers, rec.Embedding...)
}

// distance measures how far an answer is from Python's, in the unit of the task's limit.
func distance(task result.Task, got, want []float32) (figure, limit float64) {
	var different, total, largest, product, gotSquares, wantSquares float64
	for i := range want {
		a, b := float64(got[i]), float64(want[i])
		gap := math.Abs(a - b)
		different += min(gap, 1)
		total += gap
		largest = max(largest, gap)
		product += a * b
		gotSquares += a * a
		wantSquares += b * b
	}
	switch n := float64(len(want)); task {
	case result.Semantic: // the share of pixels that differ
		return different / n, 0.01
	case result.Matte: // the mean difference in levels
		return 255 * total / n, 2
	case result.Depth: // the largest difference, as a share of the range
		return largest / float64(slices.Max(want)-slices.Min(want)), 0.01
	case result.Embed: // one minus the cosine
		return 1 - product/math.Sqrt(gotSquares*wantSquares), 0.001
	}
	return largest, 0.1 // pixels
}

// No model is given its task. The flags are the scaling that its file does not show.
func TestTasksAgreeWithPython(t *testing.T) {
	all := func(v float64) *family.Triple { return &family.Triple{v, v, v} }
	for _, c := range []struct {
		path  string
		task  result.Task
		flags family.Overrides
	}{
		{"models/deeplabv3_nhwc_257", result.Semantic, family.Overrides{Mean: all(0.5), Std: all(0.5)}},
		{"zoo/road_seg_adas", result.Semantic, family.Overrides{Scale: 1, BGR: new(true)}},
		{"zoo/selfie_segmentation", result.Matte, family.Overrides{}},
		{"zoo/tcmonodepth", result.Depth, family.Overrides{}},
		{"zoo/mobilefacenet", result.Embed, family.Overrides{Mean: all(127.5), Std: all(128)}},
		{"zoo/reid_retail_0288", result.Embed, family.Overrides{}},
		{"zoo/pfld_landmarks", result.Landmarks, family.Overrides{}},
	} {
		name := filepath.Base(c.path)
		t.Run(name, func(t *testing.T) {
			p := open(t, testenv.Shared(t, "data", c.path+".onnx"), c.flags, Options{})
			for photo, want := range pythonAnswers(t, name) {
				rec := predictOne(t, p, readPhoto(t, photo))
				got := numbersOf(rec)
				if rec.Task != c.task || len(got) != len(want) {
					t.Fatalf("the task is %s with %d numbers, want %s with %d", rec.Task, len(got), c.task, len(want))
				}
				figure, limit := distance(c.task, got, want)
				if !(figure <= limit) {
					t.Errorf("%s is %.3g from Python's answer, and the limit is %g", filepath.Base(photo), figure, limit)
				}
			}
		})
	}
}

func TestPPOCRAgreesWithRapidOCR(t *testing.T) {
	var want []struct {
		Corners [4][2]float64 `json:"corners"` // clockwise from the top left
		Text    string        `json:"text"`
	}
	data, err := os.ReadFile(testenv.Root("testdata", "tasks", "page.json"))
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(data, &want); err != nil {
		t.Fatal(err)
	}
	recogniser := testenv.Shared(t, "data", "zoo", "ppocrv4_rec.onnx")
	detector := open(t, testenv.Shared(t, "data", "zoo", "ppocrv4_det.onnx"), family.Overrides{}, Options{Then: Then{Model: recogniser}})
	found := predictOne(t, detector, readPhoto(t, testenv.Root("testdata", "tasks", "page.png"))).Detections
	if len(found) != len(want) {
		t.Fatalf("%d lines, want %d", len(found), len(want))
	}
	for i, line := range want {
		corner := func(i int) geom.Point { return geom.Point{X: line.Corners[i][0], Y: line.Corners[i][1]} }
		quad := geom.Quad{corner(2), corner(1), corner(0), corner(3)}
		near := func(a, b geom.Point) bool { return math.Abs(a.X-b.X) <= 1 && math.Abs(a.Y-b.Y) <= 1 }
		if got := found[i]; !slices.EqualFunc(got.Corners[:], quad[:], near) || got.Then.Text.Text != line.Text {
			t.Errorf("found %q at %v, want %q at %v", got.Then.Text.Text, *got.Corners, line.Text, quad)
		}
	}
}
