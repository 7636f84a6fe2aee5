package kernels_test

import (
	"fmt"
	"math"
	"math/rand/v2"

	"ortrun/internal/onnx/ops"
	kt "ortrun/internal/session/kernels/kernelstest"
)

// A kind is one operator.
type kind struct {
	method     ops.Method
	arithmetic ops.Arithmetic
	tolerance  float64 // as a share of an answer's size
}

var kinds = []kind{
	{ops.Conv, ops.Float32, 1e-6}, {ops.Conv, ops.Int16, 1e-4}, {ops.Conv, ops.Int8, 2e-2}, {ops.Conv, ops.Bytes, 0},
	{ops.Linear, ops.Float32, 1e-6}, {ops.Linear, ops.Int16, 1e-4}, {ops.Linear, ops.Int8, 2e-2},
	{ops.PlanarConv, ops.Float32, 1e-6}, {ops.PlanarConv, ops.Bytes, 0},
	{ops.WinogradConv, ops.Float32, 1e-5}, {ops.WinogradConv, ops.Int16, 1e-3}, {ops.WinogradConv, ops.Bytes, 0},
	{ops.DepthwiseConv, ops.Float32, 1e-6}, {ops.DepthwiseConv, ops.Bytes, 0},
	{ops.LayerNorm, ops.Float32, 1e-6}, {ops.RMSNorm, ops.Float32, 1e-6},
	{ops.MaxPool, ops.Float32, 0}, {ops.MaxPool, ops.Bytes, 0},
	{ops.AveragePool, ops.Float32, 1e-6},
	{ops.Bilinear, ops.Float32, 1e-6},
	{ops.Copy, ops.Float32, 0}, {ops.Copy, ops.Bytes, 0},
	{ops.Shuffle, ops.Float32, 0}, {ops.Unshuffle, ops.Float32, 0},
	{ops.ChannelsFirst, ops.Float32, 0}, {ops.ChannelsFirst, ops.Bytes, 0},
	{ops.ChannelsLast, ops.Float32, 0}, {ops.ChannelsLast, ops.Bytes, 0},
}

func (k kind) String() string { return (&ops.Layer{Method: k.method, Arithmetic: k.arithmetic}).Op() }

func (k kind) mixesChannels() bool {
	return k.method == ops.Conv || k.method == ops.PlanarConv || k.method == ops.WinogradConv || k.method == ops.Linear
}

func (k kind) quantised() bool  { return k.arithmetic == ops.Bytes }
func (k kind) normalises() bool { return k.method == ops.LayerNorm || k.method == ops.RMSNorm }
func (k kind) onTokens() bool   { return k.method == ops.Linear || k.normalises() }
func (k kind) convolves() bool  { return k.mixesChannels() || k.method == ops.DepthwiseConv }
func (k kind) pools() bool      { return k.method == ops.MaxPool || k.method == ops.AveragePool }

// An example is a layer with its inputs.
type example struct {
	*kt.Layer
	inputs []kt.Tensor
	seed   uint64
}

func (e example) String() string {
	l := *e.Layer
	l.Weights, l.Bias, l.Scales, l.Table, l.Slopes = nil, nil, nil, nil, nil
	return fmt.Sprintf("seed %d, first input %v, %+v", e.seed, e.inputs[0].Shape, l)
}

type generator struct {
	*rand.Rand
	kind
	set ops.Instructions
}

// These bound the work of the plain loop for one example.
const (
	maxProducts = 600_000
	maxValues   = 30_000 // in a tensor
)

// newExample returns the same example for the same arguments.
func newExample(k kind, set ops.Instructions, seed uint64) example {
	g := generator{rand.New(rand.NewPCG(seed, uint64(k.method))), k, set}
	for {
		l, in := g.layer()
		out := plainShape(l, in)
		filter := l.Y.Kernel * l.X.Kernel
		if k.mixesChannels() {
			filter *= in[3]
		}
		products := out[0] * out[1] * out[2] * out[3] * filter
		if products > 0 && products <= maxProducts && max(in[0]*in[1]*in[2]*in[3], products/filter) <= maxValues {
			g.constants(l, filter)
			return example{l, g.inputs(l, in, out), seed}
		}
	}
}

func oneOf[T any](g generator, values ...T) T { return values[g.IntN(len(values))] }

func (g generator) oneOf(values ...int) int { return oneOf(g, values...) }

// channels favours the counts around whole vectors and whole panels.
func (g generator) channels() int {
	return g.oneOf(1, 3, 1+g.IntN(20), 1+g.IntN(20), 8*(1+g.IntN(4)), 16*(1+g.IntN(12)), 16*(1+g.IntN(6))+g.oneOf(-1, 1))
}

