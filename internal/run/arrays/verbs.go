package arrays

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"ortrun/internal/base/usage"
	"ortrun/internal/tensor"
)

// A Call is the arguments of a verb. Once its arrays are read, only the arguments can be
// at fault, so every error of package tensor is marked as bad usage.
type Call struct {
	*Reader
	Args    []string
	Axis    int
	HasAxis bool // the user has given it
}

// A Verb makes one array.
type Verb func(context.Context, Call) (*tensor.Tensor, error)

// Index picks the elements of ARRAY that INDEX names.
func Index(ctx context.Context, c Call) (*tensor.Tensor, error) {
	t, terms, err := c.readIndexed(ctx)
	if err != nil {
		return nil, err
	}
	return usage.Checked(t.Index(terms...))
}

// Set replaces the elements of ARRAY at INDEX by VALUE.
func Set(ctx context.Context, c Call) (*tensor.Tensor, error) {
	t, terms, err := c.readIndexed(ctx)
	if err != nil {
		return nil, err
	}
	value, err := c.Numbers(ctx, c.Args[2], t.DType())
	if err != nil {
		return nil, err
	}
	return usage.Checked(t, t.Set(value, terms...))
}

func (c Call) readIndexed(ctx context.Context) (*tensor.Tensor, []tensor.Term, error) {
	var unread error // a file that cannot be read is not bad usage
	terms, err := tensor.ParseIndex(c.Args[1], func(ref string) (t *tensor.Tensor, _ error) {
		t, unread = c.Numbers(ctx, ref, 0)
		return t, unread
	})
	if err != nil {
		err = fmt.Errorf("bad index %.60s: %w", c.Args[1], err)
		if unread == nil {
			err = usage.Mark(err)
		}
		return nil, nil, err
	}
	t, err := c.Numbers(ctx, c.Args[0], 0)
	return t, terms, err
}

// Cast converts ARRAY to DTYPE.
func Cast(ctx context.Context, c Call) (*tensor.Tensor, error) {
	dt, err := usage.Checked(tensor.ParseDType(c.Args[1]))
	if err != nil {
		return nil, err
	}
	t, err := c.Numbers(ctx, c.Args[0], 0)
	if err != nil {
		return nil, err
	}
	return t.Cast(dt), nil
}

// ArgMax finds the largest value along the axis, or else in the flattened ARRAY.
func ArgMax(ctx context.Context, c Call) (*tensor.Tensor, error) {
	t, err := c.Numbers(ctx, c.Args[0], 0)
	if err == nil && !c.HasAxis {
		t, err = t.Reshape(t.Len())
	}
	if err != nil {
		return nil, err
	}
	return usage.Checked(t.ArgMax(c.Axis))
}

// WithIntegers makes a verb of a method that takes a shape or axes.
func WithIntegers(method func(*tensor.Tensor, ...int) (*tensor.Tensor, error)) Verb {
	return func(ctx context.Context, c Call) (*tensor.Tensor, error) {
		t, integers, err := c.readWithIntegers(ctx)
		if err != nil {
			return nil, err
		}
		return usage.Checked(method(t, integers...))
	}
}

// readWithIntegers reads ARRAY and, if it is there, a list such as 1,3,-1. That
// may be pasted with its brackets, from Python or from show.
func (c Call) readWithIntegers(ctx context.Context) (t *tensor.Tensor, integers []int, err error) {
	list := strings.Trim(strings.Join(c.Args[1:], ""), "[]() ")
	if list != "" {
		for field := range strings.SplitSeq(strings.TrimSuffix(list, ","), ",") {
			n, err := strconv.Atoi(strings.TrimSpace(field))
			if err != nil {
				return nil, nil, usage.Errorf("%q is not a list of integers such as 0,2,1", c.Args[1])
			}
			integers = append(integers, n)
		}
	}
	t, err = c.Numbers(ctx, c.Args[0], 0)
	return t, integers, err
}

// Transpose swaps two axes, which are the last two unless they are given.
func Transpose(t *tensor.Tensor, axes ...int) (*tensor.Tensor, error) {
	switch len(axes) {
	case 0:
		return t.Transpose(-2, -1)
	case 2:
		return t.Transpose(axes[0], axes[1])
	}
	return nil, errors.New("transpose swaps two axes: use permute to reorder them all")
}

// Unsqueeze adds one axis.
func Unsqueeze(t *tensor.Tensor, axes ...int) (*tensor.Tensor, error) {
	if len(axes) != 1 {
		return nil, fmt.Errorf("expected one axis, and got %s", tensor.FormatShape(axes))
	}
	return t.Unsqueeze(axes[0])
}

// Broadcast makes the copy that writing would, while it can still be refused
// for its size.
func Broadcast(t *tensor.Tensor, shape ...int) (*tensor.Tensor, error) {
	view, err := t.Broadcast(shape...)
	if err != nil {
		return nil, err
	}
	full, err := tensor.New(t.DType(), shape...)
	if err != nil {
		return nil, err
	}
	return full, full.CopyFrom(view)
}

// Joining makes a verb of a function that joins arrays along an axis.
func Joining(join func(int, ...*tensor.Tensor) (*tensor.Tensor, error)) Verb {
	return func(ctx context.Context, c Call) (*tensor.Tensor, error) {
		tensors, err := c.readEach(ctx)
		if err != nil {
			return nil, err
		}
		return usage.Checked(join(c.Axis, tensors...))
	}
}

func (c Call) readEach(ctx context.Context) (tensors []*tensor.Tensor, err error) {
	tensors = make([]*tensor.Tensor, len(c.Args))
	for i, ref := range c.Args {
		tensors[i], err = c.Numbers(ctx, ref, 0)
		if err != nil {
			return nil, err
		}
	}
	return tensors, nil
}

// SplitAxis cuts ARRAY into pieces of SIZES.
func SplitAxis(ctx context.Context, c Call) ([]*tensor.Tensor, error) {
	t, sizes, err := c.readWithIntegers(ctx)
	switch {
	case err != nil:
		return nil, err
	case len(sizes) == 1:
		return usage.Checked(t.Split(c.Axis, sizes[0]))
	}
	return usage.Checked(t.SplitSizes(c.Axis, sizes...))
}

// Chunk cuts ARRAY into COUNT pieces.
func Chunk(ctx context.Context, c Call) ([]*tensor.Tensor, error) {
	t, count, err := c.readWithIntegers(ctx)
	switch {
	case err != nil:
		return nil, err
	case len(count) != 1:
		return nil, usage.Errorf("expected one number of chunks, and got %s", c.Args[1])
	}
	return usage.Checked(t.Chunk(c.Axis, count[0]))
}

// Arithmetic makes a verb of an operation on two arrays.
func Arithmetic(op tensor.Op) Verb {
	return func(ctx context.Context, c Call) (*tensor.Tensor, error) { return c.apply(ctx, op) }
}

func (c Call) apply(ctx context.Context, op tensor.Op) (*tensor.Tensor, error) {
	operands, err := c.readEach(ctx)
	if err != nil {
		return nil, err
	}
	isNumber := func(i int) bool { return operands[i].Rank() == 0 && IsLiteral(c.Args[i]) }
	for i := range operands {
		if isNumber(i) && !isNumber(1-i) {
			operands[i], err = usage.Checked(op.Weak(operands[i], operands[1-i].DType()))
			if err != nil {
				return nil, err
			}
		}
	}
	return usage.Checked(op.Apply(operands[0], operands[1]))
}
