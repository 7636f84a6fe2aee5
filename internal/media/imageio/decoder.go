package imageio

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"io/fs"
	"os"
	"sync"

	"ortrun/internal/base/hint"
)

const (
	// DefaultMaxPixels is above the 200 MP of the largest phone cameras.
	DefaultMaxPixels = 250_000_000
	// MaxSide bounds the width and the height, since much memory is needed for each row
	// or column, however thin the picture is. The longest screenshots have a third of it.
	MaxSide = 300_000
	// MaxFileSize is bytes enough for DefaultMaxPixels of uncompressed 16-bit RGBA.
	MaxFileSize = 2_000 << 20

	largeFile = 32 << 20 // bytes from which a file is charged to the Budget, and its buffer not kept
	stripRows = 64       // decoded at a time: enough to turn in cache, few enough to stay there

	maxBytesPerPixel = 8 // of all bands together, in a picture of the most pixels allowed
	raiseLimitHint   = "raise --max-pixels if the picture is really that large"
)

// Errors that callers may tell apart with [errors.Is].
var (
	ErrTooLarge = errors.New("above the limit") // too many pixels or bytes
	ErrFormat   = errors.New("not an image")    // of any format that can be read
)

var errTooLong = fmt.Errorf("the file's size is %w of %d MiB", ErrTooLarge, MaxFileSize>>20)

// A Decoder reads one image after another into the same memory. It serves one
// goroutine. The zero value is ready for use.
type Decoder struct {
	MaxPixels int     // larger pictures are refused from their header; 0 means DefaultMaxPixels
	Budget    *Budget // shared with other Decoders; nil means one of its own
	// Rows, if set, is given a picture's upright size and returns for each row
	// whether the caller will read it, or nil for all. The others are undefined.
	// Shrinking a large photo reads few rows, and only those need turning. All
	// are still decoded, since jpeg_skip_scanlines changes some pixels.
	Rows func(size image.Point) []bool
	// Bands, if not 0, asks for [Image.Bands], and refuses a file with another number of them.
	// Every file has 1 band, which is the picture in grey.
	Bands int
	// Background is what a transparent picture is laid on. One that is transparent
	// everywhere is taken for opaque, since some programs fill an unused alpha with zeros.
	Background Background

	keepsAlpha  bool // the alpha is given as it is, for a layer of an animation
	file        bytes.Buffer
	strip       Image // rows as stored, on their way to being turned upright
	image       Image
	reservation reservation
}

// picture is a file whose header has been read.
type picture struct {
	header
	size      image.Point // as stored
	uncropped image.Point // what is decoded to get it, where the format can crop
	scratch   int64       // bytes that decoding needs beside the result
	deep      bool        // its samples have more than 8 bits
	warning   Warning
	bandCount int           // 0 unless the bands are wanted
	bands     []*image.Gray // as stored, once start has returned
	alpha     *image.Gray   // the same, or nil
	// premultiplied says that the stored colours are those of the picture on black.
	premultiplied bool
	// start begins to decode, and returns the function that yields the rows.
	start func(context.Context) (rowReader, error)
	close func() // nil if there is nothing to free
}

// A rowReader fills dst with the stored rows from y on. Calls go down the picture.
type rowReader func(dst *Image, y int) error

// ReadFile decodes the file at path. The Image is valid until d's next call.
// Errors do not repeat the path.
func (d *Decoder) ReadFile(ctx context.Context, path string) (*Image, error) {
	d.Release()
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, unreadable(err)
	}
	return d.read(ctx, file, info.Size())
}

// Decode is [Decoder.ReadFile] for a file's content.
func (d *Decoder) Decode(ctx context.Context, data []byte) (*Image, error) {
	d.Release()
	return d.decode(ctx, data, func() {})
}

// Release ends the life of the last Image, and gives its memory back to the Budget.
func (d *Decoder) Release() {
	if d.Budget == nil {
		d.Budget = NewBudget(DefaultBudget)
	}
	if d.reservation.pix != nil {
		held := d.reservation
		d.reservation, d.image = reservation{}, Image{}
		d.Budget.release(held)
	}
}

// read decodes r, which is expected to hold size bytes.
func (d *Decoder) read(ctx context.Context, r io.Reader, size int64) (*Image, error) {
	defer func() {
		if d.file.Cap() > largeFile {
			d.file = bytes.Buffer{}
		}
	}()
	// The first bytes alone refuse what is no image, however long it goes on.
	d.file.Reset()
	if _, err := d.file.ReadFrom(io.LimitReader(r, sniffLen)); err != nil {
		return nil, unreadable(err)
	}
	if _, err := sniff(d.file.Bytes()); err != nil {
		return nil, err
	}
	if size > MaxFileSize {
		return nil, errTooLong
	}
	admitted := func() {}
	if size > largeFile {
		if err := d.Budget.largeFileSlot.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		admitted = sync.OnceFunc(func() { d.Budget.largeFileSlot.Release(1) })
		defer admitted()
	}
	d.file.Grow(int(size) + bytes.MinRead)
	if _, err := d.file.ReadFrom(io.LimitReader(r, MaxFileSize)); err != nil {
		return nil, unreadable(err)
	}
	if d.file.Len() > MaxFileSize {
		return nil, errTooLong
	}
	return d.decode(ctx, d.file.Bytes(), admitted)
}

