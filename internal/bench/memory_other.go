//go:build !linux && !darwin && !windows

package bench

func peakMemory() int64 { return 0 }
