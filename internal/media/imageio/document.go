package imageio

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"ortrun/internal/media/poppler"
)

// IsDocumentName reports whether a file in a folder is to be taken for a PDF.
func IsDocumentName(path string) bool { return strings.EqualFold(filepath.Ext(path), ".pdf") }

// A Document is a PDF or TIFF file. Several Decoders may read its pages at once.
type Document struct {
	Pages int
	// Damage, if not nil, says why the pages after those cannot be read.
	Damage error

	format format
	open   func(page int) (*picture, error)
}

// Document finds the pages of a file that is [Paged]. Errors do not repeat the path.
func (f File) Document(ctx context.Context) (*Document, error) {
	doc := new(Document)
	if err := f.with(func(format format, _ io.ReaderAt) { doc.format = format }); err != nil {
		return nil, err
	}
	if doc.format.name == "PDF" {
		if err := doc.openPDF(ctx, f); err != nil {
			return nil, err
		}
		return doc, nil
	}
	data, err := f.read()
	if err != nil {
		return nil, err
	}
	pages, err := tiffPages(data)
	if err != nil {
		doc.Damage = doc.format.explain(ctx, err)
	}
	doc.Pages = len(pages)
	doc.open = func(page int) (*picture, error) { return openTIFFPage(data, pages[page-1]) }
	return doc, nil
}

func (doc *Document) openPDF(ctx context.Context, f File) error {
	pdf, err := poppler.Open(ctx, f.Path, f.Data)
	if err != nil {
		return err
	}
	doc.Pages = pdf.Pages()
	doc.open = func(page int) (*picture, error) {
		p := &picture{size: pdf.Size(page)}
		p.scratch = 7 * int64(p.size.X) * int64(p.size.Y) // poppler's copy, and ours
		p.start = func(ctx context.Context) (rowReader, error) {
			pix, complaint, err := pdf.Render(ctx, page)
			if complaint != "" {
				p.warning = Warning("may be drawn incompletely, as poppler says: " + complaint)
			}
			return rowsOf(&Image{Pix: pix, Stride: 3 * p.size.X, Width: p.size.X, Height: p.size.Y}), err
		}
		return p, nil
	}
	return nil
}

// ReadPage is [Decoder.ReadFile] for a page of a document, counted from 1.
func (d *Decoder) ReadPage(ctx context.Context, doc *Document, page int) (*Image, error) {
	d.Release()
	if page < 1 || page > doc.Pages {
		return nil, fmt.Errorf("it has no page %d", page)
	}
	if d.Bands > 1 {
		return nil, wrongBands(d.Bands, "this is a "+doc.format.name+" file")
	}
	return d.decodeWith(ctx, doc.format, nil, func() (*picture, error) { return doc.open(page) }, func() {})
}
