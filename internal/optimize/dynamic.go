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

// withDynamicAxes lets the axes of m's input take any size, unless kinds says
// fixed. It returns the number that a height or width must be a multiple of.
// The result is unproven until it has been run: see [prover].
func withDynamicAxes(m *onnx.Model, shapes shapes, kinds []kind) (dynamic *onnx.Model, stride int, err error) {
	d := &dynamicRewriter{Editor: graph.Edit(m), tracer: tracer{shapes, map[string]layout{}}, stride: 1, made: map[string]string{}}
	d.image = d.Graph.Inputs[0].Name
	d.input = fixedLayout(shapes[d.image])
	for i, kind := range kinds {
		d.input[i].kind = kind
	}
	d.layouts[d.image] = d.input
	d.Graph.ValueInfo = nil

	err = d.Each(func(n *onnx.Node) error {
		if err := d.makeNodeDynamic(n); err != nil {
			return fmt.Errorf("%s %q: %w", n.Op, n.Outputs[0], err)
		}
		return nil
	})
	if err != nil {
		return nil, 0, err
	}
	for _, v := range slices.Concat(d.Graph.Inputs, d.Graph.Outputs) {
		if l, ok := d.layouts[v.Name]; ok {
			v.Type.Shape = d.declare(l, v.Type.Shape)
		}
	}
	return d.Done(), d.stride, nil
}

func (d *dynamicRewriter) makeNodeDynamic(n *onnx.Node) error {
	if err := d.follow(n); err != nil {
		return err
	}
	out, varies := d.layouts[n.Outputs[0]]
	if !varies {
		return nil
	}
	for _, x := range out {
		if x.kind == rows || x.kind == columns {
			whole := d.input[d.inputAxis(x)].size
			if whole%x.size != 0 {
				return fmt.Errorf("it turns a side of %d into %d, which does not divide it", whole, x.size)
			}
			d.stride = max(d.stride, d.strideOf(x))
		}
	}
	switch n.Op {
	case "Reshape":
		graph.TakeAttr(n, "allowzero")
		n.Inputs[1] = d.target(d.of(n.Inputs[0]), out)
	case "Resize":
		if len(n.Inputs) == 4 && n.Inputs[3] != "" { // by sizes, not by scales
			graph.TakeAttr(n, "axes")
			n.Inputs[3] = d.shape(out)
		}
	case "Gather":
		d.offsetRows(n)
	case "Add", "Sub", "Mul", "Div":
		return d.makeGridsDynamic(n, out)
	}
	return nil
}

// target returns the second input of a Reshape from in to out. Where it can be
// a constant it is one, as runtimes then plan better: 0 copies the batch from
// the input, and -1 stands for the one other size that varies.
func (d *dynamicRewriter) target(in, out layout) string {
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
		return d.shape(out)
	}
	return d.Ints(sizes...)
}

// shape returns a value that holds the sizes of l for the input of each run.
func (d *dynamicRewriter) shape(l layout) string {
	lengths := make([]string, len(l))
	for i, x := range l {
		lengths[i] = d.length(x)
	}
	return d.Concat(0, lengths...)
}

// length returns a value of shape [1] that holds the size of x.
func (d *dynamicRewriter) length(x extent) string {
	return d.once(fmt.Sprint("length", x), func() string {
		switch x.kind {
		case fixed:
			return d.Ints(x.size)
		case merged, joined:
			op, total := "Mul", d.length(x.parts[0])
			if x.kind == joined {
				op = "Add"
			}
			for _, part := range x.parts[1:] {
				total = d.Op(op, total, d.length(part))
			}
			return total
		}
		axis := d.inputAxis(x)
		stride := d.strideOf(x)
		if stride > 1 {
			return d.Op("Div", d.length(d.input[axis]), d.Ints(stride))
		}
		shape := d.once("shape", func() string { return d.Op("Shape", d.image) })
		return d.Op("Gather", shape, d.Ints(axis))
	})
}

// count returns 0, 1, 2... along x, as int64.
func (d *dynamicRewriter) count(x extent) string {
	return d.Op("Range", graph.Scalar(d.Editor, int64(0)), d.Op("Squeeze", d.length(x)), graph.Scalar(d.Editor, int64(1)))
}

func (d *dynamicRewriter) once(description string, compute func() string) string {
	if d.made[description] == "" {
		d.made[description] = compute()
	}
	return d.made[description]
}

// inputAxis returns the axis of the input that a batch, rows or columns come from.
func (d *dynamicRewriter) inputAxis(x extent) int {
	return slices.IndexFunc(d.input, func(in extent) bool { return in.kind == x.kind })
}

func (d *dynamicRewriter) strideOf(x extent) int { return d.input[d.inputAxis(x)].size / x.size }

// offsetRows corrects x[arange(batch), index], as YOLO26 ends with. It is exported
// as a Gather from the rows of all images at index + arange(batch)*rows, and for
// a batch of one the exporter drops the sum.
func (d *dynamicRewriter) offsetRows(n *onnx.Node) {
	data, index := d.of(n.Inputs[0]), d.of(n.Inputs[1])
	if axisOf(n, 0, len(data)) != 0 || data[0].kind != merged || data[0].parts[0].kind != batch ||
		len(index) == 0 || index[0].kind != batch {
		return
	}
	perImage := d.Op("Div", d.length(data[0]), d.length(index[0]))
	starts := d.Op("Mul", d.count(index[0]), perImage)
	n.Inputs[1] = d.Op("Add", n.Inputs[1], d.along(starts, 0, len(index)))
}

// along lays a vector along one axis of a tensor of the given rank.
func (d *dynamicRewriter) along(vector string, axis, rank int) string {
	shape := slices.Repeat([]int{1}, rank)
	shape[axis] = -1
	return d.Op("Reshape", vector, d.Ints(shape...))
}

// declare names the dynamic dimensions of an input or output as Ultralytics does.
// A fixed one stays as it was declared, since it may depend on the data.
func (d *dynamicRewriter) declare(l layout, old []onnx.Dim) []onnx.Dim {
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
			dims[i].Name = d.once(fmt.Sprint("name", x), d.anchorsName)
		}
		if (x.kind == rows || x.kind == columns) && d.strideOf(x) > 1 {
			dims[i].Name += "_over_" + strconv.Itoa(d.strideOf(x))
		}
	}
	return dims
}

func (d *dynamicRewriter) anchorsName() string {
	if d.made["anchors"] != "" {
		return d.Fresh("anchors")
	}
	return d.once("anchors", func() string { return "anchors" })
}
