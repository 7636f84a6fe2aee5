package run

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// traced is a whole model, any of whose tensors can be fetched.
type traced struct {
	*onnx.Model
	index  *graph.Index
	inputs []Input
	// quantised maps a tensor that the graph holds only as bytes to those bytes.
	quantised map[string]string
}

// loadTraced loads a model. In the QOperator format, ONNX Runtime's quantiser
// replaces a tensor X with X_quantized, X_scale and X_zero_point. A node is added
// that computes X from those again, or there would be nothing to compare.
func loadTraced(file *onnx.Model, inputs []Input) (*traced, error) {
	m, err := file.Whole()
	if err != nil {
		return nil, err
	}
	t := &traced{Model: m, inputs: inputs, quantised: map[string]string{}}
	index := graph.NewIndex(m.Graph)
	m.Graph.Nodes = nil
	for _, n := range index.Nodes {
		m.Graph.Nodes = append(m.Graph.Nodes, n)
		for _, bytes := range n.Outputs {
			name, ok := strings.CutSuffix(bytes, "_quantized")
			exists := index.Producer(name) != nil || index.Constant(name) != nil || find(m.Graph.Inputs, name) != nil
			if ok && !exists && index.Constant(name+"_scale") != nil && index.Constant(name+"_zero_point") != nil {
				m.Graph.Nodes = append(m.Graph.Nodes, codingNode("DequantizeLinear", name, bytes, name))
				t.quantised[name] = bytes
			}
		}
	}
	t.index = graph.NewIndex(m.Graph)
	return t, nil
}

// codingNode converts between a tensor and its bytes in the QOperator format.
func codingNode(op, tensor, from, to string) *onnx.Node {
	return &onnx.Node{Op: op, Inputs: []string{from, tensor + "_scale", tensor + "_zero_point"}, Outputs: []string{to}}
}

// tensors returns, in the graph's order, the tensors that lie between the inputs
// and the given outputs. Constants and the arithmetic on shapes are left out,
// because two exports of one model give the same names to different ones.
func (t *traced) tensors(outputs []string) (names []string) {
	readsValues := func(n *onnx.Node) bool { return !graph.Is(n, "Shape", "Size") }
	needed, varying := map[*onnx.Node]bool{}, map[*onnx.Node]bool{}
	for _, n := range t.index.Ancestors(nil, outputs...) {
		needed[n] = true
	}
	for _, n := range t.index.Descendants(readsValues, namesOf(t.Graph.Inputs)...) {
		varying[n] = true
	}
	for _, n := range t.index.Nodes {
		for _, name := range n.Outputs {
			if name != "" && varying[n] && needed[t.index.Producer(t.stored(name))] {
				names = append(names, name)
			}
		}
	}
	return names
}

// stored returns the value in which the graph itself holds a tensor.
func (t *traced) stored(name string) string { return cmp.Or(t.quantised[name], name) }

// nearest returns those of the candidates from which the tensors of a group are
// computed without another candidate in between.
func (t *traced) nearest(group, candidates []string) []string {
	candidateIn := map[string]string{}
	for _, name := range candidates {
		candidateIn[t.stored(name)] = name
	}
	var read []string
	for _, name := range group {
		read = append(read, graph.Reads(t.index.Producer(t.stored(name)))...)
	}
	between := func(n *onnx.Node) bool {
		return !slices.ContainsFunc(n.Outputs, func(value string) bool { return candidateIn[value] != "" })
	}
	for _, n := range t.index.Ancestors(between, read...) {
		read = append(read, graph.Reads(n)...)
	}
	found := map[string]bool{}
	for _, value := range read {
		name := candidateIn[value]
		if name != "" {
			found[name] = true
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// isolate returns a model that computes each tensor of a group from the given
// values of the tensors before it. Those become further inputs, under their own
// names, and the nodes that computed them write to other names.
func (t *traced) isolate(group []string, given []Input) *onnx.Model {
	m, g := new(*t.Model), new(*t.Graph)
	m.Graph = g
	g.Inputs = slices.Clone(g.Inputs)
	g.Nodes, g.Outputs, g.ValueInfo = nil, nil, nil
	renamed := map[string]string{}
	for _, input := range given {
		name := input.Name
		g.Inputs = append(g.Inputs, &onnx.ValueInfo{Name: name, Type: onnx.TensorType(input.Value.Elem, input.Value.Shape...)})
		renamed[name] = "ortrun/isolated/" + name
		if bytes, ok := t.quantised[name]; ok {
			renamed[bytes] = "ortrun/isolated/" + bytes
			g.Nodes = append(g.Nodes, codingNode("QuantizeLinear", name, name, bytes))
		}
	}
	rename := func(names []string) []string {
		names = slices.Clone(names)
		for i, name := range names {
			names[i] = cmp.Or(renamed[name], name)
		}
		return names
	}
	for _, original := range t.Graph.Nodes {
		n := new(*original)
		n.Outputs = rename(n.Outputs)
		if graph.Is(original, "DequantizeLinear") && t.quantised[original.Outputs[0]] != "" {
			n.Inputs = rename(n.Inputs)
		}
		g.Nodes = append(g.Nodes, n)
	}
	return cutAt(m, rename(group))
}

// node names the node that computes a tensor. It looks behind the nodes that only
// re-encode one, whose names are made up by a converter and tell the user nothing.
func (t *traced) node(name string) *NodeName {
	n := t.index.Producer(t.stored(name))
	if n == nil {
		return nil
	}
	var then []string
	for graph.Is(n, "QuantizeLinear", "DequantizeLinear", "Cast", "Identity") && t.index.Producer(n.Inputs[0]) != nil {
		then = append(then, n.Op)
		n = t.index.Producer(n.Inputs[0])
	}
	slices.Reverse(then)
	return &NodeName{n.Op, n.Name, then}
}
