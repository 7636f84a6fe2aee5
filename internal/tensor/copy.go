package tensor

import (
	"fmt"
	"slices"
)

// Clone returns a copy.
func (t *Tensor) Clone() *Tensor { return t.copyAs(t.dtype) }

// Contiguous returns t itself if it is contiguous, and otherwise a copy.
func (t *Tensor) Contiguous() *Tensor {
	if t.IsContiguous() {
		return t
	}
	return t.Clone()
}

// Cast returns t itself if it has that dtype, and otherwise a copy.
func (t *Tensor) Cast(dt DType) *Tensor {
	if t.dtype == dt {
		return t
	}
	return t.copyAs(dt)
}

func (t *Tensor) copyAs(dt DType) *Tensor {
	dst := blank(dt, t.shape)
	assign(dst, t)
	return dst
}

// CopyFrom writes src, broadcast and cast, into t. It allocates nothing large
// unless the two overlap.
func (t *Tensor) CopyFrom(src *Tensor) error {
	if err := t.checkWritable(); err != nil {
		return err
	}
	if overlap(t, src) {
		src = src.Clone()
	}
	src, err := src.fit(t.shape)
	if err == nil {
		assign(t, src)
	}
	return err
}

// fit broadcasts the source of a write. As in NumPy, it may have more axes than
// the destination if those in front have size 1.
func (t *Tensor) fit(shape []int) (*Tensor, error) {
	if slices.Equal(t.shape, shape) {
		return t, nil
	}
	for t.Rank() > len(shape) && t.shape[0] == 1 {
		t = t.at(0, 0)
	}
	return t.Broadcast(shape...)
}

func (t *Tensor) checkWritable() error {
	for axis, n := range t.shape {
		if n > 1 && t.strides[axis] == 0 {
			return fmt.Errorf("cannot write to a broadcast view: the elements along axis %d share memory", axis)
		}
	}
	return nil
}

// overlap says whether the spans of memory that a and b cover meet. It goes by
// address, since two tensors may have been made from one slice.
func overlap(a, b *Tensor) bool {
	if a.Len() == 0 || b.Len() == 0 {
		return false
	}
	aStart, aEnd := a.span()
	bStart, bEnd := b.span()
	return aStart < bEnd && bStart < aEnd
}

func (t *Tensor) span() (start, end uintptr) {
	first, last := t.offset, t.offset
	for axis, n := range t.shape {
		reach := (n - 1) * t.strides[axis]
		first, last = first+min(reach, 0), last+max(reach, 0)
	}
	base := address(t.data)
	return base + uintptr(first*t.dtype.Size()), base + uintptr((last+1)*t.dtype.Size())
}

// assign writes src into dst, which has the same shape and does not overlap it.
func assign(dst, src *Tensor) {
	switch {
	case dst.Len() == 0: // its offset may lie outside its storage
	case dst.dtype != src.dtype:
		convert(dst, src)
	default:
		newMover(dst, src)(offsets{dst.offset, src.offset})
	}
}
