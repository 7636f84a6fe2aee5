package trace

import (
	"image"
	"math"
	"slices"
	"strings"

	"ortrun/internal/onnx"
)

// This file traces the learned layers, at which every term starts, and the operators
// that change the size of a map.

// Layer is a convolution or a matrix product.
type Layer struct {
	Node     *onnx.Node
	Channels int
	Grid     image.Point // the columns and rows of its map, or its tokens by 1
	IsMap    bool

	Input, Weights *Tensor
	order          int
	biases, scales []*Tensor
	norms          []*Norm
}

// Norm is a BatchNormalization, with a number for each channel in each tensor.
type Norm struct{ Scale, Mean, Variance *Tensor }

func (n *Norm) gain(channel int) float64 {
	const usualEpsilon = 1e-5
	return n.Scale.Number(channel) / math.Sqrt(n.Variance.Number(channel)+usualEpsilon)
}

// Norm returns the BatchNormalization that follows the layer at once, or nil.
func (l *Layer) Norm() *Norm {
	if len(l.norms) == 0 || len(l.scales) > 0 {
		return nil
	}
	return l.norms[0]
}

// Bias returns what is added to a channel before any BatchNormalization.
func (l *Layer) Bias(channel int) (bias float64) {
	for _, b := range l.biases {
		bias += b.Number(channel % b.length)
	}
	return bias
}

// Scale returns what the nodes that follow the layer multiply a channel by.
func (l *Layer) Scale(channel int) float64 {
	scale := 1.0
	for _, s := range l.scales {
		scale *= s.Number(channel % s.length)
	}
	for _, norm := range l.norms {
		scale *= norm.gain(channel)
	}
	return scale
}

// absorbed returns x if it is a layer's plain output and "x op operand" only gives it a
// bias or a learned scale. Otherwise it returns nil. A whole number is not learned: it is a stride.
func absorbed(op string, x, operand *Tensor) *Tensor {
	l := x.layer
	if l == nil || operand.Varies || operand.length == 0 || !slices.Equal(broadcast(x.Shape, operand.Shape), x.Shape) {
		return nil
	}
	forEachChannel := operand.length == l.Channels
	switch {
	case op == "Add" && forEachChannel:
		l.biases = append(l.biases, operand)
	case op != "Mul" || !forEachChannel && operand.length != 1:
		return nil
	case operand.isScale || operand.Number(0) != math.Round(operand.Number(0)):
		l.scales = append(l.scales, operand)
	default:
		return nil
	}
	return x
}

// leaves returns a tensor in which each element is a source of its own. The two axes
// that are neither the first nor that of the channels are a map's rows and columns.
func (t *tracer) leaves(op string, l *Layer, shape []int, channelAxis int) *Tensor {
	out := t.tensor(shape, nil)
	if out == nil || out.length == 0 {
		return &Tensor{}
	}
	sides := slices.Delete(slices.Clone(shape), channelAxis, channelAxis+1)
	l.Channels, l.Grid = shape[channelAxis], image.Pt(1, 1)
	if len(sides) > 0 {
		l.Grid.X = sides[len(sides)-1]
	}
	l.IsMap = len(sides) == 3 && (channelAxis == 1 || sides[1] > 1)
	if l.IsMap {
		l.Grid.Y = sides[1]
	}
	inner := product(shape[channelAxis+1:])
	out.element = func(i int) Term {
		cell := i/inner/l.Channels*inner + i%inner
		source := Source{l, i / inner % l.Channels, image.Pt(cell%l.Grid.X, cell/l.Grid.X%l.Grid.Y)}
		return (&Atom{Op: op, Source: source, ID: mix(uint64(l.order), uint64(i))}).term()
	}
	return out
}

