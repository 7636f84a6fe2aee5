// Package optimize rewrites a model so that it does less work, and proves the
// result before anything is written.
//
// There are two stages. The exact one widens float16, frees the batch, height
// and width of a static export, and spells out a slow Softmax; each change is
// kept only if it reproduces the original's outputs. The other, on request,
// quantises to 8 bits, and is judged by its detections on real images. Only
// standard ONNX operators are written.
package optimize

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"ortrun/internal/analyze/eval"
	"ortrun/internal/base/hint"
	"ortrun/internal/bench"
	"ortrun/internal/media/imageio"
	"ortrun/internal/media/source"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/postprocess"
	"ortrun/internal/predict"
	"ortrun/internal/preprocess"
)

// Options says what to do, and what a result must reach.
type Options struct {
	KeepShape bool
	Calibrate []source.Item // quantise, with ranges from these images
	Check     []source.Item // compare the models on these

	Annotations  *eval.Dataset // if set, the loss of mAP decides, and otherwise the agreement
	MinAgreement float64
	MaxLoss      float64

	Failed  func(name, reason string)           // an image cannot be read; it may be told twice
	Advance func(stage string, done, total int) // total is 0 where it is not known
}

// job is one call of [Run].
type job struct {
	Options
	report *Report
	tried  []*candidate // the original first
}

// candidate is a model that is being measured.
type candidate struct {
	bench.Model
	*Result
	answers
}

// Run rewrites m, which was opened from a file, for the CPU. The model that it
// returns is nil if the report has a Refusal.
func Run(ctx context.Context, m *onnx.Model, spec *family.Spec, o Options) (*onnx.Model, *Report, error) {
	j := &job{Options: o, report: &Report{Notes: []string{}}}
	defer func() {
		for _, c := range j.tried {
			c.Close()
		}
	}()
	if o.Calibrate != nil && alreadyQuantised(m) {
		return nil, nil, hint.With(errors.New("the model is quantised already"), "give its float export, or leave out --int8 to only free it")
	}
	original, err := j.try(ctx, "original", m, spec)
	if err != nil {
		return nil, nil, err
	}
	best, err := j.rewrite(ctx, original)
	if err == nil && o.Calibrate != nil {
		best, err = j.quantise(ctx, best)
	}
	if err == nil {
		err = j.time(ctx)
	}
	if err != nil {
		return nil, nil, err
	}
	j.report.conclude(best.Result, j.refusal(best))
	if j.report.Refusal != "" {
		return nil, j.report, nil
	}
	return best.File, j.report, nil
}

// try opens a model and compares its answers with the original's.
func (j *job) try(ctx context.Context, name string, m *onnx.Model, spec *family.Spec) (*candidate, error) {
	opts := predict.Options{Decode: postprocess.Defaults()}
	if j.Annotations != nil {
		opts.Decode.Conf, opts.Decode.IoU, opts.Decode.MultiLabel = eval.Confidence, eval.IoU, true
	}
	p, err := predict.Open(m, spec, opts)
	if err != nil {
		return nil, err
	}
	c := &candidate{Model: bench.Model{Predictor: p, File: m}, Result: &Result{Name: name}}
	j.tried, j.report.Results = append(j.tried, c), append(j.report.Results, c.Result)
	return c, j.compare(ctx, c)
}

// rewrite is the exact stage.
func (j *job) rewrite(ctx context.Context, original *candidate) (*candidate, error) {
	j.Advance("rewriting", 0, 0)
	inputs, err := j.proofInputs(ctx, original)
	if err != nil {
		return nil, err
	}
	x, err := rewriteExactly(ctx, original.File, inputs, j.dynamicAxes(original))
	if err != nil {
		return nil, err
	}
	j.report.describe(x)
	spec, err := label(x.model, original.Spec, x)
	if err != nil {
		return nil, err
	}
	return j.try(ctx, "float", x.model, spec)
}

func (j *job) dynamicAxes(original *candidate) (w dynamicAxes) {
	recipe, shape := original.Spec.Recipe, original.File.Inputs()[0].Type.Shape
	axes := []int{2, 3}
	if recipe.ChannelsLast {
		axes = []int{1, 2}
	}
	// Where a side is free already, so is all that depends on it, and no run at
	// one size could tell which those values are.
	if j.KeepShape || len(shape) != 4 || shape[axes[0]].Size < 0 || shape[axes[1]].Size < 0 {
		return w
	}
	w.batch = original.Spec.Batch > 0
	if recipe.Resize == preprocess.Letterbox || recipe.Resize == preprocess.TopLeft { // any other fills its input
		w.size = axes
	}
	return w
}

// proofInputs returns two photos that could be read, or else made-up pictures.
func (j *job) proofInputs(ctx context.Context, original *candidate) (inputs [2]feed, err error) {
	var decoder imageio.Decoder
	for i := range inputs {
		img := bench.Picture(original.Spec.Recipe.Size, uint64(i))
		if i < len(original.readable) {
			img, err = decoder.ReadFile(ctx, original.readable[i].Path)
			if err != nil {
				return inputs, err
			}
		}
		inputs[i], err = original.Inputs(img)
		if err != nil {
			return inputs, err
		}
	}
	return inputs, nil
}

// quantise returns the first int8 model that passes, or else the last one tried.
func (j *job) quantise(ctx context.Context, float *candidate) (best *candidate, err error) {
	m := float.File
	if m.Opset() < leastOpset {
		return nil, hint.With(fmt.Errorf("int8 needs opset %d, and the model's %d could not be raised", leastOpset, m.Opset()),
			"export it again with a later opset")
	}
	full, cautious := planInt8(m, false), planInt8(m, true)
	if len(full.convs) == 0 {
		return nil, errors.New("the model has no 2-D convolution that feeds another layer, and only those are quantised")
	}
	for i, p := range []*plan{full, cautious} {
		if i > 0 && (j.refusal(best) == "" || len(p.convs) == 0 || j.report.Detections == 0) {
			break
		}
		stats, err := calibrate(ctx, m, p, j.calibrationInputs(ctx, float))
		if err != nil {
			return nil, err
		}
		rounded, err := quantise(m, p, stats)
		if err != nil {
			return nil, err
		}
		j.report.Int8 = &Int8{Convolutions: len(p.convs), Cautious: i > 0, Images: stats.images}
		best, err = j.try(ctx, []string{"int8", "cautious int8"}[i], rounded, float.Spec)
		if err != nil {
			return nil, err
		}
	}
	return best, nil
}

// calibrationInputs yields what infer would give the model for each image.
func (j *job) calibrationInputs(ctx context.Context, c *candidate) iter.Seq2[feed, error] {
	return func(yield func(feed, error) bool) {
		var decoder imageio.Decoder
		for i, item := range j.Calibrate {
			j.Advance("calibrating", i, len(j.Calibrate))
			img, err := decoder.ReadFile(ctx, item.Path)
			switch {
			case ctx.Err() != nil:
				yield(nil, context.Cause(ctx))
				return
			case err != nil:
				j.Failed(item.Name, err.Error())
			case !yield(c.Inputs(img)):
				return
			}
		}
	}
}
