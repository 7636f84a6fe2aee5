package eval

import (
	"fmt"
	"image"
	"math/rand/v2"
	"testing"

	"ortrun/internal/dataset"
	"ortrun/internal/report/page"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// crowded scores one image that holds copies of a small scene, which do not touch each other.
func crowded(t testing.TB, seed uint64, copies int) *Scorer {
	const objects, side, columns = 20, 256, 32
	p := &dataset.Image{File: "a.jpg", Size: image.Pt(side*columns, side*copies)}
	rec := &result.Record{Source: p.File, Width: p.Size.X, Height: p.Size.Y}
	classes := []dataset.Class{{Name: "cat"}, {ID: 1, Name: "dog", Number: 1}}
	for n := range copies {
		random := rand.New(rand.NewPCG(seed, 0))
		between := func(low, high int) float64 { return float64(low + random.IntN(high-low)) }
		for range objects {
			x, y := float64(n%columns*side)+between(50, 200), float64(n/columns*side)+between(50, 200)
			box := dataset.RectOf(geom.Centred(x, y, 40, 40))
			p.Objects = append(p.Objects, dataset.Object{Box: box, Area: box.Area(), Class: random.Int32N(2)})
			for range 2 {
				class, found := random.IntN(2), geom.Centred(x+between(-12, 12), y+between(-12, 12), 40, 40)
				rec.Detections = append(rec.Detections, detection(classes[class].Name, class, random.Float64(), found))
			}
		}
	}
	s, _ := NewScorer(&dataset.Dataset{Classes: classes, Images: []*dataset.Image{p}}, Options{MaxPerClass: 1 << 20})
	s.runs[0] = run{seen: true, size: p.Size}
	if err := s.addDetections(0, rec); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Report(t.Context()); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestACrowdedImageGivesTheSumOfItsParts(t *testing.T) {
	const copies = 50
	for seed := range uint64(10) {
		counts := func(s *Scorer) [4]int {
			mistakes, _ := s.Mistakes()
			c := s.countDetections()[0]
			return [4]int{len(mistakes), c.right, c.wrong, int(s.reviewBoxes(0, &page.Matrix{}).errors)}
		}
		whole := crowded(t, seed, copies)
		want := counts(crowded(t, seed, 1))
		for i := range want {
			want[i] *= copies
		}
		if got := counts(whole); got != want || want[0] == 0 {
			t.Errorf("seed %d: got %v, want %v", seed, got, want)
		}
		var near nearby
		near.index(whole.runs[0].truth)
		if candidates := near.to(&whole.runs[0].found[0]); len(candidates) > 20 {
			t.Errorf("seed %d: %d objects were looked at, and only 20 are near", seed, len(candidates))
		}
	}
}

// Ten times the objects should take about ten times as long.
func BenchmarkMistakesInOneImage(b *testing.B) {
	for _, copies := range []int{50, 500} {
		b.Run(fmt.Sprint(20*copies, " objects"), func(b *testing.B) {
			for b.Loop() {
				_, _ = crowded(b, 0, copies).Mistakes()
			}
		})
	}
}
