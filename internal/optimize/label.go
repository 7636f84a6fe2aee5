package optimize

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/preprocess"
	"ortrun/internal/result"
)

// settings is a MODEL.ortrun.json (docs/families.md).
type settings struct {
	Family    string            `json:"family"`
	Task      result.Task       `json:"task"`
	Keypoints [2]int            `json:"kpt_shape,omitzero"`
	Size      [2]int            `json:"imgsz"`
	Stride    int               `json:"stride"`
	Resize    preprocess.Resize `json:"resize"`
	Filter    preprocess.Filter `json:"filter"`
	Keep      float64           `json:"crop"`
	Scale     float64           `json:"scale,omitzero"`
	Mean      *[3]float64       `json:"mean,omitzero"`
	Std       *[3]float64       `json:"std,omitzero"`
	BGR       bool              `json:"bgr"`
	Labels    []string          `json:"labels,omitzero"`
}

// label writes into m's metadata how it is to be fed and read, and returns the
// Spec that infer will find there. It is written down, since the shapes and the
// graph that were evidence have changed, and flags, the catalogue and files
// beside the original do not follow the new one.
func label(m *onnx.Model, old *family.Spec, x *exact) (*family.Spec, error) {
	r, head := old.Recipe, old.Head
	s := settings{
		Family: old.Family, Task: old.Task, Size: [2]int{r.Size.Y, r.Size.X}, Stride: old.Stride,
		Resize: r.Resize, Filter: r.Filter, Keep: r.Keep, BGR: r.BGR,
	}
	// A default stays one, so that infer still says that it is assumed, and reads --mean as before.
	if !old.IsDefault("scale") {
		s.Scale = r.Scale
	}
	if !old.IsDefault("mean") {
		s.Mean = &r.Mean
	}
	if !old.IsDefault("std") {
		s.Std = &r.Std
	}
	if head.KeypointSize > 0 {
		s.Keypoints = [2]int{head.Extra / head.KeypointSize, head.KeypointSize}
	}
	if x.size { // these three are how Ultralytics learns to pad only to the stride
		s.Stride = x.stride
		m.SetMeta("imgsz", fmt.Sprintf("[%d, %d]", r.Size.Y, r.Size.X))
		m.SetMeta("stride", strconv.Itoa(x.stride))
		if args, ok := m.Meta("args"); ok {
			m.SetMeta("args", strings.Replace(args, "'dynamic': False", "'dynamic': True", 1))
		}
	}
	spec, err := s.store(m)
	if err == nil && !slices.Equal(spec.Labels, old.Labels) {
		s.Labels = old.Labels
		spec, err = s.store(m)
	}
	if err != nil {
		return nil, fmt.Errorf("the rewritten model cannot be read as the original is: %w", err)
	}
	return spec, nil
}

func (s *settings) store(m *onnx.Model) (*family.Spec, error) {
	data, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	m.SetMeta(family.MetadataKey, string(data))
	return family.Resolve(m, family.Overrides{})
}
