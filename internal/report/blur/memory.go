package blur

import (
	"slices"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// HoldFrames is the number of frames for which an object stays covered once the model has lost it.
const HoldFrames = 15

// Memory keeps the objects of a video covered through the frames in which the model
// misses them. The zero value is ready for a video's first frame.
type Memory struct{ objects []object }

type object struct {
	trackID  int
	box      geom.Box   // where it was last seen
	velocity geom.Point // pixels per frame
	missed   int        // frames since then
}

// Cover takes a frame's tracked detections, and returns them together with a box for
// each object that has gone missing. That box reaches from where the object was last
// seen to where it would be by now, as it may have stopped or moved on.
func (m *Memory) Cover(detections []result.Detection) []result.Detection {
	cover := slices.Clone(detections)
	seen := make([]object, len(detections))
	for i, d := range detections {
		seen[i] = object{trackID: d.TrackID, box: d.Box}
	}
	for _, old := range m.objects {
		old.missed++
		if i := slices.IndexFunc(detections, old.is); i >= 0 {
			seen[i].velocity = old.velocityTo(detections[i].Box)
		} else if old.missed <= HoldFrames {
			cover = append(cover, result.Detection{Box: old.box.Union(old.predicted())})
			seen = append(seen, old)
		}
	}
	m.objects = seen
	return cover
}

// is says whether d is the object. A track gets its id only at the second sighting.
func (o object) is(d result.Detection) bool {
	if o.trackID != 0 && d.TrackID != 0 {
		return d.TrackID == o.trackID
	}
	return o.box.IoU(d.Box) > 0.3
}

// velocityTo averages the latest step with the earlier ones, since boxes jitter.
func (o object) velocityTo(box geom.Box) geom.Point {
	from, to, frames := o.box.Centre(), box.Centre(), float64(o.missed)
	step := geom.Point{X: (to.X - from.X) / frames, Y: (to.Y - from.Y) / frames}
	if o.velocity == (geom.Point{}) {
		return step
	}
	return geom.Point{X: (o.velocity.X + step.X) / 2, Y: (o.velocity.Y + step.Y) / 2}
}

func (o object) predicted() geom.Box {
	centre, frames := o.box.Centre(), float64(o.missed)
	return geom.Centred(centre.X+frames*o.velocity.X, centre.Y+frames*o.velocity.Y, o.box.Width(), o.box.Height())
}
