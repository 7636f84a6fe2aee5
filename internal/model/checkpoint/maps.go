package checkpoint

import (
	"cmp"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
)

// This file has the layers that work on maps, which are [batch, channels, height, width].

// sides are a height and a width.
type sides [2]int

func square(side int) sides { return sides{side, side} }

func (x value) sides() sides { return sides(x.dims[2:]) }

func (s sides) known() bool { return s[0] != free && s[1] != free }

// area returns the number of cells, or [free].
func (s sides) area() int {
	if !s.known() {
		return free
	}
	return s[0] * s[1]
}

// over returns how many whole patches fit along each side.
func (s sides) over(patch sides) sides { return sides{s[0] / patch[0], s[1] / patch[1]} }

// padding is a rule for the zeros round a convolution's input.
type padding int

const (
	padHalf      padding = iota // half of the kernel on each side
	padNone                     // as for patches
	padSame                     // TensorFlow's SAME, which depends on the input's size
	padLessAbove                // as padHalf, with one less above and on the left
)

// conv describes a torch.nn.Conv2d. The zero value takes its outputs and its kernel from the
// weights, has no bias, and keeps the size of the map.
type conv struct {
	outputs  int
	kernel   sides
	stride   int  // or 0 for 1
	patches  bool // the stride is the kernel, and there is no padding
	dilation int  // or 0 for 1
	padding  padding
	grouped  bool // the weights show how many channels each output reads
	bias     bool
}

// The convolutions that many models have.
var (
	pointwise = conv{kernel: square(1), bias: true}
	biased3x3 = conv{kernel: square(3), bias: true}
)

// to returns c with that many outputs.
func (c conv) to(outputs int) conv {
	c.outputs = outputs
	return c
}

func (m module) conv(x value, c conv) value {
	inputs := x.channels()
	if c.grouped {
		inputs = free
	}
	w := m.tensor("weight", cmp.Or(c.outputs, free), inputs, cmp.Or(c.kernel[0], free), cmp.Or(c.kernel[1], free))
	return m.convolve(x, w, c)
}

// convolve is [module.conv] with weights that have been found.
func (m module) convolve(x value, w stored, c conv) value {
	outputs, groups := w.dims[0], x.channels()/w.dims[1]
	if groups*w.dims[1] != x.channels() || outputs%groups != 0 {
		refuse("the tensor %q has the shape %s, which does not fit %d channels",
			w.name, tensor.FormatShape(w.dims), x.channels())
	}
	win := window{sides(w.dims[2:]), square(cmp.Or(c.stride, 1)), cmp.Or(c.dilation, 1), c.padding}
	if c.patches {
		win.stride = win.kernel
		win.padding = padNone
	}
	inputs := []value{x, m.load(w)}
	if c.bias {
		inputs = append(inputs, m.weight("bias", outputs))
	}
	size, attributes := m.slide(win, x.sides())
	return m.node("Conv", []int{x.dims[0], outputs, size[0], size[1]}, append(attributes, "group", groups), inputs...)
}

// window is the part of a map that one output of a convolution or a pool reads.
type window struct {
	kernel, stride sides
	dilation       int
	padding        padding
}

// slide returns the size of the map that a window gives, and the attributes of its node.
func (m module) slide(w window, input sides) (output sides, _ attrs) {
	pads := make([]int, 4) // above, left, below, right
	for axis, side := range input {
		reach := w.dilation*(w.kernel[axis]-1) + 1
		before, after := w.pads(axis, side, reach)
		pads[axis], pads[axis+2] = before, after
		output[axis] = free
		if side == free {
			continue
		}
		if side+before+after < reach {
			refuse("the input is too small for the layer %q", m.path)
		}
		output[axis] = (side+before+after-reach)/w.stride[axis] + 1
	}
	attributes := attrs{"kernel_shape", w.kernel[:], "strides", w.stride[:], "dilations", []int{w.dilation, w.dilation}}
	if w.padding == padSame && w.stride != square(1) && !input.known() {
		return output, append(attributes, "auto_pad", "SAME_UPPER")
	}
	return output, append(attributes, "pads", pads)
}

func (w window) pads(axis, side, reach int) (before, after int) {
	switch w.padding {
	case padNone:
		return 0, 0
	case padLessAbove:
		return max(reach/2-1, 0), reach / 2
	case padSame:
		lastStep := (max(side, 1)-1)%w.stride[axis] + 1
		total := max(reach-lastStep, 0)
		return total / 2, total - total/2
	}
	return reach / 2, reach / 2
}

