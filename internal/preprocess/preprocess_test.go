package preprocess

import (
	"fmt"
	"hash/crc32"
	"image"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/media/imageio"
	"ortrun/internal/result/geom"
	"ortrun/internal/tensor"
)

// picture returns the same noise as testdata/resized.py.
func picture(width, height int) *imageio.Image {
	img := imageio.New(width, height)
	for i := range img.Pix[:3*width*height] {
		img.Pix[i] = uint8(uint32(i) * uint32(i) * 2654435761 >> 24)
	}
	return img
}

func yolo() Recipe {
	return Recipe{Resize: Letterbox, Filter: Linear, Size: image.Pt(640, 640), Keep: 1, Channels: 3, Scale: 255, Std: [3]float64{1, 1, 1}}
}

type failer interface{ Fatal(...any) }

func filled(t failer, f *Filler, img *imageio.Image, dtype tensor.DType) *tensor.Tensor {
	plan := f.recipe.Plan(img.Size())
	dst, err := tensor.New(dtype, f.recipe.Shape(plan.Input)...)
	if err == nil {
		err = f.Fill(dst, img, plan)
	}
	if err != nil {
		t.Fatal(err)
	}
	return dst
}

// stretched returns img's bytes after a resize and nothing else.
func stretched(t failer, img *imageio.Image, size image.Point, filter Filter) []byte {
	r := yolo()
	r.Resize, r.Size, r.Filter, r.Scale, r.ChannelsLast = Stretch, size, filter, 1, true
	data, _ := filled(t, NewFiller(r), img, tensor.Uint8).Bytes()
	return data
}

// TestPortableLoops repeats the tests of pixels without vector instructions.
func TestPortableLoops(t *testing.T) {
	defer func(was bool) { vector = was }(vector)
	vector = false
	t.Run("resizes", TestResizesEqualOpenCVAndPillow)
	t.Run("fill", TestFillEqualsSeparateSteps)
}

func TestResizesEqualOpenCVAndPillow(t *testing.T) {
	table, err := os.ReadFile("testdata/resized.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(table)) {
		var from, to image.Point
		var sums [5]uint32
		if _, err := fmt.Sscan(line, &from.X, &from.Y, &to.X, &to.Y, &sums[0], &sums[1], &sums[2], &sums[3], &sums[4]); err != nil {
			t.Fatal(err)
		}
		for i, filter := range eightBitFilters {
			if crc32.ChecksumIEEE(stretched(t, picture(from.X, from.Y), to, filter)) != sums[i] {
				t.Errorf("%s from %v to %v differs from Python's", filter, from, to)
			}
		}
	}
}

func TestPlan(t *testing.T) {
	for _, c := range []struct {
		resize             Resize
		stride             int
		size, photo, input image.Point
		content            image.Rectangle
	}{
		{Letterbox, 0, image.Pt(640, 640), image.Pt(1280, 721), image.Pt(640, 640), image.Rect(0, 140, 640, 500)}, // half to even
		{Letterbox, 0, image.Pt(640, 640), image.Pt(1280, 723), image.Pt(640, 640), image.Rect(0, 139, 640, 501)},
		{Letterbox, 0, image.Pt(640, 640), image.Pt(640, 427), image.Pt(640, 640), image.Rect(0, 106, 640, 533)}, // the odd row is below
		{Letterbox, 32, image.Pt(640, 640), image.Pt(1920, 1080), image.Pt(640, 384), image.Rect(0, 12, 640, 372)},
		{Letterbox, 32, image.Pt(640, 640), image.Pt(810, 1080), image.Pt(480, 640), image.Rect(0, 0, 480, 640)},
		{Letterbox, 32, image.Pt(640, 640), image.Pt(5000, 1), image.Pt(640, 32), image.Rect(0, 15, 640, 16)},
		{TopLeft, 0, image.Pt(416, 416), image.Pt(562, 300), image.Pt(416, 416), image.Rect(0, 0, 415, 222)}, // truncated, as YOLOX does
		{Crop, 0, image.Pt(224, 224), image.Pt(640, 480), image.Pt(224, 224), image.Rect(-37, 0, 261, 224)},
		{Fit, 0, image.Pt(1333, 800), image.Pt(640, 480), image.Pt(1066, 800), image.Rect(0, 0, 1066, 800)},
		{Fit, 0, image.Pt(1333, 800), image.Pt(300, 1000), image.Pt(400, 1333), image.Rect(0, 0, 400, 1333)},
		{Fit, 32, image.Pt(640, 640), image.Pt(640, 427), image.Pt(640, 448), image.Rect(0, 0, 640, 427)},
		{ShortSide, 32, image.Pt(736, 2000), image.Pt(640, 427), image.Pt(1088, 736), image.Rect(0, 0, 1088, 736)},
		{ShortSide, 32, image.Pt(736, 2000), image.Pt(1000, 784), image.Pt(992, 768), image.Rect(0, 0, 992, 768)}, // half to even
		{ShortSide, 32, image.Pt(736, 2000), image.Pt(4000, 10), image.Pt(1984, 32), image.Rect(0, 0, 1984, 32)},
		{Closest, 14, image.Pt(518, 518), image.Pt(640, 427), image.Pt(518, 350), image.Rect(0, 0, 518, 350)},
		{Height, 1, image.Pt(320, 48), image.Pt(100, 35), image.Pt(320, 48), image.Rect(0, 0, 138, 48)},
		{Height, 1, image.Pt(320, 48), image.Pt(1000, 35), image.Pt(1371, 48), image.Rect(0, 0, 1371, 48)},
		{Height, 0, image.Pt(320, 48), image.Pt(1000, 35), image.Pt(320, 48), image.Rect(0, 0, 320, 48)},
		{Native, 8, image.Pt(1, 1), image.Pt(100, 35), image.Pt(104, 40), image.Rect(0, 0, 100, 35)},
		{Border, 0, image.Pt(224, 224), image.Pt(640, 427), image.Pt(224, 224), image.Rect(0, 37, 224, 186)},
	} {
		r := Recipe{Resize: c.resize, Size: c.size, Stride: c.stride, Keep: 1}
		if got := r.Plan(c.photo); got.Input != c.input || got.Content != c.content {
			t.Errorf("%s of %v: input %v with content %v, want %v with %v", c.resize, c.photo, got.Input, got.Content, c.input, c.content)
		}
	}
}

