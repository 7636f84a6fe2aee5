// Package fuse rewrites a graph to use ortrun's own kernels.
//
// It goes through the nodes in order, and replaces those that the kernels do better.
// A convolution takes the bias, activation and residual after it into one operator.
// Its output has the channels last, as [N, H, W, C], and is known by a [view]: a list
// of channel ranges, so that Split, Concat and upsampling only edit that list. Every
// other node is left to ONNX Runtime, and gets its inputs back in ONNX's own layout.
// The rewrite matches patterns of nodes, and knows no model family.
//
// # The operators
//
// They are in the domain "ortrun", and session/operators.c reads them. Their names are
// Conv, PlanarConv, Int16Conv, WinogradConv, DepthwiseConv, MaxPool, AveragePool,
// Bilinear, Copy, Shuffle, Unshuffle, ChannelsFirst and ChannelsLast, after "ortrun." for
// floats and "ortrun.Q" for bytes.
//
// The inputs are a tensor for each source, and then the residual if there is one. A
// convolution goes on with its weights and bias, and if quantised with its scales and
// its table. Bilinear goes on with the sizes of ONNX's Resize, unless alpha and beta scale
// its rows and columns. There is one output. An attribute that is left out has no effect.
//
//	instructions       the instruction set, such as "avx2"
//	sources            for each source: first channel, number of channels, upsampling
//	channels           of the output
//	kernel_shape, strides, dilations, pads, count_include_pad    as in ONNX
//	padding            "ceil", "same_upper", "same_lower" or "global"
//	coordinates        of Bilinear, as in ONNX's Resize; "" is "half_pixel"
//	activation         "silu", "clip", "leaky_relu" or "hard_swish", with alpha and beta
//	residual           "before" or "after" the activation, from channel residual_first
//	zero_points        of a quantised convolution's input and output
package fuse

