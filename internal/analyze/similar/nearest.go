package similar

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"ortrun/internal/base/hint"
)

// A Query is an embedding whose neighbours are wanted.
type Query struct {
	Item
	vector []float32 // its set's own memory, by which it is kept from matching itself
}

// Queries returns every embedding, as a query for another set.
func (s *Set) Queries() (queries []Query) {
	for i, item := range s.items {
		queries = append(queries, Query{item, s.vectors[i]})
	}
	return queries
}

// A Match is an item, and its cosine with a query or with the first of its group.
type Match struct {
	Item
	Similarity float64 `json:"similarity"`
}

// An Answer lists the matches of a query, the most similar first.
type Answer struct {
	Query   Item    `json:"query"`
	Matches []Match `json:"matches"`
}

// Nearest gives each query its top matches among those that reach the threshold.
// Equal ones keep the set's order.
func (s *Set) Nearest(ctx context.Context, queries []Query, top int, threshold float64) (Answers, error) {
	for _, q := range queries {
		if s.Len() > 0 && len(q.vector) != len(s.vectors[0]) {
			err := fmt.Errorf("the embedding of the query %s has %d values, and those of the results have %d", q.Item, len(q.vector), len(s.vectors[0]))
			return Answers{}, hint.With(err, "make the query's embedding with the model that made the results")
		}
		if err := s.checkEmbedder(q.Item); err != nil {
			return Answers{}, err
		}
	}
	answers := Answers{Embeddings: s.Len(), Queries: make([]Answer, len(queries))}
	err := inParallel(ctx, len(queries), func(i int) {
		answers.Queries[i] = Answer{queries[i].Item, s.nearest(queries[i], top, threshold)}
	})
	return answers, err
}

func (s *Set) nearest(q Query, top int, threshold float64) []Match {
	matches := []Match{}
	keepTop := func() {
		slices.SortStableFunc(matches, func(a, b Match) int { return cmp.Compare(b.Similarity, a.Similarity) })
		matches = matches[:min(top, len(matches))]
	}
	for i, vector := range s.vectors {
		similarity := cosine(q.vector, vector)
		if &vector[0] == &q.vector[0] || similarity < threshold {
			continue
		}
		matches = append(matches, Match{s.items[i], similarity})
		if len(matches)/2 >= top {
			keepTop()
			threshold = matches[top-1].Similarity
		}
	}
	keepTop()
	return matches
}

// inParallel calls work with 0 to n-1, on all cores, until ctx ends.
func inParallel(ctx context.Context, n int, work func(i int)) error {
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i := 0; i < n && ctx.Err() == nil; i++ {
		workers.Go(func() error {
			work(i)
			return nil
		})
	}
	return cmp.Or(workers.Wait(), context.Cause(ctx))
}
