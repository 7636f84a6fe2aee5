package fuse

import (
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/onnx/ops"
)

// A view is an [N, C, H, W] value of the original graph as we hold it: the
// concatenation of some ranges of channels, from tensors that are [N, H, W, C].
type view struct {
	parts []part
	elem  onnx.ElemType // of the original value: float32 or uint8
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
func whole(tensor string, channels int, elem onnx.ElemType) view {
	return view{[]part{{tensor: tensor, channels: channels, count: channels, upsample: 1}}, elem}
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

// read makes v the sources of a layer, and returns their tensors. No part of v may have a coding.
func (v view) read(l *ops.Layer) (tensors []string) {
	if v.elem == onnx.Uint8 {
		l.Arithmetic = ops.Bytes
	}
	for _, p := range v.parts {
		tensors = append(tensors, p.tensor)
		l.AddSource(p.first, p.count, p.upsample)
	}
	return tensors
}

// move adds a layer without weights that keeps the number of v's channels, and returns its output.
func (f *fuser) move(method ops.Method, v view) string {
	l := newLayer(method, v.channels())
	return f.emit(l, v.read(l)...)
}

// decoded returns v with floats in place of any bytes that stand for them.
func (f *fuser) decoded(v view) view {
	if bytes, c, ok := v.coded(); ok {
		return whole(f.restore(f.tensor(bytes), c), v.channels(), v.elem)
	}
	return v.mapParts(func(p part) part {
		if !p.coding.isSet() {
			return p
		}
		return f.convertPart(p, func(floats string) string { return floats })
	})
}

// convertPart applies an elementwise step to the floats of p, before they are upsampled.
func (f *fuser) convertPart(p part, step func(tensor string) string) part {
	small := p
	small.upsample = 1
	converted := step(f.tensor(view{[]part{small}, onnx.Float32}))
	return part{tensor: converted, channels: p.count, count: p.count, upsample: p.upsample}
}

// tensor returns one [N, H, W, C] tensor that holds exactly v, which may take a copy.
func (f *fuser) tensor(v view) string {
	v = f.decoded(v)
	if len(v.parts) == 1 && v.parts[0].isWhole() {
		return v.parts[0].tensor
	}
	return f.Once(func() string { return f.move(ops.Copy, v) }, v.parts)
}

// single returns v as one range of one tensor, for the kernels that take no more.
func (f *fuser) single(v view) view {
	v = f.decoded(v)
	if len(v.parts) == 1 && v.parts[0].upsample == 1 {
		return v
	}
	return whole(f.tensor(v), v.channels(), v.elem)
}

// define records the view of an original value. It also adds nodes that give the value
// in ONNX's layout under its own name, which are pruned if no other node reads it.
func (f *fuser) define(name string, v view) {
	f.views[name] = v
	if bytes, c, coded := v.coded(); coded { // so that ONNX Runtime can fuse the DequantizeLinear with what follows
		f.Node("DequantizeLinear", f.codingInputs(f.move(ops.ChannelsFirst, f.single(bytes)), c)...)
	} else {
		f.move(ops.ChannelsFirst, f.single(v))
	}
	f.name(name)
}

// view returns a value that we hold, or that lies somewhere with its channels last.
func (f *fuser) view(name string) (view, bool) {
	v, ok := f.views[name]
	if !ok {
		v, ok = f.placedView(name)
	}
	if ok {
		f.views[name] = v
	}
	return v, ok
}

func (f *fuser) holds(name string) bool {
	_, ok := f.view(name)
	return ok
}

// input returns the view of a value that a convolution reads, and changes its layout if we do
// not hold it. The convolution's weights say how many channels of floats it must have.
func (f *fuser) input(name string, channels int) (view, bool) {
	v := f.enter(name, channels, onnx.Float32)
	return v, v.channels() == channels && v.elem == onnx.Float32
}

func (f *fuser) enter(name string, channels int, elem onnx.ElemType) view {
	if v, ok := f.view(name); ok {
		return v
	}
	if v, ok := f.entered[name]; ok {
		return v
	}
	n := f.Index.Producer(name)
	if c, ok := f.codingOf(n, "DequantizeLinear"); ok && elem == onnx.Float32 {
		return f.enter(n.Inputs[0], channels, onnx.Uint8).withCoding(c, elem)
	}
	last := f.move(ops.ChannelsLast, whole(name, channels, elem))
	f.planes[last] = name
	f.entered[name] = whole(last, channels, elem)
	return f.entered[name]
}

// channelsLast returns the shape [N, H, W, C] for one that is [N, C, H, W].
func channelsLast(s graph.Shape) graph.Shape { return graph.Shape{s[0], s[2], s[3], s[1]} }

func (v view) isRagged() bool {
	return slices.ContainsFunc(v.parts, func(p part) bool { return p.count%ops.Int8Group != 0 })
}
