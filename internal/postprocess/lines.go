package postprocess

import (
	"cmp"
	"image"
	"math"
	"slices"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// This file orders and joins the boxes around lines of text.

// lineCorners rounds a box's corners to the photo's pixels. It orders them bottom right,
// top right, top left and bottom left, so that the box's angle is that of the text.
func lineCorners(q geom.Quad, photo image.Point) geom.Quad {
	for i, corner := range q {
		q[i] = geom.Point{X: math.RoundToEven(corner.X), Y: math.RoundToEven(corner.Y)}.Clip(photo.Sub(image.Pt(1, 1)))
	}
	slices.SortStableFunc(q[:], func(a, b geom.Point) int { return cmp.Compare(a.X, b.X) })
	topDown := func(a, b geom.Point) (top, bottom geom.Point) {
		if b.Y < a.Y {
			return b, a
		}
		return a, b
	}
	topLeft, bottomLeft := topDown(q[0], q[1])
	topRight, bottomRight := topDown(q[2], q[3])
	return geom.Quad{bottomRight, topRight, topLeft, bottomLeft}
}

// inReadingOrder keeps the best lines up to a limit, where 0 is none, and orders them
// from top to bottom by their top left corners. Boxes whose tops are within half a line
// of each other go from left to right.
func (d *Decoder) inReadingOrder(lines []result.Detection, limit int) []result.Detection {
	if limit > 0 && len(lines) > limit {
		slices.SortStableFunc(lines, func(a, b result.Detection) int { return cmp.Compare(b.Confidence, a.Confidence) })
		lines = lines[:limit]
	}
	start := func(d *result.Detection) geom.Point { return d.Corners[2] }
	slices.SortStableFunc(lines, func(a, b result.Detection) int { return cmp.Compare(start(&a).Y, start(&b).Y) })
	for first, end := 0, 0; first < len(lines); first = end {
		lowest := start(&lines[first]).Y + lengthwise(&lines[first]).H/2
		for end < len(lines) && start(&lines[end]).Y <= lowest {
			end++
		}
		slices.SortStableFunc(lines[first:end], func(a, b result.Detection) int { return cmp.Compare(start(&a).X, start(&b).X) })
	}
	return lines
}

// lengthwise returns a line's box with its longer side as the width.
func lengthwise(line *result.Detection) geom.Rotated {
	box := line.Corners.Rotated()
	if box.H > box.W {
		return geom.Rotated{Centre: box.Centre, W: box.H, H: box.W, Angle: box.Angle + math.Pi/2}
	}
	return box
}

// JoinLines makes whole lines of the pieces that the tiles of a photo saw. A line may be
// longer than any tile, so no piece can stand for it, as one does in [Decoder.Merge].
func (d *Decoder) JoinLines(rec *result.Record, pieces []result.Detection) {
	photo := rec.Size()
	lines := []result.Detection{}
	for _, line := range pieces {
		continues := func(other result.Detection) bool { return sameLine(&line, &other) }
		for at := slices.IndexFunc(lines, continues); at >= 0; at = slices.IndexFunc(lines, continues) {
			line = joinedLine(line, lines[at], photo)
			lines = slices.Delete(lines, at, at+1)
		}
		lines = append(lines, line)
	}
	rec.Detections = d.inReadingOrder(lines, d.opts.MaxMerged)
	rec.Truncated = rec.Truncated || len(rec.Detections) < len(lines)
}

// sameLine says whether two boxes overlap, and the shorter one's centre lies in the band
// along the longer one. The boxes of neighbouring lines overlap too, but only at their edges.
func sameLine(a, b *result.Detection) bool {
	if a.Box.Overlap(b.Box) <= 0 {
		return false
	}
	long, short := lengthwise(a), lengthwise(b)
	if short.W > long.W {
		long, short = short, long
	}
	sin, cos := math.Sincos(long.Angle)
	dx, dy := short.Centre.X-long.Centre.X, short.Centre.Y-long.Centre.Y
	along, across := math.Abs(dx*cos+dy*sin), math.Abs(dy*cos-dx*sin)
	return along < (long.W+short.W)/2 && across < max(long.H, short.H)/2
}

func joinedLine(a, b result.Detection, photo image.Point) result.Detection {
	var points []image.Point
	for _, corner := range slices.Concat(a.Corners[:], b.Corners[:]) {
		points = append(points, image.Pt(int(corner.X), int(corner.Y)))
	}
	corners := lineCorners(geom.MinAreaRect(points).Corners(), photo)
	a.Confidence = max(a.Confidence, b.Confidence)
	a.Corners = &corners
	a.Box = corners.Hull()
	return a
}
