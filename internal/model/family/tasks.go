package family

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	post "ortrun/internal/postprocess"
	pre "ortrun/internal/preprocess"
	"ortrun/internal/result"
)

// This file has the families whose outputs are not rows of boxes. Their evidence
// and their layouts are in classifier.go, vectors.go, maps.go and ocr.go.

var (
	half = Triple{0.5, 0.5, 0.5} // as mean and std, it gives pixels in -1..1

	classPixels   = Overrides{Resize: pre.Crop, Size: Size{224, 224}, Filter: pre.Bilinear}
	mapPixels     = Overrides{Resize: pre.Stretch, Size: Size{512, 512}}
	picturePixels = Overrides{Resize: pre.Native, Stride: 8}
	cropPixels    = Overrides{Resize: pre.Stretch, Size: Size{224, 224}}
	linePixels    = Overrides{Resize: pre.Height, Size: Size{48, 320}, Stride: 1, Mean: &half, Std: &half, BGR: new(true)}
	pagePixels    = Overrides{Resize: pre.ShortSide, Size: Size{736, 2000}, Mean: &half, Std: &half, BGR: new(true)}
)

// taskFamilies follow the detectors in the table of families.
var taskFamilies = []family{
	{name: "classifier", covers: "any model with one score per class", tasks: []result.Task{result.Classify}, form: post.Classes, scoring: post.Softmax, pixels: classPixels},
	{name: "semantic", covers: "DeepLab, SegFormer, U-Net and others with a class for each pixel", tasks: []result.Task{result.Semantic}, form: post.Planes, pixels: mapPixels},
	{name: "depth", covers: "MiDaS, Depth Anything and others with a depth for each pixel", tasks: []result.Task{result.Depth}, form: post.Planes, pixels: mapPixels},
	{name: "matte", covers: "MODNet, U2-Net and others that separate a subject from its background", tasks: []result.Task{result.Matte}, form: post.Planes, pixels: mapPixels},
	{name: "image", covers: "super-resolution, denoising, enhancement and style transfer", tasks: []result.Task{result.Image}, form: post.Planes, pixels: picturePixels},
	{name: "embedder", covers: "DINOv2, CLIP, ArcFace and others that give a vector for comparing pictures", tasks: []result.Task{result.Embed}, form: post.Vector, pixels: cropPixels},
	{name: "landmarks", covers: "PFLD and others that place a fixed set of points", tasks: []result.Task{result.Landmarks}, form: post.Vector, pixels: cropPixels},
	{name: "values", covers: "regressors", tasks: []result.Task{result.Values}, form: post.Vector, pixels: cropPixels},
	{name: "ctc", aliases: []string{"crnn"}, covers: "PaddleOCR's recognisers, CRNN and others that read one line of text", tasks: []result.Task{result.Text}, form: post.Steps, pixels: linePixels},
	{name: "db", aliases: []string{"dbnet"}, covers: "PaddleOCR's text detectors", tasks: []result.Task{result.OBB}, form: post.TextMap, pixels: pagePixels},
}

// taskSteps are the parts of resolving and explaining a model that differ by task.
// Only layOut and axes are required.
type taskSteps struct {
	// layOut completes the Head, whose task and form are set from the family's row.
	layOut func(*resolver) error
	// pixels returns settings that rank below the graph's own preprocessing, and
	// above the family's row.
	pixels func(*resolver) Overrides
	// finish runs last, once the recipe and the labels are settled.
	finish func(*resolver)
	// axes says in plain words what the output's axes mean.
	axes func(*Spec) string
}

