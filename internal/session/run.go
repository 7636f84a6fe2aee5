package session

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
)

// Run runs the model on inputs, which are in the order of [onnx.Model.Inputs].
// Only one that is not contiguous is copied.
//
// There is a slot in outputs for each output, in order. A tensor in a slot must
// have the output's dtype and shape, and is written in place. A nil slot gets a
// new tensor.
//
// If a rewritten graph fails, the model is run as it is written.
//
// Cancelling ctx ends the run after the operator in hand, with ctx's cause.
func (s *Session) Run(ctx context.Context, inputs, outputs []*tensor.Tensor) error {
	if len(inputs) != len(s.inputs) || len(outputs) != len(s.outputs) {
		return fmt.Errorf("%s has %d inputs and %d outputs, and was given %d and %d",
			s.model, len(s.inputs), len(s.outputs), len(inputs), len(outputs))
	}
	names, values := make([]string, len(inputs)), make([]*onnx.Value, len(inputs))
	for i, input := range inputs {
		names[i], values[i] = s.inputs[i].Name, onnx.ValueOf(input)
	}
	into := make([]*onnx.Value, len(outputs))
	for i, output := range outputs {
		// ONNX Runtime never writes an output that is also an input, and only one
		// of two that are the same. It refuses memory that contradicts the file.
		name := s.outputs[i]
		if output != nil && output.IsContiguous() && !slices.Contains(names, name) && count(s.outputs, name) == 1 && s.isAsDeclared(name, output) {
			into[i] = onnx.ValueOf(output)
		}
	}
	results, err := s.run(ctx, names, values, into)
	if err != nil && s.rewritten != nil && ctx.Err() == nil {
		clear(into)
		results, err = s.runAgain(ctx, names, values)
	}
	if err != nil {
		return err
	}
	for i, result := range results {
		if into[i] != nil {
			continue
		}
		if err := deliver(result, &outputs[i]); err != nil {
			return fmt.Errorf("output %q of %s: %w", s.outputs[i], s.model, err)
		}
	}
	return nil
}

func (s *Session) isAsDeclared(name string, output *tensor.Tensor) bool {
	fits := func(declared, size int) bool { return declared < 0 || declared == size }
	return s.declared[name] == nil || slices.EqualFunc(s.declared[name], output.Shape(), fits)
}

func count(names []string, name string) (n int) {
	for _, other := range names {
		if other == name {
			n++
		}
	}
	return n
}

// deliver puts a result that was not written in place into its slot.
func deliver(result *onnx.Value, slot **tensor.Tensor) error {
	array, err := result.Array()
	switch to := *slot; {
	case err != nil:
		return err
	case to == nil:
		*slot = array
		return nil
	case to.DType() != array.DType() || !slices.Equal(to.Shape(), array.Shape()):
		return fmt.Errorf("it is %s, and its slot holds %s", array, to)
	default:
		return to.CopyFrom(array)
	}
}

// RunValues is [Session.Run] for values of any kind, fed by name. An optional
// input may be nil or left out, and an initializer that the graph lists among
// its inputs may be overridden.
func (s *Session) RunValues(ctx context.Context, inputs map[string]*onnx.Value) ([]*onnx.Value, error) {
	var names []string
	var values []*onnx.Value
	for name, value := range inputs {
		if value == nil {
			continue
		}
		if value.Kind == onnx.KindSequence && len(value.Items) == 0 {
			value = &onnx.Value{Kind: onnx.KindSequence, Elem: s.elemOf(name)} // it has a type, though it has no items
		}
		names, values = append(names, name), append(values, value)
	}
	return s.run(ctx, names, values, make([]*onnx.Value, len(s.outputs)))
}

func (s *Session) elemOf(input string) onnx.ElemType {
	if i := slices.IndexFunc(s.inputs, func(v *onnx.ValueInfo) bool { return v.Name == input }); i >= 0 {
		return s.inputs[i].Type.Innermost().Elem
	}
	return onnx.Float32 // the run will refuse the name
}

// run returns the outputs for which into has no memory, and nil for the others.
func (s *Session) run(ctx context.Context, names []string, inputs, into []*onnx.Value) ([]*onnx.Value, error) {
	s.closing.RLock()
	defer s.closing.RUnlock()
	if s.binding == nil {
		return nil, errors.New("the session is closed")
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if !s.device.IsCPU() && !s.hasRun.Swap(true) {
		defer keepSignals()() // some of a GPU's libraries load only now
	}
	names, inputs, err := s.rewritten.addInputs(ctx, names, inputs)
	if err != nil {
		return nil, err
	}
	results, err := s.runNative(ctx, names, inputs, into)
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return results, s.device.explain(s.runError(err))
}
