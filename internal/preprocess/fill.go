package preprocess

import (
	"fmt"
	"image"
	"slices"

	"github.com/x448/float16"

	"ortrun/internal/media/imageio"
	"ortrun/internal/result/geom"
	"ortrun/internal/tensor"
)

// A Filler writes photos into tensors. It reuses its buffers, so each goroutine
// needs its own.
type Filler struct {
	recipe Recipe
	values [3][256]float32 // what each sample becomes, by the tensor's channel
	linear linear
	pillow pillow
	line   []uint8 // one RGB row of the input
}

// NewFiller returns a Filler for one recipe.
func NewFiller(r Recipe) *Filler {
	f := &Filler{recipe: r}
	for c := range f.values {
		for v := range f.values[c] {
			// Dividing in float32 gives NumPy's bits; a reciprocal would not.
			f.values[c][v] = (float32(v)/float32(r.Scale) - float32(r.Mean[c])) / float32(r.Std[c])
		}
	}
	return f
}

// Fill writes every element of dst, a contiguous tensor of [Recipe.Shape], from
// img. t is the recipe's plan for img.
func (f *Filler) Fill(dst *tensor.Tensor, img *imageio.Image, t geom.Transform) error {
	if want := f.recipe.Shape(t.Input); !slices.Equal(dst.Shape(), want) {
		return fmt.Errorf("the input has shape %s, expected %s", tensor.FormatShape(dst.Shape()), tensor.FormatShape(want))
	}
	switch dst.DType() {
	case tensor.Float32:
		return fill(f, dst, img, t, func(v float32) float32 { return v })
	case tensor.Float16:
		return fill(f, dst, img, t, float16.Fromfloat32)
	case tensor.Uint8:
		return fill(f, dst, img, t, func(v float32) uint8 { return uint8(min(max(v+0.5, 0), 255)) })
	}
	return fmt.Errorf("the input is %s, expected float32, float16 or uint8", dst.DType())
}

func fill[T tensor.Element](f *Filler, dst *tensor.Tensor, img *imageio.Image, t geom.Transform, convert func(float32) T) error {
	data, err := tensor.Data[T](dst)
	if err != nil {
		return err
	}
	var values [3][256]T
	for c := range values {
		for v := range values[c] {
			values[c][v] = convert(f.values[c][v])
		}
	}

	visible := t.Content.Intersect(image.Rectangle{Max: t.Input})
	resizeRow := f.resizer(img, t.Content.Size(), visible.Sub(t.Content.Min))
	f.line = resized(f.line, 3*t.Input.X)
	for y := range t.Input.Y {
		if y == 0 || y == visible.Max.Y {
			for i := range f.line {
				f.line[i] = padding
			}
		}
		if y >= visible.Min.Y && y < visible.Max.Y {
			resizeRow(f.line[3*visible.Min.X:3*visible.Max.X], y-t.Content.Min.Y)
		}
		store(&f.recipe, data, f.line, y, &values)
	}
	return nil
}

// resizer returns a function that writes, for rising y, the part within window
// of row y of img resized to size.
func (f *Filler) resizer(img *imageio.Image, size image.Point, window image.Rectangle) func(dst []uint8, y int) {
	switch {
	case size == img.Size():
		return func(dst []uint8, y int) { copy(dst, img.Pix[y*img.Stride+3*window.Min.X:]) }
	case f.recipe.Filter == Linear:
		f.linear.start(img, size, window)
		return f.linear.row
	default:
		f.pillow.start(img, size, window, f.recipe.Filter)
		return f.pillow.row
	}
}

// store puts one RGB line into row y of the tensor.
func store[T any](r *Recipe, data []T, line []uint8, y int, values *[3][256]T) {
	width := len(line) / 3
	first, last := 0, 2
	if r.BGR {
		first, last = 2, 0
	}
	switch {
	case r.Channels == 1:
		row := data[y*width:][:width]
		for x := range row {
			row[x] = values[0][grey(line[3*x], line[3*x+1], line[3*x+2])]
		}
	case r.ChannelsLast:
		row := data[y*len(line):][:len(line)]
		for i := 0; i < len(row); i += 3 {
			row[i], row[i+1], row[i+2] = values[0][line[i+first]], values[1][line[i+1]], values[2][line[i+last]]
		}
	default:
		plane := func(c int) []T { return data[c*len(data)/3+y*width:][:width] }
		red, green, blue := plane(first), plane(1), plane(last)
		reds, greens, blues := &values[first], &values[1], &values[last]
		x := 0
		if floats, ok := any(&red).(*[]float32); ok && vector {
			order := func(v *[3]float64) *[3]float32 {
				return &[3]float32{float32(v[first]), float32(v[1]), float32(v[last])}
			}
			x = storePlanesVector(*floats, *any(&green).(*[]float32), *any(&blue).(*[]float32), line, float32(r.Scale), order(&r.Mean), order(&r.Std))
		}
		for ; x < width; x++ {
			pixel := line[3*x : 3*x+3 : 3*x+3]
			red[x], green[x], blue[x] = reds[pixel[0]], greens[pixel[1]], blues[pixel[2]]
		}
	}
}

// grey is BT.601 luma in OpenCV's fixed point.
func grey(r, g, b uint8) uint8 {
	return uint8((9798*int(r) + 19235*int(g) + 3735*int(b) + 1<<14) >> 15)
}

// resized returns a slice of length n with any content, in s's memory if it fits.
func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
