// Package page writes a report for people as one HTML file, with no script and
// nothing to fetch. It knows how a report looks, and nothing of what it means.
package page

import (
	"cmp"
	"context"
	_ "embed" // for the template
	"fmt"
	"html/template"
	"io"
	"os"
	"path/filepath"
	"strings"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/replace"
	"ortrun/internal/base/text"
	"ortrun/internal/media/imageio"
	"ortrun/internal/result/geom"
)

// Page is a report. Its parts that are empty are left out.
type Page struct {
	Title     string
	Facts     []string
	Failures  []string // the checks that failed
	Warnings  []string
	Summary   []Table // shown before all else
	Groups    []Group
	Curves    []Curve // the first stands for all classes
	Matrix    *Matrix
	Sides     [2]string // what is taken for right, and what is held against it
	Galleries []Gallery
	Crops     []Crop // likely mistakes in the annotations
	Sheets    []Sheet
	Tables    []Table

	Background imageio.Background // behind the transparent pictures of Sheets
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
	Title   string
	Note    string
	Rows    [][]string
	Scrolls bool // it may be long, and should not push what follows out of sight
}

// Curve is precision at evenly spaced recalls from 0 to 1.
type Curve struct {
	Name      string
	AP        float64
	Precision []float64
	Baseline  *Curve // drawn behind it, or nil
}

//go:embed page.html
var source string

// IsReport tells a page that [Page.WriteFile] wrote.
var IsReport = replace.StartingWith(`<!doctype html>\n(?s:.*)img-src data:; style-src 'unsafe-inline'">\n<title>ortrun `)

// WriteFile writes the page, whole or not at all.
func (p *Page) WriteFile(ctx context.Context, path string) error {
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), p.fillTiles(ctx, path)); err != nil {
		return err
	}
	var decoder imageio.Decoder
	defer decoder.Release()
	layout, err := template.New("page").Funcs(template.FuncMap{
		"text":   text.Printable,
		"points": points,
		"photo":  func(p Picture) template.URL { return p.photo(ctx, &decoder, p.whole(), 640) },
		"crop":   func(c Crop) template.URL { return c.photo(ctx, &decoder, c.View(), 320) },
	}).Parse(source)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		return cmp.Or(layout.Execute(w, p), ctx.Err())
	})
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
