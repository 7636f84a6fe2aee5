package predict

import (
	"cmp"
	"fmt"

	"ortrun/internal/base/hint"
	"ortrun/internal/model/family"
	"ortrun/internal/model/hub"
	"ortrun/internal/postprocess"
	"ortrun/internal/session"
	"ortrun/internal/session/ortlib"
)

// Options says which model to load, and how to run it. With only Model set, it runs
// on all cores of the CPU, with the model's own thresholds.
type Options struct {
	Model     string           // as [hub.Client.Resolve] takes it
	Overrides family.Overrides // these win over what the model says of itself
	Prompts   Prompts
	Examples  Examples
	Hub       hub.Client
	Library   ortlib.Options
	Log       bool // let ONNX Runtime write its log to stderr

	Thresholds Thresholds // these win over the model's own, and a Request's win over them
	// Tracked lets a stream also report the weak detections with which a tracker
	// follows an object that is hard to see.
	Tracked bool

	Session session.Options // with no Threads, the cores that Workers leave are used

	Workers int // images that are worked on at once; 0 shares out the cores
	Images  int // how many there are, if that is known; with few, each gets more threads
	Batch   int // the most images in a run, where the model's batch size is dynamic

	// FixedShape gives every run the same input shape: images are padded to the
	// full input size, and batches to the full batch size. It is always set on a
	// GPU, where each change of shape makes the convolutions be planned again.
	FixedShape bool

	// With WholeGraph and NoKernels, the graph runs as it is written.
	WholeGraph bool      // compute every box, with no sparse head
	NoKernels  bool      // leave every node to ONNX Runtime
	Precision  Precision // the narrowest arithmetic that our kernels may use; "" is Auto

	Tile    int     // if not 0, squares of this side are run as well as the whole picture
	Overlap float64 // the share of a tile's side that its neighbour also covers

	Then Then

	Reader *Reader                   // for a stream; nil reads with the default limits, and no stdin
	Warn   func(postprocess.Warning) // is called once for each warning
}

const (
	deviceBatch = 8 // the batch size on a GPU where the user names none
	deviceRuns  = 2 // on a GPU, one run computes while the next one's input is copied
)

// chooseBatch fills in Batch.
func (o *Options) chooseBatch(spec *family.Spec, device session.Device) error {
	if spec.Batch > 0 && o.Batch > 0 && o.Batch != spec.Batch {
		return hint.With(fmt.Errorf("the batch is %d, but the model's is fixed at %d", o.Batch, spec.Batch),
			"leave out --batch, or make the model's batch size dynamic with 'ortrun optimize'")
	}
	usual := 1
	// Images of different input sizes cannot share a batch, so it would be mostly padding.
	if !device.IsCPU() && withFullPadding(spec).Recipe.HasOneSize() {
		usual = deviceBatch
	}
	if spec.MaxBatch > 0 && o.Batch > spec.MaxBatch && o.Warn != nil {
		o.Warn(postprocess.Warning(fmt.Sprintf("--batch is lowered to %d, as the model's graph was traced for that many images, and gives wrong answers for more", spec.MaxBatch)))
	}
	o.Batch = cmp.Or(spec.Batch, o.Batch, usual)
	if spec.Batch == 0 && spec.MaxBatch > 0 {
		o.Batch = min(o.Batch, spec.MaxBatch)
	}
	return nil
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
