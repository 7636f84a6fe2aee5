// Package kernelstest runs one layer of package kernels with no ONNX Runtime around it,
// in memory where a step past the end of a tensor is fatal.
package kernelstest

// #include "host.h"
import "C"

import (
	"errors"
	"unsafe"

	"ortrun/internal/onnx/ops"
	"ortrun/internal/session/kernels"
	"ortrun/internal/tensor"
)

// Axis is [ops.Axis] in the type that tests count in.
type Axis struct{ Kernel, Stride, Dilation, Before, After int }

// Source is [ops.Source] likewise.
type Source struct{ First, Count, Upsample int }

// Layer is [ops.Layer] with its constants. For bytes, the weights and the bias are whole numbers.
type Layer struct {
	Method                ops.Method
	Arithmetic            ops.Arithmetic
	Sources               []Source
	Outputs               int
	Y, X                  Axis
	Padding               ops.Padding
	CountPadding          bool
	Coordinates           ops.Coordinates
	Activation            ops.Activation
	Alpha, Beta           float32
	Residual              ops.Residual
	ResidualFirst         int
	InputZero, OutputZero int
	Causal, EmptyRows     bool

	Weights, Bias, Scales, Table, Slopes []float32
	Transposed                           bool    // the weights are packed from a matrix of [inputs, outputs]
	Numbers                              []int64 // its last input, if it has one of that kind
}

// Tensor is kernels_tensor. For bytes, its values are whole numbers from 0 to 255. A flat one has the shape [n, 0, 0, 0].
type Tensor struct {
	Shape  [4]int
	Values []float32
}

func (a Axis) wide() ops.Axis {
	return ops.Axis{Kernel: int64(a.Kernel), Stride: int64(a.Stride), Dilation: int64(a.Dilation), Before: int64(a.Before), After: int64(a.After)}
}

func (l *Layer) spec(set ops.Instructions) *ops.Layer {
	flag := map[bool]int64{true: 1}
	spec := &ops.Layer{
		Instructions: set, Method: l.Method, Arithmetic: l.Arithmetic, Outputs: int64(l.Outputs),
		Y: l.Y.wide(), X: l.X.wide(), Padding: l.Padding, CountPadding: flag[l.CountPadding], Coordinates: l.Coordinates,
		Activation: l.Activation, Alpha: float64(l.Alpha), Beta: float64(l.Beta),
		Residual: l.Residual, ResidualFirst: int64(l.ResidualFirst),
		InputZero: int64(l.InputZero), OutputZero: int64(l.OutputZero), Causal: flag[l.Causal], EmptyRows: flag[l.EmptyRows],
	}
	for _, s := range l.Sources {
		spec.AddSource(s.First, s.Count, s.Upsample)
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
	float32 | uint8 | int8 | int32 | int64
}

func convert[To, From element](to []To, from []From) []To {
	for i, v := range from {
		to[i] = To(v)
	}
	return to
}

// place copies values into C's memory as another type.
func place[To, From element](m *memory, values []From) []To {
	return convert(allocate[To](m, len(values)), values)
}

func array[T element](m *memory, values []float32) *tensor.Tensor {
	t, _ := tensor.From(place[T](m, values), len(values)) // the values fit the shape
	return t
}

// Run packs the layer and runs it.
func (l *Layer) Run(set ops.Instructions, threads int, inputs []Tensor) (Tensor, error) {
	if l.Arithmetic == ops.Bytes {
		return run[uint8, int8, int32](l, l.spec(set), threads, inputs)
	}
	return run[float32, float32, float32](l, l.spec(set), threads, inputs)
}

func pack[Weight, Bias element](m *memory, l *Layer, spec *ops.Layer) ([]byte, error) {
	size, err := kernels.PackedSize(spec)
	if size == 0 {
		return nil, err
	}
	constants := []*tensor.Tensor{array[Weight](m, l.Weights), array[Bias](m, l.Bias), array[float32](m, l.Scales), array[uint8](m, l.Table)}
	if l.Arithmetic != ops.Bytes {
		constants[3] = array[float32](m, l.Slopes)
	}
	if l.Transposed {
		turned, _ := array[Weight](m, l.Weights).Reshape(-1, l.Outputs)
		weights, _ := constants[0].Reshape(l.Outputs, -1)
		constants[0], _ = turned.Permute(1, 0)
		if err := constants[0].CopyFrom(weights); err != nil {
			return nil, err
		}
	}
	packed := allocate[byte](m, size)
	return packed, kernels.Pack(spec, constants[:spec.Constants()], packed)
}

//nolint:gocritic // it finds fault with the pointer checks that cgo generates
func run[Value, Weight, Bias element](l *Layer, spec *ops.Layer, threads int, inputs []Tensor) (out Tensor, err error) {
	m := &memory{}
	defer m.release()
	packed, err := pack[Weight, Bias](m, l, spec)
	if err != nil {
		return out, err
	}
	tensors := make([]C.kernels_tensor, len(inputs)+1)
	for i, input := range inputs {
		tensors[i].data = unsafe.Pointer(unsafe.SliceData(place[Value](m, input.Values)))
		tensors[i].rank = 4
		for axis, size := range input.Shape {
			tensors[i].shape[axis] = C.int64_t(size)
		}
	}
	tensors[len(inputs)].data = unsafe.Pointer(unsafe.SliceData(place[int64](m, l.Numbers)))
	native := (*C.kernels_spec)(unsafe.Pointer(spec))
	var shape C.kernels_tensor
	if err := errorOf(C.kernels_shape(native, &tensors[0], &shape)); err != nil {
		return out, err
	}
	count := 1
	for axis, size := range shape.shape[:shape.rank] {
		out.Shape[axis] = int(size)
		count *= int(size)
	}
	output, host := allocate[Value](m, count), C.test_host(C.int64_t(threads))
	err = errorOf(C.kernels_run(native, unsafe.Pointer(unsafe.SliceData(packed)), &tensors[0], unsafe.Pointer(&output[0]), &host))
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
