package eval

import (
	"context"
	"fmt"
	"slices"

	"ortrun/internal/dataset"
	"ortrun/internal/report/page"
	"ortrun/internal/result"
)

// top is how many of a classifier's answers count for top-5.
const top = 5

func (s *Scorer) addRanking(i int, rec *result.Record) error {
	r := &s.runs[i]
	r.ranked = slices.Clone(rec.Classes[:min(len(rec.Classes), top)])
	if len(r.ranked) > 0 {
		s.predictions++
		s.classes.Predicted(r.ranked[0])
	}
	for _, l := range r.ranked {
		r.found = append(r.found, dataset.Object{Class: int32(s.classes.LookUp(l)), Score: l.Confidence})
	}
	return nil
}

func (s *Scorer) warnOfRankings(_ *Report, w *warningList) {
	shortest := top
	for _, r := range s.scope() {
		if len(r.ranked) > 0 {
			shortest = min(shortest, len(r.ranked))
		}
	}
	w.addIf(shortest < min(top, len(s.data.Classes)), "a record lists fewer than %d classes, so top-5 may be too low", top)
}

// trueClass returns the annotated class of an image.
func (s *Scorer) trueClass(i int) int32 { return s.data.Images[i].Objects[0].Class }

// place returns where the true class stands in an image's ranking, or -1.
func (s *Scorer) place(i int) int {
	return slices.IndexFunc(s.runs[i].found, func(o dataset.Object) bool { return o.Class == s.trueClass(i) })
}

// hits counts images, and those whose class is ranked first or is among the best five.
type hits struct{ images, first, among int }

func (h *hits) add(place, weight int) {
	h.images += weight
	if place == 0 {
		h.first += weight
	}
	if place >= 0 {
		h.among += weight
	}
}

func (h hits) figures() []Figure {
	return []Figure{{"top1", "top-1", ratio(h.first, h.images)}, {"top5", "top-5", ratio(h.among, h.images)}}
}

// ratio is Undefined where there is no whole.
func ratio(part, whole int) float64 {
	if whole == 0 {
		return Undefined
	}
	return float64(part) / float64(whole)
}

func (s *Scorer) scoreRankings(_ context.Context, report *Report) error {
	places := make([]int, len(s.runs))
	classes := make([]int32, len(s.runs))
	for i := range s.runs {
		places[i] = s.place(i)
		classes[i] = s.trueClass(i)
	}
	count := func(weights []int32) (all hits, byClass []hits) {
		byClass = make([]hits, len(s.data.Classes))
		for i, weight := range weights {
			all.add(places[i], int(weight))
			byClass[classes[i]].add(places[i], int(weight))
		}
		return all, byClass
	}

	all, byClass := count(s.weights())
	scores := Scores{Kind: "classes", Figures: all.figures(), unit: "object"}
	for i, h := range byClass {
		class := s.classes.Classes[i]
		if h.images > 0 {
			scores.Classes = append(scores.Classes, ClassScores{class.ID, class.Name, h.images, h.figures(), i})
		}
	}
	scores.statistic = func() statistic {
		return func(weights []int32) sample {
			all, byClass := count(weights)
			drawn := sample{overall: []float64{ratio(all.first, all.images), ratio(all.among, all.images)}}
			for _, h := range byClass {
				drawn.byClass = append(drawn.byClass, ratio(h.first, h.images))
			}
			return drawn
		}
	}
	report.Scores = []Scores{scores}
	return nil
}

func (s *Scorer) countRankings() []imageCounts {
	counts := make([]imageCounts, len(s.runs))
	for i, r := range s.scope() {
		counts[i].objects = 1
		if s.place(i) == 0 {
			counts[i].right = 1
		} else if len(r.ranked) > 0 {
			counts[i].wrong = 1
		}
	}
	return counts
}

// firstAnswer returns the best class of an image that has any, under the dataset's name for it.
func (s *Scorer) firstAnswer(i int) result.Label {
	r := &s.runs[i]
	answer := r.ranked[0]
	class := r.found[0].Class
	if class != dataset.NoClass {
		answer.Name = s.classes.Classes[class].Name
	}
	return answer
}

// reviewRanking takes a confident mistake for the worst.
func (s *Scorer) reviewRanking(i int, matrix *page.Matrix) review {
	r := &s.runs[i]
	want := s.classes.Classes[s.trueClass(i)].Name
	if len(r.ranked) == 0 {
		matrix.Add(want, page.Nothing)
		return review{}
	}
	got := s.firstAnswer(i)
	matrix.Add(want, got.Name)
	answer := page.Whole(fmt.Sprintf("%s %.2f", got.Name, got.Confidence), r.size)
	if s.place(i) == 0 {
		answer.State = page.Right
		return review{picture: page.Picture{Caption: "right", Marks: [2][]page.Mark{nil, {answer}}}}
	}
	annotation := page.Whole(want, r.size)
	annotation.State = page.Ignored
	picture := page.Picture{Caption: fmt.Sprintf("%s, taken for %s", want, got.Name), Marks: [2][]page.Mark{{annotation}, {answer}}}
	return review{picture: picture, errors: 1, confidence: got.Confidence}
}

// classMistakes suspects a label by how much more the model believes in another class.
func (s *Scorer) classMistakes(i int) []Mistake {
	r := &s.runs[i]
	place := s.place(i)
	if len(r.ranked) == 0 || place == 0 {
		return nil
	}
	answer := s.firstAnswer(i)
	margin := answer.Confidence
	if place > 0 {
		margin -= r.ranked[place].Confidence
	}
	return []Mistake{{Kind: WrongClass, Annotated: s.classes.Classes[s.trueClass(i)].Name, Suggested: answer.Name, Score: margin}}
}
