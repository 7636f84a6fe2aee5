package mask

import (
	"image"
	"image/color"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/result/geom"
)

// Polygons and compressed RLE are held against pycocotools in package eval.

var size = image.Pt(7, 5)

func (m Mask) String() string {
	rows := slices.Repeat([]byte(strings.Repeat(".", size.X)+"\n"), size.Y)
	for _, r := range m {
		for at := int(r.from); at < int(r.to); at++ {
			rows[at%size.Y*(size.X+1)+at/size.Y] = '#'
		}
	}
	return "\n" + string(rows)
}

func TestOutlineKeepsItsBorder(t *testing.T) {
	outline := []geom.Point{{X: 2, Y: 0}, {X: 0, Y: 2}, {X: 2, Y: 4}, {X: 4, Y: 2}, {X: 6, Y: 2}, {X: 4, Y: 2}}
	const want = `
..#....
.###...
#######
.###...
..#....
`
	if got := FromOutline(outline, size).String(); got != want {
		t.Errorf("got%swant%s", got, want)
	}
	if got := FromOutline(outline[:1], size).Area(); got != 1 {
		t.Errorf("a single point covers %d pixels", got)
	}
}

func TestRunsAgreeWithPixels(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		var masks [2]Mask
		var pictures [2]*image.Alpha
		for i := range pictures {
			corner := rapid.IntRange(-1, 8)
			pictures[i] = image.NewAlpha(image.Rect(corner.Draw(t, "x"), corner.Draw(t, "y"), corner.Draw(t, "x"), corner.Draw(t, "y")))
			for j := range pictures[i].Pix {
				pictures[i].Pix[j] = rapid.SampledFrom([]uint8{255, 255, 0}).Draw(t, "pixel")
			}
			masks[i] = Pack(pictures[i]).Mask(size)
		}
		area, shared, bounds := 0, 0, image.Rectangle{}
		for at := range size.X * size.Y {
			if x, y := at%size.X, at/size.X; pictures[0].AlphaAt(x, y) == (color.Alpha{255}) {
				area, bounds = area+1, bounds.Union(image.Rect(x, y, x+1, y+1))
				shared += int(pictures[1].AlphaAt(x, y).A / 255)
			}
		}
		if m := masks[0]; m.Area() != area || m.Overlap(masks[1]) != shared || m.Bounds(size.Y) != bounds {
			t.Fatalf("%v has area %d, overlap %d and bounds %v; want %d, %d and %v", m, m.Area(), m.Overlap(masks[1]), m.Bounds(size.Y), area, shared, bounds)
		}
	})
}

func TestBadRunLengths(t *testing.T) {
	for _, s := range []string{"0o", "~", "O", "0T1", "ooooooooooooooo0"} {
		if m, err := FromString(s, size); err == nil {
			t.Errorf("%q gave%v", s, m)
		}
	}
}

func FuzzFromString(f *testing.F) {
	f.Add("231O0")
	f.Fuzz(func(t *testing.T, s string) {
		m, err := FromString(s, size)
		if err == nil && (!m.Bounds(size.Y).In(image.Rectangle{Max: size}) || m.Overlap(m) != m.Area()) {
			t.Errorf("%q gave %#v", s, m)
		}
	})
}