import (
	"errors"
	"fmt"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// Domain is the ONNX domain of our operators.
const Domain = "ortrun"

// Options says which kernels a graph is rewritten for.
type Options struct {
	Instructions string // the instruction set, as package kernels names it
	VNNI         bool   // that set multiplies any int8 weights exactly
	Int16        bool   // round to 16-bit integers in the layers where that is faster

	// With each of these, fewer models gain from the rewrite.
	Narrow         bool // the set's vectors hold 8 floats, and not 16
	QuickDenormals bool // the processor multiplies denormal numbers at about full speed
}

// Summary counts the convolutions of a rewritten graph.
type Summary struct {
	Convolutions int // in the original
	Fused        int // of those, the ones that our kernels run
	Int16, Int8  int // of those, the ones in each integer type
}

const (
	// A model with fewer convolutions is tiny, or spends its time elsewhere, as a
	// vision transformer does.
	leastConvolutions = 3
	leastOpset        = 7 // before it, Add and Mul broadcast by other rules
	// Over one in so many of a model's values must come from layers in which we gain.
	leastGainingShare = 5
)

// Check says why m is not worth rewriting, or returns nil. It reads no weights.
func Check(m *onnx.Model) error {
	if m.Opset() < leastOpset {
		return fmt.Errorf("the model's opset is below %d", leastOpset)
	}
	if slices.ContainsFunc(m.Opsets, func(o onnx.Opset) bool { return o.Domain == Domain }) {
		return fmt.Errorf("the model has operators of its own in the domain %q", Domain)
	}
	if countOps(m.Graph, "Conv") < leastConvolutions {
		return errors.New("the model has few or no Conv nodes")
	}
	return nil
}

func countOps(g *onnx.Graph, op string) (count int) {
	for _, n := range g.Nodes {
		if graph.Is(n, op) {
			count++
		}
	}
	return count
}

// Kernels returns a copy of m, which must be whole in memory, with the same inputs and
// outputs. The error says why m is better left as it is.
func Kernels(m *onnx.Model, opts Options) (*onnx.Model, Summary, error) {
	if err := Check(m); err != nil {
		return nil, Summary{}, err
	}
	f := newFuser(m, opts)
	f.Graph.Nodes = nil
	for _, n := range f.index.Nodes {
		if !f.absorbed[n] && !f.replace(n) {
			f.Graph.Nodes = append(f.Graph.Nodes, n)
		}
	}
	// Each convolution that is left costs two changes of layout.
	s := f.summary
	s.Convolutions = countOps(m.Graph, "Conv")
	if 3*s.Fused < 2*s.Convolutions {
		return nil, s, fmt.Errorf("only %d of the model's %d convolutions suit them", s.Fused, s.Convolutions)
	}
	if leastGainingShare*f.gaining <= f.values && s.Int8 == 0 {
		return nil, s, errors.New("the model has mostly thin layers with ReLU, which ONNX Runtime runs faster")
	}
	f.Opsets = append(f.Opsets, onnx.Opset{Domain: Domain, Version: 1})
	fused := f.Done()
	fused.Path = m.Path
	return fused, s, nil
}

// A fuser holds the state of one rewrite. Names are those of the original graph's values.
type fuser struct {
	*graph.Editor
	opts    Options
	index   *graph.Index // of the original graph
	summary Summary
	// The outputs of all float layers, by estimate, and of those in which our kernels gain.
	values, gaining int
	// The model lists weights among its inputs. ONNX Runtime then cannot treat them as
	// constants, and does not optimise their layers.
	replaceable bool

	views    map[string]view     // the values that we hold with their channels last
	entered  map[string]view     // our copies of ONNX Runtime's values
	absorbed map[*onnx.Node]bool // nodes that became part of an earlier one
	planes   map[string]string   // by each tensor in entered, the [N, C, H, W] one that it is a copy of
	made     map[string]string   // see once
	grids    map[gridStep]grid
	pixels   map[string]int // see estimateSize
	winograd map[*onnx.Node]bool
	origin   string // the name of the node that is being replaced
}

func newFuser(m *onnx.Model, opts Options) *fuser {
	e := graph.Edit(m)
	original := *e.Graph // the index must not see the edits
	f := &fuser{
		Editor: e, opts: opts, index: graph.NewIndex(&original),
		views: map[string]view{}, entered: map[string]view{}, absorbed: map[*onnx.Node]bool{},
		planes: map[string]string{}, made: map[string]string{}, grids: map[gridStep]grid{}, pixels: map[string]int{}, winograd: map[*onnx.Node]bool{},
	}
	f.replaceable = m.IRVersion >= 4 && len(m.Graph.Inputs) > len(m.Inputs())
	for _, input := range e.Graph.Inputs {
		f.pixels[input.Name] = inputPixels(input.Type)
	}
	for _, n := range f.index.Nodes {
		f.estimateSize(n)
	}
	f.chooseWinograd()
	return f
}

// replace emits what stands for n, and says whether it could.
func (f *fuser) replace(n *onnx.Node) bool {
	if !graph.Is(n, n.Op) {
		return false
	}
	f.origin = n.Name
	if n.Op == "Conv" {
		return f.conv(n) || f.quantisedConv(n)
	}
	if !slices.ContainsFunc(n.Inputs, f.holds) {
		return f.unshuffle(n)
	}
	switch n.Op {
	case "Concat":
		return f.concat(n)
	case "Split":
		return f.split(n)
	case "Slice":
		return f.slice(n)
	case "Resize", "Upsample":
		return f.upsample(n) || f.interpolate(n)
	case "Reshape":
		return f.shuffle(n)
	case "MaxPool", "AveragePool", "GlobalAveragePool", "ReduceMean":
		return f.pool(n)
	case "QuantizeLinear":
		return f.quantise(n)
	case "DequantizeLinear":
		return f.dequantise(n)
	case "Identity":
		f.define(n.Outputs[0], f.views[n.Inputs[0]])
		return true
	case "Transpose":
		return f.transpose(n)
	case "Shape":
		return f.shape(n)
	}
	return f.scaleChannels(n) || f.elementwise(n)
}

func (f *fuser) holds(name string) bool {
	_, ok := f.views[name]
	return ok
}
