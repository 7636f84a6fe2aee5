package eval

import (
	"cmp"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strconv"

	"ortrun/internal/base/replace"
	"ortrun/internal/dataset"
	"ortrun/internal/report"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// MistakeKind is a way in which annotations can be wrong.
type MistakeKind string

// The kinds, by their names in the CSV file.
const (
	MissingLabel MistakeKind = "missing_label"
	WrongClass   MistakeKind = "wrong_class"
	MisplacedBox MistakeKind = "misplaced_box"
	Duplicate    MistakeKind = "duplicate"
)

// Mistake is a likely error in the annotations.
type Mistake struct {
	File string
	Kind MistakeKind
	// Box is the annotated box or, for a missing label, the model's. SuggestedBox is
	// the model's box, or the annotation that a duplicate repeats. Both are in pixels,
	// and nil for a classifier.
	Box, SuggestedBox    *geom.Box
	Annotated, Suggested string  // classes; "" where there is none
	Score                float64 // from 0 to 1; it orders mistakes, and is not a probability

	image int
}

const (
	// leastMistake is the lowest score that is listed.
	leastMistake = 0.1
	// sameObject is the IoU from which two boxes are taken to be on one object.
	sameObject = 0.5
	// leastNear is the IoU from which a prediction may be where an annotation should be.
	leastNear = 0.1
	// wellPlaced is the IoU with its prediction from which a box is not doubted.
	wellPlaced = 0.75
	// leastDuplicate is the IoU from which two annotations may be one. People in a
	// crowd and books on a shelf overlap by nearly as much.
	leastDuplicate = 0.7
)

// Mistakes lists the likely errors in the annotations, the most likely first.
func (s *Scorer) Mistakes() ([]Mistake, error) {
	if s.method.mistakes == nil {
		return nil, errors.New("mistakes can be found among boxes and classes, but not in " + s.method.annotations)
	}
	all := []Mistake{}
	for i := range s.scope() {
		for _, m := range s.method.mistakes(s, i) {
			if m.Score >= leastMistake {
				m.File = s.data.Images[i].File
				m.image = i
				all = append(all, m)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Mistake) int { return cmp.Compare(b.Score, a.Score) })
	return all, nil
}

// audit explains the predictions of one image by its annotations. What is left over,
// on either side, is a suspect.
type audit struct {
	classes []dataset.Class
	truth   []dataset.Object
	found   []dataset.Object // by falling score
	partner []int            // for each of truth, its index in found, or -1
	settled []bool           // for each of found, whether it is accounted for
	suspect []Mistake

	nearTruth, nearFound nearby
}

func (s *Scorer) boxMistakes(i int) []Mistake {
	r := &s.runs[i]
	a := &audit{classes: s.classes.Classes, truth: r.truth}
	a.found = slices.DeleteFunc(slices.Clone(r.found), func(o dataset.Object) bool { return o.Score < leastMistake })
	slices.SortStableFunc(a.found, func(a, b dataset.Object) int { return cmp.Compare(b.Score, a.Score) })
	a.partner = slices.Repeat([]int{-1}, len(a.truth))
	a.settled = make([]bool, len(a.found))
	a.nearTruth.index(a.truth)
	a.nearFound.index(a.found)

	for f := range a.found {
		a.explain(f)
	}
	a.findDuplicates()
	return a.suspect
}

// explain accounts for a prediction, once all the more confident ones have been.
func (a *audit) explain(f int) {
	found := &a.found[f]
	t, iou := a.bestFree(found, true)
	if iou >= sameObject {
		a.pair(t, f)
		a.suspectPlace(t, f, iou)
		return
	}
	// A second box or a second label on an object that is accounted for says nothing new.
	for _, other := range a.nearFound.to(found) {
		if a.settled[other] && boxIoU(found, &a.found[other]) >= leastDuplicate {
			return
		}
	}
	t, iou = a.bestFree(found, false)
	if iou >= sameObject {
		margin := found.Score - a.support(t, f, sameObject)
		if margin >= leastMistake {
			a.pair(t, f)
			a.add(WrongClass, t, f, margin*min(iou/wellPlaced, 1))
			return
		}
	}
	a.settled[f] = true
	t, iou = a.bestFree(found, true)
	if iou >= leastNear && a.support(t, f, sameObject) < found.Score/2 {
		a.pair(t, f)
		a.suspectPlace(t, f, iou)
		return
	}
	a.add(MissingLabel, -1, f, found.Score*(1-a.covered(found)))
}

func (a *audit) pair(t, f int) {
	a.partner[t] = f
	a.settled[f] = true
}

// bestFree returns the annotation without a partner that a prediction overlaps most,
// among those of its class or those of the others.
func (a *audit) bestFree(found *dataset.Object, sameClass bool) (best int, iou float64) {
	for _, t := range a.nearTruth.to(found) {
		truth := &a.truth[t]
		if a.partner[t] < 0 && !truth.Crowd && (truth.Class == found.Class) == sameClass {
			overlap := boxIoU(found, truth)
			if overlap > iou {
				best, iou = t, overlap
			}
		}
	}
	return best, iou
}

// support returns the best score of a prediction, other than except, that agrees
// with an annotation in class and overlaps it by at least iou.
func (a *audit) support(t, except int, iou float64) float64 {
	for _, f := range a.nearFound.to(&a.truth[t]) {
		if f != except && a.found[f].Class == a.truth[t].Class && boxIoU(&a.found[f], &a.truth[t]) >= iou {
			return a.found[f].Score
		}
	}
	return 0
}

// suspectPlace doubts a box fully up to IoU 0.5 with its prediction, and less and
// less above that. Another prediction that does fit the box speaks for it.
func (a *audit) suspectPlace(t, f int, iou float64) {
	if iou < wellPlaced {
		misfit := min((wellPlaced-iou)/(wellPlaced-sameObject), 1)
		a.add(MisplacedBox, t, f, misfit*(a.found[f].Score-a.support(t, f, wellPlaced)))
	}
}

// covered says, from 0 to 1, how well the annotations of its class account for a
// prediction that has no partner: it lies in a crowd, or on an object that is taken.
func (a *audit) covered(found *dataset.Object) (share float64) {
	for _, t := range a.nearTruth.to(found) {
		truth := &a.truth[t]
		if truth.Class == found.Class {
			share = max(share, boxIoU(found, truth))
		}
	}
	// Neighbours overlap a little, which says nothing.
	const neighbourly = 0.3
	return min(max((share-neighbourly)/(leastDuplicate-neighbourly), 0), 1)
}

// findDuplicates suspects two annotations in one place, unless the model sees two objects there.
func (a *audit) findDuplicates() {
	for t := range a.truth {
		if a.truth[t].Repeated {
			a.addDuplicate(t, t, 1)
		}
		for _, other := range a.nearTruth.to(&a.truth[t]) {
			if other >= t || a.truth[t].Crowd || a.truth[other].Crowd {
				continue
			}
			iou := boxIoU(&a.truth[t], &a.truth[other])
			if iou < leastDuplicate {
				continue
			}
			extra, kept := t, other
			if a.confidence(t) > a.confidence(other) {
				extra, kept = other, t
			}
			score := iou * (1 - a.confidence(extra)*min((1-iou)/(1-leastDuplicate), 1))
			if a.truth[t].Class != a.truth[other].Class { // a dog may fill its bed
				score *= iou * a.confidence(kept) * (1 - a.confidence(extra))
			}
			a.addDuplicate(extra, kept, score)
		}
	}
}

// confidence is the score of an annotation's partner, or 0.
func (a *audit) confidence(t int) float64 {
	if a.partner[t] < 0 {
		return 0
	}
	return a.found[a.partner[t]].Score
}

func (a *audit) addDuplicate(extra, kept int, score float64) {
	a.suspect = append(a.suspect, Mistake{
		Kind: Duplicate, Score: score,
		Box: new(a.truth[extra].Box.Corners()), Annotated: a.classes[a.truth[extra].Class].Name,
		SuggestedBox: new(a.truth[kept].Box.Corners()), Suggested: a.classes[a.truth[kept].Class].Name,
	})
}

// add suspects annotation t, or a missing one if t is -1, for prediction f.
func (a *audit) add(kind MistakeKind, t, f int, score float64) {
	box := a.found[f].Box.Corners()
	m := Mistake{Kind: kind, Box: &box, SuggestedBox: &box, Suggested: a.classes[a.found[f].Class].Name, Score: score}
	if t >= 0 {
		m.Box = new(a.truth[t].Box.Corners())
		m.Annotated = a.classes[a.truth[t].Class].Name
	}
	a.suspect = append(a.suspect, m)
}

// IsMistakes tells a table that [WriteMistakes] wrote. One to which a person has added a column is theirs.
var IsMistakes = replace.StartingWith(`image,kind,x1,.*,suggested_y2\n`)

// WriteMistakes writes mistakes as CSV.
func WriteMistakes(w io.Writer, mistakes []Mistake) error {
	out := csv.NewWriter(w)
	_ = out.Write([]string{ // Error reports a failure
		"image", "kind", "x1", "y1", "x2", "y2", "annotated_class", "suggested_class", "score",
		"suggested_x1", "suggested_y1", "suggested_x2", "suggested_y2",
	})
	for _, m := range mistakes {
		_ = out.Write(slices.Concat(
			[]string{csvFile(m.File), string(m.Kind)},
			boxCells(m.Box),
			[]string{report.CSVText(m.Annotated), report.CSVText(m.Suggested), strconv.FormatFloat(m.Score, 'f', 4, 64)},
			boxCells(m.SuggestedBox),
		))
	}
	out.Flush()
	return out.Error()
}

func boxCells(box *geom.Box) []string {
	cells := make([]string, 4)
	if box != nil {
		for i, v := range []float64{box.X1, box.Y1, box.X2, box.Y2} {
			cells[i] = decimal(result.RoundPixels(v))
		}
	}
	return cells
}