func (g generator) axis() kt.Axis {
	a := kt.Axis{Kernel: g.oneOf(1, 2, 3, 3, 3, 5, 7), Stride: g.oneOf(1, 1, 2, 2, 3), Dilation: g.oneOf(1, 1, 1, 2, 4)}
	if g.method == ops.WinogradConv {
		a = kt.Axis{Kernel: 3, Stride: 1, Dilation: 1}
	}
	a.Before, a.After = g.oneOf(0, a.Kernel/2, g.IntN(a.Kernel+1)), g.oneOf(0, a.Kernel/2, g.IntN(a.Kernel+1))
	if g.pools() { // every window has a pixel of the map in it
		a.Dilation = 1
		a.Before, a.After = min(a.Before, a.Kernel-1), min(a.After, a.Kernel-1)
	}
	return a
}

// layer returns a layer without its constants, and the shape of its joined sources.
func (g generator) layer() (l *kt.Layer, in [4]int) {
	point := kt.Axis{Kernel: 1, Stride: 1, Dilation: 1}
	l = &kt.Layer{Method: g.method, Arithmetic: g.arithmetic, Y: point, X: point}
	sources, factor := 1, 1
	if g.mixesChannels() && g.method != ops.PlanarConv && !g.onTokens() || g.method == ops.Copy {
		sources, factor = g.oneOf(1, 1, 1, 2, 3), g.oneOf(1, 1, 1, 2, 3)
	}
	for range sources {
		l.Sources = append(l.Sources, kt.Source{First: g.oneOf(0, 0, g.IntN(20)), Count: g.channels(), Upsample: g.oneOf(1, factor)})
	}
	for i := 0; i < sources && g.arithmetic == ops.Int8 && !g.set.HasVNNI(); i++ {
		l.Sources[i].Count = ops.Int8Group * g.oneOf(1, 1, 2, 3, 4)
	}
	if g.method == ops.PlanarConv {
		l.Sources[0].Count = 1 + g.IntN(4)
	}
	if g.method == ops.Shuffle {
		l.Sources = append(l.Sources, kt.Source{First: g.IntN(3), Count: l.Sources[0].Count, Upsample: 1})
	}
	if g.method == ops.Unshuffle {
		l.Sources = nil
		for range 1 + g.IntN(3) {
			l.Sources = append(l.Sources, kt.Source{First: g.IntN(3), Count: 2 * g.channels(), Upsample: 1})
		}
	}
	if readsPlanes(l) || g.onTokens() {
		l.Sources[0].First = 0
	}
	side := func() int { return factor * g.oneOf(1, 1+g.IntN(8), 1+g.IntN(20), 1+g.IntN(50), 32+g.IntN(150)) }
	in = [4]int{g.oneOf(1, 1, 2, 3), side(), side(), channelsOf(l)}
	l.Outputs = in[3]
	if g.mixesChannels() {
		l.Outputs = g.channels()
	}
	if g.pools() || g.method == ops.WinogradConv || g.convolves() && !g.onTokens() && g.IntN(3) > 0 {
		l.Y, l.X = g.axis(), g.axis()
		l.Padding = oneOf(g, ops.Pads, ops.Pads, ops.Pads, ops.SameUpper, ops.SameLower)
	}
	if g.method == ops.PlanarConv {
		l.X.Stride = 2
	}
	if g.method == ops.WinogradConv && !g.quantised() {
		l.X.Stride = g.oneOf(1, 2)
		l.Y.Stride = l.X.Stride
	}
	if g.pools() {
		l.Padding = oneOf(g, l.Padding, l.Padding, ops.PadsCeil, ops.Global)
		l.CountPadding = g.IntN(2) == 0
	}
	if g.method == ops.Bilinear {
		l.Alpha, l.Beta = float32(g.oneOf(2, 4, 8, 13))/4, float32(g.oneOf(2, 4, 8, 13))/4
		l.Coordinates = oneOf(g, ops.HalfPixel, ops.PyTorchHalfPixel, ops.AlignCorners, ops.Asymmetric)
	}
	return l, in
}

func fill(count int, value func() float32) []float32 {
	values := make([]float32, count)
	for i := range values {
		values[i] = value()
	}
	return values
}

func (g generator) normal(spread float64) func() float32 {
	return func() float32 { return float32(g.NormFloat64() * spread) }
}

// between gives whole numbers, of which many are at the limits.
func (g generator) between(low, high int) func() float32 {
	return func() float32 { return float32(min(max(low-9+g.IntN(high-low+19), low), high)) }
}

