package trace

import (
	"math"
	"slices"
)

// This file traces the operators that make or rearrange elements, and do not change them.

func (c call) shape() *Tensor {
	x := c.in(0)
	if c.op == "Size" {
		return c.list([]int{}, x.length)
	}
	first, count := bounds(len(x.Shape), int(c.Int("start", 0)), int(c.Int("end", maxRank)), 1)
	return c.list([]int{count}, x.Shape[first:first+count]...)
}

func (c call) sequence() *Tensor {
	start, delta := c.in(0).Number(0), c.in(2).Number(0)
	count := math.Ceil((c.in(1).Number(0) - start) / delta)
	if !(count < maxElements) {
		return nil
	}
	element := func(i int) Term { return Term{Offset: start + float64(i)*delta} }
	return c.tensor([]int{int(max(count, 0))}, element).ofWhole(c.in(0).whole)
}

func (c call) filled() *Tensor {
	fill := c.list([]int{}, 0).ofWhole(false)
	if value := c.Attr("value"); value != nil && value.Tensor != nil {
		fill = c.stored(value.Tensor)
	}
	return c.tensor(c.in(0).ints(), func(int) Term { return fill.At(0) }).ofWhole(fill.whole)
}

// reshaped returns the same elements in another shape, or nil if they do not fill it.
func (x *Tensor) reshaped(shape []int) *Tensor {
	if product(shape) != x.length {
		return nil
	}
	return x.tracer.tensor(shape, x.At).ofWhole(x.whole)
}

func (c call) reshape() *Tensor {
	x, shape := c.in(0), c.setting("shape", 1)
	for axis, size := range shape {
		if size == 0 && axis < len(x.Shape) && c.Int("allowzero", 0) == 0 {
			shape[axis] = x.Shape[axis]
		}
	}
	if x.Lost() {
		return c.tensor(shape, unknown)
	}
	if free := slices.Index(shape, -1); free >= 0 {
		shape[free] = 1
		shape[free] = x.length / max(product(shape), 1)
	} else if x.Varies && !x.Chosen && x.length > 0 && shape != nil && product(shape) != x.length {
		c.noteArea(float64(product(shape)) / float64(x.length))
	}
	return x.reshaped(shape)
}

func (c call) flatten() *Tensor {
	x := c.in(0)
	axis, _ := c.axis(1)
	if axis < 0 || axis > len(x.Shape) {
		return nil
	}
	return x.reshaped([]int{product(x.Shape[:axis]), product(x.Shape[axis:])})
}

// lists says whether an axis is among some that may be counted from the end.
func lists(axes []int, axis, rank int) bool {
	return slices.Contains(axes, axis) || slices.Contains(axes, axis-rank)
}

func (c call) squeeze() *Tensor {
	x, axes := c.in(0), c.setting("axes", 1)
	shape := []int{}
	for axis, size := range x.Shape {
		dropped := lists(axes, axis, len(x.Shape)) || len(axes) == 0 && size == 1
		if !dropped {
			shape = append(shape, size)
		}
	}
	return x.reshaped(shape)
}

func (c call) unsqueeze() *Tensor {
	x, axes := c.in(0), c.setting("axes", 1)
	rank := len(x.Shape) + len(axes)
	if rank > maxRank {
		return nil
	}
	shape := slices.Clone(x.Shape)
	for axis := range rank {
		if lists(axes, axis, rank) && axis <= len(shape) {
			shape = slices.Insert(shape, axis, 1)
		}
	}
	return x.reshaped(shape)
}

func (c call) transpose() *Tensor {
	x, order := c.in(0), c.attribute("perm")
	if len(order) == 0 {
		for axis := range slices.Backward(x.Shape) {
			order = append(order, axis)
		}
	}
	out := x.permuted(order...)
	if out != nil {
		out.layer = x.layer // converters from TensorFlow put a Transpose between a layer and its bias
		out.Varies, out.learned = x.Varies, x.learned
	}
	return out
}

