package checkpoint

import (
	"math"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/tensor"
)

// Fold returns a graph from [Checkpoint.Graph] with its weights as PyTorch's exporters store them: in
// float32, transposed for MatMul, and with each BatchNormalization inside its convolution. A runtime
// does all that for itself, but the tools that quantise a file do not.
func Fold(m *onnx.Model) (*onnx.Model, error) {
	e := graph.Edit(m)
	f := folder{Editor: e, weights: e.Graph.Constants(), producers: e.Graph.Producers()}
	var kept []*onnx.Node
	for _, n := range e.Graph.Nodes {
		folded, err := f.fold(n)
		if err != nil {
			return nil, err
		}
		if !folded {
			kept = append(kept, n)
		}
	}
	e.Graph.Nodes = kept
	return e.Done(), nil
}

type folder struct {
	*graph.Editor
	weights   map[string]*onnx.Tensor
	producers map[string]*onnx.Node
}

// fold does a node's work on the weights, and says whether it could.
func (f folder) fold(n *onnx.Node) (bool, error) {
	if n.Op == "BatchNormalization" { // every definition has one only as the sole reader of a convolution
		return true, f.foldNorm(f.producers[n.Inputs[0]], n)
	}
	weight := f.weights[n.Inputs[0]]
	if weight == nil || n.Op != "Cast" && (n.Op != "Transpose" || len(weight.Dims) != 2) {
		return false, nil
	}
	array, err := weight.Array()
	if err != nil {
		return false, err
	}
	if n.Op == "Cast" {
		array = array.Cast(tensor.Float32)
	} else {
		array, err = array.Permute(1, 0)
	}
	if err != nil {
		return false, err
	}
	f.add(n.Outputs[0], array)
	return true, nil
}

func (f folder) add(name string, array *tensor.Tensor) string {
	f.weights[name] = onnx.NewTensor(name, array)
	f.Graph.Initializers = append(f.Graph.Initializers, f.weights[name])
	return name
}

// foldNorm changes a convolution that has no bias, so that it gives the output of the norm after it.
func (f folder) foldNorm(conv, norm *onnx.Node) error {
	var values [5][]float32
	for i, name := range slices.Concat(conv.Inputs[1:2], norm.Inputs[1:]) {
		array, err := f.weights[name].Array()
		if err != nil {
			return err
		}
		values[i], _ = tensor.Data[float32](array) // every Cast has been folded
	}
	filters, scales, biases, means, variances := slices.Clone(values[0]), values[1], slices.Clone(values[2]), values[3], values[4]
	epsilon := float64(norm.Attr("epsilon").Float)
	channel := 0
	for filter := range slices.Chunk(filters, len(filters)/len(scales)) {
		factor := float64(scales[channel]) / math.Sqrt(float64(variances[channel])+epsilon)
		for i, weight := range filter {
			filter[i] = float32(float64(weight) * factor)
		}
		biases[channel] -= float32(float64(means[channel]) * factor)
		channel++
	}
	weights := graph.Constant(f.Editor, filters, f.weights[conv.Inputs[1]].Dims...)
	conv.Inputs = []string{conv.Inputs[0], weights, graph.Constant(f.Editor, biases, len(biases))}
	conv.Outputs = norm.Outputs
	return nil
}
