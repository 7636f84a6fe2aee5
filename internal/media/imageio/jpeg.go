package imageio

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
)

// maxScans bounds a progressive JPEG, each scan of which costs a pass over the
// picture however few bytes it has. Encoders write about ten.
const maxScans = 100

var errTooManyScans = fmt.Errorf("it has more than the limit of %d scans", maxScans)

// JPEG's markers, each of which follows a byte 0xff.
const (
	firstRestart = 0xd0
	startOfImage = 0xd8
	endOfImage   = 0xd9
	startOfScan  = 0xda
	app0         = 0xe0
	app1         = 0xe1
	app2         = 0xe2
)

func jpegSegment(marker byte, body []byte) []byte {
	return append(binary.BigEndian.AppendUint16([]byte{0xff, marker}, uint16(len(body)+2)), body...)
}

// withoutZeroTail drops the zeros that fill out an interrupted download or copy.
// They would decode without complaint, as stripes.
func withoutZeroTail(data []byte) []byte {
	if trimmed := bytes.TrimRight(data, "\x00"); len(data)-len(trimmed) >= 64 {
		return trimmed
	}
	return data
}

// jpegSegments yields the marker and body of each whole segment of the first picture.
func jpegSegments(data []byte) iter.Seq2[byte, []byte] {
	return func(yield func(byte, []byte) bool) {
		for rest := data; len(rest) >= 4; {
			marker, end := rest[1], 2+int(binary.BigEndian.Uint16(rest[2:]))
			switch {
			case rest[0] != 0xff, marker == 0xff, marker <= 1, marker >= firstRestart && marker <= startOfImage:
				rest = rest[1:] // picture data, padding, or a marker with no body
			case marker == endOfImage, end < 4, end > len(rest), !yield(marker, rest[4:end]):
				return
			default:
				rest = rest[end:]
			}
		}
	}
}

// IsMJPEG reports whether data, which may be cut off, starts with a JPEG that another
// follows at once. The second picture of an MPO file does not make it a video.
func IsMJPEG(data []byte) bool {
	if !bytes.HasPrefix(data, []byte{0xff, startOfImage}) {
		return false
	}
	var rest []byte // what follows the last segment
	for marker, body := range jpegSegments(data) {
		if marker == app2 && bytes.HasPrefix(body, []byte("MPF\x00")) {
			return false
		}
		rest = data[cap(data)-cap(body)+len(body):]
	}
	_, after, _ := bytes.Cut(rest, []byte{0xff, endOfImage})
	return bytes.Contains(after[:min(len(after), 64)], []byte{0xff, startOfImage, 0xff})
}
