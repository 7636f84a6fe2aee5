package eval

import (
	"context"
	"fmt"

	"ortrun/internal/base/hint"
	"ortrun/internal/dataset"
	"ortrun/internal/report/page"
	"ortrun/internal/result"
)

// unscored stands for the annotations of a task that eval has no measure for.
const unscored dataset.Kind = -1

// annotationKinds gives the annotations that each task is scored against.
var annotationKinds = map[result.Task]dataset.Kind{
	result.Detect:    dataset.Objects,
	result.Segment:   dataset.Objects,
	result.Pose:      dataset.Objects,
	result.OBB:       dataset.Objects,
	result.Classify:  dataset.ImageClass,
	result.Semantic:  dataset.PixelClasses,
	result.Depth:     unscored,
	result.Matte:     unscored,
	result.Image:     unscored,
	result.Embed:     unscored,
	result.Text:      unscored,
	result.Landmarks: unscored,
	result.Values:    unscored,
}

// method is how predictions are scored against one kind of annotations. A function
// that is nil does not apply to that kind.
type method struct {
	annotations string // what the annotations are, in a message
	predictions string // and what the predictions are
	advice      string // what such predictions are scored against

	add      func(s *Scorer, image int, rec *result.Record) error
	score    func(s *Scorer, ctx context.Context, report *Report) error
	warn     func(s *Scorer, report *Report, warnings *warningList)
	review   func(s *Scorer, image int, matrix *page.Matrix) review
	count    func(s *Scorer) []imageCounts
	mistakes func(s *Scorer, image int) []Mistake
	// annotated returns the classes of an image's annotations, sorted, with repeats.
	annotated func(s *Scorer, image int) []int
}

var methods = map[dataset.Kind]method{
	dataset.Objects: {
		annotations: "boxes",
		predictions: "boxes",
		advice:      "boxes are scored against a dataset in the COCO, YOLO or Pascal VOC format, and none was found here; docs/eval.md lists the layouts",
		add:         (*Scorer).addDetections,
		score:       (*Scorer).scoreObjects,
		warn:        (*Scorer).warnOfObjects,
		review:      (*Scorer).reviewBoxes,
		count:       (*Scorer).countDetections,
		mistakes:    (*Scorer).boxMistakes,
		annotated:   (*Scorer).classesOfObjects,
	},
	dataset.ImageClass: {
		annotations: "a folder for each class",
		predictions: "a classifier's",
		advice:      "a classifier is scored against a folder that holds a folder of images for each class",
		add:         (*Scorer).addRanking,
		score:       (*Scorer).scoreRankings,
		warn:        (*Scorer).warnOfRankings,
		review:      (*Scorer).reviewRanking,
		count:       (*Scorer).countRankings,
		mistakes:    (*Scorer).classMistakes,
		annotated:   func(s *Scorer, image int) []int { return []int{int(s.trueClass(image))} },
	},
	dataset.PixelClasses: {
		annotations: "PNG masks",
		predictions: "semantic segmentation",
		advice:      "records do not hold each pixel's class: use -m MODEL, or give --predictions the folder that 'ortrun infer --save-map' wrote",
		add:         (*Scorer).addClassMap,
		score:       (*Scorer).scorePixels,
		warn:        (*Scorer).warnOfPixels,
		review:      (*Scorer).reviewPixels,
		count:       (*Scorer).countPixels,
		annotated:   (*Scorer).classesOfPixels,
	},
}

// OpenFor opens the annotations that a task is scored against. One folder can hold
// both boxes and PNG masks, so the task decides which are read. It is "" for a file
// of predictions, which never holds the classes of pixels.
func OpenFor(task result.Task, name, split string) (*dataset.Dataset, error) {
	switch annotationKinds[task] {
	case unscored:
		return nil, errUnscored(task)
	case dataset.PixelClasses:
		return dataset.OpenMasks(name, split)
	}
	return dataset.Open(name, split)
}

func errUnscored(task result.Task) error {
	return hint.With(fmt.Errorf("there is no score for the task %q", task),
		"eval scores detectors, classifiers and semantic segmentation; 'ortrun diff' compares two runs of any task")
}

// checkTask fails unless a task's predictions can be scored against d.
func checkTask(d *dataset.Dataset, task result.Task) error {
	kind := annotationKinds[task]
	switch kind {
	case d.Kind:
		return nil
	case unscored:
		return errUnscored(task)
	default:
		err := fmt.Errorf("the annotations are %s, and the predictions are %s",
			methods[d.Kind].annotations, methods[kind].predictions)
		return hint.With(err, "%s", methods[kind].advice)
	}
}
