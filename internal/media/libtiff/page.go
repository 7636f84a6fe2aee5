package libtiff

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"image"

	"ortrun/internal/base/hint"
)

// Tags, and the values of some.
const (
	tagWidth        = 256
	tagHeight       = 257
	tagBits         = 258
	tagCompression  = 259
	tagPhotometric  = 262
	tagSamples      = 277
	tagRowsPerStrip = 278
	tagPlanar       = 284
	tagTileWidth    = 322
	tagTileHeight   = 323
	tagSampleFormat = 339

	compressionJPEG = 7
	separatePlanes  = 2
	signedSamples   = 2
	floatSamples    = 3
	associatedAlpha = 1
	separateAlpha   = 2

	whiteIsZero      = 0
	blackIsZero      = 1
	photometricRGB   = 2
	photometricYCbCr = 6
)

// maxBlock is the most bytes in a decoded strip or tile.
const maxBlock = 2 << 30

// A Page is one picture of a [File].
type Page struct {
	Size   image.Point
	Bands  int
	Bits   int  // in a stored sample
	Colour bool // the first three bands are red, green and blue
	// AlphaBand is the band that the file marks as opacity, or 0. With Premultiplied, the
	// colours have been multiplied by it.
	AlphaBand     int
	Premultiplied bool

	file    *File
	index   int
	samples int // for each pixel, as stored
	// direct says that the samples are the bands. Any other page, such as one with a
	// palette or in CMYK, is converted by libtiff.
	direct               bool
	ycbcr, planar, tiled bool
	block                image.Point // the size of a strip or tile
}

// Page reads the header of a page, counted from 0.
func (f *File) Page(index int) (*Page, error) {
	if err := f.selectPage(index); err != nil {
		return nil, err
	}
	if format := f.short(tagSampleFormat); format == signedSamples || format == floatSamples {
		return nil, hint.With(errors.New("its samples are signed or floating-point numbers, which have no fixed range from black to white"),
			"scale it to 8 bits first, as with 'gdal_translate -ot Byte -scale IN.tif OUT.tif'")
	}
	p := &Page{
		Size: image.Pt(f.long(tagWidth), f.long(tagHeight)), Bits: f.short(tagBits),
		file: f, index: index, samples: f.short(tagSamples), planar: f.short(tagPlanar) == separatePlanes,
		block: image.Pt(f.long(tagTileWidth), f.long(tagTileHeight)),
	}
	p.tiled = p.block.X > 0
	if !p.tiled {
		p.block = image.Pt(p.Size.X, min(f.long(tagRowsPerStrip), p.Size.Y))
	}
	photometric := f.short(tagPhotometric)
	p.Colour = photometric != whiteIsZero && photometric != blackIsZero
	p.ycbcr = photometric == photometricYCbCr && f.short(tagCompression) == compressionJPEG && !p.planar
	plain := photometric == blackIsZero || (photometric == photometricRGB || p.ycbcr) && p.samples >= 3
	p.direct = plain && (p.Bits == 8 || p.Bits == 16)
	switch {
	case p.direct:
		p.Bands = p.samples
	case p.Colour:
		p.Bands = 3
	default:
		p.Bands = 1
	}
	if p.direct {
		p.findAlpha(f.extraSamples())
	}
	if p.samples < 1 || p.block.X < 1 || p.block.Y < 1 || p.block.X > maxBlock/p.block.Y/p.pixelBytes() {
		return nil, fmt.Errorf("its strips or tiles are %dx%d, which is empty or above the limit of %d MiB", p.block.X, p.block.Y, maxBlock>>20)
	}
	return p, nil
}

func (p *Page) findAlpha(extra []uint16) {
	for i, meaning := range extra {
		if meaning == associatedAlpha || meaning == separateAlpha {
			p.AlphaBand = max(p.samples-len(extra)+i, 0)
			p.Premultiplied = meaning == associatedAlpha
			return
		}
	}
}

// pixelBytes is the distance between pixels in a strip or tile.
func (p *Page) pixelBytes() int {
	sampleBytes := max((p.Bits+7)/8, 1)
	if p.planar {
		return sampleBytes
	}
	return sampleBytes * p.samples
}

// Scratch returns the bytes that [Page.Decode] needs beside its result.
func (p *Page) Scratch() int64 {
	bytes := int64(p.block.X) * int64(p.block.Y) * int64(p.pixelBytes())
	if !p.direct {
		bytes += 4 * int64(p.Size.X) * int64(p.Size.Y)
	}
	return bytes
}

// Decode returns the page's first bands, as they are stored and not turned upright.
// A 16-bit sample keeps its high byte.
func (p *Page) Decode(ctx context.Context, count int) ([]*image.Gray, error) {
	if err := p.file.selectPage(p.index); err != nil {
		return nil, err
	}
	bands := make([]*image.Gray, count)
	for i := range bands {
		bands[i] = image.NewGray(image.Rectangle{Max: p.Size})
	}
	if !p.direct {
		return bands, p.convert(bands)
	}
	if p.ycbcr {
		if err := p.file.decodeJPEGToRGB(); err != nil {
			return nil, err
		}
	}
	buffer := make([]byte, p.block.X*p.block.Y*p.pixelBytes())
	if !p.planar {
		return bands, p.readPlane(ctx, 0, bands, buffer)
	}
	for plane := range bands {
		if err := p.readPlane(ctx, plane, bands[plane:plane+1], buffer); err != nil {
			return nil, err
		}
	}
	return bands, nil
}

// readPlane decodes each strip or tile of a plane into buffer, and deals its samples out to bands.
func (p *Page) readPlane(ctx context.Context, plane int, bands []*image.Gray, buffer []byte) error {
	for y := 0; y < p.Size.Y; y += p.block.Y {
		for x := 0; x < p.Size.X; x += p.block.X {
			if err := ctx.Err(); err != nil {
				return err
			}
			corner := image.Pt(x, y)
			area := image.Rectangle{corner, corner.Add(p.block)}.Intersect(bands[0].Rect)
			block := buffer
			if !p.tiled { // the last strip is shorter, while a tile at the edge is padded
				block = buffer[:area.Dy()*p.block.X*p.pixelBytes()]
			}
			if err := p.file.readBlock(block, p.tiled, x, y, plane); err != nil {
				return err
			}
			for i, band := range bands {
				p.copySamples(band, area, block[i*p.Bits/8:])
			}
		}
	}
	return nil
}

// copySamples fills an area of band from a block that starts with the band's first sample.
func (p *Page) copySamples(band *image.Gray, area image.Rectangle, block []byte) {
	step := p.pixelBytes()
	for y := range area.Dy() {
		from := block[y*p.block.X*step:]
		to := band.Pix[band.PixOffset(area.Min.X, area.Min.Y+y):][:area.Dx()]
		for x := range to {
			if p.Bits == 8 {
				to[x] = from[x*step]
			} else {
				to[x] = uint8(binary.NativeEndian.Uint16(from[x*step:]) >> 8)
			}
		}
	}
}

func (p *Page) convert(bands []*image.Gray) error {
	pixels := make([]uint32, p.Size.X*p.Size.Y)
	if err := p.file.readRGBA(pixels, p.Size.X, p.Size.Y); err != nil {
		return err
	}
	for c, band := range bands {
		for i, pixel := range pixels {
			band.Pix[i] = uint8(pixel >> (8 * c))
		}
	}
	return nil
}
