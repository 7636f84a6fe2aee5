package family

import (
	"cmp"
	"slices"

	"ortrun/internal/base/hint"
	"ortrun/internal/model/layout"
	post "ortrun/internal/postprocess"
	"ortrun/internal/result"
)

// This file finds out which kind of head a model has, and the family that it suggests.

// readHead sets the family and the head.
func (r *resolver) readHead() error {
	r.family = r.namedFamily()
	isNamed := r.family != nil
	var failure error
	if !isNamed || r.family.task == "" {
		r.boxes, failure = r.model.Decoded()
		r.grid = r.model.Undecoded()
	}
	// No checkpoint of the hub has boxes on a grid, so a config file beside such a model is another's.
	if r.grid == nil && (r.boxes == nil || r.boxes.Style == layout.Queries) {
		if err := r.addConfigs(); err != nil {
			return err
		}
		r.model.Labels = len(r.named())
	}

	var err error
	switch {
	case isNamed && r.family.task != "":
		return r.readTask()
	case r.headOverrides().Layout != nil:
	case isNamed:
		err = r.readAsNamed(failure)
	case failure != nil:
		err = r.unknownHead(failure.Error())
	case r.boxes == nil && r.grid != nil:
		err = r.recogniseUndecoded()
	case r.boxes == nil && r.takeExportersWord():
		err = r.readAsNamed(nil)
	default:
		if r.boxes == nil {
			r.boxes = r.model.ByName(true)
		}
		if r.boxes == nil {
			return r.recogniseTask()
		}
		err = r.recogniseDecoded()
	}
	if err != nil {
		return err
	}
	return r.finishDetector(isNamed)
}

// namedFamily returns the family that a flag, a JSON file or the metadata settles, or nil.
func (r *resolver) namedFamily() *family {
	if name := choose(r, "family", func(o *Overrides) string { return o.Family }); name != "" {
		return r.take(find(name), r.origins["family"], "it was named")
	}
	for _, s := range r.sources {
		if s.Head != nil && s.Head.Layout != nil {
			return r.take(find("custom"), s.origin, "its head was described")
		}
	}
	if task := r.askedTask(); task != "" && !task.HasBoxes() {
		return r.take(familyOf(task), r.origins["task"], "its task is "+string(task))
	}
	return nil
}

// takeExportersWord takes the family from Ultralytics' metadata, if the trace shows nothing at all.
// An RT-DETR has the same metadata, and another kind of box.
func (r *resolver) takeExportersWord() bool {
	isEndToEnd, _ := r.saysEndToEnd()
	switch {
	case r.model.Fields() != "" || r.graph.Has("GridSample"):
		return false
	case isEndToEnd:
		r.take(find("end2end"), fromMetadata, "its metadata says that it is end to end")
		return true
	}
	for _, o := range r.model.Outputs {
		extra := r.model.Keypoints[0] * r.model.Keypoints[1]
		if r.ultralytics() && len(r.model.Outputs) == 1 && len(o.Shape) == 3 && o.Shape[1] == 4+r.model.Labels+extra {
			r.take(find("yolov8"), fromMetadata, "it has Ultralytics' metadata, and a field for each label")
			return true
		}
	}
	return false
}

func (r *resolver) askedTask() result.Task {
	return choose(r, "task", func(o *Overrides) result.Task { return o.Task })
}

func familyOf(task result.Task) *family {
	return find(taskFamilies[slices.IndexFunc(taskFamilies, func(f family) bool { return f.task == task })].name)
}

// take records the family, and returns it.
func (r *resolver) take(f *family, origin Origin, evidence string) *family {
	r.family, r.origins["family"] = f, origin
	r.Family, r.Evidence, r.covers = f.name, evidence, f.covers
	return f
}

func (r *resolver) recogniseDecoded() error {
	at := slices.IndexFunc(decodedFamilies, func(f family) bool { return r.fits(f.signature) })
	isTraced := traced.holds(r)
	switch {
	case queryLogits.holds(r) && (at < 0 || decodedFamilies[at].head.Unit != post.Relative):
		return r.undecided("no config.json beside it says how its logits are scored", "detr", "detr-sigmoid", "rfdetr")
	case at < 0 || !isTraced && decodedFamilies[at].head.Coding+post.Coding(decodedFamilies[at].head.Unit) == "":
		return r.unknownHead("nothing shows how its boxes are coded")
	}
	f := r.take(find(decodedFamilies[at].name), fromGraph, inWords(decodedFamilies[at].signature))
	hasLoneClass := r.boxes.Layout.Width(post.PartClasses) == 1 && has(post.PartObjectness).holds(r) && !has(post.PartKeypoints).holds(r)
	if hasLoneClass && yolov5Boxes.holds(r) && !yolov5Metadata.holds(r) {
		return r.undecided("YOLOv5 and YOLOv7 score a lone class differently, and it has no metadata", "yolov5", "yolov7")
	}
	if !isTraced {
		r.boxes.Decoding = overlaid(f.head, r.boxes.Decoding)
	}
	return nil
}

