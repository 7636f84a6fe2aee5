package fuse

import "slices"

// method chooses the operator for a layer.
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

// isThinAndPlain says whether a layer has little arithmetic, nothing to fuse that ONNX
// Runtime does not fuse too, and channels that fill the blocks of ONNX Runtime's own
// layout, which are one vector wide. Its time goes on moving memory, which we do a little
// more slowly. The limits on the filter were found by measuring.
func (f *fuser) isThinAndPlain(l layer, in view, t *tail) bool {
	block, longestFilter := 16, 64
	if f.opts.Narrow {
		block, longestFilter = 8, 128
	}
	filter := l.inputs / l.groups * l.window.kernel[0] * l.window.kernel[1]
	thin := filter <= longestFilter && !f.winograd[l.node]
	plain := len(in.parts) == 1 && (t.activation.name == "" || t.activation.name == "clip")
	return thin && plain && l.outputs%block == 0 && (l.inputs%block == 0 || l.suitsPlanes())
}

// slowInONNXRuntime says whether these weights make even a thin layer slow on ONNX Runtime's kernels.
func (f *fuser) slowInONNXRuntime(weights []float32) bool {
	if f.replaceable {
		return true
	}
	return !f.opts.QuickDenormals && slices.ContainsFunc(weights, isDenormal)
}

// isDenormal says whether a weight is one that our kernels count as zero.
func isDenormal(weight float32) bool { return weight != 0 && max(weight, -weight) < 0x1p-126 }

// suitsInt16 says whether a layer has enough filters to repay rounding its patches. Without
// VNNI, a product of int16 takes two instructions, and gains much less.
func (f *fuser) suitsInt16(l layer) bool {
	inputs, outputs := l.inputs/l.groups, l.outputs/l.groups
	switch {
	case !f.opts.Int16 || l.quantised:
		return false
	case f.opts.VNNI:
		return outputs >= 64 && inputs >= 16
	}
	return outputs >= 128 && inputs >= 128
}
