// Package track follows objects from frame to frame by the ByteTrack method
// (Zhang et al., "ByteTrack: Multi-Object Tracking by Associating Every
// Detection Box", ECCV 2022).
//
// A Kalman filter predicts each track's box, and detections are assigned to
// tracks by overlap in two rounds: the confident ones first, then the faint ones
// to the tracks left over. So a faint detection, which is often an occluded or
// blurred object, can continue a track, but never starts one.
package track

import (
	"slices"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// LowConfidence is the threshold at which to run the model for [Tracker.Update],
// unless the user's is lower still.
const LowConfidence = 0.1

const (
	// The least overlap with a prediction that makes a match.
	confidentIoU = 0.2
	faintIoU     = 0.5
	newbornIoU   = 0.3

	// Boxes of two classes that overlap by more than this are one object.
	twinIoU = 0.7

	maxMissed = 30 // updates for which a lost track may be found again
)

// A Tracker follows the objects of one video.
type Tracker struct {
	confident func(result.Label) bool
	tracks    []*track
	lastID    int
	started   bool
}

type track struct {
	id     int // 0 until a second sighting confirms the track
	motion motion
	missed int // updates since the last sighting
}

// New returns a Tracker. confident is the user's own threshold.
func New(confident func(result.Label) bool) *Tracker {
	return &Tracker{confident: confident}
}

// Update takes the next frame's record. It sets the TrackID of each detection
// that continues a track, and removes those that neither do so nor are confident.
//
// An object gets its id at its second sighting in a row, or at once in the first
// frame. Classes play no part, so a car keeps its id while it is taken for a truck.
func (t *Tracker) Update(rec *result.Record) {
	var confident, faint []*result.Detection
	for i := range rec.Detections {
		if d := &rec.Detections[i]; t.confident(d.Label) {
			confident = append(confident, d)
		} else {
			faint = append(faint, d)
		}
	}
	for _, tr := range t.tracks {
		tr.motion.predict(tr.missed > 0)
		tr.missed++
	}

	confident = t.match(confident, confidentIoU, func(tr *track) bool { return tr.id != 0 })
	t.match(faint, faintIoU, func(tr *track) bool { return tr.id != 0 && tr.missed == 1 })
	confident = withoutTwins(confident, rec.Detections)
	confident = t.match(confident, newbornIoU, func(tr *track) bool { return tr.id == 0 })

	t.tracks = slices.DeleteFunc(t.tracks, func(tr *track) bool {
		return tr.missed > maxMissed || tr.id == 0 && tr.missed > 0
	})
	for _, d := range confident {
		if d.Box.Area() > 0 {
			tr := &track{motion: newMotion(d.Box)}
			t.tracks = append(t.tracks, tr)
			if !t.started {
				t.identify(tr, d)
			}
		}
	}
	t.started = true
	rec.Detections = slices.DeleteFunc(rec.Detections, func(d result.Detection) bool {
		return d.TrackID == 0 && !t.confident(d.Label)
	})
}

// Restart ends every track, as after a break in the video, when whatever stands in
// an object's old place may be another object. No id is given a second time.
func (t *Tracker) Restart() {
	t.tracks = nil
	t.started = false
}

// withoutTwins keeps an object from starting a second track. A model that
// wavers between two classes reports both, since NMS works within a class.
func withoutTwins(left []*result.Detection, all []result.Detection) []*result.Detection {
	return slices.DeleteFunc(left, func(d *result.Detection) bool {
		return slices.ContainsFunc(all, func(o result.Detection) bool {
			return o.Class != d.Class && (o.TrackID != 0 || o.Confidence > d.Confidence) && o.Box.IoU(d.Box) > twinIoU
		})
	})
}

// match assigns detections to the eligible tracks, and returns the detections left over.
func (t *Tracker) match(detections []*result.Detection, minIoU float64, eligible func(*track) bool) (left []*result.Detection) {
	var tracks []*track
	var predicted []geom.Box
	for _, tr := range t.tracks {
		if eligible(tr) {
			tracks, predicted = append(tracks, tr), append(predicted, tr.motion.box())
		}
	}
	gain := func(d, tr int) float64 { return detections[d].Box.IoU(predicted[tr]) - minIoU }
	for i, chosen := range assign(len(detections), len(tracks), gain) {
		if chosen < 0 {
			left = append(left, detections[i])
			continue
		}
		tr := tracks[chosen]
		tr.motion.correct(detections[i].Box)
		tr.missed = 0
		t.identify(tr, detections[i])
	}
	return left
}

func (t *Tracker) identify(tr *track, d *result.Detection) {
	if tr.id == 0 {
		t.lastID++
		tr.id = t.lastID
	}
	d.TrackID = tr.id
}
