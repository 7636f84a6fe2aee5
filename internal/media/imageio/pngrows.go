package imageio

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"image"
	"image/png"
	"io"

	"github.com/klauspost/compress/zlib"
)

// This file reads the PNGs that photos and screenshots usually are: 8-bit colour that is
// not interlaced. It is nearly twice as fast as image/png, and holds only two rows.

func openPNG(data []byte) (*picture, error) {
	p, err := goDecoder{png.DecodeConfig, png.Decode, pngHeader}.open(data)
	if err != nil {
		return nil, err
	}
	pixelLen, parts := plainPNG(data)
	if parts == nil {
		return p, nil
	}
	p.scratch = int64(p.size.X) * int64(p.size.Y) * int64(2*(pixelLen-3)) // the alpha, as stored and upright
	p.start = func(context.Context) (rowReader, error) {
		inflated, err := zlib.NewReader(io.MultiReader(parts...))
		if err != nil {
			return nil, err
		}
		return pngRows(p, inflated, pixelLen), nil
	}
	return p, nil
}

// plainPNG returns the bytes in a pixel and the compressed rows. The rows are nil for a PNG of
// another kind, and for one whose chunks are damaged, so that image/png says what is wrong.
func plainPNG(data []byte) (pixelLen int, parts []io.Reader) {
	const rgb, rgba = "\x08\x02\x00\x00\x00", "\x08\x06\x00\x00\x00" // the end of the header
	at := len(pngSignature)
	for kind, body := range pngChunks(data) {
		end := at + pngFrameLen + len(body)
		switch {
		case crc32.ChecksumIEEE(data[at+4:end-4]) != binary.BigEndian.Uint32(data[end-4:]), kind == "tRNS":
			return 0, nil
		case kind == "IHDR" && pixelLen == 0 && bytes.HasSuffix(body, []byte(rgb)):
			pixelLen = 3
		case kind == "IHDR" && pixelLen == 0 && bytes.HasSuffix(body, []byte(rgba)):
			pixelLen = 4
		case kind == "IHDR", pixelLen == 0:
			return 0, nil
		case kind == "IDAT":
			parts = append(parts, bytes.NewReader(body))
		case kind == "IEND":
			return pixelLen, parts
		}
		at = end
	}
	return 0, nil
}

// pngRows reads the rows in turn. It gives p an alpha unless every pixel is opaque.
func pngRows(p *picture, inflated io.Reader, pixelLen int) rowReader {
	row := make([]uint8, 1+pixelLen*p.size.X) // it starts with the number of its filter
	above := make([]uint8, len(row))
	if pixelLen == 4 {
		p.alpha = image.NewGray(image.Rectangle{Max: p.size})
	}
	return func(dst *Image, top int) error {
		for y := range dst.Height {
			if _, err := io.ReadFull(inflated, row); err != nil {
				return err
			}
			if err := unfilter(row[0], row[1:], above[1:], pixelLen); err != nil {
				return err
			}
			if pixelLen == 4 {
				splitAlpha(dst.Row(y), p.alpha.Pix[(top+y)*p.alpha.Stride:][:p.size.X], row[1:])
			} else {
				copy(dst.Row(y), row[1:])
			}
			row, above = above, row
		}
		if top+dst.Height < p.size.Y {
			return nil
		}
		if p.alpha != nil && bytes.Count(p.alpha.Pix, []byte{255}) == len(p.alpha.Pix) {
			p.alpha = nil
		}
		return expectEnd(inflated)
	}
}

// expectEnd reads on, which makes zlib compare its checksum.
func expectEnd(inflated io.Reader) error {
	n, err := io.Copy(io.Discard, io.LimitReader(inflated, 1))
	if n > 0 {
		return errors.New("it has more pixels than its header says")
	}
	return err
}

func splitAlpha(colours, alpha, row []uint8) {
	for x := range alpha {
		pixel := (*[4]uint8)(row[4*x:])
		*(*[3]uint8)(colours[3*x:]) = [3]uint8(pixel[:3])
		alpha[x] = pixel[3]
	}
}

// unfilter adds to each byte what its row's filter predicted from the pixels to the left and above.
func unfilter(filter uint8, row, above []uint8, pixelLen int) error {
	const none, sub, up, average, paeth = 0, 1, 2, 3, 4
	above = above[:len(row)]
	switch filter {
	case none:
	case sub:
		for i, left := range row[:len(row)-pixelLen] {
			row[i+pixelLen] += left
		}
	case up:
		for i, v := range above {
			row[i] += v
		}
	case average:
		for i := range pixelLen {
			row[i] += above[i] / 2
		}
		for i := pixelLen; i < len(row); i++ {
			row[i] += uint8((int(row[i-pixelLen]) + int(above[i])) / 2)
		}
	case paeth:
		for i := range pixelLen {
			row[i] += above[i]
		}
		for i := pixelLen; i < len(row); i++ {
			row[i] += predictPaeth(int(row[i-pixelLen]), int(above[i]), int(above[i-pixelLen]))
		}
	default:
		return fmt.Errorf("a row has the unknown filter %d", filter)
	}
	return nil
}

// predictPaeth returns the neighbour that is nearest to left+above-corner, with ties going to the first.
// It compiles to no branches, which a photo's noise would make the processor mispredict.
func predictPaeth(left, above, corner int) uint8 {
	low, high := min(left, above), max(left, above)
	threshold := 3*corner - left - above
	nearest := corner
	if high <= threshold {
		nearest = low
	}
	if threshold <= low {
		nearest = high
	}
	return uint8(nearest)
}
