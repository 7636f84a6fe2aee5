package family

import (
	"github.com/go-json-experiment/json"
)

// Overrides returns the content of a MODEL.ortrun.json that gives this Spec,
// without the labels. A scale, mean or std that is only the family's default is
// left out, so that infer still says that it is assumed.
func (s *Spec) Overrides() Overrides {
	r := &s.Recipe
	o := Overrides{
		Family: s.Family, Task: s.Task, Size: Size{r.Size.Y, r.Size.X}, Stride: s.Stride,
		Resize: r.Resize, Filter: r.Filter, Keep: r.Keep, BGR: new(r.BGR), IoU: s.IoU,
	}
	o.PixelOverrides = s.pixelOverrides()
	o.TaskOverrides = s.taskOverrides()
	if !s.IsDefault("scale") {
		o.Scale = Scale(r.Scale)
	}
	if !s.IsDefault("mean") {
		o.Mean = new(Triple(r.Mean))
	}
	if !s.IsDefault("std") {
		o.Std = new(Triple(r.Std))
	}
	if h := &s.Head; h.KeypointSize > 0 && h.Extra > 0 {
		o.Keypoints = [2]int{h.Extra / h.KeypointSize, h.KeypointSize}
	}
	return o
}

// JSON returns the settings on one line, as MODEL.ortrun.json or the metadata holds them.
func (o *Overrides) JSON() ([]byte, error) { return json.Marshal(o) }
