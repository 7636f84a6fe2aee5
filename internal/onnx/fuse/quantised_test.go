package fuse

import (
	"math"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/onnx/ops"
	"ortrun/internal/tensor"
)

// Every scale in these graphs is a power of two, so that each side's arithmetic is exact.

func (s *sketch) scaleAndZero(scale float32, zero int) string {
	return s.constant(scale) + " " + s.constant(must(tensor.From([]uint8{uint8(zero)})))
}

// round passes v through bytes with one of a few codings.
func (s *sketch) round(v value) (_ value, scale float32) {
	scale = 1 / float32(s.oneOf(16, 32))
	coding := s.scaleAndZero(scale, s.oneOf(60, 128))
	bytes := s.fresh()
	s.Node("QuantizeLinear", v.name+" "+coding, bytes)
	v.name = bytes
	return s.apply("DequantizeLinear", v, coding), scale
}

func randomIntegers[T int8 | int32](s *sketch, limit int, shape ...int) string {
	count := 1
	for _, size := range shape {
		count *= size
	}
	values := make([]T, count)
	for i := range values {
		values[i] = T(s.IntN(2*limit+1) - limit)
	}
	return s.constant(onnxtest.Array(values, shape...))
}

func (s *sketch) quantisedLayer(v value, limit int) value {
	v, scale := s.round(v)
	kernel, outputs, inputs, groups := s.oneOf(1, 3, 3), s.oneOf(8, 16, 20, 64), v.channels, 1
	if s.IntN(5) == 0 {
		outputs, inputs, groups = v.channels, 1, v.channels
	}
	scales, biasScales := make([]float32, outputs), make([]float32, outputs)
	for i := range scales {
		scales[i] = 1 / float32(s.oneOf(256, 512))
		biasScales[i] = scale * scales[i]
	}
	weights, bias := s.fresh(), s.fresh()
	zeros := s.constant(onnxtest.Array(make([]int8, outputs)))
	s.Node("DequantizeLinear", randomIntegers[int8](s, limit, outputs, inputs, kernel, kernel)+" "+s.constant(scales)+" "+zeros, weights, "axis", 0)
	s.Node("DequantizeLinear", randomIntegers[int32](s, 5000, outputs)+" "+s.constant(biasScales), bias, "axis", 0)
	attributes, height, width := s.window(v, kernel)
	s.apply("Conv", v, weights+" "+bias, append(attributes, "group", groups)...)
	v = s.reshaped(outputs, height, width)
	if s.IntN(4) == 0 {
		v = s.apply("Relu", v, "")
	}
	v, _ = s.round(v)
	if s.IntN(2) == 0 {
		gate, _ := s.round(s.apply("Sigmoid", v, ""))
		v = s.apply("Mul", v, gate.name)
	}
	return v
}

func quantisedGraph(seed uint64, limit int) (*onnx.Model, *tensor.Tensor) {
	s := newSketch(seed)
	s.resizeModes = 2
	maxPool := func(v value) value {
		return s.apply("MaxPool", v, "", "kernel_shape", []int{3, 3}, "pads", []int{1, 1, 1, 1})
	}
	steps := []func(value) value{s.concat, s.split, s.upsample, maxPool}
	v := s.values[0]
	if v.channels == 3 && seed%2 == 0 { // as 'ortrun optimize' does
		s.apply("Pad", v, s.constant([]int64{0, 0, 0, 0, 0, 1, 0, 0}))
		v = s.reshaped(4, v.height, v.width)
	}
	for range 4 {
		v, _ = s.round(s.quantisedLayer(v, limit))
		kept := s.values
		s.values = []value{v} // only values that were rounded are joined
		v = steps[s.IntN(len(steps))](v)
		s.values = slices.Concat(kept, []value{v})
	}
	return s.finish(v)
}

// asFloats has ONNX Runtime run each node as it is written, by making every value an output.
func asFloats(m *onnx.Model) *onnx.Model {
	plain, g := *m, *m.Graph
	plain.Graph = &g
	g.Outputs = slices.Clone(g.Outputs)
	for _, n := range g.Nodes {
		if n.Op != "QuantizeLinear" && n.Outputs[0] != g.Outputs[0].Name {
			g.Outputs = append(g.Outputs, &onnx.ValueInfo{Name: n.Outputs[0]})
		}
	}
	return &plain
}

