package session

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	ort "github.com/yalue/onnxruntime_go"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/testenv"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/session/ortlib/ortlibtest"
	"ortrun/internal/tensor"
)

func start(t testing.TB) {
	t.Helper()
	if err := Start(ortlibtest.Library(t), false); err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, m *onnx.Model, opts Options) *Session {
	t.Helper()
	start(t)
	s, err := Open(m, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func floats(t *tensor.Tensor) []float32 {
	return must(tensor.Data[float32](t.Cast(tensor.Float32).Contiguous()))
}

// runOne runs a model of one output into a nil slot.
func runOne(t testing.TB, s *Session, inputs ...*tensor.Tensor) *tensor.Tensor {
	t.Helper()
	outputs := []*tensor.Tensor{nil}
	if err := s.Run(t.Context(), inputs, outputs); err != nil {
		t.Fatal(err)
	}
	return outputs[0]
}

func scale(by float32) *onnxtest.Builder {
	return onnxtest.New().Input("x", onnx.Float32, "n").Output("y", onnx.Float32, "n").Const("by", by).Node("Mul", "x by", "y")
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.ContainsAny(err.Error(), "\n") || strings.Contains(err.Error(), "onnxruntime::") {
		t.Errorf("got the error %q, want one plain line with %q", err, want)
	}
}

func TestEveryDTypeAndRankFillsEitherSlot(t *testing.T) {
	for dtype := tensor.Float32; dtype <= tensor.Bool; dtype++ {
		b := onnxtest.New().Input("x", onnx.ElemOf(dtype)).Output("y", onnx.ElemOf(dtype)).Node("Identity", "x", "y")
		b.Model.Graph.Inputs[0].Type.Shape, b.Model.Graph.Outputs[0].Type.Shape = nil, nil
		s := open(t, b.Model, Options{Threads: 1})
		for _, x := range []*tensor.Tensor{
			must(tensor.From([]float32{3})),
			must(tensor.New(tensor.Float32, 2, 0)),
			onnxtest.Array([]float32{1, 0, 2, 3, 4, 5}, 2, 3),
		} {
			x = x.Cast(dtype)
			for _, slot := range []*tensor.Tensor{nil, must(tensor.New(dtype, x.Shape()...))} {
				outputs := []*tensor.Tensor{slot}
				if err := s.Run(t.Context(), []*tensor.Tensor{x}, outputs); err != nil {
					t.Fatalf("%s: %v", x, err)
				}
				if y := outputs[0]; y.String() != x.String() || !slices.Equal(floats(y), floats(x)) || slot != nil && y != slot {
					t.Errorf("%s %v came back as %s %v", x, floats(x), y, floats(y))
				}
			}
		}
	}
}

func TestViewsGoInAndOut(t *testing.T) {
	s := open(t, scale(2).Open(t), Options{})
	x, y := onnxtest.Array([]float32{1, 2, 3, 4}, 2, 2), must(tensor.New(tensor.Float32, 2, 2))
	err := s.Run(t.Context(), []*tensor.Tensor{must(x.Select(1, 0))}, []*tensor.Tensor{must(y.Select(1, 1))})
	if want := []float32{0, 2, 0, 6}; err != nil || !slices.Equal(floats(y), want) {
		t.Errorf("got %v, %v; want %v", floats(y), err, want)
	}
}

func TestOutputsThatNoNodeWrites(t *testing.T) {
	b := scale(2).Const("c", []float32{7}).Output("x", onnx.Float32, "n").Output("c", onnx.Float32, 1)
	s := open(t, b.Open(t), Options{Outputs: []string{"x", "c", "y", "y"}})
	all := must(tensor.New(tensor.Float32, 4))
	var outputs []*tensor.Tensor
	for i := range 4 {
		outputs = append(outputs, must(all.Narrow(0, i, 1)))
	}
	err := s.Run(t.Context(), []*tensor.Tensor{onnxtest.Array([]float32{3})}, outputs)
	if want := []float32{3, 7, 6, 6}; err != nil || !slices.Equal(floats(all), want) {
		t.Errorf("got %v, %v; want %v", floats(all), err, want)
	}
}

// YuNet's published file has this fault.
func TestAnOutputThatIsDeclaredWronglyFillsItsSlot(t *testing.T) {
	b := onnxtest.New().Input("x", onnx.Float32, "n").Node("Neg", "x", "y").Output("y", onnx.Float32, 5)
	outputs := []*tensor.Tensor{must(tensor.New(tensor.Float32, 2))}
	err := open(t, b.Open(t), Options{}).Run(t.Context(), []*tensor.Tensor{onnxtest.Array([]float32{1, 2})}, outputs)
	if err != nil || !slices.Equal(floats(outputs[0]), []float32{-1, -2}) {
		t.Errorf("got %v, %v; want -1 and -2", outputs[0], err)
	}
}

func TestNoInputs(t *testing.T) {
	b := onnxtest.New().Const("a", float32(3)).Node("Neg", "a", "y").Output("y", onnx.Float32)
	if got := floats(runOne(t, open(t, b.Open(t), Options{}))); !slices.Equal(got, []float32{-3}) {
		t.Errorf("got %v, want -3", got)
	}
}

func TestValuesOfEveryKind(t *testing.T) {
	numbers := onnx.ValueOf(onnxtest.Array([]float32{1, 2}))
	text := &onnx.Value{Kind: onnx.KindTensor, Elem: onnx.String, Shape: []int{2}, Strings: []string{"", "猫"}}
	list := onnx.Type{Kind: onnx.KindSequence, Inner: new(onnx.TensorType(onnx.Float32, -1))}
	for name, c := range map[string]struct {
		typ   onnx.Type
		value *onnx.Value
	}{
		"strings":        {onnx.TensorType(onnx.String, 2), text},
		"one string":     {onnx.TensorType(onnx.String), &onnx.Value{Kind: onnx.KindTensor, Elem: onnx.String, Strings: []string{"a"}}},
		"sequence":       {list, &onnx.Value{Kind: onnx.KindSequence, Items: []*onnx.Value{numbers, numbers}}},
		"empty sequence": {list, &onnx.Value{Kind: onnx.KindSequence}},
		"empty optional": {onnx.Type{Kind: onnx.KindOptional, Inner: list.Inner}, nil},
		"optional":       {onnx.Type{Kind: onnx.KindOptional, Inner: list.Inner}, numbers},
	} {
		b := onnxtest.New().Node("Identity", "x", "y")
		b.Model.Graph.Inputs, b.Model.Graph.Outputs = []*onnx.ValueInfo{{Name: "x", Type: c.typ}}, []*onnx.ValueInfo{{Name: "y", Type: c.typ}}
		got, err := open(t, b.Model, Options{}).RunValues(t.Context(), map[string]*onnx.Value{"x": c.value})
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(c.value, got[0], cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestPackedIntegers(t *testing.T) {
	start(t)
	if strings.HasPrefix(ort.GetVersion(), "1.24.") {
		testenv.NotApplicable(t, "this library cannot be given 2-bit integers")
	}
	const uint2, int2 = 25, 26
	b := onnxtest.New().Input("x", uint2, 4).Node("Cast", "x", "wide", "to", int(onnx.Int8)).Node("Cast", "wide", "y", "to", int2).
		Output("wide", onnx.Int8, 4).Output("y", int2, 4)
	b.Model.IRVersion, b.Model.Opsets[0].Version = 13, 25
	x := &onnx.Value{Kind: onnx.KindTensor, Elem: uint2, Shape: []int{4}, Data: []byte{0b11_10_01_00}}
	got := must(open(t, b.Model, Options{}).RunValues(t.Context(), map[string]*onnx.Value{"x": x}))
	if !slices.Equal(got[0].Data, []byte{0, 1, 2, 3}) || got[1].String() != "int2[4]" || !slices.Equal(got[1].Data, x.Data) {
		t.Errorf("got %v, and %s %v", got[0].Data, got[1], got[1].Data)
	}
}

func TestConcurrentRunsKeepApart(t *testing.T) {
	s := open(t, scale(2).Open(t), Options{Threads: 2})
	var group sync.WaitGroup
	for worker := range 8 {
		group.Go(func() {
			for i := range 100 {
				x, y := float32(1000*worker+i), []float32{0}
				err := s.Run(t.Context(), []*tensor.Tensor{onnxtest.Array([]float32{x})}, []*tensor.Tensor{onnxtest.Array(y)})
				if err != nil || y[0] != 2*x {
					t.Errorf("2 × %v gave %v, %v", x, y, err)
				}
			}
		})
	}
	group.Wait()
}

func TestCancellingEndsARun(t *testing.T) {
	s := open(t, onnxtest.Endless().Open(t), Options{})
	cause := errors.New("enough")
	ctx, cancel := context.WithTimeoutCause(t.Context(), 20*time.Millisecond, cause)
	defer cancel()
	if err := s.Run(ctx, nil, []*tensor.Tensor{nil}); !errors.Is(err, cause) {
		t.Errorf("got %v, want the context's cause", err)
	}
}

func TestMisuseIsAnError(t *testing.T) {
	s := open(t, scale(2).Open(t), Options{})
	x := onnxtest.Array([]float32{1, 2})
	run := func(x, y *tensor.Tensor) error { return s.Run(t.Context(), []*tensor.Tensor{x}, []*tensor.Tensor{y}) }
	wantError(t, s.Run(t.Context(), nil, nil), "has 1 inputs and 1 outputs")
	wantError(t, run(x.Cast(tensor.Int8), nil), "Unexpected input data type")
	wantError(t, run(x, must(tensor.New(tensor.Float32, 3))), "failed")
	wantError(t, run(x, must(tensor.New(tensor.Int32, 2))), "failed")
	s.Close()
	wantError(t, run(x, nil), "closed")
}

func TestLoadErrors(t *testing.T) {
	start(t)
	for want, edit := range map[string]func(*onnx.Model){
		"uses opset 99 of ai.onnx, and ONNX Runtime 1.": func(m *onnx.Model) { m.Opsets[0].Version = 99 },
		"has IR version 50, and ONNX Runtime 1.":        func(m *onnx.Model) { m.IRVersion = 50 },
		"uses the operator Foo, which":                  func(m *onnx.Model) { m.Graph.Nodes[0].Op = "Foo" },
		"uses the operator vendor:Mul, which": func(m *onnx.Model) {
			m.Graph.Nodes[0].Domain, m.Opsets = "vendor", append(m.Opsets, onnx.Opset{Domain: "vendor", Version: 1})
		},
		"model.onnx: Invalid model. Node input 'z'": func(m *onnx.Model) { m.Graph.Nodes[0].Inputs[0] = "z" },
		"has no outputs": func(m *onnx.Model) { m.Graph.Outputs = nil },
	} {
		b := scale(2)
		edit(b.Model)
		_, err := Open(b.Open(t), Options{})
		wantError(t, err, want)
	}
}

func TestARealFailureNamesItsCause(t *testing.T) {
	s := open(t, must(onnx.Open(testenv.Shared(t, "data/models/broken/yolov10n_320_reshape_fails.onnx"))), Options{})
	err := s.Run(t.Context(), []*tensor.Tensor{must(tensor.New(tensor.Float32, 1, 3, 320, 320))}, []*tensor.Tensor{nil})
	wantError(t, err, `failed in the Reshape node "/model.10/attn/Reshape": a tensor of shape [1,256,10,10] cannot be reshaped to [1,2,128,400]`)
	if !strings.Contains(hint.Of(err), "another input size") {
		t.Errorf("the hint is %q", hint.Of(err))
	}
}

func TestPlain(t *testing.T) {
	for message, want := range map[string]string{
		"/src/ops.h:563 void onnxruntime::BroadcastIterator::Init(ptrdiff_t, ptrdiff_t) axis == 1 || axis == largest was false. Cannot broadcast. 2 by 3\n": "Cannot broadcast. 2 by 3",
		"/src/a.cc:7 onnxruntime::Status onnxruntime::Pad<T>::Compute(onnxruntime::Context*) const [with T = float] pads.size() == 2 was false. Bad pads.":  "Bad pads",
		`C:\src\a.cc:7 onnxruntime::Pad::Compute n > 0 was false. `:                                                                                         "n > 0 was false",
		"Error creating C session from file: Load model from a b.onnx failed:utils.cc:461 Validate No such path":                                            "No such path",
	} {
		if got := plain(errors.New(message)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestExternalWeights(t *testing.T) {
	path := scale(0).External("by", "weights.bin").Save(t)
	weights := filepath.Join(filepath.Dir(path), "weights.bin")
	start(t)
	_, err := Open(must(onnx.Open(path)), Options{})
	wantError(t, err, "its weights are in "+weights+", which does not exist")

	writeFloat(t, weights, 5)
	for _, m := range []*onnx.Model{must(onnx.Open(path)), must(onnx.Load(path))} {
		if got := floats(runOne(t, open(t, m, Options{}), onnxtest.Array([]float32{2}))); got[0] != 10 {
			t.Errorf("got %v, want 10", got)
		}
	}
}

func writeFloat(t *testing.T, path string, value float32) {
	t.Helper()
	if err := os.WriteFile(path, must(onnxtest.Array([]float32{value}).Bytes()), 0o666); err != nil {
		t.Fatal(err)
	}
}

func TestProfile(t *testing.T) {
	s := open(t, scale(2).Open(t), Options{Profile: filepath.Join(t.TempDir(), "trace")})
	runOne(t, s, onnxtest.Array([]float32{1}))
	s.Close()
	if trace := must(os.ReadFile(must(s.ProfilePath()))); !strings.Contains(string(trace), `"Mul"`) {
		t.Errorf("the profile lacks the model's operator: %s", trace)
	}
}

// Tensors of many sizes, alive at once in several runs, must never share the heap.
func TestLargeIntermediatesKeepApart(t *testing.T) {
	b := onnxtest.New().Input("x", onnx.Float32, "n").Output("y", onnx.Float32).
		Node("Neg", "x", "a").Node("Concat", "a x x", "b", "axis", 0).Node("Concat", "b a b x", "c", "axis", 0).
		Node("ReduceSum", "c", "y", "keepdims", 0)
	s := open(t, b.Open(t), Options{Threads: 1})
	var group sync.WaitGroup
	for worker := range 4 {
		group.Go(func() {
			for i := range 50 {
				x := slices.Repeat([]float32{float32(worker + 1)}, 1+i*7919%60000)
				y := []*tensor.Tensor{nil}
				err := s.Run(t.Context(), []*tensor.Tensor{onnxtest.Array(x)}, y)
				if want := float32(2*len(x)) * x[0]; err != nil || floats(y[0])[0] != want {
					t.Errorf("got %v, %v; want %v", y[0], err, want)
				}
			}
		})
	}
	group.Wait()
}

func TestInt8ProductsAreExactOnAnyCPU(t *testing.T) {
	const n = 64
	m := must(onnx.Open(onnxtest.New().Input("x", onnx.Uint8, n, n).Output("y", onnx.Int32, n, n).
		Const("w", must(tensor.From(slices.Repeat([]int8{127}, n*n), n, n))).Node("MatMulInteger", "x w", "y").Save(t)))
	x := must(tensor.From(slices.Repeat([]uint8{255}, n*n), n, n))
	for _, cache := range []string{"", t.TempDir()} {
		if got := floats(runOne(t, open(t, m, Options{CacheDir: cache}), x))[0]; got != n*255*127 {
			t.Errorf("cache %q: got %.0f, want %d", cache, got, n*255*127)
		}
	}
}
