package cli

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/onnx"
	"ortrun/internal/run"
	"ortrun/internal/tensor"
	"ortrun/internal/tensor/npy"
)

// preprocessingFlags are those of infer's flags that say how an image becomes a tensor.
var preprocessingFlags = []string{"imgsz", "resize", "scale", "mean", "std", "bgr", "family", "task"}

// gatherInputs turns --input, --fill and --dim into checked inputs.
func (o *runOptions) gatherInputs(model *onnx.Model) ([]run.Input, error) {
	fill, err := o.parseFill()
	if err != nil {
		return nil, err
	}
	feed := run.NewFeed(model)
	feed.Preprocessing = o.spec.overrides
	for _, arg := range o.inputs {
		if err := o.feedOne(feed, model, arg); err != nil {
			return nil, err
		}
	}
	for _, name := range preprocessingFlags {
		if o.cmd.Flags().Changed(name) && !feed.HasImage {
			return nil, usagef("--%s is for an image file, and no --input is one", name)
		}
	}
	for _, warning := range feed.Warnings {
		o.notef("warning: %s", warning)
	}
	if o.fill != "" {
		if err := feed.Fill(fill); err != nil {
			return nil, usageError{err}
		}
	}
	return asUsage(feed.Inputs())
}

func (o *runOptions) parseFill() (run.Fill, error) {
	fill := run.Fill{Random: o.fill == "random", Seed: o.seed, Dims: map[string]int{}}
	if o.fill == "" && len(o.dims) > 0 {
		return fill, usagef("--dim sets the size of the inputs that --fill generates, so it needs --fill")
	}
	if o.fill != "" && !fill.Random {
		var err error
		fill.Value, err = strconv.ParseFloat(o.fill, 64)
		if err != nil {
			return fill, usagef("--fill is %q; expected a number or random", o.fill)
		}
	}
	for _, dim := range o.dims {
		cut := strings.LastIndexByte(dim, '=')
		size, err := strconv.Atoi(strings.TrimSpace(dim[cut+1:]))
		if cut <= 0 || err != nil || size < 0 {
			return fill, usagef("--dim is %q; expected a name and a size, such as batch=4", dim)
		}
		fill.Dims[strings.TrimSpace(dim[:cut])] = size
	}
	return fill, nil
}

// feedOne handles one --input.
func (o *runOptions) feedOne(feed *run.Feed, model *onnx.Model, arg string) error {
	name, ref := splitInput(model, arg)
	inputs := model.Inputs()
	if name == "" && len(inputs) == 1 && isArrayLiteral(ref) {
		name = inputs[0].Name // whose dtype the literal takes
	}
	if name == "" {
		names, arrays, err := o.arrays(ref, 0)
		if err != nil {
			return err
		}
		return asInputError(feed.SetByName(names, arrays, inputOrigin(ref)))
	}
	declared, err := feed.Declared(name)
	if err != nil {
		return usageError{err}
	}
	if declared.Kind == onnx.KindMap {
		value, err := run.ParseMap(ref, declared)
		if err == nil {
			err = feed.Set(name, value, "the literal")
		}
		return asInputError(err)
	}
	names, arrays, err := o.arrays(ref, run.ElementsOf(declared))
	if err != nil {
		return err
	}
	i := slices.Index(names, name)
	if i >= 0 && declared.Kind != onnx.KindSequence {
		arrays = arrays[i : i+1]
	}
	return asInputError(feed.SetArrays(name, arrays, inputOrigin(ref)))
}

// asInputError marks an error, or nil, as bad usage.
func asInputError(err error) error {
	_, err = asUsage(0, err)
	return err
}

// splitInput splits NAME=ARRAY. Either may itself hold an =, and NAME may be absent.
func splitInput(model *onnx.Model, arg string) (name, ref string) {
	for _, input := range model.Graph.Inputs {
		if strings.HasPrefix(arg, input.Name+"=") && len(input.Name) > len(name) {
			name = input.Name
		}
	}
	if name != "" {
		return name, arg[len(name)+1:]
	}
	path, _ := arrayFile(arg)
	_, err := os.Stat(path)
	if err != nil && strings.IndexAny(arg, `["{`) != 0 {
		if name, ref, ok := strings.Cut(arg, "="); ok {
			return name, ref
		}
	}
	return "", arg
}

func inputOrigin(ref string) string {
	if isArrayLiteral(ref) {
		return "the literal"
	}
	return arraySource(ref)
}

// arrays reads what ref stands for. The numbers of a literal get dtype literal.
func (o *runOptions) arrays(ref string, literal tensor.DType) ([]string, []npy.Array, error) {
	if isArrayLiteral(ref) {
		array, err := o.readArray(ref, literal)
		return []string{""}, []npy.Array{array}, err
	}
	if err := o.checkOutput(ref); err != nil {
		return nil, nil, err
	}
	return o.readArrays(ref)
}
