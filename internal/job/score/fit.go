package score

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"ortrun/internal/analyze/eval"
	"ortrun/internal/base/usage"
	"ortrun/internal/model/family"
	"ortrun/internal/postprocess"
	"ortrun/internal/predict"
	"ortrun/internal/preprocess"
	"ortrun/internal/result"
)

// This file is 'eval --fit-pixels'. It tries each scaling and colour order with one resize,
// and then the other resizes with the best few of those.

const (
	fitImages    = 64 // that are taken from a dataset
	fewestImages = 10 // from which one recipe can be told from another
	finalists    = 3
	// nearly is the share of the best figure at which a commoner resize still wins, if it is not surely worse.
	nearly = 0.95
)

// scalings are the usual values and colour orders, the commonest first.
var scalings = []family.Overrides{
	{Pixels: "imagenet"},
	{Pixels: "unit"},
	{Pixels: "keras"},
	{Pixels: "opencv"},
	{Pixels: "bytes"},
	{Pixels: "caffe"},
	{Pixels: "unit", BGR: new(true)},
	{Pixels: "keras", BGR: new(true)},
	{Pixels: "imagenet", BGR: new(true)},
	{Pixels: "imagenet", BGR: new(true), Mean: &family.Triple{0.406, 0.456, 0.485}, Std: &family.Triple{0.225, 0.224, 0.229}},
	{Pixels: "bytes", Mean: &family.Triple{123.68, 116.779, 103.939}},
}

// resizesFor returns a scaling with each resize that is usual for a task, the commonest first.
func resizesFor(scaling family.Overrides, task result.Task) (all []family.Overrides) {
	resizes := []preprocess.Resize{"", preprocess.Letterbox} // a recipe stretches unless it is told otherwise
	switch {
	case task.HasBoxes():
		resizes = []preprocess.Resize{preprocess.Letterbox, "", preprocess.TopLeft}
	case task == result.Classify:
		resizes = append(resizes, preprocess.Crop)
		if cropped := scaling; scaling.Pixels == "imagenet" {
			cropped.Pixels = "torchvision"
			all = append(all, cropped)
		}
	}
	for _, resize := range resizes {
		scaling.Resize = resize
		all = append(all, scaling)
	}
	return all
}

// fitter holds the recipes that have been tried.
type fitter struct {
	opts   Options
	set    *Set
	task   result.Task
	trials []*Trial // the best first
	failed error    // of the first recipe that gave nothing to score
}

// FitPixels scores opts.Model with the usual recipes. What its Overrides give stays fixed.
func FitPixels(ctx context.Context, opts Options) (*Fit, error) {
	f := &fitter{opts: opts}
	f.opts.Model.Thresholds = Validation(opts.Model.Thresholds)
	if err := f.open(ctx); err != nil {
		return nil, err
	}
	for i := range scalings {
		if err := f.try(ctx, &scalings[i], 0); err != nil {
			return nil, err
		}
	}
	if f.trials == nil {
		return nil, f.failed
	}
	for i, finalist := range slices.Clone(f.trials[:min(len(f.trials), finalists)]) {
		if i > 0 && finalist.Fit < 0.8*f.trials[0].Fit {
			break
		}
		for resize := range resizesFor(*finalist.scaling, f.task) {
			if err := f.try(ctx, finalist.scaling, resize); err != nil {
				return nil, err
			}
		}
	}
	return f.conclude(ctx)
}

// open settles the task, and chooses the images.
func (f *fitter) open(ctx context.Context) (err error) {
	model := &f.opts.Model
	lenient := *model
	lenient.Overrides.AllowUnknown = true
	m, err := lenient.ReadModel(ctx)
	if err != nil {
		return err
	}
	f.task = m.Spec.Task
	if !m.Spec.IsKnown("task") { // that it is scored against classes says what its numbers are
		f.task = result.Classify
		if m.Spec.Head.Form == postprocess.Planes {
			f.task = result.Semantic
		}
		model.Overrides.Task = f.task
	}
	if m.Spec.ScalesItself() {
		model.Overrides.Scale = family.Scale(m.Spec.Recipe.Scale)
	}
	if f.opts.Check != nil {
		if err := f.opts.Check(m.File); err != nil {
			return err
		}
	}
	f.set, err = Open(f.task, f.opts.Data)
	if err != nil {
		return err
	}
	if all := f.set.Items; len(f.opts.Images) == 0 && len(all) > fitImages {
		f.set.Items = nil
		for i := range fitImages {
			f.set.Items = append(f.set.Items, all[i*len(all)/fitImages])
		}
	}
	if count := len(f.set.Items); count > 0 && count < fewestImages {
		return usage.Errorf("--fit-pixels needs at least %d images to tell recipes apart, and found %d", fewestImages, count)
	}
	return nil
}

