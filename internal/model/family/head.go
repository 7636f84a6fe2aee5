package family

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"ortrun/internal/model/family/trace"
	"ortrun/internal/onnx"
	post "ortrun/internal/postprocess"
	"ortrun/internal/result"
)

// layOutHead settles the task, and which outputs and fields hold what.
func (r *resolver) layOutHead() error {
	f, h := r.family, &r.Head
	*h = post.Head{Task: f.tasks[0], Form: f.form, Scoring: f.scoring}
	asked := choose(r, "task", func(o *Overrides) result.Task { return o.Task })
	if !slices.Contains(f.tasks, asked) {
		if asked != "" && r.stated("task") {
			return r.mismatch("it has no task %s, only %s", asked, list(f.tasks))
		}
		asked = ""
		r.origins["task"] = fromFamily
	}
	if h.HasRows() {
		return r.layOutDetector(asked)
	}
	h.Task = cmp.Or(asked, h.Task)
	r.Task = h.Task
	return r.layOutTask()
}

// layOutDetector builds the head from three sources, each of which overrules the
// one before: the family's row, the graph, and the key "head" of a JSON file.
func (r *resolver) layOutDetector(asked result.Task) error {
	h := &r.Head
	h.Decoding = r.family.head
	given := r.headOverrides()
	if given.Layout == nil {
		if err := r.findLayout(asked); err != nil {
			return err
		}
		r.readBoxesFromTrace()
		if err := cmp.Or(r.checkScoresAgainstTrace(), r.checkKeypointUnit()); err != nil {
			return err
		}
		if h.Layout.Width(post.PartBackground) > 0 && h.Layout.Width(post.PartClasses) > 1 && r.family.finder != inLogits {
			h.FirstClass = 1 // as an SSD's own label file has it
		}
	}
	r.defaultAnchors = h.Coding == post.AnchorOffsets && (given.Anchors == nil || given.AnchorsAssumed)
	given.applyTo(h)
	if err := r.checkHead(); err != nil {
		return err
	}
	if err := r.countFields(); err != nil {
		return err
	}
	if r.origins["head"] != "" {
		r.holdAgainstGraph(given)
	}
	if err := r.settleTask(asked); err != nil {
		return err
	}

	box := r.parts.byIndex(h.Outputs.Main)
	h.Unbatched = len(box.shape) == 2
	h.Quantised = h.PlainTable() || h.Layout[box.index].Count(post.PartObjectness) > 0 && !h.Coding.NeedsGrid()
	h.Quantised = h.Quantised && h.Unit != post.Relative && r.graph.tail(box.name).endsIn("DequantizeLinear")
	h.Suppressed = r.graph.suppresses
	if h.Suppressed {
		r.Floor = r.graph.floor(r.model.Graph.Outputs)
	}
	if !r.confirmed && r.origins["head"] == "" {
		h.Trial = new(post.Trial)
	}
	return r.limitBatch()
}

func (r *resolver) findLayout(asked result.Task) error {
	r.Head.Layout = make(post.Layout, len(r.model.Graph.Outputs))
	switch r.family.finder {
	case inTable:
		return r.layOutTable(asked)
	case inLogits:
		return r.layOutLogits(asked)
	case inLists:
		return r.layOutLists()
	case bySignature:
		return r.layOutBySignature()
	case inAnchors:
		return r.layOutAnchors()
	default:
		return r.mismatch(`no MODEL.ortrun.json lists its "outputs" under "head"`)
	}
}

// tracedPart returns the trace of the fields that the layout gives to a part, or nil.
func (r *resolver) tracedPart(wanted post.Part) []trace.Field {
	output := r.Head.Layout.Holder(wanted)
	if output < 0 {
		return nil
	}
	row, fields := r.Head.Layout[output], r.parts.byIndex(output).trace.Fields
	if len(fields) != row.Width() {
		return nil
	}
	at := slices.IndexFunc(row, func(s post.Span) bool { return s.Part == wanted })
	return fields[row[:at].Width():][:row[at].Width]
}

// unitOf tells the unit of a decoded box from how far its grid reaches. ok is false if that is unknown.
func (r *resolver) unitOf(box []trace.Field) (unit post.Unit, ok bool) {
	if len(box) < 2 {
		return "", false
	}
	switch reach := min(box[0].Reach, box[1].Reach); {
	case reach > 0 && max(box[0].Reach, box[1].Reach) < 1.3:
		return post.Relative, true
	case r.reachesLastCell(box):
		return post.InStrides, true
	case reach > 2:
		return post.InPixels, true
	}
	return "", false
}

