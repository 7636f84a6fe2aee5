package draw

import (
	"bytes"
	"cmp"
	"image"
	"io"
	"log"
	"math"
	"path/filepath"
	"slices"
	"sync"
	"unicode"

	"github.com/go-text/typesetting/di"
	"github.com/go-text/typesetting/font"
	"github.com/go-text/typesetting/font/opentype"
	"github.com/go-text/typesetting/fontscan"
	"github.com/go-text/typesetting/language"
	"github.com/go-text/typesetting/shaping"
	"golang.org/x/image/font/gofont/gomedium"
	"golang.org/x/image/math/fixed"
	"golang.org/x/image/vector"
	"golang.org/x/text/unicode/bidi"

	"ortrun/internal/base/cachedir"
)

// This file sets text in the scripts that the built-in font lacks. It joins
// letters, and orders text that runs from right to left. None of it runs until a
// label needs it.

// A fontSet is the built-in font, and any others to fall back on. Its methods may
// be called from many goroutines.
type fontSet struct {
	mu        sync.Mutex
	faces     *fontscan.FontMap
	segmenter shaping.Segmenter
	shaper    shaping.HarfbuzzShaper
	wrapper   shaping.LineWrapper
	known     map[rune]bool
	lines     map[lineKey]*shapedLine // a video repeats its labels on every frame
}

type lineKey struct {
	text string
	size float64
}

// keptLines bounds the memory of the lines that are kept for reuse.
const keptLines = 1024

// shapedLine is a line of text as pixels. It must not be changed.
type shapedLine struct {
	ink   *image.Alpha // its origin is the start of the baseline
	width int
}

// systemFonts finds the installed fonts. The library keeps their index in the cache.
var systemFonts = sync.OnceValue(func() *fontSet {
	set := newFontSet()
	if cache, err := cachedir.Path(); err == nil {
		// With no fonts, or no place for their index, labels fall back to class numbers.
		_ = set.faces.UseSystemFonts(filepath.Join(cache, "fonts"))
	}
	return set
})

func newFontSet() *fontSet {
	const family = "ortrun"
	faces := fontscan.NewFontMap(log.New(io.Discard, "", 0))
	if err := faces.AddFont(bytes.NewReader(gomedium.TTF), family, family); err != nil {
		panic(err) // it is compiled in
	}
	faces.SetQuery(fontscan.Query{Families: []string{family, fontscan.SansSerif}, Aspect: font.Aspect{Weight: font.WeightMedium}})
	return &fontSet{faces: faces, known: map[rune]bool{}, lines: map[lineKey]*shapedLine{}}
}

// has says whether a font has an outline for r. Colour emoji are bitmaps, and have none.
func (s *fontSet) has(r rune) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	drawable, seen := s.known[r]
	if !seen {
		s.faces.SetScript(language.LookupScript(r))
		face := s.faces.ResolveFace(r)
		if glyph, ok := face.NominalGlyph(r); ok {
			_, drawable = face.GlyphDataOutline(glyph)
		}
		s.known[r] = drawable
	}
	return drawable
}

// shape sets a line at a size in pixels.
func (s *fontSet) shape(text string, size float64) *shapedLine {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := lineKey{text, size}
	if s.lines[key] == nil {
		if len(s.lines) >= keptLines {
			clear(s.lines)
		}
		s.lines[key] = rasterise(s.runs([]rune(text), size), size)
	}
	return s.lines[key]
}

// runs returns the glyphs of each stretch of one font and direction, from left to right.
func (s *fontSet) runs(text []rune, size float64) []shaping.Output {
	whole := shaping.Input{Text: text, RunEnd: len(text), Direction: directionOf(text), Size: fixed.Int26_6(size * 64)}
	var runs []shaping.Output
	for _, part := range s.segmenter.Split(whole, s.faces) {
		runs = append(runs, s.shaper.Shape(part))
	}
	const endless = 1 << 24 // pixels; the wrapper is used only to order the runs
	lines, _ := s.wrapper.WrapParagraph(shaping.WrapConfig{Direction: whole.Direction}, endless, text, shaping.NewSliceIterator(runs))
	ordered := slices.Concat(lines...)
	slices.SortStableFunc(ordered, func(a, b shaping.Output) int { return cmp.Compare(a.VisualIndex, b.VisualIndex) })
	return ordered
}

// directionOf returns the direction of a line's first letter. In a line that runs from
// right to left, a number between two words must not swap them.
func directionOf(text []rune) di.Direction {
	first := slices.IndexFunc(text, unicode.IsLetter)
	if first < 0 {
		return di.DirectionLTR
	}
	letter, _ := bidi.LookupRune(text[first])
	if letter.Class() == bidi.R || letter.Class() == bidi.AL {
		return di.DirectionRTL
	}
	return di.DirectionLTR
}

func rasterise(runs []shaping.Output, size float64) *shapedLine {
	var advance fixed.Int26_6
	for _, run := range runs {
		advance += run.Advance
	}
	em := int(math.Ceil(size))
	bounds := image.Rect(-em/2, -3*em/2, advance.Ceil()+em/2, 3*em/4) // marks may reach beyond the line
	path := vector.NewRasterizer(bounds.Dx(), bounds.Dy())
	pen := fixed.P(-bounds.Min.X, -bounds.Min.Y)
	for _, run := range runs {
		for _, glyph := range run.Glyphs {
			if outline, ok := run.Face.GlyphDataOutline(glyph.GlyphID); ok {
				trace(path, outline, pen.Add(fixed.Point26_6{X: glyph.XOffset, Y: -glyph.YOffset}), float32(size)/float32(run.Face.Upem()))
			}
			pen.X += glyph.Advance
		}
	}
	ink := image.NewAlpha(bounds)
	path.Draw(ink, bounds, image.Opaque, image.Point{})
	return &shapedLine{ink: ink, width: advance.Ceil()}
}

// trace adds a glyph's outline to path. In the font's units, y grows upwards.
func trace(path *vector.Rasterizer, outline font.GlyphOutline, origin fixed.Point26_6, scale float32) {
	for _, segment := range outline.Segments {
		var x, y [3]float32
		for i, p := range segment.Args {
			x[i], y[i] = float32(origin.X)/64+p.X*scale, float32(origin.Y)/64-p.Y*scale
		}
		switch segment.Op {
		case opentype.SegmentOpMoveTo:
			path.ClosePath()
			path.MoveTo(x[0], y[0])
		case opentype.SegmentOpLineTo:
			path.LineTo(x[0], y[0])
		case opentype.SegmentOpQuadTo:
			path.QuadTo(x[0], y[0], x[1], y[1])
		case opentype.SegmentOpCubeTo:
			path.CubeTo(x[0], y[0], x[1], y[1], x[2], y[2])
		}
	}
	path.ClosePath()
}
