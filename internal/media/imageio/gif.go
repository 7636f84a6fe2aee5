package imageio

import (
	"fmt"
	"image"
	"io"
	"slices"
	"time"
)

func isAnimatedGIF(file io.ReaderAt) bool { return hasSeveralFrames(splitGIF, file) }

// splitGIF finds the frames of a GIF. Go's own decoder would hold them all in memory.
func splitGIF(data []byte) *Animation {
	const (
		screenLen, descriptorLen      = 13, 10
		extension, picture, trailer   = 0x21, 0x2c, 0x3b
		graphicControl, loopExtension = "\x21\xf9\x04", "\x21\xff\x0bNETSCAPE2.0\x03\x01"
	)
	r := gifReader{rest: data}
	screen := r.take(screenLen)
	palette := r.take(paletteLen(screen[10]))
	a := &Animation{size: gifPoint(screen[6:]), Plays: 1}
	var control []byte // the extension that describes the next frame
	for len(r.rest) > 0 && r.rest[0] != trailer {
		start := r.rest
		switch r.rest[0] {
		case extension:
			r.take(2)
			block := r.blockFrom(start)
			if head(block).has(0, graphicControl) {
				control = block
			}
			if head(block).has(0, loopExtension) {
				repeats := littleEndian(block[len(loopExtension):][:2])
				a.Plays = repeats + min(repeats, 1)
			}
		case picture:
			descriptor := r.take(descriptorLen)
			r.take(paletteLen(descriptor[9]) + 1) // and the size of LZW's codes
			if block := r.blockFrom(start); block != nil {
				a.layers = append(a.layers, gifLayer(screen, palette, control, block))
			}
			control = nil
		case 0: // padding, which browsers pass over
			r.take(1)
		default:
			a.damage = fmt.Errorf("a block starts with the byte %#x", r.rest[0])
			return a
		}
	}
	if r.ranOut {
		a.damage = io.ErrUnexpectedEOF
	}
	return a
}

// gifLayer reads a frame's extension, which may be nil, and the block with its pixels.
func gifLayer(screen, palette, control, block []byte) layer {
	origin, size := gifPoint(block[1:]), gifPoint(block[5:])
	l := layer{area: image.Rectangle{origin, origin.Add(size)}, blends: true, control: control}
	if control != nil {
		l.duration = time.Duration(littleEndian(control[4:6])) * 10 * time.Millisecond
		l.disposal = disposal(control[3]>>2&7) - 1
	}
	l.file = func() []byte {
		atOrigin := []byte{block[0], 0, 0, 0, 0}
		return slices.Concat(screen[:6], block[5:9], screen[10:], palette, control, atOrigin, block[5:], []byte{0x3b})
	}
	return l
}

// SeparateGIFFrames changes a GIF so that each frame is cleared away before the next.
func SeparateGIFFrames(data []byte) {
	const disposalBits, toBackground = 7 << 2, 2 << 2
	for _, l := range splitGIF(data).layers {
		if l.control != nil {
			l.control[3] = l.control[3]&^disposalBits | toBackground
		}
	}
}

func gifPoint(b []byte) image.Point { return image.Pt(littleEndian(b[:2]), littleEndian(b[2:4])) }

// paletteLen returns the bytes of the palette that a header's flags announce.
func paletteLen(flags byte) int {
	if flags&0x80 == 0 {
		return 0
	}
	return 3 << (flags&7 + 1)
}

type gifReader struct {
	rest   []byte
	ranOut bool
}

// take returns n bytes, which are zeros if the file is too short.
func (r *gifReader) take(n int) []byte {
	if n > len(r.rest) {
		r.rest, r.ranOut = nil, true
		return make([]byte, n)
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

// blockFrom skips a chain of sub-blocks, and returns all that was read since start, or
// nil if the file ends first.
func (r *gifReader) blockFrom(start []byte) []byte {
	for n := r.take(1)[0]; n > 0; n = r.take(1)[0] {
		r.take(int(n))
	}
	if r.ranOut {
		return nil
	}
	return start[:len(start)-len(r.rest)]
}

func littleEndian(b []byte) (n int) {
	for _, digit := range slices.Backward(b) {
		n = n<<8 | int(digit)
	}
	return n
}
