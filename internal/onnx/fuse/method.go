package fuse

import (
	"ortrun/internal/onnx/graph"
	"ortrun/internal/onnx/ops"
)

// Each layer's method and arithmetic are chosen here, from its shape alone and never during a run. So no
// answer depends on the images before it or beside it. The limits were found by measuring.
const (
	leastUses          = 32 // products for each value that is rounded
	leastGroupedUses   = 64
	leastRounded       = 16 // input channels
	leastInt8Filter    = 64 // weights
	leastInt16Winograd = 32 // channels
	leastInt16Tokens   = 32 // of an attention
)

func (f *fuser) method(l layer) ops.Method {
	switch {
	case l.isDepthwise():
		return ops.DepthwiseConv
	case f.winograd[l.node]:
		return ops.WinogradConv
	}
	return ops.Conv
}

func (f *fuser) arithmetic(l layer) ops.Arithmetic {
	if f.winograd[l.node] {
		return f.winogradArithmetic(l)
	}
	return f.directArithmetic(l)
}

// directArithmetic takes the narrowest type for which a layer has enough filters to repay rounding its inputs.
func (f *fuser) directArithmetic(l layer) ops.Arithmetic {
	inputs, outputs := l.inputs/l.groups, l.outputs/l.groups
	uses := outputs * max(l.taps()/(l.window.Strides[0]*l.window.Strides[1]), 1) // of each value that is rounded
	switch {
	case l.quantised:
		return ops.Bytes
	case f.opts.Narrowest == ops.Float32 || l.isDepthwise() || uses < leastUses || inputs < leastRounded:
		return ops.Float32
	case f.opts.Narrowest == ops.Int8 && !f.isDelicate(l) && (f.opts.Instructions.HasVNNI() || l.suitsGroups(uses)):
		return ops.Int8
	}
	return ops.Int16
}

// suitsGroups says whether a processor without VNNI gains from int8, for which it must rotate whole groups of channels.
func (l layer) suitsGroups(uses int) bool {
	return !l.ragged && l.inputs/l.groups%ops.Int8Group == 0 && uses >= leastGroupedUses
}

// isDelicate says whether a layer needs more than 8 bits. The first layer reads the picture itself, and
// the errors of the last ones go straight into the answer.
func (f *fuser) isDelicate(l layer) bool {
	return !f.learned[l.source] || !f.body[l.node.Outputs[0]] || l.inputs/l.groups*l.taps() < leastInt8Filter
}

func (f *fuser) winogradArithmetic(l layer) ops.Arithmetic {
	switch {
	case l.quantised:
		return ops.Bytes
	case f.opts.Narrowest == ops.Float32 || min(l.inputs, l.outputs)/l.groups < leastInt16Winograd:
		return ops.Float32
	}
	return ops.Int16
}

func (f *fuser) attentionArithmetic(queries, keys graph.Size) ops.Arithmetic {
	if f.opts.Narrowest == ops.Float32 || min(queries.Guess(), keys.Guess()) < leastInt16Tokens {
		return ops.Float32
	}
	return ops.Int16
}
