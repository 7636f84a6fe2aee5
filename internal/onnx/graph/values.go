package graph

import (
	"math"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
)

// This file computes the values that do not depend on a run: weights behind the nodes that
// convert or turn them, and the small tensors in which exporters do arithmetic on shapes.

const (
	maxSmall   = 64  // elements in a tensor whose values are worked out with its shape
	maxProduct = 64  // bytes in a size's symbols
	maxSteps   = 256 // nodes that one call of Values evaluates
)

func isSmall(shape Shape) bool {
	sizes, fixed := shape.Ints()
	return fixed && !slices.ContainsFunc(sizes, func(n int) bool { return n > maxSmall }) && shape.Count().factor <= maxSmall
}

// sizeHandles lets a tensor of int64 hold sizes that are not fixed, so that the code that moves
// weights about moves them too. The size at index i is stored as firstHandle + i.
type sizeHandles []Size

const firstHandle = math.MinInt64 / 2

func isHandle(v int64) bool { return v >= firstHandle && v < firstHandle/2 }

// withoutHandles returns a tensor from the file, or nil if one of its numbers looks like a handle.
func withoutHandles(t *tensor.Tensor) *tensor.Tensor {
	if slices.ContainsFunc(elements[int64](t), isHandle) {
		return nil
	}
	return t
}

func (h *sizeHandles) tensorOf(sizes []Size, shape []int) *tensor.Tensor {
	values := make([]int64, len(sizes))
	for i, size := range sizes {
		values[i] = int64(size.factor)
		if size.symbols != "" {
			values[i] = firstHandle + int64(len(*h))
			*h = append(*h, size)
		}
	}
	return orNil(tensor.From(values, shape...))
}

// sizesIn returns the elements of a tensor of integers, or nil for any other.
func (h *sizeHandles) sizesIn(t *tensor.Tensor) Shape {
	if t == nil || !slices.Contains([]tensor.DType{tensor.Int64, tensor.Int32, tensor.Bool}, t.DType()) {
		return nil
	}
	sizes := Shape{}
	for _, v := range elements[int64](t.Cast(tensor.Int64)) {
		if isHandle(v) {
			sizes = append(sizes, (*h)[v-firstHandle])
		} else {
			sizes = append(sizes, Fixed(int(v)))
		}
	}
	return sizes
}

func (f *inference) sizes(value string) Shape { return f.handles.sizesIn(f.facts[value].small) }

// elements returns those of a tensor of that type, or nil for any other.
func elements[T tensor.Element](t *tensor.Tensor) []T {
	if t == nil || t.Len() == 0 {
		return nil
	}
	values, _ := tensor.Data[T](t.Contiguous())
	return values
}

// orNil drops an error. A node that cannot be evaluated is left to ONNX Runtime, which reports its fault.
func orNil(t *tensor.Tensor, err error) *tensor.Tensor {
	if err != nil {
		return nil
	}
	return t
}

// evaluated adds to an output's facts what is known of its values.
func (c call) evaluated(known facts, rule operator) facts {
	shape, fixed := known.shape.Ints()
	if !fixed {
		return known
	}
	inputs := make([]*tensor.Tensor, len(c.Inputs))
	small := rule.values != nil && isSmall(known.shape)
	known.constant = rule.large
	for i, name := range c.Inputs {
		inputs[i] = c.facts[name].small
		small = small && (name == "" || inputs[i] != nil)
		known.constant = known.constant && (name == "" || c.facts[name].constant)
	}
	switch {
	case c.Op == "Shape":
		known.small = c.handles.tensorOf(c.measured(), shape)
	case small:
		known.small = rule.values(c, inputs, shape)
	default:
		return known
	}
	known.constant = known.small != nil && !slices.ContainsFunc(elements[int64](known.small), isHandle)
	return known
}

// IsConstant says whether [Index.Values] knows how to compute a value. It reads no weights.
func (x *Index) IsConstant(value string) bool { return x.inferred().facts[value].constant }

// Values returns the elements of a value that is the same in every run: a stored tensor, or one
// that follows from such tensors by conversions, changes of shape, or arithmetic on a few numbers.
// It returns nil for any other, and for one that cannot be read. The result is read-only, and need
// not be contiguous. Values may be called from several goroutines.
func (x *Index) Values(value string) *tensor.Tensor {
	steps := 0
	return x.inferred().values(value, &steps)
}

func (f *inference) values(value string, steps *int) *tensor.Tensor {
	known := f.facts[value]
	*steps++
	switch {
	case !known.constant || *steps > maxSteps:
		return nil
	case known.small != nil:
		return known.small
	case f.index.Constant(value) != nil:
		return orNil(f.index.Constant(value).Array())
	}
	n := f.index.Producer(value)
	inputs := make([]*tensor.Tensor, len(n.Inputs))
	for i, name := range n.Inputs {
		inputs[i] = f.values(name, steps)
		if inputs[i] == nil && name != "" {
			return nil
		}
	}
	shape, _ := known.shape.Ints()
	return operators[n.Op].values(call{f, n, slices.Index(n.Outputs, value)}, inputs, shape)
}

