package preprocess

import "golang.org/x/sys/cpu"

// vector says whether the functions below may be called. Each does a leading part
// of the work of a portable loop, to the same bits, and returns how much.
var vector = cpu.X86.HasAVX2

// storePlanesVector writes (v/scale - mean) / std for the pixels of line. means
// and stds are in the order red, green, blue.
//
//go:noescape
func storePlanesVector(red, green, blue []float32, line []uint8, scale float32, means, stds *[3]float32) int

//go:noescape
func blendColumnsVector(dst []int16, src []uint8, columns []tap) int

//go:noescape
func blendRowsVector(dst []uint8, above, below []int16, weightAbove, weightBelow int16) int

//go:noescape
func mixColumnsVector(dst, src []uint8, spans []span, halves []int16) int

//go:noescape
func addRowVector(sums []int32, row []uint8, weight int32) int
