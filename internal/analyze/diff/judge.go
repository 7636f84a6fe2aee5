package diff

import (
	"cmp"
	"fmt"
	"image"
	"math"
	"strings"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

func sameClass(a, b result.Label) bool { return a.Class == b.Class && a.Name == b.Name }

func (o Options) close(a, b float64) bool { return math.Abs(a-b) <= o.Score+slack }

func (o Options) nearThreshold(d *result.Detection) bool { return o.close(d.Confidence, o.Conf) }

// changes collects what differs between two things that were paired.
type changes struct {
	kind    Kind // of the first
	details []string
}

func (c *changes) add(kind Kind, format string, args ...any) {
	c.kind = cmp.Or(c.kind, kind)
	c.details = append(c.details, fmt.Sprintf(format, args...))
}

// pairs gives the changes as the one pair of a record that has a single answer.
func (c *changes) pairs() ([]pair, error) {
	return []pair{{kind: cmp.Or(c.kind, same), detail: strings.Join(c.details, "; ")}}, nil
}

// judge names all that changed between two detections that were paired.
func (o Options) judge(want, got *result.Detection, size image.Point) pair {
	var c changes
	if want.Name != got.Name {
		c.add(Relabelled, "is %s", got.Name)
	} else if want.Class != got.Class {
		c.add(Relabelled, "was class %d, is class %d", want.Class, got.Class)
	}
	overlap := boxOverlap(want, got)
	if o.tooLow(overlap) {
		c.add(Moved, "its box has IoU %.3f", overlap)
	}
	o.judgeMask(&c, want.Mask, got.Mask, size)
	o.judgePositions(&c, want.Keypoints, got.Keypoints, want.Box)
	if !o.close(want.Confidence, got.Confidence) {
		c.add(Rescored, "has confidence %.3f", got.Confidence)
	}
	o.judgeVisibility(&c, want.Keypoints, got.Keypoints)
	o.judgeThen(&c, want.Then, got.Then, size)
	if c.details == nil {
		return pair{kind: same, want: want, got: got}
	}
	return pair{c.kind, describe(want) + ": " + strings.Join(c.details, "; "), want, got}
}

func (o Options) tooLow(overlap float64) bool { return overlap < o.IoU-slack }

func (o Options) judgeMask(c *changes, want, got *result.Mask, size image.Point) {
	if want == nil || got == nil {
		if want != got && o.tooLow(0) {
			c.add(Moved, "only one side has a mask")
		}
		return
	}
	overlap := maskOverlap(want, got, size)
	if o.tooLow(overlap) {
		c.add(Moved, "its mask has IoU %.3f", overlap)
	}
}

// judgePositions lets a keypoint move by 1 - IoU of the diagonal of the object's box.
func (o Options) judgePositions(c *changes, want, got []result.Keypoint, box geom.Box) {
	if len(want) != len(got) {
		if o.tooLow(0) {
			c.add(Moved, "has %d keypoints", len(got))
		}
		return
	}
	farthest := 0.0
	for i, k := range want {
		farthest = max(farthest, math.Hypot(k.X-got[i].X, k.Y-got[i].Y))
	}
	diagonal := max(math.Hypot(box.Width(), box.Height()), 1)
	if o.tooLow(max(1-farthest/diagonal, 0)) {
		c.add(Moved, "a keypoint is %.1f px away", farthest)
	}
}

func (o Options) judgeVisibility(c *changes, want, got []result.Keypoint) {
	for i := range min(len(want), len(got)) {
		was, is := want[i].Visible, got[i].Visible
		if !o.close(was, is) {
			c.add(Rescored, "keypoint %d was %.3f visible, is %.3f", i, was, is)
			return
		}
	}
}

// judgeThen compares a second model's answers as it would that model's own records.
func (o Options) judgeThen(c *changes, want, got *result.Record, size image.Point) {
	if want == nil || got == nil {
		if want != got {
			c.add(Changed, "only one side has a second model's answer")
		}
		return
	}
	pairs, err := o.compareAnswers(want, got, size)
	if err != nil {
		c.add(Changed, "then: %v", err)
	}
	for _, p := range pairs {
		if p.kind == ChangedImage {
			c.add(Changed, "then: %s", p.detail)
		} else if p.differs() {
			c.add(Changed, "then: %s", p.line())
		}
	}
}

// alone is the pair for what only one side has.
func alone(want, got *result.Detection, excused bool) pair {
	switch {
	case excused:
		return pair{borderline, "", want, got}
	case want == nil:
		return pair{New, describe(got), want, got}
	}
	return pair{Missing, describe(want), want, got}
}

func describe(d *result.Detection) string {
	name := fmt.Sprintf("%s %.3f", d.Name, d.Confidence)
	b := d.Box
	if b != (geom.Box{}) {
		return fmt.Sprintf("%s at [%.0f %.0f %.0f %.0f]", name, b.X1, b.Y1, b.X2, b.Y2)
	}
	return name
}
