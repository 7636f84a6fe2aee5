package imageio

import (
	"encoding/binary"
	"image"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
)

// stored returns the pixels that a camera writes for an upright picture, from
// EXIF's own definition: the sides on which the first row and first column show.
func stored(upright *Image, tag int) *Image {
	w, h := upright.Width, upright.Height
	out := New(w, h)
	if tag >= 5 {
		out = New(h, w)
	}
	for row := range out.Height {
		for column := range out.Width {
			shown := [...]image.Point{
				1: {column, row},                 // top, left
				2: {w - 1 - column, row},         // top, right
				3: {w - 1 - column, h - 1 - row}, // bottom, right
				4: {column, h - 1 - row},         // bottom, left
				5: {row, column},                 // left, top
				6: {w - 1 - row, column},         // right, top
				7: {w - 1 - row, h - 1 - column}, // right, bottom
				8: {row, h - 1 - column},         // left, bottom
			}[tag]
			copy(out.Row(row)[3*column:][:3], upright.Row(shown.Y)[3*shown.X:])
		}
	}
	return out
}

func exifBlock(order binary.AppendByteOrder, tag int) []byte {
	block := []byte("MM\x00*")
	if order == binary.LittleEndian {
		block = []byte("II*\x00")
	}
	block = order.AppendUint16(order.AppendUint32(block, 8), 2)
	for _, entry := range [][2]uint16{{0x0100, 6}, {0x0112, uint16(tag)}} {
		block = order.AppendUint16(order.AppendUint16(block, entry[0]), 3)
		block = append(order.AppendUint16(order.AppendUint32(block, 1), entry[1]), 0, 0)
	}
	return block
}

// withOrientation puts an EXIF block into a JPEG, after XMP and padding.
func withOrientation(jpeg, block []byte) []byte {
	xmp := jpegSegment(0xe1, []byte("http://ns.adobe.com/xap/1.0/\x00<x:xmpmeta/>"))
	return slices.Concat(jpeg[:2], xmp, []byte{0xff}, jpegSegment(0xe1, append([]byte(exifPrefix), block...)), jpeg[2:])
}

func TestEveryOrientationComesUpright(outer *testing.T) {
	testenv.Check(outer, func(t *rapid.T) {
		upright := noise(rapid.IntRange(1, 150).Draw(t, "width"), rapid.IntRange(1, 150).Draw(t, "height"))
		tag := rapid.IntRange(1, 8).Draw(t, "tag")
		block := exifBlock(rapid.SampledFrom([]binary.AppendByteOrder{binary.BigEndian, binary.LittleEndian}).Draw(t, "order"), tag)

		png := encode(outer, stored(upright, tag), ".png")
		at := rapid.SampledFrom([]int{33, len(png) - 12}).Draw(t, "before or after the pixels")
		png = slices.Insert(png, at, pngChunk("eXIf", block)...)
		if !equal(decode(outer, png), upright) {
			t.Fatal("the PNG is not upright")
		}
		jpeg := encode(outer, upright, ".jpg")
		if !equal(stored(decode(outer, withOrientation(jpeg, block)), tag), decode(outer, jpeg)) {
			t.Fatal("the JPEG is not upright")
		}

		wanted := rapid.SliceOfN(rapid.Bool(), upright.Height, upright.Height).Draw(t, "rows")
		few := Decoder{Rows: func(size image.Point) []bool { return wanted[:size.Y] }}
		img, err := few.Decode(outer.Context(), png)
		check(outer, err)
		for y := range wanted {
			if wanted[y] && !slices.Equal(img.Row(y), upright.Row(y)) {
				t.Fatalf("row %d is wrong where only some are wanted", y)
			}
		}
	})
}

func box(kind string, body ...string) string {
	var joined []byte
	for _, part := range body {
		joined = append(joined, part...)
	}
	return string(binary.BigEndian.AppendUint32(nil, uint32(8+len(joined)))) + kind + string(joined)
}

func int32s(values ...int32) string {
	out, _ := binary.Append(nil, binary.BigEndian, values)
	return string(out)
}