// The fused pass must equal resizing, pasting, reordering and scaling one after
// another, whatever its buffers held before.
func TestFillEqualsSeparateSteps(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		side := rapid.IntRange(1, 70)
		r := Recipe{
			Resize: rapid.SampledFrom(Resizes).Draw(t, "resize"), Filter: rapid.SampledFrom(eightBitFilters).Draw(t, "filter"),
			Size: image.Pt(side.Draw(t, "w"), side.Draw(t, "h")), Stride: rapid.SampledFrom([]int{0, 8}).Draw(t, "stride"),
			Keep: rapid.SampledFrom([]float64{1, 0.875, 1.15}).Draw(t, "keep"), Channels: rapid.SampledFrom([]int{3, 1, 2, 7}).Draw(t, "channels"),
			ChannelsLast: rapid.Bool().Draw(t, "last"), BGR: rapid.Bool().Draw(t, "bgr"),
			Scale: rapid.SampledFrom([]float64{255, 1}).Draw(t, "scale"), Std: [3]float64{1, 1, 1},
			Pad:       rapid.SampledFrom([]Padding{"", "7", PadGrey, PadBlack, PadMean, PadZero, PadEdge}).Draw(t, "pad"),
			RoundDown: rapid.Bool().Draw(t, "round down"),
		}
		if rapid.Bool().Draw(t, "resize to another size") {
			r.ResizeTo = image.Pt(side.Draw(t, "to w"), side.Draw(t, "to h"))
		}
		if rapid.Bool().Draw(t, "normalise") {
			r.Mean, r.Std = [3]float64{0.485, 0.456, 0.406}, [3]float64{0.229, 0.224, 0.225}
		}
		dtype := rapid.SampledFrom([]tensor.DType{tensor.Float32, tensor.Float16}).Draw(t, "dtype")
		f := NewFiller(r)
		for range 2 {
			img := picture(80, 80).Crop(image.Rect(3, 5, 3+side.Draw(t, "width"), 5+side.Draw(t, "height")))
			for band := range r.Channels {
				pix := picture(80, 80).Pix[band:]
				img.Bands = append(img.Bands, &image.Gray{Pix: pix, Stride: 90, Rect: img.Bounds()})
			}
			got := filled(t, f, img, dtype)
			if r.ChannelsLast {
				got, _ = got.Permute(2, 0, 1)
			}
			want, _ := tensor.From(separateSteps(t, r, img), got.Shape()...)
			gotBytes, _ := got.Contiguous().Bytes()
			wantBytes, _ := want.Cast(dtype).Bytes()
			if string(gotBytes) != string(wantBytes) {
				t.Fatalf("the tensors differ for a photo of %v", img.Size())
			}
		}
	})
}

// channelOf returns one channel of the input as a grey picture of the photo's size.
func channelOf(r Recipe, img *imageio.Image, c int) *imageio.Image {
	plane := imageio.New(img.Width, img.Height)
	for i := range plane.Pix {
		x, y := i/3%img.Width, i/3/img.Width
		switch pixel := img.Row(y)[3*x:]; {
		case r.TakesBands():
			plane.Pix[i] = img.Bands[c].GrayAt(x, y).Y
		case r.Channels == 1:
			plane.Pix[i] = luma(pixel[0], pixel[1], pixel[2])
		case r.BGR:
			plane.Pix[i] = pixel[2-c]
		default:
			plane.Pix[i] = pixel[c]
		}
	}
	return plane
}

