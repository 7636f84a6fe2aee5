package fuse

import (
	"cmp"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/onnx/ops"
)

// This file works out where the operands of an attention lie, head by head.

// An operand is a matrix for each place in the batch. The elements of a row lie side by side.
type operand struct {
	placement
	rows, columns graph.Size
	row           graph.Size // the stride
	batch         []factor
}

// shapeOf also knows the values that the rewrite has added.
func (f *fuser) shapeOf(value string) graph.Shape {
	if shape := f.shapes[value]; shape != nil {
		return shape
	}
	return f.Index.Shape(value)
}

// arranged returns a placement of a matrix, and its shape, with the axes in the order [batch..., rows, columns].
func (m matrix) arranged(p placement, shape graph.Shape) (_ placement, _ graph.Shape, ok bool) {
	switch last := len(shape) - 1; {
	case m.heads > 0:
		heads := graph.Fixed(m.heads)
		columns, divides := shape[2].Exactly(heads)
		p, ok = p.reshaped(graph.Shape{shape[0], shape[1], heads, columns})
		if !divides || !ok {
			return p, nil, false
		}
		return p.permuted(0, 2, 1, 3), graph.Shape{shape[0], heads, shape[1], columns}, true
	case m.transposed:
		return p.permuted(swapped(len(shape))...), append(slices.Clone(batchOf(shape)), shape[last], shape[last-1]), true
	}
	return p, shape, true
}

// swapped is the order that swaps the last two of so many axes.
func swapped(rank int) []int {
	order := make([]int, rank)
	for axis := range order {
		order[axis] = axis
	}
	order[rank-2], order[rank-1] = rank-1, rank-2
	return order
}

// locate finds a matrix where it lies, if its rows are in one piece there. Otherwise ONNX Runtime makes it so.
func (f *fuser) locate(m matrix, mayBeScaled bool) (operand, bool) {
	shape := f.shapeOf(m.value)
	if len(shape) == 1 { // a mask of the keys
		shape = graph.Shape{one, shape[0]}
	}
	if len(shape) < 2 || shape.Count().Is(0) {
		return operand{}, false
	}
	if p, ok := f.placementOf(m.value); ok && len(p.axes) == len(shape) && (mayBeScaled || p.scale == 1) {
		if o, ok := m.operandIn(p, shape); ok {
			return o, true
		}
	}
	if !m.transposed {
		return m.operandIn(inOrder(m.value, shape), shape)
	}
	order := swapped(len(shape))
	_, turned, _ := m.arranged(inOrder("", shape), shape)
	return m.operandIn(inOrder(f.Transpose(m.value, order...), turned).permuted(order...), shape)
}

func (m matrix) operandIn(p placement, shape graph.Shape) (operand, bool) {
	p, shape, ok := m.arranged(p, shape)
	last := len(shape) - 1
	if !ok || last-1 > len(m.batch) {
		return operand{}, false
	}
	o := operand{placement: p, rows: shape[last-1], columns: shape[last]}
	for i, size := range m.batch {
		switch own := i - len(m.batch) + last - 1; {
		case own < 0 || shape[own].Is(1):
			o.batch = joined(o.batch, []factor{{size, zero}})
		case shape[own] == size:
			o.batch = joined(o.batch, p.axes[own])
		default:
			return operand{}, false
		}
	}
	step, adjacent := p.stride(last)
	o.row, ok = p.stride(last - 1)
	return o, ok && adjacent && (step.Is(1) || o.columns.Is(1))
}

// alignBatches cuts the operands' batches into factors of the same sizes, and returns those sizes.
func alignBatches(operands []operand) (sizes graph.Shape, ok bool) {
	left := make([][]factor, len(operands))
	for i := range operands {
		left[i], operands[i].batch = operands[i].batch, nil
	}
	for len(left[0]) > 0 {
		size := left[0][0].size
		for _, factors := range left {
			if len(factors) == 0 {
				return nil, false
			}
			if _, divides := size.Exactly(factors[0].size); divides {
				size = factors[0].size
			}
		}
		for i := range operands {
			var taken []factor
			taken, left[i], ok = take(left[i], size)
			if !ok || len(taken) != 1 {
				return nil, false
			}
			operands[i].batch = append(operands[i].batch, taken[0])
		}
		sizes = append(sizes, size)
	}
	return sizes, len(sizes) <= ops.BatchAxes && len(slices.Concat(left...)) == 0
}

