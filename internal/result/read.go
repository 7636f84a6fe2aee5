package result

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
)

const maxLine = 256 << 20 // bytes; 300 masks of a 100 MP photo stay under it

// ReadRecords streams the records of a JSON Lines file. The first error ends the
// sequence, and names the line but not the file.
func ReadRecords(r io.Reader) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		lines := bufio.NewScanner(text.NewReader(r))
		lines.Buffer(nil, maxLine)
		lines.Split(scanLongLines())
		number := 1
		for ; lines.Scan(); number++ {
			// Files joined with cat have a byte order mark where each began.
			line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
			if len(line) == 0 {
				continue
			}
			rec, err := ParseLine(line, number)
			if !yield(rec, err) || err != nil {
				return
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(nil, fmt.Errorf("line %d is longer than the limit of %d MiB", number, maxLine>>20))
		} else if err != nil {
			yield(nil, err)
		}
	}
}

// scanLongLines is [bufio.ScanLines] in linear time. That function searches a line
// from its start again after each read, and a record may take thousands of reads.
func scanLongLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	}
}

// ParseLine parses one line of a JSON Lines file. The line number is for errors.
func ParseLine(line []byte, number int) (*Record, error) {
	if len(line) < 2 || line[0] != '{' {
		err := fmt.Errorf("line %d: found %.20q, expected a record", number, line)
		return nil, hint.With(err, "results are JSON Lines, a record on each line, as 'ortrun infer --format jsonl' writes them")
	}
	var rec Record
	if err := rec.UnmarshalJSON(line); err != nil {
		return nil, fmt.Errorf("line %d: %w", number, err)
	}
	return &rec, nil
}
