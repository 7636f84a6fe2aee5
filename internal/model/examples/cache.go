package examples

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/realpath"
)

// A Cache keeps the embeddings of one folder of examples for as long as none of its pictures changes.
// Whatever goes wrong with it, they are computed again. The zero value keeps nothing.
type Cache struct {
	path  string
	state []byte // stands for the name, size and time of every example
}

// cacheFormat is raised when the files change, or the way in which an example is embedded.
const cacheFormat = 1

// OpenCache returns the cache, within root, for examples that are embedded with these settings.
func OpenCache(root, settings string, listed []Example) Cache {
	state := sha256.New()
	for _, e := range listed {
		info, err := os.Stat(e.Path)
		if err != nil {
			return Cache{}
		}
		fmt.Fprintf(state, "%q %q %d %d\n", e.Path, e.Class, info.Size(), info.ModTime().UnixNano())
	}
	folder, err := realpath.Of(filepath.Dir(listed[0].Path))
	if err != nil {
		return Cache{}
	}
	name := sha256.Sum256(fmt.Appendln(nil, cacheFormat, settings, folder))
	return Cache{filepath.Join(root, fmt.Sprintf("%x", name[:16])), state.Sum(nil)}
}

// sum starts the file. It covers both the state and the content.
func (c Cache) sum(content []byte) []byte {
	hash := sha256.New()
	hash.Write(c.state)
	hash.Write(content)
	return hash.Sum(nil)
}

// Read returns what [Cache.Write] was given, if it still holds.
func (c Cache) Read() (embedded Embedded, ok bool) {
	data, err := os.ReadFile(c.path)
	if err != nil || len(data) < sha256.Size || !bytes.Equal(data[:sha256.Size], c.sum(data[sha256.Size:])) {
		return embedded, false
	}
	err = gob.NewDecoder(bytes.NewReader(data[sha256.Size:])).Decode(&embedded)
	return embedded, err == nil
}

// Write ignores failures, as the cache may be read-only.
func (c Cache) Write(embedded Embedded) {
	var content bytes.Buffer
	if c.path == "" || os.MkdirAll(filepath.Dir(c.path), 0o700) != nil || gob.NewEncoder(&content).Encode(embedded) != nil {
		return
	}
	_ = atomicfile.Options{NoSync: true}.Write(c.path, func(w io.Writer) error {
		_, err := w.Write(append(c.sum(content.Bytes()), content.Bytes()...))
		return err
	})
}
