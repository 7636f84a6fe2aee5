package family

import (
	"cmp"
	"slices"

	"ortrun/internal/base/hint"
	"ortrun/internal/model/labels"
	post "ortrun/internal/postprocess"
	"ortrun/internal/result"
)

// layOutHead settles the task, and which outputs and fields hold what.
func (r *resolver) layOutHead() error {
	f, h := r.family, &r.Head
	*h = post.Head{Task: f.tasks[0], Form: f.form, Coding: f.coding, Scoring: f.scoring}
	asked := choose(r, "task", func(o *Overrides) result.Task { return o.Task })
	if !slices.Contains(f.tasks, asked) {
		if asked != "" && r.stated("task") {
			return r.mismatch("it has no task %s, only %s", asked, list(f.tasks))
		}
		asked, r.origins["task"] = "", fromFamily
	}

	if !h.HasRows() {
		h.Task = cmp.Or(asked, h.Task)
		r.Task = h.Task
		return r.layOutTask()
	}

	var ok bool
	switch p := &r.parts; f.form {
	case post.BatchRows:
		ok = len(p.vectors) == 1
		if ok {
			h.Outputs.Main = p.vectors[0].index
		}
	case post.Lists:
		h.Outputs, ok = p.lists()
	case post.Logits:
		ok = r.layOutLogits()
	default:
		ok = len(p.tables) > 0
		if ok {
			if err := r.layOutTable(asked); err != nil {
				return err
			}
		}
	}
	if !ok {
		return r.mismatch("it has other outputs")
	}
	h.Suppressed = r.graph.has("NonMaxSuppression")
	if h.Suppressed {
		r.Floor = r.graph.floor(r.model.Graph.Outputs)
	}
	r.Task = h.Task
	return nil
}

func (r *resolver) mismatch(format string, args ...any) error {
	return hint.With(r.cannotRead("it was taken for the family %s, but "+format, append([]any{r.Family}, args...)...),
		"'ortrun inspect' shows what the file says of itself; --family and --task set another reading")
}

func (r *resolver) layOutLogits() bool {
	boxes, logits, ok := r.parts.logits()
	if !ok {
		return false
	}
	h := &r.Head
	h.Outputs.Main, h.Outputs.Scores, h.Classes = boxes.index, logits.index, logits.shape[2]
	if h.Scoring == post.Softmax {
		h.Classes--
	}
	if logits.shape[2] < 0 {
		h.Classes = len(r.named())
	}
	return h.Classes > 0
}

// layOutTable divides the main table's fields into box, scores and the task's own.
func (r *resolver) layOutTable(asked result.Task) error {
	h := &r.Head
	_, fields, fieldsFirst := r.axes(h.Form)
	h.Outputs.Main, h.FieldsFirst = r.parts.table().index, fieldsFirst
	r.quantisedTail = h.Form == post.Dense && h.Coding == post.Centres && r.tail.endsIn("DequantizeLinear")

	seen, origin := r.seenTask(fields)
	switch {
	case asked == "" && seen == "":
		return r.ambiguous("its last fields may be classes, keypoints or an angle, and it has no metadata", "--task detect, pose or obb")
	case asked == "":
		h.Task, r.origins["task"] = seen, origin
	case asked == result.Detect && (seen == result.Segment || seen == result.Pose):
		h.Task = seen // its extra fields are still there
		defer func() { h.Task = result.Detect }()
	case origin == fromGraph && seen != asked && r.stated("task"):
		return r.mismatch("its graph is that of the task %s, not %s", seen, asked)
	default:
		h.Task = asked
	}
	if err := r.countExtra(fields); err != nil {
		return err
	}

	switch {
	case h.Form == post.Rows:
		if sigmoids := r.tail.uses("Sigmoid"); len(sigmoids) == 1 && len(sigmoids[0].Inputs) > 0 {
			h.Classes = r.graph.channels(sigmoids[0].Inputs[0])
		}
	case fields > 0:
		h.Classes = fields - h.ScoresAt() - h.Extra
	case r.tail.boxesThenScores() != nil:
		h.Classes = cmp.Or(r.graph.channels(r.tail.boxesThenScores()[1]), len(r.named()))
	default:
		h.Classes = len(r.named())
		if h.Classes == 0 {
			return r.ambiguous("its shape is not declared, and it has no labels to count", "--labels")
		}
	}
	if h.Form != post.Rows && h.Classes < 1 || fields > 0 && fields != h.Fields() {
		return r.mismatch("its rows of %d fields do not fit the task %s", fields, h.Task)
	}
	return nil
}

