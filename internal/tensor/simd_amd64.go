//go:build !purego

package tensor

import "golang.org/x/sys/cpu"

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

//go:noescape
func halvesToFloatsF16C(dst *float32, src *uint16, n int)

//go:noescape
func floatsToHalvesF16C(dst *uint16, src *float32, n int)
