package tensor

import "math"

// Stats sums up a tensor's values. Min, Max and Mean pass over NaNs, and are NaN
// themselves if nothing else is there. A bool counts as 0 or 1.
type Stats struct {
	Min, Max, Mean float64
	NaNs, Infs     int
}

// Stats reads every element once, in the order of memory.
func (t *Tensor) Stats() Stats {
	s := Stats{Min: math.Inf(1), Max: math.Inf(-1)}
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
