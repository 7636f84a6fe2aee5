package dataset

import (
	"bytes"
	"cmp"
	"fmt"
	"image"
	"image/color"
	"image/color/palette"
	"image/png"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/base/hint"
	"ortrun/internal/result"
)

const (
	dogLabel = "1 .5 .5 .5 .5"
	petNames = "names: [cat, dog]\n"
	dogBox   = `<object><name>dog</name><bndbox><xmin>1</xmin><ymin>2</ymin><xmax>4</xmax><ymax>6</ymax></bndbox></object>`
	dogXML   = `<annotation><filename>a.jpg</filename>` + dogBox + `</annotation>`
)

func dogCOCO(file string) string {
	return `{"info":{},"images":[{"id":1,"file_name":"` + file + `"}],"categories":[{"id":3,"name":"dog"}],` +
		`"annotations":[{"image_id":1,"category_id":3,"bbox":[1,2,3,4]}]}`
}

// summary gives each image's path below dir and its classes, and then the notes.
func summary(d *Dataset, dir string) string {
	var parts []string
	for _, p := range d.Images {
		words := []string{cmp.Or(p.Path, "?"+p.File)}
		for _, o := range p.Objects {
			words = append(words, d.Classes[o.Class].Name)
		}
		parts = append(parts, strings.Join(words, " "))
	}
	all := filepath.ToSlash(strings.Join(append(parts, d.Notes...), "; "))
	return strings.ReplaceAll(all, filepath.ToSlash(dir)+"/", "")
}

