package session

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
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

// The cache holds graphs as ONNX Runtime optimised them for this CPU, in its .ort format, whose
// weights it can map and use where they lie. A rewritten graph has a second file, with the packed
// constants of our kernels, which we map. An entry is named after its key, which digests all that
// went into it, so it is never stale. Its graph ends with a checksum of the key and both files.
// Whatever goes wrong, the model is loaded the plain way.
const (
	cacheFormat   = 2 // raise it when entries, or the options that shape them, change
	graphSuffix   = ".ort"
	packedSuffix  = ".packed"
	checksumSize  = 8
	maxCacheBytes = 8 << 30
	maxCacheFiles = 400
)

// An entry is the place of one graph in the cache.
type entry struct {
	dir, key string
	packs    bool // it has a file of packed constants
}

func (e entry) graphPath() string  { return filepath.Join(e.dir, e.key+graphSuffix) }
func (e entry) packedPath() string { return filepath.Join(e.dir, e.key+packedSuffix) }

// loadCached loads the model whose files are given, its own first, by way of the cache, and says
// whether that worked. m may be an edited copy of it. It returns a rewrite's packed constants.
func (s *Session) loadCached(m *onnx.Model, files []string, opts Options) (*memory, bool) {
	edits, err := describeEdits(m, opts.Rewrite)
	if err != nil {
		return nil, false
	}
	keyOf := func() (string, error) { return cacheKey(files, edits, opts) }
	e := entry{dir: opts.CacheDir, packs: opts.Rewrite != nil}
	e.key, err = keyOf()
	if err != nil {
		return nil, false
	}
	packed, err := e.read()
	if err == nil && s.loadEntry(e, opts) {
		s.cached = true
		for _, path := range []string{e.graphPath(), e.packedPath()} {
			_ = os.Chtimes(path, time.Time{}, time.Now()) // for prune; the cache may be read-only
		}
		return packed, true
	}
	packed.release()
	packed, err = s.storeEntry(e, m, permissionsFor(files), keyOf, opts)
	defer prune(opts.CacheDir, maxCacheBytes, maxCacheFiles)
	// Loading it back makes a first start run just as the later ones will.
	if err != nil || !s.loadEntry(e, opts) {
		packed.release()
		return nil, false
	}
	return packed, true
}

// describeEdits returns bytes that stand for all differences between the graph that
// will be loaded and the model's file.
func describeEdits(m *onnx.Model, rewrite *Rewrite) (edits []byte, err error) {
	if !m.OnDisk() {
		edits, err = m.Outline()
	}
	if err != nil || rewrite == nil {
		return edits, err
	}
	key, err := rewrite.cacheKey()
	return append(edits, key...), err
}

func (s *Session) loadEntry(e entry, opts Options) bool {
	return s.create(source{path: e.graphPath(), asItIs: true, config: map[string]string{
		// Without the first, as in 1.24, it reads the file and ignores the second.
		"session.use_memory_mapped_ort_model":          "1",
		"session.use_ort_model_bytes_for_initializers": "1",
	}}, opts) == nil
}

// storeEntry builds an entry, and returns its packed constants even if it then fails.
func (s *Session) storeEntry(e entry, m *onnx.Model, mode fs.FileMode, keyOf func() (string, error), opts Options) (packed *memory, err error) {
	err = writeEntryFile(e.graphPath(), mode, func(temp string) error {
		builder := &Session{model: s.model, threads: s.threads}
		packed, err = builder.build(m, Options{Rewrite: opts.Rewrite, exactInt8: opts.exactInt8}, temp)
		if err != nil {
			return err
		}
		if err := builder.Close(); err != nil {
			return err
		}
		if now, err := keyOf(); err != nil || now != e.key {
			return errors.New("the model changed while it was being read")
		}
		if e.packs {
			write := func(temp string) error { return os.WriteFile(temp, packed.bytes, mode) }
			if err := writeEntryFile(e.packedPath(), mode, write); err != nil {
				return err
			}
		}
		return e.seal(temp, packed)
	})
	return packed, err
}

// writeEntryFile has the file's permissions right before fill writes anything into it. That also
// finds a read-only cache before the work is done.
func writeEntryFile(path string, mode fs.FileMode, fill func(temp string) error) error {
	_ = os.Remove(path) // or it would pass on its permissions
	// The checksum finds an entry that a crash left incomplete, so a start need not wait for the disk.
	return atomicfile.Options{NoSync: true}.Make(path, func(temp string) error {
		if err := os.WriteFile(temp, nil, mode); err != nil {
			return err
		}
		return fill(temp)
	})
}

// permissionsFor lets others read an entry only if everyone can reach and read all of the model's files.
func permissionsFor(files []string) fs.FileMode {
	const private, public = 0o600, 0o644
	for _, file := range files {
		path, err := filepath.Abs(file)
		if err == nil {
			path, err = filepath.EvalSymlinks(path)
		}
		if err != nil {
			return private
		}
		for needed, last := fs.FileMode(0o044), ""; path != last; needed, last, path = 0o011, path, filepath.Dir(path) {
			if info, err := os.Stat(path); err != nil || info.Mode()&needed != needed {
				return private
			}
		}
	}
	return public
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
	for _, path := range files {
		sums, err := hashFile(path, 0)
		if err != nil {
			return "", err
		}
		fmt.Fprintln(key, sums)
	}
	return hex.EncodeToString(key.Sum(nil)[:16]), nil
}

// checksum covers the entry's key, its packed constants, and all but the last bytes of a graph's file.
func (e entry) checksum(graph string, leave int64, packed *memory) ([]byte, error) {
	sums, err := hashFile(graph, leave)
	hash := xxhash.New()
	fmt.Fprintln(hash, e.key, sums)
	if packed != nil {
		fmt.Fprintln(hash, hashBytes(packed.bytes))
	}
	return hash.Sum(nil), err
}

// seal appends the checksum, which ONNX Runtime does not mind. Of itself it would run on damaged weights.
func (e entry) seal(graph string, packed *memory) error {
	sum, err := e.checksum(graph, 0, packed)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(graph, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(sum)
	return errors.Join(err, file.Close())
}

// read checks that the entry is whole. It returns the packed constants even if it then fails.
func (e entry) read() (packed *memory, err error) {
	graph, err := mapFile(e.graphPath())
	if err != nil {
		return nil, err
	}
	defer graph.release()
	if e.packs {
		packed, err = mapFile(e.packedPath())
		if err != nil {
			return nil, err
		}
	}
	sum, err := e.checksum(e.graphPath(), checksumSize, packed)
	if err == nil && !bytes.HasSuffix(graph.bytes, sum) {
		err = errors.New("the entry is damaged")
	}
	return packed, err
}

// prune removes the entries that have gone unused for longest, and with them in
// time any temporary file that a killed process left.
func prune(dir string, maxBytes int64, maxFiles int) {
	entries, _ := os.ReadDir(dir) // what cannot be listed cannot be removed
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && slices.Contains([]string{graphSuffix, packedSuffix}, filepath.Ext(entry.Name())) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int {
		return cmp.Or(b.ModTime().Compare(a.ModTime()), strings.Compare(a.Name(), b.Name()))
	})
	for i, file := range files {
		maxBytes -= file.Size()
		if maxBytes < 0 && i >= 2 || i >= maxFiles { // the newest entry stays, however large
			_ = os.Remove(filepath.Join(dir, file.Name())) // on Windows, not while it is in use
		}
	}
}
