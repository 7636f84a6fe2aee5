package postprocess

import (
	"image"
	"math"
	"slices"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// The warnings of the tasks that give a value or a colour for each pixel.
const (
	MatteRange   Warning = `the matte has values far outside 0..1; if they are logits, put {"logits": true} in MODEL.ortrun.json, and if they are depths, pass --task depth`
	PictureRange Warning = `the picture's values do not fit the range that was assumed for them, so it is nearly all black or white; give the range in MODEL.ortrun.json, as in {"output_range": [0, 255]}`
)

// valueMap stretches a depth map or a matte to the photo's size.
func (d *Decoder) valueMap(rec *result.Record, in batch, t geom.Transform) error {
	p, err := d.lonePlane(in)
	if err != nil {
		return err
	}
	d.resampler.start(&p, p.window(t), t.Photo, d.head.AlignCorners)
	values := make([]float32, t.Photo.X*t.Photo.Y)
	lowest, highest := float32(math.Inf(1)), float32(math.Inf(-1))
	total := 0.0
	for y := range t.Photo.Y {
		row := values[y*t.Photo.X:][:t.Photo.X]
		d.resampler.row(row, &p, 0, y)
		for _, v := range row {
			total += float64(v)
			if v < lowest {
				lowest = v
			}
			if v > highest {
				highest = v
			}
		}
	}
	rec.Map = &result.Map{Min: lowest, Max: highest, Mean: float32(total / float64(len(values))), Values: values, Rect: image.Rectangle{Max: t.Photo}}
	return nil
}

// lonePlane returns a depth map as it is, and a matte as values in 0..1. A matte
// may come as two channels, the background's and the subject's.
func (d *Decoder) lonePlane(in batch) (planes, error) {
	if d.head.Task == result.Depth {
		return in.planes(1)
	}
	p, err := in.planes(2, 1)
	if err != nil {
		return p, err
	}
	matte := planes{data: make([]float32, 0, p.size.X*p.size.Y), channels: 1, size: p.size, xStep: 1, yStep: p.size.X}
	for y := range p.size.Y {
		for x := range p.size.X {
			v := p.at(p.channels-1, x, y)
			if p.channels == 2 && d.head.Scoring == Sigmoid {
				v -= p.at(0, x, y) // a softmax of two logits is the sigmoid of their difference
			}
			matte.data = append(matte.data, v)
		}
	}
	d.head.toConfidences(matte.data)
	isFarOutside := slices.Min(matte.data) < -0.5 || slices.Max(matte.data) > 1.5
	if err := d.judgeRange(!isFarOutside, MatteRange); err != nil {
		return matte, err
	}
	const negligible = 1e-20 // blending smaller values gives denormal floats, which are slow
	for i, v := range matte.data {
		matte.data[i] = min(v, 1)
		if v < negligible {
			matte.data[i] = 0
		}
	}
	return matte, nil
}

// picture reads the new picture that a model made. Its size is the photo's, times
// the factor by which the model enlarges its input. One channel gives a grey picture.
func (d *Decoder) picture(rec *result.Record, in batch, t geom.Transform) error {
	p, err := in.planes(1, 3)
	if err != nil {
		return err
	}
	enlarged := func(photo, output, input int) int {
		return photo * max(int(math.Round(float64(output)/float64(input))), 1)
	}
	size := image.Pt(enlarged(t.Photo.X, p.size.X, t.Input.X), enlarged(t.Photo.Y, p.size.Y, t.Input.Y))
	d.resampler.start(&p, p.window(t), size, false)

	black, gain := float32(d.head.Range[0]), float32(255/(d.head.Range[1]-d.head.Range[0]))
	darkest, brightest := (slices.Min(p.data)-black)*gain, (slices.Max(p.data)-black)*gain
	isFarOutside := brightest > 8*255 || darkest < -8*255
	isUnitRange := gain <= 1 && brightest < 2 && brightest-darkest > 0.5
	if err := d.judgeRange(!isFarOutside && !isUnitRange, PictureRange); err != nil {
		return err
	}
	pixels, values := make([]uint8, 3*size.X*size.Y), make([]float32, size.X)
	for y := range size.Y {
		row := pixels[3*y*size.X:][:3*size.X]
		for colour := range 3 {
			channel := colour
			if d.head.BGR {
				channel = 2 - colour
			}
			d.resampler.row(values, &p, min(channel, p.channels-1), y)
			for x, v := range values {
				row[3*x+colour] = uint8(min(max((v-black)*gain, 0), 255) + 0.5)
			}
		}
	}
	rec.Output = &result.Picture{Width: size.X, Height: size.Y, Pix: pixels}
	return nil
}
