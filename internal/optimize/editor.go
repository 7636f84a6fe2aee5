package optimize

import (
	"slices"
	"strconv"

	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
)

// editor changes a copy of a model, which shares only the weights with its source.
type editor struct {
	*onnx.Model
	constants map[string]*onnx.Tensor
	taken     map[string]bool // the names of values and nodes
	serial    int
}

func edit(source *onnx.Model) *editor {
	m, g := *source, *source.Graph
	m.Path, m.Graph = "", &g
	m.Opsets, m.Metadata = slices.Clone(m.Opsets), slices.Clone(m.Metadata)
	g.Initializers = slices.Clone(g.Initializers)
	// An initializer that is listed as an input could be overridden, so a runtime
	// may not treat it as a constant. IR 4 is the first that need not list them.
	g.Inputs, m.IRVersion = copies(source.Inputs()), max(m.IRVersion, 4)
	g.Outputs, g.ValueInfo, g.Nodes = copies(g.Outputs), copies(g.ValueInfo), copies(g.Nodes)
	for _, n := range g.Nodes {
		n.Inputs, n.Attributes = slices.Clone(n.Inputs), copies(n.Attributes)
	}

	e := &editor{Model: &m, constants: g.Constants(), taken: map[string]bool{}}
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

// rewrite offers each node to change, in order. Nodes that change adds come
// before the one that it was offered.
func (e *editor) rewrite(change func(*onnx.Node) error) error {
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

// done drops what no output depends on, and returns the model. It also puts each
// node after those that it reads, which float16 converters are known to neglect.
func (e *editor) done() *onnx.Model {
	g, needed := e.Graph, map[string]bool{}
	producers, wanted := g.Producers(), map[*onnx.Node]bool{}
	var need func(name string)
	need = func(name string) {
		needed[name] = true
		if n := producers[name]; n != nil && !wanted[n] {
			wanted[n] = true
			for _, name := range reads(n) {
				need(name)
			}
		}
	}
	for _, output := range g.Outputs {
		need(output.Name)
	}

	var sorted []*onnx.Node
	var place func(n *onnx.Node)
	place = func(n *onnx.Node) {
		if wanted[n] {
			delete(wanted, n)
			for _, name := range reads(n) {
				place(producers[name])
			}
			sorted = append(sorted, n)
		}
	}
	for _, n := range g.Nodes {
		place(n)
	}
	g.Nodes = sorted
	g.Initializers = slices.DeleteFunc(g.Initializers, func(t *onnx.Tensor) bool { return !needed[t.Name] })
	g.ValueInfo = slices.DeleteFunc(g.ValueInfo, func(v *onnx.ValueInfo) bool { return !needed[v.Name] })
	return e.Model
}

// reads returns the inputs of n and of its subgraphs, which may be outer values.
func reads(n *onnx.Node) (names []string) {
	for inner := range (&onnx.Graph{Nodes: []*onnx.Node{n}}).Walk() {
		names = append(names, inner.Inputs...)
	}
	return names
}

func (e *editor) fresh(kind string) string {
	for {
		e.serial++
		if name := "ortrun/" + kind + "_" + strconv.Itoa(e.serial); !e.taken[name] {
			return name
		}
	}
}

// node adds a node with one output.
func (e *editor) node(op string, inputs ...string) *onnx.Node {
	name := e.fresh(op)
	n := &onnx.Node{Op: op, Name: name, Inputs: inputs, Outputs: []string{name}}
	e.Graph.Nodes = append(e.Graph.Nodes, n)
	return n
}

// op is node for an operator without attributes, and returns its output.
func (e *editor) op(op string, inputs ...string) string { return e.node(op, inputs...).Outputs[0] }

func (e *editor) concat(axis int, inputs ...string) string {
	return e.node("Concat", inputs...).SetAttr("axis", axis).Outputs[0]
}

// become turns n into another operator with the same outputs.
func become(n *onnx.Node, op string, inputs ...string) *onnx.Node {
	n.Op, n.Inputs, n.Attributes = op, inputs, nil
	return n
}

// takeAttr removes an attribute and returns it, or nil if n lacks it.
func takeAttr(n *onnx.Node, name string) *onnx.Attribute {
	taken := n.Attr(name)
	n.Attributes = slices.DeleteFunc(n.Attributes, func(a *onnx.Attribute) bool { return a == taken })
	return taken
}

// constant adds an initializer. One value without a shape is a scalar.
func constant[T tensor.Element](e *editor, values []T, shape ...int) string {
	array, err := tensor.From(values, shape...)
	if err != nil {
		panic(err) // every caller derives the shape from the values
	}
	t := onnx.NewTensor(e.fresh("constant"), array)
	e.Graph.Initializers = append(e.Graph.Initializers, t)
	return t.Name
}

func scalar[T tensor.Element](e *editor, value T) string { return constant(e, []T{value}) }

// ints adds a list of integers, such as a shape.
func (e *editor) ints(values ...int) string {
	wide := make([]int64, len(values))
	for i, v := range values {
		wide[i] = int64(v)
	}
	return constant(e, wide, len(wide))
}

// floats returns the values of a float32 constant, which are read-only.
func floats(t *onnx.Tensor) ([]float32, error) {
	array, err := t.Array()
	if err != nil {
		return nil, err
	}
	return tensor.Data[float32](array)
}
