package cli

import (
	"github.com/spf13/pflag"

	"ortrun/internal/model/family"
	"ortrun/internal/postprocess"
	"ortrun/internal/predict"
)

// thresholdFlags choose which of a model's answers are reported.
type thresholdFlags struct {
	given       predict.Thresholds
	classes     []string
	agnostic    bool
	maxDet, top int
}

func (f *thresholdFlags) add(flags *pflag.FlagSet) {
	setter := func(name string) func(string) error {
		return func(value string) error { return f.given.Set(name, value) }
	}
	defaults := postprocess.Defaults()
	flags.Func("conf", "report detections that score above this `threshold`; 0.25,person=0.5 gives one class its own (default 0.25)", setter("conf"))
	flags.Func("iou", "in NMS, drop a box whose IoU with a better one is above this `threshold` (default 0.7, or the model family's own)", setter("iou"))
	flags.StringArrayVar(&f.classes, "classes", nil, "report only these `classes`, by name or id: person,2")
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

// options lays the flags over a model's own thresholds, and looks up the classes that they name.
func (f *thresholdFlags) options(spec *family.Spec) (postprocess.Options, error) {
	opts := spec.Thresholds()
	opts.Agnostic = opts.Agnostic || f.agnostic
	opts.MaxDet = f.maxDet
	opts.Top = f.top
	given := f.given
	for _, value := range f.classes {
		_ = given.Set("classes", value) // any text is taken, and Apply looks it up
	}
	opts, err := given.Apply(opts, spec.Names())
	if err != nil {
		return opts, usagef("--%w", err)
	}
	return opts, nil
}
