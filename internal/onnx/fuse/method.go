package fuse

import (
	"cmp"
	"slices"

	"ortrun/internal/onnx/graph"
)

// method chooses the operator for a float layer.
func (f *fuser) method(l layer) string {
	switch {
	case l.isDepthwise():
		return "DepthwiseConv"
	case f.winograd[l.node]:
		return "WinogradConv"
	case f.suitsInt16(l):
		return "Int16Conv"
	}
	return "Conv"
}

// isThinAndPlain says whether a layer has little arithmetic, and nothing to fuse that ONNX
// Runtime does not fuse too. Its time goes on moving memory, which we do a little more slowly.
func (f *fuser) isThinAndPlain(l layer, in view, t *tail) bool {
	filter := l.inputs / l.groups * l.window.kernel[0] * l.window.kernel[1]
	return filter <= 64 && !f.winograd[l.node] && len(in.parts) == 1 && (t.activation.name == "" || t.activation.name == "clip")
}

// suitsInt16 says whether a layer has enough filters to repay rounding its patches. Without
// VNNI, a product of int16 takes two instructions, and gains much less.
func (f *fuser) suitsInt16(l layer) bool {
	inputs, outputs := l.inputs/l.groups, l.outputs/l.groups
	if f.opts.VNNI {
		return f.opts.Int16 && outputs >= 64 && inputs >= 16
	}
	return f.opts.Int16 && outputs >= 128 && inputs >= 128
}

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
	case w.strides == [2]int{1, 1} && inputs >= 8:
		return l.pixels * (144 - 36) / 144
	case w.strides == [2]int{2, 2} && min(inputs, outputs) >= 64 && !quickerInInt16:
		return l.pixels * (144 - 81) / 144
	}
	return 0
}

// chooseWinograd picks the layers that use Winograd's method. It makes their weights four
// times as large, so it is given to those that save most, until the model has grown by
// half its size and a fixed allowance.
func (f *fuser) chooseWinograd() {
	const allowance, growth, floatSize = 16 << 20, 3, 4
	var layers []layer
	room := allowance
	for _, n := range f.index.Nodes {
		weights := f.constant(inputAt(n, 1))
		if !graph.Is(n, "Conv") || weights == nil {
			continue
		}
		room += weights.Len() * floatSize / 2
		if l, ok := f.readLayer(n, weights.Dims); ok && f.winogradSaving(l) > 0 {
			layers = append(layers, l)
		}
	}
	slices.SortStableFunc(layers, func(a, b layer) int { return cmp.Compare(f.winogradSaving(b), f.winogradSaving(a)) })
	for _, l := range layers {
		if extra := growth * 9 * l.inputs / l.groups * l.outputs * floatSize; extra <= room {
			room -= extra
			f.winograd[l.node] = true
		}
	}
}
