package imageio

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"os"
	"strings"

	"ortrun/internal/media/ffmpeg"
)

// decodeByFFmpeg returns the first picture of a file in this container. size is what
// its header claims, options are for ffmpeg's input, and pixels is rgb24 or rgba.
func decodeByFFmpeg(ctx context.Context, data []byte, size image.Point, options []string, container, pixels string) (*Image, error) {
	program, err := ffmpeg.Find(ctx, "it")
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp("", "ortrun-*") // ffmpeg must be able to seek
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	err = errors.Join(err, file.Close())
	if err != nil {
		return nil, err
	}
	// The codec's own header may claim more than the container's, which was checked.
	const padding = 256
	limit := fmt.Sprint(min(int64(size.X+padding)*int64(size.Y+padding), 1<<31-1))
	cmd := program.Command(ctx, []string{"-xerror", "-noautorotate", "-max_pixels", limit}, options, ffmpeg.Input(file.Name(), container),
		[]string{"-frames:v", "1", "-pix_fmt", pixels, "-sws_flags", "bilinear+accurate_rnd+full_chroma_int"}, ffmpeg.ToStdout())
	var log strings.Builder
	cmd.Stderr = &log
	out, err := cmd.Output()
	header, short := ffmpeg.ReadHeader(bufio.NewReader(bytes.NewReader(out)))
	if err != nil || short != nil || len(out) < header.PixelBytes() {
		return nil, ffmpeg.Failure(log.String(), errors.New("it gave no picture"))
	}
	pix := out[len(out)-header.PixelBytes():]
	img := &Image{Pix: pix, Stride: 3 * header.Size.X, Width: header.Size.X, Height: header.Size.Y}
	if header.Alpha {
		img = new(Image)
		img.SetRGBA(pix, header.Size)
	}
	return img, nil
}
