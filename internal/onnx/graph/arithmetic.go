package graph

import (
	"math"
	"slices"

	"ortrun/internal/tensor"
)

// computedValues does the arithmetic with which exporters work out a shape or a scale.
func computedValues(c call, in []*tensor.Tensor, shape []int) *tensor.Tensor {
	if slices.Contains(in, nil) {
		return nil
	}
	var sizes []Shape
	var floats [][]float32
	for _, t := range in {
		t = orNil(t.Broadcast(shape...))
		if t == nil {
			return nil
		}
		if integers := c.handles.sizesIn(t); integers != nil {
			sizes = append(sizes, integers)
		} else if t.DType() == tensor.Float32 {
			floats = append(floats, elements[float32](t))
		}
	}
	dtype, _ := c.elem().DType()
	switch {
	case len(floats) == len(in) && dtype == tensor.Float32:
		if results := each(c.Op, floats, floatResult); results != nil {
			return orNil(tensor.From(results, shape...))
		}
	case len(sizes) == len(in):
		results := each(c.Op, sizes, sizeResult)
		if _, fixed := Shape(results).Ints(); fixed {
			return c.handles.tensorOf(results, shape).Cast(dtype)
		} else if results != nil {
			return c.handles.tensorOf(results, shape)
		}
	}
	return nil
}

// each applies an operator at each place of its operands. It returns nil if any result is unknown.
func each[List ~[]T, T any](op string, operands []List, apply func(op string, x []T) (T, bool)) (results []T) {
	arity := 2
	switch op {
	case "Neg", "Sqrt", "Floor", "Ceil":
		arity = 1
	case "Where":
		arity = 3
	}
	if len(operands) != arity {
		return nil
	}
	for i := range operands[0] {
		var x []T
		for _, operand := range operands {
			x = append(x, operand[i])
		}
		result, ok := apply(op, x)
		if !ok {
			return nil
		}
		results = append(results, result)
	}
	return results
}

func floatResult(op string, x []float32) (float32, bool) {
	switch op {
	case "Add":
		return x[0] + x[1], true
	case "Sub":
		return x[0] - x[1], true
	case "Mul":
		return x[0] * x[1], true
	case "Div":
		return x[0] / x[1], true
	case "Neg":
		return -x[0], true
	case "Pow":
		return float32(math.Pow(float64(x[0]), float64(x[1]))), true
	case "Sqrt":
		return float32(math.Sqrt(float64(x[0]))), true
	case "Floor":
		return float32(math.Floor(float64(x[0]))), true
	case "Ceil":
		return float32(math.Ceil(float64(x[0]))), true
	}
	return 0, false
}

func sizeResult(op string, x []Size) (Size, bool) {
	if op == "Where" {
		if x[0].Is(0) {
			return x[2], true
		}
		return x[1], x[0].Is(1)
	}
	// Larger numbers could overflow, in an int32 above all.
	const limit = 1 << 30
	isLarge := func(s Size) bool { return s.factor > limit || s.factor < -limit || len(s.symbols) > maxProduct }
	if slices.ContainsFunc(x, isLarge) {
		return Size{}, false
	}
	a, b := x[0], x[len(x)-1]
	divides := b.factor > 0 && !b.mayBeNegative()
	switch op {
	case "Add":
		return a.Plus(b), true
	case "Sub":
		return a.Minus(b), true
	case "Mul":
		return a.Times(b), !isLarge(a.Times(b))
	case "Neg":
		return a.Times(Fixed(-1)), true
	case "Div":
		if divides {
			return a.Over(b), true
		}
	case "Mod": // its two kinds agree unless a number is negative
		if divides && !a.mayBeNegative() {
			return a.Minus(a.Over(b).Times(b)), true
		}
	case "Equal":
		if a == b {
			return Fixed(1), true
		}
		isNegative := func(s Size) bool { return s.symbols == "" && s.factor < 0 }
		return Fixed(0), Differ(a, b) || isNegative(b) && !a.mayBeNegative() || isNegative(a) && !b.mayBeNegative()
	}
	return Size{}, false
}
