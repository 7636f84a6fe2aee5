package track

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

func seen(x, y, confidence float64) result.Detection {
	return result.Detection{Label: result.Label{Confidence: confidence}, Box: geom.Centred(x, y, 40, 40)}
}

func newTracker() *Tracker { return New(func(l result.Label) bool { return l.Confidence >= 0.25 }) }

// update returns the ids of the detections that stay in the record.
func update(tracker *Tracker, detections ...result.Detection) (ids []int) {
	rec := result.Record{Detections: detections}
	tracker.Update(&rec)
	for _, d := range rec.Detections {
		ids = append(ids, d.TrackID)
	}
	return ids
}

func wantIDs(t *testing.T, got []int, want ...int) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("ids %v, want %v", got, want)
	}
}

func TestFaintDetectionContinuesATrackButStartsNone(t *testing.T) {
	tracker := newTracker()
	wantIDs(t, update(tracker, seen(0, 0, 0.9), seen(500, 0, 0.15)), 1)
	wantIDs(t, update(tracker, seen(500, 0, 0.15), seen(4, 0, 0.12)), 1)
	wantIDs(t, update(tracker))
	wantIDs(t, update(tracker, seen(8, 0, 0.12))) // nor does it bring back a lost one
	wantIDs(t, update(tracker, seen(10, 0, 0.9), seen(10, 0, 0.12)), 1)
}

func TestNewObjectNeedsTwoSightingsInARow(t *testing.T) {
	tracker := newTracker()
	update(tracker)
	wantIDs(t, update(tracker, seen(0, 0, 0.9), seen(500, 0, 0.9)), 0, 0)
	wantIDs(t, update(tracker, seen(502, 0, 0.9)), 1)
	wantIDs(t, update(tracker, seen(0, 0, 0.9), seen(504, 0, 0.9)), 0, 1)
}

func TestObjectOfTwoClassesGetsOneID(t *testing.T) {
	tracker := newTracker()
	for range 3 {
		car, truck := seen(0, 0, 0.6), seen(1, 0, 0.5)
		truck.Class = 7
		wantIDs(t, update(tracker, car, truck), 1, 0)
	}
}

func TestHiddenObjectIsFoundWhereItWasHeading(t *testing.T) {
	for hidden, id := range map[int]int{maxMissed: 1, maxMissed + 1: 0} {
		tracker := newTracker()
		for frame := range 20 {
			wantIDs(t, update(tracker, seen(8*float64(frame), 0, 0.9)), 1)
		}
		for range hidden {
			update(tracker)
		}
		wantIDs(t, update(tracker, seen(8*float64(20+hidden), 0, 0.9)), id)
	}
}

func TestCrossingObjectsKeepTheirIDs(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		tracker, speed, jitter := newTracker(), rapid.Float64Range(6, 15).Draw(t, "speed"), rapid.Float64Range(-1, 1)
		for frame := -15.0; frame < 15; frame++ {
			a, b := seen(speed*frame+jitter.Draw(t, "a"), 0, 0.9), seen(-speed*frame+jitter.Draw(t, "b"), 8, 0.8)
			b.Class = rapid.IntRange(0, 1).Draw(t, "class")
			if ids := update(tracker, a, b); !slices.Equal(ids, []int{1, 2}) {
				t.Fatalf("ids %v in frame %v", ids, frame)
			}
		}
	})
}

func TestBoxWithoutAreaIsKeptButNotTracked(t *testing.T) {
	tracker := newTracker()
	flat := result.Detection{Label: result.Label{Confidence: 0.9}}
	for range 3 {
		wantIDs(t, update(tracker, flat, seen(math.NaN(), 0, 0.9), seen(0, 0, 0.9)), 0, 0, 1)
	}
}

func TestAssignIsAsGoodAsTryingEverything(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		columns := rapid.IntRange(0, 6).Draw(t, "columns")
		gains := rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(-5, 20), columns, columns), 0, 6).Draw(t, "gains")
		var best func(row, taken int) int
		best = func(row, taken int) int {
			if row == len(gains) {
				return 0
			}
			most := best(row+1, taken)
			for c, gain := range gains[row] {
				if taken>>c&1 == 0 {
					most = max(most, gain+best(row+1, taken|1<<c))
				}
			}
			return most
		}
		total, taken := 0, 0
		for row, c := range assign(len(gains), columns, func(r, c int) float64 { return float64(gains[r][c]) / 10 }) {
			if c < 0 {
				continue
			}
			if taken>>c&1 == 1 || gains[row][c] <= 0 {
				t.Fatalf("row %d must not get column %d", row, c)
			}
			total, taken = total+gains[row][c], taken|1<<c
		}
		if want := best(0, 0); total != want {
			t.Fatalf("gain %d, want %d", total, want)
		}
	})
}
