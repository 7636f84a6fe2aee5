package trace

import (
	"math"
	"slices"

	"ortrun/internal/onnx"
)

// This file traces the operators that join tensors or cut them apart.

func (t *tracer) concat(n *onnx.Node) *Value {
	var pieces, learned []*Value
	for _, name := range Operands(n) {
		piece := t.value(name)
		pieces = append(pieces, piece)
		if piece.known == nil {
			learned = append(learned, piece)
		}
	}
	if len(pieces) == 0 {
		return &Value{}
	}
	ranked := pieces[max(slices.IndexFunc(pieces, func(p *Value) bool { return p.Shape != nil }), 0)]
	back := ranked.backOf(int(n.Int("axis", 0)))

	var out *Value
	switch {
	case len(learned) == 0:
		out = joinKnown(pieces)
	case back == 0 && n.Int("axis", 0) != 0:
		return &Value{}
	case joinsFields(learned, back):
		out = joinFields(pieces, back)
	default:
		out = joinRows(learned)
	}
	out.Shape = slices.Clone(ranked.Shape)
	total := 0
	for _, piece := range pieces {
		total += piece.size(back)
		if piece.size(back) < 0 {
			total = -1
			break
		}
	}
	out.resize(back, total)
	if out.fieldsOn(back) {
		out.resize(back, len(out.Fields))
	}
	out.Selected = slices.ContainsFunc(learned, func(p *Value) bool { return p.Selected })
	if out.Selected {
		out.Levels = nil
	}
	return out
}

func joinKnown(pieces []*Value) *Value {
	last := pieces[len(pieces)-1]
	k := &known{ints: last.known.ints, last: last.known.last}
	k.ranged = slices.ContainsFunc(pieces, func(p *Value) bool { return p.known.varies() })
	if len(last.Shape) > 1 {
		return &Value{known: k}
	}
	k.ints = nil
	for _, piece := range pieces {
		count := piece.size(1)
		switch {
		case count < 0 || len(k.ints)+count > maxInts:
			k.ints = nil
			return &Value{known: k}
		case len(piece.known.ints) == count:
			k.ints = append(k.ints, piece.known.ints...)
		default:
			k.ints = append(k.ints, slices.Repeat([]int{unknownInt}, count)...)
		}
	}
	return &Value{known: k}
}

// joinsFields says whether pieces are joined side by side, not one below the other.
func joinsFields(learned []*Value, back int) bool {
	if at := slices.IndexFunc(learned, func(p *Value) bool { return len(p.Fields) > 1 }); at >= 0 {
		return learned[at].back == back
	}
	isColumn := func(p *Value) bool { return p.size(back) == 1 || p.Shape == nil && back == 1 }
	return !slices.ContainsFunc(learned, func(p *Value) bool { return !isColumn(p) })
}

func joinFields(pieces []*Value, back int) *Value {
	out := &Value{back: back}
	for _, piece := range pieces {
		fields, size := piece.Fields, piece.size(back)
		switch {
		case size > maxFields || len(out.Fields) > maxFields, fields == nil && size < 0, len(fields) > 1 && piece.back != back:
			return &Value{}
		case piece.known != nil:
			fields = slices.Repeat([]Field{{Kind: Constant}}, size)
		case len(fields) <= 1 && size >= 0:
			fields = slices.Repeat([]Field{piece.field(0)}, size)
		}
		out.Fields = append(out.Fields, fields...)
		if out.Levels == nil {
			out.Levels = piece.Levels
			out.ByAnchor = piece.ByAnchor
		}
	}
	return out
}

// joinRows joins levels. Constant pieces are padding, and have been left out.
func joinRows(learned []*Value) *Value {
	out := learned[0].clone()
	out.Fields = slices.Clone(out.Fields)
	for _, piece := range learned[1:] {
		if len(piece.Fields) != len(out.Fields) {
			return &Value{}
		}
		for i, f := range piece.Fields {
			// Each level has its own layers. Those of the first keep its parts apart.
			f.Layer = out.Fields[i].Layer
			out.Fields[i] = merge(out.Fields[i], f)
		}
		if out.Levels == nil || piece.Levels == nil || len(out.Levels) > maxInts {
			out.Levels = nil
		} else {
			out.Levels = slices.Concat(out.Levels, piece.Levels)
		}
	}
	return out
}

