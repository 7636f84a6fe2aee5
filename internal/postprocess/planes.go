package postprocess

import (
	"image"
	"math"
	"slices"

	"ortrun/internal/result/geom"
	"ortrun/internal/tensor"
)

// own returns this image's part of the main output, as contiguous float32.
func (b batch) own() (*tensor.Tensor, error) {
	head := &b.decoder.head
	output := b.outputs[head.Outputs.Main]
	if head.BatchAxis == 0 {
		return b.image(head.Outputs.Main)
	}
	part, err := output.Select(head.BatchAxis, b.slot)
	if err != nil {
		return nil, misread("the output has shape %s, with no place for image %d of the batch", tensor.FormatShape(output.Shape()), b.slot)
	}
	return part.Cast(tensor.Float32).Contiguous(), nil
}

// planes is a view of one image's map, whichever way round the model wrote it.
type planes struct {
	data                      []float32
	channels                  int
	size                      image.Point
	channelStep, xStep, yStep int
}

func (p *planes) at(channel, x, y int) float32 {
	return p.data[channel*p.channelStep+x*p.xStep+y*p.yStep]
}

// planes returns this image's map. If channels is not empty, it lists the numbers
// of channels that the map may have.
func (b batch) planes(channels ...int) (planes, error) {
	t, err := b.own()
	if err != nil {
		return planes{}, err
	}
	var p planes
	shape := t.Shape()
	for len(shape) > 3 && shape[0] == 1 {
		shape = shape[1:]
	}
	switch {
	case t.Len() == 0 || len(shape) != 2 && len(shape) != 3:
		return p, misread("the output for one image has shape %s, expected a map with a height and a width", tensor.FormatShape(shape))
	case len(shape) == 2:
		p = planes{channels: 1, size: image.Pt(shape[1], shape[0]), xStep: 1, yStep: shape[1]}
	case b.decoder.head.ChannelsLast:
		p = planes{channels: shape[2], size: image.Pt(shape[1], shape[0]), channelStep: 1, xStep: shape[2], yStep: shape[1] * shape[2]}
	default:
		p = planes{channels: shape[0], size: image.Pt(shape[2], shape[1]), channelStep: shape[1] * shape[2], xStep: 1, yStep: shape[2]}
	}
	if len(channels) > 0 && !slices.Contains(channels, p.channels) {
		return p, misread("the map has %d channels, expected %d", p.channels, channels[len(channels)-1])
	}
	p.data, err = tensor.Data[float32](t)
	if err == nil && !allFinite(p.data) {
		err = ErrNotFinite
	}
	return p, err
}

func allFinite(values []float32) bool {
	const exponent = 0x7f800000 // all set in NaN and infinity alone
	if vector {
		values = values[skipFiniteVector(values):]
	}
	for _, v := range values {
		if math.Float32bits(v)&exponent == exponent {
			return false
		}
	}
	return true
}

// window returns the cells of a map that show the photo, which leaves out those
// that show padding. Where the input is a crop, it reaches beyond the map.
func (p *planes) window(t geom.Transform) image.Rectangle {
	cell := func(pixel, pixels, cells int) int { return int(math.Round(float64(pixel*cells) / float64(pixels))) }
	from := image.Pt(min(cell(t.Content.Min.X, t.Input.X, p.size.X), p.size.X-1), min(cell(t.Content.Min.Y, t.Input.Y, p.size.Y), p.size.Y-1))
	to := image.Pt(max(cell(t.Content.Max.X, t.Input.X, p.size.X), from.X+1), max(cell(t.Content.Max.Y, t.Input.Y, p.size.Y), from.Y+1))
	return image.Rectangle{from, to}
}

// resampler stretches a window of a map to another size, bilinearly and with no
// antialiasing, as cv2.resize and PyTorch's interpolate do.
type resampler struct {
	columns, rows []blend
	line          []float32
	best          []uint16 // by cell: its best class
}

func (r *resampler) start(p *planes, window image.Rectangle, size image.Point, alignCorners bool) {
	if alignCorners {
		r.columns = cornerBlends(r.columns, size.X, window.Min.X, window.Max.X, p.size.X)
		r.rows = cornerBlends(r.rows, size.Y, window.Min.Y, window.Max.Y, p.size.Y)
		return
	}
	r.columns = blends(r.columns, 0, size.X, size.X, window.Min.X, window.Max.X, p.size.X)
	r.rows = blends(r.rows, 0, size.Y, size.Y, window.Min.Y, window.Max.Y, p.size.Y)
}

// cornerBlends is [blends] with the first and last of n pixels exactly on the
// first and last cell.
func cornerBlends(dst []blend, n, first, end, count int) []blend {
	dst = dst[:0]
	cell := func(at int) int { return min(max(at, 0), end-1, count-1) }
	scale := float32(end-first-1) / float32(max(n-1, 1))
	for i := range n {
		position := scale * float32(i)
		low := int(position)
		dst = append(dst, blend{cell(first + low), cell(first + low + 1), position - float32(low)})
	}
	return dst
}

// row writes row y of one stretched channel to dst.
func (r *resampler) row(dst []float32, p *planes, channel, y int) {
	row := r.rows[y]
	above, below := p.data[channel*p.channelStep+row.low*p.yStep:], p.data[channel*p.channelStep+row.high*p.yStep:]
	r.line = resized(r.line, p.size.X)
	line := r.line
	for x := range line {
		line[x] = mix(above[x*p.xStep], below[x*p.xStep], row.share)
	}
	for x, c := range r.columns {
		dst[x] = mix(line[c.low], line[c.high], c.share)
	}
}

func mix(low, high, share float32) float32 { return low*(1-share) + high*share }