// stepsOf is the table by task. It is a function because its steps refer back to it.
func stepsOf(task result.Task) taskSteps {
	return map[result.Task]taskSteps{
		result.Classify:  {(*resolver).layOutClasses, (*resolver).classifierPixels, (*resolver).finishClassifier, (*Spec).classAxes},
		result.Semantic:  {(*resolver).layOutSemantic, (*resolver).semanticPixels, (*resolver).finishSemantic, (*Spec).semanticAxes},
		result.Depth:     {(*resolver).layOutDepth, (*resolver).pyTorchPixels, (*resolver).finishMap, (*Spec).depthAxes},
		result.Matte:     {(*resolver).layOutMatte, nil, (*resolver).finishMap, (*Spec).matteAxes},
		result.Image:     {(*resolver).layOutPicture, (*resolver).picturePixels, (*resolver).finishPicture, (*Spec).pictureAxes},
		result.Embed:     {(*resolver).layOutEmbedding, (*resolver).embedderPixels, (*resolver).finishUnlabelled, (*Spec).embeddingAxes},
		result.Landmarks: {(*resolver).layOutLandmarks, (*resolver).landmarkPixels, (*resolver).finishUnlabelled, (*Spec).landmarkAxes},
		result.Values:    {(*resolver).layOutValues, nil, (*resolver).finishUnlabelled, func(*Spec) string { return "[image, value]: numbers, which infer reports as they are" }},
		result.Text:      {(*resolver).layOutSteps, (*resolver).recogniserPixels, (*resolver).finishRecogniser, (*Spec).stepAxes},
		result.OBB:       {(*resolver).layOutTextMap, nil, (*resolver).finishTextMap, (*Spec).textMapAxes},
	}[task]
}

// TaskOverrides are the keys of MODEL.ortrun.json that only these families have.
type TaskOverrides struct {
	Output         string       `json:"output,omitzero"`       // the name of the output to read
	OutputRange    [2]float64   `json:"output_range,omitzero"` // of a picture's values, or of landmarks' coordinates
	Logits         *bool        `json:"logits,omitzero"`       // the output still needs a sigmoid or a softmax
	Pooling        post.Pooling `json:"pooling,omitzero"`
	Blank          string       `json:"blank,omitzero"` // "first" or "last"
	DBThreshold    *float64     `json:"db_thresh,omitzero"`
	DBBoxThreshold *float64     `json:"db_box_thresh,omitzero"`
	DBUnclip       float64      `json:"db_unclip_ratio,omitzero"`
}

func (o *TaskOverrides) checkTaskKeys() error {
	notShare := func(v *float64) bool { return v != nil && (*v < 0 || *v > 1) }
	switch {
	case o.OutputRange != [2]float64{} && o.OutputRange[0] >= o.OutputRange[1]:
		return fmt.Errorf("output_range is %v, expected the lowest value and then the highest", o.OutputRange)
	case notShare(o.DBThreshold), notShare(o.DBBoxThreshold):
		return errors.New("db_thresh and db_box_thresh must be from 0 to 1")
	case o.DBUnclip < 0 || o.DBUnclip > 10:
		return fmt.Errorf("db_unclip_ratio is %g, expected a number above 0 and up to 10", o.DBUnclip)
	}
	return cmp.Or(
		oneOf("pooling", o.Pooling, []post.Pooling{post.FirstToken, post.MeanToken}),
		oneOf("blank", o.Blank, []string{blankFirst, blankLast}),
	)
}

// familyOfTask returns the family that a task implies, where a flag, a JSON file
// or the metadata names the task. For a task with boxes the verdict is empty.
func (r *resolver) familyOfTask(task result.Task) verdict {
	for _, f := range taskFamilies {
		if f.tasks[0] == task && !task.HasBoxes() {
			return verdict{f.name, r.origins["task"], "its task is " + string(task)}
		}
	}
	return verdict{}
}

// recogniseTask tells these families from the file's content. The verdict is
// empty if the model is none of them.
func (r *resolver) recogniseTask(_ modelConfig) (verdict, error) {
	if r.graph.has("NonMaxSuppression") {
		return verdict{}, nil
	}
	for _, recognise := range []func() verdict{r.recogniseCTC, r.recogniseVector, r.recogniseFeatures} {
		if v := recognise(); v.family != "" {
			return v, nil
		}
	}
	return r.recogniseMap()
}

// layOutTask completes the Head, whose task, form and scoring are set.
func (r *resolver) layOutTask() error {
	if _, err := r.addConfigs(); err != nil {
		return err
	}
	if err := stepsOf(r.Task).layOut(r); err != nil {
		return err
	}
	if r.Head.Unbatched {
		r.Batch = 1
	}
	return nil
}

// addTaskDefaults adds a layer of settings that ranks below the graph's own
// preprocessing, and above the family's row.
func (r *resolver) addTaskDefaults() {
	if pixels := stepsOf(r.Task).pixels; pixels != nil {
		r.layers = append(r.layers, layer{Overrides: pixels(r), origin: fromFamily})
	}
}

// finishTask is the last step, once the recipe and the labels are settled.
func (r *resolver) finishTask() { stepsOf(r.Task).finish(r) }

