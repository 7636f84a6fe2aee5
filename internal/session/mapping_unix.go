//go:build unix

package session

import (
	"os"

	"golang.org/x/sys/unix"
)

// mapFile returns a file's bytes, read-only. All processes that map the file share one copy.
func mapFile(path string) (*memory, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return &memory{free: func() {}}, err
	}
	bytes, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	return &memory{bytes, func() { _ = unix.Munmap(bytes) }}, nil // which fails only if done twice
}
