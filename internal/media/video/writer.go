package video

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"io"
	"math"
	"strings"
	"sync"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/media/ffmpeg"
	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
)

// Ext is the extension for a [Writer]'s file.
const Ext = ".mp4"

// ticks, to a second, count 24, 25, 29.97, 30, 50 and 60 frames a second exactly.
const ticks = 60_000

// A Writer makes an MP4 file, without sound, whose frames keep their own times.
// The file appears whole, on [Writer.Close], or not at all.
type Writer struct {
	abort context.CancelFunc
	pipe  *io.PipeWriter
	out   *bufio.Writer
	wait  func() error // for ffmpeg's end, and the file's arrival
	size  image.Point  // zero before the first frame
	last  int64        // the last frame's time in ticks
}

// Create starts a video at path. Cancelling ctx is [Writer.Abort].
func Create(ctx context.Context, path string) (*Writer, error) {
	program, err := ffmpeg.Find(ctx, "saving a video")
	if err != nil {
		return nil, err
	}
	ctx, abort := context.WithCancel(ctx)
	frames, pipe := io.Pipe()
	context.AfterFunc(ctx, func() { frames.CloseWithError(ctx.Err()) })
	done := make(chan error, 1)
	go func() {
		done <- atomicfile.Make(path, func(temp string) error {
			var log strings.Builder
			cmd := program.Command(ctx, encoderOptions(), program.EveryFrame(), []string{"-f", "mp4", ffmpeg.File(temp)})
			cmd.Stdin, cmd.Stderr = frames, &log
			// Some versions exit with 0 after failing to write the index.
			if err := cmd.Run(); err != nil || strings.Contains(log.String(), "[error]") {
				return fmt.Errorf("cannot write %s: %w", path, ffmpeg.Failure(log.String(), err))
			}
			return ctx.Err()
		})
		abort()
	}()
	wait := sync.OnceValue(func() error { return <-done })
	return &Writer{abort: abort, pipe: pipe, out: bufio.NewWriterSize(pipe, 64<<10), wait: wait, last: -1}, nil
}

func encoderOptions() []string {
	return []string{
		// The encoder is told a frame rate, which ffmpeg estimates from the first frames.
		"-f", "ivf", "-c:v", "ppm", "-probesize", "200M", "-fpsprobesize", "8", "-i", "pipe:0",
		// Players want 4:2:0, and so even sides.
		"-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix=bt709,format=yuv420p", "-colorspace", "bt709",
		// The first is for H.264, the second for the MPEG-4 of builds without it.
		"-preset", "veryfast", "-q:v", "3",
		"-enc_time_base", fmt.Sprint("1/", ticks),
	}
}

// Write adds img, to be shown from the frame's time on. All frames have one size.
func (w *Writer) Write(img *imageio.Image, frame result.Frame) error {
	if w.size == (image.Point{}) {
		w.size = img.Size()
		_, _ = w.out.Write(ivfHeader(w.size))
	}
	if img.Size() != w.size {
		return fmt.Errorf("frame %d is %dx%d, but the video is %dx%d", frame.Index, img.Width, img.Height, w.size.X, w.size.Y)
	}
	w.last = max(int64(math.Round(frame.Time*ticks)), w.last+1)
	header := fmt.Sprintf("P6\n%d %d\n255\n", img.Width, img.Height)
	length := binary.LittleEndian.AppendUint32(nil, uint32(len(header)+3*img.Width*img.Height))
	_, _ = w.out.Write(append(binary.LittleEndian.AppendUint64(length, uint64(w.last)), header...))
	for y := range img.Height {
		_, _ = w.out.Write(img.Row(y))
	}
	if w.out.Flush() != nil { // it keeps the first error of the writes
		return w.wait() // which knows the cause
	}
	return nil
}

// ivfHeader begins IVF, the simplest container that gives each frame a time.
func ivfHeader(size image.Point) []byte {
	header := []byte("DKIF\x00\x00\x20\x00PPM ")
	header = binary.LittleEndian.AppendUint16(header, uint16(size.X))
	header = binary.LittleEndian.AppendUint16(header, uint16(size.Y))
	header = binary.LittleEndian.AppendUint32(header, ticks)
	header = binary.LittleEndian.AppendUint32(header, 1)
	return append(header, make([]byte, 8)...) // the number of frames is unknown
}

// Close finishes the video and puts it in place.
func (w *Writer) Close() error {
	if w.size == (image.Point{}) {
		w.Abort()
		return errors.New("cannot write a video with no frames")
	}
	w.pipe.Close()
	return w.wait()
}

// Abort leaves no file behind. After Close it does nothing.
func (w *Writer) Abort() {
	w.abort()
	_ = w.wait() // it was killed
}
