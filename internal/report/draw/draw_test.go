package draw

import (
	"image"
	"image/color"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
	"ortrun/internal/result/mask"
)

func detection(x1, y1, x2, y2 float64) result.Detection {
	return result.Detection{Label: result.Label{Name: "cat", Class: 1, Confidence: 0.9}, Box: geom.Box{X1: x1, Y1: y1, X2: x2, Y2: y2}}
}

// drawn draws on black.
func drawn(detections ...result.Detection) *imageio.Image {
	img := imageio.New(640, 480)
	Record(img, &result.Record{Detections: detections})
	return img
}

func wantPixels(t *testing.T, img *imageio.Image, want colour, points ...image.Point) {
	t.Helper()
	for _, p := range points {
		c := img.At(p.X, p.Y).(color.RGBA)
		if got := colour(c.R)<<16 | colour(c.G)<<8 | colour(c.B); got != want {
			t.Errorf("pixel %v is %06x, want %06x", p, got, want)
		}
	}
}

func TestBoxLiesOnItsCoordinates(t *testing.T) {
	img := drawn(detection(100, 100, 300, 200), detection(400, 300, 900, 900))
	wantPixels(t, img, palette[1], image.Pt(99, 150), image.Pt(100, 150), image.Pt(299, 150), image.Pt(300, 150), image.Pt(250, 200))
	wantPixels(t, img, 0, image.Pt(98, 150), image.Pt(101, 150), image.Pt(298, 150), image.Pt(301, 150), image.Pt(250, 201))
	wantPixels(t, img, palette[1], image.Pt(638, 400), image.Pt(639, 400), image.Pt(500, 479))
}

func TestRotatedBoxIsNotItsHull(t *testing.T) {
	d := detection(100, 100, 301, 301)
	d.Corners = &geom.Quad{{X: 200.5, Y: 100.5}, {X: 300.5, Y: 200.5}, {X: 200.5, Y: 300.5}, {X: 100.5, Y: 200.5}}
	img := drawn(d)
	wantPixels(t, img, palette[1], image.Pt(250, 150), image.Pt(250, 250), image.Pt(150, 250), image.Pt(150, 150))
	wantPixels(t, img, 0, image.Pt(100, 280), image.Pt(200, 200))
}

func TestMaskFromPixelsOrOutline(t *testing.T) {
	pixels := image.NewAlpha(image.Rect(150, 120, 250, 180))
	copy(pixels.Pix, slices.Repeat([]uint8{255}, len(pixels.Pix)))
	fromPixels, fromOutline := detection(100, 100, 300, 200), detection(100, 100, 300, 200)
	fromPixels.Mask = &result.Mask{Pixels: mask.Pack(pixels)}
	fromOutline.Mask = &result.Mask{Outline: []geom.Point{{X: 150, Y: 120}, {X: 249, Y: 120}, {X: 249, Y: 179}, {X: 150, Y: 179}}}

	img := drawn(fromPixels)
	wantPixels(t, img, 0x602e0a, image.Pt(151, 150), image.Pt(248, 178)) // 96/255 of the class's colour
	wantPixels(t, img, 0, image.Pt(148, 150), image.Pt(251, 150), image.Pt(200, 181))
	for _, p := range []image.Point{{150, 150}, {249, 150}, {200, 120}, {200, 179}} {
		if red := img.Row(p.Y)[3*p.X]; red < 180 {
			t.Errorf("no outline at %v: red is %d", p, red)
		}
	}
	if !slices.Equal(img.Pix, drawn(fromOutline).Pix) {
		t.Error("the outline gives another picture than the pixels")
	}
}

func TestOnlyVisibleCOCOKeypointsAreJoined(t *testing.T) {
	at := func(x, y, visible float64) result.Keypoint {
		return result.Keypoint{Point: geom.Point{X: x + 0.5, Y: y + 0.5}, Visible: visible}
	}
	d := detection(50, 50, 400, 400)
	d.Keypoints = make([]result.Keypoint, 17)
	d.Keypoints[5], d.Keypoints[7], d.Keypoints[9] = at(200, 100, 1), at(200, 200, 0.9), at(200, 300, 0.2)
	img := drawn(d)
	wantPixels(t, img, leftSide, image.Pt(200, 100), image.Pt(200, 150))
	wantPixels(t, img, 0, image.Pt(200, 250), image.Pt(200, 300))

	d.Keypoints = d.Keypoints[:16]
	img = drawn(d)
	wantPixels(t, img, classColour(6), image.Pt(200, 100))
	wantPixels(t, img, 0, image.Pt(200, 150))
}

func TestRankingShowsConfidenceAsLength(t *testing.T) {
	bar := func(confidence float64) (length int) {
		img := imageio.New(640, 480)
		Record(img, &result.Record{Classes: []result.Label{{Name: "golden retriever", Confidence: confidence}}})
		for pixel := range slices.Chunk(img.Row(5), 3) {
			if pixel[2] > 128 {
				length++
			}
		}
		return length
	}
	if whole, half := bar(1), bar(0.5); whole < 100 || math.Abs(float64(whole-2*half)) > 4 {
		t.Errorf("the bars are %d and %d long", whole, half)
	}
}

