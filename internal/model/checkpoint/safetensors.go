package checkpoint

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/jsonread"
	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
)

// A safetensors file is the length of a header in 8 bytes, that header as JSON, and then the
// values of all tensors with no gaps.
const (
	lengthSize = 8
	maxHeader  = 16 << 20 // a model of 1,000 tensors has about 120 KB
	maxRank    = 8
)

// stored is where a tensor's values are.
type stored struct {
	name   string // as the file has it
	dtype  string // as the file has it, such as "F32"
	dims   []int
	path   string // of the file, with no symbolic link in it
	offset int    // in that file
	size   int    // in bytes
}

// floatTypes are the types that a weight may have.
var floatTypes = map[string]onnx.ElemType{
	"F32": onnx.Float32, "F16": onnx.Float16, "BF16": onnx.BFloat16, "F64": onnx.Float64,
}

// readHeader lists the tensors of a safetensors file of that size, in the order of their values.
// It trusts nothing: each tensor that it returns lies within the file, and overlaps no other.
func readHeader(file io.ReaderAt, size int) ([]stored, error) {
	start := make([]byte, min(size, 32))
	if _, err := file.ReadAt(start, 0); err != nil && size > 0 {
		return nil, err
	}
	if bytes.HasPrefix(start, []byte("version https://git-lfs")) {
		return nil, hint.With(errors.New("it is a Git LFS pointer"), "fetch the real file with 'git lfs pull'")
	}
	if size <= lengthSize || start[lengthSize] != '{' {
		return nil, errors.New("it is not a safetensors file")
	}
	length := binary.LittleEndian.Uint64(start)
	if length > maxHeader {
		return nil, fmt.Errorf("its header has %d bytes, and the limit is %d MiB", length, maxHeader>>20)
	}
	dataStart := lengthSize + int(length)
	if dataStart > size {
		return nil, cutShort(size)
	}
	header := make([]byte, length)
	if _, err := file.ReadAt(header, lengthSize); err != nil {
		return nil, err
	}
	tensors, err := parseHeader(header)
	if err != nil {
		return nil, fmt.Errorf("its header is damaged: %w", err)
	}
	return tensors, place(tensors, dataStart, size)
}

func cutShort(size int) error {
	return hint.With(fmt.Errorf("it is cut short: it ends after %d bytes", size), "download or copy it again")
}

// parseHeader returns the tensors, with their offsets counted from the end of the header.
func parseHeader(header []byte) ([]stored, error) {
	var entries map[string]jsontext.Value
	if err := json.Unmarshal(header, &entries); err != nil { // it refuses a name that comes twice
		return nil, jsonread.Explain(err)
	}
	delete(entries, "__metadata__")
	var tensors []stored
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		t, err := parseEntry(entries[name])
		if err != nil {
			return nil, fmt.Errorf("tensor %.200q: %w", name, err)
		}
		t.name = name
		tensors = append(tensors, t)
	}
	return tensors, nil
}

func parseEntry(data []byte) (stored, error) {
	var entry struct {
		DType   string `json:"dtype"`
		Shape   []int  `json:"shape"`
		Offsets [2]int `json:"data_offsets"`
	}
	if err := jsonread.Unmarshal(data, &entry); err != nil {
		return stored{}, err
	}
	start, end := entry.Offsets[0], entry.Offsets[1]
	switch {
	case entry.DType == "":
		return stored{}, errors.New("it has no dtype")
	case len(entry.Shape) > maxRank:
		return stored{}, fmt.Errorf("it has %d axes, and the limit is %d", len(entry.Shape), maxRank)
	case start < 0 || end < start:
		return stored{}, fmt.Errorf("its data_offsets, %d and %d, are impossible", start, end)
	}
	t := stored{dtype: entry.DType, dims: entry.Shape, offset: start, size: end - start}
	// The values of any other type are never read.
	if dtype, ok := floatTypes[t.dtype].DType(); ok {
		needed, err := tensor.ByteSize(dtype, t.dims...)
		if err != nil {
			return stored{}, err
		}
		if needed != t.size {
			return stored{}, fmt.Errorf("it has %d bytes, and %s%s needs %d", t.size, dtype, tensor.FormatShape(t.dims), needed)
		}
	}
	return t, nil
}

// place sorts the tensors, checks that they fill the file exactly, and counts their offsets from its start.
func place(tensors []stored, dataStart, fileSize int) error {
	slices.SortStableFunc(tensors, func(a, b stored) int {
		return cmp.Or(cmp.Compare(a.offset, b.offset), cmp.Compare(a.size, b.size))
	})
	next := dataStart
	for i := range tensors {
		t := &tensors[i]
		if t.offset != next-dataStart {
			return fmt.Errorf("its header is damaged: tensor %.200q does not start where the one before it ends", t.name)
		}
		if t.size > fileSize-next {
			return cutShort(fileSize)
		}
		t.offset = next
		next += t.size
	}
	if next < fileSize {
		return fmt.Errorf("it has %d bytes after its last tensor", fileSize-next)
	}
	return nil
}
