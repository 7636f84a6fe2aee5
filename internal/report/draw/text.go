package draw

import (
	"fmt"
	"image"
	"math"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/gomedium"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"
	"golang.org/x/text/unicode/norm"

	"ortrun/internal/result"
)

const longestName = 32 // letters; ImageNet's names run to more than a hundred

// typeface has Latin, Greek and Cyrillic.
var typeface = sync.OnceValue(func() *opentype.Font {
	parsed, err := opentype.Parse(gomedium.TTF)
	if err != nil {
		panic(err) // it is compiled in
	}
	return parsed
})

// A writer sets lines of text on one canvas. Sizes are in pixels.
type writer struct {
	canvas
	face     font.Face
	height   int // of a line with its padding
	baseline int // from the line's top
	padding  int // on either side
}

func newWriter(c canvas) *writer {
	face, _ := opentype.NewFace(typeface(), &opentype.FaceOptions{Size: c.letters, DPI: 72}) // never fails
	ems := func(n float64) int { return int(math.Round(n * c.letters)) }
	return &writer{canvas: c, face: face, height: ems(1.35), baseline: ems(1.02), padding: ems(0.33)}
}

// width includes the padding.
func (w *writer) width(text string) int {
	return font.MeasureString(w.face, text).Ceil() + 2*w.padding
}

// write sets a line whose padded top-left corner is at.
func (w *writer) write(text string, at image.Point, ink colour) {
	pen := fixed.P(at.X+w.padding, at.Y+w.baseline)
	for _, r := range text {
		bounds, glyph, _, advance, ok := w.face.Glyph(pen, r)
		if alpha, isAlpha := glyph.(*image.Alpha); ok && isAlpha {
			w.stencil(&image.Alpha{Pix: alpha.Pix, Stride: alpha.Stride, Rect: bounds}, ink)
		}
		pen.X += advance
	}
}

// name spells a label with the letters at hand. An accent or symbol that the
// font lacks is left out, and a name in a script that it lacks gives way to the
// class's number.
func (w *writer) name(l result.Label) string {
	number := fmt.Sprint("class ", l.Class)
	var kept []rune
	for _, r := range norm.NFC.String(l.Name) {
		base := []rune(norm.NFKD.String(string(r)))[0]
		switch {
		case unicode.IsSpace(r):
			kept = append(kept, ' ')
		case w.has(r):
			kept = append(kept, r)
		case w.has(base):
			kept = append(kept, base)
		case unicode.IsLetter(r):
			return number
		}
	}
	name := strings.Join(strings.Fields(string(kept)), " ")
	if name == "" {
		return number
	}
	return shorten(name, longestName)
}

func (w *writer) has(r rune) bool {
	_, ok := w.face.GlyphAdvance(r)
	return ok && unicode.IsGraphic(r)
}

// fit shortens name until it fits in room between prefix and suffix, and
// returns "" if too little of it would be left.
func (w *writer) fit(prefix, name, suffix string, room int) string {
	for n := longestName; n >= 3; n-- {
		if text := prefix + shorten(name, n) + suffix; w.width(text) <= room {
			return text
		}
	}
	return ""
}

// shorten cuts s to n letters, of which the last is then an ellipsis.
func shorten(s string, n int) string {
	if letters := []rune(s); len(letters) > n {
		return strings.TrimRight(string(letters[:n-1]), " ,") + "…"
	}
	return s
}
