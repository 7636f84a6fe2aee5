package postprocess

import (
	"cmp"
	"image"
	"slices"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// Tiles covers a picture with squares of the given side, in which neighbours
// share the given part of it. The last of a row or column is moved back to end at
// the edge. This is SAHI's layout.
func Tiles(size image.Point, side int, overlap float64) []image.Rectangle {
	starts := func(length int) []int {
		var at []int
		for start := 0; start+side < length; start += side - int(overlap*float64(side)) {
			at = append(at, start)
		}
		return append(at, max(length-side, 0))
	}
	var tiles []image.Rectangle
	for _, y := range starts(size.Y) {
		for _, x := range starts(size.X) {
			tiles = append(tiles, image.Rect(x, y, min(x+side, size.X), min(y+side, size.Y)))
		}
	}
	return tiles
}

// Shift moves detections from a tile's frame to the picture's, in place.
func Shift(found []result.Detection, by image.Point) {
	dx, dy := float64(by.X), float64(by.Y)
	move := func(p *geom.Point) { p.X, p.Y = p.X+dx, p.Y+dy }
	for i, d := range found {
		found[i].Box = geom.Box{X1: d.Box.X1 + dx, Y1: d.Box.Y1 + dy, X2: d.Box.X2 + dx, Y2: d.Box.Y2 + dy}
		for k := range d.Keypoints {
			move(&d.Keypoints[k].Point)
		}
		if d.Corners != nil {
			for k := range d.Corners {
				move(&d.Corners[k])
			}
		}
		if d.Mask != nil {
			d.Mask.Pixels.Shift(by)
			for k := range d.Mask.Outline {
				move(&d.Mask.Outline[k])
			}
		}
	}
}

// Merge makes one detection of each object that several tiles saw, by SAHI's
// greedy merging: the best box absorbs those of its class with which it shares
// over half of the smaller one, and grows to hold them. It reorders found.
func (d *Decoder) Merge(found []result.Detection) []result.Detection {
	slices.SortStableFunc(found, func(a, b result.Detection) int { return cmp.Compare(b.Confidence, a.Confidence) })
	merged, absorbed := []result.Detection{}, make([]bool, len(found))
	for i := range found {
		if absorbed[i] {
			continue
		}
		best, largest, whole := &found[i], &found[i], found[i]
		for j := i + 1; j < len(found); j++ {
			if part := &found[j]; !absorbed[j] && (d.opts.Agnostic || part.Class == best.Class) && sameObject(best, part) {
				absorbed[j] = true
				if d.opts.Confident(best.Label) && !d.opts.Confident(part.Label) {
					continue // it is here for a tracker, and must not change what is reported
				}
				d.absorb(&whole, part)
				if part.Box.Area() > largest.Box.Area() {
					largest = part
				}
			}
		}
		// These cannot be joined, so they come from the view that a tile's edge cut least.
		whole.Keypoints, whole.Corners = largest.Keypoints, largest.Corners
		if whole.Corners != nil {
			whole.Box = largest.Box
		}
		merged = append(merged, whole)
		if len(merged) == d.opts.MaxMerged {
			break
		}
	}
	return merged
}

func sameObject(a, b *result.Detection) bool {
	shared := a.Box.Overlap(b.Box)
	if a.Corners != nil && shared > 0 { // slanted neighbours share most of their hulls
		return a.Corners.Rotated().ProbIoU(b.Corners.Rotated()) >= 0.5
	}
	return shared > min(a.Box.Area(), b.Box.Area())/2
}

// absorb grows whole's box and mask to hold part.
func (d *Decoder) absorb(whole, part *result.Detection) {
	whole.Box = whole.Box.Union(part.Box)
	if whole.Mask != nil {
		whole.Mask = d.masks.tracer.mask(whole.Mask.Pixels.Union(part.Mask.Pixels))
	}
}
