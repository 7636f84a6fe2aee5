package postprocess

import (
	"cmp"
	"image"
	"slices"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// A View is what the model found in one part of a picture, in the picture's pixels.
type View struct {
	Area  image.Rectangle
	Found []result.Detection
}

// A sighting is one view's detection of an object.
type sighting struct {
	*result.Detection
	view      int
	area      geom.Box // of the view
	confident bool     // a weak one is there for a tracker, and must not change what is reported
	object    *object
}

// An object is the sightings that are taken for one thing, the most confident first.
type object struct{ sightings []*sighting }

// A link says that two sightings may be of one object.
type link struct {
	a, b *sighting
	fit  float64
}

// Merge gives rec one detection for each object that the views saw.
//
// Two sightings of a class are linked if they share over half of the smaller one, as in
// SAHI. The links that fit best are followed first, and none is followed that would join
// two objects which one view saw apart. An object's box holds all its sightings.
func (d *Decoder) Merge(rec *result.Record, views []View) {
	sightings := d.sightings(views)
	for _, l := range d.links(sightings) {
		l.follow()
	}
	rec.Detections = []result.Detection{}
	limited := d.opts.MaxMerged > 0 && !d.opts.Thorough
	for _, s := range sightings {
		if s.object.sightings[0] != s { // it is not its object's best
			continue
		}
		if limited && len(rec.Detections) == d.opts.MaxMerged {
			rec.Truncated = rec.Truncated || s.confident
			return
		}
		rec.Detections = append(rec.Detections, d.joined(s.object))
	}
}

func byConfidence(a, b *sighting) int { return cmp.Compare(b.Confidence, a.Confidence) }

// sightings returns all, the most confident first, each as an object of its own.
func (d *Decoder) sightings(views []View) (all []*sighting) {
	for number, view := range views {
		for i := range view.Found {
			s := &sighting{Detection: &view.Found[i], view: number, area: geom.BoxOf(view.Area)}
			s.confident = d.opts.Confident(s.Label)
			s.object = &object{[]*sighting{s}}
			all = append(all, s)
		}
	}
	slices.SortStableFunc(all, byConfidence)
	return all
}

// links returns those between confident sightings first, and then the best fits first.
func (d *Decoder) links(sightings []*sighting) (links []link) {
	if len(sightings) == 0 {
		return nil
	}
	boxes := make([]geom.Numbered, len(sightings))
	for i, s := range sightings {
		boxes[i] = geom.Numbered{Edges: s.Box.Edges(), Number: i}
	}
	tree := geom.NewTree(boxes)
	var near []int
	for i, a := range sightings {
		near = tree.Search(geom.Touching(a.Box), near[:0])
		slices.Sort(near)
		for _, j := range near {
			b := sightings[j]
			sameClass := d.opts.Agnostic || a.Class == b.Class
			if j > i && a.view != b.view && sameClass && mayBeOne(a, b) {
				links = append(links, link{a, b, fit(a, b)})
			}
		}
	}
	rank := func(l link) float64 {
		if l.a.confident && l.b.confident {
			return l.fit + 2
		}
		return l.fit
	}
	slices.SortStableFunc(links, func(a, b link) int { return cmp.Compare(rank(b), rank(a)) })
	return links
}

// leastFit keeps a child from being taken for a part of the adult behind it.
const leastFit = 1.0 / 3

func mayBeOne(a, b *sighting) bool {
	shared := a.Box.Overlap(b.Box)
	if a.Corners != nil && shared > 0 { // slanted neighbours share most of their hulls
		return a.Corners.Rotated().ProbIoU(b.Corners.Rotated()) >= 0.5
	}
	return shared > min(a.Box.Area(), b.Box.Area())/2 && fit(a, b) > leastFit
}

// fit is the IoU of two boxes within the area that both views saw, so that a box which
// a tile's edge has cut still fits the whole one.
func fit(a, b *sighting) float64 {
	return a.Box.Intersect(b.area).IoU(b.Box.Intersect(a.area))
}

func (o *object) confident() bool {
	return slices.ContainsFunc(o.sightings, func(s *sighting) bool { return s.confident })
}

// follow joins the objects of the two sightings, unless they are known to be two.
func (l link) follow() {
	a, b := l.a.object, l.b.object
	isSure := l.a.confident && l.b.confident
	if !isSure && a.confident() && b.confident() {
		return
	}
	for _, s := range a.sightings {
		if slices.ContainsFunc(b.sightings, func(other *sighting) bool { return other.view == s.view }) {
			return
		}
	}
	for _, s := range b.sightings {
		s.object = a
	}
	a.sightings = append(a.sightings, b.sightings...)
	slices.SortStableFunc(a.sightings, byConfidence)
}

// joined returns the object's best sighting, grown to hold the others.
func (d *Decoder) joined(o *object) result.Detection {
	best := o.sightings[0]
	whole, largest := *best.Detection, best
	for _, part := range o.sightings[1:] {
		if best.confident && !part.confident {
			continue
		}
		whole.Box = whole.Box.Union(part.Box)
		if whole.Mask != nil {
			whole.Mask = d.masks.tracer.mask(whole.Mask.Pixels.Union(part.Mask.Pixels))
		}
		if part.Box.Area() > largest.Box.Area() {
			largest = part
		}
	}
	// These cannot be joined, so they come from the view that a tile's edge cut least.
	whole.Keypoints, whole.Corners = largest.Keypoints, largest.Corners
	if whole.Corners != nil && !d.opts.Thorough {
		whole.Box = largest.Box
	}
	return whole
}
