package cli

import (
	"github.com/spf13/pflag"

	"ortrun/internal/media/source"
	"ortrun/internal/predict"
)

// exampleFlags make a classifier of an embedding model. A command that does not declare them uses the zero value.
type exampleFlags struct {
	dir   string
	floor float64
	given func(flag string) bool
}

var exampleGroup = flagGroup{"Classes from examples (any embedding model)", []string{"examples", "unknown-below"}}

func (f *exampleFlags) add(flags *pflag.FlagSet) {
	f.given = flags.Changed
	flags.StringVar(&f.dir, "examples", "", "learn the classes from this `folder`, which has a subfolder of pictures for each; with --then, it is for the second model")
	flags.Float64Var(&f.floor, "unknown-below", 0, "answer unknown if no example reaches this `similarity`; -1 never does (default: from the examples)")
}

// read checks the flags.
func (f *exampleFlags) read() (predict.Examples, error) {
	examples := predict.Examples{Dir: f.dir}
	switch {
	case f.given == nil:
	case f.given("examples") && f.dir == "":
		return examples, usagef("--examples is empty; expected a folder")
	case !f.given("unknown-below"):
	case f.dir == "":
		return examples, usagef("--unknown-below applies to a classifier that is made of examples, so it needs --examples")
	case !(f.floor >= -1 && f.floor <= 1):
		return examples, usagef("--unknown-below is %g; expected a cosine from -1 to 1, such as 0.4", f.floor)
	default:
		examples.Floor = &f.floor
	}
	return examples, nil
}

// checkApartFrom keeps the classifier's own guesses from becoming the next run's examples.
func (f *exampleFlags) checkApartFrom(saveFolders []string) error {
	for _, folder := range saveFolders {
		if f.dir != "" && folder != "" && source.IsWithin(folder, f.dir) {
			return usagef("pictures that are saved in %s would become examples; choose a folder outside %s", folder, f.dir)
		}
	}
	return nil
}

// showExamples says how well a model's examples agree with each other, if it has any.
func (a *app) showExamples(m predict.Model) {
	if m.Examples == nil {
		return
	}
	for _, warning := range m.Examples.Warnings {
		a.notef("warning: %s", warning)
	}
	for _, line := range m.Examples.Summary() {
		a.notef("%s", line)
	}
}
