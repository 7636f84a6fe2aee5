package geom

import (
	"image"
	"math"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
)

func TestIoUCountsPixels(t *testing.T) {
	rect := rapid.Custom(func(t *rapid.T) image.Rectangle {
		n := rapid.IntRange(0, 12)
		return image.Rect(n.Draw(t, "x"), n.Draw(t, "y"), n.Draw(t, "x"), n.Draw(t, "y"))
	})
	box := func(r image.Rectangle) Box {
		return Box{float64(r.Min.X), float64(r.Min.Y), float64(r.Max.X), float64(r.Max.Y)}
	}
	testenv.Check(t, func(t *rapid.T) {
		a, b := rect.Draw(t, "a"), rect.Draw(t, "b")
		both, either := 0.0, 0.0
		for i := range 144 {
			p := image.Pt(i%12, i/12)
			if p.In(a) && p.In(b) {
				both++
			}
			if p.In(a) || p.In(b) {
				either++
			}
		}
		if got, want := box(a).IoU(box(b)), both/max(either, 1); got != want {
			t.Fatalf("IoU %v, want %v", got, want)
		}
	})
}

func TestCornersGiveTheBoxBack(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		side := rapid.Float64Range(1, 500)
		r := Rotated{Point{side.Draw(t, "x"), side.Draw(t, "y")}, side.Draw(t, "w"), side.Draw(t, "h"), rapid.Float64Range(-3, 3).Draw(t, "angle")}
		back := r.Corners().Rotated()
		if off := math.Abs(back.W-r.W) + math.Abs(back.H-r.H) + math.Abs(back.Angle-r.Angle) + math.Abs(back.Centre.X-r.Centre.X); off > 1e-9 {
			t.Fatalf("got %+v", back)
		}
		if turned := (Rotated{r.Centre, r.H, r.W, r.Angle + math.Pi/2}); r.ProbIoU(turned) < 0.995 {
			t.Fatalf("the same box, written otherwise, has an IoU of %v", r.ProbIoU(turned))
		}
	})
}

func TestProbIoU(t *testing.T) {
	// For equal Gaussians d apart along an axis of variance v, the Bhattacharyya distance is d²/8v.
	a, b := Rotated{Point{0, 0}, 12, 4, 0}, Rotated{Point{6, 0}, 12, 4, 0}
	if got, want := a.ProbIoU(b), 1-math.Sqrt(1-math.Exp(-36.0/(8*12))); math.Abs(got-want) > 1e-6 {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := (Rotated{}).ProbIoU(a); math.IsNaN(got) || got > 0.01 {
		t.Errorf("a box with no area has an IoU of %v", got)
	}
}
