package eval

import (
	"cmp"
	"slices"

	"ortrun/internal/dataset"
	"ortrun/internal/report/page"
	"ortrun/internal/result"
)

// mostCurves is the number of classes whose curves are shown.
const mostCurves = 36

// curves returns the mean curve, and then those of the weakest classes.
func (s *Scorer) curves() []page.Curve {
	var curves []page.Curve
	for class := range s.tallies[dataset.Boxes] {
		if t := &s.tallies[dataset.Boxes][class]; t.objects[anySize] > 0 {
			curves = append(curves, s.curveOf(class, t))
		}
	}
	if curves == nil {
		return nil
	}
	slices.SortStableFunc(curves, func(a, b page.Curve) int { return cmp.Compare(a.AP, b.AP) })
	return append([]page.Curve{meanCurve(curves)}, curves[:min(len(curves), mostCurves)]...)
}

// comparedCurves is curves with the baseline's beside each, in the order of the comparison.
func (s *Scorer) comparedCurves(c *Comparison) []page.Curve {
	was, is := c.baseline.talliesOf(c.images), s.talliesOf(c.images)
	var curves, baselines []page.Curve
	for _, class := range c.Changes[0].Classes {
		curve, baseline := s.curveOf(class.index, &is[class.index]), s.curveOf(class.index, &was[class.index])
		curve.Baseline = &baseline
		curves = append(curves, curve)
		baselines = append(baselines, baseline)
	}
	if curves == nil {
		return nil
	}
	all := meanCurve(curves)
	all.Baseline = new(meanCurve(baselines))
	return append([]page.Curve{all}, curves[:min(len(curves), mostCurves)]...)
}

// talliesOf returns the tallies of the boxes in some of the images, for objects of any size.
func (s *Scorer) talliesOf(images []int) []tally {
	tallies := make([]tally, len(s.data.Classes))
	wanted := make([]bool, len(s.runs))
	for _, i := range images {
		wanted[i] = true
		for _, o := range s.runs[i].truth {
			if counts(&o, dataset.Boxes, anySize) {
				tallies[o.Class].objects[anySize]++
			}
		}
	}
	for class, t := range s.tallies[dataset.Boxes] {
		tallies[class].outcomes = slices.DeleteFunc(slices.Clone(t.outcomes), func(o outcome) bool { return !wanted[o.image] })
	}
	return tallies
}

func (s *Scorer) curveOf(class int, t *tally) page.Curve {
	precision := t.curve(anySize, at50)
	return page.Curve{Name: s.classes.Classes[class].Name, AP: mean(precision), Precision: precision}
}

func meanCurve(curves []page.Curve) page.Curve {
	var all curve
	for _, c := range curves {
		for i, precision := range c.Precision {
			all[i] += precision / float64(len(curves))
		}
	}
	return page.Curve{Name: "all classes", AP: mean(all[:]), Precision: all[:]}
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