// Small is [Index.Values] for a value of a few dozen elements at most, and is nil for a larger one.
func (x *Index) Small(value string) *tensor.Tensor {
	if known := x.inferred().facts[value]; known.constant {
		return known.small
	}
	return nil
}

// Elements is [Index.Values] as a flat list. It is nil for a value of another type, or an empty one.
func Elements[T tensor.Element](x *Index, value string) []T { return elements[T](x.Values(value)) }

// Sizes returns the elements of a small tensor of integers that is computed from shapes and
// constants, or nil.
func (x *Index) Sizes(value string) Shape { return x.inferred().sizes(value) }

// Weights returns the constant by which a convolution or a matrix product multiplies its input,
// or "" if n is no such node, or if it has learned nothing.
func (x *Index) Weights(n *onnx.Node) string {
	if !Is(n, "Conv", "ConvTranspose", "Gemm", "MatMul") || !x.IsConstant(Input(n, 1)) {
		return ""
	}
	// YOLO's decoding takes the mean of a distribution with the weights 0, 1, 2 and so on.
	steps := elements[float32](x.inferred().facts[n.Inputs[1]].small)
	counts := steps != nil
	for i, step := range steps {
		counts = counts && step == float32(i)
	}
	if counts {
		return ""
	}
	return n.Inputs[1]
}

func reshapedValues(_ call, in []*tensor.Tensor, shape []int) *tensor.Tensor {
	return orNil(in[0].Reshape(shape...))
}

func transposedValues(c call, in []*tensor.Tensor, _ []int) *tensor.Tensor {
	return orNil(in[0].Permute(c.order()...))
}

func joinedValues(c call, in []*tensor.Tensor, _ []int) *tensor.Tensor {
	if slices.ContainsFunc(in, func(t *tensor.Tensor) bool { return t == nil || t.DType() != in[0].DType() }) {
		return nil
	}
	return orNil(tensor.Cat(int(c.Int("axis", 0)), in...))
}

// along returns the terms that index one axis, and leave those before it whole.
func along(axis int, term tensor.Term) []tensor.Term {
	whole := tensor.Slice{Start: tensor.Omitted, Stop: tensor.Omitted, Step: tensor.Omitted}
	return append(slices.Repeat([]tensor.Term{whole}, axis), term)
}

func cutValues(c call, in []*tensor.Tensor, shape []int) *tensor.Tensor {
	cuts, _ := c.cuts()
	t := in[0]
	for _, cut := range cuts {
		t = orNil(t.Index(along(cut.Axis, tensor.Slice{Start: cut.First, Stop: tensor.Omitted, Step: cut.Step})...))
		if t == nil {
			return nil
		}
		t = orNil(t.Narrow(cut.Axis, 0, shape[cut.Axis]))
		if t == nil {
			return nil
		}
	}
	return t
}

func gatheredValues(c call, in []*tensor.Tensor, shape []int) *tensor.Tensor {
	axis, _ := Axis(int(c.Int("axis", 0)), in[0].Rank())
	picked := orNil(in[0].Index(along(axis, in[1])...))
	if picked == nil {
		return nil
	}
	return orNil(picked.Reshape(shape...))
}

func expandedValues(c call, in []*tensor.Tensor, shape []int) *tensor.Tensor {
	from := in[0]
	if c.Op == "ConstantOfShape" {
		a := c.Attr("value")
		if a == nil || a.Tensor == nil || a.Tensor.Len() != 1 {
			return nil
		}
		from = withoutHandles(orNil(a.Tensor.Array()))
		if from == nil {
			return nil
		}
		from = orNil(from.Reshape())
	}
	return orNil(from.Broadcast(shape...))
}

func castValues(c call, in []*tensor.Tensor, _ []int) *tensor.Tensor {
	to, numeric := c.elem().DType()
	if in[0].DType() == tensor.Int64 && slices.ContainsFunc(elements[int64](in[0]), isHandle) {
		if to == tensor.Int64 || to == tensor.Int32 { // the handles stay in an int64
			return in[0]
		}
		return nil
	}
	if !numeric {
		return nil
	}
	return withoutHandles(in[0].Cast(to))
}

func dequantisedValues(c call, in []*tensor.Tensor, shape []int) *tensor.Tensor {
	axis, hasAxis := Axis(int(c.Int("axis", 1)), len(shape))
	if c.Int("block_size", 0) != 0 || len(in) < 2 || in[1] == nil || in[1].DType() != tensor.Float32 {
		return nil
	}
	// lined turns a scale or a zero point so that it lies along the axis.
	lined := func(t *tensor.Tensor) *tensor.Tensor {
		dims := slices.Repeat([]int{1}, len(shape))
		if hasAxis && t.Len() == shape[axis] {
			dims[axis] = t.Len()
		}
		return orNil(t.Cast(tensor.Float32).Reshape(dims...))
	}
	apply := func(op tensor.Op, a, b *tensor.Tensor) *tensor.Tensor {
		if a == nil || b == nil {
			return nil
		}
		return orNil(op.Apply(a, b))
	}
	values := in[0].Cast(tensor.Float32)
	if len(in) > 2 && in[2] != nil {
		values = apply(tensor.Sub, values, lined(in[2]))
	}
	return apply(tensor.Mul, values, lined(in[1]))
}
