package graph

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
)

// outputsOf names nodes by their first outputs.
func outputsOf(nodes []*onnx.Node) string {
	var names []string
	for _, n := range nodes {
		names = append(names, n.Outputs[0])
	}
	return strings.Join(names, " ")
}

func keys(set map[string]bool) string { return strings.Join(slices.Sorted(maps.Keys(set)), " ") }

// sample has a node out of order, a dead branch, and an If that returns an outer value.
func sample() *onnx.Graph {
	branch := onnxtest.New().Output("size", onnx.Int64).Model.Graph
	return onnxtest.New().Input("x", onnx.Float32, 1).Input("fallback", onnx.Float32, 1).
		Const("w", []float32{1}).Const("unused", []float32{1}).Const("fallback", []float32{1}).
		Node("Conv", "x cast", "conv").Node("Cast", "w", "cast").
		Node("Sigmoid", "conv", "gate").Node("Mul", "conv gate", "silu").
		Node("Shape", "conv", "size").Node("Add", "silu unused", "dead").
		Node("Mul", "silu silu", "square").Node("If", "square", "y", "then_branch", branch).
		Output("y", onnx.Int64).Output("square", onnx.Float32).Model.Graph
}

func TestWalks(t *testing.T) {
	x := NewIndex(sample())
	notShape := func(n *onnx.Node) bool { return n.Op != "Shape" }
	for name, c := range map[string]struct{ got, want string }{
		"order":               {outputsOf(x.Nodes), "cast conv gate silu size dead square y"},
		"consumers":           {outputsOf(x.Consumers("silu")), "dead square"},
		"read by a subgraph":  {outputsOf(x.Consumers("size")), "y"},
		"source":              {x.Source("cast", Ops("Cast")), "w"},
		"source stops":        {x.Source("gate", Ops("Cast")), "gate"},
		"ancestors":           {outputsOf(x.Ancestors(nil, "y")), "y square size silu conv gate cast"},
		"bounded ancestors":   {outputsOf(x.Ancestors(Ops("Mul", "Sigmoid"), "square")), "square silu gate"},
		"bounded descendants": {outputsOf(x.Descendants(notShape, "conv")), "gate silu dead square y"},
		"downstream":          {keys(x.Downstream(Ops("Conv"), notShape)), "conv dead gate silu square y"},
		"upstream":            {keys(x.Upstream(Ops("Sigmoid"), Ops("Conv"))), "cast conv x"},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %q, want %q", name, c.got, c.want)
		}
	}
	if x.SoleConsumer("gate") != x.Producer("silu") || x.SoleConsumer("conv") != nil || x.SoleConsumer("square") != nil {
		t.Error("a sole consumer must be the only reader of a value that is no output")
	}
	if x.ProducerOp("conv", "Conv") == nil || x.ProducerOp("conv", "Mul") != nil || x.Constant("w") == nil {
		t.Error("the producer or the constant was not found")
	}
}

func TestPrune(t *testing.T) {
	g := sample()
	Prune(g)
	if got := outputsOf(g.Nodes); got != "cast conv gate silu size square y" {
		t.Errorf("kept the nodes %s", got)
	}
	if len(g.Initializers) != 2 || g.Initializers[0].Name != "w" || g.Initializers[1].Name != "fallback" {
		t.Errorf("kept the initializers %v", g.Initializers)
	}
}

// Whatever the edges, with cycles and with values that are computed twice, a
// producer comes before the node that reads it, so every walk backwards ends.
func TestProducersComeFirst(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfN(rapid.SampledFrom([]string{"", "a", "b", "c", "d", "e"}), 0, 3)
		g := &onnx.Graph{}
		for range rapid.IntRange(0, 8).Draw(t, "nodes") {
			g.Nodes = append(g.Nodes, &onnx.Node{Inputs: names.Draw(t, "inputs"), Outputs: names.Draw(t, "outputs")})
		}
		x := NewIndex(g)
		if len(x.Nodes) != len(g.Nodes) {
			t.Fatalf("the index has %d of %d nodes", len(x.Nodes), len(g.Nodes))
		}
		for i, n := range x.Nodes {
			for _, input := range n.Inputs {
				if slices.Index(x.Nodes, x.Producer(input)) >= i {
					t.Fatalf("node %d reads %q before it is computed", i, input)
				}
			}
		}
	})
}

func TestLongChainInReverse(t *testing.T) {
	const length = 50_000
	b := onnxtest.New().Output("0", onnx.Float32)
	for i := range length {
		b.Node("Identity", strconv.Itoa(i+1), strconv.Itoa(i))
	}
	Prune(b.Model.Graph)
	source := NewIndex(b.Model.Graph).Source("0", Ops("Identity"))
	if source != strconv.Itoa(length) || b.Model.Graph.Nodes[length-1].Outputs[0] != "0" {
		t.Errorf("the chain starts at %s, and is not in order", source)
	}
}
