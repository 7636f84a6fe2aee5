package family

import (
	"cmp"
	"fmt"
	"slices"

	"ortrun/internal/base/hint"
	"ortrun/internal/model/layout"
	"ortrun/internal/model/trace"
	"ortrun/internal/onnx"
	post "ortrun/internal/postprocess"
	"ortrun/internal/result"
)

// This file completes a detector's head.

// finishDetector builds the head from what was read, what the family adds to that, and
// the key "head" of a JSON file, which overrules both.
func (r *resolver) finishDetector(isNamed bool) error {
	h, given := &r.Head, r.headOverrides()
	if given.Layout == nil {
		if err := r.takeReading(given); err != nil {
			return err
		}
	} else {
		h.Decoding = r.family.head
	}
	h.Decoding = overlaid(h.Decoding, given.Decoding)
	if given.Activation != "" {
		h.Scoring = post.Scoring(slices.Index(activationNames, given.Activation))
	}
	if err := r.checkHead(); err != nil {
		return err
	}
	if given.Layout != nil {
		r.takeDescription()
	}
	if err := cmp.Or(r.countFields(), r.settleTask()); err != nil {
		return err
	}
	r.checkAnchors(given, isNamed)

	box := r.file.Graph.Outputs[h.Outputs.Main].Name
	sharesScale := h.Layout[h.Outputs.Main].Count(post.PartClasses) > 0 && !h.Coding.NeedsGrid() && h.Unit != post.Relative
	h.Quantised = sharesScale && r.graph.EndsIn(box, "DequantizeLinear")
	for n := range r.file.Graph.Walk() {
		h.Suppressed = h.Suppressed || n.Op == "NonMaxSuppression"
	}
	if h.Suppressed {
		r.Floor = r.model.Trace.Floor
	}
	if !isNamed && !r.ultralytics() && !r.has("head") {
		h.Trial = new(post.Trial)
	}
	return r.limitBatch()
}

// takeReading starts the head from the layout that was read.
func (r *resolver) takeReading(given HeadOverrides) error {
	h, b, f := &r.Head, r.boxes, r.family
	h.Decoding, h.Classes, h.Unbatched = b.Decoding, b.Classes, b.Unbatched
	h.Formula = cmp.Or(h.Formula, f.head.Formula)
	if is, says := r.saysEndToEnd(); says && has(post.PartScore).holds(r) && b.BoxLayer != nil && b.Style != layout.Queries && !b.Suppressed {
		h.Selection = map[bool]post.Selection{true: post.EachRow}[is && b.Chosen]
	}
	if b.Logits {
		h.Scoring = cmp.Or(f.scoring, post.Sigmoid)
		if f.various && given.Activation == "" && r.variant(f).various {
			return hint.With(r.cannotRead("its scores are logits, and nothing shows which activation they need"),
				`say which in %s, as in {"head": {"activation": "sigmoid"}}`, r.sidecarName())
		}
	}
	if scores := h.Layout.Holder(post.PartClasses); queryLogits.holds(r) && len(h.Layout[scores]) == 1 {
		h.Selection = f.head.Selection
		classes := &h.Layout[scores][0].Width
		if *classes == 0 {
			*classes = len(r.named())
		} else if h.Scoring == post.Softmax {
			*classes--
		}
		if *classes < 1 {
			return r.mismatch("nothing shows how many classes it has")
		}
		if h.Scoring == post.Softmax {
			h.Layout[scores] = append(h.Layout[scores], layout.Row(post.PartBackground)...)
		}
		// RF-DETR's keypoints have four axes too, so only the name or the user can tell.
		for _, o := range r.model.Outputs {
			if len(o.Shape) == 4 && (o.Name == "masks" || r.askedTask() == result.Segment) {
				h.Layout[o.Index] = layout.Row(post.PartPlanes)
			}
		}
	} else if h.Coding.NeedsGrid() && h.Layout.Width(post.PartBackground) > 0 && h.Layout.Width(post.PartClasses) > 1 {
		h.FirstClass = 1 // as an SSD's own label file has it
	}
	// A graph that keeps some of its network's classes still has the names of them all.
	if names := cmp.Or(len(r.named()), len(cocoLabels)); b.Subset != nil && b.Subset.Of == names {
		h.ClassNumbers = b.Subset.Numbers
	}
	return nil
}

// headOverrides merges the sources' descriptions of the head. One that was written
// for another family than the one in use is left out.
func (r *resolver) headOverrides() (merged HeadOverrides) {
	for _, s := range slices.Backward(r.sources) {
		if s.Head == nil || s.Family != "" && find(s.Family) != r.family {
			continue
		}
		if s.Head.Layout != nil {
			merged = HeadOverrides{}
		}
		merged.Decoding = overlaid(merged.Decoding, s.Head.Decoding)
		if s.Head.Anchors != nil {
			merged.AnchorsAssumed = s.Head.AnchorsAssumed
		}
		merged.Activation = cmp.Or(s.Head.Activation, merged.Activation)
		r.origins["head"] = s.origin
	}
	return merged
}

