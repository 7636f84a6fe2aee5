package predict

import (
	"image"
	"slices"
	"sync"

	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
)

// outputPlan knows what it can of an output's shape before a run, so that ONNX
// Runtime can write it straight into our memory.
type outputPlan struct {
	dtype    tensor.DType
	declared []int    // where the model fixes its inputs and this output
	seen     sync.Map // otherwise, by runShape, what the first such run gave
	varies   bool     // the shape depends on what is in the picture
}

// runShape is what an output's shape depends on, unless it varies.
type runShape struct {
	images int
	size   image.Point
}

// sizedByData lists the operators whose output's shape depends on values.
var sizedByData = []string{"NonMaxSuppression", "NonZero", "Compress", "Unique", "If", "Loop"}

func planOutputs(m *onnx.Model) []outputPlan {
	varies := map[string]bool{}
	for _, n := range m.Graph.Nodes {
		// The operators of most other domains are functions that we cannot see into.
		opaque := n.Domain != "" && n.Domain != "ai.onnx" && n.Domain != "com.microsoft"
		if opaque || slices.Contains(sizedByData, n.Op) || slices.ContainsFunc(n.Inputs, func(in string) bool { return varies[in] }) {
			for _, name := range n.Outputs {
				varies[name] = name != ""
			}
		}
	}
	free := slices.ContainsFunc(m.Inputs(), func(in *onnx.ValueInfo) bool {
		_, fixed := in.Type.Sizes()
		return !fixed
	})
	plans := make([]outputPlan, len(m.Graph.Outputs))
	for i, info := range m.Graph.Outputs {
		dtype, numeric := info.Type.Elem.DType()
		plans[i].dtype, plans[i].varies = dtype, varies[info.Name] || !numeric
		if shape, fixed := info.Type.Sizes(); fixed && !free {
			plans[i].declared = shape
		}
	}
	return plans
}

// allocate returns a tensor for the output in memory, which it enlarges if need
// be, or nil if the shape is not known.
func (o *outputPlan) allocate(key runShape, memory *[]byte) (*tensor.Tensor, error) {
	shape := o.declared
	if seen, ok := o.seen.Load(key); ok {
		shape, _ = seen.([]int)
	}
	if shape == nil || o.varies {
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

func (o *outputPlan) learn(key runShape, output *tensor.Tensor) {
	if o.declared == nil && !o.varies {
		o.seen.LoadOrStore(key, output.Shape())
	}
}
