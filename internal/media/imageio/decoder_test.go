package imageio

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"image"
	"image/color"
	"image/gif"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/base/testenv"
)

func hasLibjpeg() bool { return strings.HasPrefix(JPEGDecoder(), "libjpeg") }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("error %v, want %q", err, part)
	}
}

func noise(width, height int) *Image {
	img := New(width, height)
	_, _ = rand.NewChaCha8([32]byte{}).Read(img.Pix)
	return img
}

func encode(t testing.TB, img *Image, ext string) []byte {
	t.Helper()
	var file bytes.Buffer
	check(t, Encode(&file, img, ext))
	return file.Bytes()
}

func decode(t testing.TB, data []byte) *Image {
	t.Helper()
	img, err := new(Decoder).Decode(t.Context(), data)
	check(t, err)
	return img
}

func refusal(t testing.TB, data []byte) error {
	_, err := new(Decoder).Decode(t.Context(), data)
	return err
}

func equal(a, b *Image) bool {
	return a.Size() == b.Size() && bytes.Equal(a.Clone().Pix, b.Clone().Pix)
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestCropSurvivesEncoding(t *testing.T) {
	crop := noise(200, 150).Crop(image.Rect(3, 5, 170, 900))
	for _, ext := range []string{".png", ".BMP", ".tiff"} {
		if !equal(decode(t, encode(t, crop, ext)), crop) {
			t.Errorf("%s changes the pixels", ext)
		}
	}
	wantError(t, Encode(io.Discard, crop, ".webp"), "the formats are")
	wantError(t, Encode(io.Discard, crop.Crop(image.Rect(500, 0, 600, 9)), ".jpg"), "0x0")
	if Encode(io.Discard, New(70000, 1), ".jpg") == nil {
		t.Error("wrote a JPEG wider than the format allows")
	}

	// Grey noise keeps its detail in JPEG, and outgrows the writer's first buffer.
	grey := noise(900, 700)
	for p := range slices.Chunk(grey.Pix, 3) {
		p[1], p[2] = p[0], p[0]
	}
	crop = grey.Crop(image.Rect(3, 5, 890, 690))
	want := crop.Clone().Pix
	for i, v := range decode(t, encode(t, crop, ".jpg")).Pix {
		if math.Abs(float64(v)-float64(want[i])) > 12 {
			t.Fatalf("byte %d is %d, want about %d", i, v, want[i])
		}
	}
}

func TestFirstFrameKeepsItsPlace(t *testing.T) {
	frame := image.NewPaletted(image.Rect(1, 1, 2, 2), color.Palette{color.White})
	var file bytes.Buffer
	check(t, gif.EncodeAll(&file, &gif.GIF{Image: []*image.Paletted{frame}, Delay: []int{0}, Config: image.Config{Width: 3, Height: 2}}))
	d := Decoder{Background: NoBackground}
	_, err := d.Decode(t.Context(), encode(t, noise(3, 2), ".png")) // to be overwritten
	check(t, err)
	img, err := d.Decode(t.Context(), file.Bytes())
	check(t, err)
	want := New(3, 2)
	copy(want.Row(1)[3:], "\xff\xff\xff")
	if !equal(img, want) {
		t.Errorf("pixels %v", img.Pix)
	}
}

func TestWhatIsNoImage(t *testing.T) {
	for content, want := range map[string]string{
		"":                                      "not an image: the file is empty",
		"\ufeff\n<!DOCTYPE html><title>404":     "found HTML or XML, expected JPEG",
		`<?xml version="1.0"?><svg>`:            "found SVG",
		"version https://git-lfs.github.com/sp": "Git LFS pointer",
		"\x00\x00\x00\x14ftypisom\x00\x00\x02":  "found a video",
		"BMW owners, \x1b[31mread this":         `found the bytes "BMW owners, "`,
		"\xff\xd8\xff":                          "truncated JPEG",
		"\x00\x00\x00\x10ftypheic\x00\x00\x00":  "truncated HEIC",
	} {
		wantError(t, refusal(t, []byte(content)), want)
	}
	_, err := Load(rand.NewChaCha8([32]byte{})) // endless
	wantError(t, err, "not an image")
}

func TestUnreadableFiles(t *testing.T) {
	var d Decoder
	dir := t.TempDir()
	path := filepath.Join(dir, "a.jpg")
	for _, path := range []string{dir, path} {
		_, err := d.ReadFile(t.Context(), path)
		wantError(t, err, "cannot read the file")
		if strings.Contains(err.Error(), dir) {
			t.Errorf("%q repeats the path", err)
		}
	}
	check(t, os.WriteFile(path, encode(t, noise(32, 32), ".jpg"), 0o666))
	check(t, os.Truncate(path, MaxFileSize+1))
	_, err := d.ReadFile(t.Context(), path)
	wantError(t, err, "size is above the limit")
}

func TestCutOffFilesAreRefused(t *testing.T) {
	for _, ext := range []string{".jpg", ".png", ".bmp", ".tif"} {
		data := encode(t, noise(100, 100), ext)
		wantError(t, refusal(t, data[:len(data)/2]), "truncated")
	}
	data := encode(t, noise(100, 100), ".jpg")
	half := data[: len(data)/2 : len(data)/2]
	for name, cut := range map[string][]byte{"closed": append(half, 0xff, endOfImage), "filled": append(half, make([]byte, len(data))...)} {
		if refusal(t, cut) == nil {
			t.Errorf("half a JPEG is read once it is %s", name)
		}
	}
}

func TestJPEGEndDoesNotMatter(t *testing.T) {
	data := encode(t, noise(100, 100), ".jpg")
	for name, variant := range map[string][]byte{
		"no end marker": data[:len(data)-2],
		"zeros":         slices.Concat(data, make([]byte, 4096)),
		"more data":     slices.Concat(data, bytes.Repeat([]byte("\xff\xda\x00\x02ftyp"), 200)),
	} {
		if !equal(decode(t, variant), decode(t, data)) {
			t.Errorf("other pixels with %s", name)
		}
	}
}

func TestScansAreBounded(t *testing.T) {
	// One grey block, and scans that each say that its first coefficient is 0.
	progressive := func(scans int) []byte {
		return slices.Concat([]byte{0xff, startOfImage},
			jpegSegment(0xdb, append([]byte{0}, bytes.Repeat([]byte{1}, 64)...)),
			jpegSegment(0xc2, []byte{8, 0, 8, 0, 8, 1, 1, 0x11, 0}),
			jpegSegment(0xc4, append([]byte{0, 1}, make([]byte, 16)...)),
			bytes.Repeat(append(jpegSegment(startOfScan, []byte{1, 1, 0, 0, 0, 0}), 0x7f), scans),
			[]byte{0xff, endOfImage})
	}
	if img := decode(t, progressive(maxScans)); img.Pix[0] != 128 {
		t.Errorf("grey is %d", img.Pix[0])
	}
	wantError(t, refusal(t, progressive(maxScans+1)), "limit of 100 scans")
}

func TestPixelLimitIsHeldAgainstTheHeader(t *testing.T) {
	header := []byte{0, 0, 0xea, 0x60, 0, 0, 0xea, 0x60, 8, 2, 0, 0, 0}
	bomb := slices.Concat([]byte("\x89PNG\r\n\x1a\n"), pngChunk("IHDR", header), pngChunk("IDAT", nil))
	if n := allocated(func() { wantError(t, refusal(t, bomb), "60000x60000, above the limit") }); n > 1<<20 {
		t.Errorf("allocated %d bytes", n)
	}
	for _, ext := range []string{".jpg", ".png", ".bmp", ".tif"} {
		data := encode(t, noise(30, 20), ext)
		_, err := (&Decoder{MaxPixels: 600}).Decode(t.Context(), data)
		check(t, err)
		_, err = (&Decoder{MaxPixels: 599}).Decode(t.Context(), data)
		wantError(t, err, "30x20, above the limit of 599")
	}
}

func TestNothingLargeIsAllocatedPerJPEG(t *testing.T) {
	if !hasLibjpeg() {
		testenv.NotApplicable(t, "Go's decoder makes a new picture each time")
	}
	path := filepath.Join(t.TempDir(), "a.jpg")
	check(t, os.WriteFile(path, withOrientation(encode(t, noise(640, 480), ".jpg"), exifBlock(binary.BigEndian, 6)), 0o666))
	var d Decoder
	read := func() {
		_, err := d.ReadFile(t.Context(), path)
		check(t, err)
		d.Release()
	}
	read()
	if n := allocated(read); n > 16<<10 {
		t.Errorf("allocated %d bytes", n)
	}
}

func TestDecodingIsCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := new(Decoder).Decode(ctx, encode(t, noise(8, 8), ".jpg")); !errors.Is(err, context.Canceled) {
		t.Errorf("error %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, ext := range []string{".jpg", ".png", ".bmp", ".tif"} {
		f.Add(encode(f, noise(9, 7), ext))
	}
	f.Add([]byte("RIFF\x1a\x00\x00\x00WEBPVP8L\x0d\x00\x00\x00\x2f\x00\x00\x00\x10\x07\x10\x11\x11\x88\x88\xfe\x07\x00"))
	d := Decoder{MaxPixels: 1 << 16}
	f.Fuzz(func(t *testing.T, data []byte) {
		img, err := d.Decode(t.Context(), data)
		if err != nil && strings.Contains(err.Error(), "runtime error") {
			t.Fatal(err)
		}
		if err == nil && (len(img.Pix) != 3*img.Width*img.Height || img.Width*img.Height > d.MaxPixels) {
			t.Fatalf("%d bytes for %v", len(img.Pix), img.Size())
		}
	})
}

func TestEachSideIsLimited(t *testing.T) {
	for _, size := range [][2]uint32{{119_000_000, 1}, {1, MaxSide + 1}} {
		header := append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, size[0]), size[1]), 1, 0, 0, 0, 0)
		thin := slices.Concat([]byte(pngSignature), pngChunk("IHDR", header), pngChunk("IDAT", nil))
		var err error
		if n := allocated(func() { err = refusal(t, thin) }); n > 1<<20 || !errors.Is(err, ErrTooLarge) {
			t.Errorf("%v: error %v after %d bytes were allocated", size, err, n)
		}
	}
	if got := decode(t, encode(t, New(MaxSide, 1), ".png")); got.Width != MaxSide {
		t.Errorf("the size is %v", got.Size())
	}
}
