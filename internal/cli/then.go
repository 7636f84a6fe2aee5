package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"ortrun/internal/base/hint"
	"ortrun/internal/model/labels"
	"ortrun/internal/postprocess"
	"ortrun/internal/predict"
)

// thenFlags name a second model, which runs on the crop of each detection. A
// command that does not declare them uses the zero value.
type thenFlags struct {
	ref     string
	classes []string
	margin  float64
	conf    float64
	noAlign bool
	given   func(flag string) bool
}

const maxMargin = 10

func (f *thenFlags) add(flags *pflag.FlagSet) {
	f.given = flags.Changed
	flags.StringVar(&f.ref, "then", "", "run this second `model` on the crop of each detection")
	flags.StringArrayVar(&f.classes, "then-classes", nil, "run the second model only on detections of these `classes`")
	flags.Float64Var(&f.margin, "then-margin", 0, "add this `fraction` of a box's width and height to each side of its crop")
	flags.Float64Var(&f.conf, "then-conf", postprocess.Defaults().Conf, "if the second model is a detector, report its detections that score above this `threshold`")
	flags.BoolVar(&f.noAlign, "then-no-align", false, "crop a face by its box, and do not align it by its five keypoints")
}

func (f *thenFlags) check() error {
	if f.given == nil {
		return nil
	}
	if f.given("then") && f.ref == "" {
		return usagef("--then is empty; expected a model")
	}
	for _, flag := range []string{"then-classes", "then-margin", "then-conf", "then-no-align"} {
		if f.given(flag) && f.ref == "" {
			return usagef("--%s applies to a second model, so it needs --then", flag)
		}
	}
	if !(f.margin >= 0 && f.margin <= maxMargin) {
		return usagef("--then-margin is %g; expected 0 to %d, such as 0.1 for a tenth of the box", f.margin, maxMargin)
	}
	return checkFraction("then-conf", f.conf)
}

// load loads the second model, to run as the first one will with opts.
func (f *thenFlags) load(ctx context.Context, a *app, first predict.Model, opts *predict.Options) error {
	if !first.Spec.Task.HasBoxes() {
		return usagef("--then runs a second model on each box, and the first model's task, %s, gives no boxes", first.Spec.Task)
	}
	classes, err := labels.FindAll(first.Spec.Names(), f.classes)
	if err != nil {
		return usagef("--then-classes: %w", err)
	}

	batch := opts.Batch
	running := predict.Options{
		Session: opts.Session, Workers: opts.Workers, WholeGraph: opts.WholeGraph, FixedShape: opts.FixedShape,
		NoKernels: opts.NoKernels, Fast: opts.Fast,
		Warn: func(warning postprocess.Warning) { a.notef("warning: --then: %s", aboutSecondModel(string(warning))) },
	}
	second, err := predict.Load(ctx, f.ref, predict.LoadOptions{
		Options: running, Hub: *a.hubClient(), Library: a.libraryOptions(opts.Session.Device), Log: a.verbose,
		Configure: func(m predict.Model, opts *predict.Options) error {
			opts.Decode = m.Spec.Thresholds()
			if f.given("then-conf") {
				opts.Decode.Conf = f.conf
			}
			if m.Spec.Batch == 0 {
				opts.Batch = batch
			}
			return nil
		},
	})
	if err != nil {
		err = fmt.Errorf("--then: %w", err)
		if advice := hint.Of(err); advice != "" {
			return hint.With(err, "%s", aboutSecondModel(advice))
		}
		return err
	}
	if first.Spec.Batch > 0 && second.Spec.Batch == 0 { // --batch can only have meant the crops
		opts.Batch = 0
	}
	opts.Then = &predict.Then{Predictor: second, Classes: slices.Compact(slices.Sorted(slices.Values(classes))), Margin: f.margin, NoAlign: f.noAlign}
	return nil
}

// aboutSecondModel corrects advice that names a flag, as the flags that describe a
// model are for the first one.
func aboutSecondModel(advice string) string {
	if !strings.Contains(advice, "--") {
		return advice
	}
	return advice + "; the second model takes such settings from its MODEL.ortrun.json, not from flags"
}
