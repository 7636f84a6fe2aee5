package trace

import (
	"math"
	"slices"
	"strings"

	"ortrun/internal/onnx"
)

// This file traces the operators that change values, and not their arrangement.

// activate traces a function of one tensor.
func activate(op string, x *Value) *Value {
	if x.known != nil {
		return &Value{Shape: x.Shape, known: &known{last: math.NaN(), ranged: x.known.varies()}}
	}
	out := x.clone()
	out.Fields = slices.Clone(x.Fields)
	for i, f := range out.Fields {
		limits := op == "Clip" || op == "Relu"
		switch {
		case op == "Sigmoid":
			f = Field{Kind: Sigmoid, Layer: f.Layer, Channel: f.Channel}
		case op == "Softmax":
			f = Field{Kind: Softmax, Layer: f.Layer}
		case limits && f.Kind != Raw:
		case f.Kind.IsScore() && (op == "Sqrt" || op == "Pow"): // as in a geometric mean
		default:
			f = f.computed(0)
		}
		out.Fields[i] = f
	}
	return out
}

// broadcast returns the shape of an elementwise operator's result.
func broadcast(a, b []int) []int {
	if a == nil || b == nil {
		return nil
	}
	if len(a) < len(b) {
		a, b = b, a
	}
	shape := slices.Clone(a)
	for i, size := range b {
		at := len(a) - len(b) + i
		if shape[at] == 1 || shape[at] < 0 && size > 1 {
			shape[at] = size
		}
	}
	return shape
}

func (t *tracer) arithmetic(n *onnx.Node) *Value {
	a, b := t.in(n, 0), t.in(n, 1)
	if strings.HasPrefix(n.Op, "QLinear") {
		a, b = t.dequantise(n, 0), t.dequantise(n, 3)
	}
	var out *Value
	switch op := Op(n); {
	case a.known != nil && b.known != nil:
		out = &Value{known: calculate(op, a.known, b.known)}
	case b.known != nil:
		out = t.withKnown(op, a, b, false)
	case a.known != nil:
		out = t.withKnown(op, b, a, true)
	default:
		out = combine(op, a, b)
	}
	// A constant whose shape was not followed hardly ever adds axes.
	if shape := broadcast(a.Shape, b.Shape); shape != nil || out.known != nil {
		out.Shape = shape
	}
	return out
}

// withKnown traces "x op c", or "c op x" if swapped.
func (t *tracer) withKnown(op string, x, c *Value, swapped bool) *Value {
	out := x.clone()
	if x.Fields == nil || c.known.isScale || op == "Min" || op == "Max" {
		return out
	}
	values, varies := against(c, x)
	out.Fields = slices.Clone(x.Fields)
	for i, f := range out.Fields {
		shifts := op == "Add" || op == "Sub"
		value := values[i]
		switch {
		case f.Kind.IsIndex() || f.Kind == mask:
		case shifts && value == 0 && (op == "Add" || !swapped), !shifts && value == 1 && !varies && !swapped:
		case shifts && varies:
			t.noteGrid(c, x)
			f = f.computed(apply(op, f.Reach, value))
			if op == "Sub" && swapped {
				f.Reach = -f.Reach
			}
		case f.Kind == Raw && !varies: // a bias, a scale or a normalisation
		case f.Kind == Softmax && op == "Mul" && len(values) > 4 && !varies:
			f.Kind = weighted
		case !f.OnGrid() || op == "Mod" || op == "Div" && swapped:
			f = f.computed(0)
		case !shifts:
			f.Reach = apply(op, f.Reach, value)
		case op == "Sub" && swapped:
			f.Reach = -f.Reach
		}
		out.Fields[i] = f
	}
	return out
}

// wider returns a copy of the operand with more fields, as the start of their result.
func wider(a, b *Value) *Value {
	if len(b.Fields) > len(a.Fields) {
		a, b = b, a
	}
	out := a.clone()
	out.Fields = slices.Clone(a.Fields)
	out.Selected = a.Selected || b.Selected
	if out.Levels == nil && !out.Selected {
		out.Levels = b.Levels
	}
	return out
}

