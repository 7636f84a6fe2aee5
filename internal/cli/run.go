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

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/onnx"
	"ortrun/internal/run"
	"ortrun/internal/tensor/npy"
)

type runOptions struct {
	tensorOptions // for -o, which may not replace what is read
	session       sessionFlags

	inputs []string
	fill   string
	seed   uint64
	dims   []string

	outputs   []string
	timeout   time.Duration
	json, all bool

	compare, testData string
	tolerance         run.Tolerance
}

func newRun(a *app) *cobra.Command {
	o := &runOptions{tensorOptions: tensorOptions{app: a}}
	cmd := &cobra.Command{
		Use:   "run MODEL",
		Short: "Run any model on arrays, and show, save or check what comes out",
		Long: `Run any model on arrays, and show, save or check what comes out.

An ARRAY is a .npy, a TensorProto .pb, FILE.npz:NAME, - for stdin, or a literal
such as [[1,2],[3,4]]. Without NAME=, a .npz feeds each input by name. Nothing is
preprocessed: for photos, see infer.

A failed comparison names its worst element and exits with 1.`,
		Example: `  ortrun run model.onnx --fill 0.5
  ortrun run model.onnx --input images=x.npy -o out.npz
  ortrun run model.onnx --input in.npz --compare want.npz --atol 1e-4
  ortrun run model.onnx --fill random --dim batch=4 --outputs /model.9/Concat_output_0
  ortrun run model.onnx --test-data .`,
		Args: arguments("MODEL"),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args[0]) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVarP(&o.inputs, "input", "i", nil, "feed `[NAME=]ARRAY` (repeatable)")
	flags.StringVar(&o.fill, "fill", "", "make up the other inputs: a `number`, or random")
	flags.Uint64Var(&o.seed, "seed", 0, "seed for --fill random")
	flags.StringSliceVar(&o.dims, "dim", nil, "size a free dimension for --fill: `NAME=N` or INPUT:AXIS=N (default 1)")
	flags.StringSliceVar(&o.outputs, "outputs", nil, "give only these `tensors`, which may be intermediate ones")
	flags.DurationVar(&o.timeout, "timeout", 0, "give up on a run after this `time`, such as 100ms")
	flags.StringVarP(&o.output, "output", "o", "", "save the outputs in this .npz `file`; - is stdout")
	flags.BoolVar(&o.json, "json", false, "print JSON")
	flags.BoolVar(&o.all, "all", false, "print every value, not only the first few")
	flags.StringVar(&o.compare, "compare", "", "check the outputs against the arrays in this `file`")
	flags.StringVar(&o.testData, "test-data", "", "run and check each test_data_set_N in this `folder`")
	flags.Float64Var(&o.tolerance.Abs, "atol", 1e-5, "absolute tolerance of a check")
	flags.Float64Var(&o.tolerance.Rel, "rtol", 1e-3, "relative tolerance of a check, for floats")
	o.session.add(flags)
	for _, other := range []string{"input", "fill", "dim", "outputs", "output", "compare"} {
		cmd.MarkFlagsMutuallyExclusive("test-data", other)
	}
	return cmd
}

func (o *runOptions) check() error {
	for _, tolerance := range []float64{o.tolerance.Abs, o.tolerance.Rel} {
		if !(tolerance >= 0) || math.IsInf(tolerance, 0) {
			return usagef("a tolerance is %v; expected a finite number, 0 or more", tolerance)
		}
	}
	switch extension := strings.ToLower(filepath.Ext(o.output)); {
	case o.timeout < 0:
		return usagef("--timeout is %v; expected a positive time", o.timeout)
	case o.output == "-" && (o.json || isTerminal(o.stdout)):
		return usagef("-o - writes a .npz to stdout, which cannot be a terminal or take --json as well")
	case extension != ".npz" && extension != "":
		return usagef("-o writes a .npz, and %s is named otherwise", o.output)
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
	if o.testData != "" {
		return o.runTestData(ctx, model)
	}
	return o.runOnce(ctx, model)
}

func (o *runOptions) open(ctx context.Context, model *onnx.Model) (*run.Runner, error) {
	opts, err := o.session.options()
	if err == nil {
		err = o.startRuntimeFor(ctx, opts.Device)
	}
	if err != nil {
		return nil, err
	}
	opts.Spin = true
	if len(o.outputs) > 0 {
		opts.Outputs = o.outputs
	}
	return run.Open(ctx, model, opts)
}

func (o *runOptions) timed(ctx context.Context, runner *run.Runner, inputs []run.Input) ([]run.Output, error) {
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
	if err := o.claimModel(model); err != nil {
		return err
	}
	runner, err := o.open(ctx, model)
	if err != nil {
		return err
	}
	defer runner.Close()
	outputs, err := o.timed(ctx, runner, inputs)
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

// claimModel refuses to save over the model or its weights.
func (o *runOptions) claimModel(model *onnx.Model) error {
	weights, _ := model.ExternalFiles() // opening the model reports any error
	for _, path := range append(weights, model.Path) {
		if err := o.checkOutput(path); err != nil {
			return err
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
		outputs, err := o.timed(ctx, runner, inputs)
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
