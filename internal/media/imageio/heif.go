package imageio

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/media/ffmpeg"
)

// AVIF and HEIC share the HEIF container. ffmpeg decodes their pixels, but its
// versions differ on turning, cropping and tiles, so the container is read here.

const heifHint = "use the newest ffmpeg, or convert it first: 'heif-convert IN OUT.jpg', or on macOS 'sips -s format jpeg IN --out OUT.jpg'"

// hasBrand reports whether an ISO media file claims to follow any of the brands.
func (h head) hasBrand(brands ...string) bool {
	if !h.has(4, "ftyp") {
		return false
	}
	for at := 8; at < min(int(h[2])<<8|int(h[3]), len(h)); at += 4 {
		if h.has(at, brands...) {
			return true
		}
	}
	return false
}

// heifItem is what the container says of its main picture.
type heifItem struct {
	coded image.Point
	shown image.Rectangle // within coded
	turn  orientation
}

func openHEIF(data []byte) (*picture, error) {
	item, err := readHEIF(data)
	if err != nil {
		return nil, err
	}
	meta := heifMetaOf(data)
	p := &picture{header: meta.header(data), size: item.shown.Size(), uncropped: item.coded}
	p.turn = item.turn                                         // EXIF's orientation does not count here
	p.scratch = 16 * int64(item.coded.X) * int64(item.coded.Y) // ffmpeg's copies, and ours
	p.premultiplied = len(meta.references("prem")) > 0
	if head(data[:min(len(data), sniffLen)]).hasBrand("avis", "msf1") { // a sequence of pictures follows the main one
		p.warning = OnlyFirst
	}
	p.start = func(ctx context.Context) (rowReader, error) {
		if id, ok := meta.alphaItem(); ok {
			p.alpha, err = item.decodeAlpha(ctx, withPrimary(data, id))
			if err != nil {
				return nil, err
			}
		}
		return item.decode(ctx, data)
	}
	return p, nil
}

func (item heifItem) decode(ctx context.Context, data []byte) (rowReader, error) {
	decoded, err := decodeHEIF(ctx, data, item)
	if err != nil {
		return nil, err
	}
	return item.rows(decoded)
}

// decodeAlpha decodes a file whose main picture is grey, and has item's size.
func (item heifItem) decodeAlpha(ctx context.Context, data []byte) (*image.Gray, error) {
	read, err := item.decode(ctx, data)
	if err != nil {
		return nil, err
	}
	grey := New(item.shown.Dx(), item.shown.Dy())
	err = read(grey, 0)
	return usualGrey.apply(grey), err
}

// rows reads what ffmpeg made of the item. An old ffmpeg does not crop. A new one
// crops an odd side to an even one, and the last line is then repeated.
func (item heifItem) rows(decoded *Image) (rowReader, error) {
	if decoded.Size() == item.coded {
		decoded = decoded.Crop(item.shown)
	}
	size := item.shown.Size()
	if lost := size.Sub(decoded.Size()); !lost.In(image.Rect(0, 0, 2, 2)) {
		return nil, hint.With(fmt.Errorf("the ffmpeg on PATH gives only a %dx%d tile of it", decoded.Width, decoded.Height), heifHint)
	}
	return frameRows(func(dst []uint8, y int) {
		n := copy(dst, decoded.Row(min(y, decoded.Height-1)))
		copy(dst[n:], dst[n-3:n])
	}, image.Rectangle{Max: size}, size)
}

func decodeHEIF(ctx context.Context, data []byte, item heifItem) (*Image, error) {
	decoded, err := decodeByFFmpeg(ctx, unturned(data), item.coded, nil, "mov", "rgb24")
	if err == nil || errors.Is(err, ffmpeg.ErrMissing) {
		return decoded, err
	}
	if strings.Contains(err.Error(), "moov atom not found") {
		err = errors.New("the ffmpeg on PATH is too old for it")
	}
	return nil, hint.With(err, heifHint)
}

// unturned returns a copy of a file whose turns and mirrors are all turns by
// nothing. ffmpeg turns a tiled picture even when it is told not to.
func unturned(data []byte) []byte {
	data = bytes.Clone(data)
	properties := findBox(findBox(heifMetaOf(data), "iprp"), "ipco")
	for kind, body := range boxes(properties) {
		if (kind == "irot" || kind == "imir") && len(body) > 0 {
			at := cap(properties) - cap(body)
			copy(properties[at-len(kind):], "irot\x00")
		}
	}
	return data
}

// readHEIF applies the main picture's properties in their order.
func readHEIF(data []byte) (item heifItem, err error) {
	whole := false
	for kind := range boxes(data) {
		whole = whole || kind == "mdat"
	}
	meta := heifMetaOf(data)
	if !whole && findBox(meta, "idat") == nil {
		return item, io.ErrUnexpectedEOF
	}
	var crop, shift image.Point // the crop's size, and twice its offset from the centre
	for kind, f := range meta.properties(meta.primary()) {
		switch kind {
		case "ispe":
			f.take(4)
			item.coded = image.Pt(f.take(4), f.take(4))
		case "clap":
			crop = image.Pt(int(f.fraction()), int(f.fraction()))
			shift = image.Pt(int(2*f.fraction()), int(2*f.fraction()))
		case "irot":
			for range f.take(1) & 3 { // quarter turns, anticlockwise
				item.turn = orientation{!item.turn.transpose, item.turn.flip, !item.turn.mirror}
			}
		case "imir":
			mirror := f.take(1)&1 == 1
			item.turn.mirror, item.turn.flip = item.turn.mirror != mirror, item.turn.flip == mirror
		}
	}
	if crop == (image.Point{}) {
		crop = item.coded
	}
	corner := item.coded.Sub(crop).Add(shift).Div(2)
	item.shown = image.Rectangle{corner, corner.Add(crop)}
	if item.shown.Empty() || !item.shown.In(image.Rectangle{Max: item.coded}) {
		return item, errors.New("its main picture has no valid size")
	}
	return item, nil
}
