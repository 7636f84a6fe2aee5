package optimize

import (
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/optimize/optimizetest"
	"ortrun/internal/session"
	"ortrun/internal/session/ortlib/ortlibtest"
	"ortrun/internal/tensor"
)

func feeds(images ...*tensor.Tensor) func(func(feed, error) bool) {
	return func(yield func(feed, error) bool) {
		for _, image := range images {
			if !yield(feed{image}, nil) {
				return
			}
		}
	}
}

func TestInt8KeepsTheScoresAndLeavesTheTailInFloat(t *testing.T) {
	x := rewritten(t, optimizetest.YOLO(optimizetest.V8, 64, 64).Open(t), everything)
	p := planInt8(x.model, false)
	stats, err := calibrate(t.Context(), x.model, p, feeds(noise(1, 1, 3, 64, 64), noise(2, 1, 3, 32, 64)), 0)
	check(t, err)
	m, err := quantise(x.model, p, stats)
	check(t, err)

	var rounded []bool
	producers := m.Graph.Producers()
	for _, n := range m.Graph.Nodes {
		if n.Op == "Conv" {
			rounded = append(rounded, producers[n.Inputs[1]] != nil)
		}
	}
	if want := []bool{true, true, true, true, false, false, false, false, false}; !slices.Equal(rounded, want) {
		t.Errorf("convolutions in 8 bits: %v, want %v", rounded, want)
	}
	scores := func(m *onnx.Model) *tensor.Tensor {
		rows, err := runOn(t, m, noise(3, 1, 3, 48, 64)).Narrow(1, 4, 2)
		check(t, err)
		return rows
	}
	wantClose(t, scores(m), scores(x.model), 0.05)
}

func TestPlan(t *testing.T) {
	b := onnxtest.New().Input("x", onnx.Float32, 1, 2, 4, 4).Output("y", onnx.Float32, 1, 2, 4, 4).
		Const("w", slices.Repeat([]float32{1}, 4), 2, 2, 1, 1).Const("depthwise", []float32{1, 2}, 2, 1, 1, 1).
		Node("Conv", "x w", "a").Node("Relu", "a", "b").Node("Conv", "b depthwise", "c", "group", 2).
		Node("Split", "c", "d e", "axis", 1).Node("Sigmoid", "e", "f").Node("Concat", "d f", "g", "axis", 1).
		Node("Conv", "g w", "h").Node("Conv", "h w", "i").Node("Sigmoid", "i", "y")
	p := planInt8(b.Model, false)
	if got := strings.Join(p.values, ""); got != "xbcdefgh" {
		t.Errorf("holds %s; want neither a, which its Relu is fused with, nor the tail", got)
	}
	for _, name := range p.values {
		if shares := p.scaleOwner(name) == p.scaleOwner("c"); shares != (name >= "c" && name <= "g") {
			t.Errorf("%s shares the scale of c: %v", name, shares)
		}
	}
	if got := planInt8(b.Model, true).convs; len(got) != 1 || !got["h"] {
		t.Errorf("the cautious plan has %v, want h alone", got)
	}
}

func TestCalibration(t *testing.T) {
	check(t, session.Start(ortlibtest.Library(t), false))
	b := onnxtest.New().Input("x", onnx.Float32, 1, 2, 1, 2).Output("y", onnx.Float32, 1, 2, 1, 2).
		Const("w", []float32{2, 0, 0, -1}, 2, 2, 1, 1).Node("Conv", "x w", "a").Node("Conv", "a w", "y")
	image := func(values ...float32) *tensor.Tensor { return onnxtest.Array(values, 1, 2, 1, 2) }
	p := planInt8(b.Model, false)
	s, err := calibrate(t.Context(), b.Model, p, feeds(image(0, 1, 1, 3), image(1, 4, 5, 1)), 0)
	check(t, err)
	if s.typical["a"] != (interval{-4, 5}) || s.extreme["a"] != (interval{-5, 8}) || !slices.Equal(s.means["x"], []float64{1.5, 2.5}) {
		t.Errorf("got %+v", s)
	}
	_, err = calibrate(t.Context(), b.Model, p, feeds(image(0, 3e38, 0, 0)), 0)
	if err == nil || !strings.Contains(err.Error(), `"a" reaches +Inf`) {
		t.Errorf("an overflow gave %v", err)
	}
}

