// Package libtiff decodes the pages of a TIFF file with the system's libtiff.
//
// The library is loaded when the first file needs it, so ortrun builds and runs
// without it.
package libtiff

// #cgo linux LDFLAGS: -ldl
// #include <stdlib.h>
// #include "libtiff.h"
import "C"

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"ortrun/internal/base/hint"
)

// ErrMissing is in the chain of [Open]'s error where libtiff is not installed.
var ErrMissing = errors.New("libtiff, which is not installed")

var namesBySystem = map[string][]string{
	"linux":   {"libtiff.so.6", "libtiff.so.5"},
	"darwin":  {"/opt/homebrew/lib/libtiff.6.dylib", "/usr/local/lib/libtiff.6.dylib", "/opt/local/lib/libtiff.6.dylib"},
	"windows": {"tiff.dll", "libtiff-6.dll"},
}

// Library returns the name under which libtiff was loaded, or "" if it is not installed.
var Library = sync.OnceValue(func() string {
	for _, name := range namesBySystem[runtime.GOOS] {
		cName := C.CString(name)
		loaded := C.tiff_load(cName) != 0
		C.free(unsafe.Pointer(cName))
		if loaded {
			return name
		}
	}
	return ""
})

// A File is an open TIFF file. It serves one goroutine.
type File struct {
	c      *C.tiff_file
	pinner runtime.Pinner
}

// Open reads the header of data, which must not be empty, nor change until [File.Close].
func Open(data []byte) (*File, error) {
	if Library() == "" {
		return nil, hint.With(fmt.Errorf("it needs %w", ErrMissing),
			"install it with 'apt install libtiff6' or 'brew install libtiff', or convert the file with 'magick IN OUT.png'")
	}
	f := &File{c: (*C.tiff_file)(C.calloc(1, C.sizeof_tiff_file))}
	f.pinner.Pin(&data[0])
	f.c.data = (*C.uint8_t)(&data[0])
	f.c.size = C.uint64_t(len(data))
	if C.tiff_open(f.c) == 0 {
		defer f.Close()
		return nil, f.failure()
	}
	return f, nil
}

// Close frees the file.
func (f *File) Close() {
	C.tiff_close(f.c)
	C.free(unsafe.Pointer(f.c))
	f.pinner.Unpin()
}

// failure returns the first error that libtiff reported.
func (f *File) failure() error {
	message := strings.TrimLeft(C.GoString(&f.c.error[0]), ": ") // after the file's name, which is empty
	for _, words := range []string{"Read error", "Can not read TIFF directory", "Premature end"} {
		if strings.Contains(message, words) {
			return io.ErrUnexpectedEOF
		}
	}
	if message == "" {
		message = "the file is damaged"
	}
	return fmt.Errorf("libtiff: %s", message)
}

// selectPage makes a page, counted from 0, the one that the other methods read.
func (f *File) selectPage(index int) error {
	f.c.error[0] = 0
	if C.tiff_select(f.c, C.uint32_t(index)) == 0 {
		return f.failure()
	}
	f.c.error[0] = 0 // it may have complained of tags that do not matter
	return nil
}

func (f *File) short(tag int) int { return int(C.tiff_short(f.c, C.uint32_t(tag))) }
func (f *File) long(tag int) int  { return int(C.tiff_long(f.c, C.uint32_t(tag))) }

// extraSamples returns the meaning of each sample that follows the colours.
func (f *File) extraSamples() []uint16 {
	var meanings *C.uint16_t
	count := C.tiff_extra_samples(f.c, &meanings) //nolint:gocritic // about cgo's own check of the pointer
	return slices.Clone(unsafe.Slice((*uint16)(meanings), count))
}

func (f *File) decodeJPEGToRGB() error { return f.check(C.tiff_decode_jpeg_to_rgb(f.c) != 0) }

// readBlock decodes the strip or tile that starts at (x, y), which must fill block.
func (f *File) readBlock(block []byte, tiled bool, x, y, plane int) error {
	var isTiled C.int
	if tiled {
		isTiled = 1
	}
	n := C.tiff_read_block(f.c, isTiled, C.uint32_t(x), C.uint32_t(y), C.uint16_t(plane), unsafe.Pointer(&block[0]), C.int64_t(len(block)))
	return f.check(int(n) == len(block))
}

// readRGBA decodes a whole page into one word for each pixel, with red in its lowest byte.
func (f *File) readRGBA(pixels []uint32, width, height int) error {
	return f.check(C.tiff_read_rgba(f.c, C.uint32_t(width), C.uint32_t(height), unsafe.Pointer(&pixels[0])) != 0)
}

// check also fails a call that went on after an error.
func (f *File) check(succeeded bool) error {
	if !succeeded || f.c.error[0] != 0 {
		return f.failure()
	}
	return nil
}