// heifFile has a thumbnail, item 1, and a main picture of 64x48 with more properties.
func heifFile(properties ...string) []byte {
	links := "\x00\x01\x01\x01" + "\x00\x02" + string(rune(1+len(properties))) + "\x82\x83\x84"[:1+len(properties)]
	all := append([]string{box("ispe", int32s(0, 8, 6)), box("ispe", int32s(0, 64, 48))}, properties...)
	return []byte(box("ftyp", "mif1", int32s(0), "avif") + box("meta", int32s(0), box("pitm", int32s(0), "\x00\x02"),
		box("iprp", box("ipco", all...), box("ipma", int32s(0, 2), links))) + box("mdat"))
}

// The pairs are those that Pillow and libavif write for each EXIF orientation.
func TestHEIFTurnsAndCrops(t *testing.T) {
	rot := func(quarters byte) string { return box("irot", string(quarters)) }
	mir := func(axis byte) string { return box("imir", string(axis)) }
	for tag, properties := range map[uint64][]string{
		1: {}, 2: {mir(1)}, 3: {rot(2)}, 4: {mir(0)}, 5: {rot(1), mir(0)}, 6: {rot(3)}, 7: {rot(3), mir(0)}, 8: {rot(1)},
	} {
		item, err := readHEIF(heifFile(properties...))
		if err != nil || item.turn != fromEXIF(tag) || item.shown != image.Rect(0, 0, 64, 48) {
			t.Errorf("orientation %d: %+v, %v", tag, item, err)
		}
		item, err = readHEIF(unturned(heifFile(properties...)))
		if err != nil || item.turn != upright {
			t.Errorf("ffmpeg would see orientation %d as %+v, %v", tag, item.turn, err)
		}
	}
	item, err := readHEIF(heifFile(box("clap", int32s(63, 1, 44, 1, -1, 2, 1, 1))))
	if err != nil || item.shown != image.Rect(0, 3, 63, 47) {
		t.Errorf("cropped to %v, %v", item.shown, err)
	}
	_, err = readHEIF(heifFile(box("clap", int32s(65, 1, 44, 1, 0, 1, 0, 1))))
	wantError(t, err, "no valid size")
}

func TestHEIFIsWholeFromAnyFFmpegOrRefused(t *testing.T) {
	item, coded := heifItem{coded: image.Pt(64, 48), shown: image.Rect(0, 0, 61, 45)}, noise(64, 48)
	even := image.Rect(0, 0, 60, 44)
	for _, decoded := range []*Image{coded, coded.Crop(item.shown), coded.Crop(even)} {
		got := New(61, 45)
		read, err := item.rows(decoded)
		check(t, err)
		check(t, read(got, 0))
		if !equal(got.Crop(even), coded.Crop(even)) || got.At(60, 44) != decoded.At(min(60, decoded.Width-1), min(44, decoded.Height-1)) {
			t.Errorf("wrong pixels from %v", decoded.Size())
		}
	}
	_, err := item.rows(noise(32, 32))
	wantError(t, err, "only a 32x32 tile")
}

// FuzzMetadata feeds every reader of EXIF and of containers that is our own.
func FuzzMetadata(f *testing.F) {
	block := exifBlock(binary.LittleEndian, 6)
	f.Add(block)
	f.Add(withOrientation(encode(f, noise(1, 1), ".jpg"), block))
	f.Add(slices.Insert(encode(f, noise(1, 1), ".png"), 33, pngChunk("eXIf", block)...))
	f.Add(heifFile(box("clap", int32s(63, 1, 44, 1, -1, 2, 1, 1)), box("irot", "\x01")))
	f.Fuzz(func(t *testing.T, data []byte) {
		jpegHeader(data)
		pngHeader(data)
		heifMetaOf(data).header(data)
		withPrimary(data, 1)
		var want header
		want.readEXIF(data)
		if pngHeader(append(make([]byte, 8), pngChunk("eXIf", data)...)).turn != want.turn {
			t.Error("the block reads otherwise inside a PNG")
		}
		if item, err := readHEIF(unturned(data)); err == nil && !item.shown.In(image.Rectangle{Max: item.coded}) {
			t.Errorf("%+v", item)
		}
	})
}
