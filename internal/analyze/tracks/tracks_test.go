package tracks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"ortrun/internal/base/jsonread"
	"ortrun/internal/base/testenv"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

var gate = Line{"gate", geom.Point{X: 100, Y: 200}, geom.Point{X: 300, Y: 200}}

// frameOf is a record at 10 frames a second.
func frameOf(index int, detections ...result.Detection) *result.Record {
	return &result.Record{
		Source: "clip.mp4", Frame: &result.Frame{Index: index, Time: float64(index) / 10}, Width: 640, Height: 480,
		Detections: append([]result.Detection{}, detections...),
	}
}

// car is 40 pixels square, so the default margin is 10.
func car(id int, x, y float64) result.Detection {
	return result.Detection{Label: result.Label{Name: "car", Class: 2, Confidence: 0.5}, Box: geom.Centred(x, y, 40, 40), TrackID: id}
}

// drive moves one car through x, y, x, y...
func drive(path ...float64) (records []*result.Record) {
	for i := 0; i < len(path); i += 2 {
		records = append(records, frameOf(i/2, car(1, path[i], path[i+1])))
	}
	return records
}

func all(records []*result.Record) iter.Seq2[*result.Record, error] {
	return func(yield func(*result.Record, error) bool) {
		for _, rec := range records {
			if !yield(rec, nil) {
				return
			}
		}
	}
}

func with(lines []Line, zones ...Zone) Options {
	opts := Defaults()
	opts.Lines, opts.Zones = lines, zones
	return opts
}

type summary struct {
	Tracks []Track `json:"tracks"`
	Totals
}

func summarise(t rapid.TB, opts Options, records []*result.Record) (s summary) {
	t.Helper()
	var out bytes.Buffer
	job := Job{Options: opts, Output: NewJSON(&out), Warn: func(string) {}}
	if err := job.Run(context.Background(), all(records)); err != nil {
		t.Fatal(err)
	}
	if err := jsonread.Unmarshal(out.Bytes(), &s); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestCrossings(t *testing.T) {
	for name, c := range map[string]struct {
		path              []float64
		forward, backward int
	}{
		"down":                        {[]float64{200, 100, 200, 300}, 1, 0},
		"up":                          {[]float64{200, 300, 200, 100}, 0, 1},
		"there and back":              {[]float64{200, 100, 200, 300, 200, 100}, 1, 1},
		"beside the line":             {[]float64{350, 100, 350, 300}, 0, 0},
		"diagonally between its ends": {[]float64{0, 100, 400, 300}, 1, 0},
		"stops exactly on it":         {[]float64{200, 100, 200, 200, 200, 200, 200, 300}, 1, 0},
		"touches it and turns":        {[]float64{200, 100, 200, 200, 200, 100}, 0, 0},
		"lingers and goes on":         {[]float64{200, 100, 200, 204, 200, 195, 200, 206, 200, 198, 200, 300}, 1, 0},
		"lingers and goes back":       {[]float64{200, 100, 200, 204, 200, 195, 200, 206, 200, 100}, 0, 0},
		"is lost just past it":        {[]float64{200, 100, 200, 204, 200, 195, 200, 203}, 1, 0},
		"is found just before it":     {[]float64{200, 198, 200, 300}, 1, 0},
		"is parked on it":             {[]float64{200, 198, 200, 202, 200, 197, 200, 203}, 0, 0},
		"goes round its end and back": {[]float64{310, 100, 310, 203, 290, 203, 290, 100}, 0, 1},
	} {
		got := summarise(t, with([]Line{gate}), drive(c.path...)).Lines[0].Crossings
		if want := (Crossings{"gate", c.forward + c.backward, c.forward, c.backward}); got != want {
			t.Errorf("%s: %+v, want %+v", name, got, want)
		}
	}
}

// Whatever an object does between two places that are clear of a long line, its
// crossings add up to its change of side, and reversing the line swaps them.
func TestCrossingsAddUp(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		sin, cos := math.Sincos(rapid.Float64Range(0, 2*math.Pi).Draw(t, "angle"))
		line := Line{"a", geom.Point{X: -1000 * cos, Y: -1000 * sin}, geom.Point{X: 1000 * cos, Y: 1000 * sin}}
		side := rapid.SampledFrom([]int{-1, 1})
		from, to := side.Draw(t, "from"), side.Draw(t, "to")
		offsets := append(append([]int{50 * from}, rapid.SliceOf(rapid.IntRange(-30, 30)).Draw(t, "offsets")...), 50*to)
		var path []float64
		for _, offset := range offsets {
			along, forward := rapid.Float64Range(-300, 300).Draw(t, "along"), float64(offset)+0.25
			path = append(path, along*cos-forward*sin, along*sin+forward*cos)
		}
		lines := summarise(t, with([]Line{line, {"b", line.To, line.From}}), drive(path...)).Lines
		if a, b := lines[0], lines[1]; a.Forward-a.Backward != (to-from)/2 || a.Forward != b.Backward || a.Backward != b.Forward {
			t.Fatalf("from side %d to %d: %+v", from, to, lines)
		}
	})
}

