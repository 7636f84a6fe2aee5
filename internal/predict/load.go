package predict

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"ortrun/internal/model/family"
	"ortrun/internal/postprocess"
	"ortrun/internal/preprocess"
	"ortrun/internal/session"
	"ortrun/internal/session/ortlib"
)

// An OptionError says that an option does not suit the model.
type OptionError struct{ error }

func (e OptionError) Unwrap() error { return e.error }

// Startup is how long each phase of [Load] took. The library loads while the model
// is read, so Library is only the part of that time that was left.
type Startup struct{ Model, Library, Session time.Duration }

// Load returns a predictor for opts.Model. It downloads the model and ONNX Runtime
// if they are missing.
func Load(ctx context.Context, opts Options) (*Predictor, error) {
	// A library that is installed loads while the model is read. One that must be
	// downloaded waits until the model is known to be usable.
	installed := opts.Library
	installed.Offline = true
	started := make(chan error, 1)
	go func() { started <- StartRuntime(ctx, installed, opts.Log) }()

	p := newPredictor(opts)
	lap := stopwatch()
	err := p.read(ctx)
	p.Startup.Model = lap()
	switch isStarted := <-started == nil; {
	case err == nil && !isStarted:
		err = StartRuntime(ctx, opts.Library, opts.Log)
	case err != nil && isStarted && !errors.As(err, &OptionError{}):
		err = cmp.Or(p.checkLoads(), err)
	}
	if err != nil {
		return nil, err
	}
	p.Startup.Library = lap()

	if err := p.loadSecond(ctx); err != nil {
		return nil, err
	}
	if p.Second != nil && p.Second.PairedWith != "" {
		err := OptionError{fmt.Errorf("--then takes one model, and %s stands for two", opts.Then.Model)}
		return nil, errors.Join(err, p.Second.Close())
	}
	if err := p.open(); err != nil {
		return nil, errors.Join(err, p.Second.Close())
	}
	p.Startup.Session = lap()
	return p, nil
}

// checkLoads reports a file that ONNX Runtime refuses, for which no advice on its settings would help.
func (p *Predictor) checkLoads() error {
	if p.File == nil || !p.File.OnDisk() {
		return nil
	}
	s, err := session.Open(p.File, p.opts.Session)
	if err != nil {
		return err
	}
	return s.Close()
}

// stopwatch returns a function that gives the time since its last call.
func stopwatch() func() time.Duration {
	last := time.Now()
	return func() time.Duration {
		took := time.Since(last)
		last = last.Add(took)
		return took
	}
}

// read reads the model, and checks the options that depend on it.
func (p *Predictor) read(ctx context.Context) (err error) {
	p.Model, err = p.opts.ReadModel(ctx)
	if err != nil {
		return err
	}
	p.opts.Then.Model = cmp.Or(p.opts.Then.Model, p.PairedWith)
	recipe := &p.Spec.Recipe
	session.Warm(recipe.Channels * recipe.Size.X * recipe.Size.Y)

	p.names = p.Spec.Names()
	p.thresholds, err = p.opts.Thresholds.Over(p.Spec.Thresholds(), p.names)
	if err != nil {
		return OptionError{fmt.Errorf("--%w", err)}
	}
	return p.checkThen()
}

// warnings returns what the user should hear before trusting the answers.
func warnings(spec *family.Spec, lowest float64) []string {
	if float32(lowest) >= float32(spec.Floor) {
		return spec.Notes
	}
	floor := fmt.Sprintf("a threshold of %.3g is baked into the model's graph, so --conf %g finds nothing below it", spec.Floor, lowest)
	return append(slices.Clone(spec.Notes), floor)
}

// StartRuntime finds or installs ONNX Runtime and starts it, unless it is running.
func StartRuntime(ctx context.Context, search ortlib.Options, log bool) error {
	if session.Started() {
		return nil
	}
	library, err := ortlib.Find(ctx, search)
	if err != nil {
		return err
	}
	return session.Start(library.Path, log)
}

// open makes the session and the batches of a model that has been read.
func (p *Predictor) open() error {
	for _, warning := range warnings(p.Spec, p.thresholds.Lowest()) {
		p.warn(postprocess.Warning(warning))
	}
	opts := &p.opts
	device, err := session.ParseDevice(opts.Session.Device, opts.Session.ProviderOptions)
	if err != nil {
		return err
	}
	if err := opts.chooseBatch(p.Spec, device); err != nil {
		return err
	}
	if opts.Tile > 0 || p.thresholds.Thorough { // even one picture has views for all workers
		opts.Images = 0
	}
	opts.shareCores(runtime.GOMAXPROCS(0))
	opts.Session.Spin = opts.Session.Spin && p.Second == nil // spinning would starve the second model
	opts.FixedShape = opts.FixedShape || !device.IsCPU()
	if opts.Reader == nil {
		opts.Reader = NewReader(nil, 0, 1)
	}
	if opts.FixedShape {
		p.Spec = withFullPadding(p.Spec)
	}

	p.embedder = sync.OnceValues(p.Embedder)
	p.outputs = planOutputs(p.File)
	p.batcher = newBatcher(p, device)
	opts.Session.InputShapes = p.fixedInputShapes()
	go p.batcher.warm()
	if err := p.openSession(device); err != nil {
		return err
	}
	p.completePlan()
	return nil
}

// withFullPadding returns a copy of spec that pads every image to the full input
// size, where it would pad only to a multiple of the stride.
func withFullPadding(spec *family.Spec) *family.Spec {
	padded := *spec
	recipe := &spec.Recipe
	letterboxes := recipe.Resize == preprocess.Letterbox || recipe.Resize == preprocess.TopLeft
	if letterboxes && recipe.Pad != preprocess.PadZero { // a DETR's boxes would move with padding that it never saw
		padded.Recipe.Stride = 0
	}
	return &padded
}
