// Package page writes a report for people as one HTML file, with no script and
// nothing to fetch. It knows how a report looks, and nothing of what it means.
package page

import (
	"bytes"
	"cmp"
	"context"
	_ "embed" // for the template
	"encoding/base64"
	"fmt"
	"html/template"
	"image"
	"image/jpeg"
	"io"
	"math"
	"os"
	"slices"
	"sort"
	"strings"

	"github.com/disintegration/imaging"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/text"
	"ortrun/internal/media/imageio"
	"ortrun/internal/result/geom"
)

// Page is a report. Its parts that are empty are left out.
type Page struct {
	Title    string
	Facts    []string
	Failures []string // the checks that failed
	Warnings []string
	Groups   []Group
	Curves   []Curve // the first stands for all classes
	Matrix   *Matrix
	Sides    [2]string // what is taken for right, and what is held against it
	Pictures []Picture
	Tables   []Table
}

// Group is figures that belong together.
type Group struct {
	Title   string
	Figures []Figure
}

// Figure is a number to be shown large.
type Figure struct{ Title, Value string }

// Table has its titles in its first row.
type Table struct {
	Title string
	Rows  [][]string
}

// Curve is precision at evenly spaced recalls from 0 to 1.
type Curve struct {
	Name      string
	AP        float64
	Precision []float64
}

// Picture is an image with the marks of both sides.
type Picture struct {
	Name    string
	Path    string // "" or unreadable: the marks are drawn on nothing
	Size    image.Point
	Caption string
	Marks   [2][]Mark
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
		w.pictures, w.badness = slices.Insert(w.pictures, at, p)[:kept], slices.Insert(w.badness, at, badness)[:kept]
	}
}

// Pictures returns what was kept, the worst first.
func (w *Worst) Pictures() []Picture { return w.pictures }

//go:embed page.html
var source string

// WriteFile writes the page, whole or not at all.
func (p *Page) WriteFile(ctx context.Context, path string) error {
	var decoder imageio.Decoder
	defer decoder.Release()
	layout, err := template.New("page").Funcs(template.FuncMap{
		"text":   text.Printable,
		"points": points,
		"photo":  func(p Picture) template.URL { return p.photo(ctx, &decoder) },
	}).Parse(source)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		return cmp.Or(layout.Execute(w, p), ctx.Err())
	})
}

// photo returns a small copy of the picture as a data URL, or "".
func (p Picture) photo(ctx context.Context, decoder *imageio.Decoder) template.URL {
	const side = 640
	if info, err := os.Stat(p.Path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	img, err := decoder.ReadFile(ctx, p.Path)
	if err != nil {
		return ""
	}
	var small bytes.Buffer
	if jpeg.Encode(&small, imaging.Fit(img.RGBA(), side, side, imaging.Box), nil) != nil {
		return ""
	}
	return template.URL("data:image/jpeg;base64," + base64.StdEncoding.EncodeToString(small.Bytes()))
}

// FontSize is in the picture's pixels, and looks the same on pictures of any size.
func (p Picture) FontSize() float64 { return float64(max(p.Size.X, p.Size.Y)) / 48 }

// Hides says whether m's label would cover more than it tells.
func (p Picture) Hides(m Mark) bool {
	const crowded = 12
	width := math.Abs(m.Outline[2].X - m.Outline[0].X)
	return len(p.Marks[0])+len(p.Marks[1]) > crowded && width < 3*p.FontSize()
}

// Line is the curve in a square of side 100, with precision upwards.
func (c Curve) Line() []geom.Point {
	line := make([]geom.Point, len(c.Precision))
	for i, precision := range c.Precision {
		line[i] = geom.Point{X: 100 * float64(i) / float64(len(line)-1), Y: 100 * (1 - precision)}
	}
	return line
}

func points(line []geom.Point) string {
	var b strings.Builder
	for _, p := range line {
		fmt.Fprintf(&b, "%.1f,%.1f ", p.X, p.Y)
	}
	return b.String()
}
