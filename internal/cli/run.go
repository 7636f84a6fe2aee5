package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/onnx"
	"ortrun/internal/run"
	"ortrun/internal/session"
	"ortrun/internal/tensor/npy"
)

type runOptions struct {
	tensorOptions // for -o, which may not replace what is read
	session       sessionFlags

	inputs []string
	fill   string
	seed   uint64
	dims   []string
	spec   specFlags

	outputs   []string
	timeout   time.Duration
	json, all bool

	compare, against, testData string
	tolerance                  run.Tolerance
}

func newRun(a *app) *cobra.Command {
	o := &runOptions{tensorOptions: tensorOptions{app: a}}
	cmd := &cobra.Command{
		Use:   "run MODEL",
		Short: "Run any model on arrays, and show, save or check its outputs",
		Long: `Run any ONNX model on arrays, and show, save or check its outputs.

An ARRAY is a .npy file, a TensorProto (.pb), FILE.npz:NAME, - for stdin, or a
literal such as [[1,2],[3,4]]. Arrays reach the model unchanged. A .npz file
without NAME= feeds each input from the array of the same name.

An image file can be an input too. It is preprocessed as infer would do it, and
the report says how.

--compare checks the outputs against saved arrays. --against checks them against
a second model, and finds the layer at which the two models start to differ. A
check that fails names the worst element and exits with 1.`,
		Example: `  ortrun run model.onnx --fill 0.5
  ortrun run model.onnx --input photo.jpg -o out.npz
  ortrun run model.onnx --input in.npz --compare want.npz --atol 1e-4
  ortrun run int8.onnx --against float.onnx --input photo.jpg
  ortrun run model.onnx --fill random --dim batch=4 --outputs /model.9/Concat_output_0
  ortrun run model.onnx --test-data .`,
		Args: arguments("MODEL"),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args[0]) },
	}
	o.cmd = cmd
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVarP(&o.inputs, "input", "i", nil, "feed `[NAME=]ARRAY` (repeatable)")
	flags.StringVar(&o.fill, "fill", "", "generate the inputs that are not given: fill them with a `number`, or with random values for 'random'")
	flags.Uint64Var(&o.seed, "seed", 0, "seed for --fill random")
	flags.StringSliceVar(&o.dims, "dim", nil, "set the size of a dynamic dimension for --fill: `NAME=N` or INPUT:AXIS=N (default 1)")
	flags.StringSliceVar(&o.outputs, "outputs", nil, "return only these `tensors`, which may be intermediate ones")
	flags.DurationVar(&o.timeout, "timeout", 0, "stop a run that takes longer than this `time`, such as 100ms")
	flags.StringVarP(&o.output, "output", "o", "", "save the outputs in this .npz `file`; - is stdout")
	flags.BoolVar(&o.json, "json", false, "print JSON")
	flags.BoolVar(&o.all, "all", false, "print every value, not only the first few; with --against, list every compared tensor")
	flags.StringVar(&o.compare, "compare", "", "check the outputs against the arrays in this `file`")
	flags.StringVar(&o.against, "against", "", "check the outputs against those of this reference `model`, and find where the two start to differ")
	flags.StringVar(&o.testData, "test-data", "", "run and check each test_data_set_N in this `folder`")
	flags.Float64Var(&o.tolerance.Abs, "atol", 1e-5, "absolute tolerance of a check")
	flags.Float64Var(&o.tolerance.Rel, "rtol", 1e-3, "relative tolerance of a check, for floats")
	o.session.add(flags)
	ofInfer := pflag.NewFlagSet("", pflag.ContinueOnError)
	o.spec.add(ofInfer)
	for _, name := range preprocessingFlags {
		flag := ofInfer.Lookup(name)
		flag.Usage = "for an image file: " + flag.Usage
		flags.AddFlag(flag)
	}
	cmd.MarkFlagsMutuallyExclusive("compare", "against")
	for _, other := range append([]string{"input", "fill", "dim", "outputs", "output", "compare", "against"}, preprocessingFlags...) {
		cmd.MarkFlagsMutuallyExclusive("test-data", other)
	}
	return cmd
}

func (o *runOptions) check() error {
	if err := o.spec.overrides.Check(); err != nil {
		return usagef("--%w", err)
	}
	for _, tolerance := range []float64{o.tolerance.Abs, o.tolerance.Rel} {
		if !(tolerance >= 0) || math.IsInf(tolerance, 0) {
			return usagef("a tolerance is %v; expected a finite number, 0 or more", tolerance)
		}
	}
	extension := strings.ToLower(filepath.Ext(o.output))
	switch {
	case o.timeout < 0:
		return usagef("--timeout is %v; expected a positive time", o.timeout)
	case o.output == "-" && (o.json || isTerminal(o.stdout)):
		return usagef("-o - writes a .npz file to stdout, so stdout must not be a terminal, and --json cannot be used")
	case extension != ".npz" && extension != "":
		return usagef("-o writes a .npz file, but %s has another extension", o.output)
	}
	return nil
}

