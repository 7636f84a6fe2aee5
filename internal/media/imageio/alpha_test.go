package imageio

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/color"
	"image/png"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/image/tiff"

	"ortrun/internal/base/testenv"
	"ortrun/internal/media/libtiff"
)

// byPillow returns a file that testdata/pillow/write.py wrote, if what decodes it is installed.
func byPillow(t testing.TB, name string) []byte {
	t.Helper()
	if program, ok := map[string]string{".avif": "ffmpeg", ".jp2": "ffmpeg", ".pdf": "pdftoppm"}[filepath.Ext(name)]; ok {
		testenv.Program(t, program)
	}
	if name == "alpha-big.tif" && libtiff.Library() == "" {
		testenv.Lacks(t, "libtiff")
	}
	data, err := os.ReadFile(filepath.Join("testdata", "pillow", name))
	check(t, err)
	return data
}

func wantColour(t *testing.T, img *Image, x, y int, want RGB, tolerance uint8) {
	t.Helper()
	got := RGB(img.Row(y)[3*x:])
	for c := range got {
		if max(got[c], want[c])-min(got[c], want[c]) > tolerance {
			t.Fatalf("pixel %d, %d is %v, want %v", x, y, got, want)
		}
	}
}

func TestEveryFormatIsLaidOnTheBackground(t *testing.T) {
	const lossy = 4
	for name, tolerance := range map[string]uint8{
		"alpha.png": 0, "alpha-palette.png": 0, "alpha.tif": 0, "alpha-big.tif": 0, "alpha.webp": 0, "alpha.jp2": 0,
		"alpha-lossy.webp": lossy, "alpha.avif": lossy,
	} {
		t.Run(name, func(t *testing.T) {
			for background, want := range map[Background][2]RGB{
				{}:                    {{127, 127, 227}, White},
				Plain(RGB{0, 255, 0}): {{0, 127, 100}, {0, 255, 0}},
			} {
				img, err := (&Decoder{Background: background}).Decode(t.Context(), byPillow(t, name))
				check(t, err)
				wantColour(t, img, 4, 9, RGB{0, 0, 200}, tolerance)
				wantColour(t, img, 19, 9, want[0], tolerance)
				wantColour(t, img, 35, 9, want[1], tolerance)
			}
		})
	}
}

// onePixel encodes a picture with a transparent pixel and then c.
func onePixel(t *testing.T, c color.NRGBA) []byte {
	src := image.NewNRGBA(image.Rect(0, 0, 2, 1))
	src.SetNRGBA(1, 0, c)
	var file bytes.Buffer
	check(t, png.Encode(&file, src))
	return file.Bytes()
}

func TestWhatIsWhiteIsLaidOnBlack(t *testing.T) {
	for content, want := range map[color.NRGBA]RGB{
		{255, 255, 255, 255}: Black, {235, 235, 230, 90}: Black, {255, 255, 0, 255}: White, {0, 0, 0, 255}: White,
	} {
		wantColour(t, decode(t, onePixel(t, content)), 0, 0, want, 0)
	}
}

func TestAnAlphaOfZerosIsIgnored(t *testing.T) {
	img := decode(t, onePixel(t, color.NRGBA{200, 100, 50, 0}))
	wantColour(t, img, 1, 0, RGB{200, 100, 50}, 0)
	if img.Alpha != nil {
		t.Error("it has an alpha")
	}
}

func TestNoBackgroundDropsTheAlphaWithoutBlending(t *testing.T) {
	eight, sixteen := image.NewNRGBA(image.Rect(0, 0, 1, 1)), image.NewNRGBA64(image.Rect(0, 0, 1, 1))
	eight.SetNRGBA(0, 0, color.NRGBA{200, 100, 50, 1})
	sixteen.SetNRGBA64(0, 0, color.NRGBA64{R: 0xc8ff, G: 0x6480, B: 0x3201, A: 0x0100})
	for _, src := range []image.Image{eight, sixteen, image.NewPaletted(eight.Rect, color.Palette{eight.At(0, 0)})} {
		var file bytes.Buffer
		check(t, png.Encode(&file, src))
		img, err := (&Decoder{Background: NoBackground}).Decode(t.Context(), file.Bytes())
		check(t, err)
		wantColour(t, img, 0, 0, RGB{200, 100, 50}, 0)
	}
}

func TestPremultipliedColoursAreNotDarkenedTwice(t *testing.T) {
	src := image.NewRGBA(image.Rect(0, 0, 1, 1))
	src.SetRGBA(0, 0, color.RGBA{0, 0, 100, 128})
	var file bytes.Buffer
	check(t, tiff.Encode(&file, src, nil))
	wantColour(t, decode(t, file.Bytes()), 0, 0, RGB{127, 127, 227}, 1)
}

func TestAlphaIsTurnedWithThePicture(t *testing.T) {
	data := byPillow(t, "alpha-palette.png")
	img := decode(t, append(append(data[:33:33], pngChunk("eXIf", exifBlock(binary.BigEndian, 8))...), data[33:]...))
	wantColour(t, img, 9, 2, White, 0)
	wantColour(t, img, 9, 37, RGB{0, 0, 200}, 0)
}

func TestBackgroundAsAFlag(t *testing.T) {
	for text, want := range map[string]string{"White": "#ffffff", "#0F0": "#00ff00", "102030": "#102030", "none": "none", "auto": ""} {
		var b Background
		if err := b.Set(text); err != nil || b.String() != want {
			t.Errorf("%s gives %q and %v", text, b, err)
		}
	}
	for _, text := range []string{"", "#12345", "whiteish", "#11223344"} {
		wantError(t, new(Background).Set(text), "expected a colour")
	}
}
