//go:build !nolibjpeg

package imageio

/*
#cgo !staticjpeg LDFLAGS: -ljpeg
#cgo staticjpeg,!darwin LDFLAGS: -l:libjpeg.a

// Homebrew's folders are on no default search path, and Apple's linker takes an archive only by its path.
#cgo darwin,arm64 CFLAGS: -I/opt/homebrew/opt/jpeg-turbo/include
#cgo darwin,amd64 CFLAGS: -I/usr/local/opt/jpeg-turbo/include
#cgo darwin,arm64,!staticjpeg LDFLAGS: -L/opt/homebrew/opt/jpeg-turbo/lib
#cgo darwin,amd64,!staticjpeg LDFLAGS: -L/usr/local/opt/jpeg-turbo/lib
#cgo darwin,arm64,staticjpeg LDFLAGS: /opt/homebrew/opt/jpeg-turbo/lib/libjpeg.a
#cgo darwin,amd64,staticjpeg LDFLAGS: /usr/local/opt/jpeg-turbo/lib/libjpeg.a

#include <stdlib.h>
#include "libjpeg.h"

#ifndef LIBJPEG_TURBO_VERSION_NUMBER
#define LIBJPEG_TURBO_VERSION_NUMBER 0
#endif
*/
import "C"

import (
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"runtime"
	"unsafe"
)

// JPEGDecoder names the JPEG decoder that this program was built with.
func JPEGDecoder() string {
	const v = C.LIBJPEG_TURBO_VERSION_NUMBER
	if v == 0 {
		return fmt.Sprintf("libjpeg %d", C.JPEG_LIB_VERSION)
	}
	return fmt.Sprintf("libjpeg-turbo %d.%d.%d", v/1_000_000, v/1000%1000, v%1000)
}

// openReader reads a JPEG's header. It keeps libjpeg's defaults, the accurate integer
// transform and smooth chroma, because OpenCV and Pillow do.
func openReader(data []byte) (r *C.jpeg_reader, free func(), err error) {
	data = withoutZeroTail(data)
	var pinner runtime.Pinner
	pinner.Pin(&data[0])
	r = (*C.jpeg_reader)(C.calloc(1, C.sizeof_jpeg_reader))
	free = func() {
		C.reader_close(r)
		C.free(unsafe.Pointer(r))
		pinner.Unpin()
	}
	if err := jpegError(C.reader_open(r, (*C.uchar)(&data[0]), C.size_t(len(data)), maxScans), &r.errors); err != nil {
		free()
		return nil, nil, err
	}
	return r, free, nil
}

func openJPEG(data []byte) (*picture, error) {
	r, free, err := openReader(data)
	if err != nil {
		return nil, err
	}
	read := func(dst *Image, _ int) error {
		return jpegError(C.reader_rows(r, (*C.uchar)(&dst.Pix[0]), C.size_t(dst.Stride), C.int(dst.Height)), &r.errors)
	}
	return &picture{
		size:    image.Pt(int(r.info.image_width), int(r.info.image_height)),
		header:  jpegHeader(data),
		scratch: int64(r.scratch),
		start:   func(context.Context) (rowReader, error) { return read, jpegError(C.reader_start(r), &r.errors) },
		close:   free,
	}, nil
}

// jpegLuma returns the Y of a file in YCbCr, as it is stored, or nil for any other file.
// It differs from the grey of the decoded colours wherever those were clipped.
func jpegLuma(data []byte) (*image.Gray, error) {
	r, free, err := openReader(data)
	if err != nil {
		return nil, err
	}
	defer free()
	if r.info.jpeg_color_space != C.JCS_YCbCr {
		return nil, nil
	}
	r.info.out_color_space = C.JCS_GRAYSCALE
	if err := jpegError(C.reader_start(r), &r.errors); err != nil {
		return nil, err
	}
	luma := image.NewGray(image.Rect(0, 0, int(r.info.image_width), int(r.info.image_height)))
	return luma, jpegError(C.reader_rows(r, (*C.uchar)(&luma.Pix[0]), C.size_t(luma.Stride), C.int(luma.Rect.Dy())), &r.errors)
}

func encodeJPEG(out io.Writer, img *Image) error {
	w := (*C.jpeg_writer)(C.calloc(1, C.sizeof_jpeg_writer))
	defer C.free(unsafe.Pointer(w))
	status := C.writer_encode(w, (*C.uchar)(&img.Pix[0]), C.size_t(img.Stride), C.int(img.Width), C.int(img.Height), jpegQuality)
	defer C.free(unsafe.Pointer(w.data))
	if err := jpegError(status, &w.errors); err != nil {
		return err
	}
	_, err := out.Write(unsafe.Slice((*byte)(w.data), w.size))
	return err
}

func jpegError(status C.jpeg_status, caught *C.jpeg_errors) error {
	switch status {
	case C.JPEG_DONE:
		return nil
	case C.JPEG_TRUNCATED:
		return io.ErrUnexpectedEOF
	case C.JPEG_TOO_MANY_SCANS:
		return errTooManyScans
	}
	return errors.New(C.GoString(&caught.message[0]))
}
