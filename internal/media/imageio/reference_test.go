package imageio

import (
	"encoding/json"
	"image"
	"math"
	"os"
	"path"
	"strings"
	"testing"

	"ortrun/internal/base/testenv"
)

func meanColour(m *Image) (mean [3]float64) {
	for y := range m.Height {
		for i, v := range m.Row(y) {
			mean[i%3] += float64(v)
		}
	}
	for c := range mean {
		mean[c] /= float64(m.Width * m.Height)
	}
	return mean
}

func TestSharedImagesAreAsOpenCVReadsThem(t *testing.T) {
	lines, err := os.ReadFile(testenv.Shared(t, "reference", "images.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	d := Decoder{Background: NoBackground}
	for line := range strings.Lines(string(lines)) {
		var want struct {
			Source        string
			Width, Height int
			Mean          [3]float64 `json:"mean_rgb"`
			Quarter       [3]float64 `json:"top_left_quarter_mean_rgb"`
		}
		if err := json.Unmarshal([]byte(strings.ReplaceAll(line, "NaN", "null")), &want); err != nil {
			t.Fatal(err)
		}
		t.Run(want.Source, func(t *testing.T) {
			// The reference has two decimals, and most files are equal bit for bit.
			tolerance := 0.011
			switch folder := path.Dir(want.Source); {
			case folder == "avif":
				testenv.Program(t, "ffmpeg")
				tolerance = 1
			case !hasLibjpeg() && (folder == "jpeg" || path.Ext(want.Source) == ".jpg"):
				testenv.NotApplicable(t, "Go's JPEG decoder is not held to OpenCV's pixels")
			}
			img, err := d.ReadFile(t.Context(), testenv.Shared(t, "data", "images", want.Source))
			if strings.Contains(want.Source, "shortened") { // OpenCV makes these mostly grey
				wantError(t, err, "truncated JPEG")
				return
			}
			check(t, err)
			if want.Source == "avif/rot1mir0.avif" { // OpenCV leaves it on its side, against its container
				img = stored(img, 5)
			}
			if img.Width != want.Width || img.Height != want.Height {
				t.Fatalf("size %v, want %dx%d", img.Size(), want.Width, want.Height)
			}
			mean, quarter := meanColour(img), meanColour(img.Crop(image.Rect(0, 0, img.Width/2, img.Height/2)))
			for c := range 3 {
				// A picture of one pixel has no quarter, and the NaN passes.
				if math.Abs(mean[c]-want.Mean[c]) > tolerance || math.Abs(quarter[c]-want.Quarter[c]) > tolerance {
					t.Fatalf("means %.2f and %.2f, want %v and %v", mean, quarter, want.Mean, want.Quarter)
				}
			}
		})
	}
}

// HEIC needs ffmpeg 7 or later; an older one must be named as the cause.
func TestSharedHEIC(t *testing.T) {
	testenv.Program(t, "ffmpeg")
	img, err := new(Decoder).ReadFile(t.Context(), testenv.Shared(t, "data", "images", "heic", "samplefilehub.heif"))
	if err != nil {
		wantError(t, err, "HEIC: the ffmpeg on PATH is too old")
	} else if img.Size() != image.Pt(640, 426) {
		t.Errorf("size %v, want 640x426", img.Size())
	}
}

func TestAVIFWithoutFFmpeg(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := new(Decoder).ReadFile(t.Context(), testenv.Shared(t, "data", "images", "avif", "hopper.avif"))
	wantError(t, err, "AVIF: it needs ffmpeg")
}

// However a real file is cut, it gives an error or the whole picture.
func TestSharedImagesCutAnywhere(t *testing.T) {
	if !hasLibjpeg() {
		testenv.NotApplicable(t, "some of the files need libjpeg")
	}
	var d Decoder
	for _, name := range []string{
		"jpeg/video-001.q50.420.jpeg", "jpeg/video-001.q50.420.progressive.jpeg", "jpeg/restarts.jpg", "jpeg/testimgari.jpg",
		"jpeg/non-interleaved-mcu.jpg", "png/basi3p08.png", "webp/hopper.webp", "bmp/bmp_1bpp.bmp", "tiff/bw-gopher_ccittGroup4.tiff",
	} {
		data, err := os.ReadFile(testenv.Shared(t, "data", "images", name))
		check(t, err)
		whole := decode(t, data)
		for n := range data {
			if img, err := d.Decode(t.Context(), data[:n]); err == nil && !equal(img, whole) {
				t.Errorf("%s cut to %d of %d bytes gives other pixels", name, n, len(data))
			}
		}
	}
}

func BenchmarkDecode(b *testing.B) {
	for _, name := range []string{"coco/images/000000000139.jpg", "images/camera/pixel_12mp.jpg", "images/exif-orientation/Landscape_1.jpg", "images/exif-orientation/Landscape_6.jpg"} {
		file := testenv.Shared(b, "data", name)
		b.Run(path.Base(name), func(b *testing.B) {
			b.ReportAllocs()
			var d Decoder
			for b.Loop() {
				_, err := d.ReadFile(b.Context(), file)
				check(b, err)
			}
		})
	}
}
