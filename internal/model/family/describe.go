package family

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"ortrun/internal/base/hint"
	"ortrun/internal/model/family/trace"
	"ortrun/internal/onnx"
	post "ortrun/internal/postprocess"
)

// HeadOverrides is the key "head" of MODEL.ortrun.json (docs/families.md). With a
// Layout it describes a whole head. Without one, it changes some choices of the head that is recognised.
type HeadOverrides struct {
	post.Decoding
	Activation string `json:"activation,omitzero"` // what ortrun applies to the scores
	// AnchorsAssumed keeps the warning about default anchors, where ortrun has written them out.
	AnchorsAssumed bool `json:"anchors_assumed,omitzero"`
}

// activationNames has the name of each [post.Scoring].
var activationNames = []string{post.Direct: "none", post.Sigmoid: "sigmoid", post.Softmax: "softmax"}

// String returns the description as JSON on one line.
func (o *HeadOverrides) String() string {
	data, _ := json.Marshal(o) // it holds nothing that JSON cannot
	return string(data)
}

func (o *HeadOverrides) check() error {
	if o == nil {
		return nil
	}
	if err := cmp.Or(o.CheckValues(), oneOf("activation", o.Activation, activationNames)); err != nil {
		return fmt.Errorf("head: %w", err)
	}
	return nil
}

// headOverrides merges the layers' descriptions of the head. One that was written
// for another family than the one in use is left out.
func (r *resolver) headOverrides() (merged HeadOverrides) {
	for _, l := range slices.Backward(r.layers) {
		if l.Head == nil || l.Family != "" && find(l.Family) != r.family {
			continue
		}
		if l.Head.Layout != nil {
			merged = HeadOverrides{}
		}
		overlay(&merged.Decoding, &l.Head.Decoding)
		if l.Head.Anchors != nil {
			merged.AnchorsAssumed = l.Head.AnchorsAssumed
		}
		merged.Activation = cmp.Or(l.Head.Activation, merged.Activation)
		r.origins["head"] = l.origin
	}
	return merged
}

func (o *HeadOverrides) applyTo(h *post.Head) {
	overlay(&h.Decoding, &o.Decoding)
	if o.Activation != "" {
		h.Scoring = post.Scoring(slices.Index(activationNames, o.Activation))
	}
}

// overlay replaces the choices of d with those that given makes.
func overlay(d, given *post.Decoding) {
	if given.Layout != nil {
		d.Layout = given.Layout
	}
	if given.Strides != nil {
		d.Strides = given.Strides
	}
	if given.Anchors != nil {
		d.Anchors = given.Anchors
	}
	d.FieldsFirst = d.FieldsFirst || given.FieldsFirst
	d.Order = cmp.Or(given.Order, d.Order)
	d.Origin = cmp.Or(given.Origin, d.Origin)
	d.Coding = cmp.Or(given.Coding, d.Coding)
	d.Unit = cmp.Or(given.Unit, d.Unit)
	d.Variances = cmp.Or(given.Variances, d.Variances)
	d.Formula = cmp.Or(given.Formula, d.Formula)
	d.FirstClass = cmp.Or(given.FirstClass, d.FirstClass)
	d.Selection = cmp.Or(given.Selection, d.Selection)
}

// holdAgainstGraph takes the order of the rows from the graph where a description
// leaves it out, and warns where the description contradicts the graph.
func (r *resolver) holdAgainstGraph(given HeadOverrides) {
	h, file := &r.Head, r.origins["head"]
	box := h.Layout.Holder(post.PartBox)
	if r.parts.byIndex(box).trace.ByAnchor && h.Layout[box].Count(post.PartBox) == 1 {
		h.Order = cmp.Or(given.Order, post.ByAnchor)
		if h.Order != post.ByAnchor {
			r.notef(`%s gives the order %q, but the graph arranges its rows %q, so the boxes are probably misplaced`, file, h.Order, post.ByAnchor)
		}
	}
	scores := r.tracedPart(post.PartClasses)
	switch {
	case len(scores) == 0:
	case h.Scoring != post.Direct && (scores[0].Kind == trace.Sigmoid || scores[0].Kind == trace.Softmax):
		r.notef(`%s gives the activation %q, but the graph already turns its class scores into probabilities; "none" is probably right`, file, activationNames[h.Scoring])
	case h.Scoring == post.Direct && scores[0].Kind == trace.Raw:
		r.notef(`%s gives no activation, but the graph's class scores are logits; "activation" should probably be "sigmoid" or "softmax"`, file)
	}
}

func (r *resolver) withHeadHint(err error) error {
	return hint.With(err, `the key "head" of a MODEL.ortrun.json describes a head, and docs/families.md explains its keys`)
}

// headOverrides returns the description of a detector's head, or nil for another model.
func (s *Spec) headOverrides() *HeadOverrides {
	if !s.Head.HasRows() {
		return nil
	}
	return &HeadOverrides{s.Head.Decoding, activationNames[s.Head.Scoring], s.defaultAnchors}
}

// Draft returns a MODEL.ortrun.json for the user to edit. For a model that is
// understood, it spells out spec. For any other spec is nil, and the draft has what
// the graph shows, with each run of fields listed as "skip".
func Draft(m *onnx.Model, spec *Spec) (draft Overrides, err error) {
	if spec != nil {
		draft = spec.Overrides()
		draft.Head = spec.headOverrides()
		draft.Labels = spec.Labels
		if !spec.scalingAssumed { // a guess is left out, so that infer still warns of it
			draft.Scale, draft.Mean, draft.Std = Scale(spec.Recipe.Scale), new(Triple(spec.Recipe.Mean)), new(Triple(spec.Recipe.Std))
		}
		return draft, nil
	}
	r := newResolver(m)
	if err := r.findInputs(); err != nil {
		return draft, err
	}
	if err := r.findParts(); err != nil {
		return draft, err
	}
	draft = Overrides{Resize: defaults.Resize, Scale: defaults.Scale, Mean: defaults.Mean, Std: defaults.Std, BGR: defaults.BGR}
	if slices.Min(r.image.size[:]) < 0 {
		draft.Size = defaults.Size
	}
	draft.Head = &HeadOverrides{Decoding: r.draftDecoding(), Activation: activationNames[post.Direct]}
	return draft, nil
}

func (r *resolver) draftDecoding() post.Decoding {
	d := post.Decoding{Coding: post.Centres}
	if h := r.findRawHead(); h != nil {
		d = h.decoding(&family{head: post.Decoding{Coding: post.GridOffsets, Origin: post.CellCorner}}, len(r.model.Graph.Outputs))
	}
	d.Layout = make(post.Layout, len(r.model.Graph.Outputs))
	for _, p := range r.parts.all {
		for _, run := range p.trace.Runs() {
			d.Layout[p.index] = append(d.Layout[p.index], post.Span{Part: post.PartSkip, Width: run.Width})
		}
		if last := len(p.shape) - 1; d.Layout[p.index] == nil && last >= 0 && p.shape[last] > 0 {
			d.Layout[p.index] = post.Row{{Part: post.PartSkip, Width: p.shape[last]}}
		}
	}
	return d
}
