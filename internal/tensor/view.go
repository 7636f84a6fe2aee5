package tensor

import (
	"cmp"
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
	i, err = resolveIndex(i, axis, t.shape[axis])
	if err != nil {
		return nil, err
	}
	return t.at(axis, i), nil
}

// at is [Tensor.Select] for an axis and index that are known to be in range.
func (t *Tensor) at(axis, i int) *Tensor {
	v := t.alias()
	v.offset += i * t.strides[axis]
	v.shape = slices.Clip(slices.Delete(v.shape, axis, axis+1))
	v.strides = slices.Clip(slices.Delete(v.strides, axis, axis+1))
	return v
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

// Transpose returns the view with two axes swapped.
func (t *Tensor) Transpose(a, b int) (*Tensor, error) {
	a, errA := resolveAxis(a, t.Rank())
	b, errB := resolveAxis(b, t.Rank())
	if err := cmp.Or(errA, errB); err != nil {
		return nil, err
	}
	v := t.alias()
	v.shape[a], v.shape[b] = t.shape[b], t.shape[a]
	v.strides[a], v.strides[b] = t.strides[b], t.strides[a]
	return v, nil
}

// Squeeze returns the view without the given axes, which must have size 1, or
// without every axis of size 1 if none is given.
func (t *Tensor) Squeeze(axes ...int) (*Tensor, error) {
	var drop [MaxRank]bool
	for _, axis := range axes {
		axis, err := resolveAxis(axis, t.Rank())
		switch {
		case err != nil:
			return nil, err
		case t.shape[axis] != 1:
			return nil, fmt.Errorf("axis %d of shape %s cannot be squeezed: its size is not 1", axis, FormatShape(t.shape))
		case drop[axis]:
			return nil, fmt.Errorf("axes %s name axis %d twice", FormatShape(axes), axis)
		}
		drop[axis] = true
	}
	v := t
	for axis, n := range slices.Backward(t.shape) {
		if drop[axis] || len(axes) == 0 && n == 1 {
			v = v.at(axis, 0)
		}
	}
	return v, nil
}

// Unsqueeze returns the view that has a new axis of size 1 in the given place.
func (t *Tensor) Unsqueeze(axis int) (*Tensor, error) {
	axis, err := resolveAxis(axis, t.Rank()+1)
	if err != nil {
		return nil, err
	}
	return t.View(slices.Concat(t.shape[:axis], []int{1}, t.shape[axis:])...)
}

// Broadcast returns the view of t stretched to a shape by NumPy's rule: shapes
// are lined up at their ends, and a missing axis or one of size 1 repeats.
func (t *Tensor) Broadcast(shape ...int) (*Tensor, error) {
	if _, err := ByteSize(t.dtype, shape...); err != nil {
		return nil, err
	}
	common, err := broadcastShapes(t.shape, shape)
	if err != nil || !slices.Equal(common, shape) {
		return nil, fmt.Errorf("shape %s does not broadcast to %s", FormatShape(t.shape), FormatShape(shape))
	}
	return t.stretched(shape), nil
}

// stretched is [Tensor.Broadcast] for a shape that is known to suit.
func (t *Tensor) stretched(shape []int) *Tensor {
	v := t.header(len(shape))
	copy(v.shape, shape)
	for axis, n := range t.shape {
		to := axis + len(shape) - t.Rank()
		if n == shape[to] {
			v.strides[to] = t.strides[axis]
		}
	}
	return v
}