// decode calls admitted once the Budget covers data.
func (d *Decoder) decode(ctx context.Context, data []byte, admitted func()) (*Image, error) {
	format, err := sniff(data)
	if err != nil {
		return nil, err
	}
	img, err := d.decodeWith(ctx, format, data, func() (*picture, error) { return d.open(format, data) }, admitted)
	if err == nil && d.Bands <= 1 && !d.keepsAlpha && format.hasMore != nil && format.hasMore(bytes.NewReader(data)) {
		img.Warning = OnlyFirst
	}
	return img, err
}

// decodeWith decodes the picture that open finds. data is its file, or nil for a page.
func (d *Decoder) decodeWith(ctx context.Context, format format, data []byte, open func() (*picture, error), admitted func()) (_ *Image, err error) {
	defer func() {
		// A library's slip on one damaged file must not end a run over many.
		if cause := recover(); cause != nil {
			err = format.explain(ctx, fmt.Errorf("%v", cause))
		}
		if err != nil {
			d.Release()
		}
	}()
	p, err := open()
	if err != nil {
		return nil, format.explain(ctx, err)
	}
	if p.close != nil {
		defer p.close()
	}
	if err := CheckSize(cmp.Or(p.uncropped, p.size), d.MaxPixels); err != nil {
		return nil, err
	}
	if p.bandCount*p.size.X*p.size.Y/maxBytesPerPixel > cmp.Or(d.MaxPixels, DefaultMaxPixels) {
		return nil, hint.With(fmt.Errorf("the picture has %d bands of %dx%d, which is %w", p.bandCount, p.size.X, p.size.Y, ErrTooLarge), raiseLimitHint)
	}
	if len(data) > largeFile {
		p.scratch += int64(len(data))
	}
	if d.Bands == 1 {
		p.scratch += 2 * int64(p.size.X*p.size.Y) // as stored, and upright
	}
	d.reservation, err = d.Budget.reserve(ctx, 3*p.size.X*p.size.Y, p.scratch)
	if err != nil {
		return nil, err
	}
	admitted()
	if err := d.fill(ctx, p); err != nil {
		return nil, format.explain(ctx, err)
	}
	if p.alpha != nil {
		d.addAlpha(p)
	}
	if d.Bands == 1 {
		grey, err := greyBand(&d.image, format, data, p.turn)
		if err != nil {
			return nil, format.explain(ctx, err)
		}
		d.image.Bands = []*image.Gray{grey}
	}
	return &d.image, nil
}

// addAlpha gives the decoded image its alpha, and lays it on the background.
func (d *Decoder) addAlpha(p *picture) {
	img := &d.image
	img.Alpha = p.turn.band(p.alpha)
	if d.keepsAlpha {
		return
	}
	if img.alphaIs(0) {
		img.Alpha = nil
		return
	}
	if p.premultiplied {
		img.Behind = &Black
		if d.Background == NoBackground {
			return
		}
		img.Lift()
	}
	d.Background.Apply(img)
}

func (d *Decoder) open(format format, data []byte) (*picture, error) {
	switch {
	case d.Bands <= 1:
		return format.open(data)
	case format.name == "TIFF":
		return openBands(data, d.Bands)
	}
	return nil, wrongBands(d.Bands, "this is a "+format.name+" file")
}

// fill decodes p strip by strip, so that a turned picture needs no second buffer.
func (d *Decoder) fill(ctx context.Context, p *picture) error {
	read, err := p.start(ctx)
	if err != nil {
		return err
	}
	size := p.turn.size(p.size)
	d.image = Image{Pix: d.reservation.pix, Stride: 3 * size.X, Width: size.X, Height: size.Y, Warning: p.warning}
	d.image.Metadata = p.Metadata
	for _, band := range p.bands {
		d.image.Bands = append(d.image.Bands, p.turn.band(band))
	}
	var wanted []bool
	if d.Rows != nil && p.turn != upright && !p.deep && p.alpha == nil {
		wanted = d.Rows(size)
	}
	for y := 0; y < p.size.Y; y += stripRows {
		if err := ctx.Err(); err != nil {
			return err
		}
		rows := min(stripRows, p.size.Y-y)
		if p.turn == upright {
			err = read(d.image.Crop(image.Rect(0, y, size.X, y+rows)), y)
		} else {
			d.strip.Reset(p.size.X, rows)
			err = read(&d.strip, y)
			p.turn.place(&d.image, &d.strip, y, wanted)
		}
		if err != nil {
			return err
		}
	}
	if p.deep && hasNarrowRange(&d.image) {
		d.image.Warning = NarrowRange
	}
	return nil
}

// CheckSize refuses a picture that is empty, has a side above MaxSide, or has more than
// maxPixels, for which 0 means DefaultMaxPixels.
func CheckSize(size image.Point, maxPixels int) error {
	if maxPixels == 0 {
		maxPixels = DefaultMaxPixels
	}
	if size.X <= 0 || size.Y <= 0 {
		return fmt.Errorf("the picture is %dx%d, and so has no pixels", size.X, size.Y)
	}
	if size.X > maxPixels/size.Y {
		return hint.With(fmt.Errorf("the picture is %dx%d, %w of %d pixels", size.X, size.Y, ErrTooLarge, maxPixels), raiseLimitHint)
	}
	if max(size.X, size.Y) > MaxSide {
		return fmt.Errorf("the picture is %dx%d, %w of %d pixels on each side", size.X, size.Y, ErrTooLarge, MaxSide)
	}
	return nil
}

func unreadable(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("cannot read the file: %w", err)
}
