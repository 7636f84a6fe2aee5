package diff

import (
	"image"
	"math"
	"slices"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
	"ortrun/internal/result/mask"
)

// rounding is how far apart, in pixels, two edges may be and still count as the same.
const rounding = 0.01

// boxOverlap is IoU. Boxes whose edges differ only by rounding count as equal, as
// one that is clipped to a sliver has too little area to tell by.
func boxOverlap(a, b *result.Detection) float64 {
	p, q := a.Box, b.Box
	if a.Corners != nil && b.Corners != nil && *a.Corners != *b.Corners {
		if p.Overlap(q) == 0 {
			return 0
		}
		return quadIoU(*a.Corners, *b.Corners)
	}
	if max(math.Abs(p.X1-q.X1), math.Abs(p.Y1-q.Y1), math.Abs(p.X2-q.X2), math.Abs(p.Y2-q.Y2)) <= rounding {
		return 1
	}
	return p.IoU(q)
}

// quadIoU is exact for convex shapes: a is clipped by each edge of b in turn.
func quadIoU(a, b geom.Quad) float64 {
	turn := math.Copysign(1, geom.SignedArea(b[:]))
	shared := a[:]
	for i, from := range b {
		to := b[(i+1)%len(b)]
		depth := func(p geom.Point) float64 { return turn * ((to.X-from.X)*(p.Y-from.Y) - (to.Y-from.Y)*(p.X-from.X)) }
		var clipped []geom.Point
		for j, p := range shared {
			q := shared[(j+1)%len(shared)]
			if depth(p) >= 0 {
				clipped = append(clipped, p)
			}
			if (depth(p) >= 0) != (depth(q) >= 0) {
				t := depth(p) / (depth(p) - depth(q))
				clipped = append(clipped, geom.Point{X: p.X + t*(q.X-p.X), Y: p.Y + t*(q.Y-p.Y)})
			}
		}
		shared = clipped
	}
	areaA, areaB := math.Abs(geom.SignedArea(a[:])), math.Abs(geom.SignedArea(b[:]))
	area := min(math.Abs(geom.SignedArea(shared)), areaA, areaB)
	if area == 0 {
		return 0
	}
	return area / (areaA + areaB - area)
}

// maskOverlap is the lower of the outlines' IoU and the areas' ratio, since an
// outline leaves out holes. 100 pixels are added to the overlap and to the union,
// so that a few changed pixels on its border do not fail a small mask.
func maskOverlap(a, b *result.Mask, size image.Point) float64 {
	const grace = 100
	ratio := func(shared, all int) float64 { return float64(shared+grace) / float64(all+grace) }
	overlap := 1.0
	if a.Area > 0 && b.Area > 0 {
		overlap = ratio(min(a.Area, b.Area), max(a.Area, b.Area))
	}
	if a.Outline == nil || b.Outline == nil || slices.Equal(a.Outline, b.Outline) {
		return overlap
	}
	if min(size.X, size.Y) < 1 || max(size.X, size.Y) > mask.MaxSide {
		size = image.Pt(mask.MaxSide, mask.MaxSide)
	}
	m, n := mask.FromOutline(a.Outline, size), mask.FromOutline(b.Outline, size)
	shared := m.Overlap(n)
	return min(overlap, ratio(shared, m.Area()+n.Area()-shared))
}
