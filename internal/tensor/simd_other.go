//go:build !amd64 || purego

package tensor

func halvesToFloatsFast([]float32, []uint16) int { return 0 }

func floatsToHalvesFast([]uint16, []float32) int { return 0 }

func weaveFast[T word]([]T, [3][]T, bool) int { return 0 }

func transposeFast[T word](*plane[T], offsets) bool { return false }
