//go:build nolibjpeg || !cgo

package imageio

import (
	"image/jpeg"
	"io"
)

// JPEGDecoder names the JPEG decoder that this program was built with.
func JPEGDecoder() string { return "Go image/jpeg" }

func openJPEG(data []byte) (*picture, error) {
	return openWith(jpeg.DecodeConfig, jpeg.Decode, data, jpegOrientation(data))
}

func encodeJPEG(w io.Writer, img *Image) error {
	return jpeg.Encode(w, img.RGBA(), &jpeg.Options{Quality: jpegQuality})
}
