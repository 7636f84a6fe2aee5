package fuse

import (
	"maps"
	"math"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// A table stands for the nodes after a quantised convolution. Its sums are rounded to
// bytes first, and whatever is computed from one byte alone has only 256 answers. So
// SiLU in QDQ form, which is seven nodes, becomes one look-up with the same roundings.
type table struct {
	coding  coding       // to which the sums are rounded
	entries []uint8      // the final byte for each of those
	value   string       // that the final bytes are
	nodes   []*onnx.Node // that it replaces
}

// A column is what one value is for each of the 256 bytes.
type column [256]float32

const maxTableNodes = 16

// findTable reads the nodes after a convolution's output.
func (f *fuser) findTable(output string) (t table, ok bool) {
	low, high := float32(math.Inf(-1)), float32(math.Inf(1))
	n := f.index.SoleConsumer(output)
	var nodes []*onnx.Node
	if a, _ := f.activationOf(n); a.name == "clip" { // which gives the same bytes after the rounding as before it
		low, high = a.alpha, a.beta
		nodes = append(nodes, n)
		n = f.index.SoleConsumer(n.Outputs[0])
	}
	t.coding, ok = f.codingOf(n, "QuantizeLinear")
	if !ok {
		return t, false
	}
	var bytes column
	for i := range bytes {
		bytes[i] = min(max(float32(i), t.coding.encode(low)), t.coding.encode(high))
	}

	// Go on for as long as nodes can be evaluated, and keep the last point at which all
	// that the rest of the graph needs is one value of bytes.
	columns := map[string]*column{}
	for result := &bytes; result != nil && len(nodes) < maxTableNodes; n, result = f.nextColumn(columns, nodes) {
		nodes = append(nodes, n)
		if n.Op == "QuantizeLinear" && f.areInternal(columns, nodes) {
			t.value, t.nodes = n.Outputs[0], slices.Clone(nodes)
			t.entries = make([]uint8, len(result))
			for i, b := range result {
				t.entries[i] = uint8(b)
			}
		}
		columns[n.Outputs[0]] = result
	}
	return t, true
}

// areInternal says whether only these nodes need the values.
func (f *fuser) areInternal(values map[string]*column, nodes []*onnx.Node) bool {
	for name := range values {
		if f.index.IsOutput(name) || slices.ContainsFunc(f.index.Consumers(name), func(n *onnx.Node) bool { return !slices.Contains(nodes, n) }) {
			return false
		}
	}
	return true
}

// nextColumn evaluates one more node that reads the columns, or returns nil.
func (f *fuser) nextColumn(columns map[string]*column, done []*onnx.Node) (*onnx.Node, *column) {
	for _, name := range slices.Sorted(maps.Keys(columns)) {
		for _, n := range f.index.Consumers(name) {
			step := f.stepOf(n)
			if step == nil || slices.Contains(done, n) {
				continue
			}
			a, b := columns[n.Inputs[0]], columns[n.Inputs[0]]
			if n.Op == "Mul" {
				b = columns[inputAt(n, 1)]
			}
			if a == nil || b == nil {
				continue
			}
			var result column
			for i := range result {
				result[i] = step(a[i], b[i])
			}
			return n, &result
		}
	}
	return nil, nil
}

// stepOf returns what a node does to one element, or nil. Only Mul has a second operand.
func (f *fuser) stepOf(n *onnx.Node) func(x, y float32) float32 {
	if c, ok := f.codingOf(n, "QuantizeLinear"); ok {
		return func(x, _ float32) float32 { return c.encode(x) }
	}
	if c, ok := f.codingOf(n, "DequantizeLinear"); ok {
		return func(x, _ float32) float32 { return c.decode(x) }
	}
	switch a, _ := f.activationOf(n); {
	case graph.Is(n, "Mul"):
		return func(x, y float32) float32 { return x * y }
	case graph.Is(n, "Sigmoid"):
		return func(x, _ float32) float32 { return float32(1 / (1 + math.Exp(-float64(x)))) }
	case a.name == "clip":
		return func(x, _ float32) float32 { return min(max(x, a.alpha), a.beta) }
	case a.name == "leaky_relu":
		return func(x, _ float32) float32 { return max(x, 0) + a.alpha*min(x, 0) }
	case a.name == "hard_swish":
		return func(x, _ float32) float32 { return x * min(max(a.alpha*x+a.beta, 0), 1) }
	}
	return nil
}