func TestLayoutsOfTheTools(t *testing.T) {
	for _, c := range []struct {
		name, open, split string
		files             []string
		want              string
	}{
		{"CVAT for Ultralytics", "data.yaml", "", []string{
			"data.yaml", petNames + "path: .\nValidation: Validation.txt\nTrain: Train.txt", "Validation.txt", "data/images/Validation/a.jpg",
			"images/Validation/a.jpg", "", "labels/Validation/a.txt", dogLabel,
		}, "images/Validation/a.jpg dog"},
		{"CVAT with one split and no images", ".", "", []string{
			"data.yaml", petNames + "train: train.txt", "train.txt", "data/images/train/a.jpg", "labels/train/a.txt", dogLabel,
		}, "images/train/a.jpg dog; the dataset has no validation split, so its only split, train, was used"},
		{"CVAT's YOLO 1.1, under a folder named images", "images/ds", "", []string{
			"images/ds/obj.names", "cat\ndog", "images/ds/train.txt", "data/obj_train_data/a.jpg",
			"images/ds/obj_train_data/a.jpg", "", "images/ds/obj_train_data/a.txt", dogLabel,
		}, "images/ds/obj_train_data/a.jpg dog"},
		{"CVAT's COCO", ".", "", []string{"annotations/instances_default.json", dogCOCO("a.jpg"), "images/default/a.jpg", ""}, "images/default/a.jpg dog"},
		{"CVAT's VOC", ".", "", []string{"Annotations/x/a.xml", dogXML, "JPEGImages/x/a.png", "", "ImageSets/Main/default.txt", "x/a\r\n"}, "JPEGImages/x/a.png dog"},
		{"FiftyOne's YOLO", ".", "", []string{"dataset.yaml", petNames + "val: ./images/val/", "images/val/a.jpg", "", "labels/val/a.txt", dogLabel}, "images/val/a.jpg dog"},
		{"FiftyOne's COCO", ".", "", []string{"labels.json", dogCOCO("a.jpg"), "data/a.jpg", ""}, "data/a.jpg dog"},
		{"FiftyOne's VOC", ".", "", []string{"labels/a.xml", dogXML, "data/a.jpg", ""}, "data/a.jpg dog"},
		{"a YAML named after the dataset", ".", "", []string{
			"args.yaml", "val: true", "pets.yaml", petNames + "val: images", "images/a.jpg", "", "labels/a.txt", dogLabel,
		}, "images/a.jpg dog"},
		{"one split of a dataset with names", "valid", "", []string{"data.yaml", petNames, "valid/images/a.jpg", "", "valid/labels/a.txt", dogLabel}, "valid/images/a.jpg dog"},
		{"beside the data.yaml of another dataset", "ds", "", []string{"data.yaml", petNames, "ds/images/a.jpg", "", "ds/labels/a.txt", dogLabel}, "ds/images/a.jpg "},
		{"Roboflow's SDK", "p-1/data.yaml", "", []string{
			"p-1/data.yaml", petNames + "val: p-1/valid/images", "p-1/valid/images/a.jpg", "", "p-1/valid/labels/a.txt", dogLabel,
		}, "p-1/valid/images/a.jpg dog"},
		{"Roboflow's SDK, moved and renamed", "data.yaml", "", []string{
			"data.yaml", petNames + "val: /content/p-1/valid/images", "valid/images/a.jpg", "", "valid/labels/a.txt", dogLabel,
		}, "valid/images/a.jpg dog; there is no /content/p-1/valid/images, so valid/images was used in its place"},
		{"Roboflow's COCO", ".", "test", []string{
			"valid/_annotations.coco.json", dogCOCO("a.jpg"), "test/_annotations.coco.json", dogCOCO("b.jpg"), "test/b.jpg", "",
		}, "test/b.jpg dog"},
		{"Roboflow's VOC", ".", "", []string{"train/b.jpg", "", "valid/a.rf.1.jpg", "", "valid/a.rf.1.xml", dogXML}, "valid/a.rf.1.jpg dog"},
		{"Label Studio's COCO", ".", "", []string{"result.json", dogCOCO(`/srv/upload\\a.jpg`), "images/a.jpg", ""}, "images/a.jpg dog"},
		{"COCO itself", ".", "", []string{
			"annotations/instances_train2017.json", dogCOCO("b.jpg"), "annotations/captions_val2017.json", dogCOCO("c.jpg"),
			"annotations/instances_val2017.json", dogCOCO("a.jpg"), "val2017/a.jpg", "", "train2017/a.jpg", "",
		}, "val2017/a.jpg dog"},
		{"VOC itself", ".", "", []string{
			"VOC2012/Annotations/a.xml", dogXML, "VOC2012/Annotations/b.xml", dogXML, "VOC2012/JPEGImages/a.jpg", "",
			"VOC2012/ImageSets/Main/val.txt", "a", "VOC2012/ImageSets/Main/train.txt", "b", "VOC2012/ImageSets/Main/dog_val.txt", "a 1",
		}, "VOC2012/JPEGImages/a.jpg dog"},
		{"labelImg's VOC, after renaming", ".", "", []string{"1.jpg", "", "1.xml", dogXML, "a.jpg", ""}, "1.jpg dog; left out 1 image with no XML file, such as a.jpg"},
		{"labelImg's YOLO", ".", "", []string{"classes.txt", "cat\ndog", "a.jpg", "", "a.txt", dogLabel, "b.jpg", ""}, "a.jpg dog; b.jpg"},
		{"one name with its accent written in two ways", ".", "", []string{
			"a.xml", strings.Replace(dogXML, "dog", "café", 1), "b.xml", strings.Replace(dogXML, "dog", "cafe\u0301", 1),
		}, "?a.jpg café; ?b.jpg café"},
		{"XML files alone", ".", "", []string{"a.xml", dogXML}, "?a.jpg dog"},
		{"Ultralytics' datasets folder", "project/pets.yaml", "", []string{
			"project/pets.yaml", petNames + "path: pets\nval: images/val", "datasets/pets/images/val/a.jpg", "", "datasets/pets/labels/val/a.txt", dogLabel,
		}, "datasets/pets/images/val/a.jpg dog"},
		{"an image that is not read", ".", "", []string{
			"data.yaml", petNames + "val: images", "images/a.jpg", "", "images/b.xcf", "", "labels/a.txt", dogLabel, "labels/b.txt", dogLabel, "labels/README.txt", "hello",
		}, "images/a.jpg dog; left out 1 label file whose image is missing or is in a format that ortrun does not read, such as labels/b.txt"},
		{"classes named valid and invalid", ".", "", []string{"valid/x/a.jpg", "", "invalid/b.jpg", "", "invalid/c.xcf", ""},
			"invalid/b.jpg invalid; valid/x/a.jpg valid; left out 1 file in a format that ortrun does not read, such as invalid/c.xcf"},
		{"classes in splits", ".", "", []string{"valid/dog/a.jpg", "", "test/dog/b.jpg", ""}, "valid/dog/a.jpg dog"},

		{"splits but none for validation", ".", "", []string{"train/dog/a.jpg", "", "test/dog/b.jpg", ""}, "error: found no split named val"},
		{"a tab in data.yaml", ".", "", []string{"data.yaml", "names:\n\t0: cat"}, "error: data.yaml: yaml: line 2"},
		{"two COCO files", ".", "", []string{"a.json", dogCOCO("a.jpg"), "b.json", dogCOCO("a.jpg")}, "error: cannot tell which COCO file"},
		{"CVAT's own XML", ".", "", []string{"annotations.xml", "<annotations/>", "images/a.jpg", ""}, "error: found <annotations>, expected"},
		{"masks", ".", "", []string{"masks/a.png", "", "images/a.jpg", ""}, "error: PNG masks can only"},
		{"a box without a side", ".", "", []string{"a.xml", strings.Replace(dogXML, "<ymin>2</ymin>", "", 1)}, "error: object 1 needs a <bndbox>"},
	} {
		dir := lay(t, c.files...)
		d, err := Open(filepath.Join(dir, c.open), c.split)
		wantErr, fails := strings.CutPrefix(c.want, "error: ")
		switch {
		case err != nil && (!fails || !strings.Contains(err.Error()+hint.Of(err), wantErr)):
			t.Errorf("%s: %v", c.name, err)
		case err == nil && summary(d, dir) != c.want:
			t.Errorf("%s:\ngot  %s\nwant %s", c.name, summary(d, dir), c.want)
		}
	}
}

