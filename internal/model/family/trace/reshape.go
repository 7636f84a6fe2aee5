package trace

import (
	"slices"

	"ortrun/internal/onnx"
)

// This file traces the operators that rearrange one tensor.

// refold regroups each cell's values into rows of the given width, which changes
// the number of anchors. It says whether they can be grouped so.
func (v *Value) refold(width int) bool {
	have := len(v.Fields)
	levels := slices.Clone(v.Levels)
	switch {
	case width < 1 || have == 0 || width > maxFields:
		return false
	case have%width == 0:
		for i := range levels {
			levels[i].Anchors = min(levels[i].Anchors*(have/width), maxWork)
		}
		v.Fields = folded(v.Fields, width)
	case width%have == 0 && len(levels) > 0:
		for i, level := range levels {
			if level.Anchors%(width/have) != 0 {
				return false
			}
			levels[i].Anchors /= width / have
		}
		v.Fields = slices.Repeat(v.Fields, width/have)
	default:
		return false
	}
	v.Levels = levels
	return true
}

// target returns the shape that a Reshape or a Flatten gives x, or nil.
func (t *tracer) target(n *onnx.Node, x *Value) []int {
	if n.Op == "Flatten" {
		axis := int(n.Int("axis", 1))
		if axis < 0 {
			axis += len(x.Shape)
		}
		if x.Shape == nil || axis < 0 || axis > len(x.Shape) {
			return []int{-1, -1}
		}
		return []int{product(x.Shape[:axis]), product(x.Shape[axis:])}
	}
	asked := t.in(n, 1).list()
	shape := sizes(asked)
	for i, size := range asked {
		if size == 0 && i < len(x.Shape) {
			shape[i] = x.Shape[i]
		}
	}
	if at := slices.Index(asked, -1); at >= 0 && x.Shape != nil {
		total, others := product(x.Shape), product(slices.Delete(slices.Clone(shape), at, at+1))
		if total > 0 && others > 0 && total%others == 0 {
			shape[at] = total / others
		}
	}
	return shape
}

func (t *tracer) reshape(n *onnx.Node) *Value {
	x := t.in(n, 0)
	out := x.clone()
	out.Shape = t.target(n, x)
	switch {
	case len(x.Fields) == 0:
		return out
	case x.FieldsFirst():
		return reshapeChannels(out)
	}

	// The fields are the last axis, or there is only one.
	width, last := len(x.Fields), out.size(1)
	out.back = 1
	switch {
	case last == width:
	case last == len(x.flattened) && last > 0:
		out.Fields = x.flattened
	case last == 1 && out.size(2) == width && width > 1:
		out.back = 2
	case last > 0 && out.refold(last):
	case last > 0, len(out.Shape) == 1, len(out.Shape) == 2 && out.Shape[0] == 1: // the rows were flattened into one
		out.refold(1)
		out.flattened = x.Fields
	}
	return out
}

// reshapeChannels finds the fields in the new shape of a value in which they came before the cells.
func reshapeChannels(out *Value) *Value {
	width, rank := len(out.Fields), len(out.Shape)
	for axis, size := range out.Shape {
		switch {
		case size == width:
			out.back = rank - axis
			return out
		case size > 1 && axis+1 < rank && out.Shape[axis+1] > 0 && size*out.Shape[axis+1] == width:
			out.refold(out.Shape[axis+1])
			out.back = rank - axis - 1
			out.ByAnchor = true
			return out
		case len(out.Levels) > 0 && size == width*out.Levels[0].Anchors && out.refold(size):
			out.back = rank - axis
			out.ByAnchor = false
			return out
		}
	}
	out.Fields = folded(out.Fields, 1)
	out.Levels = nil
	return out
}

func (t *tracer) squeeze(n *onnx.Node) *Value {
	x := t.in(n, 0)
	axes, ok := t.setting(n, "axes", 1)
	if len(axes) == 0 {
		for axis, size := range x.Shape {
			if size == 1 {
				axes = append(axes, axis)
			}
		}
	}
	out := x.clone()
	if !ok {
		return &Value{}
	}
	var backs []int
	for _, axis := range axes {
		backs = append(backs, x.backOf(axis))
	}
	slices.Sort(backs)
	for _, back := range slices.Backward(backs) {
		if back > 0 {
			out.dropAxis(back)
		}
	}
	return out
}

func (t *tracer) unsqueeze(n *onnx.Node) *Value {
	x := t.in(n, 0)
	axes, ok := t.setting(n, "axes", 1)
	if !ok || len(axes) > maxRank {
		return &Value{}
	}
	out := x.clone()
	if x.Shape == nil {
		if slices.Contains(axes, -1) {
			out.back++
		}
		return out
	}
	rank := len(x.Shape) + len(axes)
	out.Shape = nil
	next := 0
	for axis := range rank {
		switch {
		case slices.Contains(axes, axis) || slices.Contains(axes, axis-rank):
			out.Shape = append(out.Shape, 1)
		case next < len(x.Shape):
			if len(x.Shape)-next == x.back {
				out.back = rank - axis
			}
			out.Shape = append(out.Shape, x.Shape[next])
			next++
		}
	}
	return out
}

func transpose(x *Value, perm []int) *Value {
	if perm == nil {
		for axis := range slices.Backward(x.Shape) {
			perm = append(perm, axis)
		}
	}
	rank := len(perm)
	out := x.clone()
	out.Shape = make([]int, rank)
	for to, from := range perm {
		out.Shape[to] = x.size(rank - from)
		if rank-from == x.back {
			out.back = rank - to
		}
	}
	if x.known != nil && x.known.stored != nil { // its elements are no longer in the stored order
		out.known = &known{last: x.known.last, ranged: x.known.varies()}
	}

	// While the anchors have an axis of their own, its place tells the order of the rows.
	if len(out.Levels) == 1 && out.Levels[0].Anchors > 1 && rank >= 4 && len(out.Fields) > 1 && out.back >= 1 && out.back < rank {
		rows := slices.Delete(slices.Clone(out.Shape), rank-out.back, rank-out.back+1)[1:]
		first, last := rows[0] == out.Levels[0].Anchors, rows[len(rows)-1] == out.Levels[0].Anchors
		if first != last {
			out.ByAnchor = first
		}
	}
	return out
}

// enlarge traces the operators that repeat or pad a tensor.
func (t *tracer) enlarge(n *onnx.Node) *Value {
	out := t.in(n, 0).clone()
	out.flattened = t.in(n, 0).flattened
	amounts := sizes(t.in(n, 1).list())
	switch {
	case n.Op == "Expand" && amounts != nil:
		out.Shape = broadcast(out.Shape, amounts)
	case n.Op == "Tile" && len(amounts) == len(out.Shape):
		for axis, times := range amounts {
			out.Shape[axis] = product([]int{out.Shape[axis], times})
		}
	default:
		for back := 1; back <= len(out.Shape); back++ {
			if !out.fieldsOn(back) && (out.size(back) != 1 || n.Op == "Expand") {
				out.resize(back, -1)
			}
		}
	}
	return out
}
