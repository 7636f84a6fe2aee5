package trace

import "slices"

// This file traces the operators that select by index.

// selectRows marks a copy of x as having the rows that indices chose.
func selectRows(x, indices *Value) *Value {
	out := x.clone()
	if x.known != nil { // such as the anchors of the best rows, which are still a grid
		out.known = &known{last: x.known.last, ranged: x.known.varies()}
	}
	if indices.known == nil {
		out.Selected = true
		out.Levels = nil
	}
	return out
}

// pickAt returns the values at some indices, or nil if one of those is out of range.
func pickAt[T any](values []T, indices []int) []T {
	var picked []T
	for _, at := range indices {
		if at < -len(values) || at >= len(values) {
			return nil
		}
		picked = append(picked, values[(at+len(values))%len(values)])
	}
	return picked
}

func gather(x, indices *Value, axis int) *Value {
	out := selectRows(x, indices)
	back := x.backOf(axis)
	if back == 0 {
		out.Shape = nil
		if axis != 0 && x.known == nil { // the first axis is hardly ever that of the fields
			return out.lost()
		}
		return out
	}
	inner := indices.Shape
	if inner == nil { // as from an If, in which torchvision suppresses boxes
		inner = []int{-1}
	}
	if x.Shape != nil {
		at := len(x.Shape) - back
		out.Shape = append([]int{}, slices.Concat(x.Shape[:at], inner, x.Shape[at+1:])...)
	}

	switch {
	case x.list() != nil && indices.list() != nil:
		out.known = knownInts(pickAt(x.list(), indices.list()))
	case x.known != nil && indices.known != nil:
		out.known = x.known.part()
	case x.fieldsOn(back) && indices.list() != nil:
		out.Fields = pickAt(x.Fields, indices.list())
	case x.fieldsOn(back):
		out.Fields = folded(x.Fields, 1)
	case back < x.back:
		out.back += len(inner) - 1
	}
	if indices.known != nil && !x.fieldsOn(back) && x.size(back) != 1 {
		out.Levels = nil
	}
	return out
}

func gatherElements(x, indices *Value, axis int) *Value {
	out := selectRows(x, indices)
	back := x.backOf(axis)
	out.resize(back, indices.size(back))
	if x.fieldsOn(back) {
		out.Fields = folded(x.Fields, 1)
	}
	return out
}

func gatherND(x, indices *Value, batchAxes int) *Value {
	out := selectRows(x, indices)
	out.Shape = nil
	used := indices.size(1) + batchAxes
	if indices.size(1) < 0 || used < 0 || used > len(x.Shape) {
		return out
	}
	out.Shape = append([]int{}, slices.Concat(indices.Shape[:len(indices.Shape)-1], x.Shape[used:])...)
	if x.back > len(x.Shape)-used {
		out.Fields = folded(x.Fields, 1)
	}
	return out
}

func topK(x *Value, axis int) []*Value {
	values := selectRows(x, &Value{})
	back := x.backOf(axis)
	values.resize(back, -1)
	if x.fieldsOn(back) {
		values.Fields = folded(x.Fields, 1)
	}
	return []*Value{values, {Shape: values.Shape, Fields: []Field{{Kind: Index}}, Selected: true}}
}

// scatter traces an assignment in place: to some fields of every row, as in
// y[..., 0:2] = centres, or to whole rows, as in out[i] = detections.
func scatter(x, indices, updates *Value) *Value {
	rank := indices.size(1)
	if rank > 0 && rank < len(x.Shape) && !x.FieldsFirst() {
		if x.known == nil && !x.Selected && !updates.Selected { // some rows of a table that has others
			return x.lost()
		}
		out := updates.clone()
		out.Shape = x.Shape
		return out
	}

	out := x.clone()
	out.known = nil
	out.Fields = slices.Clone(x.Fields)
	if width := x.size(1); x.known != nil && width > 0 && width <= maxFields {
		out.Fields = slices.Repeat([]Field{{Kind: Constant}}, width)
		out.back = 1
	}
	places := assignedFields(indices, len(updates.Fields))
	if len(places) == 0 || out.FieldsFirst() || slices.Min(places) < 0 || slices.Max(places) >= len(out.Fields) {
		return out.lost()
	}
	for i, at := range places {
		out.Fields[at] = updates.Fields[i]
	}
	if out.Levels == nil {
		out.Levels = updates.Levels
		out.ByAnchor = updates.ByAnchor
	}
	return out
}

// assignedFields returns the last coordinate of a ScatterND's first indices, or nil.
func assignedFields(indices *Value, count int) []int {
	k, rank := indices.known, indices.size(1)
	switch {
	case k == nil:
	case k.stored != nil && rank > 0 && indices.size(2) == count && count*rank <= k.stored.Len():
		places := make([]int, count)
		for i := range places {
			places[i] = int(k.element(i*rank + rank - 1))
		}
		return places
	case k.stored == nil && len(k.ints) == count:
		return k.ints
	}
	return nil
}
