package predict

import (
	"context"
	"iter"
	"sync"
	"time"

	"ortrun/internal/media/imageio"
	"ortrun/internal/media/source"
	"ortrun/internal/media/video"
	"ortrun/internal/result"
	"ortrun/internal/tensor"
)

// Output is the answer for one image or frame of a stream.
type Output struct {
	Item   source.Item
	Record *result.Record
	Timing Timing
	Saving time.Duration // the time that [Sink.Ready] took
	Hint   string        // advice about the record's error, if there is any
	// Connection counts the times that a live stream broke before this frame.
	Connection int
	Original   *video.Original // the video that a frame is of
	// Parts is about how many frames or pages the input has answers for, or 0 if that is unknown.
	Parts int

	// Image is the photo for [Sink.Ready] if the sink wants Pixels, and is then a
	// page for [Sink.Each] too, as a video's frame always is. It is valid only during that call.
	Image *imageio.Image
	// Inputs and Outputs are this image's part of the run, each with a batch axis
	// of 1. They are set during [Sink.Ready] if the sink wants Tensors.
	Inputs, Outputs []*tensor.Tensor
}

// Sink receives a stream's answers. An error from it ends the stream. Only Each
// is required.
type Sink struct {
	// Ready is called by the workers, at once and in any order, for each answer
	// that is not an error record.
	Ready   func(*Output) error
	Pixels  bool // Ready wants Output.Image
	Tensors bool // Ready wants Output.Inputs and Output.Outputs, which tiles do not have
	// Each is called in input order, on the caller's goroutine.
	Each func(*Output) error
	// FirstOnly takes only the first picture of an animation or a TIFF, with a warning.
	FirstOnly bool
	// VideoEnd follows, in that order, the last good frame of each video.
	VideoEnd func() error
	// PartsEnd follows the last frame or page of an input that was read to its end.
	PartsEnd func() error
}

// job is one place in the order of answers.
type job struct {
	Output
	input    input
	document *imageio.Document // of a page
	done     chan struct{}
	frame    *imageio.Image // belongs to the stream, and is reused
	arrived  func()         // tells the batcher to expect this image no longer
	bytes    int64          // of the finished record
	marker   func() error   // if not nil, it is called in the place of an answer
}

// stream is one pass over some items.
type stream struct {
	*Predictor
	sink    Sink
	order   chan *job // every job, in input order; its capacity is the window
	waiting chan *job // those that need a worker
	frames  chan *imageio.Image
	backlog *backlog
}

// Stream calls each, in input order, with the answer for every image file and
// every frame of a video. An input that cannot be read gets an error record, and the
// rest go on.
func (p *Predictor) Stream(ctx context.Context, items iter.Seq[source.Item], each func(*Output) error) error {
	return p.StreamTo(ctx, items, Sink{Each: each, FirstOnly: true})
}

// StreamTo is [Predictor.Stream] with more to do for each answer. It also
// answers for every frame of an animation, and every page of a document.
func (p *Predictor) StreamTo(ctx context.Context, items iter.Seq[source.Item], sink Sink) error {
	busy := p.Concurrency()
	s := &stream{
		Predictor: p, sink: sink,
		order:   make(chan *job, 2*busy+32), // room for the others to pass one slow image
		waiting: make(chan *job, busy),
		frames:  make(chan *imageio.Image, busy+p.opts.Reader.framesAhead()),
		backlog: newBacklog(),
	}
	for range cap(s.frames) {
		s.frames <- &imageio.Image{}
	}

	ctx, stop := context.WithCancelCause(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop(nil)
	for range busy {
		workers.Go(func() {
			if err := s.work(ctx); err != nil {
				stop(err)
			}
		})
	}
	go s.feed(ctx, items) // not waited for: it may be blocked on a video in a pipe
	return s.deliver(ctx)
}

func (s *stream) deliver(ctx context.Context) error {
	for {
		j, ok := receive(ctx, s.order)
		if ok {
			receive(ctx, j.done)
		}
		if !ok || ctx.Err() != nil {
			return context.Cause(ctx)
		}
		var err error
		if j.marker != nil {
			err = j.marker()
		} else {
			j.Image = j.frame
			err = s.sink.Each(&j.Output)
		}
		if err != nil {
			return err
		}
		s.backlog.add(-j.bytes)
		if j.frame != nil {
			s.frames <- j.frame
		}
	}
}

// send reports false if ctx ended first.
func send[T any](ctx context.Context, to chan<- T, value T) bool {
	select {
	case to <- value:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// receive reports false if from is closed, or ctx ended first.
func receive[T any](ctx context.Context, from <-chan T) (value T, ok bool) {
	select {
	case value, ok = <-from:
	case <-ctx.Done():
	}
	return value, ok
}
