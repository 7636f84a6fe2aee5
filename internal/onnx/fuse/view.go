package fuse

import (
	"fmt"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// maxParts is KERNELS_MAX_SOURCES in kernels.h.
const maxParts = 32

// A view is an [N, C, H, W] value of the original graph as we hold it: the
// concatenation of some ranges of channels, from tensors that are [N, H, W, C].
type view struct {
	parts []part
	grid  grid
	elem  onnx.ElemType // of the original value. We hold float16 as float32.
}

type part struct {
	tensor       string
	channels     int // of the whole tensor
	first, count int
	upsample     int // each pixel stands for a square of this side

	// coding is set where the tensor holds bytes that stand for floats. They are turned
	// into floats only if some node needs that.
	coding coding
}

func (p part) isWhole() bool { return p.count == p.channels && p.upsample == 1 }

// whole is the view of all of a tensor.
func whole(tensor string, channels int, g grid, elem onnx.ElemType) view {
	return view{[]part{{tensor: tensor, channels: channels, count: channels, upsample: 1}}, g, elem}
}

func (v view) channels() (sum int) {
	for _, p := range v.parts {
		sum += p.count
	}
	return sum
}

// slice returns count channels from first on.
func (v view) slice(first, count int) view {
	parts := v.parts
	v.parts = nil
	for _, p := range parts {
		from, to := max(first, 0), min(first+count, p.count)
		first -= p.count
		if from < to {
			p.first += from
			p.count = to - from
			v.parts = append(v.parts, p)
		}
	}
	return v
}

// mapParts returns v with each of its parts changed.
func (v view) mapParts(change func(part) part) view {
	v.parts = slices.Clone(v.parts)
	for i, p := range v.parts {
		v.parts[i] = change(p)
	}
	return v
}

// coded returns the bytes behind v, if all its parts have one coding.
func (v view) coded() (bytes view, c coding, ok bool) {
	c = v.parts[0].coding
	if !c.isSet() || slices.ContainsFunc(v.parts, func(p part) bool { return p.coding != c }) {
		return view{}, coding{}, false
	}
	return v.withCoding(coding{}, onnx.Uint8), c, true
}

func (v view) withCoding(c coding, elem onnx.ElemType) view {
	v.elem = elem
	return v.mapParts(func(p part) part {
		p.coding = c
		return p
	})
}

// operator adds one of our nodes, which reads v. No part of v may have a coding.
func (f *fuser) operator(op string, v view, channels int) *onnx.Node {
	if v.elem == onnx.Uint8 {
		op = "Q" + op
	}
	n := f.Node(op)
	n.Op, n.Domain = Domain+"."+op, Domain
	if f.origin != "" {
		n.Name = f.origin + " (" + n.Name + ")" // so that a profile or an error leads back to the file
	}
	var sources []int
	for _, p := range v.parts {
		n.Inputs = append(n.Inputs, p.tensor)
		sources = append(sources, p.first, p.count, p.upsample)
	}
	return n.SetAttr("instructions", f.opts.Instructions).SetAttr("sources", sources).SetAttr("channels", []int{channels})
}

// once returns the tensor that emit adds, and calls it only the first time for a key.
func (f *fuser) once(emit func() string, key ...any) string {
	text := fmt.Sprintf("%#v", key)
	if f.made[text] == "" {
		f.made[text] = emit()
	}
	return f.made[text]
}

// decoded returns v with floats in place of any bytes that stand for them.
func (f *fuser) decoded(v view) view {
	if bytes, c, ok := v.coded(); ok {
		return whole(f.restore(f.tensor(bytes), c), v.channels(), v.grid, v.elem)
	}
	return v.mapParts(func(p part) part {
		if !p.coding.isSet() {
			return p
		}
		return f.convertPart(p, onnx.Float32, func(floats string) string { return floats })
	})
}

// convertPart applies an elementwise step to the values of p, which have the type
// elem. It does so before they are upsampled.
func (f *fuser) convertPart(p part, elem onnx.ElemType, step func(tensor string) string) part {
	small := p
	small.upsample = 1
	converted := step(f.tensor(view{parts: []part{small}, elem: elem}))
	return part{tensor: converted, channels: p.count, count: p.count, upsample: p.upsample}
}

// tensor returns one [N, H, W, C] tensor that holds exactly v, which may take a copy.
func (f *fuser) tensor(v view) string {
	v = f.decoded(v)
	if len(v.parts) == 1 && v.parts[0].isWhole() {
		return v.parts[0].tensor
	}
	return f.once(func() string { return f.operator("Copy", v, v.channels()).Outputs[0] }, v.parts)
}

// single returns v as one range of one tensor, for the kernels that take no more.
func (f *fuser) single(v view) view {
	v = f.decoded(v)
	if len(v.parts) == 1 && v.parts[0].upsample == 1 {
		return v
	}
	return whole(f.tensor(v), v.channels(), v.grid, v.elem)
}

// define records the view of an original value. It also adds nodes that give the value
// in ONNX's layout under its own name, which are pruned if no other node reads it.
func (f *fuser) define(name string, v view) {
	f.views[name] = v
	bytes, c, coded := v.coded()
	if coded {
		v = bytes // so that ONNX Runtime can fuse the DequantizeLinear with what follows
	}
	planar := f.operator("ChannelsFirst", f.single(v), v.channels()).Outputs[0]
	switch {
	case coded:
		f.Node("DequantizeLinear", f.codingInputs(planar, c)...)
	case v.elem == onnx.Float16:
		f.Node("Cast", planar).SetAttr("to", int(onnx.Float16))
	}
	f.nameLast(name)
}

// nameLast gives the output of the last node that was added an original value's name.
func (f *fuser) nameLast(name string) { f.Graph.Nodes[len(f.Graph.Nodes)-1].Outputs = []string{name} }

// input returns the view of a value that a convolution reads, and changes its layout if
// we do not hold it. The convolution's weights say what channels and type it must have.
func (f *fuser) input(name string, channels int, elem onnx.ElemType) (view, bool) {
	v, ok := f.views[name]
	if !ok {
		v, ok = f.entered[name]
	}
	if !ok {
		v = f.enter(name, channels, elem)
		f.entered[name] = v
	}
	return v, v.channels() == channels && v.elem == elem
}

func (f *fuser) enter(name string, channels int, elem onnx.ElemType) view {
	n := f.index.Producer(name)
	if c, ok := f.codingOf(n, "DequantizeLinear"); ok && elem == onnx.Float32 {
		return f.enter(n.Inputs[0], channels, onnx.Uint8).withCoding(c, elem)
	}
	isLast := graph.Is(n, "Transpose") && slices.Equal(n.Ints("perm"), []int64{0, 3, 1, 2})
	if isLast {
		name = n.Inputs[0]
	}
	if elem == onnx.Float16 {
		name = f.Node("Cast", name).SetAttr("to", int(onnx.Float32)).Outputs[0]
	}
	v := whole(name, channels, f.newGrid(), elem)
	if !isLast {
		v.parts[0].tensor = f.operator("ChannelsLast", v, channels).Outputs[0]
		f.planes[v.parts[0].tensor] = name
	}
	return v
}
