package fuse

import (
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/onnx/ops"
)

// A layer is a convolution or a linear layer, as far as the choice of its method needs it.
type layer struct {
	node            *onnx.Node
	source, weights string // the values that it reads
	window          graph.Window
	inputs, outputs int // channels, over all groups
	groups          int
	pixels          int // or tokens, of one image's output, by estimate
	quantised       bool
	ragged          bool // some range of its input channels is no multiple of ops.Int8Group
}

func (l layer) isDepthwise() bool { return l.inputs == l.groups && l.outputs == l.groups }
func (l layer) taps() int         { return l.window.Kernel[0] * l.window.Kernel[1] }

const (
	leastOutputs = 8 // with fewer channels, most lanes of a vector are idle
	maxGroups    = 32
)

// readLayer reads a Conv with constant weights, and says whether our kernels can run it.
func (f *fuser) readLayer(n *onnx.Node) (l layer, ok bool) {
	x := f.Index
	l = layer{node: n, source: n.Inputs[0], weights: graph.Input(n, 1), groups: int(n.Int("group", 1))}
	l.window, ok = x.Window(n)
	shape := x.Shape(n.Outputs[0])
	if !ok || shape == nil || !x.IsConstant(l.weights) || x.Elem(l.weights) != onnx.Float32 || !f.fits(l.window, l.source) {
		return l, false
	}
	dims, _ := x.Shape(l.weights).Ints()
	if l.groups < 1 || slices.Min(dims) < 1 || dims[0]%l.groups != 0 {
		return l, false
	}
	l.outputs, l.inputs = dims[0], dims[1]*l.groups
	l.pixels = shape[2].Times(shape[3]).Guess()
	// ONNX Runtime runs such a layer in integers, where we cannot.
	l.quantised = x.ProducerOp(l.weights, "DequantizeLinear") != nil && x.ProducerOp(l.source, "DequantizeLinear") != nil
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
func (f *fuser) zeroPads(n *onnx.Node) []int {
	if !graph.Checked(n) || n.Op != "Pad" || graph.Text(n, "mode", "constant") != "constant" || graph.Input(n, 3) != "" {
		return nil
	}
	value, known := graph.Number(n, "value", 0), true
	if name := graph.Input(n, 2); name != "" {
		value, known = f.scalar(name, 1)
	}
	p, fixed := f.Index.List(n, 1, "pads")
	if !known || value != 0 || !fixed || len(p) != 8 || slices.Min(p) < 0 || slices.Max(p) > graph.MaxWindow/2 {
		return nil
	}
	return p
}

// takePad makes a Pad of zeros before the layer a part of its own padding.
func (f *fuser) takePad(l *layer) {
	n := f.Index.Producer(l.source)
	p := f.zeroPads(n)
	if p == nil || l.window.Same != "" || p[0]+p[1]+p[4]+p[5] != 0 || slices.Max(l.window.Pads[:]) > graph.MaxWindow/2 {
		return
	}
	l.source = n.Inputs[0]
	for i, pad := range []int{p[2], p[3], p[6], p[7]} {
		l.window.Pads[i] += pad
	}
}

// conv replaces a Conv with float weights, and the nodes that it can absorb.
func (f *fuser) conv(n *onnx.Node) bool {
	l, ok := f.readLayer(n)
	if !ok || l.quantised || !f.suits(l) {
		return false
	}
	bias := make([]float32, l.outputs)
	if name := graph.Input(n, 2); name != "" {
		bias = f.list(name, l.outputs)
	}
	in, ok := f.input(l.source, l.inputs)
	if !ok || bias == nil {
		return false
	}
	t := f.newTail(n.Outputs[0], bias, true)
	t.absorb()
	l, in = f.sumUpsampledFirst(l, f.decoded(in), t)
	f.define(t.value, f.convolve(l, in, t))
	l.ragged = in.isRagged()
	f.summary.Convolutions++
	f.summary.count(f.arithmetic(l))
	return true
}

// scaleChannels replaces a node that scales or shifts each channel, such as a
// BatchNormalization or a PRelu that follows no convolution. As a depthwise convolution of one
// pixel, it too can absorb the nodes after it.
func (f *fuser) scaleChannels(n *onnx.Node) bool {
	source := n.Inputs[slices.IndexFunc(n.Inputs, f.holds)]
	in, _ := f.view(source)
	channels := in.channels()
	t := f.newTail(source, make([]float32, channels), true)
	if _, _, coded := in.coded(); coded || in.elem == onnx.Uint8 || channels < leastOutputs {
		return false
	}
	if t.foldAffine(n) {
		t.absorb()
	} else if !t.takePRelu(n) {
		return false
	}
	l := layer{node: n, weights: f.ones(channels), window: graph.Pointwise, inputs: channels, outputs: channels, groups: channels}
	f.define(t.value, f.convolve(l, in, t))
	return true
}

func (f *fuser) ones(count int) string {
	return f.Once(func() string { return graph.Constant(f.Editor, slices.Repeat([]float32{1}, count), count) }, "ones", count)
}

// suitsPlanes says whether the layer could read [N, C, H, W] itself. Its filters must be
// short enough for sums of bytes to be exact as floats.
func (l layer) suitsPlanes() bool {
	const maxPlanes, maxTaps = 4, 11 * 11
	return l.groups == 1 && l.inputs <= maxPlanes && l.window.Strides[1] == 2 && l.taps() <= maxTaps
}

// A group is one of the operators that a convolution takes, before it has its tail. A depthwise layer takes one.
type group struct {
	*ops.Layer
	sources []string
	weights string
	first   int // output channel
}

// eachGroup calls emit for each of a layer's operators, and returns the view of their outputs.
func (f *fuser) eachGroup(l layer, in view, emit func(group) string) view {
	out := view{elem: in.elem}
	groups := l.groups
	if l.isDepthwise() {
		groups = 1
		in = f.single(in)
	}
	inputs, outputs := l.inputs/groups, l.outputs/groups
	for i := range groups {
		g := group{Layer: newLayer(f.method(l), outputs), weights: l.weights, first: i * outputs}
		source := in.slice(i*inputs, inputs)
		l.ragged = source.isRagged()
		g.Arithmetic = f.arithmetic(l)
		setWindow(g.Layer, l.window)
		// A model's first layer reads the picture's planes as they are, and the change of layout is then pruned.
		planes := f.planes[source.parts[0].tensor]
		rounds := g.Arithmetic == ops.Int16 || g.Arithmetic == ops.Int8
		if g.Method == ops.Conv && !rounds && planes != "" && l.suitsPlanes() && len(source.parts) == 1 && source.parts[0].isWhole() {
			g.Method, source = ops.PlanarConv, whole(planes, inputs, in.elem)
		}
		g.sources = source.read(g.Layer)
		if groups > 1 {
			g.weights = f.Narrow(l.weights, 0, g.first, outputs)
		}
		out.parts = append(out.parts, whole(emit(g), outputs, in.elem).parts...)
	}
	return out
}

// convolve adds the operators of a float layer with its tail, and returns their output.
func (f *fuser) convolve(l layer, in view, t *tail) view {
	return f.eachGroup(l, in, func(g group) string { return t.finish(g.Layer, g.sources, g.weights, g.first) })
}
