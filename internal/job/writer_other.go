//go:build !linux && !windows

package job

// hasWriter is false, as the system has no cheap way to tell.
func hasWriter(string) bool { return false }