func (r *resolver) recogniseUndecoded() error {
	for _, f := range undecodedFamilies {
		r.boxes = r.fill(&f)
		if r.boxes != nil && r.boxes.Check() == nil && r.fits(f.signature) {
			evidence := "its graph ends before the boxes are decoded, with " + r.model.Fields()
			r.take(find(f.name), fromGraph, evidence)
			return nil
		}
	}
	return r.undecoded()
}

// fill reads the grid as a family's, or returns nil.
func (r *resolver) fill(f *family) *layout.Boxes {
	anchorsAt := func(level int) int {
		if f.anchors == 0 && level < len(f.head.Anchors) {
			return len(f.head.Anchors[level]) / 2
		}
		return f.anchors
	}
	var b *layout.Boxes
	switch {
	case r.grid == nil:
	case f.slots != nil && anchorsAt(0) == anchorsAt(1):
		b = r.grid.Fill(f.slots, anchorsAt(0))
	case f.slots != nil:
		b = r.grid.Fill(f.slots, 1)
	case f.anchors > 0:
		a, stated := r.anchored(), r.model.Keypoints[0]*r.model.Keypoints[1]
		b = r.grid.Split(f.parts, f.anchors, cmp.Or(stated, a.SecondLayer, a.Unactivated, 5*f.keypointSize))
	}
	if b == nil {
		return nil
	}
	inRow := b.Layout[b.Layout.Holder(post.PartBox)].Count(post.PartBox)
	for at, level := range r.grid.Levels {
		if level.Anchors*inRow != anchorsAt(at) {
			return nil
		}
	}
	b.Decoding = overlaid(f.head, b.Decoding)
	if f.head.Coding == post.AnchorOffsets && len(b.Strides) == len(p6Anchors) && slices.Min(b.Strides) == 8 {
		b.Anchors = p6Anchors
	}
	if b.Anchors != nil && !slices.IsSorted(b.Strides) {
		b.Anchors = slices.Clone(b.Anchors)
		slices.Reverse(b.Anchors)
	}
	return b
}

// readAsNamed reads the outputs of a detector whose family was named. What the graph
// shows comes first, and the family's own arrangement is for a graph that shows nothing.
func (r *resolver) readAsNamed(failure error) error {
	f := r.family
	switch {
	case r.boxes != nil:
		return nil
	case failure != nil:
		return r.unknownHead(failure.Error())
	case r.grid != nil:
		r.boxes = r.fill(f)
	default:
		r.boxes = r.model.ByName(true)
		if r.boxes == nil && f.parts != nil {
			extras := map[result.Task]post.Part{result.Pose: post.PartKeypoints, result.OBB: post.PartAngle}
			r.model.Keypoints = cmp.Or(r.model.Keypoints, [2]int{5, f.keypointSize})
			r.boxes = r.model.ByShape(f.parts, extras[r.askedTask()])
		}
		if r.boxes == nil {
			r.boxes = r.model.ByName(false)
		}
		if r.boxes != nil {
			r.boxes.Decoding = overlaid(f.head, r.boxes.Decoding)
		}
	}
	if r.boxes == nil {
		return r.mismatch("its graph does not end as that family's does")
	}
	return nil
}

// recogniseTask is for a model with no boxes. Where its output could be for several
// tasks, a variant's signature may still tell which.
func (r *resolver) recogniseTask() error {
	r.shown = r.model.Tasks()
	if r.config.Problem == "regression" {
		r.shown = layout.Evidence{Tasks: []result.Task{result.Values}, Why: "its config.json says that it is a regressor"}
	}
	tasks := r.shown.Tasks
	if tasks == nil && r.shown.Why != "" {
		return hint.With(r.cannotRead("%s", r.shown.Why), "export it without that last step, or add --task values to get its numbers as they are")
	}
	if tasks == nil || r.askedTask() != "" && r.askedTask() != tasks[0] {
		return r.unknownHead("that is no head that ortrun knows")
	}
	r.take(familyOf(tasks[0]), fromGraph, r.shown.Why)
	if len(tasks) == 1 {
		return r.readTask()
	}
	for _, task := range tasks {
		reading, err := r.model.ForTask(task)
		if err != nil || !r.shown.Linear {
			continue
		}
		r.output = reading
		if v := r.variant(familyOf(task)); !v.various && v.signature != nil {
			r.take(familyOf(task), fromGraph, inWords(v.signature))
			return r.readTask()
		}
	}

	var flags []string
	for _, task := range tasks {
		flags = append(flags, "--task "+string(task))
	}
	if (r.shown.Linear || r.shown.Mixed) && r.userGivesScaling() {
		task := tasks[max(slices.Index(tasks, result.Classify), 0)]
		r.take(familyOf(task), fromHabit, r.shown.Why)
		r.notef("%s, so the task %s is assumed; say which it is with %s", r.shown.Why, task, oneOrOther(flags))
		return r.readTask()
	}
	r.origins["family"] = fromNowhere
	r.ask("its task ("+r.shown.Why+")", "add "+oneOrOther(flags))
	return r.readTask()
}

// variant returns the first of a family's variants that fits, or else one with no settings.
func (r *resolver) variant(f *family) variant {
	for _, v := range f.variants {
		if (r.boxes != nil || r.output != nil) && r.fits(v.signature) {
			return v
		}
	}
	return variant{various: f.various}
}
