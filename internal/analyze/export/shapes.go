package export

import (
	"image"
	"math"
	"slices"

	"ortrun/internal/base/text"
	"ortrun/internal/dataset"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// minVisible is the visibility from which a keypoint is labelled, as it is drawn.
const minVisible = 0.5

// annotate turns each record's detections into annotations, as [dataset.DraftImage]
// describes them.
func (o *Options) annotate(records []*result.Record, task result.Task) {
	flat, chained := 0, false
	for _, rec := range records {
		kept := rec.Detections[:0]
		for _, d := range rec.Detections {
			if d.Confidence < o.Conf {
				continue
			}
			if d.Box.Clip(rec.Size()).Area() == 0 {
				flat++
				continue
			}
			if task == result.Segment {
				d.Mask = &result.Mask{Outline: o.polygon(&d, rec.Size())}
			} else {
				d.Mask = nil
			}
			for i, k := range d.Keypoints {
				d.Keypoints[i] = labelKeypoint(k, rec.Size())
			}
			chained = chained || d.Then != nil
			kept = append(kept, d)
		}
		rec.Detections = kept
	}
	if flat > 0 {
		o.Warn("left out " + text.Count(flat, "box") + " with no area inside the picture, which training code would refuse")
	}
	if chained {
		o.Warn("the answers of the second model (--then) are not exported")
	}
}

func labelKeypoint(k result.Keypoint, size image.Point) result.Keypoint {
	if k.Visible < minVisible || k.Point != k.Clip(size) {
		return result.Keypoint{}
	}
	return result.Keypoint{Point: k.Point, Visible: dataset.Labelled}
}

// polygon returns the shape of a detection's mask, or of its box if it has none.
func (o *Options) polygon(d *result.Detection, size image.Point) []geom.Point {
	polygon := []geom.Point{{X: d.Box.X1, Y: d.Box.Y1}, {X: d.Box.X2, Y: d.Box.Y1}, {X: d.Box.X2, Y: d.Box.Y2}, {X: d.Box.X1, Y: d.Box.Y2}}
	if d.Mask != nil && len(d.Mask.Outline) > 0 {
		polygon = simplify(around(d.Mask.Outline), o.Simplify)
	}
	for i, p := range polygon {
		polygon[i] = p.Clip(size)
	}
	return polygon
}

// around returns a polygon that encloses the pixels of an outline. A record's outline
// passes through the border pixels, and annotation tools fill only the pixels whose
// centres are inside a polygon, so they would lose part of the border. Each edge is
// therefore moved outwards, halfway to the next pixels.
func around(outline []geom.Point) (polygon []geom.Point) {
	outline = slices.Compact(slices.Clone(outline))
	if len(outline) > 1 && outline[0] == outline[len(outline)-1] {
		outline = outline[:len(outline)-1]
	}
	if geom.SignedArea(outline) < 0 {
		slices.Reverse(outline)
	}
	n := len(outline)
	for i, p := range outline {
		add := func(x, y float64) { polygon = append(polygon, geom.Point{X: p.X + 0.5 + x, Y: p.Y + 0.5 + y}) }
		if n == 1 {
			add(-0.5, -0.5)
			add(0.5, -0.5)
			add(0.5, 0.5)
			add(-0.5, 0.5)
			break
		}
		in, out := newEdge(outline[(i+n-1)%n], p), newEdge(p, outline[(i+1)%n])
		sin, cos := in.x*out.y-in.y*out.x, in.x*out.x+in.y*out.y
		switch {
		case cos < -0.75: // the edges would meet far away, so the tip is cut square
			add(in.gap*(in.y+in.x), in.gap*(in.y-in.x))
			add(out.gap*(out.y-out.x), -out.gap*(out.x+out.y))
		case cos > 0.75: // they would hardly meet
			add((in.gap*in.y+out.gap*out.y)/2, -(in.gap*in.x+out.gap*out.x)/2)
		default:
			add((out.gap*in.x-in.gap*out.x)/sin, (out.gap*in.y-in.gap*out.y)/sin)
		}
	}
	return polygon
}

// edge is a direction of length 1. On a clockwise polygon, (y, -x) points outwards.
type edge struct {
	x, y float64
	gap  float64 // half the distance to the next line of pixels
}

func newEdge(from, to geom.Point) edge {
	length := math.Hypot(to.X-from.X, to.Y-from.Y)
	x, y := (to.X-from.X)/length, (to.Y-from.Y)/length
	return edge{x, y, max(math.Abs(x), math.Abs(y)) / 2}
}

// simplify leaves out corners by the method of Douglas and Peucker, so that none of
// them is farther than tolerance from the result. A shape that is thinner than that
// stays as it is.
func simplify(polygon []geom.Point, tolerance float64) []geom.Point {
	if tolerance == 0 {
		return polygon
	}
	ring := append(slices.Clone(polygon), polygon[0])
	var kept []geom.Point
	for start, ends := 0, []int{len(polygon)}; len(ends) > 0; {
		end := ends[len(ends)-1]
		farthest, most := 0, tolerance
		for i := start + 1; i < end; i++ {
			d := distanceToSegment(ring[i], ring[start], ring[end])
			if d > most {
				farthest, most = i, d
			}
		}
		if farthest > 0 {
			ends = append(ends, farthest)
			continue
		}
		kept = append(kept, ring[start])
		start, ends = end, ends[:len(ends)-1]
	}
	if len(kept) < 3 {
		return polygon
	}
	return kept
}

func distanceToSegment(p, a, b geom.Point) float64 {
	dx, dy := b.X-a.X, b.Y-a.Y
	along := 0.0
	if a != b {
		along = min(max(((p.X-a.X)*dx+(p.Y-a.Y)*dy)/(dx*dx+dy*dy), 0), 1)
	}
	return math.Hypot(p.X-a.X-along*dx, p.Y-a.Y-along*dy)
}
