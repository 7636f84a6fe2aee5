package optimize

import (
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// ONNX Runtime's Softmax takes one row at a time, which for the 33,600 rows of
// 16 in a YOLO head costs 5 ms: an eighth of an int8 run. Written as Exp, ReduceSum
// and Div, the same sums run along the long axis and cost a fifth of that.
const (
	shortRow = 32  // at most this many values are summed
	longAxis = 256 // and at least this many such sums lie side by side
)

// replaceSoftmax replaces each Softmax over many short rows with its definition,
// and says how many it found.
func replaceSoftmax(m *onnx.Model, shapes shapes) (*onnx.Model, int) {
	e, count := graph.Edit(m), 0
	index := e.Index
	_ = e.Each(func(n *onnx.Node) error { // never fails
		if n.Op != "Softmax" {
			return nil
		}
		x, axis := n.Inputs[0], axisOf(n, -1, len(shapes[n.Outputs[0]]))
		// Exporters often move the axis to the end first; look behind that.
		var order []int64
		before := index.ProducerOp(x, "Transpose")
		if before != nil && before.Ints("perm") != nil {
			order = before.Ints("perm")
			x, axis = before.Inputs[0], int(order[axis])
		}
		shape := shapes[x]
		if axis >= len(shape) || shape[axis] > shortRow || product(shape[axis+1:]) < longAxis {
			return nil
		}
		powers := e.Op("Exp", e.Op("Sub", x, e.MaxAlong(x, axis)))
		total := e.Op("ReduceSum", powers, e.Ints(axis))
		if order == nil {
			graph.Become(n, "Div", powers, total)
		} else {
			graph.Become(n, "Transpose", e.Op("Div", powers, total)).SetAttr("perm", order)
		}
		count++
		return nil
	})
	return e.Done(), count
}

func product(sizes []int) int {
	n := 1
	for _, size := range sizes {
		n *= size
	}
	return n
}
