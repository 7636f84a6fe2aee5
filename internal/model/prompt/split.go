package prompt

import (
	"context"
	"errors"
	"fmt"
	"math"

	"ortrun/internal/base/hint"
	"ortrun/internal/model/hub"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// split is an export with a file for each tower. The numbers that turn a cosine into a logit are in neither.
type split struct {
	found  hub.Model // the image tower
	client *hub.Client
	config config
}

// usualScale is the limit at which OpenAI's and OpenCLIP's training stop a CLIP's scale, and which their models reach.
const usualScale = 100

func (s *split) embedding() (*onnx.Model, error) { return onnx.Open(s.found.Path) }

func (s *split) scoring() (m *onnx.Model, warning string, err error) {
	c := &s.config
	scale, bias := float64(usualScale), 0.0
	switch {
	case c.kind.isSigLIP && (c.LogitScale == nil || c.LogitBias == nil):
		err := errors.New("an export of SigLIP in two files lacks the logit_scale and logit_bias from which its scores follow")
		return nil, "", hint.With(err, "use the checkpoint or an export with both towers, or add those two numbers to %s", c.path)
	case c.LogitScale == nil:
		warning = fmt.Sprintf("an export in two files lacks CLIP's logit_scale, so the usual factor of %d is assumed; "+
			"that cannot change the order of the classes, and %s may state the checkpoint's number", usualScale, c.path)
	default:
		scale = math.Exp(*c.LogitScale)
	}
	if c.LogitBias != nil {
		bias = *c.LogitBias
	}
	m, err = onnx.LoadLazily(s.found.Path)
	if err == nil {
		m, err = addScores(m, c, scale, bias)
	}
	return m, warning, err
}

func (s *split) textPath(ctx context.Context) (string, error) {
	tower, err := s.client.Resolve(ctx, s.found.Text)
	if err == nil && isMissing(tower.Path) {
		err = fmt.Errorf("%s has only the tower for pictures, and %s does not exist", s.found.Path, tower.Path)
	}
	return tower.Path, err
}

func (s *split) text(path string) (*onnx.Model, error) {
	m, err := onnx.LoadLazily(path)
	if err != nil {
		return nil, err
	}
	output, err := vectorOutput(m, &s.config, textVectors)
	if err != nil {
		return nil, err
	}
	e := graph.Edit(m)
	e.Graph.Outputs = []*onnx.ValueInfo{output}
	return finish(e, m, "{}"), nil
}
