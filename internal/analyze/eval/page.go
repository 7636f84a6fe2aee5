package eval

import (
	"cmp"
	"fmt"
	"image"
	"slices"
	"strings"

	"ortrun/internal/dataset"
	"ortrun/internal/report/page"
	"ortrun/internal/result"
)

// Page lays out the scorer's report for people.
func (s *Scorer) Page(report *Report) *page.Page {
	p := &page.Page{
		Title: "ortrun eval", Facts: []string{report.totals()}, Warnings: report.Warnings,
		Sides: [2]string{"annotated", "predicted"}, Matrix: &page.Matrix{},
	}
	for _, scores := range report.Scores {
		group := page.Group{Title: strings.ToUpper(scores.Kind[:1]) + scores.Kind[1:]}
		for _, f := range scores.Figures {
			group.Figures = append(group.Figures, page.Figure{Title: f.Title, Value: f.String()})
		}
		p.Groups = append(p.Groups, group)
		p.Tables = append(p.Tables, page.Table{Title: group.Title + ", one class at a time", Rows: scores.table()})
	}
	review := s.reviewRanking
	if !s.data.Classifies() {
		threshold := 0.0
		if report.BestF1 != nil {
			p.Facts, threshold = append(p.Facts, report.BestF1.String()), report.BestF1.Confidence
		}
		p.Curves = s.curves()
		p.Matrix.Caption = fmt.Sprintf("This and the images below are at confidence %.3f and IoU 0.5.", threshold)
		review = func(r *run, matrix *page.Matrix) (page.Picture, float64) { return s.reviewBoxes(r, threshold, matrix) }
	}
	var worst page.Worst
	for i, r := range s.scope() {
		picture, badness := review(r, p.Matrix)
		picture.Name = s.data.Images[i].File
		picture.Path = r.source
		if s.data.Format != dataset.COCO {
			picture.Path = picture.Name
		}
		// COCO's annotations need not give a size, and nor does an error record.
		picture.Size = cmp.Or(r.size, image.Pt(640, 480))
		worst.Offer(picture, badness)
	}
	p.Pictures = worst.Pictures()
	return p
}

// curves returns the mean curve, and then those of the weakest classes.
func (s *Scorer) curves() []page.Curve {
	const most = 36
	var curves []page.Curve
	for i := range s.tallies[dataset.Boxes] {
		if t := &s.tallies[dataset.Boxes][i]; t.objects[anySize] > 0 {
			c := t.curve(anySize, at50)
			curves = append(curves, page.Curve{Name: s.classes.Classes[i].Name, AP: mean(c[:]), Precision: c[:]})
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

// reviewBoxes pairs an image's confident predictions with its objects, and counts
// the pairs in matrix. Unlike scoring, it also pairs across classes.
func (s *Scorer) reviewBoxes(r *run, threshold float64, matrix *page.Matrix) (picture page.Picture, mistakes float64) {
	found := slices.DeleteFunc(slices.Clone(r.found), func(o dataset.Object) bool { return o.Score < threshold })
	slices.SortStableFunc(found, func(a, b dataset.Object) int { return cmp.Compare(b.Score, a.Score) })
	name := func(o dataset.Object) string { return s.classes.Classes[o.Class].Name }
	for _, o := range r.truth {
		picture.Marks[0] = append(picture.Marks[0], page.Mark{Label: name(o), Outline: page.Outline(o.Box.Corners()), State: page.Wrong})
	}
	partners, taken := pairUp(found, r.truth)
	var missed, confused, spurious int
	for i, o := range found {
		mark := page.Mark{Label: fmt.Sprintf("%s %.2f", name(o), o.Score), Outline: page.Outline(o.Box.Corners()), State: page.Wrong}
		switch j := partners[i]; {
		case j < 0:
			spurious++
			matrix.Add(page.Nothing, name(o))
		case r.truth[j].Crowd:
			mark.State = page.Ignored
		case r.truth[j].Class != o.Class:
			confused++
			matrix.Add(name(r.truth[j]), name(o))
		default:
			mark.State, picture.Marks[0][j].State = page.Right, page.Right
			matrix.Add(name(o), name(o))
		}
		picture.Marks[1] = append(picture.Marks[1], mark)
	}
	for j, o := range r.truth {
		if o.Crowd {
			picture.Marks[0][j].State = page.Ignored
		} else if !taken[j] {
			missed++
			matrix.Add(name(o), page.Nothing)
		}
	}
	picture.Caption = fmt.Sprintf("%d missed, %d of the wrong class, %d false", missed, confused, spurious)
	return picture, float64(missed + confused + spurious)
}

// pairUp gives each of found an index into truth, or -1: an object of its class,
// or else a crowd of its class, or else an object of another.
func pairUp(found, truth []dataset.Object) (partners []int, taken []bool) {
	partners, taken = slices.Repeat([]int{-1}, len(found)), make([]bool, len(truth))
	for _, round := range []struct{ sameClass, crowd bool }{{true, false}, {true, true}, {false, false}} {
		for i := range found {
			if partners[i] >= 0 {
				continue
			}
			best := thresholds[at50]
			for j := range truth {
				if taken[j] || truth[j].Crowd != round.crowd || (truth[j].Class == found[i].Class) != round.sameClass {
					continue
				}
				if overlap := boxIoU(&found[i], &truth[j]); overlap >= best {
					partners[i], best = j, overlap
				}
			}
			if partners[i] >= 0 && !round.crowd {
				taken[partners[i]] = true
			}
		}
	}
	return partners, taken
}

// reviewRanking takes a confident mistake for the worst.
func (s *Scorer) reviewRanking(r *run, matrix *page.Matrix) (picture page.Picture, badness float64) {
	want := s.classes.Classes[r.truth[0].Class].Name
	if len(r.ranked) == 0 {
		matrix.Add(want, page.Nothing)
		return picture, 0
	}
	got := r.ranked[0]
	if class := r.found[0].Class; class != dataset.NoClass {
		got.Name = s.classes.Classes[class].Name
	}
	matrix.Add(want, got.Name)
	if r.place() == 0 {
		return picture, 0
	}
	picture.Caption = fmt.Sprintf("%s, taken for %s", want, got.Name)
	picture.Marks = [2][]page.Mark{{page.Whole(want, r.size)}, {page.Whole(fmt.Sprintf("%s %.2f", got.Name, got.Confidence), r.size)}}
	return picture, 1 + got.Confidence
}

// Curves returns precision and recall for the boxes of the second record of each
// pair, with those of the first as the truth.
func Curves(pairs [][2]*result.Record) []page.Curve {
	d, classes := &dataset.Dataset{}, map[string]int{}
	objects := func(rec *result.Record) (objects []dataset.Object) {
		for _, found := range rec.Detections {
			if _, ok := classes[found.Name]; !ok {
				classes[found.Name], d.Classes = len(d.Classes), append(d.Classes, dataset.Class{Name: found.Name})
			}
			objects = append(objects, objectOf(found, classes[found.Name]))
		}
		return objects
	}
	s := &Scorer{data: d}
	for _, pair := range pairs {
		d.Images, s.runs = append(d.Images, &dataset.Image{Objects: objects(pair[0])}), append(s.runs, run{found: objects(pair[1])})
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
