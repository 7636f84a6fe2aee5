package tensor

import (
	"math"

	"github.com/x448/float16"
)

func halvesToFloats(dst []float32, src []uint16) {
	for i := halvesToFloatsFast(dst, src); i < len(src); i++ {
		dst[i] = float16.Frombits(src[i]).Float32()
	}
}

func floatsToHalves(dst []uint16, src []float32) {
	for i := floatsToHalvesFast(dst, src); i < len(src); i++ {
		dst[i] = float16.Fromfloat32(src[i]).Bits()
	}
}

// roundToOdd narrows x so that rounding the result to 16 bits is the same as
// rounding x itself: what is inexact gets an odd last bit, and so is never a tie.
func roundToOdd(x float64) float32 {
	f := float32(x)
	bits := math.Float32bits(f)
	switch {
	case bits&1 == 1:
	case math.Abs(float64(f)) < math.Abs(x):
		bits++
	case math.Abs(float64(f)) > math.Abs(x):
		bits--
	}
	return math.Float32frombits(bits)
}

// bfloat16Bits rounds f to the nearest bfloat16, ties to even.
func bfloat16Bits(f float32) uint16 {
	bits := math.Float32bits(f)
	if math.IsNaN(float64(f)) {
		return uint16(bits>>16) | 0x40 // the payload may lie in the half that is lost
	}
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}
