package cli

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"ortrun/internal/analyze/diff"
	"ortrun/internal/media/source"
	"ortrun/internal/result"
)

type diffOptions struct {
	diff.Options
	gateFlags
}

func newDiff(a *app) *cobra.Command {
	o := diffOptions{Options: diff.Defaults()}
	cmd := &cobra.Command{
		Use:   "diff WANT.jsonl GOT.jsonl",
		Short: "Compare two result files, and say what changed",
		Long: `Compare two files of results from 'ortrun infer', and exit 1 if they differ.

Records are paired by their source and frame, and detections by their class and
overlap, in any order. Each difference is printed on a line of its own. The results
of every task can be compared, and so can the answers of a second model (--then).
Either file may be - for stdin.

The default tolerances let the same model pass on another processor. A detection
that only one run has is not a difference if its confidence is within --score of the
threshold --conf.

If every image failed in both runs, nothing was compared, and the exit code is 3.`,
		Example: `  ortrun infer -m model.onnx photos | ortrun diff golden.jsonl -
  ortrun diff float.jsonl int8.jsonl --iou 0.8 --score 0.1 --report diff.html`,
		Args: resultArguments("make each with 'ortrun infer -m MODEL photos/ -o FILE.jsonl'", "WANT.jsonl", "GOT.jsonl"),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), a, args[0], args[1]) },
	}
	flags := cmd.Flags()
	flags.Float64Var(&o.IoU, "iou", o.IoU, "a detection has moved if it overlaps its counterpart by less than this `IoU`")
	flags.Float64Var(&o.Score, "score", o.Score, "a confidence, a share of the picture or a map's value may change by this `amount`")
	flags.Float64Var(&o.Cosine, "cosine", o.Cosine, "an embedding has changed if its cosine `similarity` to its counterpart is below this")
	flags.Float64Var(&o.Conf, "conf", o.Conf, "the confidence `threshold` with which both runs were made")
	o.add(flags)
	return cmd
}

func (o *diffOptions) run(ctx context.Context, a *app, wantFile, gotFile string) error {
	if wantFile == source.Stdin && gotFile == source.Stdin {
		return usagef("stdin (-) is named twice, and can be read only once")
	}
	if err := cmp.Or(checkFraction("iou", o.IoU), checkFraction("score", o.Score), checkFraction("conf", o.Conf), checkFraction("cosine", o.Cosine), o.check()); err != nil {
		return err
	}
	want, err := a.readRecords(ctx, wantFile)
	if err != nil {
		return err
	}
	got, err := a.readRecords(ctx, gotFile)
	if err != nil {
		return err
	}
	if err := o.checkFiles(a); err != nil {
		return err
	}
	differences, err := diff.Compare(want, got, o.Options)
	if err == nil {
		err = o.write(ctx, a, differences)
	}
	switch {
	case err != nil:
		return err
	case differences.AllFailed():
		return inputsError{errors.New(differences.Verdict())}
	case differences.Differences() > 0:
		return checkFailedf("%s", differences.Verdict())
	}
	return nil
}

func (o *diffOptions) write(ctx context.Context, a *app, r *diff.Report) (err error) {
	if o.junit != "" {
		err = r.JUnit().WriteFile(o.junit)
	}
	if o.report != "" {
		err = cmp.Or(err, r.Page().WriteFile(ctx, o.report))
	}
	if o.json {
		err = cmp.Or(err, a.printJSON(r.JSON()))
	} else {
		err = cmp.Or(err, r.WriteText(a.stdout))
	}
	for _, warning := range r.Warnings() {
		a.notef("%s", warning)
	}
	return err
}

// readRecords reads a file of records, and counts it and their sources among the inputs.
func (a *app) readRecords(ctx context.Context, name string) (records []*result.Record, err error) {
	err = a.readInput(name, func(r io.Reader) error {
		for rec, err := range result.ReadRecords(r) {
			err = cmp.Or(err, ctx.Err())
			if err != nil {
				return err
			}
			records = append(records, rec)
		}
		return nil
	})
	a.guard.Protect(name)
	a.guard.ProtectAll(func(yield func(string) bool) {
		for _, rec := range records {
			if !yield(rec.Source) {
				return
			}
		}
	})
	return records, err
}
