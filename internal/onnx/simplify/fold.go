package simplify

import (
	"cmp"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// foldSizes replaces the arithmetic that exporters do on shapes: by constants, or else by arithmetic
// on the shapes of the graph's inputs. It also bypasses the nodes that change nothing.
func foldSizes(m *onnx.Model) *onnx.Model {
	e := graph.Edit(m)
	x := e.Index
	measured := x.Downstream(graph.Ops("Shape"), nil)
	same := map[string]string{}
	for _, n := range x.Nodes {
		if changesNothing(x, n) {
			same[n.Outputs[0]] = cmp.Or(same[n.Inputs[0]], n.Inputs[0])
		}
	}
	replaced := map[string]string{}
	for _, n := range x.Nodes {
		for i, name := range n.Inputs {
			name = cmp.Or(same[name], name)
			if _, tried := replaced[name]; !tried && measured[name] {
				replaced[name] = fold(e, name)
			}
			n.Inputs[i] = cmp.Or(replaced[name], name)
		}
	}
	return e.Done()
}

// fold returns a value that equals the given one and measures nothing but the graph's inputs, or "".
func fold(e *graph.Editor, value string) string {
	x := e.Index
	if small := x.Small(value); small != nil {
		return e.Store(small)
	}
	sizes := x.Sizes(value)
	if sizes == nil || slices.ContainsFunc(sizes, func(s graph.Size) bool { return !s.FromInputs() }) {
		return ""
	}
	folded := e.Sizes(sizes...)
	if len(x.Shape(value)) != 1 {
		folded = e.Once(func() string { return e.Reshape(folded, x.Shape(value)) }, folded, x.Shape(value))
	}
	if x.Elem(value) != onnx.Int64 {
		folded = e.Cast(folded, x.Elem(value))
	}
	return folded
}

// changesNothing says whether n's output is certain to equal its first input.
func changesNothing(x *graph.Index, n *onnx.Node) bool {
	if !graph.Checked(n) || len(n.Outputs) != 1 || !x.Shape(n.Inputs[0]).Equal(x.Shape(n.Outputs[0])) {
		return false
	}
	switch n.Op {
	case "Cast":
		return x.Elem(n.Inputs[0]) == x.Elem(n.Outputs[0])
	case "Slice":
		cuts, ok := x.Cuts(n, 0)
		return ok && !slices.ContainsFunc(cuts, func(c graph.Cut) bool { return c.Step != 1 })
	case "Dropout":
		return graph.Input(n, 2) == "" // which could turn it on
	case "Pad", "Expand", "Tile":
		return true
	}
	return graph.IsReshape(n)
}
