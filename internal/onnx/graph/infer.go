package graph

import (
	"fmt"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
)

// facts is what is known of a value before any run. It holds for each run that succeeds.
type facts struct {
	elem     onnx.ElemType
	shape    Shape
	constant bool           // [Index.Values] can compute it
	small    *tensor.Tensor // its values, if they are few and known; see sizeHandles
}

// An inference goes through a graph's nodes once, and gathers the facts of each value. It
// believes the types of the graph's inputs, but no other that the file declares.
type inference struct {
	index   *Index
	facts   map[string]facts
	symbols *symbolTable
	handles sizeHandles
}

const (
	maxRank   = 8
	maxLength = 1 << 31 // of one axis
	usualSide = 640     // the guess for a free axis of an input, after its first
)

func (x *Index) infer() *inference {
	f := &inference{index: x, facts: map[string]facts{}, symbols: &symbolTable{known: map[string]Size{}}}
	for _, input := range x.inputs {
		f.facts[input.Name] = f.declared(input)
	}
	for name, t := range x.constants {
		f.facts[name] = storedFacts(t)
	}
	for _, n := range x.Nodes {
		if Checked(n) && len(f.symbols.symbols) < maxSymbols {
			f.follow(n)
		}
	}
	return f
}

func (f *inference) declared(input *onnx.ValueInfo) facts {
	sizes, _ := input.Type.Sizes()
	known := facts{elem: input.Type.Elem}
	if input.Type.Kind != onnx.KindTensor || sizes == nil || !isPossible(FixedShape(sizes...), -1) {
		return known
	}
	known.shape = FixedShape(sizes...)
	for axis, size := range sizes {
		if size >= 0 {
			continue
		}
		free := symbol{value: input.Name, axis: axis, guess: usualSide, fromInput: true}
		if axis == 0 {
			free.guess = 1
		}
		known.shape[axis] = f.symbols.intern(fmt.Sprint(axis, " of ", input.Name), free)
	}
	return known
}

func storedFacts(t *onnx.Tensor) facts {
	_, numeric := t.Elem.DType()
	shape := FixedShape(t.Dims...)
	if !numeric || !isPossible(shape, 0) {
		return facts{}
	}
	known := facts{elem: t.Elem, shape: shape, constant: true}
	if isSmall(shape) {
		known.small, _ = t.Array() // ONNX Runtime reports what is wrong with it
		known.small = withoutHandles(known.small)
	}
	return known
}

// isPossible says whether a shape is within our limits, with no fixed size below least.
func isPossible(shape Shape, least int) bool {
	return len(shape) <= maxRank && !slices.ContainsFunc(shape, func(s Size) bool {
		_, fixed := s.Int()
		return fixed && s.factor < least || s.factor > maxLength || len(s.symbols) > maxProduct
	})
}

// follow notes the facts of n's outputs.
func (f *inference) follow(n *onnx.Node) {
	c := call{inference: f, Node: n}
	rule := operators[n.Op]
	for i, name := range n.Outputs {
		if f.index.Producer(name) != n {
			continue
		}
		c.output = i
		known := facts{elem: c.elem(), shape: rule.shape(c)}
		if !isPossible(known.shape, 0) {
			known.shape = nil
		}
		for _, size := range known.shape {
			size.markLength()
		}
		f.facts[name] = c.evaluated(known, rule)
	}
}

// A call is one output of one node, as the rule for its operator sees it.
type call struct {
	*inference
	*onnx.Node
	output int
}

// in returns the shape of an input.
func (c call) in(i int) Shape { return c.facts[Input(c.Node, i)].shape }

// unknown returns a size for an axis of the output that only a run can tell.
func (c call) unknown(axis int) Size {
	name := c.Outputs[c.output]
	free := symbol{value: name, axis: axis, guess: 1}
	if first := c.in(0); axis < len(first) {
		free.guess = first[axis].Guess()
	}
	return c.symbols.intern(fmt.Sprint(axis, " of ", name), free)
}

// unknowns returns a shape of which only the number of axes is known.
func (c call) unknowns(rank int) Shape {
	if rank < 0 || rank > maxRank {
		return nil
	}
	shape := make(Shape, rank)
	for axis := range shape {
		shape[axis] = c.unknown(axis)
	}
	return shape
}

// list is [Index.List].
func (c call) list(input int, attribute string) ([]int, bool) {
	return c.inference.list(c.Node, input, attribute)
}

func (f *inference) list(n *onnx.Node, input int, attribute string) (list []int, known bool) {
	if name := Input(n, input); name != "" {
		return f.sizes(name).Ints()
	}
	for _, v := range n.Ints(attribute) {
		list = append(list, int(v))
	}
	return list, true
}

func (c call) elem() onnx.ElemType {
	switch c.Op {
	case "Cast":
		return onnx.ElemType(c.Int("to", 0))
	case "Shape", "NonZero", "ArgMax", "ArgMin":
		return onnx.Int64
	case "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "IsNaN", "IsInf":
		return onnx.Bool
	case "Where", "DequantizeLinear", "CastLike":
		return c.facts[Input(c.Node, 1)].elem
	case "QuantizeLinear":
		return c.facts[Input(c.Node, 2)].elem
	case "MatMulInteger", "ConvInteger":
		return onnx.Int32
	case "DynamicQuantizeLinear":
		return []onnx.ElemType{onnx.Uint8, onnx.Float32, onnx.Uint8}[c.output%3]
	case "ConstantOfShape":
		if a := c.Attr("value"); a != nil && a.Tensor != nil {
			return a.Tensor.Elem
		}
		return onnx.Float32
	}
	if c.output > 0 && c.Op != "Split" {
		return 0
	}
	return c.facts[c.Inputs[0]].elem
}

// Shape returns the shape that a value has in every run that succeeds, or nil. It follows
// ONNX Runtime where that differs from the specification. The caller must not change it.
func (x *Index) Shape(value string) Shape { return x.inferred().facts[value].shape }

// Elem returns the type of a value's elements, or 0 if that is unknown.
func (x *Index) Elem(value string) onnx.ElemType { return x.inferred().facts[value].elem }

// List returns the integers that older opsets give as an attribute of n, and newer ones as
// an input. It returns nil and true if n has neither, and false if only a run can tell them.
func (x *Index) List(n *onnx.Node, input int, attribute string) (list []int, known bool) {
	return x.inferred().list(n, input, attribute)
}

// Input returns the name of one of n's inputs, or "" if n has none there.
func Input(n *onnx.Node, i int) string {
	if i < len(n.Inputs) {
		return n.Inputs[i]
	}
	return ""
}

// Text returns an attribute that is a string, or fallback if n lacks it.
func Text(n *onnx.Node, name, fallback string) string {
	if a := n.Attr(name); a != nil {
		return a.String
	}
	return fallback
}

// Number returns an attribute that is a float, or fallback if n lacks it.
func Number(n *onnx.Node, name string, fallback float32) float32 {
	if a := n.Attr(name); a != nil {
		return a.Float
	}
	return fallback
}

// Axis counts an axis of a tensor of that rank from the front, and says whether there is one.
func Axis(axis, rank int) (int, bool) {
	if axis < 0 {
		axis += rank
	}
	return axis, axis >= 0 && axis < rank
}

// Axes is [Axis] for a list, in which none may come twice.
func Axes(list []int, rank int) (axes []int, ok bool) {
	for _, axis := range list {
		axis, ok := Axis(axis, rank)
		if !ok || slices.Contains(axes, axis) {
			return nil, false
		}
		axes = append(axes, axis)
	}
	return axes, true
}
