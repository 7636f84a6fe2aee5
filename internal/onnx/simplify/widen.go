package simplify

import (
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/tensor"
)

// widen makes a float16 model compute in float32, for which alone a CPU has fast kernels. Its inputs
// and outputs keep their types. A model with subgraphs or functions of its own is left as it is.
func widen(m *onnx.Model) (_ *onnx.Model, widened bool) {
	e := graph.Edit(m)
	isHalf := func(t *onnx.Tensor) bool { return t != nil && t.Elem == onnx.Float16 }
	if hasSubgraphs(m) || len(m.Functions) > 0 || !slices.ContainsFunc(slices.Collect(m.Tensors()), isHalf) {
		return m, false
	}
	if !slices.ContainsFunc(e.Index.Nodes, func(n *onnx.Node) bool { return e.Index.Elem(e.Index.Weights(n)) == onnx.Float16 }) {
		return m, false
	}
	for _, n := range e.Graph.Nodes {
		if graph.Is(n, "Cast") && n.Int("to", 0) == int64(onnx.Float16) {
			n.SetAttr("to", int(onnx.Float32))
		}
		for _, a := range n.Attributes {
			if !isHalf(a.Tensor) {
				continue
			}
			array, err := a.Tensor.Array()
			if err != nil {
				return m, false // ONNX Runtime reports the fault
			}
			a.Tensor = onnx.NewTensor(a.Tensor.Name, array.Cast(tensor.Float32))
		}
	}
	for _, output := range e.Graph.Outputs {
		if output.Type.Elem == onnx.Float16 && e.Index.Producer(output.Name) != nil {
			wide := e.Fresh("wide")
			rename(e, output.Name, wide)
			e.Cast(wide, onnx.Float16)
			e.Rename(output.Name)
		}
	}
	// Weights stay as they are stored, behind a Cast, so that they need not all be read now.
	halves := map[string]bool{}
	for _, input := range e.Graph.Inputs {
		halves[input.Name] = input.Type.Elem == onnx.Float16
	}
	for _, t := range e.Graph.Initializers {
		halves[t.Name] = isHalf(t)
	}
	for _, n := range slices.Clone(e.Graph.Nodes) {
		for i, name := range n.Inputs {
			if halves[name] {
				n.Inputs[i] = e.Once(func() string { return e.Cast(name, onnx.Float32) }, "wide", name)
			}
		}
	}
	return e.Done(), true
}
