package fuse

import (
	"iter"
	"math"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/onnx/ops"
)

// Exporters spell one activation in many ways. GELU alone is one node, or five in several orders, or nine.
// So we do not match their nodes. We evaluate them for a list of inputs, and look at the results.

// A function is some nodes that compute one value from another, element by element. No other node needs
// the values between them.
type function struct {
	nodes   []*onnx.Node
	results []float32
}

const maxFunctionNodes = 16

// functionsOf yields ever longer functions of a value, with their results for these inputs.
func (f *fuser) functionsOf(value string, inputs []float32) iter.Seq[function] {
	return func(yield func(function) bool) {
		results := map[string][]float32{value: inputs}
		var nodes []*onnx.Node
		for len(nodes) < maxFunctionNodes {
			n, next := f.nextStep(results, nodes, len(f.Index.Shape(value)))
			if n == nil {
				return
			}
			nodes = append(nodes, n)
			if f.areInternal(results, nodes) && !yield(function{slices.Clone(nodes), next}) {
				return
			}
			results[n.Outputs[0]] = next
		}
	}
}

// areInternal says whether only these nodes need the values.
func (f *fuser) areInternal(values map[string][]float32, nodes []*onnx.Node) bool {
	for name := range values {
		outside := func(n *onnx.Node) bool { return !slices.Contains(nodes, n) }
		if f.Index.IsOutput(name) || slices.ContainsFunc(f.Index.Consumers(name), outside) {
			return false
		}
	}
	return true
}

// nextStep evaluates the earliest further node that reads only the known values and scalars, or returns nil.
func (f *fuser) nextStep(known map[string][]float32, done []*onnx.Node, rank int) (*onnx.Node, []float32) {
	var readers []*onnx.Node
	count := 0
	for name, values := range known {
		readers = append(readers, f.Index.Consumers(name)...)
		count = len(values)
	}
	slices.SortFunc(readers, func(a, b *onnx.Node) int { return f.position[a] - f.position[b] })
	for _, n := range readers {
		step, arity := f.stepOf(n)
		if step == nil || slices.Contains(done, n) || len(n.Inputs) < arity {
			continue
		}
		var operands [][]float32
		for _, name := range n.Inputs[:arity] {
			if value, ok := f.scalar(name, max(rank, 1)); ok {
				operands = append(operands, slices.Repeat([]float32{value}, count))
			} else if known[name] != nil {
				operands = append(operands, known[name])
			}
		}
		if len(operands) < arity {
			continue
		}
		results := make([]float32, count)
		for i := range results {
			results[i] = float32(step(float64(operands[0][i]), float64(operands[arity-1][i])))
		}
		return n, results
	}
	return nil, nil
}

type step = func(x, y float64) float64

var binarySteps = map[string]step{
	"Add": func(x, y float64) float64 { return x + y },
	"Sub": func(x, y float64) float64 { return x - y },
	"Mul": func(x, y float64) float64 { return x * y },
	"Div": func(x, y float64) float64 { return x / y },
	"Pow": math.Pow,
}

// stepOf returns what a node does to the elements of its first inputs, and how many those are. It may return nil.
func (f *fuser) stepOf(n *onnx.Node) (_ step, arity int) {
	if !graph.Checked(n) || f.absorbed[n] || len(n.Outputs) != 1 {
		return nil, 0
	}
	if binarySteps[n.Op] != nil {
		return binarySteps[n.Op], 2
	}
	if apply := f.unaryStep(n); apply != nil {
		return func(x, _ float64) float64 { return apply(x) }, 1
	}
	return nil, 0
}