// emitAttention adds the operator, and the nodes that give its output in ONNX's layout.
func (f *fuser) emitAttention(a attention) bool {
	var operands []operand
	for i, m := range append([]matrix{a.queries, a.keys, a.values}, a.masks...) {
		o, ok := f.locate(m, i < 2)
		if !ok || f.shapes[m.value] == nil && f.Index.Elem(m.value) != onnx.Float32 {
			return false
		}
		operands = append(operands, o)
	}
	batch, ok := alignBatches(operands)
	queries, keys, values := operands[0], operands[1], operands[2]
	misfits := func(mask operand) bool {
		return mask.columns != keys.rows || mask.rows != queries.rows && !mask.rows.Is(1)
	}
	if !ok || queries.columns != keys.columns || keys.rows != values.rows || slices.ContainsFunc(operands[3:], misfits) {
		return false
	}

	// The output gets the order of the values, since that is the order in which a model goes on.
	sizes := append(slices.Clone(batch), queries.rows, values.columns)
	strides := append(slices.Clone(values.batch), factor{stride: values.row})
	inMemory := swapped(len(sizes))
	slices.Sort(inMemory)
	slices.SortStableFunc(inMemory[:len(strides)], func(i, j int) int { return cmp.Compare(strides[j].stride.Guess(), strides[i].stride.Guess()) })
	stored, back := make(graph.Shape, len(sizes)), make([]int, len(sizes))
	for place, axis := range inMemory {
		stored[place], back[axis] = sizes[axis], place
	}
	output := inOrder("", stored).permuted(back...)

	l := newLayer(ops.Attention, 1)
	l.Arithmetic = f.attentionArithmetic(queries.rows, keys.rows)
	l.Alpha = float64(a.scale * queries.scale * keys.scale)
	l.Causal, l.EmptyRows = flagOf(a.causal), flagOf(a.emptyRows)
	var inputs []string
	for _, o := range operands {
		l.AddSource(0, 1, 1)
		inputs = append(inputs, f.memory(o.placement))
	}
	output.base = f.emit(l, append(inputs, f.Sizes(layoutOf(operands, batch, output)...))...)
	f.nameAttended(a.output, output, f.Transpose(f.Reshape(output.base, stored), back...), sizes[len(batch):])
	f.summary.Attention++
	f.summary.count(l.Arithmetic)
	return true
}

func flagOf(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// layoutOf returns the operator's last input. The output has an axis for each size of the batch.
func layoutOf(operands []operand, batch graph.Shape, output placement) []graph.Size {
	layout := ops.AttentionLayout[graph.Size]{
		Queries: operands[0].rows, Keys: operands[1].rows, Depth: operands[0].columns, ValueDepth: operands[2].columns,
		Batch: [ops.BatchAxes]graph.Size{one, one, one},
	}
	layout.Output.Row, _ = output.stride(len(batch))
	for axis, size := range batch {
		layout.Batch[axis] = size
		layout.Output.Batch[axis], _ = output.stride(axis)
	}
	for i, o := range operands {
		layout.Inputs[i].First, layout.Inputs[i].Row = o.first, o.row
		for axis, next := range o.batch {
			layout.Inputs[i].Batch[axis] = next.stride
		}
	}
	return layout.List()
}

// nameAttended gives an attention's output its name and its placement. It gets both in the form
// [batch..., queries, columns], whose last two sizes are given.
func (f *fuser) nameAttended(m matrix, p placement, value string, last graph.Shape) {
	grouped := append(slices.Clone(m.batch), last...)
	p, placed := p.reshaped(grouped)
	value = f.Reshape(value, grouped)
	order := swapped(len(grouped))
	if m.heads > 0 {
		order = []int{0, 2, 1, 3}
	}
	if m.heads > 0 || m.transposed {
		value, p = f.Transpose(value, order...), p.permuted(order...)
	}
	shape := f.Index.Shape(m.value)
	if p, ok := p.reshaped(shape); placed && ok {
		f.placements[m.value] = p
		if p.isWhole() {
			value = p.base
		}
	}
	f.Reshape(value, shape)
	f.name(m.value)
}
