// Package optimize rewrites a model so that it does less work, and checks the
// result before it is written.
//
// There are two stages. The exact stage converts float16 to float32, makes the
// batch, height and width of a static export dynamic, and replaces a slow Softmax.
// Each change is kept only if it reproduces the original's outputs. The second
// stage, on request, quantises to 8 bits, and is judged by its results on real
// images. Only standard ONNX operators are written.
//
// What is measured is what other tools will get. Each candidate is saved, opened
// from its file with no flags, and run without ortrun's rewrites or kernels. The
// output is a copy of the file that passed.
package optimize

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"

	"ortrun/internal/analyze/eval"
	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/hint"
	"ortrun/internal/base/replace"
	"ortrun/internal/bench"
	"ortrun/internal/dataset"
	"ortrun/internal/media/imageio"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/predict"
	"ortrun/internal/preprocess"
)

// Options says what to do, and what a result must reach.
type Options struct {
	Background imageio.Background // for transparent images

	Output    replace.Target
	KeepShape bool
	Threads   int // of each run; 0 shares out the cores as infer does
	Images

	Annotations  *dataset.Dataset // if set, the loss of mAP decides, and otherwise the agreement
	MinAgreement float64
	MaxLoss      float64

	Failed  func(name, reason string)           // an image cannot be read; it may be reported twice
	Advance func(stage string, done, total int) // total is 0 where it is not known
}

// job is one call of [Run].
type job struct {
	Options
	report  *Report
	scratch string       // the folder of the candidates' files
	tried   []*candidate // the original first
}

// candidate is a model's file that is being measured.
type candidate struct {
	*predict.Predictor
	*Result
	answers
}

// Run rewrites a model for the CPU, and writes it to o.Output unless the report
// has a Refusal.
func Run(ctx context.Context, m predict.Model, o Options) (*Report, error) {
	if o.Calibrate != nil && alreadyQuantised(m.File) {
		return nil, hint.With(errors.New("the model is already quantised"), "give its float export, or leave out --int8 to only make its shape dynamic")
	}
	scratch, err := os.MkdirTemp("", "ortrun-optimize-")
	if err != nil {
		return nil, err
	}
	j := &job{Options: o, report: &Report{Notes: []string{}}, scratch: scratch}
	defer j.close()
	source, err := j.asFile(m)
	if err != nil {
		return nil, err
	}
	original, err := j.measure(ctx, "original", source)
	if err != nil {
		return nil, err
	}
	best, err := j.rewrite(ctx, original)
	if err == nil && o.Calibrate != nil {
		best, err = j.quantise(ctx, best)
	}
	if err == nil {
		err = j.time(ctx)
	}
	if err != nil {
		return nil, err
	}
	j.report.conclude(best.Result, j.refusal(best))
	if j.report.Refusal != "" {
		return j.report, nil
	}
	return j.report, copyFile(o.Output, best.File.Path)
}

// asFile returns the options that load a model from an ONNX file. A checkpoint is exported first.
func (j *job) asFile(m predict.Model) (predict.Options, error) {
	if m.File.OnDisk() {
		return predict.Options{Model: m.File.Path, Overrides: m.Overrides}, m.CheckSingle()
	}
	path := filepath.Join(j.scratch, "exported.onnx")
	return predict.Options{Model: path}, atomicfile.Options{NoSync: true}.Write(path, m.WriteONNX)
}

func (j *job) close() {
	for _, c := range j.tried {
		c.Close()
	}
	_ = os.RemoveAll(j.scratch) // the system clears its temporary folder in time
}

func copyFile(to replace.Target, from string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	return to.Write(func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
}

// try saves a rewritten model, and measures that file.
func (j *job) try(ctx context.Context, name string, m *onnx.Model) (*candidate, error) {
	data, err := m.Marshal()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(j.scratch, name+".onnx")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		return nil, hint.With(err, "set TMPDIR to a folder with room for three copies of the model")
	}
	return j.measure(ctx, name, predict.Options{Model: path, Overrides: family.Overrides{AllowUnknown: true}})
}

