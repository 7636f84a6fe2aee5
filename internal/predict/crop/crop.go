// Package crop cuts a detection out of its photo for a second model, and maps that
// model's answer back to the photo.
package crop

import (
	"image"
	"math"

	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// A Crop is a part of a photo, at the photo's resolution unless it is a face.
type Crop struct {
	Image *imageio.Image

	photo   image.Point
	toPhoto geom.Affine // from the crop's pixels
	warped  bool        // toPhoto is more than a shift by whole pixels
}

// Box returns the pixels that box touches, with margin times its width and height
// added on each side. The crop shares the photo's memory, ends at the photo's
// edges, and is never empty.
func Box(photo *imageio.Image, box geom.Box, margin float64) Crop {
	centre, grow := box.Centre(), 1+2*margin
	if margin != 0 {
		box = geom.Centred(centre.X, centre.Y, box.Width()*grow, box.Height()*grow)
	}
	area := box.Clip(photo.Size()).Pixels()
	area.Min.X = min(area.Min.X, photo.Width-1)
	area.Min.Y = min(area.Min.Y, photo.Height-1)
	area.Max.X = max(area.Max.X, area.Min.X+1)
	area.Max.Y = max(area.Max.Y, area.Min.Y+1)
	origin := geom.Point{X: float64(area.Min.X), Y: float64(area.Min.Y)}
	return Crop{Image: photo.Crop(area), photo: photo.Size(), toPhoto: geom.Affine{Origin: origin, X: geom.Point{X: 1}, Y: geom.Point{Y: 1}}}
}

// Rotated returns a rotated box, turned upright by the smallest angle.
func Rotated(photo *imageio.Image, corners geom.Quad, margin float64) Crop {
	return straighten(photo, upright(corners), margin)
}

// A Line is the corners of a line of text: its top left, top right, bottom right and bottom left.
type Line geom.Quad

// LevelLine returns a rotated box as the line that is tilted least.
func LevelLine(corners geom.Quad) Line { return Line(upright(corners)) }

// Turned returns the same box with text that is turned clockwise by more quarters.
func (l Line) Turned(quarters int) Line {
	return Line{l[quarters%4], l[(quarters+1)%4], l[(quarters+2)%4], l[(quarters+3)%4]}
}

// Size returns the line's length and height.
func (l Line) Size() (width, height float64) { return sides(geom.Quad(l)) }

// Corners returns the corners in the order of a record: from the bottom right, anticlockwise.
func (l Line) Corners() geom.Quad { return geom.Quad{l[2], l[1], l[0], l[3]} }

// Crop returns the line with its text upright.
func (l Line) Crop(photo *imageio.Image, margin float64) Crop {
	return straighten(photo, geom.Quad(l), margin)
}

// upright puts corners in the order top left, top right, bottom right, bottom left.
func upright(q geom.Quad) geom.Quad {
	if along, down := minus(q[1], q[0]), minus(q[3], q[0]); along.X*down.Y < along.Y*down.X {
		q[1], q[3] = q[3], q[1]
	}
	best, mostLevel := q, math.Inf(-1)
	for range q {
		top := minus(q[1], q[0])
		if level := top.X / math.Hypot(top.X, top.Y); level > mostLevel {
			best, mostLevel = q, level
		}
		q = geom.Quad{q[1], q[2], q[3], q[0]}
	}
	return best
}

func sides(q geom.Quad) (width, height float64) {
	length := func(a, b geom.Point) float64 { return math.Hypot(a.X-b.X, a.Y-b.Y) }
	return max(length(q[0], q[1]), length(q[3], q[2])), max(length(q[0], q[3]), length(q[1], q[2]))
}

// maxPixels bounds a straightened crop, which is scaled down beyond it. A rotated
// box is not clipped to the photo, so it may be of any size.
const maxPixels = 16 << 20

// straighten maps q, whose first corner is the top left, onto a rectangle.
func straighten(photo *imageio.Image, q geom.Quad, margin float64) Crop {
	width, height := sides(q)
	grow := 1 + 2*margin
	scale := grow * min(1, math.Sqrt(maxPixels/(max(width, 1)*max(height, 1)*grow*grow)))
	whole := func(length float64) int { return int(min(max(length*scale+1e-6, 1), imageio.MaxSide)) }
	size := image.Pt(whole(width), whole(height))

	// The means of opposite sides allow for corners that were rounded or clipped.
	along := times(plus(minus(q[1], q[0]), minus(q[2], q[3])), grow/2)
	down := times(plus(minus(q[3], q[0]), minus(q[2], q[1])), grow/2)
	centre := times(plus(plus(q[0], q[1]), plus(q[2], q[3])), 0.25)
	toPhoto := geom.Affine{
		Origin: minus(centre, times(plus(along, down), 0.5)),
		X:      times(along, 1/float64(size.X)),
		Y:      times(down, 1/float64(size.Y)),
	}
	return Crop{Image: warpBicubic(photo, toPhoto, size), photo: photo.Size(), toPhoto: toPhoto, warped: true}
}

// faceTemplate is where ArcFace, and the face embedders that follow it, expect the
// eyes, the nose and the corners of the mouth in a square of faceSide pixels.
var faceTemplate = []geom.Point{{X: 38.2946, Y: 51.6963}, {X: 73.5318, Y: 51.5014}, {X: 56.0252, Y: 71.7366}, {X: 41.5493, Y: 92.3655}, {X: 70.7299, Y: 92.2041}}

const faceSide = 112

// Face returns a picture of the given size in which a face's five keypoints lie
// where face embedders expect them. It reports false for any other keypoints.
func Face(photo *imageio.Image, keypoints []result.Keypoint, size image.Point, margin float64) (Crop, bool) {
	if len(keypoints) != len(faceTemplate) {
		return Crop{}, false
	}
	// A model of 96x112 pixels takes the middle of the square.
	scale := float64(size.Y) / faceSide / (1 + 2*margin)
	middle := geom.Point{X: float64(size.X) / 2, Y: float64(size.Y) / 2}
	var found, wanted []geom.Point
	for i, k := range keypoints {
		found = append(found, k.Point)
		wanted = append(wanted, plus(middle, times(minus(faceTemplate[i], geom.Point{X: faceSide / 2, Y: faceSide / 2}), scale)))
	}
	toPhoto, ok := geom.Similarity(found, wanted).Inverse()
	if !ok {
		return Crop{}, false
	}
	return Crop{Image: warpBilinear(photo, toPhoto, size), photo: photo.Size(), toPhoto: toPhoto, warped: true}, true
}

func plus(a, b geom.Point) geom.Point          { return geom.Point{X: a.X + b.X, Y: a.Y + b.Y} }
func minus(a, b geom.Point) geom.Point         { return geom.Point{X: a.X - b.X, Y: a.Y - b.Y} }
func times(p geom.Point, k float64) geom.Point { return geom.Point{X: p.X * k, Y: p.Y * k} }
