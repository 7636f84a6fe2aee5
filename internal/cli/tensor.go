package cli

import (
	"cmp"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/text"
	"ortrun/internal/media/source"
	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
	"ortrun/internal/tensor/npy"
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
	one      func(o *tensorOptions, args []string) (*tensor.Tensor, error)
	pieces   func(o *tensorOptions, args []string) ([]*tensor.Tensor, error)
}

type tensorOptions struct {
	*app
	cmd       *cobra.Command
	output    string
	axis      int
	usedStdin bool
}

func newTensorVerb(a *app, verb tensorVerb) *cobra.Command {
	o := &tensorOptions{app: a}
	cmd := &cobra.Command{Use: verb.use, Short: verb.short, Long: verb.short + ".\n\n" + verb.long, Example: verb.example}
	o.cmd = cmd
	usage := "write to this `file`: .npy, .npz or .pb; - is stdout"
	if verb.pieces != nil {
		usage = "write the pieces to this .npz `file`; - is stdout"
	}
	cmd.Flags().StringVarP(&o.output, "output", "o", "", usage)
	if verb.hasAxis {
		cmd.Flags().IntVar(&o.axis, "axis", 0, "work along this axis; -1 is the last")
	}
	a.runWithNumbers(cmd, verb.min, verb.max, func(args []string) error { return o.run(verb, args) })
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

func (o *tensorOptions) run(verb tensorVerb, args []string) error {
	formats := []string{".npy", ".npz", ".pb"}
	if verb.pieces != nil {
		formats = []string{".npz"}
	}
	format := cmp.Or(strings.ToLower(filepath.Ext(o.output)), formats[0])
	if !slices.Contains(formats, format) {
		return usagef("cannot write %s: expected a name that ends in %s", o.output, strings.Join(formats, " or "))
	}
	results, err := o.results(verb, args)
	if err != nil {
		return err
	}
	names, arrays := make([]string, len(results)), make([]npy.Array, len(results))
	for i, result := range results {
		names[i], arrays[i].Tensor = "arr_"+strconv.Itoa(i), result // as numpy.savez names them
	}
	write := func(w io.Writer) error { return writeTensors(w, format, names, results) }
	switch {
	case o.output != "" && o.output != "-":
		return atomicfile.Write(o.output, write)
	case !isTerminal(o.stdout):
		return write(o.stdout)
	case verb.pieces == nil:
		names[0] = ""
	}
	return showArrays(o.stdout, names, arrays, defaultShowLimit)
}

func (o *tensorOptions) results(verb tensorVerb, args []string) ([]*tensor.Tensor, error) {
	if verb.pieces != nil {
		return verb.pieces(o, args)
	}
	result, err := verb.one(o, args)
	return []*tensor.Tensor{result}, err
}

func writeTensors(w io.Writer, format string, names []string, tensors []*tensor.Tensor) error {
	switch format {
	case ".npz":
		return npy.WriteArchive(w, names, tensors)
	case ".npy":
		return npy.Write(w, tensors[0])
	}
	data, err := onnx.NewTensor("", tensors[0]).Marshal()
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// read returns an array of numbers; literal is as for [tensorOptions.readArray].
func (o *tensorOptions) read(ref string, literal tensor.DType) (*tensor.Tensor, error) {
	if err := o.checkOutput(ref); err != nil {
		return nil, err
	}
	array, err := o.readArray(ref, literal)
	if err != nil {
		return nil, err
	}
	t, err := array.Numbers()
	return t, inArray(ref, err)
}

// checkOutput refuses an input that the output would overwrite, or stdin a second time.
func (o *tensorOptions) checkOutput(ref string) error {
	if ref == source.Stdin {
		if o.usedStdin {
			return usagef("- is given twice, but stdin holds only one array")
		}
		o.usedStdin = true
	}
	if o.output == "-" {
		return nil
	}
	path, _ := arrayFile(ref)
	return asInputError(source.CheckOutput(o.output, path))
}
