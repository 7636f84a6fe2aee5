package tensor

import (
	"cmp"
	"slices"
)

// A loop visits tensors of one shape in step. Up to three take part, and the
// first sets the order, so that it is swept in the order of its memory.
type loop struct {
	axes  []loopAxis // outermost first; at least two
	start offsets
}

// offsets holds a position or a stride, in elements, for each tensor of a loop.
type offsets [3]int

type loopAxis struct {
	n    int
	step offsets
}

func (o offsets) plus(n int, step offsets) offsets {
	return offsets{o[0] + n*step[0], o[1] + n*step[1], o[2] + n*step[2]}
}

// newLoop merges the axes along which all the tensors step as one, so that a
// contiguous tensor of any rank is a single row.
func newLoop(tensors ...*Tensor) loop {
	if tensors[0].Len() == 0 {
		return loop{axes: make([]loopAxis, 2)}
	}
	var l loop
	axes := make([]loopAxis, 0, tensors[0].Rank()+2)
	for i, t := range tensors {
		l.start[i] = t.offset
	}
	for axis, n := range tensors[0].shape {
		a := loopAxis{n: n}
		for i, t := range tensors {
			a.step[i] = t.strides[axis]
		}
		if n != 1 {
			axes = append(axes, a)
		}
	}
	slices.SortStableFunc(axes, func(a, b loopAxis) int { return cmp.Compare(abs(b.step[0]), abs(a.step[0])) })
	l.axes = axes[:0]
	for _, a := range axes {
		last := len(l.axes) - 1
		if last >= 0 && l.axes[last].step == (offsets{}).plus(a.n, a.step) {
			l.axes[last] = loopAxis{l.axes[last].n * a.n, a.step}
		} else {
			l.axes = append(l.axes, a)
		}
	}
	for len(l.axes) < 2 {
		l.axes = slices.Insert(l.axes, 0, loopAxis{n: 1})
	}
	return l
}

// rows calls visit with the start of each run along the innermost axis, which
// it cuts into pieces of at most limit elements.
func (l loop) rows(limit int, visit func(at, step offsets, n int)) {
	row := l.axes[len(l.axes)-1]
	walk(l.axes[:len(l.axes)-1], l.start, func(at offsets) {
		for left := row.n; left > 0; left -= limit {
			visit(at.plus(row.n-left, row.step), row.step, min(left, limit))
		}
	})
}

func walk(axes []loopAxis, at offsets, visit func(at offsets)) {
	if len(axes) == 0 {
		visit(at)
		return
	}
	for i := range axes[0].n {
		walk(axes[1:], at.plus(i, axes[0].step), visit)
	}
}

func abs(n int) int { return max(n, -n) }
