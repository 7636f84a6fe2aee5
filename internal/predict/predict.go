// Package predict joins the four steps: start a session, turn photos into
// tensors, run, and decode the answers.
//
// Workers share one session. Each takes whole images through all the steps in
// buffers of its own, and a bounded window puts the results back in input order.
package predict

import (
	"cmp"
	"fmt"
	"runtime"
	"sync"
	"time"

	"ortrun/internal/base/hint"
	"ortrun/internal/media/imageio"
	"ortrun/internal/media/source"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/sparse"
	"ortrun/internal/postprocess"
	"ortrun/internal/preprocess"
	"ortrun/internal/result"
	"ortrun/internal/session"
	"ortrun/internal/tensor"
)

// Options says how to run a model. Only Decode is required.
type Options struct {
	Decode  postprocess.Options
	Session session.Options // with no Threads, the cores that Workers leave are used

	Workers int // 0 shares out the cores
	Images  int // how many there are, if that is known; with few, each gets more threads
	Batch   int // the most images in a run, where the model leaves that free

	WholeGraph bool // compute every box, even where no score passes

	Tile    int // if not 0, squares of this side are run as well as the whole picture
	Overlap float64

	Reader *Reader                   // nil reads with the default limits, and no stdin
	Warn   func(postprocess.Warning) // is told of each warning once
}

// A Predictor is a model that is ready for images.
type Predictor struct {
	Spec    *family.Spec
	Session *session.Session

	opts    Options
	outputs []outputPlan
	turns   chan struct{} // bounds the runs in progress
	warm    chan *batch   // for the first worker that needs one
	warned  sync.Map
}

// Output is the answer for one image or frame.
type Output struct {
	Item   source.Item
	Record *result.Record
	Timing Timing
	Hint   string // a hint for the record's error, if one is known

	// Image is the photo for [Sink.Ready] if the sink wants Pixels, and a
	// video's frame for [Sink.Each] too. It is valid only during that call.
	Image *imageio.Image
	// Inputs and Outputs are this image's part of the run, each with a batch
	// axis of 1. They are valid only during [Sink.Ready], and nil with tiles.
	Inputs, Outputs []*tensor.Tensor
}

// Timing is what one image cost. A batch's run is shared out evenly.
type Timing struct{ Decode, Preprocess, Run, Postprocess time.Duration }

// deviceBatch is the batch on a GPU where the user names none.
const deviceBatch = 8

// Open builds the model's session. ONNX Runtime must have been started.
func Open(m *onnx.Model, spec *family.Spec, opts Options) (*Predictor, error) {
	device, err := session.ParseDevice(opts.Session.Device, opts.Session.ProviderOptions)
	if err != nil {
		return nil, err
	}
	if spec.Batch > 0 && opts.Batch > 0 && opts.Batch != spec.Batch {
		return nil, hint.With(fmt.Errorf("the batch is %d, but the model's is fixed at %d", opts.Batch, spec.Batch),
			"leave out --batch: it is for a model whose batch is free, as 'ortrun optimize' makes that of most")
	}
	opts.shareCores(runtime.GOMAXPROCS(0))
	runs, together := opts.Workers, 1
	if !device.IsCPU() {
		runs, together = 2, deviceBatch // one run computes while the next is copied
	}
	opts.Batch = cmp.Or(spec.Batch, opts.Batch, together)
	if opts.Reader == nil {
		opts.Reader = NewReader(nil, 0, 1)
	}
	p := &Predictor{Spec: spec, opts: opts, outputs: planOutputs(m), turns: make(chan struct{}, runs), warm: make(chan *batch, 1)}
	go p.warmBatch()
	p.Session, err = openSession(m, spec, opts, device)
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Sparse boxes save about a fifth of a small YOLO's run. They pay only once there
// are more images than this, and while few cells pass the threshold.
const (
	fewImages        = 4
	leastSparseScore = 0.1
)

// openSession opens the model, with a sparse box branch where that is quicker.
func openSession(m *onnx.Model, spec *family.Spec, opts Options, device session.Device) (*session.Session, error) {
	head, lowest := &spec.Head, opts.Decode.Lowest()
	suits := head.Form == postprocess.Dense && head.Scoring == postprocess.Direct && device.IsCPU() && opts.Batch == 1
	pays := lowest >= leastSparseScore && (opts.Images == 0 || opts.Images > fewImages)
	if suits && pays && !opts.WholeGraph {
		if lighter := sparse.Boxes(m, head.Outputs.Main, lowest); lighter != nil {
			if s, err := session.Open(lighter, opts.Session); err == nil { // if not, the file speaks for itself
				return s, nil
			}
		}
	}
	return session.Open(m, opts.Session)
}

// shareCores fills in Workers and Threads. A run on one thread does the most
// work per core, so workers come first. All runs share one pool of Threads-1
// helpers, which gets the cores that are left.
func (o *Options) shareCores(cores int) {
	if o.Workers == 0 {
		o.Workers = max(cores-max(o.Session.Threads, 1)+1, 1)
		if o.Images > 0 {
			o.Workers = min(o.Workers, o.Images)
		}
	}
	if o.Session.Threads == 0 {
		o.Session.Threads = max(cores-o.Workers+1, 1)
	}
	o.Session.Spin = o.Workers == 1
}

// Options returns the options in force, with every default filled in.
func (p *Predictor) Options() Options { return p.opts }

// Close frees the session.
func (p *Predictor) Close() error { return p.Session.Close() }

// Inputs returns new tensors that hold exactly what a run on img alone is given.
func (p *Predictor) Inputs(img *imageio.Image) ([]*tensor.Tensor, error) {
	plan := p.Spec.Recipe.Plan(img.Size())
	b := &batch{p: p, size: plan.Input, capacity: max(p.Spec.Batch, 1)}
	if err := b.add(preprocess.NewFiller(p.Spec.Recipe), img, slot{plan: plan}); err != nil {
		return nil, err
	}
	return b.inputs()
}

func (p *Predictor) warn(warning postprocess.Warning) {
	if _, told := p.warned.LoadOrStore(warning, true); !told && p.opts.Warn != nil {
		p.opts.Warn(warning)
	}
}
