package session

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
)

// A sizeMemo computes the values that depend only on the shapes of a run's inputs, such as position
// embeddings, and keeps those of the shapes that were used last.
type sizeMemo struct {
	session *Session
	inputs  []string // those whose shapes it takes

	mu     sync.Mutex
	recent []sizedValues // the latest first
}

type sizedValues struct {
	shapes string
	values []*onnx.Value
	bytes  int
}

// A server's clients may send pictures of ever new sizes.
const (
	maxMemoBytes  = 64 << 20
	maxMemoShapes = 256
)

// valuesFor returns the memo's outputs for a run with these inputs. They are read-only.
func (m *sizeMemo) valuesFor(ctx context.Context, names []string, inputs []*onnx.Value) ([]*onnx.Value, error) {
	var found sizedValues
	var shapes []*onnx.Value
	for _, name := range m.inputs {
		at := slices.Index(names, name)
		if at < 0 {
			return nil, fmt.Errorf("%s needs the input %q", m.session.model, name)
		}
		sizes := make([]int64, len(inputs[at].Shape))
		for axis, size := range inputs[at].Shape {
			sizes[axis] = int64(size)
		}
		shape, _ := tensor.From(sizes, len(sizes)) // the values fit the shape
		shapes = append(shapes, onnx.ValueOf(shape))
		found.shapes += fmt.Sprint(sizes)
	}
	if m.recall(&found) {
		return found.values, nil
	}
	var err error
	found.values, err = m.session.run(ctx, m.inputs, shapes, make([]*onnx.Value, len(m.session.outputs)))
	if err != nil {
		return nil, err
	}
	for _, value := range found.values {
		found.bytes += len(value.Data)
	}
	m.recall(&found)
	return found.values, nil
}

// recall fills in the values for these shapes if it has them, or else keeps those that are given.
// Either way they become the latest. It says whether there are any.
func (m *sizeMemo) recall(wanted *sizedValues) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if at := slices.IndexFunc(m.recent, func(v sizedValues) bool { return v.shapes == wanted.shapes }); at >= 0 {
		*wanted = m.recent[at]
		m.recent = slices.Delete(m.recent, at, at+1)
	}
	if wanted.values == nil {
		return false
	}
	m.recent = slices.Insert(m.recent, 0, *wanted)
	kept, bytes := 1, wanted.bytes
	for ; kept < min(len(m.recent), maxMemoShapes) && bytes+m.recent[kept].bytes <= maxMemoBytes; kept++ {
		bytes += m.recent[kept].bytes
	}
	m.recent = slices.Delete(m.recent, kept, len(m.recent))
	return true
}
