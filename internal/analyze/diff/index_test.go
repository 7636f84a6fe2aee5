package diff

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

func randomDetection(random *rand.Rand, turned bool) result.Detection {
	side := func() float64 { return float64(random.IntN(12) * random.IntN(12)) }
	box := geom.Rotated{Centre: geom.Point{X: float64(random.IntN(30)), Y: float64(random.IntN(30))}, W: side(), H: side()}
	if !turned {
		return result.Detection{Box: box.Corners().Hull()}
	}
	box.Angle = random.Float64() * math.Pi
	return result.Detection{Box: box.Corners().Hull(), Corners: new(box.Corners())}
}

func TestTheTreeFindsEveryOverlap(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		turned := rapid.Bool().Draw(t, "turned")
		iou := rapid.SampledFrom([]float64{0, 0.05, 0.2, 0.5, 0.8, 0.95, 1}).Draw(t, "iou")
		var detections []result.Detection
		var boxes []geom.Numbered
		for i := range 60 {
			detections = append(detections, randomDetection(random, turned))
			boxes = append(boxes, geom.Numbered{Edges: detections[i].Box.Edges(), Number: i})
		}
		tree := geom.NewTree(boxes)
		for i := range detections {
			near := tree.Search(windowAround(&detections[i], iou), nil)
			for j := range detections {
				if overlap := boxOverlap(&detections[i], &detections[j]); overlap > 0 && overlap >= iou && !slices.Contains(near, j) {
					t.Fatalf("%v overlaps %v by %g, and was not found", detections[j].Box, detections[i].Box, overlap)
				}
			}
		}
	})
}

// BenchmarkOneLargeRecord compares a record with a copy in which everything has
// shifted. Ten times the size should take about ten times as long.
func BenchmarkOneLargeRecord(b *testing.B) {
	boxes := func(place func(i, n int) (x, y float64), shift float64) func(n int, side float64) *result.Record {
		return func(n int, side float64) *result.Record {
			rec := found()
			for i := range n {
				x, y := place(i, n)
				rec.Detections = append(rec.Detections, result.Detection{Label: label(i%3, 0.9), Box: geom.Centred(x+side*shift, y, 20, 20)})
			}
			return rec
		}
	}
	grid := func(i, n int) (x, y float64) {
		columns := int(math.Sqrt(float64(n)))
		return float64(30 * (i % columns)), float64(30 * (i / columns))
	}
	crowd := func(i, _ int) (x, y float64) { // of the same extent at every size
		random := rand.New(rand.NewPCG(uint64(i), 0))
		return 640 * random.Float64(), 480 * random.Float64()
	}
	for _, c := range []struct {
		name string
		make func(n int, side float64) *result.Record
	}{
		{"grid within tolerance", boxes(grid, 0.1)},
		{"grid moved", boxes(grid, 5)},
		{"column moved", boxes(func(i, _ int) (x, y float64) { return 0, float64(30 * i) }, 5)},
		{"crowd within tolerance", boxes(crowd, 0.1)},
		{"classes", func(n int, side float64) *result.Record {
			rec := ranked()
			for i := range n {
				rec.Classes = append(rec.Classes, result.Label{Name: strconv.Itoa(i), Class: i, Confidence: 1/float64(i+2) + side/1000})
			}
			return rec
		}},
	} {
		for _, n := range []int{5_000, 50_000} {
			b.Run(fmt.Sprint(c.name, "/", n), func(b *testing.B) {
				want, got := []*result.Record{c.make(n, 0)}, []*result.Record{c.make(n, 1)}
				for b.Loop() {
					if _, err := Compare(want, got, Defaults()); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
