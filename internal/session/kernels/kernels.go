// Package kernels holds ortrun's own convolutions, linear layers, attention, pools and changes of
// layout for x86-64. They are written in C, once, over the vector operations of vector.h, and
// compiled for each instruction set. kernels.h is their interface, through which package session
// runs them as custom operators of ONNX Runtime.
//
// Start reading at methods.h. docs/architecture.md explains the design.
package kernels

// #cgo CFLAGS: -O2 -g1
// #cgo !windows LDFLAGS: -lm
// #include "kernels.h"
import "C"

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/cpu"

	"ortrun/internal/onnx/ops"
	"ortrun/internal/tensor"
)

// None is how a report says that only ONNX Runtime's kernels are in use.
const None = "onnxruntime"

// Variable is the environment variable that chooses a set other than the fastest.
const Variable = "ORTRUN_KERNELS"

// ErrNone is the error of [Choose] where there are no kernels.
var ErrNone = errors.New("there are none for this processor and system")

// Supported returns the sets that this processor can run, with the fastest last.
func Supported() []ops.Instructions {
	x := &cpu.X86
	if runtime.GOARCH != "amd64" || !x.HasAVX2 || !x.HasFMA {
		return nil
	}
	sets := []ops.Instructions{ops.AVX2}
	if x.HasAVXVNNI {
		sets = append(sets, ops.AVX2VNNI)
	}
	if x.HasAVX512F && x.HasAVX512BW && x.HasAVX512DQ && x.HasAVX512VL {
		sets = append(sets, ops.AVX512)
		if x.HasAVX512VNNI {
			sets = append(sets, ops.AVX512VNNI)
		}
	}
	return sets
}

// Choose returns the set that [Variable] names, or else the fastest. It fails with [ErrNone]
// where there are no kernels, and with another error if the variable names a set that cannot run.
func Choose() (ops.Instructions, error) {
	sets := Supported()
	wanted := strings.ToLower(strings.TrimSpace(os.Getenv(Variable)))
	switch at := slices.IndexFunc(sets, func(set ops.Instructions) bool { return set.String() == wanted }); {
	case at >= 0:
		return sets[at], nil
	case wanted != "":
		return 0, fmt.Errorf("%s is %q, but the kernels that can run on this machine are %q", Variable, wanted, sets)
	case len(sets) == 0:
		return 0, ErrNone
	}
	return sets[len(sets)-1], nil
}

// This does not compile unless the two have the same size.
var _ [C.sizeof_kernels_spec]byte = [unsafe.Sizeof(ops.Layer{})]byte{}

func specOf(l *ops.Layer) *C.kernels_spec { return (*C.kernels_spec)(unsafe.Pointer(l)) }

func errorOf(failure *C.char) error {
	if failure == nil {
		return nil
	}
	return errors.New(C.GoString(failure))
}

// PackedSize returns the bytes that a layer's packed constants take, which are a multiple of 64.
func PackedSize(l *ops.Layer) (int, error) {
	if err := errorOf(C.kernels_check(specOf(l))); err != nil {
		return 0, err
	}
	return int(C.kernels_packed_size(specOf(l))), nil
}

// Pack fills memory of [PackedSize] from a layer's constants, which are in the order that package ops gives.
// The weights start with the axis of the filters. A matrix of them is not copied if it is a transposed view.
func Pack(l *ops.Layer, constants []*tensor.Tensor, packed []byte) error {
	types := []tensor.DType{tensor.Float32, tensor.Float32, tensor.Float32, tensor.Float32}
	lengths := []int{int(C.kernels_weight_count(specOf(l))), int(l.Outputs), int(l.Outputs), int(l.Outputs)}
	if l.Arithmetic == ops.Bytes {
		types[0], types[1], types[3], lengths[3] = tensor.Int8, tensor.Int32, tensor.Uint8, 256
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	var data [4]unsafe.Pointer
	transposed := false
	for i, t := range constants {
		if t == nil || t.DType() != types[i] || t.Len() != lengths[i] {
			return errors.New("the constants cannot be read, or do not suit the layer")
		}
		if turned, err := t.Permute(1, 0); i == 0 && err == nil && !t.IsContiguous() && turned.IsContiguous() {
			t, transposed = turned, true
		}
		bytes, _ := t.Contiguous().Bytes() // fails only if not contiguous
		data[i] = unsafe.Pointer(&bytes[0])
		pinner.Pin(data[i])
	}
	native := &C.kernels_constants{data[0], C.bool(transposed), data[1], (*C.float)(data[2]), data[3]}
	return errorOf(C.kernels_pack(specOf(l), native, unsafe.Pointer(&packed[0])))
}
