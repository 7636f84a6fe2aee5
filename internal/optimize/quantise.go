package optimize

import (
	"math"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/session"
)

// siluFloor is where x*sigmoid(x) has come within 0.003 of zero. Inputs reach
// far lower, and clipping them here leaves more steps for the rest.
const siluFloor = -8

// quantParams is how a value is held in a byte: value = (byte - zero) * scale.
type quantParams struct {
	scale float32
	zero  uint8
}

// paramsFor spans an interval, widened to hold 0 exactly as padding needs.
func paramsFor(span interval) quantParams {
	low, high := min(span.low, 0), max(span.high, 0)
	scale := max((high-low)/255, 1e-8)
	return quantParams{float32(scale), uint8(math.Round(-low / scale))}
}

// quantiser writes a plan into a graph in QDQ form: each 8-bit value passes
// through QuantizeLinear and DequantizeLinear, and a runtime fuses those with
// the operators between them.
type quantiser struct {
	*graph.Editor
	*plan
	stats           *statistics
	params          map[string]quantParams // by the scale's owner
	bytes, restored map[string]string      // a value after QuantizeLinear, and after both
}

func quantise(m *onnx.Model, p *plan, stats *statistics) (*onnx.Model, error) {
	q := &quantiser{Editor: graph.Edit(m), plan: p, stats: stats, bytes: map[string]string{}, restored: map[string]string{}}
	q.chooseParams()
	err := q.Each(func(n *onnx.Node) error {
		if p.convs[n.Outputs[0]] {
			return q.conv(n)
		}
		for i, name := range n.Inputs {
			if !p.held[name] || n.Op == "Shape" && q.index.Producer(name) == nil {
				continue
			}
			n.Inputs[i] = q.rounded(name)
			if n.Op == "Shape" { // or the floats would be made just to be measured
				n.Inputs[i] = q.bytes[name]
			}
		}
		if weights := p.linear[n.Outputs[0]]; weights != nil {
			return q.linear(n, weights)
		}
		return nil
	})
	rounded := q.Done()
	rounded.SetMeta(session.BoundedWeightsKey, "true") // see kernel.bound
	return rounded, err
}

func (q *quantiser) chooseParams() {
	spans := map[string]interval{}
	for _, name := range q.values {
		span := q.stats.typical[name]
		from := q.index.Producer(name)
		switch {
		case from == nil: // pixels, of which none is an outlier
			span = q.stats.extreme[name]
		case from.Op == "Sigmoid":
			span = interval{0, 1}
		case q.feedsSiLU(name):
			span.low = max(span.low, siluFloor)
		}
		owner := q.scaleOwner(name)
		spans[owner] = spans[owner].union(span)
	}
	q.params = map[string]quantParams{}
	for owner, span := range spans {
		q.params[owner] = paramsFor(span)
	}
}

// rounded returns an 8-bit value as its readers see it.
func (q *quantiser) rounded(name string) string {
	if q.restored[name] == "" {
		q.bytes[name], q.restored[name] = q.roundTrip(name, q.params[q.scaleOwner(name)])
	}
	return q.restored[name]
}

func (q *quantiser) roundTrip(name string, c quantParams) (bytes, restored string) {
	scale, zero := graph.Scalar(q.Editor, c.scale), graph.Scalar(q.Editor, c.zero)
	bytes = q.Op("QuantizeLinear", name, scale, zero)
	return bytes, q.Op("DequantizeLinear", bytes, scale, zero)
}

func (q *quantiser) conv(n *onnx.Node) error {
	k, err := readKernel(n, q.index)
	if err != nil {
		return err
	}
	input := n.Inputs[0]
	c, means := q.params[q.scaleOwner(input)], q.stats.means[input]
	x := q.rounded(input)
	// ONNX Runtime's direct kernel takes channels in fours. With a fourth of
	// zeros, the convolution of an RGB image takes half the time.
	if k.groups == 1 && k.inputs == 3 {
		k, means = k.withBlankInput(), append(means[:3:3], 0)
		_, x = q.roundTrip(q.Op("Pad", input, q.Ints(0, 0, 0, 0, 0, 1, 0, 0)), c)
	}
	r := k.round(c.scale, means)
	weights := q.Node("DequantizeLinear",
		graph.Constant(q.Editor, r.weights, k.outputs, k.inputs, k.height, k.width),
		graph.Constant(q.Editor, r.scales, k.outputs), graph.Constant(q.Editor, make([]int8, k.outputs), k.outputs))
	bias := q.Node("DequantizeLinear", graph.Constant(q.Editor, r.bias, k.outputs), graph.Constant(q.Editor, r.biasScales, k.outputs))
	n.Inputs = []string{x, weights.SetAttr("axis", 0).Outputs[0], bias.SetAttr("axis", 0).Outputs[0]}
	return nil
}
