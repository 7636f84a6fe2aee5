package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/tensor"
)

func tensorVerbs() []tensorVerb {
	return slices.Concat(elementVerbs(), shapeVerbs(), joinVerbs(), []tensorVerb{
		arithmeticVerb("add", tensor.Add, "Add two arrays"),
		arithmeticVerb("sub", tensor.Sub, "Subtract B from A"),
		arithmeticVerb("mul", tensor.Mul, "Multiply two arrays, element by element"),
		arithmeticVerb("div", tensor.Div, "Divide A by B; integers give float64"),
		arithmeticVerb("gt", tensor.Greater, "Make the mask of where A is greater than B"),
		arithmeticVerb("lt", tensor.Less, "Make the mask of where A is less than B"),
		arithmeticVerb("eq", tensor.Equal, "Make the mask of where A equals B"),
	})
}

func elementVerbs() []tensorVerb {
	return []tensorVerb{{
		use: "index ARRAY INDEX", min: 2, max: 2, one: (*tensorOptions).index,
		short: "Pick elements by NumPy's indexing",
		long: `INDEX is written as in Python: integers, slices, ..., None and lists. A file of
integers or bools, or - for stdin, may stand wherever a list may.`,
		example: `  ortrun tensor index x.npy '[0,4:,::-2]'
  ortrun tensor index x.npy '[:,[2,1,0]]'
  ortrun tensor gt x.npy 0.5 | ortrun tensor index x.npy '[-]'`,
	}, {
		use: "set ARRAY INDEX VALUE", min: 3, max: 3, one: (*tensorOptions).set,
		short: "Replace the elements that an index picks",
		long: `INDEX is as for index. VALUE is an array, which is broadcast to what is picked
and cast to ARRAY's dtype. The file ARRAY is left as it is.`,
		example: `  ortrun tensor set x.npy '[:,0]' 0 -o zeroed.npy
  ortrun tensor set x.npy '[mask.npy]' nan -o masked.npy`,
	}, {
		use: "argmax ARRAY", min: 1, max: 1, hasAxis: true, one: (*tensorOptions).argmax,
		short: "Find the index of the largest value",
		long: `With --axis, the result has the index along that axis for each position on the
others. Without it, the result is one index into the flattened array, as in NumPy.
The first of equal values wins, and NaN counts as the largest value.`,
		example: `  ortrun tensor argmax out.npz:logits --axis -1
  ortrun tensor argmax scores.npy --axis 1 -o classes.npy`,
	}, {
		use: "cast ARRAY DTYPE", min: 2, max: 2, one: (*tensorOptions).cast,
		short: "Convert to another dtype",
		long: `DTYPE is float16, bfloat16, float32, float64, int8 to int64, uint8 to uint64 or
bool. A float is rounded to the nearest; an integer drops the fraction and wraps.`,
		example: `  ortrun tensor cast x.npy float16 -o half.npy
  ortrun tensor cast '[[101,2023,102]]' int32 -o ids.npy`,
	}}
}

func shapeVerbs() []tensorVerb {
	return []tensorVerb{{
		use: "permute ARRAY AXES", min: 2, max: 2, one: withIntegers((*tensor.Tensor).Permute),
		short:   "Put the axes in another order",
		long:    "AXES names every axis once, in its new order.",
		example: "  ortrun tensor permute nhwc.npy 0,3,1,2 -o nchw.npy",
	}, {
		use: "transpose ARRAY [AXES]", min: 1, max: 2, one: withIntegers(transposeAxes),
		short:   "Swap two axes",
		long:    "AXES names the two. Without it they are the last two.",
		example: "  ortrun tensor transpose out.npz:output0 1,2 -o rows.npy",
	}, {
		use: "reshape ARRAY SHAPE", min: 2, max: 2, one: withIntegers((*tensor.Tensor).Reshape),
		short:   "Give the same elements another shape",
		long:    "The elements keep their row-major order. One size may be -1, to be worked out.",
		example: "  ortrun tensor reshape x.npy -1,85 -o rows.npy",
	}, {
		use: "squeeze ARRAY [AXES]", min: 1, max: 2, one: withIntegers((*tensor.Tensor).Squeeze),
		short:   "Remove axes of size 1",
		long:    "Without AXES, every axis of size 1 goes.",
		example: "  ortrun tensor squeeze batch.npy 0 -o image.npy",
	}, {
		use: "unsqueeze ARRAY AXIS", min: 2, max: 2, one: withIntegers(unsqueezeAxis),
		short:   "Add an axis of size 1",
		long:    "AXIS is its place in the result.",
		example: "  ortrun tensor unsqueeze image.npy 0 -o batch.npy",
	}, {
		use: "broadcast ARRAY SHAPE", min: 2, max: 2, one: withIntegers(broadcastCopy),
		short:   "Repeat an array to fill a shape",
		long:    "The shapes are lined up at their ends. A missing axis, or one of size 1, repeats.",
		example: "  ortrun tensor cast 0.5 float32 | ortrun tensor broadcast - 1,3,640,640 -o grey.npy",
	}}
}

