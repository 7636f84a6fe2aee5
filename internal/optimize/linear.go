package optimize

import (
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/tensor"
)

// leastLinear is the width from which a linear layer repays rounding its inputs during a run.
const leastLinear = 64

// linearWeights returns the weights of a MatMul or Gemm as [outputs, inputs], or nil if it is not worth quantising.
func linearWeights(x *graph.Index, n *onnx.Node) *tensor.Tensor {
	plain := n.Int("transA", 0) == 0 && graph.Number(n, "alpha", 1) == 1 && graph.Number(n, "beta", 1) == 1
	name := graph.Input(n, 1)
	dims, _ := x.Shape(name).Ints()
	if !graph.Checked(n) || !plain || !x.IsConstant(name) || x.Elem(name) != onnx.Float32 || len(dims) != 2 || slices.Min(dims) < leastLinear {
		return nil
	}
	weights := x.Values(name)
	if weights != nil && n.Int("transB", 0) == 0 {
		weights, _ = weights.Permute(1, 0) // it has two axes
	}
	return weights
}

// linear turns a layer into a MatMulInteger. Each token gets a scale of its own during the run, since
// a few tokens of a transformer have values that are far larger than those of all the others.
func (q *quantiser) linear(n *onnx.Node, matrix *tensor.Tensor) error {
	k := kernel{outputs: matrix.Shape()[0], inputs: matrix.Shape()[1], height: 1, width: 1, groups: 1}
	k.bias = make([]float32, k.outputs)
	var err error
	k.weights, err = tensor.Data[float32](matrix.Contiguous())
	if err != nil {
		return err
	}
	r := k.round(1, make([]float64, k.inputs))
	turned := make([]int8, len(r.weights))
	for i, weight := range r.weights {
		turned[i%k.inputs*k.outputs+i/k.inputs] = weight
	}

	e, x := q.Editor, n.Inputs[0]
	zero := q.Once(func() string { return graph.Scalar(e, uint8(128)) }, "zero")
	scales := q.Once(func() string {
		peaks := q.Op("Max", q.MaxAlong(q.Op("Abs", x), -1), graph.Scalar(e, float32(1e-30)))
		return q.Op("Div", peaks, graph.Scalar(e, float32(127)))
	}, "scales", x)
	bytes := q.Once(func() string {
		return q.Op("QuantizeLinear", q.Op("Div", x, scales), graph.Scalar(e, float32(1)), zero)
	}, "bytes", x)
	sums := q.Cast(q.Op("MatMulInteger", bytes, graph.Constant(e, turned, k.inputs, k.outputs), zero), onnx.Float32)
	scaled := q.Op("Mul", sums, graph.Constant(e, r.scales, k.outputs))
	if bias := graph.Input(n, 2); bias != "" {
		graph.Become(n, "Add", q.Op("Mul", scaled, scales), bias)
	} else {
		graph.Become(n, "Mul", scaled, scales)
	}
	return nil
}
