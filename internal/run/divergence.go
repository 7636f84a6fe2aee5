package run

import (
	"context"
	"fmt"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
)

// Divergence says where two models part. Its JSON is a public contract (docs/run.md).
type Divergence struct {
	Reference string             `json:"reference"`
	First     *TensorDifference  `json:"first,omitempty"`        // the first beyond the tolerance
	Jump      *TensorDifference  `json:"largest_jump,omitempty"` // of those beyond it, the one that adds the most error
	Tensors   []TensorDifference `json:"tensors"`                // all that were compared, in the model's order

	Outputs     []Output     `json:"-"` // the model's
	Comparisons []Comparison `json:"-"` // of the outputs
	Warnings    []string     `json:"-"`
}

// TensorDifference is one tensor of a model, compared with the reference's.
type TensorDifference struct {
	Comparison
	Node          *NodeName `json:"node,omitempty"`
	ReferenceNode *NodeName `json:"reference_node,omitempty"`
	// RelativeError is nil unless both are numbers of one shape. See relativeError.
	RelativeError *float64 `json:"relative_error,omitempty"`
	// AddedError is the relative error that remains when the nodes that compute
	// this tensor are given the reference's values for the shared tensors before it.
	AddedError *float64 `json:"added_error,omitempty"`
}

// NodeName identifies the node that computes a tensor.
type NodeName struct {
	Op   string `json:"op"`
	Name string `json:"name"`
	// Then lists the operators that only quantise, cast or copy the node's result
	// on its way to the tensor.
	Then []string `json:"then,omitempty"`
}

// locate picks the first difference and the largest jump.
func (d *Divergence) locate() {
	most := 0.0
	for i := range d.Tensors {
		t := &d.Tensors[i]
		if t.Passed {
			continue
		}
		if d.First == nil {
			d.First = t
		}
		if t.AddedError != nil && *t.AddedError > most {
			d.Jump, most = t, *t.AddedError
		}
	}
}

// tracer compares the tensors that two models have in common.
type tracer struct {
	*Pair
	*Divergence
	model, reference *traced

	shared        []string          // in the model's order
	referenceName map[string]string // of each of those; only an output's can differ
	// replaceable has the model's dtype for each tensor so far whose place the
	// reference's value can take.
	replaceable map[string]tensor.DType
}

// trace compares every shared tensor. All those of a large model would not fit in
// memory together, so they are fetched in groups. The size of each group is
// estimated from the largest tensor of the one before.
func (t *tracer) trace(ctx context.Context) error {
	const groupBytes, firstGroup, growth = 256 << 20, 8, 4
	count := firstGroup
	for names := t.shared; len(names) > 0; {
		group := names[:min(count, len(names))]
		names = names[len(group):]
		largest, err := t.traceGroup(ctx, group)
		if err != nil {
			return err
		}
		count = max(min(growth*count, groupBytes/max(largest, 1)), 1)
	}
	return nil
}

// traceGroup compares some tensors, and returns the bytes of the largest.
func (t *tracer) traceGroup(ctx context.Context, group []string) (largest int, err error) {
	got, err := t.fetch(ctx, cutAt(t.model.Model, group), t.model.inputs)
	if err != nil {
		return 0, err
	}
	before := t.model.nearest(group, t.shared)
	want, err := t.fetchReference(ctx, slices.Concat(group, before))
	if err != nil {
		return 0, err
	}
	start := len(t.Tensors)
	var numeric []string
	for _, output := range got {
		a, errA := output.Value.Array()
		b, errB := want[output.Name].Array()
		// One model may hold as quantised bytes what the other holds as floats.
		if errA != nil || errB != nil || a.DType().IsFloat() != b.DType().IsFloat() {
			continue
		}
		if slices.Equal(a.Shape(), b.Shape()) {
			t.replaceable[output.Name] = a.DType()
		}
		numeric = append(numeric, output.Name)
		t.Tensors = append(t.Tensors, t.difference(output, want[output.Name]))
		largest = max(largest, len(output.Value.Data), len(want[output.Name].Data))
	}
	if len(numeric) == 0 {
		return largest, nil
	}
	return largest, t.addedErrors(ctx, t.Tensors[start:], numeric, before, want)
}

// addedErrors finds how much error each node adds, by running it on the
// reference's values. To subtract the error of its inputs would not do: a sigmoid
// or a TopK magnifies small errors, and would be blamed for them.
func (t *tracer) addedErrors(ctx context.Context, differences []TensorDifference, names, before []string, want map[string]*onnx.Value) error {
	var given []Input
	for _, name := range before {
		if dtype, ok := t.replaceable[name]; ok {
			array, err := want[name].Array()
			if err != nil {
				return err
			}
			given = append(given, Input{Name: name, Value: onnx.ValueOf(array.Cast(dtype))})
		}
	}
	isolated, err := t.fetch(ctx, t.model.isolate(names, given), slices.Concat(t.model.inputs, given))
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil { // the two models may mean different things by one name
		t.Warnings = append(t.Warnings, fmt.Sprintf("the added error is unknown from %s to %s: %v",
			names[0], names[len(names)-1], err))
		return nil
	}
	for i, name := range names {
		differences[i].AddedError = relativeError(isolated[i].Value, want[name])
	}
	return nil
}

// fetchReference returns the reference's values, by the model's names for them.
func (t *tracer) fetchReference(ctx context.Context, names []string) (map[string]*onnx.Value, error) {
	theirs := make([]string, len(names))
	for i, name := range names {
		theirs[i] = t.referenceName[name]
	}
	distinct := slices.Compact(slices.Sorted(slices.Values(theirs)))
	outputs, err := t.fetch(ctx, cutAt(t.reference.Model, distinct), t.reference.inputs)
	if err != nil {
		return nil, err
	}
	values := map[string]*onnx.Value{}
	for i, name := range names {
		values[name] = outputs[slices.Index(distinct, theirs[i])].Value
	}
	return values, nil
}

func (t *tracer) fetch(ctx context.Context, m *onnx.Model, inputs []Input) ([]Output, error) {
	opts := t.Session
	opts.Outputs = nil
	opts.CacheDir = "" // this graph is never run again
	return t.runOnce(ctx, m, opts, inputs)
}

func (t *tracer) difference(got Output, want *onnx.Value) TensorDifference {
	comparisons := t.Tolerance.compare(got, want)
	// A sequence has a comparison for each item, and its first failure stands for it.
	failed := slices.IndexFunc(comparisons, func(c Comparison) bool { return !c.Passed })
	d := TensorDifference{
		Comparison:    comparisons[max(failed, 0)],
		Node:          t.model.node(got.Name),
		ReferenceNode: t.reference.node(t.referenceName[got.Name]),
		RelativeError: relativeError(got.Value, want),
	}
	d.Name = got.Name
	return d
}

// setOutput records an output of the ordinary runs, in place of any traced one.
func (t *tracer) setOutput(got Output, want *onnx.Value) {
	d := t.difference(got, want)
	at := slices.IndexFunc(t.Tensors, func(traced TensorDifference) bool { return traced.Name == got.Name })
	if at < 0 {
		t.Tensors = append(t.Tensors, d)
		return
	}
	d.AddedError = t.Tensors[at].AddedError
	t.Tensors[at] = d
}
