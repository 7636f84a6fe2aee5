package optimize

import (
	"context"
	"fmt"
	"math"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/tensor"
)

// How far a rewritten graph's outputs may lie from the original's, as a share of
// the value, or of 1 where that is smaller. The runtime may add in another
// order, and a float16 original has rounded its inputs and outputs.
const (
	tolerance     = 1e-3
	halfTolerance = 5e-2
)

// prover compares rewritten graphs with the original, by running both.
type prover struct {
	inputs    [2]feed             // two different images at the exported size
	outputs   [2][]*tensor.Tensor // the original's
	tolerance float64
	threads   int // of each run
}

func newProver(ctx context.Context, original *onnx.Model, inputs [2]feed, tolerance float64, threads int) (*prover, error) {
	r, err := newRunner(original, threads)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	p := &prover{inputs: inputs, tolerance: tolerance, threads: threads}
	for i := range inputs {
		p.outputs[i], err = r.run(ctx, inputs[i])
		if err != nil {
			return nil, err
		}
	}
	return p, nil
}

// proveWidening returns how far wide's outputs lie from those of the float16
// model at path. Rounding reorders near ties, so a graph that chooses its best
// boxes is compared by the scores that it chooses from.
func proveWidening(ctx context.Context, path string, wide *onnx.Model, inputs [2]feed, threads int) (float64, error) {
	half, err := onnx.Open(path)
	at := slices.IndexFunc(wide.Graph.Nodes, chooses)
	if at >= 0 {
		half, err = onnx.Load(path)
		if err == nil {
			scores := wide.Graph.Nodes[at].Inputs[0]
			half, wide = upTo(half, scores), upTo(wide, scores)
		}
	}
	if err != nil {
		return 0, err
	}
	p, err := newProver(ctx, half, inputs, halfTolerance, threads)
	if err != nil {
		return 0, err
	}
	r, err := newRunner(wide, threads)
	if err != nil {
		return 0, err
	}
	defer r.Close()
	return p.same(ctx, r)
}

func chooses(n *onnx.Node) bool {
	return slices.Contains([]string{"TopK", "ArgMax", "Greater", "NonMaxSuppression"}, n.Op)
}

// upTo returns the part of m that computes a value.
func upTo(m *onnx.Model, value string) *onnx.Model {
	e := graph.Edit(m)
	cast := e.Node("Cast", value).SetAttr("to", int(onnx.Float32))
	e.Graph.Outputs = []*onnx.ValueInfo{{Name: cast.Outputs[0], Type: onnx.Type{Kind: onnx.KindTensor, Elem: onnx.Float32}}}
	return e.Done()
}

// same checks each image alone, and returns the largest difference.
func (p *prover) same(ctx context.Context, r *runner) (worst float64, err error) {
	for i := range p.inputs {
		got, err := r.run(ctx, p.inputs[i])
		if err != nil {
			return 0, err
		}
		difference, err := p.compare(r, got, p.outputs[i])
		if err != nil {
			return 0, err
		}
		worst = max(worst, difference)
	}
	return worst, nil
}

// batches checks that two images together get what each got alone.
func (p *prover) batches(ctx context.Context, r *runner) error {
	both, err := stack(p.inputs[0][0], p.inputs[1][0])
	if err != nil {
		return err
	}
	got, err := r.run(ctx, feed{both})
	if err != nil {
		return err
	}
	want := make([]*tensor.Tensor, len(got))
	for i := range want {
		want[i], err = stack(p.outputs[0][i], p.outputs[1][i])
		if err != nil {
			return err
		}
	}
	_, err = p.compare(r, got, want)
	return err
}

// leastStride returns the least of stride, twice that and so on, for which the
// model runs on a strip that thin along each of the given axes. It is more than
// the graph's own where a TopK wants more boxes than the strip has cells.
func (p *prover) leastStride(ctx context.Context, r *runner, axes []int, stride int) (int, error) {
	image := p.inputs[0][0]
	for _, axis := range axes {
		for {
			strip, err := image.Narrow(axis, 0, stride)
			if err == nil {
				_, err = r.run(ctx, feed{strip})
			}
			if err == nil {
				break
			}
			stride *= 2
			if slices.ContainsFunc(axes, func(axis int) bool { return image.Shape()[axis]%stride != 0 }) || stride >= image.Shape()[axis] {
				return 0, err
			}
		}
	}
	return stride, nil
}

func (p *prover) compare(r *runner, got, want []*tensor.Tensor) (worst float64, err error) {
	for i, output := range r.model.Graph.Outputs {
		a, b := got[i].Shape(), want[i].Shape()
		if !slices.Equal(a, b) {
			return 0, fmt.Errorf("%s has the shape %s, expected %s", output.Name, tensor.FormatShape(a), tensor.FormatShape(b))
		}
		difference := largestDifference(got[i], want[i])
		if !(difference <= p.tolerance) {
			return 0, fmt.Errorf("%s differs from the original's by %.2g, expected at most %g", output.Name, difference, p.tolerance)
		}
		worst = max(worst, difference)
	}
	return worst, nil
}

// largestDifference is relative to want, but absolute below 1.
func largestDifference(got, want *tensor.Tensor) (worst float64) {
	a, _ := tensor.Data[float64](got.Cast(tensor.Float64).Contiguous()) // of that type, so it cannot fail
	b, _ := tensor.Data[float64](want.Cast(tensor.Float64).Contiguous())
	for i := range a {
		if a[i] != b[i] && (!math.IsNaN(a[i]) || !math.IsNaN(b[i])) {
			worst = max(worst, math.Abs(a[i]-b[i])/max(math.Abs(b[i]), 1))
		}
	}
	return worst
}

// stack lays b after a along their first axis.
func stack(a, b *tensor.Tensor) (*tensor.Tensor, error) {
	if a.Rank() == 0 || !slices.Equal(a.Shape(), b.Shape()) {
		return nil, fmt.Errorf("the shapes %s and %s cannot be joined into a batch", tensor.FormatShape(a.Shape()), tensor.FormatShape(b.Shape()))
	}
	first, _ := a.Contiguous().Bytes() // fails only if not contiguous
	second, _ := b.Contiguous().Bytes()
	shape := slices.Clone(a.Shape())
	shape[0] *= 2
	return tensor.FromBytes(a.DType(), slices.Concat(first, second), shape...)
}
