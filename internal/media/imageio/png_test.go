package imageio

import (
	"bytes"
	"compress/zlib"
	"image"
	"image/png"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

// randomPNG draws a colour PNG in which each row has any filter, and whose data may be a byte too short or long.
func randomPNG(t *rapid.T) []byte {
	width, height := rapid.IntRange(1, 9).Draw(t, "width"), rapid.IntRange(1, stripRows+3).Draw(t, "height")
	pixelLen := rapid.IntRange(3, 4).Draw(t, "bytes in a pixel")
	var rows []byte
	for range height {
		rows = append(rows, rapid.ByteMax(4).Draw(t, "filter"))
		rows = append(rows, rapid.SliceOfN(rapid.Byte(), width*pixelLen, width*pixelLen).Draw(t, "row")...)
	}
	spare := rapid.SampledFrom([]int{0, 0, 0, 0, -1, 1}).Draw(t, "spare bytes")
	var deflated bytes.Buffer
	w := zlib.NewWriter(&deflated)
	_, _ = w.Write(append(rows, 0)[:len(rows)+spare])
	_ = w.Close()
	cut := rapid.IntRange(0, deflated.Len()).Draw(t, "end of the first chunk")
	header := []byte{0, 0, 0, byte(width), 0, 0, 0, byte(height), 8, byte(4*pixelLen - 10), 0, 0, 0}
	return slices.Concat([]byte(pngSignature), pngChunk("IHDR", header),
		pngChunk("IDAT", deflated.Bytes()[:cut]), pngChunk("IDAT", deflated.Bytes()[cut:]), pngChunk("IEND", nil))
}

func TestPlainPNGsAreReadAsGoReadsThem(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		file := randomPNG(t)
		if _, parts := plainPNG(file); parts == nil {
			t.Fatal("the file is not taken for a plain one")
		}
		want, wantErr := png.Decode(bytes.NewReader(file))
		got, err := (&Decoder{keepsAlpha: true}).Decode(outer.Context(), file)
		if (err == nil) != (wantErr == nil) {
			t.Fatalf("got the error %v, want %v", err, wantErr)
		}
		if err == nil && (!bytes.Equal(got.Clone().Pix, From(want).Pix) || !cmp.Equal(got.Alpha, alphaOf(want))) {
			t.Fatal("the pixels differ")
		}
	})
}

func TestPaethsPredictorFollowsItsDefinition(t *testing.T) {
	for i := range 1 << 24 {
		left, above, corner := i&255, i>>8&255, i>>16
		estimate, want := left+above-corner, left
		for _, v := range [...]int{above, corner} {
			if (v-estimate)*(v-estimate) < (want-estimate)*(want-estimate) {
				want = v
			}
		}
		if got := predictPaeth(left, above, corner); int(got) != want {
			t.Fatalf("predictPaeth(%d, %d, %d) = %d, want %d", left, above, corner, got, want)
		}
	}
}

func TestGoReadsBackEveryLayoutOfPNG(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		const side = 6
		pix := rapid.SliceOfN(rapid.Byte(), 4*side*side, 4*side*side).Draw(t, "pixels")
		part := image.Rect(0, 0, rapid.IntRange(1, side).Draw(t, "width"), rapid.IntRange(1, side).Draw(t, "height"))
		for _, img := range []image.Image{
			&Image{Pix: pix, Stride: 4 * side, Width: part.Dx(), Height: part.Dy()},
			&image.NRGBA{Pix: pix, Stride: 4 * side, Rect: part},
			&image.Gray{Pix: pix, Stride: 4 * side, Rect: part},
			&image.Gray16{Pix: pix, Stride: 4 * side, Rect: part},
		} {
			var file bytes.Buffer
			if err := EncodePNG(&file, img); err != nil {
				t.Fatal(err)
			}
			got, err := png.Decode(&file)
			if err != nil || got.Bounds() != part {
				t.Fatalf("%T: got another size, or the error %v", img, err)
			}
			for i := range part.Dx() * part.Dy() {
				if x, y := i%part.Dx(), i/part.Dx(); got.At(x, y) != img.At(x, y) {
					t.Fatalf("%T: got %v at (%d, %d), want %v", img, got.At(x, y), x, y, img.At(x, y))
				}
			}
		}
	})
}
