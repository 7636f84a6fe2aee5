// Package ops describes ortrun's own operators as plain data. Package fuse writes them into a
// graph, and package session runs them on the kernels in session/kernels.
//
// A node has one output, and one attribute that holds its [Layer]. Its inputs are, in order:
//
//   - a tensor for each source, and then the residual if there is one;
//   - a list of int64, for an Attention (see [AttentionLayout]) and for a Bilinear to a size;
//   - for a layer with weights: those, its bias, a scale for each filter, and a table for bytes or slopes for a LeakyReLU.
//
// The last are constants. Package session packs them, and gives the node the packed form instead.
package ops

import (
	"encoding/binary"
	"fmt"

	"ortrun/internal/onnx"
)

// Domain is the ONNX domain of our operators.
const Domain = "ortrun"

// Instructions is a set of processor instructions for which there are kernels.
type Instructions int64

// The instruction sets, from the slowest to the fastest. VNNI only changes the integer kernels.
const (
	AVX2 Instructions = iota
	AVX2VNNI
	AVX512
	AVX512VNNI
)

func (set Instructions) String() string {
	return [...]string{"avx2", "avx2+vnni", "avx512", "avx512+vnni"}[set]
}

// HasVNNI says whether one instruction multiplies integers and adds them up, exactly.
func (set Instructions) HasVNNI() bool { return set == AVX2VNNI || set == AVX512VNNI }

// Method is what a layer computes, and how. A map has its channels last, as [N, H, W, C].
type Method int64

// The methods. Those before Attention have weights.
const (
	Conv          Method = iota // a convolution as one matrix product
	PlanarConv                  // the same for [N, C, H, W], at stride 2 along the rows
	WinogradConv                // a 3x3 convolution at stride 1, or except for bytes at stride 2
	DepthwiseConv               // a convolution with one filter for each channel
	Linear                      // a matrix product with the last axis of a tensor of any rank
	LayerNorm                   // over the last axis, with the epsilon Alpha
	RMSNorm                     // the same, without taking away the mean
	Attention                   // with its scores multiplied by Alpha; its output is flat
	MaxPool
	AveragePool
	Bilinear      // resizes by the factors Alpha and Beta, or to a size if they are 0
	Copy          // joins and upsamples the sources
	Shuffle       // takes a channel from each of two sources in turn, as ShuffleNet does
	Unshuffle     // gives the even channels, and then the odd ones
	ChannelsFirst // from [N, H, W, C] to [N, C, H, W]
	ChannelsLast  // from [N, C, H, W] to [N, H, W, C]
)

var methodNames = [...]string{
	"Conv", "PlanarConv", "WinogradConv", "DepthwiseConv", "Linear", "LayerNorm", "RMSNorm", "Attention",
	"MaxPool", "AveragePool", "Bilinear", "Copy", "Shuffle", "Unshuffle", "ChannelsFirst", "ChannelsLast",
}

// Arithmetic is the type in which a layer multiplies.
type Arithmetic int64

// The types.
const (
	Float32 Arithmetic = iota
	Int16              // its tensors are floats, which it rounds during the run
	Int8               // the same; without VNNI, each source must be a multiple of Int8Group channels
	Bytes              // its tensors are uint8 and its weights int8, as in a quantised file
)

// Int8Group is how many channels a processor without VNNI adds up in 16 bits.
const Int8Group = 32

var arithmeticPrefixes = [...]string{"", "Int16", "Int8", "Q"}

// Activation is the function that follows a layer's sums.
type Activation int64

// The activations.
const (
	NoActivation Activation = iota
	SiLU                    // x * sigmoid(Alpha * x), which with 1.702 is "quick GELU"
	Clip                    // to the range from Alpha to Beta; ReLU is 0 to infinity
	LeakyReLU               // with a slope below 0 for each channel, so it is also PReLU
	HardSwish               // x * clip(Alpha * x + Beta, 0, 1)
	GELU
	TanhGELU
)

// Residual says how a further tensor joins a layer's sums, before or after the activation.
type Residual int64

// The kinds of residual.
const (
	NoResidual Residual = iota
	AddBefore
	AddAfter
	MultiplyAfter // as the gate of SwiGLU is
)

// Padding says how a window is fitted to a map.
type Padding int64

// The kinds of padding.
const (
	Pads      Padding = iota // as each axis gives them
	PadsCeil                 // the same, and a last window may hang over the end
	SameUpper                // enough for ceil(size / stride) outputs, with an odd one at the end
	SameLower                // the same, with an odd one at the start
	Global                   // one window covers the whole map
)

// Coordinates says where a resized pixel lies in the input, under the names of ONNX's Resize.
type Coordinates int64

