package tensor

import (
	"fmt"
	"math"
	"slices"
)

// Stats sums up a tensor's values. Min, Max and Mean pass over NaNs, and are NaN
// themselves if nothing else is there. A bool counts as 0 or 1.
type Stats struct {
	Min, Max, Mean float64
	NaNs, Infs     int

	of *Tensor
}

// Stats reads every element once, in the order of memory.
func (t *Tensor) Stats() Stats {
	s := Stats{Min: math.Inf(1), Max: math.Inf(-1), of: t}
	var (
		buffer [batch]float64
		sum    float64 // of each batch's own sum, which keeps rounding errors small
	)
	newLoop(t).rows(batch, func(at, step offsets, n int) {
		load(buffer[:n], t, at[0], step[0])
		sum += s.add(buffer[:n])
	})
	if s.NaNs == t.Len() {
		s.Min, s.Max = math.NaN(), math.NaN()
	}
	s.Mean = sum / float64(t.Len()-s.NaNs)
	return s
}

func (s *Stats) add(values []float64) (sum float64) {
	low, high := s.Min, s.Max
	for _, v := range values {
		if math.IsNaN(v - v) { // v is not finite
			if math.IsNaN(v) {
				s.NaNs++
				continue
			}
			s.Infs++
		}
		if v < low {
			low = v
		}
		if v > high {
			high = v
		}
		sum += v
	}
	s.Min, s.Max = low, high
	return sum
}

// Format returns Min, Max and Mean in the manner of [Tensor.Values]. Integers
// keep all their digits, even those that a float64 drops.
func (s Stats) Format() (low, high, mean string) {
	dt := s.of.dtype
	mean = formatFloat(s.Mean, Float64)
	if dt != Float64 && dt.IsFloat() {
		mean = formatFloat(s.Mean, Float32) // more digits would be noise
	}
	switch {
	case dt.IsFloat() || s.of.Len() == 0:
		low, high = formatFloat(s.Min, dt), formatFloat(s.Max, dt)
	case dt == Uint64:
		low, high = extremes[uint64](s.of)
	default:
		low, high = extremes[int64](s.of)
	}
	return low, high, mean
}

func extremes[W wide](t *Tensor) (string, string) {
	var buffer [batch]W
	low := loadOne[W](t, t.offset)
	high := low
	newLoop(t).rows(batch, func(at, step offsets, n int) {
		load(buffer[:n], t, at[0], step[0])
		low, high = min(low, slices.Min(buffer[:n])), max(high, slices.Max(buffer[:n]))
	})
	return fmt.Sprint(low), fmt.Sprint(high)
}
