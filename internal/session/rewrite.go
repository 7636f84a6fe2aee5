package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// A Rewrite changes a model before it is loaded. Making it means reading every weight, so it
// is made only when the cache does not hold its result.
//
// A rewrite never changes which models run. ONNX Runtime checks the original first, and a run
// that fails in the rewritten graph is repeated in the original.
type Rewrite struct {
	// Key holds all that the result depends on, apart from the model and this program.
	Key string
	// Apply gets the model in a form that can be edited, and must leave it as it is.
	Apply func(*onnx.Model) (Rewritten, error)
	// Failed, if set, hears why the rewritten graph failed in a run that the original then made.
	Failed func(error)
}

// Rewritten is what a [Rewrite] makes.
type Rewritten struct {
	// Model may use our own operators, and may have further inputs after those of the original.
	Model *onnx.Model
	// BySize, if not nil, computes the last of those inputs, which a caller of Run then leaves out.
	// Its own inputs have the names of Model's first ones, and get their shapes.
	BySize *onnx.Model
	// Note is kept in the cache too, for [Session.RewriteNote].
	Note string
}

// rewriteRecord is what the cache must keep of a rewrite. It is in the rewritten model's metadata.
type rewriteRecord struct {
	Note   string
	Inputs []string // that a caller gives after the original's
	BySize struct {
		Inputs, Outputs []string
		Bytes           int // of its model, which follows the packed constants
	}
}

const recordKey = "ortrun_rewrite"

// rewritten is what a session needs to run a rewritten graph.
type rewritten struct {
	note   string
	packed *memory
	bySize *sizeMemo // or nil
	failed func(error)

	originalInputs int
	openOriginal   func() (*Session, error)
	opening        sync.Mutex
	original       *Session // nil until a run has failed
}

func namesOf(values []*onnx.ValueInfo) (names []string) {
	for _, v := range values {
		names = append(names, v.Name)
	}
	return names
}

// rewrite returns the model to load, and its packed constants even if it then fails.
func (s *Session) rewrite(m *onnx.Model, opts Options) (_ *onnx.Model, _ *memory, err error) {
	if m.OnDisk() {
		m, err = onnx.LoadLazily(m.Path)
		if err != nil {
			return nil, nil, err
		}
	}
	var checking errgroup.Group
	checking.Go(func() error { return s.checkOriginal(m) })
	result, packed, err := applyRewrite(m, opts.Rewrite)
	return result, packed, errors.Join(checking.Wait(), err)
}

// checkOriginal has ONNX Runtime make the checks that it makes of any model that it loads,
// also on the nodes that a rewrite replaces. It needs no weights for those.
func (s *Session) checkOriginal(m *onnx.Model) error {
	checker := &Session{model: s.model, threads: 1}
	if err := checker.createFrom(graph.WithoutWeights(m), source{asItIs: true}, Options{}); err != nil {
		return err
	}
	return checker.Close()
}

func applyRewrite(original *onnx.Model, rewrite *Rewrite) (*onnx.Model, *memory, error) {
	r, err := rewrite.Apply(original)
	if err != nil {
		return nil, nil, err
	}
	record := rewriteRecord{Note: r.Note, Inputs: namesOf(r.Model.Inputs()[len(original.Inputs()):])}
	var bySize []byte
	if r.BySize != nil {
		bySize, err = r.BySize.Marshal()
		if err != nil {
			return nil, nil, err
		}
		record.BySize.Inputs = namesOf(r.BySize.Inputs())
		record.BySize.Outputs = namesOf(r.BySize.Graph.Outputs)
		record.BySize.Bytes = len(bySize)
		record.Inputs = record.Inputs[:len(record.Inputs)-len(record.BySize.Outputs)]
	}
	encoded, err := json.Marshal(record)
	if err != nil {
		return nil, nil, err
	}
	m, packed, err := pack(r.Model, bySize)
	if err == nil {
		m.SetMeta(recordKey, string(encoded))
	}
	return m, packed, err
}

