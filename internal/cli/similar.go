package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ortrun/internal/analyze/similar"
	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
	"ortrun/internal/media/imageio"
	"ortrun/internal/media/source"
	"ortrun/internal/predict"
	"ortrun/internal/result"
)

type similarOptions struct {
	queries   []string
	threshold float64
	conf      float64
	top       int
	json, csv bool
	mixed     bool
	model     modelFlags

	given  func(flag string) bool
	failed int // error records, in the results and the queries
}

func newSimilar(a *app) *cobra.Command {
	var o similarOptions
	cmd := &cobra.Command{
		Use:   "similar RESULTS... [--query IMAGE]",
		Short: "Find near-duplicates, or the nearest matches, among embeddings",
		Long: `Compare the embeddings that 'ortrun infer' has made, by their cosine similarity.
They may be of whole pictures, or of the objects in them, as --then makes them.
RESULTS is a JSON Lines file, a .npy matrix, or - for a pipe.

Without --query, it lists the groups of near-duplicates. Two embeddings are in one
group if their similarity reaches --threshold, or if a chain of such pairs joins them.
Faces have a lower threshold by default, so that each group is one person.

With --query, it lists the nearest matches of each of the query's embeddings. The
query can be an image that is among the results, or a file of records. With -m, it
can be any image.`,
		Example: `  ortrun infer -m dinov2.onnx photos/ -o photos.jsonl
  ortrun similar photos.jsonl
  ortrun similar photos.jsonl --query photos/beach.jpg --top 5
  ortrun similar photos.jsonl --query new.jpg -m dinov2.onnx
  ortrun infer -m yunet --then sface photos/ | ortrun similar -`,
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), a, args) },
	}
	flags := cmd.Flags()
	o.given = flags.Changed
	flags.StringArrayVarP(&o.queries, "query", "q", nil, "list the nearest matches of this `image`, or of the records in this file (repeatable)")
	flags.Float64Var(&o.threshold, "threshold", 0,
		fmt.Sprintf("require this cosine `similarity` or more (default %g for groups, %g for groups of faces, and none for a query)", defaultSimilarity, faceSimilarity))
	flags.Float64Var(&o.conf, "conf", 0, fmt.Sprintf("leave out the objects that the detector gave less than this `confidence` (default %g for groups of faces, otherwise 0)", faceConfidence))
	flags.IntVar(&o.top, "top", 0, fmt.Sprintf("list the best `n` matches of each query (default %d, or all that reach --threshold)", defaultMatches))
	flags.BoolVar(&o.json, "json", false, "print the groups or the matches as JSON")
	flags.BoolVar(&o.csv, "csv", false, "print a row of CSV for each member or match")
	flags.BoolVar(&o.mixed, "mix-models", false, "compare embeddings although different model files or settings made them")
	o.model.add(flags)
	o.model.then.add(flags)
	flags.Lookup("model").Usage = "make the query image's embedding with this `model`, which must be the one that made the results ($ORTRUN_MODEL)"
	search := flagGroup{"The search", []string{"threshold", "conf", "query", "top", "model", "json", "csv", "mix-models", "background"}}
	a.addBackground(flags)
	groupFlags(cmd, search, thenGroup, readingGroup, speedGroup)
	return cmd
}

const (
	defaultSimilarity = 0.9
	defaultMatches    = 10

	// A face embedder puts pictures of one person further apart than copies of one
	// picture. It also makes all doubtful detections alike, and those would chain
	// different people into one group. docs/similar.md has the measurements.
	faceSimilarity = 0.5
	faceConfidence = 0.8
)

func (o *similarOptions) check(files []string) error {
	named := slices.Concat(files, o.queries)
	stdin := slices.Index(named, source.Stdin)
	image := slices.IndexFunc(files, imageio.IsImageName)
	switch {
	case len(files) == 0 || slices.Contains(named, ""):
		return usagef("found no RESULTS, or an empty name; expected a file that 'ortrun infer' wrote, or - for stdin")
	case image >= 0:
		return usagef("%s is an image, and not a file of results; to search for it, write --query %[1]s", files[image])
	case stdin >= 0 && slices.Contains(named[stdin+1:], source.Stdin):
		return usagef("stdin (-) is named twice, and can be read only once")
	case o.json && o.csv:
		return usagef("--json and --csv each choose what is printed, so give only one")
	case !(o.threshold >= -1 && o.threshold <= 1):
		return usagef("--threshold is %g; expected a cosine from -1 to 1, such as 0.9", o.threshold)
	case o.given("top") && o.top < 1:
		return usagef("--top is %d; expected 1 or more", o.top)
	}
	for _, flag := range []string{"top", "model", "then"} {
		if o.given(flag) && len(o.queries) == 0 {
			return usagef("--%s applies to a query, so it needs --query", flag)
		}
	}
	return checkFraction("conf", o.conf)
}

// similarReport is [similar.Groups] or [similar.Answers].
type similarReport interface {
	WriteText(io.Writer) error
	WriteCSV(io.Writer) error
}