func (o *runOptions) run(ctx context.Context, ref string) error {
	if err := o.check(); err != nil {
		return err
	}
	if _, err := o.session.options(); err != nil {
		return err
	}
	file, err := o.resolveModel(ctx, ref)
	if err != nil {
		return err
	}
	model, err := onnx.Open(file.Path)
	if err != nil {
		return err
	}
	if err := run.CheckOutputs(model, o.outputs); err != nil {
		return usageError{err}
	}
	o.spec.overrides.Catalogue = file.Spec
	switch {
	case o.testData != "":
		return o.runTestData(ctx, model)
	case o.against != "":
		return o.runAgainst(ctx, model)
	}
	return o.runOnce(ctx, model)
}

// sessionOptions starts ONNX Runtime, and returns the options that the flags ask for.
func (o *runOptions) sessionOptions(ctx context.Context) (session.Options, error) {
	opts, err := o.session.options()
	if err != nil {
		return opts, err
	}
	opts.Spin = true
	if len(o.outputs) > 0 {
		opts.Outputs = o.outputs
	}
	return opts, o.startRuntimeFor(ctx, opts.Device)
}

func (o *runOptions) open(ctx context.Context, model *onnx.Model) (*run.Runner, error) {
	opts, err := o.sessionOptions(ctx)
	if err != nil {
		return nil, err
	}
	return run.Open(ctx, model, opts)
}

func (o *runOptions) runWithTimeout(ctx context.Context, runner *run.Runner, inputs []run.Input) ([]run.Output, error) {
	if o.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, o.timeout, fmt.Errorf("the run did not end within the timeout of %v", o.timeout))
		defer cancel()
	}
	return runner.Run(ctx, inputs)
}

func (o *runOptions) runOnce(ctx context.Context, model *onnx.Model) error {
	inputs, err := o.gatherInputs(model)
	if err != nil {
		return err
	}
	var wantNames []string
	var want []npy.Array
	if o.compare != "" {
		wantNames, want, err = o.arrays(o.compare, 0)
		if err != nil {
			return err
		}
	}
	if err := o.protectModels(model); err != nil {
		return err
	}
	runner, err := o.open(ctx, model)
	if err != nil {
		return err
	}
	defer runner.Close()
	outputs, err := o.runWithTimeout(ctx, runner, inputs)
	if err != nil {
		return err
	}
	if err := o.save(outputs); err != nil {
		return err
	}
	var comparisons []run.Comparison
	if o.compare != "" {
		// The file may hold the inputs too, and more than --outputs picks.
		comparisons, err = o.tolerance.CompareArrays(outputs, wantNames, want, func(name string) bool {
			return len(o.outputs) > 0 || slices.ContainsFunc(model.Graph.Inputs, func(in *onnx.ValueInfo) bool { return in.Name == name })
		})
		if err != nil {
			return usageError{inArray(o.compare, err)}
		}
	}
	if err := o.printRun(inputs, outputs, comparisons); err != nil {
		return err
	}
	return firstMismatch("", comparisons)
}

// protectModels refuses to save over a model or its weights.
func (o *runOptions) protectModels(models ...*onnx.Model) error {
	for _, model := range models {
		weights, _ := model.ExternalFiles() // opening the model reports any error
		for _, path := range append(weights, model.Path) {
			if err := o.checkOutput(path); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *runOptions) save(outputs []run.Output) error {
	write := func(w io.Writer) error { return run.WriteArchive(w, outputs) }
	switch o.output {
	case "":
		return nil
	case "-":
		return write(o.stdout)
	}
	return atomicfile.Write(o.output, write)
}

func (o *runOptions) runTestData(ctx context.Context, model *onnx.Model) error {
	dirs, err := run.FindTestSets(o.testData)
	if err != nil {
		return err
	}
	runner, err := o.open(ctx, model)
	if err != nil {
		return err
	}
	defer runner.Close()
	o.tolerance.SameType = true
	var sets []testSetReport
	var mismatch error
	for _, dir := range dirs {
		inputs, want, err := run.ReadTestSet(model, dir)
		if err != nil {
			return err
		}
		outputs, err := o.runWithTimeout(ctx, runner, inputs)
		if err != nil {
			return fmt.Errorf("%s: %w", dir, err)
		}
		comparisons := o.tolerance.CompareOutputs(outputs, want)
		failed := firstMismatch(dir+": ", comparisons)
		sets, mismatch = append(sets, testSetReport{dir, failed == nil, comparisons}), cmp.Or(mismatch, failed)
	}
	return cmp.Or(o.printTestSets(sets, mismatch == nil), mismatch)
}

func firstMismatch(prefix string, comparisons []run.Comparison) error {
	for _, c := range comparisons {
		if !c.Passed {
			return checkFailedf("%s%s: %s", prefix, c.Name, c)
		}
	}
	return nil
}