// reachesLastCell says whether a box's grid counts cells, and has not been multiplied by their strides.
func (r *resolver) reachesLastCell(box []trace.Field) bool {
	return slices.ContainsFunc(r.traced.Levels, func(l trace.Level) bool {
		if l.Stride < 4 {
			return false
		}
		grid := post.Grid(r.tracedSize.point(), l.Stride)
		return math.Abs(box[0].Reach+1-float64(grid.X)) <= 1 && math.Abs(box[1].Reach+1-float64(grid.Y)) <= 1
	})
}

// readBoxesFromTrace takes the coding and the unit of decoded boxes from the
// graph, where it shows them. Exports of one family differ in both.
func (r *resolver) readBoxesFromTrace() {
	h := &r.Head
	box := r.tracedPart(post.PartBox)
	unit, ok := r.unitOf(box)
	if !ok || h.Coding.NeedsGrid() {
		return
	}
	if unit != cmp.Or(h.Unit, post.InPixels) {
		h.Unit = unit
	}
	if unit == post.InStrides && h.Strides == nil {
		traced := r.parts.byIndex(h.Layout.Holder(post.PartBox)).trace
		h.Strides = stridesOf(traced.Levels)
		if traced.ByAnchor {
			h.Order = post.ByAnchor
		}
	}
	switch {
	case math.IsNaN(box[2].Reach + box[3].Reach):
	case !box[2].OnGrid() && !box[3].OnGrid() && h.Coding != "":
		h.Coding = post.Centres
	case !box[2].OnGrid() || !box[3].OnGrid() || h.Coding == post.CornersYX:
	case box[0].Channel > box[1].Channel:
		h.Coding = post.CornersYX
	default:
		h.Coding = post.Corners
	}
}

// checkScoresAgainstTrace refuses a reading that nobody asked for, if the graph
// shows that its scores are something else.
func (r *resolver) checkScoresAgainstTrace() error {
	h := &r.Head
	if r.Evidence == evidenceNamed || h.Scoring != post.Direct || r.family.finder != inTable {
		return nil
	}
	isOther := func(f trace.Field) bool {
		return f.Kind == trace.Raw || f.Kind == trace.Softmax || f.Kind.IsIndex() || f.OnGrid()
	}
	for _, part := range []post.Part{post.PartObjectness, post.PartClasses, post.PartScore} {
		if slices.ContainsFunc(r.tracedPart(part), isOther) && (part != post.PartScore || r.tracedPart(part)[0].Kind != trace.Softmax) {
			return r.unknownHead()
		}
	}
	return nil
}

// checkKeypointUnit refuses decoded keypoints that are in another unit than their box.
func (r *resolver) checkKeypointUnit() error {
	unit, known := r.unitOf(r.tracedPart(post.PartKeypoints))
	if known && !r.Head.Coding.NeedsGrid() && unit != cmp.Or(r.Head.Unit, post.InPixels) {
		return r.unknown("its keypoints and its boxes are in different units")
	}
	return nil
}

// checkHead makes sure that the choices agree with each other, and with the model's outputs.
func (r *resolver) checkHead() error {
	h := &r.Head
	source := cmp.Or(r.origins["head"], "the family "+r.Family)
	fail := func(err error) error {
		return r.withHeadHint(fmt.Errorf("%s does not describe this model's head: %w", source, err))
	}
	if outputs := len(r.model.Graph.Outputs); len(h.Layout) != outputs {
		return fail(fmt.Errorf(`it lists %d outputs, and the model has %d; give "" for one that is not needed`, len(h.Layout), outputs))
	}
	if err := cmp.Or(h.CheckValues(), h.Check()); err != nil {
		return fail(err)
	}
	for index, row := range h.Layout {
		p := r.parts.byIndex(index)
		switch whole := row.Count(post.PartCount)+row.Count(post.PartPrototypes)+row.Count(post.PartPlanes) > 0; {
		case len(row) > 0 && p.shape == nil:
			return fail(fmt.Errorf("output %d is no tensor of numbers", index))
		case len(row) > 0 && !whole && r.origins["head"] != "" && !p.canHold(row.Width()):
			return fail(fmt.Errorf("it lists %d fields for the output %s, whose shape is %s", row.Width(), p.name, r.model.Graph.Outputs[index].Type))
		}
	}
	return nil
}

// canHold says whether the output's declared shape allows rows of so many fields.
func (p part) canHold(fields int) bool {
	if fields == 1 || slices.Contains(p.shape, -1) || slices.Contains(p.shape, fields) {
		return true
	}
	return len(p.shape) == 5 && p.shape[1]*p.shape[2] == fields // anchors, and then the fields of each
}

// countFields fills in what follows from the layout.
func (r *resolver) countFields() error {
	h := &r.Head
	h.Outputs.Main = h.Layout.Holder(post.PartBox)
	h.Outputs.Prototypes = max(h.Layout.Holder(post.PartPrototypes), h.Layout.Holder(post.PartPlanes), 0)
	h.Classes = r.countClasses()
	extra := h.Layout.Extra()
	h.Extra = extra.Width
	if extra.Part != post.PartKeypoints {
		return nil
	}
	h.KeypointSize = r.keypointSize(extra.Width)
	if h.KeypointSize == 0 || h.Extra%h.KeypointSize != 0 {
		return r.ambiguous("the shape of its keypoints is unknown", `it in MODEL.ortrun.json, as in {"kpt_shape": [17, 3]}`)
	}
	return nil
}