func TestNamesWithNoSystemFonts(t *testing.T) {
	w := newWriter(newCanvas(imageio.New(640, 480)))
	w.fonts = newFontSet
	for name, want := range map[string]string{
		"кошка":                 "кошка",
		"cafe\u0301":            "café",
		"người đi bộ":           "nguoi đi bo",
		"猫":                     "class 7",
		"T恤":                    "class 7",
		"قطة":                   "class 7",
		"🐈":                     "class 7",
		"":                      "class 7",
		"tv 📺\x00\nset":         "tv set",
		strings.Repeat("a", 99): strings.Repeat("a", 31) + "…",
	} {
		if got := w.name(result.Label{Name: name, Class: 7}); got != want {
			t.Errorf("%q is written %q, want %q", name, got, want)
		}
	}
}

func TestTagsAvoidEachOther(t *testing.T) {
	same := slices.Repeat([]result.Detection{detection(100, 100, 400, 300)}, 6)
	same[0].TrackID = 12
	tags := newWriter(newCanvas(imageio.New(640, 480))).layOut(same, objectColours(same))
	if len(tags) != 6 || tags[0].text != "#12 cat 0.90" {
		t.Fatalf("tags %v", tags)
	}
	for i, tag := range tags {
		for _, other := range tags[:i] {
			if tag.place.Overlaps(other.place) {
				t.Errorf("tag %d covers another: %v", i, tags)
			}
		}
	}
}

func TestTagsStayInsideAnyPicture(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		size := image.Pt(rapid.IntRange(32, 5000).Draw(t, "w"), rapid.IntRange(16, 5000).Draw(t, "h"))
		x, y := rapid.Float64Range(0, float64(size.X)), rapid.Float64Range(0, float64(size.Y))
		detections := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) result.Detection {
			d := detection(x.Draw(t, "x1"), y.Draw(t, "y1"), x.Draw(t, "x2"), y.Draw(t, "y2"))
			d.Name = strings.Repeat("name ", rapid.IntRange(1, 9).Draw(t, "words"))
			return d
		}), 1, 8).Draw(t, "detections")
		tags := newWriter(newCanvas(&imageio.Image{Width: size.X, Height: size.Y})).layOut(detections, objectColours(detections))
		if len(tags) != len(detections) {
			t.Fatalf("%d tags for %d detections", len(tags), len(detections))
		}
		for _, tag := range tags {
			if !tag.place.In(image.Rectangle{Max: size}) {
				t.Fatalf("%q lies at %v", tag.text, tag.place)
			}
		}
	})
}

// Drawing on a crop shows whether anything strays beyond a picture's edge.
func TestAnyRecordStaysOnItsPicture(t *testing.T) {
	number := rapid.OneOf(rapid.Float64Range(-20, 120), rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.Inf(-1), 1e30, -1e300}))
	point := rapid.Custom(func(t *rapid.T) geom.Point { return geom.Point{X: number.Draw(t, "x"), Y: number.Draw(t, "y")} })
	testenv.Check(t, func(t *rapid.T) {
		points := rapid.SliceOfN(point, 17, 17).Draw(t, "points")
		d := detection(points[0].X, points[0].Y, points[1].X, points[1].Y)
		d.Label = result.Label{Name: rapid.String().Draw(t, "name"), Class: rapid.Int().Draw(t, "class"), Confidence: points[2].X}
		d.Mask = &result.Mask{Outline: points[:rapid.IntRange(0, 17).Draw(t, "outline")]}
		for _, p := range points {
			d.Keypoints = append(d.Keypoints, result.Keypoint{Point: p, Visible: 1})
		}
		rotated := d
		rotated.Corners = (*geom.Quad)(points[:4])

		whole := imageio.New(120, 120)
		crop := whole.Crop(image.Rect(10, 10, rapid.IntRange(11, 110).Draw(t, "right"), rapid.IntRange(11, 110).Draw(t, "bottom")))
		Record(crop, &result.Record{Detections: []result.Detection{d, rotated}, Classes: []result.Label{d.Label}})
		for y := range crop.Height {
			clear(crop.Row(y))
		}
		if slices.Max(whole.Pix) != 0 {
			t.Fatal("drew outside the picture")
		}
	})
}

func TestConcurrentCallsAgree(t *testing.T) {
	var pictures [4]*imageio.Image
	var group sync.WaitGroup
	for i := range pictures {
		group.Go(func() { pictures[i] = drawn(detection(100, 100, 300, 200)) })
	}
	group.Wait()
	for _, img := range pictures[1:] {
		if !slices.Equal(img.Pix, pictures[0].Pix) {
			t.Error("the pictures differ")
		}
	}
}
