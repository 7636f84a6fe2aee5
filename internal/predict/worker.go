package predict

import (
	"context"
	"image"
	"slices"
	"time"

	"ortrun/internal/base/hint"
	"ortrun/internal/media/imageio"
	"ortrun/internal/postprocess"
	"ortrun/internal/preprocess"
	"ortrun/internal/result"
	"ortrun/internal/tensor"
)

// worker takes images through every step, in buffers of its own.
type worker struct {
	*stream
	pictures *imageio.Decoder
	filler   *preprocess.Filler
	answers  *postprocess.Decoder
	// A batch holds inputs of one size, so that an image gets the same answer
	// whatever runs beside it. Several fill at once where sizes are mixed.
	batches []*batch
}

const (
	openBatches = 4
	// linger is how long a batch that is not full waits for another image. A
	// coprocess that sends one path at a time must still get its answer.
	linger = 2 * time.Millisecond
)

func newWorker(s *stream) *worker {
	pictures := s.opts.Reader.newDecoder()
	if s.opts.Tile == 0 && !s.sink.Pixels {
		pictures.Rows = s.Spec.Recipe.Rows
	}
	return &worker{
		stream:   s,
		pictures: pictures,
		filler:   preprocess.NewFiller(s.Spec.Recipe),
		answers:  postprocess.NewDecoder(s.Spec.Head, s.Spec.Labels, s.opts.Decode, s.warn),
	}
}

func (w *worker) serve(ctx context.Context) error {
	for {
		j, ok := receive(ctx, w.work)
		if !ok {
			return nil
		}
		for taken := 1; j != nil; taken++ {
			if err := w.prepare(ctx, j); err != nil {
				return err
			}
			j = nil
			if taken < w.opts.Batch {
				select {
				case j = <-w.work:
				case <-time.After(linger):
				}
			}
		}
		for _, b := range w.batches {
			if err := w.run(ctx, b); err != nil {
				return err
			}
		}
	}
}

// prepare decodes a job's image, and puts it and its tiles into batches.
func (w *worker) prepare(ctx context.Context, j *job) error {
	defer w.pictures.Release()
	img := j.frame
	if img == nil {
		start := time.Now()
		var err error
		img, err = w.opts.Reader.read(ctx, w.pictures, j.Item)
		if err != nil {
			j.Record.Error, j.Hint = err.Error(), hint.Of(err)
			close(j.done)
			return nil
		}
		j.Timing.Decode = time.Since(start)
	}
	j.Record.Width, j.Record.Height = img.Width, img.Height
	j.Image = j.frame
	if w.sink.Pixels && j.frame == nil {
		j.Image = img
		if w.opts.Batch > 1 {
			j.Image = img.Clone() // the next image is decoded before this one has run
		}
	}

	views := []image.Rectangle{img.Bounds()}
	if w.opts.Tile > 0 && max(img.Width, img.Height) > w.opts.Tile {
		views = append(postprocess.Tiles(img.Size(), w.opts.Tile, w.opts.Overlap), views...)
	}
	j.views, j.pending = make([][]result.Detection, len(views)), len(views)
	for i, view := range views {
		if err := w.place(ctx, img.Crop(view), slot{job: j, view: i, origin: view.Min}); err != nil {
			return err
		}
	}
	return nil
}

// place preprocesses one view into a batch, and runs that if it is then full.
func (w *worker) place(ctx context.Context, img *imageio.Image, s slot) error {
	s.plan = w.Spec.Recipe.Plan(img.Size())
	b, err := w.batchFor(ctx, s.plan.Input)
	if err != nil {
		return err
	}
	start := time.Now()
	if err := b.add(w.filler, img, s); err != nil {
		return err
	}
	s.job.Timing.Preprocess += time.Since(start)
	if len(b.slots) < b.capacity {
		return nil
	}
	return w.run(ctx, b)
}

// batchFor returns a batch with room for an input of this size.
func (w *worker) batchFor(ctx context.Context, size image.Point) (*batch, error) {
	at := slices.IndexFunc(w.batches, func(b *batch) bool { return len(b.slots) > 0 && b.size == size })
	if at < 0 {
		at = slices.IndexFunc(w.batches, func(b *batch) bool { return len(b.slots) == 0 })
	}
	if at < 0 && len(w.batches) < openBatches {
		at, w.batches = len(w.batches), append(w.batches, w.newBatch())
	}
	if at < 0 {
		at = 0
		if err := w.run(ctx, w.batches[at]); err != nil {
			return nil, err
		}
	}
	w.batches[at].size = size
	return w.batches[at], nil
}

// run runs a batch, decodes each of its answers, and leaves it empty.
func (w *worker) run(ctx context.Context, b *batch) error {
	if len(b.slots) == 0 {
		return nil
	}
	inputs, outputs, took, err := b.run(ctx)
	if err != nil {
		return err
	}
	for i, s := range b.slots {
		j, start := s.job, time.Now()
		if err := w.answers.Decode(j.Record, outputs, i, s.plan); err != nil {
			return hint.With(err, "it was read as %s: 'ortrun inspect' says why, --family sets another, and 'ortrun run' shows the raw outputs", w.Spec.Family)
		}
		j.pending--
		if len(j.views) > 1 {
			postprocess.Shift(j.Record.Detections, s.origin)
			j.views[s.view] = j.Record.Detections
			if j.pending == 0 {
				j.Record.Detections = w.answers.Merge(slices.Concat(j.views...))
			}
		} else if w.sink.Ready != nil {
			j.Inputs, j.Outputs = slotOf(inputs, i, true), slotOf(outputs, i, w.Spec.Head.Form != postprocess.BatchRows)
		}
		j.Timing.Run += took / time.Duration(len(b.slots))
		j.Timing.Postprocess += time.Since(start)
		if j.pending == 0 {
			if err := w.finish(j); err != nil {
				return err
			}
		}
	}
	clear(b.slots)
	b.slots = b.slots[:0]
	return nil
}

func (w *worker) finish(j *job) error {
	if w.sink.Ready != nil {
		if err := w.sink.Ready(&j.Output); err != nil {
			return err
		}
	}
	j.Image, j.Inputs, j.Outputs, j.views = nil, nil, nil, nil
	close(j.done)
	return nil
}

// slotOf returns views of one image's part of a run's tensors. A tensor with no
// batch axis is given whole.
func slotOf(tensors []*tensor.Tensor, slot int, batched bool) []*tensor.Tensor {
	views := slices.Clone(tensors)
	for i, t := range tensors {
		if view, err := t.Narrow(0, slot, 1); err == nil && batched {
			views[i] = view
		}
	}
	return views
}
