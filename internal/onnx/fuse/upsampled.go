package fuse

import "slices"

// leastUpsampled is how many upsampled channels repay a layer of their own.
const leastUpsampled = 32

// sumUpsampledFirst shortens a 1x1 layer that reads an upsampled map beside a larger one, as
// in a detector's neck. Each upsampled pixel would be multiplied four times, so those channels
// get a layer of their own on the small map, and its sums become the residual in t.
// It returns the layer, input and weights that are left.
func (f *fuser) sumUpsampledFirst(l layer, in view, weights []float32, t *tail) (layer, view, []float32) {
	factor := 1
	for _, p := range in.parts {
		factor = max(factor, p.upsample)
	}
	isSmall := func(p part) bool { return p.upsample == factor }
	isLarge := func(p part) bool { return !isSmall(p) }
	if l.window != pointwise || l.groups > 1 || t.order != "" || !slices.ContainsFunc(in.parts, isLarge) {
		return l, in, weights
	}
	smallLayer, small, smallWeights := l.keepParts(in, weights, isSmall)
	if smallLayer.inputs < leastUpsampled {
		return l, in, weights
	}
	sums := f.convolve(smallLayer, small.withUpsample(1), smallWeights, make([]float32, l.outputs), &tail{})
	t.residual = sums.withUpsample(factor)
	t.order = "before"
	return l.keepParts(in, weights, isLarge)
}

// keepParts narrows a 1x1 layer, its input and its weights to some parts of that input.
func (l layer) keepParts(in view, weights []float32, keep func(part) bool) (layer, view, []float32) {
	var kept []float32
	for filter := range slices.Chunk(weights, l.inputs) {
		for _, p := range in.parts {
			if keep(p) {
				kept = append(kept, filter[:p.count]...)
			}
			filter = filter[p.count:]
		}
	}
	in.parts = slices.DeleteFunc(slices.Clone(in.parts), func(p part) bool { return !keep(p) })
	l.inputs = in.channels()
	return l, in, kept
}

func (v view) withUpsample(factor int) view {
	return v.mapParts(func(p part) part {
		p.upsample = factor
		return p
	})
}
