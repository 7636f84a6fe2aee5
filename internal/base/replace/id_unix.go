//go:build !windows

package replace

import (
	"io/fs"
	"os"
	"syscall"
)

func idOfPath(path string) (fileID, bool) { return idOf(os.Stat(path)) }

func idOfFile(file *os.File) (fileID, bool) { return idOf(file.Stat()) }

func idOf(info fs.FileInfo, err error) (fileID, bool) {
	if err != nil || !info.Mode().IsRegular() {
		return fileID{}, false
	}
	stat := info.Sys().(*syscall.Stat_t)
	return fileID{uint64(stat.Dev), stat.Ino}, true //nolint:unconvert // Dev is narrower on macOS
}
