package report

import (
	"image"
	"image/color"
	"image/png"
	"strings"
	"testing"

	"ortrun/internal/base/replace"
	"ortrun/internal/media/imageio"
	"ortrun/internal/media/source"
	"ortrun/internal/result"
	"ortrun/internal/result/mask"
)

// savedPNG saves the files of a record of two pixels, a red and a green one, and opens out/a.png.
func savedPNG(t *testing.T, opts Options, rec *result.Record) image.Image {
	t.Helper()
	t.Chdir(t.TempDir())
	out, err := OpenFolders(opts, new(replace.Guard))
	must(t, err)
	rec.Width, rec.Height = 2, 1
	img := &imageio.Image{Pix: []uint8{200, 0, 0, 0, 200, 0}, Stride: 6, Width: 2, Height: 1}
	must(t, out.Files(source.Item{Path: "a.jpg", Rel: "a.jpg"}, rec, img))
	saved, err := png.Decode(strings.NewReader(read(t, "out/a.png")))
	must(t, err)
	return saved
}

func TestMapsAndCutouts(t *testing.T) {
	both := image.Rect(0, 0, 2, 1)
	matte := &result.Map{Max: 1, Values: []float32{0, 0.5}, Rect: both}
	first := &result.Mask{Pixels: mask.Pack(&image.Alpha{Pix: []uint8{255, 0}, Stride: 2, Rect: both})}
	maps, cutouts := Options{Maps: "out"}, Options{Cutouts: "out"}
	for name, c := range map[string]struct {
		opts Options
		rec  result.Record
		want [2]color.Color
	}{
		"classes": {
			maps, result.Record{Task: result.Semantic, ClassMap: &result.ClassMap{Classes: []uint16{0, 15}, Rect: both}},
			[2]color.Color{color.Gray{0}, color.Gray{15}},
		},
		"depth": {
			maps, result.Record{Task: result.Depth, Map: &result.Map{Min: 3, Max: 7, Values: []float32{4, 7}, Rect: both}},
			[2]color.Color{color.Gray16{16384}, color.Gray16{65535}},
		},
		"matte":          {maps, result.Record{Task: result.Matte, Map: matte}, [2]color.Color{color.Gray{0}, color.Gray{128}}},
		"matte's cutout": {cutouts, result.Record{Task: result.Matte, Map: matte}, [2]color.Color{color.NRGBA{}, color.NRGBA{0, 200, 0, 128}}},
		"mask's cutout": {
			cutouts, result.Record{Task: result.Segment, Detections: []result.Detection{{Mask: first}}},
			[2]color.Color{color.NRGBA{200, 0, 0, 255}, color.NRGBA{}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			saved := savedPNG(t, c.opts, &c.rec)
			if got := [2]color.Color{saved.At(0, 0), saved.At(1, 0)}; got != c.want || saved.Bounds() != both {
				t.Errorf("the pixels of %v are %v, want %v", saved.Bounds(), got, c.want)
			}
		})
	}
}
