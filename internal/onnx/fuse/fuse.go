// Package fuse rewrites a graph to use ortrun's own kernels, whose operators package ops describes.
//
// It goes through the nodes in order, and replaces those that the kernels do better. A convolution
// or a linear layer takes the bias, activation and residual after it into one operator ([tail]).
// A convolution's output has the channels last, as [N, H, W, C], and is known by a [view]: a list
// of channel ranges, so that Split, Concat and upsampling only edit that list. Reshape and Transpose
// only edit a value's [placement], from which attention reads its operands where they lie.
//
// Every value keeps its name and ONNX's layout too, through nodes that are pruned if nothing reads
// them. So a node that is left to ONNX Runtime finds its inputs where they always were.
//
// The rewrite matches patterns of nodes, and knows no model family. It takes a node only if
// [graph.Checked] knows all its attributes, and never one that is certain to fail.
package fuse

import (
	"errors"
	"fmt"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/onnx/ops"
)

// Options says which kernels a graph is rewritten for.
type Options struct {
	Instructions ops.Instructions
	// Narrowest is Float32, Int16 or Int8. A layer keeps a wider type where that is as fast, or where it needs it.
	Narrowest ops.Arithmetic
	// Widened says that the constants were stored as float16, so that those of a GELU are inexact.
	Widened bool
}

// Summary counts the layers that run on our kernels.
type Summary struct {
	Convolutions int `json:"convolutions"`
	Linear       int `json:"linear"`
	Attention    int `json:"attention"`
	Left         int `json:"convolutions_left"` // to ONNX Runtime

	// Of the first three, these are rounded during a run, or are in 8 bits in the file.
	Int16 int `json:"int16"`
	Int8  int `json:"int8"`
	Bytes int `json:"quantised"`
}

// Check says why m is not worth rewriting, or returns nil. It reads no weights.
func Check(m *onnx.Model) error {
	if err := graph.CheckRewritable(m); err != nil {
		return err
	}
	if slices.ContainsFunc(m.Opsets, func(o onnx.Opset) bool { return o.Domain == ops.Domain }) {
		return fmt.Errorf("the model has operators of its own in the domain %q", ops.Domain)
	}
	if slices.ContainsFunc(m.Graph.Nodes, graph.Ops("DynamicQuantizeLinear")) {
		return errors.New("the model is quantised dynamically, so a small change in rounding would change its answers")
	}
	if !slices.ContainsFunc(m.Graph.Nodes, graph.Ops("Conv", "MatMul", "Gemm", "Attention")) {
		return errors.New("the model has no Conv, MatMul or Gemm nodes")
	}
	return nil
}

// Kernels returns a copy of m with the same inputs and outputs. It reads no large weights.
// The error says why m is better left as it is.
func Kernels(m *onnx.Model, opts Options) (*onnx.Model, Summary, error) {
	if err := Check(m); err != nil {
		return nil, Summary{}, err
	}
	f := rewrite(m, opts, true)
	all := f.summary.Convolutions + f.summary.Left
	refusal := errors.New("none of the model's layers suits them")
	if 3*f.summary.Left > all { // each convolution that is left costs two changes of layout
		refusal = fmt.Errorf("only %d of the model's %d convolutions suit them", f.summary.Convolutions, all)
		f = rewrite(m, opts, false)
	}
	if s := f.summary; s.Convolutions+s.Linear+s.Attention == 0 {
		return nil, s, refusal
	}
	f.Opsets = append(f.Opsets, onnx.Opset{Domain: ops.Domain, Version: 1})
	return f.Done(), f.summary, nil
}

// A fuser holds the state of one rewrite. Names are those of the original graph's values.
type fuser struct {
	*graph.Editor
	opts         Options
	convolutions bool // they may be replaced
	summary      Summary

	fromPixels map[string]bool // all other values are computed only once
	depths     map[string]int  // see depthsOf
	heights    map[string]int  // see heightsOf
	winograd   map[*onnx.Node]bool

	position   map[*onnx.Node]int     // in the order of the rewrite
	current    *onnx.Node             // the node that is being replaced
	absorbed   map[*onnx.Node]bool    // nodes that became part of an earlier one
	views      map[string]view        // the values that we hold with their channels last
	entered    map[string]view        // our copies of ONNX Runtime's values
	planes     map[string]string      // by each tensor in entered, the [N, C, H, W] one that it is a copy of
	placements map[string]placement   // the values that are some elements of another, in some order
	shapes     map[string]graph.Shape // of the masks that the rewrite has added
}

func rewrite(m *onnx.Model, opts Options, convolutions bool) *fuser {
	f := &fuser{
		Editor: graph.Edit(m), opts: opts, convolutions: convolutions,
		winograd: map[*onnx.Node]bool{}, position: map[*onnx.Node]int{}, absorbed: map[*onnx.Node]bool{},
		views: map[string]view{}, entered: map[string]view{}, planes: map[string]string{}, placements: map[string]placement{},
		shapes: map[string]graph.Shape{},
	}
	x := f.Index
	for i, n := range x.Nodes {
		f.position[n] = i
	}
	f.fromPixels = x.FromPixels()
	f.depths = depthsOf(x)
	f.heights = heightsOf(x)
	f.chooseWinograd()
	f.Graph.Nodes, f.Graph.ValueInfo = nil, nil
	for _, n := range x.Nodes {
		f.current = n
		if f.absorbed[n] || graph.Checked(n) && f.fromPixels[n.Outputs[0]] && f.replace(n) {
			continue
		}
		f.Graph.Nodes = append(f.Graph.Nodes, n)
		if x.Weights(n) != "" && n.Op == "Conv" {
			f.summary.Left++
		}
	}
	return f
}