func (o *similarOptions) run(ctx context.Context, a *app, files []string) error {
	if len(files) == 0 && !isTerminal(a.stdin) && !slices.Contains(o.queries, source.Stdin) {
		files = []string{source.Stdin}
	}
	if err := o.check(files); err != nil {
		return err
	}
	set, err := o.read(ctx, a, files...)
	if err != nil {
		return err
	}
	search := o.nearest
	if len(o.queries) == 0 {
		search = o.groups
	}
	report, err := search(ctx, a, set)
	switch {
	case err != nil:
	case o.json:
		err = a.printJSON(report)
	case o.csv:
		err = report.WriteCSV(a.stdout)
	default:
		err = report.WriteText(a.stdout)
	}
	return outcome(err, o.failed)
}

func (o *similarOptions) groups(ctx context.Context, a *app, set *similar.Set) (similarReport, error) {
	threshold, conf := defaultSimilarity, 0.0
	if set.Faces() {
		threshold, conf = faceSimilarity, faceConfidence
	}
	if o.given("threshold") {
		threshold = o.threshold
	}
	if o.given("conf") {
		conf = o.conf
	}
	confident := set.Confident(conf)
	if doubtful := set.Len() - confident.Len(); doubtful > 0 && !o.given("conf") {
		a.notef("left out %s with a confidence below %g, since doubtful faces all look alike; --conf sets another limit", text.Count(doubtful, "face"), conf)
	}
	const million = 1_000_000
	bar := a.progress("", similar.Pairs(confident.Len())/million, "million pairs")
	defer bar.Clear()
	return confident.Groups(ctx, threshold, func(pairs int64) { bar.Add((pairs + million/2) / million) })
}

func (o *similarOptions) nearest(ctx context.Context, a *app, set *similar.Set) (similarReport, error) {
	searched := set.Confident(o.conf)
	var queries []similar.Query
	var images []string
	for _, name := range o.queries {
		listed := set.Named(name)
		switch {
		case o.given("model"):
			images = append(images, name)
		case listed != nil && name != source.Stdin:
			queries = append(queries, listed...)
		case imageio.IsImageName(name) && o.model.ref != "":
			images = append(images, name)
		case imageio.IsImageName(name):
			return nil, hint.With(fmt.Errorf("the results have no embedding of %s", name), "to make one, name the model that made the results with -m, and any second one with --then")
		default:
			records, err := o.read(ctx, a, name)
			if err != nil {
				return nil, err
			}
			queries = append(queries, records.Queries()...)
		}
	}
	if images != nil {
		embedded, err := o.embed(ctx, a, images)
		if err != nil {
			return nil, err
		}
		queries = append(queries, embedded.Queries()...)
	}
	if o.given("threshold") {
		return searched.Nearest(ctx, queries, cmp.Or(o.top, math.MaxInt), o.threshold)
	}
	return searched.Nearest(ctx, queries, cmp.Or(o.top, defaultMatches), -1)
}

// read collects the embeddings of some files.
func (o *similarOptions) read(ctx context.Context, a *app, files ...string) (*similar.Set, error) {
	set := &similar.Set{Mixed: o.mixed}
	empty := true
	addRecords := func(r io.Reader) error {
		for rec, err := range result.UntilDone(ctx, result.ReadRecords(r)) {
			empty = false
			if err == nil {
				err = o.add(a, set, rec)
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
			err = a.readInput(name, addRecords)
		}
		if err != nil {
			return nil, err
		}
	}
	if empty { // as when the infer before a pipe has failed
		return nil, errors.New("there are no records in " + describeFiles(files))
	}
	return set, a.checkSet(set, files)
}

// embed runs the model on query images.
func (o *similarOptions) embed(ctx context.Context, a *app, images []string) (*similar.Set, error) {
	opts, err := o.model.options(a)
	if err != nil {
		return nil, err
	}
	predictor, err := a.load(ctx, opts)
	if err != nil {
		return nil, err
	}
	defer predictor.Close()
	set := &similar.Set{}
	add := func(out *predict.Output) error { return o.add(a, set, out.Record) }
	err = predictor.StreamTo(ctx, source.Walk(source.Options{Args: images}), predict.Sink{Each: add})
	if err != nil {
		return nil, err
	}
	return set, a.checkSet(set, images)
}

// add reports and counts an error record, and adds any other.
func (o *similarOptions) add(a *app, set *similar.Set, rec *result.Record) error {
	if rec.Error == "" {
		return set.AddRecord(rec)
	}
	o.failed++
	a.notef("%s: %s", rec.Name(), rec.Error)
	return nil
}

// checkSet says what a set lacks of the files that it was made from.
func (a *app) checkSet(set *similar.Set, files []string) error {
	warnings, err := set.Check()
	if err != nil {
		return fmt.Errorf("%s: %w", describeFiles(files), err)
	}
	if set.Len() == 0 {
		warnings = append(warnings, "found nothing to compare in "+describeFiles(files))
	}
	for _, warning := range warnings {
		a.notef("warning: %s", warning)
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
