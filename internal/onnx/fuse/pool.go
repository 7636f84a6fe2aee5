package fuse

import (
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/onnx/ops"
)

func (f *fuser) pool(n *onnx.Node) bool {
	v, held := f.view(n.Inputs[0])
	if !held || len(n.Outputs) != 1 { // a second output is the places of the maxima
		return false
	}
	l := newLayer(ops.AveragePool, v.channels())
	bytes, c, coded := v.coded()
	if n.Op == "MaxPool" {
		l.Method = ops.MaxPool
	}
	if l.Method == ops.AveragePool && v.elem == onnx.Uint8 || !f.setPoolWindow(l, n) {
		return false
	}
	if l.Method == ops.MaxPool && coded { // the largest byte stands for the largest float
		pooled := whole(f.emit(l, f.single(bytes).read(l)...), v.channels(), onnx.Uint8)
		f.define(n.Outputs[0], pooled.withCoding(c, onnx.Float32))
		return true
	}
	pooled := f.emit(l, f.single(v).read(l)...)
	if shape := f.Index.Shape(n.Outputs[0]); len(shape) == 2 { // a ReduceMean that drops its axes
		f.Op("Flatten", pooled)
		f.name(n.Outputs[0])
		return true
	}
	f.define(n.Outputs[0], whole(pooled, v.channels(), v.elem))
	return true
}

func (f *fuser) setPoolWindow(l *ops.Layer, n *onnx.Node) bool {
	switch n.Op {
	case "GlobalAveragePool":
		l.Padding = ops.Global
		return true
	case "ReduceMean":
		l.Padding = ops.Global
		list, _ := f.Index.List(n, 1, "axes")
		axes, _ := graph.Axes(list, 4)
		return slices.Equal(slices.Sorted(slices.Values(axes)), []int{2, 3})
	}
	w, ok := f.Index.Window(n)
	setWindow(l, w)
	if n.Int("count_include_pad", 0) != 0 {
		l.CountPadding = 1
	}
	countsOverhang := w.Ceil && l.CountPadding != 0 // on which releases of ONNX Runtime differ
	return ok && f.fits(w, n.Inputs[0]) && !countsOverhang
}

// fits is false where a map is certain to be smaller than a window. ONNX Runtime then has rules of its own.
func (f *fuser) fits(w graph.Window, input string) bool {
	shape := f.Index.Shape(input)
	for axis := 0; axis < 2 && len(shape) == 4; axis++ {
		_, fixed := shape[2+axis].Int()
		if _, ok := w.Outputs(axis, shape[2+axis]); fixed && !ok {
			return false
		}
	}
	return true
}

func setWindow(l *ops.Layer, w graph.Window) {
	for i, axis := range []*ops.Axis{&l.Y, &l.X} {
		*axis = ops.Axis{
			Kernel: int64(w.Kernel[i]), Stride: int64(w.Strides[i]), Dilation: int64(w.Dilations[i]),
			Before: int64(w.Pads[i]), After: int64(w.Pads[i+2]),
		}
	}
	switch {
	case w.Same == "SAME_UPPER":
		l.Padding = ops.SameUpper
	case w.Same == "SAME_LOWER":
		l.Padding = ops.SameLower
	case w.Ceil:
		l.Padding = ops.PadsCeil
	}
}
