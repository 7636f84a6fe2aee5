// Package realpath gives a file one name, however it was reached.
package realpath

import (
	"os"
	"path/filepath"
)

// Of returns the absolute path, without links, of a file or folder that exists.
func Of(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil || filepath.IsAbs(path) {
		return path, err
	}
	if !filepath.IsLocal(path) && path[0] != '.' { // Windows' \photos and C:photos
		return filepath.Abs(path)
	}
	// filepath.Abs would take ".." from the shell's name for the working folder, which may be a link.
	working, err := os.Getwd()
	if err != nil {
		return "", err
	}
	working, err = filepath.EvalSymlinks(working)
	return filepath.Join(working, path), err
}
