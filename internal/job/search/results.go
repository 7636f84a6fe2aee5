package search

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"ortrun/internal/analyze/similar"
	"ortrun/internal/media/source"
	"ortrun/internal/result"
)

// results is the [collection] of some files that infer wrote.
type results struct{ set *similar.Set }

func (r results) whole(context.Context) (*similar.Set, error) { return r.set, nil }

func (r results) inParts(_ context.Context, use func(*similar.Set) error) error { return use(r.set) }

func (r results) named(path string) ([]similar.Query, error) { return r.set.Named(path), nil }

func (s *search) searchResults(ctx context.Context) (similar.Report, error) {
	set, err := s.read(ctx, s.Inputs...)
	if err != nil {
		return nil, err
	}
	// A query that the results list is that picture, even if its file is no longer there.
	words, err := s.embedWords(ctx, func(query string) bool { return set.Named(query) == nil })
	if err != nil {
		return nil, err
	}
	if len(words) > 0 {
		if err := s.sign(ctx, words); err != nil {
			return nil, err
		}
	}
	return s.compare(ctx, results{set}, words)
}

// read collects the embeddings in some files of results.
func (s *search) read(ctx context.Context, files ...string) (*similar.Set, error) {
	set := &similar.Set{Mixed: s.Mixed}
	empty := true
	addRecords := func(r io.Reader) error {
		for rec, err := range result.UntilDone(ctx, result.ReadRecords(r)) {
			empty = false
			if err == nil {
				err = s.add(set, rec)
			}
			if err != nil {
				return err
			}
		}
		return context.Cause(ctx)
	}
	for _, name := range files {
		var err error
		if strings.EqualFold(filepath.Ext(name), ".npy") {
			empty = false
			err = set.AddMatrix(name)
		} else {
			err = source.ReadInput(name, s.Stdin, addRecords)
		}
		if err != nil {
			return nil, err
		}
	}
	if empty { // as when the infer before a pipe has failed
		return nil, errors.New("there are no records in " + describeFiles(files))
	}
	return set, s.check(set, files)
}
