package cli

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"ortrun/internal/postprocess"
	"ortrun/internal/predict"
)

// readModel finds a model and works out its Spec. If only that fails, the file
// is returned with the error.
func (a *app) readModel(ctx context.Context, ref string, f *specFlags) (predict.Model, error) {
	opts, err := f.options(a, ref)
	if err != nil {
		return predict.Model{}, err
	}
	m, err := opts.ReadModel(ctx)
	a.protectModel(m)
	return m, err
}

// options returns those with which a model is read.
func (f *specFlags) options(a *app, ref string) (opts predict.Options, err error) {
	opts = predict.Options{
		Model: ref, Hub: *a.hubClient(), Library: a.libraryOptions(""), Log: a.ortLog,
		Warn: func(warning postprocess.Warning) { a.notef("warning: %s", warning) },
	}
	opts.Session.CacheDir = graphCache()
	a.guard.Protect(f.labels)
	opts.Overrides, err = f.read()
	if err == nil {
		opts.Prompts, err = f.prompts.read(a)
	}
	if err == nil {
		opts.Examples, err = f.examples.read()
	}
	return opts, err
}

// modelFlags are the flags of every command that runs a model on images.
type modelFlags struct {
	ref            string
	spec           specFlags
	session        sessionFlags
	kernels        kernelFlags
	then           thenFlags
	workers, batch int
	wholeGraph     bool
	fixedShape     bool
}

const (
	maxWorkers = 1024
	maxBatch   = 1024
)

// add declares all the flags. A command that takes the model as an argument
// calls addSettings instead, and sets ref.
func (f *modelFlags) add(flags *pflag.FlagSet) {
	flags.StringVarP(&f.ref, "model", "m", os.Getenv("ORTRUN_MODEL"), "run this `model`: a file, a folder, a name from 'ortrun pull', or hf:OWNER/REPO ($ORTRUN_MODEL)")
	f.addSettings(flags)
}

func (f *modelFlags) addSettings(flags *pflag.FlagSet) {
	f.spec.add(flags)
	f.session.add(flags)
	f.kernels.add(flags)
	flags.IntVar(&f.workers, "workers", 0, "work on `n` images at once (default: one for each core)")
	flags.IntVar(&f.batch, "batch", 0, "run up to `n` images together if the model's batch size is dynamic (default 1, or 8 on a GPU)")
	flags.BoolVar(&f.wholeGraph, "whole-graph", false, "compute every box of a YOLO, even where no score passes --conf")
	flags.BoolVar(&f.fixedShape, "fixed-shape", false, "pad every image to the full input size and every batch to --batch, as is always done on a GPU")
}

// options checks the flags, and returns them as the loader takes them.
func (f *modelFlags) options(a *app) (predict.Options, error) {
	running, err := f.session.options()
	switch {
	case f.workers < 0 || f.workers > maxWorkers:
		err = usagef("--workers is %d; expected 1 to %d, or 0 to choose for you", f.workers, maxWorkers)
	case f.batch < 0 || f.batch > maxBatch:
		err = usagef("--batch is %d; expected 1 to %d, or 0 to choose for you", f.batch, maxBatch)
	}
	opts, specErr := f.spec.options(a, f.ref)
	opts.Library, opts.Session = a.libraryOptions(f.session.device), running
	opts.Workers, opts.Batch, opts.WholeGraph, opts.FixedShape = f.workers, f.batch, f.wholeGraph, f.fixedShape
	opts.Reader = predict.NewReader(a.stdin, 0, 1)
	opts.Reader.Background = a.background
	if err := cmp.Or(err, f.kernels.apply(&opts), f.then.check(f.ref), specErr); err != nil {
		return opts, err
	}
	opts.Then, err = f.then.options(a)
	opts.Then.Prompts.Template = opts.Prompts.Template
	return opts, err
}

// load loads a model, and with --verbose says how it will run.
func (a *app) load(ctx context.Context, opts predict.Options) (*predict.Predictor, error) {
	predictor, err := predict.Load(ctx, opts)
	if err != nil {
		return nil, err
	}
	for p := predictor; p != nil; p = p.Second {
		a.protectModel(p.Model)
		a.showExamples(p.Model)
	}
	a.showModel(predictor)
	return predictor, nil
}

// protectModel keeps the outputs from replacing a model, or the files that describe it.
func (a *app) protectModel(m predict.Model) {
	if m.File != nil {
		a.guard.Protect(m.Files()...)
	}
	if m.Spec != nil {
		a.guard.Protect(m.Spec.Files...)
	}
	if m.Examples != nil {
		a.guard.ProtectAll(slices.Values(m.Examples.Files))
	}
}