// overlaid returns d with the choices that given makes in place of its own.
func overlaid(d, given post.Decoding) post.Decoding {
	return post.Decoding{
		Layout: or(given.Layout, d.Layout), Strides: or(given.Strides, d.Strides), Anchors: or(given.Anchors, d.Anchors),
		FieldsFirst: given.FieldsFirst || d.FieldsFirst, Order: cmp.Or(given.Order, d.Order), Origin: cmp.Or(given.Origin, d.Origin),
		Coding: cmp.Or(given.Coding, d.Coding), Unit: cmp.Or(given.Unit, d.Unit), Variances: cmp.Or(given.Variances, d.Variances),
		Centre: cmp.Or(given.Centre, d.Centre), Size: cmp.Or(given.Size, d.Size),
		Formula: cmp.Or(given.Formula, d.Formula), Powers: cmp.Or(given.Powers, d.Powers), Selection: cmp.Or(given.Selection, d.Selection),
		FirstClass: cmp.Or(given.FirstClass, d.FirstClass), ClassNumbers: or(given.ClassNumbers, d.ClassNumbers),
	}
}

func or[S ~[]E, E any](first, second S) S {
	if first != nil {
		return first
	}
	return second
}

// checkHead makes sure that the choices agree with each other, and with the model's outputs.
func (r *resolver) checkHead() error {
	h, outputs := &r.Head, r.file.Graph.Outputs
	fail := func(err error) error {
		source := cmp.Or(r.origins["head"].Source, "the family "+r.Family)
		return hint.With(fmt.Errorf("%s does not describe this model's head: %w", source, err), `docs/settings.md explains the keys of "head"`)
	}
	if len(h.Layout) != len(outputs) {
		return fail(fmt.Errorf(`it lists %d outputs, and the model has %d; give "" for one that is not needed`, len(h.Layout), len(outputs)))
	}
	if err := cmp.Or(h.CheckValues(), h.Check()); err != nil {
		return fail(err)
	}
	for index, row := range h.Layout {
		o, fields := r.model.OutputAt(index), row.Width()
		switch {
		case len(row) == 0:
		case o == nil:
			return fail(fmt.Errorf("output %d is no tensor of numbers", index))
		case row[0].Part >= post.PartCount, fields == 1, o.Shape == nil, slices.Contains(o.Shape, -1), slices.Contains(o.Shape, fields):
		case len(o.Shape) != 5 || o.Shape[1]*o.Shape[2] != fields: // anchors, and then the fields of each
			return fail(fmt.Errorf("it lists %d fields for the output %s, whose shape is %s", fields, o.Name, outputs[index].Type))
		}
	}
	return nil
}

// takeDescription adds to a described head what the graph shows, and warns where the two differ.
func (r *resolver) takeDescription() {
	h, file := &r.Head, r.origins["head"].Source
	boxPart := h.Layout.BoxPart()
	box := h.Layout.Holder(boxPart)
	shape := r.model.OutputAt(box).Shape
	h.Unbatched = len(shape) == 2 && boxPart == post.PartBox || shape != nil && !r.model.OutputAt(box).Batched
	if r.boxes != nil && slices.EqualFunc(r.boxes.Layout, h.Layout, slices.Equal) {
		h.Classes, h.Unbatched = r.boxes.Classes, r.boxes.Unbatched
	} else {
		r.boxes = nil
	}
	if r.model.ByAnchor(box) && h.Layout[box].Count(boxPart) == 1 && h.Strides != nil {
		h.Order = cmp.Or(h.Order, post.ByAnchor)
		if h.Order != post.ByAnchor {
			r.notef(`%s gives the order %q, but the graph arranges its rows %q, so the boxes are probably misplaced`, file, h.Order, post.ByAnchor)
		}
	}

	scores := h.Layout.Holder(post.PartClasses)
	if scores < 0 || len(r.model.Kinds(scores)) != h.Layout[scores].Width() {
		return
	}
	row := h.Layout[scores]
	first := row[:slices.IndexFunc(row, func(s post.Span) bool { return s.Part == post.PartClasses })].Width()
	switch kind := r.model.Kinds(scores)[first]; {
	case h.Scoring != post.Direct && (kind == layout.Sigmoid || kind == layout.Softmax):
		r.notef(`%s gives the activation %q, but the graph already turns its class scores into probabilities; "none" is probably right`, file, activationNames[h.Scoring])
	case h.Scoring == post.Direct && kind == layout.Raw:
		r.notef(`%s gives no activation, but the graph's class scores are logits; "activation" should probably be "sigmoid" or "softmax"`, file)
	}
}

