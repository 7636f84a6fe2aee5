// Package trace works out what each field of a detector's outputs holds, without
// running the model or reading its weights.
//
// It follows the channels of the last learned layers through the graph's tail.
// Where a run would have a tensor, a trace has a [Value]: the tensor's shape for
// one image, the axis along which its fields lie, and a summary of each field.
// For example, this is the tail of a YOLOv5 with one class, at stride 32 of 640:
//
//	Conv                   [1,18,20,20]    18 x raw
//	Reshape, Transpose     [1,3,20,20,6]   6 x raw, for 3 anchors
//	Sigmoid                                6 x sigmoid
//	Slice 0:2, Mul 2                       2 x computed
//	Add grid, Mul 32                       2 x computed, with a reach of 608
//	Concat with the rest   [1,3,20,20,6]   2 x reach 608, 2 x computed, 2 x sigmoid
//
// The reach is what the grid adds to a field in the last row, which is that of
// the bottom right cell. It tells pixels (608) from shares of the input (0.95),
// and corners (all four fields have it) from a centre and a size (two have it).
//
// A trace never fails. Past an operator that it does not know, a Value has no fields.
package trace

import (
	"image"
	"math"
	"slices"
	"strings"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// Input describes the image that a trace starts from.
type Input struct {
	Name         string
	Size         image.Point
	Channels     int
	ChannelsLast bool
	// Others has the content of other inputs, such as the image's size.
	Others map[string]float64
}

// Result is what a trace found.
type Result struct {
	Outputs []*Value // in the model's order
	// Bins is the number of bins of a DFL that the graph decodes itself, or 0.
	Bins int
	// Classes is the number of scores from which the graph chooses a row's class, or 0.
	Classes int
	// Levels are those of the boxes that the graph decodes.
	Levels []Level
	// GridSize is the one input size that a stored grid fits, or zero.
	GridSize image.Point

	strides map[string]float64
}

// Stride returns how many of the input's pixels lie along a cell of a feature map,
// or 0 if that is unknown. It is below 1 for a map that is larger than the input.
func (r *Result) Stride(value string) float64 { return r.strides[value] }

// Limits that keep a trace of any file quick. Real heads have up to some
// thousands of fields, and their tails pass a few hundred thousand in all.
const (
	maxFields = 1 << 16
	maxWork   = 1 << 24
	maxRank   = 8
)

type tracer struct {
	Result
	index  *graph.Index
	input  Input
	values map[string]*Value
	layers int
	work   int
}

// Outputs traces the outputs of g, which x indexes.
func Outputs(g *onnx.Graph, x *graph.Index, input Input) *Result {
	t := &tracer{index: x, input: input, values: map[string]*Value{}}
	t.findStrides()
	for _, info := range g.Inputs {
		if x.Constant(info.Name) == nil {
			t.values[info.Name] = t.graphInput(info)
		}
	}

	needed := t.tail(g.Outputs)
	for _, n := range x.Nodes {
		if !needed[n] || t.work > maxWork || x.Constant(n.Outputs[0]) != nil {
			continue
		}
		for i, v := range t.step(n) {
			if i < len(n.Outputs) && len(v.Fields) <= maxFields && len(v.Shape) <= maxRank {
				t.values[n.Outputs[i]] = v
				t.work += len(v.Fields) + len(v.Levels)
			}
		}
	}
	for _, info := range g.Outputs {
		t.Outputs = append(t.Outputs, t.value(info.Name))
	}
	return &t.Result
}

// tail returns the last learned layers, and the nodes between them and the outputs.
func (t *tracer) tail(outputs []*onnx.ValueInfo) map[*onnx.Node]bool {
	var names []string
	for _, info := range outputs {
		names = append(names, info.Name)
	}
	needed := map[*onnx.Node]bool{}
	for _, n := range t.index.Ancestors(t.isInTail, names...) {
		needed[n] = true
		names = append(names, n.Inputs...)
	}
	for _, name := range names {
		if n := t.index.Producer(name); n != nil {
			needed[n] = true
		}
	}
	return needed
}

func (t *tracer) graphInput(info *onnx.ValueInfo) *Value {
	shape, _ := info.Type.Sizes()
	content, given := t.input.Others[info.Name]
	if !given {
		content = math.NaN()
	}
	if in := t.input; info.Name == in.Name {
		full := []int{1, in.Channels, in.Size.Y, in.Size.X}
		if in.ChannelsLast {
			full = []int{1, in.Size.Y, in.Size.X, in.Channels}
		}
		shape = full[len(full)-min(len(shape), len(full)):]
	}
	return &Value{Shape: shape, known: &known{last: content}}
}

// value returns what is known of a tensor, which may be nothing.
func (t *tracer) value(name string) *Value {
	if v, ok := t.values[name]; ok {
		return v
	}
	v := &Value{}
	if stored := t.index.Constant(name); stored != nil && len(stored.Dims) <= maxRank {
		v = storedValue(stored)
	}
	t.values[name] = v
	return v
}

// in returns one of a node's inputs.
func (t *tracer) in(n *onnx.Node, i int) *Value {
	if i >= len(n.Inputs) {
		return &Value{}
	}
	return t.value(n.Inputs[i])
}

// Op returns a node's operator, which is the same whether or not it is quantised,
// or ONNX Runtime has fused an activation into it. It is "" for nil.
func Op(n *onnx.Node) string {
	if n == nil {
		return ""
	}
	if n.Op == "FusedConv" || n.Op == "FusedGemm" {
		return strings.TrimPrefix(n.Op, "Fused")
	}
	return strings.TrimSuffix(strings.TrimPrefix(n.Op, "QLinear"), "Integer")
}

// Operands returns a node's inputs without the scales and zero points of a quantised operator.
func Operands(n *onnx.Node) []string {
	if !strings.HasPrefix(n.Op, "QLinear") {
		return n.Inputs
	}
	first := 0
	if n.Op == "QLinearConcat" {
		first = 2
	}
	var operands []string
	for i := first; i+1 < len(n.Inputs); i += 3 {
		operands = append(operands, n.Inputs[i])
	}
	return operands
}

// step returns the values that a node computes.
func (t *tracer) step(n *onnx.Node) []*Value {
	one := func(v *Value) []*Value { return []*Value{v} }
	if t.isLayer(n) {
		return one(t.layer(n))
	}
	x := t.in(n, 0)
	t.noteClasses(n)
	switch op := Op(n); op {
	case "Identity", "Cast", "CastLike", "QuantizeLinear", "BatchNormalization", "Dropout", "Floor", "Ceil", "Round":
		return one(x)
	case "DequantizeLinear":
		return one(t.dequantise(n, 0))
	case "DynamicQuantizeLinear":
		scale := &Value{Shape: []int{}, known: &known{last: 1, isScale: true}}
		return []*Value{x, scale, scale}
	case "Sigmoid", "Softmax", "Exp", "Pow", "Sqrt", "Relu", "LeakyRelu", "Clip", "Log", "Tanh", "Abs", "Sin", "Cos", "HardSigmoid", "HardSwish":
		return one(activate(op, x))
	case "Add", "Sub", "Mul", "Div", "Mod", "Min", "Max":
		return one(t.arithmetic(n))
	case "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal", "And", "Or", "Not":
		return one(compare(x, t.in(n, 1)))
	case "Where":
		return one(where(x, t.in(n, 1), t.in(n, 2)))
	case "Conv", "MatMul":
		return one(t.fixedLayer(n))
	case "ReduceMax", "ReduceMin", "ReduceSum", "ReduceMean", "ArgMax":
		return one(t.reduce(n))
	case "Shape", "Range", "ConstantOfShape":
		return one(t.generate(n))
	case "Reshape", "Flatten":
		return one(t.reshape(n))
	case "Squeeze":
		return one(t.squeeze(n))
	case "Unsqueeze":
		return one(t.unsqueeze(n))
	case "Transpose":
		return one(transpose(x, ints(n.Ints("perm"))))
	case "Expand", "Tile", "Pad":
		return one(t.enlarge(n))
	case "Concat":
		return one(t.concat(n))
	case "Slice":
		return one(t.slice(n))
	case "Split":
		return t.split(n)
	case "Gather":
		return one(gather(x, t.in(n, 1), int(n.Int("axis", 0))))
	case "GatherElements":
		return one(gatherElements(x, t.in(n, 1), int(n.Int("axis", 0))))
	case "GatherND":
		return one(gatherND(x, t.in(n, 1), int(n.Int("batch_dims", 0))))
	case "ScatterND":
		return one(scatter(x, t.in(n, 1), t.in(n, 2)))
	case "TopK":
		return topK(x, int(n.Int("axis", -1)))
	case "NonZero":
		return one(&Value{Shape: []int{rankOf(x), -1}, Fields: []Field{{Kind: Index}}, Selected: true})
	case "NonMaxSuppression":
		return one(&Value{Shape: []int{-1, 3}, Fields: []Field{{Kind: Image}, {Kind: Class}, {Kind: Index}}, back: 1, Selected: true})
	}
	return nil
}

// noteClasses counts the class scores where they are compared or lose their axis.
func (t *tracer) noteClasses(n *onnx.Node) {
	scores := t.in(n, 0)
	switch n.Op {
	case "NonMaxSuppression":
		scores = t.in(n, 1)
	case "ArgMax", "ReduceMax", "TopK", "Flatten", "Reshape", "Gather", "Slice":
	default:
		return
	}
	mixed := slices.ContainsFunc(scores.Fields, func(f Field) bool { return !f.Kind.IsScore() || f.Kind != scores.Fields[0].Kind })
	// Reshaping and slicing count only after a softmax, since a YOLO's boxes pass a sigmoid too.
	moved := n.Op == "Reshape" || n.Op == "Gather" || n.Op == "Slice"
	if len(scores.Fields) > 1 && !mixed && (!moved || scores.Fields[0].Kind == Softmax && t.Classes == 0) {
		t.Classes = len(scores.Fields)
	}
}
