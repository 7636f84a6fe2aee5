package simplify

import (
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// A classifier or an embedder reads one token of its last block. Nearly all nodes of a block treat
// each token by itself, so they need to compute only that one. The keys and values are the exception.

// A span is the places of one axis that are read. The zero value stands for all of a tensor.
type span struct{ axis, first, count int }

type narrower struct {
	*graph.Editor
	read  map[string]span // by each value that anything reads
	twins map[string]string
}

// maxNarrowed bounds the nodes that follow from one cut.
const maxNarrowed = 512

// narrow moves each cut of a few places up the graph, where that saves a matrix product. It returns
// how many nodes compute less.
func narrow(m *onnx.Model) (*onnx.Model, int) {
	w := &narrower{Editor: graph.Edit(m), read: map[string]span{}, twins: map[string]string{}}
	x := w.Index
	for _, output := range w.Graph.Outputs {
		w.read[output.Name] = span{}
	}
	for _, n := range slices.Backward(x.Nodes) {
		spans := w.inputSpans(n)
		for i, name := range graph.Reads(n) {
			var wanted span
			if i < len(spans) {
				wanted = spans[i]
			}
			if before, ok := w.read[name]; ok && before != wanted {
				wanted = span{}
			}
			w.read[name] = wanted
		}
	}
	for _, n := range x.Nodes {
		if cut := w.cutOf(n); cut.count > 0 && w.read[n.Inputs[0]] == cut {
			w.narrowAbove(n, cut)
		}
	}
	if len(w.twins) == 0 {
		return m, 0
	}
	return w.Done(), len(w.twins)
}

// cutOf returns the places that a Slice or a Gather reads, if they lie along one axis.
func (w *narrower) cutOf(n *onnx.Node) span {
	if !graph.Is(n, "Slice", "Gather") {
		return span{}
	}
	cuts, ok := w.Index.Cuts(n, 0)
	if !ok || len(cuts) != 1 || cuts[0].Step != 1 || !isPlain(w.Index.Shape(n.Outputs[0])) {
		return span{}
	}
	if count, fixed := cuts[0].Count.Int(); fixed && count > 0 {
		return span{cuts[0].Axis, cuts[0].First, count}
	}
	return span{}
}

// isPlain says whether a Reshape can be given this shape without measuring what we want to leave out.
func isPlain(shape graph.Shape) bool {
	return shape != nil && !slices.ContainsFunc(shape, func(s graph.Size) bool { return !s.FromInputs() || s.Is(0) })
}

// inputSpans returns what n reads of each of its first inputs.
func (w *narrower) inputSpans(n *onnx.Node) []span {
	if cut := w.cutOf(n); cut.count > 0 {
		return []span{cut}
	}
	if !graph.Checked(n) || len(n.Outputs) != 1 || w.read[n.Outputs[0]].count == 0 {
		return nil
	}
	wanted := w.read[n.Outputs[0]]
	var spans []span
	for _, axis := range w.inputAxes(n, wanted.axis) {
		if axis == whole {
			spans = append(spans, span{})
		} else {
			spans = append(spans, span{axis, wanted.first, wanted.count})
		}
	}
	return spans
}

const whole = -1

// inputAxes returns the axis of each of n's first inputs that becomes this axis of its output, place by
// place. An input that has no such axis is needed whole. It returns nil if n mixes the places.
func (w *narrower) inputAxes(n *onnx.Node, axis int) []int {
	x := w.Index
	from, to := x.Shape(n.Inputs[0]), x.Shape(n.Outputs[0])
	rank := len(to)
	switch {
	case !isPlain(to) || from == nil:
	case graph.IsElementwise(n):
		return w.broadcastAxes(n.Inputs, to, axis)
	case graph.IsReshape(n):
		for i := range from {
			if from[i] == to[axis] && from[:i].Count() == to[:axis].Count() {
				return []int{i}
			}
		}
	case n.Op == "Transpose":
		return []int{x.Order(n)[axis]}
	case n.Op == "MatMul" && axis == rank-2:
		return []int{len(from) - 2}
	case n.Op == "Gemm" && axis == 0 && n.Int("transA", 0) == 0 && len(x.Shape(graph.Input(n, 2))) <= 1:
		return []int{0}
	case n.Op == "Attention" && axis == rank-2 && n.Int("is_causal", 0) == 0 && len(n.Inputs) <= 4:
		mask := w.broadcastAxes(n.Inputs[3:], to[axis:], 0)
		if len(n.Inputs) == 3 || mask != nil {
			return append([]int{axis, whole, whole}, mask...)
		}
	case axis < rank-1 && w.isAlongLastAxis(n):
		return []int{axis}
	}
	return nil
}

func (w *narrower) broadcastAxes(inputs []string, to graph.Shape, axis int) (axes []int) {
	for _, name := range inputs {
		shape := w.Index.Shape(name)
		own := axis + len(shape) - len(to)
		switch {
		case name != "" && shape == nil:
			return nil
		case own < 0 || shape[own].Is(1):
			own = whole
		case shape[own] != to[axis]:
			return nil
		}
		axes = append(axes, own)
	}
	return axes
}

// isAlongLastAxis says whether n works on each row of its first input by itself.
func (w *narrower) isAlongLastAxis(n *onnx.Node) bool {
	x := w.Index
	if graph.Is(n, "LayerNormalization", "RMSNormalization") {
		isList := func(name string) bool { return name == "" || len(x.Shape(name)) == 1 }
		return isList(graph.Input(n, 1)) && isList(graph.Input(n, 2)) && x.OnLastAxis(n, w.Opset())
	}
	return graph.Is(n, "Softmax", "ReduceMean") && x.OnLastAxis(n, w.Opset())
}

// narrowAbove gives a cut a narrow twin of each node that only it needs.
func (w *narrower) narrowAbove(cut *onnx.Node, read span) {
	x := w.Index
	passes := func(n *onnx.Node) bool { return w.cutOf(n).count == 0 && w.inputSpans(n) != nil }
	above := x.Ancestors(passes, cut.Inputs[0])
	if len(above) > maxNarrowed || !slices.ContainsFunc(above, graph.Ops("MatMul", "Gemm", "Attention")) {
		return
	}
	var twinOf func(value string, s span) string
	twinOf = func(value string, s span) string {
		n := x.Producer(value)
		if n == nil || !passes(n) {
			return w.Once(func() string { return w.Narrow(value, s.axis, s.first, s.count) }, value, s)
		}
		if w.twins[value] != "" {
			return w.twins[value]
		}
		inputs := slices.Clone(n.Inputs)
		for i, s := range w.inputSpans(n) {
			if s.count > 0 {
				inputs[i] = twinOf(inputs[i], s)
			}
		}
		if graph.IsReshape(n) {
			shape := slices.Clone(x.Shape(value))
			shape[s.axis] = graph.Fixed(s.count)
			w.twins[value] = w.Reshape(inputs[0], shape)
		} else {
			twin := w.Node(n.Op, inputs...)
			twin.Name, twin.Attributes = n.Name+" ("+twin.Name+")", n.Attributes
			w.twins[value] = twin.Outputs[0]
		}
		return w.twins[value]
	}
	graph.Become(cut, "Reshape", twinOf(cut.Inputs[0], read), w.Sizes(x.Shape(cut.Outputs[0])...))
}
