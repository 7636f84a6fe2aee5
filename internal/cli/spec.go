package cli

import (
	"fmt"
	"strconv"

	"github.com/spf13/pflag"

	"ortrun/internal/base/text"
	"ortrun/internal/model/family"
	"ortrun/internal/model/labels"
	"ortrun/internal/preprocess"
	"ortrun/internal/result"
)

// specFlags override what a model says of itself.
type specFlags struct {
	overrides family.Overrides
	labels    string
	prompts   promptFlags  // are declared by the commands that take them
	examples  exampleFlags // likewise
}

func (f *specFlags) add(flags *pflag.FlagSet) {
	o := &f.overrides
	triple := func(to **family.Triple) func(string) error {
		return func(s string) error {
			*to = new(family.Triple)
			return (*to).Set(s)
		}
	}
	flags.StringVar(&o.Family, "family", "", "read the model as this `family`, such as yolov8; the manual and tab completion list them all")
	flags.StringVar((*string)(&o.Task), "task", "", "read the model for this `task`: "+text.Choices(result.Tasks))
	flags.StringVar(&f.labels, "labels", "", "take class names from this `file`: one name on each line, CSV, JSON or YAML")
	flags.StringVar(&o.Pixels, "pixels", "", "prepare pixels by this whole `recipe`: "+text.Choices(family.RecipeNames()))
	flags.Func("imgsz", "use this input `size` if the model's size is dynamic: 640, or height and width as 480x640", o.Size.Set)
	flags.StringVar((*string)(&o.Resize), "resize", "", "resize images to the input with this `method`: "+text.Choices(preprocess.Resizes))
	flags.Func("scale", "divide pixels by this `number`: 255 (or 1/255) for 0..1, 1 for 0..255", o.Scale.Set)
	flags.Func("mean", "after --scale, subtract these `values` (one for all channels, or one for each)", triple(&o.Mean))
	flags.Func("std", "after --mean, divide by these `values` (one for all channels, or one for each)", triple(&o.Std))
	flags.BoolFunc("bgr", "give the model its channels in BGR order; --bgr=false gives RGB", func(s string) error {
		bgr, err := strconv.ParseBool(s)
		o.BGR = &bgr
		return err
	})
}

// read checks the flags, and reads the file that --labels names.
func (f *specFlags) read() (family.Overrides, error) {
	overrides := f.overrides
	if err := overrides.Check(); err != nil {
		return overrides, usagef("--%w", err)
	}
	if f.labels == "" {
		return overrides, nil
	}
	var err error
	overrides.Labels, err = labels.ReadFile(f.labels)
	if err != nil {
		return overrides, fmt.Errorf("--labels: %w", err)
	}
	return overrides, nil
}
