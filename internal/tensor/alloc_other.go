//go:build !linux

package tensor

func preferHugePages([]byte) {}
