package fuse

import (
	"math"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/onnx/ops"
)

// This file reads graphs in QDQ form, where every 8-bit value passes through a
// QuantizeLinear and a DequantizeLinear, and the nodes between them are float ones.

// A coding says what a byte stands for: (byte - zero) * scale. The zero value is none.
type coding struct {
	scale float32
	zero  uint8
}

func (c coding) isSet() bool { return c.scale != 0 }

func (c coding) decode(b float32) float32 { return (b - float32(c.zero)) * c.scale }

func (c coding) encode(x float32) float32 {
	return float32(min(max(math.RoundToEven(float64(x/c.scale))+float64(c.zero), 0), 255))
}

// codingOf reads a node of op that has one constant scale, and uint8 values.
func (f *fuser) codingOf(n *onnx.Node, op string) (coding, bool) {
	if !graph.Checked(n) || n.Op != op || n.Int("output_dtype", 0) != 0 || n.Int("block_size", 0) != 0 {
		return coding{}, false
	}
	scale, _ := f.scalar(graph.Input(n, 1), 1)
	zero := graph.Elements[uint8](f.Index, graph.Input(n, 2))
	if len(zero) != 1 || !(scale > 0 && scale < math.MaxFloat32) {
		return coding{}, false
	}
	return coding{scale, zero[0]}, true
}

func (f *fuser) codingInputs(tensor string, c coding) []string {
	return []string{tensor, graph.Scalar(f.Editor, c.scale), graph.Scalar(f.Editor, c.zero)}
}

// restore adds a DequantizeLinear.
func (f *fuser) restore(bytes string, c coding) string {
	return f.Once(func() string { return f.Op("DequantizeLinear", f.codingInputs(bytes, c)...) }, bytes, c)
}

func (f *fuser) dequantise(n *onnx.Node) bool {
	v, _ := f.view(n.Inputs[0])
	c, ok := f.codingOf(n, "DequantizeLinear")
	if !ok || v.elem != onnx.Uint8 {
		return false
	}
	f.define(n.Outputs[0], v.withCoding(c, onnx.Float32))
	return true
}

// quantise replaces a QuantizeLinear. Bytes that have its coding already are kept as they are.
func (f *fuser) quantise(n *onnx.Node) bool {
	v, _ := f.view(n.Inputs[0])
	c, ok := f.codingOf(n, "QuantizeLinear")
	if !ok || v.elem != onnx.Float32 {
		return false
	}
	v = v.mapParts(func(p part) part {
		if p.coding == c {
			return p
		}
		return f.convertPart(p, func(floats string) string { return f.Op(n.Op, f.codingInputs(floats, c)...) })
	})
	f.define(n.Outputs[0], v.withCoding(coding{}, onnx.Uint8))
	return true
}

// integers reads a constant that is stored as integers around 0, with a scale for each
// of its first axis's places or one for all. It returns a scale for each place.
func integers[T int8 | int32](f *fuser, name string) (values []T, scales []float32) {
	x := f.Index
	n := f.producer(name, "DequantizeLinear")
	if n == nil || n.Int("block_size", 0) != 0 {
		return nil, nil
	}
	dims, _ := x.Shape(name).Ints()
	values, scales = graph.Elements[T](x, n.Inputs[0]), graph.Elements[float32](x, graph.Input(n, 1))
	zeros := graph.Elements[T](x, graph.Input(n, 2))
	centred := graph.Input(n, 2) == "" || len(zeros) == len(scales) && zeros != nil && slices.Min(zeros) == 0 && slices.Max(zeros) == 0
	switch {
	case values == nil || len(dims) == 0 || !centred:
	case len(scales) == 1:
		return values, slices.Repeat(scales, dims[0])
	case len(scales) == dims[0] && n.Int("axis", 1) == 0:
		return values, scales
	}
	return nil, nil
}

// quantisedConv replaces a Conv between a DequantizeLinear and a QuantizeLinear, and
// the activation after it.
func (f *fuser) quantisedConv(n *onnx.Node) bool {
	l, ok := f.readLayer(n)
	if !ok || !l.quantised || !f.suits(l) {
		return false
	}
	weights, scales := integers[int8](f, l.weights)
	if weights == nil {
		return false
	}
	if fewer := f.dropBlankChannel(&l, weights); fewer != nil {
		weights = fewer
	} else if !f.isExact(l, weights) {
		return false
	}
	in, suits := f.input(l.source, l.inputs)
	bytes, from, coded := in.coded()
	bias := f.integerBias(graph.Input(n, 2), from.scale, scales)
	t, found := f.findTable(n.Outputs[0])
	if !suits || !coded || bias == nil || !found {
		return false
	}
	factors := make([]float32, l.outputs)
	for i, scale := range scales {
		factors[i] = from.scale * scale / t.coding.scale
	}
	e := f.Editor
	l.weights = graph.Constant(e, weights, l.outputs, len(weights)/l.outputs)
	out := f.eachGroup(l, bytes, func(g group) string {
		g.InputZero, g.OutputZero = int64(from.zero), int64(t.coding.zero)
		count := int(g.Outputs)
		constants := []string{
			g.weights, graph.Constant(e, bias[g.first:][:count], count),
			graph.Constant(e, factors[g.first:][:count], count), graph.Constant(e, t.entries, len(t.entries)),
		}
		return f.emit(g.Layer, append(g.sources, constants...)...)
	})
	for _, absorbed := range t.nodes {
		f.absorbed[absorbed] = true
	}
	f.define(t.nodes[len(t.nodes)-1].Outputs[0], out)
	f.summary.Convolutions++
	f.summary.count(ops.Bytes)
	return true
}