// layer returns the output of a new layer.
func (c call) layer(shape []int, channelAxis int) *Tensor {
	if !c.in(0).Varies && !c.in(1).Varies || channelAxis < 0 {
		return c.tensor(shape, unknown)
	}
	l := &Layer{Node: c.Node, Input: c.in(0), Weights: c.in(1), order: len(c.Layers) + 1}
	out := c.leaves(Raw, l, shape, channelAxis)
	if out.Lost() {
		return nil
	}
	if c.in(2).length > 0 {
		l.biases = append(l.biases, c.in(2))
	}
	c.Layers = append(c.Layers, l)
	out.Varies, out.learned, out.layer = true, true, l
	if fused := c.text("activation"); fused != "" {
		return c.unary(fused, out)
	}
	return out
}

// windows returns the shape that a convolution or a pooling gives, or nil.
func (c call) windows(channels int, kernel []int) []int {
	x := c.in(0)
	if len(x.Shape) != 2+len(kernel) {
		return nil
	}
	get := func(name string, at, usual int) int {
		if values := c.Ints(name); at < len(values) {
			return int(max(min(values[at], maxList), 0))
		}
		return usual
	}
	shape := []int{x.Shape[0], channels}
	for axis, side := range x.Shape[2:] {
		stride := max(get("strides", axis, 1), 1)
		reach := (kernel[axis]-1)*get("dilations", axis, 1) + 1
		padding := get("pads", axis, 0) + get("pads", len(kernel)+axis, 0)
		same := strings.HasPrefix(c.text("auto_pad"), "SAME")
		switch {
		case c.op == "ConvTranspose" && same:
			side *= stride
		case c.op == "ConvTranspose":
			side = get("output_shape", axis, (side-1)*stride+reach-padding+get("output_padding", axis, 0))
		case same:
			side = (side + stride - 1) / stride
		case c.Int("ceil_mode", 0) != 0:
			side = (side+padding-reach+stride-1)/stride + 1
		default:
			side = (side+padding-reach)/stride + 1
		}
		shape = append(shape, side)
	}
	return shape
}

func (c call) conv() *Tensor {
	x, weights := c.in(0), c.in(1)
	if len(weights.Shape) < 3 {
		return nil
	}
	shape := c.windows(weights.Shape[0], weights.Shape[2:])
	if shape == nil {
		return nil
	}
	if bins := weights.length; bins == weights.Shape[1] && c.averagesBins() {
		inner := product(shape[2:])
		return c.tensor(shape, func(i int) Term { return apply(Bins, bins, x.At(i/inner*bins*inner+i%inner)) })
	}
	return c.layer(shape, 1)
}

// averagesBins says whether a layer with one output is a DFL's, whose input is a softmax.
func (c call) averagesBins() bool {
	first := c.in(0).At(0).Lone()
	return !c.in(1).Varies && first != nil && first.Op == "Softmax"
}

func (c call) convTranspose() *Tensor {
	weights := c.in(1).Shape
	if len(weights) < 3 {
		return nil
	}
	return c.layer(c.windows(product([]int{weights[1], int(c.Int("group", 1))}), weights[2:]), 1)
}

func (c call) matMul() *Tensor {
	x, weights := c.in(0), c.in(1)
	a, b := x.Shape, weights.Shape
	if len(a) == 0 || len(b) == 0 {
		return nil
	}
	depth, width, shape := a[len(a)-1], 1, a[:len(a)-1]
	if len(b) > 1 {
		width = b[len(b)-1]
		rows := max(len(a)-2, 0)
		stacks := broadcast(a[:rows], b[:len(b)-2])
		if stacks == nil {
			return nil
		}
		shape = slices.Concat(stacks, a[rows:len(a)-1], []int{width})
	}
	switch {
	case weights.length == depth && c.averagesBins():
		return c.tensor(shape, func(i int) Term { return apply(Bins, depth, x.At(i*depth)) })
	case len(b) == 2 && isRecoding(weights):
		return c.tensor(shape, func(i int) (sum Term) {
			for at := range min(depth, weights.length) {
				sum = sum.Plus(weights.Number(at*width+i%width), x.At(i/width*depth+at))
			}
			return sum
		})
	}
	return c.layer(shape, len(shape)-1)
}

