package score

import (
	"context"
	"fmt"
	"os"
	"slices"

	"ortrun/internal/analyze/eval"
	"ortrun/internal/model/family"
	"ortrun/internal/postprocess"
	"ortrun/internal/predict"
	"ortrun/internal/result"
)

// A candidate is a model, or a set of predictions, that is scored.
type candidate struct {
	name       string
	isBaseline bool
	task       result.Task // "" for a file of predictions, which may hold any

	model *predict.Options // nil for predictions
	spec  *family.Spec

	warnings []string // about the model
	scorer   *eval.Scorer
	report   *eval.Report
}

func (j *Job) candidates() []*candidate {
	if j.baseline == nil {
		return []*candidate{j.current}
	}
	return []*candidate{j.current, j.baseline}
}

// findCandidates reads the annotations, and works out what each side is, as far as that is known before anything is run.
func (j *Job) findCandidates(ctx context.Context) (err error) {
	var current predict.Model
	if j.opts.Predictions != "" {
		j.current = ofPredictions(j.opts.Predictions)
		err = j.openSet(j.current.task)
	} else {
		current, err = j.readCurrent(ctx)
		if err != nil {
			return err
		}
		j.current = ofModel(j.opts.Model, current)
	}
	if err != nil {
		return err
	}

	switch opts := j.opts.Model; {
	case j.opts.Baseline == "":
		return nil
	case eval.IsPredictions(j.opts.Baseline):
		j.baseline = ofPredictions(j.opts.Baseline)
	default:
		opts.Model = j.opts.Baseline
		baseline, warnings, err := readBaseline(ctx, opts, current)
		if err != nil {
			return fmt.Errorf("--baseline: %w", err)
		}
		j.baseline = ofModel(opts, baseline)
		for _, warning := range warnings {
			j.warn(j.current, warning)
		}
	}
	j.baseline.isBaseline = true
	return nil
}

func ofPredictions(name string) *candidate {
	c := &candidate{name: name}
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		c.task = result.Semantic
	}
	return c
}

func ofModel(opts predict.Options, m predict.Model) *candidate {
	opts.Overrides = m.Overrides
	opts.Thresholds = Validation(opts.Thresholds)
	return &candidate{name: opts.Model, task: m.Spec.Task, model: &opts, spec: m.Spec}
}

// isMaps says whether predictions are a folder of class maps.
func (c *candidate) isMaps() bool { return c.task == result.Semantic }

// explain says which of the two candidates an error is about.
func (c *candidate) explain(err error) error {
	if c.isBaseline {
		return fmt.Errorf("--baseline: %w", err)
	}
	return err
}

func (j *Job) runModel(ctx context.Context, c *candidate) error {
	c.model.Warn = func(warning postprocess.Warning) { j.warn(c, string(warning)) }
	p, err := predict.Load(ctx, *c.model)
	if err != nil {
		return err
	}
	defer p.Close()
	items := j.set.annotated(c.scorer)
	advance, end := func() {}, func() {}
	if j.opts.Started != nil {
		advance, end = j.opts.Started(p, c.isBaseline, len(items))
	}
	defer end()
	return feed(ctx, c.scorer, p, items, advance)
}

// warn tells the user at once, since the run may be long or fail, and keeps the warning for the reports.
func (j *Job) warn(c *candidate, warning string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	c.warnings = append(c.warnings, warning)
	if c.isBaseline && !slices.Contains(j.current.warnings, warning) {
		warning = eval.AboutBaseline(warning)
	}
	if !j.told[warning] {
		j.told[warning] = true
		j.opts.Note("warning: " + warning)
	}
}

// reading says how the candidate was read.
func (c *candidate) reading() *eval.Reading {
	r := &eval.Reading{Name: c.name}
	if c.model == nil {
		return r
	}
	r.Family, r.Task, r.Preprocessing = c.spec.Family, c.spec.Task, c.spec.Preprocessing()
	if recipe := &c.spec.Recipe; recipe.Mean != [3]float64{} || recipe.Std != [3]float64{1, 1, 1} {
		r.Preprocessing += fmt.Sprintf("; mean %.4g, std %.4g", recipe.Mean, recipe.Std)
	}
	if c.task.HasBoxes() {
		r.Thresholds = describeThresholds(c.model.Thresholds)
	}
	for _, s := range c.spec.Settings() {
		r.Settings = append(r.Settings, eval.Setting{Key: s.Key, Value: s.Value, Origin: s.Origin})
	}
	return r
}
