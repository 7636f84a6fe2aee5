package postprocess

import "golang.org/x/sys/cpu"

// vector says whether the functions below may be called.
var vector = cpu.X86.HasAVX2

// skipBelowVector returns how many leading values, in whole blocks of 16, are at
// most floor.
//
//go:noescape
func skipBelowVector(values []float32, floor float32) int

// skipFiniteVector returns how many leading values, in whole blocks of 16, are finite.
//
//go:noescape
func skipFiniteVector(values []float32) int
