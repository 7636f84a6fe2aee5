package search

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ortrun/internal/analyze/similar"
	"ortrun/internal/base/hint"
	"ortrun/internal/base/usage"
	"ortrun/internal/media/source"
	"ortrun/internal/media/video"
	"ortrun/internal/predict"
)

var resultExtensions = []string{".jsonl", ".ndjson", ".json", ".npy"}

func isResultsName(path string) bool {
	return slices.Contains(resultExtensions, strings.ToLower(filepath.Ext(path)))
}

// NamesResults says whether an argument plainly stands for a file of results.
func NamesResults(arg string) bool { return arg == source.Stdin || isResultsName(arg) }

// NamesPictures says whether an argument stands for pictures or videos, and not for a file of results.
func NamesPictures(arg string) bool {
	info, err := os.Stat(arg)
	switch {
	case source.IsMediaName(arg):
		return true
	case err == nil:
		return info.IsDir()
	}
	isGlob := strings.ContainsAny(arg, "*?[{") && !isResultsName(arg)
	return isGlob || arg != "" && os.IsPathSeparator(arg[len(arg)-1])
}

// isWords says whether a query is a description. The name of a picture or of results is none
// even if there is no such file, so that a slip of the finger does not get an answer.
func (s *search) isWords(query string) bool {
	if query == source.Stdin || video.IsStream(query) || source.IsMediaName(query) || isResultsName(query) {
		return false
	}
	_, err := os.Stat(query)
	isPath := strings.ContainsAny(query, "/"+string(os.PathSeparator))
	switch {
	case err == nil: // a search for "beach" may well be made beside a folder of that name
		return s.IsLibrary && !isPath
	case isPath:
		_, err := os.Stat(filepath.Dir(query))
		return err != nil // as in "a black/white cat"
	}
	return true
}

// embedWords returns a query for each one that is words, and that is wanted.
func (s *search) embedWords(ctx context.Context, wanted func(query string) bool) (map[string]similar.Query, error) {
	texts := slices.DeleteFunc(slices.Clone(s.Queries), func(query string) bool { return !s.isWords(query) || !wanted(query) })
	switch {
	case len(texts) == 0:
		return nil, nil
	case s.Model.Model == "":
		err := fmt.Errorf("there is no file %q, and to search for those words takes a model", texts[0])
		return nil, hint.With(err, "name the CLIP or SigLIP that made the results with -m")
	case s.Model.Then.Model != "":
		return nil, usage.Errorf("words are compared with whole pictures, so they cannot be used with --then")
	}
	vectors, err := predict.EmbedText(ctx, s.Model, texts)
	if err != nil {
		return nil, err
	}
	words := map[string]similar.Query{}
	for i, text := range texts {
		words[text] = similar.Words(text, vectors[i])
	}
	return words, nil
}

// sign marks queries with their model, so that results which another one made are refused.
func (s *search) sign(ctx context.Context, words map[string]similar.Query) error {
	first, _, err := s.readModels(ctx)
	if err != nil {
		return err
	}
	embedder, err := first.Embedder()
	for text, query := range words {
		query.Embedder = embedder
		words[text] = query
	}
	return err
}

// queries returns the embeddings of all queries, in their order.
func (s *search) queries(ctx context.Context, c collection, words map[string]similar.Query) (all []similar.Query, err error) {
	for _, name := range s.Queries {
		if query, ok := words[name]; ok {
			all = append(all, query)
			continue
		}
		queries, err := s.queriesOfFile(ctx, c, name)
		if err != nil {
			return nil, err
		}
		all = append(all, queries...)
	}
	return all, nil
}

func (s *search) queriesOfFile(ctx context.Context, c collection, name string) ([]similar.Query, error) {
	listed, err := c.named(name)
	if err != nil {
		return nil, err
	}
	var set *similar.Set
	switch {
	case listed != nil && name != source.Stdin && !s.EmbedsQueries:
		return listed, nil
	case isResultsName(name):
		set, err = s.read(ctx, name)
	case s.EmbedsQueries, s.IsLibrary, source.IsMediaName(name) && s.Model.Model != "":
		set, err = s.embed(ctx, name)
	case source.IsMediaName(name):
		err = hint.With(fmt.Errorf("the results have no embedding of %s", name), "to make one, name the model that made the results with -m, and any second one with --then")
	default:
		set, err = s.read(ctx, name)
	}
	if err != nil {
		return nil, err
	}
	return set.Queries(), nil
}

// embed runs the model on a query.
func (s *search) embed(ctx context.Context, name string) (*similar.Set, error) {
	predictor, err := s.load(ctx, 1)
	if err != nil {
		return nil, err
	}
	set := &similar.Set{}
	add := func(out *predict.Output) error { return s.add(set, out.Record) }
	err = predictor.StreamTo(ctx, source.Walk(source.Options{Args: []string{name}}), predict.Sink{Each: add})
	if err != nil {
		return nil, err
	}
	return set, s.check(set, []string{name})
}
