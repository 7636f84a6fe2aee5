package predict

import (
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"sync/atomic"

	"ortrun/internal/media/imageio"
	"ortrun/internal/media/source"
	"ortrun/internal/media/video"
)

// A Reader turns items into pixels, within one memory budget. It needs no model,
// so it can start on the first image while the model loads. Its fields must be set
// before it is used.
type Reader struct {
	video.Options               // MaxPixels and Background are for pictures too
	Camera        *video.Camera // if not nil, it opens the live streams

	stdin  io.Reader
	budget *imageio.Budget
	ahead  atomic.Pointer[picture]
}

// picture is an image that is being decoded ahead of need.
type picture struct {
	path string
	done chan struct{}
	img  *imageio.Image
	err  error
}

// NewReader returns a Reader of images of up to maxPixels (0 is the default), and
// of every stride-th frame of videos.
func NewReader(stdin io.Reader, maxPixels, stride int) *Reader {
	opts := video.Options{MaxPixels: maxPixels, Stride: stride}
	return &Reader{Options: opts, stdin: stdin, budget: imageio.NewBudget(imageio.DefaultBudget)}
}

// Prefetch starts to decode a file that will be among the items. It lies outside
// the budget, so that nothing waits on it should it not be.
func (r *Reader) Prefetch(ctx context.Context, path string) {
	ahead := &picture{path: path, done: make(chan struct{})}
	r.ahead.Store(ahead)
	go func() {
		defer close(ahead.done)
		ahead.img, ahead.err = r.newDecoder(nil).ReadFile(ctx, path)
	}()
}

func (r *Reader) newDecoder(budget *imageio.Budget) *imageio.Decoder {
	return &imageio.Decoder{MaxPixels: r.MaxPixels, Background: r.Background, Budget: budget}
}

// An input is an item whose content is known.
type input struct {
	source.Item
	file    imageio.File
	content imageio.Content
}

// examine finds out what each item holds, whatever its name is. It looks into
// several files at once, since that may be slow on a network, and keeps their order.
func (r *Reader) examine(ctx context.Context, items iter.Seq[source.Item], atOnce int) iter.Seq[input] {
	pending := make(chan chan input, atOnce)
	go func() { // not waited for: it may be blocked on a list or a picture in a pipe
		defer close(pending)
		for item := range items {
			examined := make(chan input, 1)
			if !send(ctx, pending, examined) {
				return
			}
			go func() { examined <- r.examineOne(item) }()
		}
	}()
	return func(yield func(input) bool) {
		for {
			examined, ok := receive(ctx, pending)
			if !ok {
				return
			}
			if in, ok := receive(ctx, examined); !ok || !yield(in) {
				return
			}
		}
	}
}

func (r *Reader) examineOne(item source.Item) input {
	in := input{Item: item, file: imageio.File{Path: item.Path}}
	if item.Video || item.Err != nil {
		return in
	}
	switch {
	case item.Path != "":
		in.file, in.Err = loadIfPipe(item.Path)
	case r.stdin != nil:
		in.file, in.Err = imageio.Load(r.stdin)
	default:
		in.Err = errors.New("this command reads no image from stdin")
	}
	if in.Err == nil {
		in.content = in.file.Content()
	}
	return in
}

// loadIfPipe reads a file at once if it cannot be read twice.
func loadIfPipe(path string) (imageio.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		if pipe, err := os.Open(path); err == nil {
			defer pipe.Close()
			return imageio.Load(pipe)
		}
	}
	return imageio.File{Path: path}, nil // reading it gives any error
}

// read returns an input's first picture, which is valid until decoder is released.
func (r *Reader) read(ctx context.Context, decoder *imageio.Decoder, in input) (*imageio.Image, error) {
	switch ahead := r.ahead.Load(); {
	case in.Err != nil:
		return nil, in.Err
	case in.file.Data != nil:
		return decoder.Decode(ctx, in.file.Data)
	case ahead != nil && ahead.path == in.Path && decoder.Bands == 0 && r.ahead.CompareAndSwap(ahead, nil):
		select {
		case <-ahead.done:
			return ahead.img, ahead.err
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return decoder.ReadFile(ctx, in.Path)
}

func (r *Reader) openVideo(ctx context.Context, in input) (video.Frames, error) {
	switch {
	case in.content == imageio.Animated:
		return r.OpenAnimation(ctx, in.file)
	case !in.IsStream():
		return r.Open(ctx, in.Path)
	case r.Camera != nil:
		return r.Camera.Open(ctx, in.Path, r.Options)
	}
	return r.OpenStream(ctx, in.Path)
}

// framesAhead is how many frames may be read while every worker is busy. Each
// would grow stale as it waited, so there are none when frames are dropped.
func (r *Reader) framesAhead() int {
	if r.Camera != nil && r.Camera.DropFrames {
		return 0
	}
	return 2
}
