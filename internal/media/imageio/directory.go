package imageio

import (
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"
)

// A TIFF file is a chain of directories of tags, one for each page. An EXIF block has
// the same layout.

const (
	maxDirectories = 100_000
	maxTags        = 1024    // in one directory; files have a few dozen
	maxTagValue    = 4 << 20 // bytes; the largest values are ICC profiles
)

// The types of a tag's value.
const (
	typeASCII     = 2
	typeLong      = 4
	typeUndefined = 7
	typeOffset    = 13
	typeLong8     = 16
	typeOffset8   = 18
)

// A tiffDirectory holds the tags of a page of a TIFF file, or of a part of an EXIF block.
type tiffDirectory struct {
	file    io.ReaderAt
	order   binary.ByteOrder
	word    int    // bytes in an offset: 4, or 8 in BigTIFF
	offset  uint64 // where this directory lies in file
	entries []byte
	next    uint64 // where the next one lies, or 0
}

// tiffDirectories yields the chain of directories. If the chain leads out of the
// file or is too long, it yields an error last.
func tiffDirectories(file io.ReaderAt) iter.Seq2[tiffDirectory, error] {
	return func(yield func(tiffDirectory, error) bool) {
		d, err := firstDirectory(file)
		seen := map[uint64]bool{}
		for yield(d, err) && err == nil {
			seen[d.offset] = true
			if d.next == 0 || seen[d.next] {
				return
			}
			d, err = d.at(d.next)
			if len(seen) == maxDirectories {
				err = fmt.Errorf("the number of its pages is %w of %d", ErrTooLarge, maxDirectories)
			}
		}
	}
}

func firstDirectory(file io.ReaderAt) (tiffDirectory, error) {
	d := tiffDirectory{file: file, order: binary.LittleEndian, word: 4}
	h := head(d.read(0, 4))
	if h.has(0, "MM") {
		d.order = binary.BigEndian
	}
	if h.has(0, "II+\x00", "MM\x00+") {
		d.word = 8
	} else if !h.has(0, "II*\x00", "MM\x00*") {
		return d, ErrFormat
	}
	return d.at(d.number(d.read(uint64(d.word), d.word), d.word))
}

// at reads another directory of the same file. With an error, it has the tags that are whole.
func (d tiffDirectory) at(offset uint64) (tiffDirectory, error) {
	countLen := 2
	if d.word == 8 {
		countLen = 8
	}
	d.offset, d.entries, d.next = offset, nil, 0
	count := d.read(offset, countLen)
	if offset == 0 || len(count) < countLen {
		return d, io.ErrUnexpectedEOF
	}
	length := int(min(d.number(count, countLen), maxTags)) * d.entryLen()
	body := d.read(offset+uint64(countLen), length+d.word)
	d.entries = body[:min(length, len(body)-len(body)%d.entryLen())]
	if len(body) < length {
		return d, io.ErrUnexpectedEOF
	}
	d.next = d.number(body[length:], d.word)
	return d, nil
}

// read returns n bytes of the file, or fewer at its end.
func (d tiffDirectory) read(offset uint64, n int) []byte {
	data := make([]byte, n)
	n, _ = d.file.ReadAt(data, int64(min(offset, math.MaxInt64/2)))
	return data[:n]
}

// entryLen is the length of a tag, a type, a count and a value.
func (d tiffDirectory) entryLen() int { return 4 + 2*d.word }

// number reads an integer of 2, 4 or 8 bytes, which is 0 if b is too short.
func (d tiffDirectory) number(b []byte, size int) uint64 {
	switch {
	case len(b) < size:
		return 0
	case size == 2:
		return uint64(d.order.Uint16(b))
	case size == 4:
		return uint64(d.order.Uint32(b))
	}
	return d.order.Uint64(b)
}

// find returns a tag's type, count and value field, or zeros if there is no such tag.
func (d tiffDirectory) find(tag uint16) (kind uint16, count uint64, value []byte) {
	for entry := range slices.Chunk(d.entries, d.entryLen()) {
		if d.order.Uint16(entry) == tag {
			return d.order.Uint16(entry[2:]), d.number(entry[4:], d.word), entry[4+d.word:]
		}
	}
	return 0, 0, nil
}

// tag returns the value of a tag that holds one integer, or 0.
func (d tiffDirectory) tag(tag uint16) uint64 {
	kind, _, value := d.find(tag)
	switch kind {
	case typeLong, typeOffset:
		return d.number(value, 4)
	case typeLong8, typeOffset8:
		return d.number(value, 8)
	}
	return d.number(value, 2)
}

// bytes returns the value of a tag that holds text or bytes, or nil.
func (d tiffDirectory) bytes(tag uint16) []byte {
	_, count, value := d.find(tag)
	switch {
	case count > maxTagValue:
		return nil
	case count <= uint64(d.word):
		return value[:count]
	}
	return d.read(d.number(value, d.word), int(count))
}

// A newTag is a tag to be written. Its value is bytes, or one little-endian typeLong.
type newTag struct {
	tag, kind uint16
	value     []byte
}

// appendDirectory adds a directory to a little-endian TIFF file, and returns where
// it lies. The directory has the encoded entries, and then the tags.
func appendDirectory(file, entries []byte, tags []newTag) (_ []byte, offset uint32) {
	const entryLen, valueLen = 12, 4
	le := binary.LittleEndian
	entries = slices.Clone(entries)
	for _, t := range tags {
		count, field := len(t.value), make([]byte, valueLen)
		if t.kind == typeLong {
			count = 1
		}
		if len(t.value) <= valueLen {
			copy(field, t.value)
		} else {
			file = evenLength(file)
			le.PutUint32(field, uint32(len(file)))
			file = append(file, t.value...)
		}
		entries = le.AppendUint16(entries, t.tag)
		entries = le.AppendUint16(entries, t.kind)
		entries = le.AppendUint32(entries, uint32(count))
		entries = append(entries, field...)
	}
	file = evenLength(file)
	offset = uint32(len(file))
	file = le.AppendUint16(file, uint16(len(entries)/entryLen))
	file = append(file, entries...)
	return le.AppendUint32(file, 0), offset
}

// evenLength pads a file, since TIFF's offsets must be even.
func evenLength(file []byte) []byte { return append(file, make([]byte, len(file)%2)...) }
