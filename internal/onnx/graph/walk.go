package graph

import (
	"iter"
	"slices"

	"ortrun/internal/onnx"
)

// Source looks through pass-through nodes. Starting at a value, it moves to the
// first input of its producer for as long as that node passes through, and
// returns the value at which it stops.
func (x *Index) Source(value string, through func(*onnx.Node) bool) string {
	for {
		n := x.producers[value]
		if n == nil || len(n.Inputs) == 0 || !through(n) {
			return value
		}
		value = n.Inputs[0]
	}
}

// Ancestors returns the nodes on which the values depend, nearest first. The
// walk enters only the nodes that pass through, or all of them if through is nil.
func (x *Index) Ancestors(through func(*onnx.Node) bool, values ...string) []*onnx.Node {
	producer := func(value string) []*onnx.Node {
		if n := x.producers[value]; n != nil {
			return []*onnx.Node{n}
		}
		return nil
	}
	return breadthFirst(values, through, producer, Reads)
}

// Descendants returns the nodes that depend on the values, nearest first. The
// walk enters only the nodes that pass through, or all of them if through is nil.
func (x *Index) Descendants(through func(*onnx.Node) bool, values ...string) []*onnx.Node {
	return breadthFirst(values, through, x.Consumers, func(n *onnx.Node) []string { return n.Outputs })
}

func breadthFirst(start []string, through func(*onnx.Node) bool, nodesOf func(string) []*onnx.Node, valuesOf func(*onnx.Node) []string) []*onnx.Node {
	var found []*onnx.Node
	seen := map[*onnx.Node]bool{}
	for queue := slices.Clone(start); len(queue) > 0; queue = queue[1:] {
		for _, n := range nodesOf(queue[0]) {
			if seen[n] {
				continue
			}
			seen[n] = true
			if through == nil || through(n) {
				found = append(found, n)
				queue = append(queue, valuesOf(n)...)
			}
		}
	}
	return found
}

// Downstream returns the outputs of the nodes that pass from, and every value
// that is computed from those by nodes that pass through. A nil through passes all.
func (x *Index) Downstream(from, through func(*onnx.Node) bool) map[string]bool {
	return spread(slices.All(x.Nodes), from, through, Reads, func(n *onnx.Node) []string { return n.Outputs })
}

// Upstream returns the inputs of the nodes that pass from, and every value from
// which those are computed by nodes that pass through. A nil through passes all.
func (x *Index) Upstream(from, through func(*onnx.Node) bool) map[string]bool {
	return spread(slices.Backward(x.Nodes), from, through, func(n *onnx.Node) []string { return n.Outputs }, Reads)
}

// spread marks values in one pass. A node that has a marked value on its near
// side marks those on its far side.
func spread(nodes iter.Seq2[int, *onnx.Node], from, through func(*onnx.Node) bool, near, far func(*onnx.Node) []string) map[string]bool {
	marked := map[string]bool{}
	isMarked := func(value string) bool { return marked[value] }
	for _, n := range nodes {
		reached := slices.ContainsFunc(near(n), isMarked) && (through == nil || through(n))
		if !reached && !from(n) {
			continue
		}
		for _, value := range far(n) {
			if value != "" {
				marked[value] = true
			}
		}
	}
	return marked
}

// Prune removes the nodes, initializers and value types that no output of g
// depends on, and puts the nodes in topological order. An initializer that is
// also a graph input stays, since without it the input would have to be fed.
func Prune(g *onnx.Graph) {
	x := NewIndex(g)
	needed := map[string]bool{}
	for _, output := range g.Outputs {
		needed[output.Name] = true
	}
	isNeeded := func(value string) bool { return value != "" && needed[value] }
	var live []*onnx.Node
	for _, n := range slices.Backward(x.Nodes) {
		if !slices.ContainsFunc(n.Outputs, isNeeded) {
			continue
		}
		live = append(live, n)
		for _, value := range Reads(n) {
			needed[value] = true
		}
	}
	slices.Reverse(live)
	g.Nodes = live
	for _, input := range g.Inputs {
		needed[input.Name] = true
	}
	g.Initializers = slices.DeleteFunc(g.Initializers, func(t *onnx.Tensor) bool { return !needed[t.Name] })
	g.ValueInfo = slices.DeleteFunc(g.ValueInfo, func(v *onnx.ValueInfo) bool { return !needed[v.Name] })
}

// FromPixels returns the values that may differ between two runs whose inputs have the same shapes.
// Every other value is constant, or follows from those shapes alone.
func (x *Index) FromPixels() map[string]bool {
	varies := map[string]bool{}
	for _, input := range x.inputs {
		varies[input.Name] = x.Constant(input.Name) == nil
	}
	for _, n := range x.Nodes {
		if len(n.Outputs) == 1 && x.Constant(n.Outputs[0]) != nil || x.MeasuresInput(n) {
			continue
		}
		if !Checked(n) || n.Op == "Dropout" || slices.ContainsFunc(n.Inputs, func(name string) bool { return varies[name] }) {
			for _, name := range n.Outputs {
				varies[name] = name != ""
			}
		}
	}
	return varies
}

// MeasuresInput says whether n gives the whole shape of one of the graph's inputs.
func (x *Index) MeasuresInput(n *onnx.Node) bool {
	return Is(n, "Shape") && len(n.Attributes) == 0 && x.Shape(n.Inputs[0]) != nil &&
		slices.ContainsFunc(x.inputs, func(v *onnx.ValueInfo) bool { return v.Name == n.Inputs[0] })
}
