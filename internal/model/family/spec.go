// Package family works out what a model is: how to feed it, and how to read it.
//
// Each field of the answer, a [Spec], comes from the first of these that has it:
// flags, a MODEL.ortrun.json beside the model, the catalogue, the model's
// metadata, its Hugging Face config files, its shapes and graph, and its
// family's defaults. A file's name is never evidence.
package family

import (
	"cmp"
	"strconv"

	"ortrun/internal/model/family/trace"
	"ortrun/internal/onnx"
	"ortrun/internal/postprocess"
	"ortrun/internal/preprocess"
	"ortrun/internal/result"
	"ortrun/internal/tensor"
)

// Spec is all that the pipeline needs to know of a model.
type Spec struct {
	Family   string
	Evidence string // for the family, in plain words
	Task     result.Task
	Labels   []string // by class; may be short or empty, and may have gaps

	Inputs []Input // in the model's order
	Batch  int     // 0 where it is free
	// MaxBatch, if not 0, is the most images that one run may hold, although the
	// batch is declared free. A graph that was traced with a loop over the batch
	// gives no boxes for the images beyond those that it was traced with.
	MaxBatch int
	Stride   int // of the model's coarsest level
	Recipe   preprocess.Recipe
	Head     postprocess.Head

	// IoU is the overlap above which the model's makers suppress a box, or 0 if it is the usual one.
	IoU float64
	// Floor is the confidence below which the graph itself drops detections, or 0.
	Floor float64
	// Notes are what the user should hear before trusting the answers.
	Notes []string
	// Files are the sidecar and the config files that were read.
	Files []string

	origins        map[string]string // by the keys of MODEL.ortrun.json
	scalingAssumed bool              // the scale, mean and std are a guess
	defaultAnchors bool              // the anchors are the makers' own, which training often replaces
}

// Names returns the name under which each class is reported, which is its number
// where it has no label. It is empty if nothing says how many classes there are.
func (s *Spec) Names() []string {
	names := make([]string, cmp.Or(min(s.Head.Classes, maxClasses), len(s.Labels)))
	copy(names, s.Labels)
	for class, name := range names {
		if name == "" {
			names[class] = strconv.Itoa(class)
		}
	}
	return names
}

// Thresholds returns the default thresholds for this model.
func (s *Spec) Thresholds() postprocess.Options {
	opts := postprocess.Defaults()
	opts.IoU = cmp.Or(s.IoU, opts.IoU)
	return opts
}

// maxClasses bounds the names that are made up. ImageNet-21k has 21,843 classes.
const maxClasses = 1 << 20

// Role is what one of a model's inputs is for.
type Role int

// The roles.
const (
	Pixels      Role = iota
	ImageSize        // [batch, 2]: the width and height to which boxes are scaled
	PixelMask        // [batch, height, width]: ones where the input is not padding
	ImageShape       // [batch, 2]: the input's height and width
	ScaleFactor      // [batch, 2]: what boxes are divided by, which is 1 to leave them in the input's pixels
)

// Input is one of a model's inputs.
type Input struct {
	Role  Role
	DType tensor.DType
	Shape []int // -1 where free
}

// Origins that are not a file's name.
const (
	fromFlag      = "flag"
	fromCatalogue = "catalogue"
	fromMetadata  = "metadata"
	fromShape     = "shape"
	fromGraph     = "graph"
	fromFamily    = "default"
)

// resolver gathers the evidence about one model into its Spec.
type resolver struct {
	*Spec
	model  *onnx.Model
	graph  *graph
	layers []layer      // most trusted first
	config *modelConfig // nil until addConfigs has run
	image  imageInput
	parts  parts
	tail   tail // of the main table, if there is one
	traced *trace.Result
	// tracedSize is the input size for which the trace's shapes and grids hold.
	tracedSize Size
	family     *family
	// confirmed says that the user or the metadata vouches for the reading of the outputs.
	confirmed bool
}

func newResolver(m *onnx.Model) *resolver {
	return &resolver{Spec: &Spec{origins: map[string]string{}}, model: m, graph: newGraph(m.Graph)}
}

// Resolve works out m's Spec. It fails, naming the flag that would settle it,
// rather than guess between two readings of the file.
func Resolve(m *onnx.Model, flags Overrides) (*Spec, error) {
	r := newResolver(m)
	if err := r.readLayers(flags); err != nil {
		return nil, err
	}
	for _, step := range []func() error{r.findInputs, r.findParts, r.chooseFamily, r.layOutHead, r.chooseRecipe} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	r.chooseLabels()
	if r.Head.HasRows() {
		r.finishDetector()
	} else {
		r.finishTask()
	}
	return r.Spec, nil
}

// choose returns a setting from the most trusted layer that has it, and records
// where it came from.
func choose[T comparable](r *resolver, key string, get func(*Overrides) T) T {
	var unset T
	for _, l := range r.layers {
		if value := get(&l.Overrides); value != unset {
			r.origins[key] = l.origin
			return value
		}
	}
	return unset
}

// named returns the labels that a layer gives, or nil.
func (r *resolver) named() []string {
	for _, l := range r.layers {
		if l.Labels != nil {
			r.origins["labels"] = l.origin
			return l.Labels
		}
	}
	return nil
}

// stated says whether a setting came from the user rather than from the model.
func (r *resolver) stated(key string) bool {
	for _, l := range r.layers {
		if l.origin == r.origins[key] {
			return l.stated
		}
	}
	return false
}
