package fuse

import (
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// A layer is a convolution without its weights.
type layer struct {
	node            *onnx.Node
	source          string // the value that it reads
	window          window
	inputs, outputs int // channels, over all groups
	groups          int
	pixels          int // of the output, by estimate
	quantised       bool
}

func (l layer) isDepthwise() bool { return l.inputs == l.groups && l.outputs == l.groups }

const (
	leastOutputs = 8 // with fewer channels, most lanes of a vector are idle
	maxGroups    = 32
)

// readLayer reads a Conv whose weights have these dimensions, and says whether our
// kernels can run it.
func (f *fuser) readLayer(n *onnx.Node, dims []int) (l layer, ok bool) {
	if len(dims) != 4 {
		return l, false
	}
	kernel := [2]int(dims[2:])
	l = layer{node: n, source: n.Inputs[0], outputs: dims[0], groups: int(n.Int("group", 1)), pixels: f.pixels[n.Outputs[0]]}
	l.window, ok = readWindow(n, kernel)
	if !ok || l.window.kernel != kernel || l.groups < 1 || l.outputs%l.groups != 0 {
		return l, false
	}
	l.inputs = dims[1] * l.groups
	f.takePad(&l)
	return l, true
}

// suits says whether our kernels should run a layer.
func (f *fuser) suits(l layer) bool {
	narrow := l.outputs/l.groups < leastOutputs
	switch {
	case l.isDepthwise():
		return f.holds(l.source) || l.outputs >= leastOutputs
	case l.groups > 1:
		return l.groups <= maxGroups && !narrow
	}
	return f.holds(l.source) || !narrow // not worth a change of layout
}

// zeroPads returns the eight sizes of a Pad that adds zeros, or nil for any other node.
func (f *fuser) zeroPads(n *onnx.Node) []int64 {
	if !graph.Is(n, "Pad") || text(n, "mode", "constant") != "constant" || inputAt(n, 3) != "" {
		return nil
	}
	value, known := number(n, "value", 0), true
	if name := inputAt(n, 2); name != "" {
		value, known = f.scalar(name)
	}
	p := f.ints(n, 1, "pads")
	if !known || value != 0 || len(p) != 8 || slices.Min(p) < 0 || slices.Max(p) > maxWindow {
		return nil
	}
	return p
}

// takePad makes a Pad of zeros before the layer a part of its own padding.
func (f *fuser) takePad(l *layer) {
	n := f.index.Producer(l.source)
	p := f.zeroPads(n)
	if p == nil || l.window.padding != "" || p[0]+p[1]+p[4]+p[5] != 0 {
		return
	}
	l.source = n.Inputs[0]
	for i, pad := range []int64{p[2], p[3], p[6], p[7]} {
		l.window.pads[i] += int(pad)
	}
}

// conv replaces a Conv with float weights, and the nodes that it can absorb.
func (f *fuser) conv(n *onnx.Node) bool {
	stored := f.constant(inputAt(n, 1))
	if stored == nil {
		return false
	}
	l, ok := f.readLayer(n, stored.Dims)
	weights := f.floats(n.Inputs[1])
	if !ok || !f.suits(l) || weights == nil {
		return false
	}
	bias := make([]float32, l.outputs)
	if name := inputAt(n, 2); name != "" {
		bias = f.floats(name)
	}
	in, ok := f.input(l.source, l.inputs, stored.Elem)
	if !ok || len(bias) != l.outputs {
		return false
	}
	t := f.newTail(n.Outputs[0], l.outputs, f.gridOf(l.window, in.grid))
	t.absorb()
	f.emitConv(l, in, weights, bias, t)
	values := max(l.pixels, 1) * l.outputs
	f.values += values
	if !f.isThinAndPlain(l, in, t) || f.slowInONNXRuntime(weights) {
		f.gaining += values
	}
	f.summary.Fused++
	if f.method(l) == "Int16Conv" {
		f.summary.Int16++
	}
	return true
}

// scaleChannels replaces a node that scales or shifts each channel, such as a
// BatchNormalization that follows no convolution. As a depthwise convolution of one
// pixel, it too can absorb the nodes after it.
func (f *fuser) scaleChannels(n *onnx.Node) bool {
	source := n.Inputs[slices.IndexFunc(n.Inputs, f.holds)]
	in := f.views[source]
	channels := in.channels()
	t := f.newTail(source, channels, in.grid)
	if _, _, coded := in.coded(); coded || in.elem == onnx.Uint8 || channels < leastOutputs || !t.foldAffine(n) {
		return false
	}
	t.absorb()
	l := layer{window: pointwise, inputs: channels, outputs: channels, groups: channels}
	f.emitConv(l, in, slices.Repeat([]float32{1}, channels), make([]float32, channels), t)
	return true
}

// suitsPlanes says whether the layer could read [N, C, H, W] itself. Its filters must be
// short enough for sums of bytes to be exact as floats.
func (l layer) suitsPlanes() bool {
	const maxPlanes, maxTaps = 4, 11 * 11
	return l.groups == 1 && l.inputs <= maxPlanes && l.window.strides[1] == 2 && l.window.kernel[0]*l.window.kernel[1] <= maxTaps
}

// convolution adds a layer's operator. A model's first layer reads the picture's planes
// as they are, and the change of layout is then pruned.
func (f *fuser) convolution(op string, l layer, in view, channels int) *onnx.Node {
	planes := f.planes[in.parts[0].tensor]
	if op == "Conv" && planes != "" && l.suitsPlanes() && len(in.parts) == 1 && in.parts[0].isWhole() {
		return f.operator("PlanarConv", whole(planes, l.inputs, in.grid, in.elem), channels)
	}
	return f.operator(op, in, channels)
}

// eachGroup calls emit with the input and the range of outputs of each operator that a
// layer takes, and returns the view of their outputs. A depthwise layer takes one.
func (f *fuser) eachGroup(l layer, in view, emit func(in view, first, count int) *onnx.Node) view {
	out := view{grid: f.gridOf(l.window, in.grid), elem: in.elem}
	groups := l.groups
	if l.isDepthwise() {
		groups = 1
		in = f.single(in)
	}
	inputs, outputs := l.inputs/groups, l.outputs/groups
	for g := range groups {
		n := emit(in.slice(g*inputs, inputs), g*outputs, outputs)
		l.window.setOn(n)
		out.parts = append(out.parts, whole(n.Outputs[0], outputs, out.grid, out.elem).parts...)
	}
	return out
}

// filters adds some of a layer's filters as a constant.
func filters[T float32 | int8](f *fuser, l layer, weights []T, first, count int) string {
	size := len(weights) / l.outputs
	return graph.Constant(f.Editor, weights[first*size:(first+count)*size], count, l.inputs/l.groups, l.window.kernel[0], l.window.kernel[1])
}

func (f *fuser) emitConv(l layer, in view, weights, bias []float32, t *tail) {
	weights, bias = t.fold(weights, bias)
	l, in, weights = f.sumUpsampledFirst(l, f.decoded(in), weights, t)
	f.define(t.value, f.convolve(l, in, weights, bias, t))
}

// convolve adds the operators of a float layer with t's activation and residual, and returns their output.
func (f *fuser) convolve(l layer, in view, weights, bias []float32, t *tail) view {
	var residual view
	if t.order != "" {
		residual = f.single(t.residual)
	}
	return f.eachGroup(l, in, func(in view, first, count int) *onnx.Node {
		n := f.convolution(f.method(l), l, in, count)
		n.SetAttr("activation", t.activation.name).SetAttr("alpha", t.activation.alpha).SetAttr("beta", t.activation.beta)
		if t.order != "" {
			added := residual.parts[0]
			n.Inputs = append(n.Inputs, added.tensor)
			n.SetAttr("residual", t.order).SetAttr("residual_first", []int{added.first + first})
		}
		n.Inputs = append(n.Inputs, filters(f, l, weights, first, count), graph.Constant(f.Editor, bias[first:first+count], count))
		return n
	})
}
