// Package draw marks a record's findings on its picture.
//
// Lines and letters grow with the picture, so that it looks the same at any
// resolution once it is fitted to a screen. Only the marked pixels are touched.
package draw

import (
	"image"
	"math"
	"slices"

	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// canvas is a picture with the sizes, in pixels, that suit it.
type canvas struct {
	*imageio.Image
	line    int     // the width of a box's line
	letters float64 // the font's size
}

func newCanvas(img *imageio.Image) canvas {
	const smallestLegible = 9
	side, short := math.Sqrt(float64(img.Width)*float64(img.Height)), float64(min(img.Width, img.Height))
	return canvas{
		Image:   img,
		line:    max(1, int(math.Round(min(side/300, short/40)))),
		letters: max(smallestLegible, math.Round(min(side/44, short/8))),
	}
}

// Record draws rec on img, in place. Calls for different pictures may run at once.
func Record(img *imageio.Image, rec *result.Record) {
	c := newCanvas(img)
	// Each layer lies above the last, and within it the most confident lies on top.
	for _, layer := range []func(*result.Detection){c.mask, c.frame, c.pose} {
		for i := range slices.Backward(rec.Detections) {
			layer(&rec.Detections[i])
		}
	}
	if len(rec.Detections)+len(rec.Classes) > 0 {
		w := newWriter(c)
		w.tags(rec.Detections)
		w.ranking(rec.Classes)
	}
}

// frame draws a detection's box: finer around a mask or skeleton, which matter more.
func (c canvas) frame(d *result.Detection) {
	ink := classColour(d.Class)
	if d.Corners != nil {
		for i, corner := range d.Corners {
			c.stroke(corner, d.Corners[(i+1)%4], float64(c.line), ink)
		}
		return
	}
	line := c.line
	if d.Mask != nil || len(d.Keypoints) > 0 {
		line = (line + 1) / 2
	}
	c.ring(c.snap(d.Box), line, float64(c.line), ink)
}

// snap returns the pixels inside the outer edge of a box's line: whole ones, so
// that the line is crisp, and within the picture, so that all of it shows.
func (c canvas) snap(b geom.Box) image.Rectangle {
	b = b.Clip(c.Size())
	if math.IsNaN(b.X1 + b.Y1 + b.X2 + b.Y2) {
		return image.Rectangle{}
	}
	round := func(v float64) int { return int(math.Round(v)) }
	return image.Rect(round(b.X1), round(b.Y1), round(b.X2), round(b.Y2)).Inset(-(c.line + 1) / 2).Intersect(c.Bounds())
}
