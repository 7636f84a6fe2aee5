package report

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"unicode"

	"ortrun/internal/base/replace"
	"ortrun/internal/result"
)

// Format is a form of the stream of records.
type Format string

// The formats, as --format names them.
const (
	Table Format = "table"
	JSONL Format = "jsonl"
	CSV   Format = "csv"
	COCO  Format = "coco"
	Text  Format = "text"
)

// FormatOf returns the format that a file's name stands for, or "".
func FormatOf(path string) Format {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".jsonl", ".ndjson", "":
		return JSONL
	case ".json":
		return COCO
	case ".csv":
		return CSV
	case ".txt":
		return Table
	}
	return ""
}

// IsResults tells a file of results in any of the formats.
var IsResults = replace.StartingWith(`\{"schema":\d+,"source":"` +
	`|source,frame,[a-z,]*width,height,` +
	`|\[(\n\]\n)?\z|\[\n\{"image_id":.*,"file_name":".*","category_id":\d+,"bbox":\[.*\],"score":` +
	`|.+  (frame \d+ at [\d.]+ s, |page \d+, )?(\d+x\d+(, .*)?|error: .*)\n(  |\n|\z)`)

// An Encoder writes one format. Its head, any number of records and its tail make a whole file.
type Encoder struct {
	Head   string
	Record func(*bytes.Buffer, *result.Record) error

	tail func() string // may be nil
}

// Tail returns what follows the last record.
func (e Encoder) Tail() string {
	if e.tail == nil {
		return ""
	}
	return e.tail()
}

// NewEncoder returns the encoder of opts.Format.
func NewEncoder(opts Options) Encoder {
	switch opts.Format {
	case Table:
		return newTable(opts)
	case CSV:
		return newCSV(opts.Model)
	case Text:
		return newText(opts)
	case COCO:
		return newCOCO(opts)
	}
	return Encoder{Record: writeJSONLine}
}

func writeJSONLine(b *bytes.Buffer, rec *result.Record) error {
	line, err := rec.MarshalJSON()
	writeJSON(b, line)
	b.WriteByte('\n')
	return err
}

// writeJSON copies one line of JSON, and escapes the characters that JSON lets
// through but a terminal obeys. They can only be in strings.
func writeJSON(b *bytes.Buffer, line []byte) {
	for _, r := range string(line) {
		if r > '~' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			fmt.Fprintf(b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
}