// The kinds of coordinates.
const (
	HalfPixel Coordinates = iota
	PyTorchHalfPixel
	AlignCorners
	Asymmetric
)

// An Axis is how a window moves along the rows or the columns, in pixels.
type Axis struct{ Kernel, Stride, Dilation, Before, After int64 }

// Point is the axis of a window of one pixel.
var Point = Axis{Kernel: 1, Stride: 1, Dilation: 1}

// A Source is a range of one tensor's channels, with each pixel repeated Upsample times in
// both directions. A layer reads its sources as if they were concatenated.
type Source struct{ First, Count, Upsample int64 }

// The limits of a layer.
const (
	MaxSources = 32
	MaxMasks   = 2 // of an attention, whose sources are its queries, keys, values and masks
	BatchAxes  = 3 // of an attention, of which one is its heads
)

// A Layer is one operator without its constants. It has the memory layout of kernels_spec in kernels.h.
// A flag is 0 or 1.
type Layer struct {
	Instructions Instructions
	Method       Method
	Arithmetic   Arithmetic
	Outputs      int64 // channels
	Y, X         Axis
	Padding      Padding
	CountPadding int64 // a flag: an average is taken over the padding too

	Activation    Activation
	Alpha, Beta   float64
	Residual      Residual
	ResidualFirst int64 // channel

	// A convolution of bytes gives table[round((sum + bias) * scale) + OutputZero],
	// where the sum is over (input - InputZero) * weight.
	InputZero, OutputZero int64

	Coordinates Coordinates
	Causal      int64 // a flag: no query attends to a later key
	EmptyRows   int64 // a flag: a query whose weights are NaN, as when all its keys are masked, gets zeros
	PackedAt    int64 // bytes from the start of the model's packed constants

	SourceCount int64
	Sources     [MaxSources]Source
}

// AttentionLayout says where an attention's operands lie in their tensors. T is a number, or what stands for one.
type AttentionLayout[T any] struct {
	Queries, Keys     T
	Depth, ValueDepth T // the columns of a query or a key, and of a value
	Batch             [BatchAxes]T
	Output            Operand[T]
	Inputs            [3 + MaxMasks]Operand[T]
}

// An Operand is a matrix for each head. Its columns lie side by side, and its other strides are in floats.
type Operand[T any] struct {
	First, Row T
	Batch      [BatchAxes]T
}

// List returns the numbers in the order of kernels_attention in kernels.h.
func (a *AttentionLayout[T]) List() []T {
	list := append([]T{a.Queries, a.Keys, a.Depth, a.ValueDepth}, a.Batch[:]...)
	for _, operand := range append([]Operand[T]{a.Output}, a.Inputs[:]...) {
		list = append(append(list, operand.First, operand.Row), operand.Batch[:]...)
	}
	return list
}

// AddSource appends a source.
func (l *Layer) AddSource(first, count, upsample int) {
	l.Sources[l.SourceCount] = Source{int64(first), int64(count), int64(upsample)}
	l.SourceCount++
}

// Constants returns how many of a node's last inputs are its constants.
func (l *Layer) Constants() int {
	switch {
	case l.Method >= Attention:
		return 0
	case l.Arithmetic == Bytes || l.Activation == LeakyReLU:
		return 4
	}
	return 3
}

// Op returns the name of the layer's operator, such as "ortrun.Int16Linear". Each method in each
// arithmetic has its own, so that a profile tells them apart.
func (l *Layer) Op() string {
	return Domain + "." + arithmeticPrefixes[l.Arithmetic] + methodNames[l.Method]
}

// All returns a layer for each name that [Layer.Op] can give.
func All() (layers []Layer) {
	for arithmetic := range arithmeticPrefixes {
		for method := range methodNames {
			layers = append(layers, Layer{Method: Method(method), Arithmetic: Arithmetic(arithmetic)})
		}
	}
	return layers
}

const attribute = "layer"

// SetOn makes n the node of this layer.
func (l *Layer) SetOn(n *onnx.Node) {
	bytes, _ := binary.Append(nil, binary.LittleEndian, l) // every field has a fixed size
	words := make([]int64, len(bytes)/8)
	_, _ = binary.Decode(bytes, binary.LittleEndian, words)
	n.Op, n.Domain = l.Op(), Domain
	n.SetAttr(attribute, words)
}

// LayerOf reads what [Layer.SetOn] wrote.
func LayerOf(n *onnx.Node) (*Layer, error) {
	bytes, _ := binary.Append(nil, binary.LittleEndian, n.Ints(attribute))
	l := new(Layer)
	if _, err := binary.Decode(bytes, binary.LittleEndian, l); err != nil {
		return nil, fmt.Errorf("the node %q is not one of ortrun's operators", n.Name)
	}
	return l, nil
}
