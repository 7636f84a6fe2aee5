// Package search is the work of 'ortrun search' and 'ortrun similar' after their flags have
// been read. It gathers embeddings and queries, and has package similar compare them.
//
// The embeddings come from results that infer wrote (results.go), or from pictures and videos
// (library.go). For those, package job embeds the files that are new or changed (update.go), and
// its records are packed into an index in the cache (index.go).
package search

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"

	"ortrun/internal/analyze/similar"
	"ortrun/internal/base/text"
	"ortrun/internal/media/source"
	"ortrun/internal/predict"
	"ortrun/internal/result"
)

// The defaults. docs/similar.md has the measurements.
const (
	DefaultSimilarity = 0.9
	DefaultMatches    = 10

	// A face embedder puts pictures of one person further apart than copies of one
	// picture. It also makes all doubtful detections alike, and those would chain
	// different people into one group.
	FaceSimilarity = 0.5
	FaceConfidence = 0.8
)

// Options describes a search. The callbacks are required.
type Options struct {
	Inputs    []string // files of results, or else pictures, videos, folders and globs
	IsLibrary bool     // Inputs are the second kind
	Queries   []string // words, pictures or files of results; with none, groups are searched for
	Stdin     io.Reader

	Threshold, Conf *float64 // nil for the default
	Top             int      // 0 for the default
	EachFrame       bool     // a file of a library may be listed several times
	Mixed           bool     // compare embeddings whatever made them
	RetryFailed     bool     // read the files again that the index lists as unreadable

	Model predict.Options // it makes the embeddings of a library and of queries
	// EmbedsQueries runs the model on a query even if that is among the results.
	EmbedsQueries bool
	Load          func(context.Context, predict.Options) (*predict.Predictor, error)

	Note, Hint func(message string)
	Progress   func(label string, total int64, unit string) Meter
}

// A Meter shows how far some work has come.
type Meter interface {
	Add(n int64)
	Clear()
}

// A collection is the embeddings that are searched.
type collection interface {
	// whole returns them all.
	whole(ctx context.Context) (*similar.Set, error)
	// inParts calls use with some of them at a time. All of one file's come together.
	inParts(ctx context.Context, use func(*similar.Set) error) error
	// named returns, as queries, those of the file that a user's path names.
	named(path string) ([]similar.Query, error)
}

type search struct {
	Options
	predictor *predict.Predictor // nil until it is needed
	failed    int
}

// Run does a search, and returns how many of its inputs failed.
func Run(ctx context.Context, opts Options) (report similar.Report, failed int, err error) {
	s := &search{Options: opts}
	defer func() { _ = s.predictor.Close() }() // the answer does not depend on it
	if s.IsLibrary {
		report, err = s.searchLibrary(ctx)
	} else {
		report, err = s.searchResults(ctx)
	}
	return report, s.failed, err
}

func (s *search) compare(ctx context.Context, c collection, words map[string]similar.Query) (similar.Report, error) {
	if len(s.Queries) == 0 {
		return s.groups(ctx, c)
	}
	queries, err := s.queries(ctx, c, words)
	if err != nil {
		return nil, err
	}
	return s.nearest(ctx, c, queries)
}

func (s *search) groups(ctx context.Context, c collection) (similar.Groups, error) {
	set, err := c.whole(ctx)
	if err != nil {
		return similar.Groups{}, err
	}
	threshold, conf := DefaultSimilarity, 0.0
	if set.Faces() {
		threshold, conf = FaceSimilarity, FaceConfidence
	}
	confident := set.Confident(valueOr(s.Conf, conf))
	if doubtful := set.Len() - confident.Len(); doubtful > 0 && s.Conf == nil {
		s.notef("left out %s with a confidence below %g, since doubtful faces all look alike; --conf sets another limit", text.Count(doubtful, "face"), conf)
	}
	const million = 1_000_000
	meter := s.Progress("", similar.Pairs(confident.Len())/million, "million pairs")
	defer meter.Clear()
	groups, err := confident.Groups(ctx, valueOr(s.Threshold, threshold), func(pairs int64) { meter.Add((pairs + million/2) / million) })
	if s.onePerFile() {
		groups.OnePerFile()
	}
	return groups, err
}

func (s *search) nearest(ctx context.Context, c collection, queries []similar.Query) (similar.Answers, error) {
	limits := similar.Limits{Top: cmp.Or(s.Top, DefaultMatches), Threshold: -1, OnePerFile: s.onePerFile()}
	if s.Threshold != nil {
		limits.Top, limits.Threshold = cmp.Or(s.Top, math.MaxInt), *s.Threshold
	}
	answers := similar.NoAnswers(queries)
	err := c.inParts(ctx, func(set *similar.Set) error {
		if s.Conf != nil {
			set = set.Confident(*s.Conf)
		}
		more, err := set.Nearest(ctx, queries, limits)
		if err == nil {
			answers.Merge(more, limits.Top)
		}
		return err
	})
	return answers, err
}

func (s *search) onePerFile() bool { return s.IsLibrary && !s.EachFrame }

func valueOr(given *float64, usual float64) float64 { return *cmp.Or(given, &usual) }

// load loads the model, the first time that it is called. pictures is how many it will run on, or 0.
func (s *search) load(ctx context.Context, pictures int) (_ *predict.Predictor, err error) {
	if s.predictor == nil {
		opts := s.Model
		opts.Images = pictures
		s.predictor, err = s.Load(ctx, opts)
	}
	return s.predictor, err
}

// add reports and counts an error record, and adds any other.
func (s *search) add(set *similar.Set, rec *result.Record) error {
	if rec.Error == "" {
		return set.AddRecord(rec)
	}
	s.failed++
	s.notef("%s: %s", rec.Name(), rec.Error)
	return nil
}

// check says what a set lacks of the files that it was made from.
func (s *search) check(set *similar.Set, files []string) error {
	warnings, err := set.Check()
	if err != nil {
		return fmt.Errorf("%s: %w", describeFiles(files), err)
	}
	if set.Len() == 0 {
		warnings = append(warnings, "found nothing to compare in "+describeFiles(files))
	}
	for _, warning := range warnings {
		s.warn(warning)
	}
	return nil
}

func describeFiles(files []string) string {
	switch {
	case len(files) > 1:
		return fmt.Sprintf("%s and %d more", files[0], len(files)-1)
	case files[0] == source.Stdin:
		return "stdin"
	}
	return files[0]
}

func (s *search) notef(format string, args ...any) { s.Note(fmt.Sprintf(format, args...)) }

func (s *search) warn(message string) { s.Note("warning: " + message) }
