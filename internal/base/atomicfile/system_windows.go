package atomicfile

import (
	"errors"
	"io/fs"
	"os"
)

func isRunning(pid int) bool {
	process, err := os.FindProcess(pid)
	if err != nil {
		return errors.Is(err, fs.ErrPermission)
	}
	_ = process.Release()
	return true
}

// copyOwner does nothing: on Windows a new file takes its rights from its folder.
func copyOwner(string, fs.FileInfo) {}
