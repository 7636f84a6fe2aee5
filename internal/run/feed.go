// Package run is the logic of `ortrun run`: it gathers any model's inputs, picks
// its outputs, and compares them with the values that were expected.
package run

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
	"ortrun/internal/tensor/npy"
)

// Input is a value for one of a model's inputs.
type Input struct {
	Name   string
	Value  *onnx.Value // nil for an optional input that is left out
	Origin string      // such as "x.npy" or "filled with 0.5"
}

// Feed gathers the inputs of one run, and checks each against the model.
type Feed struct {
	// Preprocessing overrides how an image file becomes a tensor.
	Preprocessing family.Overrides
	// HasImage says whether an image file was fed, and Warnings what was assumed about it.
	HasImage bool
	Warnings []string

	model *onnx.Model
	given map[string]Input
}

// NewFeed returns a feed with nothing in it.
func NewFeed(m *onnx.Model) *Feed { return &Feed{model: m, given: map[string]Input{}} }

// Declared returns the type of an input, less any optional around it. The
// initializers that a graph lists among its inputs count, as they may be overridden.
func (f *Feed) Declared(name string) (onnx.Type, error) {
	input := find(f.model.Graph.Inputs, name)
	if input != nil {
		return content(input.Type), nil
	}
	return onnx.Type{}, fmt.Errorf("the model has no input %q; %s", name, expected(f.model.Inputs()))
}

// Set gives an input its value.
func (f *Feed) Set(name string, value *onnx.Value, origin string) error {
	declared, err := f.Declared(name)
	if err != nil {
		return err
	}
	if earlier, ok := f.given[name]; ok {
		return fmt.Errorf("the input %q is given twice, by %s and by %s", name, earlier.Origin, origin)
	}
	if value != nil && !fits(value, declared) {
		err := fmt.Errorf("the input %q must be %s, and %s is %s", name, declared, origin, value)
		if _, numeric := declared.Elem.DType(); numeric && declared.Kind == onnx.KindTensor && value.Data != nil && value.Elem != declared.Elem {
			err = hint.With(err, "convert it with 'ortrun tensor cast FILE %s -o OUT.npy'", declared.Elem)
		}
		return err
	}
	f.given[name] = Input{name, value, origin}
	return nil
}

// SetArrays gives an input an array or, if it is a sequence, adds arrays to it.
func (f *Feed) SetArrays(name string, arrays []npy.Array, origin string) error {
	declared, err := f.Declared(name)
	if err != nil {
		return err
	}
	if declared.Kind != onnx.KindSequence {
		if len(arrays) != 1 {
			return fmt.Errorf("the input %q takes one array, and %s holds %d", name, origin, len(arrays))
		}
		if arrays[0].Image {
			return f.setImage(name, declared, arrays[0].Tensor, origin)
		}
		return f.Set(name, FromArray(arrays[0]), origin)
	}
	sequence := &onnx.Value{Kind: onnx.KindSequence}
	if earlier, ok := f.given[name]; ok {
		sequence, origin = earlier.Value, earlier.Origin+", "+origin
		delete(f.given, name)
	}
	for _, array := range arrays {
		sequence.Items = append(sequence.Items, FromArray(array))
	}
	return f.Set(name, sequence, origin)
}

// SetByName feeds each array to the input of its name. Arrays named after
// outputs are ignored, so that one file can hold both.
func (f *Feed) SetByName(names []string, arrays []npy.Array, origin string) error {
	candidates := imageInputs(f.model)
	if len(arrays) == 1 && arrays[0].Image && len(candidates) == 1 {
		return f.SetArrays(candidates[0], arrays, origin)
	}
	inputs, fed := f.model.Inputs(), false
	for i, name := range matchNames(names, namesOf(inputs)) {
		if find(f.model.Graph.Inputs, name) == nil && find(f.model.Graph.Outputs, name) != nil {
			continue
		}
		if name == "" {
			err := fmt.Errorf("%s does not say which input it is for; %s", origin, expected(inputs))
			return hint.With(err, "write --input NAME=%s", origin)
		}
		if err := f.SetArrays(name, arrays[i:i+1], origin); err != nil {
			return err
		}
		fed = true
	}
	if !fed {
		return fmt.Errorf("%s holds none of the model's inputs; %s", origin, expected(inputs))
	}
	return nil
}

