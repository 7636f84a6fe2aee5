package imageio

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"slices"

	"golang.org/x/image/tiff"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
	"ortrun/internal/media/libtiff"
)

// Go's own decoder reads the common kinds of TIFF, so that those need nothing to be
// installed. libtiff reads the rest, and all files whose bands are wanted.

const (
	tagSubfileType = 254
	tagCompression = 259
	tagSamples     = 277
	tagPlanar      = 284
	tagSubfiles    = 330
	tagDNGVersion  = 50706

	subfileReduced = 1 // a thumbnail, or a level of a pyramid
	subfileMask    = 4
)

// goCompressions are none, the two of fax, LZW, the two codes of Deflate, and PackBits.
var goCompressions = []uint64{0, 1, 3, 4, 5, 8, 32946, 32773}

var errBands = errors.New("the model takes")

// wrongBands is the error for a file that does not have the bands that are wanted.
func wrongBands(wanted int, found string) error {
	return hint.With(fmt.Errorf("%w %d bands, but %s", errBands, wanted, found),
		"give it TIFF files that have one grey page for each band, or one page with all the bands")
}

// tiffPage is a page that is neither a thumbnail nor a mask.
type tiffPage struct {
	index  int    // among all the file's directories
	offset uint64 // of its directory
}

func isPage(d tiffDirectory) bool { return d.tag(tagSubfileType)&(subfileReduced|subfileMask) == 0 }

// isRaw recognises a camera's raw file, in which a TIFF decoder finds only a preview.
func isRaw(first tiffDirectory) bool {
	isCR2 := string(first.read(8, 4)) == "CR\x02\x00"
	isPreview := first.tag(tagSubfileType)&subfileReduced != 0 && first.tag(tagSubfiles) != 0
	return isCR2 || isPreview || first.tag(tagDNGVersion) != 0
}

// hasSeveralPages also counts a second page that is cut off.
func hasSeveralPages(file io.ReaderAt) bool {
	pages := 0
	for directory, err := range tiffDirectories(file) {
		if err != nil || isPage(directory) {
			pages++
		}
		if pages > 1 || err == nil && isRaw(directory) {
			break
		}
	}
	return pages > 1
}

// tiffPages returns at least one page or an error. With both, the later pages are lost.
func tiffPages(data []byte) (pages []tiffPage, _ error) {
	index := 0
	var first tiffPage
	for directory, err := range tiffDirectories(bytes.NewReader(data)) {
		if err != nil {
			return pages, err
		}
		if index == 0 && isRaw(directory) {
			return nil, hint.With(errors.New("it is a camera's raw file, such as a DNG, which ortrun cannot decode"), rawHint)
		}
		if index == 0 {
			first = tiffPage{index, directory.offset}
		}
		if isPage(directory) {
			pages = append(pages, tiffPage{index, directory.offset})
		}
		index++
	}
	if pages == nil {
		pages = []tiffPage{first}
	}
	return pages, nil
}

// tags reads the page's directory again, which saves holding those of all pages.
func (p tiffPage) tags(data []byte) tiffDirectory {
	first, _ := firstDirectory(bytes.NewReader(data))
	directory, _ := first.at(p.offset)
	return directory
}

func openTIFF(data []byte) (*picture, error) {
	pages, err := tiffPages(data)
	if pages == nil {
		return nil, err
	}
	return openTIFFPage(data, pages[0])
}

func openTIFFPage(data []byte, page tiffPage) (p *picture, err error) {
	tags := page.tags(data)
	if decoder, ok := goTIFFDecoder(data, tags); ok {
		p, err = decoder.open(data)
	} else {
		p, err = withLibtiff(data, func(file *libtiff.File) (*picture, error) { return openPage(file, page) })
	}
	if err == nil {
		p.readTags(tags)
	}
	return p, err
}

// goTIFFDecoder returns Go's decoder if that reads the page. It would misread separate planes.
func goTIFFDecoder(data []byte, page tiffDirectory) (_ goDecoder, ok bool) {
	planar := page.tag(tagPlanar) == 2 && page.tag(tagSamples) > 1
	if page.word != 4 || planar || !slices.Contains(goCompressions, page.tag(tagCompression)) {
		return goDecoder{}, false
	}
	// The decoder reads only the first page, so it is shown a file that starts with this one.
	file := withHeader{Reader: bytes.NewReader(data), header: slices.Clone(data[:8])}
	page.order.PutUint32(file.header[4:], uint32(page.offset))
	config, err := tiff.DecodeConfig(file)
	return goDecoder{
		config: func(io.Reader) (image.Config, error) { return config, nil },
		decode: func(io.Reader) (image.Image, error) { return tiff.Decode(file) },
	}, err == nil
}

