package predict

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"ortrun/internal/base/jsonread"
	"ortrun/internal/base/text"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/fuse"
	"ortrun/internal/onnx/sparse"
	"ortrun/internal/postprocess"
	"ortrun/internal/session"
	"ortrun/internal/session/kernels"
	"ortrun/internal/tensor"
)

// The names of the rewrites in a plan.
const (
	sparseHead      = "sparse head"
	ownKernels      = "own kernels"
	unsignedWeights = "uint8 weights"
)

const (
	// The sparse head saves about a fifth of a small YOLO's run, while few cells pass
	// the threshold.
	leastSparseScore = 0.1
	// By itself, it repays the rewriting only for more images than this.
	fewImages = 4
	// A rewrite holds several copies of the weights for a moment.
	maxRewrittenBytes = 512 << 20
)

// inInt16 ends the description of kernels that round to int16. A cached graph keeps only that text.
const inInt16 = " of them in int16"

// A step is one rewrite of the graph.
type step struct {
	name string
	skip string // why it is not tried, or ""
	// apply returns the new model and what it did, or else why it leaves m as it is.
	apply func(m *onnx.Model) (*onnx.Model, string, error)
}

// openSession rewrites the graph where that is quicker, opens it, and records each
// rewrite in the plan.
func (p *Predictor) openSession(device session.Device) (err error) {
	set, err := kernels.Choose()
	if err != nil && !p.opts.NoKernels {
		return err
	}
	// The sparse head looks for standard Conv nodes, so it comes before the kernels.
	fusing := p.kernelStep(set)
	steps := []step{p.sparseStep(fusing.skip == ""), fusing}
	if !p.opts.NoKernels && fuse.HasSignedWeights(p.File) {
		steps = append(steps, unsignedStep)
	}
	key := []any{set, p.opts.Fast}
	forbidden := p.forbidsRewrites(device)
	for i := range steps {
		steps[i].skip = cmp.Or(forbidden, steps[i].skip)
		key = append(key, steps[i].skip)
	}
	if steps[0].skip == "" {
		key = append(key, p.Spec.Head.Outputs.Main)
	}
	if err := p.openRewritten(steps, fmt.Sprintf("%#v", key)); err != nil {
		return err
	}

	p.sparse = p.plan.Rewrites[0].Applied
	own := p.plan.Rewrites[1]
	p.plan.Kernels = kernels.None
	if own.Applied {
		p.plan.Kernels = string(set)
	}
	switch {
	case !p.opts.Fast:
	case !own.Applied:
		p.warn(postprocess.Warning("--fast has no effect, because ortrun's own kernels are not in use: " + own.Reason))
	case !strings.HasSuffix(own.Reason, inInt16):
		p.warn("--fast has no effect, because no layer of this model would be faster in int16 on this processor")
	}
	return nil
}

// openRewritten opens the model after the steps, or as it is written if none is to be
// tried or their result does not load.
func (p *Predictor) openRewritten(steps []step, key string) (err error) {
	failure := ""
	if slices.ContainsFunc(steps, func(s step) bool { return s.skip == "" }) {
		opts := p.opts.Session
		opts.Rewrite = &session.Rewrite{Key: key, Apply: func() (*onnx.Model, string, error) { return applySteps(p.File, steps) }}
		p.Session, err = session.Open(p.File, opts)
		if err == nil {
			return jsonread.Unmarshal([]byte(p.Session.RewriteNote()), &p.plan.Rewrites)
		}
		failure = fmt.Sprintf("the rewritten graph did not load: %v", err)
	}

	// If the file does not load either, its own error says more.
	p.Session, err = session.Open(p.File, p.opts.Session)
	if err != nil {
		return err
	}
	for _, s := range steps {
		p.plan.Rewrites = append(p.plan.Rewrites, Rewrite{Name: s.name, Reason: cmp.Or(s.skip, failure)})
	}
	if failure != "" {
		p.warn(postprocess.Warning("the model runs as it is written, which is slower, because " + failure))
	}
	return nil
}