// replace emits what stands for n, and says whether it could.
func (f *fuser) replace(n *onnx.Node) bool {
	switch n.Op {
	case "Conv":
		return f.convolutions && (f.quantisedConv(n) || f.conv(n))
	case "MatMul", "Gemm":
		return f.linear(n) || f.attention(n)
	case "Attention":
		return f.standardAttention(n)
	}
	f.notePlacements(n)
	return f.normalise(n) || f.replaceOnMap(n) || f.reshapeInPlace(n)
}

// replaceOnMap replaces a node that reads a value which we hold with its channels last.
func (f *fuser) replaceOnMap(n *onnx.Node) bool {
	if !slices.ContainsFunc(n.Inputs, f.holds) || f.Index.Shape(n.Outputs[0]) == nil {
		return false
	}
	switch n.Op {
	case "Concat":
		return f.concat(n)
	case "Split", "Slice":
		return f.cut(n)
	case "Resize", "Upsample":
		return f.upsample(n) || f.interpolate(n)
	case "MaxPool", "AveragePool", "GlobalAveragePool", "ReduceMean":
		return f.pool(n)
	case "QuantizeLinear":
		return f.quantise(n)
	case "DequantizeLinear":
		return f.dequantise(n)
	case "Shape":
		return f.shape(n)
	}
	return f.scaleChannels(n) || f.elementwise(n)
}

// producer returns the node of one of these operators that computes a value, unless an earlier node has absorbed it.
func (f *fuser) producer(value string, operators ...string) *onnx.Node {
	if n := f.Index.ProducerOp(value, operators...); graph.Checked(n) && !f.absorbed[n] {
		return n
	}
	return nil
}

// isReady says whether the rewrite has passed the node that computes a value, or will leave that node as it is.
func (f *fuser) isReady(value string) bool {
	n := f.Index.Producer(value)
	return n == nil || f.position[n] < f.position[f.current] || f.absorbed[n] || !f.fromPixels[value]
}

// emit adds the node of one of our operators, and returns its output.
func (f *fuser) emit(l *ops.Layer, inputs ...string) string {
	l.Instructions = f.opts.Instructions
	n := f.Node(l.Op()[len(ops.Domain)+1:], inputs...)
	l.SetOn(n)
	if f.current.Name != "" {
		n.Name = f.current.Name + " (" + n.Name + ")" // so that a profile or an error leads back to the file
	}
	return n.Outputs[0]
}

// newLayer returns a layer with a window of one pixel.
func newLayer(method ops.Method, outputs int) *ops.Layer {
	return &ops.Layer{Method: method, Outputs: int64(outputs), Y: ops.Point, X: ops.Point}
}

// name gives the output of the last node that was added an original value's name. It also tells ONNX
// Runtime the shape, which it cannot infer through our operators, for its checks of the nodes that follow.
func (f *fuser) name(value string) {
	f.Rename(value)
	if f.Index.Elem(value) != 0 && !f.Index.IsOutput(value) {
		f.Graph.ValueInfo = append(f.Graph.ValueInfo, f.Index.Declare(value))
	}
}

// count notes the arithmetic of one more layer.
func (s *Summary) count(arithmetic ops.Arithmetic) {
	switch arithmetic {
	case ops.Int16:
		s.Int16++
	case ops.Int8:
		s.Int8++
	case ops.Bytes:
		s.Bytes++
	}
}

// scalar returns a constant that is one float, and that broadcasting cannot turn into more than so many axes.
func (f *fuser) scalar(name string, rank int) (float32, bool) {
	if shape := f.Index.Shape(name); shape == nil || !shape.Count().Is(1) || len(shape) > rank {
		return 0, false
	}
	values := graph.Elements[float32](f.Index, name)
	if values == nil {
		return 0, false
	}
	return values[0], true
}

// perChannel returns a constant that broadcasts over a tensor of that rank as one value for each channel,
// or nil. The channels are the axis that has so many after it.
func (f *fuser) perChannel(name string, rank, after, channels int) []float32 {
	if value, ok := f.scalar(name, rank); ok {
		return slices.Repeat([]float32{value}, channels)
	}
	shape := f.Index.Shape(name)
	if len(shape) <= after || len(shape) > rank || !shape.Count().Is(channels) || !shape[len(shape)-1-after].Is(channels) {
		return nil
	}
	return graph.Elements[float32](f.Index, name)
}

// list returns a constant with one axis of that length, or nil.
func (f *fuser) list(name string, length int) []float32 {
	if !f.Index.Shape(name).Equal(graph.FixedShape(length)) {
		return nil
	}
	return graph.Elements[float32](f.Index, name)
}
