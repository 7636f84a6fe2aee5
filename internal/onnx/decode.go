package onnx

import (
	"cmp"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// The field numbers here and in encode.go are those of onnx.proto.

func (d *decoder) model() *Model {
	m := &Model{Path: d.path, partial: d.file != nil && !d.lazily}
	for f := range d.fields(d.whole()) {
		switch f.num {
		case 1:
			m.IRVersion = d.int(f, &m.rest)
		case 2:
			m.Producer = d.string(f, &m.rest)
		case 3:
			m.ProducerVersion = d.string(f, &m.rest)
		case 7:
			m.Graph = d.graph(f, m.Graph)
		case 8:
			m.Opsets = append(m.Opsets, d.opset(f))
		case 14:
			m.Metadata = append(m.Metadata, d.entry(f))
		case 25:
			m.Functions = append(m.Functions, d.function(f))
		default:
			d.keep(f, &m.rest)
		}
	}
	return m
}

func (d *decoder) opset(message field) (o Opset) {
	for f := range d.fields(message) {
		switch f.num {
		case 1:
			o.Domain = d.string(f, &o.rest)
		case 2:
			o.Version = d.int(f, &o.rest)
		default:
			d.keep(f, &o.rest)
		}
	}
	return o
}

func (d *decoder) entry(message field) (e Entry) {
	for f := range d.fields(message) {
		switch f.num {
		case 1:
			e.Key = d.string(f, &e.rest)
		case 2:
			e.Value = d.string(f, &e.rest)
		default:
			d.keep(f, &e.rest)
		}
	}
	return e
}

func (d *decoder) function(message field) *Function {
	fn := &Function{}
	for f := range d.fields(message) {
		switch f.num {
		case 1:
			fn.Name = d.string(f, &fn.rest)
		case 7:
			fn.Nodes = append(fn.Nodes, d.node(f))
		case 10:
			fn.Domain = d.string(f, &fn.rest)
		default:
			d.keep(f, &fn.rest)
		}
	}
	return fn
}

// graph adds to g, if that is not nil: protobuf merges a message that comes twice.
func (d *decoder) graph(message field, g *Graph) *Graph {
	g = cmp.Or(g, &Graph{})
	for f := range d.fields(message) {
		switch f.num {
		case 1:
			g.Nodes = append(g.Nodes, d.node(f))
		case 2:
			g.Name = d.string(f, &g.rest)
		case 5:
			g.Initializers = append(g.Initializers, d.tensor(f))
		case 11:
			g.Inputs = append(g.Inputs, d.valueInfo(f))
		case 12:
			g.Outputs = append(g.Outputs, d.valueInfo(f))
		case 13:
			g.ValueInfo = append(g.ValueInfo, d.valueInfo(f))
		case 15:
			g.sparse = append(g.sparse, d.sparseTensor(f))
		default:
			d.keep(f, &g.rest)
		}
	}
	return g
}

func (d *decoder) node(message field) *Node {
	n := &Node{}
	for f := range d.fields(message) {
		switch f.num {
		case 1:
			n.Inputs = append(n.Inputs, string(d.bytes(f)))
		case 2:
			n.Outputs = append(n.Outputs, string(d.bytes(f)))
		case 3:
			n.Name = d.string(f, &n.rest)
		case 4:
			n.Op = d.string(f, &n.rest)
		case 5:
			n.Attributes = append(n.Attributes, d.attribute(f))
		case 7:
			n.Domain = d.string(f, &n.rest)
		default:
			d.keep(f, &n.rest)
		}
	}
	return n
}

func (d *decoder) attribute(message field) *Attribute {
	a := &Attribute{}
	for f := range d.fields(message) {
		switch f.num {
		case 1:
			a.Name = d.string(f, &a.rest)
		case 2:
			a.Float = math.Float32frombits(uint32(d.number(f, protowire.Fixed32Type, &a.rest)))
		case 3:
			a.Int = int64(d.number(f, protowire.VarintType, &a.rest))
		case 4:
			a.String = d.string(f, &a.rest)
		case 5:
			a.Tensor = d.tensor(f)
		case 6:
			a.Graph = d.graph(f, a.Graph)
		case 7:
			for bits := range d.numbers(f, protowire.Fixed32Type) {
				a.Floats = append(a.Floats, math.Float32frombits(uint32(bits)))
			}
		case 8:
			for i := range d.numbers(f, protowire.VarintType) {
				a.Ints = append(a.Ints, int64(i))
			}
		case 9:
			a.Strings = append(a.Strings, string(d.bytes(f)))
		case 10:
			a.Tensors = append(a.Tensors, d.tensor(f))
		case 11:
			a.Graphs = append(a.Graphs, d.graph(f, nil))
		case 20:
			a.Type = AttributeType(d.int(f, &a.rest))
		case 21:
			a.reference = d.string(f, &a.rest)
		default:
			d.keep(f, &a.rest)
		}
	}
	return a
}

func (d *decoder) tensor(message field) *Tensor {
	t := &Tensor{path: d.path}
	dataSize := 0
	// hold says whether to read one more part of the data.
	hold := func(f field) bool {
		dataSize += f.end - f.start
		if d.file != nil && dataSize > smallTensor {
			t.unread = message
		}
		return t.unread.end == 0
	}
	for f := range d.fields(message) {
		switch f.num {
		case 1:
			for size := range d.numbers(f, protowire.VarintType) {
				t.Dims = append(t.Dims, int(size))
			}
		case 2:
			t.Elem = ElemType(d.int(f, &t.rest))
		case 8:
			t.Name = d.string(f, &t.rest)
		case 9:
			if hold(f) {
				t.raw = d.bytes(f)
				if d.file != nil {
					t.raw = slices.Clone(t.raw)
				}
			}
		case floatData, int32Data, stringData, int64Data, doubleData, uint64Data:
			if hold(f) {
				t.rest = append(t.rest, d.read(f.tag, f.end)...)
			}
		case 13:
			t.external = append(t.external, d.entry(f))
		case 14:
			t.location = d.int(f, &t.rest)
		default:
			d.keep(f, &t.rest)
		}
	}
	return t
}

func (d *decoder) sparseTensor(message field) *sparseTensor {
	s := &sparseTensor{values: &Tensor{}, indices: &Tensor{}}
	for f := range d.fields(message) {
		switch f.num {
		case 1:
			s.values = d.tensor(f)
		case 2:
			s.indices = d.tensor(f)
		default:
			d.keep(f, &s.rest)
		}
	}
	return s
}

func (d *decoder) valueInfo(message field) *ValueInfo {
	v := &ValueInfo{}
	for f := range d.fields(message) {
		switch f.num {
		case 1:
			v.Name = d.string(f, &v.rest)
		case 2:
			v.Type = d.typ(f)
		default:
			d.keep(f, &v.rest)
		}
	}
	return v
}

func (d *decoder) typ(message field) (t Type) {
	for f := range d.fields(message) {
		switch kind := Kind(f.num); kind {
		case KindTensor, KindSparse, KindSequence, KindOptional, KindMap:
			t = Type{Kind: kind, rest: t.rest}
			d.kind(f, &t)
		default:
			d.keep(f, &t.rest)
		}
	}
	return t
}

// layout returns the numbers of a kind's fields, with 0 for those that it lacks.
func (k Kind) layout() (elem, shape, inner protowire.Number) {
	switch k {
	case KindSequence, KindOptional:
		return 0, 0, 1
	case KindMap:
		return 1, 0, 2
	}
	return 1, 2, 0
}

func (d *decoder) kind(message field, t *Type) {
	elem, shape, inner := t.Kind.layout()
	for f := range d.fields(message) {
		switch f.num {
		case elem:
			t.Elem = ElemType(d.int(f, &t.kindRest))
		case inner:
			t.Inner = new(d.typ(f))
		case shape:
			t.Shape = []Dim{}
			for f := range d.fields(f) {
				if f.num == 1 {
					t.Shape = append(t.Shape, d.dim(f))
				} else {
					d.keep(f, &t.shapeRest)
				}
			}
		default:
			d.keep(f, &t.kindRest)
		}
	}
}

func (d *decoder) dim(message field) Dim {
	dim := Dim{Size: -1}
	var r rest
	for f := range d.fields(message) {
		switch {
		case f.num == 1 && f.typ == protowire.VarintType && int64(f.value) >= 0:
			dim = Dim{Size: int(f.value)}
		case f.num == 2 && f.start < f.end:
			dim = Dim{Size: -1, Name: string(d.bytes(f))}
		default: // also -1 and "", which some exporters write for a free size
			d.keep(f, &r)
		}
	}
	dim.rest = string(r)
	return dim
}
