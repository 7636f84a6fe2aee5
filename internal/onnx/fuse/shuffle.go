package fuse

import (
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/ops"
)

// placedView returns the view of an [N, C, H, W] value whose placement has its channels last. It may be
// a whole tensor, such as tokens that are turned back into a map. Or it may be a map that we hold with
// other channels, or with its channels in another order, as ShuffleNet has between its blocks.
func (f *fuser) placedView(name string) (view, bool) {
	p, placed := f.placements[name]
	shape, elem := f.Index.Shape(name), f.Index.Elem(name)
	if !placed || len(shape) != 4 || p.scale != 1 || elem != onnx.Float32 && elem != onnx.Uint8 {
		return view{}, false
	}
	channels, fixed := shape[1].Int()
	if !fixed {
		return view{}, false
	}
	if p.held && slices.Equal(channelsLast(shape)[:3], channelsLast(f.Index.Shape(p.base))[:3]) {
		if v, ok := f.pickChannels(f.views[p.base], p); ok {
			return v, true
		}
	}
	if !p.permuted(0, 2, 3, 1).isWhole() {
		return view{}, false
	}
	return whole(f.Reshape(f.memory(p), channelsLast(shape)), channels, elem), true
}

// pickChannels returns the channels of a map that a placement lists, if it keeps each pixel where it is.
func (f *fuser) pickChannels(v view, p placement) (view, bool) {
	all := v.channels()
	pixels := inOrder("", channelsLast(f.Index.Shape(p.base))).permuted(0, 1, 2)
	first, fixed := p.first.Int()
	if !fixed || !slices.Equal(joined(p.axes[0], p.axes[2], p.axes[3]), joined(pixels.axes...)) {
		return view{}, false
	}
	picked := []int{first}
	for _, next := range p.axes[1] {
		size, _ := next.size.Int() // as the channels are fixed
		stride, fixed := next.stride.Int()
		if !fixed {
			return view{}, false
		}
		var longer []int
		for _, channel := range picked {
			for i := range size {
				longer = append(longer, channel+i*stride)
			}
		}
		picked = longer
	}
	if slices.Max(picked) >= all {
		return view{}, false
	}
	if mixed, ok := f.shuffled(v, picked); ok {
		return mixed, true
	}
	out := view{elem: v.elem}
	for _, channel := range picked {
		out.parts = appendPart(out.parts, v.slice(channel, 1).parts[0])
	}
	return out, len(out.parts) <= ops.MaxSources
}

// shuffled makes the two orders that ShuffleNet's code is in use with. One takes a channel from each half
// in turn. The other takes either the even channels or the odd ones.
func (f *fuser) shuffled(v view, picked []int) (view, bool) {
	all, half := v.channels(), v.channels()/2
	follows := func(count int, channel func(i int) int) bool {
		for i, c := range picked {
			if c != channel(i) {
				return false
			}
		}
		return len(picked) == count
	}
	switch {
	case v.elem != onnx.Float32 || all%2 != 0 || half < 2:
	case follows(all, func(i int) int { return i%2*half + i/2 }):
		halves := view{slices.Concat(f.single(v.slice(0, half)).parts, f.single(v.slice(half, half)).parts), v.elem}
		return whole(f.move(ops.Shuffle, halves), all, v.elem), true
	case follows(half, func(i int) int { return 2*i + picked[0]%2 }):
		parted := f.Once(func() string { return f.move(ops.Unshuffle, f.inPairs(v)) }, "Unshuffle", v.parts)
		return whole(parted, all, v.elem).slice(picked[0]*half, half), true
	}
	return view{}, false
}

// inPairs returns v in parts that each have an even number of channels, and no upsampling.
func (f *fuser) inPairs(v view) view {
	if slices.ContainsFunc(v.parts, func(p part) bool { return p.count%2 != 0 || p.upsample != 1 }) {
		return f.single(v)
	}
	return f.decoded(v)
}
