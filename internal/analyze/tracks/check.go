package tracks

import (
	"errors"
	"fmt"
	"image"
	"math"
	"slices"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

const (
	// remembered is how many finished videos, and ended tracks, are recognised if they come back.
	remembered = 4096
	// patience is how many records may show that nothing is tracked before a live pipe is refused.
	patience = 50
	// maxObjects is far above the crowds that a detector finds in one video at one time.
	maxObjects = 100_000
)

var errUntracked = hint.With(errors.New("no detection has a track_id"), "make the records with 'ortrun infer --track'")

// A checker finds the inputs that would otherwise give wrong counts in silence.
type checker struct {
	warn func(string)

	previous *result.Record // the last frame
	videos   recent[string] // the last frame of each finished video
	ended    recent[int]    // the last frame of each ended track of this video

	stills, detections int
	tracked            bool // some detection has had an id
	missedByTracker    int  // records with a detection to which a tracker would have given one
	warnedOfReturn     bool
}

// recent maps keys to frame numbers, and holds at least the latest remembered of them.
type recent[K comparable] struct{ newer, older map[K]int }

func (r *recent[K]) put(key K, frame int) {
	if r.newer == nil || len(r.newer) == remembered {
		r.older = r.newer
		r.newer = map[K]int{}
	}
	r.newer[key] = frame
}

func (r *recent[K]) get(key K) (frame int, ok bool) {
	frame, ok = r.newer[key]
	if !ok {
		frame, ok = r.older[key]
	}
	return frame, ok
}

// startsVideo says whether a frame begins another video, or the same one again.
func (c *checker) startsVideo(rec *result.Record) (bool, error) {
	last := c.previous
	switch {
	case last == nil:
		return true, nil
	case rec.Source != last.Source:
		if frame, ok := c.videos.get(rec.Source); ok && rec.Frame.Index > 0 {
			err := fmt.Errorf("%s: the records of this video stopped at frame %d, and go on after those of another video",
				rec.Name(), frame)
			return false, hint.With(err, "give each camera its own 'ortrun tracks', or sort the records by source and frame")
		}
	case rec.Frame.Index > last.Frame.Index:
		return false, nil
	case rec.Frame.Index > 0 || last.Frame.Index == 0:
		return false, fmt.Errorf("%s comes after frame %d, but the records must be in order, and each frame must come once", rec.Name(), last.Frame.Index)
	}
	c.videos.put(last.Source, last.Frame.Index)
	return true, nil
}

// frame checks the detections of the next frame.
func (c *checker) frame(rec *result.Record) error {
	seen := map[int]bool{}
	for _, d := range rec.Detections {
		b := d.Box
		if max(math.Abs(b.X1), math.Abs(b.Y1), math.Abs(b.X2), math.Abs(b.Y2)) > maxCoordinate {
			return fmt.Errorf("%s: a box lies more than %.0f pixels from the picture", rec.Name(), maxCoordinate)
		}
		if d.TrackID == 0 {
			continue
		}
		if seen[d.TrackID] {
			return fmt.Errorf("%s: two detections have the track_id %d", rec.Name(), d.TrackID)
		}
		seen[d.TrackID] = true
		c.tracked = true
	}
	c.detections += len(rec.Detections)
	if !c.tracked && c.wouldBeTracked(rec) {
		c.missedByTracker++
	}
	c.previous = rec
	if !c.tracked && c.missedByTracker >= patience {
		return errUntracked
	}
	return nil
}

// wouldBeTracked tells records that were made without --track from those of a
// video in which nothing was seen twice in a row.
func (c *checker) wouldBeTracked(rec *result.Record) bool {
	if c.previous == nil || c.previous.Source != rec.Source {
		return len(rec.Detections) > 0
	}
	return slices.ContainsFunc(rec.Detections, func(d result.Detection) bool {
		return slices.ContainsFunc(c.previous.Detections, func(before result.Detection) bool { return d.Box.IoU(before.Box) > 0.5 })
	})
}

// event notices a track that comes back after it was ended.
func (c *checker) event(e Event) {
	switch e.Kind {
	case End:
		c.ended.put(e.TrackID, e.Index)
	case Start:
		if frame, ok := c.ended.get(e.TrackID); ok && !c.warnedOfReturn {
			c.warnedOfReturn = true
			c.warn(fmt.Sprintf("track %d is unseen from frame %d to %d, so it counts as two tracks; a larger --max-gap joins them", e.TrackID, frame, e.Index))
		}
	}
}

// finish judges the input as a whole, of which so many records were errors.
func (c *checker) finish(failed int) error {
	switch {
	case c.previous == nil && c.stills > 0:
		return hint.With(errors.New("the records are of still images, which have no tracks"),
			"run 'ortrun infer --track' on a video")
	case c.previous == nil && failed == 0:
		return errors.New("there are no records")
	case !c.tracked && c.missedByTracker > 0:
		return errUntracked
	case !c.tracked && c.detections > 0:
		c.warn("no detection has a track_id: either nothing was seen twice in a row, or infer ran without --track")
	}
	if c.stills > 0 {
		c.warn(fmt.Sprintf("left out the records of %s, which have no tracks", text.Count(c.stills, "still image")))
	}
	return nil
}

// shapes warns of the lines and zones that no object in a video can meet.
func (c *checker) shapes(opts Options, rec *result.Record) {
	check := func(kind, name string, points ...geom.Point) {
		box := hull(points)
		switch {
		case rec.Size() == image.Point{}:
		case box.X1 > float64(rec.Width) || box.Y1 > float64(rec.Height) || box.X2 < 0 || box.Y2 < 0:
			c.warn(fmt.Sprintf("the %s %q lies outside %s, which is %dx%d", kind, name, rec.Source, rec.Width, rec.Height))
		case box.X2 <= 1 && box.Y2 <= 1:
			c.warn(fmt.Sprintf("the %s %q lies within one pixel; coordinates are pixels of the %dx%d picture, not fractions", kind, name, rec.Width, rec.Height))
		}
	}
	for _, line := range opts.Lines {
		check("line", line.Name, line.From, line.To)
	}
	for _, zone := range opts.Zones {
		check("zone", zone.Name, zone.Corners...)
	}
}
