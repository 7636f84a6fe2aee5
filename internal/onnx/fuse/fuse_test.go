package fuse

import (
	"slices"
	"strings"
	"testing"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/onnx/ops"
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

func TestModelsThatWouldNotGainAreLeft(t *testing.T) {
	old := chain(16, 16, 16, 16)
	old.Opsets[0].Version = 6
	for want, m := range map[string]*onnx.Model{
		"opset is below": old,
		"no Conv":        chain(16),
		"only 0 of":      chain(3, 3, 3, 3),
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

func TestInt8LeavesTheLastLinearLayersInInt16(t *testing.T) {
	const tokens, channels = 100, 256
	s := newSketch(0)
	s.Builder = onnxtest.New().Input("x", onnx.Float32, 1, tokens, channels)
	v := value{name: "x"}
	for range 5 {
		v = s.apply("MatMul", v, s.constant(s.normal(0, 1, channels, channels)))
		v = s.apply("Relu", v, "")
	}
	m := s.Output(v.name, onnx.Float32, 1, tokens, channels).Model
	fused, _, err := Kernels(m, Options{Instructions: ops.AVX2, Narrowest: ops.Int8})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, n := range fused.Graph.Nodes {
		if operator, ours := strings.CutPrefix(n.Op, ops.Domain+"."); ours {
			got = append(got, operator)
		}
	}
	want := []string{"Int8Linear", "Int8Linear", "Int16Linear", "Int16Linear", "Int16Linear"}
	if !slices.Equal(got, want) {
		t.Errorf("the operators are %v, want %v", got, want)
	}
}