// cacheKey identifies the rewrite. Any other build of ortrun may rewrite differently or
// have other kernels, so the program's own file stands in for a version number.
func (r *Rewrite) cacheKey() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	program, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	return fmt.Sprintln(r.Key, program.Size(), program.ModTime().UnixNano()), nil
}

// readRewrite readies a session whose rewritten graph has been loaded. It takes over the packed constants.
func (s *Session) readRewrite(original *onnx.Model, packed *memory, opts Options) error {
	r := &rewritten{packed: packed, failed: opts.Rewrite.Failed, originalInputs: len(s.inputs)}
	s.rewritten = r
	opts.Rewrite, opts.Profile = nil, ""
	r.openOriginal = func() (*Session, error) { return Open(original, opts) }

	metadata, err := s.binding.GetModelMetadata()
	if err != nil {
		return err
	}
	defer free(metadata)
	encoded, _, err := metadata.LookupCustomMetadataMap(recordKey)
	if err != nil {
		return err
	}
	var record rewriteRecord
	if err := json.Unmarshal([]byte(encoded), &record); err != nil {
		return err
	}
	r.note = record.Note
	for _, name := range record.Inputs {
		s.inputs = append(s.inputs, &onnx.ValueInfo{Name: name})
	}
	if record.BySize.Bytes == 0 {
		return nil
	}
	bySize := &Session{model: s.model, outputs: record.BySize.Outputs, threads: 1}
	r.bySize = &sizeMemo{session: bySize, inputs: record.BySize.Inputs}
	return bySize.create(source{data: packed.bytes[len(packed.bytes)-record.BySize.Bytes:]}, Options{})
}

// RewriteNote returns the note of [Options.Rewrite], also if the model came from the cache.
func (s *Session) RewriteNote() string { return s.rewritten.note }

// addInputs returns a run's inputs with those that only the rewritten graph has. r may be nil.
func (r *rewritten) addInputs(ctx context.Context, names []string, inputs []*onnx.Value) ([]string, []*onnx.Value, error) {
	if r == nil {
		return names, inputs, nil
	}
	if r.bySize != nil {
		values, err := r.bySize.valuesFor(ctx, names, inputs)
		if err != nil {
			return nil, nil, err
		}
		names, inputs = slices.Concat(names, r.bySize.session.outputs), slices.Concat(inputs, values)
	}
	packed := &onnx.Value{Kind: onnx.KindTensor, Elem: onnx.Uint8, Shape: []int{len(r.packed.bytes)}, Data: r.packed.bytes}
	return append(slices.Clip(names), packedInput), append(slices.Clip(inputs), packed), nil
}

// runAgain follows a run of the rewritten graph that failed. The fault may have been in the memory
// for its outputs. If it was not, the original decides whether these inputs have an answer.
func (s *Session) runAgain(ctx context.Context, names []string, inputs []*onnx.Value) ([]*onnx.Value, error) {
	results, failure := s.run(ctx, names, inputs, make([]*onnx.Value, len(s.outputs)))
	if failure == nil || ctx.Err() != nil {
		return results, failure
	}
	s.closing.RLock()
	defer s.closing.RUnlock()
	if s.binding == nil {
		return nil, failure
	}
	r := s.rewritten
	original, err := r.originalSession()
	if err != nil {
		return nil, err
	}
	results, err = original.run(ctx, names[:r.originalInputs], inputs[:r.originalInputs], make([]*onnx.Value, len(s.outputs)))
	if err == nil && r.failed != nil {
		r.failed(failure)
	}
	return results, err
}

func (r *rewritten) originalSession() (_ *Session, err error) {
	r.opening.Lock()
	defer r.opening.Unlock()
	if r.original == nil {
		r.original, err = r.openOriginal()
	}
	return r.original, err
}

// close must follow the last run. r may be nil.
func (r *rewritten) close() (err error) {
	if r == nil {
		return nil
	}
	r.packed.release()
	if r.bySize != nil {
		err = r.bySize.session.Close()
	}
	if r.original != nil {
		err = errors.Join(err, r.original.Close())
	}
	return err
}
