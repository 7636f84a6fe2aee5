package score

import (
	"context"
	"strings"

	"ortrun/internal/predict"
	"ortrun/internal/result"
)

// readCurrent reads the model that is scored, and the annotations for its task. One that reads text may need those first.
func (j *Job) readCurrent(ctx context.Context) (m predict.Model, err error) {
	opts := j.opts.Model
	opts.Prompts.Later = true
	m, err = opts.ReadModel(ctx)
	if err != nil {
		return m, err
	}
	task := m.Spec.Task
	if m.Towers != nil {
		task = m.Towers.Task()
	}
	if err := j.openSet(task); err != nil {
		return m, err
	}
	if m.Towers != nil && len(m.Texts) == 0 {
		return j.opts.Model.ReadModel(ctx)
	}
	return m, nil
}

// openSet reads the annotations. Unless the user gave prompts or labels, its class names are the prompts of a model that reads text.
func (j *Job) openSet(task result.Task) (err error) {
	j.set, err = Open(task, j.opts.Data)
	if err != nil {
		return err
	}
	prompts := &j.opts.Model.Prompts
	prompts.Optional = true // the baseline may read no text
	if prompts.Prompts != nil || j.opts.Model.Overrides.Labels != nil {
		return nil
	}
	for _, class := range j.set.Dataset.Classes {
		if class.Name != "" {
			prompts.Names = append(prompts.Names, class.Name)
			prompts.Prompts = append(prompts.Prompts, strings.ReplaceAll(class.Name, "_", " "))
		}
	}
	return nil
}
