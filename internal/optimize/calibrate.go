package optimize

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/tensor"
)

// interval is a range of values.
type interval struct{ low, high float64 }

func (a interval) union(b interval) interval { return interval{min(a.low, b.low), max(a.high, b.high)} }

// statistics is what the calibration images make of a graph's values.
type statistics struct {
	// typical runs from the mean of each image's least value to the mean of its
	// greatest. A few pixels in a few images reach far beyond the rest, and to
	// span them, as extreme does, more than doubles the error in YOLOv8's scores.
	typical, extreme map[string]interval
	means            map[string][]float64 // by channel, for the inputs of convolutions
	images           int
}

// calibrate measures the values that p holds in 8 bits. The graph reduces each
// itself, so no image's activations ever leave the runtime.
func calibrate(ctx context.Context, m *onnx.Model, p *plan, images iter.Seq2[feed, error], threads int) (*statistics, error) {
	e, s := graph.Edit(m), &statistics{typical: map[string]interval{}, extreme: map[string]interval{}, means: map[string][]float64{}}
	if len(p.values) == 0 {
		return s, nil
	}
	flat, first := e.Ints(-1), e.Ints(0)
	var vectors, averaged []string
	for _, name := range p.values {
		vectors = append(vectors, e.Op("Reshape", e.Op("ReduceMin", name), flat), e.Op("Reshape", e.Op("ReduceMax", name), flat))
	}
	for _, n := range m.Graph.Nodes {
		if p.convs[n.Outputs[0]] && s.means[n.Inputs[0]] == nil {
			name := n.Inputs[0]
			s.means[name] = make([]float64, e.Index.Constant(n.Inputs[1]).Dims[1]*int(n.Int("group", 1)))
			// In a batch of fixed size, only the first image is real.
			averaged, vectors = append(averaged, name), append(vectors, e.Op("Reshape", e.Op("Gather", e.Op("GlobalAveragePool", name), first), flat))
		}
	}
	r, err := openProbe(e, onnx.Float32, vectors, threads)
	if err != nil {
		return nil, err
	}
	defer r.Close()

	for inputs, err := range images {
		if err != nil {
			return nil, err
		}
		outputs, err := r.run(ctx, inputs)
		if err != nil {
			return nil, err
		}
		figures, err := tensor.Data[float64](outputs[0].Cast(tensor.Float64))
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(figures[:2*len(p.values)], func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) })
		if i >= 0 {
			return nil, fmt.Errorf("the model's value %q reaches %v, so it cannot be quantised", p.values[i/2], figures[i])
		}
		s.add(figures, p.values, averaged)
	}
	if s.images == 0 {
		return nil, errors.New("none of the images to calibrate on can be read")
	}
	return s, nil
}

// add moves each running mean towards one image's figures.
func (s *statistics) add(figures []float64, ranged, averaged []string) {
	s.images++
	towards := func(mean, value float64) float64 { return mean + (value-mean)/float64(s.images) }
	for _, name := range ranged {
		span, old := interval{figures[0], figures[1]}, s.typical[name]
		s.extreme[name] = s.extreme[name].union(span)
		s.typical[name] = interval{towards(old.low, span.low), towards(old.high, span.high)}
		figures = figures[2:]
	}
	for _, name := range averaged {
		for channel, mean := range s.means[name] {
			s.means[name][channel] = towards(mean, figures[channel])
		}
		figures = figures[len(s.means[name]):]
	}
}
