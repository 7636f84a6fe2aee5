package crop

import (
	"image"
	"math"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// ruler is a photo in which each pixel's red is its x, and its green its y.
func ruler() *imageio.Image {
	img := imageio.New(256, 256)
	for y := range 256 {
		for x := range 256 {
			copy(img.Row(y)[3*x:], []uint8{uint8(x), uint8(y), 0})
		}
	}
	return img
}

// checkPlace fails unless Restore takes a pixel of the crop to where it came from.
func checkPlace(t *rapid.T, c Crop) {
	x, y := rapid.IntRange(0, c.Image.Width-1).Draw(t, "x"), rapid.IntRange(0, c.Image.Height-1).Draw(t, "y")
	rec := &result.Record{Keypoints: []result.Keypoint{{Point: geom.Point{X: float64(x), Y: float64(y)}}}}
	c.Restore(rec)
	got, pixel := rec.Keypoints[0], c.Image.Row(y)[3*x:]
	if math.Abs(got.X-float64(pixel[0])) > 0.6 || math.Abs(got.Y-float64(pixel[1])) > 0.6 {
		t.Fatalf("the pixel from (%d, %d) was restored to %v", pixel[0], pixel[1], got.Point)
	}
}

func TestAnyBoxGivesPixelsOfThePhoto(t *testing.T) {
	photo := ruler()
	testenv.Check(t, func(t *rapid.T) {
		at := rapid.Float64Range(-50, 300)
		box := geom.Box{X1: at.Draw(t, "x1"), Y1: at.Draw(t, "y1"), X2: at.Draw(t, "x2"), Y2: at.Draw(t, "y2")}
		checkPlace(t, Box(photo, box, rapid.Float64Range(0, 2).Draw(t, "margin")))
	})
}

func TestAMarginIsAddedOnEachSide(t *testing.T) {
	c := Box(ruler(), geom.Box{X1: 100, Y1: 100, X2: 140, Y2: 120}, 0.25)
	if c.Image.Size() != image.Pt(60, 30) || c.offset() != image.Pt(90, 95) {
		t.Errorf("got %v at %v", c.Image.Size(), c.offset())
	}
}

func TestARotatedBoxIsTurnedByTheSmallestAngle(t *testing.T) {
	photo := ruler()
	testenv.Check(t, func(t *rapid.T) {
		angle := rapid.Float64Range(-0.7, 0.7).Draw(t, "angle")
		q := geom.Rotated{Centre: geom.Point{X: 128, Y: 128}, W: 120.5, H: 40.5, Angle: angle}.Corners()
		for range rapid.IntRange(0, 3).Draw(t, "first corner") {
			q = geom.Quad{q[1], q[2], q[3], q[0]}
		}
		if rapid.Bool().Draw(t, "anticlockwise") {
			q[1], q[3] = q[3], q[1]
		}
		c := Rotated(photo, q, 0)
		if c.Image.Size() != image.Pt(120, 40) || c.toPhoto.X.X < 0.7 || c.toPhoto.Y.Y < 0.7 {
			t.Fatalf("got %v by %+v", c.Image.Size(), c.toPhoto)
		}
		checkPlace(t, c)
	})
}

func TestVerticalTextIsReadFromTheTop(t *testing.T) {
	c := LevelLine(geom.Box{X1: 50, Y1: 20, X2: 70, Y2: 120}.Corners()).Turned(1).Crop(ruler(), 0)
	if first := c.Image.Row(0); c.Image.Size() != image.Pt(100, 20) || first[0] != 70 || first[1] != 20 {
		t.Errorf("got %v, from (%d, %d)", c.Image.Size(), first[0], first[1])
	}
}

func TestDegenerateAndHugeBoxesGiveBoundedCrops(t *testing.T) {
	for _, box := range []geom.Box{{}, {X2: 1e30}, {X1: 5, X2: 5, Y2: 90}} {
		size := Rotated(ruler(), box.Corners(), 0).Image.Size()
		if size.X < 1 || size.Y < 1 || size.X*size.Y > maxPixels {
			t.Errorf("%v gave %v", box, size)
		}
	}
}

func TestAFaceIsPutOnTheTemplate(t *testing.T) {
	photo := ruler()
	testenv.Check(t, func(t *rapid.T) {
		sin, cos := math.Sincos(rapid.Float64Range(-math.Pi, math.Pi).Draw(t, "angle"))
		scale := rapid.Float64Range(0.3, 1.4).Draw(t, "scale")
		turn := geom.Affine{Origin: geom.Point{X: 128, Y: 128}, X: geom.Point{X: cos * scale, Y: sin * scale}, Y: geom.Point{X: -sin * scale, Y: cos * scale}}
		var keypoints []result.Keypoint
		for _, p := range faceTemplate {
			keypoints = append(keypoints, result.Keypoint{Point: turn.Apply(minus(p, geom.Point{X: 56, Y: 56}))})
		}
		c, ok := Face(photo, keypoints, image.Pt(112, 112), 0)
		for i, p := range faceTemplate {
			if off := minus(c.toPhoto.Apply(p), keypoints[i].Point); !ok || math.Hypot(off.X, off.Y) > 1e-6 {
				t.Fatalf("keypoint %d is off by %v", i, off)
			}
		}
		checkPlace(t, c)
	})
	if _, ok := Face(photo, make([]result.Keypoint, 5), image.Pt(112, 112), 0); ok {
		t.Error("five keypoints in one place were aligned")
	}
}
