//go:build !amd64 || purego

package tensor

func halvesToFloatsFast([]float32, []uint16) int { return 0 }

func floatsToHalvesFast([]uint16, []float32) int { return 0 }

func interleaveFast[T word](_, _, _, _ []T) int { return 0 }

func deinterleaveFast[T word](_, _, _, _ []T) int { return 0 }
