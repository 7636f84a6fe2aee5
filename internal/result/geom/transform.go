package geom

import "image"

// Transform says where a photo lies in a model's input.
type Transform struct {
	Photo, Input image.Point // the two sizes
	// Content is the input pixels that the resized photo covers. Padding lies
	// outside it, and a crop reaches beyond the input.
	Content image.Rectangle
	// Exact is Content before it was rounded to whole pixels.
	Exact Box
}

// Gain returns input pixels per photo pixel, along each axis.
func (t Transform) Gain() Point {
	return Point{t.Exact.Width() / float64(t.Photo.X), t.Exact.Height() / float64(t.Photo.Y)}
}

// Point maps a point of the input to the photo. It does not clip.
func (t Transform) Point(p Point) Point {
	gain := t.Gain()
	return Point{(p.X - float64(t.Content.Min.X)) / gain.X, (p.Y - float64(t.Content.Min.Y)) / gain.Y}
}

// Box maps a box of the input to the photo, and clips it.
func (t Transform) Box(b Box) Box {
	p, q := t.Point(Point{b.X1, b.Y1}), t.Point(Point{b.X2, b.Y2})
	return Box{p.X, p.Y, q.X, q.Y}.Clip(t.Photo)
}
