package draw

import (
	"fmt"
	"image"
	"math"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/gomedium"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"
	"golang.org/x/text/unicode/norm"

	"ortrun/internal/result"
)

// The most letters that are drawn. ImageNet's names run to more than a hundred.
const (
	longestName = 32
	longestText = 160
)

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
	fonts    func() *fontSet // is called only for a letter that face lacks
	height   int             // of a line with its padding
	baseline int             // from the line's top
	padding  int             // on either side
}

func newWriter(c canvas) *writer {
	face, _ := opentype.NewFace(typeface(), &opentype.FaceOptions{Size: c.letters, DPI: 72}) // never fails
	ems := func(n float64) int { return int(math.Round(n * c.letters)) }
	return &writer{canvas: c, face: face, fonts: systemFonts, height: ems(1.35), baseline: ems(1.02), padding: ems(0.33)}
}

// width includes the padding.
func (w *writer) width(text string) int {
	if line := w.shaped(text); line != nil {
		return line.width + 2*w.padding
	}
	return font.MeasureString(w.face, text).Ceil() + 2*w.padding
}

// write sets a line whose padded top-left corner is at.
func (w *writer) write(text string, at image.Point, ink colour) {
	start := at.Add(image.Pt(w.padding, w.baseline))
	if line := w.shaped(text); line != nil {
		moved := *line.ink
		moved.Rect = moved.Rect.Add(start)
		w.stencil(&moved, ink)
		return
	}
	pen := fixed.P(start.X, start.Y)
	for _, r := range text {
		bounds, glyph, _, advance, ok := w.face.Glyph(pen, r)
		if alpha, isAlpha := glyph.(*image.Alpha); ok && isAlpha {
			w.stencil(&image.Alpha{Pix: alpha.Pix, Stride: alpha.Stride, Rect: bounds}, ink)
		}
		pen.X += advance
	}
}

// shaped returns a line that is set in the system's fonts, or nil if the built-in
// font has all its letters.
func (w *writer) shaped(text string) *shapedLine {
	if !strings.ContainsFunc(text, func(r rune) bool { return !w.builtIn(r) }) {
		return nil
	}
	return w.fonts().shape(text, w.letters)
}

// builtIn says whether the built-in font has a character.
func (w *writer) builtIn(r rune) bool {
	if r >= ' ' && r <= '~' {
		return true
	}
	_, ok := w.face.GlyphAdvance(r)
	return ok && unicode.IsGraphic(r)
}

// canDraw says whether any font has a character. The joiners have no shape, but
// they change how Persian and Indic letters connect.
func (w *writer) canDraw(r rune) bool {
	return w.builtIn(r) || (unicode.IsGraphic(r) || unicode.Is(unicode.Join_Control, r)) && w.fonts().has(r)
}

// missingLetter stands for a letter that no font has.
const missingLetter = "□"

// spell returns text on one line, in characters that some font has. An accent or
// a symbol that every font lacks is left out.
func (w *writer) spell(text string) string {
	var kept strings.Builder
	for _, r := range norm.NFC.String(shorten(text, 2*longestText)) {
		switch {
		case unicode.IsSpace(r):
			kept.WriteByte(' ')
		case w.canDraw(r):
			kept.WriteRune(r)
		case w.builtIn(withoutAccent(r)):
			kept.WriteRune(withoutAccent(r))
		case unicode.IsLetter(r):
			kept.WriteString(missingLetter)
		}
	}
	return shorten(strings.Join(strings.Fields(kept.String()), " "), longestText)
}

func withoutAccent(r rune) rune { return []rune(norm.NFKD.String(string(r)))[0] }

// name spells a label. If no font has its script, the class's number takes its place.
func (w *writer) name(l result.Label) string {
	name := w.spell(l.Name)
	if name == "" || strings.Contains(name, missingLetter) {
		return fmt.Sprint("class ", l.Class)
	}
	return shorten(name, longestName)
}

// fit shortens text until it fits in room after prefix. It returns "" if too
// little of the text would be left.
func (w *writer) fit(prefix, text string, room int) string {
	const shortest = 3
	for n := max(utf8.RuneCountInString(text), shortest); n >= shortest; n -= 1 + n/longestName {
		if line := prefix + shorten(text, n); w.width(line) <= room {
			return line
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
