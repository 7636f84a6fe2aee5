package optimize

import (
	"context"
	"math/rand/v2"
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

var everything = dynamicAxes{batch: true, size: []int{2, 3}}

func check(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noise(seed uint64, shape ...int) *tensor.Tensor {
	random, values := rand.New(rand.NewPCG(seed, 0)), make([]float32, product(shape))
	for i := range values {
		values[i] = random.Float32()
	}
	return onnxtest.Array(values, shape...)
}

func runOn(t rapid.TB, m *onnx.Model, input *tensor.Tensor) *tensor.Tensor {
	t.Helper()
	r, err := newRunner(m, 0)
	check(t, err)
	defer r.Close()
	outputs, err := r.run(context.Background(), feed{input})
	check(t, err)
	return outputs[0]
}

func rewritten(t *testing.T, m *onnx.Model, w dynamicAxes) *exact {
	t.Helper()
	check(t, session.Start(ortlibtest.Library(t), false))
	shape, _ := m.Inputs()[0].Type.Sizes()
	shape[0] = 1
	x, err := rewriteExactly(t.Context(), m, [2]feed{{noise(1, shape...)}, {noise(2, shape...)}}, w, 0)
	check(t, err)
	return x
}

func wantClose(t rapid.TB, got, want *tensor.Tensor, tolerance float64) {
	t.Helper()
	if !slices.Equal(got.Shape(), want.Shape()) {
		t.Fatalf("shape %v, want %v", got.Shape(), want.Shape())
	}
	if difference := largestDifference(got, want); !(difference <= tolerance) {
		t.Fatalf("differs by %g, want at most %g", difference, tolerance)
	}
}

// The oracle is the same model exported at the other size.
func TestDynamicModelEqualsAnExportOfAnySize(t *testing.T) {
	for name, head := range map[string]optimizetest.Head{"v8": optimizetest.V8, "v5": optimizetest.V5, "end to end": optimizetest.EndToEnd} {
		t.Run(name, func(t *testing.T) {
			x := rewritten(t, optimizetest.YOLO(head, 64, 64).Open(t), everything)
			if !x.batch || !x.size || x.stride != optimizetest.Stride {
				t.Fatalf("got %+v, want all dynamic at stride %d", x, optimizetest.Stride)
			}
			dynamic, err := newRunner(x.model, 0)
			check(t, err)
			defer dynamic.Close()
			testenv.Check(t, func(t *rapid.T) {
				side := rapid.IntRange(1, 10)
				h, w := optimizetest.Stride*side.Draw(t, "rows"), optimizetest.Stride*side.Draw(t, "columns")
				images := noise(rapid.Uint64().Draw(t, "seed"), rapid.IntRange(1, 3).Draw(t, "batch"), 3, h, w)
				last := images.Shape()[0] - 1
				image, err := images.Narrow(0, last, 1)
				check(t, err)
				outputs, err := dynamic.run(t.Context(), feed{images})
				check(t, err)
				got, err := outputs[0].Narrow(0, last, 1)
				check(t, err)
				wantClose(t, got, runOn(t, optimizetest.YOLO(head, h, w).Model, image), 1e-4)
			})
		})
	}
}

func TestDynamicYOLO11EqualsItsDynamicExport(t *testing.T) {
	static, err := onnx.Open(testenv.Shared(t, "data", "models", "yolo11n.onnx"))
	check(t, err)
	dynamic, err := onnx.Open(testenv.Shared(t, "data", "models", "yolo11n_dynamic.onnx"))
	check(t, err)
	x, images := rewritten(t, static, everything), noise(3, 2, 3, 96, 704)
	wantClose(t, runOn(t, x.model, images), runOn(t, dynamic, images), 1e-4)
	if got := x.model.Graph.Outputs[0].Type.String(); got != "float32[batch,84,anchors]" || x.stride != 32 || x.softmaxes != 1 {
		t.Errorf("output %s, stride %d, %d softmaxes", got, x.stride, x.softmaxes)
	}
}

// plus is a model that adds a constant to each pixel.
func plus(value func(x, y int) float32) *onnxtest.Builder {
	var values []float32
	for i := range 8 * 8 {
		values = append(values, value(i%8, i/8))
	}
	return onnxtest.New().Input("x", onnx.Float32, 1, 1, 8, 8).Const("grid", values, 8, 8).
		Node("Add", "x grid", "y").Output("y", onnx.Float32, 1, 1, 8, 8)
}

func TestRoundedGridIsCroppedAndContinued(t *testing.T) {
	x := rewritten(t, plus(func(x, _ int) float32 { return float32(x) + 0.125*float32(x%2) }).Open(t), everything)
	got := runOn(t, x.model, onnxtest.Array(make([]float32, 10), 1, 1, 1, 10))
	wantClose(t, got, onnxtest.Array([]float32{0, 1.125, 2, 3.125, 4, 5.125, 6, 7.125, 8, 9}, 1, 1, 1, 10), 0)
}

func TestAnAxisThatMustStayFixedIsReported(t *testing.T) {
	image := func() *onnxtest.Builder { return onnxtest.New().Input("x", onnx.Float32, 1, 1, 8, 8) }
	for name, c := range map[string]struct {
		model       *onnxtest.Builder
		batch, size bool
		refusal     string
	}{
		"position code":   {plus(func(x, y int) float32 { return float32(x * y % 5) }), true, false, "not a grid"},
		"normalised grid": {plus(func(x, _ int) float32 { return float32(x) / 32 }), true, false, "not a grid"},
		"windows": {image().Const("shape", []int64{1, 2, 4, 2, 4}).Node("Reshape", "x shape", "y").
			Output("y", onnx.Float32, 1, 2, 4, 2, 4), true, false, "cuts the image into pieces"},
		"no padding": {image().Node("MaxPool", "x", "y", "kernel_shape", []int{3, 3}).
			Output("y", onnx.Float32, 1, 1, 6, 6), true, false, "a side of 8 into 6"},
		"images that mix": {image().Node("ReduceMax", "x", "most").Node("Sub", "x most", "y").
			Output("y", onnx.Float32, 1, 1, 8, 8), false, true, "the batch cannot be made dynamic: y differs"},
	} {
		t.Run(name, func(t *testing.T) {
			x := rewritten(t, c.model.Open(t), everything)
			if x.batch != c.batch || x.size != c.size || len(x.skipped) != 1 || !strings.Contains(x.skipped[0], c.refusal) {
				t.Errorf("got %+v, want batch %v, size %v and a refusal with %q", x, c.batch, c.size, c.refusal)
			}
		})
	}
}

func TestStrideGrowsUntilTopKHasEnough(t *testing.T) {
	b := onnxtest.New().Input("x", onnx.Float32, 1, 1, 16, 16).Const("flat", []int64{1, 256}).Const("k", []int64{40}).
		Node("Reshape", "x flat", "row").Node("TopK", "row k", "y at").Output("y", onnx.Float32, 1, 40)
	if x := rewritten(t, b.Open(t), everything); !x.size || x.stride != 4 {
		t.Errorf("got %+v, want stride 4: the least for which 16 times it is 40 or more", x)
	}
}

func TestOldOpsetsAreRaised(t *testing.T) {
	for _, opset := range []int{9, 12} {
		b := onnxtest.New().Input("x", onnx.Float32, 1, 4, 4, 4).Output("y", onnx.Float32, 1, 1, 2, 8, 8).
			Const("scales", []float32{1, 1, 2, 2}).Const("none", []float32{}).
			Node("Split", "x", "a b", "axis", 1, "split", []int{2, 2})
		if opset == 9 {
			b.Node("Clip", "a", "c", "max", 0.5).Node("Upsample", "c scales", "d")
		} else {
			b.Node("Resize", "b none scales", "d")
		}
		b.Node("Softmax", "d", "e", "axis", 2).Node("Unsqueeze", "e", "y", "axes", []int{1})
		b.Model.Opsets[0].Version = opset
		x := rewritten(t, b.Open(t), dynamicAxes{batch: true})
		if x.model.Opset() != 13 || !x.batch {
			t.Errorf("from opset %d: got opset %d, %+v", opset, x.model.Opset(), x)
		}
		wantClose(t, runOn(t, x.model, noise(9, 1, 4, 4, 4)), runOn(t, b.Model, noise(9, 1, 4, 4, 4)), 1e-6)
	}
}

func TestHalfBecomesFloat(t *testing.T) {
	b := onnxtest.New().Input("x", onnx.Float32, 1, 1, 2, 2).Output("y", onnx.Float16, 1, 1, 2, 2).
		Const("gain", onnxtest.Array([]float32{3}).Cast(tensor.Float16)).
		Node("Mul", "half gain", "y").Node("Cast", "x", "half", "to", int(onnx.Float16)) // out of order, as converters leave it
	x := rewritten(t, b.Open(t), dynamicAxes{})
	got := runOn(t, x.model, onnxtest.Array([]float32{1, 1.0001, 0, 30000}, 1, 1, 2, 2))
	wantClose(t, got, onnxtest.Array([]float32{3, 3.0003, 0, 90000}, 1, 1, 2, 2), 1e-6) // float16 holds neither
	if !x.widened || got.DType() != tensor.Float32 {
		t.Errorf("widened %v, output %s", x.widened, got.DType())
	}
}

func TestHalfMayBreakItsTiesAnotherWay(t *testing.T) {
	half := func(v float32) *tensor.Tensor { return onnxtest.Array([]float32{v}).Cast(tensor.Float16) }
	b := onnxtest.New().Input("x", onnx.Float32, 1, 1, 1, 64).Output("scores", onnx.Float16, 1, 1, 1, 64).Output("order", onnx.Int64, 1, 1, 1, 64).
		Const("large", half(1000)).Const("k", []int64{64}).Node("Cast", "x", "half", "to", int(onnx.Float16)).
		Node("Add", "half large", "sum").Node("Concat", "sum", "tied", "axis", 0).Node("TopK", "tied k", "scores order")
	if x := rewritten(t, b.Open(t), dynamicAxes{}); !x.widened || len(x.model.Graph.Outputs) != 2 {
		t.Errorf("got %+v with %d outputs", x, len(x.model.Graph.Outputs))
	}
}

func TestReplacedSoftmaxSurvivesLargeLogits(t *testing.T) {
	for _, opset := range []int{13, 18} {
		b := onnxtest.New().Input("x", onnx.Float32, 1, 3, 16, 16).Output("y", onnx.Float32, 1, 16, 16, 3).Const("gain", float32(500)).
			Node("Mul", "x gain", "logits").Node("Transpose", "logits", "last", "perm", []int{0, 2, 3, 1}).Node("Softmax", "last", "y")
		b.Model.Opsets[0].Version = opset
		x := rewritten(t, b.Open(t), dynamicAxes{})
		if x.softmaxes != 1 || slices.ContainsFunc(x.model.Graph.Nodes, func(n *onnx.Node) bool { return n.Op == "Softmax" }) {
			t.Errorf("opset %d: got %+v, want no Softmax left", opset, x)
		}
		wantClose(t, runOn(t, x.model, noise(4, 1, 3, 16, 16)), runOn(t, b.Model, noise(4, 1, 3, 16, 16)), 1e-6)
	}
}
