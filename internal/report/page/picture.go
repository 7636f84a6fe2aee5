package page

import (
	"bytes"
	"context"
	"encoding/base64"
	"html/template"
	"image"
	"image/jpeg"
	"math"
	"os"
	"slices"
	"sort"

	"github.com/disintegration/imaging"

	"ortrun/internal/media/imageio"
	"ortrun/internal/result/geom"
)

// Gallery is pictures that each show two sides.
type Gallery struct {
	Title, Note string
	Sides       [2]string
	Pictures    []Picture
}

// HasMarks says whether any picture has marks, whose colours then need a key.
func (g Gallery) HasMarks() bool {
	return slices.ContainsFunc(g.Pictures, func(p Picture) bool { return len(p.Marks[0])+len(p.Marks[1]) > 0 })
}

// Picture is an image with the marks of both sides.
type Picture struct {
	Name    string
	Path    string // "" or unreadable: the marks are drawn on nothing
	Size    image.Point
	Caption string
	Marks   [2][]Mark
	// Maps give each side's classes of the pixels, or are nil. They are called only
	// for the few pictures that are shown.
	Maps [2]func() *ClassMap
}

// Mark is an object, in the pixels of its picture.
type Mark struct {
	Label   string
	Outline []geom.Point // four corners
	State   State
}

// State is how a mark fared.
type State string

// The states are also the names of CSS classes.
const (
	Right   State = "right"
	Wrong   State = "wrong"
	Ignored State = "ignored"
	Missed  State = "missed"
)

// Outline returns the corners of b.
func Outline(b geom.Box) []geom.Point {
	return []geom.Point{{X: b.X1, Y: b.Y1}, {X: b.X2, Y: b.Y1}, {X: b.X2, Y: b.Y2}, {X: b.X1, Y: b.Y2}}
}

// Whole marks a whole picture, for a classifier's mistake.
func Whole(label string, size image.Point) Mark {
	return Mark{label, Outline(geom.Box{X2: float64(size.X), Y2: float64(size.Y)}), Wrong}
}

// Worst keeps the few pictures that a page has room for.
type Worst struct {
	pictures []Picture
	badness  []float64 // falling
}

// Offer keeps p if it is bad at all, and worse than others. The first of equals wins.
func (w *Worst) Offer(p Picture, badness float64) {
	const room = 12
	if at := sort.Search(len(w.badness), func(i int) bool { return w.badness[i] < badness }); at < room && badness > 0 {
		kept := min(len(w.badness)+1, room)
		w.pictures = slices.Insert(w.pictures, at, p)[:kept]
		w.badness = slices.Insert(w.badness, at, badness)[:kept]
	}
}

// Pictures returns what was kept, the worst first.
func (w *Worst) Pictures() []Picture { return w.pictures }

// photo returns a part of the picture as a data URL, no larger than side, or "".
func (p Picture) photo(ctx context.Context, decoder *imageio.Decoder, part geom.Box, side int) template.URL {
	if info, err := os.Stat(p.Path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	img, err := decoder.ReadFile(ctx, p.Path)
	if err != nil {
		return ""
	}
	// The file may have been resized since it was annotated.
	scaleX, scaleY := float64(img.Width)/float64(p.Size.X), float64(img.Height)/float64(p.Size.Y)
	cut := img.Crop(geom.Box{X1: part.X1 * scaleX, Y1: part.Y1 * scaleY, X2: part.X2 * scaleX, Y2: part.Y2 * scaleY}.Pixels())
	return thumbnail(cut, side)
}

// thumbnail returns a picture as a data URL, no larger than side, or "".
func thumbnail(cut *imageio.Image, side int) template.URL {
	var small bytes.Buffer
	if cut.Bounds().Empty() || jpeg.Encode(&small, imaging.Fit(cut.RGBA(), side, side, imaging.Box), nil) != nil {
		return ""
	}
	return dataURL("image/jpeg", small.Bytes())
}

func dataURL(mediaType string, data []byte) template.URL {
	return template.URL("data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(data))
}

func (p Picture) whole() geom.Box { return geom.Box{X2: float64(p.Size.X), Y2: float64(p.Size.Y)} }

// FontSize is in the picture's pixels, and looks the same on pictures of any size.
func (p Picture) FontSize() float64 { return float64(max(p.Size.X, p.Size.Y)) / 48 }

// Hides says whether m's label would cover more than it tells.
func (p Picture) Hides(m Mark) bool {
	const crowded = 12
	width := math.Abs(m.Outline[2].X - m.Outline[0].X)
	return len(p.Marks[0])+len(p.Marks[1]) > crowded && width < 3*p.FontSize()
}

// MostCrops is the number of crops that a page has room for.
const MostCrops = 24

// Crop is a close-up of a picture, with the marks of its first side.
type Crop struct {
	Picture
	Focus geom.Box // what must be in view; zero for the whole picture
}

// View is the part of the picture that is shown: a square around the focus, as far
// as the picture reaches.
func (c Crop) View() geom.Box {
	const margin, least = 1.4, 64 // pixels, so that a small object has some surroundings
	side := max(margin*c.Focus.Width(), margin*c.Focus.Height(), least)
	centre := c.Focus.Centre()
	view := geom.Centred(centre.X, centre.Y, side, side).Clip(c.Size).Pixels()
	if c.Focus == (geom.Box{}) || view.Empty() {
		return c.whole()
	}
	return geom.Box{X1: float64(view.Min.X), Y1: float64(view.Min.Y), X2: float64(view.Max.X), Y2: float64(view.Max.Y)}
}