// matchNames returns the target of each array in a file. That is its name, unless
// there is only one of each, or numpy.savez numbered them.
func matchNames(names, targets []string) []string {
	if len(names) == 1 && len(targets) == 1 {
		return targets
	}
	for i, name := range names {
		if name != "arr_"+strconv.Itoa(i) || i >= len(targets) || slices.Contains(targets, name) {
			return names
		}
	}
	return targets[:len(names)]
}

// Inputs returns what has been given, in the model's order, or says what is missing.
func (f *Feed) Inputs() ([]Input, error) {
	missing := f.missing()
	if len(missing) > 0 {
		err := fmt.Errorf("no value is given for the input %s", describe(missing))
		return nil, hint.With(err, "give --input %s=FILE.npy, or generate it with --fill 0.5 or --fill random",
			missing[0].Name)
	}
	var inputs []Input
	for _, declared := range f.model.Graph.Inputs {
		if input, ok := f.given[declared.Name]; ok {
			inputs = append(inputs, input)
		}
	}
	return inputs, nil
}

func (f *Feed) missing() []*onnx.ValueInfo {
	return slices.DeleteFunc(f.model.Inputs(), func(input *onnx.ValueInfo) bool {
		_, given := f.given[input.Name]
		return given || input.Type.Kind == onnx.KindOptional
	})
}

// fits says whether a value has a declared type.
func fits(v *onnx.Value, declared onnx.Type) bool {
	declared = content(declared)
	switch {
	case declared.Kind == onnx.KindUnknown:
		return true
	case v == nil || v.Kind != declared.Kind:
		return false
	case v.Kind == onnx.KindMap:
		return v.Items[0].Elem == declared.Elem && (declared.Inner == nil || v.Items[1].Elem == declared.Inner.Elem)
	case v.Kind == onnx.KindSequence: // ONNX Runtime does not mind the items' shapes
		return declared.Inner == nil || !slices.ContainsFunc(v.Items, func(item *onnx.Value) bool {
			return item == nil || item.Kind != declared.Inner.Kind || item.Kind == onnx.KindTensor && item.Elem != declared.Inner.Elem
		})
	}
	return v.Elem == declared.Elem && (declared.Shape == nil ||
		slices.EqualFunc(v.Shape, declared.Shape, func(size int, dim onnx.Dim) bool { return dim.Size < 0 || dim.Size == size }))
}

// content unwraps an optional.
func content(t onnx.Type) onnx.Type {
	if t.Kind == onnx.KindOptional && t.Inner != nil {
		return *t.Inner
	}
	return t
}

// ElementsOf returns the dtype of the numbers in a value of type t, or 0.
func ElementsOf(t onnx.Type) tensor.DType {
	dtype, _ := t.Innermost().Elem.DType()
	return dtype
}

// FromArray returns the value that shares an array's numbers or strings.
func FromArray(array npy.Array) *onnx.Value {
	if array.Tensor != nil {
		return onnx.ValueOf(array.Tensor)
	}
	return &onnx.Value{Kind: onnx.KindTensor, Elem: onnx.String, Shape: array.Strings.Shape, Strings: array.Strings.Values}
}

// ToArray is the inverse of [FromArray].
func ToArray(v *onnx.Value) (array npy.Array, err error) {
	if v != nil && v.Elem == onnx.String {
		return npy.Array{Strings: npy.Strings{Values: v.Strings, Shape: v.Shape}}, nil
	}
	array.Tensor, err = v.Array()
	return array, err
}

func find(values []*onnx.ValueInfo, name string) *onnx.ValueInfo {
	i := slices.IndexFunc(values, func(v *onnx.ValueInfo) bool { return v.Name == name })
	if i >= 0 {
		return values[i]
	}
	return nil
}

func namesOf(values []*onnx.ValueInfo) []string {
	names := make([]string, len(values))
	for i, v := range values {
		names[i] = v.Name
	}
	return names
}

// describe lists the first few values with their types.
func describe(values []*onnx.ValueInfo) string {
	const most = 6
	var parts []string
	for _, v := range values[:min(most, len(values))] {
		parts = append(parts, fmt.Sprintf("%q %s", v.Name, v.Type))
	}
	if len(values) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(values)-most))
	}
	return strings.Join(parts, ", ")
}

func expected(inputs []*onnx.ValueInfo) string {
	if len(inputs) == 0 {
		return "it takes none"
	}
	return "it takes " + describe(inputs)
}
