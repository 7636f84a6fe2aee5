// Package score is the work of 'ortrun eval' after its flags have been read. It runs
// models on annotated images, or reads their predictions, and package eval does the arithmetic.
//
// A [Job] is the whole command, with its baseline and its limits. To score one model,
// perhaps many times over, call [Open] once and then [Set.Score].
package score

import (
	"context"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"sync"

	"ortrun/internal/analyze/eval"
	"ortrun/internal/base/usage"
	"ortrun/internal/dataset"
	"ortrun/internal/media/source"
	"ortrun/internal/onnx"
	"ortrun/internal/predict"
)

// Options say what is scored, and what it is held against.
type Options struct {
	Data

	// Model is scored unless there are Predictions. A baseline that is a model runs with these options too.
	Model       predict.Options
	Predictions string // a file, "-" for stdin, or a folder of class maps
	Baseline    string // a model, or predictions
	Subset      bool   // leave out the annotated images that have no predictions

	Gates      eval.Gates
	Precision  *float64    // seek the thresholds that reach it
	Thresholds eval.Limits // at which right and wrong predictions are counted

	Stdin io.Reader
	Note  func(message string) // gets each remark and warning once
	// Started, if set, is called before a model runs on so many images. It returns what
	// is to be called after each image, and at the end.
	Started func(p *predict.Predictor, isBaseline bool, images int) (advance, end func())

	// Check, if set, lets [FitPixels] refuse a model before any work.
	Check func(*onnx.Model) error
}

// A Job is a run whose inputs have been checked as far as that is quick.
type Job struct {
	opts     Options
	set      *Set
	current  *candidate
	baseline *candidate // or nil

	mu   sync.Mutex      // a model warns from any of its workers
	told map[string]bool // the warnings that Note has had
}

// Result is all that the reports are made from.
type Result struct {
	Subject string // what was scored against what
	Scorer  *eval.Scorer
	Report  *eval.Report
	Verdict *eval.Verdict
}

// New reads the models' files and the annotations, and runs nothing.
func New(ctx context.Context, opts Options) (*Job, error) {
	if _, err := os.Stat(opts.Annotations); err != nil {
		return nil, err
	}
	j := &Job{opts: opts, told: map[string]bool{}}
	if err := j.findCandidates(ctx); err != nil {
		return nil, err
	}
	return j, nil
}

// Inputs gives the files that the job reads, which no report may replace.
func (j *Job) Inputs() iter.Seq[string] {
	files := j.set.Dataset.Sources()
	for _, c := range j.candidates() {
		files = append(files, c.name)
		if c.spec != nil {
			files = append(files, c.spec.Files...)
		}
	}
	return func(yield func(string) bool) {
		for _, file := range slices.AppendSeq(files, source.Options{Args: j.opts.Images}.Files()) {
			if !yield(file) {
				return
			}
		}
	}
}

// Run scores the candidates, compares them, and holds the figures against the limits.
func (j *Job) Run(ctx context.Context) (*Result, error) {
	for _, c := range j.candidates() {
		if err := j.prepare(ctx, c); err != nil {
			return nil, c.explain(err)
		}
	}
	if err := j.opts.Gates.CheckNames(j.current.scorer); err != nil {
		return nil, usage.Mark(err)
	}
	if err := j.runModels(ctx); err != nil {
		return nil, err
	}
	report, err := j.conclude(ctx)
	if err != nil {
		return nil, err
	}
	for _, warning := range report.Warnings {
		if !j.told[warning] {
			j.opts.Note(warning)
		}
	}
	subject := j.current.name + " against " + j.opts.Annotations
	if j.baseline != nil {
		subject += ", with " + j.baseline.name + " as the baseline"
	}
	return &Result{subject, j.current.scorer, report, j.opts.Gates.Judge(report)}, nil
}

// prepare gives a candidate its scorer, and reads it if it is predictions.
func (j *Job) prepare(ctx context.Context, c *candidate) (err error) {
	if c.model != nil {
		c.scorer, err = j.set.scorerFor(c.spec, c.model.Thresholds.MaxDet)
		return err
	}
	c.scorer, err = j.set.newScorer(eval.Options{Subset: j.opts.Subset, Task: c.task})
	switch {
	case err != nil:
		return err
	case c.isMaps():
		return c.scorer.ReadMaps(ctx, c.name)
	}
	return source.ReadInput(c.name, j.opts.Stdin, func(r io.Reader) error { return c.scorer.Read(ctx, r) })
}

func (j *Job) runModels(ctx context.Context) error {
	runsModel := j.current.model != nil || j.baseline != nil && j.baseline.model != nil
	if j.current.model == nil && len(j.opts.Images) > 0 {
		for _, item := range j.set.Items {
			if item.Err == nil {
				j.current.scorer.Locate(item.Path)
			} else if !runsModel {
				j.opts.Note(fmt.Sprintf("%s: %v", item.Name, item.Err))
			}
		}
	}
	if !runsModel {
		return nil
	}
	if len(j.set.Items) == 0 && len(j.opts.Images) == 0 {
		return ErrNoImages
	}
	if j.set.Dataset.Kind == dataset.Objects {
		j.opts.Note("validation settings: " + describeThresholds(j.opts.Model.Thresholds))
	}
	for _, c := range j.candidates() {
		if c.model == nil {
			continue
		}
		if err := j.runModel(ctx, c); err != nil {
			return c.explain(err)
		}
	}
	return nil
}

// ErrNoImages is the error of running a model on annotations whose images are nowhere to be found.
var ErrNoImages = usage.Errorf(
	"found no IMAGES on the command line, and the annotated images are not beside the annotations")

// conclude ends the runs, and adds to the report what the options ask for.
func (j *Job) conclude(ctx context.Context) (report *eval.Report, err error) {
	for _, c := range j.candidates() {
		c.report, err = c.scorer.Report(ctx)
		if err != nil {
			return nil, c.explain(err)
		}
		if c.model != nil || j.baseline != nil {
			c.report.ReadAs = c.reading()
		}
		c.report.Warnings = slices.Concat(c.warnings, c.report.Warnings)
	}
	if j.baseline != nil {
		if err := j.current.scorer.Compare(ctx, j.baseline.scorer); err != nil {
			return nil, err
		}
	}
	for _, c := range j.candidates() {
		if err := j.chooseThresholds(c.scorer); err != nil {
			return nil, usage.Mark(err)
		}
	}
	return j.current.report, nil
}

func (j *Job) chooseThresholds(s *eval.Scorer) error {
	if j.opts.Precision != nil {
		if err := s.SeekPrecision(*j.opts.Precision); err != nil {
			return fmt.Errorf("--precision: %w", err)
		}
	}
	if j.opts.Thresholds.IsSet() {
		if err := s.SetThresholds(j.opts.Thresholds); err != nil {
			return fmt.Errorf("--at-conf: %w", err)
		}
	}
	return nil
}
