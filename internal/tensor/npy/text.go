package npy

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"ortrun/internal/tensor"
)

// NumPy stores text in cells of one width, padded with zeros: code points of 32
// bits for dtype U, bytes for dtype S.

func decodeText(cells *tensor.Tensor, width int) ([]string, error) {
	values := make([]string, 0, cells.Len()/width)
	if cells.DType() == tensor.Uint8 {
		data, err := cells.Bytes()
		for cell := range slices.Chunk(data, width) {
			values = append(values, strings.TrimRight(string(cell), "\x00"))
		}
		return values, err
	}
	runes, err := tensor.Data[rune](cells)
	for cell := range slices.Chunk(runes, width) {
		i := slices.IndexFunc(cell, func(r rune) bool { return !utf8.ValidRune(r) })
		if i >= 0 {
			return nil, fmt.Errorf("string %d holds U+%04X, which is not a character", len(values), uint32(cell[i]))
		}
		values = append(values, strings.TrimRight(string(cell), "\x00"))
	}
	return values, err
}

// encodeText returns the code points of s, with one more axis for them.
func encodeText(s Strings) (*tensor.Tensor, error) {
	width := 1
	for i, value := range s.Values {
		if !utf8.ValidString(value) || strings.HasSuffix(value, "\x00") {
			return nil, fmt.Errorf("string %d cannot be stored: NumPy needs UTF-8 that does not end in a zero byte", i)
		}
		width = max(width, utf8.RuneCountInString(value))
	}
	cells, err := tensor.New(tensor.Int32, len(s.Values), width)
	if err != nil {
		return nil, err
	}
	runes, _ := tensor.Data[rune](cells) // it was just made so
	for i, value := range s.Values {
		copy(runes[i*width:], []rune(value))
	}
	return cells.View(append(slices.Clone(s.Shape), width)...)
}
