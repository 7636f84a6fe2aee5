package render

import (
	"image"
	"slices"

	"github.com/disintegration/imaging"

	"ortrun/internal/media/imageio"
	"ortrun/internal/report/blur"
	"ortrun/internal/report/draw"
	"ortrun/internal/result"
)

// The packages draw and blur work on opaque pictures. This file gives their results
// the photo's alpha and its metadata.

// Annotate returns the picture that shows rec, which may be the photo, drawn on.
func Annotate(photo *imageio.Image, rec *result.Record) *imageio.Image {
	var img *imageio.Image
	switch {
	case photo.Alpha == nil:
		img = draw.Record(photo, rec)
	case rec.Output != nil && rec.Output.Pix != nil: // the model saw the photo on its background
		img = draw.Record(photo, rec)
		img.Alpha, img.Behind = resizedAlpha(photo, img.Size()), photo.Behind
	default:
		img = withAlpha(photo, func(opaque *imageio.Image) *imageio.Image { return draw.Record(opaque, rec) })
	}
	img.PixelAspect, img.Metadata = photo.PixelAspect, photo.Metadata
	return img
}

// Blur returns the photo with the targets hidden, and with no time of capture. It may
// change the photo.
func Blur(photo *imageio.Image, targets []result.Detection) *imageio.Image {
	photo.Metadata.Captured = imageio.CaptureTime{}
	if photo.Alpha == nil {
		blur.Hide(photo, targets)
		return photo
	}
	if photo.Behind == nil { // the colours under the alpha must not be mixed in
		imageio.Background{}.Apply(photo)
	}
	// A face keeps its transparent surroundings. But writing or a drawing can be read from
	// its alpha alone, so there the alpha is blurred too.
	drawings := slices.DeleteFunc(slices.Clone(targets), func(d result.Detection) bool { return isSolid(photo.Crop(d.Box.Pixels())) })
	img := photo
	if len(drawings) > 0 {
		img = withAlpha(photo, func(opaque *imageio.Image) *imageio.Image {
			blur.Hide(opaque, drawings)
			return opaque
		})
		img.PixelAspect, img.Metadata = photo.PixelAspect, photo.Metadata
	}
	blur.Hide(img, targets)
	showBackground(img)
	return img
}

// isSolid says whether the alpha of a part of a photo is no more than its outline: most
// of it is opaque, and a row or a column crosses an edge at most twice on average.
func isSolid(part *imageio.Image) bool {
	if part.Alpha == nil {
		return true
	}
	distance := func(a, b uint8) int { return int(max(a, b) - min(a, b)) }
	var opaque, across, down int
	for y := range part.Height {
		row, above := part.AlphaRow(y), part.AlphaRow(max(y-1, 0))
		for x, alpha := range row {
			if alpha >= 250 { // a matte seldom reaches 255
				opaque++
			}
			across += distance(alpha, row[max(x-1, 0)])
			down += distance(alpha, above[x])
		}
	}
	const edges = 2.5 // with some room for hair
	isSmooth := float64(across) <= edges*255*float64(part.Height) && float64(down) <= edges*255*float64(part.Width)
	return isSmooth && 2*opaque >= part.Width*part.Height
}

// showBackground lays img on its background again, after its colours were changed.
func showBackground(img *imageio.Image) {
	if behind := img.Behind; behind != nil {
		img.Lift()
		imageio.Plain(*behind).Apply(img)
	}
}

// withAlpha applies an edit of opaque pictures to a transparent one. It edits the photo
// on black and on white, and the difference between the results is their transparency.
func withAlpha(photo *imageio.Image, edit func(*imageio.Image) *imageio.Image) *imageio.Image {
	img, onWhite := edit(photo.On(imageio.Black)), edit(photo.On(imageio.White))
	img.Alpha, img.Behind = image.NewGray(img.Bounds()), &imageio.Black
	for y := range img.Height {
		dark, light, alpha := img.Row(y), onWhite.Row(y), img.AlphaRow(y)
		for x := range alpha {
			alpha[x] = 255 - (max(light[3*x], dark[3*x]) - dark[3*x])
		}
	}
	if photo.Behind != nil {
		img.Lift()
		imageio.Plain(*photo.Behind).Apply(img)
	}
	return img
}

func resizedAlpha(photo *imageio.Image, size image.Point) *image.Gray {
	resized := imaging.Resize(photo.Alpha, size.X, size.Y, imaging.CatmullRom)
	alpha := image.NewGray(resized.Rect)
	for i := range alpha.Pix {
		alpha.Pix[i] = resized.Pix[4*i]
	}
	return alpha
}
