package fuse

import (
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/onnx/ops"
)

// The nodes in this file only move a map's values about, and mostly cost nothing in a view.

func (f *fuser) concat(n *onnx.Node) bool {
	first, _ := f.view(n.Inputs[0])
	joined := view{elem: first.elem}
	for _, name := range n.Inputs {
		v, held := f.view(name)
		if !held || v.elem != first.elem {
			return false
		}
		for _, p := range v.parts {
			joined.parts = appendPart(joined.parts, p)
		}
	}
	if axis, _ := graph.Axis(int(n.Int("axis", 0)), 4); axis != 1 || len(joined.parts) > ops.MaxSources {
		return false
	}
	f.define(n.Outputs[0], joined)
	return true
}

// appendPart joins p to the last part if it goes on from there, as the halves of a Split do.
func appendPart(parts []part, p part) []part {
	if len(parts) > 0 {
		last := &parts[len(parts)-1]
		if last.tensor == p.tensor && last.first+last.count == p.first && last.upsample == p.upsample && last.coding == p.coding {
			last.count += p.count
			return parts
		}
	}
	return append(parts, p)
}

// ranges returns the first place and the count of each output of a Split or a Slice along one axis, or nil.
func (f *fuser) ranges(n *onnx.Node, axis int) (ranges [][2]int) {
	for i := range n.Outputs {
		cuts, ok := f.Index.Cuts(n, i)
		if !ok || n.Op == "Gather" || len(cuts) != 1 || cuts[0].Axis != axis || cuts[0].Step != 1 {
			return nil
		}
		count, fixed := cuts[0].Count.Int()
		if !fixed || count < 1 {
			return nil
		}
		ranges = append(ranges, [2]int{cuts[0].First, count})
	}
	return ranges
}

// cut replaces a Split or a Slice of the channels.
func (f *fuser) cut(n *onnx.Node) bool {
	v, held := f.view(n.Inputs[0])
	ranges := f.ranges(n, 1)
	if !held || ranges == nil || !f.Index.Shape(n.Inputs[0])[1].Is(v.channels()) {
		return false
	}
	for i, r := range ranges {
		delete(f.placements, n.Outputs[i]) // it need not be read through a copy of the whole
		f.define(n.Outputs[i], v.slice(r[0], r[1]))
	}
	return true
}

// upsample replaces a Resize that repeats each pixel a whole number of times.
func (f *fuser) upsample(n *onnx.Node) bool {
	const maxFactor = 64
	v, held := f.view(n.Inputs[0])
	from, to := f.Index.Shape(n.Inputs[0]), f.Index.Shape(n.Outputs[0])
	if !held || graph.Text(n, "mode", "nearest") != "nearest" || !isPlainResize(n) || !repeatsPixels(n) {
		return false
	}
	ratio, _ := to[2].Exactly(from[2])
	factor, fixed := ratio.Int()
	scales := f.Index.Scales(n)
	switch {
	case !fixed || factor < 1 || !to.Equal(graph.Shape{from[0], from[1], to[2], from[3].Times(ratio)}):
		return false
	case scales != nil && !slices.Equal(scales, []float32{1, 1, float32(factor), float32(factor)}):
		return false
	case slices.ContainsFunc(v.parts, func(p part) bool { return p.upsample*factor > maxFactor }):
		return false
	}
	f.define(n.Outputs[0], v.mapParts(func(p part) part {
		p.upsample *= factor
		return p
	}))
	return true
}

// repeatsPixels says whether a nearest Resize by a whole factor reads pixel i / factor.
func repeatsPixels(n *onnx.Node) bool {
	rounding := graph.Text(n, "nearest_mode", "round_prefer_floor")
	switch coordinatesOf(n) {
	case "asymmetric":
		return rounding == "floor" || isOldResize(n)
	case "half_pixel", "pytorch_half_pixel":
		return rounding == "round_prefer_floor" || rounding == "round_prefer_ceil"
	}
	return false
}

// shape replaces a Shape, which would otherwise have the layout changed just to measure it.
func (f *fuser) shape(n *onnx.Node) bool {
	if len(n.Attributes) > 0 {
		return false
	}
	v, _ := f.view(n.Inputs[0])
	p := v.parts[0]
	sizes := f.Op("Gather", f.Op("Shape", p.tensor), f.Ints(0, 3, 1, 2))
	f.Node("Add", f.Op("Mul", sizes, f.Ints(1, 0, p.upsample, p.upsample)), f.Ints(0, v.channels(), 0, 0))
	f.name(n.Outputs[0])
	return true
}
