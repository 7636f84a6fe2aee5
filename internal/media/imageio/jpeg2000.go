package imageio

import (
	"bytes"
	"context"
	"errors"
	"image"
	"io"
)

const (
	jp2Signature = "\x00\x00\x00\x0cjP  \r\n\x87\n"
	// A codestream starts with a marker of its own, and then that of its sizes.
	codestreamStart = "\xff\x4f\xff\x51"
	codestreamEnd   = "\xff\xd9"
)

// openJPEG2000 reads the header of a JP2 file or a bare codestream. ffmpeg decodes it.
func openJPEG2000(data []byte) (*picture, error) {
	codestream := data
	if bytes.HasPrefix(data, []byte(jp2Signature)) {
		codestream = findBox(data, "jp2c")
	}
	// ffmpeg would make a blurred picture of a file that is cut off.
	if !bytes.HasSuffix(bytes.TrimRight(codestream, "\x00"), []byte(codestreamEnd)) {
		return nil, io.ErrUnexpectedEOF
	}
	header := fields(codestream)
	header.take(4) // the markers
	header.take(4) // the segment's length, and the profile
	end := image.Pt(header.take(4), header.take(4))
	origin := image.Pt(header.take(4), header.take(4))
	for range 4 {
		header.take(4) // the size and origin of the tiles
	}
	components, bits := header.take(2), header.take(1)&0x7f+1

	p := &picture{size: end.Sub(origin), deep: bits > 8}
	p.scratch = int64(p.size.X) * int64(p.size.Y) * int64(6*components+6) // ffmpeg's copies, and ours
	description := findBox(data, "jp2h")
	if colours := findBox(description, "colr"); len(colours) > 3 && colours[0] != 1 { // 1 names a colour space
		p.setProfile(colours[3:])
	}
	pixels := "rgb24"
	if opacity := opacityKind(findBox(description, "cdef")); opacity != 0 {
		pixels, p.premultiplied = "rgba", opacity == premultipliedOpacity
	}
	p.start = func(ctx context.Context) (rowReader, error) {
		demuxer := []string{"-f", "image2", "-pattern_type", "none", "-c:v", "jpeg2000"}
		decoded, err := decodeByFFmpeg(ctx, data, p.size, demuxer, "image2", pixels)
		if err != nil {
			return nil, err
		}
		if decoded.Size() != p.size {
			return nil, errors.New("ffmpeg decoded it to a different size than its header gives")
		}
		p.alpha = decoded.Alpha
		return rowsOf(decoded), nil
	}
	return p, nil
}

// The kinds of channel that are an alpha.
const (
	plainOpacity         = 1
	premultipliedOpacity = 2
)

// opacityKind reads the box that defines the channels, and returns 0 if none is an alpha.
// A fourth band that is not so marked may be infrared.
func opacityKind(definitions fields) int {
	for range definitions.take(2) {
		definitions.take(2) // the channel's number
		if kind := definitions.take(2); kind == plainOpacity || kind == premultipliedOpacity {
			return kind
		}
		definitions.take(2) // the colour that it belongs to
	}
	return 0
}
