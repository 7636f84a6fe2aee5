package eval

import (
	"cmp"
	"slices"

	"ortrun/internal/dataset"
	"ortrun/internal/report/page"
	"ortrun/internal/result"
)

// curves returns the mean curve, and then those of the weakest classes.
func (s *Scorer) curves() []page.Curve {
	const most = 36
	var curves []page.Curve
	for i := range s.tallies[dataset.Boxes] {
		t := &s.tallies[dataset.Boxes][i]
		if t.objects[anySize] > 0 {
			c := t.curve(anySize, at50)
			curves = append(curves, page.Curve{Name: s.classes.Classes[i].Name, AP: mean(c), Precision: c})
		}
	}
	if curves == nil {
		return nil
	}
	var all curve
	for _, c := range curves {
		for i, precision := range c.Precision {
			all[i] += precision / float64(len(curves))
		}
	}
	slices.SortStableFunc(curves, func(a, b page.Curve) int { return cmp.Compare(a.AP, b.AP) })
	return append([]page.Curve{{Name: "all classes", AP: mean(all[:]), Precision: all[:]}}, curves[:min(len(curves), most)]...)
}

// Curves returns precision and recall for the boxes of the second record of each
// pair, with those of the first as the truth.
func Curves(pairs [][2]*result.Record) []page.Curve {
	d, classes := &dataset.Dataset{}, map[string]int{}
	objects := func(rec *result.Record) (objects []dataset.Object) {
		for _, found := range rec.Detections {
			if _, ok := classes[found.Name]; !ok {
				classes[found.Name] = len(d.Classes)
				d.Classes = append(d.Classes, dataset.Class{Name: found.Name})
			}
			objects = append(objects, objectOf(found, classes[found.Name]))
		}
		return objects
	}
	s := &Scorer{data: d}
	for _, pair := range pairs {
		d.Images = append(d.Images, &dataset.Image{Objects: objects(pair[0])})
		s.runs = append(s.runs, run{found: objects(pair[1])})
	}
	s.classes = &dataset.Pairing{Classes: d.Classes}
	for i := range s.runs {
		_ = s.matchImage(i) // only masks and keypoints can fail, and d has none
		s.countObjects(s.runs[i].truth)
	}
	for i := range s.tallies[dataset.Boxes] {
		s.tallies[dataset.Boxes][i].sort()
	}
	return s.curves()
}
