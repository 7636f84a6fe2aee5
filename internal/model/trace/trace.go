// Package trace works out what each number in a model's outputs is made of, without
// running the model.
//
// It goes through the graph as a run would, for one size of input. But where a run has
// an array, a trace has a [Tensor]: a shape, and a function that gives any one element
// as a [Term]. A term is a formula in the channels of the last learned layers. Elements
// are worked out only when they are asked for, so a trace costs little more than its shapes.
//
// For example, YOLOv8 at 640x640 gives [1,84,8400]. Column 83 is the cell (3, 1) of the
// 80x80 grid, and its first, third and fifth fields are
//
//	28 - 4 Bins(left) + 4 Bins(right)     the centre's x
//	     8 Bins(left) + 8 Bins(right)     the width
//	     Sigmoid(channel 0)               the first class's score
//
// Slices, joins and transposes only change which element is asked for. So the terms are
// the same however the graph arranges them.
//
// Where the graph chooses by value, as TopK and NonMaxSuppression do, the trace makes up
// a choice, and the nodes after it work on real indices. Every threshold is passed.
//
// A trace never fails. Past a node whose shape it cannot tell, tensors are lost.
package trace

import (
	"image"
	"slices"
	"strings"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/tensor"
)

// Input describes what a trace starts from.
type Input struct {
	Name         string // of the input that takes the pixels
	Batch        int
	Size         image.Point
	Channels     int
	ChannelsLast bool
	Others       map[string]*tensor.Tensor // the content of the other inputs
}

// Result is what a trace found. Only one goroutine may use it at a time.
type Result struct {
	Input
	Outputs []*Tensor // in the model's order
	Layers  []*Layer  // in the graph's order
	// Floor is the highest threshold that the graph applies to a score, or 0.
	Floor float64
	// Padded is the size that the feature maps cover, in the input's pixels. It is
	// larger than the input if the graph pads the picture.
	Padded [2]float64
	// Shift is how far that padding moves the picture to the right and down.
	Shift [2]float64
	// InnerSize is the fixed size to which the graph resizes the picture, or zero.
	InnerSize image.Point
	// Misfit is not zero if a stored grid or shape does not fit the input. The input's width and
	// height would have to be about so many times as large.
	Misfit [2]float64

	values map[string]*Tensor
}

// Value returns any value of the graph, by its name.
func (r *Result) Value(name string) *Tensor { return orLost(r.values[name]) }

// Limits that keep the trace of any file quick. The tails of real detectors need a
// hundredth of the work, and are up to a hundred nodes deep.
const (
	maxWork     = 1 << 22 // elements that are worked out
	maxDepth    = 1000    // nodes through which one element is followed
	maxRank     = 8
	maxElements = 1 << 40
	maxList     = 1 << 16 // elements of a tensor that is read whole
)

type tracer struct {
	*Result
	declared    map[string]onnx.Type
	work, depth int
}

// Model traces m, whose graph x indexes.
func Model(m *onnx.Model, x *graph.Index, input Input) *Result {
	t := &tracer{
		Result:   &Result{Input: input, Padded: [2]float64{float64(input.Size.X), float64(input.Size.Y)}},
		declared: map[string]onnx.Type{},
	}
	t.values = make(map[string]*Tensor, 2*len(x.Nodes))
	for _, info := range slices.Concat(m.Graph.ValueInfo, m.Graph.Outputs) {
		t.declared[info.Name] = info.Type
	}
	for _, info := range m.Inputs() {
		if array := input.Others[info.Name]; array != nil {
			t.values[info.Name] = t.stored(onnx.NewTensor(info.Name, array))
		} else if info.Name == input.Name {
			t.values[info.Name] = t.picture(len(info.Type.Shape))
		}
	}
	t.Outputs = t.run(m.Graph, x)
	return t.Result
}

// picture returns the input's pixels. Of rank 3, they have no axis for the batch.
func (t *tracer) picture(rank int) *Tensor {
	shape, channelAxis := []int{t.Batch, t.Channels, t.Size.Y, t.Size.X}, 1
	if t.ChannelsLast {
		shape, channelAxis = []int{t.Batch, t.Size.Y, t.Size.X, t.Channels}, 3
	}
	pixels := t.leaves(Pixel, &Layer{}, shape, channelAxis)
	if rank == 3 && t.Batch == 1 {
		pixels = t.tensor(shape[1:], pixels.At)
	}
	pixels.Varies = true
	return pixels
}

// run traces the nodes of a graph or a subgraph, and returns its outputs.
func (t *tracer) run(g *onnx.Graph, x *graph.Index) (outputs []*Tensor) {
	value := func(name string) *Tensor {
		if t.values[name] == nil && name != "" {
			t.values[name] = t.stored(x.Constant(name))
		}
		return t.values[name]
	}
	for _, stored := range g.Initializers {
		value(stored.Name) // a subgraph may read it
	}
	for _, n := range x.Nodes {
		if len(n.Outputs) > 0 && x.Constant(n.Outputs[0]) != nil {
			value(n.Outputs[0])
			continue
		}
		c := call{tracer: t, Node: n, op: Op(n)}
		for _, name := range n.Inputs {
			c.inputs = append(c.inputs, value(name))
		}
		results := c.step()
		for i, name := range n.Outputs {
			if name != "" {
				t.values[name] = c.finish(name, results, i)
			}
		}
	}
	for _, info := range g.Outputs {
		outputs = append(outputs, orLost(value(info.Name)))
	}
	return outputs
}

// call is one node with its inputs.
type call struct {
	*tracer
	*onnx.Node
	op     string
	inputs []*Tensor // nil where an optional one is left out
}

