package family

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
)

// Constant is the value of an input that is the same in every run. In JSON it is a
// number, which fills the input, or lists of numbers with a level for each axis.
type Constant struct{ *tensor.Tensor }

// UnmarshalJSON reads a number, a boolean, or lists of those.
func (c *Constant) UnmarshalJSON(data []byte) (err error) {
	var top any
	if err := json.Unmarshal(data, &top); err != nil {
		return err
	}
	misshapen := errors.New("an input's value must be a number, or lists of numbers that are equally long")
	var shape []int
	level := []any{top}
	for first, nested := top.([]any); nested; first, nested = level[0].([]any) {
		shape = append(shape, len(first))
		var inner []any
		for _, item := range level {
			items, _ := item.([]any)
			if len(items) != len(first) || len(items) == 0 {
				return misshapen
			}
			inner = append(inner, items...)
		}
		level = inner
	}
	values := make([]float64, len(level))
	for i, item := range level {
		switch item := item.(type) {
		case float64:
			values[i] = item
		case bool:
			values[i] = map[bool]float64{true: 1}[item]
		default:
			return misshapen
		}
	}
	c.Tensor, err = tensor.From(values, shape...)
	return err
}

// MarshalJSON writes a list for each axis.
func (c Constant) MarshalJSON() ([]byte, error) {
	values, _ := tensor.Data[float64](c.Cast(tensor.Float64).Contiguous()) // it is of that type
	var level []any
	for _, v := range values {
		level = append(level, v)
	}
	for _, size := range slices.Backward(c.Shape()) {
		var lists []any
		for items := range slices.Chunk(level, max(size, 1)) {
			lists = append(lists, items)
		}
		level = lists
	}
	if len(level) != 1 {
		return nil, errors.New("an input's value is empty")
	}
	return json.Marshal(level[0])
}

// String gives a short value as JSON, and a long one by its hash.
func (c Constant) String() string {
	data, _ := c.MarshalJSON() // a value that JSON cannot hold prints as nothing
	if len(data) > 64 {
		return fmt.Sprintf("%s sha256:%x", tensor.FormatShape(c.Shape()), sha256.Sum256(data))
	}
	return string(data)
}

// fix gives an input its constant value. The value is broadcast, and a free axis that it does not have is 1.
func (r *resolver) fix(input *Input, info *onnx.ValueInfo, value Constant) (err error) {
	shape, given := slices.Clone(input.Shape), value.Shape()
	if shape == nil {
		shape = given
	}
	for axis, size := range shape {
		if own := axis - len(shape) + len(given); size < 0 && own >= 0 {
			shape[axis] = given[own]
		} else if size < 0 {
			shape[axis] = 1
		}
	}
	input.Role = Fixed
	input.Value, err = spread(value.Tensor, input.DType, shape)
	if err != nil {
		return fmt.Errorf("%s gives a value of shape %s for the input %s %s: %w", r.origins["inputs"].Source, tensor.FormatShape(given), info.Name, info.Type, err)
	}
	// An input whose first axis is that of the batch has a value for one image.
	sharesBatch := func(other *onnx.ValueInfo) bool {
		_, isImage := asImage(other)
		return isImage && input.Shape[0] < 0 && other.Type.Shape[0] == info.Type.Shape[0]
	}
	if len(input.Shape) > 0 && slices.ContainsFunc(r.file.Inputs(), sharesBatch) {
		r.MaxBatch = 1
	}
	return nil
}

// constants returns the values of the Fixed inputs, or nil.
func (s *Spec) constants() (values map[string]Constant) {
	for _, in := range s.Inputs {
		if in.Role != Fixed {
			continue
		}
		if values == nil {
			values = map[string]Constant{}
		}
		values[in.Name] = Constant{in.Value}
	}
	return values
}
