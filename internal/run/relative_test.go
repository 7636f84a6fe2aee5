package run

import (
	"math"
	"slices"
	"testing"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
)

func TestRelativeError(t *testing.T) {
	// rows makes a tensor of two rows of 16 equal values.
	rows := func(first, second float64) *onnx.Value {
		return onnx.ValueOf(onnxtest.Array(slices.Concat(slices.Repeat([]float64{first}, 16), slices.Repeat([]float64{second}, 16)), 2, 16))
	}
	nan, inf := math.NaN(), math.Inf(1)
	for name, c := range map[string]struct {
		a, b *onnx.Value
		want float64
	}{
		"equal":                    {rows(0, 0), rows(0, 0), 0},
		"equal, and not finite":    {rows(nan, inf), rows(nan, inf), 0},
		"a tenth less":             {rows(9, 90), rows(10, 100), 0.1},
		"opposite":                 {rows(1, 2), rows(-1, -2), 2},
		"small row lost":           {rows(640, 0), rows(640, 0.001), 0.5},
		"NaN in place of a number": {rows(1, nan), rows(1, 1), 1},
	} {
		if got := *relativeError(c.a, c.b); !(math.Abs(got-c.want) < 1e-12) {
			t.Errorf("%s: got %g, want %g", name, got, c.want)
		}
	}
	if got := relativeError(rows(1, 1), onnx.ValueOf(onnxtest.Array([]float64{1}))); got != nil {
		t.Errorf("tensors of different shapes have the error %g", *got)
	}
}
