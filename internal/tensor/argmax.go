package tensor

import (
	"fmt"
	"math"
)

// ArgMax returns a new int64 tensor that lacks the given axis, and holds the
// index of the largest value along it. As in NumPy, the first of equal values
// wins, and a NaN is larger than any number.
func (t *Tensor) ArgMax(axis int) (*Tensor, error) {
	axis, err := resolveAxis(axis, t.Rank())
	if err != nil {
		return nil, err
	}
	if t.shape[axis] == 0 {
		return nil, fmt.Errorf("axis %d of shape %s is empty, so it has no largest value", axis, FormatShape(t.shape))
	}
	starts := t.at(axis, 0)
	result, err := newBlank(Int64, starts.shape)
	if err != nil {
		return nil, err
	}
	// Each dtype is compared in a type that holds all of its values exactly.
	switch {
	case t.dtype.IsFloat():
		argMax[float64](result, starts, t.shape[axis], t.strides[axis])
	case t.dtype == Uint64:
		argMax[uint64](result, starts, t.shape[axis], t.strides[axis])
	default:
		argMax[int64](result, starts, t.shape[axis], t.strides[axis])
	}
	return result, nil
}

// argMax scans, from each element of starts, length values that lie stride apart.
func argMax[W wide](result, starts *Tensor, length, stride int) {
	var buffer [batch]W
	indices := as[int64](result.data)
	scan := func(start int) (index int) {
		largest := loadOne[W](starts, start)
		for done := 0; done < length; done += batch {
			values := buffer[:min(batch, length-done)]
			load(values, starts, start+done*stride, stride)
			for i, v := range values {
				if math.IsNaN(float64(v)) {
					return done + i
				}
				if v > largest {
					largest, index = v, done+i
				}
			}
		}
		return index
	}
	newLoop(result, starts).rows(batch, func(at, step offsets, n int) {
		for i := range n {
			indices[at[0]+i*step[0]] = int64(scan(at[1] + i*step[1]))
		}
	})
}
