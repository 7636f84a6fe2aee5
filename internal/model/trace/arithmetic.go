package trace

import (
	"math"
	"slices"
	"strings"

	"ortrun/internal/onnx"
)

// This file traces the operators that change elements.

// functions are the operators of one number whose value the trace can work out.
var functions = map[string]func(float64) float64{
	"Exp": math.Exp, "Log": math.Log, "Sqrt": math.Sqrt, "Abs": math.Abs, "Tanh": math.Tanh,
	"Floor": math.Floor, "Ceil": math.Ceil, "Round": math.RoundToEven, "Cast": math.Trunc,
	"Sigmoid":    func(v float64) float64 { return 1 / (1 + math.Exp(-v)) },
	"Relu":       func(v float64) float64 { return max(v, 0) },
	"Reciprocal": func(v float64) float64 { return 1 / v },
	"Not":        func(v float64) float64 { return truth(v == 0) },
}

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func (c call) unary(op string, x *Tensor) *Tensor {
	width := 0
	if axis, ok := c.axis(-1); ok && strings.HasSuffix(op, "Softmax") {
		width = x.Shape[axis]
	}
	rounds := slices.Contains([]string{"Floor", "Ceil", "Round", "Cast"}, op)
	return c.tensor(x.Shape, func(i int) Term {
		v := x.At(i)
		switch {
		case op == "Neg":
			return v.Times(-1)
		case op == "Exp" && v.Lone() != nil && v.Lone().Op == "LogSoftmax":
			return apply("Softmax", v.Lone().Width, v.Lone().Args...)
		case v.IsNumber() && functions[op] != nil:
			v.Offset = functions[op](v.Offset)
			return v
		case rounds && !v.IsScore(), op == "Relu" && v.Offset != 0: // as a box is rounded, or kept within the picture
			return v
		}
		return apply(op, width, v)
	}).ofWhole(x.whole)
}

func (c call) cast() *Tensor {
	x := c.in(0)
	whole := isWhole(onnx.ElemType(c.Int("to", 0)))
	if whole && !x.whole {
		return c.unary("Cast", x).ofWhole(true)
	}
	out := *x
	return out.ofWhole(whole)
}

// clip limits numbers. Whatever depends on the picture is taken to be within the limits.
func (c call) clip() *Tensor {
	x := c.in(0)
	return c.tensor(x.Shape, func(i int) Term {
		v := x.At(i)
		for input, op := range []string{1: "Max", 2: "Min"} {
			if input > 0 && c.has(input) && v.IsNumber() {
				v.Offset = calculate(op, v.Offset, c.in(input).Number(0))
			}
		}
		return v
	}).ofWhole(x.whole)
}

func calculate(op string, a, b float64) float64 {
	switch op {
	case "Add", "Sum":
		return a + b
	case "Sub":
		return a - b
	case "Mul", "And":
		return a * b
	case "Div":
		return a / b
	case "Mod":
		return a - b*math.Floor(a/b)
	case "Pow":
		return math.Pow(a, b)
	case "Xor":
		return truth(a != b)
	case "Min":
		return min(a, b)
	case "Max", "Or":
		return max(a, b)
	}
	passes := strings.HasPrefix(op, "Greater") && a > b || strings.HasPrefix(op, "Less") && a < b
	return truth(passes || strings.HasSuffix(op, "Equal") && a == b)
}

// combine applies an operator to two terms.
func combine(op string, a, b Term) Term {
	switch {
	case a.IsNumber() && b.IsNumber():
		return Term{Offset: calculate(op, a.Offset, b.Offset)}
	case op == "Add" || op == "Sum":
		return a.Plus(1, b)
	case op == "Sub":
		return a.Plus(-1, b)
	case op == "Div" && b.IsNumber():
		return a.Times(1 / b.Offset)
	case op == "Div" && isSoftmax(a, b):
		return apply("Softmax", b.Lone().Width, a.Lone().Args...)
	case op == "Equal": // as a peak equals the maximum around it
		return Term{Offset: 1}
	case strings.HasPrefix(op, "Greater") && a.IsNumber() != b.IsNumber():
		return Term{Offset: truth(b.IsNumber())}
	case strings.HasPrefix(op, "Less") && a.IsNumber() != b.IsNumber():
		return Term{Offset: truth(a.IsNumber())}
	case a.IsNumber() && slices.Contains([]string{"Mul", "And", "Min", "Max"}, op):
		return combine(op, b, a)
	case b.IsNumber() && (op == "Mul" || op == "And"):
		return a.Times(b.Offset)
	case b.IsNumber() && (op == "Min" || op == "Max"):
		return a
	}
	return apply(op, 0, a, b)
}

// isSoftmax says whether a / b is a softmax that an old exporter has spelled out.
func isSoftmax(a, b Term) bool {
	return a.Lone() != nil && a.Lone().Op == "Exp" && b.Lone() != nil && b.Lone().Op == "ReduceSum"
}

func (c call) binary() *Tensor {
	out := c.in(0)
	for _, next := range c.inputs[1:] {
		out = orLost(c.pair(out, orLost(next)))
	}
	return out
}

