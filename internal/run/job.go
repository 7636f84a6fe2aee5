package run

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"ortrun/internal/base/usage"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/run/arrays"
	"ortrun/internal/session"
	"ortrun/internal/tensor/npy"
)

// A Job is one 'ortrun run', after its flags have been read.
type Job struct {
	Model  *onnx.Model
	Arrays *arrays.Reader

	Inputs        []string // each is [NAME=]ARRAY
	Fill          string   // a number or "random", for the inputs that are not given
	Seed          uint64
	Dims          []string // each is NAME=N or INPUT:AXIS=N
	Preprocessing family.Overrides
	ImageFlag     string // a flag that was given, and is an error unless an input is an image

	Session session.Options // its Outputs may name any values of the main graph
	Timeout time.Duration   // of each run, or 0
	All     bool            // report every value

	// At most one of these says what the outputs are checked against.
	Compare   string      // saved arrays
	Reference *onnx.Model // another model
	TestData  string      // a folder of test_data_set_N
	Tolerance Tolerance

	// Start starts ONNX Runtime. It is called only once the inputs are known to be good.
	Start func(context.Context) error
	// Save is given the outputs, before they are checked.
	Save func([]Output) error
	Warn func(string)
}

// Run runs the model and checks its outputs. A check that fails is not an error: see [Report.Mismatch].
func (j *Job) Run(ctx context.Context) (*Report, error) {
	if j.TestData != "" {
		return j.runTestData(ctx)
	}
	inputs, err := j.gatherInputs(ctx)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(j.protect(j.Model), j.protect(j.Reference)); err != nil {
		return nil, err
	}
	if j.Reference != nil {
		return j.runAgainst(ctx, inputs)
	}
	return j.runOnce(ctx, inputs)
}

// protect refuses to save over a model, which may be nil, or over its weights.
func (j *Job) protect(model *onnx.Model) error {
	if model == nil {
		return nil
	}
	weights, _ := model.ExternalFiles() // opening the model reports any error
	for _, path := range append(weights, model.Path) {
		if err := j.Arrays.Protect(path); err != nil {
			return err
		}
	}
	return nil
}

func (j *Job) open(ctx context.Context) (*Runner, error) {
	if err := j.Start(ctx); err != nil {
		return nil, err
	}
	return Open(ctx, j.Model, j.Session)
}

func (j *Job) runWithTimeout(ctx context.Context, runner *Runner, inputs []Input) ([]Output, error) {
	if j.Timeout > 0 {
		cause := fmt.Errorf("the run did not end within the timeout of %v", j.Timeout)
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, j.Timeout, cause)
		defer cancel()
	}
	return runner.Run(ctx, inputs)
}

func (j *Job) runOnce(ctx context.Context, inputs []Input) (_ *Report, err error) {
	var wantNames []string
	var want []npy.Array
	if j.Compare != "" {
		wantNames, want, err = j.Arrays.All(ctx, j.Compare, 0)
		if err != nil {
			return nil, err
		}
	}
	runner, err := j.open(ctx)
	if err != nil {
		return nil, err
	}
	defer runner.Close()
	outputs, err := j.runWithTimeout(ctx, runner, inputs)
	if err != nil {
		return nil, err
	}
	if err := j.Save(outputs); err != nil {
		return nil, err
	}
	if j.Compare == "" {
		return j.newReport(inputs, outputs, nil), nil
	}
	// The file may hold the inputs too, and more than --outputs picks.
	isExtra := func(name string) bool { return j.Session.Outputs != nil || find(j.Model.Graph.Inputs, name) != nil }
	comparisons, err := j.Tolerance.CompareArrays(outputs, wantNames, want, isExtra)
	if err != nil {
		return nil, usage.Mark(arrays.In(j.Compare, err))
	}
	return j.newReport(inputs, outputs, comparisons), nil
}

func (j *Job) runAgainst(ctx context.Context, inputs []Input) (*Report, error) {
	pair := &Pair{Model: j.Model, Reference: j.Reference, Tolerance: j.Tolerance, Session: j.Session, Run: j.runWithTimeout}
	if _, err := pair.ReferenceInputs(inputs); err != nil {
		return nil, usage.Mark(err)
	}
	if err := j.Start(ctx); err != nil {
		return nil, err
	}
	divergence, err := pair.Compare(ctx, inputs)
	if err != nil {
		return nil, err
	}
	for _, warning := range divergence.Warnings {
		j.Warn(warning)
	}
	report := j.newReport(inputs, divergence.Outputs, divergence.Comparisons)
	report.Against = divergence
	return report, j.Save(divergence.Outputs)
}

func (j *Job) runTestData(ctx context.Context) (*Report, error) {
	dirs, err := FindTestSets(j.TestData)
	if err != nil {
		return nil, err
	}
	runner, err := j.open(ctx)
	if err != nil {
		return nil, err
	}
	defer runner.Close()
	tolerance := j.Tolerance
	tolerance.SameType = true
	report := &Report{Schema: 1}
	for _, dir := range dirs {
		inputs, want, err := ReadTestSet(j.Model, dir)
		if err != nil {
			return nil, err
		}
		outputs, err := j.runWithTimeout(ctx, runner, inputs)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", dir, err)
		}
		comparisons := tolerance.CompareOutputs(outputs, want)
		mismatch := firstMismatch(dir+": ", comparisons)
		report.Sets = append(report.Sets, testSetReport{dir, mismatch == "", comparisons})
		report.Mismatch = cmp.Or(report.Mismatch, mismatch)
	}
	report.Passed = new(report.Mismatch == "")
	return report, nil
}
