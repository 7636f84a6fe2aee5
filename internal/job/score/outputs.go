package score

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"ortrun/internal/analyze/eval"
	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/text"
	"ortrun/internal/base/usage"
)

// Stdout is the name of an output that goes to stdout.
const Stdout = "-"

// Outputs name the reports that are written. Markdown, PerImage and Mistakes may be [Stdout].
type Outputs struct{ JUnit, Page, Markdown, PerImage, Mistakes string }

// TakesStdout says whether an output goes to stdout.
func (o Outputs) TakesStdout() bool {
	return o.Markdown == Stdout || o.PerImage == Stdout || o.Mistakes == Stdout
}

// Write goes on after an output that fails, and returns the first error.
func (o Outputs) Write(ctx context.Context, r *Result, stdout io.Writer, note func(string)) (err error) {
	writeTo := func(path string, fill func(io.Writer) error) {
		if path == Stdout {
			err = cmp.Or(err, fill(stdout))
		} else if path != "" {
			err = cmp.Or(err, atomicfile.Write(path, fill))
		}
	}
	var mistakes []eval.Mistake
	if o.Mistakes != "" {
		mistakes, err = r.Scorer.Mistakes()
		if err != nil {
			return usage.Errorf("--mistakes: %w", err)
		}
		writeTo(o.Mistakes, func(w io.Writer) error { return eval.WriteMistakes(w, mistakes) })
		note(fmt.Sprintf("found %s in the annotations; the first rows of %s are the most likely",
			text.Count(len(mistakes), "possible mistake"), o.Mistakes))
	}
	writeTo(o.PerImage, r.Scorer.WriteImages)
	writeTo(o.Markdown, func(w io.Writer) error { return r.Report.WriteMarkdown(w, r.Subject, r.Verdict) })
	if o.JUnit != "" {
		err = cmp.Or(err, r.Report.JUnit(r.Verdict).WriteFile(o.JUnit))
	}
	if o.Page != "" {
		page := r.Scorer.Page(mistakes)
		page.Facts = append([]string{r.Subject}, page.Facts...)
		page.Failures = r.Verdict.Failures()
		err = cmp.Or(err, page.WriteFile(ctx, o.Page))
	}
	return err
}