// isRecoding says whether a matrix was written by hand, as one that turns a centre and
// a size into corners is. Such a matrix is small, and at least half zeros.
func isRecoding(matrix *Tensor) bool {
	if matrix.Varies || matrix.length > 64 {
		return false
	}
	zeros := 0
	for i := range matrix.length {
		zeros += int(truth(matrix.Number(i) == 0))
	}
	return 2*zeros >= matrix.length && zeros < matrix.length
}

func (c call) gemm() *Tensor {
	a, b := c.in(0).Shape, c.in(1).Shape
	if len(a) != 2 || len(b) != 2 {
		return nil
	}
	return c.layer([]int{a[c.Int("transA", 0)&1], b[1-c.Int("transB", 0)&1]}, 1)
}

func (c call) einsum() *Tensor {
	operands, result, explicit := strings.Cut(strings.ReplaceAll(c.text("equation"), " ", ""), "->")
	sizes := map[rune]int{}
	for i, letters := range strings.Split(operands, ",") {
		if !explicit || len(letters) != len(c.in(i).Shape) || strings.Contains(letters, ".") {
			return nil
		}
		for axis, letter := range letters {
			sizes[letter] = max(sizes[letter], c.in(i).Shape[axis])
		}
	}
	shape := []int{}
	for _, letter := range result {
		shape = append(shape, sizes[letter])
	}
	if len(shape) == 4 {
		return c.layer(shape, 1)
	}
	return c.layer(shape, len(shape)-1)
}

func (c call) recurrent() *Tensor {
	x, weights := c.in(0).Shape, c.in(1).Shape
	if len(x) != 3 || len(weights) != 3 {
		return nil
	}
	return c.tensor([]int{x[0], weights[0], x[1], int(c.Int("hidden_size", -1))}, unknown)
}

// sample traces the operators that read a map at computed places.
func (c call) sample() *Tensor {
	x, places := c.in(0).Shape, c.in(1).Shape
	switch {
	case len(x) == 4 && len(places) == 4:
		return c.tensor([]int{x[0], x[1], places[1], places[2]}, unknown)
	case len(x) == 4 && len(places) == 2:
		return c.tensor([]int{places[0], x[1], int(c.Int("output_height", 1)), int(c.Int("output_width", 1))}, unknown)
	}
	return nil
}

// stretched returns a tensor of another size, each element of which is the nearest of x.
func (x *Tensor) stretched(shape []int) *Tensor {
	if len(shape) != len(x.Shape) {
		return nil
	}
	return x.mapped(shape, func(axis, at int) int {
		return int(float64(at) * float64(x.Shape[axis]) / float64(shape[axis]))
	})
}

func (c call) pool() *Tensor {
	x, kernel := c.in(0), c.attribute("kernel_shape")
	if len(x.Shape) < 3 {
		return nil
	}
	if strings.HasPrefix(c.op, "Global") {
		kernel = x.Shape[2:]
	}
	return c.unary(c.op, orLost(x.stretched(c.windows(x.Shape[1], kernel))))
}

func (c call) resize() *Tensor {
	x, axes := c.in(0), c.attribute("axes")
	if len(axes) == 0 {
		axes = firstAxes(len(x.Shape))
	}
	sizes, scales := c.in(3).ints(), c.in(min(len(c.inputs), 3)-1)
	scale := scales.Number
	if listed := c.Attr("scales"); listed != nil && len(listed.Floats) == len(axes) {
		scale = func(i int) float64 { return float64(listed.Floats[i]) }
	}
	shape := slices.Clone(x.Shape)
	for i, axis := range axes {
		axis, ok := axisOf(axis, len(shape))
		switch {
		case !ok:
			return nil
		case len(sizes) == len(axes):
			shape[axis] = sizes[i]
		case !(scale(i) > 0 && scale(i) < maxList):
			return nil
		default:
			shape[axis] = int(float64(shape[axis])*scale(i) + 1e-4)
		}
	}
	if x.Varies && !x.learned && len(shape) == 4 && c.in(3).isStored {
		c.InnerSize = image.Pt(shape[3], shape[2])
		if shape[3] == c.Channels {
			c.InnerSize = image.Pt(shape[2], shape[1])
		}
	}
	return x.stretched(shape)
}
