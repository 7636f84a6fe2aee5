package postprocess

import (
	"errors"
	"slices"
	"sort"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// classify reports an image's best classes.
func (d *Decoder) classify(rec *result.Record, in batch, _ geom.Transform) error {
	output, err := in.list(d.head.Outputs.Main)
	if err != nil {
		return err
	}
	if d.head.Classes > 0 && len(output) != d.head.Classes {
		return misread("found %d scores, expected %d", len(output), d.head.Classes)
	}
	if len(output) == 0 {
		return errors.New("the model gave no scores")
	}
	if !slices.ContainsFunc(output, func(v float32) bool { return v != 0 }) {
		d.warn(ZeroScores)
	}
	scores := slices.Clone(output)
	d.head.toConfidences(scores)
	d.candidates = d.candidates[:0]
	for class, score := range scores {
		if !finite(score) {
			d.notFinite = true
		} else if d.wants(class) {
			d.rank(candidate{score: score, class: class})
		}
	}
	rec.Classes = make([]result.Label, len(d.candidates))
	for i := range rec.Classes {
		rec.Classes[i] = d.label(d.candidates[i].class, d.candidates[i].score)
	}
	return nil
}

// rank keeps the best candidates in order. Of equal ones, the earlier comes first.
func (d *Decoder) rank(c candidate) {
	place := sort.Search(len(d.candidates), func(i int) bool { return d.candidates[i].score < c.score })
	d.candidates = slices.Insert(d.candidates, place, c)
	d.candidates = d.candidates[:min(len(d.candidates), d.opts.Top)]
}
