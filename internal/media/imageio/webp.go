package imageio

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"image"
	"io"

	"golang.org/x/image/vp8"
	"golang.org/x/image/vp8l"
)

// openWebP reads the container itself, since x/image/webp knows neither
// animations nor EXIF, and spends time on alpha.
func openWebP(data []byte) (*picture, error) {
	const riffHeaderLen, chunkHeaderLen, frameHeaderLen = 12, 8, 16
	uint24 := func(b []byte) int { return int(b[0]) | int(b[1])<<8 | int(b[2])<<16 }

	var (
		p      picture
		origin image.Point // of the first frame
		codec  string
		frame  []byte
	)
	for rest := data[riffHeaderLen:]; len(rest) >= chunkHeaderLen; {
		kind, size := string(rest[:4]), int64(binary.LittleEndian.Uint32(rest[4:]))
		rest = rest[chunkHeaderLen:]
		if size > int64(len(rest)) {
			break
		}
		body, skip := rest[:size], min(size+size&1, int64(len(rest)))
		switch {
		case kind == "EXIF":
			p.turn = exifOrientation(body)
		case frame != nil: // later frames are of no use
		case kind == "VP8X" && size >= 10:
			p.size = image.Pt(uint24(body[4:])+1, uint24(body[7:])+1)
		case kind == "ANMF" && size >= frameHeaderLen:
			origin, skip = image.Pt(2*uint24(body), 2*uint24(body[3:])), frameHeaderLen // chunks follow within
		case kind == "VP8 ", kind == "VP8L":
			codec, frame = kind, body
		}
		rest = rest[skip:]
	}
	if frame == nil {
		return nil, io.ErrUnexpectedEOF
	}
	size, decode, err := openWebPFrame(codec, frame)
	if err != nil {
		return nil, err
	}
	if p.size == (image.Point{}) {
		p.size = size
	}
	if size.X > p.size.X || size.Y > p.size.Y { // so that the limit on pixels covers the frame
		return nil, errors.New("its frame is larger than its header says")
	}
	p.scratch = 4 * int64(size.X) * int64(size.Y)
	p.start = func(context.Context) (rowReader, error) {
		convert, err := decode()
		if err != nil {
			return nil, err
		}
		return frameRows(convert, image.Rectangle{origin, origin.Add(size)}, p.size)
	}
	return &p, nil
}

func openWebPFrame(codec string, frame []byte) (size image.Point, decode func() (rowConverter, error), err error) {
	if codec == "VP8L" {
		config, err := vp8l.DecodeConfig(bytes.NewReader(frame))
		return image.Pt(config.Width, config.Height), func() (rowConverter, error) {
			decoded, err := vp8l.Decode(bytes.NewReader(frame))
			if err != nil {
				return nil, err
			}
			return converter(decoded), nil
		}, err
	}
	lossy := vp8.NewDecoder()
	lossy.Init(bytes.NewReader(frame), len(frame))
	header, err := lossy.DecodeFrameHeader()
	return image.Pt(header.Width, header.Height), func() (rowConverter, error) {
		decoded, err := lossy.DecodeFrame()
		return studioRange(decoded), err
	}, err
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
