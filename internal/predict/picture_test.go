package predict

import (
	"context"
	"image"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/media/imageio"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/result"
)

func TestEveryTaskSaysHowItIsTiled(t *testing.T) {
	for _, task := range result.Tasks {
		if _, ok := tilers[task]; !ok {
			t.Errorf("%s is not in the table of tilers", task)
		}
	}
}

func predictOne(t rapid.TB, p *Predictor, img *imageio.Image) *result.Record {
	t.Helper()
	rec, err := p.Predict(context.Background(), Request{Image: img})
	if err != nil {
		t.Fatal(err)
	}
	return rec
}

func noise(width, height int) *imageio.Image {
	img := imageio.New(width, height)
	_, _ = rand.NewChaCha8([32]byte{}).Read(img.Pix) // never fails
	return img
}

// doubler is a model that repeats each pixel twice in each direction. It then blurs
// them with zeros as padding, so that it is wrong along its input's edges, as real
// models are. A side may be a name, which makes it dynamic.
func doubler(t *testing.T, side, twice any) string {
	return onnxtest.New().Input("x", onnx.Float32, 1, 3, side, side).Output("y", onnx.Float32, 1, 3, twice, twice).
		Const("scales", []float32{1, 1, 2, 2}).Node("Resize", "x _ scales", "large").
		Const("box", slices.Repeat([]float32{1.0 / 9}, 27), 3, 1, 3, 3).
		Node("Conv", "large box", "y", "group", 3, "pads", []int{1, 1, 1, 1}).Save(t)
}

func largestGap(a, b []uint8) (gap int) {
	for i := range a {
		gap = max(gap, int(a[i])-int(b[i]), int(b[i])-int(a[i]))
	}
	return gap
}

func TestTilesOfAPictureLeaveNoSeam(t *testing.T) {
	flags := family.Overrides{Task: result.Image, Stride: 1}
	dynamic := doubler(t, "side", "twice")
	whole := open(t, dynamic, flags, Options{})
	tiled := map[string]*Predictor{
		"--tile":        open(t, dynamic, flags, Options{Tile: 32, Overlap: 0.2}),
		"a fixed input": open(t, doubler(t, 32, 64), flags, Options{}),
	}
	testenv.Check(t, func(t *rapid.T) {
		img := noise(rapid.IntRange(32, 120).Draw(t, "width"), rapid.IntRange(32, 120).Draw(t, "height"))
		want := predictOne(t, whole, img).Output
		for name, p := range tiled {
			got := predictOne(t, p, img).Output
			if got.Width != 2*img.Width || got.Height != 2*img.Height || largestGap(got.Pix, want.Pix) > 1 {
				t.Fatalf("with %s, the picture of %dx%d differs from that of one run", name, got.Width, got.Height)
			}
		}
	})
}

func TestAPhotoSmallerThanATileIsNotStretched(t *testing.T) {
	flags, img := family.Overrides{Task: result.Image, Stride: 1}, noise(20, 9)
	got := predictOne(t, open(t, doubler(t, 32, 64), flags, Options{}), img).Output
	want := predictOne(t, open(t, doubler(t, "side", "twice"), flags, Options{}), img).Output
	if inner := 3 * 39; got.Width != 40 || got.Height != 18 || largestGap(got.Pix[:inner], want.Pix[:inner]) > 1 {
		t.Errorf("the picture of %dx%d differs from that of a dynamic model", got.Width, got.Height)
	}
}

// An export of a transformer, such as Swin2SR, does not state its output's size.
func TestAnEnlargerWithAnUnstatedOutputSizeSeesEveryPixel(t *testing.T) {
	model := onnxtest.New().Input("x", onnx.Float32, 1, 3, 8, 8).Output("y", onnx.Float32, 1, 3, "height", "width").
		Const("one", []float32{1}, 1, 1).Const("last", []int64{4}).
		Node("Unsqueeze", "x last", "columns").Node("MatMul", "columns one", "same").Node("Squeeze", "same last", "z").
		Node("Concat", "z z z z", "copies", "axis", 1).Node("DepthToSpace", "copies", "y", "blocksize", 2).Save(t)
	img := noise(30, 20)
	got := predictOne(t, open(t, model, family.Overrides{Task: result.Image}, Options{}), img).Output
	for y := range img.Height {
		for x := range img.Width {
			if largestGap(img.Row(y)[3*x:][:3], got.Pix[3*(2*y*got.Width+2*x):]) > 1 {
				t.Fatalf("pixel %v was not kept", image.Pt(x, y))
			}
		}
	}
}

func TestTilesOfAClassMapJoinUp(t *testing.T) {
	// Each pixel's class is its strongest colour.
	model := onnxtest.New().Input("x", onnx.Float32, 1, 3, 32, 32).Node("Identity", "x", "y").Output("y", onnx.Float32, 1, 3, 32, 32).Save(t)
	img := noise(100, 70)
	rec := predictOne(t, open(t, model, family.Overrides{Task: result.Semantic, Scale: 1}, Options{Tile: 32, Overlap: 0.2}), img)
	for i, class := range rec.ClassMap.Classes {
		if pixel := img.Pix[3*i:][:3]; pixel[class] != slices.Max(pixel) {
			t.Fatalf("pixel %v is %v, and has class %d", image.Pt(i%100, i/100), pixel, class)
		}
	}
	if len(rec.Areas) != 3 || rec.Areas[0].Pixels+rec.Areas[1].Pixels+rec.Areas[2].Pixels != 7000 {
		t.Errorf("the areas are %v", rec.Areas)
	}
}

// The model takes and gives only the brightness, and 224 pixels a side.
func TestSuperResolutionKeepsThePhotosColours(t *testing.T) {
	img := readPhoto(t, testenv.Root("testdata", "photos", "coffee.jpg")).Crop(image.Rect(100, 100, 400, 250))
	got := predictOne(t, open(t, testenv.Shared(t, "data", "zoo", "super_resolution.onnx"), family.Overrides{}, Options{}), img).Output
	if got.Width != 900 || got.Height != 450 {
		t.Fatalf("the picture is %dx%d", got.Width, got.Height)
	}
	total := 0
	for y := range img.Height {
		for x := range img.Width {
			total += largestGap(img.Row(y)[3*x:][:3], got.Pix[3*((3*y+1)*got.Width+3*x+1):])
		}
	}
	if mean := float64(total) / float64(img.Width*img.Height); mean > 4 {
		t.Errorf("the middle of each block is %.1f levels from its pixel of the photo, on average", mean)
	}
}
