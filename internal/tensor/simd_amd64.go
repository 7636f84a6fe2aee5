//go:build !purego

package tensor

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// Each function here does as much of its job as suits the vector unit and says
// how much that was. Its caller does the rest, or all of it on other machines.

// Every processor with AVX2 also has F16C, for which x/sys has no flag.
var hasAVX2 = cpu.X86.HasAVX2

func halvesToFloatsFast(dst []float32, src []uint16) int {
	n := len(src) &^ 7
	if !hasAVX2 || n == 0 {
		return 0
	}
	halvesToFloatsF16C(&dst[:n][0], &src[0], n)
	return n
}

func floatsToHalvesFast(dst []uint16, src []float32) int {
	n := len(src) &^ 7
	if !hasAVX2 || n == 0 {
		return 0
	}
	floatsToHalvesF16C(&dst[:n][0], &src[0], n)
	return n
}

func interleaveFast[T word](pixels, r, g, b []T) int {
	n := len(r) &^ 7
	if !hasAVX2 || n == 0 || unsafe.Sizeof(T(0)) != 4 {
		return 0
	}
	interleaveAVX2(&as[uint32](pixels)[0], &as[uint32](r)[0], &as[uint32](g)[0], &as[uint32](b)[0], n)
	return n
}

func deinterleaveFast[T word](pixels, r, g, b []T) int {
	n := len(r) &^ 7
	if !hasAVX2 || n == 0 || unsafe.Sizeof(T(0)) != 4 {
		return 0
	}
	deinterleaveAVX2(&as[uint32](pixels)[0], &as[uint32](r)[0], &as[uint32](g)[0], &as[uint32](b)[0], n)
	return n
}

//go:noescape
func halvesToFloatsF16C(dst *float32, src *uint16, n int)

//go:noescape
func floatsToHalvesF16C(dst *uint16, src *float32, n int)

//go:noescape
func interleaveAVX2(pixels, red, green, blue *uint32, n int)

//go:noescape
func deinterleaveAVX2(pixels, red, green, blue *uint32, n int)
