package optimize

import (
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/tensor"
)

// A plan says which parts of a graph run in 8 bits.
//
// Those are the convolutions that feed another learned layer, and the operators
// between them for which ONNX Runtime has 8-bit kernels. Such linear layers multiply
// in 8 bits too, but take and give floats. The last layers
// and the decoding after them stay in float: there pixels and probabilities
// share a tensor, and one scale for both rounds every score to zero.
type plan struct {
	convs  map[string]bool           // by the name of their output
	linear map[string]*tensor.Tensor // the same, with the weights that linearWeights gives
	values []string                  // the values held in 8 bits, in the graph's order
	held   map[string]bool           // the same, as a set
	// sameScale links each value towards the one whose scale it takes. Operators
	// that only move values about then copy bytes and round nothing.
	sameScale map[string]string
	index     *graph.Index
}

// planInt8 makes the plan for m. A cautious one leaves in float the first
// convolution and the depthwise ones, where 8 bits do the most harm.
func planInt8(m *onnx.Model, cautious bool) *plan {
	p := &plan{convs: map[string]bool{}, held: map[string]bool{}, sameScale: map[string]string{}, index: graph.NewIndex(m.Graph)}
	p.linear = map[string]*tensor.Tensor{}
	// The body is the values that some layer with learned weights depends on.
	body := p.index.Upstream(
		func(n *onnx.Node) bool { return p.index.Weights(n) != "" },
		func(n *onnx.Node) bool { return n.Op != "Shape" })
	convs := 0
	fused := map[string]bool{} // the outputs of convolutions that are quantised after their activation
	for _, n := range m.Graph.Nodes {
		if n.Domain != "" || !slices.ContainsFunc(n.Outputs, func(name string) bool { return body[name] }) {
			continue
		}
		out := n.Outputs[0]
		switch n.Op {
		case "Conv":
			convs++
			if !p.quantisable(n) || cautious && (convs == 1 || p.index.Constant(n.Inputs[1]).Dims[1] == 1) {
				continue
			}
			p.convs[out] = true
			p.hold(n.Inputs[0])
			fused[out] = p.readOnlyBy(out, "Relu") || p.readOnlyBy(out, "Clip")
			if !fused[out] {
				p.hold(out)
			}
		case "MatMul", "Gemm":
			if weights := linearWeights(p.index, n); weights != nil {
				p.linear[out] = weights
			}
		case "Relu", "Clip":
			if fused[n.Inputs[0]] || p.held[n.Inputs[0]] {
				p.hold(out)
			}
		case "Sigmoid", "LeakyRelu", "Add", "Mul", "AveragePool", "GlobalAveragePool":
			if p.holdsAll(n.Inputs) {
				p.hold(out)
			}
		case "Concat":
			p.move(n.Inputs, n.Outputs)
		case "Split", "Slice", "Resize":
			p.move(n.Inputs[:1], n.Outputs)
		case "MaxPool":
			p.move(n.Inputs, n.Outputs[:1])
		}
	}
	return p
}

func (p *plan) quantisable(conv *onnx.Node) bool {
	for _, name := range conv.Inputs[1:] {
		t := p.index.Constant(name)
		if name != "" && (t == nil || t.Elem != onnx.Float32) {
			return false
		}
	}
	return len(p.index.Constant(conv.Inputs[1]).Dims) == 4
}

func (p *plan) hold(name string) {
	if !p.held[name] {
		p.held[name] = true
		p.values = append(p.values, name)
	}
}

func (p *plan) holdsAll(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !p.held[name] })
}

func (p *plan) move(from, to []string) {
	if !p.holdsAll(from) {
		return
	}
	for _, name := range slices.Concat(from, to) {
		p.hold(name)
		a, b := p.scaleOwner(name), p.scaleOwner(from[0])
		if a != b {
			p.sameScale[a] = b
		}
	}
}

func (p *plan) scaleOwner(name string) string {
	for p.sameScale[name] != "" {
		name = p.sameScale[name]
	}
	return name
}

// readOnlyBy says whether exactly these operators, in this order, read a value.
func (p *plan) readOnlyBy(name string, ops ...string) bool {
	return slices.EqualFunc(p.index.Consumers(name), ops, func(n *onnx.Node, op string) bool { return n.Op == op })
}

// feedsSiLU says whether a value x is read by x*sigmoid(x) alone.
func (p *plan) feedsSiLU(name string) bool {
	readers := p.index.Consumers(name)
	return p.readOnlyBy(name, "Sigmoid", "Mul") && slices.Contains(readers[1].Inputs, readers[0].Outputs[0])
}

// alreadyQuantised says whether m has 8-bit arithmetic of any kind.
func alreadyQuantised(m *onnx.Model) bool {
	return slices.ContainsFunc(m.Graph.Nodes, func(n *onnx.Node) bool {
		return n.Op == "QuantizeLinear" || n.Op == "DequantizeLinear" || n.Op == "DynamicQuantizeLinear"
	})
}
