package cli

import (
	"github.com/spf13/pflag"

	"ortrun/internal/postprocess"
	"ortrun/internal/predict"
)

// thresholdFlags choose which of a model's answers are reported.
type thresholdFlags struct {
	set         predict.Thresholds
	agnostic    bool
	maxDet, top int
	given       func(flag string) bool
}

func (f *thresholdFlags) add(flags *pflag.FlagSet) {
	f.given = flags.Changed
	setter := func(name string) func(string) error {
		return func(value string) error { return f.set.Set(name, value) }
	}
	defaults := postprocess.Defaults()
	flags.Func("conf", "report detections that score above this `threshold`; 0.25,person=0.5 gives one class its own (default 0.25)", setter("conf"))
	flags.Func("iou", "in NMS, drop a box whose IoU with a better one is above this `threshold` (default 0.7, or the model family's own)", setter("iou"))
	flags.StringArrayVar(&f.set.Classes, "classes", nil, "report only these `classes`, by name or id: person,2")
	flags.BoolVar(&f.agnostic, "agnostic-nms", false, "apply NMS across classes, not within each class")
	flags.IntVar(&f.maxDet, "max-det", defaults.MaxDet, "report at most `n` objects in an image")
	flags.IntVar(&f.top, "top", defaults.Top, "report a classifier's best `n` classes")
}

// check finds what is wrong whatever the model.
func (f *thresholdFlags) check() error {
	if f.maxDet < 1 {
		return usagef("--max-det is %d; expected 1 or more", f.maxDet)
	}
	if f.top < 1 {
		return usagef("--top is %d; expected 1 or more", f.top)
	}
	return nil
}

// thresholds returns the flags that were given.
func (f *thresholdFlags) thresholds() predict.Thresholds {
	t := f.set
	t.Top = f.top
	if f.given("max-det") {
		t.MaxDet = f.maxDet
	}
	if f.given("agnostic-nms") {
		t.Agnostic = &f.agnostic
	}
	return t
}
