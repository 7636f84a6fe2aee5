package imageio

import (
	"context"
	"fmt"
	"image"
	"io"
	"os"
)

// ReadSize returns the upright size of the picture at path, without decoding its pixels.
// Errors do not repeat the path.
func ReadSize(ctx context.Context, path string) (image.Point, error) {
	const usualHeader = 256 << 10
	file, err := os.Open(path)
	if err != nil {
		return image.Point{}, unreadable(err)
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, usualHeader))
	if err != nil {
		return image.Point{}, unreadable(err)
	}
	format, err := sniff(start)
	if err != nil {
		return image.Point{}, err
	}
	if format.name == "JPEG" { // other formats may keep their orientation after the pixels
		if size, err := format.uprightSize(start); err == nil {
			return size, nil
		}
	}
	rest, err := io.ReadAll(io.LimitReader(file, MaxFileSize))
	if err != nil {
		return image.Point{}, unreadable(err)
	}
	size, err := format.uprightSize(append(start, rest...))
	if err != nil {
		return image.Point{}, format.explain(ctx, err)
	}
	return size, nil
}

func (f format) uprightSize(data []byte) (size image.Point, err error) {
	defer func() {
		if cause := recover(); cause != nil { // a library's slip on a damaged file
			err = fmt.Errorf("%v", cause)
		}
	}()
	p, err := f.open(data)
	if err != nil {
		return size, err
	}
	if p.close != nil {
		p.close()
	}
	return p.turn.size(p.size), nil
}
