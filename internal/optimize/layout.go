package optimize

import (
	"errors"
	"slices"

	"ortrun/internal/onnx"
)

// An extent says what one axis of a tensor runs over, and so how its size
// follows from the input's. The 8400 anchors of a YOLO head are
//
//	joined(merged(rows 80, columns 80), merged(rows 40, columns 40), merged(rows 20, columns 20))
type extent struct {
	kind  kind
	size  int      // at the exported input size
	parts []extent // of merged, slowest first; of joined, in order
}

type kind int

const (
	fixed   kind = iota // the same for any input
	batch               // the images
	rows                // the input's height, divided by a stride
	columns             // its width, likewise
	merged              // axes that a reshape made one
	joined              // axes that a Concat laid end to end
)

// A layout has an extent for each axis of a tensor.
type layout []extent

func fixedLayout(shape []int) layout {
	l := make(layout, len(shape))
	for i, size := range shape {
		l[i].size = size
	}
	return l
}

func (x extent) varies() bool { return x.kind != fixed }

func (l layout) varies() bool { return slices.ContainsFunc(l, extent.varies) }

// factors returns the axes that x was merged from, or else x.
func (x extent) factors() []extent {
	if x.kind == merged {
		return x.parts
	}
	return []extent{x}
}

// tracer follows the input's dynamic axes through a graph. It has the true shape
// of every value at the exported size, so it need not know how an operator
// sizes its output, only which axis ends up where.
type tracer struct {
	shapes  shapes
	layouts map[string]layout // of the values that vary
}

func (t *tracer) of(name string) layout {
	if l, ok := t.layouts[name]; ok {
		return l
	}
	return fixedLayout(t.shapes[name])
}

// follow works out the layouts of n's outputs.
func (t *tracer) follow(n *onnx.Node) error {
	inputs := make([]layout, len(n.Inputs))
	for i, name := range n.Inputs {
		inputs[i] = t.of(name)
	}
	if !slices.ContainsFunc(inputs, layout.varies) {
		return nil
	}
	for _, name := range n.Outputs {
		l, err := outputLayout(n, inputs, t.shapes[name])
		if err != nil {
			return err
		}
		if l.varies() {
			t.layouts[name] = l
		}
	}
	return nil
}

func outputLayout(n *onnx.Node, inputs []layout, shape []int) (layout, error) {
	first := inputs[0]
	switch n.Op {
	case "Shape", "Size", "NonZero", "NonMaxSuppression":
		return nil, nil
	case "Reshape", "Flatten", "Squeeze", "Unsqueeze":
		return regroup(first, shape)
	case "Transpose":
		return transposed(first, n.Ints("perm")), nil
	case "Gather":
		axis := axisOf(n, 0, len(first))
		return slices.Concat(first[:axis], inputs[1], first[axis+1:]), nil
	case "Concat":
		return concatenated(inputs, axisOf(n, 0, len(shape)), shape), nil
	case "MatMul":
		a, b := slices.Clone(first), slices.Clone(inputs[1])
		if len(a) > 1 && len(b) > 1 {
			a[len(a)-1], b[len(b)-2] = extent{}, extent{} // summed over
			return aligned([]layout{a, b}, shape), nil
		}
	}
	if len(shape) < len(first) {
		return reduced(first, shape), nil
	}
	return aligned(inputs, shape), nil
}

// aligned is the rule for most operators: axes stay in place, counted from the
// last as in broadcasting. Rows and columns may change their stride; any other
// axis whose size changes, as under TopK, no longer varies.
func aligned(inputs []layout, shape []int) layout {
	out := fixedLayout(shape)
	for _, in := range inputs {
		for back := 1; back <= min(len(in), len(out)); back++ {
			from, to := in[len(in)-back], &out[len(out)-back]
			switch {
			case to.varies():
			case from.size == to.size:
				*to = from
			case (from.kind == rows || from.kind == columns) && to.size > 1:
				to.kind = from.kind
			}
		}
	}
	return out
}

// reduced is the rule for operators that drop axes and keep the rest in order.
func reduced(in layout, shape []int) layout {
	out := fixedLayout(shape)
	for i, size := range shape {
		at := slices.IndexFunc(in, func(x extent) bool { return x.size == size })
		if at >= 0 {
			out[i], in = in[at], in[at+1:]
		}
	}
	return out
}

func transposed(in layout, order []int64) layout {
	out := slices.Clone(in)
	slices.Reverse(out) // the default order
	for to, from := range order {
		out[to] = in[from]
	}
	return out
}

func concatenated(inputs []layout, axis int, shape []int) layout {
	out := aligned(inputs, shape)
	var parts layout
	for _, in := range inputs {
		parts = append(parts, in[axis])
	}
	if len(parts) > 1 && parts.varies() {
		out[axis] = extent{joined, shape[axis], parts}
	}
	return out
}

// regroup distributes the factors of a reshape's input over the axes of its output.
// Only a fixed factor can be cut in two.
func regroup(in layout, shape []int) (layout, error) {
	queue := factorsOf(in)
	out := fixedLayout(shape)
	for i, size := range shape {
		var parts layout
		// A batch of one is needed by no axis, and belongs to the first that comes.
		for need := size; len(queue) > 0 && (need > 1 || len(parts) == 0 && queue[0].size == 1); {
			next := queue[0]
			switch {
			case next.size > 0 && need%next.size == 0:
				queue = queue[1:]
			case next.kind == fixed && next.size%need == 0:
				queue[0].size, next.size = next.size/need, need
			default:
				return nil, errors.New("it cuts the image into pieces of a fixed size or number")
			}
			parts, need = append(parts, next), need/max(next.size, 1)
		}
		if len(parts) == 1 {
			out[i] = parts[0]
		} else if parts.varies() {
			out[i] = extent{merged, size, parts}
		}
	}
	return out, nil
}

// factorsOf lists the factors of all axes, with neighbours that are fixed made one.
func factorsOf(l layout) []extent {
	var all []extent
	for _, axis := range l {
		for _, x := range axis.factors() {
			last := len(all) - 1
			switch {
			case x.varies():
				all = append(all, x)
			case last >= 0 && !all[last].varies():
				all[last].size *= x.size
			case x.size != 1:
				all = append(all, x)
			}
		}
	}
	return all
}
