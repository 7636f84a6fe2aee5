// Package postprocess turns a model's output tensors into detections or classes,
// in the photo's own pixels.
//
// Decoding has three steps: a head's form yields scored candidates in the
// input's pixels, suppression thins them, and the survivors are mapped to the
// photo and given their masks, keypoints or corners.
package postprocess

import (
	"cmp"
	"maps"

	"ortrun/internal/result"
)

// Form is the arrangement of a head's outputs.
type Form int

// The forms. A table of rows may come as [rows, fields] or as [fields, rows].
const (
	// Dense has a row per anchor: a box, perhaps objectness, a score per class,
	// and the task's extra fields. It needs suppression.
	Dense Form = iota
	// Queries is Dense with a row per query, and needs no suppression.
	Queries
	// Rows has a row per detection: box, score, class, and the extra fields.
	Rows
	// BatchRows is one table for a whole batch: image, box, class, score.
	BatchRows
	// Lists has a tensor each for boxes, scores and classes, and perhaps a count.
	Lists
	// Logits has a tensor of boxes, and one of logits for each query and class.
	Logits
	// Classes has one score per class for the whole image.
	Classes
)

// Coding is the meaning of a box's four numbers.
type Coding int

// The codings.
const (
	Centres     Coding = iota // cx, cy, w, h in input pixels
	Corners                   // x1, y1, x2, y2 in input pixels
	UnitCentres               // cx, cy, w, h as shares of the input
	GridOffsets               // the offset from a grid cell and the log of the size, in strides
)

// Scoring is how a head's numbers become confidences.
type Scoring int

// The scorings.
const (
	Direct         Scoring = iota // they are confidences already
	Objectness                    // a field before the classes multiplies them
	ObjectnessOnly                // as Objectness, but a lone class is ignored
	Sigmoid
	Softmax // in the Logits form, the last class is the background
)

// Head says how to read a model's outputs.
type Head struct {
	Task    result.Task
	Form    Form
	Coding  Coding
	Scoring Scoring

	Classes int // 0 where the file does not say, and the form does not need it
	// Extra counts the fields that follow the scores: mask coefficients,
	// keypoint values or an angle.
	Extra        int
	KeypointSize int  // 2, or 3 with visibility
	FieldsFirst  bool // the order of a square table, which its shape cannot tell
	Suppressed   bool // the graph has dropped weak boxes, so zeros are no fault

	Outputs Outputs
	TaskHead
}

// HasRows says whether the outputs are rows of boxes. The forms from Classes on are not.
func (h *Head) HasRows() bool { return h.Form < Classes }

// NeedsNMS says whether ortrun suppresses overlapping boxes itself.
func (h *Head) NeedsNMS() bool { return h.Form == Dense }

// Batched says whether the first axis of each output is the image's place in the batch.
func (h *Head) Batched() bool { return h.Form != BatchRows }

// PlainTable says whether one output holds a decoded box and then a confidence
// for each class, as YOLOv8's does.
func (h *Head) PlainTable() bool { return h.Form == Dense && h.Scoring == Direct }

// Outputs gives the place of each part among a model's outputs. A head reads
// only the parts that its form and task have.
type Outputs struct {
	Main       int // the table, the boxes, or a classifier's scores
	Scores     int // Lists and Logits
	Classes    int // Lists
	Count      int // Lists; -1 where there is none
	Prototypes int // Segment
}

// ScoresAt returns the first field of a Dense or Queries row that is a class's score.
func (h *Head) ScoresAt() int {
	if h.Scoring == Objectness || h.Scoring == ObjectnessOnly {
		return 5
	}
	return 4
}

// Fields returns the length of a row of the main table.
func (h *Head) Fields() int {
	switch h.Form {
	case Dense, Queries:
		return h.ScoresAt() + h.Classes + h.Extra
	case Rows:
		return 6 + h.Extra
	case BatchRows:
		return 7
	case Classes:
		return h.Classes
	default:
		return 4
	}
}

// Options are the user's thresholds.
type Options struct {
	Conf       float64         // a detection's confidence must exceed it
	ClassConf  map[int]float64 // replaces Conf for these classes
	Classes    []int           // if not empty, only these are reported
	IoU        float64         // a box that overlaps a better one by more is dropped
	Agnostic   bool            // suppress across classes
	MultiLabel bool            // let a Dense row yield every class that passes, as validation does
	MaxDet     int             // in one run, which may be of a tile
	MaxMerged  int             // in a picture's tiles together; 0 is no limit
	Top        int             // how many classes a classifier reports

	unlowered *Options // what AtMost was called on
}

// Defaults returns the thresholds of Ultralytics' predict mode.
func Defaults() Options { return Options{Conf: 0.25, IoU: 0.7, MaxDet: 300, Top: 5} }

// Threshold returns the confidence that a detection of class must exceed.
func (o *Options) Threshold(class int) float64 {
	if conf, ok := o.ClassConf[class]; ok {
		return conf
	}
	return o.Conf
}

// Lowest returns the least threshold of any class.
func (o *Options) Lowest() float64 {
	lowest := o.Conf
	for _, conf := range o.ClassConf {
		lowest = min(lowest, conf)
	}
	return lowest
}

// AtMost returns the options with no threshold above conf.
func (o Options) AtMost(conf float64) Options {
	o.unlowered = new(o)
	o.Conf, o.ClassConf = min(o.Conf, conf), maps.Clone(o.ClassConf)
	for class, own := range o.ClassConf {
		o.ClassConf[class] = min(own, conf)
	}
	return o
}

// Confident says whether a label passes the user's own threshold, however
// [Options.AtMost] has lowered it since.
func (o *Options) Confident(l result.Label) bool {
	return float32(l.Confidence) > float32(cmp.Or(o.unlowered, o).Threshold(l.Class))
}
