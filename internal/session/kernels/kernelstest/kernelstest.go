//go:build unix

// Package kernelstest runs one layer of package kernels with no ONNX Runtime around it,
// in memory where a step past the end of a tensor is fatal. Its types mirror kernels.h.
package kernelstest

// #include "host.h"
import "C"

import (
	"errors"
	"unsafe"

	"ortrun/internal/session/kernels"
)

// Method is kernels_method.
type Method int

// The methods.
const (
	Direct        Method = C.KERNELS_DIRECT
	Planar        Method = C.KERNELS_PLANAR
	Int16         Method = C.KERNELS_INT16
	Winograd      Method = C.KERNELS_WINOGRAD
	Depthwise     Method = C.KERNELS_DEPTHWISE
	MaxPool       Method = C.KERNELS_MAX_POOL
	AveragePool   Method = C.KERNELS_AVERAGE_POOL
	Bilinear      Method = C.KERNELS_BILINEAR
	Copy          Method = C.KERNELS_COPY
	Shuffle       Method = C.KERNELS_SHUFFLE
	Unshuffle     Method = C.KERNELS_UNSHUFFLE
	ChannelsFirst Method = C.KERNELS_CHANNELS_FIRST
	ChannelsLast  Method = C.KERNELS_CHANNELS_LAST
)

// The activations, the places of a residual, the kinds of padding, and the coordinates of a resize.
const (
	Linear    = C.KERNELS_LINEAR
	SiLU      = C.KERNELS_SILU
	Clip      = C.KERNELS_CLIP
	LeakyReLU = C.KERNELS_LEAKY_RELU
	HardSwish = C.KERNELS_HARD_SWISH

	NoResidual       = C.KERNELS_NO_RESIDUAL
	BeforeActivation = C.KERNELS_BEFORE_ACTIVATION
	AfterActivation  = C.KERNELS_AFTER_ACTIVATION

	Pads      = C.KERNELS_PADS
	PadsCeil  = C.KERNELS_PADS_CEIL
	SameUpper = C.KERNELS_SAME_UPPER
	SameLower = C.KERNELS_SAME_LOWER
	Global    = C.KERNELS_GLOBAL

	HalfPixel        = C.KERNELS_HALF_PIXEL
	PyTorchHalfPixel = C.KERNELS_PYTORCH_HALF_PIXEL
	AlignCorners     = C.KERNELS_ALIGN_CORNERS
	Asymmetric       = C.KERNELS_ASYMMETRIC
)

// Axis is kernels_axis.
type Axis struct{ Kernel, Stride, Dilation, Before, After int }

// Source is kernels_source.
type Source struct{ First, Count, Upsample int }

// Layer is kernels_spec with kernels_constants. A quantised layer's weights and bias
// are whole numbers.
type Layer struct {
	Method                  Method
	Quantised               bool
	Sources                 []Source
	Outputs                 int
	Y, X                    Axis
	Padding                 int
	CountPadding            bool
	Coordinates             int
	Activation              int
	Alpha, Beta             float32
	Residual, ResidualFirst int
	InputZero, OutputZero   int

	Weights, Bias, Scales, Table []float32

	// EarlierRuns is how often the layer runs before the run that counts. It packs its
	// constants anew in each of the first two.
	EarlierRuns int
}

// Tensor is kernels_tensor. A quantised layer's values are whole numbers from 0 to 255.
type Tensor struct {
	Shape  [4]int
	Values []float32
}

var instructions = map[kernels.Instructions]C.kernels_instructions{
	kernels.AVX2: C.KERNELS_AVX2, kernels.AVX2VNNI: C.KERNELS_AVX2_VNNI,
	kernels.AVX512: C.KERNELS_AVX512, kernels.AVX512VNNI: C.KERNELS_AVX512_VNNI,
}

func (a Axis) native() C.kernels_axis {
	return C.kernels_axis{C.int64_t(a.Kernel), C.int64_t(a.Stride), C.int64_t(a.Dilation), C.int64_t(a.Before), C.int64_t(a.After)}
}

