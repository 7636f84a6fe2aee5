package postprocess

import (
	"cmp"
	"image"
	"math"
	"slices"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
	"ortrun/internal/result/textorder"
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

// maxLines takes the place of the usual limit on objects, which one page of a table exceeds.
const maxLines = 20_000

// inReadingOrder keeps the best lines up to the limit, and orders them.
func (d *Decoder) inReadingOrder(lines []result.Detection) []result.Detection {
	if limit := cmp.Or(d.opts.MaxMerged, maxLines); len(lines) > limit {
		slices.SortStableFunc(lines, func(a, b result.Detection) int { return cmp.Compare(b.Confidence, a.Confidence) })
		lines = lines[:limit]
	}
	return textorder.Sorted(lines)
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
	lines := joinPieces(pieces, rec.Size(), 0)
	rec.Detections = d.inReadingOrder(lines)
	rec.Truncated = rec.Truncated || len(rec.Detections) < len(lines)
}

// joinPieces joins the boxes of one line that overlap by more than a share of its height.
func joinPieces(pieces []result.Detection, photo image.Point, overlap float64) []result.Detection {
	lines := []result.Detection{}
	for _, line := range pieces {
		continues := func(other result.Detection) bool { return sameLine(&line, &other, overlap) }
		for at := slices.IndexFunc(lines, continues); at >= 0; at = slices.IndexFunc(lines, continues) {
			line = joinedLine(line, lines[at], photo)
			lines = slices.Delete(lines, at, at+1)
		}
		lines = append(lines, line)
	}
	return lines
}

// sameLine says whether two boxes overlap, and the shorter one's centre lies in the band
// along the longer one. The boxes of neighbouring lines overlap too, but only at their edges.
func sameLine(a, b *result.Detection, overlap float64) bool {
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
	return along < (long.W+short.W)/2-overlap*long.H && across < max(long.H, short.H)/2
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