// withHeader is a file whose first bytes are replaced, for a decoder that uses ReadAt.
type withHeader struct {
	*bytes.Reader
	header []byte
}

func (f withHeader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.Reader.ReadAt(p, offset)
	if offset >= 0 && offset < int64(len(f.header)) {
		copy(p[:n], f.header[offset:])
	}
	return n, err
}

// withLibtiff keeps the file open for as long as the picture is.
func withLibtiff(data []byte, open func(*libtiff.File) (*picture, error)) (*picture, error) {
	file, err := libtiff.Open(data)
	if err != nil {
		return nil, err
	}
	p, err := open(file)
	if err != nil {
		file.Close()
		return nil, err
	}
	p.close = file.Close
	return p, nil
}

// openPage reads a page's colours and its alpha, and leaves out any further band, such as infrared.
func openPage(file *libtiff.File, at tiffPage) (*picture, error) {
	page, err := file.Page(at.index)
	if err != nil {
		return nil, err
	}
	count := 1
	if page.Colour {
		count = 3
	}
	decoded := max(count, page.AlphaBand+1)
	p := pictureOfPage(page, decoded)
	p.premultiplied = page.Premultiplied
	if !page.Colour && page.Bands > 2 {
		p.warning = UnnamedBands
	}
	p.start = func(ctx context.Context) (rowReader, error) {
		bands, err := page.Decode(ctx, decoded)
		if err != nil {
			return nil, err
		}
		if page.AlphaBand > 0 {
			p.alpha = bands[page.AlphaBand]
		}
		return interleave(bands[0], bands[count/2], bands[count-1]), nil
	}
	return p, nil
}

func pictureOfPage(page *libtiff.Page, bands int) *picture {
	return &picture{
		size: page.Size, deep: page.Bits == 16,
		scratch: page.Scratch() + int64(bands)*int64(page.Size.X)*int64(page.Size.Y),
	}
}

// openBands reads count bands as Ultralytics does. They are the samples of the first
// page or, if that is grey, the pages that have its size.
func openBands(data []byte, count int) (*picture, error) {
	pages, err := tiffPages(data)
	if err != nil {
		return nil, err
	}
	return withLibtiff(data, func(file *libtiff.File) (*picture, error) {
		stack, err := stackOfBands(file, pages)
		if err != nil {
			return nil, err
		}
		if found := len(stack) * stack[0].Bands; found != count {
			return nil, wrongBands(count, "this TIFF has "+text.Count(found, "band"))
		}
		p := pictureOfPage(stack[0], count)
		p.readTags(pages[0].tags(data))
		p.bandCount = count
		p.start = func(ctx context.Context) (rowReader, error) {
			for _, page := range stack {
				bands, err := page.Decode(ctx, page.Bands)
				if err != nil {
					return nil, err
				}
				p.bands = append(p.bands, bands...)
			}
			if stack[0].Colour { // OpenCV puts blue first, and Ultralytics reorders only three bands
				p.bands[0], p.bands[2] = p.bands[2], p.bands[0]
			}
			if count < 3 {
				return interleave(p.bands[0], p.bands[0], p.bands[0]), nil
			}
			return interleave(p.bands[2], p.bands[1], p.bands[0]), nil
		}
		return p, nil
	})
}

// stackOfBands returns one page of several bands, or pages of one band each.
func stackOfBands(file *libtiff.File, pages []tiffPage) (stack []*libtiff.Page, err error) {
	for _, at := range pages {
		page, err := file.Page(at.index)
		switch {
		case err != nil:
			return nil, err
		case stack == nil && page.Bands > 1:
			return []*libtiff.Page{page}, nil
		case stack == nil || page.Bands == 1 && page.Size == stack[0].Size:
			stack = append(stack, page)
		}
	}
	return stack, nil
}

func interleave(red, green, blue *image.Gray) rowReader {
	return func(dst *Image, top int) error {
		for y := range dst.Height {
			row, start := dst.Row(y), (top+y)*red.Stride
			for x := range dst.Width {
				row[3*x], row[3*x+1], row[3*x+2] = red.Pix[start+x], green.Pix[start+x], blue.Pix[start+x]
			}
		}
		return nil
	}
}
