package trace

import (
	"math"
	"slices"
	"strings"

	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
)

// Tensor stands for one value of the graph.
type Tensor struct {
	Shape      []int // nil if the tensor is lost
	Varies     bool  // it depends on the picture
	Chosen     bool  // since the last layers, the graph has chosen rows by their values
	Suppressed bool  // and an NMS took part in that

	tracer   *tracer
	element  func(i int) Term
	length   int
	whole    bool   // its type is an integer
	isStored bool   // it is a constant in the file
	learned  bool   // it depends on a layer
	isScale  bool   // it is the scale of dynamic quantisation, which only undoes a rounding
	layer    *Layer // of which it is still the plain output, and so takes a bias or a scale into that

	lastIndex int // plus one; x * x would otherwise double the work
	last      Term
}

// Lost says whether nothing is known of the tensor.
func (x *Tensor) Lost() bool { return x.Shape == nil }

// Len returns the number of elements.
func (x *Tensor) Len() int { return x.length }

// At returns an element, by its place in row-major order.
func (x *Tensor) At(i int) Term {
	t := x.tracer
	if i < 0 || i >= x.length || t.work > maxWork || t.depth > maxDepth {
		return unknown(i)
	}
	if x.lastIndex != i+1 {
		t.work++
		t.depth++
		x.last = x.element(i)
		x.lastIndex = i + 1
		t.depth--
	}
	return x.last
}

// tensor returns a new tensor, or nil if the shape is impossible.
func (t *tracer) tensor(shape []int, element func(int) Term) *Tensor {
	length := product(shape)
	if shape == nil || length < 0 || len(shape) > maxRank {
		return nil
	}
	return &Tensor{Shape: shape, tracer: t, element: element, length: length}
}

// view returns a tensor whose element i is x's element source(i).
func (x *Tensor) view(shape []int, source func(i int) int) *Tensor {
	return x.tracer.tensor(shape, func(i int) Term { return x.At(source(i)) }).ofWhole(x.whole)
}

// strided returns a view in which a step along each axis moves by a step in x.
func (x *Tensor) strided(shape, steps []int, first int) *Tensor {
	return x.view(shape, func(i int) int {
		at := first
		for axis, size := range slices.Backward(shape) {
			at += i % size * steps[axis]
			i /= size
		}
		return at
	})
}

// ofWhole sets the type of a new tensor, which may be nil.
func (x *Tensor) ofWhole(whole bool) *Tensor {
	if x != nil {
		x.whole = whole
	}
	return x
}

func orLost(x *Tensor) *Tensor {
	if x == nil {
		return &Tensor{}
	}
	return x
}

// stored returns a constant, which is read from the file when its first element is needed.
func (t *tracer) stored(constant *onnx.Tensor) *Tensor {
	if constant == nil {
		return &Tensor{}
	}
	var get func(int) float64
	x := orLost(t.tensor(append([]int{}, constant.Dims...), func(i int) Term {
		if get == nil {
			get = reader(constant)
		}
		return Term{Offset: get(i)}
	}))
	x.whole = isWhole(constant.Elem)
	x.isStored = true
	return x
}

// reader returns a function that gives a constant's elements, or NaN if they cannot be read.
func reader(constant *onnx.Tensor) func(int) float64 {
	array, err := constant.Array()
	if err != nil {
		return func(int) float64 { return math.NaN() }
	}
	if floats, err := tensor.Data[float32](array); err == nil {
		return func(i int) float64 { return float64(floats[i]) }
	}
	doubles, _ := tensor.Data[float64](array.Cast(tensor.Float64)) // a cast is contiguous
	return func(i int) float64 { return doubles[i] }
}

func isWhole(elem onnx.ElemType) bool {
	dtype, numeric := elem.DType()
	return numeric && !dtype.IsFloat()
}

// list returns a tensor of whole numbers.
func (t *tracer) list(shape []int, values ...int) *Tensor {
	return t.tensor(shape, func(i int) Term { return Term{Offset: float64(values[i])} }).ofWhole(true)
}

// Number returns an element that is a number, or else NaN.
func (x *Tensor) Number(i int) float64 {
	if term := x.At(i); term.IsNumber() {
		return term.Offset
	}
	return math.NaN()
}