func TestDatasetsFolderOfUltralyticsSettings(t *testing.T) {
	datasets := lay(t, "pets/images/a.jpg", "", "pets/labels/a.txt", dogLabel)
	t.Setenv("YOLO_CONFIG_DIR", lay(t, "Ultralytics/settings.json", fmt.Sprintf(`{"datasets_dir": %q}`, datasets)))
	d, err := open(t, "data.yaml", petNames+"path: pets\nval: images")
	if err != nil || summary(d, datasets) != "pets/images/a.jpg dog" {
		t.Errorf("got %+v, %v", d, err)
	}
}

func TestLooseCOCO(t *testing.T) {
	d, err := open(t, "a.json", `{"images":[{"id":"1","file_name":"NaN.jpg","width":"20","height":10.0}],"categories":[{"id":"3","name":7}],
		"annotations":[{"image_id":1,"category_id":3,"bbox":["1",2," 3 ","4.5"],"area":NaN,"iscrowd":"0","score":-Infinity,"segmentation":[ [ ] ]}]}`)
	if err != nil {
		t.Fatal(err)
	}
	p, want := d.Images[0], []Object{{Box: Rect{1, 2, 3, 4.5}, Area: 13.5}}
	if p.File != "NaN.jpg" || p.Size != image.Pt(20, 10) || !slices.Equal(p.Objects, want) || d.Classes[0].Name != "7" || d.Notes != nil {
		t.Errorf("got %+v in %+v", p, d)
	}
}

func TestVOCFile(t *testing.T) {
	const content = `<?xml version="1.0" encoding="ISO-8859-1"?><annotation verified="yes"><filename>a&b.jpg</filename>
		<size><width> 20 </width><height>10</height></size><object><name>caf` + "\xe9" + `</name><difficult>1</difficult>
		<part><name>head</name><bndbox><xmin>0</xmin></bndbox></part>
		<bndbox><xmin>4.5</xmin><ymin>6</ymin><xmax>1.5</xmax><ymax>2</ymax></bndbox></object>` + dogBox + `</annotation>`
	d, err := Open(lay(t, "a.xml", content), "")
	if err != nil {
		t.Fatal(err)
	}
	want := []Object{{Box: Rect{1.5, 2, 3, 4}, Area: 12, Difficult: true}, {Box: Rect{1, 2, 3, 4}, Area: 12, Class: 1}}
	if p := d.Images[0]; p.Size != image.Pt(20, 10) || !slices.Equal(p.Objects, want) || d.Classes[0].Name != "café" {
		t.Errorf("got %+v in %+v", p, d)
	}
}

func FuzzVOC(f *testing.F) {
	f.Add([]byte(dogXML))
	f.Fuzz(func(t *testing.T, content []byte) {
		p, err := new(Dataset).parseVOC(content, map[string]int32{})
		if err == nil && slices.ContainsFunc(p.Objects, func(o Object) bool { return !(o.Box.W >= 0 && o.Box.H >= 0) }) {
			t.Errorf("got %+v", p)
		}
	})
}

