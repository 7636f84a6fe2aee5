package fuse

import (
	"math"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/onnx/ops"
)

// This file recognises attention, and heads.go lays out what it finds.

// A matrix is an operand of an attention. Its last two axes are its rows and columns, and it is
// broadcast over the batch, which includes the heads.
type matrix struct {
	value      string
	transposed bool // the value has the columns before the rows
	batch      graph.Shape
	heads      int // if not 0, the value is [batch, rows, heads * columns]
}

// An attention is softmax(queries * keys * scale + masks) * values.
type attention struct {
	queries, keys, values matrix // the rows of each are tokens
	masks                 []matrix
	output                matrix
	scale                 float32
	causal, emptyRows     bool // see ops.Layer
}

func batchOf(shape graph.Shape) graph.Shape { return shape[:len(shape)-2] }

// attention replaces the product of the weights and the values, and reads the rest backwards from there.
// Nothing else may need the scores or the weights, so their nodes are pruned.
func (f *fuser) attention(n *onnx.Node) bool {
	x := f.Index
	shape := x.Shape(n.Outputs[0])
	if n.Op != "MatMul" || shape == nil || x.Elem(n.Outputs[0]) != onnx.Float32 {
		return false
	}
	a := attention{scale: 1}
	weights, values := n.Inputs[0], n.Inputs[1]
	// A model that keeps its channels first, as YOLO11 does, multiplies the values by the transposed weights.
	turn := f.producer(values, "Transpose")
	turned := turn != nil && swapsLastAxes(x.Order(turn)) && f.softmaxBehind(turn.Inputs[0], &a) != nil && x.SoleConsumer(values) == n
	if turned {
		weights, values = turn.Inputs[0], n.Inputs[0]
	}
	softmax := f.softmaxBehind(weights, &a)
	if softmax == nil || !batchOf(x.Shape(weights)).Equal(batchOf(shape)) {
		return false
	}
	product := f.productBehind(softmax.Inputs[0], &a)
	if product == nil {
		return false
	}
	batch := batchOf(x.Shape(product.Outputs[0]))
	a.queries = matrix{value: product.Inputs[0], batch: batch}
	a.keys = matrix{value: product.Inputs[1], transposed: true, batch: batch}
	a.values = matrix{value: values, transposed: turned, batch: batchOf(shape)}
	a.output = matrix{value: n.Outputs[0], transposed: turned, batch: batchOf(shape)}
	return f.emitAttention(a)
}

func swapsLastAxes(order []int) bool {
	last := len(order) - 1
	return last >= 1 && order[last] == last-1 && order[last-1] == last && slices.IsSorted(order[:last])
}

// soleProducer returns the node that computes a value which only one node reads, or nil.
func (f *fuser) soleProducer(value string) *onnx.Node {
	if n := f.Index.Producer(value); n != nil && f.Index.SoleConsumer(value) != nil && len(f.Index.Shape(value)) >= 2 {
		return f.producer(value, n.Op)
	}
	return nil
}

// keepsMatrices says whether n only regroups the axes before the last two.
func (f *fuser) keepsMatrices(n *onnx.Node) bool {
	if !graph.IsReshape(n) {
		return false
	}
	from, to := f.Index.Shape(n.Inputs[0]), f.Index.Shape(n.Outputs[0])
	return len(from) >= 2 && from[len(from)-2:].Equal(to[len(to)-2:]) && from.Count() == to.Count()
}

// softmaxBehind returns the Softmax along the last axis that gives these weights, or nil.
func (f *fuser) softmaxBehind(weights string, a *attention) *onnx.Node {
	x := f.Index
	n := f.soleProducer(weights)
	for f.keepsMatrices(n) {
		n = f.soleProducer(n.Inputs[0])
	}
	// PyTorch gives zeros to a query whose keys are all masked, with Where(IsNaN(weights), 0, weights).
	a.emptyRows = graph.Is(n, "Where") && len(n.Inputs) == 3
	if a.emptyRows {
		test, source := f.soleProducer(n.Inputs[0]), n.Inputs[2]
		filler, ok := f.scalar(n.Inputs[1], len(x.Shape(source)))
		if !ok || filler != 0 || !graph.Is(test, "IsNaN") || test.Inputs[0] != source || len(x.Consumers(source)) != 2 || x.IsOutput(source) {
			return nil
		}
		n = f.producer(source, "Softmax")
	}
	if !graph.Is(n, "Softmax") || !x.OnLastAxis(n, f.Opset()) {
		return nil
	}
	return n
}

