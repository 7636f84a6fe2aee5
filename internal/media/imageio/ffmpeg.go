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
// its header claims, and options are for ffmpeg's input.
func decodeByFFmpeg(ctx context.Context, data []byte, size image.Point, options []string, container string) (*Image, error) {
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
		[]string{"-frames:v", "1", "-sws_flags", "bilinear+accurate_rnd+full_chroma_int"}, ffmpeg.ToStdout())
	var log strings.Builder
	cmd.Stderr = &log
	out, err := cmd.Output()
	size, short := ffmpeg.ReadHeader(bufio.NewReader(bytes.NewReader(out)))
	if err != nil || short != nil || len(out) < 3*size.X*size.Y {
		return nil, ffmpeg.Failure(log.String(), errors.New("it gave no picture"))
	}
	return &Image{Pix: out[len(out)-3*size.X*size.Y:], Stride: 3 * size.X, Width: size.X, Height: size.Y}, nil
}
