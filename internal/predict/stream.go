package predict

import (
	"context"
	"errors"
	"io"
	"iter"
	"sync"
	"time"

	"ortrun/internal/media/imageio"
	"ortrun/internal/media/source"
	"ortrun/internal/result"
	"ortrun/internal/tensor"
)

// Output is the answer for one image or frame of a stream.
type Output struct {
	Item   source.Item
	Record *result.Record
	Timing Timing
	Hint   string // advice about the record's error, if there is any
	// Connection counts the times that a live stream broke before this frame.
	Connection int

	// Image is the photo for [Sink.Ready] if the sink wants Pixels, and a
	// video's frame for [Sink.Each] too. It is valid only during that call.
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
	// VideoEnd follows, in that order, the last good frame of each video.
	VideoEnd func() error
}

// job is one place in the order of answers.
type job struct {
	Output
	done     chan struct{}
	frame    *imageio.Image // belongs to the stream, and is reused
	arrived  func()         // tells the batcher to expect this image no longer
	bytes    int64          // of the finished record
	videoEnd bool           // a marker, with no answer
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

// Stream calls each, in input order, with the answer for every image and frame.
// An input that cannot be read gets an error record, and the rest go on.
func (p *Predictor) Stream(ctx context.Context, items iter.Seq[source.Item], each func(*Output) error) error {
	return p.StreamTo(ctx, items, Sink{Each: each})
}

// StreamTo is [Predictor.Stream] with more to do for each answer.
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
	go s.feed(ctx, items) // not waited for: it may be blocked on a list in a pipe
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
		if !j.videoEnd {
			j.Image = j.frame
			err = s.sink.Each(&j.Output)
		} else if s.sink.VideoEnd != nil {
			err = s.sink.VideoEnd()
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

func (s *stream) feed(ctx context.Context, items iter.Seq[source.Item]) {
	defer close(s.order)
	defer close(s.waiting)
	for item := range items {
		if item.Video && item.Err == nil {
			item.Err = s.feedVideo(ctx, item)
			if item.Err == nil {
				continue
			}
		}
		if !s.submit(ctx, newJob(item)) {
			return
		}
	}
}

// feedVideo submits a video's frames, and returns why they ended early, if they did.
func (s *stream) feedVideo(ctx context.Context, item source.Item) error {
	frames, err := s.opts.Reader.openVideo(ctx, item)
	if err != nil {
		return err
	}
	defer frames.Close()
	if !item.IsStream() { // a live camera's frames must not wait for later ones
		ended := s.batcher.announce()
		defer ended()
	}
	for err == nil {
		j := newJob(item)
		var ok bool
		j.frame, ok = receive(ctx, s.frames)
		if !ok {
			return context.Cause(ctx)
		}
		start := time.Now()
		var at result.Frame
		at, err = frames.Next(j.frame)
		if err != nil {
			j.videoEnd = true
			close(j.done)
			send(ctx, s.order, j)
		} else {
			if !frames.IsStill() {
				j.Record.Frame = &at
			}
			j.Connection = frames.Connection()
			j.Timing.Decode = time.Since(start)
			s.submit(ctx, j)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func newJob(item source.Item) *job {
	return &job{Output: Output{Item: item, Record: &result.Record{Source: item.Name}}, done: make(chan struct{})}
}

func (s *stream) submit(ctx context.Context, j *job) bool {
	if !send(ctx, s.order, j) {
		return false
	}
	arrived := s.batcher.announce()
	stop := context.AfterFunc(ctx, arrived) // the job may never be taken
	j.arrived = func() {
		stop()
		arrived()
	}
	return send(ctx, s.waiting, j)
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
