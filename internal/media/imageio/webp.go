package imageio

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"image"
	"io"
	"iter"
	"slices"
	"time"

	"golang.org/x/image/webp"
)

// The container is read here, since x/image/webp knows neither animations nor metadata.

const (
	riffHeaderLen     = 12
	webpAlphaFlag     = 0x10 // in the first byte of the VP8X chunk
	webpAnimationFlag = 0x02
)

// riffChunks yields the type and body of each whole chunk.
func riffChunks(data []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for rest := data; len(rest) >= 8; {
			kind, size := string(rest[:4]), littleEndian(rest[4:8])
			rest = rest[8:]
			if size > len(rest) || !yield(kind, rest[:size]) {
				return
			}
			rest = rest[min(size+size&1, len(rest)):]
		}
	}
}

func riffChunk(kind string, body ...[]byte) []byte {
	joined := slices.Concat(body...)
	size := binary.LittleEndian.AppendUint32(nil, uint32(len(joined)))
	return slices.Concat([]byte(kind), size, joined, make([]byte, len(joined)&1))
}

func isAnimatedWebP(file io.ReaderAt) bool {
	start := make([]byte, riffHeaderLen+9)
	_, _ = file.ReadAt(start, 0) // a short file leaves zeros
	flagged := head(start).has(riffHeaderLen, "VP8X") && start[riffHeaderLen+8]&webpAnimationFlag != 0
	return flagged && hasSeveralFrames(splitWebP, file)
}

// splitWebP finds the frames of a WebP file. A still picture has one.
func splitWebP(data []byte) *Animation {
	const frameHeaderLen, clears, replaces = 16, 1, 2
	point := func(b []byte) image.Point { return image.Pt(littleEndian(b[:3]), littleEndian(b[3:6])) }
	one := image.Pt(1, 1)
	a := new(Animation)
	for kind, body := range riffChunks(data[min(riffHeaderLen, len(data)):]) {
		switch {
		case kind == "EXIF":
			a.header.readEXIF(body)
		case kind == "ICCP":
			a.header.setProfile(body)
		case kind == "VP8X" && len(body) >= 10:
			a.size = point(body[4:]).Add(one)
		case kind == "ANIM" && len(body) >= 6:
			a.Plays = littleEndian(body[4:6])
		case kind == "ANMF" && len(body) >= frameHeaderLen:
			origin := point(body).Mul(2)
			l := layer{
				area:     image.Rectangle{origin, origin.Add(point(body[6:])).Add(one)},
				duration: time.Duration(littleEndian(body[12:15])) * time.Millisecond,
				disposal: disposal(body[15] & clears),
				blends:   body[15]&replaces == 0,
				file:     func() []byte { return bareWebP(body[frameHeaderLen:]) },
			}
			a.layers = append(a.layers, l)
		case (kind == "VP8 " || kind == "VP8L") && a.layers == nil:
			a.layers = []layer{{file: func() []byte { return bareWebP(data[riffHeaderLen:]) }}}
		}
	}
	if len(data) < riffHeaderLen || len(data) < 8+littleEndian(data[4:8])-1 { // some writers leave out the last padding
		a.damage = io.ErrUnexpectedEOF
	}
	return a
}

// bareWebP makes a file of only the pixels and the alpha among some chunks.
func bareWebP(chunks []byte) []byte {
	file := func(chunks ...[]byte) []byte { return riffChunk("RIFF", []byte("WEBP"), slices.Concat(chunks...)) }
	var alpha []byte
	for kind, body := range riffChunks(chunks) {
		switch {
		case kind == "ALPH":
			alpha = riffChunk(kind, body)
		case kind == "VP8 " && alpha != nil && len(body) >= 10:
			// The extended header announces the alpha, and repeats the frame's size.
			header := []byte{webpAlphaFlag, 0, 0, 0}
			for _, at := range []int{6, 8} {
				last := littleEndian(body[at:at+2])&0x3fff - 1
				header = append(header, byte(last), byte(last>>8), byte(last>>16))
			}
			return file(riffChunk("VP8X", header), alpha, riffChunk(kind, body))
		case kind == "VP8 ", kind == "VP8L":
			return file(riffChunk(kind, body))
		}
	}
	return file()
}

// openWebP reads the first frame.
func openWebP(data []byte) (*picture, error) {
	a := splitWebP(data)
	if a.layers == nil {
		return nil, io.ErrUnexpectedEOF
	}
	file, origin := a.layers[0].file(), a.layers[0].area.Min
	config, err := webp.DecodeConfig(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	size := image.Pt(config.Width, config.Height)
	p := &picture{header: a.header, size: cmp.Or(a.size, size), scratch: 5 * int64(size.X) * int64(size.Y)}
	if size.X > p.size.X || size.Y > p.size.Y { // so that the limit on pixels covers the frame
		return nil, errors.New("its frame is larger than its header says")
	}
	p.start = func(context.Context) (rowReader, error) {
		decoded, err := webp.Decode(bytes.NewReader(file))
		if err != nil {
			return nil, err
		}
		frame := image.Rectangle{origin, origin.Add(size)}
		p.alpha = frameAlpha(alphaOf(decoded), frame, p.size)
		return frameRows(webpConverter(decoded), frame, p.size)
	}
	return p, nil
}

func webpConverter(decoded image.Image) rowConverter {
	switch m := decoded.(type) {
	case *image.YCbCr:
		return studioRange(m)
	case *image.NYCbCrA:
		return studioRange(&m.YCbCr)
	}
	return converter(decoded)
}

// studioRange converts VP8's 4:2:0 samples, whose black is 16 and white 235, with
// libwebp's smooth chroma and fixed-point BT.601. Go's own conversion is JPEG's,
// and would wash the picture out.
func studioRange(m *image.YCbCr) rowConverter {
	// neighbours returns the nearest chroma sample to luma sample i of n, and the next nearest.
	neighbours := func(i, n int) (near, far int) { return i / 2, min(max(i/2+2*(i%2)-1, 0), (n-1)/2) }
	clip := func(v int) uint8 { return uint8(min(max(v>>6, 0), 255)) }
	return func(dst []uint8, y int) {
		nearRow, farRow := neighbours(y, m.Rect.Dy())
		nearRow, farRow = nearRow*m.CStride, farRow*m.CStride
		for x, luma := range m.Y[y*m.YStride:][:len(dst)/3] {
			near, far := neighbours(x, len(dst)/3)
			smooth := func(c []uint8) int {
				return (9*int(c[nearRow+near]) + 3*int(c[nearRow+far]) + 3*int(c[farRow+near]) + int(c[farRow+far]) + 8) >> 4
			}
			l, u, v := int(luma)*19077>>8, smooth(m.Cb), smooth(m.Cr)
			dst[3*x] = clip(l + v*26149>>8 - 14234)
			dst[3*x+1] = clip(l - u*6419>>8 - v*13320>>8 + 8708)
			dst[3*x+2] = clip(l + u*33050>>8 - 17685)
		}
	}
}
