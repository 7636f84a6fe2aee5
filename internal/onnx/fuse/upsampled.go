package fuse

import (
	"slices"

	"ortrun/internal/onnx/graph"
	"ortrun/internal/onnx/ops"
)

// leastUpsampled is how many upsampled channels repay a layer of their own.
const leastUpsampled = 32

// sumUpsampledFirst shortens a 1x1 layer that reads an upsampled map beside a larger one, as
// in a detector's neck. Each upsampled pixel would be multiplied four times, so those channels
// get a layer of their own on the small map, and its sums become the residual in t.
// It returns the layer and the input that are left.
func (f *fuser) sumUpsampledFirst(l layer, in view, t *tail) (layer, view) {
	factor := 1
	for _, p := range in.parts {
		factor = max(factor, p.upsample)
	}
	isSmall := func(p part) bool { return p.upsample == factor }
	isLarge := func(p part) bool { return !isSmall(p) }
	if l.window != graph.Pointwise || l.groups > 1 || t.residual != ops.NoResidual || !slices.ContainsFunc(in.parts, isLarge) {
		return l, in
	}
	smallLayer, small := f.keepParts(l, in, isSmall)
	if smallLayer.inputs < leastUpsampled {
		return l, in
	}
	sums := f.convolve(smallLayer, small.withUpsample(1), &tail{f: f, scale: t.scale, shift: make([]float32, l.outputs)})
	t.residual, t.operand = ops.AddBefore, sums.withUpsample(factor)
	return f.keepParts(l, in, isLarge)
}

// keepParts narrows a 1x1 layer and its input to some parts of that input.
func (f *fuser) keepParts(l layer, in view, keep func(part) bool) (layer, view) {
	var weights []string
	first := 0
	for _, p := range in.parts {
		if keep(p) {
			weights = append(weights, f.Narrow(l.weights, 1, first, p.count))
		}
		first += p.count
	}
	in.parts = slices.DeleteFunc(slices.Clone(in.parts), func(p part) bool { return !keep(p) })
	l.inputs, l.weights = in.channels(), f.Concat(1, weights...)
	return l, in
}

func (v view) withUpsample(factor int) view {
	return v.mapParts(func(p part) part {
		p.upsample = factor
		return p
	})
}
