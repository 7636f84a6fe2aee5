package draw

import (
	"slices"
	"testing"

	"github.com/go-text/typesetting/shaping"

	"ortrun/internal/base/testenv"
	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
)

func TestTheBuiltInFontNeedsNoOthers(t *testing.T) {
	w := newWriter(newCanvas(imageio.New(640, 480)))
	w.fonts = func() *fontSet {
		t.Fatal("the system's fonts were searched")
		return nil
	}
	d := detection(100, 100, 300, 200)
	d.Name = "Größe кошка γάτα"
	w.tags(&result.Record{Detections: []result.Detection{d}})
}

func TestScriptsFromTheSystemsFonts(t *testing.T) {
	fonts := newFontSet()
	if err := fonts.faces.UseSystemFonts(t.TempDir()); err != nil || !fonts.has('ق') || !fonts.has('א') {
		testenv.Lacks(t, "a font with Arabic and Hebrew, such as DejaVu Sans")
	}
	w := newWriter(newCanvas(imageio.New(640, 480)))
	w.fonts = func() *fontSet { return fonts }

	const cat = "قطة"
	if got := w.name(result.Label{Name: cat}); got != cat {
		t.Errorf("%q is written %q", cat, got)
	}
	if slices.Max(w.shaped(cat).ink.Pix) < 200 {
		t.Error("the word has no ink")
	}
	glyphs := func(text string) (all []shaping.Glyph) {
		for _, run := range fonts.runs([]rune(text), 20) {
			all = append(all, run.Glyphs...)
		}
		return all
	}
	if glyphs(cat)[2].GlyphID == glyphs("ق")[0].GlyphID {
		t.Error("the word's first letter has the form that it has alone")
	}
	for text, want := range map[string][]int{
		"אב 12 גד": {7, 6, 5, 3, 4, 2, 1, 0},
		"ab גד":    {0, 1, 2, 4, 3},
	} {
		var order []int
		for _, glyph := range glyphs(text) {
			order = append(order, glyph.TextIndex())
		}
		if !slices.Equal(order, want) {
			t.Errorf("from left to right, %q has the characters %v, want %v", text, order, want)
		}
	}
}
