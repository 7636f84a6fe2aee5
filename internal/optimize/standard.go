package optimize

import (
	"fmt"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/tensor"
)

// The first opset with per-channel quantisation, and the IR that it came with.
// Every rewrite is written for it and later ones.
const (
	leastOpset = 13
	leastIR    = 7
)

// load reads a whole model, with any external weights taken in and float16
// widened to float32, for which alone the CPU has fast kernels.
func load(path string) (m *onnx.Model, widened bool, err error) {
	m, err = onnx.Load(path)
	if err != nil {
		return nil, false, err
	}
	for t := range m.Tensors() {
		file, err := t.ExternalFile()
		if err != nil {
			return nil, false, err
		}
		if file == "" && t.Elem != onnx.Float16 {
			continue
		}
		array, err := t.Array()
		if err != nil {
			return nil, false, err
		}
		if t.Elem == onnx.Float16 {
			array, widened = array.Cast(tensor.Float32), true
		}
		*t = *onnx.NewTensor(t.Name, array)
	}
	if widened {
		widenTypes(m.Graph)
	}
	return m, widened, nil
}

func widenTypes(g *onnx.Graph) {
	for _, v := range slices.Concat(g.Inputs, g.Outputs, g.ValueInfo) {
		if v.Type.Elem == onnx.Float16 {
			v.Type.Elem = onnx.Float32
		}
	}
	for _, n := range g.Nodes {
		if n.Op == "Cast" && n.Int("to", 0) == int64(onnx.Float16) {
			n.SetAttr("to", int(onnx.Float32))
		}
		for _, inner := range n.Subgraphs() {
			widenTypes(inner)
		}
	}
}

// movedAttributes lists, for an operator, the attributes that had become its
// inputs from the second on by opset 13.
func movedAttributes(op string) []string {
	switch op {
	case "Squeeze", "Unsqueeze", "ReduceSum":
		return []string{"axes"}
	case "Split":
		return []string{"split"}
	case "Slice":
		return []string{"starts", "ends", "axes"}
	case "Clip":
		return []string{"min", "max"}
	case "Pad":
		return []string{"pads", "value"}
	case "Dropout":
		return []string{"ratio"}
	case "TopK":
		return []string{"k"}
	}
	return nil
}

// raiseOpset rewrites an older model in opset 13. It knows the operators of
// vision models; if another has changed, the result fails its proof.
func raiseOpset(m *onnx.Model, shapes shapes) (*onnx.Model, error) {
	from, e := m.Opset(), graph.Edit(m)
	e.IRVersion = max(e.IRVersion, leastIR)
	for i, opset := range e.Opsets {
		if opset.Domain == "" || opset.Domain == "ai.onnx" {
			e.Opsets[i].Version = leastOpset
		}
	}
	err := e.Each(func(n *onnx.Node) error {
		for i, name := range movedAttributes(n.Op) {
			a := graph.TakeAttr(n, name)
			if a != nil {
				n.Inputs = append(n.Inputs, make([]string, max(i+1-len(n.Inputs), 0))...)
				n.Inputs = append(n.Inputs, attributeValue(e, a))
			}
		}
		switch n.Op {
		case "BatchNormalization":
			graph.TakeAttr(n, "spatial")
		case "Softmax", "LogSoftmax":
			raiseSoftmax(e, n, len(shapes[n.Outputs[0]]))
		case "Resize", "Upsample":
			return raiseResize(e, n, from)
		}
		return nil
	})
	return e.Done(), err
}

func attributeValue(e *graph.Editor, a *onnx.Attribute) string {
	switch a.Type {
	case onnx.AttrFloat:
		return graph.Scalar(e, a.Float)
	case onnx.AttrInt:
		return e.Ints(int(a.Int))
	}
	return graph.Constant(e, a.Ints, len(a.Ints))
}

// raiseSoftmax keeps the old meaning: over the given axis and all after it.
func raiseSoftmax(e *graph.Editor, n *onnx.Node, rank int) {
	axis, x := axisOf(n, 1, rank), n.Inputs[0]
	if axis == rank-1 {
		n.SetAttr("axis", axis)
		return
	}
	rows := e.Node("Flatten", x).SetAttr("axis", axis).Outputs[0]
	graph.Become(n, "Reshape", e.Op(n.Op, rows), e.Op("Shape", x))
}

func raiseResize(e *graph.Editor, n *onnx.Node, from int) error {
	if from >= 11 { // an empty tensor then stood for an input that is left out
		for i, name := range n.Inputs {
			t := e.Index.Constant(name)
			if t != nil && t.Len() == 0 {
				n.Inputs[i] = ""
			}
		}
		return nil
	}
	if len(n.Inputs) != 2 {
		return fmt.Errorf("the %s of opset %d is too old", n.Op, from)
	}
	n.Op, n.Inputs = "Resize", []string{n.Inputs[0], "", n.Inputs[1]}
	n.SetAttr("coordinate_transformation_mode", "asymmetric").SetAttr("nearest_mode", "floor")
	return nil
}

// axisOf returns n's attribute "axis", counted from the front.
func axisOf(n *onnx.Node, fallback int64, rank int) int {
	axis := int(n.Int("axis", fallback))
	if axis < 0 {
		axis += rank
	}
	return axis
}
