package imageio

import (
	"bytes"
	"encoding/binary"
	"iter"
)

const exifPrefix = "Exif\x00\x00"

// exifOrientation reads the Orientation tag of an EXIF block or a TIFF file,
// which share a layout. Damaged metadata means upright, as it does to viewers.
func exifOrientation(block []byte) orientation {
	const tagOrientation, typeLong, entryLen = 0x0112, 4, 12

	block = bytes.TrimPrefix(block, []byte(exifPrefix))
	if len(block) < 8 {
		return upright
	}
	var order binary.ByteOrder
	switch string(block[:4]) {
	case "II*\x00":
		order = binary.LittleEndian
	case "MM\x00*":
		order = binary.BigEndian
	default:
		return upright
	}
	directory := int64(order.Uint32(block[4:]))
	if directory+2 > int64(len(block)) {
		return upright
	}
	count, entries := order.Uint16(block[directory:]), block[directory+2:]
	for ; count > 0 && len(entries) >= entryLen; count, entries = count-1, entries[entryLen:] {
		if order.Uint16(entries) != tagOrientation {
			continue
		}
		if order.Uint16(entries[2:]) == typeLong {
			return fromEXIF(order.Uint32(entries[8:]))
		}
		return fromEXIF(uint32(order.Uint16(entries[8:])))
	}
	return upright
}

// jpegOrientation finds the first EXIF segment, which XMP may come before.
func jpegOrientation(data []byte) orientation {
	const app1 = 0xe1
	for marker, body := range jpegSegments(data) {
		if marker == app1 && bytes.HasPrefix(body, []byte(exifPrefix)) {
			return exifOrientation(body)
		}
	}
	return upright
}

// jpegSegments yields the marker and body of each whole segment before the first scan.
func jpegSegments(data []byte) iter.Seq2[byte, []byte] {
	const firstRestart, startOfImage, startOfScan = 0xd0, 0xd8, 0xda
	return func(yield func(byte, []byte) bool) {
		for rest := data; len(rest) >= 4; {
			marker, end := rest[1], 2+int(binary.BigEndian.Uint16(rest[2:]))
			switch {
			case rest[0] != 0xff, marker == 0xff, marker <= 1, marker >= firstRestart && marker <= startOfImage:
				rest = rest[1:] // padding, or a marker with no body
			case marker == startOfScan, end < 4, end > len(rest), !yield(marker, rest[4:end]):
				return
			default:
				rest = rest[end:]
			}
		}
	}
}

// pngOrientation finds the eXIf chunk, which may come before or after the pixels.
func pngOrientation(data []byte) orientation {
	const signatureLen, frameLen = 8, 12 // around a chunk's body: length, type and checksum
	for rest := data[min(signatureLen, len(data)):]; len(rest) >= frameLen; {
		size := int64(binary.BigEndian.Uint32(rest))
		if size+frameLen > int64(len(rest)) {
			break
		}
		if string(rest[4:8]) == "eXIf" {
			return exifOrientation(rest[8 : 8+size])
		}
		rest = rest[size+frameLen:]
	}
	return upright
}
