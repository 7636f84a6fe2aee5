package predict

import (
	"context"
	"errors"
	"fmt"
	"time"

	"ortrun/internal/base/hint"
	"ortrun/internal/media/imageio"
	"ortrun/internal/postprocess"
)

// work takes a stream's jobs, one at a time, from the file to the record.
func (s *stream) work(ctx context.Context) error {
	decoder := s.opts.Reader.newDecoder(s.opts.Reader.budget)
	decoder.Bands = s.Spec.Recipe.Bands()
	if !s.needsPixelsAfterPreprocessing() {
		decoder.Rows = s.Spec.Recipe.Rows
	}
	for {
		s.backlog.waitForRoom(ctx)
		j, ok := receive(ctx, s.waiting)
		if !ok {
			return nil
		}
		if err := s.answer(ctx, j, decoder); err != nil {
			return err
		}
		j.bytes = j.Record.Bytes()
		s.backlog.add(j.bytes)
		close(j.done)
	}
}

func (s *stream) needsPixelsAfterPreprocessing() bool {
	return s.sink.Pixels || s.thresholds.Thorough || s.mayTile() || s.Second != nil
}

// answer fills in a job's record. An image that cannot be read or answered gets an error
// record, and a model that cannot run at all ends the stream.
func (s *stream) answer(ctx context.Context, j *job, decoder *imageio.Decoder) error {
	defer j.arrived()
	defer decoder.Release()

	img, err := s.pixelsOf(ctx, j, decoder)
	if err != nil {
		j.Record.Error, j.Hint = err.Error(), hint.Of(err)
		return nil
	}
	if img.Warning != "" {
		s.warnOfFile(j.Record.Name(), img.Warning)
	}

	if s.sink.Tensors && s.isTiled(img) {
		j.Record.Error = "the picture is run in several tiles, and --save-tensors writes only one run for each image"
		return nil
	}

	trace := &trace{joined: j.arrived, keepTensors: s.sink.Tensors, timing: j.Timing}
	if !s.needsPixelsAfterPreprocessing() {
		trace.filled = decoder.Release
	}
	rec, err := s.predict(ctx, img, s.streamThresholds(), trace)
	if err != nil && s.isFaultOfPicture(ctx, err) {
		j.Record.Error, j.Hint = err.Error(), hint.Of(err)
		return nil
	}
	if err != nil {
		return err
	}
	rec.Source, rec.Frame = j.Record.Source, j.Record.Frame
	j.Record = rec
	j.Timing = trace.timing
	if s.sink.Ready == nil {
		return nil
	}

	ready := j.Output
	ready.Inputs, ready.Outputs = trace.inputs, trace.outputs
	if s.sink.Pixels || j.frame != nil {
		ready.Image = img
	}
	start := time.Now()
	defer func() { j.Saving = time.Since(start) }()
	return s.sink.Ready(&ready)
}

// pixelsOf decodes a job's picture, unless that is a video's frame.
func (s *stream) pixelsOf(ctx context.Context, j *job, decoder *imageio.Decoder) (*imageio.Image, error) {
	if j.frame != nil && j.document == nil {
		return j.frame, nil
	}
	start := time.Now()
	defer func() { j.Timing.Decode = time.Since(start) }()
	if j.document == nil {
		return s.opts.Reader.read(ctx, decoder, j.input)
	}
	page, err := decoder.ReadPage(ctx, j.document, j.Record.Frame.Index)
	if err == nil && j.frame != nil { // it is needed until the pages before it are done
		*j.frame = *page.Clone()
	}
	return page, err
}

// isFaultOfPicture says whether other pictures may be answered after this error, as they
// may where a graph cannot take one picture's size.
func (s *stream) isFaultOfPicture(ctx context.Context, err error) bool {
	if errors.Is(err, postprocess.ErrNotFinite) || errors.Is(err, imageio.ErrTooLarge) || errors.Is(err, ErrTooMany) {
		return true
	}
	sizeVaries := !s.Spec.Recipe.HasOneSize() || s.Spec.Recipe.TakesBands()
	return sizeVaries && s.answersPlainPicture(ctx) && (s.Second == nil || s.Second.answersPlainPicture(ctx))
}

func (p *Predictor) answersPlainPicture(ctx context.Context) bool {
	const side = 256
	plain := imageio.New(side, side).WithBands(p.Spec.Recipe.Bands())
	_, err := p.predictWhole(ctx, plain, p.thresholds, &trace{})
	return err == nil
}

// warnOfFile names the first file that gets each warning.
func (s *stream) warnOfFile(name string, warning imageio.Warning) {
	if _, told := s.warned.LoadOrStore(warning, true); !told {
		s.warn(postprocess.Warning(fmt.Sprintf("%s %s (further such files are not named)", name, warning)))
	}
}
