package predict

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/fuse"
	"ortrun/internal/onnx/sparse"
	"ortrun/internal/postprocess"
	"ortrun/internal/session"
	"ortrun/internal/session/kernels"
	"ortrun/internal/tensor"
)

// A pass is one rewrite of the graph. passes.go has them all.
type pass struct {
	name  string
	skip  error // why it is not tried
	quiet bool  // it is left out of the plan unless it is applied
	// settings is all that its result depends on, apart from the graph. It goes into the key of the graph cache.
	settings any
	// apply changes the draft and says what it did, or else says why it leaves the draft as it is.
	apply func(*draft) (string, error)
}

// A draft is a graph on its way through the passes. Its exported fields are kept in the graph cache.
type draft struct {
	model, bySize *onnx.Model // see session.Rewritten
	widened       bool        // see simplify.Summary

	Rewrites []Rewrite
	Layers   fuse.Summary
}

// openSession rewrites the graph where that is quicker, opens it, and records each rewrite in the plan.
func (p *Predictor) openSession(device session.Device) error {
	set, noSet := kernels.Choose()
	if noSet != nil && !errors.Is(noSet, kernels.ErrNone) && !p.opts.NoKernels {
		return noSet
	}
	passes := p.passes(set, noSet)
	if !device.IsCPU() {
		for i := range passes {
			passes[i].skip = errors.New("it is for the CPU only")
		}
	}
	made, err := p.openRewritten(passes)
	if err != nil {
		return err
	}
	plan := &p.plan
	plan.Rewrites, plan.Layers = made.Rewrites, made.Layers
	plan.Kernels = kernels.None
	if plan.applied(ownKernels) {
		plan.Kernels = set.String()
	}
	p.sparse = plan.applied(sparseHead)
	if plan.applied(simplified) {
		for _, i := range p.unreadOutputs() {
			p.outputs[i].expectNothing() // it is empty, whatever the file declares
		}
	}
	p.settlePrecision()
	return nil
}

// openRewritten opens the model after the passes, or as it is written if none is to be
// tried or their result does not load.
func (p *Predictor) openRewritten(passes []pass) (made draft, err error) {
	var failure error
	if slices.ContainsFunc(passes, func(s pass) bool { return s.skip == nil }) {
		opts := p.opts.Session
		opts.Rewrite = &session.Rewrite{
			Key:    keyOf(passes),
			Apply:  func(m *onnx.Model) (session.Rewritten, error) { return applyPasses(m, passes) },
			Failed: p.warnOfSecondRun,
		}
		p.Session, err = session.Open(p.File, opts)
		if err == nil {
			return made, json.Unmarshal([]byte(p.Session.RewriteNote()), &made)
		}
		failure = fmt.Errorf("the rewritten graph did not load: %w", err)
	}

	// If the file does not load either, its own error says more.
	p.Session, err = session.Open(p.File, p.opts.Session)
	if err != nil {
		return made, err
	}
	for _, s := range passes {
		made.note(s, "", cmp.Or(s.skip, failure))
	}
	if failure != nil {
		p.warn(postprocess.Warning(fmt.Sprint("the model runs as it is written, which is slower, because ", failure)))
	}
	return made, nil
}

func (p *Predictor) warnOfSecondRun(failure error) {
	p.warn(postprocess.Warning(fmt.Sprint("an input was run again on the model as it is written, because the rewritten ", failure)))
}

func keyOf(passes []pass) (key string) {
	for _, s := range passes {
		if s.skip != nil {
			s.settings = s.skip.Error() // which the cached plan repeats
		}
		key += fmt.Sprintf("%s %#v\n", s.name, s.settings)
	}
	return key
}

func applyPasses(m *onnx.Model, passes []pass) (session.Rewritten, error) {
	d := &draft{model: m}
	for _, s := range passes {
		done, err := "", s.skip
		if err == nil {
			done, err = s.apply(d)
		}
		d.note(s, done, err)
	}
	note, err := json.Marshal(d)
	return session.Rewritten{Model: d.model, BySize: d.bySize, Note: string(note)}, err
}

// note records what a pass did, or why it did not.
func (d *draft) note(s pass, done string, skipped error) {
	switch {
	case skipped == nil:
		d.Rewrites = append(d.Rewrites, Rewrite{Name: s.name, Applied: true, Reason: done})
	case !s.quiet:
		d.Rewrites = append(d.Rewrites, Rewrite{Name: s.name, Reason: skipped.Error()})
	}
}

// AddedInputs returns the inputs that the session takes after the model's own, in a
// run that must find every score above the threshold.
func (p *Predictor) AddedInputs(threshold float64) []*tensor.Tensor {
	if !p.sparse {
		return nil
	}
	return []*tensor.Tensor{sparse.Threshold(threshold)}
}
