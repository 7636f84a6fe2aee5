package predict

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"ortrun/internal/model/family"
	"ortrun/internal/model/hub"
	"ortrun/internal/onnx"
	"ortrun/internal/postprocess"
	"ortrun/internal/preprocess"
	"ortrun/internal/session"
	"ortrun/internal/session/ortlib"
)

// Model is a model's file, without its weights, and how to use it.
type Model struct {
	File *onnx.Model
	Spec *family.Spec
}

// Files lists the model's own file, and then any that hold its weights.
func (m Model) Files() []string {
	weights, _ := m.File.ExternalFiles() // opening a session reports any error
	return append([]string{m.File.Path}, weights...)
}

// LoadOptions says where a model and ONNX Runtime come from, and how to run them.
type LoadOptions struct {
	Options
	Overrides family.Overrides // these win over what the model says of itself
	Hub       hub.Client
	Library   ortlib.Options
	Log       bool // let ONNX Runtime write its log to stderr

	// Configure, if set, may change the options once the model has been read, or
	// refuse the model before anything costly is done.
	Configure func(Model, *Options) error
}

// Load returns a predictor for a model's name: a path, a name in the catalogue,
// or an hf: reference. It downloads the model and ONNX Runtime if they are missing.
func Load(ctx context.Context, name string, opts LoadOptions) (*Predictor, error) {
	// A library that is installed loads while the model is read. One that must be
	// downloaded waits until the model is known to be usable.
	installed := opts.Library
	installed.Offline = true
	started := make(chan error, 1)
	go func() { started <- StartRuntime(ctx, installed, opts.Log) }()

	m, err := ReadModel(ctx, name, &opts.Hub, opts.Overrides)
	if err == nil && opts.Configure != nil {
		err = opts.Configure(m, &opts.Options)
	}
	if err == nil {
		recipe := &m.Spec.Recipe
		session.Warm(recipe.Channels * recipe.Size.X * recipe.Size.Y)
	}
	if <-started != nil && err == nil {
		err = StartRuntime(ctx, opts.Library, opts.Log)
	}
	if err != nil {
		return nil, err
	}
	if opts.Warn != nil {
		for _, warning := range warnings(m.Spec, &opts.Decode) {
			opts.Warn(postprocess.Warning(warning))
		}
	}
	return Open(m.File, m.Spec, opts.Options)
}

// warnings returns what the user should hear before trusting the answers.
func warnings(spec *family.Spec, thresholds *postprocess.Options) []string {
	lowest := thresholds.Lowest()
	if thresholds.MaxDet == 0 || float32(lowest) >= float32(spec.Floor) {
		return spec.Notes
	}
	floor := fmt.Sprintf("a threshold of %.3g is baked into the model's graph, so --conf %g finds nothing below it", spec.Floor, lowest)
	return append(slices.Clone(spec.Notes), floor)
}

// StartRuntime finds or installs ONNX Runtime, and starts it.
func StartRuntime(ctx context.Context, search ortlib.Options, log bool) error {
	library, err := ortlib.Find(ctx, search)
	if err != nil {
		return err
	}
	return session.Start(library.Path, log)
}

// ReadModel finds a model and works out its Spec. If only the Spec fails, the
// file is returned with the error.
func ReadModel(ctx context.Context, name string, client *hub.Client, overrides family.Overrides) (Model, error) {
	found, err := client.Resolve(ctx, name)
	if err != nil {
		return Model{}, err
	}
	file, err := onnx.Open(found.Path)
	if err != nil {
		return Model{}, err
	}
	overrides.Catalogue = found.Spec
	spec, err := family.Resolve(file, overrides)
	return Model{File: file, Spec: spec}, err
}

// Open is the last part of [Load], for a model that has been read. ONNX Runtime
// must have been started.
func Open(file *onnx.Model, spec *family.Spec, opts Options) (*Predictor, error) {
	device, err := session.ParseDevice(opts.Session.Device, opts.Session.ProviderOptions)
	if err != nil {
		return nil, err
	}
	if err := opts.chooseBatch(spec, device); err != nil {
		return nil, err
	}
	opts.shareCores(runtime.GOMAXPROCS(0))
	opts.Session.Spin = opts.Session.Spin && opts.Then == nil // spinning would starve the second model
	opts.FixedShape = opts.FixedShape || !device.IsCPU()
	if opts.Decode.MaxDet == 0 {
		opts.Decode = postprocess.Defaults()
	}
	if opts.Reader == nil {
		opts.Reader = NewReader(nil, 0, 1)
	}
	if opts.FixedShape {
		spec = withFullPadding(spec)
	}

	p := &Predictor{Model: Model{File: file, Spec: spec}, opts: opts, outputs: planOutputs(file)}
	p.batcher = newBatcher(p, device)
	p.opts.Session.InputShapes = p.fixedInputShapes()
	go p.batcher.warm()
	if err := p.openSession(device); err != nil {
		return nil, err
	}
	p.completePlan()
	return p, nil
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
