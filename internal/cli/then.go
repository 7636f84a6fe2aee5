package cli

import (
	"fmt"

	"github.com/spf13/pflag"

	"ortrun/internal/model/labels"
	"ortrun/internal/postprocess"
	"ortrun/internal/predict"
	"ortrun/models"
)

// thenFlags name a second model, which runs on the crop of each detection. A
// command that does not declare them uses the zero value.
type thenFlags struct {
	ref     string
	labels  string
	prompts []string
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
	flags.StringVar(&f.labels, "then-labels", "", "take the second model's class names or alphabet from this `file`")
	flags.StringArrayVar(&f.prompts, "then-prompt", nil, "make a class of this `text` for the second model, as --prompt does (repeatable)")
	flags.StringArrayVar(&f.classes, "then-classes", nil, "run the second model only on detections of these `classes`")
	flags.Float64Var(&f.margin, "then-margin", 0, "add this `fraction` of a box's width and height to each side of its crop")
	flags.Float64Var(&f.conf, "then-conf", postprocess.Defaults().Conf, "if the second model is a detector, report its detections that score above this `threshold`")
	flags.BoolVar(&f.noAlign, "then-no-align", false, "crop a face by its box, and do not align it by its five keypoints")
}

// check takes the name of the first model, which may bring a second one with it.
func (f *thenFlags) check(first string) error {
	if f.given == nil {
		return nil
	}
	if f.given("then") && f.ref == "" {
		return usagef("--then is empty; expected a model")
	}
	entry, _ := models.Find(first)
	for _, flag := range thenGroup.flags {
		if f.given(flag) && f.ref == "" && entry.Pair == nil {
			return usagef("--%s applies to a second model, so it needs --then", flag)
		}
	}
	if !(f.margin >= 0 && f.margin <= maxMargin) {
		return usagef("--then-margin is %g; expected 0 to %d, such as 0.1 for a tenth of the box", f.margin, maxMargin)
	}
	return checkFraction("then-conf", f.conf)
}

// options returns the flags as the loader takes them.
func (f *thenFlags) options(a *app) (predict.Then, error) {
	then := predict.Then{Model: f.ref, Classes: f.classes, Margin: f.margin, NoAlign: f.noAlign}
	then.Prompts.Prompts = f.prompts
	if err := then.Prompts.Check(); err != nil {
		return then, usagef("--then-prompt: %w", err)
	}
	if f.ref != "" && f.given("then-conf") {
		then.Thresholds.Conf = &f.conf
	}
	if f.labels == "" {
		return then, nil
	}
	a.guard.Protect(f.labels)
	names, err := labels.ReadFile(f.labels)
	if err != nil {
		return then, fmt.Errorf("--then-labels: %w", err)
	}
	then.Overrides.Labels = names
	return then, nil
}
