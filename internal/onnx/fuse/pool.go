package fuse

import (
	"slices"

	"ortrun/internal/onnx"
)

func (f *fuser) pool(n *onnx.Node) bool {
	v, held := f.views[n.Inputs[0]]
	w, ok := f.poolWindow(n)
	if !held || !ok || len(n.Outputs) != 1 { // a second output is the places of the maxima
		return false
	}
	op := "AveragePool"
	bytes, c, coded := v.coded()
	switch {
	case n.Op == "MaxPool" && coded: // the largest byte stands for the largest float
		op = n.Op
		v = bytes
	case n.Op == "MaxPool":
		op = n.Op
	case v.elem == onnx.Uint8:
		return false
	}
	pool := f.operator(op, f.single(v), v.channels())
	w.setOn(pool.SetAttr("count_include_pad", []int64{n.Int("count_include_pad", 0)}))
	out := whole(pool.Outputs[0], v.channels(), f.gridOf(w, v.grid), v.elem)
	if n.Op == "MaxPool" && coded {
		out = out.withCoding(c, onnx.Float32)
	}
	f.define(n.Outputs[0], out)
	return true
}

func (f *fuser) poolWindow(n *onnx.Node) (w window, ok bool) {
	global := pointwise
	global.padding = "global"
	switch n.Op {
	case "GlobalAveragePool":
		return global, true
	case "ReduceMean":
		axes := slices.Sorted(slices.Values(f.ints(n, 1, "axes")))
		return global, n.Int("keepdims", 1) == 1 && (slices.Equal(axes, []int64{2, 3}) || slices.Equal(axes, []int64{-2, -1}))
	}
	w, ok = readWindow(n, [2]int{})
	// Every window must have a pixel of the map in it.
	ok = ok && w.dilations == pointwise.dilations && max(w.pads[0], w.pads[2]) < w.kernel[0] && max(w.pads[1], w.pads[3]) < w.kernel[1]
	if n.Int("ceil_mode", 0) != 0 {
		// Releases of ONNX Runtime differ on what an overhanging window counts.
		ok = ok && w.padding == "" && n.Int("count_include_pad", 0) == 0
		w.padding = "ceil"
	}
	return w, ok
}
