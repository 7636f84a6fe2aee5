package replace

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"
)

// ledgerName is the file in a folder that lists what ortrun wrote there. Its
// lines are a stored format: a hash of the content, a hash that stands for the origin,
// and the quoted path below the folder. Lines are only ever appended, so that the
// shards of a job can share the folder. A damaged line is passed over, and its file
// then counts as the user's, which is the safe side.
const ledgerName = ".ortrun_outputs"

const maxLedgerLine = 32 << 10 // bytes; a path of 4096 bytes, all of them escaped, fits

// entry is a line of a ledger.
type entry struct {
	content, origin uint64
	rel             string // with slashes
}

func (e entry) line() string { return fmt.Sprintf("%016x %016x %q\n", e.content, e.origin, e.rel) }

// fileKey stands for the file with this content, whatever its origin.
func (e entry) fileKey() uint64 { return xxhash.Sum64String(e.rel) ^ e.content }

func (e entry) lineKey() uint64 { return e.fileKey() ^ e.origin }

func parseEntry(line string) (e entry, ok bool) {
	fields := strings.SplitN(strings.TrimSpace(line), " ", 3)
	if len(fields) < 3 {
		return e, false
	}
	var errContent, errOrigin, errPath error
	e.content, errContent = strconv.ParseUint(fields[0], 16, 64)
	e.origin, errOrigin = strconv.ParseUint(fields[1], 16, 64)
	e.rel, errPath = strconv.Unquote(fields[2])
	return e, cmp.Or(errContent, errOrigin, errPath) == nil && filepath.IsLocal(e.rel)
}

// A ledger knows which files in a folder are ortrun's own. It keeps 32 bytes in
// memory for each line that it has read. It is safe for concurrent use.
type ledger struct {
	path string

	mu       sync.Mutex
	opened   bool
	size     int64      // of what has been read
	torn     bool       // the last line lacks its end
	keys     []uint64   // of the files and of the lines, sorted
	byOrigin []position // sorted
}

type position struct {
	origin uint64
	offset int64 // of the line
}

// open reads the lines of earlier runs, the first time that it is called.
func (l *ledger) open() error {
	if l.opened {
		return nil
	}
	l.opened = true
	return l.readOn()
}

// readOn reads the lines that were added since the last call.
func (l *ledger) readOn() error {
	file, err := os.Open(l.path)
	if isMissing(err) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	known := len(l.keys)
	lines := bufio.NewReaderSize(io.NewSectionReader(file, l.size, math.MaxInt64-l.size), maxLedgerLine)
	for !errors.Is(err, io.EOF) {
		var line []byte
		line, err = lines.ReadSlice('\n')
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		if e, ok := parseEntry(string(line)); ok {
			l.keys = append(l.keys, e.fileKey(), e.lineKey())
			l.byOrigin = append(l.byOrigin, position{e.origin, l.size})
		}
		l.size += int64(len(line))
		l.torn = len(line) > 0
	}
	if len(l.keys) > known {
		slices.Sort(l.keys)
		slices.SortFunc(l.byOrigin, func(a, b position) int { return cmp.Compare(a.origin, b.origin) })
	}
	return nil
}

func (l *ledger) lists(key uint64) bool {
	_, found := slices.BinarySearch(l.keys, key)
	return found
}

// has says whether ortrun wrote this content to this path.
func (l *ledger) has(e entry) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lists(e.fileKey()) {
		return true, nil
	}
	l.opened = true
	err := l.readOn() // this run, or another shard, may have written it
	return l.lists(e.fileKey()), err
}

func (l *ledger) add(e entry) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.open(); err != nil || l.lists(e.lineKey()) {
		return err
	}
	line := e.line()
	if l.torn {
		line = "\n" + line
		l.torn = false
	}
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(line)
	return errors.Join(err, file.Close())
}

// madeOf returns the lines with an origin, among those that have been read.
func (l *ledger) madeOf(origin uint64) ([]entry, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.open(); err != nil {
		return nil, err
	}
	at, found := slices.BinarySearchFunc(l.byOrigin, origin, func(p position, origin uint64) int {
		return cmp.Compare(p.origin, origin)
	})
	if !found {
		return nil, nil
	}
	file, err := os.Open(l.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var entries []entry
	for ; at < len(l.byOrigin) && l.byOrigin[at].origin == origin; at++ {
		rest := io.NewSectionReader(file, l.byOrigin[at].offset, maxLedgerLine)
		line, _ := bufio.NewReaderSize(rest, 256).ReadString('\n') // a short line does not parse
		if e, ok := parseEntry(line); ok && e.origin == origin {
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// SameContent says whether two paths lead to equal files.
func SameContent(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	switch {
	case errA != nil || errB != nil || infoA.Size() != infoB.Size():
		return false
	case os.SameFile(infoA, infoB):
		return true
	}
	hashA, errA := hashContent(a)
	hashB, errB := hashContent(b)
	return errA == nil && errB == nil && hashA == hashB
}

// hashFile returns the hash of a regular file's content, or of where a link leads.
func hashFile(path string) (uint64, error) {
	if target, err := os.Readlink(path); err == nil {
		return xxhash.Sum64String("link to " + target), nil
	}
	return hashContent(path)
}

func hashContent(path string) (uint64, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return 0, cmp.Or(err, fmt.Errorf("%s is not a regular file", path))
	}
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	hash := xxhash.New()
	_, err = io.Copy(hash, file)
	return hash.Sum64(), err
}
