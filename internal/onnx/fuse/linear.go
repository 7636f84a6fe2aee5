package fuse

import (
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/onnx/ops"
)

// linear replaces a MatMul or a Gemm with constant weights, and the nodes that it can absorb.
func (f *fuser) linear(n *onnx.Node) bool {
	l, ok := f.readLinear(n)
	if !ok {
		return false
	}
	t := f.newTail(n.Outputs[0], make([]float32, l.outputs), false)
	if n.Op == "Gemm" && !f.readGemm(n, t) {
		return false
	}
	if n.Op == "MatMul" || n.Int("transB", 0) == 0 {
		l.weights = f.Transpose(l.weights, 1, 0) // which packing reads in place
	}
	t.absorbAffine()
	if !f.splitGate(l, t) {
		t.absorb()
		f.emitLinear(l, t)
	}
	f.summary.Linear++
	f.summary.count(f.arithmetic(l))
	return true
}

func (f *fuser) readLinear(n *onnx.Node) (l layer, ok bool) {
	x := f.Index
	l = layer{node: n, source: n.Inputs[0], weights: graph.Input(n, 1), window: graph.Pointwise, groups: 1}
	dims, _ := x.Shape(l.weights).Ints()
	quantised := x.ProducerOp(l.source, "DequantizeLinear") != nil // which ONNX Runtime runs in integers
	if !x.IsConstant(l.weights) || x.Elem(l.weights) != onnx.Float32 || len(dims) != 2 || quantised {
		return l, false
	}
	l.inputs, l.outputs = dims[0], dims[1]
	if n.Int("transB", 0) != 0 {
		l.inputs, l.outputs = dims[1], dims[0]
	}
	const usualTokens = 256
	l.pixels = usualTokens
	shape := x.Shape(n.Outputs[0])
	if shape != nil {
		l.pixels = shape[:len(shape)-1].Count().Guess()
	}
	valid := shape != nil || x.Shape(l.source) == nil
	return l, valid && l.inputs > 0 && l.outputs >= leastOutputs
}

// readGemm puts a Gemm's factors and its bias into a tail, and says whether that is all that it does.
func (f *fuser) readGemm(n *onnx.Node, t *tail) bool {
	if name := graph.Input(n, 2); name != "" {
		t.shift = slices.Clone(f.perChannel(name, 2, 0, len(t.scale)))
	}
	for c := range t.shift {
		t.scale[c] = graph.Number(n, "alpha", 1)
		t.shift[c] *= graph.Number(n, "beta", 1)
	}
	return t.shift != nil && n.Int("transA", 0) == 0 && len(f.Index.Shape(n.Inputs[0])) == 2
}

func (f *fuser) emitLinear(l layer, t *tail) {
	op := newLayer(ops.Linear, len(t.scale))
	op.Arithmetic = f.arithmetic(l)
	op.AddSource(0, l.inputs, 1)
	t.finish(op, []string{l.source}, l.weights, 0)
	f.name(t.value)
}

// splitGate makes two layers of one whose output is cut into a gate and what that gate multiplies, as
// SwiGLU is often written. Each can then absorb its share of the nodes that follow.
func (f *fuser) splitGate(l layer, t *tail) bool {
	x := f.Index
	var halves []string
	var ranges [][2]int
	for _, n := range x.Consumers(t.value) {
		found := f.ranges(n, len(x.Shape(t.value))-1)
		if found == nil || n.Inputs[0] != t.value {
			return false
		}
		halves, ranges = append(halves, n.Outputs...), append(ranges, found...)
	}
	multiplies := func(half string) bool { return graph.Is(x.SoleConsumer(half), "Mul") }
	if x.IsOutput(t.value) || len(halves) != 2 || !slices.ContainsFunc(halves, multiplies) {
		return false
	}
	// Neither half is ready while the first takes its tail, so only the second can take the product.
	tails := make([]*tail, len(halves))
	for i, r := range ranges {
		tails[i] = f.newTail(halves[i], t.shift[r[0]:][:r[1]], false)
		copy(tails[i].scale, t.scale[r[0]:])
		tails[i].absorb()
		t.take(x.Producer(halves[i]))
	}
	for i, r := range ranges {
		half := l
		half.weights = f.Narrow(l.weights, 0, r[0], r[1])
		f.emitLinear(half, tails[i])
	}
	return true
}
