package graph

import (
	"slices"

	"ortrun/internal/onnx"
)

// The rules in this file give the shapes of convolutions, pools, resizes, products and sums.

// A Window is how a convolution or a pool moves over the rows and columns of its input.
type Window struct {
	Kernel, Strides, Dilations [2]int
	Pads                       [4]int // top, left, bottom, right
	Same                       string // "SAME_UPPER" or "SAME_LOWER", if that gives the padding
	Ceil                       bool   // a last window may hang over the end
}

// Pointwise is the window of one pixel.
var Pointwise = Window{Kernel: [2]int{1, 1}, Strides: [2]int{1, 1}, Dilations: [2]int{1, 1}}

// MaxWindow bounds each of a window's numbers, so that no product of them overflows.
const MaxWindow = 1 << 14

// Window reads the window of a 2-dimensional Conv or pool. It returns false for attributes
// that ONNX Runtime refuses, or that it reads in a way of its own.
func (x *Index) Window(n *onnx.Node) (Window, bool) {
	if !Checked(n) {
		return Window{}, false
	}
	return call{inference: x.inferred(), Node: n}.window()
}

func (c call) window() (w Window, ok bool) {
	w = Pointwise
	w.Kernel = [2]int{}
	w.Ceil = c.Int("ceil_mode", 0) != 0
	weights, fixed := c.in(1).Ints()
	convolves := Input(c.Node, 1) != ""
	if convolves && fixed && len(weights) == 4 {
		w.Kernel = [2]int(weights[2:])
	}
	read := func(name string, into []int, least int) bool {
		values := c.Ints(name)
		for i := range min(len(values), len(into)) {
			into[i] = int(values[i])
		}
		return (c.Attr(name) == nil || len(values) == len(into)) && slices.Min(into) >= least && slices.Max(into) <= MaxWindow
	}
	ok = read("kernel_shape", w.Kernel[:], 1) && read("strides", w.Strides[:], 1) &&
		read("dilations", w.Dilations[:], 1) && read("pads", w.Pads[:], 0)
	if convolves && (len(weights) != 4 || w.Kernel != [2]int(weights[2:])) {
		return w, false
	}
	if !convolves { // each window of a pool must have a pixel of the map in it
		padded := max(w.Pads[0], w.Pads[2]) >= w.Kernel[0] || max(w.Pads[1], w.Pads[3]) >= w.Kernel[1]
		ok = ok && !padded && w.Dilations == Pointwise.Dilations
	}
	automatic := w.Pads == [4]int{} && !w.Ceil
	switch mode := Text(c.Node, "auto_pad", ""); mode {
	case "NOTSET", "":
		return w, ok
	case "VALID":
		return w, ok && automatic
	case "SAME_UPPER", "SAME_LOWER":
		// ONNX Runtime refuses dilations here, and crops where a stride exceeds the kernel.
		w.Same = mode
		overlaps := w.Strides[0] <= w.Kernel[0] && w.Strides[1] <= w.Kernel[1]
		return w, ok && automatic && overlaps && w.Dilations == Pointwise.Dilations
	}
	return w, false
}

// Outputs returns how many windows fit along the rows (axis 0) or the columns (axis 1) of a map.
// It returns false for a map that is smaller than one window, and where only a run can tell.
func (w Window) Outputs(axis int, length Size) (Size, bool) {
	stride := Fixed(w.Strides[axis])
	margin := w.Pads[axis] + w.Pads[axis+2] - (w.Kernel[axis]-1)*w.Dilations[axis] - 1
	if w.Same != "" {
		margin = -1
	}
	travel := length.Plus(Fixed(margin))
	n, fixed := travel.Int()
	switch {
	case fixed && n < 0:
		return Size{}, false
	case !w.Ceil || w.Strides[axis] == 1:
		return travel.Over(stride).Plus(Fixed(1)), true
	}
	steps := (n + w.Strides[axis] - 1) / w.Strides[axis]
	startsOnMap := steps*w.Strides[axis] < length.factor+w.Pads[axis] // releases differ on one that does not
	return Fixed(steps + 1), fixed && startsOnMap
}

func (c call) windowedShape(channels Size) Shape {
	from, shape := c.in(0), c.unknowns(4)
	shape[1] = channels
	if from == nil {
		return shape
	}
	shape[0] = from[0]
	w, ok := c.window()
	for axis := 0; ok && axis < 2; axis++ {
		if size, fits := w.Outputs(axis, from[2+axis]); fits {
			shape[2+axis] = size
		}
	}
	return shape
}

func convolvedShape(c call) Shape {
	from, weights := c.in(0), c.in(1)
	if len(weights) != 4 || from != nil && len(from) != 4 {
		return nil
	}
	if from != nil && Differ(from[1], weights[1].Times(Fixed(int(c.Int("group", 1))))) {
		return nil
	}
	return c.windowedShape(weights[0])
}

func pooledShape(c call) Shape {
	if len(c.in(0)) != 4 {
		return nil
	}
	return c.windowedShape(c.in(0)[1])
}

func spreadShape(c call) Shape {
	if len(c.in(0)) != 4 || len(c.in(1)) != 4 {
		return nil
	}
	return Shape{c.in(0)[0], c.in(1)[1].Times(Fixed(int(c.Int("group", 1)))), c.unknown(2), c.unknown(3)}
}

func globalShape(c call) Shape {
	if len(c.in(0)) != 4 {
		return nil
	}
	return Shape{c.in(0)[0], c.in(0)[1], Fixed(1), Fixed(1)}
}

