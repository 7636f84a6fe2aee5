//go:build !amd64

package postprocess

// vector is false, so the portable loop does all the work.
var vector = false

func skipBelowVector([]float32, float32) int { return 0 }

func skipFiniteVector([]float32) int { return 0 }
