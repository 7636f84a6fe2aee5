package imageio

import (
	"bytes"
	"encoding/binary"
)

const exifPrefix = "Exif\x00\x00"

// exifOrientation reads the Orientation tag. Damaged metadata means upright, as
// it does to viewers.
func exifOrientation(block []byte) orientation {
	const tagOrientation = 0x0112
	return fromEXIF(tiffTag(bytes.TrimPrefix(block, []byte(exifPrefix)), tagOrientation))
}

// tiffTag returns a tag's number from the first directory of a TIFF file or an
// EXIF block, which share a layout, or 0.
func tiffTag(block []byte, tag uint16) uint32 {
	const typeLong, entryLen = 4, 12
	if len(block) < 8 {
		return 0
	}
	var order binary.ByteOrder
	switch string(block[:4]) {
	case "II*\x00":
		order = binary.LittleEndian
	case "MM\x00*":
		order = binary.BigEndian
	default:
		return 0
	}
	directory := int64(order.Uint32(block[4:]))
	if directory+2 > int64(len(block)) {
		return 0
	}
	count, entries := order.Uint16(block[directory:]), block[directory+2:]
	for ; count > 0 && len(entries) >= entryLen; count, entries = count-1, entries[entryLen:] {
		if order.Uint16(entries) != tag {
			continue
		}
		if order.Uint16(entries[2:]) == typeLong {
			return order.Uint32(entries[8:])
		}
		return uint32(order.Uint16(entries[8:]))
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