// measure loads a model's file as it is written, and compares its answers with the original's.
func (j *job) measure(ctx context.Context, name string, opts predict.Options) (*candidate, error) {
	opts.WholeGraph, opts.NoKernels = true, true
	opts.Session.Threads = j.Threads
	opts.Reader = predict.NewReader(nil, 0, 1)
	opts.Reader.Background = j.Background
	if j.Annotations != nil {
		opts.Thresholds = predict.Thresholds{Conf: new(eval.Confidence), IoU: new(eval.IoU), MultiLabel: true}
	}
	p, err := predict.Load(ctx, opts)
	if err != nil {
		return nil, fmt.Errorf("the %s model: %w", name, err)
	}
	c := &candidate{Predictor: p, Result: &Result{Name: name}}
	j.tried = append(j.tried, c)
	j.report.Results = append(j.report.Results, c.Result)
	j.report.Threads = p.Options().Session.Threads
	return c, j.compare(ctx, c)
}

// rewrite is the exact stage.
func (j *job) rewrite(ctx context.Context, original *candidate) (*candidate, error) {
	j.Advance("rewriting", 0, 0)
	inputs, err := j.proofInputs(ctx, original)
	if err != nil {
		return nil, err
	}
	// The new graph may compute the right numbers, and yet have shapes from which
	// its head can no longer be laid out. Then fewer of its axes become dynamic.
	for wanted := j.dynamicAxes(original); ; {
		x, err := rewriteExactly(ctx, original.File, inputs, wanted, j.Threads)
		if err != nil {
			return nil, err
		}
		err = storeSpec(x, original.Spec)
		switch {
		case err == nil:
			j.report.describe(x)
			return j.try(ctx, "float", x.model)
		case x.size:
			wanted.size = nil
			j.report.notef("the height and width cannot be made dynamic: %v", err)
		case x.batch:
			wanted.batch = false
			j.report.notef("the batch cannot be made dynamic: %v", err)
		default:
			return nil, err
		}
	}
}

func (j *job) dynamicAxes(original *candidate) (w dynamicAxes) {
	recipe, shape := original.Spec.Recipe, original.File.Inputs()[0].Type.Shape
	axes := []int{2, 3}
	if recipe.ChannelsLast {
		axes = []int{1, 2}
	}
	// Where a side is dynamic already, so is all that depends on it, and no run at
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

// proofInputs returns two photos that could be read, or else synthetic pictures.
func (j *job) proofInputs(ctx context.Context, original *candidate) (inputs [2]feed, err error) {
	decoder := imageio.Decoder{Bands: original.Spec.Recipe.Bands(), Background: j.Background}
	for i := range inputs {
		img := bench.Picture(original.Spec.Recipe.Size, uint64(i)).WithBands(decoder.Bands)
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
	m, err := onnx.Load(float.File.Path)
	if err != nil {
		return nil, err
	}
	if m.Opset() < leastOpset {
		return nil, hint.With(fmt.Errorf("int8 needs opset %d, and the model's %d could not be raised", leastOpset, m.Opset()),
			"export it again with a later opset")
	}
	full, cautious := planInt8(m, false), planInt8(m, true)
	if len(full.convs)+len(full.linear) == 0 {
		return nil, errors.New("the model has no 2-D convolution or linear layer that feeds another layer, and only those are quantised")
	}
	for i, p := range []*plan{full, cautious} {
		if i > 0 && (j.refusal(best) == "" || len(p.convs)+len(p.linear) == 0 || j.report.Detections == 0) {
			break
		}
		stats, err := calibrate(ctx, m, p, j.calibrationInputs(ctx, float), j.Threads)
		if err != nil {
			return nil, err
		}
		rounded, err := quantise(m, p, stats)
		if err != nil {
			return nil, err
		}
		j.report.Int8 = &Int8{Convolutions: len(p.convs), Linear: len(p.linear), Cautious: i > 0, Images: stats.images}
		best, err = j.try(ctx, []string{"int8", "cautious int8"}[i], rounded)
		if err != nil {
			return nil, err
		}
	}
	return best, nil
}

// calibrationInputs yields what infer would give the model for each image.
func (j *job) calibrationInputs(ctx context.Context, c *candidate) iter.Seq2[feed, error] {
	return func(yield func(feed, error) bool) {
		decoder := imageio.Decoder{Bands: c.Spec.Recipe.Bands(), Background: j.Background}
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