func anyKernel(t *rapid.T) kernel {
	k := kernel{groups: 1, outputs: 2, inputs: rapid.IntRange(1, 5).Draw(t, "inputs"), height: rapid.IntRange(1, 3).Draw(t, "side")}
	k.width = k.height
	n := k.outputs * k.inputs * k.height * k.width
	k.weights = rapid.SliceOfN(rapid.Float32Range(-4, 4), n, n).Draw(t, "weights")
	k.bias = rapid.SliceOfN(rapid.Float32Range(-50, 50), k.outputs, k.outputs).Draw(t, "bias")
	return k
}

func TestNoPairOfWeightsCanSaturate(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		k := anyKernel(t)
		weights, err := onnxtest.Array(k.round(0.1, make([]float64, k.inputs)).weights, k.outputs, k.inputs, k.height, k.width).Permute(0, 2, 3, 1)
		check(t, err)
		packed, err := tensor.Data[int8](weights.Contiguous())
		check(t, err)
		for filter := range slices.Chunk(packed, len(packed)/k.outputs) {
			for pair := range slices.Chunk(filter, 2) {
				if sum := 255 * (int(pair[0]) + int(pair[len(pair)-1])*(len(pair)-1)); sum != int(int16(sum)) {
					t.Fatalf("255 times %v overflows 16 bits", pair)
				}
			}
		}
	})
}

func TestRoundingKeepsTheMeanOutput(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		k := anyKernel(t)
		means := rapid.SliceOfN(rapid.Float64Range(-1, 5), k.inputs, k.inputs).Draw(t, "means")
		r, size := k.round(0.02, means), len(k.weights)/k.outputs
		for o := range k.outputs {
			got, want := float64(r.bias[o])*float64(r.biasScales[o]), float64(k.bias[o])
			for i := range size {
				mean := means[i/(k.height*k.width)]
				got += float64(r.weights[o*size+i]) * float64(r.scales[o]) * mean
				want += float64(k.weights[o*size+i]) * mean
			}
			if math.Abs(got-want) > float64(r.biasScales[o]) {
				t.Fatalf("filter %d gives %v, want %v to a step of its bias", o, got, want)
			}
		}
	})
}

// The second token is a thousand times as large as the first, which must not cost the first its precision.
func TestLinearLayersGiveEachTokenItsOwnScale(t *testing.T) {
	check(t, session.Start(ortlibtest.Library(t), false))
	const width = leastLinear
	b := onnxtest.New().Input("x", onnx.Float32, 2, width).Output("y", onnx.Float32, 2, width).
		Const("first", noise(1, width, width)).Const("second", noise(2, width, width)).Const("bias", noise(3, width)).
		Const("sizes", []float32{1, 1000}, 2, 1).Node("Mul", "x sizes", "a").
		Node("MatMul", "a first", "b").Node("Gemm", "b second bias", "c", "transB", 1).Node("MatMul", "c first", "y")
	p := planInt8(b.Model, false)
	stats, err := calibrate(t.Context(), b.Model, p, feeds(), 0)
	check(t, err)
	m, err := quantise(b.Model, p, stats)
	check(t, err)
	if len(p.linear) != 2 || p.linear["y"] != nil {
		t.Errorf("%d layers were quantised, want all but the last", len(p.linear))
	}
	want, err := tensor.Data[float32](runOn(t, b.Model, noise(4, 2, width)))
	check(t, err)
	got, err := tensor.Data[float32](runOn(t, m, noise(4, 2, width)))
	check(t, err)
	for i := range want {
		if ratio := float64(got[i] / want[i]); !(math.Abs(ratio-1) < 0.01) {
			t.Fatalf("output %d is %v, want %v", i, got[i], want[i])
		}
	}
}
