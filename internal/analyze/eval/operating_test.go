package eval

import (
	"encoding/csv"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/model/labels"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// totals scores the first model's predictions of one class that lie above a threshold,
// and sums the true and false positives in the table of images.
func totals(t *testing.T, scenes []scene, class string, threshold float64) (right, wrong int) {
	scenes = slices.Clone(scenes)
	for i := range scenes {
		rec := &scenes[i].records[0]
		rec.Detections = slices.DeleteFunc(slices.Clone(rec.Detections), func(d result.Detection) bool { return d.Name != class || d.Confidence <= threshold })
	}
	s := scoreScenes(t, scenes)[0]
	var table strings.Builder
	if err := s.SetThresholds(Limits{Overall: new(0.0)}); err != nil || s.WriteImages(&table) != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(strings.NewReader(table.String())).ReadAll()
	if err != nil || len(rows) != len(scenes)+1 {
		t.Fatalf("got %q, %v", rows, err)
	}
	for _, row := range rows[1:] {
		truePositives, _ := strconv.Atoi(row[2])
		falsePositives, _ := strconv.Atoi(row[3])
		right += truePositives
		wrong += falsePositives
	}
	return right, wrong
}

// The thresholds are read back as --conf reads them, and held against trying them all.
func TestPrecisionThresholds(t *testing.T) {
	testenv.Check(t, func(rt *rapid.T) {
		scenes := newScenes(rand.New(rand.NewPCG(rapid.Uint64().Draw(rt, "seed"), 0)), 10)
		for _, s := range scenes {
			for i, d := range s.records[0].Detections {
				s.records[0].Detections[i].Confidence = math.Ceil(d.Confidence*5) / 5 // so that scores tie
			}
		}
		target := rapid.SampledFrom([]float64{0.5, 0.75, 0.9, 1}).Draw(rt, "precision")
		s := scoreScenes(t, scenes)[0]
		if err := s.SeekPrecision(target); err != nil {
			rt.Fatal(err)
		}
		_, thresholds, err := labels.ParseShares(s.report.Precision.Conf)
		if err != nil {
			rt.Fatal(err)
		}
		for _, threshold := range thresholds {
			most := 0
			for _, tried := range []float64{0.1, 0.3, 0.5, 0.7, 0.9} {
				if right, wrong := totals(t, scenes, threshold.Class, tried); ratio(right, right+wrong) >= target {
					most = max(most, right)
				}
			}
			if right, wrong := totals(t, scenes, threshold.Class, threshold.Value); right != most || right+wrong > 0 && ratio(right, right+wrong) < target {
				rt.Errorf("%v keeps %d right and %d wrong predictions, want %d right", threshold, right, wrong, most)
			}
		}
	})
}

func TestMorePredictionsThanCOCOCounts(t *testing.T) {
	var annotations []string
	crowded := record("1")
	for i := range 300 {
		annotations = append(annotations, fmt.Sprintf(`{"image_id":1,"category_id":7,"bbox":[%d,0,9,9]}`, 10*i))
		crowded.Detections = append(crowded.Detections, detection("traffic light", 9, 0.05, geom.Box{X1: float64(10 * i), X2: float64(10*i + 9), Y2: 9}))
	}
	d, err := open(t, "a.json", coco(`{"id":1}`, strings.Join(annotations, ",")))
	if err != nil {
		t.Fatal(err)
	}
	report := finished(t, d, Options{}, crowded).report
	wantWarning(t, report, "only the best 100 predictions of a class count in each image")
	raised := finished(t, d, Options{MaxPerClass: 300}, crowded).report
	if math.Abs(report.MAP()-34.0/101) > 1e-9 || raised.MAP() < 1-rounding || raised.Warnings != nil {
		t.Errorf("got %v, and with a higher limit %v and %q", report.MAP(), raised.MAP(), raised.Warnings)
	}
}