func TestZones(t *testing.T) {
	// An L, whose notch at the top right is outside.
	zone, err := ParseZone("yard=100,100 200,100 200,200 300,200 300,300 100,300", "")
	if err != nil {
		t.Fatal(err)
	}
	var records []*result.Record
	for i := range 40 {
		trembling := 300 + float64(i%2*6-3)
		records = append(records, frameOf(i, car(1, 5+10*float64(i), 150), car(2, 250, 150), car(3, 250, trembling), car(4, 150, 250)))
	}
	s := summarise(t, with(nil, zone), records)
	want := []ZoneCount{{Visits{"yard", 3, 1 + 1.95 + 3.9}, 3, []Visits{{"car", 3, 6.85}}}}
	if diff := cmp.Diff(want, s.Zones); diff != "" {
		t.Error(diff)
	}
}

// However fast an object goes, and wherever the frames fall, it enters a zone that lies across its way once.
func TestAThinZoneCountsAtAnySpeed(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		sin, cos := math.Sincos(rapid.Float64Range(0, 2*math.Pi).Draw(t, "angle"))
		turned := func(x, y float64) geom.Point { return geom.Point{X: x*cos - y*sin, Y: x*sin + y*cos} }
		depth := rapid.Float64Range(1, 50).Draw(t, "depth")
		zone := Zone{"z", []geom.Point{turned(-99, 0), turned(99, 0), turned(99, depth), turned(-99, depth)}}
		step := rapid.Float64Range(5, 200).Draw(t, "step")
		start := rapid.Float64Range(-400, -200).Draw(t, "start")
		for x, entries := range map[float64]int{0: 1, 120: 0} {
			var path []float64
			for y := start; y < 400; y += step {
				path = append(path, turned(x, y).X, turned(x, y).Y)
			}
			if got := summarise(t, with(nil, zone), drive(path...)).Zones[0]; got.Entries != entries {
				t.Fatalf("at %g: %+v", x, got)
			}
		}
	})
}