func separateSteps(t failer, r Recipe, img *imageio.Image) (planes []float32) {
	plan := r.Plan(img.Size())
	content := plan.Content
	for c := range r.Channels {
		small := stretched(t, channelOf(r, img, c), content.Size(), r.Filter)
		if r.TakesBands() {
			c = 0
		}
		level := map[Padding]uint8{"7": 7, PadGrey: 114, PadMean: uint8(math.RoundToEven(r.Mean[c] * r.Scale))}[r.Padding()]
		for i := range plan.Input.X * plan.Input.Y {
			p := image.Pt(i%plan.Input.X, i/plan.Input.X)
			v := level
			if p.In(content) || r.Padding() == PadEdge {
				x, y := min(max(p.X-content.Min.X, 0), content.Dx()-1), min(max(p.Y-content.Min.Y, 0), content.Dy()-1)
				v = small[3*(y*content.Dx()+x)]
			}
			value := (float32(v)/float32(r.Scale) - float32(r.Mean[c])) / float32(r.Std[c])
			if !p.In(content) && r.Padding() == PadZero {
				value = 0
			}
			planes = append(planes, value)
		}
	}
	return planes
}

func TestBandsAreCounted(t *testing.T) {
	r := yolo()
	r.Channels = 10
	img := picture(4, 4)
	dst, _ := tensor.New(tensor.Float32, r.Shape(r.Size)...)
	if err := NewFiller(r).Fill(dst, img, r.Plan(img.Size())); err == nil || !strings.Contains(err.Error(), "takes 10 bands") {
		t.Errorf("an RGB picture gave %v", err)
	}
}

func TestMaskCoversThePhoto(t *testing.T) {
	r := Recipe{Resize: TopLeft, Size: image.Pt(8, 8)}
	for pad, want := range map[Padding][]int64{PadZero: {1, 1, 0, 0}, PadGrey: {1, 1, 1, 1}} {
		r.Pad = pad
		mask, _ := tensor.New(tensor.Int64, 2, 2)
		err := r.FillMask(mask, r.Plan(image.Pt(20, 10)))
		if got, _ := tensor.Data[int64](mask); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: the mask is %v, %v; want %v", pad, got, err, want)
		}
	}
}

func TestOnlyTheNamedRowsAreRead(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		r := yolo()
		r.Resize, r.Filter = rapid.SampledFrom(Resizes).Draw(t, "resize"), rapid.SampledFrom(Filters).Draw(t, "filter")
		r.Size, r.Keep = image.Pt(rapid.IntRange(1, 40).Draw(t, "columns"), rapid.IntRange(1, 40).Draw(t, "rows")), 0.9
		img := picture(rapid.IntRange(1, 200).Draw(t, "width"), rapid.IntRange(1, 400).Draw(t, "height"))
		want := filled(t, NewFiller(r), img, tensor.Float32)
		for y, read := range r.Rows(img.Size()) {
			if !read {
				clear(img.Row(y))
			}
		}
		a, _ := tensor.Data[float32](want)
		b, _ := tensor.Data[float32](filled(t, NewFiller(r), img, tensor.Float32))
		if len(a) == 0 || !slices.Equal(a, b) {
			t.Fatal("a row that was not named changed the tensor")
		}
	})
}

func TestContentMapsBackToThePhoto(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		r := yolo()
		r.Resize = rapid.SampledFrom(Resizes).Draw(t, "resize")
		photo := image.Pt(rapid.IntRange(1, 9000).Draw(t, "w"), rapid.IntRange(1, 9000).Draw(t, "h"))
		plan := r.Plan(photo)
		corner, gain := plan.Point(geom.Point{X: float64(plan.Content.Max.X), Y: float64(plan.Content.Max.Y)}), plan.Gain()
		if plan.Content.Intersect(image.Rectangle{Max: plan.Input}).Empty() {
			t.Fatalf("the photo lies outside the input: %+v", plan)
		}
		if math.Abs(corner.X-float64(photo.X))*gain.X > 1.001 || math.Abs(corner.Y-float64(photo.Y))*gain.Y > 1.001 {
			t.Fatalf("the far corner maps to %v", corner)
		}
	})
}

func BenchmarkFill(b *testing.B) {
	for _, size := range []image.Point{{640, 480}, {500, 375}, {4048, 3036}} {
		b.Run(size.String(), func(b *testing.B) {
			f, img := NewFiller(yolo()), picture(size.X, size.Y)
			dst, plan := filled(b, f, img, tensor.Float32), f.recipe.Plan(size)
			b.ReportAllocs()
			for b.Loop() {
				if err := f.Fill(dst, img, plan); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
