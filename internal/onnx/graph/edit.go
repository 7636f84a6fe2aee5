package graph

import (
	"fmt"
	"slices"
	"strconv"

	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
)

// An Editor changes a copy of a model, which shares only the weights with its source.
type Editor struct {
	*onnx.Model
	// Index describes the copy's nodes as they were at the start, for as long as none is changed
	// in place. What it has worked out by then, such as the shapes, stays as it was.
	Index *Index

	taken  map[string]bool   // the names of values and nodes
	made   map[string]string // see Once
	serial int
}

// Edit starts on a copy of source.
func Edit(source *onnx.Model) *Editor {
	m, g := *source, *source.Graph
	m.Graph = &g
	m.Opsets, m.Metadata = slices.Clone(m.Opsets), slices.Clone(m.Metadata)
	g.Initializers = slices.Clone(g.Initializers)
	// An initializer that is listed as an input could be overridden, so a runtime
	// may not treat it as a constant. IR 4 is the first that need not list them.
	g.Inputs, m.IRVersion = copies(source.Inputs()), max(m.IRVersion, 4)
	g.Outputs, g.ValueInfo, g.Nodes = copies(g.Outputs), copies(g.ValueInfo), copies(g.Nodes)
	for _, n := range g.Nodes {
		n.Inputs, n.Attributes = slices.Clone(n.Inputs), copies(n.Attributes)
	}

	e := &Editor{Model: &m, Index: NewIndex(&g), taken: map[string]bool{}, made: map[string]string{}}
	for _, t := range g.Initializers {
		e.taken[t.Name] = true
	}
	for n := range g.Walk() {
		for _, name := range slices.Concat(n.Inputs, n.Outputs, []string{n.Name}) {
			e.taken[name] = true
		}
	}
	return e
}

func copies[T any](items []*T) []*T {
	out := make([]*T, len(items))
	for i, item := range items {
		out[i] = new(*item)
	}
	return out
}

// Each offers each node to change, in order. Nodes that change adds come
// before the one that it was offered.
func (e *Editor) Each(change func(*onnx.Node) error) error {
	nodes := e.Graph.Nodes
	e.Graph.Nodes = nil
	for _, n := range nodes {
		if err := change(n); err != nil {
			return err
		}
		e.Graph.Nodes = append(e.Graph.Nodes, n)
	}
	return nil
}

// Done applies [Prune], and returns the model.
func (e *Editor) Done() *onnx.Model {
	Prune(e.Graph)
	return e.Model
}

// Fresh returns a name that nothing in the graph has.
func (e *Editor) Fresh(kind string) string {
	for {
		e.serial++
		if name := "ortrun/" + kind + "_" + strconv.Itoa(e.serial); !e.taken[name] {
			return name
		}
	}
}

// Once returns the value that emit adds, and calls it only the first time for a key.
func (e *Editor) Once(emit func() string, key ...any) string {
	text := fmt.Sprintf("%#v", key)
	if e.made[text] == "" {
		value := emit()
		e.made[text] = value
	}
	return e.made[text]
}

// Rename gives the output of the last node that was added another name.
func (e *Editor) Rename(name string) { e.Graph.Nodes[len(e.Graph.Nodes)-1].Outputs = []string{name} }

// Node adds a node with one output.
func (e *Editor) Node(op string, inputs ...string) *onnx.Node {
	name := e.Fresh(op)
	n := &onnx.Node{Op: op, Name: name, Inputs: inputs, Outputs: []string{name}}
	e.Graph.Nodes = append(e.Graph.Nodes, n)
	return n
}

// Op is Node for an operator without attributes, and returns its output.
func (e *Editor) Op(op string, inputs ...string) string { return e.Node(op, inputs...).Outputs[0] }

// Concat adds a Concat, and returns its output.
func (e *Editor) Concat(axis int, inputs ...string) string {
	return e.Node("Concat", inputs...).SetAttr("axis", axis).Outputs[0]
}

