package imageio

import (
	"bytes"
	"errors"
	"image"
	"image/color"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ortrun/internal/base/testenv"
	"ortrun/internal/media/libtiff"
)

// level is the pattern in the files of testdata, which testdata/generate.py writes.
func level(x, y, band int) int { return 3*x + 2*y + 9*band }

var patternSize = image.Pt(40, 24)

// fixture returns a file of testdata, if what decodes it is installed.
func fixture(t testing.TB, name string) []byte {
	t.Helper()
	if strings.HasPrefix(filepath.Ext(name), ".j") {
		testenv.Program(t, "ffmpeg")
	} else if libtiff.Library() == "" {
		testenv.Lacks(t, "libtiff")
	}
	data, err := os.ReadFile(filepath.Join("testdata", name))
	check(t, err)
	return data
}

// wantPattern holds the samples that at returns against a band of the pattern.
func wantPattern(t *testing.T, band, tolerance int, at func(x, y int) uint8) {
	t.Helper()
	for y := range patternSize.Y {
		for x := range patternSize.X {
			if got, want := int(at(x, y)), level(x, y, band); got < want-tolerance || got > want+tolerance {
				t.Fatalf("band %d is %d at (%d, %d), want %d", band, got, x, y, want)
			}
		}
	}
}

func TestAerialFormats(t *testing.T) {
	for name, want := range map[string]struct {
		grey      bool
		tolerance int
		warning   Warning
	}{
		"big.tif": {}, "big-endian-16.tif": {}, "planar.tif": {}, "zstd-tiles.tif": {}, "turned.tif": {},
		"cmyk-turned.tif": {}, "thumbnail-first.tif": {}, "infrared.tif": {},
		"jpeg.tif":         {tolerance: 5}, // lossy, with colour at half the resolution
		"five-samples.tif": {grey: true, warning: UnnamedBands},
		"ten-pages.tif":    {grey: true, warning: OnlyFirst},
		"rgb.jp2":          {}, "rgb.j2k": {}, "rgba.jp2": {},
		"grey.jp2": {grey: true},
		"deep.jp2": {},
	} {
		t.Run(name, func(t *testing.T) {
			img := decode(t, fixture(t, name))
			if img.Size() != patternSize || img.Warning != want.warning || img.Bands != nil {
				t.Fatalf("size %v, warning %q, %d bands", img.Size(), img.Warning, len(img.Bands))
			}
			for c := range 3 {
				band := c
				if want.grey {
					band = 0
				}
				wantPattern(t, band, want.tolerance, func(x, y int) uint8 { return img.Row(y)[3*x+c] })
			}
		})
	}
}

func TestBands(t *testing.T) {
	for name, order := range map[string][]int{
		"ten-pages.tif":    {0, 1, 2, 3, 4, 5, 6, 7, 8, 9},
		"five-samples.tif": {0, 1, 2, 3, 4},
		"infrared.tif":     {2, 1, 0, 3}, // as OpenCV gives them to Ultralytics
	} {
		t.Run(name, func(t *testing.T) {
			d := Decoder{Bands: len(order)}
			img, err := d.Decode(t.Context(), fixture(t, name))
			check(t, err)
			if len(img.Bands) != len(order) || img.Size() != patternSize || img.Warning != "" {
				t.Fatalf("%d bands of %v, warning %q", len(img.Bands), img.Size(), img.Warning)
			}
			for i, band := range order {
				wantPattern(t, band, 0, func(x, y int) uint8 { return img.Bands[i].GrayAt(x, y).Y })
			}
			wantPattern(t, order[2], 0, func(x, y int) uint8 { return img.Row(y)[3*x] })
		})
	}
}

