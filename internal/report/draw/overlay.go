package draw

import (
	"image"
	"math"
	"slices"

	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// An Overlay is what counts the objects of a video, to be drawn with them.
type Overlay struct {
	Lines  []Line
	Zones  []Zone
	Trails []Trail
}

// A Line gets an arrow that points to the right of the way from From to To.
type Line struct {
	Name, Caption string
	From, To      geom.Point
}

// A Zone is a tinted polygon.
type Zone struct {
	Name, Caption string
	Corners       []geom.Point
}

// A Trail is an object's last positions, oldest first.
type Trail struct {
	Class  int
	Points []geom.Point
}

// These stand out on roads and floors, and differ from the first classes' colours.
var overlayPalette = [...]colour{0xffe600, 0x00e5ff, 0xff4fd8, 0x7dff5a, 0xffa040, 0xb59bff}

func overlayColour(i int) colour { return overlayPalette[i%len(overlayPalette)] }

// Draw draws the overlay and rec on img, in place. The captions are listed in the
// top-left corner, each in its shape's colour.
func (o Overlay) Draw(img *imageio.Image, rec *result.Record) {
	c := newCanvas(img)
	width := float64(c.line)
	for i, zone := range o.Zones {
		ink := overlayColour(len(o.Lines) + i)
		c.tint(zone.Corners, ink)
		for j, corner := range zone.Corners {
			c.stroke(corner, zone.Corners[(j+1)%len(zone.Corners)], width, ink)
		}
	}
	for i, line := range o.Lines {
		c.stroke(line.From, line.To, 1.5*width, overlayColour(i))
		c.arrow(line, overlayColour(i))
	}
	for _, trail := range o.Trails {
		c.trail(trail)
	}
	Record(img, rec)

	w := newWriter(c)
	for i, line := range o.Lines {
		w.legend(i, line.Name, line.Caption)
	}
	for i, zone := range o.Zones {
		w.legend(len(o.Lines)+i, zone.Name, zone.Caption)
	}
}

// tint lays a little ink on the pixels whose centres lie in a polygon.
func (c canvas) tint(corners []geom.Point, ink colour) {
	const opacity = 36 // of 255
	var cuts []float64
	for y := range c.Height {
		centre := float64(y) + 0.5
		cuts = cuts[:0]
		for i, a := range corners {
			if b := corners[(i+1)%len(corners)]; (a.Y > centre) != (b.Y > centre) {
				cuts = append(cuts, a.X+(centre-a.Y)*(b.X-a.X)/(b.Y-a.Y))
			}
		}
		slices.Sort(cuts)
		for pair := range slices.Chunk(cuts, 2) {
			left, right := span(pair[0]+0.5, pair[1]-0.5, c.Width)
			for x := left; x < right; x++ {
				ink.over(c.Row(y)[3*x:], opacity)
			}
		}
	}
}

// arrow points forward from the middle of a line.
func (c canvas) arrow(line Line, ink colour) {
	length := math.Hypot(line.To.X-line.From.X, line.To.Y-line.From.Y)
	alongX, alongY := (line.To.X-line.From.X)/length, (line.To.Y-line.From.Y)/length
	// at is measured from the middle, in units of the font's size.
	at := func(along, forward float64) geom.Point {
		return geom.Point{
			X: (line.From.X+line.To.X)/2 + c.letters*(along*alongX-forward*alongY),
			Y: (line.From.Y+line.To.Y)/2 + c.letters*(along*alongY+forward*alongX),
		}
	}
	tip := at(0, 2)
	for _, from := range []geom.Point{at(0, 0), at(-0.55, 1.3), at(0.55, 1.3)} {
		c.stroke(from, tip, 1.5*float64(c.line), ink)
	}
}

// trail thins towards its oldest point, and ends in a dot where the object is.
func (c canvas) trail(t Trail) {
	ink := classColour(t.Class)
	width := float64(c.line)
	for i := 1; i < len(t.Points); i++ {
		c.stroke(t.Points[i-1], t.Points[i], width*(0.5+float64(i)/float64(len(t.Points))), ink)
	}
	if len(t.Points) > 0 {
		c.dot(t.Points[len(t.Points)-1], 2.5*width, white)
		c.dot(t.Points[len(t.Points)-1], 1.75*width, ink)
	}
}

// legend writes the caption of the overlay's shape number i.
func (w *writer) legend(i int, name, caption string) {
	text := w.name(result.Label{Name: name, Class: i + 1}) + ": " + caption
	place := image.Rect(0, 0, w.width(text), w.height).Add(image.Pt(w.padding, w.padding+i*(w.height+w.line)))
	w.plate(place, float64(w.line), black, 0.85)
	w.write(text, place.Min, overlayColour(i))
}
