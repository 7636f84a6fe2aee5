// Package family works out what a model is: how to feed it, and how to read it.
//
// [Resolve] traces the graph, has package layout read the outputs, and then takes each
// setting from the first source that has it: flags, a MODEL.ortrun.json beside the model,
// the catalogue, the metadata, Hugging Face's config files, the graph, and the model's
// family. A family is a row of usual settings, with the signature that suggests it.
//
// A setting that no source knows is never guessed: Resolve returns a [Question].
// A file's name is never evidence.
package family

import (
	"cmp"
	"strconv"

	"ortrun/internal/model/layout"
	"ortrun/internal/onnx"
	"ortrun/internal/postprocess"
	"ortrun/internal/preprocess"
	"ortrun/internal/result"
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

	// Conf is the score above which the model's makers report a box, or 0 if it is the usual one.
	Conf float64
	// IoU is the overlap above which the model's makers suppress a box, or 0 if it is the usual one.
	IoU float64
	// Floor is the confidence below which the graph itself drops detections, or 0.
	Floor float64
	// Notes are what the user should hear before trusting the answers.
	Notes []string
	// Files are the sidecar and the config files that were read.
	Files []string

	origins map[string]Origin // by the keys of MODEL.ortrun.json
	covers  string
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
	opts.Conf = cmp.Or(s.Conf, opts.Conf)
	opts.IoU = cmp.Or(s.IoU, opts.IoU)
	return opts
}

// maxClasses bounds the names that are made up. ImageNet-21k has 21,843 classes.
const maxClasses = 1 << 20

// resolver gathers the evidence about one model into its Spec.
type resolver struct {
	*Spec
	file    *onnx.Model
	sources []source // most trusted first
	config  modelConfig
	image   imageInput
	graph   *layout.Graph
	model   *layout.Model

	family *family
	boxes  *layout.Boxes   // of a detector
	grid   *layout.Grid    // of one whose graph does not decode them
	output *layout.Reading // of any other model
	shown  layout.Evidence // for the task of such a model

	open        []openPoint // what is not known
	configDoubt string      // why the pixels may differ from those of the processor in the config files
}

func newResolver(m *onnx.Model) *resolver {
	noFlags := []source{{origin: fromFlag}}
	return &resolver{Spec: &Spec{origins: map[string]Origin{}}, file: m, graph: layout.NewGraph(m.Graph), sources: noFlags}
}

// tryRange holds the range of a matte, a picture or landmarks against the first answers, unless the user gave it.
func (r *resolver) tryRange() {
	hasRange := r.Task == result.Matte || r.Task == result.Image || r.Task == result.Landmarks
	if hasRange && !r.origins["output_range"].byUser && !r.origins["logits"].byUser {
		r.Head.Trial = new(postprocess.Trial)
	}
}

// Resolve works out m's Spec. If the outputs can be read but a setting is unknown, the
// error is a [Question]. The Spec then comes too, with the usual value of that setting.
func Resolve(m *onnx.Model, flags Overrides) (*Spec, error) {
	r := newResolver(m)
	if err := r.readSources(flags); err != nil {
		return nil, err
	}
	for _, step := range []func() error{r.findInputs, r.traceOutputs, r.readHead, r.chooseRecipe} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	r.finishTask()
	r.tryRange()
	r.chooseLabels()
	r.noteUnread()
	switch {
	case len(r.open) == 0:
	case flags.AllowUnknown:
		r.notef("%v, so the usual settings are a guess; 'ortrun inspect' shows how to give them", r.question())
	default:
		return r.Spec, r.question()
	}
	return r.Spec, nil
}
