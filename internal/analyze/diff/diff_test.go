package diff

import (
	"image"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

var names = []string{"cat", "dog", "fox"}

func label(class int, confidence float64) result.Label {
	return result.Label{Name: names[class], Class: class, Confidence: confidence}
}

// at is a square of side 100 whose left edge is x.
func at(x float64, class int, confidence float64) result.Detection {
	return result.Detection{Label: label(class, confidence), Box: geom.Box{X1: x, X2: x + 100, Y2: 100}}
}

func found(detections ...result.Detection) *result.Record {
	return &result.Record{Source: "a.jpg", Width: 640, Height: 480, Detections: append([]result.Detection{}, detections...)}
}

func ranked(labels ...result.Label) *result.Record {
	return &result.Record{Source: "a.jpg", Classes: labels}
}

func masked(left, right float64, area int) *result.Record {
	d := at(0, 0, 0.9)
	d.Mask = &result.Mask{Area: area, Outline: []geom.Point{{X: left}, {X: right}, {X: right, Y: right - left}, {X: left, Y: right - left}}}
	return found(d)
}

func posed(x, visible float64) *result.Record {
	d := at(0, 0, 0.9)
	d.Keypoints = []result.Keypoint{{Visible: 1}, {Point: geom.Point{X: x}, Visible: visible}}
	return found(d)
}

func turned(angle float64) *result.Record {
	corners := geom.Rotated{W: 100, H: 100, Angle: angle}.Corners()
	return found(result.Detection{Label: label(0, 0.9), Box: corners.Hull(), Corners: &corners})
}

func TestCompare(t *testing.T) {
	sliver := func(width float64) *result.Record {
		return found(result.Detection{Label: label(0, 0.9), Box: geom.Box{X2: width, Y2: 9}})
	}
	for _, c := range []struct {
		name      string
		want, got *result.Record
		lines     string
	}{
		{"within the tolerances", found(at(0, 0, 0.9)), found(at(2, 0, 0.89)), ""},
		{"moved", found(at(0, 0, 0.9)), found(at(25, 0, 0.9)), "moved: cat 0.900 at [0 0 100 100]: its box has IoU 0.600"},
		{"moved far", found(at(0, 0, 0.9)), found(at(60, 0, 0.8)), "moved: cat 0.900 at [0 0 100 100]: its box has IoU 0.250; has confidence 0.800"},
		{"rescored", found(at(0, 0, 0.9)), found(at(0, 0, 0.889)), "rescored: cat 0.900 at [0 0 100 100]: has confidence 0.889"},
		{"relabelled", found(at(0, 0, 0.9)), found(at(0, 1, 0.9)), "relabelled: cat 0.900 at [0 0 100 100]: is dog"},
		{"elsewhere", found(at(0, 0, 0.9)), found(at(90, 0, 0.9)), "missing: cat 0.900 at [0 0 100 100]\nnew: cat 0.900 at [90 0 190 100]"},
		{"a twin is lost", found(at(0, 0, 0.9), at(0, 0, 0.5)), found(at(0, 0, 0.5)), "missing: cat 0.900 at [0 0 100 100]"},
		{"two labels on a box", found(at(0, 0, 0.6), at(0, 1, 0.6)), found(at(0, 1, 0.6), at(1, 0, 0.6)), ""},
		{"at the threshold", found(at(0, 0, 0.26)), found(at(10, 1, 0.251)), ""},
		{"above the threshold", found(at(0, 0, 0.261)), found(), "missing: cat 0.261 at [0 0 100 100]"},
		{"far below the threshold", found(), found(at(0, 0, 0.1)), "new: cat 0.100 at [0 0 100 100]"},
		{"up from the threshold", found(at(0, 0, 0.255)), found(at(0, 0, 0.5)), "rescored: cat 0.255 at [0 0 100 100]: has confidence 0.500"},
		{"no area", sliver(0), sliver(0.001), ""},

		{"a tiny mask gains pixels", masked(0, 1, 4), masked(0, 2, 9), ""},
		{"a mask moves", masked(0, 49, 2500), masked(25, 74, 2500), "moved: cat 0.900 at [0 0 100 100]: its mask has IoU 0.351"},
		{"a mask gets a hole", masked(0, 49, 2500), masked(0, 49, 1200), "moved: cat 0.900 at [0 0 100 100]: its mask has IoU 0.500"},
		{"a mask is lost", masked(0, 49, 2500), found(at(0, 0, 0.9)), "moved: cat 0.900 at [0 0 100 100]: only one side has a mask"},
		{"a keypoint trembles", posed(0, 1), posed(7, 0.995), ""},
		{"a keypoint moves", posed(0, 1), posed(8, 1), "moved: cat 0.900 at [0 0 100 100]: a keypoint is 8.0 px away"},
		{"a keypoint fades", posed(0, 1), posed(0, 0.5), "rescored: cat 0.900 at [0 0 100 100]: keypoint 1 was 1.000 visible, is 0.500"},
		{"corners in another order", turned(0.3), turned(0.3 + math.Pi/2), ""},
		{"turned within its hull", turned(math.Pi / 8), turned(-math.Pi / 8), "moved: cat 0.900 at [-65 -65 65 65]: its box has IoU 0.707"},

		{"a near tie for first", ranked(label(0, 0.45), label(1, 0.445)), ranked(label(1, 0.45), label(0, 0.445)), ""},
		{"a near tie for last", ranked(label(0, 0.8), label(1, 0.1)), ranked(label(0, 0.8), label(2, 0.105)), ""},
		{"another first", ranked(label(0, 0.8), label(1, 0.1)), ranked(label(1, 0.8), label(0, 0.1)), "relabelled: cat 0.800: is dog"},
		{"another only one", ranked(label(0, 0.8)), ranked(label(1, 0.8)), "relabelled: cat 0.800: is dog"},
		{"another second", ranked(label(0, 0.6), label(1, 0.3)), ranked(label(0, 0.6), label(2, 0.1)), "missing: dog 0.300"},
		{"less sure", ranked(label(0, 0.8)), ranked(label(0, 0.7)), "rescored: cat 0.800: has confidence 0.700"},

		{"fails", found(), &result.Record{Source: "a.jpg", Error: "cut off"}, "changed image: now fails: cut off"},
		{"another task", found(), ranked(label(0, 1)), "changed image: the task was detect, is classify"},
		{"resized", found(), &result.Record{Source: "a.jpg", Width: 4, Height: 3, Detections: found().Detections}, "changed image: was 640x480, is 4x3"},
	} {
		r, err := Compare([]*result.Record{c.want}, []*result.Record{c.got}, Defaults())
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(r.images[0].lines(), "\n"); got != c.lines || (r.Agreement() == 1) != (c.lines == "") {
			t.Errorf("%s: agreement %v\ngot  %s\nwant %s", c.name, r.Agreement(), got, c.lines)
		}
	}
}

func TestImagesPair(t *testing.T) {
	records := func(sources string) (records []*result.Record) {
		for source := range strings.FieldsSeq(sources) {
			records = append(records, &result.Record{Source: source, Detections: []result.Detection{}})
		}
		return records
	}
	for _, c := range []struct {
		want, got string
		alone     int
	}{
		{"a/1 b/1", "./b/1 a/1", 0},
		{"/old/x/a/1 /old/x/b/1", `C:\new\a\1 C:\new\b\1`, 0},
		{"caf\u00e9", "cafe\u0301", 0},
		{"1 2", "../photos/2 ../photos/3", 2},
		{"a/1 a/2", "a/1 b/2", 2},
		{"a/1", "", 1},
	} {
		r, err := Compare(records(c.want), records(c.got), Defaults())
		if err != nil || r.Differences() != c.alone {
			t.Errorf("%s against %s: got %+v, %v; want %d differences", c.want, c.got, r, err, c.alone)
		}
	}
}

var run = rapid.Custom(func(t *rapid.T) (records []*result.Record) {
	for frame := range rapid.IntRange(1, 3).Draw(t, "frames") {
		rec := found()
		rec.Frame = &result.Frame{Index: frame}
		for range rapid.IntRange(0, 8).Draw(t, "detections") {
			rec.Detections = append(rec.Detections, at(float64(rapid.IntRange(0, 90).Draw(t, "x")),
				rapid.IntRange(0, 2).Draw(t, "class"), float64(rapid.IntRange(25, 30).Draw(t, "percent"))/100))
		}
		records = append(records, rec)
	}
	return records
})

func shuffled(t *rapid.T, records []*result.Record) []*result.Record {
	records = rapid.Permutation(records).Draw(t, "records")
	for i, rec := range records {
		records[i] = found(rapid.Permutation(rec.Detections).Draw(t, "detections")...)
		records[i].Frame = rec.Frame
	}
	return records
}

func TestOrderPlaysNoPart(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		compare := func(want, got []*result.Record) (*Report, string) {
			var text strings.Builder
			r, err := Compare(want, got, Defaults())
			if err != nil || r.WriteText(&text) != nil {
				t.Fatal(err)
			}
			return r, text.String()
		}
		want, got := run.Draw(t, "want"), run.Draw(t, "got")
		if r, text := compare(want, shuffled(t, want)); r.Differences() > 0 || r.counts[borderline] > 0 {
			t.Fatalf("a run differs from itself:\n%s", text)
		}
		r, text := compare(want, got)
		if _, again := compare(shuffled(t, want), shuffled(t, got)); again != text {
			t.Fatalf("got\n%s\nand, shuffled,\n%s", text, again)
		}
		for _, c := range r.images {
			var sides image.Point
			for _, p := range c.pairs {
				sides = sides.Add(image.Pt(count(p.want), count(p.got)))
			}
			if c.want != nil && c.got != nil && sides != image.Pt(len(c.want.Detections), len(c.got.Detections)) {
				t.Fatalf("the pairs hold %v detections", sides)
			}
		}
	})
}

func count(d *result.Detection) int {
	if d == nil {
		return 0
	}
	return 1
}

func TestAHeapOfDetections(t *testing.T) {
	heap := []*result.Record{found(slices.Repeat([]result.Detection{at(0, 0, 0.9)}, 1500)...)}
	if r, err := Compare(heap, heap, Defaults()); err != nil || r.Same() != 1500 {
		t.Errorf("against itself: %v", err)
	}
	moved := []*result.Record{found(slices.Repeat([]result.Detection{at(20, 0, 0.9)}, 1500)...)}
	if _, err := Compare(heap, moved, Defaults()); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got %v", err)
	}
}
