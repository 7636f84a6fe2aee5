package prompt

import (
	"context"

	"ortrun/internal/model/checkpoint"
	"ortrun/internal/model/hub"
	"ortrun/internal/onnx"
	"ortrun/internal/result"
)

// saved is the towers of a checkpoint.
type saved struct {
	checkpoint *checkpoint.Checkpoint
	path       string
	config     config
}

func openCheckpoint(found hub.Model, c config) (towers, error) {
	ck, err := found.Checkpoint()
	if err != nil || !ck.HasTextTower() {
		return nil, err
	}
	return &saved{ck, found.Path, c}, nil
}

func (s *saved) embedding() (*onnx.Model, error) { return s.checkpoint.Graph(checkpoint.Options{}) }

func (s *saved) scoring() (*onnx.Model, string, error) {
	m, err := s.checkpoint.Graph(checkpoint.Options{})
	if err != nil || s.config.kind.task == result.Detect {
		return m, "", err
	}
	scale, bias, err := s.checkpoint.Logits()
	if err != nil {
		return nil, "", err
	}
	m, err = addScores(m, &s.config, scale, bias)
	return m, "", err
}

func (s *saved) textPath(context.Context) (string, error) { return s.path, nil }

func (s *saved) text(string) (*onnx.Model, error) { return s.checkpoint.TextGraph() }
