package eval

import (
	"bytes"
	"flag"
	"fmt"
	"image"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/dataset"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

var trials = flag.Int("trials", 100, "the number of simulated datasets on which the intervals are tried")

// scene is a simulated image, with the records of two models for it.
type scene struct {
	annotations []string // COCO's, without image_id
	records     [2]result.Record
}

var sceneClasses = []string{"cat", "dog", "fox"}

// newScene draws an image. The second model misses more, and places its boxes less
// well. Both find a hard image hard, as real models do, so the pairing matters.
func newScene(random *rand.Rand) (s scene) {
	hardness := random.Float64()
	add := func(model, class int, confidence float64, box geom.Box) {
		rec := &s.records[model]
		rec.Detections = append(rec.Detections, detection(sceneClasses[class], class, confidence, box))
	}
	for place := range random.IntN(5) {
		class, x := random.IntN(len(sceneClasses)), 200*float64(place)
		crowd := random.IntN(20) == 0
		s.annotations = append(s.annotations, fmt.Sprintf(`"category_id":%d,"bbox":[%g,0,100,100],"iscrowd":%t`, class, x, crowd))
		luck := random.Float64()
		for model := range 2 {
			if luck > 0.4*hardness+0.08*float64(model) {
				shift := random.NormFloat64() * float64(10+2*model) * (0.5 + hardness)
				add(model, class, 0.3+0.7*random.Float64(), geom.Box{X1: x + shift, X2: x + shift + 100, Y2: 100})
			}
		}
	}
	for model := range 2 {
		add(model, random.IntN(len(sceneClasses)), 0.7*random.Float64(), geom.Box{Y1: 300, X2: 100, Y2: 400})
	}
	return s
}

func newScenes(random *rand.Rand, count int) []scene {
	scenes := make([]scene, count)
	for i := range scenes {
		scenes[i] = newScene(random)
	}
	return scenes
}

// scoreScenes returns the finished runs of both models.
func scoreScenes(t *testing.T, scenes []scene) (runs [2]*Scorer) {
	var images, annotations []string
	for i, s := range scenes {
		images = append(images, fmt.Sprintf(`{"id":%d}`, i))
		for _, annotation := range s.annotations {
			annotations = append(annotations, fmt.Sprintf(`{"image_id":%d,%s}`, i, annotation))
		}
	}
	d, err := dataset.ReadCOCO(bytes.NewReader(fmt.Appendf(nil,
		`{"categories":[{"id":0,"name":"cat"},{"id":1,"name":"dog"},{"id":2,"name":"fox"}],"images":[%s],"annotations":[%s]}`,
		strings.Join(images, ","), strings.Join(annotations, ","))))
	if err != nil {
		t.Fatal(err)
	}
	for model := range runs {
		records := make([]*result.Record, len(scenes))
		for i, s := range scenes {
			records[i] = record(fmt.Sprint(i), s.records[model].Detections...)
		}
		runs[model] = finished(t, d, Options{}, records...)
	}
	return runs
}

// finished scores records, and ends the run.
func finished(t *testing.T, d *dataset.Dataset, o Options, records ...*result.Record) *Scorer {
	t.Helper()
	s, err := NewScorer(d, o)
	for i := 0; err == nil && i < len(records); i++ {
		err = s.Add(records[i])
	}
	if err == nil {
		_, err = s.Report(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// compared holds the second run against the first, and returns its report.
func compared(t *testing.T, runs [2]*Scorer) *Report {
	t.Helper()
	if err := runs[1].Compare(t.Context(), runs[0]); err != nil {
		t.Fatal(err)
	}
	return runs[1].report
}

func TestWeightsEqualRepeatedImages(t *testing.T) {
	testenv.Check(t, func(rt *rapid.T) {
		weights := rapid.SliceOfN(rapid.Int32Range(0, 3), 1, 12).Draw(rt, "weights")
		weights[0]++ // a dataset needs an image
		scenes := newScenes(rand.New(rand.NewPCG(rapid.Uint64().Draw(rt, "seed"), 0)), len(weights))
		var repeated []scene
		for i, weight := range weights {
			for range weight {
				repeated = append(repeated, scenes[i])
			}
		}
		got := scoreScenes(t, scenes)[0].report.Scores[0].statistic()(weights)
		want := scoreScenes(t, repeated)[0].report.Scores[0]
		for i, value := range got.overall {
			if math.Abs(value-want.Figures[i].Value) > 1e-12 {
				rt.Errorf("the weighted %s is %v, want %v", want.Figures[i].Title, value, want.Figures[i].Value)
			}
		}
		for _, class := range want.Classes {
			if value := got.byClass[class.index]; math.Abs(value-class.Figures[0].Value) > 1e-12 {
				rt.Errorf("the weighted mAP of %s is %v, want %v", class.Name, value, class.Figures[0].Value)
			}
		}
	})
}

// simulateRankings gives two classifiers whose accuracies are 0.8 and 0.75.
func simulateRankings(t *testing.T, random *rand.Rand, images int) (runs [2]*Scorer) {
	d := &dataset.Dataset{Kind: dataset.ImageClass, Classes: []dataset.Class{{Name: "right"}, {Name: "wrong", Number: 1}}}
	for range images {
		d.Images = append(d.Images, &dataset.Image{Objects: []dataset.Object{{}}})
	}
	runs = emptyRuns(t, d)
	for i := range images {
		luck := random.Float64()
		for model, right := range []bool{luck < 0.8, luck > 0.1 && luck < 0.85} {
			answer := result.Label{Name: "wrong", Class: 1}
			if right {
				answer = result.Label{Name: "right"}
			}
			if err := runs[model].addRanking(i, &result.Record{Classes: []result.Label{answer}}); err != nil {
				t.Fatal(err)
			}
		}
	}
	return ended(t, runs)
}

// simulatePixels gives two segmenters, of which the second confuses more pixels.
func simulatePixels(t *testing.T, random *rand.Rand, images int) (runs [2]*Scorer) {
	d := &dataset.Dataset{Kind: dataset.PixelClasses, Classes: make([]dataset.Class, 3)}
	for range images {
		d.Images = append(d.Images, &dataset.Image{Size: image.Pt(100, 100)})
	}
	runs = emptyRuns(t, d)
	for i := range images {
		hardness := random.Float64()
		pixels := [2]*pixelCounts{{}, {}}
		for class := range d.Classes {
			area := 1 + random.IntN(3000)
			for model, counts := range pixels {
				wrong := int(float64(area) * hardness * random.Float64() * (0.4 + 0.1*float64(model)))
				counts.cells = append(counts.cells, confusion{class, class, area - wrong}, confusion{class, (class + 1) % 3, wrong})
			}
		}
		runs[0].runs[i].pixels = pixels[0]
		runs[1].runs[i].pixels = pixels[1]
	}
	return ended(t, runs)
}

// emptyRuns starts two runs whose images are filled in directly, with no files or names.
func emptyRuns(t *testing.T, d *dataset.Dataset) (runs [2]*Scorer) {
	for model := range runs {
		s, err := NewScorer(d, Options{})
		if err != nil {
			t.Fatal(err)
		}
		for i := range s.runs {
			s.runs[i].seen = true
		}
		runs[model] = s
	}
	return runs
}

func ended(t *testing.T, runs [2]*Scorer) [2]*Scorer {
	for _, s := range runs {
		if _, err := s.Report(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	return runs
}

// TestIntervalsCoverTheTrueDifference takes the difference on 50,000 simulated images
// for the true one, and counts how often the interval from 100 images holds it.
func TestIntervalsCoverTheTrueDifference(t *testing.T) {
	for name, simulate := range map[string]func(*testing.T, *rand.Rand, int) [2]*Scorer{
		"mAP": func(t *testing.T, random *rand.Rand, images int) [2]*Scorer {
			return scoreScenes(t, newScenes(random, images))
		},
		"top-1": simulateRankings,
		"mIoU":  simulatePixels,
	} {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(16, 0))
			all := simulate(t, random, 50_000)
			truth := all[1].report.MAP() - all[0].report.MAP()
			covered := 0
			for range *trials {
				interval := compared(t, simulate(t, random, 100)).Baseline.Changes[0].Overall[0].Interval
				if interval.Low <= truth && truth <= interval.High {
					covered++
				}
			}
			share := ratio(covered, *trials)
			t.Logf("%d of %d intervals hold the true difference, %.4f", covered, *trials, truth)
			if standardError := math.Sqrt(0.95 * 0.05 / float64(*trials)); math.Abs(share-0.95) > 3*standardError {
				t.Errorf("the intervals hold the true difference %.3f of the time, want 0.95", share)
			}
		})
	}
}
