package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ortrun/internal/analyze/eval"
	"ortrun/internal/base/text"
	"ortrun/internal/dataset"
	"ortrun/internal/media/source"
	"ortrun/internal/report/junit"
)

type evalOptions struct {
	annotations, split, predictions string
	subset                          bool
	minimums                        []minimum
	validation                      validationFlags
	gateFlags
}

// minimum is a flag that holds the main figure of one kind of scores.
type minimum struct {
	flag, kind, figure string
	value              float64
}

func newEval(a *app) *cobra.Command {
	var o evalOptions
	modelOnly := pflag.NewFlagSet("model", pflag.ContinueOnError)
	modelOnly.SortFlags = false
	o.validation.add(modelOnly)
	minimums := []minimum{
		{flag: "min-map", kind: "boxes", figure: "box mAP"},
		{flag: "min-mask-map", kind: "masks", figure: "mask mAP"},
		{flag: "min-keypoint-map", kind: "keypoints", figure: "keypoint mAP"},
		{flag: "min-top1", kind: "classes", figure: "top-1 accuracy"},
	}
	cmd := &cobra.Command{
		Use:   "eval --annotations PATH (-m MODEL | --predictions FILE) [IMAGES...]",
		Short: "Score a model, or its predictions, against annotations",
		Long: `Compute COCO's figures for boxes, masks and keypoints as pycocotools does, or a
classifier's top-1 and top-5, with a table by class and the confidence threshold
that has the best F1.

The annotations are a COCO JSON file, a YOLO dataset (data.yaml, or images/ beside
labels/), or a folder of images for each class. Only COCO's need IMAGES.

A model runs with validation settings: a low --conf, and several labels to a box.
With --predictions, IMAGES only supplies the pictures for --report.`,
		Example: `  ortrun eval -m yolo11n.onnx --annotations instances.json val2017 --min-map 0.35
  ortrun eval -m best.onnx --annotations data.yaml --report eval.html
  cat shard-*.jsonl | ortrun eval --annotations instances.json --predictions - --json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			for _, m := range minimums {
				if cmd.Flags().Changed(m.flag) {
					o.minimums = append(o.minimums, m)
				}
			}
			var misuse error
			modelOnly.VisitAll(func(f *pflag.Flag) {
				if f.Changed && o.predictions != "" {
					misuse = usagef("--%s is for running a model, and with --predictions none is run", f.Name)
				}
			})
			if err := cmp.Or(misuse, o.checkUsage()); err != nil {
				return err
			}
			return o.run(cmd.Context(), a, args)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.annotations, "annotations", "", "the ground truth: a COCO JSON file, a data.yaml or a dataset's folder")
	flags.StringVar(&o.split, "split", "", "the `part` of a dataset to use (default val)")
	flags.StringVar(&o.predictions, "predictions", "", "score this `file` of COCO results or JSON Lines (- for stdin) and run no model")
	flags.BoolVar(&o.subset, "subset", false, "leave out the annotated images that --predictions lacks, rather than count them as missed")
	for i, m := range minimums {
		flags.Float64Var(&minimums[i].value, m.flag, 0, "exit 1 if the "+m.figure+" is below this `fraction`")
	}
	o.add(flags)
	flags.AddFlagSet(modelOnly)
	return cmd
}

func (o *evalOptions) checkUsage() error {
	switch {
	case o.annotations == "":
		return usagef("found no --annotations, expected a COCO JSON file, a data.yaml or a dataset's folder")
	case o.predictions == "" && o.validation.model.ref == "":
		return usagef("found nothing to score, expected -m MODEL or --predictions FILE")
	}
	for _, m := range o.minimums {
		if err := checkFraction(m.flag, m.value); err != nil {
			return err
		}
	}
	return cmp.Or(o.validation.check(), o.check())
}

func (o *evalOptions) run(ctx context.Context, a *app, images []string) error {
	data, err := dataset.Open(o.annotations, o.split)
	if err != nil {
		return err
	}
	gather := o.runModel
	if o.predictions != "" {
		gather = o.readPredictions
	}
	scorer, err := gather(ctx, a, data, images)
	if err != nil {
		return err
	}
	report, err := scorer.Report(ctx)
	if err != nil {
		return err
	}
	return o.finish(ctx, a, scorer, report)
}

func (o *evalOptions) readPredictions(ctx context.Context, a *app, data *dataset.Dataset, images []string) (*eval.Scorer, error) {
	scorer, err := eval.NewScorer(data, eval.Options{Subset: o.subset})
	if err == nil {
		err = a.readInput(o.predictions, func(r io.Reader) error { return scorer.Read(ctx, r) })
	}
	if err != nil {
		return nil, err
	}
	for item := range source.Walk(source.Options{Args: images}) {
		if item.Err != nil {
			a.notef("%s: %v", item.Name, item.Err)
		} else {
			scorer.Locate(item.Path)
		}
	}
	return scorer, nil
}

// finish writes every output, and then lets the checks decide how to end.
func (o *evalOptions) finish(ctx context.Context, a *app, scorer *eval.Scorer, report *eval.Report) (err error) {
	suite, failures, misuse := o.hold(report)
	if o.junit != "" {
		err = suite.WriteFile(o.junit)
	}
	if o.report != "" {
		page := scorer.Page(report)
		page.Facts = append([]string{cmp.Or(o.predictions, o.validation.model.ref) + " against " + o.annotations}, page.Facts...)
		page.Failures = failures
		err = cmp.Or(err, page.WriteFile(ctx, o.report))
	}
	if o.json {
		err = cmp.Or(err, a.printJSON(report))
	} else {
		err = cmp.Or(err, report.WriteText(a.stdout))
	}
	for _, warning := range report.Warnings {
		a.notef("%s", warning)
	}
	for _, f := range report.Failures {
		a.notef("%s: %s", f.Source, f.Error)
	}
	switch {
	case err != nil || misuse != nil:
		return cmp.Or(err, misuse)
	case len(report.Failures) > 0:
		return inputsError{errors.New(strings.Join(append(failures, text.Count(len(report.Failures), "input")+" failed"), "; "))}
	case failures != nil:
		return checkFailedf("%s", strings.Join(failures, "; "))
	}
	return nil
}

// hold checks the report against the minimums. One for a figure that the report
// lacks is misuse, so that it cannot pass unnoticed.
func (o *evalOptions) hold(report *eval.Report) (suite *junit.Suite, failures []string, misuse error) {
	suite = &junit.Suite{Name: "ortrun.eval"}
	for _, m := range o.minimums {
		name := fmt.Sprintf("%s >= %g", m.figure, m.value)
		switch figure, ok := report.Main(m.kind); {
		case !ok:
			misuse = usagef("--%s: these annotations and predictions give no %s", m.flag, m.figure)
			suite.Error(name, misuse.Error())
		case figure.Value == eval.Undefined:
			failures = append(failures, fmt.Sprintf("there is no %s, as no object counts for it", m.figure))
			suite.Check(name, failures[len(failures)-1])
		case figure.Value < m.value-1e-12: // a perfect mAP is a rounding short of 1
			failures = append(failures, fmt.Sprintf("the %s is %.6g, below --%s %g", m.figure, figure.Value, m.flag, m.value))
			suite.Check(name, failures[len(failures)-1])
		default:
			suite.Check(name)
		}
	}
	if o.minimums == nil { // CI servers take a report with no case for a fault
		suite.Check("scored")
	}
	for _, f := range report.Failures {
		suite.Error(f.Source, f.Error)
	}
	return suite, failures, misuse
}
