// Package render makes the pictures that show a record: those of --save, --blur,
// --save-map and --cutout. It knows nothing of folders, so that a server can answer
// with the same pictures.
package render

import (
	"cmp"
	"fmt"
	"image"
	"io"

	"ortrun/internal/media/imageio"
	"ortrun/internal/report/blur"
	"ortrun/internal/result"
)

// Kind is what a picture shows.
type Kind string

// The kinds of picture.
const (
	Annotated Kind = "annotated" // the photo with the record drawn on it, or the model's new picture
	Blurred   Kind = "blurred"   // the photo with the detections hidden
	Map       Kind = "map"       // a class map, a depth map or a matte, in grey
	Cutout    Kind = "cutout"    // the subject of a matte, or the objects that have masks
)

// Options says which picture to make.
type Options struct {
	Kind Kind
	// Ext is the extension of the format that is wanted for an annotated or blurred picture,
	// usually the original's. See [imageio.ExtFor]. The other kinds are always PNG.
	Ext string
	// Background, if it names a colour, fills what a cutout would leave transparent.
	Background imageio.Background
}

// A Picture is ready to be written.
type Picture struct {
	Ext    string // of its format, such as ".jpg"
	Encode func(io.Writer) error
}

// Make returns a picture of a record and the photo that it was made for. For the kinds
// Annotated and Blurred it may change the photo, which must stay valid until the picture
// is encoded. A Map needs no photo.
func Make(photo *imageio.Image, rec *result.Record, opts Options) (Picture, error) {
	var img *imageio.Image
	switch opts.Kind {
	case Annotated:
		img = Annotate(photo, rec)
	case Blurred:
		img = Blur(photo, blur.Targets(rec))
	case Cutout:
		img, opts.Ext = cutout(photo, rec, opts.Background), ".png"
	case Map:
		grey := rec.MapImage()
		if grey == nil {
			return Picture{}, fmt.Errorf("cannot save the map of %s: its record has none", rec.Name())
		}
		return Picture{".png", func(w io.Writer) error { return imageio.EncodePNG(w, grey) }}, nil
	default:
		return Picture{}, fmt.Errorf("there is no picture of the kind %q", opts.Kind)
	}
	return Of(img, opts.Ext), nil
}

// Of returns img as it is, in the wanted format if that can hold it.
func Of(img *imageio.Image, wanted string) Picture {
	ext := imageio.ExtFor(img, cmp.Or(wanted, ".jpg"))
	return Picture{ext, func(w io.Writer) error { return imageio.Encode(w, img, ext) }}
}

// cutout leaves transparent what was so in the photo.
func cutout(photo *imageio.Image, rec *result.Record, background imageio.Background) *imageio.Image {
	shape := image.NewAlpha(photo.Bounds())
	if rec.Map != nil {
		shape = rec.Map.Alpha()
	}
	for _, d := range rec.Detections {
		if d.Mask != nil {
			d.Mask.Pixels.Paint(shape)
		}
	}
	subject := photo.Clone()
	subject.Lift()
	subject.Alpha = (*image.Gray)(shape)
	for y := 0; y < photo.Height && photo.Alpha != nil; y++ {
		alpha := subject.AlphaRow(y)
		for x, own := range photo.AlphaRow(y) {
			alpha[x] = uint8((int(alpha[x])*int(own) + 127) / 255)
		}
	}
	if colour, ok := background.Colour(); ok {
		return subject.On(colour)
	}
	return subject
}