// countFields fills in what follows from the layout.
func (r *resolver) countFields() error {
	h := &r.Head
	h.Outputs.Main = h.Layout.Holder(h.Layout.BoxPart())
	h.Outputs.Prototypes = max(h.Layout.Holder(post.PartPrototypes), h.Layout.Holder(post.PartPlanes), 0)
	switch scores := h.Layout.Width(post.PartClasses); {
	case h.ClassNumbers != nil && r.boxes != nil && r.boxes.Subset != nil:
		h.Classes = max(r.boxes.Subset.Of, slices.Max(h.ClassNumbers)+1)
	case h.ClassNumbers != nil:
		h.Classes = slices.Max(h.ClassNumbers) + 1
	case scores > 0:
		h.Classes = h.FirstClass + scores
	case h.Layout.Width(post.PartClass) == 0:
		h.Classes = 1
	}
	extra := h.Layout.Extra()
	h.Extra = extra.Width
	if extra.Part != post.PartKeypoints {
		return nil
	}
	switch stated := r.model.Keypoints; {
	case stated[0]*stated[1] == h.Extra:
		h.KeypointSize = stated[1]
		return nil
	case r.boxes != nil && r.boxes.KeypointSize > 0:
		h.KeypointSize = r.boxes.KeypointSize
	case r.family.keypointSize > 0:
		h.KeypointSize = r.family.keypointSize
	case h.Extra%6 != 0:
		h.KeypointSize = 2 + h.Extra%2
	}
	r.origins["kpt_shape"] = fromGraph
	if h.KeypointSize == 0 || h.Extra%h.KeypointSize != 0 {
		return hint.With(r.cannotRead("the shape of its keypoints is unknown"), `give it in %s, as in {"kpt_shape": [17, 3]}`, r.sidecarName())
	}
	return nil
}

// settleTask takes the task from the layout. Any head but a rotated one can also give only its boxes.
func (r *resolver) settleTask() error {
	h, asked := &r.Head, r.askedTask()
	tasks := map[post.Part]result.Task{post.PartKeypoints: result.Pose, post.PartAngle: result.OBB, post.PartMask: result.Segment}
	task := cmp.Or(tasks[h.Layout.Extra().Part], result.Detect)
	if h.Layout.Holder(post.PartPlanes) >= 0 {
		task = result.Segment
	}
	switch {
	case asked == result.Detect && task != result.OBB:
		task = asked
	case asked != task && r.origins["task"].byUser:
		return r.mismatch("its outputs are those of the task %s, not %s", task, asked)
	case asked != task:
		r.origins["task"] = fromGraph
	}
	if task == result.OBB && !h.Coding.NeedsGrid() {
		h.Coding = post.Centres
	}
	h.Task, r.Task = task, task
	return nil
}

// checkAnchors deals with the anchors of a YOLOv5 or YOLOv7, which are not in its file.
// Training on other data replaces them, so only the makers' own models imply them.
func (r *resolver) checkAnchors(given HeadOverrides, isNamed bool) {
	h := &r.Head
	if h.Coding != post.AnchorOffsets || given.Anchors != nil && !given.AnchorsAssumed {
		return
	}
	r.origins["anchors"] = fromHabit
	how := fmt.Sprintf(`give them in %s as {"head": {"anchors": [[w, h, ...], ...]}}`, r.sidecarName())
	switch {
	case given.AnchorsAssumed:
		r.notef(`%s marks the anchors as assumed; give the model's own, without the key "anchors_assumed"`, r.origins["head"].Source)
	case isNamed || r.userGivesScaling() || h.Classes == len(cocoLabels) || r.findsFaces():
		r.notef("the model's anchors are not in its file, so its makers' defaults are assumed; if it was trained with others, %s", how)
	default:
		r.ask("its anchors", how+", or add --family "+r.Family+" if it was trained with the default ones")
	}
}

// limitBatch keeps a run to the images for which the outputs have answers.
func (r *resolver) limitBatch() error {
	h := &r.Head
	forOneImage := h.Unbatched && h.Layout.Width(post.PartImage) == 0
	loops := r.count(r.suppressesOneImage)
	switch batch, _ := r.file.Meta("batch"); {
	case forOneImage && r.Batch > 1:
		return r.mismatch("its outputs do not say which of the %d images of a batch a box is in", r.Batch)
	case r.Batch > 0:
	case loops > 0 && !forOneImage && batch == fmt.Sprint(loops): // the export has repeated a loop over the batch
		r.MaxBatch = cmp.Or(r.MaxBatch, loops)
	case loops > 0 || forOneImage:
		r.MaxBatch = 1
	}
	return nil
}

// suppressesOneImage says whether a node is an NMS whose boxes were just given a batch axis of 1.
func (r *resolver) suppressesOneImage(n *onnx.Node) bool {
	if n.Op != "NonMaxSuppression" || len(n.Inputs) == 0 {
		return false
	}
	adds := r.graph.Producer(r.graph.Source(n.Inputs[0], func(n *onnx.Node) bool { return n.Op == "Cast" }))
	if trace.Op(adds) == "Reshape" && len(adds.Inputs) == 2 {
		return r.graph.Constant(adds.Inputs[1]) != nil && r.model.Trace.Value(adds.Inputs[1]).Number(0) == 1
	}
	return trace.Op(adds) == "Unsqueeze"
}

// noteUnread names the outputs of a detector that are not read.
func (r *resolver) noteUnread() {
	var unread []string
	for index, row := range r.Head.Layout {
		if len(row) == 0 && !r.has("head") {
			unread = append(unread, r.file.Graph.Outputs[index].Name)
		}
	}
	if unread != nil {
		r.notef("ortrun does not read these outputs of the model: %s", list(unread))
	}
}
