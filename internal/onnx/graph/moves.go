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

// A Cut is a range of places along one axis.
type Cut struct {
	Axis        int
	First, Step int
	Count       Size
}

// Cuts returns the ranges that an output of a Slice or a Split keeps, or that a Gather of one
// place does. It returns false for any other node, and for ranges that start where a run says.
func (x *Index) Cuts(n *onnx.Node, output int) (cuts []Cut, ok bool) {
	if !Checked(n) || x.Shape(n.Outputs[output]) == nil {
		return nil, false
	}
	cuts, ok = call{x.inferred(), n, output}.cuts()
	return cuts, ok && !slices.ContainsFunc(cuts, func(c Cut) bool { return c.First == unknownPlace })
}

const unknownPlace = -1

func (c call) cuts() ([]Cut, bool) {
	if c.in(0) == nil {
		return nil, false
	}
	switch c.Op {
	case "Slice":
		return c.sliceCuts()
	case "Split":
		return c.splitCuts()
	case "Gather":
		axis, ok := Axis(int(c.Int("axis", 0)), len(c.in(0)))
		places, _ := c.list(1, "")
		if !ok || len(places) != 1 || len(c.in(1)) > 1 {
			return nil, false
		}
		length := c.in(0)[axis]
		if places[0] < 0 && length.symbols == "" {
			places[0] += length.factor
		}
		inside := places[0] >= 0 && !length.Minus(Fixed(places[0]+1)).mayBeNegative()
		return []Cut{{axis, places[0], 1, Fixed(1)}}, inside
	}
	return nil, false
}

func (c call) sliceCuts() (cuts []Cut, ok bool) {
	from := c.in(0)
	starts, ends := c.sizes(Input(c.Node, 1)), c.sizes(Input(c.Node, 2))
	if len(c.Inputs) == 1 {
		first, _ := c.list(1, "starts")
		last, _ := c.list(2, "ends")
		starts, ends = FixedShape(first...), FixedShape(last...)
	} else if len(c.in(1)) != 1 || len(c.in(2)) != 1 {
		return nil, false
	}
	count := len(starts)
	if starts == nil {
		count, _ = c.in(1)[0].Int()
	}
	list, hasAxes := c.list(3, "axes")
	steps, hasSteps := c.list(4, "")
	for i := range min(count, maxRank) {
		if len(list) == i && Input(c.Node, 3) == "" && c.Attr("axes") == nil {
			list = append(list, i)
		}
		if Input(c.Node, 4) == "" {
			steps = append(steps, 1)
		}
	}
	axes, valid := Axes(list, len(from))
	if !hasAxes || !hasSteps || !valid || len(axes) != count || len(steps) != count || slices.Contains(steps, 0) {
		return nil, false
	}
	for i, axis := range axes {
		cut := Cut{axis, unknownPlace, steps[i], c.unknown(axis)}
		if len(starts) == count && len(ends) == count {
			cut.place(from[axis], starts[i], ends[i])
		}
		cuts = append(cuts, cut)
	}
	return cuts, true
}

// place works out the range from start to end, where that can be done before a run.
func (cut *Cut) place(length, start, end Size) {
	first, fixed := start.Int()
	if sizes, allFixed := (Shape{length, start, end}).Ints(); allFixed {
		cut.First, cut.Count = clampedRange(sizes[0], sizes[1], sizes[2], cut.Step)
		return
	}
	switch last, endIsFixed := end.Int(); {
	case endIsFixed && last >= math.MaxInt32:
		end = length
	case endIsFixed && last < 0 && last > -maxLength:
		end = length.Plus(end)
	}
	if !fixed || first < 0 || first > maxLength || cut.Step != 1 || end.factor < 0 {
		return
	}
	if count := end.Minus(start); !count.mayBeNegative() && !length.Minus(end).mayBeNegative() {
		cut.First, cut.Count = first, count
	}
}

func clampedRange(length, start, end, step int) (first int, count Size) {
	low, high := 0, length
	if step < 0 {
		low, high = -1, length-1
		if end == math.MaxInt32 || end == math.MaxInt64 { // ONNX Runtime reads these as "to the end" in either direction
			end = math.MinInt32
		}
	}
	clamp := func(place, low int) int {
		if place < 0 {
			place += length
		}
		return max(min(place, high), low)
	}
	first, end = clamp(start, 0), clamp(end, low)
	step = max(min(step, maxLength), -maxLength)
	return first, Fixed(min(max(int(math.Ceil(float64(end-first)/float64(step))), 0), length))
}

func (c call) splitCuts() ([]Cut, bool) {
	axis, ok := Axis(int(c.Int("axis", 0)), len(c.in(0)))
	if !ok {
		return nil, false
	}
	length, fixed := c.in(0)[axis].Int()
	sizes, known := c.list(1, "split")
	if !fixed || !known {
		return []Cut{{axis, unknownPlace, 1, c.unknown(axis)}}, true
	}
	parts := len(c.Outputs)
	if sizes == nil {
		sizes = slices.Repeat([]int{(length + parts - 1) / parts}, parts)
		if c.Int("num_outputs", 0) == int64(parts) { // which lets the last part be shorter
			sizes[parts-1] = length - (parts-1)*sizes[0]
		}
	}
	first, sum := 0, 0
	for i, size := range sizes {
		if size < 1 || size > length {
			return nil, false
		}
		if i == c.output {
			first = sum
		}
		sum += size
	}
	if sum != length || len(sizes) != parts {
		return nil, false
	}
	return []Cut{{axis, first, 1, Fixed(sizes[c.output])}}, true
}

func cutShape(c call) Shape {
	cuts, ok := c.cuts()
	if !ok {
		return nil
	}
	shape := slices.Clone(c.in(0))
	for _, cut := range cuts {
		shape[cut.Axis] = cut.Count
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
