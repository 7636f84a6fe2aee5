package optimize

import (
	"context"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/session"
	"ortrun/internal/tensor"
)

// feed is a model's inputs for one image, in the model's order.
type feed = []*tensor.Tensor

// runner is a model on the CPU, whose outputs are new tensors on every run.
type runner struct {
	*session.Session
	model *onnx.Model
}

func newRunner(m *onnx.Model, threads int) (*runner, error) {
	s, err := session.Open(m, session.Options{Threads: threads})
	return &runner{s, m}, err
}

// run casts inputs to the types that the model takes, so that one feed serves a
// float16 model and its float32 rewrite.
func (r *runner) run(ctx context.Context, inputs feed) ([]*tensor.Tensor, error) {
	inputs = slices.Clone(inputs)
	for i, info := range r.model.Inputs() {
		dtype, _ := info.Type.Elem.DType()
		if dtype != inputs[i].DType() {
			inputs[i] = inputs[i].Cast(dtype)
		}
	}
	outputs := make([]*tensor.Tensor, len(r.model.Graph.Outputs))
	return outputs, r.Run(ctx, inputs, outputs)
}

// openProbe finishes e as a model whose one output is the given vectors, concatenated.
func openProbe(e *graph.Editor, elem onnx.ElemType, vectors []string, threads int) (*runner, error) {
	e.Graph.Outputs = []*onnx.ValueInfo{{Name: e.Concat(0, vectors...), Type: onnx.TensorType(elem, -1)}}
	return newRunner(e.Done(), threads)
}

// shapes has the shape of every value of a graph, for one input.
type shapes map[string][]int

// probeShapes asks the runtime for the shapes. That covers every operator that
// it can run, where inferring them would need a rule for each.
func probeShapes(ctx context.Context, m *onnx.Model, inputs feed, threads int) (shapes, error) {
	e, found := graph.Edit(m), shapes{}
	for name, t := range e.Graph.Constants() {
		found[name] = t.Dims
	}
	var names, vectors []string
	for _, input := range e.Graph.Inputs {
		names = append(names, input.Name)
	}
	for _, n := range e.Graph.Nodes {
		names = append(names, n.Outputs...)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" || e.Index.Constant(name) != nil })
	end := e.Ints(-1)
	for _, name := range names {
		vectors = append(vectors, e.Op("Shape", name), end)
	}
	r, err := openProbe(e, onnx.Int64, vectors, threads)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	outputs, err := r.run(ctx, inputs)
	if err != nil {
		return nil, err
	}
	sizes, err := tensor.Data[int64](outputs[0])
	for _, size := range sizes {
		if size < 0 {
			names = names[1:]
		} else {
			found[names[0]] = append(found[names[0]], int(size))
		}
	}
	return found, err
}
