package fuse

import (
	"slices"
	"strings"
	"testing"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
)

// chain returns a model of 3x3 convolutions with these widths, each followed by ReLU.
func chain(widths ...int) *onnx.Model {
	const side = 40
	s := newSketch(0)
	s.Builder = onnxtest.New().Input("x", onnx.Float32, 1, widths[0], side, side)
	v := value{name: "x"}
	for i, outputs := range widths[1:] {
		v = s.apply("Conv", v, s.constant(s.normal(0, 1, outputs, widths[i], 3, 3)), "pads", []int{1, 1, 1, 1})
		v = s.apply("Relu", v, "")
	}
	return s.Output(v.name, onnx.Float32, 1, widths[len(widths)-1], side, side).Model
}

// thinChain returns a chain of one width in which all layers but the first are 1x1, with this weight.
func thinChain(width int, weight float32) *onnx.Model {
	m := chain(slices.Repeat([]int{width}, 7)...)
	for _, weights := range m.Graph.Initializers[1:] {
		*weights = *onnx.NewTensor(weights.Name, onnxtest.Array(slices.Repeat([]float32{weight}, width*width), width, width, 1, 1))
	}
	return m
}

func TestThinLayersGainIfTheirWeightsAreDenormal(t *testing.T) {
	if _, _, err := Kernels(thinChain(16, -1e-40), Options{}); err != nil {
		t.Error(err)
	}
	if _, _, err := Kernels(thinChain(16, -1e-40), Options{QuickDenormals: true}); err == nil {
		t.Error("the model was rewritten for a processor that is quick with denormal numbers")
	}
}

func TestThinLayersGainIfTheirWeightsAreInputsToo(t *testing.T) {
	m := thinChain(16, 1)
	m.Graph.Inputs = append(m.Graph.Inputs, &onnx.ValueInfo{Name: m.Graph.Initializers[1].Name})
	if _, _, err := Kernels(m, Options{}); err != nil {
		t.Error(err)
	}
	m.IRVersion = 3 // in which every weight is an input, and none can be replaced
	if _, _, err := Kernels(m, Options{}); err == nil {
		t.Error("a model of IR version 3 was rewritten")
	}
}

func TestMoreLayersCountAsThinWithNarrowVectors(t *testing.T) {
	for width, gainsIfNarrow := range map[int]bool{24: false, 128: false, 20: true, 144: true} {
		m := thinChain(width, 1)
		if _, _, err := Kernels(m, Options{}); err != nil {
			t.Errorf("%d channels, wide vectors: %v", width, err)
		}
		if _, _, err := Kernels(m, Options{Narrow: true}); (err == nil) != gainsIfNarrow {
			t.Errorf("%d channels, narrow vectors: the error is %v", width, err)
		}
	}
}

func TestModelsThatWouldNotGainAreLeft(t *testing.T) {
	old := chain(16, 16, 16, 16)
	old.Opsets[0].Version = 6
	for want, m := range map[string]*onnx.Model{
		"opset is below":     old,
		"few or no Conv":     chain(16, 16, 16),
		"only 0 of":          chain(3, 3, 3, 3),
		"mostly thin layers": thinChain(16, 1),
	} {
		if _, _, err := Kernels(m, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestWinogradStaysWithinItsBudget(t *testing.T) {
	// Each layer has 2.25 MiB of weights, and Winograd adds 6.75. The budget is 16 + 6.75.
	fused, _, err := Kernels(chain(256, 256, 256, 256, 256, 256, 256), Options{})
	if err != nil {
		t.Fatal(err)
	}
	used := map[string]int{}
	countOperators(fused, used)
	if used["ortrun.WinogradConv"] != 3 || used["ortrun.Conv"] != 3 || used["Relu"] != 0 {
		t.Errorf("the operators are %v", used)
	}
}
