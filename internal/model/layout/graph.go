package layout

import (
	"slices"

	"ortrun/internal/model/trace"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// Graph answers questions about a model's operators. They need no shapes, so they can be
// asked of a model whose trace is lost.
type Graph struct {
	*graph.Index
	learned map[string]bool // the values that depend on a layer's, not only on shapes
}

// NewGraph indexes g.
func NewGraph(g *onnx.Graph) *Graph {
	index := graph.NewIndex(g)
	return &Graph{index, index.Downstream(isLayer, readsValues)}
}

// readsValues is false for a node that looks only at its input's shape.
func readsValues(n *onnx.Node) bool { return n.Op != "Shape" }

func isLayer(n *onnx.Node) bool { return is(n, "Conv", "ConvTranspose", "MatMul", "Gemm", "Einsum") }

// is says whether a node, which may be nil or quantised, has one of these operators.
func is(n *onnx.Node, operators ...string) bool { return slices.Contains(operators, trace.Op(n)) }

// keepsValues says whether a node only moves or re-encodes its first input.
func keepsValues(n *onnx.Node) bool {
	return onlyMoves(n) || is(n, "Cast", "QuantizeLinear", "DequantizeLinear")
}

func onlyMoves(n *onnx.Node) bool {
	return is(n, "Identity", "Transpose", "Reshape", "Squeeze", "Unsqueeze", "Flatten")
}

// Has says whether any node has one of these operators.
func (g *Graph) Has(operators ...string) bool {
	return slices.ContainsFunc(g.Nodes, func(n *onnx.Node) bool { return is(n, operators...) })
}

// IsLearned says whether a value depends on a layer's.
func (g *Graph) IsLearned(value string) bool { return g.learned[value] }

// LastStep returns the node that last changed a value, looking through those that only
// move, pick or resize it. It is nil if there is none.
func (g *Graph) LastStep(value string) *onnx.Node {
	return g.Producer(g.Source(value, func(n *onnx.Node) bool {
		return keepsValues(n) || is(n, "Resize", "Upsample", "Slice", "Gather")
	}))
}

// EndsIn says whether an operator is among those that only move the finished value.
func (g *Graph) EndsIn(value, operator string) bool {
	return is(g.Producer(g.Source(value, func(n *onnx.Node) bool { return keepsValues(n) && !is(n, operator) })), operator)
}

// Ending is the way from a layer to a value.
type Ending struct {
	Layer *onnx.Node // nil if there is none
	nodes []*onnx.Node
	graph *Graph
}

// Ending returns the way from the nearest layer to a value. At a fork it follows the first learned input.
func (g *Graph) Ending(value string) Ending {
	e := Ending{graph: g}
	for n := g.Producer(value); n != nil; {
		if isLayer(n) {
			e.Layer = n
			break
		}
		e.nodes = append(e.nodes, n)
		next := slices.IndexFunc(n.Inputs, g.IsLearned)
		if next < 0 {
			break
		}
		n = g.Producer(n.Inputs[next])
	}
	return e
}

// Has says whether the way passes one of these operators.
func (e Ending) Has(operators ...string) bool {
	return slices.ContainsFunc(e.nodes, func(n *onnx.Node) bool { return is(n, operators...) })
}

// From says whether the way starts at a layer with that operator.
func (e Ending) From(operator string) bool { return is(e.Layer, operator) }

// Before returns the way that leads to the layer.
func (e Ending) Before() Ending {
	if e.Layer == nil || len(e.Layer.Inputs) == 0 {
		return Ending{graph: e.graph}
	}
	return e.graph.Ending(e.Layer.Inputs[0])
}

// isLinear says whether the way only moves, pools, scales and shifts the layer's values.
func (e Ending) isLinear() bool {
	return !slices.ContainsFunc(e.nodes, func(n *onnx.Node) bool {
		learned := slices.DeleteFunc(slices.Clone(n.Inputs), func(in string) bool { return !e.graph.IsLearned(in) })
		byConstant := is(n, "Add", "Sub") || is(n, "Mul", "Div") && (len(learned) == 1 || e.Layer != nil && e.Layer.Op != trace.Op(e.Layer))
		return !keepsValues(n) && !is(n, pools...) && !is(n, "Resize", "Upsample", "Slice", "Gather", "BatchNormalization") && !byConstant
	})
}

// tail returns all the nodes between the last layers and a value.
func (g *Graph) tail(value string) []*onnx.Node {
	return g.Ancestors(func(n *onnx.Node) bool { return !isLayer(n) && readsValues(n) }, value)
}

func (g *Graph) tailHas(value string, operators ...string) bool {
	return slices.ContainsFunc(g.tail(value), func(n *onnx.Node) bool { return is(n, operators...) })
}

var (
	// Activations are the operators that follow a hidden layer, and never logits.
	Activations = []string{"Relu", "PRelu", "LeakyRelu", "Clip", "HardSwish", "Tanh", "Gelu"}

	pools = []string{"GlobalAveragePool", "GlobalMaxPool", "AveragePool", "ReduceMean"}
)

// Pools says whether the way passes an average over a map.
func (e Ending) Pools() bool { return e.Has(pools...) }
