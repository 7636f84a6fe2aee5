package predict

import (
	"context"
	"image"
	"slices"
	"sync"

	"ortrun/internal/onnx"
	onnxgraph "ortrun/internal/onnx/graph"
	"ortrun/internal/tensor"
)

// outputPlan knows what it can of an output's shape before a run, so that ONNX
// Runtime can write it straight into our memory.
type outputPlan struct {
	dtype tensor.DType

	mu       sync.Mutex
	declared []int              // where the model fixes its inputs and this output
	seen     map[runShape][]int // otherwise, what an earlier run gave
	varies   bool               // the shape depends on what is in the picture
}

// maxShapes bounds the input shapes that are remembered. A server's clients may
// send pictures of ever new sizes.
const maxShapes = 4096

// runShape is what an output's shape depends on, unless it varies.
type runShape struct {
	images int
	size   image.Point
}

// sizedByData lists the operators whose output's shape depends on values.
var sizedByData = []string{"NonMaxSuppression", "NonZero", "Compress", "Unique", "If", "Loop"}

func planOutputs(m *onnx.Model) []outputPlan {
	varies := onnxgraph.NewIndex(m.Graph).Downstream(func(n *onnx.Node) bool {
		// The operators of most other domains are functions that we cannot see into.
		opaque := n.Domain != "" && n.Domain != "ai.onnx" && n.Domain != "com.microsoft"
		return opaque || slices.Contains(sizedByData, n.Op)
	}, nil)
	dynamic := slices.ContainsFunc(m.Inputs(), func(in *onnx.ValueInfo) bool {
		_, fixed := in.Type.Sizes()
		return !fixed
	})
	plans := make([]outputPlan, len(m.Graph.Outputs))
	for i, info := range m.Graph.Outputs {
		dtype, numeric := info.Type.Elem.DType()
		plans[i].dtype = dtype
		plans[i].varies = varies[info.Name] || !numeric
		plans[i].seen = map[runShape][]int{}
		if shape, fixed := info.Type.Sizes(); fixed && !dynamic {
			plans[i].declared = shape
		}
	}
	return plans
}

// runInto runs the model, which writes each output whose shape is known straight
// into memory.
func (p *Predictor) runInto(ctx context.Context, inputs []*tensor.Tensor, shape runShape, memory [][]byte) ([]*tensor.Tensor, error) {
	outputs := make([]*tensor.Tensor, len(p.outputs))
	expected := make([][]int, len(p.outputs))
	for i := range outputs {
		var err error
		outputs[i], err = p.outputs[i].allocate(shape, &memory[i])
		if err != nil {
			return nil, err
		}
		if outputs[i] != nil {
			expected[i] = outputs[i].Shape()
		}
	}
	err := p.Session.Run(ctx, inputs, outputs)
	if err != nil && ctx.Err() == nil && slices.ContainsFunc(outputs, func(t *tensor.Tensor) bool { return t != nil }) {
		// A file may declare a wrong shape, and any operator that takes a size as an
		// input can make a shape depend on the picture. Only a run can tell.
		clear(outputs)
		err = p.Session.Run(ctx, inputs, outputs)
	}
	if err != nil {
		return nil, err
	}
	for i, output := range outputs {
		p.outputs[i].learn(shape, expected[i], output.Shape())
	}
	return outputs, nil
}

// allocate returns a tensor for the output in memory, which it enlarges if need
// be, or nil if the shape is not known.
func (o *outputPlan) allocate(run runShape, memory *[]byte) (*tensor.Tensor, error) {
	shape := o.expect(run)
	if shape == nil {
		return nil, nil
	}
	size := o.dtype.Size()
	for _, n := range shape {
		if n > 0 && size > maxInput/n {
			return nil, nil // no real output is so large: let the run say what it is
		}
		size *= n
	}
	if len(*memory) < size {
		*memory = make([]byte, size)
	}
	return tensor.FromBytes(o.dtype, (*memory)[:size], shape...)
}

// expect returns the output's shape in such a run, or nil if it is not known.
func (o *outputPlan) expect(run runShape) []int {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.varies:
		return nil
	case o.declared != nil:
		return o.declared
	}
	return o.seen[run]
}

// expectNothing leaves the output's memory to ONNX Runtime from now on.
func (o *outputPlan) expectNothing() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.varies = true
}

// learn notes the shape that a run gave, and whether it was the expected one.
func (o *outputPlan) learn(run runShape, expected, got []int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case expected != nil && !slices.Equal(expected, got):
		o.varies = o.declared == nil
		o.declared = nil
	case expected == nil && len(o.seen) < maxShapes:
		o.seen[run] = got
	}
}
