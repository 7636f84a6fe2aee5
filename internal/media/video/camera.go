package video

import (
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"sync/atomic"
	"time"

	"ortrun/internal/media/ffmpeg"
	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
)

// The wait before another connection doubles from the first of these to the second.
const (
	firstBackOff = 250 * time.Millisecond
	lastBackOff  = 15 * time.Second
)

// A Camera says how a live stream is followed, and counts its frames.
type Camera struct {
	// Reconnect connects again whenever the stream breaks or ends, since a camera
	// that restarts often closes its connection in good order.
	Reconnect bool
	// Timeout, if not 0, ends the attempts once there has been no frame for so long.
	Timeout time.Duration
	// DropFrames gives the newest frame each time, and drops those before it.
	DropFrames bool
	// Note is told of outages and dropped frames. It is called from other goroutines.
	Note func(message string)

	received, dropped atomic.Int64
}

// Counts returns how many frames have arrived with DropFrames, after the stride,
// and how many of those were dropped.
func (c *Camera) Counts() (received, dropped int) {
	return int(c.received.Load()), int(c.dropped.Load())
}

// Frames is a [Reader], or a [Camera]'s stream.
type Frames interface {
	Next(dst *imageio.Image) (result.Frame, error)
	// Connection counts the connections that broke before the frame that Next last returned.
	Connection() int
	IsStill() bool
	// Original describes the video, once Next has returned a frame.
	Original() *Original
	Close()
}

// Open is [Options.OpenStream] with the Camera's settings.
func (c *Camera) Open(ctx context.Context, address string, opts Options) (Frames, error) {
	ctx, stop := context.WithCancel(ctx)
	opts.Stride = max(opts.Stride, 1)
	f := &feed{Camera: c, ctx: ctx, stop: stop, address: address, opts: opts, seen: time.Now(), backOff: firstBackOff}
	err := f.connect()
	if err != nil {
		err = f.reconnect(err)
	}
	if err != nil {
		stop()
		return nil, err
	}
	if c.DropFrames && !f.IsStill() {
		return keepNewest(f), nil
	}
	return f, nil
}

// A feed joins the connections to one address into one video.
type feed struct {
	*Camera
	ctx     context.Context
	stop    context.CancelFunc
	address string
	opts    Options

	reader     *Reader
	origin     result.Frame // the reader's frame 0 has this number and time in the feed
	connection int

	last result.Frame // the last frame returned
	size image.Point  // of that frame, and zero before the first
	seen time.Time    // when it was read, or else when the feed was opened

	backOff time.Duration
	cause   string // of the outage in progress, as it was last noted
}

func (f *feed) Connection() int     { return f.connection }
func (f *feed) IsStill() bool       { return f.reader.IsStill() }
func (f *feed) Original() *Original { return f.reader.Original() }
func (f *feed) started() bool       { return f.size != image.Point{} }

func (f *feed) Close() {
	f.reader.Close()
	f.stop()
}

// connect makes one attempt. Frame numbers go on without a gap, and times leave
// a gap as long as the outage. The frames are scaled to the size that they had.
func (f *feed) connect() error {
	outage := time.Since(f.seen)
	reader, err := f.opts.openStream(f.ctx, input{source: f.address, live: true, size: f.size})
	if err != nil {
		return err
	}
	if f.started() && reader.IsStill() {
		reader.Close()
		return errors.New("the address gives a still picture in place of the stream")
	}
	f.reader = reader
	if f.started() {
		f.origin = result.Frame{Index: f.last.Index + f.opts.Stride, Time: f.last.Time + outage.Seconds()}
	}
	return nil
}

func (f *feed) Next(dst *imageio.Image) (result.Frame, error) {
	for {
		frame, err := f.reader.Next(dst)
		if err == nil {
			return f.place(frame, dst.Size()), nil
		}
		finished := f.IsStill() || f.reader.input.answer.recording && errors.Is(err, io.EOF)
		if finished && f.connection > 0 {
			return frame, errors.New("the address is a file and not a live stream, so its frames were repeated after the connection broke")
		}
		if finished {
			return frame, err
		}
		f.reader.Close()
		if err := f.reconnect(err); err != nil {
			return frame, err
		}
	}
}

// place gives a frame of the current connection its number and time in the feed.
func (f *feed) place(frame result.Frame, size image.Point) result.Frame {
	frame.Index += f.origin.Index
	frame.Time += f.origin.Time
	if f.cause != "" {
		f.Note(fmt.Sprintf("connected, after %.1f s without a frame; the stream goes on at frame %d", time.Since(f.seen).Seconds(), frame.Index))
		f.cause = ""
		f.backOff = firstBackOff
		if f.started() {
			f.connection++
		}
	}
	f.last = frame
	f.size = size
	f.seen = time.Now()
	return frame
}

// reconnect tries until there is a new connection, or returns why there will be
// none. cause is how the last one ended.
func (f *feed) reconnect(cause error) error {
	for ; cause != nil; cause = f.connect() {
		incurable := errors.Is(cause, ffmpeg.ErrMissing) || errors.Is(cause, imageio.ErrTooLarge) ||
			errors.Is(cause, errUntrusted) && !f.started()
		if !f.Reconnect || incurable || f.ctx.Err() != nil {
			return cause
		}
		if errors.Is(cause, io.EOF) {
			cause = errors.New("the stream has ended")
		}
		wait := f.backOff
		if f.Timeout > 0 {
			wait = min(wait, f.Timeout-time.Since(f.seen))
		}
		if wait <= 0 {
			return fmt.Errorf("gave up after %s without a frame: %w", f.Timeout, cause)
		}
		if cause.Error() != f.cause {
			f.cause = cause.Error()
			f.Note(f.cause + "; connecting again")
		}
		f.backOff = min(2*f.backOff, lastBackOff)
		select {
		case <-time.After(wait):
		case <-f.ctx.Done():
			return f.ctx.Err()
		}
	}
	return nil
}
