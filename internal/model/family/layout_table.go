package family

import (
	"cmp"
	"slices"

	"ortrun/internal/model/family/trace"
	post "ortrun/internal/postprocess"
	"ortrun/internal/result"
)

// This file finds the parts of the families whose outputs have a fixed arrangement.

// choosesClass says whether the family's rows have a score and a class, in place of a score for each class.
func (f *family) choosesClass() bool { return slices.Contains(f.parts, post.PartScore) }

func (r *resolver) layOutLogits(asked result.Task) error {
	boxes, logits, ok := r.parts.logits()
	background := 0
	if r.Head.Scoring == post.Softmax {
		background = 1
	}
	classes := len(r.named())
	if ok && logits.shape[2] >= 0 {
		classes = logits.shape[2] - background
	}
	if !ok || classes < 1 {
		return r.mismatch("it has other outputs")
	}
	scores := post.Row{{Part: post.PartClasses, Width: classes}, {Part: post.PartBackground, Width: 1}}
	r.Head.Layout[boxes.index] = rowOf(post.PartBox)
	r.Head.Layout[logits.index] = scores[:1+background]
	// RF-DETR's keypoints have four axes too, so only the name or the user can tell.
	masks, ok := r.parts.prototypes()
	if ok && slices.Contains(r.family.tasks, result.Segment) && (masks.name == "masks" || asked == result.Segment) {
		r.Head.Layout[masks.index] = rowOf(post.PartPlanes)
	}
	return nil
}

// layOutTable divides the main table's fields into the box, the scores and the task's own.
func (r *resolver) layOutTable(asked result.Task) error {
	if len(r.parts.tables) == 0 {
		return r.mismatch("it has other outputs")
	}
	h := &r.Head
	rows, fields, fieldsFirst := r.axes(h.NeedsNMS())
	h.FieldsFirst = fieldsFirst
	if h.Coding == post.GridOffsets {
		h.Strides = r.tableStrides(rows)
	}
	task, err := r.taskOfTable(asked, fields)
	if err != nil {
		return err
	}
	extra, err := r.extraOfTable(task, fields)
	if err != nil {
		return err
	}
	row, err := r.fixedRow(fields, extra)
	h.Layout[r.parts.table().index] = row
	if tables := r.parts.tableForEachLevel(); tables != nil {
		h.Strides = nil
		for _, table := range tables {
			h.Layout[table.index] = row
			h.Strides = append(h.Strides, table.trace.Levels[0].Stride)
		}
	}
	return err
}

func stridesOf(levels []trace.Level) (strides []int) {
	for _, level := range levels {
		strides = append(strides, level.Stride)
	}
	return strides
}

// tableStrides returns the strides of a table with a row for each cell.
func (r *resolver) tableStrides(rows int) []int {
	strides := stridesOf(r.parts.table().trace.Levels)
	if len(strides) > 1 && !slices.Contains(strides, 0) {
		return strides
	}
	for _, usual := range strideSets {
		if r.cells(usual) == rows {
			return usual
		}
	}
	return strideSets[0]
}

// fixedRow gives the family's parts their widths, in a row of so many fields.
// fields is -1 if it is unknown. extra has no width if there is none, or if it is unknown.
func (r *resolver) fixedRow(fields int, extra post.Span) (post.Row, error) {
	row := rowOf(r.family.parts...)
	is := func(part post.Part) func(post.Span) bool { return func(s post.Span) bool { return s.Part == part } }
	if at := slices.IndexFunc(row, is(post.PartKeypoints)); at >= 0 {
		shape := choose(r, "kpt_shape", func(o *Overrides) [2]int { return o.Keypoints })
		row[at].Width = cmp.Or(shape[0]*shape[1], extra.Width, 5*r.family.keypointSize())
	} else if extra.Width > 0 {
		row = append(row, extra)
	}

	at := slices.IndexFunc(row, is(post.PartClasses))
	switch joined := r.boxesThenScores(); {
	case at < 0:
	case fields > 0:
		row[at].Width += fields - row.Width()
	case joined != nil:
		row[at].Width = cmp.Or(r.graph.channels(joined[1]), len(r.named()))
	case len(r.named()) == 0:
		return nil, r.ambiguous("its shape is not declared, and it has no labels to count", "--labels")
	default:
		row[at].Width = len(r.named())
	}
	if at >= 0 && row[at].Width < 1 || fields > 0 && fields != row.Width() {
		return nil, r.mismatch("its rows of %d fields do not fit the task %s", fields, taskOf(extra))
	}
	return row, nil
}

