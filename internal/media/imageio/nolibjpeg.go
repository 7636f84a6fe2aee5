//go:build nolibjpeg || !cgo

package imageio

import (
	"bytes"
	"image"
	"image/jpeg"
	"io"
	"slices"

	"ortrun/internal/base/hint"
)

// JPEGDecoder names the JPEG decoder that this program was built with.
func JPEGDecoder() string { return "Go image/jpeg" }

func openJPEG(data []byte) (*picture, error) {
	const progressiveFrame, huffmanTables = 0xc2, 0xc4
	data = withoutZeroTail(data)
	var count [256]int
	for marker := range jpegSegments(data) {
		count[marker]++
	}
	if count[startOfScan] > maxScans {
		return nil, errTooManyScans
	}
	if count[startOfScan] > 0 && count[huffmanTables] == 0 {
		return nil, hint.With(jpeg.UnsupportedError("arithmetic coding or implied Huffman tables"), "build ortrun without the nolibjpeg tag")
	}
	if count[startOfScan] == 1 && count[progressiveFrame] == 0 && !bytes.HasSuffix(data, []byte{0xff, endOfImage}) {
		// The end marker may be missing. A lone scan that is cut short still fails.
		data = append(slices.Clip(data), 0xff, endOfImage)
	}
	p, err := goDecoder{jpeg.DecodeConfig, jpeg.Decode, jpegHeader}.open(data)
	if err == nil && count[progressiveFrame] > 0 {
		p.scratch *= 4 // four bytes a coefficient
	}
	return p, err
}

// jpegLuma returns nil, so that grey is made from the colours.
func jpegLuma([]byte) (*image.Gray, error) { return nil, nil }

func encodeJPEG(w io.Writer, img *Image) error {
	return jpeg.Encode(w, img.RGBA(), &jpeg.Options{Quality: jpegQuality})
}
