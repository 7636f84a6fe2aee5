package preprocess

import (
	"math"

	"ortrun/internal/media/imageio"
	"ortrun/internal/result/geom"
)

// This file is scikit-image's resize, which OWLv2 was published with. The photo is padded first, at
// its own resolution. A Gaussian blurs that as much as it is to shrink, and the result is interpolated
// linearly, with mirrored edges. Nothing is rounded to 8 bits.

// share is the weight of one of the photo's samples in a sample of the input.
type share struct {
	at     int
	weight float32
}

// gaussianShares returns those of each of the input's samples along one axis. The photo has n samples,
// and covers the given length of the input from start on. The padding has the weight that is left over.
func gaussianShares(input, start, n int, length float64, pad Padding) [][]share {
	before := int(math.Round(float64(start) * float64(n) / length))
	padded := max(int(math.Round(float64(input)*float64(n)/length)), 1)
	mirror := func(i int) int {
		period := max(2*(padded-1), 1)
		i = (i%period + period) % period
		return min(i, period-i)
	}
	step := float64(padded) / float64(input)
	blur := bell(max((step-1)/2, 0))
	shares := make([][]share, input)
	for i := range shares {
		position := (float64(i)+0.5)*step - 0.5
		left := math.Floor(position)
		for side, linear := range []float64{1 - (position - left), position - left} {
			for offset, weight := range blur {
				at := mirror(mirror(int(left)+side)+offset-len(blur)/2) - before
				if pad == PadEdge {
					at = min(max(at, 0), n-1)
				}
				if at >= 0 && at < n {
					shares[i] = append(shares[i], share{at, float32(linear * weight)})
				}
			}
		}
	}
	return shares
}

// bell returns SciPy's Gaussian kernel, which ends at four standard deviations.
func bell(sigma float64) []float64 {
	radius := int(4*sigma + 0.5)
	if radius == 0 {
		return []float64{1}
	}
	weights, total := make([]float64, 2*radius+1), 0.0
	for i := range weights {
		distance := float64(i-radius) / sigma
		weights[i] = math.Exp(-distance * distance / 2)
		total += weights[i]
	}
	for i := range weights {
		weights[i] /= total
	}
	return weights
}

// fillGaussian writes a colour input.
func fillGaussian[T any](r *Recipe, data []T, img *imageio.Image, t geom.Transform, convert func(float32) T) {
	columns := gaussianShares(t.Input.X, t.Content.Min.X, img.Width, t.Exact.Width(), r.Pad)
	rows := gaussianShares(t.Input.Y, t.Content.Min.Y, img.Height, t.Exact.Height(), r.Pad)
	channelStep, pixelStep := len(data)/3, 1
	if r.ChannelsLast {
		channelStep, pixelStep = 1, 3
	}
	pad := r.padColour()
	line := make([]float32, 3*img.Width)
	for y, shares := range rows {
		clear(line)
		total := float32(0)
		for _, s := range shares {
			total += s.weight
			for i, v := range img.Row(s.at)[:len(line)] {
				line[i] += s.weight * float32(v)
			}
		}
		for colour := range 3 {
			c, padding := colour, float32(pad[colour])
			if r.BGR {
				c = 2 - colour
			}
			scale, mean, std := float32(r.Scale), float32(r.Mean[c]), float32(r.Std[c])
			if r.Pad == PadZero {
				padding = mean * scale
			}
			for x, shares := range columns {
				v := padding
				for _, s := range shares {
					v += s.weight * (line[3*s.at+colour] - total*padding)
				}
				data[c*channelStep+(y*t.Input.X+x)*pixelStep] = convert((v/scale - mean) / std)
			}
		}
	}
}
