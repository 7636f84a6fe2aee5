package tensor

import "syscall"

func preferHugePages(data []byte) {
	_ = syscall.Madvise(data, syscall.MADV_HUGEPAGE) // only advice
}

// totalMemory returns the bytes of memory and swap, above which Linux refuses an
// allocation outright.
func totalMemory() int {
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) != nil {
		return MaxBytes
	}
	return int(info.Totalram+info.Totalswap) * int(info.Unit)
}
