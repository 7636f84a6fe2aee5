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
	tagOrientation = 274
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
	tiffDirectory
	index int // among all the file's pages
}

// tiffPages returns at least one page. It refuses a camera's raw file, in which
// a TIFF decoder finds only a preview.
func tiffPages(data []byte) ([]tiffPage, error) {
	all := slices.Collect(tiffDirectories(data))
	if len(all) == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	first := all[0]
	isCR2 := head(data[:min(len(data), 16)]).has(8, "CR\x02\x00")
	if isCR2 || first.tag(tagDNGVersion) != 0 || first.tag(tagSubfileType)&subfileReduced != 0 && first.tag(tagSubfiles) != 0 {
		return nil, hint.With(errors.New("it is a camera's raw file, such as a DNG, which ortrun cannot decode"), rawHint)
	}
	var pages []tiffPage
	for index, directory := range all {
		if directory.tag(tagSubfileType)&(subfileReduced|subfileMask) == 0 {
			pages = append(pages, tiffPage{directory, index})
		}
	}
	if pages == nil {
		pages = []tiffPage{{first, 0}}
	}
	return pages, nil
}

func openTIFF(data []byte) (*picture, error) {
	pages, err := tiffPages(data)
	if err != nil {
		return nil, err
	}
	var p *picture
	if goReads(data, pages[0]) {
		p, err = goDecoder{tiff.DecodeConfig, tiff.Decode, exifOrientation}.open(data)
	} else {
		p, err = withLibtiff(data, func(file *libtiff.File) (*picture, error) { return openPage(file, pages[0]) })
	}
	if err == nil && len(pages) > 1 {
		p.warning = ManyPages
	}
	return p, err
}

// goReads says whether Go's decoder reads the page. It would misread separate planes.
func goReads(data []byte, page tiffPage) bool {
	planar := page.tag(tagPlanar) == 2 && page.tag(tagSamples) > 1
	if page.index > 0 || planar || !slices.Contains(goCompressions, page.tag(tagCompression)) {
		return false
	}
	_, err := tiff.DecodeConfig(bytes.NewReader(data))
	return err == nil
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

// openPage reads a page's colours, and leaves out any further band, such as alpha or infrared.
func openPage(file *libtiff.File, at tiffPage) (*picture, error) {
	page, err := file.Page(at.index)
	if err != nil {
		return nil, err
	}
	count := 1
	if page.Colour {
		count = 3
	}
	p := pictureOfPage(page, at, count)
	if !page.Colour && page.Bands > 2 {
		p.warning = UnnamedBands
	}
	p.start = func(ctx context.Context) (rowReader, error) {
		bands, err := page.Decode(ctx, count)
		if err != nil {
			return nil, err
		}
		return interleave(bands[0], bands[count/2], bands[count-1]), nil
	}
	return p, nil
}

func pictureOfPage(page *libtiff.Page, at tiffPage, bands int) *picture {
	return &picture{
		size: page.Size, turn: fromEXIF(at.tag(tagOrientation)), deep: page.Bits == 16,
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
		p := pictureOfPage(stack[0], pages[0], count)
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
