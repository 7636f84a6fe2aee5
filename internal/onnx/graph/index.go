// Package graph answers questions about the graph of an ONNX model, and edits it.
//
// An [Index] finds the nodes that compute and read a value, and walks from one to the next.
// It is also the one place that knows a value's shape ([Index.Shape]), the constant behind it
// ([Index.Values]), and whether a node has learned weights ([Index.Weights]). An [Editor]
// changes a copy of a model, and [Prune] removes what no output needs.
//
// A shape may hold sizes that only a run can tell, such as the height of a photo. A [Size] then
// records how it follows from other sizes, so that two can be proved equal before any run.
//
// A graph may be of any length, and no walk recurses along its edges without a limit.
// Subgraphs are entered by recursion, and the reader limits their nesting.
package graph

import (
	"slices"
	"sync"

	"ortrun/internal/onnx"
)

// Index describes a graph as it was when the index was made. It covers the
// graph's own nodes. A node with subgraphs, such as an If, counts as reading
// every value that they read.
//
// A damaged file may have a cycle, or compute a value twice. The index leaves
// out the edges that would close a cycle, so a loop that goes from a node to the
// producer of one of its inputs always ends.
type Index struct {
	// Nodes are in topological order, even if those of the file are not.
	Nodes []*onnx.Node

	inputs    []*onnx.ValueInfo
	outputs   []*onnx.ValueInfo
	producers map[string]*onnx.Node
	constants map[string]*onnx.Tensor
	consumers func() map[string][]*onnx.Node // built at the first use, as most callers only walk backwards
	inferred  func() *inference              // the same
}

// NewIndex indexes g. It reads no weights, so g may come from [onnx.Open].
func NewIndex(g *onnx.Graph) *Index {
	x := &Index{
		Nodes:     sorted(g),
		inputs:    slices.Clone(g.Inputs),
		outputs:   slices.Clone(g.Outputs),
		producers: make(map[string]*onnx.Node, len(g.Nodes)),
		constants: g.Constants(),
	}
	x.consumers = sync.OnceValue(x.findConsumers)
	x.inferred = sync.OnceValue(x.infer)
	seen := make(map[string]bool, len(g.Nodes))
	for _, n := range x.Nodes {
		for _, value := range Reads(n) {
			seen[value] = true
		}
		for _, value := range n.Outputs {
			if value != "" && !seen[value] {
				x.producers[value] = n
			}
			seen[value] = true
		}
	}
	return x
}

func (x *Index) findConsumers() map[string][]*onnx.Node {
	consumers := make(map[string][]*onnx.Node, len(x.Nodes))
	for _, n := range x.Nodes {
		for _, value := range Reads(n) {
			list := consumers[value]
			if value != "" && (len(list) == 0 || list[len(list)-1] != n) {
				consumers[value] = append(list, n)
			}
		}
	}
	return consumers
}

// Producer returns the node that computes a value. It returns nil for a graph
// input, an initializer or an unknown name.
func (x *Index) Producer(value string) *onnx.Node { return x.producers[value] }

// ProducerOp returns the producer of a value if it passes [Is], and otherwise nil.
func (x *Index) ProducerOp(value string, ops ...string) *onnx.Node {
	if n := x.producers[value]; Is(n, ops...) {
		return n
	}
	return nil
}

// Consumers returns the nodes that read a value, each once, in the graph's order.
// The caller must not change the slice.
func (x *Index) Consumers(value string) []*onnx.Node { return x.consumers()[value] }

// SoleConsumer returns the one node that reads a value. It returns nil if there
// are none or several, or if the value is also an output of the graph.
func (x *Index) SoleConsumer(value string) *onnx.Node {
	consumers := x.Consumers(value)
	if len(consumers) != 1 || x.IsOutput(value) {
		return nil
	}
	return consumers[0]
}

// IsOutput says whether a value is an output of the graph.
func (x *Index) IsOutput(value string) bool {
	return slices.ContainsFunc(x.outputs, func(v *onnx.ValueInfo) bool { return v.Name == value })
}

// Constant returns the initializer of that name, or the tensor of the Constant
// node that gives the value. It returns nil for any other value.
func (x *Index) Constant(value string) *onnx.Tensor { return x.constants[value] }

// Is says whether n is one of these standard operators, and has a first input
// and a first output. It is false for nil.
func Is(n *onnx.Node, ops ...string) bool {
	if n == nil || n.Domain != "" && n.Domain != "ai.onnx" {
		return false
	}
	return len(n.Inputs) > 0 && len(n.Outputs) > 0 && slices.Contains(ops, n.Op)
}

// Ops returns a test for the nodes that pass [Is], to be given to a walk.
func Ops(ops ...string) func(*onnx.Node) bool {
	return func(n *onnx.Node) bool { return Is(n, ops...) }
}

// Reads returns the inputs of n, followed by the names that its subgraphs use,
// any of which may be a value of the outer graph. The caller must not change the slice.
func Reads(n *onnx.Node) []string {
	names := slices.Clip(n.Inputs)
	for _, g := range n.Subgraphs() {
		for _, inner := range g.Nodes {
			names = append(names, Reads(inner)...)
		}
		for _, output := range g.Outputs {
			names = append(names, output.Name)
		}
	}
	return names
}

// sorted returns g's nodes with each after those that it reads. Nodes that are
// in order already keep their places. Converters to float16 are known to append
// their Cast nodes at the end, and ONNX Runtime accepts such files.
func sorted(g *onnx.Graph) []*onnx.Node {
	type visit struct {
		node    *onnx.Node
		pending []string // the values whose producers are still to be placed
	}
	producers := g.Producers()
	order := make([]*onnx.Node, 0, len(g.Nodes))
	seen := make(map[*onnx.Node]bool, len(g.Nodes))
	var stack []visit
	push := func(n *onnx.Node) {
		if n != nil && !seen[n] {
			seen[n] = true
			stack = append(stack, visit{n, Reads(n)})
		}
	}
	for _, n := range g.Nodes {
		push(n)
		for len(stack) > 0 {
			top := &stack[len(stack)-1]
			if len(top.pending) == 0 {
				order = append(order, top.node)
				stack = stack[:len(stack)-1]
				continue
			}
			value := top.pending[0]
			top.pending = top.pending[1:]
			push(producers[value])
		}
	}
	return order
}
