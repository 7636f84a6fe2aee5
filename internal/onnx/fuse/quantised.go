package fuse

import (
	"math"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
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
	if !graph.Is(n, op) || n.Int("output_dtype", 0) != 0 || n.Int("block_size", 0) != 0 {
		return coding{}, false
	}
	scale, zero := elements[float32](f.constant(inputAt(n, 1))), elements[uint8](f.constant(inputAt(n, 2)))
	if len(scale) != 1 || len(zero) != 1 || !(scale[0] > 0 && scale[0] < math.MaxFloat32) {
		return coding{}, false
	}
	return coding{scale[0], zero[0]}, true
}

func (f *fuser) codingInputs(tensor string, c coding) []string {
	return []string{tensor, graph.Scalar(f.Editor, c.scale), graph.Scalar(f.Editor, c.zero)}
}

// restore adds a DequantizeLinear.
func (f *fuser) restore(bytes string, c coding) string {
	return f.once(func() string { return f.Op("DequantizeLinear", f.codingInputs(bytes, c)...) }, bytes, c)
}

func (f *fuser) dequantise(n *onnx.Node) bool {
	v := f.views[n.Inputs[0]]
	c, ok := f.codingOf(n, "DequantizeLinear")
	if !ok || v.elem != onnx.Uint8 {
		return false
	}
	f.define(n.Outputs[0], v.withCoding(c, onnx.Float32))
	return true
}

// quantise replaces a QuantizeLinear. Bytes that have its coding already are kept as they are.
func (f *fuser) quantise(n *onnx.Node) bool {
	v := f.views[n.Inputs[0]]
	c, ok := f.codingOf(n, "QuantizeLinear")
	if !ok || v.elem != onnx.Float32 {
		return false
	}
	v = v.mapParts(func(p part) part {
		if p.coding == c {
			return p
		}
		return f.convertPart(p, onnx.Float32, func(floats string) string { return f.Op(n.Op, f.codingInputs(floats, c)...) })
	})
	f.define(n.Outputs[0], v.withCoding(coding{}, onnx.Uint8))
	return true
}

// integers reads a constant that is stored as integers around 0, with a scale for each
// of its first axis's places or one for all. It returns a scale for each place.
func integers[T int8 | int32](f *fuser, name string) (values []T, dims []int, scales []float32) {
	n := f.index.ProducerOp(name, "DequantizeLinear")
	if n == nil || n.Int("block_size", 0) != 0 {
		return nil, nil, nil
	}
	stored := f.constant(n.Inputs[0])
	values = elements[T](stored)
	scales = elements[float32](f.constant(inputAt(n, 1)))
	zeros := elements[T](f.constant(inputAt(n, 2)))
	centred := inputAt(n, 2) == "" || zeros != nil && slices.Min(zeros) == 0 && slices.Max(zeros) == 0
	switch {
	case values == nil || len(stored.Dims) == 0 || !centred:
	case len(scales) == 1:
		return values, stored.Dims, slices.Repeat(scales, stored.Dims[0])
	case len(scales) == stored.Dims[0] && n.Int("axis", 1) == 0:
		return values, stored.Dims, scales
	}
	return nil, nil, nil
}

// quantisedConv replaces a Conv between a DequantizeLinear and a QuantizeLinear, and
// the activation after it.
func (f *fuser) quantisedConv(n *onnx.Node) bool {
	weights, dims, scales := integers[int8](f, inputAt(n, 1))
	l, ok := f.readLayer(n, dims)
	l.quantised = true
	if !ok || !f.suits(l) {
		return false
	}
	if fewer := f.dropBlankChannel(&l, weights); fewer != nil {
		weights = fewer
	} else if !f.isExact(l, weights) {
		return false
	}
	in, suits := f.input(l.source, l.inputs, onnx.Float32)
	bytes, from, coded := in.coded()
	bias := f.integerBias(inputAt(n, 2), from.scale, scales)
	t, found := f.findTable(n.Outputs[0])
	if !suits || !coded || bias == nil || !found {
		return false
	}
	factors := make([]float32, l.outputs)
	for i, scale := range scales {
		factors[i] = from.scale * scale / t.coding.scale
	}
	out := f.eachGroup(l, bytes, func(in view, first, count int) *onnx.Node {
		conv := f.convolution(f.method(l), l, in, count).SetAttr("zero_points", []int{int(from.zero), int(t.coding.zero)})
		conv.Inputs = append(conv.Inputs, filters(f, l, weights, first, count), graph.Constant(f.Editor, bias[first:first+count], count),
			graph.Constant(f.Editor, factors[first:first+count], count), graph.Constant(f.Editor, t.entries, len(t.entries)))
		return conv
	})
	for _, absorbed := range t.nodes {
		f.absorbed[absorbed] = true
	}
	f.define(t.value, out)
	f.summary.Fused++
	f.summary.Int8++
	return true
}

// dropBlankChannel makes a first layer skip the channel of zeros that was added to a picture
// for the sake of ONNX Runtime's kernels. It returns the remaining weights, or nil.
func (f *fuser) dropBlankChannel(l *layer, weights []int8) (fewer []int8) {
	restore := f.index.Producer(l.source)
	c, ok := f.codingOf(restore, "DequantizeLinear")
	if !ok || !l.suitsPlanes() || l.inputs == 1 || l.isDepthwise() {
		return nil
	}
	round := f.index.Producer(restore.Inputs[0])
	if rounding, _ := f.codingOf(round, "QuantizeLinear"); rounding != c {
		return nil
	}
	pad := f.index.Producer(round.Inputs[0])
	if !slices.Equal(f.zeroPads(pad), []int64{0, 0, 0, 0, 0, 1, 0, 0}) {
		return nil
	}
	taps := l.window.kernel[0] * l.window.kernel[1]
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
	bias, _, scales := integers[int32](f, name)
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
	inputs, taps := l.inputs/l.groups, l.window.kernel[0]*l.window.kernel[1]
	if l.isDepthwise() {
		return taps*255*128 < 1<<24 // it sums in floats
	}
	if f.opts.VNNI || f.winograd[l.node] {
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
