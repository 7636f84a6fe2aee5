package draw

import (
	"image"
	"math"

	"ortrun/internal/result/geom"
)

// Shapes are antialiased by distance: a pixel's cover falls from full to none
// as its centre moves from half a pixel inside an edge to half a pixel outside.
func cover(inside float64) uint8 { return uint8(min(max(inside+0.5, 0), 1)*255 + 0.5) }

// span returns the pixels, of n, that the interval from low to high touches.
func span(low, high float64, n int) (from, to int) {
	if !(low <= high) { // also where either is NaN
		return 0, 0
	}
	return int(min(max(low, 0), float64(n))), int(min(max(high+1, 0), float64(n)))
}

// stroke draws a line with round ends.
func (c canvas) stroke(a, b geom.Point, width float64, ink colour) {
	dx, dy, reach := b.X-a.X, b.Y-a.Y, width/2+1
	length2 := max(dx*dx+dy*dy, 1e-9)
	top, bottom := span(min(a.Y, b.Y)-reach, max(a.Y, b.Y)+reach, c.Height)
	for y := top; y < bottom; y++ {
		py := float64(y) + 0.5 - a.Y
		// Only the part of the line that comes within reach of this row can cover it.
		t0, t1 := 0.0, 1.0
		if dy != 0 {
			t0, t1 = min(max((py-reach)/dy, 0), 1), min(max((py+reach)/dy, 0), 1)
		}
		left, right := span(a.X+min(t0*dx, t1*dx)-reach, a.X+max(t0*dx, t1*dx)+reach, c.Width)
		row := c.Row(y)
		for x := left; x < right; x++ {
			px := float64(x) + 0.5 - a.X
			t := min(max((px*dx+py*dy)/length2, 0), 1)
			ink.over(row[3*x:], cover(width/2-norm2(px-t*dx, py-t*dy)))
		}
	}
}

func (c canvas) dot(p geom.Point, radius float64, ink colour) { c.stroke(p, p, 2*radius, ink) }

// ring draws the outermost width pixels of r, with corners rounded to radius.
func (c canvas) ring(r image.Rectangle, width int, radius float64, ink colour) {
	hollow := r.Inset(width + int(radius)/2)
	visible := r.Intersect(c.Bounds())
	for y := visible.Min.Y; y < visible.Max.Y; y++ {
		row := c.Row(y)
		for x := visible.Min.X; x < visible.Max.X; x++ {
			if image.Pt(x, y).In(hollow) {
				x = hollow.Max.X - 1
				continue
			}
			inside := depth(r, radius, x, y)
			ink.over(row[3*x:], cover(min(inside, float64(width)-inside)))
		}
	}
}

// plate fills r, with corners rounded to radius.
func (c canvas) plate(r image.Rectangle, radius float64, ink colour, opacity float64) {
	visible := r.Intersect(c.Bounds())
	var solid []uint8 // a row between the corners; in an opaque plate they are all alike
	for y := visible.Min.Y; y < visible.Max.Y; y++ {
		row := c.Row(y)
		if opacity == 1 && float64(min(y-r.Min.Y, r.Max.Y-1-y)) >= radius {
			if solid != nil {
				copy(row[3*visible.Min.X:], solid)
				continue
			}
			solid = row[3*visible.Min.X : 3*visible.Max.X]
		}
		for x := visible.Min.X; x < visible.Max.X; x++ {
			ink.over(row[3*x:], uint8(opacity*float64(cover(depth(r, radius, x, y)))))
		}
	}
}

// depth returns how far a pixel's centre lies inside a rounded rectangle.
func depth(r image.Rectangle, radius float64, x, y int) float64 {
	dx := float64(min(x-r.Min.X, r.Max.X-1-x)) + 0.5
	dy := float64(min(y-r.Min.Y, r.Max.Y-1-y)) + 0.5
	if dx < radius && dy < radius {
		return radius - norm2(radius-dx, radius-dy)
	}
	return min(dx, dy)
}

// stencil lays ink on the picture through alpha, which has the picture's coordinates.
func (c canvas) stencil(alpha *image.Alpha, ink colour) {
	r := alpha.Rect.Intersect(c.Bounds())
	for y := r.Min.Y; y < r.Max.Y; y++ {
		row := c.Row(y)[3*r.Min.X:]
		for x, a := range alpha.Pix[alpha.PixOffset(r.Min.X, y):][:r.Dx()] {
			if a != 0 {
				ink.over(row[3*x:], a)
			}
		}
	}
}

// norm2 is math.Hypot without its care for overflow, at several times the speed.
func norm2(x, y float64) float64 { return math.Sqrt(x*x + y*y) }
