package imageio

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/draw"
)

// From returns a copy of src as an Image, without its alpha.
func From(src image.Image) *Image {
	m, convert := New(src.Bounds().Dx(), src.Bounds().Dy()), converter(src)
	for y := range m.Height {
		convert(m.Row(y), y)
	}
	return m
}

// rowsOf reads a picture that is in memory.
func rowsOf(src *Image) rowReader {
	return func(dst *Image, top int) error {
		for y := range dst.Height {
			copy(dst.Row(y), src.Row(top+y))
		}
		return nil
	}
}

// alphaOf returns the opacities of a picture from one of Go's decoders, or nil if it is opaque.
func alphaOf(src image.Image) *image.Gray {
	if m, ok := src.(interface{ Opaque() bool }); !ok || m.Opaque() {
		return nil
	}
	alpha := image.NewGray(src.Bounds())
	take := func(pix []uint8, stride, pixelLen, offset int, levelOf func(uint8) uint8) {
		for y := range alpha.Rect.Dy() {
			from, to := pix[y*stride+offset:], alpha.Pix[y*alpha.Stride:][:alpha.Stride]
			for x := range to {
				to[x] = levelOf(from[x*pixelLen])
			}
		}
	}
	same := func(level uint8) uint8 { return level }
	switch m := src.(type) {
	case *image.RGBA:
		take(m.Pix, m.Stride, 4, 3, same)
	case *image.NRGBA:
		take(m.Pix, m.Stride, 4, 3, same)
	case *image.RGBA64:
		take(m.Pix, m.Stride, 8, 6, same)
	case *image.NRGBA64:
		take(m.Pix, m.Stride, 8, 6, same)
	case *image.NYCbCrA:
		take(m.A, m.AStride, 1, 0, same)
	case *image.Paletted:
		table := bytes.Repeat([]byte{255}, 256)
		for i, c := range m.Palette[:min(len(m.Palette), len(table))] {
			table[i] = color.AlphaModel.Convert(c).(color.Alpha).A
		}
		take(m.Pix, m.Stride, 1, 0, func(index uint8) uint8 { return table[index] })
	default:
		return nil
	}
	return alpha
}

// frameAlpha returns the opacities of a picture whose pixels lie in frame, and have
// alpha, which may be nil. The border around them is transparent.
func frameAlpha(alpha *image.Gray, frame image.Rectangle, size image.Point) *image.Gray {
	if frame.Size() == size {
		return alpha
	}
	whole := image.NewGray(image.Rectangle{Max: size})
	if alpha == nil {
		draw.Draw(whole, frame, image.White, image.Point{}, draw.Src)
	} else {
		draw.Draw(whole, frame, alpha, alpha.Rect.Min, draw.Src)
	}
	return whole
}

// frameRows reads a picture whose pixels lie in frame. That is all of it, except
// that an animation's first frame may leave a border, whose colour is black.
func frameRows(convert rowConverter, frame image.Rectangle, size image.Point) (rowReader, error) {
	if frame.Empty() || !frame.In(image.Rectangle{Max: size}) {
		return nil, fmt.Errorf("its pixels lie at %v, outside the %dx%d of its header", frame, size.X, size.Y)
	}
	return func(dst *Image, top int) error {
		for i := range dst.Height {
			row, y := dst.Row(i), top+i
			if frame.Size() != size {
				clear(row)
			}
			if y >= frame.Min.Y && y < frame.Max.Y {
				convert(row[3*frame.Min.X:3*frame.Max.X], y-frame.Min.Y)
			}
		}
		return nil
	}, nil
}

// A rowConverter writes row y of a decoded picture, counted from its top, as RGB.
type rowConverter func(dst []uint8, y int)

func converter(src image.Image) rowConverter {
	switch m := src.(type) {
	case *image.RGBA:
		return interleaved(m.Pix, m.Stride, 4, 1)
	case *image.NRGBA:
		return interleaved(m.Pix, m.Stride, 4, 1)
	case *image.RGBA64:
		return interleaved(m.Pix, m.Stride, 8, 2)
	case *image.NRGBA64:
		return interleaved(m.Pix, m.Stride, 8, 2)
	case *image.Gray:
		return interleaved(m.Pix, m.Stride, 1, 0)
	case *image.Gray16:
		return interleaved(m.Pix, m.Stride, 2, 0)
	case *image.Paletted:
		return paletted(m)
	case *image.YCbCr:
		return perPixel(m.Rect, func(x, y int) [3]uint8 {
			c := m.YCbCrAt(x, y)
			r, g, b := color.YCbCrToRGB(c.Y, c.Cb, c.Cr)
			return [3]uint8{r, g, b}
		})
	}
	return perPixel(src.Bounds(), func(x, y int) [3]uint8 { return opaque(src.At(x, y)) })
}

// interleaved converts rows whose pixels, and the high bytes of whose channels,
// lie so many bytes apart. A grey picture's channels lie 0 apart.
func interleaved(pix []uint8, stride, pixel, channel int) rowConverter {
	return func(dst []uint8, y int) {
		for at := y * stride; len(dst) >= 3; dst, at = dst[3:], at+pixel {
			dst[0], dst[1], dst[2] = pix[at], pix[at+channel], pix[at+2*channel]
		}
	}
}

// paletted shows an index beyond the palette as black.
func paletted(m *image.Paletted) rowConverter {
	var table [256][3]uint8
	for i, c := range m.Palette[:min(len(m.Palette), len(table))] {
		table[i] = opaque(c)
	}
	return func(dst []uint8, y int) {
		for x, index := range m.Pix[y*m.Stride:][:len(dst)/3] {
			*(*[3]uint8)(dst[3*x:]) = table[index]
		}
	}
}

func perPixel(bounds image.Rectangle, at func(x, y int) [3]uint8) rowConverter {
	return func(dst []uint8, y int) {
		for x := range len(dst) / 3 {
			*(*[3]uint8)(dst[3*x:]) = at(bounds.Min.X+x, bounds.Min.Y+y)
		}
	}
}

// opaque drops c's alpha without blending.
func opaque(c color.Color) [3]uint8 {
	n := color.NRGBAModel.Convert(c).(color.NRGBA)
	return [3]uint8{n.R, n.G, n.B}
}

// bytesPerPixel is what a picture from one of Go's decoders takes at most, without its Alpha.
func bytesPerPixel(model color.Model) int64 {
	if _, ok := model.(color.Palette); ok {
		return 1
	}
	switch model {
	case color.GrayModel, color.Gray16Model:
		return 2
	case color.RGBA64Model, color.NRGBA64Model:
		return 8
	}
	return 4
}
