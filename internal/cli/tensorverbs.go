package cli

import (
	"fmt"
	"slices"

	"ortrun/internal/run/arrays"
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
		use: "index ARRAY INDEX", min: 2, max: 2, one: arrays.Index,
		short: "Pick elements by NumPy's indexing",
		long: `INDEX is written as in Python: integers, slices, ..., None and lists. A file of
integers or bools, or - for stdin, may stand wherever a list may.`,
		example: `  ortrun tensor index x.npy '[0,4:,::-2]'
  ortrun tensor index x.npy '[:,[2,1,0]]'
  ortrun tensor gt x.npy 0.5 | ortrun tensor index x.npy '[-]'`,
	}, {
		use: "set ARRAY INDEX VALUE", min: 3, max: 3, one: arrays.Set,
		short: "Replace the elements that an index picks",
		long: `INDEX is as for index. VALUE is an array, which is broadcast to what is picked
and cast to ARRAY's dtype. The file ARRAY is left as it is.`,
		example: `  ortrun tensor set x.npy '[:,0]' 0 -o zeroed.npy
  ortrun tensor set x.npy '[mask.npy]' nan -o masked.npy`,
	}, {
		use: "argmax ARRAY", min: 1, max: 1, hasAxis: true, one: arrays.ArgMax,
		short: "Find the index of the largest value",
		long: `With --axis, the result has the index along that axis for each position on the
others. Without it, the result is one index into the flattened array, as in NumPy.
The first of equal values wins, and NaN counts as the largest value.`,
		example: `  ortrun tensor argmax out.npz:logits --axis -1
  ortrun tensor argmax scores.npy --axis 1 -o classes.npy`,
	}, {
		use: "cast ARRAY DTYPE", min: 2, max: 2, one: arrays.Cast,
		short: "Convert to another dtype",
		long: `DTYPE is float16, bfloat16, float32, float64, int8 to int64, uint8 to uint64 or
bool. A float is rounded to the nearest; an integer drops the fraction and wraps.`,
		example: `  ortrun tensor cast x.npy float16 -o half.npy
  ortrun tensor cast '[[101,2023,102]]' int32 -o ids.npy`,
	}}
}

func shapeVerbs() []tensorVerb {
	return []tensorVerb{{
		use: "permute ARRAY AXES", min: 2, max: 2, one: arrays.WithIntegers((*tensor.Tensor).Permute),
		short:   "Put the axes in another order",
		long:    "AXES names every axis once, in its new order.",
		example: "  ortrun tensor permute nhwc.npy 0,3,1,2 -o nchw.npy",
	}, {
		use: "transpose ARRAY [AXES]", min: 1, max: 2, one: arrays.WithIntegers(arrays.Transpose),
		short:   "Swap two axes",
		long:    "AXES names the two. Without it they are the last two.",
		example: "  ortrun tensor transpose out.npz:output0 1,2 -o rows.npy",
	}, {
		use: "reshape ARRAY SHAPE", min: 2, max: 2, one: arrays.WithIntegers((*tensor.Tensor).Reshape),
		short:   "Give the same elements another shape",
		long:    "The elements keep their row-major order. One size may be -1, to be worked out.",
		example: "  ortrun tensor reshape x.npy -1,85 -o rows.npy",
	}, {
		use: "squeeze ARRAY [AXES]", min: 1, max: 2, one: arrays.WithIntegers((*tensor.Tensor).Squeeze),
		short:   "Remove axes of size 1",
		long:    "Without AXES, every axis of size 1 goes.",
		example: "  ortrun tensor squeeze batch.npy 0 -o image.npy",
	}, {
		use: "unsqueeze ARRAY AXIS", min: 2, max: 2, one: arrays.WithIntegers(arrays.Unsqueeze),
		short:   "Add an axis of size 1",
		long:    "AXIS is its place in the result.",
		example: "  ortrun tensor unsqueeze image.npy 0 -o batch.npy",
	}, {
		use: "broadcast ARRAY SHAPE", min: 2, max: 2, one: arrays.WithIntegers(arrays.Broadcast),
		short:   "Repeat an array to fill a shape",
		long:    "The shapes are lined up at their ends. A missing axis, or one of size 1, repeats.",
		example: "  ortrun tensor cast 0.5 float32 | ortrun tensor broadcast - 1,3,64,64 -o x.npy",
	}}
}

func joinVerbs() []tensorVerb {
	return []tensorVerb{{
		use: "cat ARRAY...", min: 1, hasAxis: true, one: arrays.Joining(tensor.Cat),
		short:   "Join arrays along an axis that they have",
		long:    "Their other sizes must agree. Different dtypes are promoted as in NumPy 2.",
		example: "  ortrun tensor cat boxes.npy scores.npy --axis 1 -o rows.npy",
	}, {
		use: "stack ARRAY...", min: 1, hasAxis: true, one: arrays.Joining(tensor.Stack),
		short:   "Join arrays along a new axis",
		long:    "Their shapes must agree. Different dtypes are promoted as in NumPy 2.",
		example: "  ortrun tensor stack a.npy b.npy -o batch.npy",
	}, {
		use: "split ARRAY SIZES", min: 2, max: 2, hasAxis: true, pieces: arrays.SplitAxis,
		short: "Cut an axis into pieces of given sizes",
		long: `SIZES is one size for every piece, of which the last may be shorter, or a list
that adds up to the axis. The result is a .npz of arr_0, arr_1 and so on.`,
		example: "  ortrun tensor split out.npz:output0 4,80 --axis 1 -o parts.npz",
	}, {
		use: "chunk ARRAY COUNT", min: 2, max: 2, hasAxis: true, pieces: arrays.Chunk,
		short: "Cut an axis into a number of pieces",
		long: `As in PyTorch, all but the last have one size, so there may be fewer than COUNT.
The result is a .npz of arr_0, arr_1 and so on.`,
		example: "  ortrun tensor chunk batch.npy 4 -o parts.npz",
	}}
}

func arithmeticVerb(name string, op tensor.Op, short string) tensorVerb {
	return tensorVerb{
		use: name + " A B", min: 2, max: 2,
		one:   arrays.Arithmetic(op),
		short: short,
		long: `Shapes are broadcast and dtypes promoted as in NumPy 2. A bare number takes the
other array's dtype, unless it has a fraction and that array holds integers.`,
		example: fmt.Sprintf("  ortrun tensor %[1]s a.npy b.npy -o c.npy\n  ortrun tensor %[1]s a.npy 0.5", name),
	}
}