// bounds applies ONNX's rules for a slice to an axis of the given size, and
// returns the first index and how many there are.
func bounds(size, start, end, step int) (first, count int) {
	clamp := func(at, least, most int) int {
		if at < 0 {
			at += size
		}
		return max(min(at, most), least)
	}
	switch {
	case step > 0:
		first = clamp(start, 0, size)
		return first, max(int(math.Ceil(float64(clamp(end, 0, size)-first)/float64(step))), 0)
	case step < 0 && size > 0:
		first = clamp(start, 0, size-1)
		return first, max(int(math.Ceil(float64(clamp(end, -1, size-1)-first)/float64(step))), 0)
	}
	return 0, 0
}

// pick returns a slice of values, by ONNX's rules. It is never nil.
func pick[T any](values []T, start, end, step int) []T {
	first, count := bounds(len(values), start, end, step)
	picked := make([]T, count)
	for i := range picked {
		picked[i] = values[first+i*step]
	}
	return picked
}

// cut returns a slice of x along an axis that is counted from the end.
func cut(x *Value, back, start, end, step int) *Value {
	out := x.clone()
	size := x.size(back)
	if size >= 0 {
		_, count := bounds(size, start, end, step)
		if count == size && step == 1 {
			return out
		}
		out.resize(back, count)
	}
	switch {
	case x.list() != nil:
		out.known = knownInts(pick(x.list(), start, end, step))
		out.known.ranged = x.known.ranged
	case x.known != nil:
		out.known = x.known.part()
	case x.fieldsOn(back):
		out.Fields = pick(x.Fields, start, end, step)
	default:
		out.Levels = nil
	}
	return out
}

// part describes some of a known tensor's elements. The x and y of a computed
// grid are about alike, but a stored table may hold anything in its other columns.
func (k *known) part() *known {
	if k.stored != nil {
		return &known{last: math.NaN(), ranged: k.varies()}
	}
	return &known{last: k.last, ranged: k.ranged}
}

func (t *tracer) slice(n *onnx.Node) *Value {
	x := t.in(n, 0)
	starts, startsKnown := t.setting(n, "starts", 1)
	ends, endsKnown := t.setting(n, "ends", 2)
	axes, axesKnown := t.setting(n, "axes", 3)
	steps, stepsKnown := t.setting(n, "steps", 4)
	if axes == nil {
		for axis := range max(len(starts), 1) {
			axes = append(axes, axis)
		}
	}
	if steps == nil {
		steps = slices.Repeat([]int{1}, len(axes))
	}
	boundsKnown := startsKnown && endsKnown && stepsKnown && len(starts) == len(axes) && len(ends) == len(axes) && len(steps) == len(axes)
	for i, axis := range axes {
		switch back := x.backOf(axis); {
		case !axesKnown, back == 0 && axis != 0, !boundsKnown && x.fieldsOn(back):
			return &Value{Selected: x.Selected}
		case boundsKnown:
			x = cut(x, back, starts[i], ends[i], steps[i])
		default:
			x = x.clone()
			x.resize(back, -1)
			x.Levels = nil
			if x.known != nil {
				x.known = x.known.part()
			}
		}
	}
	return x
}

func (t *tracer) split(n *onnx.Node) []*Value {
	x := t.in(n, 0)
	back := x.backOf(int(n.Int("axis", 0)))
	widths, ok := t.setting(n, "split", 1)
	size := x.size(back)
	if x.fieldsOn(back) {
		size = len(x.Fields)
	}
	if widths == nil && size > 0 {
		widths = slices.Repeat([]int{(size + len(n.Outputs) - 1) / len(n.Outputs)}, len(n.Outputs))
	}
	if !ok || back == 0 || len(widths) != len(n.Outputs) {
		return nil
	}
	var parts []*Value
	start := 0
	for _, width := range widths {
		parts = append(parts, cut(x, back, start, start+width, 1))
		start += width
	}
	return parts
}
