package family

import (
	"cmp"
	"math"
	"slices"

	"ortrun/internal/model/trace"
	pre "ortrun/internal/preprocess"
	"ortrun/internal/result"
	"ortrun/internal/tensor"
)

// This file reads what the start of the graph shows of the pixels: what its first
// nodes do to them, and for what range its first layer was trained.

// stem returns the first layer if it is a convolution, and otherwise nil.
func (r *resolver) stem() *trace.Layer {
	if layers := r.model.Trace.Layers; len(layers) > 0 && len(layers[0].Weights.Shape) == 4 && len(layers[0].Input.Shape) == 4 {
		return layers[0]
	}
	return nil
}

// stemShape returns the size of the first convolution's weights along an axis, or 0.
func (r *resolver) stemShape(axis int) int {
	if stem := r.stem(); stem != nil {
		return stem.Weights.Shape[axis]
	}
	return 0
}

// stemPixel returns the pixel that a channel of the first layer reads, and the offset that is added to it.
func (r *resolver) stemPixel(channel int) (pixel trace.Part, offset float64, ok bool) {
	stem := r.stem()
	if stem == nil {
		return pixel, 0, false
	}
	height, width := stem.Input.Shape[2], stem.Input.Shape[3]
	term := stem.Input.At((channel*height+height/2)*width + width/2)
	for !term.IsNumber() && len(term.Parts[0].Args) > 0 { // as behind a normalisation of each picture
		term = term.Parts[0].Args[0]
	}
	if term.IsNumber() || term.Parts[0].Op != trace.Pixel {
		return pixel, 0, false
	}
	return term.Parts[0], term.Offset, true
}

// builtIn returns the settings that leave to the graph what it does for itself:
// resizing, dividing by 255, subtracting a mean, and turning BGR to RGB.
func (r *resolver) builtIn() (o Overrides) {
	if inner := sizeOf(r.model.Trace.InnerSize); inner != (Size{}) && r.image.size == (Size{-1, -1}) && slices.Max(inner[:]) <= maxSide {
		o.Size, o.Resize = inner, pre.Stretch
	}
	first, firstOffset, ok := r.stemPixel(0)
	third, thirdOffset, inColour := r.stemPixel(2)
	inColour = inColour && ok && r.image.channels == 3 && first.Channel+third.Channel == 2
	var mean, thirdMean float64
	if ok {
		mean = -firstOffset / first.Factor
	}
	if inColour {
		thirdMean = -thirdOffset / third.Factor
	}
	switch {
	case r.image.dtype == tensor.Uint8, ok && (math.Abs(first.Factor) < 1.0/50 || mean > 50):
		o.Scale = 1
	case ok && (math.Abs(first.Factor-255) < 1 || mean > 0.2 && mean < 0.8):
		o.Scale = 255
	}
	if o.Scale != 0 {
		o.Mean, o.Std = defaults.Mean, defaults.Std
	}

	// Photos have more red than blue, so a mean for each channel tells their order.
	reversed := inColour && first.Channel == 2
	switch {
	case !inColour:
	case o.Scale != 0 && math.Abs(mean-thirdMean) > 0.05*mean && min(mean, thirdMean) > 0:
		o.BGR = new(mean > thirdMean == reversed)
	case reversed:
		o.BGR = new(r.family == nil || r.family.settings.BGR == nil) // unless the network itself wants BGR
	}
	return o
}

// measurement is what the first layer's weights show of the pixels. Neither of its two
// tests can tell the colour order or the resize.
type measurement struct {
	// gain is by how much the layer's typical filter enlarges a smooth picture, or 0 if that is unknown.
	gain float64
	// filters is not nil if a BatchNormalization has recorded what the layer gave in training.
	filters []filter
}

// filter is one output of the first layer.
type filter struct {
	sums           [3]float64    // of its weights, by channel
	spread         [3][3]float64 // its variance on photos, by pair of channels, if each had a variance of 1
	bias           float64
	mean, variance float64 // as recorded
}

// Of 44 real models, those for 0..255 had a gain of up to 0.020, and the others from 0.068.
// A YOLO whose first layer is divided by 255 has up to 0.05.
const byteGain = 0.055

// Ordinary photos in 0..1: the mean of each colour, its standard deviation, the
// correlation of two colours, and the distance in pixels at which correlation falls to 1/e.
var photoMean = [3]float64{0.47, 0.44, 0.40}

const (
	photoStd          = 0.27
	colourCorrelation = 0.88
	photoReach        = 14
)