// productBehind returns the MatMul that gives these scores, or nil. It notes the scale and the masks on the way.
func (f *fuser) productBehind(scores string, a *attention) *onnx.Node {
	for {
		n := f.soleProducer(scores)
		if source, by, ok := f.scaling(n); ok {
			scores = source
			a.scale *= by
			continue
		}
		switch {
		case graph.Is(n, "MatMul"):
			return n
		case f.keepsMatrices(n):
			scores = n.Inputs[0]
			continue
		case !graph.Is(n, "Add", "Where") || a.scale != 1 || len(a.masks) == ops.MaxMasks:
			return nil
		}
		shape := f.Index.Shape(scores)
		var mask string
		scores, mask = f.maskOf(n, len(a.masks) == 0)
		if !shape.Equal(f.Index.Shape(scores)) {
			return nil
		}
		a.masks = append(a.masks, matrix{value: mask, batch: batchOf(shape)})
	}
}

// maskOf returns the scores that an Add or a Where reads, and the mask that is in effect added to them.
func (f *fuser) maskOf(n *onnx.Node, isLast bool) (scores, mask string) {
	if n.Op == "Add" && len(n.Inputs) == 2 {
		// The scores are nearer to a product than a mask is.
		if f.stepsFromProduct(n.Inputs[1]) < f.stepsFromProduct(n.Inputs[0]) {
			return n.Inputs[1], n.Inputs[0]
		}
		return n.Inputs[0], n.Inputs[1]
	}
	const swamps = -1e30 // a filler that is this low is not changed by adding a score to it
	for i := 1; i <= 2 && isLast && len(n.Inputs) == 3; i++ {
		if filler, ok := f.scalar(n.Inputs[i], 1); ok && filler <= swamps {
			inputs := []string{n.Inputs[0], graph.Scalar(f.Editor, float32(0)), graph.Scalar(f.Editor, float32(0))}
			inputs[i] = graph.Scalar(f.Editor, filler)
			return n.Inputs[3-i], f.additive(n.Inputs[0], inputs)
		}
	}
	return "", ""
}

// additive adds the Where that turns a mask of booleans into one of floats.
func (f *fuser) additive(booleans string, inputs []string) string {
	mask := f.Op("Where", inputs...)
	f.shapes[mask] = f.Index.Shape(booleans)
	return mask
}

// stepsFromProduct returns how many nodes lie between a value and a product of two varying ones.
func (f *fuser) stepsFromProduct(value string) int {
	const far = 6
	near := []string{value}
	for steps := range far {
		var next []string
		for _, name := range near {
			n := f.soleProducer(name)
			if graph.Is(n, "MatMul") && f.Index.Weights(n) == "" && f.fromPixels[name] {
				return steps
			}
			if graph.Is(n, "Add", "Mul", "Div", "Where", "Reshape") {
				next = append(next, n.Inputs...)
			}
		}
		near = next
	}
	return far
}

// standardAttention replaces the Attention operator of opset 23, without its cache of keys.
func (f *fuser) standardAttention(n *onnx.Node) bool {
	x := f.Index
	shape, queries := x.Shape(n.Outputs[0]), x.Shape(n.Inputs[0])
	plain := len(n.Outputs) == 1 && len(n.Inputs) <= 4 && graph.Number(n, "softcap", 0) == 0
	if shape == nil || !plain || x.Elem(n.Outputs[0]) != onnx.Float32 {
		return false
	}
	depth, fixed := queries[len(queries)-1].Int()
	batch, heads := batchOf(shape), 0
	if len(shape) == 3 {
		heads = int(n.Int("q_num_heads", 0))
		if heads < 1 || heads > depth {
			return false
		}
		batch, depth = graph.Shape{shape[0], graph.Fixed(heads)}, depth/heads
	} else if n.Attr("q_num_heads") != nil || n.Attr("kv_num_heads") != nil {
		return false
	}
	a := attention{scale: graph.Number(n, "scale", float32(1/math.Sqrt(float64(depth)))), causal: n.Int("is_causal", 0) == 1}
	for i, m := range []*matrix{&a.queries, &a.keys, &a.values} {
		*m = matrix{value: n.Inputs[i], batch: batch, heads: heads}
		if !batchOf(x.Shape(m.value)).Equal(batchOf(shape)) { // which this operator does not broadcast
			return false
		}
	}
	a.output = matrix{value: n.Outputs[0], batch: batch, heads: heads}
	if mask := graph.Input(n, 3); mask != "" {
		if x.Elem(mask) == onnx.Bool {
			mask = f.additive(mask, []string{mask, graph.Scalar(f.Editor, float32(0)), graph.Scalar(f.Editor, float32(math.Inf(-1)))})
		}
		a.masks, a.emptyRows = []matrix{{value: mask, batch: batch}}, true
	}
	return fixed && a.scale > 0 && f.emitAttention(a)
}
