package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ortrun/internal/analyze/similar"
	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
	"ortrun/internal/job/search"
	"ortrun/internal/media/source"
	"ortrun/internal/report/page"
	"ortrun/models"
)

// searchFlags are those that search and similar share.
type searchFlags struct {
	opts            search.Options
	model           modelFlags
	threshold, conf float64
	json, csv       bool
	paths, null     bool
	report          string

	given func(flag string) bool
}

func newSearch(a *app) *cobra.Command {
	var f searchFlags
	cmd := &cobra.Command{
		Use:   "search QUERY INPUT...",
		Short: "Find photos and videos by describing them, or by an example",
		Long: `List the pictures and videos that best match some words, or another picture.
An INPUT is a folder, a file or a glob.

The first search reads every file, and keeps an index in the cache. Later ones
read only the files that are new or changed. A video is looked at every two
seconds, and is listed with the time of its best frame.`,
		Example: `  ortrun search "a dog on a beach" photos/
  ortrun search "a red bicycle" photos/ --top 50 --report found.html
  ortrun search example.jpg photos/ --paths`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) < 2 {
				return usagef("found %s, expected the words or the picture to search for, and then a folder", text.Count(len(args), "argument"))
			}
			f.opts.Queries, f.opts.Inputs, f.opts.IsLibrary = args[:1], args[1:], true
			return f.run(cmd.Context(), a)
		},
	}
	f.add(a, cmd.Flags())
	groupFlags(cmd, searchGroups...)
	return cmd
}

var searchGroups = []flagGroup{
	everyday("query", "top", "threshold", "model", "report", "json", "csv", "paths", "null"),
	{"What is searched", []string{"each-frame", "retry-failed", "conf", "mix-models", "background"}},
	thenGroup, readingGroup, speedGroup,
}

func (f *searchFlags) add(a *app, flags *pflag.FlagSet) {
	f.given = flags.Changed
	flags.IntVar(&f.opts.Top, "top", 0, fmt.Sprintf("list the best `n` matches (default %d, or all that reach --threshold)", search.DefaultMatches))
	flags.Float64Var(&f.threshold, "threshold", 0, "require this cosine `similarity` or more")
	flags.Float64Var(&f.conf, "conf", 0, "leave out the objects that the detector gave less than this `confidence`")
	flags.StringVar(&f.report, "report", "", "write a page of thumbnails to this HTML `file`")
	flags.BoolVar(&f.json, "json", false, "print JSON")
	flags.BoolVar(&f.csv, "csv", false, "print CSV")
	flags.BoolVar(&f.paths, "paths", false, "print only the path of each match")
	flags.BoolVarP(&f.null, "null", "0", false, "the same as --paths, with a NUL byte after each, for xargs -0")
	flags.BoolVar(&f.opts.EachFrame, "each-frame", false, "list every matching frame, page or object of a file, and not only one")
	flags.BoolVar(&f.opts.RetryFailed, "retry-failed", false, "try the files that could not be read again")
	f.model.add(flags)
	f.model.then.add(flags)
	flags.Lookup("model").Usage = "make the embeddings with this `model` ($ORTRUN_MODEL, or " + models.Search + ")"
	a.addBackground(flags)
}

func (f *searchFlags) check() error {
	named := slices.Concat(f.opts.Inputs, f.opts.Queries)
	stdin := slices.Index(named, source.Stdin)
	f.paths = f.paths || f.null
	switch {
	case slices.Contains(named, ""):
		return usagef("an argument is empty; expected words, or the name of a file or folder")
	case stdin >= 0 && slices.Contains(named[stdin+1:], source.Stdin):
		return usagef("stdin (-) is named twice, and can be read only once")
	case f.json && f.csv, f.paths && (f.json || f.csv):
		return usagef("--json, --csv and --paths each choose what is printed, so give only one")
	case !(f.threshold >= -1 && f.threshold <= 1):
		return usagef("--threshold is %g; expected a cosine from -1 to 1, such as 0.9", f.threshold)
	case f.given("top") && f.opts.Top < 1:
		return usagef("--top is %d; expected 1 or more", f.opts.Top)
	case f.given("report") && (f.report == "" || f.report == "-" || source.IsMediaName(f.report) || namesFolder(f.report)):
		return usagef("--report is %q; expected the name of an HTML file", f.report)
	}
	return checkFraction("conf", f.conf)
}

func (f *searchFlags) run(ctx context.Context, a *app) (err error) {
	if err := f.check(); err != nil {
		return err
	}
	opts := f.opts
	if opts.IsLibrary {
		f.model.ref = cmp.Or(f.model.ref, models.Search)
	}
	opts.Model, err = f.model.options(a)
	if err != nil {
		return err
	}
	if f.given("threshold") {
		opts.Threshold = &f.threshold
	}
	if f.given("conf") {
		opts.Conf = &f.conf
	}
	opts.Stdin, opts.Load = a.stdin, a.load
	opts.Note, opts.Hint = func(message string) { a.notef("%s", message) }, a.hint
	opts.Progress = func(label string, total int64, unit string) search.Meter { return a.progress(label, total, unit) }

	if f.report != "" {
		a.guard.Protect(slices.Concat(opts.Inputs, opts.Queries, []string{f.model.ref, f.model.then.ref})...)
	}
	if err := a.checkOutput("report", f.report, page.IsReport); err != nil {
		return err
	}
	report, failed, err := search.Run(ctx, opts)
	if err != nil {
		return err
	}
	err = f.print(a, report)
	if err == nil && f.report != "" {
		err = f.writePage(ctx, a, report.Page())
	}
	return outcome(err, failed)
}

func (f *searchFlags) print(a *app, report similar.Report) error {
	switch {
	case f.json:
		return a.printJSON(report)
	case f.csv:
		return report.WriteCSV(a.stdout)
	case f.paths:
		return f.printPaths(a, report.(similar.Answers).Paths())
	}
	return report.WriteText(a.stdout)
}

// printPaths writes each path so that a program which is given it opens that file, and no other.
func (f *searchFlags) printPaths(a *app, paths []string) error {
	var out strings.Builder
	for _, path := range paths {
		if strings.HasPrefix(path, "-") {
			path = "./" + path
		}
		switch {
		case f.null:
			out.WriteString(path + "\x00")
		case isTerminal(a.stdout):
			out.WriteString(text.Printable(path) + "\n")
		case strings.ContainsAny(path, "\r\n"):
			return hint.With(fmt.Errorf("the name %q has a line break, so it would be read as two", path), "use -0 in place of --paths")
		default:
			out.WriteString(path + "\n")
		}
	}
	_, err := io.WriteString(a.stdout, out.String())
	return err
}

func (f *searchFlags) writePage(ctx context.Context, a *app, p *page.Page) error {
	if err := a.checkOutput("report", f.report, page.IsReport); err != nil { // indexing may have taken hours
		return err
	}
	p.Background = a.background
	return p.WriteFile(ctx, f.report)
}
