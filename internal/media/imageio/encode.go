package imageio

import (
	"fmt"
	"image"
	"image/png"
	"io"
	"strings"

	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
)

const jpegQuality = 95 // OpenCV's default

// Encode writes img in the format that a file name's extension, such as ".jpg", stands for.
func Encode(w io.Writer, img *Image, ext string) error {
	encode := encoder(ext)
	if encode == nil {
		return fmt.Errorf("cannot write a picture as %q: the formats are .jpg, .png, .bmp and .tif", ext)
	}
	if img.Width == 0 || img.Height == 0 {
		return fmt.Errorf("cannot write a picture of %dx%d", img.Width, img.Height)
	}
	return encode(w, img)
}

// EncodePNG writes any picture, such as a grey or a transparent one, as a PNG.
func EncodePNG(w io.Writer, img image.Image) error {
	return (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(w, img)
}

// CanEncode reports whether [Encode] knows an extension.
func CanEncode(ext string) bool { return encoder(ext) != nil }

func encoder(ext string) func(io.Writer, *Image) error {
	switch strings.ToLower(strings.TrimPrefix(ext, ".")) {
	case "jpg", "jpeg", "jpe", "jfif":
		return encodeJPEG
	case "png":
		return func(w io.Writer, img *Image) error { return EncodePNG(w, img.RGBA()) }
	case "bmp":
		return func(w io.Writer, img *Image) error { return bmp.Encode(w, img.RGBA()) }
	case "tif", "tiff":
		return func(w io.Writer, img *Image) error {
			return tiff.Encode(w, img.RGBA(), &tiff.Options{Compression: tiff.Deflate})
		}
	}
	return nil
}
