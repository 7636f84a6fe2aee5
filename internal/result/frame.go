package result

import (
	"errors"
	"fmt"
	"math"

	"ortrun/internal/base/jsonread"
)

// Frame places a record in its input: it is a frame of a video, or a page of a document.
type Frame struct {
	Index int     `json:"frame"` // from 0 for a frame, and from 1 for a page
	Time  float64 `json:"time"`  // seconds
	// Untimed says that the record that was read had no time, so that Time is 0.
	Untimed bool `json:"-"`
	Paged   bool `json:"-"` // it is a page, which has no time
}

// Page returns the place of a document's page, counted from 1.
func Page(number int) *Frame { return &Frame{Index: number, Paged: true} }

// The methods of a Frame may be called on nil, which stands for a single picture.

// InVideo says whether f is a video's frame.
func (f *Frame) InVideo() bool { return f != nil && !f.Paged }

// IsPage says whether f is a document's page.
func (f *Frame) IsPage() bool { return f != nil && f.Paged }

// IsFirst says whether nothing of the same input comes before f.
func (f *Frame) IsFirst() bool { return f == nil || f.Index == 0 || f.Paged && f.Index == 1 }

// After returns an input's name and then the place in it, as in "scan.pdf, page 2".
func (f *Frame) After(name string) string {
	switch {
	case f == nil:
		return name
	case f.Paged:
		return fmt.Sprintf("%s, page %d", name, f.Index)
	}
	return fmt.Sprintf("%s, frame %d", name, f.Index)
}

// CheckTime returns an error if a frame's time is unknown.
func (f *Frame) CheckTime() error {
	if f != nil && f.Untimed {
		return errors.New(`there is a "frame" but no "time"; expected the frame's time in seconds`)
	}
	return nil
}

// FrameKeys is a Frame in JSON. Embed it in a struct, where it adds no key for a single picture.
type FrameKeys struct {
	Frame *jsonread.Whole `json:"frame,omitzero"`
	Time  *float64        `json:"time,omitzero"`
	Page  *jsonread.Whole `json:"page,omitzero"`
}

// Keys returns f as it is written.
func (f *Frame) Keys() FrameKeys {
	switch {
	case f == nil:
		return FrameKeys{}
	case f.Paged:
		return FrameKeys{Page: new(whole(f.Index))}
	}
	return FrameKeys{Frame: new(whole(f.Index)), Time: new(math.Round(f.Time*1e6) / 1e6)}
}

// Place returns the Frame that the keys describe, or nil.
func (k FrameKeys) Place() *Frame {
	switch {
	case k.Frame == nil && k.Page != nil:
		return Page(int(*k.Page))
	case k.Frame == nil:
		return nil
	case k.Time == nil:
		return &Frame{Index: int(*k.Frame), Untimed: true}
	}
	return &Frame{Index: int(*k.Frame), Time: *k.Time}
}
