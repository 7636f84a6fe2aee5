package eval

import (
	"slices"

	"ortrun/internal/dataset"
	"ortrun/internal/result"
)

// top is how many of a classifier's answers count for top-5.
const top = 5

func (s *Scorer) addRanking(r *run, ranked []result.Label) {
	r.ranked = slices.Clone(ranked[:min(len(ranked), top)])
	if len(ranked) > 0 {
		s.predictions++
		s.classes.Predicted(ranked[0])
	}
	for _, l := range r.ranked {
		r.found = append(r.found, dataset.Object{Class: int32(s.classes.LookUp(l)), Score: l.Confidence})
	}
}

func (s *Scorer) shortestRanking() int {
	shortest := top
	for _, r := range s.scope() {
		if len(r.ranked) > 0 {
			shortest = min(shortest, len(r.ranked))
		}
	}
	return shortest
}

// place returns where the true class stands in an image's ranking, or -1.
func (r *run) place() int {
	return slices.IndexFunc(r.found, func(o dataset.Object) bool { return o.Class == r.truth[0].Class })
}

func (s *Scorer) accuracy() Scores {
	type count struct{ images, first, among int }
	var all count
	byClass := make([]count, len(s.data.Classes))
	for _, r := range s.scope() {
		for _, c := range []*count{&all, &byClass[r.truth[0].Class]} {
			c.images++
			if r.place() == 0 {
				c.first++
			}
			if r.place() >= 0 {
				c.among++
			}
		}
	}
	figures := func(c count) []Figure {
		return []Figure{{"top1", "top-1", float64(c.first) / float64(c.images)}, {"top5", "top-5", float64(c.among) / float64(c.images)}}
	}
	scores := Scores{Kind: "classes", Figures: figures(all)}
	for i, c := range byClass {
		if class := s.classes.Classes[i]; c.images > 0 {
			scores.Classes = append(scores.Classes, ClassScores{class.ID, class.Name, c.images, figures(c)})
		}
	}
	return scores
}
