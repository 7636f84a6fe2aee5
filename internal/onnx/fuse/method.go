package fuse

import (
	"slices"

	"ortrun/internal/onnx/graph"
	"ortrun/internal/onnx/ops"
)

// Each layer's method and arithmetic are chosen here, from its shape alone and never during a run. So no
// answer depends on the images before it or beside it. The limits were found by measuring.
const (
	leastUses          = 32 // products for each value that is rounded
	leastGroupedUses   = 64
	earlyLayers        = 4  // on any path
	lateLinearLayers   = 3  // as many as the box head of a DETR has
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
	switch narrowest := f.narrowestFor(l); {
	case l.quantised:
		return ops.Bytes
	case narrowest == ops.Float32 || l.isDepthwise() || uses < leastUses || inputs < leastRounded:
		return ops.Float32
	case narrowest == ops.Int8 && inputs*l.taps() >= leastInt8Filter && (f.opts.Instructions.HasVNNI() || l.suitsGroups(uses)):
		return ops.Int8
	}
	return ops.Int16
}

// narrowestFor is wider than the user allows for the layers whose errors count most. A network can magnify
// those of its first convolutions ten times as much as any others, and those of its last layers go straight into the answer.
func (f *fuser) narrowestFor(l layer) ops.Arithmetic {
	isEarly := l.node.Op == "Conv" && f.depths[l.source] < earlyLayers
	following := f.heights[l.node.Outputs[0]]
	isLate := following == 0 || l.node.Op != "Conv" && following < lateLinearLayers
	switch asked := f.opts.Narrowest; {
	case asked == ops.Int16 && isEarly:
		return ops.Float32
	case asked == ops.Int8 && (isEarly || isLate):
		return ops.Int16
	default:
		return asked
	}
}

// depthsOf returns the most learned layers that lie on any path to each value.
func depthsOf(x *graph.Index) map[string]int {
	depths := map[string]int{}
	for _, n := range x.Nodes {
		depth := 0
		for _, name := range n.Inputs {
			depth = max(depth, depths[name])
		}
		if x.Weights(n) != "" {
			depth++
		}
		for _, name := range n.Outputs {
			depths[name] = depth
		}
	}
	return depths
}

// heightsOf returns the most learned layers that lie on any path from each value. A Shape node ends a path.
func heightsOf(x *graph.Index) map[string]int {
	heights := map[string]int{}
	for _, n := range slices.Backward(x.Nodes) {
		if n.Op == "Shape" {
			continue
		}
		height := 0
		for _, name := range n.Outputs {
			height = max(height, heights[name])
		}
		if x.Weights(n) != "" {
			height++
		}
		for _, name := range graph.Reads(n) {
			heights[name] = max(heights[name], height)
		}
	}
	return heights
}

// suitsGroups says whether a processor without VNNI gains from int8, for which it must rotate whole groups of channels.
func (l layer) suitsGroups(uses int) bool {
	return !l.ragged && l.inputs/l.groups%ops.Int8Group == 0 && uses >= leastGroupedUses
}

// winogradArithmetic is int16 only beside int8, because the transforms magnify its errors five times.
func (f *fuser) winogradArithmetic(l layer) ops.Arithmetic {
	switch {
	case l.quantised:
		return ops.Bytes
	case f.narrowestFor(l) != ops.Int8 || min(l.inputs, l.outputs)/l.groups < leastInt16Winograd:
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
