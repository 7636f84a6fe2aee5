package run

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/jsonread"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
	"ortrun/internal/tensor/npy"
)

// maxFill is the most elements that are generated for one input.
const maxFill = 1 << 29

// Fill says how to generate the inputs that were not given.
type Fill struct {
	Random bool
	Seed   uint64  // if Random
	Value  float64 // if not

	// Dims sizes dynamic dimensions, by their name or as "INPUT:AXIS".
	Dims map[string]int
}

// Fill generates every input that is still missing. A dynamic dimension takes its
// size from fill.Dims, or from a given input with a dimension of the same name.
// Failing those, an image gets the size that infer would use, and the rest are 1.
func (f *Feed) Fill(fill Fill) error {
	sizes, err := f.knownSizes(fill.Dims)
	if err != nil {
		return err
	}
	origin := "filled with " + strconv.FormatFloat(fill.Value, 'g', -1, 64)
	if fill.Random {
		origin = "random"
	}
	missing := f.missing()
	// Images go first, so that a mask whose dimensions have the same names follows.
	for _, input := range missing {
		if shape, ok := family.FreeImageShape(f.model, input); ok {
			for axis, size := range shape {
				key := dimKey(input, axis)
				if !has(sizes, key) {
					sizes[key] = size
				}
			}
		}
	}
	for _, input := range missing {
		value, err := fill.value(input, sizes)
		if err != nil {
			return hint.With(fmt.Errorf("cannot fill the input %q %s: %w", input.Name, input.Type, err),
				"give it with --input %s=...", input.Name)
		}
		f.given[input.Name] = Input{input.Name, value, origin}
	}
	return nil
}

func has(sizes map[string]int, key string) bool {
	_, ok := sizes[key]
	return ok
}

func axisKey(input *onnx.ValueInfo, axis int) string { return input.Name + ":" + strconv.Itoa(axis) }

// dimKey is the name of a dimension, or else its place.
func dimKey(input *onnx.ValueInfo, axis int) string {
	shape := input.Type.Shape
	if axis < len(shape) && shape[axis].Name != "" {
		return shape[axis].Name
	}
	return axisKey(input, axis)
}

// knownSizes checks dims, and adds the sizes that the given inputs settle.
func (f *Feed) knownSizes(dims map[string]int) (map[string]int, error) {
	sizes, unused := map[string]int{}, maps.Clone(dims)
	var dynamic []string
	for _, input := range f.model.Inputs() {
		for axis, dim := range input.Type.Shape {
			if dim.Size >= 0 {
				continue
			}
			key, given := dimKey(input, axis), f.given[input.Name]
			if !slices.Contains(dynamic, key) {
				dynamic = append(dynamic, key)
			}
			delete(unused, key)
			delete(unused, axisKey(input, axis))
			if given.Value == nil {
				continue
			}
			size := given.Value.Shape[axis]
			if asked, ok := sizeIn(dims, input, axis); ok && asked != size {
				return nil, fmt.Errorf("--dim makes %s %d, and %s makes it %d", key, asked, given.Origin, size)
			}
			sizes[key] = size
		}
	}
	if len(unused) > 0 {
		name := slices.Min(slices.Collect(maps.Keys(unused)))
		if dynamic == nil {
			return nil, fmt.Errorf("there is no dynamic dimension %q: the model's inputs are all fixed", name)
		}
		return nil, fmt.Errorf("there is no dynamic dimension %q; the model has %s", name, npy.List(dynamic))
	}
	maps.Copy(sizes, dims)
	return sizes, nil
}

func sizeIn(sizes map[string]int, input *onnx.ValueInfo, axis int) (int, bool) {
	if size, ok := sizes[axisKey(input, axis)]; ok {
		return size, true
	}
	size, ok := sizes[dimKey(input, axis)]
	return size, ok
}

