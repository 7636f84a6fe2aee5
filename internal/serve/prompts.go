package serve

import (
	"errors"
	"net/http"
	"net/url"

	"ortrun/internal/base/hint"
	"ortrun/internal/model/prompt"
	"ortrun/internal/predict"
	"ortrun/internal/report/render"
)

// maxPrompts bounds those of one request, since each new one costs a run of the text tower.
const maxPrompts = 100

// withPrompts returns the model for a request's own prompts, or m if it brings none. They share m's queue.
func (x *exchange) withPrompts(m *served, parameters url.Values) (*served, error) {
	set := prompt.Set{Prompts: parameters["prompt"], Template: parameters.Get("prompt_template")}
	switch count := len(set.Prompts); {
	case count == 0 && set.Template != "":
		return nil, refuse(http.StatusBadRequest, "there is a prompt_template, and no prompt")
	case count == 0:
		return m, nil
	case count > maxPrompts:
		return nil, refuse(http.StatusBadRequest, "there are %d prompts, and the limit is %d; start the server with a --prompt-file", count, maxPrompts)
	}
	x.model = m.Name
	leave, err := m.enter()
	if err != nil {
		return nil, err
	}
	defer leave()
	p, err := m.Predictor.WithPrompts(x.Context(), set, func(warning string) { x.warnings = append(x.warnings, warning) })
	if errors.As(err, &predict.OptionError{}) {
		return nil, &refusal{http.StatusBadRequest, err}
	} else if err != nil {
		return nil, err
	}
	own := *m
	own.Predictor, own.classes, own.pictures = p, p.Spec.Names(), render.KindsFor(p.Spec.Task)
	return &own, nil
}

var errNoPrompts = &refusal{
	http.StatusBadRequest, hint.With(predict.ErrNoPrompts, "add one for each class, as in /v1/infer?prompt=cat&prompt=red+car"),
}