// measure reads the first few filters.
func (r *resolver) measure() (m measurement) {
	const mostFilters, mostTaps = 32, 1 << 12
	stem := r.stem()
	pixel, _, ok := r.stemPixel(0)
	if !ok || r.Task == result.Image || stem.Weights.Len() == 0 { // a network that gives a picture keeps its range
		return m
	}
	if next := r.graph.SoleConsumer(stem.Node.Outputs[0]); slices.Contains([]string{"InstanceNormalization", "GroupNormalization"}, trace.Op(next)) {
		return m
	}
	taps := stem.Weights.Len() / stem.Weights.Shape[0]
	var gains []float64
	for at := range min(stem.Channels, mostFilters) {
		weights := make([]float64, min(taps, mostTaps))
		var sum, squares float64
		for i := range weights {
			weights[i] = pixel.Factor * stem.Weights.Number(at*taps+i)
			sum += weights[i]
			squares += weights[i] * weights[i]
		}
		gains = append(gains, math.Abs(stem.Scale(at))*math.Sqrt(0.9*sum*sum+0.1*squares))
		if norm := stem.Norm(); norm != nil && r.stemShape(1) == 3 && taps <= 3*7*7 && norm.Variance.Number(at) > 1e-8 && squares > 1e-12 {
			f := newFilter(weights, r.stemShape(3))
			f.bias, f.mean, f.variance = stem.Bias(at), norm.Mean.Number(at), norm.Variance.Number(at)
			m.filters = append(m.filters, f)
		}
	}
	// Training leaves many filters dead.
	strongest := slices.Max(gains)
	gains = slices.DeleteFunc(gains, func(gain float64) bool { return !(gain > 0.02*strongest) })
	if len(gains) > 0 {
		m.gain = median(gains)
	}
	if len(m.filters) < 4 || !slices.ContainsFunc(m.filters, func(f filter) bool { return f.mean != 0 }) { // it was never trained
		m.filters = nil
	}
	return m
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

func newFilter(weights []float64, width int) (f filter) {
	area := len(weights) / 3
	for i := range area {
		for j := range area {
			near := math.Exp(-math.Hypot(float64(i%width-j%width), float64(i/width-j/width)) / photoReach)
			for pair := range 9 {
				f.spread[pair/3][pair%3] += weights[pair/3*area+i] * weights[pair%3*area+j] * near
			}
		}
		for c := range 3 {
			f.sums[c] += weights[c*area+i]
		}
	}
	return f
}

// divergence returns how far what the layer would give on photos with this scaling is
// from what it gave in training: the median of the filters' Kullback-Leibler divergences.
func (m measurement) divergence(o Overrides) float64 {
	var mean, std [3]float64
	for c, photo := range photoMean {
		if o.BGR != nil && *o.BGR {
			photo = photoMean[2-c]
		}
		mean[c] = (255*photo/float64(o.Scale) - o.Mean[c]) / o.Std[c]
		std[c] = 255 * photoStd / float64(o.Scale) / o.Std[c]
	}
	var all []float64
	for _, f := range m.filters {
		expected, variance := f.bias, 1e-12
		for a := range 3 {
			expected += f.sums[a] * mean[a]
			for b := range 3 {
				variance += f.spread[a][b] * std[a] * std[b] * map[bool]float64{true: 1, false: colourCorrelation}[a == b]
			}
		}
		gap := expected - f.mean
		all = append(all, (variance/f.variance+f.variance/variance+gap*gap*(1/variance+1/f.variance))/2-1)
	}
	return median(all)
}

// allowsRange says whether the gain does not speak against a scaling.
func (m measurement) allowsRange(o Overrides) bool {
	isBytes := 255/float64(o.Scale)/o.Std[0] > 50
	return m.gain == 0 || isBytes == (m.gain < byteGain)
}

// cost orders scalings: the lower, the likelier.
func (m measurement) cost(o Overrides) float64 {
	cost := 1.0
	if m.filters != nil {
		cost = m.divergence(o)
	}
	if !m.allowsRange(o) {
		cost += 1e9
	}
	return cost
}

// scalings returns the usual scalings, the likeliest first.
func (m measurement) scalings() (all []Overrides) {
	for _, name := range []string{"imagenet", "unit", "keras", "bytes", "caffe"} {
		o := NamedRecipe(name, result.Detect)
		all = append(all, Overrides{Scale: o.Scale, Mean: o.Mean, Std: o.Std})
	}
	slices.SortStableFunc(all, func(a, b Overrides) int { return cmp.Compare(m.cost(a), m.cost(b)) })
	return all
}

// decisive is by how many times the best scaling must beat another. Pictures of a
// model's own kind, such as pages, differ from ordinary photos by nearly as much.
const decisive = 10

// overrules says whether the weights speak against a family's scaling.
func (m measurement) overrules(o Overrides) bool {
	best, settled := m.settles()
	return !m.allowsRange(o) || settled && m.cost(o) > decisive*m.cost(best)
}

// settles returns the scaling that the weights show, if they leave no doubt.
func (m measurement) settles() (Overrides, bool) {
	all := m.scalings()
	return all[0], m.filters != nil && m.cost(all[0]) < 0.1 && m.cost(all[1]) > decisive*m.cost(all[0])
}
