package blur

import (
	"image"
	"math/rand/v2"
	"slices"
	"testing"

	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
	"ortrun/internal/result/mask"
)

func noise() *imageio.Image {
	img := imageio.New(100, 100)
	_, _ = rand.NewChaCha8([32]byte{}).Read(img.Pix)
	return img
}

func square(corner, side float64) geom.Box {
	return geom.Box{X1: corner, Y1: corner, X2: corner + side, Y2: corner + side}
}

// changed returns the bounds of the pixels that differ.
func changed(a, b *imageio.Image) (bounds image.Rectangle) {
	for y := range a.Height {
		for x := range a.Width {
			if a.At(x, y) != b.At(x, y) {
				bounds = bounds.Union(image.Rect(x, y, x+1, y+1))
			}
		}
	}
	return bounds
}

// A face's features are about a tenth of its side, however large it is.
func TestFeaturesVanishAtAnySize(t *testing.T) {
	for _, side := range []int{20, 60, 600} {
		img := imageio.New(2*side, 2*side)
		for i := range img.Pix {
			x, y := i/3%img.Width, i/3/img.Width
			img.Pix[i] = uint8(255 * ((10*x/side + 10*y/side) % 2))
		}
		box := square(float64(side/2), float64(side))
		Hide(img, []result.Detection{{Box: box}})
		low, high := uint8(255), uint8(0)
		face := img.Crop(box.Pixels())
		for y := range face.Height {
			for _, level := range face.Row(y) {
				low, high = min(low, level), max(high, level)
			}
		}
		if high-low > 32 {
			t.Errorf("at %d pixels, a black and white pattern still reaches from %d to %d", side, low, high)
		}
	}
}

func TestOnlyTheBoxAndItsMarginChange(t *testing.T) {
	for box, want := range map[geom.Box]image.Rectangle{
		square(30, 40):  image.Rect(24, 24, 76, 76),
		square(50, 2):   image.Rect(47, 47, 55, 55),
		square(-10, 30): image.Rect(0, 0, 25, 25),
		square(200, 30): {},
	} {
		img := noise()
		Hide(img, []result.Detection{{Box: box}})
		if got := changed(img, noise()); got != want {
			t.Errorf("%v changes %v, want %v", box, got, want)
		}
	}
}

func TestAMaskIsHiddenAndNotItsBox(t *testing.T) {
	triangle := image.NewAlpha(image.Rect(20, 20, 80, 80))
	for y := 20; y < 80; y++ {
		for x := 20; x <= y; x++ {
			triangle.Pix[triangle.PixOffset(x, y)] = 255
		}
	}
	img, before := noise(), noise()
	Hide(img, []result.Detection{{Box: square(20, 60), Mask: &result.Mask{Pixels: mask.Pack(triangle)}}})
	if got := changed(img, before); got != image.Rect(16, 16, 84, 84) {
		t.Errorf("the change reaches over %v", got)
	}
	if img.At(70, 30) != before.At(70, 30) || img.At(30, 70) == before.At(30, 70) || img.At(52, 50) == before.At(52, 50) {
		t.Error("want the triangle and its margin hidden, and the rest of its box as it was")
	}
}

func TestWhatASecondDetectorFindsTakesTheBoxsPlace(t *testing.T) {
	plate := result.Detection{Box: square(40, 10)}
	car := result.Detection{Box: square(0, 90), Then: &result.Record{Task: result.Detect, Detections: []result.Detection{plate}}}
	face := result.Detection{Box: square(5, 5), Then: &result.Record{Task: result.Embed}}
	got := Targets(&result.Record{Detections: []result.Detection{car, face}})
	if len(got) != 2 || got[0].Box != plate.Box || got[1].Box != face.Box {
		t.Errorf("the targets are %v", got)
	}
}

func TestAMissedObjectStaysCovered(t *testing.T) {
	var memory Memory
	at := func(frame int) geom.Box { return square(float64(4*frame), 30) }
	const lastSeen = 4
	for frame := 0; frame <= lastSeen; frame++ {
		if cover := memory.Cover([]result.Detection{{Box: at(frame), TrackID: min(frame, 1)}}); len(cover) != 1 {
			t.Fatalf("frame %d has %d covers for one object", frame, len(cover))
		}
	}
	for frame := lastSeen + 1; frame <= lastSeen+HoldFrames; frame++ {
		cover := memory.Cover(nil)
		if want := at(lastSeen).Union(at(frame)); len(cover) != 1 || cover[0].Box.IoU(want) < 0.99 {
			t.Fatalf("frame %d is covered by %v, want %v", frame, cover, want)
		}
	}
	if cover := memory.Cover(nil); len(cover) != 0 {
		t.Errorf("the object is never given up: %v", cover)
	}
}

func TestAnObjectIsCoveredBeforeItIsFirstSeen(t *testing.T) {
	const firstSeen, frames = 20, 30
	at := func(frame int) geom.Box { return square(float64(4*frame), 30) }
	written := 0
	v := Video{Write: func(_ *imageio.Image, frame result.Frame, cover []result.Detection) error {
		holds := func(d result.Detection) bool { return d.Box.Overlap(at(frame.Index)) > 0.99*at(frame.Index).Area() }
		isNear, isFar := frame.Index > firstSeen-HoldFrames, frame.Index < firstSeen-HoldFrames
		if frame.Index != written || isNear && !slices.ContainsFunc(cover, holds) || isFar && len(cover) > 0 {
			t.Errorf("frame %d comes as number %d, and is covered by %v", frame.Index, written, cover)
		}
		written++
		return nil
	}}
	for i := range frames {
		rec := &result.Record{Frame: &result.Frame{Index: i}}
		if i >= firstSeen {
			rec.Detections = []result.Detection{{Box: at(i), TrackID: min(i-firstSeen, 1)}}
		}
		if err := v.Add(noise(), rec); err != nil {
			t.Fatal(err)
		}
	}
	if err := v.Flush(); err != nil || written != frames {
		t.Errorf("%d frames were written: %v", written, err)
	}
}