// has says whether an optional input is given.
func (c call) has(i int) bool { return i < len(c.inputs) && c.inputs[i] != nil }

func (c call) in(i int) *Tensor {
	if !c.has(i) {
		return &Tensor{}
	}
	return c.inputs[i]
}

// finish returns one of a node's results, with the marks that it inherits.
func (c call) finish(name string, results []*Tensor, i int) *Tensor {
	out := Tensor{}
	if i < len(results) {
		out = *orLost(results[i])
	}
	if shape, fixed := c.declared[name].Sizes(); out.Lost() && fixed && shape != nil {
		out = *orLost(c.tensor(shape, unknown))
	}
	readsValues := c.op != "Shape" && c.op != "Size" && !out.isScale
	for _, in := range c.inputs {
		if in == nil || out.layer != nil {
			continue
		}
		out.Varies = out.Varies || in.Varies && readsValues
		out.Chosen = out.Chosen || in.Chosen
		out.Suppressed = out.Suppressed || in.Suppressed
		out.learned = out.learned || in.learned && readsValues
	}
	return &out
}

// Op returns a node's operator, which is the same whether or not it is quantised,
// or ONNX Runtime has fused an activation into it. It is "" for nil.
func Op(n *onnx.Node) string {
	switch {
	case n == nil:
		return ""
	case n.Op == "FusedConv", n.Op == "FusedGemm":
		return strings.TrimPrefix(n.Op, "Fused")
	case n.Op == "QGemm":
		return "Gemm"
	}
	return strings.TrimSuffix(strings.TrimPrefix(n.Op, "QLinear"), "Integer")
}

// step returns the tensors that a node computes. Those that are nil or missing are lost.
func (c call) step() []*Tensor {
	c.inputs = c.operands()
	if slices.ContainsFunc(c.inputs, func(in *Tensor) bool { return in != nil && in.Lost() }) && c.op != "Reshape" {
		return nil
	}
	if !c.has(0) {
		return nil
	}
	switch c.op {
	case "Split":
		return c.split()
	case "TopK":
		return c.topK()
	case "If":
		return c.branch()
	case "DynamicQuantizeLinear":
		scale := c.list([]int{}, 1)
		scale.isScale = true
		return []*Tensor{c.in(0), scale, c.list([]int{}, 0)}
	}
	if rule := rules[c.op]; rule != nil {
		return []*Tensor{rule(c)}
	}
	// Nearly all other operators, such as activations and normalisations, keep the shape.
	return []*Tensor{c.unary(c.op, c.in(0))}
}

// rules has the operators with one result that need a rule of their own.
var rules = map[string]func(call) *Tensor{}

func init() {
	lost := func(call) *Tensor { return nil }
	same := func(c call) *Tensor { return c.in(0) }
	for operators, rule := range map[string]func(call) *Tensor{
		"Identity Dropout QuantizeLinear CastLike": same,

		"Cast":                      call.cast,
		"DequantizeLinear":          func(c call) *Tensor { return c.dequantise(0) },
		"Shape Size":                call.shape,
		"Range":                     call.sequence,
		"ConstantOfShape":           call.filled,
		"Reshape":                   call.reshape,
		"Flatten":                   call.flatten,
		"Squeeze":                   call.squeeze,
		"Unsqueeze":                 call.unsqueeze,
		"Transpose":                 call.transpose,
		"Expand":                    call.expand,
		"Tile":                      call.tile,
		"Slice":                     call.slice,
		"Concat":                    call.concat,
		"Pad":                       call.pad,
		"Gather":                    call.gather,
		"GatherElements":            call.gatherElements,
		"GatherND":                  call.gatherND,
		"ScatterND":                 call.scatterND,
		"NonZero":                   call.nonZero,
		"Compress":                  call.compress,
		"NonMaxSuppression":         call.suppress,
		"Where":                     call.where,
		"Clip":                      call.clip,
		"BatchNormalization":        call.normalise,
		"Conv DeformConv":           call.conv,
		"ConvTranspose":             call.convTranspose,
		"MatMul":                    call.matMul,
		"Gemm":                      call.gemm,
		"Einsum":                    call.einsum,
		"LSTM GRU RNN":              call.recurrent,
		"Resize Upsample":           call.resize,
		"GridSample RoiAlign":       call.sample,
		"DepthToSpace SpaceToDepth": call.shuffle,

		"MaxPool AveragePool GlobalAveragePool GlobalMaxPool":                                 call.pool,
		"Add Sum Sub Mul Div Mod Pow Min Max And Or Xor":                                      call.binary,
		"Equal Greater GreaterOrEqual Less LessOrEqual":                                       call.binary,
		"ReduceMax ReduceMin ReduceSum ReduceMean ReduceProd ReduceL1 ReduceL2 ArgMax ArgMin": call.reduce,
		"ReduceSumSquare ReduceLogSumExp":                                                     call.reduce,
		"Loop Scan OneHot Unique SplitToSequence SequenceConstruct":                           lost,
	} {
		for operator := range strings.FieldsSeq(operators) {
			rules[operator] = rule
		}
	}
}

// branch follows the branch of an If that is taken.
func (c call) branch() []*Tensor {
	taken := c.Attr("then_branch")
	if condition := c.in(0).At(0); condition.IsNumber() && condition.Offset == 0 {
		taken = c.Attr("else_branch")
	}
	if taken == nil || taken.Graph == nil {
		return nil
	}
	return c.run(taken.Graph, graph.NewIndex(taken.Graph))
}
