// Package bench measures a model in ortrun's pipeline: where the time of an image
// goes, and how near the whole comes to the model's runs alone.
package bench

import (
	"context"
	"errors"
	"image"
	"slices"
	"time"

	"ortrun/internal/media/source"
	"ortrun/internal/predict"
)

// rounds is how often the pipeline and the bare runs take turns, so that a
// machine whose speed drifts slows both alike.
const rounds = 4

// Options says what to measure.
type Options struct {
	Images   []source.Item // taken in order, and again if time is left
	Duration time.Duration // roughly; half of it goes to the bare runs
	Profile  bool
	Failed   func(name, reason string)
	Advance  func() // is called [Steps] times
}

// Steps is the number of calls to [Options.Advance].
const Steps = 2 * rounds

// run is one measurement in progress.
type run struct {
	Options
	p      *predict.Predictor
	next   int // of Images
	failed map[string]bool
}

// Measure fills in all of a report but what came before p was open.
func Measure(ctx context.Context, p *predict.Predictor, o Options, report *Report) error {
	r, settings := &run{Options: o, p: p, failed: map[string]bool{}}, p.Options()
	report.Workers, report.Threads, report.Batch = settings.Workers, settings.Session.Threads, settings.Batch
	report.Plan = p.Plan()
	first, err := r.pipeline(ctx, 1)
	if err != nil {
		return err
	}
	report.Start = newStart(p.Startup, first.took)
	report.Cached = p.Session.Cached()

	busy := settings.Workers * settings.Batch
	_, err = r.pipeline(ctx, busy)
	if err != nil { // each worker's first run grows the runtime's memory
		return err
	}
	pace, err := r.pipeline(ctx, busy)
	if err != nil {
		return err
	}
	count := busy * max(int(o.Duration/Steps/max(pace.took, time.Microsecond)), 2)
	var total pass
	var bare time.Duration
	c := &ceiling{p, map[workload][]*Bare{}}
	for round := range rounds {
		piped, err := r.pipeline(ctx, count)
		if err != nil {
			return err
		}
		o.Advance()
		if round == 0 { // before the bare runs add their own
			report.PeakMemory = float64(peakMemory()) / (1 << 20)
		}
		alone, err := c.time(ctx, piped.photos)
		if err != nil {
			return err
		}
		o.Advance()
		total.took, total.timings, bare = total.took+piped.took, append(total.timings, piped.timings...), bare+alone
	}
	report.summarise(total.timings, total.took, bare)
	if o.Profile {
		report.Profile, err = profile(ctx, p, first.photos[0])
	}
	return err
}

// pass is some images that went through the pipeline.
type pass struct {
	took    time.Duration
	timings []predict.Timing
	photos  []image.Point
}

// pipeline runs the next count images, or more until one of them can be read.
func (r *run) pipeline(ctx context.Context, count int) (p pass, err error) {
	for len(p.timings) == 0 {
		items := r.take(count)
		if len(items) == 0 {
			return p, errors.New("none of the images can be read")
		}
		start := time.Now()
		err = r.p.Stream(ctx, slices.Values(items), func(out *predict.Output) error {
			if rec := out.Record; rec.Error == "" {
				p.timings, p.photos = append(p.timings, out.Timing), append(p.photos, rec.Size())
			} else if !r.failed[rec.Source] {
				r.failed[rec.Source] = true
				r.Failed(rec.Source, rec.Error)
			}
			return nil
		})
		p.took = time.Since(start)
		if err != nil {
			return p, err
		}
	}
	return p, nil
}

// take returns the next count images that are not known to fail, or nil if all are.
func (r *run) take(count int) (items []source.Item) {
	for passed := 0; len(items) < count && passed < len(r.Images); r.next++ {
		if item := r.Images[r.next%len(r.Images)]; r.failed[item.Name] {
			passed++
		} else {
			items, passed = append(items, item), 0
		}
	}
	return items
}
