// Package predict joins the four steps: start a session, turn a photo into a
// tensor, run the model, and decode its outputs.
//
// [Load] does the first step, and [Predictor.Predict] does the other three for
// pixels that are in memory. Everything else calls Predict: the ordered stream of
// files and video frames, a second model on each box, and the server.
package predict

import (
	"context"
	"errors"
	"math"
	"sync"

	"ortrun/internal/base/hint"
	"ortrun/internal/media/imageio"
	"ortrun/internal/postprocess"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
	"ortrun/internal/result/track"
	"ortrun/internal/session"
)

// A Predictor is a model that is ready for images. Its methods may be called from
// many goroutines at once.
type Predictor struct {
	Model
	Session *session.Session
	Second  *Predictor // the model of [Options.Then], or nil
	Startup Startup

	opts        Options
	names       []string            // of the classes
	thresholds  postprocess.Options // those of opts, over the model's own
	thenClasses []int
	plan        Plan
	sparse      bool // the graph has a last input for the confidence threshold
	outputs     []outputPlan
	batcher     *batcher
	warned      *sync.Map
	embedder    func() (string, error) // [Model.Embedder], worked out once
}

func newPredictor(opts Options) *Predictor { return &Predictor{opts: opts, warned: new(sync.Map)} }

// A Request is one picture to answer for.
type Request struct {
	Image      *imageio.Image
	Thresholds Thresholds // these win over the predictor's own
	// Warn, if set, hears each warning that this picture shows, even one that [Options.Warn] has had
	// before. Tiles and crops may call it at once, and with the same warning.
	Warn func(postprocess.Warning)
}

// warnKey finds a request's Warn in the context, which reaches all of its tiles and crops.
type warnKey struct{}

// Predict returns what the model finds in a picture. The record has no Source, and
// shares no memory with the picture or with the predictor. The answer does not depend on
// which other images run before it or beside it.
//
// Calls beyond [Predictor.Concurrency] wait for their turn, or for ctx to end.
func (p *Predictor) Predict(ctx context.Context, req Request) (*result.Record, error) {
	thresholds, err := req.Thresholds.Over(p.thresholds, p.names)
	if err != nil {
		return nil, OptionError{err}
	}
	if req.Warn != nil {
		ctx = context.WithValue(ctx, warnKey{}, req.Warn)
	}
	return p.predict(ctx, req.Image, thresholds, &trace{})
}

func (p *Predictor) predict(ctx context.Context, img *imageio.Image, thresholds postprocess.Options, trace *trace) (*result.Record, error) {
	if err := imageio.CheckSize(img.Size(), math.MaxInt); err != nil {
		return nil, err
	}
	thresholds.ForReading = p.readsLines()
	first := p.predictWhole
	switch {
	case thresholds.Thorough && p.Spec.Task.HasBoxes():
		first = p.search
	case p.isTiled(img):
		first = p.predictTiles
	}
	rec, err := first(ctx, img, thresholds, trace)
	if err == nil && p.Second != nil {
		err = p.runSecond(ctx, img, rec, thresholds, trace)
	}
	if err != nil {
		return nil, err
	}
	return rec, nil
}

// predictWhole runs a picture as the model's recipe places it.
func (p *Predictor) predictWhole(ctx context.Context, img *imageio.Image, thresholds postprocess.Options, trace *trace) (*result.Record, error) {
	return p.runOnce(ctx, img, p.Spec.Recipe.Plan(img.Size()), thresholds, trace)
}

// runOnce takes one picture through the steps. transform says where it lies in the input.
func (p *Predictor) runOnce(ctx context.Context, img *imageio.Image, transform geom.Transform, thresholds postprocess.Options, trace *trace) (*result.Record, error) {
	rec := &result.Record{Width: img.Width, Height: img.Height}

	// A slot is this picture's place in the input and output memory of a run.
	slot, err := p.batcher.join(ctx, transform, trace)
	if err != nil {
		return nil, err
	}
	defer slot.leave()

	// Preprocess: the pixels go straight into the input tensor.
	if err := slot.filler.Fill(slot.input, img, transform); err != nil {
		return nil, err
	}

	// Run: ONNX Runtime reads and writes our memory, with no copy.
	outputs, err := slot.run(thresholds.Lowest())
	if err != nil {
		return nil, err
	}

	// Postprocess: the output tensors become a record in the photo's own pixels.
	slot.decoder.SetOptions(thresholds)
	if err := slot.decoder.Decode(rec, outputs, slot.index, transform); err != nil {
		return nil, p.withDecodingHint(err)
	}
	if rec.Embedding != nil {
		rec.Embedder, err = p.embedder()
	}
	return rec, err
}

func (p *Predictor) withDecodingHint(err error) error {
	if hint.Of(err) != "" {
		return err
	}
	return hint.With(err, "the model was read as %s: 'ortrun inspect' says why, --family chooses another family, and 'ortrun run' shows the raw outputs", p.Spec.Family)
}

// Options returns the options in force, with every default filled in.
func (p *Predictor) Options() Options { return p.opts }

// Thresholds returns the thresholds of a request that gives none.
func (p *Predictor) Thresholds() postprocess.Options { return p.thresholds }

// streamThresholds returns the thresholds at which a stream runs.
func (p *Predictor) streamThresholds() postprocess.Options {
	if !p.opts.Tracked {
		return p.thresholds
	}
	// Where a model's makers report lower scores than is usual, a faint object's are lower too.
	faint := track.LowConfidence * min(p.Spec.Thresholds().Conf/postprocess.Defaults().Conf, 1)
	return p.thresholds.AtMost(max(faint, p.Spec.Floor))
}

// Plan returns the choices that were made when the model was loaded.
func (p *Predictor) Plan() Plan { return p.plan }

// Concurrency returns how many calls of Predict it takes to keep the device busy.
func (p *Predictor) Concurrency() int { return cap(p.batcher.places) }

// Close frees the session, and that of a second model. p may be nil.
func (p *Predictor) Close() error {
	if p == nil {
		return nil
	}
	return errors.Join(p.Session.Close(), p.Second.Close())
}

// warn passes on each warning once.
func (p *Predictor) warn(warning postprocess.Warning) {
	if _, told := p.warned.LoadOrStore(warning, true); !told && p.opts.Warn != nil {
		p.opts.Warn(warning)
	}
}
