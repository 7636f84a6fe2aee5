package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ortrun/internal/base/hint"
	"ortrun/internal/job/search"
	"ortrun/internal/media/imageio"
	"ortrun/internal/media/source"
)

type similarOptions struct{ searchFlags }

func newSimilar(a *app) *cobra.Command {
	var o similarOptions
	cmd := &cobra.Command{
		Use:   "similar INPUT... [--query QUERY]",
		Short: "Find near-duplicates, or group faces by person",
		Long: `List the groups of pictures that are nearly the same. With a face detector and
--then a face embedder, each group is one person.

The INPUTs are folders, pictures and videos, which are indexed as for 'ortrun
search'. Or they are embeddings that 'ortrun infer' has made: JSON Lines files,
.npy matrices, or - for a pipe.

With --query, it lists the nearest matches of a picture, of some words, or of
the records in a file. For embeddings from infer, a query that is not among
them needs -m with the model that made them.`,
		Example: `  ortrun similar photos/ --report duplicates.html
  ortrun similar photos/ -m yunet --then sface
  ortrun infer -m dinov2.onnx photos/ -o photos.jsonl
  ortrun similar photos.jsonl --query photos/beach.jpg --top 5`,
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), a, args) },
	}
	flags := cmd.Flags()
	o.add(a, flags)
	flags.StringArrayVarP(&o.opts.Queries, "query", "q", nil, "list the nearest matches of this `query`: a picture, words, or a file of records (repeatable)")
	flags.BoolVar(&o.opts.Mixed, "mix-models", false, "compare embeddings although different model files or settings made them")
	flags.Lookup("threshold").Usage += fmt.Sprintf(" (default for groups: %g, or %g for faces)", search.DefaultSimilarity, search.FaceSimilarity)
	flags.Lookup("conf").Usage += fmt.Sprintf(" (default %g for groups of faces)", search.FaceConfidence)
	groupFlags(cmd, searchGroups...)
	return cmd
}

func (o *similarOptions) run(ctx context.Context, a *app, args []string) error {
	if len(args) == 0 && !isTerminal(a.stdin) && !slices.Contains(o.opts.Queries, source.Stdin) {
		args = []string{source.Stdin}
	}
	pictures := slices.IndexFunc(args, search.NamesPictures)
	results := slices.IndexFunc(args, search.NamesResults)
	o.opts.Inputs, o.opts.IsLibrary = args, pictures >= 0
	o.opts.EmbedsQueries = o.given("model") && !o.opts.IsLibrary
	switch {
	case len(args) == 0:
		return usagef("found no INPUT; expected a folder of pictures, a file that 'ortrun infer' wrote, or - for stdin")
	case len(args) == 1 && len(o.opts.Queries) == 0 && imageio.IsImageName(args[0]) && !strings.ContainsAny(args[0], "*?[{"):
		return hint.With(usagef("%s is one picture, so there is nothing to compare it with", args[0]), "try 'ortrun search %s FOLDER'", args[0])
	case pictures >= 0 && results >= 0:
		err := usagef("found both results (%s) and pictures (%s), expected one kind", args[results], args[pictures])
		return hint.With(err, "to search the results for a picture, write --query %s", args[pictures])
	}
	needQuery := []string{"top", "paths", "null"}
	if !o.opts.IsLibrary {
		needQuery = append(needQuery, "model", "then")
	}
	for _, flag := range needQuery {
		if o.given(flag) && len(o.opts.Queries) == 0 {
			return usagef("--%s applies to a query, so it needs --query", flag)
		}
	}
	return o.searchFlags.run(ctx, a)
}
