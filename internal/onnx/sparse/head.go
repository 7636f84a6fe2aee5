package sparse

import (
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// head is the parts of a YOLOv8 head. Each level's features feed a box branch and
// a class branch. A box comes as a distribution over bins for each of its sides.
type head struct {
	levels []level
	bins   *onnx.Node // the Reshape of all box branches to [batch, 4, bins, cells]
	means  *onnx.Node // the Conv that ends the way from there to each side's distance
	sides  *onnx.Node // the Reshape of that to [batch, 4, cells]
	scores *onnx.Node // the Sigmoid of all class branches
}

type level struct {
	features       string     // [batch, channels, rows, columns]
	boxes, classes *onnx.Node // the last Conv of each branch
	reach          int        // how many cells away the box branch reads
}

// view finds a head by its operators alone. It accepts only what is certain to
// treat each cell by itself, so a head that someone has changed is left alone.
type view struct{ *graph.Index }

// maxSteps bounds the length of a branch, and so the depth to which replay recurses.
const maxSteps = 64

// kernel returns the shape of a Conv's weights, or nil unless they are constant
// and it computes in float32.
func (g *view) kernel(conv *onnx.Node) []int {
	if conv == nil || !g.IsConstant(graph.Input(conv, 1)) || g.Elem(conv.Inputs[1]) != onnx.Float32 {
		return nil
	}
	if dims, _ := g.Shape(conv.Inputs[1]).Ints(); len(dims) == 4 {
		return dims
	}
	return nil
}

// find returns the head that ends in output, or nil.
func (g *view) find(output string) *head {
	// Masks' coefficients, keypoints or an angle may follow, in the same Concat or another.
	h, boxes := &head{}, output
	for steps := 0; h.scores == nil; steps++ {
		n := g.ProducerOp(boxes, "Identity", "Transpose", "Concat")
		if n == nil || steps > maxSteps {
			return nil
		}
		boxes = n.Inputs[0]
		if len(n.Inputs) > 1 {
			h.scores = g.ProducerOp(n.Inputs[1], "Sigmoid")
		}
	}
	if !g.findSides(h, boxes) {
		return nil
	}
	boxConvs, classConvs := g.branches(h.bins.Inputs[0]), g.branches(h.scores.Inputs[0])
	if len(boxConvs) == 0 || len(boxConvs) != len(classConvs) {
		return nil
	}
	for i, conv := range boxConvs {
		l, ok := g.level(conv, classConvs[i])
		if !ok {
			return nil
		}
		h.levels = append(h.levels, l)
	}
	return h
}

// findSides looks behind the decoded boxes for the step from bins to distances.
func (g *view) findSides(h *head, boxes string) bool {
	for _, n := range g.Ancestors(graph.Ops("Add", "Sub", "Mul", "Div", "Concat", "Slice", "Split", "Reshape"), boxes) {
		if conv := g.ProducerOp(n.Inputs[0], "Conv"); n.Op == "Reshape" && g.kernel(conv) != nil {
			if k := g.kernel(conv); k[0] == 1 && k[2] == 1 && k[3] == 1 {
				h.sides, h.means = n, conv
				break
			}
		}
	}
	if h.sides == nil {
		return false
	}
	var softmax func(value string, steps int) bool
	softmax = func(value string, steps int) bool {
		if n := g.ProducerOp(value, "Reshape"); n != nil && (h.bins == nil || h.bins == n) {
			h.bins = n
			return len(n.Inputs) == 2
		}
		// All but the first two are a Softmax as optimize spells it out.
		n := g.ProducerOp(value, "Transpose", "Softmax", "ReduceMax", "Sub", "Exp", "ReduceSum", "Div")
		return n != nil && steps < 10 && !slices.ContainsFunc(n.Inputs[:min(len(n.Inputs), 2)], func(in string) bool {
			return !g.IsConstant(in) && !softmax(in, steps+1)
		})
	}
	return softmax(h.means.Inputs[0], 0) && h.bins != nil
}

// branches returns the last Conv of each level that a value of [batch, fields,
// cells] joins. Before 8.4, Ultralytics joined boxes and classes, and split them again.
func (g *view) branches(value string) (convs []*onnx.Node) {
	part := -1
	if split := g.ProducerOp(value, "Split"); split != nil && len(split.Outputs) == 2 && split.Int("axis", 0) == 1 {
		part, value = slices.Index(split.Outputs, value), split.Inputs[0]
	}
	levels := g.ProducerOp(value, "Concat")
	if levels == nil || levels.Int("axis", 0) != 2 && levels.Int("axis", 0) != -1 {
		return nil
	}
	for _, value := range levels.Inputs {
		flatten := g.ProducerOp(value, "Reshape")
		if flatten == nil {
			return nil
		}
		value = flatten.Inputs[0]
		if part >= 0 {
			both := g.ProducerOp(value, "Concat")
			if both == nil || len(both.Inputs) != 2 || both.Int("axis", 0) != 1 {
				return nil
			}
			value = both.Inputs[part]
		}
		conv := g.ProducerOp(value, "Conv")
		if g.kernel(conv) == nil {
			return nil
		}
		convs = append(convs, conv)
	}
	return convs
}

// level follows two branches back to the features that they share.
func (g *view) level(boxes, classes *onnx.Node) (l level, ok bool) {
	l = level{features: boxes.Outputs[0], boxes: boxes, classes: classes}
	behindClasses := map[string]bool{}
	for value, steps := classes.Outputs[0], 0; value != "" && steps < maxSteps; steps++ {
		behindClasses[value] = true
		value, _ = g.before(value)
	}
	for range maxSteps {
		// Quantised features are taken as bytes.
		if behindClasses[l.features] && g.ProducerOp(l.features, "DequantizeLinear") == nil {
			return l, true
		}
		var reach int
		l.features, reach = g.before(l.features)
		if l.features == "" {
			break
		}
		l.reach += reach
	}
	return l, false
}

// before returns the map of the same size from which a value is computed, and
// from how many cells away. It returns "" for any other kind of step.
func (g *view) before(value string) (input string, reach int) {
	if n := g.ProducerOp(value, "Relu", "LeakyRelu", "HardSwish"); n != nil {
		return n.Inputs[0], 0
	}
	if n := g.rounding(value, "QuantizeLinear", "DequantizeLinear"); n != nil {
		return n.Inputs[0], 0
	}
	if n := g.ProducerOp(value, "Mul"); n != nil && len(n.Inputs) == 2 { // x * sigmoid(x)
		if gate := g.ProducerOp(g.unrounded(n.Inputs[1]), "Sigmoid"); gate != nil && g.unrounded(gate.Inputs[0]) == g.unrounded(n.Inputs[0]) {
			return n.Inputs[0], 0
		}
	}
	n := g.ProducerOp(value, "Conv")
	w, ok := g.Window(n)
	if !ok || g.kernel(n) == nil || graph.Input(n, 2) != "" && !g.IsConstant(n.Inputs[2]) {
		return "", 0
	}
	reach = w.Kernel[0] / 2
	centred := graph.Pointwise
	centred.Kernel = [2]int{2*reach + 1, 2*reach + 1}
	centred.Pads = [4]int{reach, reach, reach, reach}
	if w != centred {
		return "", 0
	}
	return n.Inputs[0], reach
}

// rounding is producer for a step to or from bytes with one stored scale and zero.
func (g *view) rounding(value string, ops ...string) *onnx.Node {
	n := g.ProducerOp(value, ops...)
	if n == nil || len(n.Inputs) != 3 || g.Constant(n.Inputs[1]) == nil || g.Constant(n.Inputs[2]) == nil || g.Constant(n.Inputs[2]).Len() != 1 {
		return nil
	}
	return n
}

// unrounded looks behind a QuantizeLinear and its DequantizeLinear.
func (g *view) unrounded(value string) string {
	if restore := g.rounding(value, "DequantizeLinear"); restore != nil {
		if round := g.rounding(restore.Inputs[0], "QuantizeLinear"); round != nil {
			return round.Inputs[0]
		}
	}
	return value
}