func TestCategoryIDs(t *testing.T) {
	d, err := Open(filepath.Join(lay(t, "a.json", dogCOCO("a.jpg")), "a.json"), "")
	if err != nil {
		t.Fatal(err)
	}
	id, err := d.CategoryIDs([]string{"cat", "Dog"})
	if err != nil {
		t.Fatal(err)
	}
	_, hasCat := id(0)
	if dog, hasDog := id(1); hasCat || !hasDog || dog != 3 {
		t.Errorf("got %d, %v and %v", dog, hasDog, hasCat)
	}
}

func encodePNG(t *testing.T, img image.Image) string {
	var file bytes.Buffer
	if err := png.Encode(&file, img); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestMasks(t *testing.T) {
	row := image.Rect(0, 0, 3, 1)
	grey := func(values ...uint8) string { return encodePNG(t, &image.Gray{Pix: values, Stride: 3, Rect: row}) }
	indexed := encodePNG(t, &image.Paletted{Pix: []uint8{0, 1, 255}, Stride: 3, Rect: row, Palette: palette.Plan9})
	painted := image.NewRGBA(row)
	for x, c := range []color.RGBA{{0, 0, 0, 255}, {128, 0, 0, 255}, {128, 0, 0, 255}} {
		painted.Set(x, 0, c)
	}
	for _, c := range []struct {
		files []string
		want  string
	}{
		{[]string{"a.png", grey(0, 7, 255)}, "?a.png [0 7 65535] "},
		{[]string{"a.png", grey(0, 255, 255)}, "?a.png; the masks hold only the values 0 and 255, so 255 was read as class 1 and not as a pixel to ignore [0 1 1] "},
		{[]string{"masks/a_mask.png", grey(0, 1, 1), "images/a.jpg", "", "images/b.jpg", "", "classes.txt", "sky\nsea"},
			"images/a.jpg; left out 1 image with no mask, such as images/b.jpg [0 1 1] sea"},
		{[]string{"annotations/validation/a.png", grey(2, 1, 1), "annotations/training/b.png", "", "images/validation/a.jpg", ""}, "images/validation/a.jpg [2 1 1] "},
		{[]string{"SegmentationClass/a.png", indexed, "SegmentationClass/b.png", "", "JPEGImages/a.jpg", "", "ImageSets/Segmentation/val.txt", "a"},
			"JPEGImages/a.jpg [0 1 65535] "},
		{[]string{"SegmentationClass/a.png", encodePNG(t, painted), "labelmap.txt", "# label:color_rgb:parts:actions\nsky:0,0,0::\nsea:128, 0, 0::"}, "?a.png [0 1 1] sea"},
		{[]string{"masks/a.png", indexed, "labelmap.txt", "sky\nsea"}, "?a.png [0 1 65535] sea"},
		{[]string{"masks/a.png", indexed, "labelmap.txt", "My classes\nsky:0,0,0::"}, `found "My classes", expected a class and its colour`},
		{[]string{"masks/a.png", indexed, "labelmap.txt", "sky:0;0;0::"}, `found "sky:0;0;0::", expected`},
		{[]string{"data.yaml", "val: images/val\nmasks_dir: gt\nnames: [sky, sea]\nlabel_mapping: {-1: ignore_label, 7: 0, 8: 1, 9: ignore_label}",
			"images/val/a.jpg", "", "gt/val/a.png", grey(7, 8, 9)}, "images/val/a.jpg [0 1 65535] sea"},
		{[]string{"a.png", encodePNG(t, painted)}, "found the colour 128,0,0"},
		{[]string{"a.png", grey(0, 1, 2), "classes.txt", "sky\nsea"}, "found a pixel of value 2"},
		{[]string{"a.jpg", ""}, "found no PNG masks"},
	} {
		dir := lay(t, c.files...)
		d, err := OpenMasks(dir, "")
		var mask *result.ClassMap
		if err == nil {
			mask, err = d.ReadMask(d.Images[0])
		}
		if err != nil {
			if !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %s", err, c.want)
			}
		} else if got := fmt.Sprint(summary(d, dir), " ", mask.Classes, " ", d.Classes[1].Name); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}
