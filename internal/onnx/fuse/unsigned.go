package fuse

import (
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// HasSignedWeights says whether [UnsignedWeights] would change m. It reads no weights.
func HasSignedWeights(m *onnx.Model) bool {
	index := graph.NewIndex(m.Graph)
	return slices.ContainsFunc(m.Graph.Nodes, func(n *onnx.Node) bool { return isSigned(index, n) })
}

// isSigned says whether n is a ConvInteger of dynamically quantised inputs, with int8 weights.
func isSigned(index *graph.Index, n *onnx.Node) bool {
	if !graph.Is(n, "ConvInteger") || index.ProducerOp(n.Inputs[0], "DynamicQuantizeLinear") == nil {
		return false
	}
	weights, zero := index.Constant(graph.Input(n, 1)), graph.Input(n, 3)
	return weights != nil && weights.Elem == onnx.Int8 && (zero == "" || index.Constant(zero) != nil)
}

// UnsignedWeights returns a copy of m in which each
// ConvInteger has uint8 weights, and the number that it changed. ONNX Runtime runs those
// nearly three times as fast as int8 ones. A weight and its zero point both gain 128,
// and only their difference counts, so every sum stays exactly what it was.
func UnsignedWeights(m *onnx.Model) (*onnx.Model, int) {
	e := graph.Edit(m)
	index := e.Index
	shifted := func(values []int8, dims []int) string {
		bytes := make([]uint8, len(values))
		for i, v := range values {
			bytes[i] = uint8(int(v) + 128)
		}
		return graph.Constant(e, bytes, dims...)
	}
	changed := 0
	for _, n := range e.Graph.Nodes {
		if !isSigned(index, n) {
			continue
		}
		stored := index.Constant(n.Inputs[1])
		weights, zeros := graph.Elements[int8](index, n.Inputs[1]), []int8{0}
		var zeroDims []int
		if zero := index.Constant(graph.Input(n, 3)); zero != nil {
			zeros, zeroDims = graph.Elements[int8](index, n.Inputs[3]), zero.Dims
		}
		if weights != nil && zeros != nil {
			n.Inputs = []string{n.Inputs[0], shifted(weights, stored.Dims), graph.Input(n, 2), shifted(zeros, zeroDims)}
			changed++
		}
	}
	return e.Done(), changed
}
