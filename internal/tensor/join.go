package tensor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// maxPieces bounds a split, since an empty tensor may have a huge axis.
const maxPieces = 1 << 20

// Split returns views of size indices each along an axis. The last may be shorter.
func (t *Tensor) Split(axis, size int) ([]*Tensor, error) {
	axis, err := resolveAxis(axis, t.Rank())
	if err != nil {
		return nil, err
	}
	if size < 1 {
		return nil, fmt.Errorf("the size of a piece is %d: expected at least 1", size)
	}
	n := t.shape[axis]
	if n/size > maxPieces {
		return nil, fmt.Errorf("%d pieces are above the limit of %d", n/size, maxPieces)
	}
	sizes := slices.Repeat([]int{size}, n/size)
	if n%size > 0 || n == 0 {
		sizes = append(sizes, n%size)
	}
	return t.SplitSizes(axis, sizes...)
}

// SplitSizes returns views of the given sizes, which must add up to the axis's.
func (t *Tensor) SplitSizes(axis int, sizes ...int) ([]*Tensor, error) {
	axis, err := resolveAxis(axis, t.Rank())
	if err != nil {
		return nil, err
	}
	pieces, start := make([]*Tensor, len(sizes)), 0
	for i, size := range sizes {
		pieces[i], err = t.Narrow(axis, start, size)
		if err != nil {
			break
		}
		start += size
	}
	if err != nil || start != t.shape[axis] {
		return nil, fmt.Errorf("sizes %s do not divide up axis %d of size %d", FormatShape(sizes), axis, t.shape[axis])
	}
	return pieces, nil
}

// Chunk splits an axis into n views of equal size, but for a shorter last one.
// As in PyTorch, fewer come back where that cannot be done: 6 in 4 gives 2, 2, 2.
func (t *Tensor) Chunk(axis, n int) ([]*Tensor, error) {
	axis, err := resolveAxis(axis, t.Rank())
	switch {
	case err != nil:
		return nil, err
	case n < 1 || n > maxPieces:
		return nil, fmt.Errorf("the number of chunks is %d: expected 1 to %d", n, maxPieces)
	case t.shape[axis] == 0:
		return t.SplitSizes(axis, make([]int, n)...)
	}
	return t.Split(axis, (t.shape[axis]-1)/n+1)
}

// Cat returns a copy of the tensors, joined along an axis that they have. Their
// other sizes must agree, and their dtypes are promoted.
func Cat(axis int, tensors ...*Tensor) (*Tensor, error) {
	if len(tensors) == 0 {
		return nil, errors.New("there is nothing to join")
	}
	first := tensors[0]
	axis, err := resolveAxis(axis, first.Rank())
	if err != nil {
		return nil, err
	}
	// Promotion is not associative. NumPy starts from the highest kind.
	dt := slices.MaxFunc(tensors, func(a, b *Tensor) int { return cmp.Compare(a.dtype.kind(), b.dtype.kind()) }).dtype
	shape := slices.Clone(first.shape)
	shape[axis] = 0
	for _, t := range tensors {
		if t.Rank() != len(shape) || !slices.Equal(t.shape[:axis], shape[:axis]) || !slices.Equal(t.shape[axis+1:], shape[axis+1:]) {
			return nil, fmt.Errorf("shapes %s and %s cannot be joined: they may differ only along axis %d", FormatShape(first.shape), FormatShape(t.shape), axis)
		}
		shape[axis] += t.shape[axis]
		dt = promote(dt, t.dtype)
	}
	joined, err := newBlank(dt, shape)
	if err != nil {
		return nil, err
	}
	start := 0
	for _, t := range tensors {
		assign(joined.stepped(axis, start, t.shape[axis], 1), t)
		start += t.shape[axis]
	}
	return joined, nil
}

// Stack is [Cat] along a new axis, for tensors of one shape.
func Stack(axis int, tensors ...*Tensor) (*Tensor, error) {
	layers := make([]*Tensor, len(tensors))
	for i, t := range tensors {
		if !slices.Equal(t.shape, tensors[0].shape) {
			return nil, fmt.Errorf("shapes %s and %s cannot be stacked: they must be the same", FormatShape(tensors[0].shape), FormatShape(t.shape))
		}
		var err error
		layers[i], err = t.Unsqueeze(axis)
		if err != nil {
			return nil, err
		}
	}
	return Cat(axis, layers...)
}
