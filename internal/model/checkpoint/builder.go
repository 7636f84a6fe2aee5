package checkpoint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/result"
	"ortrun/internal/tensor"
)

// The first opset with Gelu, and the IR version that came with it.
const (
	opset     = 20
	irVersion = 9
)

// free is a size that is not known until a run, or that a tensor may choose.
const free = -1

// value is a tensor in the graph. Tokens are [batch, tokens, width], and a map is [batch, channels, height, width].
type value struct {
	name string
	dims []int
}

// width returns the size of the last axis.
func (x value) width() int { return x.dims[len(x.dims)-1] }

// channels returns the number of a map's channels.
func (x value) channels() int { return x.dims[1] }

// with returns x's shape, with one size changed. A negative axis counts from the end.
func (x value) with(axis, size int) []int {
	dims := slices.Clone(x.dims)
	dims[(axis+len(dims))%len(dims)] = size
	return dims
}

// builder holds a graph while it grows. Definitions reach it through a [module].
type builder struct {
	editor  *graph.Editor
	weights *weights
	opts    Options
	loaded  map[string]value // the tensors that are in the graph, by their names in the file
	// readsInPlace has linear layers take their weights as they are stored, so that a runtime need not copy them.
	readsInPlace bool
}

func newBuilder(w *weights, opts Options) *builder {
	empty := &onnx.Model{
		IRVersion: irVersion, Opsets: []onnx.Opset{{Version: opset}}, Producer: "ortrun", Graph: &onnx.Graph{},
	}
	return &builder{editor: graph.Edit(empty), weights: w, opts: opts, loaded: map[string]value{}}
}

// attrs are the attributes of a node, as names and values in turn.
type attrs []any

// node adds a node whose one output has the shape dims. An input with no name is left out.
func (m module) node(op string, dims []int, attributes attrs, inputs ...value) value {
	g := m.editor.Graph
	name := fmt.Sprintf("/%s/%s_%d", strings.ReplaceAll(m.path, ".", "/"), op, len(g.Nodes))
	name = strings.Replace(name, "//", "/", 1)
	n := &onnx.Node{Op: op, Name: name, Outputs: []string{name}}
	for _, input := range inputs {
		n.Inputs = append(n.Inputs, input.name)
	}
	for pair := range slices.Chunk(attributes, 2) {
		n.SetAttr(pair[0].(string), pair[1])
	}
	g.Nodes = append(g.Nodes, n)
	return value{name, dims}
}

// apply adds a node whose output has the shape of its first input.
func (m module) apply(op string, inputs ...value) value {
	return m.node(op, inputs[0].dims, nil, inputs...)
}

func (m module) toFloat(x value) value {
	return m.node("Cast", x.dims, attrs{"to", int(onnx.Float32)}, x)
}

func (m module) scalar(v float64) value { return value{name: graph.Scalar(m.editor, float32(v))} }

func (m module) floats(values []float32) value {
	return value{graph.Constant(m.editor, values, len(values)), []int{len(values)}}
}

func (m module) ints(values ...int) value { return value{m.editor.Ints(values...), []int{len(values)}} }

func (m module) index(i int) value { return value{name: graph.Scalar(m.editor, int64(i))} }

func (m module) add(a, b value) value { return m.broadcast("Add", a, b) }
func (m module) sub(a, b value) value { return m.broadcast("Sub", a, b) }
func (m module) mul(a, b value) value { return m.broadcast("Mul", a, b) }
func (m module) div(a, b value) value { return m.broadcast("Div", a, b) }

func (m module) broadcast(op string, a, b value) value {
	long, short := a.dims, b.dims
	if len(long) < len(short) {
		long, short = short, long
	}
	dims := slices.Clone(long)
	for i, size := range short {
		joint := &dims[len(dims)-len(short)+i]
		switch {
		case size == 1 || size == *joint:
		case *joint == 1 || *joint == free:
			*joint = size
		case size != free:
			refuse("the layers of %q give the shapes %s and %s, which do not fit together",
				m.path, tensor.FormatShape(a.dims), tensor.FormatShape(b.dims))
		}
	}
	return m.node(op, dims, nil, a, b)
}

// transpose puts the axes in that order.
func (m module) transpose(x value, order ...int) value {
	dims := make([]int, len(order))
	for i, axis := range order {
		dims[i] = x.dims[axis]
	}
	return m.node("Transpose", dims, attrs{"perm", order}, x)
}

// reshape keeps the first axis, and gives the others these sizes. One of them may be free.
func (m module) reshape(x value, sizes ...int) value {
	return m.node("Reshape", slices.Concat(x.dims[:1], sizes), nil, x, m.ints(slices.Concat([]int{0}, sizes)...))
}