// Reshape adds a Reshape to a shape of the editor's index, and returns its output.
func (e *Editor) Reshape(x string, shape Shape) string { return e.Op("Reshape", x, e.Sizes(shape...)) }

// Transpose adds a Transpose, and returns its output.
func (e *Editor) Transpose(x string, order ...int) string {
	return e.Node("Transpose", x).SetAttr("perm", order).Outputs[0]
}

// Narrow adds a Slice of count places along an axis, in the form of the model's opset.
func (e *Editor) Narrow(x string, axis, first, count int) string {
	if e.Opset() >= 10 {
		return e.Op("Slice", x, e.Ints(first), e.Ints(first+count), e.Ints(axis))
	}
	return e.Node("Slice", x).SetAttr("starts", []int{first}).SetAttr("ends", []int{first + count}).SetAttr("axes", []int{axis}).Outputs[0]
}

// Cast adds a Cast, and returns its output.
func (e *Editor) Cast(x string, to onnx.ElemType) string {
	return e.Node("Cast", x).SetAttr("to", int(to)).Outputs[0]
}

// MaxAlong adds a ReduceMax that keeps its axis, in the form of the model's opset.
func (e *Editor) MaxAlong(x string, axis int) string {
	if e.Opset() >= 18 {
		return e.Op("ReduceMax", x, e.Ints(axis))
	}
	return e.Node("ReduceMax", x).SetAttr("axes", []int{axis}).Outputs[0]
}

// Become turns n into another operator with the same outputs.
func Become(n *onnx.Node, op string, inputs ...string) *onnx.Node {
	n.Op, n.Inputs, n.Attributes = op, inputs, nil
	return n
}

// TakeAttr removes an attribute and returns it, or nil if n lacks it.
func TakeAttr(n *onnx.Node, name string) *onnx.Attribute {
	taken := n.Attr(name)
	n.Attributes = slices.DeleteFunc(n.Attributes, func(a *onnx.Attribute) bool { return a == taken })
	return taken
}

// Constant adds an initializer. One value without a shape is a scalar.
func Constant[T tensor.Element](e *Editor, values []T, shape ...int) string {
	array, err := tensor.From(values, shape...)
	if err != nil {
		panic(err) // every caller derives the shape from the values
	}
	return e.Store(array)
}

// Store adds an initializer with the values of an array.
func (e *Editor) Store(array *tensor.Tensor) string {
	t := onnx.NewTensor(e.Fresh("constant"), array)
	e.Graph.Initializers = append(e.Graph.Initializers, t)
	return t.Name
}

// Scalar is [Constant] for one value.
func Scalar[T tensor.Element](e *Editor, value T) string { return Constant(e, []T{value}) }

// Ints adds a list of integers, such as a shape.
func (e *Editor) Ints(values ...int) string {
	wide := make([]int64, len(values))
	for i, v := range values {
		wide[i] = int64(v)
	}
	return e.Once(func() string { return Constant(e, wide, len(wide)) }, wide)
}

// Declare returns a value's type as far as the index knows it.
func (x *Index) Declare(value string) *onnx.ValueInfo {
	info := &onnx.ValueInfo{Name: value, Type: onnx.Type{Kind: onnx.KindTensor, Elem: x.Elem(value)}}
	if sizes, _ := x.Shape(value).Ints(); sizes != nil {
		info.Type = onnx.TensorType(x.Elem(value), sizes...)
	}
	return info
}

// WithoutWeights returns a copy of m in which each large initializer is an input. It is as valid
// as m, and is quick to write and to load.
func WithoutWeights(m *onnx.Model) *onnx.Model {
	const large = 256 // elements, which no shape or list of axes has
	e := Edit(m)
	e.Graph.Initializers = slices.DeleteFunc(e.Graph.Initializers, func(t *onnx.Tensor) bool {
		if t.Len() >= large {
			e.Graph.Inputs = append(e.Graph.Inputs, &onnx.ValueInfo{Name: t.Name, Type: onnx.TensorType(t.Elem, t.Dims...)})
		}
		return t.Len() >= large
	})
	return e.Model
}
