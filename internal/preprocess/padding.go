package preprocess

import (
	"errors"
	"image"
	"math"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/result/geom"
	"ortrun/internal/tensor"
)

// Padding is what fills the part of the input that the photo does not cover. It is
// one of the names below, or a grey level from "0" to "255".
type Padding string

// The paddings that have names.
const (
	PadGrey  Padding = "grey"  // the level 114, which every YOLO was trained with
	PadBlack Padding = "black" // the level 0, which is then scaled like any pixel
	PadMean  Padding = "mean"  // the colour of the recipe's mean, rounded to whole levels
	PadZero  Padding = "zero"  // 0 in the tensor, after the mean and std
	PadEdge  Padding = "edge"  // the nearest pixel of the photo
)

// Set reads a name or a level.
func (p *Padding) Set(text string) error {
	_, err := strconv.ParseUint(text, 10, 8)
	if err != nil && !slices.Contains([]Padding{PadGrey, PadBlack, PadMean, PadZero, PadEdge}, Padding(text)) {
		return errors.New("expected grey, black, mean, zero, edge or a level from 0 to 255")
	}
	*p = Padding(text)
	return nil
}

// UnmarshalJSON reads a string or a number.
func (p *Padding) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	return p.Set(strings.Trim(string(data), `"`))
}

func (p Padding) describe() string {
	switch p {
	case PadGrey, PadBlack:
		return string(p)
	case PadMean:
		return "the mean colour"
	case PadZero:
		return "zeros"
	case PadEdge:
		return "the photo's edge"
	}
	return "the level " + string(p)
}

// Padding returns Pad or, if that is empty, the padding that is usual for the resize.
func (r *Recipe) Padding() Padding {
	switch {
	case r.Pad != "":
		return r.Pad
	case r.Resize == Border:
		return PadMean
	case r.Resize.Crops():
		return PadBlack
	case r.Resize == Height:
		return PadZero
	case r.Resize == Native:
		return PadEdge
	}
	return PadGrey
}

// padColour returns the padding in the order red, green, blue, where it is a colour.
func (r *Recipe) padColour() (colour [3]uint8) {
	switch r.Pad {
	case PadGrey:
		return [3]uint8{114, 114, 114}
	case PadMean:
		for c, mean := range r.Mean {
			if r.Channels != 3 {
				mean = r.Mean[0]
			}
			colour[c] = uint8(min(max(math.RoundToEven(mean*r.Scale), 0), 255))
		}
		if r.BGR {
			slices.Reverse(colour[:])
		}
		return colour
	}
	level, _ := strconv.ParseUint(string(r.Pad), 10, 8) // 0 for the other names
	return [3]uint8{uint8(level), uint8(level), uint8(level)}
}

// paint fills a line with one pixel of three bytes.
func paint(line, pixel []uint8) {
	for done := copy(line, pixel); done < len(line); done *= 2 {
		copy(line[done:], line[:done])
	}
}

// clearOutside writes zeros round the visible part of an input of the given size.
func clearOutside[T any](r *Recipe, data []T, size image.Point, visible image.Rectangle) {
	perPixel := 1
	if r.ChannelsLast {
		perPixel = r.Channels
	}
	width := size.X * perPixel
	for i := range len(data) / width {
		row, y := data[i*width:][:width], i%size.Y
		if y < visible.Min.Y || y >= visible.Max.Y {
			clear(row)
			continue
		}
		clear(row[:visible.Min.X*perPixel])
		clear(row[visible.Max.X*perPixel:])
	}
}

// FillMask writes the pixel_mask of one image into dst, a tensor of height and
// width. It is 1 on the photo, and 0 on padding of zeros, which is the only kind
// that transformers masks. Some exports fix the mask at another size than the
// input's, and the mask is then scaled to that.
func (r *Recipe) FillMask(dst *tensor.Tensor, t geom.Transform) error {
	shape := dst.Shape()
	if len(shape) != 2 {
		return errors.New("the pixel mask has shape " + tensor.FormatShape(shape) + ", expected a height and a width")
	}
	height, width := shape[0], shape[1]
	masked := r.Padding() == PadZero
	mask := make([]uint8, height*width)
	for y := range height {
		for x := range width {
			if !masked || image.Pt(x*t.Input.X/width, y*t.Input.Y/height).In(t.Content) {
				mask[y*width+x] = 1
			}
		}
	}
	values, err := tensor.From(mask, height, width)
	if err != nil {
		return err
	}
	return dst.CopyFrom(values)
}
