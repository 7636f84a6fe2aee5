// Package result defines what ortrun finds in one image or frame, and its JSON
// form, which is a public contract (docs/output.md).
//
// Coordinates are pixels of the upright original.
package result

import (
	"fmt"
	"image"

	"ortrun/internal/result/geom"
)

// Task is the kind of answer that a model gives.
type Task string

// The tasks, under the names that Ultralytics gives them.
const (
	Detect   Task = "detect"
	Segment  Task = "segment"
	Pose     Task = "pose"
	OBB      Task = "obb"
	Classify Task = "classify"
)

// Record is the answer for one image or frame. One of Detections, Classes and
// Error is set; Detections is empty, not nil, where nothing was found.
type Record struct {
	Source        string
	Frame         *Frame // nil for a still image
	Width, Height int
	Detections    []Detection // by falling confidence
	Classes       []Label     // by falling confidence
	Error         string
}

// Frame places a record in its video.
type Frame struct {
	Index int     `json:"frame"` // from 0
	Time  float64 `json:"time"`  // seconds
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
}

// Mask is an object's shape.
type Mask struct {
	Area    int          // pixels
	Outline []geom.Point // one polygon through the centres of its border pixels, given as their indexes
	// Pixels is 255 on the object and 0 elsewhere, and its bounds lie in the
	// photo's frame. JSON does not carry it, so it is nil in a record read back.
	Pixels *image.Alpha
}

// Keypoint is a landmark. Visible is 1 where the model does not estimate it.
type Keypoint struct {
	geom.Point
	Visible float64
}

// Size returns the size of the image.
func (r *Record) Size() image.Point { return image.Pt(r.Width, r.Height) }

// Name is what a report calls the record: its source and, in a video, its frame.
func (r *Record) Name() string {
	if r.Frame == nil {
		return r.Source
	}
	return fmt.Sprintf("%s, frame %d", r.Source, r.Frame.Index)
}
