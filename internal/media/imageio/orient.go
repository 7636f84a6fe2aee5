package imageio

import (
	"encoding/binary"
	"image"
)

// orientation says how to turn stored pixels upright: first transpose, then
// mirror left to right, then flip top to bottom.
type orientation struct{ transpose, mirror, flip bool }

var upright orientation

// fromEXIF translates the values 1 to 8 of the Orientation tag. Any other is upright.
func fromEXIF(value uint64) orientation {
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

// band returns a band upright.
func (o orientation) band(stored *image.Gray) *image.Gray {
	if o == upright {
		return stored
	}
	size := o.size(stored.Rect.Size())
	turned := image.NewGray(image.Rectangle{Max: size})
	for i := range turned.Pix {
		x, y := i%size.X, i/size.X
		if o.mirror {
			x = size.X - 1 - x
		}
		if o.flip {
			y = size.Y - 1 - y
		}
		if o.transpose {
			x, y = y, x
		}
		turned.Pix[i] = stored.Pix[y*stored.Stride+x]
	}
	return turned
}

// place copies strip, the stored rows from y on, to where they belong in dst.
// It writes dst in runs from left to right; the strip is small enough to stay
// in cache while it is read in any order. Rows that are not wanted are left out.
func (o orientation) place(dst, strip *Image, y int, wanted []bool) {
	// A run is a row of the strip or, transposed, a column. Steps are in bytes.
	runs, runStep, length, step := strip.Height, strip.Stride, strip.Width, 3
	left, top := 0, y
	if o.transpose {
		runs, runStep, length, step = length, step, runs, runStep
		left, top = y, 0
	}
	first := 0
	if o.mirror {
		left, first, step = dst.Width-left-length, (length-1)*step, -step
	}
	for i := range runs {
		row := top + i
		if o.flip {
			row = dst.Height - 1 - row
		}
		if wanted == nil || wanted[row] {
			gather(dst.Row(row)[3*left:][:3*length], strip.Pix, first+i*runStep, step)
		}
	}
}

// gather fills dst with the pixels of src that start at from and lie step bytes apart.
func gather(dst, src []uint8, from, step int) {
	// Four pixels move as whole words, where src has a byte to spare after each.
	load := func(at int) uint64 { return uint64(binary.LittleEndian.Uint32(src[at:at+4]) & 0xffffff) }
	for ; len(dst) >= 12 && max(from, from+3*step)+4 <= len(src); dst, from = dst[12:], from+4*step {
		a, b, c, d := load(from), load(from+step), load(from+2*step), load(from+3*step)
		binary.LittleEndian.PutUint64(dst, a|b<<24|c<<48)
		binary.LittleEndian.PutUint32(dst[8:], uint32(c>>16|d<<8))
	}
	for ; len(dst) > 0; dst, from = dst[3:], from+step {
		*(*[3]uint8)(dst) = [3]uint8(src[from:])
	}
}
