package fuse

import (
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// elementwise has ONNX Runtime run such a node on our tensors, since the order of
// their axes makes no difference to it. That saves two changes of layout.
func (f *fuser) elementwise(n *onnx.Node) bool {
	shape := f.Index.Shape(n.Outputs[0])
	if !graph.IsElementwise(n) || f.Index.Elem(n.Outputs[0]) != onnx.Float32 || len(shape) != 4 {
		return false
	}
	channels, fixed := shape[1].Int()
	inputs := make([]string, len(n.Inputs))
	for i, name := range n.Inputs {
		if name == "" {
			continue
		}
		inputs[i] = f.operand(name, channels)
		if !fixed || inputs[i] == "" {
			return false
		}
	}
	twin := f.Node(n.Op, inputs...)
	twin.Attributes = n.Attributes
	f.define(n.Outputs[0], whole(twin.Outputs[0], channels, onnx.Float32))
	return true
}

// operand returns an input of an elementwise node with its channels last, or "".
func (f *fuser) operand(name string, channels int) string {
	if v, held := f.view(name); held && v.elem == onnx.Float32 {
		return f.tensor(v)
	}
	if _, ok := f.scalar(name, 4); ok {
		return name
	}
	if values := f.perChannel(name, 4, 2, max(channels, 1)); values != nil {
		return graph.Constant(f.Editor, values, len(values))
	}
	return ""
}
