package simplify

import (
	"cmp"
	"fmt"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// SplitBySize takes out of m the nodes that depend on the shapes of its inputs but not on their values,
// such as those that resize a position embedding. The inputs of bySize have the names of m's, and take
// their shapes. Its outputs are new, last inputs of the rest. It is nil if there is nothing to gain.
func SplitBySize(m *onnx.Model) (rest, bySize *onnx.Model) {
	if !slices.ContainsFunc(m.Graph.Nodes, graph.Ops("Shape")) {
		return m, nil
	}
	e := graph.Edit(m)
	x := e.Index
	fromPixels := x.FromPixels()
	// A value of an unknown type cannot be an input, and an output of the graph cannot be one too.
	stays := x.Downstream(func(n *onnx.Node) bool {
		return slices.ContainsFunc(n.Outputs, func(name string) bool { return fromPixels[name] || x.Elem(name) == 0 || x.IsOutput(name) }) &&
			x.Constant(n.Outputs[0]) == nil
	}, nil)
	sized := x.Downstream(x.MeasuresInput, nil)
	moves := func(name string) bool { return sized[name] && !stays[name] }
	same := mergeEqualNodes(x, stays)

	var handed []*onnx.ValueInfo
	costly := false
	for _, n := range x.Nodes {
		if slices.ContainsFunc(n.Outputs, moves) {
			costly = costly || x.Sizes(n.Outputs[0]) == nil
			continue
		}
		for i, name := range n.Inputs {
			if moves(name) {
				n.Inputs[i] = cmp.Or(same[name], name)
			}
		}
		for _, name := range graph.Reads(n) {
			if moves(name) && !slices.ContainsFunc(handed, func(v *onnx.ValueInfo) bool { return v.Name == name }) {
				handed = append(handed, x.Declare(name))
			}
		}
	}
	if !costly || handed == nil {
		return m, nil
	}
	bySize = sizeModel(e.Model, handed)
	if bySize == nil {
		return m, nil
	}
	e.Graph.Nodes = slices.DeleteFunc(e.Graph.Nodes, func(n *onnx.Node) bool { return slices.ContainsFunc(n.Outputs, moves) })
	e.Graph.Inputs = append(e.Graph.Inputs, handed...)
	return e.Done(), bySize
}

// mergeEqualNodes finds the nodes that repeat an earlier one, as each layer of a transformer repeats
// the making of its mask. It maps each of their outputs to the earlier one.
func mergeEqualNodes(x *graph.Index, except map[string]bool) map[string]string {
	same, first := map[string]string{}, map[string]string{}
	for _, n := range x.Nodes {
		if len(n.Outputs) != 1 || except[n.Outputs[0]] || !graph.Checked(n) || n.Attr("value") != nil {
			continue
		}
		key := computation(x, n, same)
		first[key] = cmp.Or(first[key], n.Outputs[0])
		same[n.Outputs[0]] = first[key]
	}
	return same
}

// computation is a text that two nodes share only if they give the same result.
func computation(x *graph.Index, n *onnx.Node, same map[string]string) string {
	text := []byte(n.Op)
	for _, a := range n.Attributes {
		text = fmt.Appendf(text, " %#v", *a)
	}
	for _, name := range n.Inputs {
		if small := x.Small(name); small != nil {
			text = fmt.Appendf(text, " %s %q", small, small.Values(small.Len()))
		} else {
			text = fmt.Appendf(text, " %q", cmp.Or(same[name], name))
		}
	}
	return string(text)
}

// sizeModel returns the part of m that computes these outputs from the shapes of its inputs.
// It holds all of its weights itself, and is nil if one cannot be read.
func sizeModel(m *onnx.Model, outputs []*onnx.ValueInfo) *onnx.Model {
	e := graph.Edit(m)
	e.Opsets, e.Functions, e.Metadata = []onnx.Opset{{Version: m.Opset()}}, nil, nil
	e.Graph.Outputs, e.Graph.ValueInfo = outputs, nil
	measures := slices.DeleteFunc(slices.Clone(e.Graph.Nodes), func(n *onnx.Node) bool { return !e.Index.MeasuresInput(n) })
	e.Graph.Inputs = nil
	for _, n := range measures {
		name := n.Inputs[0]
		if !slices.ContainsFunc(e.Graph.Inputs, func(v *onnx.ValueInfo) bool { return v.Name == name }) {
			e.Graph.Inputs = append(e.Graph.Inputs, &onnx.ValueInfo{Name: name, Type: onnx.TensorType(onnx.Int64, len(e.Index.Shape(name)))})
		}
		graph.Become(n, "Identity", name)
	}
	bySize := e.Done()
	for i, t := range bySize.Graph.Initializers {
		array, err := t.Array()
		if err != nil {
			return nil
		}
		bySize.Graph.Initializers[i] = onnx.NewTensor(t.Name, array)
	}
	return bySize
}
