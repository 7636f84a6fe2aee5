package imageio

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"time"
)

// Metadata is what a saved copy keeps of its original's file. All else, such as a GPS
// position or a thumbnail, is never read.
type Metadata struct {
	Profile  []byte // the ICC profile, if it is one for RGB
	Captured CaptureTime

	pngColour []byte // the chunks in which a PNG may describe its colours without a profile
}

// A CaptureTime is when a photo was taken, in the form of EXIF. It is zero if that is unknown.
type CaptureTime struct {
	Clock    string // such as "2024:05:06 07:08:09"
	Fraction string // the digits of the second after the point, or ""
	Zone     string // such as "+02:00", or ""
}

// CaptureTimeOf returns t as a CaptureTime.
func CaptureTimeOf(t time.Time) CaptureTime {
	return CaptureTime{t.Format("2006:01:02 15:04:05"), t.Format(".000")[1:], t.Format("-07:00")}
}

const (
	exifPrefix = "Exif\x00\x00"
	iccPrefix  = "ICC_PROFILE\x00"

	tagOrientation     = 274
	tagDateTime        = 306
	tagEXIF            = 34665
	tagProfile         = 34675
	tagCaptureClock    = 36867
	tagCaptureZone     = 36881
	tagCaptureFraction = 37521
)

// header is what a file says of its picture. Damaged metadata counts as none, as it
// does to viewers.
type header struct {
	turn orientation
	Metadata
}

func (h *header) readEXIF(block []byte) {
	first, _ := firstDirectory(bytes.NewReader(bytes.TrimPrefix(block, []byte(exifPrefix))))
	if len(first.entries) > 0 {
		h.readTags(first)
	}
}

// readTags reads a page of a TIFF file, or the first directory of an EXIF block.
func (h *header) readTags(page tiffDirectory) {
	text := func(d tiffDirectory, tag uint16) string { return strings.TrimRight(string(d.bytes(tag)), "\x00 ") }
	photo, _ := page.at(page.tag(tagEXIF)) // it has no tags if it is missing
	h.turn = fromEXIF(page.tag(tagOrientation))
	h.setProfile(page.bytes(tagProfile))
	h.Captured = CaptureTime{
		Clock:    cmp.Or(text(photo, tagCaptureClock), text(page, tagDateTime)),
		Fraction: text(photo, tagCaptureFraction),
		Zone:     text(photo, tagCaptureZone),
	}
	const longest = 32
	if max(len(h.Captured.Clock), len(h.Captured.Fraction), len(h.Captured.Zone)) > longest {
		h.Captured = CaptureTime{}
	}
}

// setProfile ignores a profile for grey or CMYK, which does not describe the decoded pixels.
func (h *header) setProfile(profile []byte) {
	const colourSpaceAt = 16
	if len(profile) > colourSpaceAt && len(profile) <= maxTagValue && bytes.HasPrefix(profile[colourSpaceAt:], []byte("RGB ")) {
		h.Profile = bytes.Clone(profile) // the file's memory is reused
	}
}

// jpegHeader reads the first EXIF segment, which XMP may come before, and joins the
// segments of the profile.
func jpegHeader(data []byte) (h header) {
	var exif, profile []byte
	for marker, body := range jpegSegments(data) {
		if marker == startOfScan {
			break
		}
		if marker == app1 && exif == nil && bytes.HasPrefix(body, []byte(exifPrefix)) {
			exif = body
		}
		if part, ok := bytes.CutPrefix(body, []byte(iccPrefix)); marker == app2 && ok && len(part) > 2 {
			profile = append(profile, part[2:]...) // after the part's number, and the count of parts
		}
	}
	h.readEXIF(exif)
	h.setProfile(profile)
	return h
}