func (x *Tensor) permuted(order ...int) *Tensor {
	if x == nil || len(order) != len(x.Shape) {
		return nil
	}
	shape, steps, own := []int{}, []int{}, stepsOf(x.Shape)
	for _, axis := range order {
		if axis < 0 || axis >= len(x.Shape) {
			return nil
		}
		shape = append(shape, x.Shape[axis])
		steps = append(steps, own[axis])
	}
	return x.strided(shape, steps, 0)
}

// broadcast returns the shape that holds all of these, or nil if there is none.
func broadcast(shapes ...[]int) []int {
	all := []int{}
	for _, shape := range shapes {
		if shape == nil {
			return nil
		}
		for len(all) < len(shape) {
			all = slices.Insert(all, 0, 1)
		}
		for i, size := range shape {
			switch have := &all[len(all)-len(shape)+i]; {
			case *have == 1:
				*have = size
			case size != 1 && size != *have:
				return nil
			}
		}
	}
	return all
}

// spread returns x broadcast to a shape that holds it.
func (x *Tensor) spread(shape []int) *Tensor {
	if x.Lost() || shape == nil || slices.Equal(x.Shape, shape) {
		return x
	}
	steps := append(make([]int, len(shape)-len(x.Shape)), stepsOf(x.Shape)...)
	for axis, size := range x.Shape {
		if size == 1 {
			steps[len(shape)-len(x.Shape)+axis] = 0
		}
	}
	return orLost(x.strided(shape, steps, 0))
}

func (c call) expand() *Tensor {
	shape := broadcast(c.in(0).Shape, c.in(1).ints())
	return c.tensor(shape, c.in(0).spread(shape).At).ofWhole(c.in(0).whole)
}

// mapped returns a view of the same rank, in which source gives the index along each axis of x.
func (x *Tensor) mapped(shape []int, source func(axis, at int) int) *Tensor {
	steps := stepsOf(x.Shape)
	return x.view(shape, func(i int) int {
		from := 0
		for axis, size := range slices.Backward(shape) {
			at := source(axis, i%size)
			if at < 0 || at >= x.Shape[axis] {
				return -1
			}
			from += at * steps[axis]
			i /= size
		}
		return from
	})
}

func (c call) tile() *Tensor {
	x, shape := c.in(0), c.in(1).ints()
	if len(shape) != len(x.Shape) {
		return nil
	}
	for axis, times := range shape {
		shape[axis] = product([]int{x.Shape[axis], times})
	}
	return x.mapped(shape, func(axis, at int) int { return at % x.Shape[axis] })
}

// pad leaves the padding itself unknown.
func (c call) pad() *Tensor {
	x, given, axes := c.in(0), c.setting("pads", 1), c.setting("axes", 3)
	rank := len(x.Shape)
	if len(axes) == 0 {
		axes = firstAxes(rank)
	}
	if len(given) != 2*len(axes) {
		return nil
	}
	shape, before := slices.Clone(x.Shape), make([]int, rank)
	for i, axis := range axes {
		axis, ok := axisOf(axis, rank)
		if !ok {
			return nil
		}
		before[axis] = given[i]
		shape[axis] += given[i] + given[len(axes)+i]
	}
	if x.Varies && !x.learned && !c.ChannelsLast && rank >= 3 && x.length > 0 {
		c.Padded[0] *= float64(shape[rank-1]) / float64(x.Shape[rank-1])
		c.Padded[1] *= float64(shape[rank-2]) / float64(x.Shape[rank-2])
		const widestStem = 3 // a convolution's own padding moves nothing
		if left, top := before[rank-1], before[rank-2]; max(left, top) > widestStem {
			c.Shift = [2]float64{float64(left), float64(top)}
		}
	}
	return x.mapped(shape, func(axis, at int) int { return at - before[axis] })
}

