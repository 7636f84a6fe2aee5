package predict

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
	"ortrun/internal/model/family"
	"ortrun/internal/model/labels"
	"ortrun/internal/model/prompt"
	"ortrun/internal/onnx"
	onnxgraph "ortrun/internal/onnx/graph"
	"ortrun/internal/result"
	"ortrun/models"
)

// Prompts are the classes of a model that reads text. If there are none, the labels
// of [Options.Overrides] take their place.
type Prompts struct {
	prompt.Set
	Names    []string // of the classes, where they differ from the prompts
	Optional bool     // a model that reads no text ignores them, and does not refuse them
	// Later readies the model for [Predictor.WithPrompts], even if there are no prompts yet.
	Later bool
}

var (
	// ErrReadsNoText is the error for prompts that no model can take.
	ErrReadsNoText = hint.With(OptionError{errors.New("there are prompts, and the model reads no text")},
		"use a model such as %s to classify, or %s to find objects", models.Search, models.Finder)
	// ErrNoPrompts is the error for a detector that was not told what to find.
	ErrNoPrompts = OptionError{errors.New("the model finds what its prompts describe, and there are none")}
)

// isAskedFor says whether a model must read text.
func (p *Prompts) isAskedFor() bool { return len(p.Prompts) > 0 && !p.Optional }

// readTowers reads a model for pictures and text.
func (m *Model) readTowers(ctx context.Context, opts *Options) (err error) {
	prompts := opts.Prompts
	switch named := m.Overrides.Labels; {
	case len(prompts.Prompts) == 0:
		prompts.Prompts = named
	case named != nil && len(named) != len(prompts.Prompts):
		return OptionError{fmt.Errorf("--labels names the classes, and it has %s for %s",
			text.Count(len(named), "name"), text.Count(len(prompts.Prompts), "prompt"))}
	case named != nil:
		prompts.Names = named
	}
	hasPrompts, isDetector := len(prompts.Prompts) > 0, m.Towers.Task() == result.Detect
	if hasPrompts || isDetector || prompts.Later {
		m.File, m.scoringWarning, m.noScores = m.Towers.Scoring()
		switch {
		case m.noScores == nil && isDetector && !hasPrompts && !prompts.Later:
			return hint.With(ErrNoPrompts, "add one for each class, as in --prompt 'a cat' --prompt 'a red car'")
		case m.noScores == nil:
			return m.setPrompts(ctx, prompts, opts.forText())
		case hasPrompts || isDetector:
			return m.noScores
		}
	} else {
		m.noScores = errors.New("the model was loaded without prompts")
	}
	m.File, err = m.Towers.Embedding()
	if err == nil {
		m.Spec, err = family.Resolve(m.File, m.Overrides)
	}
	return err
}

// setPrompts works out the Spec of a scoring graph for some prompts. With none, a classifier gives its embedding.
func (m *Model) setPrompts(ctx context.Context, prompts Prompts, running prompt.Options) error {
	m.Texts = m.Towers.Texts(prompts.Set)
	vectors, err := embed(ctx, m.Towers, m.Texts, running)
	if err != nil {
		return err
	}
	overrides, err := m.Towers.Describe(m.File, vectors, m.Overrides)
	if err != nil {
		return err
	}
	overrides.Labels = prompts.Prompts
	if prompts.Names != nil {
		overrides.Labels = prompts.Names
	}
	m.Overrides = overrides
	if len(m.Texts) == 0 && m.Towers.Task() == result.Classify {
		overrides.Task, overrides.Output = result.Embed, prompt.ImageVectors
	}
	m.Spec, err = family.Resolve(m.File, overrides)
	if err != nil || len(m.Texts) == 0 {
		return err
	}
	if m.Spec.Task != m.Towers.Task() {
		return OptionError{fmt.Errorf("with prompts the model's task is %s, and it was told to be %s", m.Towers.Task(), m.Spec.Task)}
	}
	m.Spec.Notes = append(m.Spec.Notes, m.Towers.Warnings(m.scoringWarning, len(m.Texts))...)
	m.textFiles, err = m.Towers.TextFiles(ctx)
	return err
}

// NeedsPrompts says whether the model can answer nothing until it has some.
func (m Model) NeedsPrompts() bool {
	return m.Towers != nil && m.Towers.Task() == result.Detect && len(m.Texts) == 0
}

// withPromptsInside returns the graph with the vectors of its prompts among its weights.
func (m Model) withPromptsInside() *onnx.Model {
	e := onnxgraph.Edit(m.File)
	for _, in := range m.Spec.Inputs {
		if in.Role == family.Prompts {
			e.Graph.Inputs = slices.DeleteFunc(e.Graph.Inputs, func(v *onnx.ValueInfo) bool { return v.Name == in.Name })
			e.Graph.Initializers = append(e.Graph.Initializers, onnx.NewTensor(in.Name, in.Value))
		}
	}
	scores := e.Graph.Outputs[0]
	if rank := len(scores.Type.Shape); rank > 0 {
		scores.Type.Shape = append(slices.Clone(scores.Type.Shape[:rank-1]), onnx.Dim{Size: len(m.Texts)})
	}
	e.Path = m.File.Path
	return e.Done()
}

// WithPrompts returns a predictor for other prompts, which shares p's session and is not to be closed.
// p must have been loaded with prompts, or with [Prompts.Later]. New vectors are not written to the disk.
// Settings for single classes hold for the prompts of those names, but a choice of classes does not.
func (p *Predictor) WithPrompts(ctx context.Context, set prompt.Set, warn func(string)) (*Predictor, error) {
	if err := set.Check(); err != nil {
		return nil, OptionError{err}
	}
	switch {
	case p.Towers == nil:
		return nil, ErrReadsNoText
	case p.noScores != nil:
		return nil, OptionError{p.noScores}
	}
	q := new(*p)
	set.Template = cmp.Or(set.Template, p.opts.Prompts.Template)
	running := p.opts.forText()
	running.Private, running.Warn = true, warn
	if err := q.setPrompts(ctx, Prompts{Set: set}, running); err != nil {
		return nil, err
	}
	for _, note := range q.Spec.Notes {
		warn(note)
	}
	if q.opts.FixedShape {
		q.Spec = withFullPadding(q.Spec)
	}
	q.names = q.Spec.Names()
	q.outputs = planOutputs(q.File)
	q.batcher = p.batcher.forOther(q)

	own := &q.opts.Thresholds
	own.Classes = nil
	own.ClassConf = slices.DeleteFunc(slices.Clone(own.ClassConf), func(c labels.ClassShare) bool {
		return !slices.Contains(q.names, c.Class)
	})
	if p.thenClasses != nil {
		q.thenClasses = nil
		for _, class := range p.thenClasses {
			q.thenClasses = append(q.thenClasses, slices.Index(q.names, p.names[class])) // -1 matches no detection
		}
	}
	var err error
	q.thresholds, err = own.Over(q.Spec.Thresholds(), q.names)
	return q, err
}
