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
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/media/ffmpeg"
	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
)

// Ext is the extension of a [Writer]'s file, unless that is the copy of an animation.
const Ext = ".mp4"

const (
	// ticks, to a second, count 24, 25, 29.97, 30, 50 and 60 frames a second exactly.
	ticks = 60_000
	// maxSide is the most that x264 encodes.
	maxSide = 16384
)

// WriterOptions says what a [Writer] adds to the frames, and how it puts the file in place.
type WriterOptions struct {
	// Original, if not nil, is the video that the frames come from. The copy gets its
	// sound, the tags of its colours and its time of capture, and no other metadata.
	Original *Original
	Undated  bool // leave out the time of capture too
	File     atomicfile.Options
}

// A Writer makes a video whose frames keep their own times and the shape of their
// pixels. The file appears whole, on [Writer.Close], or not at all.
type Writer struct {
	WriterOptions
	path    string
	program ffmpeg.Program
	ctx     context.Context
	abort   context.CancelFunc

	frames *io.PipeReader // ffmpeg's end of pipe
	pipe   *io.PipeWriter
	out    *bufio.Writer
	wait   func() error // for ffmpeg's end, and the file's arrival
	size   image.Point  // zero before the first frame
	last   int64        // the last frame's time in ticks
	lost   []string     // the sound tracks that could not be copied

	flattened bool // a frame had an alpha, which an MP4 cannot hold
}

// firstFrame is what ffmpeg's options depend on.
type firstFrame struct {
	pixelAspect, time float64
	metadata          imageio.Metadata
}

// Create starts a video at path. It is an MP4, unless the original is an animation and
// path ends in its [Original.CopyExt]. Cancelling ctx is [Writer.Abort].
func (o WriterOptions) Create(ctx context.Context, path string) (*Writer, error) {
	program, err := ffmpeg.Find(ctx, "saving a video")
	if err != nil {
		return nil, err
	}
	if o.Original == nil {
		o.Original = new(Original)
	}
	w := &Writer{WriterOptions: o, path: path, program: program, wait: func() error { return nil }, last: -1}
	w.ctx, w.abort = context.WithCancel(ctx)
	w.frames, w.pipe = io.Pipe()
	w.out = bufio.NewWriterSize(w.pipe, 64<<10)
	context.AfterFunc(w.ctx, func() { w.frames.CloseWithError(w.ctx.Err()) })
	return w, nil
}

func (w *Writer) isAnimation() bool {
	return w.Original.animation != nil && strings.EqualFold(filepath.Ext(w.path), w.Original.CopyExt())
}

// start runs ffmpeg.
func (w *Writer) start(first firstFrame) {
	encode := w.encode
	if w.hasSound() {
		encode = w.encodeWithSound
	}
	done := make(chan error, 1)
	w.wait = sync.OnceValue(func() error { return <-done })
	go func() {
		defer w.abort()
		done <- w.File.Make(w.path, func(temp string) error {
			if err := encode(w.ctx, temp, first); err != nil {
				return fmt.Errorf("cannot write %s: %w", w.path, err)
			}
			return w.ctx.Err()
		})
	}()
}

// encode writes the frames to a file.
func (w *Writer) encode(ctx context.Context, file string, first firstFrame) error {
	// The encoder is told a frame rate, which ffmpeg estimates from the first frames.
	input := []string{"-f", "ivf", "-c:v", "pam", "-probesize", "200M", "-fpsprobesize", "8", "-i", "pipe:0"}
	var format []string
	switch a := w.Original.animation; {
	case !w.isAnimation():
		format = mp4Options(w.Original, first.pixelAspect)
	case a.isGIF:
		format = gifOptions(a)
	default:
		format = pngOptions(a)
	}
	cmd := w.program.Command(ctx, input, format, w.program.EveryFrame(), w.metadata(), []string{"-y", ffmpeg.File(file)})
	cmd.Stdin = w.frames
	if err := run(cmd, "[error]"); err != nil || !w.isAnimation() {
		return err
	}
	return w.amendAnimation(file, first.metadata)
}

// amendAnimation does what ffmpeg has no option for.
func (w *Writer) amendAnimation(file string, metadata imageio.Metadata) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if w.Undated {
		metadata.Captured = imageio.CaptureTime{}
	}
	if w.Original.animation.isGIF {
		imageio.SeparateGIFFrames(data) // or an opaque frame would show through the next
	} else {
		data = metadata.AddToPNG(data)
	}
	return os.WriteFile(file, data, 0o666)
}

// metadata returns the options that drop all of it but the time of capture.
func (w *Writer) metadata() []string {
	options := []string{"-map_metadata", "-1", "-map_chapters", "-1"}
	if created := w.Original.created; !created.IsZero() && !w.Undated {
		options = append(options, "-metadata", "creation_time="+created.Format(time.RFC3339Nano))
	}
	return options
}

// run also fails if the log has any of the signs, since some versions of ffmpeg exit
// with 0 after failing to write the index.
func run(cmd *exec.Cmd, signs ...string) error {
	var log strings.Builder
	cmd.Stderr = &log
	if err := cmd.Run(); err != nil || containsAny(log.String(), signs...) {
		return ffmpeg.Failure(log.String(), err)
	}
	return nil
}

// CheckSize returns an [imageio.ErrTooLarge] for a picture that no video can hold.
func CheckSize(img *imageio.Image) error {
	if max(img.Width, img.Height) > maxSide {
		return fmt.Errorf("cannot save a video of %dx%d, which is %w of %d pixels on each side",
			img.Width, img.Height, imageio.ErrTooLarge, maxSide)
	}
	return nil
}

// Write adds img, to be shown from the frame's time on. All frames have one size.
func (w *Writer) Write(img *imageio.Image, frame result.Frame) error {
	if err := CheckSize(img); err != nil {
		return err
	}
	if w.size == (image.Point{}) {
		w.size = img.Size()
		w.start(firstFrame{img.PixelAspect, max(frame.Time, 0), img.Metadata})
		_, _ = w.out.Write(ivfHeader(w.size))
	}
	if img.Size() != w.size {
		return fmt.Errorf("frame %d is %dx%d, but the video is %dx%d", frame.Index, img.Width, img.Height, w.size.X, w.size.Y)
	}
	w.last = max(int64(math.Round(frame.Time*ticks)), w.last+1)
	header := ffmpeg.Header{Size: w.size, Alpha: w.isAnimation()}
	prefix := binary.LittleEndian.AppendUint32(nil, uint32(len(header.String())+header.PixelBytes()))
	prefix = binary.LittleEndian.AppendUint64(prefix, uint64(w.last))
	_, _ = w.out.Write(append(prefix, header.String()...))
	w.writePixels(img, header.Alpha)
	w.flattened = w.flattened || !header.Alpha && img.Alpha != nil
	if w.out.Flush() != nil { // it keeps the first error of the writes
		return w.wait() // which knows the cause
	}
	return nil
}

func (w *Writer) writePixels(img *imageio.Image, withAlpha bool) {
	if withAlpha {
		_, _ = w.out.Write(img.NRGBA().Pix)
		return
	}
	if img.Alpha != nil && img.Behind == nil { // the colours under the alpha must not show
		img = img.On(imageio.Black)
	}
	for y := range img.Height {
		_, _ = w.out.Write(img.Row(y))
	}
}

// ivfHeader begins IVF, the simplest container that gives each frame a time.
func ivfHeader(size image.Point) []byte {
	header := []byte("DKIF\x00\x00\x20\x00PAM ")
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
