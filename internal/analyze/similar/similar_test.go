package similar

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
)

// clustered draws a set whose items, named by their numbers, lie around a few
// centres at all distances, so that many pairs are near any threshold.
func clustered(t *rapid.T) *Set {
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	values := rapid.IntRange(1, 100).Draw(t, "values")
	var centres [][]float32
	set := &Set{}
	for i := range rapid.SampledFrom([]int{1, 2, 47, 48, 49, 200, 250}).Draw(t, "items") {
		vector := make([]float32, values)
		spread := 1.0
		if i > 0 && random.IntN(2) == 0 {
			copy(vector, centres[random.IntN(i)])
			spread = max(random.Float64()-0.1, 0)
		}
		for k := range vector {
			vector[k] += float32(spread * random.NormFloat64())
		}
		centres = append(centres, slices.Clone(vector))
		if err := set.Add(Item{Source: strconv.Itoa(i)}, vector); err != nil {
			t.Fatal(err)
		}
	}
	return set
}

func sources(matches []Match) (names []string) {
	for _, m := range matches {
		names = append(names, m.Source)
	}
	return names
}

func TestGroupsAreThoseOfComparingEveryPair(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		set := clustered(t)
		threshold := rapid.SampledFrom([]float64{0.3, 0.7, 0.9, 0.99, 1}).Draw(t, "threshold")
		if set.Len() > 1 && rapid.Bool().Draw(t, "exactly at a pair") {
			threshold = cosine(set.vectors[0], set.vectors[1])
		}

		var want [][]string
		taken := make([]bool, set.Len())
		for first := range set.Len() {
			if taken[first] {
				continue
			}
			group := []int{first}
			taken[first] = true
			for at := 0; at < len(group); at++ {
				for j, vector := range set.vectors {
					if !taken[j] && cosine(set.vectors[group[at]], vector) >= threshold {
						taken[j] = true
						group = append(group, j)
					}
				}
			}
			var names []string
			for _, i := range slices.Sorted(slices.Values(group)) {
				names = append(names, strconv.Itoa(i))
			}
			if len(names) > 1 {
				want = append(want, names)
			}
		}

		groups, err := set.Groups(t.Context(), threshold, func(int64) {})
		var got [][]string
		for _, group := range groups.Groups {
			got = append(got, sources(group.Members))
		}
		if err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("got %v and %v, want %v", got, err, want)
		}
	})
}

func TestEachWidthOfRegisterAgreesWithAPlainLoop(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		s := newSieve(clustered(t).vectors, rapid.Float64Range(0, 1).Draw(t, "threshold"))
		a, b := s.panel(0), s.panel(s.panels-1)
		for s.lanes = 4; s.lanes <= widestLanes(); s.lanes *= 2 {
			var passed passes
			if some := s.compare(0, s.panels-1, &passed); some == (passed == passes{}) {
				t.Fatalf("%d lanes: returned %v for %x", s.lanes, some, passed)
			}
			for pair := range panelWidth * panelWidth {
				i, j := pair/panelWidth, pair%panelWidth
				above := -float64(s.floor)
				for k := 0; k < len(a); k += panelWidth {
					above += float64(a[k+i]) * float64(b[k+j])
				}
				if got := passed[i]>>j&1 == 1; got != (above > 0) && math.Abs(above) > 1e-5 {
					t.Fatalf("%d lanes: pair %d, %d is %g above the floor, and passed is %v", s.lanes, i, j, above, got)
				}
			}
		}
	})
}

func TestNearestAreTheFirstOfASortedList(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		set := clustered(t)
		top := rapid.SampledFrom([]int{1, 3, 10, math.MaxInt}).Draw(t, "top")
		threshold := rapid.SampledFrom([]float64{-1, 0.2, 1}).Draw(t, "threshold")
		var want []Match
		for i := 1; i < set.Len(); i++ {
			want = append(want, Match{set.items[i], cosine(set.vectors[0], set.vectors[i])})
		}
		want = slices.DeleteFunc(want, func(m Match) bool { return m.Similarity < threshold })
		slices.SortStableFunc(want, func(a, b Match) int { return cmp.Compare(b.Similarity, a.Similarity) })
		want = want[:min(top, len(want))]

		got, err := set.Nearest(t.Context(), set.Named("./0"), Limits{Top: top, Threshold: threshold})
		if err != nil || len(got.Queries) != 1 || !slices.Equal(got.Queries[0].Matches, want) {
			t.Fatalf("got %v and %v, want %v", got, err, sources(want))
		}
	})
}