// unsqueeze adds an axis of size 1.
func (m module) unsqueeze(x value, axis int) value {
	return m.node("Unsqueeze", slices.Insert(slices.Clone(x.dims), axis, 1), nil, x, m.ints(axis))
}

func (m module) concat(axis int, parts ...value) value {
	if len(parts) == 1 {
		return parts[0]
	}
	total := 0
	for _, part := range parts {
		if part.dims[axis] == free {
			total = free
			break
		}
		total += part.dims[axis]
	}
	return m.node("Concat", parts[0].with(axis, total), attrs{"axis", axis}, parts...)
}

// toEnd is the end of a slice that leaves nothing out.
const toEnd = 1<<31 - 1

// slice is Python's x[start:end] along an axis. A negative bound counts from the end.
func (m module) slice(x value, axis, start, end int) value {
	size := x.dims[axis]
	place := func(bound int) int {
		if bound < 0 {
			return size + bound
		}
		return min(bound, size)
	}
	length := free
	switch {
	case size != free:
		length = place(end) - place(start)
	case start < 0 && end == toEnd:
		length = -start
	}
	if length != free && length == size {
		return x
	}
	return m.node("Slice", x.with(axis, length), nil, x, m.ints(start), m.ints(end), m.ints(axis))
}

// pick is Python's x[:, i], which takes one token of each image.
func (m module) pick(x value, i int) value {
	return m.node("Gather", slices.Delete(slices.Clone(x.dims), 1, 2), attrs{"axis", 1}, x, m.index(i))
}

// reduce applies an operator such as ReduceMean along some axes, which it keeps with the size 1.
func (m module) reduce(op string, x value, axes ...int) value {
	dims := slices.Clone(x.dims)
	for _, axis := range axes {
		dims[axis] = 1
	}
	return m.node(op, dims, nil, x, m.ints(axes...))
}

// sizes returns the sizes of some axes of x, from start to before end, as a value.
func (m module) sizes(x value, start, end int) value {
	if known := x.dims[start:end]; !slices.Contains(known, free) {
		return m.ints(known...)
	}
	return m.node("Shape", []int{end - start}, attrs{"start", start, "end", end}, x)
}

// forEach repeats tokens whose batch is 1 for each image of x.
func (m module) forEach(tokens, x value) value {
	shape := m.concat(0, m.sizes(x, 0, 1), m.ints(1, 1))
	return m.node("Expand", tokens.with(0, x.dims[0]), nil, tokens, shape)
}

// input declares an input of the graph.
func (m module) input(name string, elem onnx.ElemType, dims ...int) value {
	x := value{name, dims}
	m.editor.Graph.Inputs = append(m.editor.Graph.Inputs, describe(x, elem))
	return x
}

// pixels declares the input for pictures of the size in [Options], or of any size.
func (m module) pixels(channels int) value {
	return m.pixelsOfSize(channels, sides{cmp.Or(m.opts.Size.Y, free), cmp.Or(m.opts.Size.X, free)})
}

func (m module) pixelsOfSize(channels int, size sides) value {
	return m.input("pixel_values", onnx.Float32, free, channels, size[0], size[1])
}

// output makes x, which the last node gave, an output of the graph.
func (m module) output(name string, x value) {
	g := m.editor.Graph
	if g.Nodes[len(g.Nodes)-1].Name != x.name {
		m.apply("Identity", x)
	}
	g.Nodes[len(g.Nodes)-1].Outputs[0] = name
	g.Outputs = append(g.Outputs, describe(value{name, x.dims}, onnx.Float32))
}

// describe declares a value. Only the batch is known to be the same in all values, so only it has a name.
func describe(x value, elem onnx.ElemType) *onnx.ValueInfo {
	shape := make([]onnx.Dim, len(x.dims))
	for i, size := range x.dims {
		shape[i].Size = size
	}
	shape[0] = onnx.Dim{Size: free, Name: "batch"}
	return &onnx.ValueInfo{Name: x.name, Type: onnx.Type{Kind: onnx.KindTensor, Elem: elem, Shape: shape}}
}

// state records a setting for package family, as a MODEL.ortrun.json would give it.
func (m module) state(key, word string) {
	m.editor.SetMeta("ortrun_spec", fmt.Sprintf(`{%q: %q}`, key, word))
}

// answer makes x the graph's one output, and states its task.
func (m module) answer(task result.Task, name string, x value) {
	m.output(name, x)
	m.state("task", string(task))
}
