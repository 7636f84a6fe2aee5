package imageio

import "image"

// orientation says how to turn stored pixels upright: first transpose, then
// mirror left to right, then flip top to bottom.
type orientation struct{ transpose, mirror, flip bool }

var upright orientation

// fromEXIF translates the values 1 to 8 of the Orientation tag. Any other is upright.
func fromEXIF(value uint32) orientation {
	return orientation{
		transpose: value >= 5 && value <= 8,
		mirror:    value == 2 || value == 3 || value == 6 || value == 7,
		flip:      value == 3 || value == 4 || value == 7 || value == 8,
	}
}

// size turns a stored size upright.
func (o orientation) size(stored image.Point) image.Point {
	if o.transpose {
		return image.Pt(stored.Y, stored.X)
	}
	return stored
}

// place copies strip, the stored rows from y on, to where they belong in dst.
func (o orientation) place(dst, strip *Image, y int) {
	// The offset in dst of the first stored pixel, and the steps from there.
	origin, along, down := 0, 3, dst.Stride
	if o.mirror {
		origin, along = 3*(dst.Width-1), -3
	}
	if o.flip {
		origin, down = origin+(dst.Height-1)*dst.Stride, -dst.Stride
	}
	// Both loops write dst a row at a time; the strip is small enough to be
	// read in any order.
	if o.transpose {
		for x := range strip.Width {
			copyPixels(dst.Pix, origin+x*down+y*along, along, strip.Pix, 3*x, strip.Stride, strip.Height)
		}
		return
	}
	for i := range strip.Height {
		copyPixels(dst.Pix, origin+(y+i)*down, along, strip.Pix, i*strip.Stride, 3, strip.Width)
	}
}

// copyPixels copies n pixels. Offsets and steps are in bytes.
func copyPixels(dst []uint8, to, toStep int, src []uint8, from, fromStep, n int) {
	for range n {
		*(*[3]uint8)(dst[to : to+3 : to+3]) = [3]uint8(src[from : from+3 : from+3])
		to += toStep
		from += fromStep
	}
}
