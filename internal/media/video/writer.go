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
	"os/exec"
	"slices"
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

// WriterOptions says what a [Writer] adds to the frames, and how it puts the file in place.
type WriterOptions struct {
	// SoundOf, if not "", is the video file that the frames come from. Its sound, if
	// it has any, is carried over, and none of its metadata is.
	SoundOf string
	File    atomicfile.Options
}

// A Writer makes an MP4 file whose frames keep their own times and the shape of
// their pixels. The file appears whole, on [Writer.Close], or not at all.
type Writer struct {
	abort context.CancelFunc
	start func(pixelAspect, time float64) // runs ffmpeg, once the first frame is known
	pipe  *io.PipeWriter
	out   *bufio.Writer
	wait  func() error // for ffmpeg's end, and the file's arrival
	size  image.Point  // zero before the first frame
	last  int64        // the last frame's time in ticks
}

// Create starts a video without sound at path. Cancelling ctx is [Writer.Abort].
func Create(ctx context.Context, path string) (*Writer, error) {
	return WriterOptions{}.Create(ctx, path)
}

// Create is [Create] with options.
func (o WriterOptions) Create(ctx context.Context, path string) (*Writer, error) {
	program, err := ffmpeg.Find(ctx, "saving a video")
	if err != nil {
		return nil, err
	}
	ctx, abort := context.WithCancel(ctx)
	frames, pipe := io.Pipe()
	context.AfterFunc(ctx, func() { frames.CloseWithError(ctx.Err()) })
	w := &Writer{abort: abort, pipe: pipe, out: bufio.NewWriterSize(pipe, 64<<10), wait: func() error { return nil }, last: -1}
	w.start = func(pixelAspect, time float64) {
		done := make(chan error, 1)
		w.wait = sync.OnceValue(func() error { return <-done })
		go func() {
			defer abort()
			done <- o.File.Make(path, func(temp string) error {
				cmd := program.Command(ctx, o.inputs(time), encoderOptions(pixelAspect), program.EveryFrame(), []string{"-y", "-f", "mp4", ffmpeg.File(temp)})
				cmd.Stdin = frames
				if err := o.run(cmd); err != nil {
					return fmt.Errorf("cannot write %s: %w", path, err)
				}
				return ctx.Err()
			})
		}()
	}
	return w, nil
}

func (o WriterOptions) run(cmd *exec.Cmd) error {
	var log strings.Builder
	cmd.Stderr = &log
	err := cmd.Run()
	// Some versions exit with 0 after failing to write the index. A flaw in the
	// original's sound is logged as an error too, but spoils only a moment of it.
	failed := strings.Contains(log.String(), "[error]")
	if o.SoundOf != "" {
		failed = containsAny(log.String(), "Error writing", "Error closing")
	}
	if err != nil || failed {
		return ffmpeg.Failure(log.String(), err)
	}
	return nil
}

// inputs returns the options that read the frames, the first of which has this time, and the sound.
func (o WriterOptions) inputs(time float64) []string {
	// The encoder is told a frame rate, which ffmpeg estimates from the first frames.
	frames := []string{"-f", "ivf", "-c:v", "ppm", "-probesize", "200M", "-fpsprobesize", "8", "-i", "pipe:0"}
	if o.SoundOf == "" {
		return frames
	}
	// ffmpeg starts each input at 0, but the picture may have started after the sound.
	offset := []string{"-itsoffset", fmt.Sprintf("%.6f", time)}
	// MP4 cannot hold the sound of every camera as it is, so it is encoded again.
	sound := []string{"-map", "0:v", "-map", "1:a?", "-c:a", "aac", "-map_metadata", "-1", "-map_chapters", "-1"}
	return slices.Concat(offset, frames, ffmpeg.Input(o.SoundOf, containers), sound)
}

func encoderOptions(pixelAspect float64) []string {
	// Players want 4:2:0, and so even sides.
	filters := "pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix=bt709,format=yuv420p"
	if pixelAspect > 0 && pixelAspect != 1 {
		filters += fmt.Sprintf(",setsar=%f:max=1000", pixelAspect) // which finds 16/15 again in 1.066667
	}
	return []string{
		"-vf", filters, "-colorspace", "bt709",
		// The first is for H.264, the second for the MPEG-4 of builds without it.
		"-preset", "veryfast", "-q:v", "3",
		"-enc_time_base:v", fmt.Sprint("1/", ticks),
	}
}

// Write adds img, to be shown from the frame's time on. All frames have one size.
func (w *Writer) Write(img *imageio.Image, frame result.Frame) error {
	if w.size == (image.Point{}) {
		w.size = img.Size()
		w.start(img.PixelAspect, max(frame.Time, 0))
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
