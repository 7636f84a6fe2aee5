// Package sparse makes a YOLO compute only the boxes that will be read.
//
// A fifth of a small YOLOv8 goes on a box for each of 8,400 cells, of which a few
// dozen have a score that passes. The rewritten graph takes the scores first, cuts
// a patch of features round each of those cells, and runs the same nodes with the
// same weights on the patches. Its output has the old shape and, in every cell
// that passes, the old values; the other cells' boxes are empty.
package sparse

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/tensor"
)

const leastOpset = 12 // for Clip on integers

// errUnknownHead is the usual reason for leaving a model as it is.
var errUnknownHead = errors.New("the model's head is not built like YOLOv8's")

// Check says why [Boxes] would not try to rewrite m, or returns nil. It reads no weights.
func Check(m *onnx.Model, output int) error {
	if m.Opset() < leastOpset {
		return fmt.Errorf("the model's opset is below %d", leastOpset)
	}
	if (&view{graph.NewIndex(m.Graph)}).find(m.Graph.Outputs[output].Name) == nil {
		return errUnknownHead
	}
	return nil
}

// Boxes returns a model for one image at a time, whose output of that index equals
// m's wherever a score passes a threshold. The threshold is a new, last input: see
// [Threshold]. The output must come from the head of YOLOv8, v9, 11 or 12, in
// float32 or with 8-bit layers. Otherwise the error says why m is left as it is.
// To be loaded, m must be whole in memory.
func Boxes(m *onnx.Model, output int) (*onnx.Model, error) {
	if err := Check(m, output); err != nil {
		return nil, err
	}
	name := m.Graph.Outputs[output].Name
	e := &editor{Editor: graph.Edit(m)}
	e.view = &view{e.Editor.Index}
	h := e.find(name)
	if h == nil || !e.sparsify(h) {
		return nil, errUnknownHead
	}
	// If anything else reads a box branch, even for its shape, nothing is saved.
	m = e.Done()
	if slices.ContainsFunc(h.levels, func(l level) bool { return slices.Contains(m.Graph.Nodes, l.boxes) }) {
		return nil, errors.New("other nodes read every box")
	}
	return m, nil
}

// Threshold returns the value of the rewritten graph's last input for a run that
// must have the box of every cell whose score is above conf. It is a logit, and a
// little low, so that no rounding in the sigmoid can lift a skipped cell over conf.
func Threshold(conf float64) *tensor.Tensor {
	logit := math.Inf(-1)
	if conf > 0 {
		logit = min(math.Log(conf/max(1-conf, 0)), 8) - 0.05
	}
	threshold, _ := tensor.From([]float32{float32(logit)}, 1) // one value fits the shape
	return threshold
}

type editor struct {
	*graph.Editor
	*view
}

// sparsify rewrites the head, and says whether it could.
func (e *editor) sparsify(h *head) bool {
	split := e.sidesAndBins(h.bins)
	if split == "" {
		return false
	}
	least := e.Fresh("threshold")
	e.Graph.Inputs = append(e.Graph.Inputs, &onnx.ValueInfo{Name: least, Type: onnx.TensorType(onnx.Float32, 1)})
	var logits, bins, places []string
	cells := e.Ints(0) // of the levels so far
	for _, l := range h.levels {
		flat := e.Op("Reshape", l.classes.Outputs[0], e.Ints(0, 0, -1))
		byCell := e.Transpose(l.classes.Outputs[0], 0, 2, 3, 1) // ONNX Runtime reduces the last axis fastest
		best := e.Op("Reshape", e.MaxAlong(byCell, 3), e.Ints(-1))
		passing := e.Op("NonZero", e.Op("Not", e.Op("Less", best, least)))   // as NaN does too
		live := e.Concat(0, e.Op("Reshape", passing, e.Ints(-1)), e.Ints(0)) // and the first, so that no tensor is empty
		logits, bins, places = append(logits, flat), append(bins, e.boxesAt(l, live)), append(places, e.Op("Add", live, cells))
		cells = e.Op("Add", cells, e.Op("Shape", best))
	}
	h.scores.Inputs[0] = e.Concat(2, logits...)

	// From [live, 4*bins, 1, 1] through the model's own softmax to [1, 4, live].
	columns := e.Transpose(e.Concat(0, bins...), 2, 3, 1, 0)
	replay := &replay{editor: e, made: map[string]string{h.bins.Outputs[0]: e.Op("Reshape", columns, e.Concat(0, e.Ints(1), split, e.Ints(-1)))}}
	sides := e.Op("Reshape", replay.value(h.means.Outputs[0], 0), e.Ints(1, 4, -1))
	empty := e.Op("ConstantOfShape", e.Concat(0, e.Ints(1, 4), cells))
	graph.Become(h.sides, "ScatterElements", empty, e.Op("Expand", e.Concat(0, places...), e.Op("Shape", sides)), sides).SetAttr("axis", 2)
	return true
}

// sidesAndBins returns the middle two sizes that a Reshape gives, in its own order, or "".
func (e *editor) sidesAndBins(reshape *onnx.Node) string {
	if shape := e.Constant(reshape.Inputs[1]); shape != nil && shape.Len() == 4 {
		return e.Op("Slice", reshape.Inputs[1], e.Ints(1), e.Ints(3))
	}
	if shape := e.ProducerOp(reshape.Inputs[1], "Concat"); shape != nil && len(shape.Inputs) == 4 {
		return e.Concat(0, shape.Inputs[1:3]...)
	}
	return ""
}

// boxesAt runs a level's box branch on a list of cells, and gives [cells, 4*bins, 1, 1].
func (e *editor) boxesAt(l level, cells string) string {
	side, shape := 2*l.reach+1, e.Op("Shape", l.classes.Outputs[0])
	steps := make([]int64, side)
	for i := range steps {
		steps[i] = int64(i - l.reach)
	}
	// along gives the places round each centre on an axis, kept within it, and which needed no keeping.
	along := func(centres string, axis int64, stepShape ...int) (places, inside string) {
		last := e.Op("Sub", e.Op("Gather", shape, graph.Scalar(e.Editor, axis)), graph.Scalar(e.Editor, int64(1)))
		wanted := e.Op("Add", e.Op("Reshape", centres, e.Ints(-1, 1, 1, 1)), graph.Constant(e.Editor, steps, stepShape...))
		places = e.Op("Clip", wanted, graph.Scalar(e.Editor, int64(0)), last)
		return places, e.Op("Equal", places, wanted)
	}
	width := e.Op("Gather", shape, e.Ints(3))
	rows, rowInside := along(e.Op("Div", cells, width), 2, side, 1)
	columns, columnInside := along(e.Op("Mod", cells, width), 3, 1, side)

	places := e.Op("Reshape", e.Op("Add", e.Op("Mul", rows, width), columns), e.Ints(-1, side*side))
	// With channels last, Gather copies a cell at a time and not a value at a time.
	byCell := e.Op("Reshape", e.Transpose(l.features, 0, 2, 3, 1), e.Concat(0, e.Ints(-1), e.Op("Gather", e.Op("Shape", l.features), e.Ints(1))))
	patches := e.Op("Reshape", e.Transpose(e.Op("Gather", byCell, places), 0, 2, 1), e.Ints(0, 0, side, side))
	r := &replay{editor: e, made: map[string]string{l.features: patches}, inside: e.Op("And", rowInside, columnInside), reach: l.reach}
	return r.value(l.boxes.Outputs[0], 0)
}
