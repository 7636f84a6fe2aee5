package optimize

import (
	"context"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"
	"time"

	"ortrun/internal/analyze/diff"
	"ortrun/internal/analyze/eval"
	"ortrun/internal/bench"
	"ortrun/internal/media/source"
	"ortrun/internal/predict"
	"ortrun/internal/result"
)

// alike says when two detections are the same object found twice. It is far
// looser than diff's default, which is for one model on two machines.
func alike() diff.Options { return diff.Options{IoU: 0.7, Score: 0.2, Conf: 0.25} }

// answers is what a candidate made of the images to check.
type answers struct {
	readable []source.Item
	records  []*result.Record // of those, at infer's default threshold
}

// compare runs c on the images to check, and fills in its agreement and mAP.
func (j *job) compare(ctx context.Context, c *candidate) (err error) {
	if len(j.Check) == 0 {
		return nil
	}
	var scorer *eval.Scorer
	if j.Annotations != nil {
		scorer, err = eval.NewScorer(j.Annotations, eval.Options{Subset: true, Labels: c.Spec.Labels})
		if err != nil {
			return err
		}
	}
	err = c.Stream(ctx, slices.Values(j.Check), func(out *predict.Output) (err error) {
		j.Advance("checking "+c.Name, len(c.records), len(j.Check))
		if out.Record.Error != "" {
			j.Failed(out.Record.Source, out.Record.Error)
			return nil
		}
		if scorer != nil {
			err = scorer.Add(out.Record)
		}
		c.readable = append(c.readable, out.Item)
		c.records = append(c.records, confident(out.Record))
		return err
	})
	if err == nil && len(c.records) == 0 {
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
	differences, err := diff.Compare(j.tried[0].records, c.records, alike())
	if err != nil {
		return err
	}
	c.Agreement = new(differences.Agreement())
	if c == j.tried[0] {
		j.report.Images, j.report.Detections = len(c.records), differences.Same()
	}
	return nil
}

// confident returns the part of a record that is compared, without the masks'
// pixels, which would fill the memory.
func confident(rec *result.Record) *result.Record {
	kept := *rec
	kept.Detections = rec.Detections[:0:0]
	for _, d := range rec.Detections {
		if d.Confidence > alike().Conf {
			if d.Mask != nil {
				d.Mask = &result.Mask{Area: d.Mask.Area, Outline: d.Mask.Outline}
			}
			kept.Detections = append(kept.Detections, d)
		}
	}
	return &kept
}

// refusal says why c may not be written, or "" if it may.
func (j *job) refusal(c *candidate) string {
	switch original := j.tried[0]; {
	case c.Agreement == nil:
		return ""
	case j.Calibrate != nil && j.report.Detections == 0:
		return "the original finds nothing in the images to check, so they prove nothing"
	case c.Accuracy == nil && *c.Agreement < j.MinAgreement:
		return fmt.Sprintf("its agreement with the original is %.3f, below --min-agreement %g", *c.Agreement, j.MinAgreement)
	case c.Accuracy == nil:
		return ""
	case *original.Accuracy <= 0:
		return fmt.Sprintf("the original's %s is 0, so the annotations prove nothing", j.report.Measure)
	case *original.Accuracy-*c.Accuracy > j.MaxLoss:
		return fmt.Sprintf("its %s falls by %.3f, more than --max-loss %g", j.report.Measure, *original.Accuracy-*c.Accuracy, j.MaxLoss)
	}
	return ""
}

// time gives each candidate the mean time of a bare run, over the
// inputs that some of the checked photos get. The candidates take turns, and each
// input counts its best run, so that a busy machine favours none of them.
func (j *job) time(ctx context.Context) error {
	const sample, turns = 12, 3
	var photos []image.Point
	for _, rec := range spread(j.tried[0].records, sample) {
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
				bare, err := bench.NewBare(ctx, bench.Model{Predictor: c.Predictor, File: c.File}, photo)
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
