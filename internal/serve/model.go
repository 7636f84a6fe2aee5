package serve

import (
	"cmp"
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
	"ortrun/internal/report/render"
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
	classes  []string
	pictures []render.Kind
	report   *inspect.Report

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
	rec, err := p.Predict(ctx, predict.Request{Image: blank})
	if err != nil {
		return nil, err
	}
	maxPixels := opts.MaxPixels
	if made := rec.Output; made != nil { // the limit holds for the enlarged picture too
		maxPixels = max(maxPixels/max(made.Width*made.Height/(warmUpSide*warmUpSide), 1), 1)
	}
	s := &served{
		Model: m, classes: p.Spec.Names(), pictures: render.KindsFor(p.Spec.Task), report: report,
		places:   make(chan struct{}, p.Concurrency()+opts.Queue),
		decoders: make(chan *imageio.Decoder, p.Concurrency()+1),
	}
	for range cap(s.decoders) {
		s.decoders <- &imageio.Decoder{MaxPixels: maxPixels, Budget: pixels, Bands: p.Spec.Recipe.Bands()}
	}
	return s, nil
}

// timing is where a request's time went, after its upload.
type timing struct{ queue, decode, predict time.Duration }

// An outcome is what is known of the work on one image, besides its record.
type outcome struct {
	timing   timing
	warnings []string
	objects  *int  // how many were found, or hidden in a blurred picture; nil if the model finds no objects
	picture  reply // if one was wanted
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

// A request is what a client wants of one image.
type request struct {
	file       []byte
	source     string // a label for the record
	thresholds predict.Thresholds
	background imageio.Background
	picture    *render.Options // nil unless a picture is wanted
}

// newRequest asks for the record, with the server's own settings.
func (s *served) newRequest(body *upload) request {
	return request{file: body.file, source: cmp.Or(body.name, "-"), background: s.Predictor.Options().Reader.Background}
}

// enter takes a place in the queue.
func (s *served) enter() (leave func(), err error) {
	select {
	case s.places <- struct{}{}:
		return func() { <-s.places }, nil
	default:
		return nil, refuse(http.StatusServiceUnavailable, "the queue of %s is full", s.Name)
	}
}

// answer returns the record for a request, and fills in o. The work is dropped when ctx ends.
func (s *served) answer(ctx context.Context, req request, o *outcome) (*result.Record, error) {
	leave, err := s.enter()
	if err != nil {
		return nil, err
	}
	defer leave()

	start := time.Now()
	var decoder *imageio.Decoder
	select {
	case decoder = <-s.decoders:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	defer func() {
		decoder.Release()
		s.decoders <- decoder
	}()
	o.timing.queue = time.Since(start)

	decoder.Background = req.background
	img, err := decoder.Decode(ctx, req.file)
	if err != nil {
		return nil, refuseImage(err)
	}
	o.timing.decode = time.Since(start) - o.timing.queue
	if img.Warning != "" {
		o.warnings = append(o.warnings, "the image "+string(img.Warning))
	}

	rec, err := s.Predictor.Predict(ctx, predict.Request{Image: img, Thresholds: req.thresholds, Warn: o.gatherWarnings()})
	o.timing.predict = time.Since(start) - o.timing.queue - o.timing.decode
	if err != nil {
		return nil, refuseAnswer(err)
	}
	rec.Source = req.source
	if rec.Detections != nil {
		o.objects = new(len(rec.Detections))
	}
	if req.picture != nil {
		err = o.makePicture(img, rec, *req.picture)
	}
	return rec, err
}

// refuseAnswer gives its status to a predictor's error that the client can do something about.
func refuseAnswer(err error) error {
	if errors.Is(err, imageio.ErrTooLarge) || errors.Is(err, predict.ErrTooMany) {
		return &refusal{http.StatusRequestEntityTooLarge, err}
	}
	return err
}

// refuseImage gives a decoder's error its status.
func refuseImage(err error) error {
	switch {
	case errors.Is(err, imageio.ErrTooLarge):
		return &refusal{http.StatusRequestEntityTooLarge, err}
	case errors.Is(err, ffmpeg.ErrMissing), errors.Is(err, libtiff.ErrMissing),
		errors.Is(err, imageio.ErrFormat) && hint.Of(err) != "": // which says what to do with this kind of file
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
