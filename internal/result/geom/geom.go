// Package geom holds plane geometry: boxes, rotated boxes, their overlap, and
// the Transform between a photo and a model's input.
//
// The origin is the top-left corner of the top-left pixel, and y grows
// downwards. A box's area is width times height, with no extra pixel.
package geom

import (
	"image"
	"math"
)

// Point is a position in pixels.
type Point struct{ X, Y float64 }

// Box is an axis-aligned box, from its top-left to its bottom-right corner.
type Box struct{ X1, Y1, X2, Y2 float64 }

// Centred returns the box of size w by h around (cx, cy).
func Centred(cx, cy, w, h float64) Box {
	return Box{cx - w/2, cy - h/2, cx + w/2, cy + h/2}
}

// BoxOf returns the box around some pixels.
func BoxOf(r image.Rectangle) Box {
	return Box{float64(r.Min.X), float64(r.Min.Y), float64(r.Max.X), float64(r.Max.Y)}
}

// Width is negative for an inverted box.
func (b Box) Width() float64 { return b.X2 - b.X1 }

// Height is negative for an inverted box.
func (b Box) Height() float64 { return b.Y2 - b.Y1 }

// Centre returns the middle of b.
func (b Box) Centre() Point { return Point{(b.X1 + b.X2) / 2, (b.Y1 + b.Y2) / 2} }

// Area is 0 for an inverted box.
func (b Box) Area() float64 { return max(b.Width(), 0) * max(b.Height(), 0) }

// Overlap returns the area that b and o share.
func (b Box) Overlap(o Box) float64 {
	return Box{max(b.X1, o.X1), max(b.Y1, o.Y1), min(b.X2, o.X2), min(b.Y2, o.Y2)}.Area()
}

// IoU returns intersection over union, and 0 for boxes that share no area.
func (b Box) IoU(o Box) float64 {
	shared := b.Overlap(o)
	if shared == 0 {
		return 0
	}
	return shared / (b.Area() + o.Area() - shared)
}

// Intersect returns the part of b that lies in o. It has no area if there is none.
func (b Box) Intersect(o Box) Box {
	return Box{max(b.X1, o.X1), max(b.Y1, o.Y1), min(b.X2, o.X2), min(b.Y2, o.Y2)}
}

// Union returns the smallest box that holds b and o.
func (b Box) Union(o Box) Box {
	return Box{min(b.X1, o.X1), min(b.Y1, o.Y1), max(b.X2, o.X2), max(b.Y2, o.Y2)}
}

// Clip confines b to a picture of the given size.
func (b Box) Clip(size image.Point) Box {
	p, q := Point{b.X1, b.Y1}.Clip(size), Point{b.X2, b.Y2}.Clip(size)
	return Box{p.X, p.Y, q.X, q.Y}
}

// Pixels returns the whole pixels that b touches.
func (b Box) Pixels() image.Rectangle {
	return image.Rect(int(math.Floor(b.X1)), int(math.Floor(b.Y1)), int(math.Ceil(b.X2)), int(math.Ceil(b.Y2)))
}

// Clip confines p to a picture of the given size.
func (p Point) Clip(size image.Point) Point {
	return Point{min(max(p.X, 0), float64(size.X)), min(max(p.Y, 0), float64(size.Y))}
}
