package eval

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/dataset"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
	"ortrun/internal/result/mask"
)

func detection(name string, class int, confidence float64, box geom.Box) result.Detection {
	return result.Detection{Label: result.Label{Name: name, Class: class, Confidence: confidence}, Box: box}
}

func record(source string, detections ...result.Detection) *result.Record {
	return &result.Record{Source: source, Width: 200, Height: 100, Detections: append([]result.Detection{}, detections...)}
}

// open writes files, given as name and content by turns, and opens the first.
func open(t *testing.T, files ...string) (*dataset.Dataset, error) {
	dir := t.TempDir()
	for file := range slices.Chunk(files, 2) {
		write(t, filepath.Join(dir, file[0]), file[1])
	}
	return dataset.Open(filepath.Join(dir, files[0]), "")
}

var middle = geom.Box{X1: 50, Y1: 25, X2: 150, Y2: 75}

func TestYOLOLabels(t *testing.T) {
	cat := detection("cat", 0, 0.9, middle)
	outlined, painted, oriented, posed := cat, cat, cat, cat
	outlined.Mask = &result.Mask{Outline: []geom.Point{{X: 50, Y: 25}, {X: 149, Y: 25}, {X: 149, Y: 74}, {X: 50, Y: 74}}}
	painted.Mask = &result.Mask{}
	for y := int32(25); y < 61; y++ { // 72 % of the box
		painted.Mask.Pixels = append(painted.Mask.Pixels, mask.Span{Y: y, X1: 50, X2: 150})
	}
	oriented.Corners = &geom.Quad{{X: 100, Y: 25}, {X: 150, Y: 50}, {X: 100, Y: 75}, {X: 50, Y: 50}}
	// With two keypoints sigma is 0.5, and the area 0.53 of 5000: OKS is exp(-40*40/5300), or 0.74.
	posed.Keypoints = []result.Keypoint{{Point: geom.Point{X: 140, Y: 50}}, {}}
	const rectangle = "0 .25 .25 .75 .25 .75 .75 .25 .75"
	for _, c := range []struct {
		yaml, labels string
		found        result.Detection
		kind         string
		want         float64
	}{
		{"", "0 0.5 0.5 0.5 0.5", cat, "boxes", 1},
		{"", "\ufeff0.0\t5e-1 .5  .5 .5 \r\n\r\n0.0 5e-1 .5 .5 .5\r", cat, "boxes", 1},
		{"", "0 0.5 0.5 0.5 0.36", cat, "boxes", 0.5},
		{"", rectangle, cat, "boxes", 1},
		{"", rectangle, outlined, "masks", 1},
		{"", rectangle, painted, "masks", 0.5},
		{"", "0 .5 .25 .75 .5 .5 .75 .25 .5", oriented, "masks", 1},
		{"kpt_shape: [2, 3]", "0 .5 .5 .5 .5 .5 .5 2 .9 .9 0", posed, "keypoints", 0.5},
		{"kpt_shape: [2, 2]", "0 .5 .5 .5 .5 .5 .5 -1 -1", posed, "keypoints", 0.5},
	} {
		d, err := open(t, "data.yaml", "val: images\nnames: [cat]\n"+c.yaml, "images/a.jpg", "", "labels/a.txt", c.labels)
		if err != nil {
			t.Fatal(err)
		}
		report, err := scoreRecords(t.Context(), d, []*result.Record{record("a.jpg", c.found)}, Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := report.Main(c.kind); math.Abs(got.Value-c.want) > 1e-9 || report.Objects != 1 || report.Warnings != nil {
			t.Errorf("%q: %s have %v, want %v: %+v", c.labels, c.kind, got, c.want, report)
		}
	}
}

// TestOrderAndBestF1 also holds the best F1 against trying every threshold.
func TestOrderAndBestF1(t *testing.T) {
	var images, annotations []string
	for _, id := range []string{"1", "2", "3"} {
		images = append(images, `{"id":`+id+`,"file_name":"`+id+`"}`)
		annotations = append(annotations, `{"image_id":`+id+`,"category_id":7,"bbox":[50,25,100,50]}`)
	}
	d, err := open(t, "a.json", coco(strings.Join(images, ","), strings.Join(annotations, ",")))
	if err != nil {
		t.Fatal(err)
	}
	testenv.Check(t, func(rt *rapid.T) {
		records := []*result.Record{record("1"), record("2"), record("3"), record("4"), record("5")}
		for _, rec := range records {
			for range rapid.IntRange(0, 4).Draw(rt, "detections") {
				box := rapid.SampledFrom([]geom.Box{middle, {X2: 9, Y2: 9}}).Draw(rt, "box")
				rec.Detections = append(rec.Detections, detection("traffic light", 9, float64(rapid.IntRange(1, 4).Draw(rt, "score"))/4, box))
			}
		}
		report, err := scoreRecords(t.Context(), d, records, Options{})
		again, errAgain := scoreRecords(t.Context(), d, rapid.Permutation(records).Draw(rt, "order"), Options{})
		if err != nil || errAgain != nil {
			rt.Fatal(err, errAgain)
		}
		first, _ := json.Marshal(report)
		if second, _ := json.Marshal(again); first == nil || !bytes.Equal(first, second) {
			rt.Fatalf("got\n%s\nand, shuffled,\n%s", first, second)
		}
		if got, want := report.BestF1, tryEveryThreshold(records[:3]); (got == nil) != (want == nil) || got != nil && *got != *want {
			rt.Fatalf("got %v, want %v", got, want)
		}
	})
}

func tryEveryThreshold(records []*result.Record) (best *Threshold) {
	for _, threshold := range []float64{1, 0.75, 0.5, 0.25} {
		var kept, right float64
		for _, rec := range records {
			found := slices.DeleteFunc(slices.Clone(rec.Detections), func(d result.Detection) bool { return d.Confidence < threshold })
			kept += float64(len(found))
			if slices.ContainsFunc(found, func(d result.Detection) bool { return d.Box == middle }) {
				right++
			}
		}
		if f1 := 2 * right / (kept + 3); right > 0 && (best == nil || f1 > best.F1) {
			best = &Threshold{threshold, f1, right / kept, right / 3}
		}
	}
	return best
}

func TestMistakenPredictionsAreNamed(t *testing.T) {
	annotations := `{"images":[{"id":1}],"categories":[{"id":1,"name":"person"},{"id":2,"name":"bicycle"}],"annotations":[` +
		strings.Repeat(`{"image_id":1,"category_id":2,"bbox":[50,50,9,9]},`, 10) + `{"id":0,"image_id":1,"category_id":1,"bbox":[0,0,1,1]}]}`
	for results, want := range map[string]string{
		`[{"image_id":1,"category_id":1,"score":1,"bbox":[50,50,9,9]}]`:                         "10 of 10 objects that were found have another class, most often bicycle (id 2) taken for person (id 1)",
		`[{"image_id":1,"category_id":2,"score":1,"bbox":[50,50,59,59]}]`:                       "only 0 of 11 objects have a prediction on them",
		`[{"image_id":1,"category_id":0,"score":1,"bbox":[0,0,1,1]}]`:                           "the predictions have id 0, and the annotations person (id 1), bicycle (id 2)",
		`[{"image_id":2,"category_id":1,"score":1,"bbox":[0,0,1,1]}]`:                           "result 1: the annotations have no image_id 2",
		`[{"image_id":1,"category_id":1,"bbox":[0,0,1,1]}]`:                                     `result 1 lacks one of`,
		strings.Repeat(`[{"image_id":1,"category_id":2,"score":0.25,"bbox":[50,50,9,9]}]`, 100): "no confidence is below 0.25",

		`[][]`: "there are no predictions",
		`[] `:  "pycocotools mistakes for no match",
		`[]{}`: "something else after",
		" ":    "the file is empty",
	} {
		report, err := scoreJSON(t, []byte(annotations), []byte(results))
		if err == nil {
			err = errors.New(strings.Join(report.Warnings, "\n"))
		}
		if !strings.Contains(err.Error(), want) {
			t.Errorf("%s:\ngot  %v\nwant %s", results, err, want)
		}
	}
}

func FuzzCOCO(f *testing.F) {
	const shapes = `"image_id":1,"category_id":7,"keypoints":[1,2,2],"segmentation":`
	f.Add(coco(`{"id":1,"width":9,"height":9}`, `{`+shapes+`[[0,0,9,0,4,7]],"bbox":[0,0,9,7],"iscrowd":0}`), `[{`+shapes+`{"size":[9,9],"counts":"231O0"},"score":0.5}]`)
	f.Add(coco(`{"id":1,"file_name":"a"}`, ""), `{"source":"a","detections":[{"name":"traffic light","segments":{"x":[1],"y":[1]}}]}`)
	f.Fuzz(func(t *testing.T, annotations, results string) {
		if report, err := scoreJSON(t, []byte(annotations), []byte(results)); err == nil {
			if value := report.MAP(); value != Undefined && !(value >= 0 && value <= 1) {
				t.Errorf("the mAP is %v", value)
			}
		}
	})
}

func coco(images, annotations string) string {
	return `{"images":[` + images + `],"categories":[{"id":7,"name":"Traffic_Light"}],"annotations":[` + annotations + `]}`
}

func scoreRecords(ctx context.Context, d *dataset.Dataset, records []*result.Record, o Options) (*Report, error) {
	s, err := NewScorer(d, o)
	if err != nil {
		return nil, err
	}
	for _, rec := range records {
		if err := s.Add(rec); err != nil {
			return nil, err
		}
	}
	return s.Report(ctx)
}