func TestTimeInAZoneThatIsPassedBetweenFrames(t *testing.T) {
	// A U, whose two arms are 10 pixels wide. Its corners include the first one twice.
	zone, err := ParseZone("u=100,0 110,0 110,200 150,200 150,0 160,0 160,210 100,210 100,0", "")
	if err != nil {
		t.Fatal(err)
	}
	got := summarise(t, with(nil, zone), drive(80, 100, 180, 100)).Zones[0]
	if want := (Visits{"u", 1, 0.02}); got.Visits != want || got.MaxInside != 0 {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestClassByVoteAndBestFrame(t *testing.T) {
	records := drive(10, 100, 200, 150, 200, 250, 200, 280, 200, 300)
	truck := result.Label{Name: "truck", Class: 7, Confidence: 0.99}
	records[0].Detections[0].Confidence = 0.9 // but the picture's edge cuts it
	records[1].Detections[0].Label = truck
	records[2].Detections[0].Label = truck // so it crosses as a truck
	records[3].Detections[0].Confidence = 0.6
	s := summarise(t, with([]Line{gate}), records)
	track := s.Tracks[0]
	if track.Name != "car" || track.Votes != 3 || track.Sightings != 5 || track.Best.Index != 3 || track.LastTime != 0.4 {
		t.Errorf("%+v", track)
	}
	if want := result.RoundPixels(math.Hypot(190, 50) + 150); track.PathLength != want {
		t.Errorf("the path is %g long, want %g", track.PathLength, want)
	}
	if diff := cmp.Diff([]Crossings{{"car", 1, 1, 0}}, s.Lines[0].Classes); diff != "" {
		t.Error(diff)
	}
}

func TestClassesWithoutNamesAreCountedApart(t *testing.T) {
	var records []*result.Record
	for i, y := range []float64{100, 300} {
		first, second := car(1, 150, y), car(2, 250, y)
		first.Label = result.Label{Class: 2}
		second.Label = result.Label{Class: 7}
		records = append(records, frameOf(i, first, second))
	}
	s := summarise(t, with([]Line{gate}), records)
	if diff := cmp.Diff([]Crossings{{"2", 1, 1, 0}, {"7", 1, 1, 0}}, s.Lines[0].Classes); diff != "" {
		t.Error(diff)
	}
}

func TestIDsOfTwoVideosAreKeptApart(t *testing.T) {
	for _, second := range []string{"clip.mp4", "other.mp4"} {
		records := append(drive(200, 100, 200, 110), drive(200, 300, 200, 310)...)
		records[2].Source, records[3].Source = second, second
		if s := summarise(t, with([]Line{gate}), records); len(s.Tracks) != 2 || s.Lines[0].Crossings.Crossings != 0 {
			t.Errorf("then %s: %+v", second, s)
		}
	}
}

func TestACrossingBelongsToTheIntervalInWhichItHappened(t *testing.T) {
	var path []float64
	for i := range 40 {
		path = append(path, 200, 190.5+float64(i)/2+float64(i/20)) // passes 200 in frame 20, and 210 only in frame 38
	}
	var out bytes.Buffer
	opts := with([]Line{gate})
	job := Job{Options: opts, Output: NewIntervals(&out, opts, time.Second, true)}
	if err := job.Run(t.Context(), all(drive(path...))); err != nil {
		t.Fatal(err)
	}
	if _, rows, _ := strings.Cut(out.String(), "\n"); rows != "clip.mp4,2,3,line,gate,car,1,1,0,\n" {
		t.Error(out.String())
	}
}

// lineWriter hands over each write.
type lineWriter chan string

func (w lineWriter) Write(p []byte) (int, error) {
	w <- string(p)
	return len(p), nil
}

func TestEventsComeWhileThePipeIsOpen(t *testing.T) {
	pipe, feed := io.Pipe()
	defer feed.Close()
	written := make(lineWriter, 16)
	ctx, interrupt := context.WithCancel(t.Context())
	done := make(chan error)
	go func() {
		job := Job{Options: with([]Line{gate}), Output: NewEvents(written)}
		done <- job.Run(ctx, result.ReadRecords(pipe))
	}()
	for i, rec := range drive(200, 100, 200, 300) {
		line, _ := rec.MarshalJSON()
		fmt.Fprintf(feed, "%s\n", line)
		if got, want := <-written, []string{Start, Cross}[i]; !strings.HasPrefix(got, `{"event":"`+want) {
			t.Errorf("got %s, want a %s", got, want)
		}
	}
	interrupt()
	if err := <-done; !errors.Is(err, context.Canceled) || !strings.HasPrefix(<-written, `{"event":"end"`) {
		t.Errorf("an interrupt gave %v, or did not end the track", err)
	}
}

func TestAnEndlessStreamKeepsNothing(t *testing.T) {
	opts := with([]Line{gate}, Zone{"z", []geom.Point{{X: 0, Y: 0}, {X: 400, Y: 0}, {X: 200, Y: 400}}})
	for name, output := range map[string]Output{"json": NewJSON(io.Discard), "intervals": NewIntervals(io.Discard, opts, time.Second, false)} {
		var heap []uint64
		records := func(yield func(*result.Record, error) bool) {
			for i := range 60_001 {
				if i == 20_000 || i == 60_000 {
					var stats runtime.MemStats
					runtime.GC()
					runtime.ReadMemStats(&stats)
					heap = append(heap, stats.HeapAlloc)
				}
				yield(frameOf(i, car(1, 50, 50), car(2+i/2, 200, float64(100+i%2*200))), nil)
			}
		}
		opts.MaxGap = 5
		job := Job{Options: opts, Output: output}
		if err := job.Run(t.Context(), records); err != nil {
			t.Fatal(err)
		}
		if heap[1] > heap[0]+256<<10 { // 20,000 tracks would take megabytes
			t.Errorf("%s: the heap grew from %d to %d bytes", name, heap[0], heap[1])
		}
	}
}

func TestParse(t *testing.T) {
	for _, written := range []string{"gate=100,200,300,200", " gate = 100, 200, 300, 200 ", "gate=[(100, 200), (300.0, 2e2)]", "100,200;300,200"} {
		if line, err := ParseLine(written, "gate"); err != nil || line != gate {
			t.Errorf("%q gives %v, %v", written, line, err)
		}
	}
	for written, cause := range map[string]string{
		"a=1,2,3": "3 numbers", "a=1,2,3,4,5,6": "6 numbers", "a=1,2,1,2": "same point", "a=1,2,NaN,4": `"NaN"`,
		"a=1,,2,3,4": "missing", "=1,2,3,4": "empty", "a=10%,2,3,4": `"10%"`, "a=": "0 numbers",
	} {
		if _, err := ParseLine(written, "line"); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gives %v, want %s", written, err, cause)
		}
	}
	for written, cause := range map[string]string{"1,1": "no area", "0,0,1,1,2,2": "no area", "0,0,9,0": "no area", "0,0,9,9,9,0,0,9": "cross"} {
		if _, err := ParseZone(written, "zone"); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gives %v, want %s", written, err, cause)
		}
	}
}

func FuzzParseZone(f *testing.F) {
	f.Add("a=0,0,10,0,10,10,0,0")
	f.Add("[[1,2],[3,4]]")
	f.Fuzz(func(t *testing.T, written string) {
		zone, err := ParseZone(written, "zone")
		if err != nil {
			return
		}
		for _, corner := range zone.Corners {
			if outside := zone.outside(corner); outside != 0 {
				t.Errorf("the corner %v is %g outside its own zone", corner, outside)
			}
		}
	})
}
