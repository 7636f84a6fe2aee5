// Package sparse makes a YOLO compute only the boxes that will be read.
//
// A fifth of a small YOLOv8 goes on a box for each of 8,400 cells, of which a few
// dozen have a score that passes. The rewritten graph takes the scores first, cuts
// a patch of features round each of those cells, and runs the same nodes with the
// same weights on the patches. Its output has the old shape and, in every cell
// that passes, the old values; the other cells' boxes are empty.
package sparse

import (
	"math"
	"os"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

const (
	leastOpset = 12 // for Clip on integers
	// maxFileSize bounds the copies of the weights that rewriting takes. In larger
	// models the head is a small part of the work.
	maxFileSize = 64 << 20
)

// Boxes returns a model for one image at a time, whose output of that index is m's
// wherever a score is above conf. It returns nil unless that output is of a head
// that it knows: that of YOLOv8, v9, 11 or 12, in float32 or with 8-bit layers.
func Boxes(m *onnx.Model, output int, conf float64) *onnx.Model {
	name, path := m.Graph.Outputs[output].Name, m.Path
	if m.Opset() < leastOpset || newView(m).find(name) == nil {
		return nil
	}
	if m.OnDisk() {
		info, err := os.Stat(path)
		if err != nil || info.Size() > maxFileSize {
			return nil
		}
		m, err = onnx.Load(path)
		if err != nil {
			return nil // and opening a session will say why
		}
	}
	e := &editor{Editor: graph.Edit(m)}
	e.view = newView(e.Model)
	h := e.find(name)
	if h == nil || !e.sparsify(h, conf) {
		return nil
	}
	// If anything else reads a box branch, even for its shape, nothing is saved.
	m = e.Done()
	if slices.ContainsFunc(h.levels, func(l level) bool { return slices.Contains(m.Graph.Nodes, l.boxes) }) {
		return nil
	}
	m.Path = path
	return m
}

type editor struct {
	*graph.Editor
	*view
}

// sparsify rewrites the head, and says whether it could.
func (e *editor) sparsify(h *head, conf float64) bool {
	split := e.sidesAndBins(h.bins)
	if split == "" {
		return false
	}
	// A little low, so that no rounding in the sigmoid can lift a cell over conf.
	least := graph.Scalar(e.Editor, float32(min(math.Log(conf/(1-conf)), 8)-0.05))
	var logits, bins, places []string
	cells := e.Ints(0) // of the levels so far
	for _, l := range h.levels {
		flat := e.Op("Reshape", l.classes.Outputs[0], e.Ints(0, 0, -1))
		best := e.Op("Reshape", e.MaxAlong(flat, 1), e.Ints(-1))
		passing := e.Op("NonZero", e.Op("Not", e.Op("Less", best, least)))   // as NaN does too
		live := e.Concat(0, e.Op("Reshape", passing, e.Ints(-1)), e.Ints(0)) // and the first, so that no tensor is empty
		logits, bins, places = append(logits, flat), append(bins, e.boxesAt(l, live)), append(places, e.Op("Add", live, cells))
		cells = e.Op("Add", cells, e.Op("Shape", best))
	}
	h.scores.Inputs[0] = e.Concat(2, logits...)

	// From [live, 4*bins, 1, 1] through the model's own softmax to [1, 4, live].
	columns := e.transposed(e.Concat(0, bins...), 2, 3, 1, 0)
	replay := &replay{editor: e, made: map[string]string{h.bins.Outputs[0]: e.Op("Reshape", columns, e.Concat(0, e.Ints(1), split, e.Ints(-1)))}}
	sides := e.Op("Reshape", replay.value(h.means.Outputs[0], 0), e.Ints(1, 4, -1))
	empty := e.Op("ConstantOfShape", e.Concat(0, e.Ints(1, 4), cells))
	graph.Become(h.sides, "ScatterElements", empty, e.Op("Expand", e.Concat(0, places...), e.Op("Shape", sides)), sides).SetAttr("axis", 2)
	return true
}

// sidesAndBins returns the middle two sizes that a Reshape gives, in its own order, or "".
func (e *editor) sidesAndBins(reshape *onnx.Node) string {
	if shape := e.constants[reshape.Inputs[1]]; shape != nil && shape.Len() == 4 {
		return e.Op("Slice", reshape.Inputs[1], e.Ints(1), e.Ints(3))
	}
	if shape := e.producer(reshape.Inputs[1], "Concat"); shape != nil && len(shape.Inputs) == 4 {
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
	byCell := e.Op("Reshape", e.transposed(l.features, 0, 2, 3, 1), e.Concat(0, e.Ints(-1), e.Op("Gather", e.Op("Shape", l.features), e.Ints(1))))
	patches := e.Op("Reshape", e.transposed(e.Op("Gather", byCell, places), 0, 2, 1), e.Ints(0, 0, side, side))
	r := &replay{editor: e, made: map[string]string{l.features: patches}, inside: e.Op("And", rowInside, columnInside), reach: l.reach}
	return r.value(l.boxes.Outputs[0], 0)
}

func (e *editor) transposed(value string, order ...int) string {
	return e.Node("Transpose", value).SetAttr("perm", order).Outputs[0]
}
