package graph

import (
	"math"
	"slices"

	"ortrun/internal/onnx"
)

// The rules in this file give the shapes of the operators that only move elements about. Each
// returns nil for a node that is certain to fail, so that no rewrite takes it.

func sameShape(c call) Shape { return c.in(0) }

func firstOutputShape(c call) Shape {
	if c.output > 0 {
		return nil
	}
	return c.in(0)
}

// Differ says whether two sizes are certain to differ.
func Differ(a, b Size) bool { return a != b && a.symbols == "" && b.symbols == "" }

// given returns the sizes that an input lists, with an unknown one for each that a run must tell.
func (c call) given(input int) Shape {
	if sizes := c.sizes(Input(c.Node, input)); sizes != nil && len(c.in(input)) == 1 {
		for axis, size := range sizes {
			if size.symbols != "" && size.mayBeNegative() {
				sizes[axis] = c.unknown(axis)
			}
		}
		return sizes
	}
	if length, fixed := c.in(input).Ints(); fixed && len(length) == 1 {
		return c.unknowns(length[0])
	}
	return nil
}

func givenShape(c call) Shape { return c.given(0) }

func reshapedShape(c call) Shape {
	from, shape := c.in(0), c.given(1)
	for axis, size := range shape {
		switch {
		case !size.Is(0) || c.Int("allowzero", 0) != 0:
		case from == nil:
			shape[axis] = c.unknown(axis)
		case axis >= len(from):
			return nil
		default:
			shape[axis] = from[axis]
		}
	}
	if free := slices.Index(shape, Fixed(-1)); free >= 0 {
		shape[free] = Fixed(1)
		others := shape.Count()
		switch {
		case others.factor <= 0:
			return nil
		case from == nil || !others.FromInputs() && !divides(others, from.Count()):
			shape[free] = c.unknown(free)
		default:
			shape[free] = from.Count().Over(others)
		}
	}
	if from != nil && Differ(from.Count(), shape.Count()) {
		return nil
	}
	return shape
}

func divides(divisor, s Size) bool {
	_, ok := s.Exactly(divisor)
	return ok
}

func flattenedShape(c call) Shape {
	from, axis := c.in(0), int(c.Int("axis", 1))
	if from == nil {
		return c.unknowns(2)
	}
	if axis < 0 {
		axis += len(from)
	}
	if axis < 0 || axis > len(from) {
		return nil
	}
	return Shape{from[:axis].Count(), from[axis:].Count()}
}

func squeezedShape(c call) Shape {
	from := c.in(0)
	list, known := c.list(1, "axes")
	axes, valid := Axes(list, len(from))
	_, fixed := from.Ints()
	if from == nil || !known || !valid || axes == nil && !fixed {
		return nil
	}
	shape := Shape{}
	for axis, size := range from {
		dropped := slices.Contains(axes, axis) || axes == nil && size.Is(1)
		if dropped && Differ(size, Fixed(1)) {
			return nil
		}
		if !dropped {
			shape = append(shape, size)
		}
	}
	return shape
}

func unsqueezedShape(c call) Shape {
	shape := slices.Clone(c.in(0))
	list, known := c.list(1, "axes")
	axes, valid := Axes(list, len(shape)+len(list))
	if shape == nil || !known || !valid {
		return nil
	}
	for _, axis := range slices.Sorted(slices.Values(axes)) {
		shape = slices.Insert(shape, axis, Fixed(1))
	}
	return shape
}

// Order returns the input's axis that each axis of a Transpose's output is, or nil.
func (x *Index) Order(n *onnx.Node) []int { return call{inference: x.inferred(), Node: n}.order() }

func (c call) order() []int {
	rank := len(c.in(0))
	order, _ := c.list(1, "perm")
	if c.Attr("perm") == nil {
		for axis := range rank {
			order = append(order, rank-1-axis)
		}
	}
	if _, valid := Axes(order, len(order)); !valid || order == nil || slices.Min(order) < 0 {
		return nil
	}
	if c.in(0) != nil && len(order) != rank {
		return nil
	}
	return order
}

func transposedShape(c call) (shape Shape) {
	order := c.order()
	if c.in(0) == nil && order != nil {
		return c.unknowns(len(order))
	}
	for _, axis := range order {
		shape = append(shape, c.in(0)[axis])
	}
	return shape
}

