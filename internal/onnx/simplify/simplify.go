// Package simplify takes work out of a graph, and writes only standard ONNX.
//
// [Graph] specialises a model for the inputs that it will get and the outputs that will be read.
// [SplitBySize] takes out what depends only on the shapes of the inputs, so that it can be computed
// once for each size. Each pass makes a new copy, and asks one [graph.Index] about the old one.
package simplify

import (
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// Options says how a model will be used.
type Options struct {
	// Inputs has a shape for each of the first inputs, with -1 for a size that varies. A run on
	// any other shape fails. A nil shape promises nothing.
	Inputs [][]int
	// Unread lists the places of the outputs that nobody reads. Each becomes an empty list.
	Unread []int
}

// Summary says what was done.
type Summary struct {
	Widened  bool // the model computed in float16, and now does in float32
	Narrowed int  // nodes that now compute only the tokens that are read
	Removed  int  // nodes
}

// Graph returns a copy of m with the same inputs and outputs, and less to do.
func Graph(m *onnx.Model, opts Options) (*onnx.Model, Summary, error) {
	if err := graph.CheckRewritable(m); err != nil {
		return nil, Summary{}, err
	}
	var s Summary
	before := len(m.Graph.Nodes)
	m, s.Widened = widen(specialise(m, opts))
	m, s.Narrowed = narrow(foldSizes(m))
	s.Removed = max(before-len(m.Graph.Nodes), 0)
	return m, s, nil
}

// specialise fixes the sizes of the inputs, and empties the outputs that are not read.
func specialise(m *onnx.Model, opts Options) *onnx.Model {
	e := graph.Edit(m)
	e.Graph.ValueInfo = nil // which is often stale, where someone has edited a file
	for i, promised := range opts.Inputs {
		input := e.Graph.Inputs[i]
		if sizes, _ := input.Type.Sizes(); promised != nil && len(sizes) == len(promised) {
			input.Type = onnx.TensorType(input.Type.Elem, merged(sizes, promised)...)
		}
	}
	for _, i := range opts.Unread {
		output := e.Graph.Outputs[i]
		_, numeric := output.Type.Elem.DType()
		if e.Index.Producer(output.Name) == nil || output.Type.Kind != onnx.KindTensor || !numeric || hasSubgraphs(m) {
			continue
		}
		rename(e, output.Name, e.Fresh("unread"))
		e.Cast(e.Ints(), output.Type.Elem)
		e.Rename(output.Name)
		output.Type = onnx.TensorType(output.Type.Elem, 0)
	}
	return e.Done()
}

// merged returns the declared sizes, with the promised one for each that is free.
func merged(declared, promised []int) []int {
	for axis, size := range declared {
		if size < 0 {
			declared[axis] = promised[axis]
		}
	}
	return declared
}

// rename gives a value another name in the graph's own nodes, but not among its inputs and outputs.
func rename(e *graph.Editor, from, to string) {
	replace := func(names []string) []string {
		names = slices.Clone(names)
		for i, name := range names {
			if name == from {
				names[i] = to
			}
		}
		return names
	}
	for _, n := range e.Graph.Nodes {
		n.Inputs, n.Outputs = replace(n.Inputs), replace(n.Outputs)
	}
}

func hasSubgraphs(m *onnx.Model) bool {
	return slices.ContainsFunc(m.Graph.Nodes, func(n *onnx.Node) bool { return n.Subgraphs() != nil })
}
