package family

import (
	"slices"

	post "ortrun/internal/postprocess"
	pre "ortrun/internal/preprocess"
	"ortrun/internal/result"
)

// This file has the families whose outputs are not rows of boxes.

var classPixels = Overrides{Resize: pre.Crop, Size: Size{224, 224}, Filter: pre.Bilinear}

// taskFamilies follow the detectors in the table of families.
var taskFamilies = []family{
	{name: "classifier", covers: "any model with one score per class", tasks: []result.Task{result.Classify}, form: post.Classes, scoring: post.Softmax, pixels: classPixels},
}

// TaskOverrides are the keys of MODEL.ortrun.json that only these families have.
type TaskOverrides struct{}

func (o *TaskOverrides) check() error { return nil }

// familyOfTask returns the family that a task implies, where a flag, a JSON file
// or the metadata names the task. For any other task the verdict is empty.
func (r *resolver) familyOfTask(task result.Task) verdict {
	if task == result.Classify {
		return verdict{"classifier", r.origins["task"], "its task is classify"}
	}
	return verdict{}
}

// recogniseTask tells these families from the file's content. The verdict is
// empty if the model is none of them.
func (r *resolver) recogniseTask(_ modelConfig) (verdict, error) {
	v, ok := r.onlyVector()
	if !ok || r.graph.has("NonMaxSuppression") || v.shape[0] > 0 && !r.perImage(v) {
		return verdict{}, nil
	}
	return verdict{"classifier", fromShape, "it gives one list of scores for each image"}, nil
}

// layOutTask completes the Head, whose task, form and scoring are set.
func (r *resolver) layOutTask() error {
	if !r.layOutClasses() {
		return r.mismatch("it has other outputs")
	}
	return nil
}

func (r *resolver) layOutClasses() bool {
	at := slices.IndexFunc(r.parts.vectors, func(v part) bool { return v.float && len(v.shape) > 1 })
	if at < 0 {
		return false
	}
	scores := r.parts.vectors[at]
	r.Head.Outputs.Main, r.Head.Classes = scores.index, max(scores.shape[1], 0)
	switch last := op(r.graph.maker(scores.name)); {
	case last == "Softmax" || last == "Sigmoid" || r.ultralytics() && !r.graph.isLearned(scores.name):
		r.Head.Scoring = post.Direct
	case r.Head.Classes == 1: // a softmax of one logit is always 1
		r.Head.Scoring = post.Sigmoid
	}
	return true
}

// addTaskDefaults adds layers of settings that rank below the graph's own
// preprocessing, and above the family's row.
func (r *resolver) addTaskDefaults() { r.addClassifierDefaults() }

// addClassifierDefaults covers the one kind of model whose preprocessing neither
// its shapes nor its graph can tell, and says what it assumed.
func (r *resolver) addClassifierDefaults() {
	if r.ultralytics() {
		return
	}
	told := slices.ContainsFunc(r.layers, func(l layer) bool { return l.Mean != nil || l.Scale != 0 })
	imageNet := layer{Overrides: Overrides{Mean: &imageNetMean, Std: &imageNetStd}, origin: fromFamily}
	switch _, yolov5 := r.model.Meta("stride"); {
	case yolov5:
		r.layers = append(r.layers, imageNet)
	case r.Head.Classes == 1000 && r.image.channels == 3:
		if told {
			imageNet.Overrides = Overrides{}
		} else {
			r.notef("the model does not say how to scale pixels; with 1000 classes, ImageNet's mean and std are assumed (--mean, --std and --scale set others)")
		}
		imageNet.Keep = 0.875
		r.layers = append(r.layers, imageNet)
	case !told:
		r.notef("the model does not say how to scale pixels; 0..1 is assumed (--mean, --std and --scale set others)")
	}
}

// finishTask is the last step, once the recipe and the labels are settled.
func (r *resolver) finishTask() {}

// taskAxes says in plain words what the outputs' axes mean.
func (s *Spec) taskAxes() string {
	return "[image, class]: " + map[post.Scoring]string{
		post.Direct: "probabilities", post.Softmax: "logits, to which infer applies a softmax", post.Sigmoid: "a logit, to which infer applies a sigmoid",
	}[s.Head.Scoring]
}

// taskSettings lists the values of the keys of [TaskOverrides].
func (s *Spec) taskSettings() []Setting { return nil }
