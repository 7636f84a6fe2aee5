package session

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	ort "github.com/yalue/onnxruntime_go"
	"golang.org/x/sys/cpu"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/onnx"
)

// The cache holds graphs as ONNX Runtime optimised them for this CPU, in its
// .ort format, whose weights it can map and use where they lie. An entry is
// named after all that went into it, so it is never stale, and ends with a
// checksum of itself. Whatever goes wrong, the model is loaded the plain way.
const (
	cacheFormat   = 1 // raise it when entries, or the options that shape them, change
	entrySuffix   = ".ort"
	checksumSize  = 8
	maxCacheBytes = 2 << 30
	maxCacheFiles = 200
	maxCachedSize = 512 << 20 // of one model with its external weights
)

// loadCached loads the model whose files are given, its own first, by way of
// the cache, and says whether that worked. m may be an edited copy of it.
func (s *Session) loadCached(m *onnx.Model, files []string, opts Options) bool {
	edits, err := describeEdits(m, opts.Rewrite)
	if err != nil {
		return false
	}
	key, err := cacheKey(files, edits, opts)
	if err != nil {
		return false
	}
	entry := filepath.Join(opts.CacheDir, key+entrySuffix)
	s.cached = s.loadEntry(entry, opts)
	if s.cached {
		_ = os.Chtimes(entry, time.Time{}, time.Now()) // for prune; the cache may be read-only
		return true
	}
	if s.storeEntry(entry, key, m, edits, files, opts) != nil {
		return false
	}
	defer prune(opts.CacheDir, maxCacheBytes, maxCacheFiles)
	// Loading it back makes a first start run just as the later ones will.
	return s.loadEntry(entry, opts)
}

// describeEdits returns bytes that stand for all differences between the graph that
// will be loaded and the model's file.
func describeEdits(m *onnx.Model, rewrite *Rewrite) (edits []byte, err error) {
	if !m.OnDisk() {
		edits, err = m.Marshal()
	}
	if err != nil || rewrite == nil {
		return edits, err
	}
	key, err := rewrite.cacheKey()
	return append(edits, key...), err
}

func (s *Session) loadEntry(entry string, opts Options) bool {
	return isIntact(entry) && s.create(source{path: entry, optimised: true, config: map[string]string{
		// Without the first, as in 1.24, it reads the file and ignores the second.
		"session.use_memory_mapped_ort_model":          "1",
		"session.use_ort_model_bytes_for_initializers": "1",
	}}, opts) == nil
}

func (s *Session) storeEntry(entry, key string, m *onnx.Model, edits []byte, files []string, opts Options) error {
	model, err := os.Stat(files[0])
	if err != nil {
		return err
	}
	// The checksum finds an entry that a crash left incomplete, so a start need not wait for the disk.
	return atomicfile.Options{NoSync: true}.Make(entry, func(temp string) error {
		// This finds a read-only cache before the work is done, and keeps the copy
		// as private as the model.
		if err := os.WriteFile(temp, nil, model.Mode().Perm()&0o666|0o600); err != nil {
			return err
		}
		builder := &Session{}
		building := Options{Threads: opts.Threads, Rewrite: opts.Rewrite, exactInt8: opts.exactInt8}
		if err := builder.createFrom(m, building, temp); err != nil {
			return err
		}
		if err := builder.Close(); err != nil {
			return err
		}
		if now, err := cacheKey(files, edits, opts); err != nil || now != key {
			return errors.New("the model changed while it was being read")
		}
		return seal(temp)
	})
}

// cacheKey digests all that an optimised graph depends on. It reads the model
// rather than trust a date, which copying and unpacking can preserve.
func cacheKey(files []string, edited []byte, opts Options) (string, error) {
	lib, err := os.Stat(library.path)
	if err != nil {
		return "", err
	}
	key := sha256.New()
	fmt.Fprintln(key, cacheFormat, ort.GetVersion(), library.path, lib.Size(), lib.ModTime().UnixNano())
	fmt.Fprintln(key, runtime.GOOS, runtime.GOARCH, cpu.X86, cpu.ARM64, opts.exactInt8)
	for _, setting := range slices.Sorted(slices.Values(os.Environ())) {
		if strings.HasPrefix(setting, "ORT_") {
			fmt.Fprintln(key, setting)
		}
	}
	fmt.Fprintln(key, len(edited), xxhash.Sum64(edited))
	room := int64(maxCachedSize)
	for _, path := range files {
		sum, size, err := hashFile(path, 0, room)
		if err != nil {
			return "", err
		}
		room -= size
		fmt.Fprintf(key, "%d %x\n", size, sum)
	}
	return hex.EncodeToString(key.Sum(nil)[:16]), nil
}

// hashFile hashes all but the last bytes of a file of at most limit bytes, at
// the speed of memory.
func hashFile(path string, leave, limit int64) (sum []byte, size int64, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	size = info.Size()
	if !info.Mode().IsRegular() || size > limit {
		return nil, 0, fmt.Errorf("%s is not a file that can be cached", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	hash := xxhash.New()
	_, err = io.CopyBuffer(hash, io.LimitReader(file, size-leave), make([]byte, 128<<10))
	return hash.Sum(nil), size, err
}

// seal appends a checksum, which ONNX Runtime does not mind. Of itself it would
// run on damaged weights.
func seal(path string) error {
	sum, _, err := hashFile(path, 0, maxCacheBytes/2)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(sum)
	return errors.Join(err, file.Close())
}

func isIntact(path string) bool {
	sum, size, err := hashFile(path, checksumSize, maxCacheBytes)
	if err != nil {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	sealed := make([]byte, checksumSize)
	_, err = file.ReadAt(sealed, size-checksumSize)
	return err == nil && bytes.Equal(sum, sealed)
}

// prune removes the entries that have gone unused for longest, and with them in
// time any temporary file that a killed process left.
func prune(dir string, maxBytes int64, maxFiles int) {
	entries, _ := os.ReadDir(dir) // what cannot be listed cannot be removed
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && filepath.Ext(entry.Name()) == entrySuffix {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int {
		return cmp.Or(b.ModTime().Compare(a.ModTime()), strings.Compare(a.Name(), b.Name()))
	})
	for i, file := range files {
		maxBytes -= file.Size()
		if maxBytes < 0 || i >= maxFiles {
			_ = os.Remove(filepath.Join(dir, file.Name())) // on Windows, not while it is in use
		}
	}
}