// under returns a recipe with the user's own flags in place of its parts.
func under(flags, recipe family.Overrides) family.Overrides {
	flags.BGR = cmp.Or(flags.BGR, recipe.BGR)
	flags.Resize = cmp.Or(flags.Resize, recipe.Resize)
	switch {
	case flags.Scale == 0 && flags.Mean == nil && flags.Std == nil:
		flags.Pixels, flags.Mean, flags.Std = recipe.Pixels, recipe.Mean, recipe.Std
	case flags.Scale == 0 && flags.Mean != nil && slices.Max(flags.Mean[:]) > 1:
		flags.Pixels = "bytes"
	default:
		flags.Pixels = "unit"
	}
	return flags
}

// try scores a scaling with one of its resizes, unless an equal recipe has been scored.
func (f *fitter) try(ctx context.Context, scaling *family.Overrides, resize int) error {
	opts := f.opts.Model
	opts.Overrides = under(opts.Overrides, resizesFor(*scaling, f.task)[resize])
	opts.Warn = nil
	m, err := opts.ReadModel(ctx)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(f.trials, func(t *Trial) bool { return t.Model.Spec.Recipe == m.Spec.Recipe }) {
		return nil
	}
	t := &Trial{Flags: opts.Overrides.Flags(), Model: m, scaling: scaling, resize: resize}
	if err := f.score(ctx, t, opts); err != nil {
		// The wrong pixels can make a model give NaN, or boxes that make no sense.
		f.failed = cmp.Or(f.failed, err)
		return ctx.Err()
	}
	f.trials = append(f.trials, t)
	slices.SortStableFunc(f.trials, func(a, b *Trial) int { return cmp.Compare(b.Fit, a.Fit) })
	return nil
}

func (f *fitter) score(ctx context.Context, t *Trial, opts predict.Options) error {
	p, err := predict.Load(ctx, opts)
	if err != nil {
		return err
	}
	defer p.Close()
	advance, end := func() {}, func() {}
	if f.opts.Started != nil {
		advance, end = f.opts.Started(p, false, len(f.set.Items))
	}
	defer end()
	t.scorer, t.report, err = f.set.Score(ctx, p, advance)
	if err != nil {
		return err
	}
	t.Score, t.Fit = t.report.MAP(), t.scorer.Fit().Value
	if t.Fit == eval.Undefined {
		return errors.New("the images have no annotations that can be scored")
	}
	return nil
}

// conclude marks the recipes that are not surely worse than the highest, and puts the best first.
func (f *fitter) conclude(ctx context.Context) (*Fit, error) {
	highest, best := f.trials[0], f.trials[0]
	for _, t := range f.trials {
		isWorse, err := t.scorer.FitsWorseThan(ctx, highest.scorer)
		if err != nil {
			return nil, err
		}
		t.Tied = !isWorse
		isNear := t.Tied && t.Fit >= nearly*highest.Fit
		if isNear && t.scaling == best.scaling && t.resize < best.resize {
			best = t
		}
	}
	others := slices.DeleteFunc(f.trials, func(t *Trial) bool { return t == best })
	return &Fit{
		Images: best.report.Images, Score: best.report.Scores[0].Figures[0].Title, RankedBy: best.scorer.Fit().Title,
		Recipes:  append([]*Trial{best}, others...),
		Warnings: slices.Concat([]string{}, best.Model.Spec.Notes, best.report.Warnings), Failures: best.report.Failures,
	}, nil
}