func joinedShape(c call) Shape {
	shape := slices.Clone(c.in(0))
	axis, ok := Axis(int(c.Int("axis", math.MaxInt32)), len(shape))
	for i := 1; ok && i < len(c.Inputs); i++ {
		if len(c.in(i)) != len(shape) {
			return nil
		}
		for at, size := range c.in(i) {
			switch {
			case at == axis:
				shape[at] = shape[at].Plus(size)
			case Differ(size, shape[at]):
				return nil
			case size.symbols == "" || !shape[at].FromInputs():
				shape[at] = size
			}
		}
	}
	if !ok {
		return nil
	}
	return shape
}

func gatheredShape(c call) Shape {
	from := c.in(0)
	axis, ok := Axis(int(c.Int("axis", 0)), len(from))
	if !ok || c.in(1) == nil {
		return nil
	}
	return append(append(append(Shape{}, from[:axis]...), c.in(1)...), from[axis+1:]...)
}

// broadcast returns the shape to which these are broadcast. An unknown size that meets a fixed
// one must be 1 or that one, but two unknown sizes may each be the larger.
func (c call) broadcast(shapes ...Shape) Shape {
	shape := Shape{}
	for _, other := range shapes {
		if other == nil {
			return nil
		}
		for len(shape) < len(other) {
			shape = slices.Insert(shape, 0, Fixed(1))
		}
	}
	for _, other := range shapes {
		for i, size := range other {
			axis := len(shape) - len(other) + i
			switch known := shape[axis]; {
			case size == known || size.Is(1):
			case known.Is(1):
				shape[axis] = size
			case Differ(size, known):
				return nil
			case size.symbols == "":
				shape[axis] = size
			case known.symbols != "":
				shape[axis] = c.unknown(axis)
			}
		}
	}
	return shape
}

func broadcastShape(c call) Shape {
	var shapes []Shape
	for i, name := range c.Inputs {
		if name != "" {
			shapes = append(shapes, c.in(i))
		}
	}
	return c.broadcast(shapes...)
}

func expandedShape(c call) Shape {
	if c.sizes(Input(c.Node, 1)) == nil && c.given(1) != nil && c.in(0) != nil {
		return c.unknowns(max(len(c.given(1)), len(c.in(0))))
	}
	return c.broadcast(c.in(0), c.given(1))
}

func tiledShape(c call) Shape {
	shape, repeats := slices.Clone(c.in(0)), c.sizes(Input(c.Node, 1))
	if shape == nil {
		return nil
	}
	if len(repeats) != len(shape) {
		return c.unknowns(len(shape))
	}
	for axis := range shape {
		shape[axis] = shape[axis].Times(repeats[axis])
	}
	return shape
}

func paddedShape(c call) Shape {
	shape := slices.Clone(c.in(0))
	pads, known := c.list(1, "pads")
	switch {
	case shape == nil:
		return nil
	case !known || Input(c.Node, 3) != "":
		return c.unknowns(len(shape))
	case len(pads) != 2*len(shape):
		return nil
	}
	for axis := range shape {
		before, after := pads[axis], pads[len(shape)+axis]
		if min(before, after) < 0 || max(before, after) > maxLength { // each mode crops by rules of its own
			shape[axis] = c.unknown(axis)
		} else {
			shape[axis] = shape[axis].Plus(Fixed(before + after))
		}
	}
	return shape
}

// measured returns the sizes that a Shape node gives.
func (c call) measured() Shape {
	from := c.in(0)
	if from == nil {
		return nil
	}
	first, count := clampedRange(len(from), int(c.Int("start", 0)), int(c.Int("end", maxRank)), 1)
	return from[first:][:count.factor]
}

func shapeShape(c call) Shape {
	if c.in(0) == nil {
		return c.unknowns(1)
	}
	return FixedShape(len(c.measured()))
}

func rangeShape(c call) Shape {
	start, limit, step := c.sizes(c.Inputs[0]), c.sizes(Input(c.Node, 1)), c.sizes(Input(c.Node, 2))
	if start.Equal(FixedShape(0)) && step.Equal(FixedShape(1)) && len(limit) == 1 && !limit[0].mayBeNegative() {
		return limit
	}
	return c.unknowns(1)
}

func nonZeroShape(c call) Shape {
	if len(c.in(0)) == 0 {
		return nil
	}
	return Shape{Fixed(len(c.in(0))), c.unknown(1)}
}
