package fuse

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
	switch {
	case !f.opts.Int16 || l.quantised:
		return false
	case f.opts.VNNI:
		return outputs >= 64 && inputs >= 16
	}
	return outputs >= 128 && inputs >= 128
}
