// Package kernels holds ortrun's own convolutions, pools and changes of layout for
// x86-64. They are written in C, once, over the vector operations of vector.h, and
// compiled for each instruction set. kernels.h is their interface, through which
// package session runs them as custom operators of ONNX Runtime.
//
// Start reading at methods.h. docs/architecture.md explains the design.
package kernels

// #cgo CFLAGS: -O2 -g1
// #cgo !windows LDFLAGS: -lm
// #include "kernels.h"
import "C"

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/cpu"
)

// Instructions names a set of processor instructions for which there are kernels.
type Instructions string

// The instruction sets, from the slowest to the fastest. VNNI only changes the
// integer kernels.
const (
	AVX2       Instructions = "avx2"
	AVX2VNNI   Instructions = "avx2+vnni"
	AVX512     Instructions = "avx512"
	AVX512VNNI Instructions = "avx512+vnni"
)

// None is how a report says that only ONNX Runtime's kernels are in use.
const None = "onnxruntime"

// Variable is the environment variable that chooses a set other than the fastest.
const Variable = "ORTRUN_KERNELS"

// HasVNNI says whether sums of 8-bit products are exact, whatever the weights.
func (set Instructions) HasVNNI() bool { return set == AVX2VNNI || set == AVX512VNNI }

// IsNarrow says whether a vector holds 8 floats, and not 16.
func (set Instructions) IsNarrow() bool { return set == AVX2 || set == AVX2VNNI }

// QuickDenormals says whether this processor multiplies denormal numbers at about full
// speed, as AMD's do. Intel's take many times as long.
func QuickDenormals() bool { return bool(C.kernels_on_amd()) }

// Supported returns the sets that this processor can run, with the fastest last.
func Supported() []Instructions {
	x := &cpu.X86
	if runtime.GOARCH != "amd64" || runtime.GOOS == "windows" || !x.HasAVX2 || !x.HasFMA { // layer.h says why not Windows
		return nil
	}
	sets := []Instructions{AVX2}
	if x.HasAVXVNNI {
		sets = append(sets, AVX2VNNI)
	}
	if x.HasAVX512F && x.HasAVX512BW && x.HasAVX512DQ && x.HasAVX512VL {
		sets = append(sets, AVX512)
		if x.HasAVX512VNNI {
			sets = append(sets, AVX512VNNI)
		}
	}
	return sets
}

// Choose returns the set that [Variable] names, or else the fastest. It returns ""
// where there are no kernels, and an error if the variable names a set that cannot run.
func Choose() (Instructions, error) {
	sets := Supported()
	wanted := Instructions(strings.ToLower(strings.TrimSpace(os.Getenv(Variable))))
	switch {
	case slices.Contains(sets, wanted):
		return wanted, nil
	case wanted != "":
		return "", fmt.Errorf("%s is %q, but the kernels that can run on this machine are %q", Variable, wanted, sets)
	case len(sets) == 0:
		return "", nil
	}
	return sets[len(sets)-1], nil
}
