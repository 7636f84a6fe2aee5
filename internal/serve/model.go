package serve

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"ortrun/internal/base/hint"
	"ortrun/internal/media/ffmpeg"
	"ortrun/internal/media/imageio"
	"ortrun/internal/media/libtiff"
	"ortrun/internal/model/inspect"
	"ortrun/internal/postprocess"
	"ortrun/internal/predict"
	"ortrun/internal/result"
)

// A Model is a predictor, and the name that clients ask for it by.
type Model struct {
	Name      string
	Predictor *predict.Predictor
}

// served is a Model with its queue.
type served struct {
	Model
	classes []string
	report  *inspect.Report

	places chan struct{} // one for each request that is waiting or being worked on
	// decoders are the idle workers. There is one more than the predictor can
	// take, so that a picture is ready when a run ends.
	decoders chan *imageio.Decoder
}

func newServed(ctx context.Context, m Model, opts Options, pixels *imageio.Budget) (*served, error) {
	p := m.Predictor
	report, err := inspect.Describe(p.File, p.Spec, nil)
	if err != nil {
		return nil, err
	}
	const warmUpSide = 256
	blank := imageio.New(warmUpSide, warmUpSide).WithBands(p.Spec.Recipe.Bands())
	if _, err := p.Predict(ctx, predict.Request{Image: blank}); err != nil {
		return nil, err
	}
	s := &served{
		Model: m, classes: p.Spec.Names(), report: report,
		places:   make(chan struct{}, p.Concurrency()+opts.Queue),
		decoders: make(chan *imageio.Decoder, p.Concurrency()+1),
	}
	for range cap(s.decoders) {
		s.decoders <- &imageio.Decoder{
			MaxPixels: opts.MaxPixels, Budget: pixels, Bands: p.Spec.Recipe.Bands(), Background: p.Options().Reader.Background,
		}
	}
	return s, nil
}

// timing is where a request's time went, after its upload.
type timing struct{ queue, decode, predict time.Duration }

// An outcome is what is known of the work on one image, besides its record.
type outcome struct {
	timing   timing
	warnings []string
}

// gatherWarnings returns a function that adds each warning once, from any goroutine.
func (o *outcome) gatherWarnings() func(postprocess.Warning) {
	var mu sync.Mutex
	return func(warning postprocess.Warning) {
		mu.Lock()
		defer mu.Unlock()
		if !slices.Contains(o.warnings, string(warning)) {
			o.warnings = append(o.warnings, string(warning))
		}
	}
}

// answer returns the record for an image file. The work is dropped when ctx ends.
func (s *served) answer(ctx context.Context, file []byte, thresholds predict.Thresholds) (rec *result.Record, t outcome, err error) {
	select {
	case s.places <- struct{}{}:
		defer func() { <-s.places }()
	default:
		return nil, t, refuse(http.StatusServiceUnavailable, "the queue of %s is full", s.Name)
	}

	start := time.Now()
	var decoder *imageio.Decoder
	select {
	case decoder = <-s.decoders:
	case <-ctx.Done():
		return nil, t, context.Cause(ctx)
	}
	defer func() {
		decoder.Release()
		s.decoders <- decoder
	}()
	t.timing.queue = time.Since(start)

	img, err := decoder.Decode(ctx, file)
	if err != nil {
		return nil, t, refuseImage(err)
	}
	t.timing.decode = time.Since(start) - t.timing.queue
	if img.Warning != "" {
		t.warnings = append(t.warnings, "the image "+string(img.Warning))
	}

	rec, err = s.Predictor.Predict(ctx, predict.Request{Image: img, Thresholds: thresholds, Warn: t.gatherWarnings()})
	t.timing.predict = time.Since(start) - t.timing.queue - t.timing.decode
	return rec, t, err
}

// refuseImage gives a decoder's error its status.
func refuseImage(err error) error {
	switch {
	case errors.Is(err, imageio.ErrTooLarge):
		return &refusal{http.StatusRequestEntityTooLarge, err}
	case errors.Is(err, ffmpeg.ErrMissing), errors.Is(err, libtiff.ErrMissing):
		return &refusal{http.StatusUnsupportedMediaType, err}
	case errors.Is(err, imageio.ErrFormat):
		return &refusal{http.StatusUnsupportedMediaType, hint.With(err, "send the file's own bytes, and not its name, JSON or base64; with curl, write @ before the name")}
	}
	return &refusal{http.StatusBadRequest, err}
}

// model returns the model of that name, or for "" the first.
func (s *Server) model(name string) (*served, error) {
	var names []string
	for _, m := range s.models {
		if name == "" || name == m.Name {
			return m, nil
		}
		names = append(names, m.Name)
	}
	for _, m := range s.models {
		if name == m.Name+".onnx" { // as it was typed after -m
			return m, nil
		}
	}
	err := fmt.Errorf("there is no model %.80q; this server has %s", name, strings.Join(names, ", "))
	return nil, &refusal{http.StatusNotFound, err}
}
