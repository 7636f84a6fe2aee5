package fuse

import (
	"cmp"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

const floatSize = 4 // bytes

// winogradSaving returns how many multiplications Winograd's method saves for each weight
// of a layer, or 0 where it would not be faster.
func (f *fuser) winogradSaving(l layer) int {
	w := l.window
	inputs, outputs := l.inputs/l.groups, l.outputs/l.groups
	// A small map does not repay fetching many transformed weights. A layer without
	// padding may well be on a patch smaller than a tile.
	repays := l.pixels >= 1024 || l.pixels >= 100 && inputs*outputs <= 96*l.pixels
	padded := w.pads != [4]int{} || w.padding != ""
	quickerInInt16 := f.opts.VNNI && f.suitsInt16(l)
	switch {
	case w.kernel != [2]int{3, 3} || w.dilations != pointwise.dilations || !padded || !repays:
	case l.quantised && (w.strides != [2]int{1, 1} || inputs < 16):
	case l.quantised && f.opts.VNNI && min(inputs, outputs) < 64: // VNNI multiplies so few bytes as fast as we transform them
	case w.strides == [2]int{1, 1} && inputs >= 8:
		return l.pixels * (144 - 36) / 144
	case w.strides == [2]int{2, 2} && min(inputs, outputs) >= 64 && !quickerInInt16:
		return l.pixels * (144 - 81) / 144
	}
	return 0
}

// sumsFitWinograd says whether every sum of a quantised layer is in the range where
// Winograd's method is exact. kernels/byte_transforms.h gives the reason.
func sumsFitWinograd(l layer, weights []int8) bool {
	const limit = 1 << 25
	for filter := range slices.Chunk(weights, len(weights)/l.outputs) {
		highest, lowest := 0, 0
		for _, weight := range filter {
			highest += 255 * max(int(weight), 0)
			lowest += 255 * min(int(weight), 0)
		}
		if highest >= limit || lowest < -limit {
			return false
		}
	}
	return true
}

// winogradLayer reads a Conv, and says whether Winograd's method would speed it up.
func (f *fuser) winogradLayer(n *onnx.Node) (layer, bool) {
	if weights := f.constant(inputAt(n, 1)); weights != nil {
		l, ok := f.readLayer(n, weights.Dims)
		return l, ok && f.winogradSaving(l) > 0
	}
	weights, dims, _ := integers[int8](f, inputAt(n, 1))
	l, ok := f.readLayer(n, dims)
	l.quantised = true
	return l, ok && f.winogradSaving(l) > 0 && sumsFitWinograd(l, weights)
}

// winogradGrowth is how many bytes a layer's weights gain. Each 9 of them become 36, which
// are floats, or int16 in place of int8.
func winogradGrowth(l layer) int {
	filters := l.inputs / l.groups * l.outputs
	if l.quantised {
		return filters * (36*2 - 9)
	}
	return filters * (36 - 9) * floatSize
}

// chooseWinograd picks the layers that use Winograd's method. It makes their weights
// larger, so it is given to those that save most, until the model has grown by half the
// size of its float weights and a fixed allowance.
func (f *fuser) chooseWinograd() {
	const allowance = 16 << 20
	var layers []layer
	room := allowance
	for _, n := range f.index.Nodes {
		if !graph.Is(n, "Conv") {
			continue
		}
		if weights := f.constant(inputAt(n, 1)); weights != nil {
			room += weights.Len() * floatSize / 2
		}
		if l, ok := f.winogradLayer(n); ok {
			layers = append(layers, l)
		}
	}
	slices.SortStableFunc(layers, func(a, b layer) int { return cmp.Compare(f.winogradSaving(b), f.winogradSaving(a)) })
	for _, l := range layers {
		if extra := winogradGrowth(l); extra <= room {
			room -= extra
			f.winograd[l.node] = true
		}
	}
}
