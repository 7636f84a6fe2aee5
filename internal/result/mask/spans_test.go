package mask

import (
	"image"
	"image/color"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
)

// bitmap may reach beyond any edge of a picture of 6x5.
var bitmap = rapid.Custom(func(t *rapid.T) *image.Alpha {
	at := rapid.IntRange(-2, 8)
	pixels := image.NewAlpha(image.Rect(at.Draw(t, "x"), at.Draw(t, "y"), at.Draw(t, "x"), at.Draw(t, "y")))
	pixels.Pix = rapid.SliceOfN(rapid.SampledFrom([]uint8{0, 255}), len(pixels.Pix), len(pixels.Pix)).Draw(t, "pixels")
	return pixels
})

func TestSpansEqualTheirBitmap(t *testing.T) {
	size := image.Pt(6, 5)
	testenv.Check(t, func(t *rapid.T) {
		a, b := bitmap.Draw(t, "a"), bitmap.Draw(t, "b")
		by := image.Pt(rapid.IntRange(-2, 2).Draw(t, "dx"), rapid.IntRange(-2, 2).Draw(t, "dy"))
		shifted := Pack(b)
		shifted.Shift(by)
		spans := Pack(a).Union(shifted)

		want, area := image.NewAlpha(image.Rect(-4, -4, 10, 10)), 0
		var runs Mask
		for x := -4; x < 10; x++ {
			for y := -4; y < 10; y++ {
				if a.AlphaAt(x, y).A == 0 && b.AlphaAt(x-by.X, y-by.Y).A == 0 {
					continue
				}
				want.SetAlpha(x, y, color.Alpha{A: 255})
				area++
				if image.Pt(x, y).In(image.Rectangle{Max: size}) {
					runs = runs.add(run{uint32(x*size.Y + y), uint32(x*size.Y + y + 1)})
				}
			}
		}
		if !slices.Equal(spans, Pack(want)) || !slices.Equal(spans, Pack(spans.Alpha())) || spans.Area() != area {
			t.Fatalf("got %v, want %v", spans, Pack(want))
		}
		if got := spans.Mask(size); !slices.Equal(got, runs) {
			t.Fatalf("the runs are %v, want %v", got, runs)
		}
	})
}
