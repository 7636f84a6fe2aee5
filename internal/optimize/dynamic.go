package optimize

import (
	"fmt"
	"slices"
	"strconv"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// dynamicRewriter rewrites whatever a graph has baked in about the size of its input.
type dynamicRewriter struct {
	*graph.Editor
	tracer
	image  string            // the input's name
	input  layout            // and its layout
	stride int               // the coarsest that any value has
	made   map[string]string // values that are computed once and shared, by description
}

// free makes the axes of m's input take any size where kinds does not say
// fixed. It returns the number that a height or width must be a multiple of.
// The result is a conjecture until it has been run: see [prover].
func free(m *onnx.Model, shapes shapes, kinds []kind) (freed *onnx.Model, stride int, err error) {
	f := &dynamicRewriter{Editor: graph.Edit(m), tracer: tracer{shapes, map[string]layout{}}, stride: 1, made: map[string]string{}}
	f.image = f.Graph.Inputs[0].Name
	f.input = fixedLayout(shapes[f.image])
	for i, kind := range kinds {
		f.input[i].kind = kind
	}
	f.layouts[f.image] = f.input
	f.Graph.ValueInfo = nil

	err = f.Each(func(n *onnx.Node) error {
		if err := f.makeNodeDynamic(n); err != nil {
			return fmt.Errorf("%s %q: %w", n.Op, n.Outputs[0], err)
		}
		return nil
	})
	if err != nil {
		return nil, 0, err
	}
	for _, v := range slices.Concat(f.Graph.Inputs, f.Graph.Outputs) {
		if l, ok := f.layouts[v.Name]; ok {
			v.Type.Shape = f.declare(l, v.Type.Shape)
		}
	}
	return f.Done(), f.stride, nil
}

func (f *dynamicRewriter) makeNodeDynamic(n *onnx.Node) error {
	if err := f.follow(n); err != nil {
		return err
	}
	out, varies := f.layouts[n.Outputs[0]]
	if !varies {
		return nil
	}
	for _, x := range out {
		if x.kind == rows || x.kind == columns {
			if whole := f.input[f.inputAxis(x)].size; whole%x.size != 0 {
				return fmt.Errorf("it turns a side of %d into %d, which is no whole fraction of it", whole, x.size)
			}
			f.stride = max(f.stride, f.strideOf(x))
		}
	}
	switch n.Op {
	case "Reshape":
		graph.TakeAttr(n, "allowzero")
		n.Inputs[1] = f.target(f.of(n.Inputs[0]), out)
	case "Resize":
		if len(n.Inputs) == 4 && n.Inputs[3] != "" { // by sizes, not by scales
			graph.TakeAttr(n, "axes")
			n.Inputs[3] = f.shape(out)
		}
	case "Gather":
		f.offsetRows(n)
	case "Add", "Sub", "Mul", "Div":
		return f.makeGridsDynamic(n, out)
	}
	return nil
}

// target returns the second input of a Reshape from in to out. Where it can be
// a constant it is one, as runtimes then plan better: 0 copies the batch from
// the input, and -1 stands for the one other size that varies.
func (f *dynamicRewriter) target(in, out layout) string {
	sizes, unknown := make([]int, len(out)), 0
	for i, x := range out {
		switch {
		case !x.varies():
			sizes[i] = x.size
		case i == 0 && x.kind == batch && in[0].kind == batch:
			sizes[i] = 0
		default:
			sizes[i] = -1
			unknown++
		}
	}
	if unknown > 1 {
		return f.shape(out)
	}
	return f.Ints(sizes...)
}

// shape returns a value that holds the sizes of l for the input of each run.
func (f *dynamicRewriter) shape(l layout) string {
	lengths := make([]string, len(l))
	for i, x := range l {
		lengths[i] = f.length(x)
	}
	return f.Concat(0, lengths...)
}

// length returns a value of shape [1] that holds the size of x.
func (f *dynamicRewriter) length(x extent) string {
	return f.once(fmt.Sprint("length", x), func() string {
		switch x.kind {
		case fixed:
			return f.Ints(x.size)
		case merged, joined:
			op, total := "Mul", f.length(x.parts[0])
			if x.kind == joined {
				op = "Add"
			}
			for _, part := range x.parts[1:] {
				total = f.Op(op, total, f.length(part))
			}
			return total
		}
		axis := f.inputAxis(x)
		if stride := f.strideOf(x); stride > 1 {
			return f.Op("Div", f.length(f.input[axis]), f.Ints(stride))
		}
		shape := f.once("shape", func() string { return f.Op("Shape", f.image) })
		return f.Op("Gather", shape, f.Ints(axis))
	})
}

// count returns 0, 1, 2... along x, as int64.
func (f *dynamicRewriter) count(x extent) string {
	return f.Op("Range", graph.Scalar(f.Editor, int64(0)), f.Op("Squeeze", f.length(x)), graph.Scalar(f.Editor, int64(1)))
}

func (f *dynamicRewriter) once(description string, compute func() string) string {
	if f.made[description] == "" {
		f.made[description] = compute()
	}
	return f.made[description]
}

// inputAxis returns the axis of the input that a batch, rows or columns come from.
func (f *dynamicRewriter) inputAxis(x extent) int {
	return slices.IndexFunc(f.input, func(in extent) bool { return in.kind == x.kind })
}

func (f *dynamicRewriter) strideOf(x extent) int { return f.input[f.inputAxis(x)].size / x.size }

// offsetRows mends x[arange(batch), index], as YOLO26 ends with. It is exported
// as a Gather from the rows of all images at index + arange(batch)*rows, and for
// a batch of one the exporter drops the sum.
func (f *dynamicRewriter) offsetRows(n *onnx.Node) {
	data, index := f.of(n.Inputs[0]), f.of(n.Inputs[1])
	if axisOf(n, 0, len(data)) != 0 || data[0].kind != merged || data[0].parts[0].kind != batch ||
		len(index) == 0 || index[0].kind != batch {
		return
	}
	perImage := f.Op("Div", f.length(data[0]), f.length(index[0]))
	starts := f.Op("Mul", f.count(index[0]), perImage)
	n.Inputs[1] = f.Op("Add", n.Inputs[1], f.along(starts, 0, len(index)))
}

// along lays a vector along one axis of a tensor of the given rank.
func (f *dynamicRewriter) along(vector string, axis, rank int) string {
	shape := slices.Repeat([]int{1}, rank)
	shape[axis] = -1
	return f.Op("Reshape", vector, f.Ints(shape...))
}

// declare names the free dimensions of an input or output as Ultralytics does.
// A fixed one stays as it was declared, since it may depend on the data.
func (f *dynamicRewriter) declare(l layout, old []onnx.Dim) []onnx.Dim {
	dims := make([]onnx.Dim, len(l))
	for i, x := range l {
		dims[i].Size = -1
		switch x.kind {
		case fixed:
			if len(old) == len(l) {
				dims[i] = old[i]
			}
		case batch:
			dims[i].Name = "batch"
		case rows:
			dims[i].Name = "height"
		case columns:
			dims[i].Name = "width"
		default:
			// Equal names promise equal sizes, so each different extent gets its own.
			dims[i].Name = f.once(fmt.Sprint("name", x), f.anchorsName)
		}
		if (x.kind == rows || x.kind == columns) && f.strideOf(x) > 1 {
			dims[i].Name += "_over_" + strconv.Itoa(f.strideOf(x))
		}
	}
	return dims
}

func (f *dynamicRewriter) anchorsName() string {
	if f.made["anchors"] != "" {
		return f.Fresh("anchors")
	}
	return f.once("anchors", func() string { return "anchors" })
}
