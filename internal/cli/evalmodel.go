package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"ortrun/internal/analyze/eval"
	"ortrun/internal/dataset"
	"ortrun/internal/media/source"
	"ortrun/internal/postprocess"
	"ortrun/internal/predict"
	"ortrun/internal/result"
)

// validationFlags are the flags with which eval runs a model.
type validationFlags struct {
	model     modelFlags
	conf, iou float64
	maxDet    int
	given     []string // the names of those on the command line
}

func (f *validationFlags) add(flags *pflag.FlagSet) {
	f.model.add(flags)
	flags.Float64Var(&f.conf, "conf", eval.Confidence, "score what the model finds above this confidence `threshold`")
	flags.Float64Var(&f.iou, "iou", eval.IoU, "drop a box that overlaps a better one by more than this `IoU`")
	flags.IntVar(&f.maxDet, "max-det", postprocess.Defaults().MaxDet, "keep at most `n` objects in an image")
}

func (f *validationFlags) check() error {
	if f.maxDet < 1 {
		return usagef("--max-det is %d; expected 1 or more", f.maxDet)
	}
	return cmp.Or(checkFraction("conf", f.conf), checkFraction("iou", f.iou))
}

// describing returns the first flag that was given to say how a model is to be read, or "".
func (f *validationFlags) describing() string {
	spec := pflag.NewFlagSet("spec", pflag.ContinueOnError)
	new(specFlags).add(spec)
	i := slices.IndexFunc(f.given, func(name string) bool { return spec.Lookup(name) != nil })
	if i >= 0 {
		return f.given[i]
	}
	return ""
}

// candidate is a model, or a set of predictions, that eval scores.
type candidate struct {
	name       string
	isBaseline bool
	model      *modelFlags // nil for predictions
	task       result.Task // "" for a file of predictions, which may hold any
	labels     []string    // the model's
	scorer     *eval.Scorer
}

// explain says which of the two candidates an error is about.
func (c *candidate) explain(err error) error {
	if err != nil && c.isBaseline {
		return fmt.Errorf("--baseline: %w", err)
	}
	return err
}

// candidates returns what is to be scored, and the baseline or nil. The flags that
// describe a model belong to -m, as the baseline may be of another family.
func (o *evalOptions) candidates(ctx context.Context, a *app) (current, baseline *candidate, err error) {
	flags := o.validation.model
	current = &candidate{name: cmp.Or(o.predictions, flags.ref)}
	if o.predictions == "" {
		current.model = &flags
	}
	if err := current.inspect(ctx, a); err != nil || o.baseline == "" {
		return current, nil, err
	}

	baseline = &candidate{name: o.baseline, isBaseline: true}
	if !eval.IsPredictions(o.baseline) {
		baseline.model = new(flags)
		baseline.model.ref = o.baseline
		isOther := current.model != nil && o.baseline != flags.ref && !source.SameFile(o.baseline, flags.ref)
		flag := o.validation.describing()
		if isOther && flag != "" {
			baseline.model.spec = specFlags{}
			a.notef("warning: --%s applies to %s, and not to the baseline; put the baseline's settings in its MODEL.ortrun.json", flag, flags.ref)
		}
	}
	return current, baseline, baseline.explain(baseline.inspect(ctx, a))
}

// inspect finds out the task, as far as that is known before anything is run or read.
func (c *candidate) inspect(ctx context.Context, a *app) error {
	if c.model == nil {
		info, err := os.Stat(c.name)
		if err == nil && info.IsDir() {
			c.task = result.Semantic
		}
		return nil
	}
	if _, err := c.model.options(a); err != nil {
		return err
	}
	m, err := a.readModel(ctx, c.model.ref, &c.model.spec)
	if err != nil {
		return err
	}
	c.task = m.spec.Task
	c.labels = m.spec.Names()
	return nil
}

// prepare gives a candidate, unless it is nil, its scorer, and reads it if it is predictions.
func (o *evalOptions) prepare(ctx context.Context, a *app, c *candidate, data *dataset.Dataset) (err error) {
	if c == nil {
		return nil
	}
	options := eval.Options{Subset: o.subset, Task: c.task, Labels: c.labels, MaxPerClass: o.maxPerClass}
	if c.model != nil {
		options.Subset = true
		options.MaxDet = o.validation.maxDet
	}
	c.scorer, err = eval.NewScorer(data, options)
	switch {
	case err != nil || c.model != nil:
	case c.task == result.Semantic:
		err = c.scorer.ReadMaps(ctx, c.name)
	default:
		err = a.readInput(c.name, func(r io.Reader) error { return c.scorer.Read(ctx, r) })
	}
	return c.explain(err)
}

// runModels runs the candidates that are models, on images or else on the dataset's own.
func (o *evalOptions) runModels(ctx context.Context, a *app, data *dataset.Dataset, images []string, current, baseline *candidate) error {
	models := slices.DeleteFunc([]*candidate{current, baseline}, func(c *candidate) bool { return c == nil || c.model == nil })
	if current.model == nil {
		for item := range source.Walk(source.Options{Args: images}) {
			if item.Err == nil {
				current.scorer.Locate(item.Path)
			} else if len(models) == 0 {
				a.notef("%s: %v", item.Name, item.Err)
			}
		}
	}
	if len(models) == 0 {
		return nil
	}
	items, err := imagesToScore(a, data, images)
	if err != nil {
		return err
	}
	f := &o.validation
	if data.Kind == dataset.Objects {
		a.notef("validation settings: --conf %g --iou %g --max-det %d, and a box may have several labels", f.conf, f.iou, f.maxDet)
	}
	for _, c := range models {
		if err := o.runModel(ctx, a, c, items); err != nil {
			return c.explain(err)
		}
	}
	return nil
}

func imagesToScore(a *app, data *dataset.Dataset, images []string) (items []source.Item, err error) {
	if len(images) > 0 {
		in, err := new(inputFlags).open(a, images)
		if err != nil {
			return nil, err
		}
		return slices.Collect(in.items()), nil
	}
	for _, file := range data.Files() {
		items = append(items, source.Item{Name: file, Path: file})
	}
	if items == nil {
		return nil, usagef("found no IMAGES on the command line, and the annotated images are not beside the annotations")
	}
	return items, nil
}

func (o *evalOptions) runModel(ctx context.Context, a *app, c *candidate, items []source.Item) error {
	opts, err := c.model.options(a)
	if err != nil {
		return err
	}
	f := &o.validation
	opts.Thresholds = predict.Thresholds{Conf: &f.conf, IoU: &f.iou, MaxDet: f.maxDet, MultiLabel: true}
	predictor, err := a.load(ctx, opts)
	if err != nil {
		return err
	}
	defer predictor.Close()

	items = slices.DeleteFunc(slices.Clone(items), func(item source.Item) bool { return item.Err == nil && !item.Video && c.scorer.Skip(item.Name) })
	label := ""
	if c.isBaseline {
		label = "baseline"
	}
	bar := a.progress(label, int64(len(items)), "images")
	defer bar.Clear()
	return predictor.Stream(ctx, slices.Values(items), func(out *predict.Output) error {
		bar.Add(1)
		return c.scorer.Add(out.Record)
	})
}
