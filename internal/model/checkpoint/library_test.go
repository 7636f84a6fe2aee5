package checkpoint_test

import (
	"flag"
	"image"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/base/jsonread"
	"ortrun/internal/model/checkpoint"
	"ortrun/internal/onnx"
	"ortrun/internal/session"
	"ortrun/internal/session/ortlib/ortlibtest"
	"ortrun/internal/tensor"
)

var smallModels = flag.String("checkpoints", "testdata/small", "a `folder` that scripts/make_checkpoints.py filled")

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func startRuntime(t *testing.T) {
	if err := session.Start(ortlibtest.Library(t), false); err != nil {
		t.Fatal(err)
	}
}

// eachSmallModel runs a test on each folder of -checkpoints.
func eachSmallModel(t *testing.T, test func(t *testing.T, dir string)) {
	entries := must(os.ReadDir(*smallModels))
	if len(entries) == 0 {
		t.Fatalf("%s is empty", *smallModels)
	}
	for _, entry := range entries {
		t.Run(entry.Name(), func(t *testing.T) { test(t, filepath.Join(*smallModels, entry.Name())) })
	}
}

func weightsIn(dir string) string {
	index := filepath.Join(dir, "model"+checkpoint.IndexSuffix)
	if _, err := os.Stat(index); err == nil {
		return index
	}
	return filepath.Join(dir, "model.safetensors")
}

// libraryOutputs is an outputs.json.
type libraryOutputs struct {
	Input   []int `json:"input"`
	Padded  bool  `json:"padded"`
	Outputs []struct {
		Shape  []int     `json:"shape"`
		Values []float64 `json:"values"`
	} `json:"outputs"`
}

func readOutputs(t *testing.T, dir string) (want libraryOutputs) {
	if err := jsonread.Unmarshal(must(os.ReadFile(filepath.Join(dir, "outputs.json"))), &want); err != nil {
		t.Fatal(err)
	}
	return want
}

// inputs returns what the script gave the library.
func (o libraryOutputs) inputs() []*tensor.Tensor {
	pixels := must(tensor.New(tensor.Float32, o.Input...))
	values := must(tensor.Data[float32](pixels))
	for i := range values {
		values[i] = float32(math.Sin(float64(i*i)*0.001) + math.Sin(float64(i)*0.002))
	}
	if !o.Padded {
		return []*tensor.Tensor{pixels}
	}
	height, width := o.Input[2], o.Input[3]
	mask := make([]int64, 2*height*width)
	for i := range mask {
		if i < height*width || i/width%height < 41 && i%width < 30 {
			mask[i] = 1
		}
	}
	return []*tensor.Tensor{pixels, must(tensor.From(mask, 2, height, width))}
}

// outputTolerance is a share of an output's largest value. A wrong epsilon or form of GELU exceeds it.
const outputTolerance = 3e-5

func (o libraryOutputs) check(t *testing.T, m *onnx.Model) {
	t.Helper()
	s, err := session.Open(m, session.Options{Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	outputs := make([]*tensor.Tensor, len(o.Outputs))
	if err := s.Run(t.Context(), o.inputs(), outputs); err != nil {
		t.Fatal(err)
	}
	for i, want := range o.Outputs {
		declared, _ := m.Graph.Outputs[i].Type.Sizes()
		fits := func(declared, size int) bool { return declared < 0 || declared == size }
		if !slices.Equal(outputs[i].Shape(), want.Shape) || !slices.EqualFunc(declared, want.Shape, fits) {
			t.Fatalf("output %d is declared as %v, and is %v; want %v", i, declared, outputs[i].Shape(), want.Shape)
		}
		largest, worst := 0.0, 0.0
		for j, got := range must(tensor.Data[float32](outputs[i])) {
			largest = max(largest, math.Abs(want.Values[j]))
			worst = max(worst, math.Abs(float64(got)-want.Values[j]))
		}
		if !(worst < outputTolerance*largest) {
			t.Errorf("output %d differs by %.3g, where its largest value is %.3g", i, worst, largest)
		}
	}
}

func TestGraphsEqualTheirLibrary(t *testing.T) {
	startRuntime(t)
	eachSmallModel(t, func(t *testing.T, dir string) {
		want := readOutputs(t, dir)
		ck := must(checkpoint.Open(weightsIn(dir)))
		for _, size := range []image.Point{{}, image.Pt(want.Input[3], want.Input[2])} {
			m, err := ck.Graph(checkpoint.Options{Size: size, Padded: want.Padded})
			if isUnknownName(err) {
				t.Log(err)
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			want.check(t, m)
		}
	})
}

// isUnknownName says whether a sweep has met one of timm's architectures that is refused by its name.
func isUnknownName(err error) bool {
	isSweep := *smallModels != flag.Lookup("checkpoints").DefValue
	return isSweep && err != nil && strings.Contains(err.Error(), "has architecture = ")
}
