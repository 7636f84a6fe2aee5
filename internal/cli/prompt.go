package cli

import (
	"fmt"

	"github.com/spf13/pflag"

	"ortrun/internal/base/usage"
	"ortrun/internal/model/prompt"
	"ortrun/internal/predict"
)

// promptFlags give the classes of a model that reads text. A command that does not declare them uses the zero value.
type promptFlags struct {
	prompts predict.Prompts
	file    *string
}

var promptGroup = flagGroup{"Classes from words (CLIP, SigLIP and OWL)", []string{"prompt", "prompt-file", "prompt-template"}}

func (f *promptFlags) add(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.prompts.Prompts, "prompt", nil, "make a class of this `text`, such as 'a red car' (repeatable)")
	flags.Func("prompt-file", "take the prompts from this `file`, one on each line", func(path string) error {
		f.file = &path
		return nil
	})
	flags.StringVar(&f.prompts.Template, "prompt-template", "",
		"put each prompt in place of {} in this `text` (default '"+prompt.DefaultTemplate+"', or '{}' for a detector)")
}

// read checks the flags, and reads the file that --prompt-file names.
func (f *promptFlags) read(a *app) (predict.Prompts, error) {
	prompts := f.prompts
	if f.file != nil {
		a.guard.Protect(*f.file)
		listed, err := prompt.ReadFile(*f.file)
		if err != nil {
			return prompts, fmt.Errorf("--prompt-file: %w", err)
		}
		prompts.Prompts = append(listed, prompts.Prompts...)
	}
	return prompts, usage.Mark(prompts.Check())
}
