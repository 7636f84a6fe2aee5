package jsonread

import (
	"bytes"
	"io"

	"golang.org/x/text/transform"
)

// NonFiniteAsNull reads r with null in place of each NaN, Infinity and -Infinity.
// Python writes those words although JSON lacks them.
func NonFiniteAsNull(r io.Reader) io.Reader { return transform.NewReader(r, &nonFinite{}) }

var nonFiniteWords = [][]byte{[]byte("NaN"), []byte("Infinity"), []byte("-Infinity")}

// nonFinite follows the JSON only as far as it must, to leave strings alone.
type nonFinite struct{ inString, escaped bool }

// Reset implements [transform.Transformer].
func (f *nonFinite) Reset() { *f = nonFinite{} }

// Transform implements [transform.Transformer].
func (f *nonFinite) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	const null = "null"
	for read < len(src) {
		room := len(dst) - written
		if room <= len(null) {
			return written, read, transform.ErrShortDst
		}
		plain := f.skip(src[read:min(len(src), read+room-len(null))])
		written += copy(dst[written:], src[read:read+plain])
		read += plain
		if plain > 0 {
			continue
		}
		length, undecided := wordAt(src[read:])
		switch {
		case length > 0:
			written += copy(dst[written:], null)
			read += length
		case undecided && !atEOF:
			return written, read, transform.ErrShortSrc
		default:
			dst[written] = src[read]
			written++
			read++
		}
	}
	return written, read, nil
}

// skip returns the number of bytes before the first that may start one of the words.
func (f *nonFinite) skip(data []byte) int {
	// Nearly every block holds none of them, and then counting quotes is enough.
	if !f.escaped && bytes.IndexByte(data, '\\') < 0 && bytes.IndexByte(data, 'N') < 0 && bytes.IndexByte(data, 'I') < 0 && data[len(data)-1] != '-' {
		f.inString = f.inString != (bytes.Count(data, []byte{'"'})%2 == 1)
		return len(data)
	}
	for i, c := range data {
		switch {
		case f.escaped:
			f.escaped = false
		case c == '"':
			f.inString = !f.inString
		case f.inString:
			f.escaped = c == '\\'
		case c == 'N' || c == 'I' || c == '-':
			return i
		}
	}
	return len(data)
}

// wordAt returns the length of the word with which data starts, or 0. It is
// undecided if data ends within what may be one.
func wordAt(data []byte) (length int, undecided bool) {
	for _, word := range nonFiniteWords {
		if bytes.HasPrefix(data, word) {
			return len(word), false
		}
		undecided = undecided || bytes.HasPrefix(word, data)
	}
	return 0, undecided
}