func TestQuantisedGraphsGiveTheSameBytes(t *testing.T) {
	sets := instructionSets(t)
	used, dropped := map[string]int{}, 0
	for seed := range *graphs / 2 {
		m, x := quantisedGraph(seed, 64)
		fused, summary, err := Kernels(m, optionsFor(sets[int(seed)%len(sets)]))
		if err != nil || summary.Bytes < summary.Convolutions { // ONNX Runtime's own integer Conv may differ from its float one
			continue
		}
		countOperators(fused, used)
		if countOps(fused.Graph, "Pad") < countOps(m.Graph, "Pad") {
			dropped++
		}
		if e := relativeError(must(runPlain(asFloats(m), x))[0], runFused(t, m, fused, 2, x)[0]); e != 0 {
			t.Errorf("seed %d: the output differs by %.2g of its range", seed, e)
		}
	}
	if dropped == 0 {
		t.Error("no graph lost its blank channel")
	}
	expectOperators(t, used, "QConv QPlanarConv QWinogradConv QDepthwiseConv QMaxPool QCopy QChannelsFirst QChannelsLast")
}

func TestWeightsThatCouldSaturateNeedVNNI(t *testing.T) {
	m, _ := quantisedGraph(1, 127)
	if _, summary, err := Kernels(m, Options{Instructions: ops.AVX2VNNI}); err != nil || summary.Bytes != summary.Convolutions {
		t.Errorf("with VNNI: %+v, %v", summary, err)
	}
	if _, _, err := Kernels(m, Options{Instructions: ops.AVX2}); err == nil || !strings.Contains(err.Error(), "suit them") {
		t.Errorf("without VNNI: %v", err)
	}
}

func TestWinogradIsRefusedWhereSumsCouldWrapAround(t *testing.T) {
	for _, c := range []struct {
		weight int8
		inputs int
		fits   bool
	}{{127, 115, true}, {127, 116, false}, {-128, 114, true}, {-128, 115, false}} {
		weights := slices.Concat(make([]int8, 9*c.inputs), slices.Repeat([]int8{c.weight}, 9*c.inputs))
		if got := sumsFitWinograd(layer{outputs: 2}, weights); got != c.fits {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestUnsignedWeightsGiveTheSameSums(t *testing.T) {
	instructionSets(t)
	for _, zero := range []string{"", "zero"} {
		s := newSketch(3)
		in := s.values[0]
		s.Const("zero", must(tensor.From([]int8{-3})))
		s.Node("DynamicQuantizeLinear", in.name, "bytes scale offset")
		s.Node("ConvInteger", "bytes "+randomIntegers[int8](s, math.MaxInt8, 8, in.channels, 3, 3)+" offset "+zero, "y", "pads", []int{1, 1, 1, 1})
		s.Output("y", onnx.Int32, "batch", 8, in.height, in.width)
		m, x := s.finish()
		unsigned, changed := UnsignedWeights(m)
		if !HasSignedWeights(m) || HasSignedWeights(unsigned) || changed != 1 {
			t.Fatalf("%d nodes were changed", changed)
		}
		if e := relativeError(must(runPlain(m, x))[0], runFused(t, m, unsigned, 1, x)[0]); e != 0 {
			t.Errorf("the sums differ by %.2g of their range", e)
		}
	}
}

func TestWithVNNIOnlyWideInt8LayersUseWinograd(t *testing.T) {
	padded := graph.Pointwise
	padded.Kernel, padded.Pads = [2]int{3, 3}, [4]int{1, 1, 1, 1}
	for _, c := range []struct {
		channels int
		set      ops.Instructions
		uses     bool
	}{{8, ops.AVX2, false}, {32, ops.AVX2, true}, {32, ops.AVX2VNNI, false}, {64, ops.AVX2VNNI, true}} {
		f := &fuser{opts: optionsFor(c.set)}
		l := layer{node: &onnx.Node{Op: "Conv", Outputs: []string{"y"}}, window: padded, inputs: c.channels, outputs: c.channels, groups: 1, pixels: 1600, quantised: true}
		if saving := f.winogradSaving(l); (saving > 0) != c.uses {
			t.Errorf("%+v: the saving is %d", c, saving)
		}
	}
}
