package prompt

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"sync"

	"ortrun/internal/base/atomicfile"
)

// The cache has a file MODEL/TEXT for each vector, named by two hashes. It holds float32 values and
// then their CRC-32, all little-endian. Whatever goes wrong with it, the vector is computed again.

// cacheFormat is raised when the files change, or the way in which a text becomes a vector.
const cacheFormat = 1

// diskCache is the folder of one model's vectors, or "" for no cache.
type diskCache string

// openCache returns the folder, within root, for the model that has these files.
func openCache(root string, files []string) diskCache {
	if root == "" {
		return ""
	}
	key := sha256.New()
	fmt.Fprintln(key, cacheFormat)
	for _, path := range files {
		if fingerprint(key, path) != nil {
			return ""
		}
	}
	return diskCache(filepath.Join(root, fmt.Sprintf("%x", key.Sum(nil)[:16])))
}

// fingerprint writes what tells a file from its other versions. To read all of a text tower would take longer
// than to run it, and copying can preserve a date, so it takes the size, the date and samples from all over.
func fingerprint(w io.Writer, path string) error {
	const samples, sampleSize = 256, 4096
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	fmt.Fprintln(w, info.Size(), info.ModTime().UnixNano())
	sample := make([]byte, sampleSize)
	for offset := int64(0); offset < info.Size(); offset += max(info.Size()/samples, sampleSize) {
		if _, err := io.CopyBuffer(w, io.NewSectionReader(file, offset, sampleSize), sample); err != nil {
			return err
		}
	}
	return nil
}

func (c diskCache) path(text string) string {
	sum := sha256.Sum256([]byte(text))
	return filepath.Join(string(c), fmt.Sprintf("%x", sum[:16]))
}

// read returns a text's vector, or nil.
func (c diskCache) read(text string) []float32 {
	if c == "" {
		return nil
	}
	data, err := os.ReadFile(c.path(text))
	end := len(data) - crc32.Size
	if err != nil || end < 4 || crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return nil
	}
	vector := make([]float32, end/4)
	_, _ = binary.Decode(data, binary.LittleEndian, vector) // there are enough bytes
	return vector
}

func (c diskCache) write(text string, vector []float32) {
	if c == "" {
		return
	}
	data, _ := binary.Append(nil, binary.LittleEndian, vector) // floats have a fixed size
	data = binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
	_ = atomicfile.Options{NoSync: true}.Write(c.path(text), func(w io.Writer) error { // the cache may be read-only
		_, err := w.Write(data)
		return err
	})
}

// memory holds the vectors that this process has used.
type memory struct {
	mu      sync.Mutex
	vectors map[string][]float32
}

// maxRemembered bounds a server's memory, at about 30 MB.
const maxRemembered = 10_000

func (m *memory) read(text string) []float32 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.vectors[text]
}

func (m *memory) write(text string, vector []float32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.vectors == nil || len(m.vectors) >= maxRemembered {
		m.vectors = map[string][]float32{}
	}
	m.vectors[text] = vector
}
