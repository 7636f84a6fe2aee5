package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/usage"
	"ortrun/internal/model/checkpoint"
	"ortrun/internal/onnx"
	"ortrun/internal/run"
	"ortrun/internal/run/arrays"
)

type runOptions struct {
	run.Job
	session sessionFlags
	spec    specFlags

	outputs         []string
	output, against string
	json            bool
}

// preprocessingFlags are those of infer's flags that say how an image becomes a tensor.
var preprocessingFlags = []string{"imgsz", "resize", "scale", "mean", "std", "bgr", "family", "task"}

func newRun(a *app) *cobra.Command {
	var o runOptions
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
  ortrun run model.onnx --fill random --dim batch=4 --outputs features
  ortrun run model.onnx --test-data .`,
		Args: func(cmd *cobra.Command, args []string) error {
			err := arguments("MODEL")(cmd, args)
			if len(args) > 1 {
				return hint.With(err, "'ortrun infer -m MODEL photo.jpg' says what is in a picture; run gives raw arrays, and takes --input")
			}
			return err
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if i := slices.IndexFunc(preprocessingFlags, cmd.Flags().Changed); i >= 0 {
				o.ImageFlag = preprocessingFlags[i]
			}
			return o.run(cmd.Context(), a, args[0])
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVarP(&o.Inputs, "input", "i", nil, "feed `[NAME=]ARRAY` (repeatable)")
	flags.StringVar(&o.Fill, "fill", "", "generate the inputs that are not given: fill them with a `number`, or with random values for 'random'")
	flags.Uint64Var(&o.Seed, "seed", 0, "seed for --fill random")
	flags.StringSliceVar(&o.Dims, "dim", nil, "set the size of a dynamic dimension for --fill: `NAME=N` or INPUT:AXIS=N (default 1)")
	flags.StringSliceVar(&o.outputs, "outputs", nil, "return only these `tensors`, which may be intermediate ones")
	flags.DurationVar(&o.Timeout, "timeout", 0, "stop a run that takes longer than this `time`, such as 100ms")
	flags.StringVarP(&o.output, "output", "o", "", "save the outputs in this .npz `file`; - is stdout")
	flags.BoolVar(&o.json, "json", false, "print JSON")
	flags.BoolVar(&o.All, "all", false, "print every value, not only the first few; with --against, list every compared tensor")
	flags.StringVar(&o.Compare, "compare", "", "check the outputs against the arrays in this `file`")
	flags.StringVar(&o.against, "against", "", "check the outputs against those of this reference `model`, and find where the two start to differ")
	flags.StringVar(&o.TestData, "test-data", "", "run and check each test_data_set_N in this `folder`")
	flags.Float64Var(&o.Tolerance.Abs, "atol", 1e-5, "absolute tolerance of a check")
	flags.Float64Var(&o.Tolerance.Rel, "rtol", 1e-3, "relative tolerance of a check, for floats")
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
	a.addBackground(flags)
	checks := flagGroup{"Checks", []string{"test-data", "atol", "rtol"}}
	groupFlags(cmd, everyday("input", "fill", "dim", "outputs", "output", "compare", "against", "json"),
		checks, readingGroup, speedGroup)
	return cmd
}

func (o *runOptions) check(a *app) error {
	if err := o.spec.overrides.Check(); err != nil {
		return usagef("--%w", err)
	}
	for _, tolerance := range []float64{o.Tolerance.Abs, o.Tolerance.Rel} {
		if !(tolerance >= 0) || math.IsInf(tolerance, 0) {
			return usagef("a tolerance is %v; expected a finite number, 0 or more", tolerance)
		}
	}
	extension := strings.ToLower(filepath.Ext(o.output))
	switch {
	case o.Timeout < 0:
		return usagef("--timeout is %v; expected a positive time", o.Timeout)
	case o.output == "-" && (o.json || isTerminal(a.stdout)):
		return usagef("-o - writes a .npz file to stdout, so stdout must not be a terminal, and --json cannot be used")
	case extension != ".npz" && extension != "":
		return usagef("-o writes a .npz file, but %s has another extension", o.output)
	}
	return nil
}

func (o *runOptions) run(ctx context.Context, a *app, ref string) error {
	if err := o.check(a); err != nil {
		return err
	}
	if err := o.prepare(ctx, a, ref); err != nil {
		return err
	}
	report, err := o.Run(ctx)
	switch {
	case err != nil:
	case o.json:
		err = a.printJSON(report)
	case o.output == arrays.Stdout:
		err = report.WriteText(a.stderr)
	default:
		err = report.WriteText(a.stdout)
	}
	if err == nil && report.Mismatch != "" {
		return checkFailedf("%s", report.Mismatch)
	}
	return err
}

// prepare fills in the parts of the job that the flags only name.
func (o *runOptions) prepare(ctx context.Context, a *app, ref string) (err error) {
	o.Session, err = o.session.options()
	if err != nil {
		return err
	}
	o.Session.Spin = true
	if len(o.outputs) > 0 {
		o.Session.Outputs = o.outputs
	}
	o.Preprocessing = o.spec.overrides
	o.Model, o.Preprocessing.Catalogue, err = o.openModel(ctx, a, ref)
	if err == nil && o.against != "" {
		o.Reference, _, err = o.openModel(ctx, a, o.against)
	}
	o.Arrays = a.arrayReader(o.output)
	o.Start = func(ctx context.Context) error { return a.startRuntimeFor(ctx, o.Session.Device) }
	o.Save = func(outputs []run.Output) error { return o.save(a, outputs) }
	o.Warn = func(warning string) { a.notef("warning: %s", warning) }
	return err
}

// openModel also returns what the catalogue says of the model.
func (o *runOptions) openModel(ctx context.Context, a *app, ref string) (*onnx.Model, []byte, error) {
	file, err := a.hubClient().Resolve(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	model, err := file.Open(checkpoint.Options{})
	if err != nil {
		return nil, nil, err
	}
	err = run.CheckOutputs(model, o.outputs)
	if err != nil && ref == o.against {
		err = fmt.Errorf("%s: %w", ref, err)
	}
	return model, file.Spec, usage.Mark(err)
}

func (o *runOptions) save(a *app, outputs []run.Output) error {
	write := func(w io.Writer) error { return run.WriteArchive(w, outputs) }
	switch o.output {
	case "":
		return nil
	case arrays.Stdout:
		return write(a.stdout)
	}
	return a.guard.Write(o.output, write)
}
