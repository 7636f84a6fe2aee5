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
	Except string    // a source that is never a match, or ""
	vector []float32 // its set's own memory, by which it is kept from matching itself
}

// Words returns the query for a text, whose vector must have length 1.
func Words(text string, vector []float32) Query { return Query{Item: Item{Text: text}, vector: vector} }

// Queries returns every embedding, as a query for another set.
func (s *Set) Queries() (queries []Query) {
	for i, item := range s.items {
		queries = append(queries, Query{Item: item, vector: s.vectors[i]})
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

// Limits choose among the matches of a query.
type Limits struct {
	Top       int
	Threshold float64
	// OnePerFile keeps only the best of a file's frames, pages or objects, which must have been added together.
	OnePerFile bool
}

// Nearest gives each query its best matches. Equal ones keep the set's order.
func (s *Set) Nearest(ctx context.Context, queries []Query, limits Limits) (Answers, error) {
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
		answers.Queries[i] = Answer{queries[i].Item, s.nearest(queries[i], limits)}
	})
	return answers, err
}

func (s *Set) nearest(q Query, limits Limits) []Match {
	matches := []Match{}
	threshold := limits.Threshold
	for i, vector := range s.vectors {
		match := Match{s.items[i], cosine(q.vector, vector)}
		if match.Similarity < threshold || &vector[0] == &q.vector[0] || q.Except != "" && match.Source == q.Except {
			continue
		}
		if last := len(matches) - 1; limits.OnePerFile && last >= 0 && matches[last].Source == match.Source {
			if match.Similarity > matches[last].Similarity {
				matches[last] = match
			}
			continue
		}
		if len(matches)/2 >= limits.Top {
			matches = best(matches, limits.Top)
			threshold = matches[limits.Top-1].Similarity
		}
		matches = append(matches, match)
	}
	return best(matches, limits.Top)
}

func best(matches []Match, top int) []Match {
	slices.SortStableFunc(matches, func(a, b Match) int { return cmp.Compare(b.Similarity, a.Similarity) })
	return matches[:min(top, len(matches))]
}

// NoAnswers returns what an empty set answers.
func NoAnswers(queries []Query) Answers {
	answers := Answers{Queries: []Answer{}}
	for _, q := range queries {
		answers.Queries = append(answers.Queries, Answer{q.Item, []Match{}})
	}
	return answers
}

// Merge takes in the answers that another set gave to the same queries.
func (a *Answers) Merge(more Answers, top int) {
	a.Embeddings += more.Embeddings
	for i, answer := range more.Queries {
		a.Queries[i].Matches = best(append(a.Queries[i].Matches, answer.Matches...), top)
	}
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
