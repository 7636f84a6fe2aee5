package imageio

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"path/filepath"
	"strings"
)

const sniffLen = 512 // bytes that tell a format

type format struct {
	name string
	open func(data []byte) (*picture, error)
}

// IsImageName reports whether a file in a folder is to be taken for an image.
func IsImageName(path string) bool {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".avif", ".heic", ".heif":
		return true
	}
	return false
}

// sniff tells a file's format from its first bytes.
func sniff(data []byte) (format, error) {
	head := string(data[:min(len(data), sniffLen)])
	switch {
	case strings.HasPrefix(head, "\xff\xd8\xff"):
		return format{"JPEG", openJPEG}, nil
	case strings.HasPrefix(head, "\x89PNG"):
		return format{"PNG", openPNG}, nil
	case head == "":
		return format{}, errors.New("not an image: the file is empty")
	}
	return format{}, errors.New("not an image")
}

// explain puts a decoder's error in the user's terms.
func (f format) explain(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return fmt.Errorf("truncated %s: the file ends before the picture does", f.name)
	}
	return fmt.Errorf("cannot decode this %s: %w", f.name, err)
}

func openPNG(data []byte) (*picture, error) {
	return openWith(png.DecodeConfig, png.Decode, data, pngOrientation(data))
}

// openWith opens a file with one of Go's decoders, which make a whole picture
// in a layout of their own.
func openWith(header func(io.Reader) (image.Config, error), decode func(io.Reader) (image.Image, error), data []byte, turn orientation) (*picture, error) {
	config, err := header(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	size := image.Pt(config.Width, config.Height)
	start := func(context.Context) (rowReader, error) {
		decoded, err := decode(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		if got := decoded.Bounds().Size(); got != size {
			return nil, fmt.Errorf("the header says %dx%d, but the picture is %dx%d", size.X, size.Y, got.X, got.Y)
		}
		return rowsOf(decoded), nil
	}
	scratch := int64(size.X) * int64(size.Y) * bytesPerPixel(config.ColorModel)
	return &picture{size: size, turn: turn, scratch: scratch, start: start}, nil
}
