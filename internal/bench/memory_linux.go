package bench

import (
	"fmt"
	"os"
	"strings"
)

// peakMemory returns the most bytes that this process has had resident, or 0.
// getrusage will not do here: it starts from the peak of the parent that forked.
func peakMemory() int64 {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib int64
	_, _ = fmt.Sscan(rest, &kib)
	return kib << 10
}
