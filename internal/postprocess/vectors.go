package postprocess

import (
	"image"
	"math"
	"slices"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
	"ortrun/internal/tensor"
)

// LandmarkRange warns of coordinates that were read in the wrong unit.
const LandmarkRange Warning = `many landmarks lie outside the picture, so their coordinates may not be in the range that was assumed; give the range in MODEL.ortrun.json, as in {"output_range": [-1, 1]}`

// vectors is a view of one image's output as a vector for each token, position or step.
type vectors struct {
	data                  []float32
	count, length         int
	vectorStep, valueStep int
}

func (v vectors) at(vector, i int) float32 { return v.data[vector*v.vectorStep+i*v.valueStep] }

// vectors returns this image's part of the main output. In the form Vector, all of
// it is one vector.
func (b batch) vectors() (vectors, error) {
	t, err := b.own()
	if err != nil {
		return vectors{}, err
	}
	if t.Len() == 0 {
		return vectors{}, misread("the output for one image has shape %s, which is empty", tensor.FormatShape(t.Shape()))
	}
	data, err := tensor.Data[float32](t)
	head, shape := &b.decoder.head, t.Shape()
	switch {
	case head.Form == Vector || len(shape) < 2:
		return vectors{data: data, count: 1, length: len(data), valueStep: 1}, err
	case head.ChannelsLast:
		length := shape[len(shape)-1]
		return vectors{data: data, count: len(data) / length, length: length, vectorStep: length, valueStep: 1}, err
	}
	count := len(data) / shape[0]
	return vectors{data: data, count: count, length: shape[0], vectorStep: 1, valueStep: count}, err
}

// embed reports a vector as the model gives it, or pools one from its features.
func (d *Decoder) embed(rec *result.Record, in batch, _ geom.Transform) error {
	features, err := in.vectors()
	if err != nil {
		return err
	}
	if d.head.Pooling == FirstToken {
		features.count = 1
	}
	embedding := make([]float32, features.length)
	for i := range embedding {
		total := 0.0
		for vector := range features.count {
			total += float64(features.at(vector, i))
		}
		embedding[i] = float32(total / float64(features.count))
	}
	if !allFinite(embedding) {
		return ErrNotFinite
	}
	rec.Embedding = embedding
	return nil
}

// values reports all of the outputs' numbers as they are.
func (d *Decoder) values(rec *result.Record, in batch, _ geom.Transform) error {
	outputs := d.head.Outputs.Joined
	if outputs == nil {
		outputs = []int{d.head.Outputs.Main}
	}
	var values []float32
	for _, output := range outputs {
		numbers, err := in.list(output)
		if err != nil {
			return err
		}
		values = append(values, numbers...)
	}
	if !allFinite(values) {
		return ErrNotFinite
	}
	rec.Values = values
	return nil
}

// landmarks reports points of the photo. They are not clipped to it: in a crop,
// the chin may well lie below the edge.
func (d *Decoder) landmarks(rec *result.Record, in batch, t geom.Transform) (err error) {
	if d.head.Form == Planes {
		rec.Keypoints, err = heatmapPeaks(in, t.Input)
	} else {
		rec.Keypoints, err = d.coordinates(in, t.Input)
	}
	for i := range rec.Keypoints {
		rec.Keypoints[i].Point = t.Point(rec.Keypoints[i].Point)
	}
	return err
}

// coordinates reads x and y for each landmark, in the input's pixels. A third
// value is a depth in most models, and is left out.
func (d *Decoder) coordinates(in batch, input image.Point) ([]result.Keypoint, error) {
	output, err := in.vectors()
	if err != nil {
		return nil, err
	}
	values := output.data
	if !allFinite(values) {
		return nil, ErrNotFinite
	}
	size := d.head.KeypointSize
	if len(values)%size != 0 || d.head.Extra > 0 && len(values) != d.head.Extra {
		return nil, misread("found %d numbers, expected %d for each landmark", len(values), size)
	}
	origin, span := d.head.Range[0], d.head.Range[1]-d.head.Range[0]
	gain := geom.Point{X: float64(input.X), Y: float64(input.Y)}
	switch {
	case span != 0:
		gain = geom.Point{X: gain.X / span, Y: gain.Y / span}
	case slices.Max(values) > 4: // no share of the input is so large, so these are pixels
		gain = geom.Point{X: 1, Y: 1}
	}
	var points []result.Keypoint
	outside := 0
	for v := range slices.Chunk(values, size) {
		p := geom.Point{X: (float64(v[0]) - origin) * gain.X, Y: (float64(v[1]) - origin) * gain.Y}
		if p.Clip(input) != p {
			outside++
		}
		points = append(points, result.Keypoint{Point: p, Visible: 1})
	}
	return points, d.judgeRange(2*outside <= len(points), LandmarkRange)
}

// heatmapPeaks finds each landmark at the peak of its plane, moved a quarter of a
// cell towards the higher neighbour, as HRNet's and MMPose's plain decoders do.
// The peak's height is the landmark's visibility.
func heatmapPeaks(in batch, input image.Point) ([]result.Keypoint, error) {
	p, err := in.planes()
	if err != nil {
		return nil, err
	}
	quarter := func(before, after float32) float64 {
		if before == after {
			return 0
		}
		return math.Copysign(0.25, float64(after-before))
	}
	points := make([]result.Keypoint, p.channels)
	for k := range points {
		peak := p.peak(k)
		x, y := float64(peak.X), float64(peak.Y)
		if peak.In(image.Rectangle{Max: p.size}.Inset(1)) {
			x += quarter(p.at(k, peak.X-1, peak.Y), p.at(k, peak.X+1, peak.Y))
			y += quarter(p.at(k, peak.X, peak.Y-1), p.at(k, peak.X, peak.Y+1))
		}
		points[k].Point = geom.Point{X: x * float64(input.X) / float64(p.size.X), Y: y * float64(input.Y) / float64(p.size.Y)}
		points[k].Visible = min(max(float64(p.at(k, peak.X, peak.Y)), 0), 1)
	}
	return points, nil
}

// peak returns the first cell that has a channel's highest value.
func (p *planes) peak(channel int) (peak image.Point) {
	highest := p.at(channel, 0, 0)
	for y := range p.size.Y {
		for x := range p.size.X {
			if v := p.at(channel, x, y); v > highest {
				highest, peak = v, image.Pt(x, y)
			}
		}
	}
	return peak
}
