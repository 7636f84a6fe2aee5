package run

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/base/usage"
	"ortrun/internal/onnx"
	"ortrun/internal/run/arrays"
)

// gatherInputs turns --input, --fill and --dim into checked inputs.
func (j *Job) gatherInputs(ctx context.Context) ([]Input, error) {
	fill, err := j.parseFill()
	if err != nil {
		return nil, err
	}
	feed := NewFeed(j.Model)
	feed.Preprocessing = j.Preprocessing
	for _, arg := range j.Inputs {
		if err := j.feedOne(ctx, feed, arg); err != nil {
			return nil, err
		}
	}
	if j.ImageFlag != "" && !feed.HasImage {
		return nil, usage.Errorf("--%s is for an image file, and no --input is one", j.ImageFlag)
	}
	for _, warning := range feed.Warnings {
		j.Warn(warning)
	}
	if j.Fill != "" {
		if err := feed.Fill(fill); err != nil {
			return nil, usage.Mark(err)
		}
	}
	return usage.Checked(feed.Inputs())
}

func (j *Job) parseFill() (Fill, error) {
	fill := Fill{Random: j.Fill == "random", Seed: j.Seed, Dims: map[string]int{}}
	if j.Fill == "" && len(j.Dims) > 0 {
		return fill, usage.Errorf("--dim sets the size of the inputs that --fill generates, so it needs --fill")
	}
	if j.Fill != "" && !fill.Random {
		var err error
		fill.Value, err = strconv.ParseFloat(j.Fill, 64)
		if err != nil {
			return fill, usage.Errorf("--fill is %q; expected a number or random", j.Fill)
		}
	}
	for _, dim := range j.Dims {
		cut := strings.LastIndexByte(dim, '=')
		size, err := strconv.Atoi(strings.TrimSpace(dim[cut+1:]))
		if cut <= 0 || err != nil || size < 0 {
			return fill, usage.Errorf("--dim is %q; expected a name and a size, such as batch=4", dim)
		}
		fill.Dims[strings.TrimSpace(dim[:cut])] = size
	}
	return fill, nil
}

// feedOne handles one --input.
func (j *Job) feedOne(ctx context.Context, feed *Feed, arg string) error {
	name, ref := splitInput(j.Model, arg)
	inputs := j.Model.Inputs()
	if name == "" && len(inputs) == 1 && arrays.IsLiteral(ref) {
		name = inputs[0].Name // whose dtype the literal takes
	}
	if name == "" {
		names, values, err := j.Arrays.All(ctx, ref, 0)
		if err != nil {
			return err
		}
		return usage.Mark(feed.SetByName(names, values, inputOrigin(ref)))
	}
	declared, err := feed.Declared(name)
	if err != nil {
		return usage.Mark(err)
	}
	if declared.Kind == onnx.KindMap {
		value, err := ParseMap(ref, declared)
		if err == nil {
			err = feed.Set(name, value, "the literal")
		}
		return usage.Mark(err)
	}
	names, values, err := j.Arrays.All(ctx, ref, ElementsOf(declared))
	if err != nil {
		return err
	}
	i := slices.Index(names, name)
	if i >= 0 && declared.Kind != onnx.KindSequence {
		values = values[i : i+1]
	}
	return usage.Mark(feed.SetArrays(name, values, inputOrigin(ref)))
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
	path, _ := arrays.Split(arg)
	_, err := os.Stat(path)
	if err != nil && strings.IndexAny(arg, `["{`) != 0 {
		if name, ref, ok := strings.Cut(arg, "="); ok {
			return name, ref
		}
	}
	return "", arg
}

func inputOrigin(ref string) string {
	if arrays.IsLiteral(ref) {
		return "the literal"
	}
	return arrays.Name(ref)
}
