//go:build !unix

package session

import (
	"io"
	"os"
)

// mapFile returns a copy of a file's bytes, aligned as a mapping would be.
func mapFile(path string) (*memory, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	copied, err := allocateLasting(int(info.Size()))
	if err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(file, copied.bytes); err != nil {
		copied.release()
		return nil, err
	}
	return copied, nil
}
