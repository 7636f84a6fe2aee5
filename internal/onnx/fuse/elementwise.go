package fuse

import (
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// elementwiseOps work on each element by itself, and give the type that they take.
var elementwiseOps = []string{
	"Abs", "Add", "Clip", "Div", "Elu", "Erf", "Exp", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Max", "Min",
	"Mish", "Mul", "Neg", "PRelu", "Relu", "Sigmoid", "Softplus", "Sqrt", "Sub", "Sum", "Tanh",
}

// elementwise has ONNX Runtime run such a node on our tensors, since the order of
// their axes makes no difference to it. That saves two changes of layout.
func (f *fuser) elementwise(n *onnx.Node) bool {
	if !graph.Is(n, elementwiseOps...) {
		return false
	}
	var held []view
	channels := 0
	for _, name := range n.Inputs {
		if v, ok := f.views[name]; ok {
			held = append(held, v)
			channels = max(channels, v.channels())
		}
	}
	if slices.ContainsFunc(held, func(v view) bool { return v.elem == onnx.Uint8 || v.channels() != channels }) {
		return false
	}
	inputs := make([]string, len(n.Inputs))
	for i, name := range n.Inputs {
		inputs[i] = f.operand(name, channels)
		if inputs[i] == "" && name != "" {
			return false
		}
	}
	twin := f.Node(n.Op, inputs...)
	twin.Attributes = n.Attributes
	f.define(n.Outputs[0], whole(twin.Outputs[0], channels, f.broadcastGrid(held), held[0].elem))
	return true
}

// operand returns an input of an elementwise node with its channels last, or "".
func (f *fuser) operand(name string, channels int) string {
	if v, held := f.views[name]; held {
		return f.tensor(v)
	}
	if value, ok := f.scalar(name); ok {
		return graph.Scalar(f.Editor, value)
	}
	if values := f.perChannel(name, channels); values != nil {
		return graph.Constant(f.Editor, values, channels)
	}
	return ""
}

// broadcastGrid is the grid of a result. A map that is scaled by its own average, as in
// squeeze and excitation, keeps its grid.
func (f *fuser) broadcastGrid(operands []view) grid {
	for _, v := range operands {
		average := f.gridOf(window{strides: pointwise.strides, padding: "global"}, v.grid)
		if !slices.ContainsFunc(operands, func(u view) bool { return u.grid != v.grid && u.grid != average }) {
			return v.grid
		}
	}
	return f.newGrid()
}
