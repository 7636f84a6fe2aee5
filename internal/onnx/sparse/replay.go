package sparse

import (
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// replay copies part of the graph, to run on other inputs.
type replay struct {
	*editor
	made   map[string]string // the copy of each value so far
	inside string            // [cells, 1, side, side]: the places of a patch that lie on the map
	reach  int               // from a patch's centre to its edge
}

// value returns the copy of a value, as a patch of that reach.
func (r *replay) value(name string, reach int) string {
	if made, ok := r.made[name]; ok {
		return made
	}
	n := r.view.Producer(name)
	if n == nil || r.IsConstant(name) {
		return name
	}
	twin := r.Node(n.Op, slices.Clone(n.Inputs)...)
	twin.Attributes, r.made[name] = slices.Clone(n.Attributes), twin.Outputs[0]
	if _, further := r.before(name); further > 0 { // unpadded, it makes the patch smaller
		graph.TakeAttr(twin, "pads")
		twin.Inputs[0] = r.padded(n.Inputs[0], reach+further)
	} else {
		for i, input := range n.Inputs {
			twin.Inputs[i] = r.value(input, reach)
		}
	}
	return twin.Outputs[0]
}

// padded is value with zeros where the patch is off the map, as a Conv's padding gave.
func (r *replay) padded(name string, reach int) string {
	from, to := r.reach-reach, r.reach+reach+1
	inside := r.Op("Slice", r.inside, r.Ints(from, from), r.Ints(to, to), r.Ints(2, 3))
	// Bytes are padded as bytes, so that the Conv stays next to its DequantizeLinear and fuses with it.
	if n := r.ProducerOp(name, "DequantizeLinear"); n != nil {
		return r.Op(n.Op, r.Op("Where", inside, r.value(n.Inputs[0], reach), n.Inputs[2]), n.Inputs[1], n.Inputs[2])
	}
	return r.Op("Mul", r.value(name, reach), r.Cast(inside, onnx.Float32))
}
