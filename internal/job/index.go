package job

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"ortrun/internal/media/source"
	"ortrun/internal/media/video"
	"ortrun/internal/report"
	"ortrun/internal/result"
)

// A span is the place of one input's records in the results. A job may have millions
// of inputs, so a span holds hashes and no names.
type span struct {
	input      uint64 // the hash of its path
	version    uint64 // of the input when it was read; 0 where that is not known
	start, end int64
	records    int32
	failures   int32 // how many of the records are errors
}

func (s span) answered() bool { return s.records > s.failures }

// inputKey is the same for the usual spellings of a path, such as ./a.jpg and a.jpg.
func inputKey(name string) uint64 { return xxhash.Sum64String(filepath.Clean(name)) }

// The versions of inputs that are not files.
const (
	changing = 0 // stdin or a pipe, which may bring another picture each time
	absent   = 1
	remote   = 2 // a stream, whose frames cannot be had again
)

// versionOf stands for an input's size and time.
func versionOf(name string) uint64 {
	switch {
	case name == source.Stdin:
		return changing
	case video.IsStream(name):
		return remote
	}
	info, err := os.Stat(name)
	switch {
	case err != nil || info.IsDir():
		return absent
	case !info.Mode().IsRegular():
		return changing
	}
	return FileVersion(info)
}

// versionFor also changes when another input takes the name of this one's saved copy,
// which must then be made again.
func versionFor(item source.Item, output report.Options) uint64 {
	version := versionOf(item.Name)
	isFile := version != changing && version != absent && version != remote
	if isFile && output.GivesWay(item) {
		return ^version
	}
	return version
}

// FileVersion stands for a file's size and time. An input is done again when it changes.
func FileVersion(info os.FileInfo) uint64 {
	return xxhash.Sum64(fmt.Appendf(nil, "%d %d", info.Size(), info.ModTime().UnixNano()))
}

// versionLine is the line of the versions file that follows an input's last record. It
// is a stored format: the hash of the path, the version, and the number of records.
const versionLine = "%016x %016x %d\n"

func (s span) line() []byte { return fmt.Appendf(nil, versionLine, s.input, s.version, s.records) }

func parseVersionLine(line string) (s span, ok bool) {
	fields := strings.Fields(line)
	if len(fields) != 3 {
		return s, false
	}
	input, errInput := strconv.ParseUint(fields[0], 16, 64)
	version, errVersion := strconv.ParseUint(fields[1], 16, 64)
	records, errRecords := strconv.ParseInt(fields[2], 10, 32)
	return span{input: input, version: version, records: int32(records)}, cmp.Or(errInput, errVersion, errRecords) == nil
}

// An index finds the records of an input in a file of results.
type index struct {
	spans  []span  // in the order of the file
	sorted []int32 // the first spans, by input and then in the order of the file
}

// scan lists the spans of a file up to its last whole line. It calls each with the last
// record of every span, once the span is known to have ended, and returns the last record.
func (x *index) scan(ctx context.Context, results io.Reader, each func(*span, *result.Record)) (last *result.Record, err error) {
	lines := bufio.NewReaderSize(results, 64<<10)
	var offset int64
	for number := 1; ctx.Err() == nil; number++ {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) { // line is empty or torn
			if last != nil && !last.IsPart() {
				each(x.last(), last)
			}
			x.sort()
			return last, nil
		}
		if err != nil {
			return nil, err
		}
		rec, err := result.ParseLine(line, number)
		if err != nil {
			return nil, err
		}
		if !rec.Continues(last) {
			if last != nil {
				each(x.last(), last)
			}
			x.add(span{input: inputKey(rec.Source), start: offset})
		}
		offset += int64(len(line))
		x.last().add(rec, offset)
		last = rec
	}
	return nil, context.Cause(ctx)
}

// largeIndex is the number of spans from which they, and the listings of their folders, are most
// of the heap. They stay to the end, so Go's default of letting the heap double would only waste memory.
const largeIndex = 200_000

func (x *index) add(s span) {
	x.spans = append(x.spans, s)
	if len(x.spans) == largeIndex {
		debug.SetGCPercent(25)
	}
}

func (x *index) last() *span { return &x.spans[len(x.spans)-1] }

func (s *span) add(rec *result.Record, end int64) {
	s.end = end
	s.records++
	if rec.Error != "" {
		s.failures++
	}
}

// sort lets all spans so far be found.
func (x *index) sort() {
	x.sorted = make([]int32, len(x.spans))
	for i := range x.sorted {
		x.sorted[i] = int32(i)
	}
	slices.SortFunc(x.sorted, func(a, b int32) int {
		return cmp.Or(cmp.Compare(x.spans[a].input, x.spans[b].input), cmp.Compare(a, b))
	})
}

// all returns the places of an input's spans, the newest last.
func (x *index) all(input uint64) []int32 {
	from := sort.Search(len(x.sorted), func(i int) bool { return x.spans[x.sorted[i]].input >= input })
	to := from
	for to < len(x.sorted) && x.spans[x.sorted[to]].input == input {
		to++
	}
	return x.sorted[from:to]
}

// noSpan is the place of the span of an input that has none.
const noSpan = -1

func (x *index) newest(input uint64) int32 {
	places := x.all(input)
	if len(places) == 0 {
		return noSpan
	}
	return places[len(places)-1]
}

// readVersions gives each input's newest span the version of its last line in the
// versions file. It gets none if that line was written for other records: the input
// has more spans than lines, or the count of records differs. A damaged line is passed
// over, so that its input is done again.
func (x *index) readVersions(versions io.Reader) error {
	counts := make([]int32, len(x.spans))
	lines := bufio.NewScanner(versions)
	for lines.Scan() {
		listed, ok := parseVersionLine(lines.Text())
		if !ok {
			continue
		}
		places := x.all(listed.input)
		if len(places) == 0 {
			continue
		}
		newest := places[len(places)-1]
		counts[newest]++
		s := &x.spans[newest]
		s.version = 0
		if int(counts[newest]) >= len(places) && listed.records == s.records {
			s.version = listed.version
		}
	}
	return lines.Err()
}

func (x *index) writeVersions(w io.Writer) error {
	for _, s := range x.spans {
		if _, err := w.Write(s.line()); err != nil {
			return err
		}
	}
	return nil
}

// tally returns how many inputs were answered, and how many records are errors.
func (x *index) tally() (answered, failures int) {
	for place, s := range x.spans {
		if x.newest(s.input) != int32(place) {
			continue
		}
		failures += int(s.failures)
		if s.answered() {
			answered++
		}
	}
	return answered, failures
}
