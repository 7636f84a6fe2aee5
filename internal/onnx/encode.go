package onnx

import (
	"errors"
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// Marshal returns the bytes of an ONNX file. External tensors stay references,
// relative to the folder that the file is put in.
func (m *Model) Marshal() ([]byte, error) { return m.marshal(false) }

// Outline returns bytes that tell m from any other edit of the same file. They are no model: a weight
// that [LoadLazily] stepped over is given only by its place in that file.
func (m *Model) Outline() ([]byte, error) { return m.marshal(true) }

func (m *Model) marshal(outline bool) ([]byte, error) {
	if m.partial {
		return nil, errors.New("a model that was opened without its weights cannot be written")
	}
	size := 0
	for t := range m.Tensors() {
		size += len(t.raw) + len(t.rest)
		if !outline {
			size += t.unread.end - t.unread.start
		}
	}
	e := &encoder{out: make([]byte, 0, size+size/16), outline: outline}
	e.body(m.rest, func() { e.model(m) })
	if e.err != nil {
		return nil, e.err
	}
	if len(e.out) > maxFileSize {
		return nil, fmt.Errorf("the model would take %d MiB, and an ONNX file holds at most 2 GiB", len(e.out)>>20)
	}
	return e.out, nil
}

func (e *encoder) model(m *Model) {
	e.int(1, m.IRVersion)
	e.string(2, m.Producer)
	e.string(3, m.ProducerVersion)
	e.graphs(7, m.Graph)
	for _, o := range m.Opsets {
		e.message(8, o.rest, func() {
			e.string(1, o.Domain)
			e.int(2, o.Version)
		})
	}
	e.entries(14, m.Metadata)
	for _, f := range m.Functions {
		e.message(25, f.rest, func() {
			e.string(1, f.Name)
			e.nodes(7, f.Nodes)
			e.string(10, f.Domain)
		})
	}
}

func (e *encoder) entries(num protowire.Number, entries []Entry) {
	for _, entry := range entries {
		e.message(num, entry.rest, func() {
			e.string(1, entry.Key)
			e.string(2, entry.Value)
		})
	}
}

func (e *encoder) graphs(num protowire.Number, graphs ...*Graph) {
	for _, g := range graphs {
		if g == nil {
			continue
		}
		e.message(num, g.rest, func() {
			e.nodes(1, g.Nodes)
			e.string(2, g.Name)
			e.tensors(5, g.Initializers...)
			e.valueInfos(11, g.Inputs)
			e.valueInfos(12, g.Outputs)
			e.valueInfos(13, g.ValueInfo)
			for _, s := range g.sparse {
				e.message(15, s.rest, func() {
					e.tensors(1, s.values)
					e.tensors(2, s.indices)
				})
			}
		})
	}
}

func (e *encoder) nodes(num protowire.Number, nodes []*Node) {
	for _, n := range nodes {
		e.message(num, n.rest, func() {
			e.strings(1, n.Inputs...)
			e.strings(2, n.Outputs...)
			e.string(3, n.Name)
			e.string(4, n.Op)
			for _, a := range n.Attributes {
				e.message(5, a.rest, func() { e.attribute(a) })
			}
			e.string(7, n.Domain)
		})
	}
}

func (e *encoder) attribute(a *Attribute) {
	// ONNX Runtime wants the value of the stated type written out, even a zero.
	holds := func(typ AttributeType) bool { return a.Type == typ && a.reference == "" }
	e.string(1, a.Name)
	if holds(AttrFloat) || math.Float32bits(a.Float) != 0 {
		e.float(2, a.Float)
	}
	if holds(AttrInt) || a.Int != 0 {
		e.varint(3, a.Int)
	}
	if holds(AttrString) || a.String != "" {
		e.strings(4, a.String)
	}
	e.tensors(5, a.Tensor)
	e.graphs(6, a.Graph)
	for _, f := range a.Floats {
		e.float(7, f)
	}
	for _, i := range a.Ints {
		e.varint(8, i)
	}
	e.strings(9, a.Strings...)
	e.tensors(10, a.Tensors...)
	e.graphs(11, a.Graphs...)
	e.int(20, int(a.Type))
	e.string(21, a.reference)
}

func (e *encoder) tensors(num protowire.Number, tensors ...*Tensor) {
	for _, t := range tensors {
		if t != nil && t.unread.end != 0 && e.outline {
			t = NewExternalTensor(t.Name, t.Elem, t.Dims, t.path, t.unread.start)
		} else if t != nil && t.unread.end != 0 {
			whole, err := t.reread()
			if err != nil {
				e.err = t.wrap(err)
				return
			}
			whole.Name = t.Name
			t = whole
		}
		if t != nil {
			e.message(num, t.rest, func() { e.tensor(t) })
		}
	}
}

func (e *encoder) tensor(t *Tensor) {
	for _, size := range t.Dims {
		e.varint(1, int64(size))
	}
	e.int(2, int(t.Elem))
	e.string(8, t.Name)
	if t.raw != nil {
		e.tag(9, protowire.BytesType)
		e.out = protowire.AppendBytes(e.out, t.raw)
	}
	e.entries(13, t.external)
	e.int(14, t.location)
}

func (e *encoder) valueInfos(num protowire.Number, values []*ValueInfo) {
	for _, v := range values {
		e.message(num, v.rest, func() {
			e.string(1, v.Name)
			if v.Type.Kind != KindUnknown || v.Type.rest != nil {
				e.typ(2, &v.Type)
			}
		})
	}
}

func (e *encoder) typ(num protowire.Number, t *Type) {
	e.message(num, t.rest, func() {
		if t.Kind != KindUnknown {
			e.message(protowire.Number(t.Kind), t.kindRest, func() { e.kind(t) })
		}
	})
}

func (e *encoder) kind(t *Type) {
	elem, shape, inner := t.Kind.layout()
	if elem != 0 {
		e.int(elem, int(t.Elem))
	}
	if inner != 0 && t.Inner != nil {
		e.typ(inner, t.Inner)
	}
	if shape != 0 && t.Shape != nil {
		e.message(shape, t.shapeRest, func() {
			for _, dim := range t.Shape {
				e.message(1, rest(dim.rest), func() { e.dim(dim) })
			}
		})
	}
}

func (e *encoder) dim(dim Dim) {
	if dim.Name != "" {
		e.strings(2, dim.Name)
	} else if dim.Size >= 0 {
		e.varint(1, int64(dim.Size))
		e.before(2) // an empty name from the file would override the size
	}
}
