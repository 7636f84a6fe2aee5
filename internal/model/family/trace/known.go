package trace

import (
	"math"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
)

// known describes a tensor that is the same for every picture: a stored constant,
// a shape, or a grid that is computed from shapes.
type known struct {
	// ints has the content of a short tensor of whole numbers. In a larger one that
	// was made by repeating or joining such, it has that of the last piece.
	ints []int
	last float64 // the last element; NaN if it is unknown
	// ranged says that the tensor comes from a Range, so it differs from row to row.
	ranged bool
	// isScale marks the scale of dynamic quantisation, which only undoes a rounding.
	isScale bool

	// stored is the constant that the tensor is, or is a rearrangement of. An
	// element v of it stands for (v - zero) * scale.
	stored      *tensor.Tensor
	zero, scale float64
}

// unknownInt stands for a size that depends on the picture.
const unknownInt = math.MinInt

const (
	maxInts   = 4096
	maxStored = 1 << 23 // elements; the indices of a ScatterND at 1280 pixels are about a million
)

func storedValue(stored *onnx.Tensor) *Value {
	k := &known{last: math.NaN(), scale: 1}
	v := &Value{Shape: append([]int{}, stored.Dims...), known: k}
	if stored.Len() > maxStored {
		return v
	}
	array, err := stored.Array()
	if err != nil {
		return v
	}
	k.stored, err = array.Reshape(array.Len())
	if err != nil || array.Len() == 0 {
		k.stored = nil
		return v
	}
	k.last = k.element(array.Len() - 1)
	if whole := stored.Elem == onnx.Int64 || stored.Elem == onnx.Int32; whole && array.Len() <= maxInts {
		values, _ := tensor.Data[int64](k.stored.Cast(tensor.Int64)) // a cast is contiguous
		k.ints = ints(values)
	}
	return v
}

// element returns an element of the stored constant, by its place in row-major order.
func (k *known) element(at int) float64 {
	one, err := k.stored.Narrow(0, at, 1)
	if err != nil {
		return math.NaN()
	}
	values, _ := tensor.Data[float64](one.Cast(tensor.Float64)) // a cast is contiguous
	return (values[0] - k.zero) * k.scale
}

// knownInts describes a short tensor of whole numbers.
func knownInts(values []int) *known {
	k := &known{ints: values, last: math.NaN()}
	if len(values) > 0 && values[len(values)-1] != unknownInt {
		k.last = float64(values[len(values)-1])
	}
	return k
}

// list returns the content of a scalar or a list of whole numbers, or nil.
func (v *Value) list() []int {
	if v.known == nil || len(v.Shape) > 1 {
		return nil
	}
	return v.known.ints
}

// setting returns a list that older opsets give as an attribute, and newer ones
// as an input. ok is false if it is given but its content is unknown.
func (t *tracer) setting(n *onnx.Node, attribute string, input int) (values []int, ok bool) {
	if input >= len(n.Inputs) || n.Inputs[input] == "" {
		return ints(n.Ints(attribute)), true
	}
	values = t.in(n, input).list()
	return values, values != nil && !slices.Contains(values, unknownInt)
}

// sizes turns the content of a shape tensor into a shape.
func sizes(values []int) []int {
	shape := slices.Clone(values)
	for i, size := range shape {
		shape[i] = max(size, -1)
	}
	return shape
}

// generate traces the operators that make a tensor from sizes alone.
func (t *tracer) generate(n *onnx.Node) *Value {
	x := t.in(n, 0)
	switch n.Op {
	case "Shape":
		if x.Shape == nil || n.Attr("start") != nil || n.Attr("end") != nil {
			return t.partOfShape(n)
		}
		return shapeValue(x.Shape)
	case "ConstantOfShape":
		k := &known{}
		if fill := n.Attr("value"); fill != nil && fill.Tensor != nil {
			k.last = storedValue(fill.Tensor).known.last
		}
		return &Value{Shape: sizes(x.list()), known: k}
	}
	start, limit, delta := x.lastElement(), t.in(n, 1).lastElement(), t.in(n, 2).lastElement()
	count := math.Ceil((limit - start) / delta)
	if !(count >= 1 && count <= maxInts) {
		return &Value{Shape: []int{-1}, known: &known{last: math.NaN(), ranged: true}}
	}
	k := &known{last: start + (count-1)*delta, ranged: true}
	for i := range int(count) {
		k.ints = append(k.ints, int(start+float64(i)*delta))
	}
	return &Value{Shape: []int{int(count)}, known: k}
}

