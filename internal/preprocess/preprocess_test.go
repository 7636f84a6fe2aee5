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
		var sums [3]uint32
		if _, err := fmt.Sscan(line, &from.X, &from.Y, &to.X, &to.Y, &sums[0], &sums[1], &sums[2]); err != nil {
			t.Fatal(err)
		}
		for i, filter := range Filters {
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
			Resize: rapid.SampledFrom(Resizes).Draw(t, "resize"), Filter: rapid.SampledFrom(Filters).Draw(t, "filter"),
			Size: image.Pt(side.Draw(t, "w"), side.Draw(t, "h")), Stride: rapid.SampledFrom([]int{0, 8}).Draw(t, "stride"),
			Keep: rapid.SampledFrom([]float64{1, 0.875}).Draw(t, "keep"), Channels: rapid.SampledFrom([]int{3, 1}).Draw(t, "channels"),
			ChannelsLast: rapid.Bool().Draw(t, "last"), BGR: rapid.Bool().Draw(t, "bgr"),
			Scale: rapid.SampledFrom([]float64{255, 1}).Draw(t, "scale"), Std: [3]float64{1, 1, 1},
		}
		if rapid.Bool().Draw(t, "normalise") {
			r.Mean, r.Std = [3]float64{0.485, 0.456, 0.406}, [3]float64{0.229, 0.224, 0.225}
		}
		dtype := rapid.SampledFrom([]tensor.DType{tensor.Float32, tensor.Float16}).Draw(t, "dtype")
		f := NewFiller(r)
		for range 2 {
			img := picture(80, 80).Crop(image.Rect(3, 5, 3+side.Draw(t, "width"), 5+side.Draw(t, "height")))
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

func separateSteps(t failer, r Recipe, img *imageio.Image) (planes []float32) {
	plan := r.Plan(img.Size())
	small := stretched(t, img.Clone(), plan.Content.Size(), r.Filter)
	for c := range r.Channels {
		for i := range plan.Input.X * plan.Input.Y {
			pixel := []byte{padding, padding, padding}
			if p := image.Pt(i%plan.Input.X, i/plan.Input.X); p.In(plan.Content) {
				p = p.Sub(plan.Content.Min)
				pixel = small[3*(p.Y*plan.Content.Dx()+p.X):]
			}
			v := pixel[c]
			if r.Channels == 1 {
				v = grey(pixel[0], pixel[1], pixel[2])
			} else if r.BGR {
				v = pixel[2-c]
			}
			planes = append(planes, (float32(v)/float32(r.Scale)-float32(r.Mean[c]))/float32(r.Std[c]))
		}
	}
	return planes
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