// countClasses returns how many class numbers there are, or 0 if that is unknown.
func (r *resolver) countClasses() int {
	h := &r.Head
	switch {
	case h.Layout.Width(post.PartClasses) > 0:
		return h.FirstClass + h.Layout.Width(post.PartClasses)
	case h.Layout.Width(post.PartClass) == 0:
		return 1
	case r.family.finder == inTable && len(r.parts.tables) > 0:
		if sigmoids := r.tail.uses("Sigmoid"); len(sigmoids) == 1 && len(sigmoids[0].Inputs) > 0 {
			return cmp.Or(r.graph.channels(sigmoids[0].Inputs[0]), r.traced.Classes)
		}
	case r.Family == "tensorflow": // its graphs may add 1 to each class
		return 0
	}
	return r.traced.Classes
}

// keypointSize returns 2, or 3 where each keypoint has a visibility. It returns 0 if that is unknown.
func (r *resolver) keypointSize(values int) int {
	if shape := choose(r, "kpt_shape", func(o *Overrides) [2]int { return o.Keypoints }); shape[0]*shape[1] == values {
		return shape[1]
	}
	r.origins["kpt_shape"] = fromGraph
	traced := r.tracedPart(post.PartKeypoints)
	sigmoids := len(r.tail.uses("Sigmoid"))
	switch {
	case len(traced) > 0 && traced[0].OnGrid():
		return keypointSizeOf(traced)
	case r.family.keypointSize() > 0:
		return r.family.keypointSize()
	// A second sigmoid, beside that of the classes, is the keypoints' visibility.
	case values%3 == 0 && (values%2 != 0 || sigmoids == 2):
		return 3
	case values%2 == 0 && (values%3 != 0 || sigmoids == 1 && r.family.finder == inTable):
		return 2
	}
	return 0
}

// taskOf returns the task that has these extra fields.
func taskOf(extra post.Span) result.Task {
	tasks := map[post.Part]result.Task{post.PartKeypoints: result.Pose, post.PartAngle: result.OBB, post.PartMask: result.Segment}
	return cmp.Or(tasks[extra.Part], result.Detect)
}

// settleTask takes the task from the layout. Any head but a rotated one can also give only its boxes.
func (r *resolver) settleTask(asked result.Task) error {
	task := taskOf(r.Head.Layout.Extra())
	if r.Head.Layout.Holder(post.PartPlanes) >= 0 {
		task = result.Segment
	}
	switch {
	case asked == result.Detect && task != result.OBB:
		task = asked
	case asked != "" && asked != task && r.stated("task"):
		return r.mismatch("its outputs are those of the task %s, not %s", task, asked)
	case asked != task && task != result.Detect && r.origins["task"] != fromShape:
		r.origins["task"] = fromGraph
	}
	r.Head.Task = task
	r.Task = task
	return nil
}

// limitBatch keeps a run to the images for which the outputs have answers.
func (r *resolver) limitBatch() error {
	h := &r.Head
	switch {
	case h.Unbatched && h.Layout.Width(post.PartImage) == 0 && r.Batch > 1:
		return r.mismatch("its outputs do not say which of the %d images of a batch a box is in", r.Batch)
	case r.Batch > 0:
	case h.Unbatched && h.Layout.Width(post.PartImage) == 0:
		r.MaxBatch = 1
	case slices.ContainsFunc(r.graph.Nodes, r.graph.suppressesOneImage):
		// The export has repeated a loop over the batch, once for each image that it was traced with.
		r.MaxBatch = 1
		traced := r.graph.count(r.graph.suppressesOneImage)
		if batch, _ := r.model.Meta("batch"); batch == fmt.Sprint(traced) {
			r.MaxBatch = traced
		}
	}
	return nil
}

// suppressesOneImage says whether a node is an NMS whose boxes were just given a batch axis of 1.
func (g *graph) suppressesOneImage(n *onnx.Node) bool {
	if n.Op != "NonMaxSuppression" || len(n.Inputs) == 0 {
		return false
	}
	isCast := func(n *onnx.Node) bool { return op(n) == "Cast" && len(n.Inputs) > 0 }
	adds := g.Producer(g.Source(n.Inputs[0], isCast))
	if op(adds) == "Reshape" && len(adds.Inputs) == 2 {
		shape := g.numbers(adds.Inputs[1])
		return len(shape) > 0 && shape[0] == 1
	}
	return op(adds) == "Unsqueeze"
}