// applySteps returns the rewritten model, and the plan's rewrites as JSON.
func applySteps(m *onnx.Model, steps []step) (_ *onnx.Model, note string, err error) {
	if m.OnDisk() {
		m, err = onnx.Load(m.Path)
		if err != nil {
			return nil, "", err
		}
	}
	var rewrites []Rewrite
	for _, s := range steps {
		r := Rewrite{Name: s.name, Reason: s.skip}
		if s.skip == "" {
			if rewritten, done, err := s.apply(m); err != nil {
				r.Reason = err.Error()
			} else {
				m = rewritten
				r.Applied, r.Reason = true, done
			}
		}
		rewrites = append(rewrites, r)
	}
	encoded, err := json.Marshal(rewrites)
	return m, string(encoded), err
}

// forbidsRewrites says why the graph must run as it is written, or returns "".
func (p *Predictor) forbidsRewrites(device session.Device) string {
	var size int64
	for _, file := range p.Files() {
		if info, err := os.Stat(file); err == nil { // opening the session reports any error
			size += info.Size()
		}
	}
	switch {
	case !device.IsCPU():
		return "it is for the CPU only"
	case size > maxRewrittenBytes:
		return fmt.Sprintf("the model is larger than %d MiB", maxRewrittenBytes>>20)
	}
	return ""
}

// sparseStep plans the sparse head. With our kernels it is used for any number of
// images: they round a patch otherwise than a whole map, and an image must get the same
// answer in any job.
func (p *Predictor) sparseStep(withKernels bool) step {
	head, opts := &p.Spec.Head, &p.opts
	s := step{name: sparseHead, apply: func(m *onnx.Model) (*onnx.Model, string, error) {
		rewritten, err := sparse.Boxes(m, head.Outputs.Main)
		return rewritten, "boxes are computed only for the cells whose score passes the threshold", err
	}}
	switch {
	case opts.WholeGraph:
		s.skip = "every box was asked for"
	case !head.PlainTable():
		s.skip = "the model has no head like YOLOv8's"
	case opts.Batch > 1:
		s.skip = "it is for one image in a run"
	case p.streamThresholds().Lowest() < leastSparseScore:
		s.skip = fmt.Sprintf("too many cells pass a threshold below %g", leastSparseScore)
	case !withKernels && opts.Images > 0 && opts.Images <= fewImages:
		s.skip = fmt.Sprintf("it does not pay for %d images or fewer", fewImages)
	default:
		s.skip = reason(sparse.Check(p.File, head.Outputs.Main))
	}
	return s
}

func (p *Predictor) kernelStep(set kernels.Instructions) step {
	s := step{name: ownKernels, apply: func(m *onnx.Model) (*onnx.Model, string, error) {
		rewritten, counts, err := fuse.Kernels(m, fuse.Options{
			Instructions:   string(set),
			VNNI:           set.HasVNNI(),
			Int16:          p.opts.Fast,
			Narrow:         set.IsNarrow(),
			QuickDenormals: kernels.QuickDenormals(),
		})
		done := fmt.Sprintf("%d of %s run on ortrun's kernels for %s", counts.Fused, text.Count(counts.Convolutions, "convolution"), set)
		if counts.Int8 > 0 {
			done += fmt.Sprintf(", %d of them in int8", counts.Int8)
		}
		if counts.Int16 > 0 {
			done += fmt.Sprint(", ", counts.Int16, inInt16)
		}
		return rewritten, done, err
	}}
	switch {
	case p.opts.NoKernels:
		s.skip = "they were turned off"
	case set == "":
		s.skip = "there are none for this processor and system"
	default:
		s.skip = reason(fuse.Check(p.File))
	}
	return s
}

var unsignedStep = step{name: unsignedWeights, apply: func(m *onnx.Model) (*onnx.Model, string, error) {
	rewritten, changed := fuse.UnsignedWeights(m)
	return rewritten, fmt.Sprintf("the int8 weights of %s became uint8, which is faster and gives the same sums", text.Count(changed, "convolution")), nil
}}

// AddedInputs returns the inputs that the session takes after the model's own, in a
// run that must find every score above the threshold.
func (p *Predictor) AddedInputs(threshold float64) []*tensor.Tensor {
	if !p.sparse {
		return nil
	}
	return []*tensor.Tensor{sparse.Threshold(threshold)}
}

func reason(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