// Scales returns the factors of a Resize or an Upsample, or nil unless they are constant.
func (x *Index) Scales(n *onnx.Node) []float32 {
	return call{inference: x.inferred(), Node: n}.scales()
}

func (c call) scales() []float32 {
	if a := c.Attr("scales"); a != nil {
		return a.Floats
	}
	name := Input(c.Node, 2)
	if len(c.Inputs) == 2 { // before opset 11
		name = c.Inputs[1]
	}
	if c.facts[name].elem != onnx.Float32 || len(c.facts[name].shape) != 1 {
		return nil
	}
	return elements[float32](c.facts[name].small)
}

func resizedShape(c call) Shape {
	from, scales := c.in(0), c.scales()
	if from == nil {
		return nil
	}
	shape := c.unknowns(len(from))
	if Text(c.Node, "keep_aspect_ratio_policy", "stretch") != "stretch" {
		return shape
	}
	if Input(c.Node, 3) != "" {
		if sizes := c.given(3); len(sizes) == len(from) && scales == nil {
			return sizes
		}
		return nil
	}
	if len(scales) != len(from) || Text(c.Node, "coordinate_transformation_mode", "") == "tf_crop_and_resize" {
		return shape
	}
	for axis, scale := range scales {
		length, fixed := from[axis].Int()
		switch {
		case !(scale > 0 && scale <= MaxWindow):
			return nil
		case fixed:
			shape[axis] = Fixed(int(scale * float32(length)))
		case scale == float32(int(scale)):
			shape[axis] = from[axis].Times(Fixed(int(scale)))
		}
	}
	return shape
}

func sampledShape(c call) Shape {
	from, grid := c.in(0), c.in(1)
	if len(from) != 4 || len(grid) != 4 {
		return nil
	}
	return Shape{from[0], from[1], grid[1], grid[2]}
}

func productShape(c call) Shape {
	a, b := c.in(0), c.in(1)
	if len(a) < 2 || len(b) < 2 || Differ(a[len(a)-1], b[len(b)-2]) {
		return nil
	}
	batch := c.broadcast(a[:len(a)-2], b[:len(b)-2])
	if batch == nil {
		return nil
	}
	return append(batch, a[len(a)-2], b[len(b)-1])
}

func gemmShape(c call) Shape {
	a, b := c.in(0), c.in(1)
	if a == nil {
		a = Shape{c.unknown(0), c.unknown(0)}
	}
	if len(a) != 2 || len(b) != 2 {
		return nil
	}
	if c.Int("transA", 0) != 0 {
		a = Shape{a[1], a[0]}
	}
	if c.Int("transB", 0) != 0 {
		b = Shape{b[1], b[0]}
	}
	if Differ(a[1], b[0]) {
		return nil
	}
	return Shape{a[0], b[1]}
}

func attendedShape(c call) Shape {
	queries, keys, values := c.in(0), c.in(1), c.in(2)
	rank := len(queries)
	switch {
	case c.output > 0 || len(keys) != rank || len(values) != rank:
		return nil
	case rank == 4:
		return Shape{queries[0], queries[1], queries[2], values[3]}
	case rank == 3 && c.Int("q_num_heads", 0) == c.Int("kv_num_heads", 0):
		return Shape{queries[0], queries[1], values[2]}
	}
	return nil
}

func topShape(c call) Shape {
	shape := slices.Clone(c.in(0))
	axis, ok := Axis(int(c.Int("axis", -1)), len(shape))
	if !ok {
		return nil
	}
	shape[axis] = c.unknown(axis)
	if k := c.sizes(Input(c.Node, 1)); len(k) == 1 {
		shape[axis] = k[0]
	}
	return shape
}

func reducedShape(c call) Shape {
	from := c.in(0)
	list, known := c.list(1, "axes")
	axes, valid := Axes(list, len(from))
	if from == nil || !known || !valid {
		return nil
	}
	if axes == nil && c.Int("noop_with_empty_axes", 0) != 0 {
		return from
	}
	shape := Shape{}
	for axis, size := range from {
		switch {
		case axes != nil && !slices.Contains(axes, axis):
			shape = append(shape, size)
		case c.Int("keepdims", 1) != 0:
			shape = append(shape, Fixed(1))
		}
	}
	return shape
}

// WorkAxis returns the one axis along which a Softmax, a normalisation, or a reduction that keeps
// its axes works. It returns false if there are several, or if that is unknown.
func (x *Index) WorkAxis(n *onnx.Node, opset int) (int, bool) {
	rank := len(x.Shape(n.Inputs[0]))
	if n.Op == "ReduceMean" {
		axes, _ := x.List(n, 1, "axes")
		if len(axes) != 1 || n.Int("keepdims", 1) != 1 {
			return 0, false
		}
		return Axis(axes[0], rank)
	}
	if n.Op == "Softmax" && opset >= 13 {
		return Axis(int(n.Int("axis", -1)), rank)
	}
	// These work on all axes from one on.
	first := int64(-1)
	if n.Op == "Softmax" {
		first = 1
	}
	axis, ok := Axis(int(n.Int("axis", first)), rank)
	return axis, ok && axis == rank-1
}

// OnLastAxis says whether [Index.WorkAxis] is the last one.
func (x *Index) OnLastAxis(n *onnx.Node, opset int) bool {
	axis, ok := x.WorkAxis(n, opset)
	return ok && axis == len(x.Shape(n.Inputs[0]))-1
}
