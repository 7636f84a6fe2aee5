package run

import (
	"math"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
)

// relativeError is |a-b| / max(|a|, |b|) in the Euclidean norm: 0 for equal
// tensors, 1 if one is all zeros, and at most 2. It is nil unless both are numbers
// of one shape.
//
// Over a whole tensor, large values would hide the loss of small ones: a YOLO's
// output holds boxes in pixels beside scores below 1. So the error is also taken
// for each slice along an axis, such as each channel, and averaged. The result is
// the largest of these averages.
func relativeError(a, b *onnx.Value) *float64 {
	const leastSlice = 16 // the error of fewer elements is mostly chance
	x, errA := a.Array()
	y, errB := b.Array()
	if errA != nil || errB != nil || !slices.Equal(a.Shape, b.Shape) {
		return nil
	}
	// Both are contiguous, and of the right dtype once cast.
	xs, _ := tensor.Data[float64](x.Cast(tensor.Float64))
	ys, _ := tensor.Data[float64](y.Cast(tensor.Float64))
	if len(xs) == 0 {
		return new(0.0)
	}
	worst := meanSliceError(xs, ys, 1, len(xs))
	run := len(xs)
	for _, size := range x.Shape() {
		run /= size
		if size > 1 && len(xs)/size >= leastSlice {
			worst = max(worst, meanSliceError(xs, ys, size, run))
		}
	}
	return &worst
}

// meanSliceError deals the elements out to count slices, a run of them at a time.
func meanSliceError(xs, ys []float64, count, run int) float64 {
	type squares struct{ x, y, difference float64 }
	sums := make([]squares, count)
	for start := 0; start < len(xs); start += run {
		s := &sums[start/run%count]
		for i := start; i < start+run; i++ {
			x, y := xs[i], ys[i]
			if x == y && math.IsInf(x, 0) || math.IsNaN(x) && math.IsNaN(y) {
				continue
			}
			s.x += x * x
			s.y += y * y
			s.difference += (x - y) * (x - y)
		}
	}
	total := 0.0
	for _, s := range sums {
		ratio := s.difference / max(s.x, s.y)
		switch {
		case s.difference == 0:
		case math.IsNaN(ratio) || math.IsInf(ratio, 0): // only one of the two has a NaN or an infinity
			total++
		default:
			total += math.Sqrt(ratio)
		}
	}
	return total / float64(count)
}
