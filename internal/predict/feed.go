package predict

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"ortrun/internal/media/imageio"
	"ortrun/internal/media/source"
	"ortrun/internal/postprocess"
	"ortrun/internal/result"
)

// feed makes a job of each picture, frame and page.
func (s *stream) feed(ctx context.Context, items iter.Seq[source.Item]) {
	defer close(s.order)
	defer close(s.waiting)
	for in := range s.opts.Reader.examine(ctx, items, s.Concurrency()) {
		if feedParts := s.partsFeeder(&in); feedParts != nil {
			in.Err = feedParts(ctx, in)
			if in.Err == nil {
				s.mark(ctx, newJob(in), s.sink.PartsEnd)
				continue
			}
		}
		if !s.submit(ctx, newJob(in)) {
			return
		}
	}
}

// partsFeeder returns the function that submits an input's frames or pages, and says
// why they ended early, if they did. It is nil for an input with one answer.
func (s *stream) partsFeeder(in *input) func(context.Context, input) error {
	switch {
	case in.Err != nil:
		return nil
	case in.Video:
		return s.feedVideo
	case s.sink.FirstOnly || s.Spec.Recipe.TakesBands(): // the pages are then the bands
		return nil
	case in.content == imageio.Animated:
		in.Video = true
		return s.feedVideo
	case in.content == imageio.Paged:
		return s.feedPages
	}
	return nil
}

// feedPages leaves it to the workers to decode the pages, side by side.
func (s *stream) feedPages(ctx context.Context, in input) error {
	document, err := in.file.Document(ctx)
	if err != nil {
		return err
	}
	for page := 1; page <= document.Pages; page++ {
		j := newJob(in)
		j.document, j.Record.Frame = document, result.Page(page)
		j.Parts = document.Pages
		if s.sink.Pixels {
			j.frame, _ = receive(ctx, s.frames)
		}
		if !s.submit(ctx, j) {
			return context.Cause(ctx)
		}
	}
	return document.Damage
}

func (s *stream) feedVideo(ctx context.Context, in input) error {
	frames, err := s.opts.Reader.openVideo(ctx, in)
	if err != nil {
		return err
	}
	defer frames.Close()
	if !in.IsStream() { // a live camera's frames must not wait for later ones
		ended := s.batcher.announce()
		defer ended()
	}
	for first := true; ; first = false {
		j := newJob(in)
		var ok bool
		j.frame, ok = receive(ctx, s.frames)
		if !ok {
			return context.Cause(ctx)
		}
		start := time.Now()
		at, err := frames.Next(j.frame)
		if err != nil {
			return s.endVideo(ctx, j, err)
		}
		if !frames.IsStill() {
			j.Record.Frame = &at
		}
		j.Connection, j.Original = frames.Connection(), frames.Original()
		j.Parts = j.Original.Frames(s.opts.Reader.Stride)
		j.Timing.Decode = time.Since(start)
		if count := j.Original.VideoStreams; first && count > 1 && !in.IsStream() { // a playlist's are copies of one
			s.warn(postprocess.Warning(fmt.Sprintf("%s has %d video streams, and only the first is read", in.Name, count)))
		}
		s.submit(ctx, j)
	}
}

// endVideo makes j the marker after a video's last frame. cause is how the video ended.
func (s *stream) endVideo(ctx context.Context, j *job, cause error) error {
	s.mark(ctx, j, s.sink.VideoEnd)
	if errors.Is(cause, io.EOF) {
		return nil
	}
	return cause
}

// mark has call, which may be nil, called in j's turn.
func (s *stream) mark(ctx context.Context, j *job, call func() error) {
	j.marker = call
	if call == nil {
		j.marker = func() error { return nil }
	}
	close(j.done)
	send(ctx, s.order, j)
}

func newJob(in input) *job {
	return &job{Output: Output{Item: in.Item, Record: &result.Record{Source: in.Name}}, input: in, done: make(chan struct{})}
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
