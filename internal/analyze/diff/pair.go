package diff

import (
	"cmp"
	"fmt"
	"image"
	"math"
	"slices"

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
	// detections that have all changed, and all lie in one place, make a million.
	maxCandidates = 1_000_000
)

// matcher pairs the detections of one image.
type matcher struct {
	Options
	size      image.Point
	want, got []result.Detection  // sorted
	partners  []*result.Detection // of each of want
	taken     []bool              // for each of got
	overlaps  int                 // the pairs that have been weighed
}

// candidate is a pair that may be made. Those of lower rank are made first.
type candidate struct {
	want, got, rank int
	overlap, drift  float64
}

// pairDetections pairs first what agrees, then what changed in place, then what
// changed its class, and last what moved far. Each step looks only at what the
// steps before it have left, so a crowded image costs little unless all of it changed.
func (o Options) pairDetections(want, got *result.Record, size image.Point) ([]pair, error) {
	m := matcher{Options: o, size: size, want: sorted(want.Detections), got: sorted(got.Detections)}
	m.partners, m.taken = make([]*result.Detection, len(m.want)), make([]bool, len(m.got))
	m.pairCopies()
	for _, class := range m.unpaired(func(d *result.Detection) int { return d.Class }) {
		if err := m.pairBest(class, o.IoU, m.rankAgreeing); err != nil {
			return nil, err
		}
	}
	for _, rest := range m.unpaired(func(*result.Detection) int { return 0 }) {
		if err := m.pairBest(rest, min(leastMoved, o.IoU), m.rankChanged); err != nil {
			return nil, err
		}
	}

	pairs := make([]pair, 0, len(m.want))
	for i, partner := range m.partners {
		if partner != nil {
			pairs = append(pairs, o.judge(&m.want[i], partner, size))
		} else {
			pairs = append(pairs, alone(&m.want[i], nil, o.nearThreshold(&m.want[i])))
		}
	}
	for j := range m.got {
		if !m.taken[j] {
			pairs = append(pairs, alone(nil, &m.got[j], o.nearThreshold(&m.got[j])))
		}
	}
	return pairs, nil
}

// sorted returns a copy in an order that depends on nothing but the content.
func sorted(detections []result.Detection) []result.Detection {
	order := make([]int, len(detections))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Or(compareContent(&detections[i], &detections[j]), i-j) })
	ordered := make([]result.Detection, len(order))
	for place, i := range order {
		ordered[place] = detections[i]
	}
	return ordered
}

func compareContent(a, b *result.Detection) int {
	order := cmp.Or(cmp.Compare(b.Confidence, a.Confidence), cmp.Compare(a.Class, b.Class))
	if order != 0 {
		return order
	}
	p, q := a.Box.Edges(), b.Box.Edges()
	return slices.Compare(p[:], q[:])
}

// pairCopies pairs the detections that have not changed at all, by merging the sorted lists.
func (m *matcher) pairCopies() {
	for i, j := 0, 0; i < len(m.want) && j < len(m.got); {
		order := compareContent(&m.want[i], &m.got[j])
		if order == 0 && m.judge(&m.want[i], &m.got[j], m.size).kind == same {
			m.partners[i], m.taken[j] = &m.got[j], true
		}
		if order <= 0 {
			i++
		}
		if order >= 0 {
			j++
		}
	}
}

// group holds the detections that may be paired with each other.
type group struct {
	want []int
	got  []geom.Numbered
}

// unpaired groups, by a key, the detections that have no partner yet.
func (m *matcher) unpaired(key func(*result.Detection) int) map[int]*group {
	groups := map[int]*group{}
	for j := range m.got {
		if m.taken[j] {
			continue
		}
		k := key(&m.got[j])
		if groups[k] == nil {
			groups[k] = &group{}
		}
		groups[k].got = append(groups[k].got, geom.Numbered{Edges: m.got[j].Box.Edges(), Number: j})
	}
	for i := range m.want {
		g := groups[key(&m.want[i])]
		if g != nil && m.partners[i] == nil {
			g.want = append(g.want, i)
		}
	}
	return groups
}

// A ranker says whether two detections with this overlap may be paired, and how early.
type ranker func(want, got *result.Detection, overlap float64) (rank int, ok bool)

// pairBest makes the pairs within a group whose IoU is at least iou, from the best on.
func (m *matcher) pairBest(g *group, iou float64, rankOf ranker) error {
	tree := geom.NewTree(g.got)
	var candidates []candidate
	var near []int
	for _, i := range g.want {
		want := &m.want[i]
		near = tree.Search(windowAround(want, iou), near[:0])
		for _, j := range near {
			got := &m.got[j]
			overlap := boxOverlap(want, got)
			if overlap == 0 || overlap < iou-slack {
				continue
			}
			m.overlaps++
			if rank, ok := rankOf(want, got, overlap); ok {
				candidates = append(candidates, candidate{i, j, rank, overlap, math.Abs(want.Confidence - got.Confidence)})
			}
		}
		if m.overlaps > maxCandidates {
			return fmt.Errorf("more pairs of changed detections overlap than the limit of %d", maxCandidates)
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(a.rank-b.rank, cmp.Compare(b.overlap, a.overlap), cmp.Compare(a.drift, b.drift), a.want-b.want, a.got-b.got)
	})
	for _, c := range candidates {
		if m.partners[c.want] == nil && !m.taken[c.got] {
			m.partners[c.want], m.taken[c.got] = &m.got[c.got], true
		}
	}
	return nil
}

func (m *matcher) rankAgreeing(want, got *result.Detection, _ float64) (rank int, ok bool) {
	return 0, m.close(want.Confidence, got.Confidence) && m.judge(want, got, m.size).kind == same
}

func (m *matcher) rankChanged(want, got *result.Detection, overlap float64) (rank int, ok bool) {
	alike := sameClass(want.Label, got.Label)
	switch {
	case m.nearThreshold(want) && m.nearThreshold(got):
		return 0, false // each may have come or gone by itself
	case alike && overlap >= leastRelabelled:
		return 1, true
	case overlap >= leastRelabelled:
		return 2, true
	}
	return 3, alike
}
