package tensor

import (
	"fmt"
	"slices"
)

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
	known := count(sizes)
	if free >= 0 && known == 0 {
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
