package imageio

import (
	"bufio"
	"encoding/binary"
	"image"
	"image/png"
	"io"

	"github.com/klauspost/compress/zlib"
)

// EncodePNG writes any picture, such as a grey one, as a PNG. For the layouts that ortrun makes, it uses
// one filter for every row. That is three times as fast as image/png, which tries all five.
func EncodePNG(w io.Writer, img image.Image) error {
	const grey, rgb, rgba = 0, 2, 6
	size := img.Bounds().Size()
	switch m := img.(type) {
	case *Image:
		if !m.IsOpaque() {
			return EncodePNG(w, m.NRGBA())
		}
		return writePNG(w, size, 8, rgb, m.Pix, m.Stride, 3)
	case *image.NRGBA:
		return writePNG(w, size, 8, rgba, m.Pix, m.Stride, 4)
	case *image.Gray:
		return writePNG(w, size, 8, grey, m.Pix, m.Stride, 1)
	case *image.Gray16:
		return writePNG(w, size, 16, grey, m.Pix, m.Stride, 2)
	}
	return png.Encode(w, img)
}

func writePNG(w io.Writer, size image.Point, bits, colourType uint8, pix []uint8, stride, pixelLen int) error {
	const filterUp, chunkLen = 2, 1 << 16
	header := binary.BigEndian.AppendUint32(nil, uint32(size.X))
	header = binary.BigEndian.AppendUint32(header, uint32(size.Y))
	header = append(header, bits, colourType, 0, 0, 0)
	if _, err := w.Write(append([]byte(pngSignature), pngChunk("IHDR", header)...)); err != nil {
		return err
	}
	chunks := bufio.NewWriterSize(pixelChunks{w}, chunkLen)
	deflated, err := zlib.NewWriterLevel(chunks, zlib.BestSpeed)
	if err != nil {
		return err
	}
	above := make([]uint8, size.X*pixelLen)
	filtered := make([]uint8, 1+len(above))
	filtered[0] = filterUp
	for y := range size.Y {
		row := pix[y*stride:][:len(above)]
		for i, v := range row {
			filtered[1+i] = v - above[i]
		}
		if _, err := deflated.Write(filtered); err != nil {
			return err
		}
		above = row
	}
	if err := deflated.Close(); err != nil {
		return err
	}
	if err := chunks.Flush(); err != nil {
		return err
	}
	_, err = w.Write(pngChunk("IEND", nil))
	return err
}

// pixelChunks makes an IDAT chunk of each write.
type pixelChunks struct{ file io.Writer }

func (c pixelChunks) Write(body []byte) (int, error) {
	_, err := c.file.Write(pngChunk("IDAT", body))
	return len(body), err
}
