package optimize

import (
	"context"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"
	"time"

	"ortrun/internal/analyze/eval"
	"ortrun/internal/bench"
	"ortrun/internal/media/source"
	"ortrun/internal/predict"
)

// answers is what a candidate made of the images to check.
type answers struct {
	readable []source.Item
	given    []answer // for each of those
}

// compare runs c on the images to check, and fills in its agreement and mAP.
func (j *job) compare(ctx context.Context, c *candidate) (err error) {
	if len(j.Check) == 0 {
		return nil
	}
	var scorer *eval.Scorer
	if j.Annotations != nil {
		scorer, err = eval.NewScorer(j.Annotations, eval.Options{Subset: true, Task: c.Spec.Task, Labels: c.Spec.Labels})
		if err != nil {
			return err
		}
	}
	err = c.Stream(ctx, slices.Values(j.Check), func(out *predict.Output) (err error) {
		j.Advance("checking "+c.Name, len(c.given), len(j.Check))
		if out.Record.Error != "" {
			j.Failed(out.Record.Source, out.Record.Error)
			return nil
		}
		if scorer != nil {
			err = scorer.Add(out.Record)
		}
		c.readable = append(c.readable, out.Item)
		c.given = append(c.given, answerOf(out.Record))
		return err
	})
	if err == nil && len(c.given) == 0 {
		err = errors.New("none of the images to check can be read")
	}
	if err != nil {
		return err
	}
	if scorer != nil {
		scores, err := scorer.Report(ctx)
		if err != nil {
			return err
		}
		c.Accuracy = new(scores.MAP())
		j.report.Measure = scores.Scores[0].Figures[0].Title
		if c == j.tried[0] {
			j.report.Notes = append(j.report.Notes, scores.Warnings...)
		}
	}
	m := measures[c.Spec.Task]
	same, all, err := m.count(j.tried[0].given, c.given)
	if err != nil {
		return err
	}
	c.Agreement = new(1.0) // where neither model finds anything
	if all > 0 {
		c.Agreement = new(float64(same) / float64(all))
	}
	if c == j.tried[0] {
		j.report.Images = len(c.given)
		j.report.Detections = same
		j.report.Unit = m.unit
	}
	return nil
}

// refusal says why c may not be written, or "" if it may.
func (j *job) refusal(c *candidate) string {
	original := j.tried[0]
	switch {
	case c.Agreement == nil:
		return ""
	case j.Calibrate != nil && j.report.Detections == 0:
		return "the original finds nothing in the images to check, so they cannot show that the result works"
	case c.Accuracy == nil && *c.Agreement < j.MinAgreement:
		return fmt.Sprintf("its agreement with the original is %.3f, below --min-agreement %g", *c.Agreement, j.MinAgreement)
	case c.Accuracy == nil:
		return ""
	case *original.Accuracy <= 0:
		return fmt.Sprintf("the original's %s is 0, so the annotations cannot show that the result works", j.report.Measure)
	case *original.Accuracy-*c.Accuracy > j.MaxLoss:
		return fmt.Sprintf("its %s falls by %.3f, more than --max-loss %g", j.report.Measure, *original.Accuracy-*c.Accuracy, j.MaxLoss)
	}
	return ""
}

// time gives each candidate the mean time of a bare run, over the
// inputs that some of the checked photos get. The candidates take turns, and each
// input counts its best run, so that a busy machine favours none of them.
func (j *job) time(ctx context.Context) error {
	const sizes, turns = 12, 3
	var photos []image.Point
	for _, rec := range spread(j.tried[0].given, sizes) {
		photos = append(photos, rec.Size())
	}
	if photos == nil {
		photos = []image.Point{bench.PhotoSize}
	}
	type timer struct {
		*bench.Bare
		best time.Duration
	}
	var timers []*timer
	byPhoto := map[*candidate][]*timer{}
	for _, c := range j.tried {
		byInput := map[image.Point]*timer{}
		for _, photo := range photos {
			size := c.Spec.Recipe.Plan(photo).Input
			if byInput[size] == nil {
				bare, err := bench.NewBare(ctx, c.Predictor, photo)
				if err != nil {
					return err
				}
				byInput[size] = &timer{bare, math.MaxInt64}
				timers = append(timers, byInput[size])
			}
			byPhoto[c] = append(byPhoto[c], byInput[size])
		}
	}
	for i := range turns * len(timers) {
		j.Advance("timing", i, turns*len(timers))
		t := timers[i%len(timers)]
		took, err := t.Time(ctx)
		if err != nil {
			return err
		}
		t.best = min(t.best, took)
	}
	for _, c := range j.tried {
		var total time.Duration
		for _, t := range byPhoto[c] {
			total += t.best
		}
		c.Time = max(bench.In(total/time.Duration(len(photos))), 0.001)
		c.Speed = float64(j.tried[0].Time / c.Time)
	}
	return nil
}