// boxesThenScores is [tail.boxesThenScores] of the main table, or nil if there is no table.
func (r *resolver) boxesThenScores() []string {
	if len(r.parts.tables) == 0 {
		return nil
	}
	return r.tail.boxesThenScores()
}

// keypointSize returns the values that each keypoint has in the family, or 0 if that differs from model to model.
func (f *family) keypointSize() int {
	at := slices.Index(f.parts, post.PartKeypoints)
	switch {
	case at == len(f.parts)-1 && at >= 0: // YOLOv7-face
		return 3
	case f.faces:
		return 2
	}
	return 0
}

// taskOfTable returns the task whose extra fields the table has.
func (r *resolver) taskOfTable(asked result.Task, fields int) (result.Task, error) {
	seen, origin := r.seenTask(fields)
	switch {
	case asked == "" && seen == "":
		return "", r.undecided("its last fields may be classes, keypoints or an angle, and it has no metadata", "--task", "detect", "pose", "obb")
	case asked == "":
		r.origins["task"] = origin
		return seen, nil
	case asked == result.Detect && (seen == result.Segment || seen == result.Pose):
		return seen, nil // its extra fields are still there
	case origin == fromGraph && seen != asked && r.stated("task"):
		return "", r.mismatch("its graph is that of the task %s, not %s", seen, asked)
	}
	return asked, nil
}

// seenTask returns the task that the graph or the shapes show, or "" if they
// leave it open.
func (r *resolver) seenTask(fields int) (task result.Task, origin string) {
	_, masked := r.parts.prototypes()
	joined := r.tail.boxesThenScores()
	switch rows := r.family.choosesClass(); {
	case masked && slices.Contains(r.family.tasks, result.Segment):
		return result.Segment, fromShape
	case slices.Contains(r.family.parts, post.PartKeypoints):
		return result.Pose, fromGraph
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

// extraOfTable counts the fields that the task adds to each row.
func (r *resolver) extraOfTable(task result.Task, fields int) (post.Span, error) {
	switch task {
	case result.OBB:
		r.Head.Coding = post.Centres
		return post.Span{Part: post.PartAngle, Width: 1}, nil
	case result.Pose:
		return post.Span{Part: post.PartKeypoints, Width: r.countKeypointValues(fields)}, nil
	case result.Segment:
		prototypes, ok := r.parts.prototypes()
		if !ok {
			return post.Span{}, r.mismatch("it has no mask prototypes for the task segment")
		}
		r.Head.Layout[prototypes.index] = rowOf(post.PartPrototypes)
		return post.Span{Part: post.PartMask, Width: r.countPlanes(prototypes)}, nil
	}
	return post.Span{}, nil
}

func (r *resolver) countPlanes(prototypes part) int {
	first, last := prototypes.shape[1], prototypes.shape[3]
	switch {
	// Planes come last in an export for TensorFlow, where the second axis is a quarter of the height.
	case last > 0 && (first < 0 || 4*first == r.image.size[0] && 4*last != r.image.size[1]):
		return last
	case first < 0:
		return cmp.Or(r.graph.channels(prototypes.name), 32)
	}
	return first
}

func (r *resolver) countKeypointValues(fields int) int {
	if shape := choose(r, "kpt_shape", func(o *Overrides) [2]int { return o.Keypoints }); shape[0] > 0 {
		return shape[0] * shape[1]
	}
	if r.family.choosesClass() {
		return fields - 6
	}
	if traced := r.parts.table().trace.Fields; len(traced) > 4 {
		if first, end := keypointRange(traced); end > first {
			return end - first
		}
	}
	if r.family.faces {
		return 0
	}
	if joined := r.tail.boxesThenScores(); len(joined) == 3 && r.graph.channels(joined[2]) > 0 {
		return r.graph.channels(joined[2])
	}
	return fields - 4 - max(len(r.named()), 1)
}
