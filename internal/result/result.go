// Package result defines what ortrun finds in one image or frame, and its JSON
// form, which is a public contract (docs/output.md).
//
// Coordinates are pixels of the upright original.
package result

import (
	"image"

	"ortrun/internal/result/geom"
	"ortrun/internal/result/mask"
)

// Record is the answer for one image or frame. It has either an Error or the one
// field that its Task fills. A list is empty, not nil, where nothing was found.
type Record struct {
	Source        string
	Frame         *Frame // nil for a single picture
	Width, Height int
	Task          Task // empty in an error record

	Detections []Detection // Detect, Segment, Pose and OBB; by falling confidence
	Classes    []Label     // Classify; by falling confidence
	Areas      []Area      // Semantic; by falling size
	Map        *Map        // Depth and Matte
	Output     *Picture    // Image
	Embedding  []float32   // Embed; as the model gives it, so not always of length 1
	Text       *Reading    // Text
	Keypoints  []Keypoint  // Landmarks
	Values     []float32   // Values; as the model gives them

	// Embedder is a fingerprint of the model and settings that made the Embedding, or "" if they are unknown.
	Embedder string

	// Truncated says that there were more detections than the limit allows.
	Truncated bool

	// ClassMap is the class of each pixel, for Semantic. JSON does not carry it.
	ClassMap *ClassMap

	Error string
}

// Label is a class with the model's confidence in it.
type Label struct {
	Name       string  `json:"name"`
	Class      int     `json:"class"`
	Confidence float64 `json:"confidence"`
}

// Detection is one object.
type Detection struct {
	Label
	Box       geom.Box   // for an oriented box, the hull of Corners
	Corners   *geom.Quad // OBB only
	Mask      *Mask      // Segment only
	Keypoints []Keypoint // Pose only
	TrackID   int        // from 1; 0 where the object is not tracked
	// Then is a second model's answer for this object's crop, or nil. Its
	// coordinates are those of the original picture. JSON carries its Task and
	// that task's field, or its Error.
	Then *Record
}

// Area is the part of a picture that one class covers.
type Area struct {
	Name   string
	Class  int
	Pixels int
	Share  float64 // of all the picture's pixels, in 0..1
}

// Reading is a line of text that a recogniser has read.
type Reading struct {
	Text       string
	Confidence float64 // the mean over its characters, and 0 if it has none
}

// Mask is an object's shape.
type Mask struct {
	Area    int          // pixels
	Outline []geom.Point // one polygon through the centres of its border pixels, given as their indexes
	// Pixels is the exact shape, with its holes, in the photo's frame. JSON does
	// not carry it, so it is nil in a record read back.
	Pixels mask.Spans
}

// Keypoint is a landmark. Visible is 1 where the model does not estimate it.
type Keypoint struct {
	geom.Point
	Visible float64
}

// Size returns the size of the image.
func (r *Record) Size() image.Point { return image.Pt(r.Width, r.Height) }

// IsPart says whether more records of the same input may follow this one.
func (r *Record) IsPart() bool { return r.Frame != nil }

// Continues says whether r is a later part of the input of last, or the error that
// ends that input. last may be nil.
func (r *Record) Continues(last *Record) bool {
	if last == nil || !last.IsPart() || r.Source != last.Source {
		return false
	}
	return !r.IsPart() || r.Frame.Index > last.Frame.Index
}

// Name is what a report calls the record: its source, and any frame or page.
func (r *Record) Name() string { return r.Frame.After(r.Source) }
