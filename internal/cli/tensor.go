package cli

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ortrun/internal/base/text"
	"ortrun/internal/run/arrays"
	"ortrun/internal/tensor"
)

func newTensor(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tensor VERB ARRAY... [ARG]",
		Short: "Look at, slice, reshape and combine arrays, as in NumPy",
		Long: `Look at, slice, reshape and combine arrays. Each verb does what it does in NumPy
or PyTorch.

An ARRAY is FILE.npy, FILE.npz:NAME, FILE.pb (an ONNX TensorProto), - for stdin,
or values such as 0.5 and [[1,2],[3,4]]. An image file is read as its RGB pixels:
uint8 [height,width,3].

The result is written to the file that -o names. Without -o, it is shown if stdout
is a terminal, and otherwise written as .npy, so that you can join commands with pipes.`,
		Example: `  ortrun tensor show out.npz
  ortrun tensor index out.npz:output0 '[0,4:,::-2]' -o scores.npy
  ortrun tensor permute photo.jpg 2,0,1 | ortrun tensor div - 255 -o input.npy`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newTensorShow(a))
	for _, verb := range tensorVerbs() {
		cmd.AddCommand(newTensorVerb(a, verb))
	}
	return cmd
}

// A tensorVerb makes one array from its arguments, or else several pieces.
type tensorVerb struct {
	use, short, long, example string

	min, max int // arguments; max is 0 for any number
	hasAxis  bool
	one      arrays.Verb
	pieces   func(context.Context, arrays.Call) ([]*tensor.Tensor, error)
}

type tensorOptions struct {
	arrays.Call
	output string
}

func newTensorVerb(a *app, verb tensorVerb) *cobra.Command {
	var o tensorOptions
	cmd := &cobra.Command{Use: verb.use, Short: verb.short, Long: verb.short + ".\n\n" + verb.long, Example: verb.example}
	usage := "write to this `file`: .npy, .npz or .pb; - is stdout"
	if verb.pieces != nil {
		usage = "write the pieces to this .npz `file`; - is stdout"
	}
	cmd.Flags().StringVarP(&o.output, "output", "o", "", usage)
	a.addBackground(cmd.Flags())
	if verb.hasAxis {
		cmd.Flags().IntVar(&o.Axis, "axis", 0, "work along this axis; -1 is the last")
	}
	a.runWithNumbers(cmd, verb.min, verb.max, func(args []string) error {
		o.Args, o.HasAxis = args, cmd.Flags().Changed("axis")
		return o.run(cmd.Context(), a, verb)
	})
	return cmd
}

// runWithNumbers makes cmd call run with arguments that may be negative numbers,
// as in "reshape x.npy -1,4", which cobra would take for flags.
func (a *app) runWithNumbers(cmd *cobra.Command, least, most int, run func(args []string) error) {
	const shield = "\x00" // which no real argument holds
	cmd.DisableFlagParsing = true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		args = slices.Clone(args)
		for i, arg := range args {
			if isNegativeNumber(arg) && (i == 0 || !takesValue(cmd.Flags(), args[i-1])) {
				args[i] = shield + arg
			}
		}
		if err := cmd.Flags().Parse(args); err != nil {
			return usageError{err}
		}
		help, _ := cmd.Flags().GetBool("help")
		if help {
			return pflag.ErrHelp
		}
		if err := a.warnOfOverridden(cmd.Flags(), args); err != nil {
			return usageError{err}
		}
		args = cmd.Flags().Args()
		for i := range args {
			args[i] = strings.TrimPrefix(args[i], shield)
		}
		if len(args) < least || most > 0 && len(args) > most {
			return usagef("expected %s, and got %s", cmd.Use, text.Count(len(args), "argument"))
		}
		return run(args)
	}
}

func isNegativeNumber(arg string) bool {
	number, negative := strings.CutPrefix(strings.ToLower(arg), "-")
	return negative && (strings.IndexAny(number, "0123456789.") == 0 || strings.HasPrefix(number, "inf"))
}

func takesValue(flags *pflag.FlagSet, arg string) bool {
	name, isLong := strings.CutPrefix(arg, "--")
	var flag *pflag.Flag
	if isLong {
		flag = flags.Lookup(name)
	} else if len(arg) == 2 && arg[0] == '-' {
		flag = flags.ShorthandLookup(arg[1:])
	}
	return flag != nil && flag.NoOptDefVal == ""
}

func (o *tensorOptions) run(ctx context.Context, a *app, verb tensorVerb) error {
	format, err := arrays.FormatOf(o.output, verb.pieces != nil)
	if err != nil {
		return err
	}
	o.Reader = a.arrayReader(o.output)
	result, err := verb.apply(ctx, o.Call)
	switch {
	case err != nil:
		return err
	case o.output != "" && o.output != arrays.Stdout:
		return a.guard.Write(o.output, func(w io.Writer) error { return result.Write(w, format) })
	case isTerminal(a.stdout):
		return result.Show(a.stdout)
	}
	return result.Write(a.stdout, format)
}

func (v tensorVerb) apply(ctx context.Context, call arrays.Call) (arrays.Result, error) {
	if v.pieces != nil {
		pieces, err := v.pieces(ctx, call)
		return arrays.Result{Tensors: pieces, IsPieces: true}, err
	}
	one, err := v.one(ctx, call)
	return arrays.Result{Tensors: []*tensor.Tensor{one}}, err
}

// arrayReader reads the arrays of a command that writes to output.
func (a *app) arrayReader(output string) *arrays.Reader {
	if isTerminal(a.stdin) {
		return &arrays.Reader{Output: output, Background: a.background, Guard: &a.guard}
	}
	return &arrays.Reader{Stdin: a.stdin, Output: output, Background: a.background, Guard: &a.guard}
}
