package cli

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"

	"ortrun/internal/analyze/eval"
	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/text"
	"ortrun/internal/dataset"
	"ortrun/internal/media/source"
)

// stdoutName is the name of an output that goes to stdout.
const stdoutName = "-"

// evalOutputs are the flags that say what eval writes.
type evalOutputs struct {
	gateFlags
	markdown, perImage, mistakes string
}

// evalResult is all that the outputs are made from.
type evalResult struct {
	subject string // what was scored against what
	scorer  *eval.Scorer
	report  *eval.Report
	verdict *eval.Verdict
}

func (f *evalOutputs) add(flags *pflag.FlagSet) {
	f.gateFlags.add(flags)
	flags.StringVar(&f.markdown, "markdown", "", "write a summary for a pull request to this Markdown `file` (- for stdout)")
	flags.StringVar(&f.perImage, "per-image", "", "write the true positives, false positives and misses of each image to this CSV `file`")
	flags.StringVar(&f.mistakes, "mistakes", "", "write the likely errors in the annotations of the scored split, most likely first, to this CSV `file`")
}

// files returns each flag that names a file, with that name.
func (f *evalOutputs) files() [][2]string {
	all := [][2]string{{"junit", f.junit}, {"report", f.report}, {"markdown", f.markdown}, {"per-image", f.perImage}, {"mistakes", f.mistakes}}
	return slices.DeleteFunc(all, func(file [2]string) bool { return file[1] == "" })
}

// takesStdout says whether an output goes to stdout, in place of the tables.
func (f *evalOutputs) takesStdout() bool {
	return f.markdown == stdoutName || f.perImage == stdoutName || f.mistakes == stdoutName
}

func (f *evalOutputs) check() error {
	flagOf := map[string]string{}
	for _, file := range f.files() {
		path := filepath.Clean(file[1])
		if other, taken := flagOf[path]; taken {
			return usagef("--%s and --%s both name %s", other, file[0], file[1])
		}
		flagOf[path] = file[0]
	}
	if f.json && f.takesStdout() {
		return usagef("--json and --%s both write to stdout", flagOf[stdoutName])
	}
	return cmp.Or(
		f.gateFlags.check(),
		checkReportPath("markdown", f.markdown, ".md", "### ortrun eval"),
		checkReportPath("per-image", f.perImage, ".csv", ",true_positives,"),
		checkReportPath("mistakes", f.mistakes, ".csv", "image,kind,x1,"),
	)
}

// spare refuses an output that is a file of the dataset. Pascal VOC's have the same
// extension as a JUnit report.
func (f *evalOutputs) spare(data *dataset.Dataset) error {
	guard := source.NewGuard(source.Options{}, data.Sources())
	for _, file := range f.files() {
		if guard.Covers(file[1]) {
			return usagef("--%s would overwrite %s, which is part of the dataset", file[0], file[1])
		}
	}
	return nil
}

// write goes on after an output that fails, and returns the first error.
func (f *evalOutputs) write(ctx context.Context, a *app, r evalResult) (err error) {
	writeTo := func(path string, fill func(io.Writer) error) {
		if path == stdoutName {
			err = cmp.Or(err, fill(a.stdout))
		} else if path != "" {
			err = cmp.Or(err, atomicfile.Write(path, fill))
		}
	}
	var mistakes []eval.Mistake
	if f.mistakes != "" {
		mistakes, err = r.scorer.Mistakes()
		if err != nil {
			return usagef("--mistakes: %w", err)
		}
		writeTo(f.mistakes, func(w io.Writer) error { return eval.WriteMistakes(w, mistakes) })
		a.notef("found %s in the annotations; the first rows of %s are the most likely", text.Count(len(mistakes), "possible mistake"), f.mistakes)
	}
	writeTo(f.perImage, r.scorer.WriteImages)
	writeTo(f.markdown, func(w io.Writer) error { return r.report.WriteMarkdown(w, r.subject, r.verdict) })
	if f.junit != "" {
		err = cmp.Or(err, r.report.JUnit(r.verdict).WriteFile(f.junit))
	}
	if f.report != "" {
		page := r.scorer.Page(mistakes)
		page.Facts = append([]string{r.subject}, page.Facts...)
		page.Failures = r.verdict.Failures()
		err = cmp.Or(err, page.WriteFile(ctx, f.report))
	}
	if f.json {
		return cmp.Or(err, a.printJSON(r.report))
	}
	if !f.takesStdout() {
		writeTo(stdoutName, r.report.WriteText)
	}
	return err
}
