package run

import (
	"context"
	"fmt"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/session"
	"ortrun/internal/tensor"
	"ortrun/internal/tensor/npy"
)

// Pair is a model, and the reference that it should agree with.
type Pair struct {
	Model, Reference *onnx.Model
	Tolerance        Tolerance
	// Session's Outputs, if set, are compared in place of the models' outputs.
	Session session.Options
	// Run is [Runner.Run], with any timeout.
	Run func(context.Context, *Runner, []Input) ([]Output, error)
}

// Compare runs both models on the inputs, which were gathered for p.Model.
//
// The outputs are taken from ordinary runs, and they alone decide whether the
// models agree. The intermediate tensors come from further runs, because asking
// for one stops ONNX Runtime from fusing the nodes around it, and a fault may lie
// in just such a fusion.
func (p *Pair) Compare(ctx context.Context, inputs []Input) (*Divergence, error) {
	referenceInputs, err := p.ReferenceInputs(inputs)
	if err != nil {
		return nil, err
	}
	got, err := p.runOnce(ctx, p.Model, p.Session, inputs)
	if err != nil {
		return nil, err
	}
	want, err := p.runOnce(ctx, p.Reference, p.Session, referenceInputs)
	if err != nil {
		return nil, err
	}
	d := &Divergence{Reference: p.Reference.Path, Tensors: []TensorDifference{}, Outputs: got}
	t := &tracer{Pair: p, Divergence: d, referenceName: map[string]string{}, replaceable: map[string]tensor.DType{}}
	t.model, err = loadTraced(p.Model, inputs)
	if err != nil {
		return nil, err
	}
	t.reference, err = loadTraced(p.Reference, referenceInputs)
	if err != nil {
		return nil, err
	}
	for _, name := range t.reference.tensors(outputNames(want)) {
		t.referenceName[name] = name
	}
	paired := counterparts(outputNames(want), outputNames(got))
	for i, name := range paired {
		t.referenceName[name] = want[i].Name
	}
	t.shared = slices.DeleteFunc(t.model.tensors(outputNames(got)), func(name string) bool { return t.referenceName[name] == "" })
	if err := t.trace(ctx); err != nil {
		return nil, err
	}

	for i, name := range paired {
		at := slices.Index(outputNames(got), name)
		if at < 0 {
			problem := fmt.Sprintf("%s has no such output, only %s", p.Model.Path, npy.List(outputNames(got)))
			d.Comparisons = append(d.Comparisons, Comparison{Name: name, Problem: problem})
			continue
		}
		d.Comparisons = append(d.Comparisons, p.Tolerance.compare(got[at], want[i].Value)...)
		t.setOutput(got[at], want[i].Value)
	}
	d.locate()
	return d, nil
}

// ReferenceInputs returns the same inputs under the reference's names. Floats are
// cast to its types, so that a float16 conversion can be compared with its original.
func (p *Pair) ReferenceInputs(inputs []Input) ([]Input, error) {
	names := make([]string, len(inputs))
	for i, input := range inputs {
		names[i] = input.Name
	}
	feed := NewFeed(p.Reference)
	for i, name := range counterparts(names, namesOf(p.Reference.Inputs())) {
		declared, err := feed.Declared(name)
		if err != nil {
			continue // the reference does without this input
		}
		value := inputs[i].Value
		array, err := value.Array()
		if err == nil && array.DType().IsFloat() && ElementsOf(declared).IsFloat() {
			value = onnx.ValueOf(array.Cast(ElementsOf(declared)))
		}
		if err := feed.Set(name, value, "the input of "+p.Model.Path); err != nil {
			return nil, fmt.Errorf("%s cannot take the same inputs: %v", p.Reference.Path, err) //nolint:errorlint // its hint is about a file
		}
	}
	missing := feed.missing()
	if len(missing) > 0 {
		return nil, fmt.Errorf("%s also needs the input %s, which %s does not have",
			p.Reference.Path, describe(missing), p.Model.Path)
	}
	return feed.Inputs()
}

// counterparts returns the target of each name, which is normally the name itself.
// Converters often rename inputs and outputs, so the names and targets that are
// left over are paired in order, provided that there are equally many.
func counterparts(names, targets []string) []string {
	spare := slices.DeleteFunc(slices.Clone(targets), func(target string) bool { return slices.Contains(names, target) })
	paired := slices.Clone(names)
	if len(names) != len(targets) {
		return paired
	}
	for i, name := range names {
		if !slices.Contains(targets, name) && len(spare) > 0 {
			paired[i], spare = spare[0], spare[1:]
		}
	}
	return paired
}

func outputNames(outputs []Output) []string {
	names := make([]string, len(outputs))
	for i, output := range outputs {
		names[i] = output.Name
	}
	return names
}

func (p *Pair) runOnce(ctx context.Context, m *onnx.Model, opts session.Options, inputs []Input) ([]Output, error) {
	runner, err := Open(ctx, m, opts)
	if err != nil {
		return nil, err
	}
	defer runner.Close()
	return p.Run(ctx, runner, inputs)
}
