package cli

import (
	"ortrun/internal/model/family"
	"ortrun/internal/predict"
	"ortrun/internal/result"
)

// taskFlags says what a task's answer is, in words that follow "the model", and
// which of infer's flags cannot change it.
type taskFlags struct {
	gives string
	idle  []string
}

var (
	boxFlags   = []string{"conf", "iou", "agnostic-nms", "max-det"}
	textFlags  = append([]string{"top", "classes"}, boxFlags...)
	classFlags = append([]string{"labels"}, textFlags...)
)

// flagsByTask has an entry for every task.
var flagsByTask = map[result.Task]taskFlags{
	result.Detect:    {"is not a classifier", []string{"top"}},
	result.Segment:   {"is not a classifier", []string{"top"}},
	result.Pose:      {"is not a classifier", []string{"top"}},
	result.OBB:       {"is not a classifier", []string{"top"}},
	result.Classify:  {"classifies whole images", boxFlags},
	result.Semantic:  {"gives a class for each pixel", append([]string{"top"}, boxFlags...)},
	result.Depth:     {"gives a depth map", classFlags},
	result.Matte:     {"gives a matte", classFlags},
	result.Image:     {"gives a new picture", classFlags},
	result.Embed:     {"gives an embedding", classFlags},
	result.Text:      {"reads one line of text", textFlags},
	result.Landmarks: {"gives landmarks", classFlags},
	result.Values:    {"gives a list of numbers", classFlags},
}

// checkTask refuses the flags that the model's task cannot serve.
func (o *inferOptions) checkTask(task result.Task) error {
	switch {
	case o.track && !task.HasBoxes():
		return usagef("--track needs boxes, and this model %s", flagsByTask[task].gives)
	case o.tile != 0 && !predict.CanTile(task):
		return usagef("--tile works only with boxes, class maps and new pictures, and this model %s", flagsByTask[task].gives)
	}
	return nil
}

// warnOfIdleFlags names the flags that were given, and have no effect on this model.
func (o *inferOptions) warnOfIdleFlags(a *app, spec *family.Spec, then *predict.Predictor) {
	idle := func(why string, flags ...string) {
		for _, flag := range flags {
			if o.given(flag) {
				a.notef("warning: --%s has no effect, as %s", flag, why)
			}
		}
	}
	if o.tile == 0 && !o.outputs.opts.Blur {
		idle("there is no --tile", "overlap")
	}
	if then == nil || then.Spec.Task != result.Classify { // --top is for a second classifier too
		idle("the model "+flagsByTask[spec.Task].gives, flagsByTask[spec.Task].idle...)
	}
	if then != nil && !then.Spec.Task.HasBoxes() {
		idle("the second model is not a detector", "then-conf")
	}
	if spec.Task.HasBoxes() && !spec.Head.NeedsNMS() {
		idle("the model chooses its own boxes", "iou")
		if o.tile == 0 {
			idle("the model chooses its own boxes", "agnostic-nms")
		}
	}
}