func pngHeader(data []byte) (h header) {
	for kind, body := range pngChunks(data) {
		switch kind {
		case "eXIf": // it may come after the pixels
			h.readEXIF(body)
		case "iCCP":
			h.setProfile(inflateProfile(body))
		case "gAMA", "cHRM", "sRGB", "cICP":
			h.pngColour = append(h.pngColour, pngChunk(kind, body)...)
		}
	}
	return h
}

// inflateProfile reads an iCCP chunk: a name, a zero, the method and the compressed profile.
func inflateProfile(chunk []byte) []byte {
	_, compressed, _ := bytes.Cut(chunk, []byte{0, 0})
	inflater, err := zlib.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil
	}
	profile, err := io.ReadAll(io.LimitReader(inflater, maxTagValue+1))
	if err != nil {
		return nil
	}
	return profile
}

// addToJPEG returns a JPEG file that has none with the metadata added.
func (m *Metadata) addToJPEG(file []byte) []byte {
	const partLen = 65_000 // within the limit of a segment
	var segments []byte
	if exif := m.exif(); exif != nil {
		segments = jpegSegment(app1, append([]byte(exifPrefix), exif...))
	}
	parts := slices.Collect(slices.Chunk(m.Profile, partLen))
	for i, part := range parts {
		body := slices.Concat([]byte(iccPrefix), []byte{byte(i + 1), byte(len(parts))}, part)
		segments = append(segments, jpegSegment(app2, body)...)
	}
	at := 2
	if file[3] == app0 { // JFIF's segment must stay the first
		at += 2 + int(binary.BigEndian.Uint16(file[4:]))
	}
	return slices.Insert(file, at, segments...)
}

// AddToPNG returns a PNG file that has none with the metadata added.
func (m *Metadata) AddToPNG(file []byte) []byte {
	const afterHeader = 33 // the signature and the IHDR chunk
	chunks := slices.Clone(m.pngColour)
	if m.Profile != nil {
		body := bytes.NewBufferString("ICC profile\x00\x00")
		deflater := zlib.NewWriter(body)
		_, _ = deflater.Write(m.Profile) // a Buffer cannot fail
		deflater.Close()
		chunks = append(chunks, pngChunk("iCCP", body.Bytes())...)
	}
	if exif := m.exif(); exif != nil {
		chunks = append(chunks, pngChunk("eXIf", exif)...)
	}
	return slices.Insert(file, afterHeader, chunks...)
}

// addToTIFF is [Metadata.addToJPEG] for a little-endian TIFF file. It adds a longer copy
// of the file's directory, and makes that the first.
func (m *Metadata) addToTIFF(file []byte) []byte {
	page, _ := firstDirectory(bytes.NewReader(file)) // it is there, as ortrun wrote the file
	var tags []newTag
	if m.Captured.Clock != "" {
		var photo uint32
		file, photo = appendDirectory(file, nil, m.Captured.tags())
		tags = append(tags, newTag{tagEXIF, typeLong, binary.LittleEndian.AppendUint32(nil, photo)})
	}
	if m.Profile != nil {
		tags = append(tags, newTag{tagProfile, typeUndefined, m.Profile})
	}
	if tags == nil {
		return file
	}
	file, first := appendDirectory(file, page.entries, tags)
	binary.LittleEndian.PutUint32(file[4:], first)
	return file
}

// exif returns an EXIF block with the time of capture, or nil.
func (m *Metadata) exif() []byte {
	if m.Captured.Clock == "" {
		return nil
	}
	empty, _ := appendDirectory([]byte("II*\x00\x08\x00\x00\x00"), nil, nil)
	return (&Metadata{Captured: m.Captured}).addToTIFF(empty)
}

func (t CaptureTime) tags() []newTag {
	tags := []newTag{
		{tagCaptureClock, typeASCII, []byte(t.Clock + "\x00")},
		{tagCaptureZone, typeASCII, []byte(t.Zone + "\x00")},
		{tagCaptureFraction, typeASCII, []byte(t.Fraction + "\x00")},
	}
	return slices.DeleteFunc(tags, func(t newTag) bool { return len(t.value) == 1 })
}
