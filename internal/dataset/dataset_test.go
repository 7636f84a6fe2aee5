package dataset

import (
	"image"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/hint"
	"ortrun/internal/result"
)

func TestDataYAMLFindsItsImages(t *testing.T) {
	for _, yaml := range []string{
		"val: valid/images", "val: ../valid/images", `validation: valid\images`, "path: valid\nval: [images]",
		"path: /another/machine\nval: valid/images", "val: valid/list.txt",
	} {
		d, err := open(t, "data.yaml", yaml, "valid/images/a.jpg", "", "valid/images/b.png", "", "valid/labels/a.txt", "2 .5 .5 .5 .5",
			"valid/list.txt", "./images/a.jpg\r\n\r\nimages/b.png")
		if err != nil || len(d.Files()) != 2 || len(d.Classes) != 3 || len(d.Images[0].Objects) != 1 {
			t.Errorf("%q: got %+v, %v", yaml, d, err)
		}
	}
}

func TestClassesPair(t *testing.T) {
	yolo := func(names ...string) *Dataset { return &Dataset{Format: YOLO, Classes: yoloClasses(names, 3)} }
	for _, c := range []struct {
		data *Dataset
		name string // of the model's class 0
		want int
	}{
		{yolo("a", "b", "c"), "C", 2},
		{yolo("a", "A", "c"), "A", 1},
		{yolo("a", "b", "a"), "a", 0},
		{yolo("a", "b", "café"), "cafe\u0301", 2},
		{yolo("a", "b\u00a0c", "d"), "b c", 1},
		{yolo("a", "b", "ｃａｔ"), "cat", 2},
		{yolo("a", "b", "c"), "d", NoClass},
		{yolo("a", "b", "c"), "0", 0},
		{yolo("2", "1", "0"), "0", 2},
		{yolo(), "b", 0},
		{yolo(), "2", 0},
		{&Dataset{Classes: []Class{{ID: 0, Name: "a", Number: -1}}}, "0", NoClass},
	} {
		m, err := NewPairing(c.data, nil)
		if got := m.LookUp(result.Label{Name: c.name}); err != nil || got != c.want {
			t.Errorf("%s in %v: got %d, %v; want %d", c.name, c.data.Classes, got, err, c.want)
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
		"empty or cut off":                            {"a.json", `{"images":[`},
		"not JSON at byte 11":                         {"a.json", `{"images":[None]}`},
		"found a list at the top":                     {"a.json", `[{"image_id":1}]`},
		`expected the lists "images"`:                 {"a.json", `{"images":[]}`},
		"list no image":                               {"a.json", coco("", "")},
		"more follows":                                {"a.json", coco(`{"id":1}`, "") + "{}"},
		"a and b both have the id 1":                  {"a.json", coco(`{"id":1,"file_name":"a"},{"id":1.0,"file_name":"b"}`, "")},
		`/annotations/0/bbox: found "two"`:            {"a.json", coco(`{"id":1}`, `{"bbox":[1,"two"]}`)},
		"/annotations/0/bbox: found null or NaN":      {"a.json", coco(`{"id":1}`, `{"bbox":[null,null,50,50]}`)},
		"bbox: found null or NaN, expected":           {"a.json", coco(`{"id":1}`, `{"bbox":[0,0,50,-Infinity]}`)},
		"/annotations/0/keypoints: found null":        {"a.json", coco(`{"id":1}`, `{"keypoints":[1,null,2]}`)},
		"polygons: at /0: found null":                 {"a.json", coco(`{"id":1,"width":9,"height":9}`, `{"image_id":1,"category_id":7,"segmentation":[[1,2,null,4,5,6]]}`)},
		`image 1 has no "id"`:                         {"a.json", coco(`{"id":null}`, "")},
		`category 1 has no "id"`:                      {"a.json", `{"images":[],"annotations":[],"categories":[{"name":"cat"}]}`},
		"kpt_oks_sigmas is [0.1]":                     yolo("val: images\nkpt_shape: [2, 3]\nkpt_oks_sigmas: [0.1]", ""),
		"found 1.5, expected a whole number":          {"a.json", coco(`{"id":1}`, `{"category_id":1.5}`)},
		`annotation 1: "bbox" has 3 numbers`:          {"a.json", coco(`{"id":1}`, `{"image_id":1,"category_id":7,"bbox":[1,2,3]}`)},
		"masks need an image size":                    {"a.json", coco(`{"id":1}`, `{"image_id":1,"category_id":7,"segmentation":[[1,2,3,4,5,6]]}`)},
		"found no 'val:'":                             yolo("train: images\ntest: images", ""),
		"val: there is no":                            yolo("val: pictures", ""),
		"kpt_shape is [17 4]":                         yolo("val: images\nkpt_shape: [17, 4]", ""),
		"expected 56 for kpt_shape":                   yolo("val: images\nkpt_shape: [17, 3]", "0 .5 .5 .5 .5"),
		`line 2: found "0,5"`:                         yolo("val: images", "\n0 0,5 0,5 0,5 0,5"),
		"found the class 1, expected one from 0 to 0": yolo("val: images", "1 .5 .5 .5 .5"),
		"found the coordinate 100":                    yolo("val: images", "0 100 50 20 20"),
		"no column of confidences":                    yolo("val: images", "0 .5 .5 .5 .5 .9"),
		"no image has a label file":                   yolo("val: images", "")[:4],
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
	clip := FileOf(&result.Record{Source: "videos/cli\u0301p.mp4", Frame: &result.Frame{Index: 7}})
	for source, want := range map[string]int{
		"x/1.jpg": 0, "/data/a/1.jpg": 1, `C:\b\1.jpg`: 2, "./a/2.jpg": 3, "b/2.png": 5, "a/1.webp": 1, clip: 6, "2.jpg": several, "11.jpg": none,
	} {
		got, found, err := d.Find(source)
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

func FuzzYOLOLabels(f *testing.F) {
	f.Add("0 .5 .5 .5 .5\n1 0 0 1 0 1 1\n2 .5 .5 .5 .5 .1 .1 2")
	f.Fuzz(func(t *testing.T, content string) {
		objects, err := new(yoloLayout).parse(content)
		if err != nil {
			return
		}
		for _, o := range (&Dataset{Format: YOLO}).InPixels(&Image{Objects: objects}, image.Pt(9, 9)) {
			if pixels, err := o.Pixels(image.Pt(9, 9)); err != nil || pixels.Area() > 81 {
				t.Errorf("got %v, %v", pixels, err)
			}
		}
	})
}

// open writes files, given as name and content by turns, and opens the first.
func open(t *testing.T, files ...string) (*Dataset, error) {
	return Open(filepath.Join(lay(t, files...), files[0]), "")
}

// lay writes files, given as name and content by turns, to a new folder.
func lay(t *testing.T, files ...string) (dir string) {
	dir = t.TempDir()
	for file := range slices.Chunk(files, 2) {
		if err := atomicfile.WriteBytes(filepath.Join(dir, file[0]), []byte(file[1])); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
