package imageio

import (
	"bytes"
	"errors"
	"image"
	"image/color"
	"image/gif"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"ortrun/internal/base/testenv"
)

var animations = []string{"moving.gif", "moving.webp", "moving.png", "moving-cleared.png"}

// wantSquare checks a picture in which a red square has moved so many steps, above a blue bar.
func wantSquare(t *testing.T, img *Image, steps int, ground RGB, tolerance uint8) {
	t.Helper()
	for place := range 5 {
		want := ground
		if place == steps {
			want = RGB{255, 0, 0}
		}
		wantColour(t, img, 8*place+4, 8, want, tolerance)
		wantColour(t, img, 8*place+4, 22, RGB{0, 0, 255}, tolerance)
	}
}

func TestAnimations(t *testing.T) {
	for _, name := range animations {
		t.Run(name, func(t *testing.T) {
			file := File{Data: byPillow(t, name)}
			a, err := file.Animation(t.Context(), 0)
			check(t, err)
			if file.Content() != Animated || a.Plays != 3 || a.LastDuration() != 300*time.Millisecond {
				t.Errorf("content %d, %d plays, the last frame for %s", file.Content(), a.Plays, a.LastDuration())
			}
			var img Image
			for i, want := range []int64{0, 100, 300, 350} {
				shownAt, err := a.Next(t.Context(), &img)
				check(t, err)
				if shownAt.Milliseconds() != want {
					t.Errorf("frame %d is shown at %s", i, shownAt)
				}
				Background{}.Apply(&img)
				wantSquare(t, &img, i, White, 0)
			}
			if _, err := a.Next(t.Context(), &img); !errors.Is(err, io.EOF) {
				t.Errorf("the end is %v", err)
			}
			if first := decode(t, file.Data); first.Warning != OnlyFirst {
				t.Errorf("its first frame alone has the warning %q", first.Warning)
			}
		})
	}
}

func TestAnAnimatedAVIF(t *testing.T) {
	testenv.Program(t, "ffmpeg")
	file := File{Data: byPillow(t, "moving.avif")}
	a, err := file.Animation(t.Context(), 0)
	check(t, err)
	if file.Content() != Animated || a.Frames() != 4 || a.LastDuration() != 300*time.Millisecond {
		t.Errorf("content %d, %d frames, the last for %s", file.Content(), a.Frames(), a.LastDuration())
	}
	var img Image
	for i, want := range []int64{0, 100, 300, 350} {
		shownAt, err := a.Next(t.Context(), &img)
		check(t, err)
		if shownAt.Milliseconds() != want {
			t.Errorf("frame %d is shown at %s", i, shownAt)
		}
		Background{}.Apply(&img)
		wantSquare(t, &img, i, White, 20)
	}
	if first := decode(t, file.Data); first.Warning != OnlyFirst {
		t.Errorf("its first frame alone has the warning %q", first.Warning)
	}
	_, end := playAll(t, file.Data[:len(file.Data)-20])
	wantError(t, end, "truncated")
}

func TestAFrameThatIsTakenBack(t *testing.T) {
	dot := func(x, width int, c color.Color) *image.Paletted {
		return image.NewPaletted(image.Rect(x, 0, x+width, 1), color.Palette{c})
	}
	var file bytes.Buffer
	check(t, gif.EncodeAll(&file, &gif.GIF{
		Image: []*image.Paletted{dot(0, 2, color.White), dot(0, 1, color.Black), dot(1, 1, color.Black)},
		Delay: []int{0, 0, 0}, Disposal: []byte{gif.DisposalNone, gif.DisposalPrevious, gif.DisposalNone},
	}))
	a, err := File{Data: file.Bytes()}.Animation(t.Context(), 0)
	check(t, err)
	var img Image
	for _, want := range [][2]RGB{{White, White}, {Black, White}, {White, Black}} {
		_, err := a.Next(t.Context(), &img)
		check(t, err)
		wantColour(t, &img, 0, 0, want[0], 0)
		wantColour(t, &img, 1, 0, want[1], 0)
	}
}

func TestStillPicturesAreSingle(t *testing.T) {
	for _, name := range []string{"photo.jpg", "alpha.png", "alpha.tif", "alpha.webp"} {
		if got := (File{Data: byPillow(t, name)}).Content(); got != Single {
			t.Errorf("%s has the content %d", name, got)
		}
	}
}

// playAll returns how an animation ends.
func playAll(t *testing.T, data []byte) (frames int, end error) {
	a, err := File{Data: data}.Animation(t.Context(), 1<<16)
	for ; err == nil; frames++ {
		_, err = a.Next(t.Context(), new(Image))
	}
	return frames - 1, err
}

func TestAnAnimationThatIsCutOffFailsAfterItsGoodFrames(t *testing.T) {
	for _, name := range animations {
		data := byPillow(t, name)
		frames, end := playAll(t, data[:len(data)-20])
		if wantError(t, end, "truncated"); frames != 3 {
			t.Errorf("%s gives %d frames", name, frames)
		}
	}
}

func FuzzAnimation(f *testing.F) {
	for _, name := range animations {
		f.Add(byPillow(f, name))
	}
	f.Add(byPillow(f, "pages.tif"))
	f.Add(byPillow(f, "moving.avif"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if (File{Data: data}).Content() != Animated {
			return
		}
		if _, end := playAll(t, data); strings.Contains(end.Error(), "runtime error") {
			t.Fatal(end)
		}
	})
}

func TestPages(t *testing.T) {
	const resampled = 40
	for name, want := range map[string]struct {
		ground    RGB
		tolerance uint8
	}{"pages.tif": {White, 0}, "pages.pdf": {Black, resampled}} {
		t.Run(name, func(t *testing.T) {
			for _, file := range []File{{Data: byPillow(t, name)}, {Path: "testdata/pillow/" + name}} {
				doc, err := file.Document(t.Context())
				check(t, err)
				if file.Content() != Paged || doc.Pages != 4 || doc.Damage != nil {
					t.Fatalf("content %d, %d pages, damage %v", file.Content(), doc.Pages, doc.Damage)
				}
				for _, page := range []int{3, 1, 4, 2} {
					img, err := new(Decoder).ReadPage(t.Context(), doc, page)
					check(t, err)
					if img.Size() != patternSize || img.Warning != "" {
						t.Fatalf("page %d is %v, with the warning %q", page, img.Size(), img.Warning)
					}
					wantSquare(t, img, page-1, want.ground, want.tolerance)
				}
				_, err = (&Decoder{MaxPixels: 100}).ReadPage(t.Context(), doc, 1)
				wantError(t, err, "above the limit")
			}
		})
	}
}

func TestDocumentsThatAreCutOff(t *testing.T) {
	data := byPillow(t, "pages.tif")
	doc, err := File{Data: data[:len(data)*6/10]}.Document(t.Context())
	check(t, err)
	if wantError(t, doc.Damage, "truncated TIFF"); doc.Pages != 2 {
		t.Errorf("%d pages", doc.Pages)
	}
	data = byPillow(t, "pages.pdf")
	_, err = File{Data: slices.Clone(data[:len(data)/2])}.Document(t.Context())
	wantError(t, err, "the PDF is cut off or damaged")
}

func TestPDFWithoutPoppler(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := File{Path: "testdata/pillow/pages.pdf"}.Document(t.Context())
	wantError(t, err, "a PDF needs poppler")
}
