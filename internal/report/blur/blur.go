// Package blur hides detections, such as faces and number plates.
//
// A blur of a fixed radius leaves a large face recognisable, and can be partly undone.
// So each object is replaced by a smooth surface through a few mean colours, however
// large it is, and nothing else of its pixels remains.
package blur

import (
	"image"
	"math"

	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
	"ortrun/internal/result/mask"
)

const (
	// cellsAcross is the most mean colours along an object's longer side, margins included.
	cellsAcross = 5
	// minCell, in pixels, keeps a tiny object from having a colour for nearly each pixel.
	minCell = 6

	// A face's box ends at its brow and cheeks, and no box is exact. The margins are
	// shares of the box's side, and of a mask's shorter side.
	boxMargin  = 0.15
	maskMargin = 0.08
	minMargin  = 3 // pixels
)

// Targets returns what is to be hidden in a record. Where a second model has looked
// for objects inside a detection, as for the plate of a car, those take its place.
func Targets(rec *result.Record) []result.Detection {
	var targets []result.Detection
	for _, d := range rec.Detections {
		if looksInside(d) {
			targets = append(targets, d.Then.Detections...)
		} else {
			targets = append(targets, d)
		}
	}
	return targets
}

func looksInside(d result.Detection) bool { return d.Then != nil && d.Then.Kind().HasBoxes() }

// Hide blurs each detection in img: its mask if it has one, and otherwise its box.
func Hide(img *imageio.Image, detections []result.Detection) {
	for _, d := range detections {
		if d.Mask != nil && len(d.Mask.Pixels) > 0 {
			shape := grow(d.Mask.Pixels, img.Bounds())
			smooth(img, shape.Rect, shape)
			continue
		}
		box := d.Box
		dx, dy := max(boxMargin*box.Width(), minMargin), max(boxMargin*box.Height(), minMargin)
		box.X1, box.X2 = box.X1-dx, box.X2+dx
		box.Y1, box.Y2 = box.Y1-dy, box.Y2+dy
		smooth(img, box.Clip(img.Size()).Pixels().Intersect(img.Bounds()), nil)
	}
}

// grow returns a mask with its margin, as far as it lies within limits.
func grow(spans mask.Spans, limits image.Rectangle) *image.Alpha {
	bounds := spans.Bounds()
	margin := max(int(maskMargin*float64(min(bounds.Dx(), bounds.Dy()))), minMargin)
	shape := image.NewAlpha(bounds.Inset(-margin).Intersect(limits))
	// Going down, a column is covered until the last span that reaches it is a margin behind.
	coveredUntil := make([]int, shape.Rect.Dx())
	for y := shape.Rect.Min.Y; y < shape.Rect.Max.Y; y++ {
		for ; len(spans) > 0 && int(spans[0].Y) <= y+margin; spans = spans[1:] {
			span := spans[0]
			for x := max(int(span.X1)-margin, shape.Rect.Min.X); x < min(int(span.X2)+margin, shape.Rect.Max.X); x++ {
				coveredUntil[x-shape.Rect.Min.X] = int(span.Y) + margin + 1
			}
		}
		row := shape.Pix[shape.PixOffset(shape.Rect.Min.X, y):]
		for x, until := range coveredUntil {
			if y < until {
				row[x] = 255
			}
		}
	}
	return shape
}

type colour [3]float32

// smooth replaces the pixels of area, or only those of shape if it is not nil.
func smooth(img *imageio.Image, area image.Rectangle, shape *image.Alpha) {
	if area.Empty() {
		return
	}
	part := img.Crop(area)
	cell := max(float64(max(part.Width, part.Height))/cellsAcross, minCell)
	grid := image.Pt(max(int(math.Round(float64(part.Width)/cell)), 1), max(int(math.Round(float64(part.Height)/cell)), 1))
	means := meanColours(part, grid)
	columns, line := splineTaps(part.Width, grid.X), make([]colour, grid.X)
	for y, rowTaps := range splineTaps(part.Height, grid.Y) {
		for x := range line {
			line[x] = rowTaps.mix(means[x:], grid.X)
		}
		row := part.Row(y)
		for x := range columns {
			if shape == nil || shape.Pix[y*shape.Stride+x] != 0 {
				c := columns[x].mix(line, 1)
				row[3*x], row[3*x+1], row[3*x+2] = uint8(c[0]+0.5), uint8(c[1]+0.5), uint8(c[2]+0.5)
			}
		}
	}
}

// meanColours divides img into a grid, and returns the cells' colours row after row.
func meanColours(img *imageio.Image, grid image.Point) []colour {
	means := make([]colour, 0, grid.X*grid.Y)
	for j := range grid.Y {
		for i := range grid.X {
			cell := img.Crop(image.Rect(i*img.Width/grid.X, j*img.Height/grid.Y, (i+1)*img.Width/grid.X, (j+1)*img.Height/grid.Y))
			var red, green, blue int
			for y := range cell.Height {
				for row := cell.Row(y); len(row) >= 3; row = row[3:] {
					red, green, blue = red+int(row[0]), green+int(row[1]), blue+int(row[2])
				}
			}
			count := float32(cell.Width * cell.Height)
			means = append(means, colour{float32(red) / count, float32(green) / count, float32(blue) / count})
		}
	}
	return means
}

// taps are the three cells around a pixel, and their weights, which sum to 1.
type taps struct {
	cells   [3]int
	weights [3]float32
}

// splineTaps places pixels among cells by a quadratic B-spline, which shows no grid.
func splineTaps(pixels, cells int) []taps {
	all := make([]taps, pixels)
	for i := range all {
		position := (float32(i) + 0.5) * float32(cells) / float32(pixels)
		cell := min(int(position), cells-1)
		t := position - float32(cell)
		all[i] = taps{
			cells:   [3]int{max(cell-1, 0), cell, min(cell+1, cells-1)},
			weights: [3]float32{(1 - t) * (1 - t) / 2, 0.5 + t*(1-t), t * t / 2},
		}
	}
	return all
}

// mix weighs colours whose cells lie step apart.
func (t *taps) mix(colours []colour, step int) (sum colour) {
	for i, cell := range t.cells {
		c, weight := &colours[cell*step], t.weights[i]
		sum = colour{sum[0] + weight*c[0], sum[1] + weight*c[1], sum[2] + weight*c[2]}
	}
	return sum
}
