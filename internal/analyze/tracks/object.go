package tracks

import (
	"cmp"
	"image"
	"slices"
	"strconv"

	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

const trailLength = 64 // sightings

// An object is a track that has not ended. Its size does not grow with its age.
type object struct {
	id          int
	first, last result.Frame
	lastRecord  int // the Counter's number of the record that last showed it
	sightings   int
	length      float64      // of its path, in pixels
	trail       []geom.Point // its last positions, oldest first
	candidates  []candidate

	crossings []crossing // by line
	crossed   []Crossings
	visits    []visit // by zone
}

// A candidate is a class that an object has been taken for.
type candidate struct {
	votes      int
	confidence float64 // summed
	best       sighting
}

// A sighting is one detection of an object.
type sighting struct {
	result.Label
	frame result.Frame
	box   geom.Box
	whole bool           // the box is clear of the picture's edges
	crop  *imageio.Image // nil unless crops are kept
}

func newSighting(rec *result.Record, d *result.Detection) sighting {
	const edge = 3 // pixels; a box that the picture cuts off ends about this near its edge
	label := d.Label
	if label.Name == "" { // classes are counted by name, so those without one must not merge
		label.Name = strconv.Itoa(label.Class)
	}
	return sighting{Label: label, frame: *rec.Frame, box: d.Box, whole: d.Box.Pixels().In(image.Rectangle{Max: rec.Size()}.Inset(edge))}
}

func (s sighting) betterThan(other sighting) bool {
	if s.whole != other.whole {
		return s.whole
	}
	return s.Confidence > other.Confidence
}

// vote counts a sighting for its class. picture may be nil.
func (o *object) vote(s sighting, picture *imageio.Image) {
	at := slices.IndexFunc(o.candidates, func(c candidate) bool { return c.best.Class == s.Class })
	if at < 0 {
		at = len(o.candidates)
		o.candidates = append(o.candidates, candidate{})
	}
	c := &o.candidates[at]
	if c.votes == 0 || s.betterThan(c.best) {
		if picture != nil {
			s.crop = picture.Crop(s.box.Pixels()).Clone()
		}
		c.best = s
	}
	c.votes++
	c.confidence += s.Confidence
}

// winner is the class with the most sightings so far. Confidence breaks a tie.
func (o *object) winner() candidate {
	return slices.MaxFunc(o.candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.votes, b.votes), cmp.Compare(a.confidence, b.confidence))
	})
}

// walk extends the path to p.
func (o *object) walk(p geom.Point) {
	if len(o.trail) > 0 {
		o.length += distance(o.trail[len(o.trail)-1], p)
	}
	if len(o.trail) == trailLength {
		o.trail = slices.Delete(o.trail, 0, 1)
	}
	o.trail = append(o.trail, p)
}
