package predict

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"ortrun/internal/media/imageio"
	"ortrun/internal/media/source"
	"ortrun/internal/media/video"
)

// A Reader turns items into pixels, within one memory budget. It needs no model,
// so it can start on the first image while the model loads.
type Reader struct {
	Camera *video.Camera // if not nil, it opens the live streams

	stdin     io.Reader
	maxPixels int
	stride    int
	budget    *imageio.Budget
	ahead     atomic.Pointer[picture]
}

// picture is an image that is being decoded ahead of need.
type picture struct {
	path    string
	done    chan struct{}
	decoder imageio.Decoder
	img     *imageio.Image
	err     error
}

// NewReader returns a Reader of images of up to maxPixels (0 is the default), and
// of every stride-th frame of videos.
func NewReader(stdin io.Reader, maxPixels, stride int) *Reader {
	return &Reader{stdin: stdin, maxPixels: maxPixels, stride: stride, budget: imageio.NewBudget(imageio.DefaultBudget)}
}

// Prefetch starts to decode a file that will be among the items. It lies outside
// the budget, so that nothing waits on it should it not be.
func (r *Reader) Prefetch(ctx context.Context, path string) {
	ahead := &picture{path: path, done: make(chan struct{}), decoder: imageio.Decoder{MaxPixels: r.maxPixels}}
	r.ahead.Store(ahead)
	go func() {
		defer close(ahead.done)
		ahead.img, ahead.err = ahead.decoder.ReadFile(ctx, path)
	}()
}

func (r *Reader) newDecoder() *imageio.Decoder {
	return &imageio.Decoder{MaxPixels: r.maxPixels, Budget: r.budget}
}

// read returns an item's pixels, which are valid until decoder is released.
func (r *Reader) read(ctx context.Context, decoder *imageio.Decoder, item source.Item) (*imageio.Image, error) {
	switch ahead := r.ahead.Load(); {
	case item.Err != nil:
		return nil, item.Err
	case ahead != nil && ahead.path == item.Path && decoder.Bands == 0 && r.ahead.CompareAndSwap(ahead, nil):
		return await(ctx, ahead)
	case item.Path != "":
		return decoder.ReadFile(ctx, item.Path)
	case r.stdin == nil:
		return nil, errors.New("this command reads no image from stdin")
	}
	// A read of stdin cannot be cancelled, so it is left behind instead.
	piped := &picture{done: make(chan struct{}), decoder: imageio.Decoder{MaxPixels: r.maxPixels, Bands: decoder.Bands}}
	go func() {
		defer close(piped.done)
		piped.img, piped.err = piped.decoder.Read(ctx, r.stdin)
	}()
	return await(ctx, piped)
}

func await(ctx context.Context, p *picture) (*imageio.Image, error) {
	select {
	case <-p.done:
		return p.img, p.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (r *Reader) openVideo(ctx context.Context, item source.Item) (video.Frames, error) {
	if r.Camera != nil && item.IsStream() {
		return r.Camera.Open(ctx, item.Path, r.stride, r.maxPixels)
	}
	open := video.Open
	if item.IsStream() {
		open = video.OpenStream
	}
	frames, err := open(ctx, item.Path, r.stride)
	if err != nil {
		return nil, err
	}
	frames.MaxPixels = r.maxPixels
	return frames, nil
}

// framesAhead is how many frames may be read while every worker is busy. Each
// would grow stale as it waited, so there are none when frames are dropped.
func (r *Reader) framesAhead() int {
	if r.Camera != nil && r.Camera.DropFrames {
		return 0
	}
	return 2
}
