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

const smallestLegible = 9 // the font's size, in pixels

func newCanvas(img *imageio.Image) canvas {
	side, short := math.Sqrt(float64(img.Width)*float64(img.Height)), float64(min(img.Width, img.Height))
	return canvas{
		Image:   img,
		line:    max(1, int(math.Round(min(side/300, short/40)))),
		letters: max(smallestLegible, math.Round(min(side/44, short/8))),
	}
}

// Record returns the picture that shows rec. For most tasks that is img, on which
// it has drawn. For the tasks image and text it is a new picture, which may have
// another size. Calls for different pictures may run at once.
func Record(img *imageio.Image, rec *result.Record) *imageio.Image {
	if replace := styleOf(rec).replace; replace != nil {
		return replace(img, rec)
	}
	c := newCanvas(img)
	c.paint(rec)
	if caption := styleOf(rec).caption; caption != nil {
		caption(newWriter(c), rec)
	}
	return img
}

// style is how one task's answer is drawn. Any part may be nil.
type style struct {
	// paint marks the photo's own pixels. It also draws a second model's answer
	// within its detection.
	paint func(canvas, *result.Record)
	// caption adds the text, on top of everything else.
	caption func(*writer, *result.Record)
	// replace returns another picture, which takes the photo's place.
	replace func(*imageio.Image, *result.Record) *imageio.Image
}

// styles has an entry for every task.
var styles map[result.Task]style

// The table is filled here because painting a detection may paint another record.
func init() {
	objects := style{paint: canvas.objects, caption: (*writer).tags}
	styles = map[result.Task]style{
		result.Detect:    objects,
		result.Segment:   objects,
		result.Pose:      objects,
		result.OBB:       objects,
		result.Classify:  {caption: (*writer).ranking},
		result.Semantic:  {paint: canvas.classMap, caption: (*writer).areas},
		result.Depth:     {paint: canvas.depthMap, caption: (*writer).depthScale},
		result.Matte:     {paint: canvas.matte},
		result.Image:     {replace: newPicture},
		result.Embed:     {paint: canvas.embedding},
		result.Text:      {replace: withReading},
		result.Landmarks: {paint: canvas.landmarks},
		result.Values:    {replace: withValues},
	}
}

// newPicture returns the picture that the model made, if the record still holds it.
func newPicture(photo *imageio.Image, rec *result.Record) *imageio.Image {
	out := rec.Output
	if out.Pix == nil {
		return photo
	}
	return &imageio.Image{Pix: out.Pix, Stride: 3 * out.Width, Width: out.Width, Height: out.Height}
}

func styleOf(rec *result.Record) style { return styles[rec.Kind()] }

func (c canvas) paint(rec *result.Record) {
	if paint := styleOf(rec).paint; paint != nil {
		paint(c, rec)
	}
}

// objects draws detections in layers. Each layer lies above the last, and within
// it the first detection lies on top.
func (c canvas) objects(rec *result.Record) {
	found := rec.Detections
	colours := objectColours(found)
	for i := range slices.Backward(found) {
		c.mask(&found[i], colours[i])
	}
	for i := range slices.Backward(found) {
		c.then(&found[i])
	}
	for i := range slices.Backward(found) {
		c.frame(&found[i], colours[i])
	}
	for i := range slices.Backward(found) {
		c.pose(&found[i])
	}
}

// then paints a second model's answer. An embedding has no place in the picture, so
// it goes along the lower edge of its box.
func (c canvas) then(d *result.Detection) {
	switch {
	case d.Then == nil:
	case d.Then.Embedding != nil:
		c.stripes(d.Then.Embedding, c.snap(d.Box))
	default:
		c.paint(d.Then)
	}
}

// frame draws a detection's box: finer around a mask or skeleton, which matter more.
func (c canvas) frame(d *result.Detection, ink colour) {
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
