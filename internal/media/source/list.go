package source

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"

	"ortrun/internal/base/text"
	"ortrun/internal/result"
)

const maxEntry = 64 << 10 // bytes; above any system's longest path

// list gives an input as soon as its entry has ended, and reads on only when
// the next is wanted: the writer may be waiting for an answer.
func (w *walker) list() {
	empty := true
	err := w.scanList(func(path string) bool {
		empty = false
		return w.single(path)
	})
	if err != nil {
		// Every shard reports this, since any of them may have lost inputs.
		w.yield(Item{Name: w.From, Path: w.From, Rel: w.place.rel(w.From), Err: fmt.Errorf("cannot read the list: %w", bare(err))})
	} else if empty && w.From != Stdin { // a coprocess may well have nothing to ask
		w.fail(w.From, errors.New("the list is empty"))
	}
}

func (o Options) scanList(each func(path string) bool) error {
	list := o.Stdin
	if o.From != Stdin {
		file, err := os.Open(o.From)
		if err != nil {
			return err
		}
		defer file.Close()
		list = file
	}
	entries := bufio.NewScanner(text.NewReader(list))
	entries.Buffer(nil, maxEntry)
	entries.Split(o.splitEntry)
	for entries.Scan() {
		path := entries.Text()
		if !o.Null {
			path = tidy(path)
		}
		if path != "" && !each(unescaped(path)) {
			return nil
		}
	}
	if errors.Is(entries.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("an entry is longer than %d KiB, which is too long for a path", maxEntry>>10)
	}
	return entries.Err()
}

// splitEntry ends a line at either of CR and LF; the empty entry between the
// two counts as a blank line.
func (o Options) splitEntry(data []byte, atEOF bool) (advance int, entry []byte, err error) {
	ends := "\x00\r\n"
	if o.Null {
		ends = "\x00"
	}
	switch i := bytes.IndexAny(data, ends); {
	case i >= 0 && data[i] == 0 && !o.Null:
		return 0, nil, errors.New("it has a NUL byte; add -0 to read the output of find -print0")
	case i >= 0:
		return i + 1, data[:i], nil
	case atEOF && len(data) > 0:
		return len(data), data, nil
	}
	return 0, nil, nil
}

// unescaped lets a list name a file as its record does, so that the sources of one
// run can be the inputs of the next.
func unescaped(entry string) string {
	path := result.UnescapeSource(entry)
	if path != entry && exists(entry) {
		return entry
	}
	return path
}

// tidy drops the spaces round a line, and the quotes of Windows' "Copy as
// path", unless they really are part of a file's name.
func tidy(line string) string {
	path := strings.TrimSpace(line)
	if len(path) > 2 && path[0] == '"' && path[len(path)-1] == '"' {
		path = path[1 : len(path)-1]
	}
	if path != line && exists(line) {
		return line
	}
	return path
}
