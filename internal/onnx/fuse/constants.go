package fuse

import (
	"math"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/tensor"
)

// inputAt returns the name of an input, or "" if n has none there.
func inputAt(n *onnx.Node, i int) string {
	if i < len(n.Inputs) {
		return n.Inputs[i]
	}
	return ""
}

func text(n *onnx.Node, name, fallback string) string {
	if a := n.Attr(name); a != nil {
		return a.String
	}
	return fallback
}

func number(n *onnx.Node, name string, fallback float32) float32 {
	if a := n.Attr(name); a != nil {
		return a.Float
	}
	return fallback
}

// constant returns the tensor behind a value, or nil. PyTorch's exporter points equal
// constants at each other with Identity nodes.
func (f *fuser) constant(name string) *onnx.Tensor {
	return f.index.Constant(f.index.Source(name, graph.Ops("Identity")))
}

// elements returns the values of a tensor of that type, which the caller must not
// change. It returns nil for any other, and for one that cannot be read: the node is
// then left to ONNX Runtime, which reports the fault.
func elements[T tensor.Element](t *onnx.Tensor) []T {
	if t == nil || t.Len() == 0 {
		return nil
	}
	array, err := t.Array()
	if err != nil {
		return nil
	}
	values, _ := tensor.Data[T](array)
	return values
}

// floats returns the values of a float32 or float16 constant, or nil.
func (f *fuser) floats(name string) []float32 {
	t := f.constant(name)
	if t == nil || t.Elem != onnx.Float16 {
		return elements[float32](t)
	}
	array, err := t.Array()
	if err != nil || array.Len() == 0 {
		return nil
	}
	values, _ := tensor.Data[float32](array.Cast(tensor.Float32))
	return values
}

// scalar returns a constant that is one float, and that broadcasting cannot turn into
// a further axis.
func (f *fuser) scalar(name string) (float32, bool) {
	if t := f.constant(name); t == nil || t.Len() != 1 || len(t.Dims) > 4 {
		return 0, false
	}
	values := f.floats(name)
	if values == nil {
		return 0, false
	}
	return values[0], true
}

// perChannel returns a constant that broadcasts over [N, channels, H, W] as one value
// for each channel, or nil.
func (f *fuser) perChannel(name string, channels int) []float32 {
	if value, ok := f.scalar(name); ok {
		values := make([]float32, channels)
		for i := range values {
			values[i] = value
		}
		return values
	}
	// Paddle's exporter stores a bias flat, and reshapes it in the graph.
	var dims []int
	if reshape := f.index.ProducerOp(name, "Reshape"); reshape != nil {
		name = reshape.Inputs[0]
		for _, size := range f.ints(reshape, 1, "shape") {
			dims = append(dims, int(size))
		}
	} else if t := f.constant(name); t != nil {
		dims = t.Dims
	}
	rank := len(dims)
	if rank < 3 || rank > 4 || dims[rank-1] != 1 || dims[rank-2] != 1 || rank == 4 && dims[0] != 1 {
		return nil
	}
	if values := f.floats(name); len(values) == channels && (dims[rank-3] == channels || dims[rank-3] == -1) {
		return values
	}
	return nil
}

// ints returns a list that older opsets give as an attribute, and newer ones as an
// input. It returns nil if the list is left out or not constant.
func (f *fuser) ints(n *onnx.Node, input int, attribute string) []int64 {
	if name := inputAt(n, input); name != "" {
		if value, ok := f.workOut(name, maxArithmetic); ok {
			return []int64{value}
		}
		return elements[int64](f.constant(name))
	}
	return n.Ints(attribute)
}

const maxArithmetic = 8 // nodes deep

// workOut returns a whole number that follows from constants and from counts of channels.
// PyTorch's exporter writes the bounds of a chunk that way.
func (f *fuser) workOut(name string, depth int) (int64, bool) {
	if values := elements[int64](f.constant(name)); len(values) == 1 {
		return values[0], true
	}
	n := f.index.ProducerOp(name, "Gather", "Add", "Mul", "Div")
	if n == nil || len(n.Inputs) != 2 || depth == 0 {
		return 0, false
	}
	b, ok := f.workOut(n.Inputs[1], depth-1)
	if n.Op == "Gather" {
		shape := f.index.ProducerOp(n.Inputs[0], "Shape")
		if !ok || !isChannelAxis(b) || shape == nil || len(shape.Attributes) > 0 || !f.holds(shape.Inputs[0]) {
			return 0, false
		}
		return int64(f.views[shape.Inputs[0]].channels()), true
	}
	a, known := f.workOut(n.Inputs[0], depth-1)
	switch {
	case !ok || !known || a < 0 || b < 1 || max(a, b) > math.MaxInt32:
		return 0, false
	case n.Op == "Add":
		return a + b, true
	case n.Op == "Mul":
		return a * b, true
	}
	return a / b, true
}
