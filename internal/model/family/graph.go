package family

import (
	"slices"
	"strings"

	"ortrun/internal/model/family/trace"
	"ortrun/internal/onnx"
	onnxgraph "ortrun/internal/onnx/graph"
	"ortrun/internal/tensor"
)

// graph answers questions about how a model computes its outputs. Names change
// with every export; the operators that decode a head do not.
type graph struct {
	*onnxgraph.Index
	learned    map[string]bool // the values that depend on a learned layer's, not only on shapes
	suppresses bool            // it, or a loop inside it, has an NMS
}

func newGraph(g *onnx.Graph) *graph {
	index := onnxgraph.NewIndex(g)
	q := &graph{Index: index, learned: index.Downstream(isLayer, readsValues)}
	for n := range g.Walk() {
		q.suppresses = q.suppresses || n.Op == "NonMaxSuppression"
	}
	return q
}

// op returns a node's operator, the same whether or not it is quantised.
func op(n *onnx.Node) string { return trace.Op(n) }

// pieces returns what a Concat joins, and nil for any other node.
func pieces(n *onnx.Node) []string {
	if op(n) != "Concat" {
		return nil
	}
	return trace.Operands(n)
}

// readsValues is false for a node that looks only at its input's shape.
func readsValues(n *onnx.Node) bool { return op(n) != "Shape" }

func isLayer(n *onnx.Node) bool {
	return slices.Contains([]string{"Conv", "ConvTranspose", "MatMul", "Gemm", "QGemm", "Einsum", "DynamicQuantizeLinear"}, op(n))
}

// keepsValues says whether a node only moves or re-encodes its first input.
func keepsValues(n *onnx.Node) bool {
	switch op(n) {
	case "Identity", "Cast", "QuantizeLinear", "DequantizeLinear", "Transpose", "Reshape", "Squeeze", "Unsqueeze", "Flatten":
		return len(n.Inputs) > 0
	}
	return false
}

func (g *graph) isLearned(value string) bool { return g.learned[value] }

func (g *graph) has(operator string) bool {
	return slices.ContainsFunc(g.Nodes, func(n *onnx.Node) bool { return op(n) == operator })
}

// count returns the number of nodes that pass a test.
func (g *graph) count(test func(*onnx.Node) bool) int {
	count := 0
	for _, n := range g.Nodes {
		if test(n) {
			count++
		}
	}
	return count
}

// maker returns the node that last computed a value, or nil.
func (g *graph) maker(value string) *onnx.Node {
	return g.Producer(g.Source(value, keepsValues))
}

// isScore says whether a value is a sigmoid's output, or joins several.
func (g *graph) isScore(value string) bool {
	n := g.maker(value)
	for joined := pieces(n); len(joined) > 0; joined = pieces(n) {
		n = g.maker(joined[0])
	}
	return op(n) == "Sigmoid"
}

// constant returns the stored tensor behind a value, or nil.
func (g *graph) constant(value string) *onnx.Tensor {
	return g.Constant(g.Source(value, keepsValues))
}

// numbers returns the values of a constant of up to four, or nil.
func (g *graph) numbers(value string) []float64 {
	isMove := func(n *onnx.Node) bool { return keepsValues(n) && n.Op != "DequantizeLinear" }
	if n := g.ProducerOp(g.Source(value, isMove), "DequantizeLinear"); n != nil && g.Constant(n.Inputs[0]) != nil {
		return g.dequantised(n.Inputs)
	}
	return valuesOf(g.constant(value))
}

// operandNumbers is numbers for a node's first or second operand, whether or not the node is quantised.
func (g *graph) operandNumbers(n *onnx.Node, operand int) []float64 {
	if strings.HasPrefix(n.Op, "QLinear") {
		return g.dequantised(n.Inputs[3*operand:])
	}
	return g.numbers(n.Inputs[operand])
}

