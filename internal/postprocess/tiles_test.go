package postprocess

import (
	"image"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

func TestTilesAreSAHIs(t *testing.T) {
	want := []image.Rectangle{image.Rect(0, 0, 640, 500), image.Rect(512, 0, 1152, 500), image.Rect(660, 0, 1300, 500)}
	if got := Tiles(image.Pt(1300, 500), 640, 0.2); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// An object no larger than the overlap is whole in some tile, wherever it lies.
func TestTilesCover(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		size := image.Pt(rapid.IntRange(1, 900).Draw(t, "w"), rapid.IntRange(1, 900).Draw(t, "h"))
		side, overlap := rapid.IntRange(32, 400).Draw(t, "side"), rapid.Float64Range(0, 0.9).Draw(t, "overlap")
		at, reach := image.Pt(rapid.IntRange(0, size.X-1).Draw(t, "x"), rapid.IntRange(0, size.Y-1).Draw(t, "y")), int(overlap*float64(side))+1
		whole := image.Rectangle{Max: size}
		tiles := Tiles(size, side, overlap)
		if object := image.Rect(0, 0, reach, reach).Add(at).Intersect(whole); !slices.ContainsFunc(tiles, object.In) {
			t.Fatalf("no tile holds %v", object)
		}
		if slices.ContainsFunc(tiles, func(tile image.Rectangle) bool { return !tile.In(whole) }) {
			t.Fatal("a tile leaves the picture")
		}
	})
}

// merged merges views that each saw the whole picture.
func merged(d *Decoder, found ...[]result.Detection) []result.Detection {
	var views []View
	for _, detections := range found {
		views = append(views, View{image.Rect(0, 0, 100, 100), detections})
	}
	var rec result.Record
	d.Merge(&rec, views)
	return rec.Detections
}

func TestMergeKeepsApartWhatAViewSawApartAndLosesNothing(t *testing.T) {
	detection := rapid.Custom(func(t *rapid.T) result.Detection {
		number := func(name string) float64 { return float64(rapid.IntRange(1, 40).Draw(t, name)) }
		return result.Detection{
			Label: result.Label{Confidence: number("confidence") / 50},
			Box:   geom.Centred(number("x")+20, number("y")+20, number("width"), number("height")),
		}
	})
	testenv.Check(t, func(t *rapid.T) {
		views := rapid.SliceOfN(rapid.SliceOfN(detection, 0, 6), 1, 5).Draw(t, "views")
		opts := Defaults()
		got := merged(NewDecoder(Head{}, nil, opts.AtMost(0), nil), views...)
		weak := func(d result.Detection) bool { return !opts.Confident(d.Label) }
		got = slices.DeleteFunc(got, weak)
		for i := range views {
			views[i] = slices.DeleteFunc(views[i], weak)
			if len(got) < len(views[i]) {
				t.Fatalf("view %d saw %d objects, and %d are left", i, len(views[i]), len(got))
			}
			for _, d := range views[i] {
				if !slices.ContainsFunc(got, func(whole result.Detection) bool { return whole.Box.Union(d.Box) == whole.Box }) {
					t.Fatalf("no box holds %v", d.Box)
				}
			}
		}
		if diff := cmp.Diff(merged(NewDecoder(Head{}, nil, opts, nil), views...), got); diff != "" {
			t.Fatalf("the weak detections changed the others:\n%s", diff)
		}
	})
}

func TestMergeJoinsThePartsOfAnObject(t *testing.T) {
	d := NewDecoder(Head{}, nil, Defaults(), nil)
	part := func(class int, confidence float64, x int, row string) result.Detection {
		return result.Detection{
			Label: result.Label{Class: class, Confidence: confidence},
			Box:   geom.Box{X1: float64(x), X2: float64(x + len(row)), Y2: 1}, Mask: d.masks.tracer.mask(maskOf(image.Pt(x, 0), row)),
		}
	}
	tile := []result.Detection{part(0, 0.6, 0, "####")}
	Shift(tile, image.Pt(3, 0))
	got := merged(d, tile, []result.Detection{part(0, 0.9, 0, "######"), part(1, 0.5, 0, "######"), part(0, 0.4, 5, "####")})
	if len(got) != 3 || got[0].Confidence != 0.9 || got[0].Box != (geom.Box{X2: 7, Y2: 1}) || got[0].Mask.Area != 7 || got[1].Class != 1 {
		t.Errorf("merged into %+v", got)
	}
}

func TestMergeKeepsTheWholeSkeletonAndLeavesFaintPartsOut(t *testing.T) {
	view := func(confidence, bottom float64) []result.Detection {
		return []result.Detection{{
			Label: result.Label{Confidence: confidence},
			Box:   geom.Box{X2: 10, Y2: bottom}, Keypoints: []result.Keypoint{{Point: geom.Point{Y: bottom}}},
		}}
	}
	got := merged(NewDecoder(Head{}, nil, Defaults().AtMost(0.1), nil), view(0.9, 20), view(0.5, 30), view(0.2, 60))
	if len(got) != 1 || got[0].Confidence != 0.9 || got[0].Box.Y2 != 30 || got[0].Keypoints[0].Y != 30 {
		t.Errorf("merged into %+v", got)
	}
}
