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

// exactScaling makes ffmpeg convert colours without its shortcuts.
const exactScaling = "bilinear+accurate_rnd+full_chroma_int"

// convertByFFmpeg returns what ffmpeg prints for a file in this container. size is what
// its header claims, and options are for ffmpeg's input.
func convertByFFmpeg(ctx context.Context, data []byte, size image.Point, options []string, container string,
	output func(ffmpeg.Program) []string,
) ([]byte, error) {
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
	checks := []string{"-xerror", "-noautorotate", "-max_pixels", limit}
	cmd := program.Command(ctx, checks, options, ffmpeg.Input(file.Name(), container), output(program))
	var log strings.Builder
	cmd.Stderr = &log
	out, err := cmd.Output()
	if err != nil || len(out) == 0 {
		return nil, ffmpeg.Failure(log.String(), errNoPicture)
	}
	return out, nil
}

var errNoPicture = errors.New("it gave no picture")

// decodeByFFmpeg is [convertByFFmpeg] for the first picture. pixels is rgb24 or rgba.
func decodeByFFmpeg(ctx context.Context, data []byte, size image.Point, options []string, container, pixels string) (*Image, error) {
	out, err := convertByFFmpeg(ctx, data, size, options, container, func(ffmpeg.Program) []string {
		return append([]string{"-frames:v", "1", "-pix_fmt", pixels, "-sws_flags", exactScaling}, ffmpeg.ToStdout()...)
	})
	if err != nil {
		return nil, err
	}
	header, err := ffmpeg.ReadHeader(bufio.NewReader(bytes.NewReader(out)))
	if err != nil || len(out) < header.PixelBytes() {
		return nil, ffmpeg.Failure("", errNoPicture)
	}
	pix := out[len(out)-header.PixelBytes():]
	img := &Image{Pix: pix, Stride: 3 * header.Size.X, Width: header.Size.X, Height: header.Size.Y}
	if header.Alpha {
		img = new(Image)
		img.SetRGBA(pix, header.Size)
	}
	return img, nil
}