func joinVerbs() []tensorVerb {
	return []tensorVerb{{
		use: "cat ARRAY...", min: 1, hasAxis: true, one: joined(tensor.Cat),
		short:   "Join arrays along an axis that they have",
		long:    "Their other sizes must agree. Different dtypes are promoted as in NumPy 2.",
		example: "  ortrun tensor cat boxes.npy scores.npy --axis 1 -o rows.npy",
	}, {
		use: "stack ARRAY...", min: 1, hasAxis: true, one: joined(tensor.Stack),
		short:   "Join arrays along a new axis",
		long:    "Their shapes must agree. Different dtypes are promoted as in NumPy 2.",
		example: "  ortrun tensor stack a.npy b.npy -o batch.npy",
	}, {
		use: "split ARRAY SIZES", min: 2, max: 2, hasAxis: true, pieces: (*tensorOptions).split,
		short: "Cut an axis into pieces of given sizes",
		long: `SIZES is one size for every piece, of which the last may be shorter, or a list
that adds up to the axis. The result is a .npz of arr_0, arr_1 and so on.`,
		example: "  ortrun tensor split out.npz:output0 4,80 --axis 1 -o parts.npz",
	}, {
		use: "chunk ARRAY COUNT", min: 2, max: 2, hasAxis: true, pieces: (*tensorOptions).chunk,
		short: "Cut an axis into a number of pieces",
		long: `As in PyTorch, all but the last have one size, so there may be fewer than COUNT.
The result is a .npz of arr_0, arr_1 and so on.`,
		example: "  ortrun tensor chunk batch.npy 4 -o parts.npz",
	}}
}

func arithmeticVerb(name string, op tensor.Op, short string) tensorVerb {
	return tensorVerb{
		use: name + " A B", min: 2, max: 2,
		one:   func(o *tensorOptions, args []string) (*tensor.Tensor, error) { return o.arithmetic(op, args) },
		short: short,
		long: `Shapes are broadcast and dtypes promoted as in NumPy 2. A bare number takes the
other array's dtype, unless it has a fraction and that array holds integers.`,
		example: fmt.Sprintf("  ortrun tensor %[1]s a.npy b.npy -o c.npy\n  ortrun tensor %[1]s a.npy 0.5", name),
	}
}

// asUsage marks an error of the tensor package. Once the arrays are read, only
// the arguments can be at fault.
func asUsage[T any](result T, err error) (T, error) {
	if err != nil {
		err = usageError{err}
	}
	return result, err
}

func (o *tensorOptions) index(args []string) (*tensor.Tensor, error) {
	t, terms, err := o.readIndexed(args)
	if err != nil {
		return nil, err
	}
	return asUsage(t.Index(terms...))
}

func (o *tensorOptions) set(args []string) (*tensor.Tensor, error) {
	t, terms, err := o.readIndexed(args)
	if err != nil {
		return nil, err
	}
	value, err := o.read(args[2], t.DType())
	if err != nil {
		return nil, err
	}
	return asUsage(t, t.Set(value, terms...))
}

func (o *tensorOptions) readIndexed(args []string) (*tensor.Tensor, []tensor.Term, error) {
	var unread error // a file that cannot be read is not bad usage
	terms, err := tensor.ParseIndex(args[1], func(ref string) (t *tensor.Tensor, _ error) {
		t, unread = o.read(ref, 0)
		return t, unread
	})
	if err != nil {
		err = fmt.Errorf("bad index %.60s: %w", args[1], err)
		if unread == nil {
			err = usageError{err}
		}
		return nil, nil, err
	}
	t, err := o.read(args[0], 0)
	return t, terms, err
}

func (o *tensorOptions) cast(args []string) (*tensor.Tensor, error) {
	dt, err := asUsage(tensor.ParseDType(args[1]))
	if err != nil {
		return nil, err
	}
	t, err := o.read(args[0], 0)
	if err != nil {
		return nil, err
	}
	return t.Cast(dt), nil
}