// constants fills in all that a convolution with filters of this size has beyond its shape.
func (g generator) constants(l *kt.Layer, filter int) {
	switch {
	case g.normalises():
		l.Weights, l.Bias, l.Scales = fill(l.Outputs, g.normal(1)), fill(l.Outputs, g.normal(1)), fill(l.Outputs, g.normal(1))
		l.Alpha = oneOf[float32](g, 1e-5, 0.5)
	case !g.convolves():
	case g.quantised():
		weight := g.between(-128, 127)
		if g.method == ops.Conv && !g.set.HasVNNI() { // the rewrite gives such a processor no others
			weight = g.between(-64, 64)
		}
		l.Weights, l.Bias = fill(l.Outputs*filter, weight), fill(l.Outputs, g.between(-9999, 9999))
		l.Scales = fill(l.Outputs, func() float32 { return g.Float32() / float32(30*math.Sqrt(float64(filter))) })
		l.Table = fill(256, g.between(0, 255))
		l.InputZero, l.OutputZero = g.oneOf(0, 255, g.IntN(256)), g.oneOf(0, 255, g.IntN(256))
	default:
		l.Weights, l.Bias = fill(l.Outputs*filter, g.normal(2/math.Sqrt(float64(filter)))), fill(l.Outputs, g.normal(1))
		l.Scales = fill(l.Outputs, func() float32 { return oneOf[float32](g, 1, 1, -0.5, 0.01) })
		l.Transposed = l.Y.Kernel*l.X.Kernel == 1 && g.mixesChannels() && g.IntN(2) == 0
		l.Activation = oneOf(g, ops.NoActivation, ops.SiLU, ops.SiLU, ops.Clip, ops.LeakyReLU, ops.HardSwish, ops.GELU, ops.TanhGELU)
		l.Alpha, l.Beta, l.Slopes = 0.2, 0.5, fill(l.Outputs, g.Float32)
		if l.Activation == ops.SiLU {
			l.Alpha = oneOf[float32](g, 1, 1.702)
		}
		if l.Activation == ops.Clip {
			l.Alpha, l.Beta = 0, float32(g.oneOf(6, math.MaxInt32))
		}
		l.Residual = oneOf(g, ops.NoResidual, ops.NoResidual, ops.AddBefore, ops.AddAfter, ops.MultiplyAfter)
		l.ResidualFirst = g.oneOf(0, g.IntN(20))
	}
}

// inputs returns a tensor for each source, and one for any residual.
func (g generator) inputs(l *kt.Layer, in, out [4]int) (inputs []kt.Tensor) {
	value := g.normal(1)
	if g.quantised() {
		value = g.between(0, 255)
	}
	add := func(n, height, width, channels int) {
		inputs = append(inputs, kt.Tensor{Shape: [4]int{n, height, width, channels}, Values: fill(n*height*width*channels, value)})
	}
	for _, s := range l.Sources {
		if readsPlanes(l) || g.onTokens() {
			add(in[0], in[1], in[2], s.Count)
		} else {
			add(in[0], in[1]/s.Upsample, in[2]/s.Upsample, s.First+s.Count+g.oneOf(0, 0, g.IntN(20)))
		}
	}
	if l.Residual != ops.NoResidual {
		add(out[0], out[1], out[2], l.ResidualFirst+l.Outputs+g.oneOf(0, g.IntN(20)))
	}
	if g.IntN(2) == 0 {
		g.letterbox(inputs)
	}
	if readsPlanes(l) {
		inputs[0] = permute(inputs[0], 0, 3, 1, 2)
	}
	return inputs
}

// letterbox gives most inputs bands of equal rows at the top and the bottom, or all over,
// and then sometimes changes one value in a band.
func (g generator) letterbox(inputs []kt.Tensor) {
	for n := range inputs[0].Shape[0] {
		top, bottom := g.Float64(), g.Float64()
		for _, t := range inputs {
			height, size := t.Shape[1], t.Shape[2]*t.Shape[3]
			image := t.Values[n*height*size:][:height*size]
			plain := g.IntN(8) == 0
			for y := 1; y < height && !plain; y++ {
				if place := float64(y) / float64(height); place < top*top || place > 1-bottom*bottom {
					copy(image[y*size:(y+1)*size], image[(y-1)*size:])
				}
			}
			if g.IntN(3) == 0 {
				image[g.IntN(len(image))] = 1
			}
		}
	}
}

// largeExample has large filters, and more than one block.
func largeExample(k kind, set ops.Instructions) example {
	g := generator{rand.New(rand.NewPCG(1, 1)), k, set}
	axis := kt.Axis{Kernel: 3, Stride: 1, Dilation: 1, Before: 1, After: 1}
	in, outputs := [4]int{1, 3, 19, 200}, 150
	if k.arithmetic == ops.Int8 {
		in[3], outputs = 256, 170 // which are rotated in the largest blocks
	}
	if k.method == ops.Linear {
		axis, in, outputs = kt.Axis{Kernel: 1, Stride: 1, Dilation: 1}, [4]int{2, 1, 160, 1152}, 230
	}
	if k.method == ops.WinogradConv {
		in, outputs = [4]int{1, 9, 37, 48}, 70
	}
	l := &kt.Layer{Method: k.method, Arithmetic: k.arithmetic, Sources: []kt.Source{{Count: in[3], Upsample: 1}}, Outputs: outputs, Y: axis, X: axis}
	g.constants(l, axis.Kernel*axis.Kernel*in[3])
	return example{Layer: l, inputs: g.inputs(l, in, plainShape(l, in))}
}