func (c call) pair(a, b *Tensor) *Tensor {
	if layer := absorbed(c.op, a, b); layer != nil {
		return layer
	}
	if layer := absorbed(c.op, b, a); layer != nil {
		return layer
	}
	shape := broadcast(a.Shape, b.Shape)
	if shape == nil {
		c.noteMisfit(a, b)
		c.noteMisfit(b, a)
		return nil
	}
	if strings.HasPrefix(c.op, "Greater") || strings.HasPrefix(c.op, "Less") {
		c.noteThreshold(a, b)
	}
	if c.op == "Mul" && a.Varies && b.isScale { // after a DFL, whose weights a trace does not read
		return a
	}
	whole := a.whole && b.whole
	isScale := (a.isScale || b.isScale) && !a.Varies && !b.Varies
	a, b = a.spread(shape), b.spread(shape)
	out := c.tensor(shape, func(i int) Term {
		v := combine(c.op, a.At(i), b.At(i))
		if whole && v.IsNumber() {
			v.Offset = math.Trunc(v.Offset)
		}
		return v
	}).ofWhole(whole)
	if out != nil {
		out.isScale = isScale
	}
	return out
}

// noteMisfit records by how much the first map that is added to a stored grid is too small for it.
func (t *tracer) noteMisfit(x, stored *Tensor) {
	if !x.Varies || stored.Varies || t.Misfit != [2]float64{} {
		return
	}
	var ratios []float64
	for back := 1; back <= min(len(x.Shape), len(stored.Shape)); back++ {
		have, want := x.Shape[len(x.Shape)-back], stored.Shape[len(stored.Shape)-back]
		if have != want && min(have, want) > 1 {
			ratios = append(ratios, float64(want)/float64(have))
		}
	}
	switch len(ratios) {
	case 1:
		t.noteArea(ratios[0])
	case 2:
		t.Misfit = [2]float64(ratios)
	}
}

// noteArea records a misfit of which only the number of cells is known, and so tries a square.
func (t *tracer) noteArea(ratio float64) {
	if side := math.Sqrt(ratio * float64(t.Size.X) * float64(t.Size.Y)); t.Misfit == [2]float64{} && side >= 1 {
		t.Misfit = [2]float64{side / float64(t.Size.X), side / float64(t.Size.Y)}
	}
}

// where takes the side that depends on the picture, since the other is padding.
func (c call) where() *Tensor {
	shape := broadcast(c.in(0).Shape, c.in(1).Shape, c.in(2).Shape)
	condition, a, b := c.in(0).spread(shape), c.in(1).spread(shape), c.in(2).spread(shape)
	byPicture := c.in(0).Varies && c.in(1).Varies != c.in(2).Varies
	return c.tensor(shape, func(i int) Term {
		if byPicture && c.in(1).Varies || !byPicture && condition.Number(i) != 0 {
			return a.At(i)
		}
		return b.At(i)
	}).ofWhole(c.in(1).whole)
}

// normalise traces a BatchNormalization.
func (c call) normalise() *Tensor {
	x := c.in(0)
	if len(x.Shape) < 2 || !c.has(4) {
		return nil
	}
	norm := &Norm{Scale: c.in(1), Mean: c.in(3), Variance: c.in(4)}
	if x.layer != nil {
		x.layer.norms = append(x.layer.norms, norm)
		return x
	}
	inner := product(x.Shape[2:])
	return c.tensor(x.Shape, func(i int) Term {
		channel := i / inner % x.Shape[1]
		gain := norm.gain(channel)
		return Term{Offset: c.in(2).Number(channel) - gain*norm.Mean.Number(channel)}.Plus(gain, x.At(i))
	})
}

func (c call) reduce() *Tensor {
	x, axes := c.in(0), c.setting("axes", 1)
	if strings.HasPrefix(c.op, "Arg") {
		axes = []int{int(c.Int("axis", 0))}
	}
	if axes == nil {
		return nil
	}
	// The axes that are reduced go last.
	var kept, reduced []int
	shape := []int{}
	for axis, size := range x.Shape {
		switch {
		case len(axes) > 0 && !lists(axes, axis, len(x.Shape)):
			kept = append(kept, axis)
			shape = append(shape, size)
		case c.Int("keepdims", 1) != 0:
			shape = append(shape, 1)
			fallthrough
		default:
			reduced = append(reduced, axis)
		}
	}
	sorted := orLost(x.permuted(append(kept, reduced...)...))
	count := x.length / max(product(shape), 1)
	if count == 0 {
		return c.tensor(shape, unknown)
	}
	return c.tensor(shape, func(i int) Term {
		return reduction(c.op, count, func(at int) Term { return sorted.At(i*count + at) })
	}).ofWhole(x.whole || strings.HasPrefix(c.op, "Arg"))
}

// reduction returns what an operator makes of count elements.
func reduction(op string, count int, element func(int) Term) Term {
	last := element(count - 1)
	step := strings.TrimPrefix(strings.Replace(op, "Prod", "Mul", 1), "Reduce")
	switch {
	case op == "ArgMax":
		return Term{Offset: float64(winner(element(0), count))}
	case op == "ArgMin":
		return apply(op, count, last)
	case count == 1:
		return last
	case last.IsNumber() && count <= maxParts && slices.Contains([]string{"Sum", "Mul", "Min", "Max"}, step):
		for at := range count - 1 {
			last = combine(step, last, element(at))
		}
		return last
	case op == "ReduceMax":
		return apply(Best, count, element(winner(element(0), count)))
	case op == "ReduceSum" && len(last.Parts) == 1 && last.Parts[0].Op == "Softmax" && last.Lone() == nil:
		return apply(Bins, count, last)
	}
	return apply(op, count, last)
}
