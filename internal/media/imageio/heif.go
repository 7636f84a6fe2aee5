package imageio

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"io"
	"iter"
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
	start := func(ctx context.Context) (rowReader, error) {
		decoded, err := decodeHEIF(ctx, data, item)
		if err != nil {
			return nil, err
		}
		return item.rows(decoded)
	}
	scratch := 16 * int64(item.coded.X) * int64(item.coded.Y) // ffmpeg's copies, and ours
	return &picture{size: item.shown.Size(), uncropped: item.coded, turn: item.turn, scratch: scratch, start: start}, nil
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
	decoded, err := decodeByFFmpeg(ctx, unturned(data), item.coded, nil, "mov")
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
	meta := fields(findBox(data, "meta"))
	meta.take(4)
	properties := findBox(findBox(meta, "iprp"), "ipco")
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
	meta := fields(findBox(data, "meta"))
	meta.take(4) // version and flags
	if !whole && findBox(meta, "idat") == nil {
		return item, io.ErrUnexpectedEOF
	}
	var crop, shift image.Point // the crop's size, and twice its offset from the centre
	for kind, f := range mainProperties(meta) {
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

// mainProperties yields the property boxes that a meta box ties to its primary item.
func mainProperties(meta []byte) iter.Seq2[string, fields] {
	return func(yield func(string, fields) bool) {
		var kinds []string
		var bodies []fields
		for kind, body := range boxes(findBox(findBox(meta, "iprp"), "ipco")) {
			kinds, bodies = append(kinds, kind), append(bodies, body)
		}
		// Each box begins with a version, which sets the width of ids, and flags.
		pitm, ipma := fields(findBox(meta, "pitm")), fields(findBox(findBox(meta, "iprp"), "ipma"))
		primary := pitm.take(2 << min(pitm.take(4)>>24&0xff, 1))
		idLen, indexLen := 2<<min(ipma.take(1), 1), 1+ipma.take(3)&1
		for ipma.take(4); len(ipma) > 0; {
			id := ipma.take(idLen)
			for range ipma.take(1) {
				i := ipma.take(indexLen)&(1<<(8*indexLen-1)-1) - 1 // the top bit is a flag
				if id == primary && i >= 0 && i < len(kinds) && !yield(kinds[i], bodies[i]) {
					return
				}
			}
		}
	}
}

// boxes yields the type and body of each whole box in data.
func boxes(data []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for rest := data; len(rest) >= 8; {
			header, size := uint64(8), uint64(binary.BigEndian.Uint32(rest))
			if size == 0 {
				size = uint64(len(rest))
			} else if size == 1 && len(rest) >= 16 {
				header, size = 16, binary.BigEndian.Uint64(rest[8:])
			}
			if size < header || size > uint64(len(rest)) || !yield(string(rest[4:8]), rest[header:size]) {
				return
			}
			rest = rest[size:]
		}
	}
}

func findBox(data []byte, want string) []byte {
	for kind, body := range boxes(data) {
		if kind == want {
			return body
		}
	}
	return nil
}

// fields is a box's unread bytes. Past their end they read as zeros.
type fields []byte

// take reads a big-endian integer, which is signed if it has four bytes.
func (f *fields) take(n int) int {
	var v int32
	for ; n > 0; n-- {
		v <<= 8
		if len(*f) > 0 {
			v, *f = v|int32((*f)[0]), (*f)[1:]
		}
	}
	return int(v)
}

func (f *fields) fraction() float64 { return float64(f.take(4)) / float64(max(f.take(4), 1)) }
