package imageio

import (
	"bytes"
	"encoding/binary"
	"iter"
)

// heifMeta is the boxes that describe the items of a HEIF file: its pictures, their
// alphas, and its EXIF block. Each box begins with a version, which sets the width of
// ids, and three bytes of flags.
type heifMeta []byte

func heifMetaOf(data []byte) heifMeta {
	meta := fields(findBox(data, "meta"))
	meta.take(4)
	return heifMeta(meta)
}

// open returns a box's fields after its version and flags.
func (m heifMeta) open(kind string) (f fields, version int) {
	f = findBox(m, kind)
	version = f.take(1)
	f.take(3)
	return f, version
}

// primary returns the id of the main picture.
func (m heifMeta) primary() int {
	pitm, version := m.open("pitm")
	return pitm.take(2 << min(version, 1))
}

// withPrimary returns a copy of a file whose main picture is another item. Not every
// ffmpeg can be asked for any other.
func withPrimary(data []byte, id int) []byte {
	data = bytes.Clone(data)
	pitm, version := heifMetaOf(data).open("pitm")
	copy(pitm, binary.BigEndian.AppendUint32(nil, uint32(id))[2-2*min(version, 1):])
	return data
}

// properties yields the property boxes that are tied to an item.
func (m heifMeta) properties(item int) iter.Seq2[string, fields] {
	return func(yield func(string, fields) bool) {
		var kinds []string
		var bodies []fields
		for kind, body := range boxes(findBox(findBox(m, "iprp"), "ipco")) {
			kinds, bodies = append(kinds, kind), append(bodies, body)
		}
		ipma := fields(findBox(findBox(m, "iprp"), "ipma"))
		idLen, indexLen := 2<<min(ipma.take(1), 1), 1+ipma.take(3)&1
		for ipma.take(4); len(ipma) > 0; {
			id := ipma.take(idLen)
			for range ipma.take(1) {
				i := ipma.take(indexLen)&(1<<(8*indexLen-1)-1) - 1 // the top bit is a flag
				if id == item && i >= 0 && i < len(kinds) && !yield(kinds[i], bodies[i]) {
					return
				}
			}
		}
	}
}

// references returns each reference of a kind, as the item that makes it and the first
// item that it names.
func (m heifMeta) references(want string) (pairs [][2]int) {
	const most = 64
	iref, version := m.open("iref")
	for kind, body := range boxes(iref) {
		if kind == want && len(pairs) < most {
			f, idLen := fields(body), 2<<min(version, 1)
			from := f.take(idLen)
			f.take(2) // the number of items that it names
			pairs = append(pairs, [2]int{from, f.take(idLen)})
		}
	}
	return pairs
}

// alphaItem finds the main picture's alpha among its auxiliary pictures, such as depth.
func (m heifMeta) alphaItem() (id int, ok bool) {
	for _, pair := range m.references("auxl") {
		for kind, body := range m.properties(pair[0]) {
			isAlpha := head(body).has(4, "urn:mpeg:mpegB:cicp:systems:auxiliary:alpha", "urn:mpeg:hevc:2015:auxid:1\x00")
			if kind == "auxC" && isAlpha && pair[1] == m.primary() {
				return pair[0], true
			}
		}
	}
	return 0, false
}

// header reads the main picture's profile, and its EXIF block.
func (m heifMeta) header(data []byte) (h header) {
	for _, pair := range m.references("cdsc") { // EXIF and XMP both describe the picture
		block := fields(m.content(data, pair[0]))
		if skip := block.take(4); pair[1] == m.primary() && skip >= 0 && skip < len(block) {
			h.readEXIF(block[skip:])
		}
	}
	for kind, body := range m.properties(m.primary()) {
		if kind == "colr" && len(body) > 4 && head(body[:4]).has(0, "prof", "rICC") {
			h.setProfile(body[4:])
		}
	}
	return h
}

// content returns the bytes of an item that lies in one piece of the file, or nil.
func (m heifMeta) content(data []byte, item int) []byte {
	iloc, version := m.open("iloc")
	lengths := iloc.take(2)
	offsetLen, sizeLen, baseLen, indexLen := lengths>>12, lengths>>8&15, lengths>>4&15, lengths&15*min(version, 1)
	idLen := 2 << min(version/2, 1)
	for iloc.take(idLen); len(iloc) > 0; {
		id := iloc.take(idLen)
		method := iloc.take(2 * min(version, 1))
		iloc.take(2) // the file that holds it
		base, pieces := iloc.take(baseLen), iloc.take(2)
		if id != item {
			iloc = iloc[min(pieces*(indexLen+offsetLen+sizeLen), len(iloc)):]
			continue
		}
		iloc.take(indexLen)
		start := base + iloc.take(offsetLen)
		end := start + iloc.take(sizeLen)
		if method != 0 || pieces != 1 || start < 0 || end < start || end > len(data) {
			return nil
		}
		return data[start:end]
	}
	return nil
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
