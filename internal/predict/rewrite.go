package predict

import (
	"fmt"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/sparse"
	"ortrun/internal/postprocess"
	"ortrun/internal/session"
)

// The sparse head saves about a fifth of a small YOLO's run. Rewriting the graph
// pays only for more images than fewImages, and while few cells pass the threshold.
const (
	sparseHead       = "sparse head"
	fewImages        = 4
	leastSparseScore = 0.1
)

// openSession rewrites the graph where that is quicker, opens it, and records
// each rewrite in the plan.
func (p *Predictor) openSession(device session.Device) (err error) {
	rewritten, reason := p.withSparseHead(device)
	if rewritten == nil {
		p.plan.Rewrites = []Rewrite{{Name: sparseHead, Reason: reason}}
		p.Session, err = session.Open(p.File, p.opts.Session)
		return err
	}
	p.Session, err = session.Open(rewritten, p.opts.Session)
	if err == nil {
		p.sparse = true
		p.plan.Rewrites = []Rewrite{{Name: sparseHead, Applied: true, Reason: reason}}
		return nil
	}

	// If the file does not load either, its own error says more.
	reason = fmt.Sprintf("the rewritten graph did not load: %v", err)
	p.Session, err = session.Open(p.File, p.opts.Session)
	if err != nil {
		return err
	}
	p.plan.Rewrites = []Rewrite{{Name: sparseHead, Reason: reason}}
	p.warn(postprocess.Warning("the model runs as it is written, which is slower, because " + reason))
	return nil
}

// withSparseHead returns the model with a sparse head, or nil, and the reason.
func (p *Predictor) withSparseHead(device session.Device) (*onnx.Model, string) {
	head, opts := &p.Spec.Head, &p.opts
	switch {
	case opts.WholeGraph:
		return nil, "the graph was asked for as it is written"
	case !head.PlainTable():
		return nil, "the model has no head like YOLOv8's"
	case !device.IsCPU():
		return nil, "it is for the CPU only"
	case opts.Batch > 1:
		return nil, "it is for one image in a run"
	case opts.Decode.Lowest() < leastSparseScore:
		return nil, fmt.Sprintf("too many cells pass a threshold below %g", leastSparseScore)
	case opts.Images > 0 && opts.Images <= fewImages:
		return nil, fmt.Sprintf("it does not pay for %d images or fewer", fewImages)
	}
	rewritten, err := sparse.Boxes(p.File, head.Outputs.Main)
	if err != nil {
		return nil, err.Error()
	}
	return rewritten, "boxes are computed only for the cells whose score passes the threshold"
}
