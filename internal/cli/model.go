package cli

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"ortrun/internal/model/family"
	"ortrun/internal/model/labels"
	"ortrun/internal/onnx"
	"ortrun/internal/postprocess"
	"ortrun/internal/predict"
	"ortrun/internal/session"
)

// specFlags override what a model says of itself.
type specFlags struct {
	overrides family.Overrides
	labels    string
}

func (f *specFlags) add(flags *pflag.FlagSet) {
	o := &f.overrides
	triple := func(to **family.Triple) func(string) error {
		return func(s string) error {
			*to = new(family.Triple)
			return (*to).Set(s)
		}
	}
	flags.StringVar(&o.Family, "family", "", "read the model as this `family`: "+strings.Join(family.Names(), ", "))
	flags.StringVar((*string)(&o.Task), "task", "", "read the model for this `task`: detect, segment, pose, obb or classify")
	flags.StringVar(&f.labels, "labels", "", "take class names from this `file`: lines, JSON or data.yaml")
	flags.Func("imgsz", "where the model leaves it free, use this input `size`: 640, or height and width as 480x640", o.Size.Set)
	flags.StringVar((*string)(&o.Resize), "resize", "", "fit images to the input this `way`: letterbox, top-left, stretch, crop or fit")
	flags.Func("scale", "divide pixels by this `number`: 255 (or 1/255) for 0..1, 1 for 0..255", o.Scale.Set)
	flags.Func("mean", "then subtract these `values`, one or three", triple(&o.Mean))
	flags.Func("std", "then divide by these `values`, one or three", triple(&o.Std))
	flags.BoolFunc("bgr", "feed channels as BGR; --bgr=false feeds RGB", func(s string) error {
		bgr, err := strconv.ParseBool(s)
		o.BGR = &bgr
		return err
	})
}

// model is a model's file, without its weights, and how to use it.
type model struct {
	file *onnx.Model
	spec *family.Spec
}

// files lists the model's own file, and then any that hold its weights.
func (m model) files() []string {
	weights, _ := m.file.ExternalFiles() // opening a session reports any error
	return append([]string{m.file.Path}, weights...)
}

// readModel finds a model and works out its Spec. If only that fails, the file
// is returned with the error.
func (a *app) readModel(ctx context.Context, ref string, f *specFlags) (m model, err error) {
	overrides := f.overrides
	if err := overrides.Check(); err != nil {
		return m, usagef("--%w", err)
	}
	if f.labels != "" {
		overrides.Labels, err = labels.ReadFile(f.labels)
		if err != nil {
			return m, fmt.Errorf("--labels: %w", err)
		}
	}
	found, err := a.resolveModel(ctx, ref)
	if err != nil {
		return m, err
	}
	m.file, err = onnx.Open(found.Path)
	if err != nil {
		return m, err
	}
	overrides.Catalogue = found.Spec
	m.spec, err = family.Resolve(m.file, overrides)
	return m, err
}

// modelFlags are the flags of every command that runs a model on images.
type modelFlags struct {
	ref            string
	spec           specFlags
	session        sessionFlags
	workers, batch int
	wholeGraph     bool
}

const (
	maxWorkers = 1024
	maxBatch   = 1024
)

// add declares all the flags. A command that takes the model as an argument
// calls addSettings instead, and sets ref.
func (f *modelFlags) add(flags *pflag.FlagSet) {
	flags.StringVarP(&f.ref, "model", "m", os.Getenv("ORTRUN_MODEL"), "run this `model`: a file, a name from 'ortrun pull', or hf:OWNER/REPO/PATH.onnx ($ORTRUN_MODEL)")
	f.addSettings(flags)
}

func (f *modelFlags) addSettings(flags *pflag.FlagSet) {
	f.spec.add(flags)
	f.session.add(flags)
	flags.IntVar(&f.workers, "workers", 0, "work on `n` images at once (default: one for each core)")
	flags.IntVar(&f.batch, "batch", 0, "run up to `n` images together, where the model's batch is free (default 1, or 8 on a GPU)")
	flags.BoolVar(&f.wholeGraph, "whole-graph", false, "compute every box of a YOLO, even where no score passes --conf")
}

// options checks the flags, and returns them with the default thresholds.
func (f *modelFlags) options(a *app) (predict.Options, error) {
	running, err := f.session.options()
	switch {
	case f.workers < 0 || f.workers > maxWorkers:
		err = usagef("--workers is %d; expected 1 to %d, or 0 to choose for you", f.workers, maxWorkers)
	case f.batch < 0 || f.batch > maxBatch:
		err = usagef("--batch is %d; expected 1 to %d, or 0 to choose for you", f.batch, maxBatch)
	}
	return predict.Options{
		Decode: postprocess.Defaults(), Session: running, Workers: f.workers, Batch: f.batch, WholeGraph: f.wholeGraph,
		Warn: func(warning postprocess.Warning) { a.notef("warning: %s", warning) },
	}, err
}

// openPredictor readies the model of f. Once its Spec is known, adjust, if not
// nil, may change the options.
func (a *app) openPredictor(ctx context.Context, f *modelFlags, adjust func(model, *predict.Options) error) (*predict.Predictor, error) {
	opts, err := f.options(a)
	if err != nil {
		return nil, err
	}
	// A library that is at hand loads while the model is read. One that must be
	// installed waits until the model is known to be worth it.
	loaded := make(chan error, 1)
	go func() {
		atHand := *a
		atHand.offline = true
		loaded <- atHand.startRuntimeFor(ctx, f.session.device)
	}()
	m, err := a.readModel(ctx, f.ref, &f.spec)
	if err == nil && adjust != nil {
		err = adjust(m, &opts)
	}
	if err == nil {
		session.Warm(m.spec.Recipe.Channels * m.spec.Recipe.Size.X * m.spec.Recipe.Size.Y)
	}
	if <-loaded != nil && err == nil {
		err = a.startRuntimeFor(ctx, f.session.device)
	}
	if err != nil {
		return nil, err
	}

	for _, note := range m.spec.Notes {
		a.notef("warning: %s", note)
	}
	if lowest := opts.Decode.Lowest(); float32(lowest) < float32(m.spec.Floor) {
		a.notef("warning: a threshold of %.3g is baked into the model's graph, so --conf %g finds nothing below it", m.spec.Floor, lowest)
	}
	return predict.Open(m.file, m.spec, opts)
}