func (o *tensorOptions) argmax(args []string) (*tensor.Tensor, error) {
	t, err := o.read(args[0], 0)
	if err == nil && !o.cmd.Flags().Changed("axis") {
		t, err = t.Reshape(t.Len())
	}
	if err != nil {
		return nil, err
	}
	return asUsage(t.ArgMax(o.axis))
}

// withIntegers makes a verb of a method that takes a shape or axes.
func withIntegers(method func(*tensor.Tensor, ...int) (*tensor.Tensor, error)) func(*tensorOptions, []string) (*tensor.Tensor, error) {
	return func(o *tensorOptions, args []string) (*tensor.Tensor, error) {
		t, integers, err := o.readWithIntegers(args)
		if err != nil {
			return nil, err
		}
		return asUsage(method(t, integers...))
	}
}

// readWithIntegers reads ARRAY and, if it is there, a list such as 1,3,-1. That
// may be pasted with its brackets, from Python or from show.
func (o *tensorOptions) readWithIntegers(args []string) (t *tensor.Tensor, integers []int, err error) {
	list := strings.Trim(strings.Join(args[1:], ""), "[]() ")
	if list != "" {
		for field := range strings.SplitSeq(strings.TrimSuffix(list, ","), ",") {
			n, err := strconv.Atoi(strings.TrimSpace(field))
			if err != nil {
				return nil, nil, usagef("%q is not a list of integers such as 0,2,1", args[1])
			}
			integers = append(integers, n)
		}
	}
	t, err = o.read(args[0], 0)
	return t, integers, err
}

func transposeAxes(t *tensor.Tensor, axes ...int) (*tensor.Tensor, error) {
	switch len(axes) {
	case 0:
		return t.Transpose(-2, -1)
	case 2:
		return t.Transpose(axes[0], axes[1])
	}
	return nil, errors.New("transpose swaps two axes: use permute to reorder them all")
}

func unsqueezeAxis(t *tensor.Tensor, axes ...int) (*tensor.Tensor, error) {
	if len(axes) != 1 {
		return nil, fmt.Errorf("expected one axis, and got %s", tensor.FormatShape(axes))
	}
	return t.Unsqueeze(axes[0])
}

// broadcastCopy makes the copy that writing would, while it can still be refused
// for its size.
func broadcastCopy(t *tensor.Tensor, shape ...int) (*tensor.Tensor, error) {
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

func joined(join func(int, ...*tensor.Tensor) (*tensor.Tensor, error)) func(*tensorOptions, []string) (*tensor.Tensor, error) {
	return func(o *tensorOptions, args []string) (*tensor.Tensor, error) {
		tensors, err := o.readEach(args)
		if err != nil {
			return nil, err
		}
		return asUsage(join(o.axis, tensors...))
	}
}

func (o *tensorOptions) readEach(refs []string) (tensors []*tensor.Tensor, err error) {
	tensors = make([]*tensor.Tensor, len(refs))
	for i, ref := range refs {
		tensors[i], err = o.read(ref, 0)
		if err != nil {
			return nil, err
		}
	}
	return tensors, nil
}

func (o *tensorOptions) split(args []string) ([]*tensor.Tensor, error) {
	t, sizes, err := o.readWithIntegers(args)
	switch {
	case err != nil:
		return nil, err
	case len(sizes) == 1:
		return asUsage(t.Split(o.axis, sizes[0]))
	}
	return asUsage(t.SplitSizes(o.axis, sizes...))
}

func (o *tensorOptions) chunk(args []string) ([]*tensor.Tensor, error) {
	t, count, err := o.readWithIntegers(args)
	switch {
	case err != nil:
		return nil, err
	case len(count) != 1:
		return nil, usagef("expected one number of chunks, and got %s", args[1])
	}
	return asUsage(t.Chunk(o.axis, count[0]))
}

func (o *tensorOptions) arithmetic(op tensor.Op, args []string) (*tensor.Tensor, error) {
	operands, err := o.readEach(args)
	if err != nil {
		return nil, err
	}
	isNumber := func(i int) bool { return operands[i].Rank() == 0 && isArrayLiteral(args[i]) }
	for i := range operands {
		if isNumber(i) && !isNumber(1-i) {
			operands[i], err = asUsage(op.Weak(operands[i], operands[1-i].DType()))
			if err != nil {
				return nil, err
			}
		}
	}
	return asUsage(op.Apply(operands[0], operands[1]))
}
