package onnx

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Whole returns a copy of m that can be edited and written, even if m came from [Open].
// External weights stay where they are.
func (m *Model) Whole() (*Model, error) {
	if m.partial {
		return Load(m.Path)
	}
	data, err := m.Marshal()
	if err != nil {
		return nil, err
	}
	d := newDecoder(data)
	d.path = filepath.Join(m.ExternalDir(), "model") // only its folder counts
	whole := d.model()
	whole.Path = m.Path
	return whole, d.err
}

// The numbers of the fields that hold the weights.
const (
	graphField       = 7 // of a ModelProto
	initializerField = 5 // of a GraphProto
	rawField         = 9 // of a TensorProto
)

// WriteOneFile writes m as an ONNX file that needs no other, with any external weights taken in.
// It reads and writes one initializer at a time, so it never holds a second copy of them all.
func (m *Model) WriteOneFile(w io.Writer) error {
	m, initializers, err := m.withoutWeights()
	if err != nil {
		return err
	}
	e := &encoder{}
	e.graphs(graphField, m.Graph)
	_, _, tagSize := protowire.ConsumeTag(e.out)
	structure, _ := protowire.ConsumeBytes(e.out[tagSize:])
	m.Graph = nil
	e = &encoder{}
	e.body(m.rest, func() { e.model(m) })

	// The fields of a message may come in any order, so the graph comes last, and its weights last in it.
	starts := make([][]byte, len(initializers))
	graphSize := len(structure)
	for i, t := range initializers {
		starts[i] = t.start()
		graphSize += len(starts[i]) + t.Size()
	}
	start := slices.Concat(e.out, fieldStart(graphField, graphSize), structure)
	if total := len(start) - len(structure) + graphSize; total > maxFileSize {
		return fmt.Errorf("the model would take %d MiB, and an ONNX file holds at most 2 GiB", total>>20)
	}
	if _, err := w.Write(start); err != nil {
		return err
	}
	for i, t := range initializers {
		data, err := t.bytes()
		if err != nil {
			return t.wrap(err)
		}
		for _, part := range [][]byte{starts[i], data} {
			if _, err := w.Write(part); err != nil {
				return err
			}
		}
	}
	return nil
}

// withoutWeights returns a copy of m that lacks the initializers of its main graph whose data is plain
// bytes, and those initializers. Every other tensor of the copy holds its own data.
func (m *Model) withoutWeights() (_ *Model, weights []*Tensor, err error) {
	if m.partial {
		m, err = m.Whole()
		if err != nil {
			return nil, nil, err
		}
	}
	light, g := *m, *m.Graph
	light.Graph = &g
	g.Initializers = nil
	for _, t := range m.Graph.Initializers {
		if t.location == 1 || t.raw != nil {
			weights = append(weights, t)
		} else {
			g.Initializers = append(g.Initializers, t)
		}
	}
	m, err = light.Whole()
	if err != nil {
		return nil, nil, err
	}
	for t := range m.Tensors() {
		if t.location != 1 {
			continue
		}
		data, err := t.bytes()
		if err != nil {
			return nil, nil, t.wrap(err)
		}
		*t = Tensor{Name: t.Name, Elem: t.Elem, Dims: t.Dims, raw: data}
	}
	return m, weights, nil
}

// start returns what comes before the data, where t is an initializer.
func (t *Tensor) start() []byte {
	e := &encoder{}
	e.tensor(&Tensor{Name: t.Name, Elem: t.Elem, Dims: t.Dims})
	fields := slices.Concat(e.out, fieldStart(rawField, t.Size()))
	return append(fieldStart(initializerField, len(fields)+t.Size()), fields...)
}

func fieldStart(num protowire.Number, size int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, num, protowire.BytesType), uint64(size))
}
