package graph

import (
	"math"
	"slices"

	"ortrun/internal/onnx"
)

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
