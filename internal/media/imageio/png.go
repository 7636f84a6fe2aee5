package imageio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"image"
	"io"
	"iter"
	"slices"
	"time"
)

const (
	pngSignature = "\x89PNG\r\n\x1a\n"
	pngFrameLen  = 12 // around a chunk's body: its length, type and checksum
)

// pngChunks yields the type and body of each whole chunk.
func pngChunks(data []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for rest := data[min(len(pngSignature), len(data)):]; len(rest) >= pngFrameLen; {
			size := int64(binary.BigEndian.Uint32(rest))
			if size+pngFrameLen > int64(len(rest)) || !yield(string(rest[4:8]), rest[8:8+size]) {
				return
			}
			rest = rest[size+pngFrameLen:]
		}
	}
}

// findPNGChunk returns the body of the first chunk of a kind, or nil.
func findPNGChunk(data []byte, want string) []byte {
	for kind, body := range pngChunks(data) {
		if kind == want {
			return body
		}
	}
	return nil
}

func pngChunk(kind string, body []byte) []byte {
	chunk := slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(len(body))), []byte(kind), body)
	return binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE(chunk[4:]))
}

// isAnimatedPNG reads only the chunks' headers up to the pixels, before which the
// number of frames must stand.
func isAnimatedPNG(file io.ReaderAt) bool {
	const maxChunks = 1000
	var start [12]byte // a chunk's length, its type, and four bytes of its body
	at := int64(len(pngSignature))
	for range maxChunks {
		if _, err := file.ReadAt(start[:], at); err != nil || string(start[4:8]) == "IDAT" {
			return false
		}
		if string(start[4:8]) == "acTL" {
			return binary.BigEndian.Uint32(start[8:]) > 1
		}
		at += pngFrameLen + int64(binary.BigEndian.Uint32(start[:]))
	}
	return false
}

// splitPNG finds the frames of an animated PNG.
func splitPNG(data []byte) *Animation {
	const headerLen, controlLen, sequenceLen = 13, 26, 4
	header := findPNGChunk(data, "IHDR")
	if len(header) != headerLen {
		return &Animation{damage: errors.New("it has no header")}
	}
	size, control := fields(header), fields(findPNGChunk(data, "acTL"))
	a := &Animation{size: image.Pt(size.take(4), size.take(4)), header: pngHeader(data)}
	count := control.take(4)
	a.Plays = control.take(4)

	var palette []byte // the chunks that all frames share
	var frame []byte   // the fcTL chunk of the frame that is being gathered
	var pixels [][]byte
	for kind, body := range pngChunks(data) {
		switch {
		case (kind == "PLTE" || kind == "tRNS") && a.layers == nil:
			palette = append(palette, pngChunk(kind, body)...)
		case kind == "IDAT":
			pixels = append(pixels, body)
		case kind == "fdAT" && len(body) >= sequenceLen:
			pixels = append(pixels, body[sequenceLen:])
		case kind == "fcTL" && len(body) == controlLen, kind == "IEND":
			if len(frame) > 0 { // else the pixels so far are only for viewers that cannot animate
				a.layers = append(a.layers, pngLayer(header, palette, frame, pixels))
			}
			frame, pixels = body[:len(body)/controlLen*controlLen], nil
		}
	}
	if len(a.layers) < count {
		a.damage = io.ErrUnexpectedEOF
	}
	return a
}

// pngLayer reads a frame's fcTL chunk.
func pngLayer(header, palette, control []byte, pixels [][]byte) layer {
	f := fields(control[4:])
	size := image.Pt(f.take(4), f.take(4))
	origin := image.Pt(f.take(4), f.take(4))
	ticks, perSecond := f.take(2), f.take(2)
	if perSecond == 0 {
		perSecond = 100
	}
	return layer{
		area:     image.Rectangle{origin, origin.Add(size)},
		duration: time.Duration(ticks) * time.Second / time.Duration(perSecond),
		disposal: disposal(f.take(1)),
		blends:   f.take(1) == 1,
		file: func() []byte {
			resized := slices.Concat(control[4:12], header[8:])
			return slices.Concat([]byte(pngSignature), pngChunk("IHDR", resized), palette,
				pngChunk("IDAT", bytes.Join(pixels, nil)), pngChunk("IEND", nil))
		},
	}
}
