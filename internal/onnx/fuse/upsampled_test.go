package fuse

import (
	"math"
	"testing"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
)

// project adds a 1x1 convolution with a bias.
func (s *sketch) project(v value, outputs, stride int) value {
	weights := s.constant(s.normal(0, 1/math.Sqrt(float64(v.channels)), outputs, v.channels, 1, 1))
	s.apply("Conv", v, weights+" "+s.constant(s.normal(0, 1, outputs)), "strides", []int{stride, stride})
	return s.reshaped(outputs, (v.height-1)/stride+1, (v.width-1)/stride+1)
}

// neck joins a few maps of different scales, and applies a 1x1 layer to them.
func (s *sketch) neck(x value) value {
	var joined value
	for i := range s.oneOf(2, 2, 3) {
		factor := s.oneOf(1, 1, 2, 2, 3)
		v := s.project(x, s.oneOf(8, 32, 40, 64), factor)
		s.apply("Resize", v, "_ "+s.constant([]float32{1, 1, float32(factor), float32(factor)}))
		v = s.reshaped(v.channels, x.height, x.width)
		if i > 0 {
			s.apply("Concat", joined, v.name, "axis", 1)
			v = s.reshaped(joined.channels+v.channels, x.height, x.width)
		}
		joined = v
	}
	v := s.project(joined, s.oneOf(8, 20, 64), s.oneOf(1, 1, 1, 2))
	for _, step := range []func(value) value{s.affine, s.add, s.activation, s.add} {
		if s.IntN(3) == 0 {
			v = step(v)
		}
	}
	return v
}

func TestUpsampledChannelsGiveTheSameSumsOnTheSmallMap(t *testing.T) {
	sets := instructionSets(t)
	divided := 0
	for seed := range *graphs {
		s := newSketch(seed)
		x := value{"x", 10, s.oneOf(6, 36), s.oneOf(6, 18)}
		s.Builder = onnxtest.New().Input(x.name, onnx.Float32, "batch", x.channels, x.height, x.width)
		s.values = []value{x}
		m, input := s.finish(s.neck(x))
		fused, _, err := Kernels(m, optionsFor(sets[int(seed)%len(sets)]))
		if err != nil {
			continue
		}
		used := map[string]int{}
		countOperators(fused, used)
		if used["ortrun.Conv"] > countOps(m.Graph, "Conv") {
			divided++
		}
		if e := relativeError(must(runPlain(m, input))[0], runFused(t, m, fused, 2, input)[0]); e > 1e-4 {
			t.Errorf("seed %d: the output differs by %.2g of its range", seed, e)
		}
	}
	if divided == 0 {
		t.Error("no layer was divided")
	}
}
