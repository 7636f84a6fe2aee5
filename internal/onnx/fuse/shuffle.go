package fuse

import (
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// ShuffleNet mixes its channels between blocks. Its code is in use in two forms, and each
// exports to a Reshape, a Transpose and another Reshape.

// shuffle replaces the form that interleaves the two halves of the channels: a Reshape to
// [N, 2, C/2, H, W], a Transpose of the second and third axes, and a Reshape back.
func (f *fuser) shuffle(n *onnx.Node) bool {
	v, held := f.views[n.Inputs[0]]
	swap := f.index.SoleConsumer(n.Outputs[0])
	if !held || v.elem != onnx.Float32 || !graph.Is(swap, "Transpose") || !slices.Equal(swap.Ints("perm"), []int64{0, 2, 1, 3, 4}) {
		return false
	}
	back := f.index.SoleConsumer(swap.Outputs[0])
	split, channels := f.ints(n, 1, "shape"), v.channels()
	if !graph.Is(back, "Reshape") || len(split) != 5 || slices.Min(split) < 1 || split[1] != 2 || 2*split[2] != int64(channels) {
		return false
	}
	joined := f.ints(back, 1, "shape")
	if !slices.Equal(joined, []int64{split[0], -1, split[3], split[4]}) && !slices.Equal(joined, []int64{split[0], int64(channels), split[3], split[4]}) {
		return false
	}
	halves := view{parts: slices.Concat(f.single(v.slice(0, channels/2)).parts, f.single(v.slice(channels/2, channels/2)).parts), elem: v.elem}
	// This Reshape copies nothing, and fails on the sizes that the model's own would.
	mixed := f.Op("Reshape", f.operator("Shuffle", halves, channels).Outputs[0], f.Ints(int(split[0]), int(split[3]), int(split[4]), channels))
	f.absorbed[swap], f.absorbed[back] = true, true
	f.define(back.Outputs[0], whole(mixed, channels, f.newGrid(), v.elem))
	return true
}

// unshuffle replaces the form that parts the even channels from the odd ones: a Reshape to
// [N*C/2, 2, H*W], a Transpose of the first two axes, and a Reshape to [2, N, C/2, H, W]. The
// node n is a Gather that takes one half. With a single image, the last Reshape may leave N
// out, and n is then a Split that takes both.
func (f *fuser) unshuffle(n *onnx.Node) bool {
	halves := f.halvesTaken(n)
	back := f.index.ProducerOp(inputAt(n, 0), "Reshape")
	if halves == nil || back == nil {
		return false
	}
	swap := f.index.ProducerOp(back.Inputs[0], "Transpose")
	if swap == nil || !slices.Equal(swap.Ints("perm"), []int64{1, 0, 2}) {
		return false
	}
	pair := f.index.ProducerOp(swap.Inputs[0], "Reshape")
	if pair == nil || !f.holds(pair.Inputs[0]) {
		return false
	}
	v := f.views[pair.Inputs[0]]
	parted := f.ints(back, 1, "shape")
	if n.Op == "Split" && len(parted) == 4 {
		parted = slices.Insert(slices.Clone(parted), 1, 1)
	} else if n.Op == "Split" {
		return false
	}
	batch, ok := unshuffledBatch(f.ints(pair, 1, "shape"), parted, v.channels())
	if !ok || v.elem != onnx.Float32 {
		return false
	}
	tensor := f.once(func() string {
		// This Reshape copies nothing, and fails on the sizes that the model's own would.
		return f.Op("Reshape", f.operator("Unshuffle", f.inPairs(v), v.channels()).Outputs[0], f.Ints(batch, int(parted[3]), int(parted[4]), v.channels()))
	}, "Unshuffle", back.Outputs[0])
	both := whole(tensor, v.channels(), f.newGrid(), v.elem)
	for i, half := range halves {
		f.define(n.Outputs[i], both.slice(half*v.channels()/2, v.channels()/2))
	}
	return true
}

// halvesTaken says which of two places on the first axis each output of n holds, or returns nil.
func (f *fuser) halvesTaken(n *onnx.Node) []int {
	if !graph.Is(n, "Gather", "Split") || n.Int("axis", 0) != 0 || slices.Contains(n.Outputs, "") {
		return nil
	}
	if n.Op == "Split" {
		sizes := f.ints(n, 1, "split")
		if len(n.Outputs) == 2 && (sizes == nil && inputAt(n, 1) == "" || slices.Equal(sizes, []int64{1, 1})) {
			return []int{0, 1}
		}
		return nil
	}
	index := f.constant(inputAt(n, 1))
	if place := elements[int64](index); len(place) == 1 && len(index.Dims) == 0 && (place[0] == 0 || place[0] == 1) {
		return []int{int(place[0])}
	}
	return nil
}

// unshuffledBatch returns N if the shapes are [N*C/2, 2, H*W] and [2, N, C/2, H, W].
func unshuffledBatch(paired, parted []int64, channels int) (batch int, ok bool) {
	half := int64(channels / 2)
	if channels%2 != 0 || len(paired) != 3 || len(parted) != 5 || paired[0] < half || paired[0]%half != 0 {
		return 0, false
	}
	n, height, width := paired[0]/half, parted[3], parted[4]
	sized := min(height, width) >= 1 && max(height, width) <= maxWindow && paired[1] == 2 && paired[2] == height*width
	return int(n), sized && parted[0] == 2 && (parted[1] == n || parted[1] == -1) && parted[2] == half
}

// inPairs returns v in parts that each have an even number of channels, and no upsampling.
func (f *fuser) inPairs(v view) view {
	if slices.ContainsFunc(v.parts, func(p part) bool { return p.count%2 != 0 || p.upsample != 1 }) {
		return f.single(v)
	}
	return f.decoded(v)
}
