package examples

import (
	"gonum.org/v1/gonum/mat"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/postprocess"
)

// MetadataKey marks a model that [Classifier.AppendTo] made. Its value is the summary.
const MetadataKey = "ortrun_examples"

const outputName = "probabilities"

// AppendTo returns a copy of an embedding model whose only output is the probability of each class.
// head says how the model's own output becomes an embedding.
func (c *Classifier) AppendTo(model *onnx.Model, head *postprocess.Head) *onnx.Model {
	e := graph.Edit(model)
	output := e.Graph.Outputs[head.Outputs.Main]
	_, width := c.units.Dims()
	unit := e.Op("LpNormalization", pool(e, output.Name, head, width))

	known := len(c.Names) - 1
	logits := c.linear(e, unit, 0, known)
	nearest := e.MaxAlong(e.Op("MatMul", unit, constant(e, c.units.T())), 1)
	shortfall := e.Op("Sub", graph.Scalar(e, float32(c.Floor)), nearest)
	unknown := e.Op("Add", e.MaxAlong(logits, 1), e.Op("Mul", shortfall, graph.Scalar[float32](e, steepness)))
	if len(c.bias) > known {
		unknown = e.Op("Max", unknown, c.linear(e, unit, known, known+1))
	}
	probabilities := e.Node("Softmax", e.Concat(1, logits, unknown)).SetAttr("axis", 1).Outputs
	if e.Graph.Producers()[outputName] == nil {
		probabilities[0] = outputName
	}

	declared := onnx.TensorType(onnx.Float32, 1, len(c.Names))
	if !head.Unbatched && len(output.Type.Shape) > 0 {
		declared.Shape[0] = output.Type.Shape[0]
	}
	e.Graph.Outputs = []*onnx.ValueInfo{{Name: probabilities[0], Type: declared}}
	e.SetMeta(MetadataKey, c.Summary()[0])
	return e.Done()
}

// pool does to an output what postprocess does, and gives float32 of the shape [batch, width].
func pool(e *graph.Editor, x string, head *postprocess.Head, width int) string {
	x = e.Node("Cast", x).SetAttr("to", int(onnx.Float32)).Outputs[0]
	if head.Form == postprocess.Features {
		if head.ChannelsLast {
			x = e.Node("Transpose", e.Op("Reshape", x, e.Ints(0, -1, width))).SetAttr("perm", []int{0, 2, 1}).Outputs[0]
		}
		x = e.Op("Reshape", x, e.Ints(0, width, -1))
		if head.Pooling == postprocess.FirstToken {
			x = e.Node("Gather", x, e.Ints(0)).SetAttr("axis", 2).Outputs[0]
		} else {
			x = e.Op("GlobalAveragePool", x)
		}
	}
	return e.Op("Reshape", x, e.Ints(-1, width))
}

// linear gives the logits of the classes from first up to end.
func (c *Classifier) linear(e *graph.Editor, unit string, first, end int) string {
	width, _ := c.weights.Dims()
	bias := mat.NewDense(1, end-first, c.bias[first:end])
	return e.Op("Gemm", unit, constant(e, c.weights.Slice(0, width, first, end)), constant(e, bias))
}

func constant(e *graph.Editor, m mat.Matrix) string {
	rows, columns := m.Dims()
	values := make([]float32, 0, rows*columns)
	for row := range rows {
		for column := range columns {
			values = append(values, float32(m.At(row, column)))
		}
	}
	return graph.Constant(e, values, rows, columns)
}
