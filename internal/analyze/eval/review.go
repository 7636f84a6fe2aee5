package eval

import (
	"cmp"
	"fmt"
	"slices"

	"ortrun/internal/dataset"
	"ortrun/internal/report/page"
)

// review is how one image went, for people to look at.
type review struct {
	picture page.Picture // the annotations on the first side, and the predictions on the second
	errors  float64      // wrong objects, or the share of wrong pixels
	// confidence orders the images that have as many errors.
	confidence float64
}

// reviewBoxes pairs an image's confident predictions with its objects, and counts
// the pairs in matrix. Unlike scoring, it also pairs across classes.
func (s *Scorer) reviewBoxes(i int, matrix *page.Matrix) review {
	r := &s.runs[i]
	found := slices.DeleteFunc(slices.Clone(r.found), func(o dataset.Object) bool { return !s.operating.keeps(o.Class, o.Score) })
	slices.SortStableFunc(found, func(a, b dataset.Object) int { return cmp.Compare(b.Score, a.Score) })
	name := func(o dataset.Object) string { return s.classes.Classes[o.Class].Name }
	var picture page.Picture
	for _, o := range r.truth {
		picture.Marks[0] = append(picture.Marks[0],
			page.Mark{Label: name(o), Outline: page.Outline(o.Box.Corners()), State: page.Wrong})
	}
	partners, taken := pairUp(found, r.truth)
	var missed, confused, spurious int
	for i, o := range found {
		mark := page.Mark{Label: fmt.Sprintf("%s %.2f", name(o), o.Score), Outline: page.Outline(o.Box.Corners()), State: page.Wrong}
		j := partners[i]
		switch {
		case j < 0:
			spurious++
			matrix.Add(page.Nothing, name(o))
		case ignored(&r.truth[j], dataset.Boxes):
			mark.State = page.Ignored
		case r.truth[j].Class != o.Class:
			confused++
			matrix.Add(name(r.truth[j]), name(o))
		default:
			mark.State = page.Right
			picture.Marks[0][j].State = page.Right
			matrix.Add(name(o), name(o))
		}
		picture.Marks[1] = append(picture.Marks[1], mark)
	}
	for j, o := range r.truth {
		if ignored(&o, dataset.Boxes) {
			picture.Marks[0][j].State = page.Ignored
		} else if !taken[j] {
			missed++
			matrix.Add(name(o), page.Nothing)
		}
	}
	picture.Caption = fmt.Sprintf("%d missed, %d of the wrong class, %d false", missed, confused, spurious)
	return review{picture: picture, errors: float64(missed + confused + spurious)}
}

// pairUp gives each of found an index into truth, or -1: an object of its class,
// or else a crowd of its class, or else an object of another.
func pairUp(found, truth []dataset.Object) (partners []int, taken []bool) {
	partners, taken = slices.Repeat([]int{-1}, len(found)), make([]bool, len(truth))
	var near nearby
	near.index(truth)
	for _, round := range []struct{ sameClass, crowd bool }{{true, false}, {true, true}, {false, false}} {
		for i := range found {
			if partners[i] >= 0 {
				continue
			}
			best := thresholds[at50]
			for _, j := range near.to(&found[i]) {
				if taken[j] || truth[j].Crowd != round.crowd || (truth[j].Class == found[i].Class) != round.sameClass {
					continue
				}
				overlap := boxIoU(&found[i], &truth[j])
				if overlap >= best {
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
