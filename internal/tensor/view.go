package tensor

import (
	"fmt"
	"slices"
)

// resolveAxis turns an axis, which may be negative, into one of 0 to rank-1.
func resolveAxis(axis, rank int) (int, error) {
	if axis < -rank || axis >= rank {
		return 0, fmt.Errorf("axis %d is out of range for rank %d", axis, rank)
	}
	return (axis + rank) % rank, nil
}

// resolveIndex does the same for an index along an axis of size n.
func resolveIndex(i, axis, n int) (int, error) {
	if i < -n || i >= n {
		return 0, fmt.Errorf("index %d is out of range for axis %d of size %d", i, axis, n)
	}
	if i < 0 {
		i += n
	}
	return i, nil
}

// Select returns the view at index i of an axis, without that axis.
func (t *Tensor) Select(axis, i int) (*Tensor, error) {
	axis, err := resolveAxis(axis, t.Rank())
	if err != nil {
		return nil, err
	}
	if i, err = resolveIndex(i, axis, t.shape[axis]); err != nil {
		return nil, err
	}
	v := t.alias()
	v.offset += i * t.strides[axis]
	v.shape, v.strides = slices.Delete(v.shape, axis, axis+1), slices.Delete(v.strides, axis, axis+1)
	v.shape = slices.Clip(v.shape)
	return v, nil
}

// Narrow returns the view of n indices from start along an axis.
func (t *Tensor) Narrow(axis, start, n int) (*Tensor, error) {
	axis, err := resolveAxis(axis, t.Rank())
	if err != nil {
		return nil, err
	}
	size, first := t.shape[axis], start
	if first < 0 {
		first += size
	}
	if first < 0 || n < 0 || n > size-first {
		return nil, fmt.Errorf("%d indices from %d are out of range for axis %d of size %d", n, start, axis, size)
	}
	return t.stepped(axis, first, n, 1), nil
}

// stepped returns the view of n indices, known to be in range, along an axis.
func (t *Tensor) stepped(axis, start, n, step int) *Tensor {
	v := t.alias()
	v.shape[axis] = n
	if n > 0 {
		v.offset += start * t.strides[axis]
	}
	if n > 1 {
		v.strides[axis] *= step
	}
	return v
}

// Permute returns the view whose axis i is t's axis axes[i].
func (t *Tensor) Permute(axes ...int) (*Tensor, error) {
	if len(axes) != t.Rank() {
		return nil, fmt.Errorf("axes %s do not name each axis of shape %s once", FormatShape(axes), FormatShape(t.shape))
	}
	v := t.header(t.Rank())
	var seen [MaxRank]bool
	for i, axis := range axes {
		axis, err := resolveAxis(axis, t.Rank())
		if err != nil {
			return nil, err
		}
		if seen[axis] {
			return nil, fmt.Errorf("axes %s name axis %d twice", FormatShape(axes), axis)
		}
		seen[axis] = true
		v.shape[i], v.strides[i] = t.shape[axis], t.strides[axis]
	}
	return v, nil
}

// Broadcast returns the view of t stretched to a shape by NumPy's rule: shapes
// are lined up at their ends, and a missing axis or one of size 1 repeats.
func (t *Tensor) Broadcast(shape ...int) (*Tensor, error) {
	if _, err := ByteSize(t.dtype, shape...); err != nil {
		return nil, err
	}
	v := t.header(len(shape))
	copy(v.shape, shape)
	for axis, n := range t.shape {
		to := axis + len(shape) - t.Rank()
		if to < 0 || n != 1 && n != shape[to] {
			return nil, fmt.Errorf("shape %s does not broadcast to %s", FormatShape(t.shape), FormatShape(shape))
		}
		if n == shape[to] {
			v.strides[to] = t.strides[axis]
		}
	}
	return v, nil
}

// View returns a view with the same elements, in row-major order, in another
// shape. One size may be -1, to be worked out. It fails where no strides can
// express that shape.
func (t *Tensor) View(shape ...int) (*Tensor, error) {
	v, err := t.reshaped(shape)
	if err == nil && !v.restride(t) {
		return nil, fmt.Errorf("shape %s with strides %s cannot be viewed as %s without a copy",
			FormatShape(t.shape), FormatShape(t.strides), FormatShape(v.shape))
	}
	return v, err
}

// Reshape is [Tensor.View] where that is possible, and otherwise a copy.
func (t *Tensor) Reshape(shape ...int) (*Tensor, error) {
	v, err := t.reshaped(shape)
	if err == nil && !v.restride(t) {
		return t.Clone().packed(v.shape), nil
	}
	return v, err
}

// reshaped returns a header with shape, its -1 worked out, and row-major strides.
func (t *Tensor) reshaped(shape []int) (*Tensor, error) {
	var room [8]int
	sizes := append(room[:0], shape...)
	free := slices.Index(sizes, -1)
	if free >= 0 {
		sizes[free] = 1
	}
	if slices.ContainsFunc(sizes, func(n int) bool { return n < 0 }) {
		return nil, fmt.Errorf("shape %s may have one -1 and no other negative size", FormatShape(shape))
	}
	if _, err := ByteSize(t.dtype, sizes...); err != nil {
		return nil, err
	}
	if known := count(sizes); free >= 0 && known == 0 {
		return nil, fmt.Errorf("the -1 in shape %s could be any size", FormatShape(shape))
	} else if free >= 0 {
		sizes[free] = t.Len() / known
	}
	if count(sizes) != t.Len() {
		return nil, fmt.Errorf("the %d elements of shape %s do not fit shape %s", t.Len(), FormatShape(t.shape), FormatShape(shape))
	}
	return t.packed(sizes), nil
}

// restride gives t the strides that visit base's elements in row-major order, if
// there are any. From the last axis back, each of t's axes is carved out of a
// run: neighbouring axes of base that step as one.
func (t *Tensor) restride(base *Tensor) bool {
	if base.IsContiguous() {
		return true
	}
	next, run, stride := base.Rank()-1, 1, 1
	for axis, n := range slices.Backward(t.shape) {
		for ; run%n != 0; next-- {
			switch {
			case run == 1:
				stride = base.strides[next]
			case base.shape[next] != 1 && base.strides[next] != run*stride:
				return false
			}
			run *= base.shape[next]
		}
		t.strides[axis] = stride
		run, stride = run/n, stride*n
	}
	return true
}
