package preprocess

import (
	"errors"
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
	source source
	linear linear
	pillow pillow
	line   []uint8 // one row of the input, at three bytes a pixel
}

// NewFiller returns a Filler for one recipe.
func NewFiller(r Recipe) *Filler {
	r.Pad = r.Padding()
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
	if err := f.recipe.checkBands(img); err != nil {
		return err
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
	if r := &f.recipe; r.Filter == Gaussian {
		if r.Channels != 3 {
			return errors.New("the filter gaussian is only for models that take colour")
		}
		fillGaussian(r, data, img, t, convert)
		return nil
	}
	var values [3][256]T
	for c := range values {
		for v := range values[c] {
			values[c][v] = convert(f.values[c][v])
		}
	}

	r := &f.recipe
	visible := t.Content.Intersect(image.Rectangle{Max: t.Input})
	for channel := 0; channel < r.Channels; channel += 3 { // only bands need more than one pass
		f.source.start(img, r, channel)
		f.eachLine(t, visible, func(y int) {
			if r.TakesBands() {
				storeBands(r, data, f.line, y, channel, &values[0])
			} else {
				store(r, data, f.line, y, &values)
			}
		})
	}
	if r.Pad == PadZero {
		clearOutside(r, data, t.Input, visible)
	}
	return nil
}

// eachLine puts each row of the input into f.line in turn, and calls use. visible
// is the part of the input that the photo covers.
func (f *Filler) eachLine(t geom.Transform, visible image.Rectangle, use func(y int)) {
	resizeRow := f.resizer(t.Content.Size(), visible.Sub(t.Content.Min))
	f.line = resized(f.line, 3*t.Input.X)
	left, inside, right := f.line[:3*visible.Min.X], f.line[3*visible.Min.X:3*visible.Max.X], f.line[3*visible.Max.X:]
	colour, edge := f.recipe.padColour(), f.recipe.Pad == PadEdge
	for y := range t.Input.Y {
		if y == 0 || y == visible.Max.Y && !edge {
			paint(f.line, colour[:])
		}
		// The rows above and below the photo leave the line as it is.
		if y >= visible.Min.Y && y < visible.Max.Y || y == 0 && edge {
			resizeRow(inside, max(y, visible.Min.Y)-t.Content.Min.Y)
			if edge {
				paint(left, inside[:3])
				paint(right, inside[len(inside)-3:])
			}
		}
		use(y)
	}
}

// resizer returns a function that writes, for rising y, the part within window
// of row y of the source resized to size.
func (f *Filler) resizer(size image.Point, window image.Rectangle) func(dst []uint8, y int) {
	switch {
	case size == f.source.img.Size():
		return func(dst []uint8, y int) { copy(dst, f.source.row(y)[3*window.Min.X:]) }
	case f.recipe.Filter == Linear:
		f.linear.start(&f.source, size, window)
		return f.linear.row
	default:
		f.pillow.start(&f.source, size, window, f.recipe.Filter)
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
			row[x] = values[0][line[3*x]]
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

// storeBands puts a line of up to three bands, from first on, into row y of the tensor.
func storeBands[T any](r *Recipe, data []T, line []uint8, y, first int, values *[256]T) {
	width := len(line) / 3
	for band := first; band < min(first+3, r.Channels); band++ {
		start, step := band*(len(data)/r.Channels)+y*width, 1
		if r.ChannelsLast {
			start, step = y*width*r.Channels+band, r.Channels
		}
		for x := range width {
			data[start+x*step] = values[line[3*x+band-first]]
		}
	}
}

// resized returns a slice of length n with any content, in s's memory if it fits.
func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
