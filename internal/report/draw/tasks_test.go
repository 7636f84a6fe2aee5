package draw

import (
	"fmt"
	"image"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
	"ortrun/internal/result/mask"
)

// halves returns a value for each pixel of r: one in its left half, another in its right.
func halves[T any](r image.Rectangle, left, right T) []T {
	row := slices.Concat(slices.Repeat([]T{left}, r.Dx()/2), slices.Repeat([]T{right}, r.Dx()-r.Dx()/2))
	return slices.Repeat(row, r.Dy())
}

func masked(r image.Rectangle) result.Detection {
	d := detection(float64(r.Min.X), float64(r.Min.Y), float64(r.Max.X), float64(r.Max.Y))
	d.Mask = &result.Mask{Pixels: mask.Pack(&image.Alpha{Pix: halves[uint8](r, 255, 255), Stride: r.Dx(), Rect: r})}
	return d
}

// answerOf returns a record of a task, about the part r of a picture.
func answerOf(task result.Task, r image.Rectangle) *result.Record {
	object := masked(r.Inset(r.Dx() / 4))
	found := []result.Detection{object}
	values := &result.Map{Max: 1, Mean: 0.5, Values: halves[float32](r, 0, 1), Rect: r}
	rec := map[result.Task]result.Record{
		result.Detect: {Detections: found}, result.Segment: {Detections: found},
		result.Pose: {Detections: found}, result.OBB: {Detections: found},
		result.Classify: {Classes: []result.Label{object.Label}},
		result.Semantic: {
			Areas:    []result.Area{{Name: "road", Class: 2, Share: 0.5}, {Name: "__background__", Share: 0.5}},
			ClassMap: &result.ClassMap{Classes: halves[uint16](r, 0, 2), Rect: r},
		},
		result.Depth:     {Map: values},
		result.Matte:     {Map: values},
		result.Image:     {Output: &result.Picture{Width: 2, Height: 1, Pix: []uint8{1, 2, 3, 4, 5, 6}}},
		result.Embed:     {Embedding: []float32{-1, 0, 0, 0, 0, 0, 0, 1}},
		result.Text:      {Text: &result.Reading{Text: "AB 123", Confidence: 0.9}},
		result.Landmarks: {Keypoints: []result.Keypoint{{Point: geom.Point{X: object.Box.X1, Y: object.Box.Y1}, Visible: 1}}},
		result.Values:    {Values: []float32{1, -11.35}},
	}[task]
	rec.Task = task
	return &rec
}

func drawnAnswer(task result.Task) *imageio.Image {
	img := imageio.New(640, 480)
	return Record(img, answerOf(task, img.Bounds()))
}

func TestEveryTaskIsDrawnAloneAndAsASecondAnswer(t *testing.T) {
	box := detection(100, 100, 300, 300)
	plain := drawn(box)
	for _, task := range result.Tasks {
		if _, ok := styles[task]; !ok || slices.Max(drawnAnswer(task).Pix) == 0 {
			t.Errorf("%s is not drawn", task)
		}
		box.Then = answerOf(task, image.Rect(100, 100, 300, 300))
		if slices.Equal(drawn(box).Pix, plain.Pix) {
			t.Errorf("a second model's answer of the task %s is not drawn", task)
		}
	}
}

func TestMapsLieOnTheirPixels(t *testing.T) {
	left, right := image.Pt(300, 240), image.Pt(340, 240)
	classes := drawnAnswer(result.Semantic)
	wantPixels(t, classes, 0, left)
	wantPixels(t, classes, 0x0d623f, right)                // half of the class's colour
	wantPixels(t, classes, palette[2], image.Pt(320, 240)) // its border

	depth := drawnAnswer(result.Depth)
	wantPixels(t, depth, heat()[0], left)
	wantPixels(t, depth, heat()[255], right)

	matte := drawnAnswer(result.Matte)
	wantPixels(t, matte, 0xf4f4f4, image.Pt(0, 0))
	wantPixels(t, matte, 0, right)

	embedding := drawnAnswer(result.Embed)
	wantPixels(t, embedding, palette[0], image.Pt(10, 470))
	wantPixels(t, embedding, palette[1], image.Pt(630, 470))

	wantPixels(t, drawnAnswer(result.Image), 0x040506, image.Pt(1, 0))
}

