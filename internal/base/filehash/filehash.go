// Package filehash gives the SHA-256 of files, and remembers that of large ones in
// the cache, as a model can take longer to hash than to run.
package filehash

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/cachedir"
)

const large = 16 << 20

// settled is the age from which a further change must show in a file's times. It is
// the step of the coarsest clock that a file system has.
const settled = 2 * time.Second

// Sum returns, in hexadecimal, the SHA-256 of the files' contents one after the other.
func Sum(paths ...string) (string, error) {
	note, state := noteOn(paths)
	if note == "" {
		return read(paths)
	}
	noted, _ := os.ReadFile(note) // one that is missing or damaged is written again
	if sum, ok := bytes.CutPrefix(noted, state); ok && len(sum) == 2*sha256.Size {
		return string(sum), nil
	}
	sum, err := read(paths)
	if err == nil && os.MkdirAll(filepath.Dir(note), 0o777) == nil { // a read-only cache only costs time
		_ = atomicfile.WriteBytes(note, append(state, sum...))
	}
	return sum, err
}

// noteOn returns the file that remembers the sum, or "" if none should. state stands for
// all that the system knows of the files. That includes the time of their last change,
// which copying and unpacking cannot preserve, as they can the date.
func noteOn(paths []string) (note string, state []byte) {
	names, states := sha256.New(), sha256.New()
	var size int64
	for _, path := range paths {
		absolute, err := filepath.Abs(path)
		if err != nil {
			return "", nil
		}
		info, err := os.Stat(path)
		if err != nil || time.Since(info.ModTime()) < settled {
			return "", nil
		}
		fmt.Fprintf(names, "%q", absolute)
		fmt.Fprintln(states, info.Sys())
		size += info.Size()
	}
	cache, err := cachedir.Path()
	if err != nil || size < large {
		return "", nil
	}
	return filepath.Join(cache, "sums", hex.EncodeToString(names.Sum(nil))), fmt.Appendf(nil, "%x ", states.Sum(nil))
}

func read(paths []string) (string, error) {
	hash := sha256.New()
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		_, err = io.Copy(hash, file)
		file.Close()
		if err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}