func (f *fuser) unaryStep(n *onnx.Node) func(float64) float64 {
	if a, ok := f.activationOf(n); ok {
		return a.apply
	}
	if c, ok := f.codingOf(n, "QuantizeLinear"); ok {
		return func(x float64) float64 { return float64(c.encode(float32(x))) }
	}
	if c, ok := f.codingOf(n, "DequantizeLinear"); ok {
		return func(x float64) float64 { return float64(c.decode(float32(x))) }
	}
	switch n.Op {
	case "Sigmoid":
		return sigmoid
	case "Tanh":
		return math.Tanh
	case "Erf":
		return math.Erf
	case "HardSigmoid":
		alpha, beta := float64(graph.Number(n, "alpha", 0.2)), float64(graph.Number(n, "beta", 0.5))
		return func(x float64) float64 { return min(max(alpha*x+beta, 0), 1) }
	}
	return nil
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// An activation is one that the kernels have.
type activation struct {
	kind        ops.Activation
	alpha, beta float64
}

func (a activation) apply(x float64) float64 {
	switch a.kind {
	case ops.SiLU:
		return x * sigmoid(a.alpha*x)
	case ops.Clip:
		return min(max(x, a.alpha), a.beta)
	case ops.LeakyReLU:
		return max(x, 0) + a.alpha*min(x, 0)
	case ops.HardSwish:
		return x * min(max(a.alpha*x+a.beta, 0), 1)
	case ops.GELU:
		return x * (1 + math.Erf(x/math.Sqrt2)) / 2
	case ops.TanhGELU:
		return x * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))) / 2
	}
	return x
}

// activationOf reads an activation that is one node.
func (f *fuser) activationOf(n *onnx.Node) (activation, bool) {
	if !graph.Checked(n) {
		return activation{}, false
	}
	switch n.Op {
	case "Relu":
		return activation{ops.Clip, 0, math.Inf(1)}, true
	case "LeakyRelu":
		return activation{kind: ops.LeakyReLU, alpha: float64(graph.Number(n, "alpha", 0.01))}, true
	case "HardSwish":
		return activation{ops.HardSwish, 1. / 6, 0.5}, true
	case "Swish":
		return activation{kind: ops.SiLU, alpha: float64(graph.Number(n, "alpha", 1))}, true
	case "Gelu":
		kind, known := map[string]ops.Activation{"none": ops.GELU, "tanh": ops.TanhGELU}[graph.Text(n, "approximate", "none")]
		return activation{kind: kind}, known
	case "Clip":
		bound := func(input int, attribute string, fallback float64) (float32, bool) {
			if name := graph.Input(n, input); name != "" {
				return f.scalar(name, 1)
			}
			return graph.Number(n, attribute, float32(fallback)), true
		}
		low, hasLow := bound(1, "min", math.Inf(-1))
		high, hasHigh := bound(2, "max", math.Inf(1))
		return activation{ops.Clip, float64(low), float64(high)}, hasLow && hasHigh && low <= high
	}
	return activation{}, false
}

// samples are the inputs by which an activation is recognised. The first two give its parameters.
var samples = func() []float32 {
	values := []float32{1, -1}
	for x := float32(-12); x <= 12; x += 0.1875 {
		values = append(values, x)
	}
	for x := float32(1e-3); x < 1e36; x *= 8 {
		values = append(values, x, -x)
	}
	return values
}()

// recognise returns the activation that gives these results for the samples.
func (f *fuser) recognise(results []float32) (activation, bool) {
	tolerance := 1e-6
	if f.opts.Widened {
		tolerance = 2e-4
	}
	// The gates are the shares of 1 and of -1 that pass. Rounding takes the noise out of a parameter.
	above, below := float64(results[0]), -float64(results[1])
	tidy := func(x float64) float64 { return math.Round(x*6e4) / 6e4 }
	for _, a := range []activation{
		{kind: ops.GELU},
		{kind: ops.TanhGELU},
		{kind: ops.SiLU, alpha: tidy(math.Log(above / below))},
		{ops.HardSwish, tidy((above - below) / 2), tidy((above + below) / 2)},
	} {
		fits := true
		for i, x := range samples {
			fits = fits && math.Abs(a.apply(float64(x))-float64(results[i])) <= tolerance*math.Abs(float64(x))
		}
		if fits {
			return a, true
		}
	}
	return activation{}, false
}
