//go:build !linux

package tensor

func preferHugePages([]byte) {}

func totalMemory() int { return MaxBytes }
