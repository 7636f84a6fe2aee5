package imageio

import (
	"bytes"
	"context"
	"io"
	"os"
)

// A File is a regular file, or the content of one that cannot be read twice.
type File struct {
	Path string
	Data []byte // if not nil, Path is not used
}

// Load reads a stream, such as stdin. The first bytes alone refuse what is no image,
// however long it goes on.
func Load(r io.Reader) (File, error) {
	start, err := io.ReadAll(io.LimitReader(r, sniffLen))
	if err != nil {
		return File{}, unreadable(err)
	}
	if _, err := sniff(start); err != nil {
		return File{}, err
	}
	data, err := io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(start), r), MaxFileSize+1))
	if err != nil {
		return File{}, unreadable(err)
	}
	if len(data) > MaxFileSize {
		return File{}, errTooLong
	}
	return File{Data: data}, nil
}

// Content is what a file holds.
type Content int

// The kinds of Content.
const (
	Single   Content = iota // one picture, or nothing that this package can read
	Animated                // for [File.Animation]
	Paged                   // for [File.Document]: any PDF, or a TIFF with several pages
)

// Content tells what the file holds, and reads as little of it as that takes.
func (f File) Content() Content {
	content := Single
	_ = f.with(func(format format, file io.ReaderAt) { // the error comes again when it is decoded
		switch {
		case format.hasMore == nil || !format.hasMore(file):
		case format.animate != nil:
			content = Animated
		default:
			content = Paged
		}
	})
	return content
}

// LacksParts says that a file's frames or pages end before they should. It decodes none of them.
func (f File) LacksParts() bool {
	if f.Content() == Single {
		return false
	}
	data, _ := f.read() // an error comes again when it is decoded
	switch format, _ := sniff(data); format.name {
	case "AVIF", "PDF", "": // if these are cut off, not even the first part is read
		return false
	case "TIFF":
		_, err := tiffPages(data)
		return err != nil
	default:
		a, err := format.animate(context.Background(), data, 0)
		return err != nil || a.damage != nil
	}
}

// with opens the file, and calls use if its format is known.
func (f File) with(use func(format, io.ReaderAt)) error {
	var file io.ReaderAt = bytes.NewReader(f.Data)
	if f.Data == nil {
		opened, err := os.Open(f.Path)
		if err != nil {
			return unreadable(err)
		}
		defer opened.Close()
		file = opened
	}
	start := make([]byte, sniffLen)
	n, _ := file.ReadAt(start, 0)
	format, err := sniff(start[:n])
	if err == nil {
		use(format, file)
	}
	return err
}

func (f File) read() ([]byte, error) {
	if f.Data != nil {
		return f.Data, nil
	}
	if info, err := os.Stat(f.Path); err == nil && info.Size() > MaxFileSize {
		return nil, errTooLong
	}
	data, err := os.ReadFile(f.Path)
	if err != nil {
		return nil, unreadable(err)
	}
	return data, nil
}
