package fuse

import (
	"math"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/onnx/ops"
)

// A tail is the nodes after a layer that become part of it: any that scale or shift its
// channels, then an activation, with a residual before or after that. A node is taken only
// if nothing else needs the value that goes into it.
type tail struct {
	f     *fuser
	value string // the output of the last node taken
	onMap bool   // the value is [N, C, H, W], and otherwise its channels are its last axis

	scale, shift []float32 // of each channel's sum
	activation   activation
	slopes       []float32 // of a LeakyReLU
	residual     ops.Residual
	operand      view // of the residual; without onMap, a whole tensor of any rank
}

// newTail starts a tail with the layer's own bias, which it keeps.
func (f *fuser) newTail(value string, bias []float32, onMap bool) *tail {
	return &tail{f: f, value: value, onMap: onMap, scale: slices.Repeat([]float32{1}, len(bias)), shift: slices.Clone(bias)}
}

func (t *tail) absorb() {
	t.absorbAffine()
	t.takeResidual("Add", ops.AddBefore)
	t.takeActivation()
	t.takeResidual("Add", ops.AddAfter)
	t.takeResidual("Mul", ops.MultiplyAfter)
}

func (t *tail) absorbAffine() {
	for t.foldAffine(t.next()) {
	}
}

func (t *tail) next() *onnx.Node {
	if n := t.f.Index.SoleConsumer(t.value); graph.Checked(n) && !t.f.absorbed[n] {
		return n
	}
	return nil
}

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

// perChannel returns the other operand of n, if that is a constant for each channel, and otherwise nil.
func (t *tail) perChannel(n *onnx.Node) []float32 {
	rank, after := max(len(t.f.Index.Shape(t.value)), 1), 0
	if t.onMap {
		rank, after = 4, 2
	}
	return t.f.perChannel(other(n, n.Op, t.value), rank, after, len(t.scale))
}

// foldAffine takes n if it scales and shifts each channel by constants.
func (t *tail) foldAffine(n *onnx.Node) bool {
	var step func(channel int) (scale, shift float32)
	if graph.Is(n, "BatchNormalization") && (t.onMap || len(t.f.Index.Shape(t.value)) == 2) {
		step = t.batchNorm(n)
	} else if graph.Is(n, "Add", "Sub", "Mul", "Div") {
		step = arithmetic(n.Op, t.perChannel(n))
	}
	if step == nil {
		return false
	}
	scales, shifts := slices.Clone(t.scale), slices.Clone(t.shift)
	for c := range scales {
		scale, shift := step(c)
		scales[c] *= scale
		shifts[c] = shifts[c]*scale + shift
		if !(math.Abs(float64(scales[c])) <= math.MaxFloat32) { // infinity in the weights is not infinity after the sum
			return false
		}
	}
	t.scale, t.shift = scales, shifts
	t.take(n)
	return true
}

func arithmetic(op string, by []float32) func(int) (scale, shift float32) {
	if by == nil {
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
	// MXNet wrote spatial=0 for ordinary norms. ONNX Runtime accepts that only where it folds the norm into a Conv.
	perChannel := n.Int("spatial", 1) == 1 || t.f.Index.ProducerOp(t.value, "Conv") != nil
	plain := n.Int("training_mode", 0) == 0 && perChannel
	if len(n.Inputs) != 5 || len(n.Outputs) != 1 || n.Inputs[0] != t.value || !plain {
		return nil
	}
	var lists [4][]float32
	for i := range lists {
		lists[i] = t.f.list(n.Inputs[1+i], len(t.scale))
		if lists[i] == nil {
			return nil
		}
	}
	gamma, beta, mean, variance := lists[0], lists[1], lists[2], lists[3]
	epsilon := graph.Number(n, "epsilon", 1e-5)
	return func(c int) (scale, shift float32) {
		scale = gamma[c] / float32(math.Sqrt(float64(variance[c]+epsilon)))
		return scale, beta[c] - mean[c]*scale
	}
}

// takeResidual takes a sum or a product with a value of certainly the same shape, which is thus no broadcast.
func (t *tail) takeResidual(op string, kind ops.Residual) {
	f, n := t.f, t.next()
	name := other(n, op, t.value)
	if t.residual != ops.NoResidual || name == t.value || !f.isReady(name) || !f.Index.Shape(name).Equal(f.Index.Shape(t.value)) {
		return
	}
	operand, ok := whole(name, len(t.scale), onnx.Float32), true
	if t.onMap {
		operand, ok = f.view(name)
	}
	if ok {
		t.residual, t.operand = kind, operand
		t.take(n)
	}
}

// takeActivation takes the most nodes that amount to an activation.
func (t *tail) takeActivation() {
	if t.takePRelu(t.next()) {
		return
	}
	var nodes []*onnx.Node
	for fn := range t.f.functionsOf(t.value, samples) {
		a, ok := t.f.activationOf(fn.nodes[0])
		if len(fn.nodes) > 1 {
			a, ok = t.f.recognise(fn.results)
		}
		if ok && !slices.ContainsFunc(fn.nodes, graph.Ops("QuantizeLinear")) {
			t.activation, nodes = a, fn.nodes
		}
	}
	t.slopes = slices.Repeat([]float32{float32(t.activation.alpha)}, len(t.scale))
	t.take(nodes...)
}

func (t *tail) takePRelu(n *onnx.Node) bool {
	if !graph.Is(n, "PRelu") {
		return false
	}
	t.slopes = t.perChannel(n)
	if t.slopes == nil {
		return false
	}
	t.activation = activation{kind: ops.LeakyReLU}
	t.take(n)
	return true
}

// finish adds a layer with this tail, for so many of its channels from first on. The inputs
// are its sources, and the weights are those of these channels. It returns the output.
func (t *tail) finish(l *ops.Layer, inputs []string, weights string, first int) string {
	l.Activation, l.Alpha, l.Beta = t.activation.kind, t.activation.alpha, t.activation.beta
	l.Residual = t.residual
	if t.residual != ops.NoResidual {
		operand := t.f.single(t.operand).parts[0]
		l.ResidualFirst = int64(operand.first + first)
		inputs = append(inputs, operand.tensor)
	}
	return t.f.emit(l, append(inputs, t.constants(weights, first, int(l.Outputs))...)...)
}

// constants returns a layer's last inputs.
func (t *tail) constants(weights string, first, count int) []string {
	constant := func(values []float32) string { return graph.Constant(t.f.Editor, values[first:][:count], count) }
	constants := []string{weights, constant(t.shift), constant(t.scale)}
	if t.activation.kind == ops.LeakyReLU {
		constants = append(constants, constant(t.slopes))
	}
	return constants
}
