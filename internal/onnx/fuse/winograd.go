package fuse

import (
	"cmp"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/onnx/ops"
)

// winogradSaving returns how many multiplications Winograd's method saves for each weight
// of a layer, or 0 where it would not be faster.
func (f *fuser) winogradSaving(l layer) int {
	w := l.window
	inputs, outputs := l.inputs/l.groups, l.outputs/l.groups
	// A small map does not repay fetching many transformed weights. A layer without
	// padding may well be on a patch smaller than a tile.
	repays := l.pixels >= 1024 || l.pixels >= 100 && inputs*outputs <= 96*l.pixels
	padded := w.Pads != [4]int{} || w.Same != ""
	direct := f.directArithmetic(l)
	switch {
	case w.Kernel != [2]int{3, 3} || w.Dilations != graph.Pointwise.Dilations || !padded || !repays:
	case w.Strides == [2]int{2, 2} && direct == ops.Float32 && min(inputs, outputs) >= 64:
		return l.pixels * (144 - 81) / 144
	case w.Strides == [2]int{1, 1} && min(inputs, outputs) >= f.leastWinogradChannels(direct) && inputs >= 8:
		return l.pixels * (144 - 36) / 144
	}
	return 0
}

// leastWinogradChannels is the width from which the transforms cost less than they save over a direct product.
func (f *fuser) leastWinogradChannels(direct ops.Arithmetic) int {
	switch {
	case direct == ops.Int8 && f.opts.Instructions.HasVNNI():
		return 128
	case direct == ops.Int8:
		return 64
	case direct == ops.Bytes && f.opts.Instructions.HasVNNI():
		return 64
	case direct == ops.Bytes:
		return 16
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
	l, ok := f.readLayer(n)
	if !ok || f.winogradSaving(l) == 0 {
		return l, false
	}
	if l.quantised {
		weights, _ := integers[int8](f, l.weights)
		return l, weights != nil && sumsFitWinograd(l, weights)
	}
	return l, true
}

// weightBytes is the size of a packed weight in each arithmetic.
var weightBytes = map[ops.Arithmetic]int{ops.Float32: 4, ops.Int16: 2, ops.Int8: 1, ops.Bytes: 1}

// winogradGrowth is how many bytes a layer's weights gain. Each 9 of them become 36, of at least 16 bits.
func (f *fuser) winogradGrowth(l layer) int {
	transformed := max(weightBytes[f.winogradArithmetic(l)], 2)
	return l.inputs / l.groups * l.outputs * (36*transformed - 9*weightBytes[f.directArithmetic(l)])
}

// chooseWinograd picks the layers that use Winograd's method. It makes their weights
// larger, so it is given to those that save most, until the model has grown by half the
// size of its float weights and a fixed allowance.
func (f *fuser) chooseWinograd() {
	const allowance = 16 << 20
	var layers []layer
	room := allowance
	for _, n := range f.Index.Nodes {
		if !graph.Is(n, "Conv") {
			continue
		}
		l, ok := f.winogradLayer(n)
		if !l.quantised {
			room += l.inputs / max(l.groups, 1) * l.outputs * l.taps() * weightBytes[ops.Float32] / 2
		}
		if ok {
			layers = append(layers, l)
		}
	}
	slices.SortStableFunc(layers, func(a, b layer) int { return cmp.Compare(f.winogradSaving(b), f.winogradSaving(a)) })
	for _, l := range layers {
		if extra := f.winogradGrowth(l); extra <= room {
			room -= extra
			f.winograd[l.node] = true
		}
	}
}
