package imageio

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"
	"slices"
)

const exifPrefix = "Exif\x00\x00"

// exifOrientation reads the Orientation tag. Damaged metadata means upright, as
// it does to viewers.
func exifOrientation(block []byte) orientation {
	for directory := range tiffDirectories(bytes.TrimPrefix(block, []byte(exifPrefix))) {
		return fromEXIF(directory.tag(tagOrientation))
	}
	return upright
}

// maxPages bounds the pages of a TIFF file that are looked at, as their chain may loop.
const maxPages = 1024

// A tiffDirectory holds the tags of a page of a TIFF file, or of an EXIF block,
// which has the same layout.
type tiffDirectory struct {
	order   binary.ByteOrder
	word    int // bytes in an offset: 4, or 8 in BigTIFF
	entries []byte
}

// tiffDirectories yields the chain of directories, as far as it lies within data.
func tiffDirectories(data []byte) iter.Seq[tiffDirectory] {
	return func(yield func(tiffDirectory) bool) {
		h := head(data[:min(len(data), 4)])
		d, countLen := tiffDirectory{order: binary.LittleEndian, word: 4}, 2
		if h.has(0, "MM") {
			d.order = binary.BigEndian
		}
		if h.has(0, "II+\x00", "MM\x00+") {
			d.word, countLen = 8, 8
		} else if !h.has(0, "II*\x00", "MM\x00*") {
			return
		}
		rest := data[min(d.word, len(data)):]
		for range maxPages {
			offset := d.number(rest, d.word)
			if offset == 0 || offset > uint64(len(data)) || len(data[offset:]) < countLen {
				return
			}
			rest = data[offset:][countLen:]
			count := min(d.number(data[offset:], countLen), uint64(len(rest)/d.entryLen()), math.MaxUint16)
			d.entries = rest[:int(count)*d.entryLen()]
			rest = rest[len(d.entries):]
			if !yield(d) {
				return
			}
		}
	}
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

// tag returns the value of a tag that holds one integer, or 0 if there is no such tag.
func (d tiffDirectory) tag(tag uint16) uint64 {
	const typeLong, typeOffset, typeLong8, typeOffset8 = 4, 13, 16, 18
	for entry := range slices.Chunk(d.entries, d.entryLen()) {
		if d.order.Uint16(entry) != tag {
			continue
		}
		value := entry[4+d.word:]
		switch d.order.Uint16(entry[2:]) {
		case typeLong, typeOffset:
			return d.number(value, 4)
		case typeLong8, typeOffset8:
			return d.number(value, 8)
		}
		return d.number(value, 2)
	}
	return 0
}

// jpegOrientation finds the first EXIF segment, which XMP may come before.
func jpegOrientation(data []byte) orientation {
	const app1 = 0xe1
	for marker, body := range jpegSegments(data) {
		if marker == startOfScan {
			break
		}
		if marker == app1 && bytes.HasPrefix(body, []byte(exifPrefix)) {
			return exifOrientation(body)
		}
	}
	return upright
}

// pngOrientation finds the eXIf chunk, which may come before or after the pixels.
func pngOrientation(data []byte) orientation { return exifOrientation(findPNGChunk(data, "eXIf")) }

// findPNGChunk returns the body of the first chunk of a kind, or nil.
func findPNGChunk(data []byte, kind string) []byte {
	const signatureLen, frameLen = 8, 12 // around a chunk's body: length, type and checksum
	for rest := data[min(signatureLen, len(data)):]; len(rest) >= frameLen; {
		size := int64(binary.BigEndian.Uint32(rest))
		if size+frameLen > int64(len(rest)) {
			break
		}
		if string(rest[4:8]) == kind {
			return rest[8 : 8+size]
		}
		rest = rest[size+frameLen:]
	}
	return nil
}