func (fill Fill) value(input *onnx.ValueInfo, sizes map[string]int) (*onnx.Value, error) {
	t := input.Type
	switch {
	case t.Kind == onnx.KindSequence && t.Inner != nil:
		item, err := fill.value(&onnx.ValueInfo{Name: input.Name, Type: *t.Inner}, sizes)
		return &onnx.Value{Kind: onnx.KindSequence, Items: []*onnx.Value{item}}, err
	case t.Kind != onnx.KindTensor:
		return nil, errors.New("only tensors and sequences of them can be generated")
	case t.Shape == nil:
		return nil, errors.New("the model does not state its rank")
	}
	shape, _ := input.Type.Sizes()
	for axis := range shape {
		size, ok := sizeIn(sizes, input, axis)
		if shape[axis] < 0 && ok {
			shape[axis] = size
		} else if shape[axis] < 0 {
			shape[axis] = 1
		}
	}
	n, err := tensor.ByteSize(tensor.Uint8, shape...)
	if err != nil || n > maxFill {
		return nil, fmt.Errorf("%s is above the limit of %d elements", tensor.FormatShape(shape), maxFill)
	}
	if input.Type.Elem == onnx.String {
		text := strconv.FormatFloat(fill.Value, 'g', -1, 64)
		return FromArray(npy.Array{Strings: npy.Strings{Values: slices.Repeat([]string{text}, n), Shape: shape}}), nil
	}
	dtype, ok := input.Type.Elem.DType()
	if !ok {
		return nil, fmt.Errorf("ortrun cannot generate values of the type %s", input.Type.Elem)
	}
	array, err := tensor.New(dtype, shape...)
	if err == nil && fill.Random {
		err = fill.random(array, input.Name)
	} else if err == nil {
		err = fill.constant(array)
	}
	if err != nil {
		return nil, err
	}
	return onnx.ValueOf(array), nil
}

// constant drops the fraction for integers, so that one value suits any model.
func (fill Fill) constant(array *tensor.Tensor) error {
	text := strconv.FormatFloat(fill.Value, 'g', -1, 64)
	dtype := array.DType()
	if dtype == tensor.Bool {
		text = strconv.FormatBool(fill.Value != 0)
	} else if !dtype.IsFloat() {
		text = strconv.FormatFloat(math.Trunc(fill.Value)+0, 'f', 0, 64) // adding 0 turns -0 into 0
	}
	one, err := tensor.Parse(array.DType(), []string{text})
	if err != nil {
		return err
	}
	return array.CopyFrom(one)
}

// random gives floats from 0 up to 1, and uint8 any pixel value. Other integers
// are 0 or 1, which is safe for an index or a mask. An input's numbers depend on
// the seed and its own name alone.
func (fill Fill) random(array *tensor.Tensor, name string) error {
	source := rand.NewChaCha8(sha256.Sum256(fmt.Appendf(nil, "%d %s", fill.Seed, name)))
	values := make([]float32, array.Len())
	for i := range values {
		bits := source.Uint64()
		switch {
		case array.DType().IsFloat():
			values[i] = float32(bits>>40) / (1 << 24)
		case array.DType() == tensor.Uint8:
			values[i] = float32(bits >> 56)
		default:
			values[i] = float32(bits >> 63)
		}
	}
	drawn, err := tensor.From(values, array.Shape()...)
	if err != nil {
		return err
	}
	return array.CopyFrom(drawn)
}

// ParseMap reads a JSON object as a value of a map type, such as the input of
// scikit-learn's DictVectorizer.
func ParseMap(literal string, declared onnx.Type) (*onnx.Value, error) {
	var object map[string]jsontext.Value
	if err := jsonread.Unmarshal([]byte(literal), &object); err != nil || len(object) == 0 {
		return nil, fmt.Errorf(`%.40s is not a %s; expected a JSON object such as {"a":1.5}`, literal, declared)
	}
	keys := slices.Sorted(maps.Keys(object))
	var texts []string
	for _, key := range keys {
		texts = append(texts, string(object[key]))
	}
	values, err := npy.ParseLiteral("["+strings.Join(texts, ",")+"]", ElementsOf(declared))
	if err != nil {
		return nil, fmt.Errorf("the values of a %s: %w", declared, err)
	}
	keyArray := npy.Array{Strings: npy.Strings{Values: keys, Shape: []int{len(keys)}}}
	if dtype, numeric := declared.Elem.DType(); numeric {
		keyArray.Tensor, err = tensor.Parse(dtype, keys, len(keys))
		if err != nil {
			return nil, fmt.Errorf("the keys of a %s: %w", declared, err)
		}
	}
	v := &onnx.Value{Kind: onnx.KindMap, Items: []*onnx.Value{FromArray(keyArray), FromArray(values)}}
	if len(v.Items[1].Shape) != 1 {
		return nil, fmt.Errorf("the values of a %s cannot be lists", declared)
	}
	return v, nil
}
