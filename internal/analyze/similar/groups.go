package similar

import (
	"context"
	"math/bits"
	"slices"
	"sync/atomic"
)

// A Group lists items in the set's order. Each has its similarity to the first.
type Group struct {
	Members []Match `json:"members"`
}

// Groups joins every two items whose cosine reaches the threshold, and returns the
// groups of two or more that this makes. The ends of a chain may so be less alike
// than the threshold. progress is told, from several goroutines, of each further
// number of pairs that has been compared.
func (s *Set) Groups(ctx context.Context, threshold float64, progress func(pairs int64)) (Groups, error) {
	groups := Groups{Embeddings: s.Len(), Threshold: threshold, Groups: []Group{}}
	if s.Len() < 2 {
		return groups, nil
	}
	joined := newForest(s.Len())
	sieve := newSieve(s.vectors, threshold)

	// A strip of panels stays in the cache while all earlier panels pass by it once.
	const strip = 4
	strips := (sieve.panels + strip - 1) / strip
	err := inParallel(ctx, strips, func(n int) {
		first, end := n*strip, min((n+1)*strip, sieve.panels)
		var passed passes
		for a := range end {
			for b := max(a, first); b < end; b++ {
				if sieve.compare(a, b, &passed) {
					s.join(joined, a*panelWidth, b*panelWidth, &passed, threshold)
				}
			}
		}
		progress(Pairs(min(end*panelWidth, s.Len())) - Pairs(first*panelWidth))
	})
	if err != nil {
		return groups, err
	}

	members := make([][]Match, s.Len()) // by the first of each group
	for i, item := range s.items {
		first := joined.root(i)
		members[first] = append(members[first], Match{item, cosine(s.vectors[first], s.vectors[i])})
	}
	for _, group := range slices.DeleteFunc(members, func(group []Match) bool { return len(group) < 2 }) {
		groups.Groups = append(groups.Groups, Group{group})
	}
	return groups, nil
}

// OnePerFile keeps only the first of a group's frames or pages from each file, as a
// video's frames are all much alike. It drops the groups that then have one member.
func (g *Groups) OnePerFile() {
	for i := range g.Groups {
		members := &g.Groups[i].Members
		*members = slices.CompactFunc(*members, func(a, b Match) bool { return a.Source == b.Source && a.Place() != nil })
	}
	g.Groups = slices.DeleteFunc(g.Groups, func(group Group) bool { return len(group.Members) < 2 })
}

// Pairs returns how many pairs n items make.
func Pairs(n int) int64 { return int64(n) * int64(n-1) / 2 }

// join settles the pairs of two panels that passed the sieve. The panels start at
// the items a and b.
func (s *Set) join(joined forest, a, b int, passed *passes, threshold float64) {
	for row, columns := range passed {
		for ; columns != 0; columns &= columns - 1 {
			i, j := a+row, b+bits.TrailingZeros64(columns)
			if i < j && j < s.Len() && joined.root(i) != joined.root(j) && cosine(s.vectors[i], s.vectors[j]) >= threshold {
				joined.join(i, j)
			}
		}
	}
}

// A forest is a union-find structure that many goroutines may change at once. An
// item's parent always comes before it, so a root is the first of its group,
// whatever the order of the joins.
type forest []atomic.Int32

func newForest(n int) forest {
	parents := make(forest, n)
	for i := range parents {
		parents[i].Store(int32(i))
	}
	return parents
}

func (f forest) root(item int) int {
	for i := int32(item); ; {
		parent := f[i].Load()
		grandparent := f[parent].Load()
		if parent == grandparent {
			return int(parent)
		}
		f[i].CompareAndSwap(parent, grandparent) // halves the path for the next search
		i = grandparent
	}
}

func (f forest) join(i, j int) {
	for {
		i, j = f.root(i), f.root(j)
		first, second := int32(min(i, j)), int32(max(i, j))
		if first == second || f[second].CompareAndSwap(second, first) {
			return
		}
	}
}