func TestAReadingGoesBelowItsLine(t *testing.T) {
	line := imageio.New(200, 36)
	img := Record(line, answerOf(result.Text, line.Bounds()))
	if below := len(line.Pix); img.Width != 200 || slices.Max(img.Pix[:below]) != 0 || slices.Max(img.Pix[below:]) != 255 {
		t.Error("the text is not in a strip of its own")
	}
}

// A second model's crop may reach beyond the picture, which may be tiny.
func TestAnyAnswerStaysOnItsPicture(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		task := rapid.SampledFrom(result.Tasks).Draw(t, "task")
		corner, side := rapid.IntRange(-40, 120), rapid.IntRange(1, 100)
		part := image.Rect(0, 0, side.Draw(t, "w"), side.Draw(t, "h")).Add(image.Pt(corner.Draw(t, "x"), corner.Draw(t, "y")))
		box := masked(part)
		box.Then = answerOf(task, part)

		whole := imageio.New(120, 120)
		crop := whole.Crop(image.Rect(0, 0, side.Draw(t, "width"), side.Draw(t, "height")).Add(image.Pt(10, 10)))
		Record(crop, answerOf(task, crop.Bounds()))
		Record(crop, &result.Record{Detections: []result.Detection{box}})
		for y := range crop.Height {
			clear(crop.Row(y))
		}
		if slices.Max(whole.Pix) != 0 {
			t.Fatal("drew outside the picture")
		}
	})
}

func TestEachMaskHasItsOwnColour(t *testing.T) {
	first, second := masked(image.Rect(100, 100, 200, 200)), masked(image.Rect(300, 100, 400, 200))
	if img := drawn(first, second); img.At(150, 170) == img.At(350, 170) {
		t.Error("two masks of one class have the same colour")
	}
	first.TrackID, second.TrackID = 4, 9
	if drawn(first, second).At(350, 170) != drawn(second).At(350, 170) {
		t.Error("a tracked mask changes its colour when another leaves")
	}
}

func TestTagsSayTheSecondAnswer(t *testing.T) {
	w := newWriter(newCanvas(imageio.New(640, 480)))
	for task, want := range map[result.Task]string{
		result.Text:      "AB 123",
		result.Classify:  "cat: cat 0.90",
		result.Semantic:  "cat: road 50%",
		result.Depth:     "cat: depth 0.5",
		result.Landmarks: "cat 0.90",
		result.Values:    "cat: 1 -11.35",
	} {
		d := detection(100, 100, 300, 300)
		d.Then = answerOf(task, image.Rect(100, 100, 300, 300))
		if got := w.wordings(&d)[0]; got != want {
			t.Errorf("%s: the tag is %q, want %q", task, got, want)
		}
	}
}

func TestOccupancyCountsCoveredPixels(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		x, y := rapid.IntRange(0, 200), rapid.IntRange(0, 8)
		rectangles := rapid.Custom(func(t *rapid.T) image.Rectangle {
			return image.Rect(x.Draw(t, "x1"), y.Draw(t, "y1"), x.Draw(t, "x2"), y.Draw(t, "y2"))
		})
		tags, place := rapid.SliceOfN(rectangles, 0, 5).Draw(t, "tags"), rectangles.Draw(t, "place")
		taken := newOccupancy(image.Pt(200, 8))
		for _, tag := range tags {
			taken.add(tag)
		}
		want := 0
		for i := range 200 * 8 {
			if p := image.Pt(i%200, i/200); p.In(place) && slices.ContainsFunc(tags, p.In) {
				want++
			}
		}
		if got := taken.count(place); got != want {
			t.Fatalf("%d pixels are covered, want %d", got, want)
		}
	})
}

// Ten times the tags should take about ten times as long.
func BenchmarkTags(b *testing.B) {
	for _, n := range []int{300, 3000, 30000} {
		random := rand.New(rand.NewPCG(1, 2))
		rec := &result.Record{}
		for range n {
			x, y := 1900*random.Float64(), 1060*random.Float64()
			rec.Detections = append(rec.Detections, detection(x, y, x+20, y+20))
		}
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			img := imageio.New(1920, 1080)
			for b.Loop() {
				Record(img, rec)
			}
		})
	}
}
