package cli

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"

	"ortrun/internal/analyze/eval"
	"ortrun/internal/job/score"
)

// evalOutputs are the flags that say what eval writes.
type evalOutputs struct {
	gateFlags
	markdown, perImage, mistakes string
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

func (f *evalOutputs) outputs() score.Outputs {
	return score.Outputs{JUnit: f.junit, Page: f.report, Markdown: f.markdown, PerImage: f.perImage, Mistakes: f.mistakes}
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
	if f.json && f.outputs().TakesStdout() {
		return usagef("--json and --%s both write to stdout", flagOf[score.Stdout])
	}
	return nil
}

// checkFiles refuses an output that would replace a file that must be kept.
func (f *evalOutputs) checkFiles(a *app) error {
	return cmp.Or(
		f.gateFlags.checkFiles(a),
		a.checkOutput("markdown", f.markdown, eval.IsMarkdown),
		a.checkOutput("per-image", f.perImage, eval.IsImageTable),
		a.checkOutput("mistakes", f.mistakes, eval.IsMistakes),
	)
}

// write writes the files, and then the figures to stdout.
func (f *evalOutputs) write(ctx context.Context, a *app, r *score.Result) error {
	outputs := f.outputs()
	err := outputs.Write(ctx, r, a.stdout, a.note)
	switch {
	case f.json:
		return cmp.Or(err, a.printJSON(r.Report))
	case outputs.TakesStdout():
		return err
	}
	return cmp.Or(err, r.Report.WriteText(a.stdout))
}
