package postprocess

import (
	"encoding/json"
	"image"
	"image/color"
	"os"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/result/geom"
	"ortrun/internal/result/mask"
)

func maskOf(at image.Point, rows ...string) mask.Spans {
	pixels := image.NewAlpha(image.Rect(0, 0, len(rows[0]), len(rows)).Add(at))
	for y, row := range rows {
		for x, c := range row {
			if c == '#' {
				pixels.SetAlpha(at.X+x, at.Y+y, color.Alpha{255})
			}
		}
	}
	return mask.Pack(pixels)
}

func points(xy ...[2]float64) (all []geom.Point) {
	for _, p := range xy {
		all = append(all, geom.Point{X: p[0], Y: p[1]})
	}
	return all
}

func TestOutlinesEqualOpenCVs(t *testing.T) {
	var cases []struct {
		Mask    []string
		Outline [][2]float64
	}
	data, err := os.ReadFile("testdata/outlines.json")
	if err == nil {
		err = json.Unmarshal(data, &cases)
	}
	if err != nil || len(cases) == 0 {
		t.Fatal("no cases:", err)
	}
	var tr tracer
	for _, c := range cases {
		picture := strings.Join(c.Mask, "\n")
		if got := tr.mask(maskOf(image.Point{}, c.Mask...)); !slices.Equal(got.Outline, points(c.Outline...)) || got.Area != strings.Count(picture, "#") {
			t.Errorf("\n%s\narea %d, outline %v; want %v", picture, got.Area, got.Outline, c.Outline)
		}
	}
}

func TestPiecesAreJoinedAndIslandsIgnored(t *testing.T) {
	var tr tracer
	got := tr.mask(maskOf(image.Pt(10, 20),
		"#####..##",
		"#...#....",
		"#.#.#....",
		"#...#....",
		"#####....",
	))
	want := points([][2]float64{{10, 20}, {10, 24}, {14, 24}, {14, 20}, {17, 20}, {18, 20}, {17, 20}, {14, 20}}...)
	if !slices.Equal(got.Outline, want) {
		t.Errorf("outline %v, want %v", got.Outline, want)
	}
	if tr.mask(maskOf(image.Point{}, "..")) != nil {
		t.Error("an empty mask has an outline")
	}
}
