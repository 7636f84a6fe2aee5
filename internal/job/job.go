// Package job is the work of 'ortrun infer' after its flags have been read.
// It streams the inputs through a predictor, tracks objects in videos, and writes
// each record and its files, so that the job can be resumed if it stops.
package job

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
	"ortrun/internal/media/source"
	"ortrun/internal/predict"
	"ortrun/internal/report"
	"ortrun/internal/result"
	"ortrun/internal/tensor/npy"
)

// Options describes a job. The callbacks are required.
type Options struct {
	// Output says what is read and written. Run fills in its Model, except that
	// Model.Files may list more files that must not be overwritten.
	Output report.Options

	MaxErrors int // the job stops once more inputs than this have failed; -1 never stops

	// Settings holds, by flag, whatever else the records depend on. The names and
	// values are stored in the .resume file. An absent one counts as "".
	Settings map[string]string

	Warn        func(message string)
	BeforeWrite func()                // is called before a record is written
	Written     func(*predict.Output) // is called after a record is written
	Counted     func(*result.Record)  // is called for every record, those from before a resume too
}

// job is one run of infer.
type job struct {
	Options
	predictor *predict.Predictor
	out       *report.Output
	failed    int
	video     currentVideo

	warnOfStillImages, warnOfLimit sync.Once
}

// Run does a job, and returns how many of its inputs failed.
func Run(ctx context.Context, p *predict.Predictor, opts Options) (failed int, err error) {
	j := &job{Options: opts, predictor: p}
	spec := p.Spec
	j.Output.Model = report.Model{
		Task: spec.Task, Names: spec.Names(), KeypointDims: spec.Head.KeypointSize,
		Files: slices.Concat(p.Files(), spec.Files, opts.Output.Model.Files), Settings: j.settings,
	}
	if p.Second != nil {
		j.Output.Model.ThenTask = p.Second.Spec.Task
	}
	j.Output.Warn = j.Warn
	j.out, err = report.Open(j.Output)
	if err != nil {
		return 0, err
	}
	err = j.run(ctx)
	return j.failed, cmp.Or(err, j.out.Close(err == nil))
}

// run does the inputs that have no record yet, or are to be tried again.
func (j *job) run(ctx context.Context) error {
	if err := j.out.RetryIfStopped(j.MaxErrors); err != nil {
		return err
	}
	remaining, err := j.out.Remaining(ctx, j.count)
	if err != nil {
		return err
	}
	stream := func(items iter.Seq[source.Item]) error {
		err := j.predictor.StreamTo(ctx, items, predict.Sink{
			Ready: j.writeFiles, Pixels: j.out.NeedsPixels(), Tensors: j.Output.Tensors != "",
			Each:     func(o *predict.Output) error { return j.writeRecord(ctx, o) },
			VideoEnd: j.endVideo,
		})
		return cmp.Or(err, j.stopVideo())
	}
	if err := j.out.FillGaps(stream); err != nil {
		return err
	}
	return stream(remaining)
}

// writeFiles writes the files that need no order. It runs on a worker.
func (j *job) writeFiles(o *predict.Output) error {
	if j.Output.Tensors != "" {
		if err := j.saveTensors(o); err != nil {
			return err
		}
	}
	if o.Record.Frame != nil {
		return nil // a frame's files wait for its tracks
	}
	if j.predictor.Options().Tracked {
		j.warnOfStillImages.Do(func() { j.Warn("--track follows objects within a video, and still images get no track_id") })
		weak := func(d result.Detection) bool { return !j.predictor.Thresholds().Confident(d.Label) }
		o.Record.Detections = slices.DeleteFunc(o.Record.Detections, weak)
	}
	defer o.Record.DropPixels()
	return j.out.Files(o.Item, o.Record, o.Image)
}

// writeRecord writes one record, in input order.
func (j *job) writeRecord(ctx context.Context, o *predict.Output) error {
	if o.Record.Frame != nil {
		if err := j.frame(ctx, o); err != nil {
			return err
		}
	}
	if o.Record.Truncated {
		j.warnOfLimit.Do(func() {
			j.Warn(o.Record.Name() + ` has more objects than --max-det allows; the record of each such picture says "truncated"`)
		})
	}
	j.BeforeWrite()
	if err := j.out.Write(o.Record); err != nil {
		return err
	}
	j.Written(o)
	return j.count(o.Record)
}

// count holds a record, new or from before a resume, against MaxErrors.
func (j *job) count(rec *result.Record) error {
	j.Counted(rec)
	if rec.Error == "" {
		return nil
	}
	j.failed++
	if j.MaxErrors < 0 || j.failed <= j.MaxErrors {
		return nil
	}
	err := fmt.Errorf("stopped because %s failed and --max-errors is %d", text.Count(j.failed, "input"), j.MaxErrors)
	if j.Output.File != "" && j.Output.Format == report.JSONL {
		err = hint.With(err, "fix the cause and repeat the command with --resume, which tries the failed inputs again and continues")
	}
	return cmp.Or(j.out.StopForErrors(), err)
}

func (j *job) saveTensors(o *predict.Output) error {
	file := j.predictor.File
	var names []string
	for _, info := range slices.Concat(file.Inputs(), file.Graph.Outputs) {
		names = append(names, info.Name)
	}
	return j.out.WriteTensors(o.Item, o.Record.Frame, func(w io.Writer) error {
		return npy.WriteArchive(w, names, slices.Concat(o.Inputs, o.Outputs))
	})
}
