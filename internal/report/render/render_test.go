package render

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"slices"
	"testing"

	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

const side = 64

var (
	profile  = []byte("0123456789abcdefRGB and the rest of a profile")
	captured = imageio.CaptureTime{Clock: "2024:05:06 07:08:09"}
	secret   = color.NRGBA{R: 255, B: 255}
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// photoOf decodes a picture that has green stripes where it is visible, and a secret colour elsewhere.
func photoOf(t *testing.T, background imageio.Background, visible func(x, y int) bool) *imageio.Image {
	src := image.NewNRGBA(image.Rect(0, 0, side, side))
	for i := range side * side {
		x, y := i%side, i/side
		src.SetNRGBA(x, y, secret)
		if visible(x, y) {
			src.SetNRGBA(x, y, color.NRGBA{G: uint8(60 + y%2*120), A: 255})
		}
	}
	var file bytes.Buffer
	check(t, png.Encode(&file, src))
	photo, err := (&imageio.Decoder{Background: background}).Decode(t.Context(), file.Bytes())
	check(t, err)
	photo.Metadata = imageio.Metadata{Profile: profile, Captured: captured}
	return photo
}

func disc(x, y int) bool { return (x-32)*(x-32)+(y-32)*(y-32) < 20*20 }

func boxAround(x1, y1, x2, y2 float64) *result.Record {
	return &result.Record{Width: side, Height: side, Task: result.Detect, Detections: []result.Detection{{Box: geom.Box{X1: x1, Y1: y1, X2: x2, Y2: y2}}}}
}

func wholeMatte() *result.Record {
	m := &result.Map{Values: slices.Repeat([]float32{1}, side*side), Rect: image.Rect(0, 0, side, side)}
	return &result.Record{Width: side, Height: side, Task: result.Matte, Map: m}
}

func enlarged(photo *imageio.Image) *result.Record {
	out := &result.Picture{Width: 2 * side, Height: 2 * side}
	for i := range 4 * side * side {
		out.Pix = append(out.Pix, photo.Row(i / out.Width / 2)[3*(i%out.Width/2):][:3]...)
	}
	return &result.Record{Width: side, Height: side, Task: result.Image, Output: out}
}

// saved returns the pixels and the metadata of the file that Make gives.
func saved(t *testing.T, photo *imageio.Image, rec *result.Record, opts Options) (at func(x, y int) color.NRGBA, _ imageio.Metadata) {
	t.Helper()
	picture, err := Make(photo, rec, opts)
	check(t, err)
	var file bytes.Buffer
	check(t, picture.Encode(&file))
	stored, _, err := image.Decode(bytes.NewReader(file.Bytes()))
	check(t, err)
	read, err := new(imageio.Decoder).Decode(t.Context(), file.Bytes())
	check(t, err)
	return func(x, y int) color.NRGBA { return color.NRGBAModel.Convert(stored.At(x, y)).(color.NRGBA) }, read.Metadata
}

func TestWhatWasTransparentStaysSoAndHoldsNoColour(t *testing.T) {
	for _, background := range []imageio.Background{{}, imageio.NoBackground} {
		for kind, rec := range map[Kind]*result.Record{Blurred: boxAround(12, 12, 52, 52), Cutout: wholeMatte(), Annotated: {Task: result.Detect}} {
			at, _ := saved(t, photoOf(t, background, disc), rec, Options{Kind: kind, Ext: ".webp"})
			for i := range side * side {
				x, y := i%side, i/side
				pixel := at(x, y)
				if disc(x, y) && (pixel.A != 255 || pixel.R > pixel.G) || !disc(x, y) && pixel != (color.NRGBA{}) {
					t.Fatalf("%s on %q: pixel %d, %d is %v", kind, background, x, y, pixel)
				}
			}
			if stripes := at(32, 33).G - at(32, 32).G; kind == Blurred == (stripes == 120) {
				t.Errorf("%s: the stripes differ by %d", kind, stripes)
			}
		}
	}
}

func TestWritingCannotBeReadFromTheAlpha(t *testing.T) {
	bars := func(x, y int) bool { return x%4 < 3 && y > 20 && y < 40 }
	at, _ := saved(t, photoOf(t, imageio.Background{}, bars), boxAround(0, 20, side, 40), Options{Kind: Blurred})
	for x := range side - 1 {
		if a, b := at(x, 30).A, at(x+1, 30).A; max(a, b)-min(a, b) > 8 || a == 0 {
			t.Fatalf("the alpha goes from %d to %d at column %d", a, b, x)
		}
	}
}

func TestMarksShowOnATransparentGround(t *testing.T) {
	at, _ := saved(t, photoOf(t, imageio.Background{}, disc), boxAround(2, 2, 62, 62), Options{Kind: Annotated})
	if line, beside := at(1, 40), at(6, 56); line.A != 255 || line.B < 200 || beside.A != 0 {
		t.Errorf("the box's line is %v, and the ground %v", line, beside)
	}
}

func TestANewPictureGetsAnEnlargedAlpha(t *testing.T) {
	photo := photoOf(t, imageio.Background{}, disc)
	at, _ := saved(t, photo, enlarged(photo), Options{Kind: Annotated, Ext: ".jpg"})
	if inside, outside := at(96, 64), at(110, 64); inside != (color.NRGBA{G: 60, A: 255}) || outside != (color.NRGBA{}) {
		t.Errorf("inside is %v, and outside %v", inside, outside)
	}
}

func TestACutoutOnAColour(t *testing.T) {
	blue := imageio.Plain(imageio.RGB{0, 0, 255})
	rec := wholeMatte()
	clear(rec.Map.Values[:side])
	at, _ := saved(t, photoOf(t, blue, func(int, int) bool { return true }), rec, Options{Kind: Cutout, Background: blue})
	if ground, subject := at(0, 0), at(0, 2); ground != (color.NRGBA{B: 255, A: 255}) || subject != (color.NRGBA{G: 60, A: 255}) {
		t.Errorf("the ground is %v, and the subject %v", ground, subject)
	}
}

func TestTheProfileIsAlwaysKeptAndTheTimeUnlessBlurred(t *testing.T) {
	for _, visible := range []func(x, y int) bool{disc, func(int, int) bool { return true }} {
		photo := func() *imageio.Image { return photoOf(t, imageio.Background{}, visible) }
		for _, c := range []struct {
			kind Kind
			rec  *result.Record
		}{{Annotated, boxAround(9, 9, 30, 30)}, {Annotated, enlarged(photo())}, {Cutout, wholeMatte()}, {Blurred, boxAround(0, 0, 20, 20)}} {
			_, got := saved(t, photo(), c.rec, Options{Kind: c.kind, Ext: ".tif"})
			if !bytes.Equal(got.Profile, profile) || (got.Captured == captured) == (c.kind == Blurred) {
				t.Errorf("%s of a %s: %+v", c.kind, c.rec.Task, got)
			}
		}
	}
}
