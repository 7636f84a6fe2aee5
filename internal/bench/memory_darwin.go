package bench

import "syscall"

// peakMemory returns the most bytes that this process has had resident, or 0.
func peakMemory() int64 {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) != nil {
		return 0
	}
	return usage.Maxrss
}
