package postprocess

import (
	"image"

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
