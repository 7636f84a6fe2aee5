package preprocess

import (
	"fmt"
	"image"

	"ortrun/internal/base/hint"
	"ortrun/internal/media/imageio"
)

// source gives the rows of a photo to a resize, at three bytes a pixel. The three
// are red, green and blue, or one grey level three times, or up to three bands.
//
// A photo turns grey before it is resized, as it does in Ultralytics and in
// Pillow. The other order rounds differently, which is enough to move boxes.
type source struct {
	img   *imageio.Image
	grey  bool
	bands []*image.Gray // up to three
	line  []uint8
}

// start prepares to read the part of img that becomes the input's channels from first on.
func (s *source) start(img *imageio.Image, r *Recipe, first int) {
	s.img = img
	s.bands = nil
	if r.Bands() > 0 && img.Bands != nil { // a video's frame has no band of grey
		s.bands = img.Bands[first:min(first+3, r.Channels)]
	}
	s.grey = r.Channels == 1 && s.bands == nil
	if r.Channels != 3 {
		s.line = resized(s.line, 3*img.Width)
	}
}

// row returns row y, which is valid until the next call.
func (s *source) row(y int) []uint8 {
	switch {
	case s.grey:
		rgb := s.img.Row(y)
		for i := 0; i < len(rgb); i += 3 {
			level := luma(rgb[i], rgb[i+1], rgb[i+2])
			s.line[i], s.line[i+1], s.line[i+2] = level, level, level
		}
	case s.bands != nil:
		for c, band := range s.bands {
			for x, level := range band.Pix[y*band.Stride:][:s.img.Width] {
				s.line[3*x+c] = level
			}
		}
	default:
		return s.img.Row(y)
	}
	return s.line
}

// luma is the grey of BT.601, in OpenCV's fixed point.
func luma(r, g, b uint8) uint8 {
	return uint8((9798*int(r) + 19235*int(g) + 3735*int(b) + 1<<14) >> 15)
}

// checkBands makes sure that a multispectral model gets as many bands as it takes.
func (r *Recipe) checkBands(img *imageio.Image) error {
	if !r.TakesBands() || len(img.Bands) == r.Channels {
		return nil
	}
	found := "is an ordinary grey or colour one"
	if len(img.Bands) > 0 {
		found = fmt.Sprintf("has %d", len(img.Bands))
	}
	return hint.With(fmt.Errorf("the model takes %d bands, but the picture %s", r.Channels, found),
		"give it a TIFF file with one grey page for each band")
}