func firstAxes(count int) []int {
	axes := make([]int, count)
	for i := range axes {
		axes[i] = i
	}
	return axes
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
		return first, max((clamp(end, 0, size)-first+step-1)/step, 0)
	case step < 0 && size > 0:
		first = clamp(start, 0, size-1)
		return first, max((first-clamp(end, -1, size-1)-step-1)/-step, 0)
	}
	return 0, 0
}

// cut returns a slice along one axis.
func (x *Tensor) cut(axis, start, end, step int) *Tensor {
	axis, ok := axisOf(axis, len(x.Shape))
	if !ok {
		return &Tensor{}
	}
	first, count := bounds(x.Shape[axis], start, end, step)
	steps := stepsOf(x.Shape)
	return orLost(x.strided(with(x.Shape, axis, count), with(steps, axis, steps[axis]*step), first*steps[axis]))
}

func (c call) slice() *Tensor {
	x := c.in(0)
	starts, ends, axes, steps := c.setting("starts", 1), c.setting("ends", 2), c.setting("axes", 3), c.setting("steps", 4)
	if starts == nil || axes == nil || steps == nil || len(starts) > maxRank {
		return nil
	}
	if len(axes) == 0 {
		axes = firstAxes(len(starts))
	}
	if len(steps) == 0 {
		steps = slices.Repeat([]int{1}, len(starts))
	}
	if len(ends) != len(starts) || len(axes) != len(starts) || len(steps) != len(starts) {
		return nil
	}
	for i, axis := range axes {
		x = x.cut(axis, starts[i], ends[i], steps[i])
	}
	return x
}

func (c call) split() (parts []*Tensor) {
	x, widths := c.in(0), c.setting("split", 1)
	axis, ok := c.axis(0)
	count := len(c.Outputs)
	if !ok || widths == nil || count == 0 {
		return nil
	}
	if len(widths) == 0 {
		widths = slices.Repeat([]int{(x.Shape[axis] + count - 1) / count}, count)
	}
	start := 0
	for _, width := range widths[:min(len(widths), count)] {
		parts = append(parts, x.cut(axis, start, start+width, 1))
		start += width
	}
	return parts
}

func (c call) concat() *Tensor {
	first := c.in(0)
	axis, ok := c.axis(0)
	if !ok {
		return nil
	}
	across := with(first.Shape, axis, 0)
	var ends []int
	total := 0
	for _, piece := range c.inputs {
		if piece == nil || len(piece.Shape) != len(across) || !slices.Equal(with(piece.Shape, axis, 0), across) {
			return nil
		}
		total += piece.Shape[axis]
		ends = append(ends, total)
	}
	inner := product(first.Shape[axis+1:])
	return c.tensor(with(across, axis, total), func(i int) Term {
		outer, at := i/inner/total, i/inner%total
		which, _ := slices.BinarySearch(ends, at+1)
		piece := c.inputs[which]
		size := piece.Shape[axis]
		return piece.At((outer*size+at-(ends[which]-size))*inner + i%inner)
	}).ofWhole(first.whole)
}

// shuffle moves blocks of pixels between the channels and the map.
func (c call) shuffle() *Tensor {
	x, block := c.in(0), int(c.Int("blocksize", 0))
	if len(x.Shape) != 4 || block < 1 || block > maxList {
		return nil
	}
	n, channels, height, width := x.Shape[0], x.Shape[1], x.Shape[2], x.Shape[3]
	fewer := channels / (block * block)
	shape := []int{n, fewer, height * block, width * block}
	switch {
	case c.op == "SpaceToDepth":
		shape = []int{n, channels * block * block, height / block, width / block}
		x = x.reshaped([]int{n, channels, height / block, block, width / block, block}).permuted(0, 3, 5, 1, 2, 4)
	case c.text("mode") == "CRD":
		x = x.reshaped([]int{n, fewer, block, block, height, width}).permuted(0, 1, 4, 2, 5, 3)
	default:
		x = x.reshaped([]int{n, block, block, fewer, height, width}).permuted(0, 3, 4, 1, 5, 2)
	}
	if x == nil {
		return nil
	}
	return x.reshaped(shape)
}