// finishUnlabelled finishes a model that has no classes.
func (r *resolver) finishUnlabelled() {
	r.Labels = nil
	r.noteAssumedPixels()
}

// scalingIsTold says whether a user, a file or the graph has said how to scale pixels.
func (r *resolver) scalingIsTold() bool {
	return slices.ContainsFunc(r.layers, func(l layer) bool { return l.origin != fromFamily && (l.Mean != nil || l.Scale != 0) })
}

// pyTorchPixels guesses ImageNet's mean and std, which most models from PyTorch keep
// from their backbones. Such a model has three channels, and has them first.
func (r *resolver) pyTorchPixels() Overrides {
	if r.scalingIsTold() || r.ultralytics() || r.image.channelsLast || r.image.channels != 3 {
		return Overrides{}
	}
	return Overrides{Mean: &imageNetMean, Std: &imageNetStd}
}

// noteAssumedPixels tells the user what was guessed about the input.
func (r *resolver) noteAssumedPixels() {
	if r.ultralytics() {
		return
	}
	if !r.scalingIsTold() {
		r.noteAssumedScaling("%s assumed (--mean, --std, --scale and --bgr set others)", r.assumedScaling())
	}
	r.noteAssumedSize()
}

func (r *resolver) noteAssumedScaling(format string, args ...any) {
	r.scalingAssumed = true
	r.notef("the model does not say how to scale pixels; "+format, args...)
}

func (r *resolver) assumedScaling() string {
	recipe := &r.Recipe
	order := "RGB"
	switch {
	case recipe.Channels == 1:
		order = "grey"
	case recipe.BGR:
		order = "BGR"
	}
	if recipe.Mean == imageNetMean {
		return order + " with ImageNet's mean and std is"
	}
	low, high := r.inputRange()
	return fmt.Sprintf("%s in %.2g..%.3g is", order, low, high)
}

// inputRange returns the values that black and white have in the input's first channel.
func (r *resolver) inputRange() (black, white float64) {
	recipe := &r.Recipe
	return -recipe.Mean[0]/recipe.Std[0] + 0, (255/recipe.Scale - recipe.Mean[0]) / recipe.Std[0] // adding 0 turns -0 into 0
}

func (r *resolver) noteAssumedSize() {
	if r.origins["imgsz"] == fromFamily && r.Recipe.Resize != pre.Native {
		r.notef("the model does not say what size its input should be; %d high and %d wide is assumed (--imgsz sets another)", r.Recipe.Size.Y, r.Recipe.Size.X)
	}
}

// taskAxes says in plain words what the outputs' axes mean.
func (s *Spec) taskAxes() string { return stepsOf(s.Task).axes(s) }

// taskOverrides returns the keys that matter to this model, as a user would write them.
func (s *Spec) taskOverrides() (o TaskOverrides) {
	h := &s.Head
	if h.HasRows() {
		return o
	}
	if s.origins["output"] != "" {
		o.Output = h.OutputName
	}
	o.OutputRange = h.Range
	o.Pooling = h.Pooling
	if s.origins["logits"] != "" {
		o.Logits = new(h.Scoring != post.Direct)
	}
	switch {
	case h.Form == post.TextMap:
		o.DBThreshold, o.DBBoxThreshold, o.DBUnclip = &h.DB.Threshold, &h.DB.BoxThreshold, h.DB.Unclip
	case h.Form == post.Steps && h.Blank == 0:
		o.Blank = blankFirst
	case h.Form == post.Steps:
		o.Blank = blankLast
	}
	return o
}

// taskSettings lists the values of the keys of [TaskOverrides].
func (s *Spec) taskSettings() (settings []Setting) {
	add := func(key string, value any, matters bool) {
		if matters {
			settings = append(settings, Setting{key, value, cmp.Or(s.origins[key], fromFamily)})
		}
	}
	o, db := s.taskOverrides(), s.Head.DB
	add("output", o.Output, o.Output != "")
	add("output_range", o.OutputRange, o.OutputRange != [2]float64{})
	add("logits", s.Head.Scoring != post.Direct, o.Logits != nil)
	add("pooling", o.Pooling, o.Pooling != "")
	add("blank", o.Blank, o.Blank != "")
	add("db_thresh", db.Threshold, o.DBThreshold != nil)
	add("db_box_thresh", db.BoxThreshold, o.DBThreshold != nil)
	add("db_unclip_ratio", db.Unclip, o.DBThreshold != nil)
	return settings
}
