package cli

import (
	"fmt"
	"time"

	"ortrun/internal/base/text"
	"ortrun/internal/predict"
)

// This file has what --verbose prints.

// showModel says how a model and any second one were read, and how they will run.
func (a *app) showModel(first *predict.Predictor) {
	of := ""
	for p := first; p != nil && a.verbose; p = p.Second {
		spec := p.Spec
		a.notef("model%s: %s", of, p.File.Path)
		a.notef("reading%s: the task %s and the family %s; %s", of, spec.Task, spec.Family, spec.Evidence)
		a.notef("pixels%s: %s", of, spec.Preprocessing())
		a.notef("outputs%s: %s", of, spec.Axes())
		for _, line := range p.Plan().Lines() {
			a.notef("plan%s: %s", of, line)
		}
		of = " of --then"
	}
}

// stageTimes adds up the time that the workers spent on each step.
type stageTimes struct {
	predict.Timing
	saving  time.Duration
	answers int
}

func (s *stageTimes) add(o *predict.Output) {
	s.Decode += o.Timing.Decode
	s.Preprocess += o.Timing.Preprocess
	s.Run += o.Timing.Run
	s.Postprocess += o.Timing.Postprocess
	s.saving += o.Saving
	s.answers++
}

// showTimes says where a job's time went, and how full its batches were.
func (a *app) showTimes(p *predict.Predictor, loading, working time.Duration, s stageTimes) {
	usage := p.Usage()
	if !a.verbose || usage.Runs == 0 || s.answers == 0 {
		return
	}
	each := func(total time.Duration) string {
		return fmt.Sprintf("%.1f ms", total.Seconds()*1000/float64(s.answers))
	}
	a.notef("time: %s to load the model, and %s for the inputs", shortTime(loading), shortTime(working))
	a.notef("time for each picture: decode %s, preprocess %s, run %s, postprocess %s, save %s",
		each(s.Decode), each(s.Preprocess), each(s.Run), each(s.Postprocess), each(s.saving))
	a.notef("usage: %s with %s, and a mean batch of %.2f",
		text.Count(usage.Runs, "run"), text.Count(usage.Shapes, "input shape"), float64(usage.Images)/float64(usage.Runs))
}

// shortTime writes a duration as "0.25 s", "12.5 s" or "2m5s".
func shortTime(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%.2f s", d.Seconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return d.Round(time.Second).String()
}
