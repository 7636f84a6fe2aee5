package fuse

import (
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/onnx/ops"
)

// A norm is a LayerNorm or an RMSNorm along one axis.
type norm struct {
	method       ops.Method
	source       string
	axis         int
	epsilon      float32
	weight, bias string // or "", where the nodes that follow apply them
}

// normalise replaces a norm that is one node, or the last of the nodes that spell one out.
func (f *fuser) normalise(n *onnx.Node) bool {
	found, ok := f.normOf(n)
	if !ok || f.Index.Elem(found.source) != onnx.Float32 {
		return false
	}
	shape := f.Index.Shape(found.source)
	channels, fixed := shape[found.axis].Int()
	onMap := found.axis != len(shape)-1
	if !fixed || channels < 1 || onMap && (found.axis != 1 || !f.holds(found.source)) {
		return false
	}
	t := f.newTail(n.Outputs[0], make([]float32, channels), onMap)
	if found.weight != "" {
		t.scale = f.list(found.weight, channels)
	}
	if found.bias != "" {
		t.shift = f.list(found.bias, channels)
	}
	if t.scale == nil || t.shift == nil {
		return false
	}
	t.absorbAffine()
	l := newLayer(found.method, channels)
	l.Alpha = float64(found.epsilon)
	l.AddSource(0, channels, 1)
	source := found.source
	if onMap {
		source = f.tensor(f.views[source])
	}
	output := f.emit(l, append([]string{source}, t.constants(f.ones(channels), 0, channels)...)...)
	if onMap {
		f.define(t.value, whole(output, channels, onnx.Float32))
	} else {
		f.name(t.value)
	}
	return true
}

func (f *fuser) normOf(n *onnx.Node) (norm, bool) {
	if !graph.Is(n, "LayerNormalization", "RMSNormalization") {
		return f.speltNorm(n)
	}
	found := norm{ops.LayerNorm, n.Inputs[0], 0, graph.Number(n, "epsilon", 1e-5), graph.Input(n, 1), graph.Input(n, 2)}
	if n.Op == "RMSNormalization" {
		found.method = ops.RMSNorm
	}
	axis, ok := f.Index.WorkAxis(n, f.Opset())
	found.axis = axis
	return found, ok && len(n.Outputs) == 1 && n.Int("stash_type", 1) == 1
}

// speltNorm reads x / sqrt(mean(x^2) + epsilon) backwards from its last node. For a LayerNorm,
// x is a value less its mean.
func (f *fuser) speltNorm(n *onnx.Node) (found norm, ok bool) {
	x, root := f.quotient(n)
	sum := f.operandOf(f.producer(root, "Sqrt"), "Add")
	if sum == nil {
		return found, false
	}
	rank := len(f.Index.Shape(x))
	var mean *onnx.Node
	for _, name := range sum.Inputs {
		if epsilon, ok := f.scalar(other(sum, "Add", name), rank); ok {
			mean, found.epsilon = f.producer(name, "ReduceMean"), epsilon
		}
	}
	square := f.operandOf(mean, "Pow", "Mul")
	if square == nil || len(square.Inputs) != 2 {
		return found, false
	}
	if power, _ := f.scalar(square.Inputs[1], rank); square.Op == "Pow" && power != 2 || square.Op == "Mul" && square.Inputs[0] != square.Inputs[1] {
		return found, false
	}
	found.axis, ok = f.Index.WorkAxis(mean, f.Opset())
	if source := f.centred(x, found.axis); source != "" && source == f.centred(square.Inputs[0], found.axis) {
		found.method, found.source = ops.LayerNorm, source
		return found, ok
	}
	found.method, found.source = ops.RMSNorm, x
	return found, ok && x == square.Inputs[0]
}

// operandOf returns the node of one of these operators that computes n's first input. Either may be nil.
func (f *fuser) operandOf(n *onnx.Node, operators ...string) *onnx.Node {
	if n == nil {
		return nil
	}
	return f.producer(n.Inputs[0], operators...)
}

// quotient reads a division, which may be written as the product with a reciprocal.
func (f *fuser) quotient(n *onnx.Node) (dividend, divisor string) {
	if n.Op == "Div" {
		return n.Inputs[0], graph.Input(n, 1)
	}
	for _, name := range n.Inputs {
		inverse := f.producer(other(n, "Mul", name), "Reciprocal", "Div")
		if inverse == nil {
			continue
		}
		if numerator, _ := f.scalar(inverse.Inputs[0], 1); inverse.Op == "Reciprocal" || numerator == 1 {
			return name, inverse.Inputs[len(inverse.Inputs)-1]
		}
	}
	return "", ""
}

// centred returns the value from which its own mean along an axis was taken to give this one, or "".
func (f *fuser) centred(value string, axis int) string {
	difference := f.producer(value, "Sub")
	if difference == nil {
		return ""
	}
	mean := f.producer(graph.Input(difference, 1), "ReduceMean")
	if mean == nil || mean.Inputs[0] != difference.Inputs[0] {
		return ""
	}
	if along, ok := f.Index.WorkAxis(mean, f.Opset()); !ok || along != axis {
		return ""
	}
	return mean.Inputs[0]
}