// seenTask returns the task that the graph or the shapes show, or "" if they
// leave it open.
func (r *resolver) seenTask(fields int) (task result.Task, origin string) {
	_, masked := r.parts.prototypes()
	joined := r.tail.boxesThenScores()
	switch rows := r.Head.Form == post.Rows; {
	case masked && slices.Contains(r.family.tasks, result.Segment):
		return result.Segment, fromShape
	case !slices.Contains(r.family.tasks, result.Pose), rows && fields == 6:
		return result.Detect, fromShape
	case r.tail.uses("Cos") != nil:
		return result.OBB, fromGraph
	case len(joined) == 2:
		return result.Detect, fromGraph
	case len(joined) == 3:
		return result.Pose, fromGraph
	case rows && fields > 7:
		return result.Pose, fromShape
	case len(r.named()) > 0 && fields == 4+len(r.named()):
		return result.Detect, fromShape
	case rows && fields == 7, fields == 56, fields == 20: // the published pose and OBB heads
		return "", ""
	}
	return result.Detect, fromShape
}

// countExtra counts the fields that follow the scores.
func (r *resolver) countExtra(fields int) error {
	h := &r.Head
	switch h.Task {
	case result.OBB:
		h.Extra, h.Coding = 1, post.Centres
	case result.Segment:
		prototypes, ok := r.parts.prototypes()
		if !ok {
			return r.mismatch("it has no mask prototypes for the task segment")
		}
		h.Outputs.Prototypes, h.Extra = prototypes.index, prototypes.shape[1]
		// Planes come last in an export for TensorFlow, where the second axis is a quarter of the height.
		if last := prototypes.shape[3]; last > 0 && (h.Extra < 0 || 4*h.Extra == r.image.size[0] && 4*last != r.image.size[1]) {
			h.Extra = last
		}
		if h.Extra < 0 {
			h.Extra = cmp.Or(r.graph.channels(prototypes.name), 32)
		}
	case result.Pose:
		return r.countKeypoints(fields)
	}
	return nil
}

func (r *resolver) countKeypoints(fields int) error {
	h := &r.Head
	if shape := choose(r, "kpt_shape", func(o *Overrides) [2]int { return o.Keypoints }); shape[0] > 0 {
		h.Extra, h.KeypointSize = shape[0]*shape[1], shape[1]
		return nil
	}
	if joined := r.tail.boxesThenScores(); len(joined) == 3 {
		h.Extra = r.graph.channels(joined[2])
	}
	if h.Form == post.Rows {
		h.Extra = fields - 6
	} else if h.Extra == 0 {
		h.Extra = fields - 4 - max(len(r.named()), 1)
	}
	// A second sigmoid, beside that of the classes, is the keypoints' visibility.
	switch sigmoids := len(r.tail.uses("Sigmoid")); {
	case h.Extra > 0 && h.Extra%3 == 0 && (h.Extra%2 != 0 || sigmoids == 2):
		h.KeypointSize = 3
	case h.Extra > 0 && h.Extra%2 == 0 && (h.Extra%3 != 0 || sigmoids == 1):
		h.KeypointSize = 2
	default:
		return r.ambiguous("the shape of its keypoints is unknown", `it in MODEL.ortrun.json, as in {"kpt_shape": [17, 3]}`)
	}
	r.origins["kpt_shape"] = fromGraph
	return nil
}

// chooseLabels names the classes, and notes where names and model disagree.
func (r *resolver) chooseLabels() {
	classes := r.Head.Classes
	r.Labels = r.named()
	byCategory := r.Head.Form == post.Logits && classes == len(labels.COCO91())
	switch names := len(r.Labels); {
	case byCategory && (names == 0 || slices.Equal(r.Labels, labels.COCO())):
		r.Labels, r.origins["labels"] = labels.COCO91(), fromFamily
		r.notef("the model numbers its classes by COCO's 91 category ids, not as the usual 80: person is 1, and some ids are unused")
	case names == 0 && classes == len(labels.COCO()) && r.Task != result.Classify:
		r.Labels, r.origins["labels"] = labels.COCO(), fromFamily
	case names == 0 && classes == 1000 && r.Task == result.Classify:
		r.Labels, r.origins["labels"] = labels.ImageNet(), fromFamily
	case names == 0 || classes == 0 || names == classes:
	case min(names, classes) == 80 && max(names, classes) >= 90 && max(names, classes) <= 92:
		r.notef("there are %d labels for the model's %d classes: COCO has 91 category ids with gaps for its 80 classes, so most names will be wrong", names, classes)
	default:
		r.notef("there are %d labels (%s) for the model's %d classes, so names may be wrong", names, r.origins["labels"], classes)
	}
}
