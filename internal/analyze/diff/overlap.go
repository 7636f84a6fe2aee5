package diff

import (
	"fmt"
	"image"
	"math"
	"slices"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
	"ortrun/internal/result/mask"
)

// part is how well the box, the mask or the keypoints of two detections agree.
type part struct {
	overlap float64 // from 0 to 1
	format  string  // says what changed, given value
	value   any
}

func (p part) change() string { return fmt.Sprintf(p.format, p.value) }

func parts(want, got *result.Detection, size image.Point) []part {
	overlap := boxOverlap(want, got)
	found := []part{{overlap, "its box has IoU %.3f", overlap}}
	if (want.Mask == nil) != (got.Mask == nil) {
		found = append(found, part{0, "only one side has a %s", "mask"})
	} else if want.Mask != nil {
		overlap := maskOverlap(want.Mask, got.Mask, size)
		found = append(found, part{overlap, "its mask has IoU %.3f", overlap})
	}
	if len(want.Keypoints) != len(got.Keypoints) {
		return append(found, part{0, "has %d keypoints", len(got.Keypoints)})
	}
	farthest := 0.0
	for i, k := range want.Keypoints {
		farthest = max(farthest, math.Hypot(k.X-got.Keypoints[i].X, k.Y-got.Keypoints[i].Y))
	}
	diagonal := max(math.Hypot(want.Box.Width(), want.Box.Height()), 1)
	return append(found, part{max(1-farthest/diagonal, 0), "a keypoint is %.1f px away", farthest})
}

// boxOverlap is IoU. Boxes whose edges differ only by rounding count as equal, as
// one that is clipped to a sliver has too little area to tell by.
func boxOverlap(a, b *result.Detection) float64 {
	const rounding = 0.01 // pixels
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
	turn := math.Copysign(1, signedArea(b[:]))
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
	areaA, areaB := math.Abs(signedArea(a[:])), math.Abs(signedArea(b[:]))
	area := min(math.Abs(signedArea(shared)), areaA, areaB)
	if area == 0 {
		return 0
	}
	return area / (areaA + areaB - area)
}

func signedArea(polygon []geom.Point) (area float64) {
	for i, p := range polygon {
		q := polygon[(i+1)%len(polygon)]
		area += (p.X*q.Y - q.X*p.Y) / 2
	}
	return area
}

// maskOverlap is the lower of the outlines' IoU and the areas' ratio, since an
// outline leaves out holes. Both sides get some pixels in common for nothing, so
// that a tiny mask does not fail for a few on its border.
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