func shapeValue(shape []int) *Value {
	content := slices.Clone(shape)
	for i, size := range content {
		if size < 0 {
			content[i] = unknownInt
		}
	}
	return &Value{Shape: []int{len(shape)}, known: knownInts(content)}
}

// partOfShape traces a Shape that gives only some axes, or those of a tensor of unknown rank.
func (t *tracer) partOfShape(n *onnx.Node) *Value {
	shape := t.in(n, 0).Shape
	if shape == nil {
		return &Value{Shape: []int{-1}, known: knownInts(nil)}
	}
	return shapeValue(pick(shape, int(n.Int("start", 0)), int(n.Int("end", math.MaxInt64)), 1))
}

func (v *Value) lastElement() float64 {
	if v.known == nil {
		return math.NaN()
	}
	return v.known.last
}

// dequantise returns a node's input, with the scale and zero point that follow it applied if it is a constant.
func (t *tracer) dequantise(n *onnx.Node, input int) *Value {
	x := t.in(n, input)
	if x.known == nil || x.known.stored == nil || x.known.stored.DType() == tensor.Float32 {
		return x // or a float constant that a QuantizeLinear has just rounded
	}
	k := *x.known
	k.ints = nil
	k.scale = t.in(n, input+1).lastElement()
	if zero := t.in(n, input+2); zero.known != nil {
		k.zero = zero.known.last
	}
	k.last = k.element(k.stored.Len() - 1)
	return &Value{Shape: x.Shape, known: &k}
}

// against returns what the known value c holds for each field of v in v's last row,
// and whether it differs from row to row.
func against(c, v *Value) (values []float64, varies bool) {
	k, width := c.known, len(v.Fields)
	values = slices.Repeat([]float64{k.last}, width)
	if k.stored == nil {
		return values, k.ranged
	}
	count := k.stored.Len()
	step := 0 // between the elements of two fields
	switch {
	case count == width:
		step = 1
	case width > 1 && c.size(v.back) == width && product(c.Shape) == count:
		step = product(c.Shape[len(c.Shape)-v.back+1:])
	default:
		return values, count > 1
	}
	for i := range values {
		values[i] = k.element(count - 1 - (width-1-i)*step)
	}
	return values, count > width
}

// calculate traces arithmetic on two known values.
func calculate(op string, a, b *known) *known {
	if a.isScale || b.isScale {
		return &known{last: 1, isScale: true}
	}
	k := &known{last: apply(op, a.last, b.last), ranged: a.varies() || b.varies()}
	if len(a.ints) == 0 || len(b.ints) == 0 || k.ranged {
		return k
	}
	results := make([]int, max(len(a.ints), len(b.ints)))
	for i := range results {
		x, y := a.ints[i%len(a.ints)], b.ints[i%len(b.ints)]
		results[i] = unknownInt
		if exact := apply(op, float64(x), float64(y)); x != unknownInt && y != unknownInt && math.Abs(exact) < 1<<53 {
			results[i] = int(exact)
		}
	}
	k.ints = results
	return k
}

// varies says whether the tensor is too large to be a setting for each field of a box.
func (k *known) varies() bool { return k.ranged || k.stored != nil && k.stored.Len() > maxRank }

func apply(op string, a, b float64) float64 {
	switch op {
	case "Add":
		return a + b
	case "Sub":
		return a - b
	case "Mul":
		return a * b
	case "Div":
		return a / b
	case "Mod":
		return math.Mod(a, b)
	case "Min":
		return min(a, b)
	default:
		return max(a, b)
	}
}

// product returns the number of elements of a shape, or -1 if that is unknown or absurd.
func product(shape []int) int {
	count := 1
	for _, size := range shape {
		if size < 0 || size > 0 && count > 1<<40/size {
			return -1
		}
		count *= size
	}
	return count
}
