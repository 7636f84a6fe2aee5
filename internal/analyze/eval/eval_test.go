package eval

import (
	"bytes"
	"encoding/json"
	"errors"
	"image"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/testenv"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

func detection(name string, class int, confidence float64, box geom.Box) result.Detection {
	return result.Detection{Label: result.Label{Name: name, Class: class, Confidence: confidence}, Box: box}
}

func record(source string, detections ...result.Detection) *result.Record {
	return &result.Record{Source: source, Width: 200, Height: 100, Detections: append([]result.Detection{}, detections...)}
}

// open writes files, given as name and content by turns, and opens the first.
func open(t *testing.T, files ...string) (*Dataset, error) {
	dir := t.TempDir()
	for file := range slices.Chunk(files, 2) {
		write(t, filepath.Join(dir, file[0]), file[1])
	}
	return Open(filepath.Join(dir, files[0]), "")
}

var middle = geom.Box{X1: 50, Y1: 25, X2: 150, Y2: 75}

func TestYOLOLabels(t *testing.T) {
	cat := detection("cat", 0, 0.9, middle)
	outlined, painted, oriented, posed := cat, cat, cat, cat
	outlined.Mask = &result.Mask{Outline: []geom.Point{{X: 50, Y: 25}, {X: 149, Y: 25}, {X: 149, Y: 74}, {X: 50, Y: 74}}}
	painted.Mask = &result.Mask{Pixels: image.NewAlpha(image.Rect(50, 25, 150, 61))} // 72 % of the box
	for i := range painted.Mask.Pixels.Pix {
		painted.Mask.Pixels.Pix[i] = 255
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
		report, err := Score(t.Context(), d, []*result.Record{record("a.jpg", c.found)}, Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := report.Main(c.kind); math.Abs(got.Value-c.want) > 1e-9 || report.Objects != 1 || report.Warnings != nil {
			t.Errorf("%q: %s have %v, want %v: %+v", c.labels, c.kind, got, c.want, report)
		}
	}
}

func TestDataYAMLFindsItsImages(t *testing.T) {
	for _, yaml := range []string{
		"val: valid/images", "val: ../valid/images", `validation: valid\images`, "path: valid\nval: [images]",
		"path: /another/machine\nval: valid/images", "val: valid/list.txt",
	} {
		d, err := open(t, "data.yaml", yaml, "valid/images/a.jpg", "", "valid/images/b.png", "", "valid/labels/a.txt", "2 .5 .5 .5 .5",
			"valid/list.txt", "./images/a.jpg\r\n\r\nimages/b.png")
		if err != nil || len(d.Files()) != 2 || len(d.classes) != 3 || len(d.images[0].objects) != 1 {
			t.Errorf("%q: got %+v, %v", yaml, d, err)
		}
	}
}

func TestClassesPair(t *testing.T) {
	yolo := func(names ...string) *Dataset { return &Dataset{format: formatYOLO, classes: yoloClasses(names, 3)} }
	for _, c := range []struct {
		data *Dataset
		name string // of the model's class 0
		want int
	}{
		{yolo("a", "b", "c"), "C", 2},
		{yolo("a", "A", "c"), "A", 1},
		{yolo("a", "b", "a"), "a", 0},
		{yolo("a", "b", "café"), "cafe\u0301", 2},
		{yolo("a", "b", "c"), "d", noClass},
		{yolo("a", "b", "c"), "0", 0},
		{yolo("2", "1", "0"), "0", 2},
		{yolo(), "b", 0},
		{yolo(), "2", 0},
		{&Dataset{classes: []class{{id: 0, name: "a", number: -1}}}, "0", noClass},
	} {
		m, err := newClassMap(c.data, nil)
		if got := m.lookUp(result.Label{Name: c.name}); err != nil || got != c.want {
			t.Errorf("%s in %v: got %d, %v; want %d", c.name, c.data.classes, got, err, c.want)
		}
	}
}

func coco(images, annotations string) string {
	return `{"images":[` + images + `],"categories":[{"id":7,"name":"Traffic_Light"}],"annotations":[` + annotations + `]}`
}

func TestBadAnnotations(t *testing.T) {
	yolo := func(yaml, labels string) []string {
		return []string{"data.yaml", "names: [cat]\n" + yaml, "images/a.jpg", "", "labels/a.txt", labels}
	}
	for want, files := range map[string][]string{
		"empty or cut off":            {"a.json", `{"images":[`},
		"not JSON at byte 11":         {"a.json", `{"images":[NaN]}`},
		"found a list at the top":     {"a.json", `[{"image_id":1}]`},
		`expected the lists "images"`: {"a.json", `{"images":[]}`},
		"list no image":               {"a.json", coco("", "")},
		"more follows":                {"a.json", coco(`{"id":1}`, "") + "{}"},
		"a and b both have the id 1":  {"a.json", coco(`{"id":1,"file_name":"a"},{"id":1.0,"file_name":"b"}`, "")},
		"a string at /annotations/0/bbox/1, expected a number": {"a.json", coco(`{"id":1}`, `{"bbox":[1,"2"]}`)},
		"0/category_id, expected a whole number":               {"a.json", coco(`{"id":1}`, `{"category_id":1.5}`)},
		`annotation 1: "bbox" has 3 numbers`:                   {"a.json", coco(`{"id":1}`, `{"image_id":1,"category_id":7,"bbox":[1,2,3]}`)},
		"masks need an image size":                             {"a.json", coco(`{"id":1}`, `{"image_id":1,"category_id":7,"segmentation":[[1,2,3,4,5,6]]}`)},
		"found no 'val:'":                                      yolo("train: images", ""),
		"val: there is no":                                     yolo("val: pictures", ""),
		"kpt_shape is [17 4]":                                  yolo("val: images\nkpt_shape: [17, 4]", ""),
		"expected 56 for kpt_shape":                            yolo("val: images\nkpt_shape: [17, 3]", "0 .5 .5 .5 .5"),
		`line 2: found "0,5"`:                                  yolo("val: images", "\n0 0,5 0,5 0,5 0,5"),
		"found the class 1, expected one from 0 to 0":          yolo("val: images", "1 .5 .5 .5 .5"),
		"found the coordinate 100":                             yolo("val: images", "0 100 50 20 20"),
		"no column of confidences":                             yolo("val: images", "0 .5 .5 .5 .5 .9"),
		"no image has a label file":                            yolo("val: images", "")[:4],
	} {
		if _, err := open(t, files...); err == nil || !strings.Contains(err.Error()+hint.Of(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestRecordsFindTheirImages(t *testing.T) {
	d, err := open(t, "a.json", coco(`{"id":0,"file_name":"1.jpg"},{"id":1,"file_name":"a/1.jpg"},{"id":2,"file_name":"b\\1.jpg"},
		{"id":3,"file_name":"a/2.jpg"},{"id":4,"file_name":"b/2.jpg"},{"id":5,"file_name":"b/2.png"},{"id":6,"file_name":"c/clíp_7.png"}`, ""))
	if err != nil {
		t.Fatal(err)
	}
	const none, several = -1, -2
	clip := fileOf(&result.Record{Source: "videos/cli\u0301p.mp4", Frame: &result.Frame{Index: 7}})
	for source, want := range map[string]int{
		"x/1.jpg": 0, "/data/a/1.jpg": 1, `C:\b\1.jpg`: 2, "./a/2.jpg": 3, "b/2.png": 5, "a/1.webp": 1, clip: 6, "2.jpg": several, "11.jpg": none,
	} {
		got, found, err := d.find(source)
		if err != nil {
			got = several
		} else if !found {
			got = none
		}
		if got != want {
			t.Errorf("%s is image %d, want %d", source, got, want)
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
		report, err := Score(t.Context(), d, records, Options{})
		again, errAgain := Score(t.Context(), d, rapid.Permutation(records).Draw(rt, "order"), Options{})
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

func FuzzYOLOLabels(f *testing.F) {
	f.Add("0 .5 .5 .5 .5\n1 0 0 1 0 1 1\n2 .5 .5 .5 .5 .1 .1 2")
	f.Fuzz(func(t *testing.T, content string) {
		objects, err := new(yoloLayout).parse(content)
		if err != nil {
			return
		}
		for _, o := range (&Dataset{format: formatYOLO}).inPixels(&picture{objects: objects}, image.Pt(9, 9)) {
			if pixels, err := o.pixels(image.Pt(9, 9)); err != nil || pixels.Area() > 81 {
				t.Errorf("got %v, %v", pixels, err)
			}
		}
	})
}
