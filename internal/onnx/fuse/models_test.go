package fuse

import (
	"cmp"
	"context"
	"math"
	"path/filepath"
	"slices"
	"testing"

	"ortrun/internal/base/testenv"
	"ortrun/internal/media/imageio"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/onnx/ops"
	"ortrun/internal/onnx/simplify"
	"ortrun/internal/session"
	"ortrun/internal/session/kernels"
	"ortrun/internal/session/ortlib/ortlibtest"
	"ortrun/internal/tensor"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// instructionSets starts ONNX Runtime, and returns the sets that can run here.
func instructionSets(t testing.TB) []ops.Instructions {
	t.Helper()
	sets := kernels.Supported()
	if len(sets) == 0 {
		testenv.NotApplicable(t, "there are no kernels for this processor and system")
	}
	if err := session.Start(ortlibtest.Library(t), false); err != nil {
		t.Fatal(err)
	}
	return sets
}

func optionsFor(set ops.Instructions) Options { return Options{Instructions: set} }

// rewritten makes all the rewrites that a model gets when it is loaded, but for the sparse head.
func rewritten(original *onnx.Model, opts Options) (r session.Rewritten, summary Summary) {
	m, done, err := simplify.Graph(original, simplify.Options{})
	if err != nil {
		return session.Rewritten{Model: original}, summary
	}
	opts.Widened = done.Widened
	fused, summary, _ := Kernels(m, opts)
	r.Model, r.BySize = simplify.SplitBySize(cmp.Or(fused, m))
	return r, summary
}

// open loads a model that may use our operators. A run of it must not fall back on the original.
func open(t testing.TB, original *onnx.Model, r session.Rewritten, threads int) *session.Session {
	t.Helper()
	s, err := session.Open(original, session.Options{Threads: threads, Rewrite: &session.Rewrite{
		Apply:  func(*onnx.Model) (session.Rewritten, error) { return r, nil },
		Failed: func(err error) { t.Errorf("the rewritten graph failed: %v", err) },
	}})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func runRewritten(t testing.TB, original *onnx.Model, r session.Rewritten, threads int, inputs ...*tensor.Tensor) []*tensor.Tensor {
	t.Helper()
	s := open(t, original, r, threads)
	defer s.Close()
	outputs := make([]*tensor.Tensor, len(original.Graph.Outputs))
	if err := s.Run(context.Background(), inputs, outputs); err != nil {
		t.Fatalf("%v", err)
	}
	return outputs
}

func runFused(t testing.TB, original, fused *onnx.Model, threads int, inputs ...*tensor.Tensor) []*tensor.Tensor {
	t.Helper()
	return runRewritten(t, original, session.Rewritten{Model: fused}, threads, inputs...)
}

// runPlain runs a model on ONNX Runtime alone.
func runPlain(m *onnx.Model, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	return runWith(m, session.Options{Threads: 1}, inputs...)
}

func runWith(m *onnx.Model, opts session.Options, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	s, err := session.Open(m, opts)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	outputs := make([]*tensor.Tensor, len(m.Graph.Outputs))
	return outputs, s.Run(context.Background(), inputs, outputs)
}

// relativeError is the largest difference, as a share of the largest value or of 1.
// It is infinite if the shapes differ, or if only one side has a NaN.
func relativeError(want, got *tensor.Tensor) float64 {
	if want.DType() != got.DType() || !slices.Equal(want.Shape(), got.Shape()) {
		return math.Inf(1)
	}
	a, b := must(tensor.Data[float64](want.Cast(tensor.Float64))), must(tensor.Data[float64](got.Cast(tensor.Float64)))
	largest, worst := 1.0, 0.0
	for i := range a {
		if math.IsNaN(a[i]) != math.IsNaN(b[i]) {
			return math.Inf(1)
		}
		if a[i] != b[i] && !math.IsNaN(a[i]) {
			largest = max(largest, math.Abs(a[i]))
			worst = max(worst, math.Abs(a[i]-b[i]))
		}
	}
	return worst / largest
}

// beforeChoices makes m end where it would first choose among values, since the last
// bit of a score may change such a choice.
func beforeChoices(m *onnx.Model) {
	chooses := graph.Ops("TopK", "NonMaxSuppression", "ArgMax", "NonZero")
	index := graph.NewIndex(m.Graph)
	chosen := index.Downstream(chooses, nil)
	m.Graph.Outputs = slices.DeleteFunc(m.Graph.Outputs, func(v *onnx.ValueInfo) bool { return chosen[v.Name] })
	for _, n := range index.Nodes {
		if chooses(n) && !chosen[n.Inputs[0]] && !slices.ContainsFunc(m.Graph.Outputs, func(v *onnx.ValueInfo) bool { return v.Name == n.Inputs[0] }) {
			m.Graph.Outputs = append(m.Graph.Outputs, &onnx.ValueInfo{Name: n.Inputs[0]})
		}
	}
	graph.Prune(m.Graph)
}

// An inputForm is the size that a model gets where its own is dynamic, and its value of white.
type inputForm struct{ height, width, white int }

var (
	usualForm  = inputForm{160, 192, 1}
	otherForms = map[string]inputForm{
		"ppocr_cls.onnx": {48, 192, 1}, "ppocrv4_rec.onnx": {48, 192, 1}, "yolov5face_500m.onnx": {320, 320, 1},
		"yolox_nano.onnx": {white: 255}, "yolox_person_192.onnx": {white: 255}, "yunet_2023mar.onnx": {white: 255},
	}
)

// photoAs samples a photo into an input, below a band of grey rows as a letterbox has.
// Any input that is not a picture is filled with ones.
func photoAs(photo *imageio.Image, input *onnx.ValueInfo, form inputForm, band float64) *tensor.Tensor {
	dtype, _ := input.Type.Elem.DType()
	shape := make([]int, len(input.Type.Shape))
	for i, dim := range input.Type.Shape {
		shape[i] = dim.Size
		if dim.Size <= 0 {
			shape[i] = []int{1, 3, form.height, form.width}[i]
		}
	}
	if len(shape) != 4 {
		return must(must(tensor.From([]float32{1})).Broadcast(shape...)).Cast(dtype)
	}
	order := []int{0, 1, 2, 3}
	if shape[3] <= 4 {
		order = []int{0, 2, 3, 1}
		shape = []int{shape[0], shape[3], shape[1], shape[2]}
	}
	height, width := shape[2], shape[3]
	values := make([]float32, shape[0]*shape[1]*height*width)
	for i := range values {
		channel, y, x := i/(height*width)%3, i/width%height, i%width
		sample := uint8(114)
		if float64(y) >= band*float64(height) {
			sample = photo.Pix[y*photo.Height/height*photo.Stride+x*photo.Width/width*3+channel]
		}
		values[i] = float32(int(sample)*form.white) / 255
	}
	return must(must(tensor.From(values, shape...)).Permute(order...)).Cast(dtype)
}

// inputsFor returns a real photo as a model's inputs.
func inputsFor(t testing.TB, m *onnx.Model, usual inputForm, band float64) (inputs []*tensor.Tensor) {
	photos := must(filepath.Glob(testenv.Shared(t, "data", "coco", "images", "*.jpg")))
	photo := must(new(imageio.Decoder).ReadFile(t.Context(), photos[0]))
	for _, input := range m.Inputs() {
		inputs = append(inputs, photoAs(photo, input, cmp.Or(otherForms[filepath.Base(m.Path)], usual), band))
	}
	return inputs
}

func TestRealModelsGiveTheSameOutputs(t *testing.T) {
	sets := instructionSets(t)
	changed := 0
	paths := must(filepath.Glob(testenv.Shared(t, "data", "*", "*.onnx")))
	paths = append(paths, must(filepath.Glob(testenv.Shared(t, "data", "zoo", "more", "*.onnx")))...)
	paths = slices.DeleteFunc(paths, func(path string) bool { return filepath.Base(path) == "yolo_fastest_xl.onnx" }) // which is invalid
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			m := must(onnx.Load(path))
			beforeChoices(m)
			inputs := inputsFor(t, m, usualForm, 0.25)
			var want []*tensor.Tensor
			for _, set := range slices.Compact([]ops.Instructions{sets[0], sets[len(sets)-1]}) {
				fused, summary := rewritten(m, optionsFor(set))
				if summary.Convolutions+summary.Linear == 0 {
					t.Logf("%s: left as it is", set)
					continue
				}
				if want == nil {
					want = must(runPlain(m, inputs...))
					changed++
				}
				limit := 1e-4
				if inputs[0].DType() == tensor.Float16 {
					limit = 5e-3 // we keep float32 between layers, where ONNX Runtime may round
				}
				worst := 0.0
				for i, got := range runRewritten(t, m, fused, 1, inputs...) {
					worst = max(worst, relativeError(want[i], got))
				}
				t.Logf("%s: %+v, largest error %.2g", set, summary, worst)
				if worst > limit {
					t.Errorf("%s: an output differs by %.2g of its range", set, worst)
				}
			}
		})
	}
	if changed < 30 && !t.Failed() {
		t.Errorf("only %d models were rewritten", changed)
	}
}
