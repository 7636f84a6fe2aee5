package session

import (
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/onnx/ops"
	"ortrun/internal/session/kernels"
	"ortrun/internal/tensor"
)

// packedInput is the input through which our operators get their constants. So ONNX Runtime never
// holds or copies those, and they do not count towards the 2 GiB that one of its graphs may have.
const packedInput = "ortrun/packed"

// maxPackers bounds the layers that are packed at once, each of which holds its weights as floats.
const maxPackers = 8

// memory is bytes outside Go's heap.
type memory struct {
	bytes []byte
	free  func()
}

func (m *memory) release() {
	if m != nil {
		m.free()
	}
}

// pack returns a copy of m in which our operators read packedInput in place of their constants.
// The memory holds that input, and then the tail. Weights are read one layer at a time.
func pack(m *onnx.Model, tail []byte) (*onnx.Model, *memory, error) {
	type job struct {
		*ops.Layer
		node      *onnx.Node
		constants []string
		size      int
	}
	var jobs []job
	e, size := graph.Edit(m), 0
	for _, n := range e.Graph.Nodes {
		if n.Domain != ops.Domain {
			continue
		}
		l, err := ops.LayerOf(n)
		if err != nil {
			return nil, nil, err
		}
		j := job{Layer: l, node: n, constants: n.Inputs[len(n.Inputs)-l.Constants():]}
		j.size, err = kernels.PackedSize(l)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", n.Name, err)
		}
		if j.size > 0 {
			l.PackedAt = int64(size)
			size += j.size
			jobs = append(jobs, j)
		}
	}
	packed, err := allocateLasting(size + len(tail))
	if err != nil {
		return nil, nil, err
	}
	copy(packed.bytes[size:], tail)
	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0), maxPackers))
	for _, j := range jobs {
		group.Go(func() error {
			var constants []*tensor.Tensor
			for _, name := range j.constants {
				constants = append(constants, e.Index.Values(name))
			}
			if err := kernels.Pack(j.Layer, constants, packed.bytes[j.PackedAt:][:j.size]); err != nil {
				return fmt.Errorf("%s: %w", j.node.Name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		packed.release()
		return nil, nil, err
	}
	for _, j := range jobs {
		j.SetOn(j.node)
		j.node.Inputs = append(j.node.Inputs[:len(j.node.Inputs)-len(j.constants)], packedInput)
	}
	e.Graph.Inputs = append(e.Graph.Inputs, &onnx.ValueInfo{Name: packedInput, Type: onnx.TensorType(onnx.Uint8, -1)})
	return e.Done(), packed, nil
}
