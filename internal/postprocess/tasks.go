package postprocess

import (
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// decoders has the function that reads each task's outputs into a record.
var decoders = map[result.Task]func(*Decoder, *result.Record, batch, geom.Transform) error{
	result.Detect:    (*Decoder).detect,
	result.Segment:   (*Decoder).detect,
	result.Pose:      (*Decoder).detect,
	result.OBB:       (*Decoder).rotatedBoxes,
	result.Classify:  (*Decoder).classify,
	result.Semantic:  (*Decoder).semantic,
	result.Depth:     (*Decoder).valueMap,
	result.Matte:     (*Decoder).valueMap,
	result.Image:     (*Decoder).picture,
	result.Embed:     (*Decoder).embed,
	result.Text:      (*Decoder).readText,
	result.Landmarks: (*Decoder).landmarks,
	result.Values:    (*Decoder).values,
}

// The forms, besides Classes, whose outputs are not rows of boxes.
const (
	// Planes has a value for each channel and position: class scores, a depth, a
	// matte, colours, or a heatmap for each landmark.
	Planes Form = Classes + 1 + iota
	// ClassIDs has the best class of each position.
	ClassIDs
	// TextMap has the probability that each position lies in a line of text.
	TextMap
	// Vector has one list of numbers: an embedding, or the landmarks' coordinates.
	Vector
	// Features has a vector for each token or position, which are pooled into one.
	Features
	// Steps has a score for each character at each step along a line of text.
	Steps
)

// Pooling is how Features become one vector.
type Pooling string

// The poolings.
const (
	FirstToken Pooling = "first" // the class token
	MeanToken  Pooling = "mean"
)

// TaskHead is the part of a [Head] that describes outputs which are not rows of boxes.
type TaskHead struct {
	// OutputName is that of the output that is read, where the model has several.
	OutputName string
	// BatchAxis is 0, or 1 for Steps whose first axis is time.
	BatchAxis int
	// ChannelsLast says that the last axis holds the channels, the features or the
	// characters. Otherwise the first axis after the batch does.
	ChannelsLast bool
	// AlignCorners says that a map's corner values lie on the photo's corner pixels,
	// as PyTorch's align_corners has it, and not at the centres of equal cells.
	AlignCorners bool

	// Range is the values that stand for black and white in a picture, for 0 and 1 in scores, or for
	// the input's two edges in the landmarks' coordinates. For landmarks, a zero Range
	// means 0..1, or pixels where the values are too large for that.
	Range [2]float64
	BGR   bool // the order of a picture's channels
	// Enlarges says that the model's fixed input becomes a larger picture.
	Enlarges bool
	// Luma says that the model takes and gives only a picture's brightness.
	Luma bool

	// Independent says that each channel of a semantic model is a class's own probability,
	// so that a pixel may have several classes or none. Class 0 is then the background.
	Independent bool

	Pooling Pooling
	Blank   int // CTC's class for "no character"
	DB      DBSettings
}

// taskBuffers is the memory that a Decoder reuses for such outputs.
type taskBuffers struct {
	resampler resampler
	text      textFinder
}

// rotatedBoxes reads either kind of model that gives them.
func (d *Decoder) rotatedBoxes(rec *result.Record, in batch, t geom.Transform) error {
	if d.head.Form == TextMap {
		return d.findText(rec, in, t)
	}
	return d.detect(rec, in, t)
}
