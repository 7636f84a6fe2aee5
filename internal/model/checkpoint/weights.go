package checkpoint

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"ortrun/internal/base/text"
	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
)

// rename replaces what a regular expression matches in a tensor's name.
type rename struct{ pattern, replacement string }

// weights are a checkpoint's tensors, by the names that the definitions use.
type weights struct {
	tensors map[string]stored
	names   []string // sorted
	used    map[string]bool
}

func newWeights(tensors []stored, renames []rename) *weights {
	names := make([]string, len(tensors))
	for i, t := range tensors {
		names[i] = t.name
	}
	for _, r := range renames {
		pattern := regexp.MustCompile(r.pattern)
		for i := range names {
			names[i] = pattern.ReplaceAllString(names[i], r.replacement)
		}
	}
	w := &weights{tensors: map[string]stored{}, used: map[string]bool{}}
	for i, t := range tensors {
		if other, taken := w.tensors[names[i]]; taken {
			refuse("the tensors %.200q and %.200q are the same weight", other.name, t.name)
		}
		if filepath.Dir(t.path) != filepath.Dir(tensors[0].path) {
			refuse("its weights are links to files in different folders, %s and %s", tensors[0].path, t.path)
		}
		w.tensors[names[i]] = t
	}
	w.names = slices.Sorted(maps.Keys(w.tensors))
	return w
}

// within returns the name of the tensor at path, or the names of all those in the module at path.
func (w *weights) within(path string) []string {
	if _, ok := w.tensors[path]; ok {
		return []string{path}
	}
	first, _ := slices.BinarySearch(w.names, path+".")
	end, _ := slices.BinarySearch(w.names, path+"/") // the character after the dot
	return w.names[first:end]
}

func (w *weights) checkAllUsed() {
	unused := slices.DeleteFunc(slices.Clone(w.names), func(name string) bool { return w.used[name] })
	if len(unused) == 0 {
		return
	}
	others := ""
	if len(unused) > 1 {
		others = ", nor for " + text.Count(len(unused)-1, "other")
	}
	refuse("the architecture in config.json has no place for the tensor %.200q%s", w.tensors[unused[0]].name, others)
}

// module is a place in the model, as a torch.nn.Module is. The names of its tensors start with its path.
type module struct {
	*builder
	path string
}

// at returns a module within m. The parts of its name are strings or numbers.
func (m module) at(parts ...any) module {
	for _, part := range parts {
		m.path = strings.TrimPrefix(fmt.Sprint(m.path, ".", part), ".")
	}
	return m
}

// has says whether there is a tensor, or a module with tensors, of that name in m.
func (m module) has(parts ...any) bool { return len(m.weights.within(m.at(parts...).path)) > 0 }

// rank returns the number of a tensor's axes, or 0 if it is missing.
func (m module) rank(name string) int { return len(m.weights.tensors[m.at(name).path].dims) }

// base returns the module of that name if there is one, and otherwise m. transformers puts a
// model into such a module when it gives it a head.
func (m module) base(name string) module {
	if m.has(name) {
		return m.at(name)
	}
	return m
}

// children returns the modules 0, 1, 2 and so on within m, of which there must be at least one.
func (m module) children() []module {
	children := []module{m.at(0)}
	for m.has(len(children)) {
		children = append(children, m.at(len(children)))
	}
	return children
}

// unneeded names tensors and modules in m that play no part in the answer. They need not be there.
func (m module) unneeded(names string) {
	for name := range strings.FieldsSeq(names) {
		for _, full := range m.weights.within(m.at(name).path) {
			m.weights.used[full] = true
		}
	}
}

// tensor finds a tensor of floats with that shape, in which a size may be [free].
func (m module) tensor(name string, dims ...int) stored {
	path := m.at(name).path
	t, ok := m.weights.tensors[path]
	if !ok {
		refuse("the tensor %q is missing", path)
	}
	if _, ok := floatTypes[t.dtype]; !ok {
		refuse("the tensor %q is of the type %.20q, and ortrun reads only F32, F16, BF16 and F64", t.name, t.dtype)
	}
	fits := func(got, want int) bool { return got == want || want == free && got > 0 }
	if !slices.EqualFunc(t.dims, dims, fits) {
		expected := strings.ReplaceAll(tensor.FormatShape(dims), fmt.Sprint(free), "N")
		refuse("the tensor %q has the shape %s, where config.json and the other tensors call for %s",
			t.name, tensor.FormatShape(t.dims), expected)
	}
	m.weights.used[path] = true
	return t
}

// weight is [module.tensor] as a value of the graph.
func (m module) weight(name string, dims ...int) value { return m.load(m.tensor(name, dims...)) }

// as returns the same values in another shape.
func (t stored) as(dims ...int) stored {
	t.dims = dims
	return t
}

// part returns one of several equal parts along the first axis.
func (t stored) part(index, parts int) stored {
	if t.dims[0]%parts != 0 {
		refuse("the tensor %q has %d rows, which are not %d equal parts", t.name, t.dims[0], parts)
	}
	t.name = fmt.Sprintf("%s.%d", t.name, index)
	t.dims = slices.Concat([]int{t.dims[0] / parts}, t.dims[1:])
	t.size /= parts
	t.offset += index * t.size
	return t
}

// load adds a tensor to the graph, in float32, and leaves its values in their file.
func (m module) load(t stored) value {
	if loaded, ok := m.loaded[t.name]; ok {
		return loaded
	}
	x := m.loadAsStored(t)
	if floatTypes[t.dtype] != onnx.Float32 {
		x = m.toFloat(x)
	}
	m.loaded[t.name] = x
	return x
}

// loadAsStored adds a tensor in its own type.
func (m module) loadAsStored(t stored) value {
	g := m.editor.Graph
	g.Initializers = append(g.Initializers, onnx.NewExternalTensor(t.name, floatTypes[t.dtype], t.dims, t.path, t.offset))
	return value{t.name, t.dims}
}
