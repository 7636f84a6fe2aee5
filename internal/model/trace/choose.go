package trace

import (
	"cmp"
	"slices"
	"sort"
)

// This file traces the operators that choose elements by value, or fetch them by index.

// chosenRows is how many rows pass a threshold or an NMS in a trace.
const chosenRows = 24

// Scatter returns the i-th index of an order of 0..n-1 in which neighbours lie far apart.
func Scatter(i, n int) int {
	step := min(n*618/1000+1, 1<<22-3)
	for gcd(step, n) != 1 {
		step++
	}
	return (i + 1) % n * step % n
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// winner makes up which of n elements is the largest, given the first of them. It goes
// by the cell alone, so that an ArgMax and a ReduceMax agree, before a sigmoid or after it.
func winner(first Term, n int) int {
	cell := first.Source().Cell
	seed := 7*cell.X + 13*cell.Y
	if !first.IsNumber() && first.Parts[0].Factor < 0 { // then another is the largest
		seed++
	}
	return Scatter(seed, n)
}

func (x *Tensor) asChosen() *Tensor {
	if x != nil {
		x.Varies, x.Chosen = true, true
	}
	return x
}

func (c call) topK() []*Tensor {
	x, k := c.in(0), int(c.Int("k", -1))
	if counts := c.in(1).ints(); len(counts) == 1 {
		k = counts[0]
	}
	axis, ok := c.axis(-1)
	if !ok || k < 0 || k > x.Shape[axis] {
		return nil
	}
	size, inner := x.Shape[axis], product(x.Shape[axis+1:])
	first := func(i int) int { return i/inner/k*size*inner + i%inner }
	index := func(i int) int {
		if k == 1 {
			return winner(x.At(first(i)), size)
		}
		return Scatter(i/inner%k, size)
	}
	shape := with(x.Shape, axis, k)
	values := x.view(shape, func(i int) int { return first(i) + index(i)*inner })
	indices := c.tensor(shape, func(i int) Term { return Term{Offset: float64(index(i))} }).ofWhole(true)
	if k == 1 && values != nil { // it is a ReduceMax and an ArgMax in one
		return []*Tensor{c.tensor(shape, func(i int) Term { return apply(Best, size, values.At(i)) }), indices}
	}
	return []*Tensor{values.asChosen(), indices.asChosen()}
}

// passing returns the places at which a condition holds. If that depends on the
// picture, they are a few that are made up.
func passing(condition *Tensor) (places []int, ok bool) {
	holds := func(i int) bool { return condition.Number(i) != 0 }
	if !condition.Varies {
		for i := range min(condition.length, maxList) {
			if holds(i) {
				places = append(places, i)
			}
		}
		return places, condition.length <= maxList
	}
	for i := range min(condition.length, chosenRows) {
		places = append(places, Scatter(i, condition.length))
	}
	slices.Sort(places)
	if slices.ContainsFunc(places, holds) {
		places = slices.DeleteFunc(places, func(i int) bool { return !holds(i) })
	}
	return places, true
}

func (c call) nonZero() *Tensor {
	x := c.in(0)
	places, ok := passing(x)
	if !ok {
		return nil
	}
	steps := stepsOf(x.Shape)
	indices := c.tensor([]int{len(x.Shape), len(places)}, func(i int) Term {
		axis := i / len(places)
		return Term{Offset: float64(places[i%len(places)] / steps[axis] % x.Shape[axis])}
	}).ofWhole(true)
	if x.Varies {
		return indices.asChosen()
	}
	return indices
}

func (c call) compress() *Tensor {
	x := c.in(0)
	if c.Attr("axis") == nil {
		x = x.reshaped([]int{x.length})
	}
	places, ok := passing(c.in(1))
	axis, exists := axisOf(int(c.Int("axis", 0)), len(x.Shape))
	if !ok || !exists {
		return nil
	}
	return x.gathered(axis, c.list([]int{len(places)}, places...)).asChosen()
}

// suppress gives rows of an image, a class and a box's index.
func (c call) suppress() *Tensor {
	scores := c.in(1)
	if len(scores.Shape) != 3 {
		return nil
	}
	c.noteThreshold(scores, c.in(4))
	classes, boxes := scores.Shape[1], scores.Shape[2]
	rows := min(chosenRows, boxes, scores.length)
	if most := c.in(2).ints(); len(most) == 1 && most[0] > 0 {
		rows = min(rows, min(most[0], chosenRows)*classes)
	}
	indices := c.tensor([]int{rows, 3}, func(i int) Term {
		switch i % 3 {
		case 0:
			return Term{IsImage: true}
		case 1:
			return Term{Offset: float64(Scatter(i/3, classes))}
		}
		return Term{Offset: float64(Scatter(i/3, boxes))}
	}).ofWhole(true).asChosen()
	indices.Suppressed = true
	return indices
}

// noteThreshold records a constant with which scores are compared.
func (t *tracer) noteThreshold(scores, threshold *Tensor) {
	if threshold.length != 1 || threshold.Varies || !scores.learned {
		return
	}
	if floor := threshold.Number(0); floor < 1 && scores.At(0).IsScore() {
		t.Floor = max(t.Floor, floor)
	}
}

func (c call) gather() *Tensor {
	axis, ok := c.axis(0)
	if !ok || !c.has(1) {
		return nil
	}
	return c.in(0).gathered(axis, c.in(1))
}

func (x *Tensor) gathered(axis int, indices *Tensor) *Tensor {
	size, inner := x.Shape[axis], product(x.Shape[axis+1:])
	shape := append([]int{}, slices.Concat(x.Shape[:axis], indices.Shape, x.Shape[axis+1:])...)
	return x.view(shape, func(i int) int {
		at := indices.index(i/inner%indices.length, size)
		if at < 0 {
			return at
		}
		return (i/inner/indices.length*size+at)*inner + i%inner
	})
}

func (c call) gatherElements() *Tensor {
	x, indices := c.in(0), c.in(1)
	axis, ok := c.axis(0)
	if !ok || len(indices.Shape) != len(x.Shape) {
		return nil
	}
	steps := stepsOf(x.Shape)
	return x.view(indices.Shape, func(i int) int {
		at := indices.index(i, x.Shape[axis])
		if at < 0 {
			return at
		}
		from := at * steps[axis]
		for other, size := range slices.Backward(indices.Shape) {
			if other != axis {
				from += i % size * steps[other]
			}
			i /= size
		}
		return from
	})
}

// block returns which of the blocks of a shape one row of indices names, or -1.
func block(indices *Tensor, row int, shape []int) int {
	at := 0
	for axis, size := range shape {
		index := indices.index(row*len(shape)+axis, size)
		if index < 0 {
			return -1
		}
		at = at*size + index
	}
	return at
}

func (c call) gatherND() *Tensor {
	x, indices, batchAxes := c.in(0), c.in(1), int(c.Int("batch_dims", 0))
	last := len(indices.Shape) - 1
	if batchAxes < 0 || batchAxes > last || batchAxes+indices.Shape[last] > len(x.Shape) {
		return nil
	}
	used := batchAxes + indices.Shape[last]
	indexed, inner := x.Shape[batchAxes:used], product(x.Shape[used:])
	rowsOfBatch := product(indices.Shape[batchAxes:last])
	return x.view(append([]int{}, slices.Concat(indices.Shape[:last], x.Shape[used:])...), func(i int) int {
		at := block(indices, i/inner, indexed)
		if at < 0 {
			return at
		}
		return (i/inner/rowsOfBatch*product(indexed)+at)*inner + i%inner
	})
}

// scatterND traces an assignment, as in y[..., 0:2] = centres. The indices of such a
// slice ascend, so a long list of them is searched by halves.
func (c call) scatterND() *Tensor {
	x, indices, updates := c.in(0), c.in(1), c.in(2)
	last := len(indices.Shape) - 1
	if last < 0 || indices.Shape[last] > len(x.Shape) || cmp.Or(c.text("reduction"), "none") != "none" {
		return nil
	}
	indexed := x.Shape[:indices.Shape[last]]
	rows, inner := product(indices.Shape[:last]), product(x.Shape[len(indexed):])
	target := func(row int) int { return block(indices, row, indexed) }
	const short = 64
	ascends := func() bool {
		return target(0) < target(1) && target(1) < target(rows/2) && target(rows/2) < target(rows-1)
	}
	return c.tensor(x.Shape, func(i int) Term {
		row := 0
		switch {
		case rows <= short:
			for row < rows && target(row) != i/inner {
				row++
			}
		case ascends():
			row = sort.Search(rows, func(row int) bool { return target(row) >= i/inner })
		default:
			return unknown(i)
		}
		if row < rows && target(row) == i/inner {
			return updates.At(row*inner + i%inner)
		}
		return x.At(i)
	}).ofWhole(x.whole)
}
