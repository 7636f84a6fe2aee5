package imageio

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
)

const (
	jpegQuality = 95     // OpenCV's default
	maxJPEGSide = 65_500 // libjpeg's limit
)

// An encoder writes one format.
type encoder struct {
	encode      func(io.Writer, *Image) error
	addMetadata func(*Metadata, []byte) []byte // nil if the format has no place for it
	holds       func(*Image) bool              // nil if the format holds any picture
}

var (
	jpegEncoder = encoder{encodeJPEG, (*Metadata).addToJPEG, func(m *Image) bool {
		return m.IsOpaque() && max(m.Width, m.Height) <= maxJPEGSide
	}}
	pngEncoder  = encoder{func(w io.Writer, m *Image) error { return EncodePNG(w, m) }, (*Metadata).AddToPNG, nil}
	bmpEncoder  = encoder{func(w io.Writer, m *Image) error { return bmp.Encode(w, m.RGBA()) }, nil, (*Image).IsOpaque}
	tiffEncoder = encoder{func(w io.Writer, m *Image) error {
		return tiff.Encode(w, m.NRGBA(), &tiff.Options{Compression: tiff.Deflate})
	}, (*Metadata).addToTIFF, nil}

	encoders = map[string]*encoder{
		"jpg": &jpegEncoder, "jpeg": &jpegEncoder, "jpe": &jpegEncoder, "jfif": &jpegEncoder,
		"png": &pngEncoder, "bmp": &bmpEncoder, "tif": &tiffEncoder, "tiff": &tiffEncoder,
	}
)

func encoderOf(ext string) *encoder { return encoders[strings.ToLower(strings.TrimPrefix(ext, "."))] }

// Encode writes img and its Metadata in the format that a file name's extension, such
// as ".jpg", stands for. A format with no alpha shows img on its background.
func Encode(w io.Writer, img *Image, ext string) error {
	e := encoderOf(ext)
	if e == nil {
		return fmt.Errorf("cannot write a picture as %q: the formats are .jpg, .png, .bmp and .tif", ext)
	}
	if img.Width == 0 || img.Height == 0 {
		return fmt.Errorf("cannot write a picture of %dx%d", img.Width, img.Height)
	}
	if e.addMetadata == nil {
		return e.encode(w, img)
	}
	var file bytes.Buffer
	if err := e.encode(&file, img); err != nil {
		return err
	}
	_, err := w.Write(e.addMetadata(&img.Metadata, file.Bytes()))
	return err
}

// CanEncode reports whether [Encode] knows an extension.
func CanEncode(ext string) bool { return encoderOf(ext) != nil }

// ExtFor returns the extension with which to save img: the wanted one if [Encode] knows
// it, and otherwise ".jpg". It is ".png" if that format would lose img's alpha, or
// cannot hold its size.
func ExtFor(img *Image, wanted string) string {
	if !CanEncode(wanted) {
		wanted = ".jpg"
	}
	if holds := encoderOf(wanted).holds; holds != nil && !holds(img) {
		return ".png"
	}
	return wanted
}