// A table stands for the nodes after a quantised convolution. Its sums are rounded to
// bytes first, and whatever is computed from one byte alone has only 256 answers. So
// SiLU in QDQ form, which is seven nodes, becomes one look-up with the same roundings.
type table struct {
	coding  coding       // to which the sums are rounded
	entries []uint8      // the final byte for each of those
	nodes   []*onnx.Node // that it replaces, of which the last gives the final bytes
}

// findTable reads the nodes after a convolution's output.
func (f *fuser) findTable(output string) (t table, ok bool) {
	low, high := math.Inf(-1), math.Inf(1)
	n := f.Index.SoleConsumer(output)
	if a, ok := f.activationOf(n); ok && a.kind == ops.Clip { // which gives the same bytes after the rounding as before it
		low, high = a.alpha, a.beta
		t.nodes = append(t.nodes, n)
		n = f.Index.SoleConsumer(n.Outputs[0])
	}
	t.coding, ok = f.codingOf(n, "QuantizeLinear")
	if !ok {
		return t, false
	}
	bytes := make([]float32, 256)
	for i := range bytes {
		bytes[i] = min(max(float32(i), t.coding.encode(float32(low))), t.coding.encode(float32(high)))
	}
	longest := function{results: bytes}
	for fn := range f.functionsOf(n.Outputs[0], bytes) {
		if fn.nodes[len(fn.nodes)-1].Op == "QuantizeLinear" {
			longest = fn
		}
	}
	t.nodes = slices.Concat(t.nodes, []*onnx.Node{n}, longest.nodes)
	for _, b := range longest.results {
		t.entries = append(t.entries, uint8(b))
	}
	return t, true
}

// dropBlankChannel makes a first layer skip the channel of zeros that was added to a picture
// for the sake of ONNX Runtime's kernels. It returns the remaining weights, or nil.
func (f *fuser) dropBlankChannel(l *layer, weights []int8) (fewer []int8) {
	restore := f.Index.Producer(l.source)
	c, ok := f.codingOf(restore, "DequantizeLinear")
	if !ok || !l.suitsPlanes() || l.inputs == 1 || l.isDepthwise() {
		return nil
	}
	round := f.Index.Producer(restore.Inputs[0])
	if rounding, _ := f.codingOf(round, "QuantizeLinear"); rounding != c {
		return nil
	}
	pad := f.Index.Producer(round.Inputs[0])
	if !slices.Equal(f.zeroPads(pad), []int{0, 0, 0, 0, 0, 1, 0, 0}) {
		return nil
	}
	taps := l.taps()
	for filter := range slices.Chunk(weights, l.inputs*taps) {
		fewer = append(fewer, filter[:len(filter)-taps]...)
	}
	l.inputs--
	l.source = f.Op("QuantizeLinear", f.codingInputs(pad.Inputs[0], c)...)
	f.entered[l.source] = f.enter(l.source, l.inputs, onnx.Uint8).withCoding(c, onnx.Float32)
	return fewer
}

// integerBias returns a bias that can be added to the integer sums as it is, or nil.
func (f *fuser) integerBias(name string, inputScale float32, weightScales []float32) []int32 {
	if name == "" {
		return make([]int32, len(weightScales))
	}
	bias, scales := integers[int32](f, name)
	matches := func(own, weights float32) bool { return math.Abs(float64(own/(inputScale*weights)-1)) < 1e-5 }
	if len(bias) != len(weightScales) || !slices.EqualFunc(scales, weightScales, matches) {
		return nil
	}
	return bias
}

// isExact says whether the kernels can multiply by these weights without saturating.
// Without VNNI they add each pair of products in 16 bits, and 'ortrun optimize' bounds
// its weights so that those fit.
func (f *fuser) isExact(l layer, weights []int8) bool {
	inputs, taps := l.inputs/l.groups, l.taps()
	if l.isDepthwise() {
		return taps*255*128 < 1<<24 // it sums in floats
	}
	if f.opts.Instructions.HasVNNI() || f.winograd[l.node] {
		return true
	}
	for filter := range slices.Chunk(weights, inputs*taps) {
		at := func(i int) int { return int(filter[i%inputs*taps+i/inputs]) } // in the kernel's order
		for i := 0; i+1 < len(filter); i += 2 {
			if sum := at(i) + at(i+1); sum > 128 || sum < -128 {
				return false
			}
		}
	}
	return true
}
