package fuse

import (
	"slices"

	"ortrun/internal/onnx"
)

// The nodes in this file only move values about, and mostly cost nothing in a view.

func isChannelAxis(axis int64) bool { return axis == 1 || axis == -3 }

func (f *fuser) concat(n *onnx.Node) bool {
	first := f.views[n.Inputs[0]]
	joined := view{grid: first.grid, elem: first.elem}
	for _, name := range n.Inputs {
		v, held := f.views[name]
		if !held || v.elem != first.elem {
			return false
		}
		for _, p := range v.parts {
			joined.parts = appendPart(joined.parts, p)
		}
	}
	if !isChannelAxis(n.Int("axis", 0)) || len(joined.parts) > maxParts {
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

func (f *fuser) split(n *onnx.Node) bool {
	v, held := f.views[n.Inputs[0]]
	channels := int64(v.channels())
	sizes := f.ints(n, 1, "split")
	if sizes == nil && inputAt(n, 1) == "" {
		sizes = slices.Repeat([]int64{channels / int64(len(n.Outputs))}, len(n.Outputs))
	}
	var sum int64
	for _, size := range sizes {
		sum += size
	}
	if !held || !isChannelAxis(n.Int("axis", 0)) || len(sizes) != len(n.Outputs) || slices.Contains(n.Outputs, "") ||
		slices.Min(sizes) < 1 || slices.Max(sizes) > channels || sum != channels {
		return false
	}
	first := 0
	for i, size := range sizes {
		f.define(n.Outputs[i], v.slice(first, int(size)))
		first += int(size)
	}
	return true
}

func (f *fuser) slice(n *onnx.Node) bool {
	v, held := f.views[n.Inputs[0]]
	starts, ends, axes := f.ints(n, 1, "starts"), f.ints(n, 2, "ends"), f.ints(n, 3, "axes")
	stepless := inputAt(n, 4) == "" || slices.Equal(f.ints(n, 4, "steps"), []int64{1})
	if !held || len(starts) != 1 || len(ends) != 1 || len(axes) != 1 || !isChannelAxis(axes[0]) || !stepless {
		return false
	}
	channels := int64(v.channels())
	place := func(i int64) int {
		if i < 0 {
			i += channels
		}
		return int(min(max(i, 0), channels))
	}
	first, end := place(starts[0]), place(ends[0])
	if first >= end {
		return false
	}
	f.define(n.Outputs[0], v.slice(first, end-first))
	return true
}

// upsample replaces a Resize that repeats each pixel a whole number of times.
func (f *fuser) upsample(n *onnx.Node) bool {
	const maxFactor = 64
	v, held := f.views[n.Inputs[0]]
	scales := f.floats(inputAt(n, 1))
	repeats := text(n, "mode", "nearest") == "nearest"
	if n.Op == "Resize" && f.Opset() >= 11 {
		scales = f.floats(inputAt(n, 2))
		repeats = repeats && repeatsPixels(n) && n.Attr("axes") == nil && inputAt(n, 3) == ""
	}
	if !held || !repeats || len(scales) != 4 || !(scales[2] >= 1 && scales[2] <= maxFactor) {
		return false
	}
	factor := int(scales[2])
	if !slices.Equal(scales, []float32{1, 1, float32(factor), float32(factor)}) ||
		slices.ContainsFunc(v.parts, func(p part) bool { return p.upsample*factor > maxFactor }) {
		return false
	}
	v.grid = f.newGrid()
	f.define(n.Outputs[0], v.mapParts(func(p part) part {
		p.upsample *= factor
		return p
	}))
	return true
}

// repeatsPixels says whether a nearest Resize by a whole factor reads pixel i / factor.
func repeatsPixels(n *onnx.Node) bool {
	rounding := text(n, "nearest_mode", "round_prefer_floor")
	switch text(n, "coordinate_transformation_mode", "half_pixel") {
	case "asymmetric":
		return rounding == "floor"
	case "half_pixel", "pytorch_half_pixel":
		return rounding == "round_prefer_floor" || rounding == "round_prefer_ceil"
	}
	return false
}

// transpose replaces a Transpose to channels last, which is how we hold the value already.
func (f *fuser) transpose(n *onnx.Node) bool {
	v := f.views[n.Inputs[0]]
	if !slices.Equal(n.Ints("perm"), []int64{0, 2, 3, 1}) {
		return false
	}
	if v.elem == onnx.Float16 {
		f.Node("Cast", f.tensor(v)).SetAttr("to", int(onnx.Float16))
	} else {
		f.Node("Identity", f.tensor(v))
	}
	f.nameLast(n.Outputs[0])
	return true
}

// shape replaces a Shape, which would otherwise have the layout changed just to measure it.
func (f *fuser) shape(n *onnx.Node) bool {
	if len(n.Attributes) > 0 {
		return false
	}
	v := f.views[n.Inputs[0]]
	p := v.parts[0]
	sizes := f.Op("Gather", f.Op("Shape", p.tensor), f.Ints(0, 3, 1, 2))
	f.Node("Add", f.Op("Mul", sizes, f.Ints(1, 0, p.upsample, p.upsample)), f.Ints(0, v.channels(), 0, 0))
	f.nameLast(n.Outputs[0])
	return true
}
