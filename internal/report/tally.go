package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"ortrun/internal/base/text"
	"ortrun/internal/result"
)

// A Tally sums up records in a few words. The zero value is ready.
type Tally struct {
	pictures, videos, documents int
	frames, pages               int

	searched  bool   // some record could have held objects
	objects   counts // in pictures and pages
	sightings counts // in frames, where one object is seen many times
	tracks    counts
	classes   counts // the best of each record
	lines     int    // of text

	last      *result.Record
	lastTrack int // the highest id so far in the current video
}

const nothing = "nothing"

// counts are by the name of a class.
type counts map[string]int

func (c *counts) add(name string) {
	if *c == nil {
		*c = counts{}
	}
	(*c)[name]++
}

func (c counts) total() (n int) {
	for _, count := range c {
		n += count
	}
	return n
}

// String lists the commonest classes.
func (c counts) String() string {
	const shown = 3
	names := slices.SortedFunc(maps.Keys(c), func(a, b string) int { return cmp.Or(c[b]-c[a], strings.Compare(a, b)) })
	var parts []string
	for _, name := range names[:min(len(names), shown)] {
		parts = append(parts, fmt.Sprint(c[name], " ", name))
	}
	if len(names) > shown {
		parts = append(parts, "...")
	}
	return strings.Join(parts, ", ")
}

// Add counts a record, unless it is an error. Those of one input must come in their order.
func (t *Tally) Add(rec *result.Record) {
	if rec.Error != "" {
		return
	}
	t.addInput(rec)
	t.searched = t.searched || rec.Kind().HasBoxes()
	if len(rec.Classes) > 0 {
		t.classes.add(rec.Classes[0].Name)
	}
	if rec.Text != nil {
		t.lines++
	}
	known := t.lastTrack
	for _, d := range rec.Detections {
		switch {
		case d.Then != nil && d.Then.Text != nil:
			t.lines++
		case !rec.Frame.InVideo():
			t.objects.add(d.Name)
		case d.TrackID > known:
			t.tracks.add(d.Name)
		default:
			t.sightings.add(d.Name)
		}
		t.lastTrack = max(t.lastTrack, d.TrackID)
	}
}

func (t *Tally) addInput(rec *result.Record) {
	begun := 0
	if !rec.Continues(t.last) {
		begun, t.lastTrack = 1, 0
	}
	t.last = rec
	switch {
	case rec.Frame.InVideo():
		t.videos += begun
		t.frames++
	case rec.Frame.IsPage():
		t.documents += begun
		t.pages++
	default:
		t.pictures++
	}
}

// Frames returns how many of the records were frames of videos.
func (t *Tally) Frames() int { return t.frames }

// Lines returns how many lines of text were read.
func (t *Tally) Lines() int { return t.lines }

// Records returns how many records were counted.
func (t *Tally) Records() int { return t.pictures + t.frames + t.pages }

// Inputs says what was read, as in "2 pictures and 1 video (377 frames)".
func (t *Tally) Inputs() string {
	var parts []string
	if t.pictures > 0 {
		parts = append(parts, text.Count(t.pictures, "picture"))
	}
	if t.documents > 0 {
		parts = append(parts, fmt.Sprintf("%s (%s)", text.Count(t.documents, "document"), text.Count(t.pages, "page")))
	}
	if t.videos > 0 {
		parts = append(parts, fmt.Sprintf("%s (%s)", text.Count(t.videos, "video"), text.Count(t.frames, "frame")))
	}
	return cmp.Or(text.List(parts), "no inputs")
}

// Found says what the model found, as in "3 objects (2 car, 1 bus)". It is "" for
// answers that cannot be counted, such as depth maps.
func (t *Tally) Found() string {
	var parts []string
	add := func(c counts, noun string) {
		if len(c) > 0 {
			parts = append(parts, fmt.Sprintf("%s (%s)", text.Count(c.total(), noun), c))
		}
	}
	add(t.objects, "object")
	add(t.tracks, "tracked object")
	if len(t.tracks) == 0 {
		add(t.sightings, "detection")
	}
	if t.lines > 0 {
		parts = append(parts, text.Count(t.lines, "line")+" of text")
	}
	if len(t.classes) > 0 {
		parts = append(parts, t.classes.String())
	}
	if len(parts) == 0 && t.searched {
		return nothing
	}
	return text.List(parts)
}