// index returns an element as an index along an axis of that size. It is very negative if it is none.
func (x *Tensor) index(i, size int) int {
	at := x.Number(i)
	if !(at >= float64(-size) && at < float64(size)) {
		return -maxElements
	}
	return (int(at) + size) % size
}

// ints returns a short list of whole numbers, or nil if one of them is unknown.
func (x *Tensor) ints() []int {
	if x.Lost() || x.length > maxList {
		return nil
	}
	values := make([]int, x.length)
	for i := range values {
		v := x.Number(i)
		if math.IsNaN(v) {
			return nil
		}
		values[i] = int(max(min(v, maxElements), -maxElements))
	}
	return values
}

// setting returns a list that older opsets give as an attribute, and newer ones as an
// input. It is empty if neither is given, and nil if its content is unknown.
func (c call) setting(attribute string, input int) []int {
	if c.has(input) {
		return c.in(input).ints()
	}
	return c.attribute(attribute)
}

func (c call) attribute(name string) []int {
	values := []int{}
	for _, v := range c.Ints(name) {
		values = append(values, int(max(min(v, maxElements), -maxElements)))
	}
	return values
}

func (c call) text(attribute string) string {
	if a := c.Attr(attribute); a != nil {
		return a.String
	}
	return ""
}

// axisOf counts an axis from the front. ok is false if there is no such axis.
func axisOf(axis, rank int) (_ int, ok bool) {
	if axis < 0 {
		axis += rank
	}
	return axis, axis >= 0 && axis < rank
}

// axis returns the node's attribute "axis" for its first input.
func (c call) axis(usual int64) (int, bool) {
	return axisOf(int(c.Int("axis", usual)), len(c.in(0).Shape))
}

// product returns the number of elements of a shape, or -1 if that is absurd.
func product(shape []int) int {
	count := 1
	for _, size := range shape {
		if size < 0 || size > 0 && count > maxElements/size {
			return -1
		}
		count *= size
	}
	return count
}

// stepsOf returns how many elements lie between neighbours along each axis.
func stepsOf(shape []int) []int {
	steps := make([]int, len(shape))
	step := 1
	for axis, size := range slices.Backward(shape) {
		steps[axis] = step
		step *= size
	}
	return steps
}

// with returns a shape with another size along one axis.
func with(shape []int, axis, size int) []int {
	shape = slices.Clone(shape)
	shape[axis] = size
	return shape
}

// operands returns the node's inputs, with those of a quantised operator dequantised.
func (c call) operands() []*Tensor {
	switch {
	case c.Op == "QLinearConv", c.Op == "QLinearMatMul", c.Op == "QGemm":
		return []*Tensor{c.in(0), c.dequantise(3)}
	case c.Op == "QLinearAdd", c.Op == "QLinearMul":
		return []*Tensor{c.dequantise(0), c.dequantise(3)}
	case c.Op == "QLinearConcat":
		var pieces []*Tensor
		for i := 2; i < len(c.inputs); i += 3 {
			pieces = append(pieces, c.dequantise(i))
		}
		return pieces
	case strings.HasPrefix(c.Op, "QLinear"):
		return []*Tensor{c.in(0)}
	case strings.HasSuffix(c.Op, "Integer"):
		return []*Tensor{c.in(0), c.rescaled(c.in(1), c.list([]int{}, 1), c.in(3))}
	}
	return c.inputs
}

// dequantise applies to an input the scale and the zero point that follow it. A trace
// takes no notice of QuantizeLinear, so only stored integers change.
func (c call) dequantise(input int) *Tensor {
	x := c.in(input)
	if x.Varies || !x.whole {
		return x
	}
	return c.rescaled(x, c.in(input+1), c.in(input+2))
}

// rescaled returns (x - zero) * scale, of which there may be one for each filter.
func (c call) rescaled(x, scale, zero *Tensor) *Tensor {
	return orLost(c.tensor(x.Shape, func(i int) Term {
		own := func(of *Tensor) float64 { return of.Number(i / max(x.length/max(of.length, 1), 1)) }
		value := x.Number(i)
		if !zero.Lost() {
			value -= own(zero)
		}
		return Term{Offset: value * own(scale)}
	}))
}
