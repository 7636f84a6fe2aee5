package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ortrun/internal/analyze/eval"
	"ortrun/internal/media/source"
)

type evalOptions struct {
	annotations, split    string
	predictions, baseline string
	subset                bool
	maxPerClass           int
	validation            validationFlags
	gates                 eval.Gates
	outputs               evalOutputs

	precision  *float64
	thresholds eval.Limits
}

// limitsValue is a flag such as --min-map 0.3,person=0.5. It may be given several times.
type limitsValue eval.Limits

// Set implements [pflag.Value].
func (v *limitsValue) Set(list string) error { return (*eval.Limits)(v).Add(list) }

// Type implements [pflag.Value]. In its simplest form the flag is one number.
func (*limitsValue) Type() string { return "float64" }

func (v *limitsValue) String() string { return fmt.Sprint(*cmp.Or(v.Overall, new(0.0))) }

func newEval(a *app) *cobra.Command {
	var o evalOptions
	modelOnly := pflag.NewFlagSet("model", pflag.ContinueOnError)
	modelOnly.SortFlags = false
	o.validation.add(modelOnly)
	var precision float64
	cmd := &cobra.Command{
		Use:   "eval --annotations PATH (-m MODEL | --predictions FILE) [IMAGES...]",
		Short: "Score a model, or its predictions, against annotations",
		Long: `Score a model against annotations, overall and for each class. A detector gets
COCO's mAP for boxes, masks and keypoints, exactly as pycocotools computes it. A
classifier gets top-1 and top-5 accuracy, and semantic segmentation gets mIoU.

The annotations can be a COCO JSON file, a YOLO data.yaml, or the folder of a
dataset: COCO, YOLO, Pascal VOC, a folder for each class, or PNG masks. Give IMAGES
if the dataset does not hold them, or to score only some of them.

A model runs with the settings that published figures use: a low --conf, and
several labels for one box. With --predictions no model is run, and IMAGES only
supplies the pictures for --report.

A limit can be given for single classes too: --min-map 0.3,person=0.5. The name *
stands for every class that has no limit of its own.`,
		Example: `  ortrun eval -m best.onnx --annotations data.yaml --report eval.html
  ortrun eval -m new.onnx --baseline old.onnx --annotations data.yaml --max-drop 0.02
  ortrun eval -m best.onnx --annotations data.yaml --mistakes mistakes.csv
  ortrun eval -m yolo11n.onnx --annotations instances.json val2017 --min-map 0.35
  cat shard-*.jsonl | ortrun eval --annotations instances.json --predictions - --json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("precision") {
				o.precision = &precision
			}
			// An unset variable must not switch a gate off.
			if cmd.Flags().Changed("baseline") && o.baseline == "" {
				return usagef("--baseline is empty, expected a model or a file of predictions")
			}
			modelOnly.VisitAll(func(f *pflag.Flag) {
				if f.Changed {
					o.validation.given = append(o.validation.given, f.Name)
				}
			})
			if err := o.checkUsage(); err != nil {
				return err
			}
			return o.run(cmd.Context(), a, args)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.annotations, "annotations", "", "the ground truth, at this `path`: a COCO JSON file, a data.yaml or a dataset's folder")
	flags.StringVar(&o.split, "split", "", "use this `split` of the dataset, such as train or test (default val)")
	flags.StringVar(&o.predictions, "predictions", "", "score this `file` of JSON Lines or COCO results (- for stdin), or a folder from 'infer --save-map'")
	flags.StringVar(&o.baseline, "baseline", "", "compare with this `model`, or with this file of predictions, on the same images")
	flags.BoolVar(&o.subset, "subset", false, "leave out the annotated images that have no predictions, rather than count their objects as missed")
	flags.IntVar(&o.maxPerClass, "max-per-class", 0, "count up to `n` predictions of one class in one image (default 100, or 20 for keypoints, as COCO does)")
	flags.Var((*limitsValue)(&o.gates.MaxDrop), "max-drop", "exit 1 if the mAP, top-1 accuracy or mIoU is lower than the baseline's by more than this `amount`")
	for i, flag := range eval.MinimumFlags {
		flags.Var((*limitsValue)(&o.gates.Minimums[i]), flag.Name, "exit 1 if the "+eval.FigureNames[flag.Kind]+" is below this `fraction`")
	}
	flags.Float64Var(&precision, "precision", 0, "find, for each class, the confidence threshold that reaches this `precision`")
	flags.Var((*limitsValue)(&o.thresholds), "at-conf", "count right and wrong predictions for --per-image and --report at this `threshold` (default: the one with the best F1)")
	o.outputs.add(flags)
	flags.AddFlagSet(modelOnly)
	groupFlags(cmd, evalGroups...)
	return cmd
}

var evalGroups = []flagGroup{
	{"What is scored", []string{"annotations", "split", "model", "predictions", "baseline", "subset", "max-per-class"}},
	{"Limits (a number, or a list such as 0.3,person=0.5)", []string{"max-drop", "min-map", "min-mask-map", "min-keypoint-map", "min-top1", "min-miou"}},
	{"Choosing a threshold", []string{"precision", "at-conf"}},
	{"Reports", []string{"json", "report", "markdown", "junit", "per-image", "mistakes"}},
	thresholdGroup, readingGroup, speedGroup,
}

func (o *evalOptions) checkUsage() error {
	given := o.validation.given
	switch {
	case o.annotations == "":
		return usagef("found no --annotations, expected a COCO JSON file, a data.yaml or a dataset's folder")
	case o.predictions == "" && o.validation.model.ref == "":
		return usagef("found nothing to score, expected -m MODEL or --predictions FILE")
	case o.predictions != "" && slices.Contains(given, "model"):
		return usagef("--model and --predictions both give what is to be scored; to compare the two, give one as --baseline")
	case o.predictions != "" && given != nil && (o.baseline == "" || eval.IsPredictions(o.baseline)):
		return usagef("--%s is for running a model, and with --predictions none is run", given[0])
	case o.predictions == source.Stdin && o.baseline == source.Stdin:
		return usagef("stdin (-) is named twice, and can be read only once")
	case o.gates.MaxDrop.IsSet() && o.baseline == "":
		return usagef("--max-drop needs a --baseline to compare with")
	case o.maxPerClass != 0 && o.maxPerClass < 100:
		return usagef("--max-per-class is %d, expected 100 or more", o.maxPerClass)
	case o.precision != nil && o.thresholds.IsSet():
		return usagef("--precision and --at-conf both choose the thresholds, so give only one of them")
	}
	return cmp.Or(checkFraction("precision", *cmp.Or(o.precision, new(0.0))), o.validation.check(), o.outputs.check())
}

func (o *evalOptions) run(ctx context.Context, a *app, images []string) error {
	if _, err := os.Stat(o.annotations); err != nil {
		return err
	}
	// All that can be checked quickly is checked before any model is run.
	current, baseline, err := o.candidates(ctx, a)
	if err != nil {
		return err
	}
	data, err := eval.OpenFor(current.task, o.annotations, o.split)
	if err != nil {
		return err
	}
	if len(images) == 0 {
		data.LookForImages()
	}
	if err := o.outputs.spare(data); err != nil {
		return err
	}
	for _, c := range []*candidate{current, baseline} {
		if err := o.prepare(ctx, a, c, data); err != nil {
			return err
		}
	}
	if err := o.gates.CheckNames(current.scorer); err != nil {
		return usageError{err}
	}
	if err := o.runModels(ctx, a, data, images, current, baseline); err != nil {
		return err
	}
	report, err := o.conclude(ctx, current, baseline)
	if err != nil {
		return err
	}
	return o.finish(ctx, a, current, report)
}

// conclude ends the runs, and adds to the report what the flags ask for.
func (o *evalOptions) conclude(ctx context.Context, current, baseline *candidate) (*eval.Report, error) {
	report, err := current.scorer.Report(ctx)
	if err != nil {
		return nil, err
	}
	if baseline != nil {
		if _, err := baseline.scorer.Report(ctx); err != nil {
			return nil, baseline.explain(err)
		}
		if err := current.scorer.Compare(ctx, baseline.scorer); err != nil {
			return nil, err
		}
	}
	for _, c := range []*candidate{baseline, current} {
		switch {
		case c == nil:
		case o.precision != nil:
			if err := c.scorer.SeekPrecision(*o.precision); err != nil {
				return nil, usagef("--precision: %w", err)
			}
		case o.thresholds.IsSet():
			if err := c.scorer.SetThresholds(o.thresholds); err != nil {
				return nil, usagef("--at-conf: %w", err)
			}
		}
	}
	return report, nil
}

// finish writes every output, and then lets the checks decide how to end.
func (o *evalOptions) finish(ctx context.Context, a *app, current *candidate, report *eval.Report) error {
	subject := current.name + " against " + o.annotations
	if o.baseline != "" {
		subject += ", with " + o.baseline + " as the baseline"
	}
	verdict := o.gates.Judge(report)
	err := o.outputs.write(ctx, a, evalResult{subject, current.scorer, report, verdict})
	for _, warning := range report.Warnings {
		a.notef("%s", warning)
	}
	for _, f := range report.Failures {
		a.notef("%s: %s", f.Source, f.Error)
	}
	switch {
	case err != nil:
	case verdict.Misuse != nil:
		err = usageError{verdict.Misuse}
	case verdict.Failures() != nil:
		err = checkFailedf("%s", verdict.Summary())
	}
	return outcome(err, len(report.Failures))
}
