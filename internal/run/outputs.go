package run

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/session"
	"ortrun/internal/tensor/npy"
)

// Output is a value that a run gave, or one that it should give.
type Output struct {
	Name  string
	Value *onnx.Value
}

// Runner runs one model for chosen outputs.
type Runner struct {
	session *session.Session
	outputs []string
}

// Open prepares m to give the outputs that opts names, which may be any values
// of its main graph. Loading cannot be stopped, so when ctx ends it is abandoned.
func Open(ctx context.Context, m *onnx.Model, opts session.Options) (*Runner, error) {
	if opts.Outputs == nil {
		opts.Outputs = namesOf(m.Graph.Outputs)
	}
	if slices.ContainsFunc(opts.Outputs, func(name string) bool { return find(m.Graph.Outputs, name) == nil }) {
		whole, err := m.Whole()
		if err != nil {
			return nil, err
		}
		m = cutAt(whole, opts.Outputs)
	}
	s, err := await(ctx, func() (*session.Session, error) { return session.Open(m, opts) })
	if err != nil {
		return nil, err
	}
	return &Runner{s, opts.Outputs}, nil
}

// Run makes one run. It returns as soon as ctx ends, even if ONNX Runtime is
// still within one long operator.
func (r *Runner) Run(ctx context.Context, inputs []Input) ([]Output, error) {
	feed := map[string]*onnx.Value{}
	for _, input := range inputs {
		feed[input.Name] = input.Value
	}
	values, err := await(ctx, func() ([]*onnx.Value, error) { return r.session.RunValues(ctx, feed) })
	outputs := make([]Output, len(values))
	for i, value := range values {
		outputs[i] = Output{r.outputs[i], value}
	}
	return outputs, err
}

// Close frees the model once any abandoned run is over, and does not wait for that.
func (r *Runner) Close() { go r.session.Close() }

func await[T any](ctx context.Context, work func() (T, error)) (none T, _ error) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// CheckOutputs refuses a name that is not a value of m's main graph.
func CheckOutputs(m *onnx.Model, names []string) error {
	index := graph.NewIndex(m.Graph)
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return fmt.Errorf("the output %q is asked for twice", name)
		}
		if index.Producer(name) != nil || index.Constant(name) != nil || find(m.Graph.Inputs, name) != nil || find(m.Graph.Outputs, name) != nil {
			continue
		}
		err := fmt.Errorf("the model has no tensor %q; its outputs are %s", name, npy.List(namesOf(m.Graph.Outputs)))
		var similar []string
		for _, n := range m.Graph.Nodes {
			for _, output := range n.Outputs {
				if name != "" && (n.Name == name || strings.Contains(strings.ToLower(output), strings.ToLower(name))) {
					similar = append(similar, output)
				}
			}
		}
		if similar != nil {
			err = hint.With(err, "these tensors have a similar name: %s", npy.List(similar))
		}
		return err
	}
	return nil
}

// cutAt returns a model whose outputs are the named values of m. It lacks the nodes
// that they do not need, so that a model can be examined up to the node where it fails.
func cutAt(m *onnx.Model, names []string) *onnx.Model {
	cut, g := new(*m), new(*m.Graph)
	cut.Graph = g
	g.Initializers = slices.Clone(g.Initializers)
	g.ValueInfo = slices.Clone(g.ValueInfo)
	outputs := make([]*onnx.ValueInfo, len(names))
	for i, name := range names {
		// ONNX Runtime infers a type that is not given.
		outputs[i] = cmp.Or(find(g.Outputs, name), find(g.Inputs, name), &onnx.ValueInfo{Name: name})
	}
	g.Outputs = outputs
	graph.Prune(g)
	return cut
}

// Flatten takes outputs apart into tensors, as a .npz needs them: a sequence
// into NAME/0, NAME/1 and so on, and a map into NAME/keys and NAME/values.
func Flatten(outputs []Output) []Output {
	var flat []Output
	for _, output := range outputs {
		v := output.Value
		if v != nil && v.Kind == onnx.KindTensor {
			flat = append(flat, output)
		} else if v != nil {
			flat = append(flat, Flatten(output.items())...)
		}
	}
	return flat
}

func (o Output) items() []Output {
	items := make([]Output, len(o.Value.Items))
	for i, item := range o.Value.Items {
		items[i] = Output{o.Name + "/" + strconv.Itoa(i), item}
	}
	if o.Value.Kind == onnx.KindMap {
		items[0].Name, items[1].Name = o.Name+"/keys", o.Name+"/values"
	}
	return items
}

// WriteArchive writes outputs as a .npz, with the names of [Flatten].
func WriteArchive(w io.Writer, outputs []Output) error {
	var names []string
	var arrays []npy.Array
	for _, output := range Flatten(outputs) {
		array, err := ToArray(output.Value)
		if err != nil {
			return fmt.Errorf("cannot save the output %q: %w", output.Name, err)
		}
		names, arrays = append(names, output.Name), append(arrays, array)
	}
	return npy.WriteArrays(w, names, arrays)
}