func TestWrongBandsAreRefused(t *testing.T) {
	d := Decoder{Bands: 4}
	_, err := d.Decode(t.Context(), fixture(t, "ten-pages.tif"))
	wantError(t, err, "the model takes 4 bands, but this TIFF has 10 bands")
	_, err = d.Decode(t.Context(), encode(t, noise(8, 8), ".png"))
	wantError(t, err, "the model takes 4 bands, but this is a PNG file")

	d = Decoder{Bands: 10, MaxPixels: 1000}
	if _, err := d.Decode(t.Context(), fixture(t, "ten-pages.tif")); !errors.Is(err, ErrTooLarge) {
		t.Errorf("the bands together are not held to a limit: %v", err)
	}
}

func TestBandsTurnAsColoursDo(t *testing.T) {
	want := noise(5, 3).WithBands(1)
	for tag := 1; tag <= 8; tag++ {
		got := fromEXIF(uint64(tag)).band(stored(want, tag).Clone().WithBands(1).Bands[0])
		if got.Rect != want.Bounds() || !bytes.Equal(got.Pix, want.Bands[0].Pix) {
			t.Errorf("orientation %d", tag)
		}
	}
}

func TestWhatCannotBeShownIsRefused(t *testing.T) {
	for name, want := range map[string]string{"raw.dng": "raw file", "raw.nef": "raw file", "float.tif": "floating-point"} {
		wantError(t, refusal(t, fixture(t, name)), want)
		if !IsImageName(name) && name != "raw.nef" {
			t.Errorf("a folder's walk would pass over %s", name)
		}
	}
}

func TestCutOffAerialFilesAreRefused(t *testing.T) {
	for _, name := range []string{"planar.tif", "zstd-tiles.tif", "jpeg.tif", "cmyk-turned.tif", "rgb.jp2", "rgb.j2k"} {
		data := fixture(t, name)
		for size := 16; size < len(data)-1; size += 13 {
			if refusal(t, data[:size]) == nil {
				t.Fatalf("%s is read from %d of its %d bytes", name, size, len(data))
			}
		}
		wantError(t, refusal(t, data[:len(data)-10]), "truncated")
	}
}

func TestNarrowRangeGetsAWarning(t *testing.T) {
	for _, c := range []struct {
		low, high int
		want      Warning
	}{{0, 4095, NarrowRange}, {0, 16383, NarrowRange}, {29000, 31000, NarrowRange}, {0, 65535, ""}, {5000, 30000, ""}} {
		grey := image.NewGray16(image.Rect(0, 0, 100, 100))
		for i := range 100 * 100 {
			grey.SetGray16(i%100, i/100, color.Gray16{uint16(c.low + i*(c.high-c.low)/9999)})
		}
		grey.SetGray16(5, 5, color.White) // a hot pixel
		var file bytes.Buffer
		check(t, png.Encode(&file, grey))
		if got := decode(t, file.Bytes()).Warning; got != c.want {
			t.Errorf("from %d to %d: warning %q", c.low, c.high, got)
		}
	}
	if got := decode(t, encode(t, New(8, 8), ".png")).Warning; got != "" {
		t.Errorf("a black picture of 8 bits: warning %q", got)
	}
	if got := decode(t, fixture(t, "twelve-bits.tif")).Warning; got != NarrowRange {
		t.Errorf("twelve bits in a TIFF: warning %q", got)
	}
}

func FuzzTIFF(f *testing.F) {
	names, _ := filepath.Glob("testdata/*.tif")
	for _, name := range names {
		f.Add(fixture(f, filepath.Base(name)), uint8(0))
	}
	f.Add(fixture(f, "ten-pages.tif"), uint8(10))
	f.Add(fixture(f, "infrared.tif"), uint8(4))
	f.Fuzz(func(t *testing.T, data []byte, bands uint8) {
		d := Decoder{MaxPixels: 1 << 16, Bands: int(bands)}
		img, err := d.Decode(t.Context(), data)
		if err != nil && strings.Contains(err.Error(), "runtime error") {
			t.Fatal(err)
		}
		if err == nil && len(img.Bands) != d.Bands {
			t.Fatalf("%d bands, want %d", len(img.Bands), d.Bands)
		}
	})
}
