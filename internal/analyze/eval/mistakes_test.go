package eval

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/base/testenv"
	"ortrun/internal/dataset"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

func TestEachKindOfMistake(t *testing.T) {
	const cat, dog = "0 .5 .5 .5 .5\n", "1 .5 .5 .5 .5\n"
	sure := detection("cat", 0, 0.9, middle)
	beside := detection("cat", 0, 0.8, geom.Box{X1: 60, Y1: 25, X2: 160, Y2: 75})
	for _, c := range []struct {
		labels string
		found  []result.Detection
		want   string // the rows, without the image's name
	}{
		{cat, []result.Detection{sure}, ""},
		{cat, nil, ""}, // a miss is the model's fault
		{cat, []result.Detection{sure, beside, detection("dog", 1, 0.6, middle)}, ""},
		{"", []result.Detection{sure, beside}, "missing_label,50,25,150,75,,cat,0.9000,50,25,150,75\n"},
		{dog, []result.Detection{sure}, "wrong_class,50,25,150,75,dog,cat,0.9000,50,25,150,75\n"},
		{dog, []result.Detection{sure, detection("dog", 1, 0.6, middle)}, "wrong_class,50,25,150,75,dog,cat,0.3000,50,25,150,75\n"},
		{"0 .75 .5 .5 .5", []result.Detection{sure}, "misplaced_box,100,25,200,75,cat,cat,0.9000,50,25,150,75\n"},
		{cat + cat, []result.Detection{sure}, "duplicate,50,25,150,75,cat,cat,1.0000,50,25,150,75\n"},
		{cat + "0 .5 .5 .5 .45", []result.Detection{sure}, "duplicate,50,27.5,150,72.5,cat,cat,0.9000,50,25,150,75\n"},
	} {
		d, err := open(t, "data.yaml", "val: images\nnames: [cat, dog]", "images/a.jpg", "", "labels/a.txt", c.labels)
		if err != nil {
			t.Fatal(err)
		}
		mistakes, err := finished(t, d, Options{}, record("a.jpg", c.found...)).Mistakes()
		var file strings.Builder
		if err != nil || WriteMistakes(&file, mistakes) != nil {
			t.Fatal(err)
		}
		_, rows, _ := strings.Cut(strings.ReplaceAll(file.String(), d.Images[0].File+",", ""), "\n")
		if rows != c.want {
			t.Errorf("%q with %d predictions:\ngot  %s\nwant %s", c.labels, len(c.found), rows, c.want)
		}
	}
}

// plant spoils one object of an image, and returns the box that a row must name.
func plant(p *dataset.Image, object int, kind MistakeKind, classes int) geom.Box {
	o := p.Objects[object]
	switch kind {
	case MissingLabel:
		p.Objects = slices.Delete(p.Objects, object, object+1)
	case WrongClass:
		p.Objects[object].Class = (o.Class + 7) % int32(classes)
	case MisplacedBox:
		o.Box.X += 0.4 * o.Box.W
		p.Objects[object] = o
	case Duplicate:
		o.Box.X += 0.02 * o.Box.W
		p.Objects = append(p.Objects, o)
	}
	return o.Box.Corners()
}

// The annotations have real errors too, and the model makes its own, so the planted
// ones need not be the very first.
func TestPlantedMistakesComeFirst(t *testing.T) {
	annotations := read(t, testenv.Shared(t, "data", "coco", "instances.json"))
	results := read(t, testenv.Shared(t, "reference", "yolox_nano.coco.json"))
	score := func(d *dataset.Dataset) *Scorer {
		s, err := NewScorer(d, Options{})
		if err == nil {
			err = s.Read(t.Context(), bytes.NewReader(results))
		}
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	for seed := range uint64(5) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d, err := dataset.ReadCOCO(bytes.NewReader(annotations))
			if err != nil {
				t.Fatal(err)
			}
			clean := score(d)
			var planted []Mistake
			for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(len(d.Images)) {
				sure := slices.IndexFunc(d.Images[i].Objects, func(o dataset.Object) bool {
					return !o.Crowd && slices.ContainsFunc(clean.runs[i].found, func(found dataset.Object) bool {
						return found.Class == o.Class && found.Score >= 0.8 && boxIoU(&found, &o) >= 0.8
					})
				})
				if sure >= 0 && len(planted) < 10 {
					kind := []MistakeKind{MissingLabel, WrongClass, MisplacedBox, Duplicate}[len(planted)%4]
					planted = append(planted, Mistake{image: i, Kind: kind, Box: new(plant(d.Images[i], sure, kind, len(d.Classes)))})
				}
			}
			mistakes, err := score(d).Mistakes()
			if err != nil {
				t.Fatal(err)
			}
			lost := slices.DeleteFunc(slices.Clone(planted), func(want Mistake) bool {
				return slices.ContainsFunc(mistakes[:30], func(m Mistake) bool {
					return m.image == want.image && m.Kind == want.Kind && m.Box.IoU(*want.Box) >= 0.5
				})
			})
			if len(planted) != 10 || len(lost) > 2 {
				t.Errorf("of %d planted mistakes, the first 30 rows lack %+v", len(planted), lost)
			}
		})
	}
}