func (l *Layer) spec(set kernels.Instructions) *C.kernels_spec {
	spec := &C.kernels_spec{
		instructions: instructions[set], method: C.kernels_method(l.Method), quantised: C.bool(l.Quantised),
		source_count: C.int64_t(len(l.Sources)), outputs: C.int64_t(l.Outputs),
		y: l.Y.native(), x: l.X.native(), padding: C.kernels_padding(l.Padding), count_padding: C.bool(l.CountPadding),
		coordinates: C.kernels_coordinates(l.Coordinates),
		activation:  C.kernels_activation(l.Activation), alpha: C.float(l.Alpha), beta: C.float(l.Beta),
		residual: C.kernels_residual(l.Residual), residual_first: C.int64_t(l.ResidualFirst),
		input_zero: C.int64_t(l.InputZero), output_zero: C.int64_t(l.OutputZero),
	}
	for i, s := range l.Sources {
		spec.sources[i] = C.kernels_source{C.int64_t(s.First), C.int64_t(s.Count), C.int64_t(s.Upsample)}
	}
	return spec
}

// memory holds the blocks of one run.
type memory struct{ blocks []unsafe.Pointer }

func (m *memory) release() {
	for _, block := range m.blocks {
		C.test_release(block)
	}
}

func allocate[T any](m *memory, count int) []T {
	block := C.test_allocate(C.size_t(count) * C.size_t(unsafe.Sizeof(*new(T))))
	m.blocks = append(m.blocks, block)
	return unsafe.Slice((*T)(block), count)
}

type element interface {
	float32 | uint8 | int8 | int32
}

func convert[To, From element](to []To, from []From) []To {
	for i, v := range from {
		to[i] = To(v)
	}
	return to
}

// place copies values into C's memory as another type.
func place[T element](m *memory, values []float32) unsafe.Pointer {
	return unsafe.Pointer(unsafe.SliceData(convert(allocate[T](m, len(values)), values)))
}

// Run makes the layer and runs it.
func (l *Layer) Run(set kernels.Instructions, threads int, inputs []Tensor) (Tensor, error) {
	if l.Quantised {
		return run[uint8, int8, int32](l, set, threads, inputs)
	}
	return run[float32, float32, float32](l, set, threads, inputs)
}

func run[Value, Weight, Bias element](l *Layer, set kernels.Instructions, threads int, inputs []Tensor) (out Tensor, err error) {
	var layer *C.kernels_layer
	if err := errorOf(C.kernels_create(l.spec(set), &C.test_host, &layer)); err != nil { //nolint:gocritic // it reads cgo's generated code
		return out, err
	}
	defer C.kernels_destroy(layer)
	m := &memory{}
	defer m.release()

	tensors := make([]C.kernels_tensor, len(inputs))
	for i, input := range inputs {
		tensors[i].data = place[Value](m, input.Values)
		for axis, size := range input.Shape {
			tensors[i].shape[axis] = C.int64_t(size)
		}
	}
	var shape [4]C.int64_t
	if err := errorOf(C.kernels_shape(layer, &tensors[0], &shape[0])); err != nil {
		return out, err
	}
	count := 1
	for axis, size := range shape {
		out.Shape[axis] = int(size)
		count *= int(size)
	}
	constants := C.kernels_constants{
		weights: place[Weight](m, l.Weights), bias: place[Bias](m, l.Bias),
		scales: (*C.float)(place[float32](m, l.Scales)), table: (*C.uint8_t)(place[uint8](m, l.Table)),
	}
	var output []Value
	for i := 0; i <= l.EarlierRuns && err == nil; i++ {
		output = allocate[Value](m, count)
		err = errorOf(C.kernels_run(layer, &constants, &tensors[0], unsafe.Pointer(&output[0]), unsafe.Pointer(new(C.int(threads))))) //nolint:gocritic // the same
	}
	out.Values = convert(make([]float32, count), output)
	return out, err
}

func errorOf(failure *C.char) error {
	if failure == nil {
		return nil
	}
	return errors.New(C.GoString(failure))
}

// FailAfter makes the kernels' allocations fail after so many more, or none if negative.
func FailAfter(allocations int) { C.test_fail_after(C.int64_t(allocations)) }
