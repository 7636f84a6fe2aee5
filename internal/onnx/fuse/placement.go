package fuse

import (
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// A placement says where each element of a value lies in the memory of an earlier one, its base.
// It is what NumPy calls a view, but one axis may be made of several factors with strides of their
// own. So a Reshape, a Transpose or a Slice only edits it. Take a base of [tokens, 768], which is
// reshaped to [tokens, 12, 64] and transposed to [12, tokens, 64]. The strides are 64, 768 and 1.
type placement struct {
	base  string     // an original value, or else a tensor of ours
	held  bool       // the base is a view's tensor, with its channels last
	count graph.Size // of the base's elements
	first graph.Size
	axes  [][]factor // each with its slowest factor first, and none of size 1
	scale float32    // by which each element has been multiplied
}

type factor struct{ size, stride graph.Size }

var (
	zero = graph.Fixed(0)
	one  = graph.Fixed(1)
)

// inOrder is the placement of a value that is its own base.
func inOrder(base string, shape graph.Shape) placement {
	p := placement{base: base, count: one, first: zero, axes: make([][]factor, len(shape)), scale: 1}
	for axis, size := range slices.Backward(shape) {
		p.axes[axis] = joined([]factor{{size, p.count}})
		p.count = p.count.Times(size)
	}
	return p
}

// joined returns as few factors as give the same places in the same order.
func joined(axes ...[]factor) (factors []factor) {
	for _, next := range slices.Concat(axes...) {
		switch last := len(factors) - 1; {
		case next.size.Is(1):
		case last >= 0 && factors[last].stride == next.size.Times(next.stride):
			factors[last] = factor{factors[last].size.Times(next.size), next.stride}
		default:
			factors = append(factors, next)
		}
	}
	return factors
}

// take parts the slowest places from a list of factors, and says whether they can be proved to be so many.
func take(factors []factor, size graph.Size) (taken, left []factor, ok bool) {
	for !size.Is(1) {
		if len(factors) == 0 {
			return nil, nil, false
		}
		next := factors[0]
		if rest, ok := size.Exactly(next.size); ok {
			taken, factors, size = append(taken, next), factors[1:], rest
			continue
		}
		inner, ok := next.size.Exactly(size)
		taken = append(taken, factor{size, next.stride.Times(inner)})
		return taken, append([]factor{{inner, next.stride}}, factors[1:]...), ok
	}
	return taken, factors, true
}

func (p placement) reshaped(shape graph.Shape) (_ placement, ok bool) {
	left := joined(p.axes...)
	p.axes = make([][]factor, len(shape))
	for axis, size := range shape {
		p.axes[axis], left, ok = take(left, size)
		if !ok {
			return p, false
		}
	}
	return p, len(left) == 0
}

func (p placement) permuted(order ...int) placement {
	from := p.axes
	p.axes = nil
	for _, axis := range order {
		p.axes = append(p.axes, from[axis])
	}
	return p
}

// stride returns the step along an axis, if it has only one.
func (p placement) stride(axis int) (graph.Size, bool) {
	factors := joined(p.axes[axis])
	if len(factors) == 0 {
		return zero, true
	}
	return factors[0].stride, len(factors) == 1
}

func (p placement) cut(c graph.Cut) (placement, bool) {
	stride, ok := p.stride(c.Axis)
	p.first = p.first.Plus(stride.Times(graph.Fixed(c.First)))
	p.axes = slices.Clone(p.axes)
	p.axes[c.Axis] = joined([]factor{{c.Count, stride.Times(graph.Fixed(c.Step))}})
	return p, ok && c.Step > 0 && c.Step <= graph.MaxWindow
}

// isWhole says whether the value is all of its base, in the same order.
func (p placement) isWhole() bool {
	return p.scale == 1 && p.first.Is(0) && slices.Equal(joined(p.axes...), joined([]factor{{p.count, one}}))
}

// placementOf returns where a value lies. It fails if its shape is unknown or empty.
func (f *fuser) placementOf(value string) (placement, bool) {
	if p, ok := f.placements[value]; ok {
		return p, true
	}
	shape := f.Index.Shape(value)
	if shape == nil || shape.Count().Is(0) {
		return placement{}, false
	}
	if v, held := f.views[value]; held && len(shape) == 4 {
		last := channelsLast(shape)
		p := inOrder(value, last).permuted(0, 3, 1, 2)
		p.held = true
		return p, last[3].Is(v.channels())
	}
	return inOrder(value, shape), true
}

// memory returns the tensor in which a placement lies.
func (f *fuser) memory(p placement) string {
	if p.held {
		return f.tensor(f.views[p.base])
	}
	return p.base
}

// notePlacements records where the outputs of n lie, if it only moves elements about or scales them.
func (f *fuser) notePlacements(n *onnx.Node) {
	for i, name := range n.Outputs {
		if shape := f.Index.Shape(name); shape != nil && !shape.Count().Is(0) {
			if p, ok := f.placeOutput(n, i, shape); ok {
				f.placements[name] = p
			}
		}
	}
}

func (f *fuser) placeOutput(n *onnx.Node, output int, shape graph.Shape) (placement, bool) {
	if source, by, ok := f.scaling(n); ok {
		p, placed := f.placementOf(source)
		p.scale *= by
		return p, placed && !f.holds(source) // a map's elementwise nodes give a map
	}
	p, ok := f.placementOf(n.Inputs[0])
	switch {
	case !ok:
		return p, false
	case graph.IsReshape(n):
		return p.reshaped(shape)
	case n.Op == "Transpose":
		return p.permuted(f.Index.Order(n)...), true
	}
	cuts, ok := f.Index.Cuts(n, output)
	for i := 0; ok && i < len(cuts); i++ {
		p, ok = p.cut(cuts[i])
	}
	if !ok {
		return p, false
	}
	return p.reshaped(shape) // a Gather drops its axis
}

// scaling reads a node that multiplies a value by one number.
func (f *fuser) scaling(n *onnx.Node) (source string, by float32, ok bool) {
	if !graph.Is(n, "Mul", "Div") || len(n.Inputs) != 2 {
		return "", 0, false
	}
	for _, source := range n.Inputs {
		if by, ok := f.scalar(other(n, n.Op, source), len(f.Index.Shape(source))); ok && by != 0 {
			if n.Op == "Div" {
				by = 1 / by
			}
			return source, by, true
		}
	}
	return "", 0, false
}

// reshapeInPlace replaces a node whose output is already in memory, by a Reshape that copies nothing.
func (f *fuser) reshapeInPlace(n *onnx.Node) bool {
	p, ok := f.placements[n.Outputs[0]]
	if !ok || len(n.Outputs) != 1 || !p.isWhole() || p.base == n.Inputs[0] && !p.held && graph.IsReshape(n) {
		return false
	}
	f.Reshape(f.memory(p), f.Index.Shape(n.Outputs[0]))
	f.name(n.Outputs[0])
	return true
}
