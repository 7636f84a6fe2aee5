package draw

import (
	"image"

	"golang.org/x/image/vector"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

const tint = 96 // of 255: enough to tell masks apart, little enough to see through

// mask tints an object and outlines each of its parts and holes.
func (c canvas) mask(d *result.Detection, hue colour) {
	if d.Mask == nil {
		return
	}
	shape := d.Mask.Pixels.Alpha()
	if d.Mask.Pixels == nil {
		shape = c.fill(d.Mask.Outline)
	}
	r := shape.Rect.Intersect(c.Bounds())
	if r.Empty() {
		return
	}
	radius := max(0.4*float64(c.line), 0.75)
	ink := image.NewAlpha(r.Inset(-int(radius) - 1))
	// Each row is compared with the one above, and each pixel with the one to its
	// left. The outline is a dot in the middle of every edge that they do not agree on.
	none := make([]uint8, r.Dx())
	above := none
	for y := r.Min.Y; y <= r.Max.Y; y++ {
		row := none
		if y < r.Max.Y {
			row = shape.Pix[shape.PixOffset(r.Min.X, y):][:r.Dx()]
		}
		tinted, left := ink.Pix[ink.PixOffset(r.Min.X, y):], false
		for i, v := range row {
			on, x := v >= 128, float64(r.Min.X+i)
			if on {
				tinted[i] = max(tinted[i], tint)
			}
			if on != left {
				spot(ink, x, float64(y)+0.5, radius)
			}
			if on != (above[i] >= 128) {
				spot(ink, x+0.5, float64(y), radius)
			}
			left = on
		}
		if left {
			spot(ink, float64(r.Max.X), float64(y)+0.5, radius)
		}
		above = row
	}
	c.stencil(ink, hue)
}

// spot adds a disc to ink. Discs that overlap do not darken each other's soft edges.
func spot(ink *image.Alpha, cx, cy, radius float64) {
	r := geom.Centred(cx, cy, 2*radius, 2*radius).Pixels().Intersect(ink.Rect)
	for y := r.Min.Y; y < r.Max.Y; y++ {
		for x := r.Min.X; x < r.Max.X; x++ {
			a := &ink.Pix[ink.PixOffset(x, y)]
			*a = max(*a, cover(radius-norm2(float64(x)+0.5-cx, float64(y)+0.5-cy)))
		}
	}
}

// fill returns the pixels inside an outline, for a record that was read back.
func (c canvas) fill(outline []geom.Point) *image.Alpha {
	var bounds image.Rectangle
	var points []geom.Point
	for _, p := range outline {
		p = geom.Point{X: p.X + 0.5, Y: p.Y + 0.5}.Clip(c.Size()) // from an index to its centre
		if p.X >= 0 && p.Y >= 0 {                                 // and so not NaN
			points, bounds = append(points, p), bounds.Union(geom.Centred(p.X, p.Y, 1, 1).Pixels())
		}
	}
	shape := image.NewAlpha(bounds)
	if len(points) < 3 {
		return shape
	}
	path := vector.NewRasterizer(bounds.Dx(), bounds.Dy())
	to := path.MoveTo
	for _, p := range points {
		to(float32(p.X)-float32(bounds.Min.X), float32(p.Y)-float32(bounds.Min.Y))
		to = path.LineTo
	}
	path.ClosePath()
	path.Draw(shape, bounds, image.Opaque, image.Point{})
	for i, a := range shape.Pix {
		if a >= 32 { // the outline runs through border pixels, and so covers only part of them
			shape.Pix[i] = 255
		}
	}
	return shape
}
