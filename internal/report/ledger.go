package report

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"
)

// ledgerName is the file in a save folder that lists what ortrun wrote there. Its
// lines are a stored format: a hash of the content, a hash that stands for the input,
// and the quoted path below the folder. Lines are only ever appended, so that the
// shards of a job can share the folder. A damaged line is passed over, and its file
// then counts as the user's, which is the safe side.
const ledgerName = ".ortrun_outputs"

const maxLedgerLine = 32 << 10 // bytes; a path of 4096 bytes, all of them escaped, fits

// entry is a line of a ledger.
type entry struct {
	content, input uint64
	rel            string // with slashes
}

func (e entry) line() string { return fmt.Sprintf("%016x %016x %q\n", e.content, e.input, e.rel) }

// fileKey stands for the file with this content, whatever input it was made of.
func (e entry) fileKey() uint64 { return xxhash.Sum64String(e.rel) ^ e.content }

func (e entry) lineKey() uint64 { return e.fileKey() ^ e.input }

func parseEntry(line string) (e entry, ok bool) {
	fields := strings.SplitN(strings.TrimSpace(line), " ", 3)
	if len(fields) < 3 {
		return e, false
	}
	var errContent, errInput, errPath error
	e.content, errContent = strconv.ParseUint(fields[0], 16, 64)
	e.input, errInput = strconv.ParseUint(fields[1], 16, 64)
	e.rel, errPath = strconv.Unquote(fields[2])
	return e, cmp.Or(errContent, errInput, errPath) == nil && filepath.IsLocal(e.rel)
}

// A ledger knows which files in a folder are ortrun's own. It keeps 32 bytes in
// memory for each line that earlier runs wrote. It is safe for concurrent use.
type ledger struct {
	path    string
	keys    []uint64   // of the files and of the lines, sorted
	byInput []position // sorted

	mu    sync.Mutex
	added map[uint64]bool // the keys of this run's files, where they may be asked for
	torn  bool            // the last line lacks its end
}

type position struct {
	input  uint64
	offset int64 // of the line
}

func readLedger(dir string) (*ledger, error) {
	l := &ledger{path: filepath.Join(dir, ledgerName), added: map[uint64]bool{}}
	file, err := os.Open(l.path)
	if errors.Is(err, fs.ErrNotExist) {
		return l, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	lines := bufio.NewReaderSize(file, maxLedgerLine)
	for offset := int64(0); !errors.Is(err, io.EOF); {
		var line []byte
		line, err = lines.ReadSlice('\n')
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
		if e, ok := parseEntry(string(line)); ok {
			l.keys = append(l.keys, e.fileKey(), e.lineKey())
			l.byInput = append(l.byInput, position{e.input, offset})
		}
		offset += int64(len(line))
		l.torn = len(line) > 0
	}
	slices.Sort(l.keys)
	slices.SortFunc(l.byInput, func(a, b position) int { return cmp.Compare(a.input, b.input) })
	return l, nil
}

// has says whether ortrun wrote this content to this path.
func (l *ledger) has(e entry) bool {
	_, found := slices.BinarySearch(l.keys, e.fileKey())
	l.mu.Lock()
	defer l.mu.Unlock()
	return found || l.added[e.fileKey()]
}

// add lists a file. With remember, [ledger.has] knows of it in this run already.
func (l *ledger) add(e entry, remember bool) error {
	if _, listed := slices.BinarySearch(l.keys, e.lineKey()); listed {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if remember {
		l.added[e.fileKey()] = true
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

// madeOf returns the files that earlier runs made of an input.
func (l *ledger) madeOf(input uint64) ([]entry, error) {
	at, found := slices.BinarySearchFunc(l.byInput, input, func(p position, input uint64) int { return cmp.Compare(p.input, input) })
	if !found {
		return nil, nil
	}
	file, err := os.Open(l.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var entries []entry
	for ; at < len(l.byInput) && l.byInput[at].input == input; at++ {
		line, _ := bufio.NewReaderSize(io.NewSectionReader(file, l.byInput[at].offset, maxLedgerLine), 256).ReadString('\n')
		if e, ok := parseEntry(line); ok && e.input == input {
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// hashFile returns the hash of a regular file's content. A link is not ortrun's work.
func hashFile(path string) (uint64, error) {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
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
