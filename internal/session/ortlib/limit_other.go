//go:build !linux

package ortlib

func addressLimit() uint64 { return 0 }