// dequantised returns the real values of a small constant. names starts with it, its scale and its zero point.
func (g *graph) dequantised(names []string) []float64 {
	if len(names) < 2 {
		return nil
	}
	values, scale, zero := valuesOf(g.constant(names[0])), valuesOf(g.constant(names[1])), []float64{0}
	if len(names) > 2 && names[2] != "" {
		zero = valuesOf(g.constant(names[2]))
	}
	if len(scale) != 1 || len(zero) != 1 {
		return nil
	}
	var reals []float64
	for _, value := range values {
		reals = append(reals, (value-zero[0])*scale[0])
	}
	return reals
}

func valuesOf(stored *onnx.Tensor) []float64 {
	if stored == nil || stored.Len() > 4 {
		return nil
	}
	array, err := stored.Array()
	if err != nil {
		return nil
	}
	values, _ := tensor.Data[float64](array.Cast(tensor.Float64)) // a cast is contiguous
	return values
}

// channels returns the width of the convolution from which a value comes, or 0.
// Where boxes and scores were joined, the scores came last.
func (g *graph) channels(value string) int {
	n := g.Producer(value)
	for n != nil && !isLayer(n) {
		inputs := slices.Clone(n.Inputs)
		if op(n) == "Concat" {
			slices.Reverse(inputs)
		}
		next := slices.IndexFunc(inputs, g.isLearned)
		if next < 0 {
			return 0
		}
		n = g.Producer(inputs[next])
	}
	if op(n) != "Conv" {
		return 0
	}
	for _, input := range n.Inputs {
		if weights := g.constant(input); weights != nil && len(weights.Dims) == 4 {
			return weights.Dims[0]
		}
	}
	return 0
}

// tail is the nodes between a model's last learned layers and one of its outputs.
type tail struct {
	*graph
	output string
	steps  []*onnx.Node
}

func (g *graph) tail(output string) tail {
	decodes := func(n *onnx.Node) bool { return !isLayer(n) && readsValues(n) }
	return tail{g, output, g.Ancestors(decodes, output)}
}

// uses returns the tail's nodes with an operator.
func (t tail) uses(operator string) (nodes []*onnx.Node) {
	for _, n := range t.steps {
		if op(n) == operator {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// joins says whether the tail joins boxes, something that passes middle, and scores.
func (t tail) joins(middle func(string) bool) bool {
	return slices.ContainsFunc(t.steps, func(n *onnx.Node) bool {
		p := pieces(n)
		return len(p) == 3 && !t.isScore(p[0]) && middle(p[1]) && t.isScore(p[2])
	})
}

// boxesThenScores returns the pieces of an output that joins boxes, scores and
// perhaps a task's extra fields, as YOLOv8's does, or nil.
func (t tail) boxesThenScores() []string {
	p := pieces(t.maker(t.output))
	if len(p) == 2 && !t.isScore(p[1]) { // older exports add the extra fields in a second step
		p = append(slices.Clone(pieces(t.maker(p[0]))), p[1])
	}
	if len(p) < 2 || len(p) > 3 || t.isScore(p[0]) || !t.isScore(p[1]) {
		return nil
	}
	return p
}

// endsIn says whether an operator is among those that only move the finished output.
func (t tail) endsIn(operator string) bool {
	for n := t.Producer(t.output); keepsValues(n); n = t.Producer(n.Inputs[0]) {
		if op(n) == operator {
			return true
		}
	}
	return false
}

// floor returns the confidence below which a graph with suppression drops boxes.
func (g *graph) floor(outputs []*onnx.ValueInfo) (floor float64) {
	for _, output := range outputs {
		for _, n := range g.tail(output.Name).steps {
			at := map[string]int{"NonMaxSuppression": 4, "Greater": 1, "GreaterOrEqual": 1}[op(n)]
			if at == 0 || at >= len(n.Inputs) {
				continue
			}
			if v := g.numbers(n.Inputs[at]); len(v) == 1 && v[0] < 1 {
				floor = max(floor, v[0])
			}
		}
	}
	return floor
}
