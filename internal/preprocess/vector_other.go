//go:build !amd64

package preprocess

// vector is false, so the portable loops do all the work.
var vector = false

func storePlanesVector(_, _, _ []float32, _ []uint8, _ float32, _, _ *[3]float32) int { return 0 }
func blendColumnsVector([]int16, []uint8, []tap) int                                  { return 0 }
func blendRowsVector(_ []uint8, _, _ []int16, _, _ int16) int                         { return 0 }
func mixColumnsVector(_, _ []uint8, _ []span, _ []int16) int                          { return 0 }
func addRowVector([]int32, []uint8, int32) int                                        { return 0 }
