package blur

import (
	"fmt"
	"strings"

	"ortrun/internal/base/text"
	"ortrun/internal/result"
)

// A Tally counts what a job has hidden, and what a person should look at before publishing.
type Tally struct {
	objects, pictures int
	clearBoxes        int // in which a second model found nothing

	withNone, withClearBoxes names

	// Of the input in hand, which may be a video.
	source            string
	hidden, leftClear bool
}

// names holds the first few of a list.
type names struct {
	first []string
	count int
}

const mostNames = 50

func (n *names) add(name string) {
	n.count++
	if len(n.first) < mostNames {
		n.first = append(n.first, name)
	}
}

func (n *names) String() string {
	list := strings.Join(n.first, ", ")
	if n.count > len(n.first) {
		list += fmt.Sprintf(" and %d more, which the records show", n.count-len(n.first))
	}
	return list
}

// Add counts a record. Those of one input must come together.
func (t *Tally) Add(rec *result.Record) {
	if rec.Error != "" {
		return
	}
	if rec.Source != t.source {
		t.endInput()
		t.source = rec.Source
	}
	if count := len(Targets(rec)); count > 0 {
		t.objects += count
		t.pictures++
		t.hidden = true
	}
	for _, d := range rec.Detections {
		if looksInside(d) && len(d.Then.Detections) == 0 {
			t.clearBoxes++
			t.leftClear = true
		}
	}
}

func (t *Tally) endInput() {
	if t.source != "" && !t.hidden {
		t.withNone.add(t.source)
	}
	if t.leftClear {
		t.withClearBoxes.add(t.source)
	}
	t.source, t.hidden, t.leftClear = "", false, false
}

// Summary returns a line for each thing to report.
func (t *Tally) Summary() []string {
	hid := fmt.Sprintf("hid %s in %s", text.Count(t.objects, "object"), text.Count(t.pictures, "picture"))
	return append([]string{hid}, t.Warnings()...)
}

// Warnings returns a line for each kind of input that a person should look at.
func (t *Tally) Warnings() (lines []string) {
	t.endInput()
	if t.withNone.count > 0 {
		lines = append(lines, fmt.Sprintf("found nothing to hide in %s: %s", text.Count(t.withNone.count, "input"), &t.withNone))
	}
	if t.clearBoxes > 0 {
		lines = append(lines, fmt.Sprintf("the second model found nothing in %d of the first model's boxes, which stay clear, in %s", t.clearBoxes, &t.withClearBoxes))
	}
	return lines
}
