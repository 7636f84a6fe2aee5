// Package cachedir finds the folder that holds ONNX Runtime, downloaded models
// and optimised graphs.
package cachedir

import (
	"fmt"
	"os"
	"path/filepath"

	"ortrun/internal/base/hint"
)

// Path returns the cache folder, which may not exist yet.
func Path() (string, error) {
	if dir := os.Getenv("ORTRUN_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", hint.With(fmt.Errorf("there is no cache folder: %w", err), "set ORTRUN_CACHE to a folder that you can write")
	}
	return filepath.Join(dir, "ortrun"), nil
}
