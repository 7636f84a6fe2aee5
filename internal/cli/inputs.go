package cli

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"ortrun/internal/media/source"
)

// inputFlags add to the inputs that a command's arguments name, or choose among
// them. A command that does not declare them uses the zero value.
type inputFlags struct {
	from  string
	null  bool
	shard string
}

func (f *inputFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.from, "from", "", "read more inputs from this `file`, which has one path on each line; - reads stdin")
	flags.BoolVarP(&f.null, "null", "0", false, "the paths of --from end in a NUL byte, as find -print0 writes them")
	flags.StringVar(&f.shard, "shard", "", "process only shard `I/N` of the inputs, where I starts at 0; auto or auto/N asks Kubernetes or Slurm")
}

// inputs are what a command is to read. Nothing is read until they are walked.
type inputs struct {
	source.Options
	a *app
}

// open checks the flags together with the arguments.
func (f *inputFlags) open(a *app, args []string) (*inputs, error) {
	in := &inputs{source.Options{Args: args, From: f.from, Null: f.null, Stdin: a.stdin}, a}
	named := append(slices.Clone(args), f.from)
	switch first := slices.Index(named, source.Stdin); {
	case len(args) == 0 && f.from == "":
		return nil, usagef("no input was given; name a file, a folder or a glob, or - for stdin")
	case slices.Contains(args, ""):
		return nil, usagef("an argument is empty; expected the name of an input")
	case f.null && f.from == "":
		return nil, usagef("-0 says how a list is written, so it needs --from")
	case first >= 0 && slices.Contains(named[first+1:], source.Stdin):
		return nil, usagef("stdin (-) is named twice, and can be read only once")
	}
	if f.shard != "" {
		var err error
		in.Shard, err = source.ParseShard(f.shard, os.Getenv)
		if err != nil {
			return nil, usagef("--shard: %w", err)
		}
	}
	if f.from != "" && f.from != source.Stdin {
		if info, err := os.Stat(f.from); err != nil {
			return nil, fmt.Errorf("cannot read the list: %w", err)
		} else if info.IsDir() {
			return nil, usagef("--from: %s is a folder; expected a file that lists paths", f.from)
		}
	}
	return in, nil
}

// total is the number of inputs, for a progress bar. It is 0 where
// that is not cheaply known, or nobody is watching.
func (in *inputs) total() int {
	if !isTerminal(in.a.stderr) {
		return 0
	}
	return source.Count(in.Options)
}