// halveByMax is the pool after the stem of a ResNet.
func (m module) halveByMax(x value) value {
	size, attributes := m.slide(window{square(3), square(2), 1, padHalf}, x.sides())
	return m.node("MaxPool", slices.Concat(x.dims[:2], size[:]), attributes, x)
}

// halveByMean averages squares of 2x2, and keeps an odd last row or column.
func (m module) halveByMean(x value) value {
	size, _ := m.slide(window{square(2), square(2), 1, padSame}, x.sides())
	attributes := attrs{"kernel_shape", []int{2, 2}, "strides", []int{2, 2}, "ceil_mode", 1}
	return m.node("AveragePool", slices.Concat(x.dims[:2], size[:]), attributes, x)
}

// meanPool returns the mean of each channel, as a map of one cell.
func (m module) meanPool(x value) value {
	return m.node("GlobalAveragePool", []int{x.dims[0], x.channels(), 1, 1}, nil, x)
}

// maxPool returns the maximum of each channel, as a map of one cell.
func (m module) maxPool(x value) value {
	return m.node("GlobalMaxPool", []int{x.dims[0], x.channels(), 1, 1}, nil, x)
}

// flatten turns a map of one cell into a vector.
func (m module) flatten(x value) value { return m.node("Flatten", x.dims[:2], nil, x) }

// squeezeExcite scales each channel by a gate, which two layers compute from the means of all channels.
func (m module) squeezeExcite(x value, reduce, expand string, act, gate activation) value {
	squeezed := act(m, m.at(reduce).conv(m.meanPool(x), pointwise))
	return m.mul(x, gate(m, m.at(expand).conv(squeezed, pointwise.to(x.channels()))))
}

// grid is the size of a map, for use after the map has become tokens.
type grid struct {
	sides
	value value // the same two numbers, which may be known only in a run
}

func (m module) gridOf(x value) grid { return grid{x.sides(), m.sizes(x, 2, 4)} }

func (m module) fixedGrid(s sides) grid { return grid{s, m.ints(s[:]...)} }

// enlarge returns a grid whose sides are multiples of g's.
func (m module) enlarge(g grid, factors sides) grid {
	if g.known() {
		return m.fixedGrid(sides{g.sides[0] * factors[0], g.sides[1] * factors[1]})
	}
	return grid{g.sides, m.mul(g.value, m.ints(factors[:]...))}
}

// shapeOn returns a shape that has some leading sizes, and then those of a grid.
func (m module) shapeOn(g grid, leading ...int) value {
	if g.known() {
		return m.ints(slices.Concat(leading, g.sides[:])...)
	}
	return m.concat(0, m.ints(leading...), g.value)
}

// toTokens makes a token of each cell of a map, row by row.
func (m module) toTokens(x value) value {
	return m.transpose(m.reshape(x, x.channels(), x.sides().area()), 0, 2, 1)
}

// toMap undoes [module.toTokens].
func (m module) toMap(tokens value, g grid) value {
	dims := []int{tokens.dims[0], tokens.width(), g.sides[0], g.sides[1]}
	return m.node("Reshape", dims, nil, m.transpose(tokens, 0, 2, 1), m.shapeOn(g, 0, tokens.width()))
}

// ones returns a map of one image and one channel that is 1 in each cell of a grid.
func (m module) ones(g grid) value {
	one, _ := tensor.From([]float32{1}, 1) // the shape fits
	dims := []int{1, 1, g.sides[0], g.sides[1]}
	return m.node("ConstantOfShape", dims, attrs{"value", onnx.NewTensor("", one)}, m.shapeOn(g, 1, 1))
}

// The modes of torch.nn.functional.interpolate, as attributes of Resize.
var (
	nearest        = attrs{"mode", "nearest", "coordinate_transformation_mode", "asymmetric", "nearest_mode", "floor"}
	bilinear       = attrs{"mode", "linear"}
	bilinearCorner = attrs{"mode", "linear", "coordinate_transformation_mode", "align_corners"}
	bicubic        = attrs{"mode", "cubic"}
	// With antialiasing, PyTorch takes Pillow's cubic, and leaves out the taps beyond the edge.
	bicubicSmooth = attrs{"mode", "cubic", "antialias", 1, "cubic_coeff_a", -0.5, "exclude_outside", 1}
)

// resize brings a map to the size of a grid.
func (m module) resize(x value, g grid, mode attrs) value {
	if g.known() && g.sides == x.sides() {
		return x
	}
	sizes := m.concat(0, m.sizes(x, 0, 2), g.value)
	return m.node("Resize", slices.Concat(x.dims[:2], g.sides[:]), mode, x, value{}, value{}, sizes)
}
