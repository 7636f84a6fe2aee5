package fuse

import (
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// A grid stands for the batch, height and width of a value, which are often unknown
// until a run. Two values on one grid are certain to have the same, so a sum of the
// two cannot be a broadcast.
type grid int

// A gridStep is how one grid follows from another. On each axis, the new size is
// (size + margin) / stride + 1.
type gridStep struct {
	from           grid
	margin, stride [2]int
	padding        string
}

func (f *fuser) newGrid() grid { return f.gridAfter(gridStep{from: grid(-len(f.grids))}) }

func (f *fuser) gridAfter(step gridStep) grid {
	if f.grids[step] == 0 {
		f.grids[step] = grid(len(f.grids) + 1)
	}
	return f.grids[step]
}

// A window is how a convolution or a pool moves over its input, as ONNX's attributes say.
type window struct {
	kernel, strides, dilations [2]int
	pads                       [4]int // top, left, bottom, right
	padding                    string // see the package comment
}

var pointwise = window{kernel: [2]int{1, 1}, strides: [2]int{1, 1}, dilations: [2]int{1, 1}}

// maxWindow bounds each of a window's numbers, so that no product of them overflows.
const maxWindow = 1 << 14

// readWindow reads a node's window. A convolution's kernel is that of its weights.
func readWindow(n *onnx.Node, kernel [2]int) (w window, ok bool) {
	w = pointwise
	w.kernel = kernel
	read := func(name string, into []int, least int) bool {
		values := n.Ints(name)
		for i := range min(len(values), len(into)) {
			into[i] = int(values[i])
		}
		return (values == nil || len(values) == len(into)) && slices.Min(into) >= least && slices.Max(into) <= maxWindow
	}
	if !read("kernel_shape", w.kernel[:], 1) || !read("strides", w.strides[:], 1) || !read("dilations", w.dilations[:], 1) || !read("pads", w.pads[:], 0) {
		return w, false
	}
	switch text(n, "auto_pad", "NOTSET") {
	case "NOTSET", "":
		return w, true
	case "VALID":
		return w, w.pads == [4]int{}
	case "SAME_UPPER":
		w.padding = "same_upper"
	case "SAME_LOWER":
		w.padding = "same_lower"
	default:
		return w, false
	}
	// ONNX Runtime refuses dilations here, and crops where a stride exceeds the kernel.
	return w, w.pads == [4]int{} && w.dilations == pointwise.dilations && w.strides[0] <= w.kernel[0] && w.strides[1] <= w.kernel[1]
}

func (w window) setOn(n *onnx.Node) {
	n.SetAttr("kernel_shape", w.kernel[:]).SetAttr("strides", w.strides[:]).SetAttr("dilations", w.dilations[:])
	n.SetAttr("pads", w.pads[:]).SetAttr("padding", w.padding)
}

// gridOf returns the grid of a window's output.
func (f *fuser) gridOf(w window, from grid) grid {
	step := gridStep{from: from, margin: [2]int{-1, -1}, stride: w.strides}
	switch w.padding {
	case "":
		for i := range step.margin {
			step.margin[i] += w.pads[i] + w.pads[i+2] - (w.kernel[i]-1)*w.dilations[i]
		}
	case "ceil":
		return f.newGrid()
	case "global":
		step.padding = w.padding
		return f.gridAfter(step)
	}
	if step.margin == [2]int{-1, -1} && step.stride == pointwise.strides {
		return from
	}
	return f.gridAfter(step)
}

// inputPixels guesses the height times the width of an input from its two largest sizes.
func inputPixels(t onnx.Type) int {
	const usualSide = 640
	if len(t.Shape) != 4 {
		return 0
	}
	var sizes []int
	for _, dim := range t.Shape[1:] {
		if dim.Size <= 0 {
			dim.Size = usualSide
		}
		sizes = append(sizes, min(dim.Size, maxWindow))
	}
	slices.Sort(sizes)
	return sizes[1] * sizes[2]
}

// estimateSize guesses how many pixels n's outputs have. The guess only chooses between
// methods, and is made at load so that no answer depends on the images before it.
func (f *fuser) estimateSize(n *onnx.Node) {
	pixels := 0
	for _, name := range n.Inputs {
		pixels = max(pixels, f.pixels[name])
	}
	for _, stride := range n.Ints("strides") {
		pixels /= int(min(max(stride, 1), maxWindow))
	}
	switch {
	case graph.Is(n, "Shape"):
		pixels = 0
	case graph.Is(n, "Resize", "Upsample"): // nearly always by 2
		pixels = min(4*f.pixels[n.Inputs[0]], maxWindow*maxWindow)
	}
	for _, name := range n.Outputs {
		f.pixels[name] = pixels
	}
	delete(f.pixels, "")
}
