package fuse

import (
	"math"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// A tail is the nodes after a convolution that become part of it: any that scale or
// shift its channels, then an activation, with a residual added before or after that.
// A node is taken only if nothing else needs the value that goes into it.
type tail struct {
	f        *fuser
	value    string // the output of the last node taken
	channels int
	grid     grid

	scale, shift []float32 // of each channel; nil until a node changes them
	activation   activation
	residual     view
	order        string // of the residual and the activation: "before", "after", or "" for no residual
}

type activation struct {
	name        string
	alpha, beta float32
}

func (f *fuser) newTail(value string, channels int, g grid) *tail {
	return &tail{f: f, value: value, channels: channels, grid: g}
}

func (t *tail) absorb() {
	for t.foldAffine(t.next()) {
	}
	t.takeResidual("before")
	t.takeActivation()
	t.takeResidual("after")
}

func (t *tail) next() *onnx.Node { return t.f.index.SoleConsumer(t.value) }

// take absorbs nodes, the last of which gives the new value.
func (t *tail) take(nodes ...*onnx.Node) {
	for _, n := range nodes {
		t.f.absorbed[n] = true
		t.value = n.Outputs[0]
	}
}

// other returns the other operand of a node of op that reads value, or "".
func other(n *onnx.Node, op, value string) string {
	switch {
	case !graph.Is(n, op) || len(n.Inputs) != 2:
		return ""
	case n.Inputs[0] == value:
		return n.Inputs[1]
	case n.Inputs[1] == value && (op == "Add" || op == "Mul"):
		return n.Inputs[0]
	}
	return ""
}

// foldAffine takes n if it scales and shifts each channel by constants.
func (t *tail) foldAffine(n *onnx.Node) bool {
	var step func(channel int) (scale, shift float32)
	if graph.Is(n, "BatchNormalization") {
		step = t.batchNorm(n)
	} else if graph.Is(n, "Add", "Sub", "Mul", "Div") {
		step = arithmetic(n.Op, t.f.perChannel(other(n, n.Op, t.value), t.channels))
	}
	if step == nil {
		return false
	}
	if t.scale == nil {
		t.scale = slices.Repeat([]float32{1}, t.channels)
		t.shift = make([]float32, t.channels)
	}
	for c := range t.channels {
		scale, shift := step(c)
		t.scale[c] *= scale
		t.shift[c] = t.shift[c]*scale + shift
	}
	t.take(n)
	return true
}

func arithmetic(op string, by []float32) func(int) (scale, shift float32) {
	if by == nil || op == "Div" && slices.Contains(by, 0) {
		return nil
	}
	return func(c int) (scale, shift float32) {
		switch op {
		case "Add":
			return 1, by[c]
		case "Sub":
			return 1, -by[c]
		case "Mul":
			return by[c], 0
		}
		return 1 / by[c], 0
	}
}

func (t *tail) batchNorm(n *onnx.Node) func(int) (scale, shift float32) {
	if len(n.Inputs) != 5 || len(n.Outputs) != 1 || n.Inputs[0] != t.value || n.Int("training_mode", 0) != 0 {
		return nil
	}
	gamma, beta := t.f.floats(n.Inputs[1]), t.f.floats(n.Inputs[2])
	mean, variance := t.f.floats(n.Inputs[3]), t.f.floats(n.Inputs[4])
	if slices.ContainsFunc([][]float32{gamma, beta, mean, variance}, func(values []float32) bool { return len(values) != t.channels }) {
		return nil
	}
	epsilon := number(n, "epsilon", 1e-5)
	return func(c int) (scale, shift float32) {
		scale = gamma[c] / float32(math.Sqrt(float64(variance[c]+epsilon)))
		return scale, beta[c] - mean[c]*scale
	}
}

// fold returns a convolution's weights and bias with the scales and shifts applied.
func (t *tail) fold(weights, bias []float32) (foldedWeights, foldedBias []float32) {
	if t.scale == nil {
		return weights, bias
	}
	weights, bias = slices.Clone(weights), slices.Clone(bias)
	size := len(weights) / t.channels
	for c, scale := range t.scale {
		for i := range size {
			weights[c*size+i] *= scale
		}
		bias[c] = bias[c]*scale + t.shift[c]
	}
	return weights, bias
}

func (t *tail) takeResidual(order string) {
	n := t.next()
	v, held := t.f.views[other(n, "Add", t.value)]
	if held && t.order == "" && v.grid == t.grid && v.channels() == t.channels {
		t.residual = v
		t.order = order
		t.take(n)
	}
}

func (t *tail) takeActivation() {
	if a, ok := t.f.activationOf(t.next()); ok {
		t.activation = a
		t.take(t.next())
		return
	}
	// The others are the value times a gate that is computed from it.
	readers := t.f.index.Consumers(t.value)
	if len(readers) != 2 || t.f.index.IsOutput(t.value) {
		return
	}
	gate, product := readers[0], readers[1]
	factor := other(product, "Mul", t.value)
	switch {
	case factor == "":
	case graph.Is(gate, "Sigmoid") && t.after(gate) == product:
		t.activation = activation{name: "silu"}
		t.take(gate, product)
	case graph.Is(gate, "HardSigmoid") && t.after(gate) == product:
		t.activation = activation{"hard_swish", number(gate, "alpha", 0.2), number(gate, "beta", 0.5)}
		t.take(gate, product)
	case t.hasOperand(gate, "Add", t.value, 3):
		t.takeSpeltHardSwish(gate, product)
	}
}

var hardSwish = activation{"hard_swish", 1. / 6, 0.5}

// takeSpeltHardSwish takes x * clip(x + 3, 0, 6) / 6, with the division on either side
// of the product, as exporters write HardSwish below opset 14.
func (t *tail) takeSpeltHardSwish(add, product *onnx.Node) {
	clip := t.after(add)
	if a, _ := t.f.activationOf(clip); a != (activation{"clip", 0, 6}) {
		return
	}
	isSixth := func(n, of *onnx.Node) bool {
		return t.hasOperand(n, "Div", of.Outputs[0], 6) || t.hasOperand(n, "Mul", of.Outputs[0], 1./6)
	}
	switch next := t.after(clip); {
	case next == product && isSixth(t.after(product), product):
		t.activation = hardSwish
		t.take(add, clip, product, t.after(product))
	case isSixth(next, clip) && t.after(next) == product:
		t.activation = hardSwish
		t.take(add, clip, next, product)
	}
}

func (t *tail) after(n *onnx.Node) *onnx.Node { return t.f.index.SoleConsumer(n.Outputs[0]) }

// hasOperand says whether n applies op to a value and to that constant.
func (t *tail) hasOperand(n *onnx.Node, op, value string, constant float32) bool {
	operand, ok := t.f.scalar(other(n, op, value))
	return ok && math.Abs(float64(operand/constant-1)) < 1e-6
}

// activationOf reads an activation that is one node.
func (f *fuser) activationOf(n *onnx.Node) (activation, bool) {
	infinity := float32(math.Inf(1))
	switch {
	case graph.Is(n, "Relu"):
		return activation{"clip", 0, infinity}, true
	case graph.Is(n, "LeakyRelu"):
		return activation{name: "leaky_relu", alpha: number(n, "alpha", 0.01)}, true
	case graph.Is(n, "HardSwish"):
		return hardSwish, true
	case graph.Is(n, "Clip"):
		bound := func(input int, attribute string, fallback float32) (float32, bool) {
			if name := inputAt(n, input); name != "" {
				return f.scalar(name)
			}
			return number(n, attribute, fallback), true
		}
		low, hasLow := bound(1, "min", -infinity)
		high, hasHigh := bound(2, "max", infinity)
		if hasLow && hasHigh && low <= high {
			return activation{"clip", low, high}, true
		}
	}
	return activation{}, false
}
