package diff

import (
	"cmp"
	"fmt"
	"image"
	"math"
	"slices"
	"strings"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

const (
	// slack keeps a change of exactly the tolerance within it, though neither is
	// exact in binary.
	slack = 1e-9
	// Detections that overlap less than these are two objects, not one that changed.
	leastRelabelled = 0.5
	leastMoved      = 0.2
	// maxCandidates bounds the overlapping pairs in one image. A thousand
	// detections, all in one place, make a million.
	maxCandidates = 1_000_000
)

// candidate is a pair that may be made. Those of lower rank are made first.
type candidate struct {
	want, got, rank int
	overlap, drift  float64
}

// pairDetections pairs first what agrees, then what changed in place, then what
// changed its class, and last what moved far.
func (o Options) pairDetections(want, got []result.Detection, size image.Point) ([]pair, error) {
	want, got = sorted(want), sorted(got)
	var candidates []candidate
	for i := range want {
		for j := range got {
			if c, ok := o.consider(&want[i], &got[j], size); ok {
				c.want, c.got = i, j
				candidates = append(candidates, c)
			}
		}
		if len(candidates) > maxCandidates {
			return nil, fmt.Errorf("more pairs of detections overlap than the limit of %d", maxCandidates)
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(b.overlap, a.overlap), cmp.Compare(a.drift, b.drift))
	})
	partners, taken := make([]*result.Detection, len(want)), make([]bool, len(got))
	for _, c := range candidates {
		if partners[c.want] == nil && !taken[c.got] {
			partners[c.want], taken[c.got] = &got[c.got], true
		}
	}
	var pairs []pair
	for i, partner := range partners {
		if partner != nil {
			pairs = append(pairs, o.judge(&want[i], partner, size))
		} else {
			pairs = append(pairs, alone(&want[i], nil, o.nearThreshold(&want[i])))
		}
	}
	for j := range got {
		if !taken[j] {
			pairs = append(pairs, alone(nil, &got[j], o.nearThreshold(&got[j])))
		}
	}
	return pairs, nil
}

// sorted returns a copy in an order that depends on nothing but the content.
func sorted(detections []result.Detection) []result.Detection {
	return slices.SortedStableFunc(slices.Values(detections), func(a, b result.Detection) int {
		return cmp.Or(cmp.Compare(b.Confidence, a.Confidence), cmp.Compare(a.Class, b.Class), slices.Compare(
			[]float64{a.Box.X1, a.Box.Y1, a.Box.X2, a.Box.Y2}, []float64{b.Box.X1, b.Box.Y1, b.Box.X2, b.Box.Y2}))
	})
}

func (o Options) consider(want, got *result.Detection, size image.Point) (c candidate, ok bool) {
	c.overlap = boxOverlap(want, got)
	if c.overlap == 0 || c.overlap < min(leastMoved, o.IoU) {
		return c, false
	}
	c.drift = math.Abs(want.Confidence - got.Confidence)
	switch alike := sameClass(want.Label, got.Label); {
	case alike && c.overlap >= o.IoU-slack && o.judge(want, got, size).kind == same:
	case o.nearThreshold(want) && o.nearThreshold(got):
		return c, false // each may have come or gone by itself
	case alike && c.overlap >= leastRelabelled:
		c.rank = 1
	case c.overlap >= leastRelabelled:
		c.rank = 2
	case alike:
		c.rank = 3
	default:
		return c, false
	}
	return c, true
}

func sameClass(a, b result.Label) bool { return a.Class == b.Class && a.Name == b.Name }

func (o Options) close(a, b float64) bool { return math.Abs(a-b) <= o.Score+slack }

func (o Options) nearThreshold(d *result.Detection) bool { return o.close(d.Confidence, o.Conf) }

// judge names all that changed between two detections that were paired.
func (o Options) judge(want, got *result.Detection, size image.Point) pair {
	p := pair{kind: same, want: want, got: got}
	var changes []string
	change := func(kind Kind, format string, args ...any) {
		changes = append(changes, fmt.Sprintf(format, args...))
		if p.kind == same {
			p.kind = kind
		}
	}
	if want.Name != got.Name {
		change(Relabelled, "is %s", got.Name)
	} else if want.Class != got.Class {
		change(Relabelled, "was class %d, is class %d", want.Class, got.Class)
	}
	for _, part := range parts(want, got, size) {
		if part.overlap < o.IoU-slack {
			change(Moved, "%s", part.change())
		}
	}
	if !o.close(want.Confidence, got.Confidence) {
		change(Rescored, "has confidence %.3f", got.Confidence)
	}
	for i := range min(len(want.Keypoints), len(got.Keypoints)) {
		if was, is := want.Keypoints[i].Visible, got.Keypoints[i].Visible; !o.close(was, is) {
			change(Rescored, "keypoint %d was %.3f visible, is %.3f", i, was, is)
			break
		}
	}
	if changes != nil {
		p.detail = describe(want) + ": " + strings.Join(changes, "; ")
	}
	return p
}

// alone is the pair for what only one side has.
func alone(want, got *result.Detection, excused bool) pair {
	p := pair{Missing, describe(cmp.Or(want, got)), want, got}
	if excused {
		p.kind = borderline
	} else if want == nil {
		p.kind = New
	}
	return p
}

func describe(d *result.Detection) string {
	name := fmt.Sprintf("%s %.3f", d.Name, d.Confidence)
	if b := d.Box; b != (geom.Box{}) {
		return fmt.Sprintf("%s at [%.0f %.0f %.0f %.0f]", name, b.X1, b.Y1, b.X2, b.Y2)
	}
	return name
}

// pairClasses compares two rankings. Classes within the tolerance of each other
// may change places, and so drop off the end of a list.
func (o Options) pairClasses(wantLabels, gotLabels []result.Label) (pairs []pair) {
	want, got := ranking(wantLabels), ranking(gotLabels)
	in := func(list []result.Detection, d *result.Detection) *result.Detection {
		if i := slices.IndexFunc(list, func(e result.Detection) bool { return sameClass(e.Label, d.Label) }); i >= 0 {
			return &list[i]
		}
		return nil
	}
	cutOff := func(list []result.Detection, d *result.Detection) bool {
		return len(list) > 0 && d.Confidence <= list[len(list)-1].Confidence+o.Score+slack
	}
	holds := func(list []result.Detection, d *result.Detection) bool {
		twin := in(list, d)
		return twin != nil && o.close(twin.Confidence, d.Confidence)
	}
	// A change of the first class says it all, unless the two were a near tie.
	if len(want) > 0 && len(got) > 0 && !sameClass(want[0].Label, got[0].Label) && (!holds(got, &want[0]) || !holds(want, &got[0])) {
		return []pair{o.judge(&want[0], &got[0], image.Point{})}
	}
	for i := range want {
		if twin := in(got, &want[i]); twin != nil {
			pairs = append(pairs, o.judge(&want[i], twin, image.Point{}))
		} else {
			pairs = append(pairs, alone(&want[i], nil, cutOff(got, &want[i])))
		}
	}
	for j := range got {
		if in(want, &got[j]) == nil {
			pairs = append(pairs, alone(nil, &got[j], cutOff(want, &got[j])))
		}
	}
	return pairs
}

// ranking treats classes as detections with no box.
func ranking(labels []result.Label) []result.Detection {
	detections := make([]result.Detection, len(labels))
	for i, l := range labels {
		detections[i].Label = l
	}
	return sorted(detections)
}
