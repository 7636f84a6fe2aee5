package optimize

import (
	"math"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/tensor"
)

// kernel is the weights of a convolution.
type kernel struct {
	outputs, inputs, height, width int // inputs: the channels of one group
	groups                         int
	weights, bias                  []float32
}

func readKernel(conv *onnx.Node, index *graph.Index) (k kernel, err error) {
	t := index.Constant(conv.Inputs[1])
	k = kernel{outputs: t.Dims[0], inputs: t.Dims[1], height: t.Dims[2], width: t.Dims[3], groups: int(conv.Int("group", 1))}
	k.weights, err = floats(t)
	if err != nil {
		return k, err
	}
	k.bias = make([]float32, k.outputs)
	if len(conv.Inputs) > 2 && conv.Inputs[2] != "" {
		k.bias, err = floats(index.Constant(conv.Inputs[2]))
	}
	return k, err
}

// withBlankInput adds an input channel whose weights are zero.
func (k kernel) withBlankInput() kernel {
	taps := k.height * k.width
	var weights []float32
	for filter := range slices.Chunk(k.weights, k.inputs*taps) {
		weights = append(append(weights, filter...), make([]float32, taps)...)
	}
	k.weights, k.inputs = weights, k.inputs+1
	return k
}

// roundedKernel is a kernel in integers, with a scale for each filter.
type roundedKernel struct {
	weights            []int8
	bias               []int32
	scales, biasScales []float32
}

// round quantises k for an input with the given scale and the given mean in each
// channel. Rounding a filter shifts its mean output, which the bias takes back.
func (k kernel) round(inputScale float32, means []float64) roundedKernel {
	var r roundedKernel
	taps := k.height * k.width
	for o := range k.outputs {
		filter := k.weights[o*k.inputs*taps:][:k.inputs*taps]
		seen := means[o/(k.outputs/k.groups)*k.inputs:]
		bias := float64(k.bias[o])
		// A filter that has died away must still leave its bias room in 32 bits.
		scale := float32(max(k.bound(filter)/127, math.Abs(bias)/float64(inputScale)/(1<<30), 1e-12))
		for i, w := range filter {
			steps := math.Round(float64(w) / float64(scale))
			r.weights = append(r.weights, int8(steps))
			bias -= (steps*float64(scale) - float64(w)) * seen[i/taps]
		}
		r.scales, r.biasScales = append(r.scales, scale), append(r.biasScales, scale*inputScale)
		r.bias = append(r.bias, int32(math.Round(bias/float64(scale*inputScale))))
	}
	return r
}

// bound returns the magnitude that becomes 127.
//
// An x86 without VNNI multiplies bytes with VPMADDUBSW, which adds neighbouring
// products in 16 bits and saturates. That cannot happen while two neighbouring
// weights sum to at most 128, as 255*128 < 2^15. Bounding each pair, in the
// channels-last order in which kernels take them, costs less precision than the
// usual remedy of 7-bit weights. Depthwise kernels widen first, and are safe.
func (k kernel) bound(filter []float32) float64 {
	taps, bound, previous := k.height*k.width, 0.0, 0.0
	depthwise := k.inputs == 1 && k.groups == k.outputs && k.groups > 1
	for i := range filter {
		w := float64(filter[i%k.inputs*taps+i/k.inputs])
		bound = max(bound, math.Abs(w))
		if i%2 == 1 && !depthwise {
			bound = max(bound, math.Abs(w+previous))
		}
		previous = w
	}
	return bound
}

// floats returns the values of a float32 constant, which are read-only.
func floats(t *onnx.Tensor) ([]float32, error) {
	array, err := t.Array()
	if err != nil {
		return nil, err
	}
	return tensor.Data[float32](array)
}
