// Package postprocess turns a model's output tensors into detections or classes,
// in the photo's own pixels.
//
// A detector's [Head] is a few independent choices, and one decoder reads every
// combination of them in four steps:
//
//  1. The outputs are cut into blocks of rows that share a stride and an anchor
//     (block.go). A block is a set of views, so nothing is copied.
//  2. Each row whose score passes becomes a candidate (dense.go, ready.go), and
//     only then is its box decoded into the input's pixels (coding.go).
//  3. Suppression thins the candidates (nms.go), and the first answers are
//     checked for signs of a wrong reading (trial.go).
//  4. The survivors are mapped to the photo, and given their masks, keypoints or corners.
package postprocess

import (
	"reflect"

	"ortrun/internal/result"
)

// Form is the kind of answer that a head's outputs hold.
type Form int

// The forms. Those of the other tasks follow Classes.
const (
	Boxes   Form = iota // rows of boxes, as the [Decoding] describes them
	Classes             // one score for each class, for the whole image
)

// Scoring is the activation that turns a head's numbers into confidences.
type Scoring int

// The scorings.
const (
	Direct Scoring = iota // they are confidences already
	Sigmoid
	Softmax // over the classes and the background; an objectness gets a sigmoid
)

// Head says how to read a model's outputs.
type Head struct {
	Task    result.Task
	Form    Form
	Scoring Scoring
	Decoding

	Classes int // how many class numbers there are; 0 where the file does not say
	// Extra counts the values that a row has for its task: mask weights,
	// keypoint values or an angle.
	Extra        int
	KeypointSize int // 2, or 3 with visibility

	Unbatched  bool // the outputs have no axis for the batch
	Suppressed bool // the graph has dropped weak boxes, so scores of zero are no fault
	Quantised  bool // boxes and scores were quantised together, with one scale

	// Trial is nil if the user or the metadata has confirmed this reading.
	Trial *Trial

	Outputs Outputs
	TaskHead
}

// Outputs gives the places, among a model's outputs, of those that are read by place.
type Outputs struct {
	Main       int // the boxes, or a classifier's scores
	Prototypes int // from which masks are mixed, or the planes that are masks already
	// Joined has, for the task values, all the outputs whose numbers are reported, if they are several.
	Joined []int
}

// HasRows says whether the outputs are rows of boxes.
func (h *Head) HasRows() bool { return h.Form == Boxes }

// NeedsNMS says whether ortrun suppresses overlapping boxes itself.
func (h *Head) NeedsNMS() bool {
	return h.HasRows() && h.Selection != EachRow && h.Selection != EveryClass
}

// PlainTable says whether one output holds a decoded box and then a confidence
// for each class, as YOLOv8's does.
func (h *Head) PlainTable() bool {
	if !h.NeedsNMS() || h.Scoring != Direct || h.Coding.NeedsGrid() || h.Outputs.Main >= len(h.Layout) {
		return false
	}
	row := h.Layout[h.Outputs.Main]
	return len(row) >= 2 && row[0].Part == PartBox && row[1].Part == PartClasses && h.Layout.Width(PartObjectness) == 0
}

// Equal says whether two heads read the same outputs in the same way.
func (h *Head) Equal(other *Head) bool {
	a, b := *h, *other
	a.Trial, b.Trial = nil, nil
	a.Quantised, b.Quantised = false, false
	return reflect.DeepEqual(a, b)
}
