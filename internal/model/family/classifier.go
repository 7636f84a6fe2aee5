package family

import (
	"slices"

	post "ortrun/internal/postprocess"
	pre "ortrun/internal/preprocess"
)

func (r *resolver) layOutClasses() error {
	scores, err := r.chooseOutput("a list of scores for each image", func(p part) bool { return p.float && p.isVector() })
	if err != nil {
		return err
	}
	r.Head.Classes = max(scores.shape[1], 0)
	last := op(r.graph.maker(scores.name))
	finished := last == "Softmax" || last == "Sigmoid" || r.ultralytics() && !r.graph.isLearned(scores.name)
	activation := post.Softmax
	if r.Head.Classes == 1 || r.config.Problem == "multi_label_classification" { // a softmax of one logit is always 1
		activation = post.Sigmoid
	}
	r.chooseScoring(!finished && r.config.Problem != "regression", activation)
	// A stored job lists its model's settings, and the first release had neither of these.
	if r.origins["logits"] == fromGraph {
		delete(r.origins, "logits")
	}
	if r.origins["output"] == fromShape {
		delete(r.origins, "output")
	}
	return nil
}

// classifierPixels guesses the preprocessing that neither a classifier's shapes nor
// its graph can tell, and says what it assumed.
func (r *resolver) classifierPixels() (guess Overrides) {
	told := r.scalingIsTold()
	switch _, yolov5 := r.model.Meta("stride"); {
	case r.ultralytics():
	case yolov5:
		guess.Mean, guess.Std = &imageNetMean, &imageNetStd
	case r.Head.Classes == 1000 && r.image.channels == 3:
		guess.Keep = 0.875
		if !told {
			guess.Mean, guess.Std = &imageNetMean, &imageNetStd
			r.noteAssumedScaling("with 1000 classes, ImageNet's mean and std are assumed (--mean, --std and --scale set others)")
		}
	case !told && r.byPaddle() && r.Head.Classes == 2 && r.image.channels == 3 && (r.image.size == Size{-1, -1} || r.image.size == Size{48, 192}):
		guess = linePixels
		guess.Size = Size{48, 192}
		r.noteAssumedScaling("it looks like PaddleOCR's classifier of text direction, so BGR in -1..1 is assumed (--mean, --std, --scale and --bgr set others)")
	case !told:
		r.noteAssumedScaling("0..1 is assumed (--mean, --std and --scale set others)")
	}
	return guess
}

// finishClassifier warns of a guessed size, and of an output that may not be classes.
func (r *resolver) finishClassifier() {
	if r.Recipe.Resize == pre.Height && r.byPaddle() {
		r.Recipe.Stride = 0 // the direction classifier squeezes a long line, and does not grow with it
	}
	if !r.ultralytics() {
		r.noteAssumedSize()
	}
	width := r.Head.Classes
	if r.Evidence != plainVector || r.stated("task") || width < narrowestVector {
		return
	}
	others := "if they are an embedding, pass --task embed"
	if width%2 == 0 && slices.Contains(landmarkCounts, width/2) || !isRound(width) && (width%2 == 0 || width%3 == 0) {
		others += "; if they are coordinates, pass --task landmarks"
	}
	r.notef("nothing shows that the model's %d outputs are classes; %s; --task classify or --labels confirms that they are classes", width, others)
}

func (s *Spec) classAxes() string {
	return "[image, class]: " + map[post.Scoring]string{
		post.Direct:  "probabilities",
		post.Softmax: "logits, to which infer applies a softmax",
		post.Sigmoid: "logits, to which infer applies a sigmoid",
	}[s.Head.Scoring]
}