// field returns the field that broadcasting puts in place i. It is Unknown in a lost value.
func (v *Value) field(i int) Field {
	if len(v.Fields) == 0 {
		return Field{}
	}
	return v.Fields[i%len(v.Fields)]
}

// combine traces arithmetic on two tensors that depend on the picture.
func combine(op string, a, b *Value) *Value {
	out := wider(a, b)
	for i := range out.Fields {
		out.Fields[i] = combineFields(op, a.field(i), b.field(i))
	}
	return out
}

func combineFields(op string, a, b Field) Field {
	both := merge(a, b)
	switch {
	case op == "Mul" && b.Kind == mask:
		return a
	case op == "Mul" && a.Kind == mask:
		return b
	case op == "Min" || op == "Max":
		return both
	case a.Kind.IsIndex() && b.Kind.IsIndex():
		return Field{Kind: Index}
	case op == "Mul" && a.Kind.IsScore() && b.Kind.IsScore():
		return Field{Kind: max(a.Kind, b.Kind)}
	case !a.OnGrid() && !b.OnGrid() && (a.Kind == Unknown || b.Kind == Unknown):
		return Field{}
	case op == "Add" || op == "Sub":
		reach := apply(op, a.Reach, b.Reach)
		if math.Abs(reach) < 0.05*math.Abs(a.Reach) { // the grid cancels in a size, though not exactly if it was quantised
			reach = 0
		}
		return both.computed(reach)
	case a.OnGrid() || b.OnGrid():
		return both.computed(math.NaN())
	}
	return both.computed(0)
}

func compare(a, b *Value) *Value {
	shape := broadcast(a.Shape, b.Shape)
	if shape == nil {
		shape = a.Shape
	}
	if a.known != nil && b.known != nil {
		return &Value{Shape: shape, known: knownInts(nil)}
	}
	return &Value{Shape: shape, Fields: []Field{{Kind: mask}}}
}

// where traces a choice between two tensors, of which one is usually padding.
func where(condition, a, b *Value) *Value {
	var out *Value
	switch {
	case a.known != nil && b.known != nil && condition.known == nil:
		out = &Value{}
	case a.known != nil: // of two shapes, exporters put the one that was asked for second
		out = b.clone()
	case b.known != nil:
		out = a.clone()
	default:
		out = combine("Max", a, b)
	}
	if shape := broadcast(condition.Shape, out.Shape); shape != nil {
		out.Shape = shape
	}
	return out
}

func (t *tracer) reduce(n *onnx.Node) *Value {
	x := t.in(n, 0)
	axes, ok := t.setting(n, "axes", 1)
	if n.Op == "ArgMax" {
		axes = []int{int(n.Int("axis", 0))}
	}
	if x.known != nil {
		return &Value{known: knownInts(nil)}
	}
	if !ok || len(axes) != 1 || x.backOf(axes[0]) == 0 {
		return &Value{}
	}
	back := x.backOf(axes[0])
	out := x.clone()
	out.resize(back, 1)
	if n.Int("keepdims", 1) == 0 {
		out.dropAxis(back)
	}
	overFields := x.fieldsOn(back) || len(x.Fields) == 1 && x.size(back) == 1
	switch {
	case n.Op == "ArgMax":
		out.Fields = []Field{{Kind: Class}}
	case !overFields:
		return out.lost()
	case n.Op == "ReduceSum" && x.Fields[len(x.Fields)-1].Kind == weighted:
		return t.distances(out)
	case n.Op == "ReduceMax" || n.Op == "ReduceMin":
		out.Fields = folded(x.Fields, 1)
	default:
		out.Fields = []Field{{Kind: Computed}}
	}
	return out
}

// dropAxis removes an axis that is counted from the end.
func (v *Value) dropAxis(back int) {
	if back >= 1 && back <= len(v.Shape) {
		at := len(v.Shape) - back
		v.Shape = slices.Delete(v.Shape, at, at+1)
	}
	if back < v.back {
		v.back--
	}
}
