package imageio

import (
	"encoding/binary"
	"image"
	"math"
)

// OpenCV's IMREAD_GRAYSCALE leaves the conversion to each format's own library, and
// each rounds in its own way. Ultralytics reads the pictures of a one-channel model
// so, and one grey level of difference is enough to move a box by several pixels.

// greyRule turns red, green and blue into grey.
type greyRule struct {
	weights  [3]int  // out of 1<<15
	rounding int     // is added before the division
	gamma    float64 // if not 0, the samples are made linear first
}

var (
	usualGrey = greyRule{weights: [3]int{9798, 19235, 3735}, rounding: 1 << 14}
	codecGrey = greyRule{weights: [3]int{9798, 19234, 3736}, rounding: 1 << 14} // where OpenCV converts inside its decoder
)

// greyBand returns the grey version of img, which was decoded from data.
func greyBand(img *Image, format format, data []byte, turn orientation) (*image.Gray, error) {
	if img.Behind != nil { // no library has a rule for that
		return usualGrey.apply(img), nil
	}
	switch format.name {
	case "JPEG":
		luma, err := jpegLuma(data)
		if luma == nil {
			return codecGrey.apply(img), err
		}
		return turn.band(luma), err
	case "PNG":
		return pngGrey(data).apply(img), nil
	case "BMP", "TIFF":
		return codecGrey.apply(img), nil
	}
	return usualGrey.apply(img), nil
}

// pngGrey returns libpng's rule, which depends on the gamma that the file states.
func pngGrey(data []byte) greyRule {
	const sRGB, negligible = 0.45455, 0.05
	rule := greyRule{weights: [3]int{9797, 19234, 3737}}
	gamma := 1.0
	if stated := findPNGChunk(data, "gAMA"); len(stated) == 4 {
		gamma = float64(binary.BigEndian.Uint32(stated)) / 1e5
	}
	if findPNGChunk(data, "sRGB") != nil {
		gamma = sRGB
	}
	if gamma > 0 && math.Abs(gamma-1) > negligible {
		rule.gamma = gamma
		rule.rounding = 1 << 14
	}
	return rule
}

func (r greyRule) apply(img *Image) *image.Gray {
	var toLinear, fromLinear [256]int
	for level := range 256 {
		toLinear[level], fromLinear[level] = level, level
		if r.gamma != 0 {
			toLinear[level] = int(math.Round(255 * math.Pow(float64(level)/255, 1/r.gamma)))
			fromLinear[level] = int(math.Round(255 * math.Pow(float64(level)/255, r.gamma)))
		}
	}
	grey := image.NewGray(img.Bounds())
	for y := range img.Height {
		row, levels := img.Row(y), grey.Pix[y*grey.Stride:]
		for x := range img.Width {
			red, green, blue := row[3*x], row[3*x+1], row[3*x+2]
			if red == green && green == blue {
				levels[x] = red
				continue
			}
			sum := r.weights[0]*toLinear[red] + r.weights[1]*toLinear[green] + r.weights[2]*toLinear[blue]
			levels[x] = uint8(fromLinear[(sum+r.rounding)>>15])
		}
	}
	return grey
}
