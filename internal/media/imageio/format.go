package imageio

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/gif"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/image/bmp"

	"ortrun/internal/base/hint"
)

const (
	sniffLen = 512 // bytes that tell a format

	formatNames = "JPEG, PNG, WebP, TIFF, BMP, GIF, AVIF, HEIC, JPEG 2000 or PDF"
	convertHint = "convert it first, as with 'magick IN OUT.png'"
	rawHint     = "export a JPEG or TIFF first, as with 'darktable-cli IN OUT.jpg'"
)

// errPDF is for a caller that takes one picture, and has been given a PDF.
var errPDF = hint.With(fmt.Errorf("%w: found a PDF, whose pages cannot be read here", ErrFormat),
	"make a picture of each page with 'pdftoppm -png -r 200 IN.pdf OUT'")

type format struct {
	name string
	open func(data []byte) (*picture, error)
	// hasMore says whether a file is more than one picture. It is nil if none can be.
	hasMore func(io.ReaderAt) bool
	animate animator // nil if the format has no animations
}

var extensions = strings.Fields(`.jpg .jpeg .jpe .jfif .mpo .png .apng .webp .tif .tiff .btf .tf8 .bmp .gif
	.avif .heic .heif .jp2 .j2k .j2c .jpf .jpx .dng`)

// IsImageName reports whether a file in a folder is to be taken for an image.
func IsImageName(path string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(path)))
}

// SignatureLen is the number of bytes that [IsStill] needs.
const SignatureLen = 32

// IsStill reports whether a file that starts so is a picture. It may yet turn out
// to be a video: see [IsMJPEG] and [File.Content].
func IsStill(start []byte) bool {
	format, err := sniff(start)
	return err == nil && format.name != "PDF"
}

// head is a file's first bytes.
type head string

// has reports whether any of the signatures stands at offset.
func (h head) has(offset int, signatures ...string) bool {
	for _, signature := range signatures {
		if offset <= len(h) && strings.HasPrefix(string(h[offset:]), signature) {
			return true
		}
	}
	return false
}

// sniff tells a file's format from its first bytes.
func sniff(data []byte) (format, error) {
	switch h := head(data[:min(len(data), sniffLen)]); {
	case h.has(0, "\xff\xd8\xff"):
		return format{name: "JPEG", open: openJPEG}, nil
	case h.has(0, "\x89PNG"):
		return format{"PNG", openPNG, isAnimatedPNG, splitting(splitPNG)}, nil
	case h.has(0, "RIFF") && h.has(8, "WEBP"):
		return format{"WebP", openWebP, isAnimatedWebP, splitting(splitWebP)}, nil
	case h.has(0, "II*\x00", "MM\x00*", "II+\x00", "MM\x00+"):
		return format{name: "TIFF", open: openTIFF, hasMore: hasSeveralPages}, nil
	case h.has(0, "BM") && h.has(15, "\x00\x00\x00"): // the top of the header's small length
		return format{name: "BMP", open: goDecoder{bmp.DecodeConfig, bmp.Decode, nil}.open}, nil
	case h.has(0, "GIF87a", "GIF89a"):
		return format{"GIF", goDecoder{gif.DecodeConfig, gif.Decode, nil}.open, isAnimatedGIF, splitting(splitGIF)}, nil
	case h.has(0, jp2Signature, codestreamStart):
		return format{name: "JPEG 2000", open: openJPEG2000}, nil
	case h.hasBrand("avif", "avis"):
		return format{"AVIF", openHEIF, isAnimatedAVIF, animateAVIF}, nil
	case h.hasBrand("heic", "heix", "mif1"):
		return format{name: "HEIC", open: openHEIF}, nil
	case strings.Contains(string(h), "%PDF-"): // viewers allow other bytes before it
		refuse := func([]byte) (*picture, error) { return nil, errPDF }
		return format{name: "PDF", open: refuse, hasMore: func(io.ReaderAt) bool { return true }}, nil
	default:
		return format{}, h.refusal()
	}
}

// refusal says what a file is that is no image, where that helps to see what went wrong.
func (h head) refusal() error {
	found := func(what string) error { return fmt.Errorf("%w: found %s, expected %s", ErrFormat, what, formatNames) }
	text := head(strings.ToLower(strings.TrimLeft(string(h), "\ufeff \t\r\n")))
	switch {
	case h == "":
		return fmt.Errorf("%w: the file is empty", ErrFormat)
	case h.has(0, "version https://git-lfs"):
		return hint.With(found("a Git LFS pointer"), "fetch the file with 'git lfs pull'")
	case text.has(0, "<") && strings.Contains(string(text), "<svg") && !strings.Contains(string(text), "<html"):
		return hint.With(found("SVG"), convertHint)
	case text.has(0, "<"):
		return hint.With(found("HTML or XML"), "a download may have saved a web page in the picture's place")
	case h.has(0, "\xff\x0a") || h.has(4, "JXL "):
		return hint.With(found("JPEG XL"), convertHint)
	case h.hasBrand("crx "), h.has(0, "FUJIFILMCCD-RAW", "IIRO", "IIU\x00"):
		return hint.With(found("a camera's raw file"), rawHint)
	case h.has(4, "ftyp") || h.has(0, "\x1aE\xdf\xa3") || h.has(8, "AVI "):
		return hint.With(found("a video"), "a video must be a file with a video's extension, such as .mp4")
	}
	return found(fmt.Sprintf("the bytes %+q", string(h[:min(len(h), 12)])))
}

// explain puts a decoder's error in the user's terms.
func (f format) explain(ctx context.Context, err error) error {
	// The libraries tell most causes apart only in words.
	says := func(words string) bool { return strings.Contains(strings.ToLower(err.Error()), words) }
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, errBands), errors.Is(err, errPDF), errors.Is(err, ErrTooLarge):
		return err
	case errors.Is(err, io.EOF), says("unexpected eof"), says("not enough"), says("short huffman"), says("missing 0xff00"):
		return fmt.Errorf("truncated %s: its data ends before the picture does", f.name)
	case hint.Of(err) == "" && (says("unsupported") || says("can not handle") || says("not implemented")):
		err = hint.With(err, convertHint)
	}
	return fmt.Errorf("cannot decode this %s: %w", f.name, err)
}

// goDecoder is one of Go's decoders, which make a whole picture in a layout of their own.
type goDecoder struct {
	config   func(io.Reader) (image.Config, error)
	decode   func(io.Reader) (image.Image, error)
	metadata func(data []byte) header // nil where the format has none
}

func (g goDecoder) open(data []byte) (*picture, error) {
	config, err := g.config(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	p := &picture{size: image.Pt(config.Width, config.Height)}
	p.scratch = int64(config.Width) * int64(config.Height) * (bytesPerPixel(config.ColorModel) + 1)
	model := config.ColorModel
	p.deep = model == color.Gray16Model || model == color.RGBA64Model || model == color.NRGBA64Model
	if g.metadata != nil {
		p.header = g.metadata(data)
	}
	p.premultiplied = model == color.RGBAModel || model == color.RGBA64Model
	p.start = func(context.Context) (rowReader, error) {
		decoded, err := g.decode(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		p.alpha = frameAlpha(alphaOf(decoded), decoded.Bounds(), p.size)
		return frameRows(converter(decoded), decoded.Bounds(), p.size)
	}
	return p, nil
}
