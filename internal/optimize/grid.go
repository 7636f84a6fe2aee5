package optimize

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/tensor"
)

// makeGridsDynamic replaces each constant operand of n that has a value for every cell
// of the image (anchor points, strides, anchor sizes) with nodes that compute it.
func (d *dynamicRewriter) makeGridsDynamic(n *onnx.Node, out layout) error {
	for i, name := range n.Inputs {
		t := d.Index.Constant(name)
		if t == nil {
			continue
		}
		l := slices.Clone(out[len(out)-len(t.Dims):])
		for axis, size := range t.Dims {
			if size == 1 { // broadcast
				l[axis] = extent{size: 1}
			}
		}
		if !l.varies() {
			continue
		}
		key := fmt.Sprint("grid", name, l)
		if d.made[key] == "" {
			values, err := t.Array()
			if err != nil {
				return err
			}
			d.made[key], err = d.grid(values, l)
			if err != nil {
				return err
			}
		}
		n.Inputs[i] = d.made[key]
	}
	return nil
}

// grid returns a value that equals values at the exported size, and continues
// their pattern at any other. Each level of a joined axis has its own pattern.
func (d *dynamicRewriter) grid(values *tensor.Tensor, l layout) (string, error) {
	axis := slices.IndexFunc(l, func(x extent) bool { return x.kind == joined })
	if axis < 0 {
		return d.level(values, l)
	}
	var pieces []string
	start := 0
	for _, level := range l[axis].parts {
		part, err := values.Narrow(axis, start, level.size)
		if err != nil {
			return "", err
		}
		piece, err := d.grid(part, slices.Concat(l[:axis], layout{level}, l[axis+1:]))
		if err != nil {
			return "", err
		}
		pieces, start = append(pieces, piece), start+level.size
	}
	return d.Concat(axis, pieces...), nil
}

// level returns a value that computes one level of a grid as a [ramp].
func (d *dynamicRewriter) level(values *tensor.Tensor, l layout) (string, error) {
	data, err := tensor.Data[float32](values.Contiguous())
	if err != nil {
		return "", err
	}
	var factors layout
	var whole, shape []int // of the factors; shape has 1 for those that vary
	for _, axis := range l {
		for _, x := range axis.factors() {
			if x.kind == joined {
				return "", errors.New("its constant mixes the feature levels with another axis")
			}
			factors, whole, shape = append(factors, x), append(whole, x.size), append(shape, x.size)
			if x.varies() {
				shape[len(shape)-1] = 1
			}
		}
	}
	r := fitRamp(data, factors)
	if !r.isGrid() {
		return "", errors.New("its constant is not a grid of cell positions; it may be a learned position embedding")
	}
	sum := graph.Constant(d.Editor, r.base, shape...)
	for i, x := range factors {
		if x.varies() {
			steps := d.once("steps of "+d.length(x), func() string {
				return d.Node("Cast", d.count(x)).SetAttr("to", int(onnx.Float32)).Outputs[0]
			})
			sum = d.Op("Add", sum, d.Op("Mul", d.along(steps, i, len(shape)), graph.Constant(d.Editor, r.slopes[i], shape...)))
		}
	}
	if r.worst > 0 { // Pad crops the rest to a smaller input, and adds zeros for a larger
		pads := d.Concat(0, d.Ints(make([]int, len(whole))...), d.Op("Sub", d.shape(factors), d.Ints(whole...)))
		sum = d.Op("Add", sum, d.Op("Pad", graph.Constant(d.Editor, r.rest, whole...), pads))
	}
	return d.Op("Reshape", sum, d.target(fixedLayout(shape), l)), nil
}

// A ramp gives values as base + row*slope + column*slope + rest. The base and the
// slopes have an entry for each place along the fixed axes, and slopes are whole.
type ramp struct {
	base   []float32
	slopes [][]float32 // for each factor that varies
	rises  bool        // some slope is not 0
	rest   []float32
	worst  float64 // the largest magnitude in rest
}

// isGrid allows some rest, which a grid has once a quantiser has rounded it. A
// grid that was divided by the image's size, and so would be wrong at any other,
// is all rest and no slope.
func (r *ramp) isGrid() bool { return r.worst == 0 || r.rises && r.worst < 0.5 }

func fitRamp(data []float32, factors layout) *ramp {
	type walk struct{ factor, size, span int } // span: from one value to the next along it
	var walks []walk
	span := len(data)
	for i, x := range factors {
		span /= x.size
		if x.varies() {
			walks = append(walks, walk{i, x.size, span})
		}
	}
	r := &ramp{slopes: make([][]float32, len(factors))}
	for at, value := range data {
		origin := at // where every factor that varies is at 0
		for _, w := range walks {
			origin -= at / w.span % w.size * w.span
		}
		rest := value - data[origin]
		for _, w := range walks {
			rise := data[origin+(w.size-1)*w.span] - data[origin]
			slope := float32(math.Round(float64(rise) / float64(max(w.size-1, 1))))
			rest -= float32(at/w.span%w.size) * slope
			if at == origin {
				r.slopes[w.factor], r.rises = append(r.slopes[w.factor], slope), r.rises || slope != 0
			}
		}
		if at == origin {
			r.base = append(r.base, value)
		}
		r.rest, r.worst = append(r.rest, rest), max(r.worst, math.Abs(float64(rest)))
	}
	return r
}
