package report

import (
	"bytes"
	"testing"

	"ortrun/internal/result"
)

func seen(name string, track int) result.Detection {
	return result.Detection{Label: result.Label{Name: name}, TrackID: track}
}

func boxesIn(source string, frame *result.Frame, found ...result.Detection) *result.Record {
	return &result.Record{Source: source, Frame: frame, Width: 4, Height: 3, Task: result.Detect, Detections: found}
}

func TestTally(t *testing.T) {
	at := func(index int) *result.Frame { return &result.Frame{Index: index} }
	line := result.Detection{Then: &result.Record{Text: &result.Reading{Text: "total"}}}
	for want, records := range map[string][]*result.Record{
		"no inputs: ":        {{Source: "a", Error: "broken"}},
		"1 picture: nothing": {boxesIn("a", nil)},
		"1 picture: ":        {{Task: result.Depth}},
		"1 picture: 1 tabby": {{Task: result.Classify, Classes: []result.Label{{Name: "tabby"}, {Name: "lynx"}}}},
		"2 pictures: 5 objects (2 d, 1 a, 1 b, ...)": {
			boxesIn("a", nil, seen("d", 0), seen("c", 0), seen("b", 0)), boxesIn("b", nil, seen("a", 0), seen("d", 0)),
		},
		"1 video (2 frames): 2 detections (2 car)": {boxesIn("a", at(0), seen("car", 0)), boxesIn("a", at(1), seen("car", 0))},
		"2 videos (3 frames): 3 tracked objects (2 car, 1 bus)": {
			boxesIn("a", at(0), seen("bus", 2), seen("car", 1)), boxesIn("a", at(1), seen("car", 1), seen("car", 0)),
			boxesIn("b", at(0), seen("car", 1)),
		},
		"1 picture and 1 document (2 pages): 2 lines of text": {
			boxesIn("a", result.Page(1), line), boxesIn("a", result.Page(2)), boxesIn("b", nil, line),
		},
	} {
		var tally Tally
		for _, rec := range records {
			tally.Add(rec)
		}
		if got := tally.Inputs() + ": " + tally.Found(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestATableCanGiveAVideoOneLine(t *testing.T) {
	encoder := NewEncoder(Options{Format: Table, BriefVideos: true})
	var got bytes.Buffer
	for _, rec := range []*result.Record{
		boxesIn("a.mp4", &result.Frame{}, seen("car", 1)), boxesIn("a.mp4", &result.Frame{Index: 1}, seen("car", 1)),
		{Source: "a.mp4", Error: "cut off"}, boxesIn("b.jpg", nil), boxesIn("c.mp4", &result.Frame{}),
	} {
		must(t, encoder.Record(&got, rec))
	}
	got.WriteString(encoder.Tail())
	want := "a.mp4  4x3, 2 frames, 1 tracked object (1 car)\n\na.mp4  error: cut off\n\n" +
		"b.jpg  4x3, nothing found\n\nc.mp4  4x3, 1 frame, nothing found\n"
	if got.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &got, want)
	}
}
