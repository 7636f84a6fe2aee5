package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ortrun/internal/analyze/eval"
	"ortrun/internal/job/score"
	"ortrun/internal/media/source"
	"ortrun/internal/postprocess"
	"ortrun/internal/predict"
)

type evalOptions struct {
	score.Options
	validation validationFlags
	outputs    evalOutputs
	fit        fitFlags
}

// validationFlags are the flags with which eval runs a model.
type validationFlags struct {
	model     modelFlags
	conf, iou float64
	maxDet    int
	given     []string // the names of those on the command line
}

func (f *validationFlags) add(flags *pflag.FlagSet) {
	f.model.add(flags)
	f.model.spec.prompts.add(flags)
	f.model.spec.examples.add(flags)
	flags.Float64Var(&f.conf, "conf", eval.Confidence, "score what the model finds above this confidence `threshold`")
	flags.Float64Var(&f.iou, "iou", eval.IoU, "drop a box that overlaps a better one by more than this `IoU`")
	flags.IntVar(&f.maxDet, "max-det", postprocess.Defaults().MaxDet, "keep at most `n` objects in an image")
}

func (f *validationFlags) check() error {
	if f.maxDet < 1 {
		return usagef("--max-det is %d; expected 1 or more", f.maxDet)
	}
	return cmp.Or(checkFraction("conf", f.conf), checkFraction("iou", f.iou))
}

func (f *validationFlags) options(a *app) (predict.Options, error) {
	opts, err := f.model.options(a)
	opts.Thresholds = score.Validation(predict.Thresholds{Conf: &f.conf, IoU: &f.iou, MaxDet: f.maxDet})
	return opts, err
}

// limitsValue is a flag such as --min-map 0.3,person=0.5. It may be given several times.
type limitsValue eval.Limits

// Set implements [pflag.Value].
func (v *limitsValue) Set(list string) error { return (*eval.Limits)(v).Add(list) }

// Type implements [pflag.Value]. In its simplest form the flag is one number.
func (*limitsValue) Type() string { return "float64" }

func (v *limitsValue) String() string { return fmt.Sprint(*cmp.Or(v.Overall, new(0.0))) }

// precisionValue takes either meaning of eval's --precision, which can be given once for each.
type precisionValue struct {
	target    **float64
	modelOnly *pflag.FlagSet
}

// Set implements [pflag.Value].
func (v precisionValue) Set(value string) error {
	if slices.Contains(predict.Precisions, predict.Precision(value)) {
		return v.modelOnly.Set("precision", value)
	}
	target, err := strconv.ParseFloat(value, 64)
	if err != nil {
		return errors.New("expected a number such as 0.95, or auto, float32, int16 or int8")
	}
	*v.target = &target
	return nil
}

// Type implements [pflag.Value].
func (precisionValue) Type() string { return "float64" }

func (v precisionValue) String() string { return fmt.Sprint(*cmp.Or(*v.target, new(0.0))) }

func newEval(a *app) *cobra.Command {
	var o evalOptions
	modelOnly := pflag.NewFlagSet("model", pflag.ContinueOnError)
	modelOnly.SortFlags = false
	o.validation.add(modelOnly)
	var masksFrom int
	cmd := &cobra.Command{
		Use:   "eval -m MODEL --annotations PATH [IMAGES...]",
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
  ortrun eval -m new.onnx --annotations val/ --baseline old.onnx --max-drop 0.02
  ortrun eval -m best.onnx --annotations data.yaml --mistakes mistakes.csv
  ortrun eval -m best.onnx --annotations val.json val2017/ --min-map 0.35
  ortrun eval --predictions found.jsonl --annotations val.json --json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("masks-from") {
				o.MasksFrom = &masksFrom
			}
			o.Images = args
			// An unset variable must not switch a gate off.
			if cmd.Flags().Changed("baseline") && o.Baseline == "" {
				return usagef("--baseline is empty, expected a model or a file of predictions")
			}
			modelOnly.VisitAll(func(f *pflag.Flag) {
				if f.Changed {
					o.validation.given = append(o.validation.given, f.Name)
				}
			})
			if err := cmp.Or(o.checkFit(cmd.Flags().Changed), o.checkUsage()); err != nil {
				return err
			}
			return o.run(cmd.Context(), a)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.Annotations, "annotations", "", "the ground truth, at this `path`: a COCO JSON file, a data.yaml or a dataset's folder")
	flags.StringVar(&o.Split, "split", "", "use this `split` of the dataset, such as train or test (default val)")
	flags.StringVar(&o.Predictions, "predictions", "", "score this `file` of JSON Lines or COCO results (- for stdin), or a folder from 'infer --save-map'")
	flags.StringVar(&o.Baseline, "baseline", "", "compare with this `model`, or with this file of predictions, on the same images")
	flags.BoolVar(&o.Subset, "subset", false, "leave out the annotated images that have no predictions, rather than count their objects as missed")
	flags.IntVar(&masksFrom, "masks-from", 0, "PNG masks count their classes from this `value`; with 1, as in ADE20K, 0 is not scored")
	flags.IntVar(&o.MaxPerClass, "max-per-class", 0, "count up to `n` predictions of one class in one image (default 100, or 20 for keypoints, as COCO does)")
	flags.Var((*limitsValue)(&o.Gates.MaxDrop), "max-drop", "exit 1 if the mAP, top-1 accuracy or mIoU is lower than the baseline's by more than this `amount`")
	for i, flag := range eval.MinimumFlags {
		flags.Var((*limitsValue)(&o.Gates.Minimums[i]), flag.Name, "exit 1 if the "+eval.FigureNames[flag.Kind]+" is below this `fraction`")
	}
	flags.Var(precisionValue{&o.Precision, modelOnly}, "precision", "find, for each class, the confidence threshold that reaches this "+
		"`precision`, such as 0.95; or run the model in this type: auto, float32, int16 or int8")
	flags.Var((*limitsValue)(&o.Thresholds), "at-conf", "count right and wrong predictions for --per-image and --report at this `threshold` (default: the one with the best F1)")
	flags.BoolVar(&o.fit.on, "fit-pixels", false, "try the usual ways to prepare pixels, and list them by score")
	flags.BoolVar(&o.fit.write, "write", false, "with --fit-pixels, store the best in a new MODEL.ortrun.json beside the model")
	o.outputs.add(flags)
	flags.AddFlagSet(modelOnly)
	a.addBackground(flags)
	groupFlags(cmd, evalGroups...)
	return cmd
}

var evalGroups = []flagGroup{
	everyday("model", "annotations", "split", "predictions", "baseline", "max-drop", "min-map", "report", "json"),
	{"What is scored", []string{"annotations", "split", "model", "predictions", "baseline", "subset", "masks-from", "max-per-class", "background"}},
	{"Limits (a number, or a list such as 0.3,person=0.5)", []string{"max-drop", "min-map", "min-mask-map", "min-keypoint-map", "min-top1", "min-miou"}},
	{"Choosing a threshold", []string{"precision", "at-conf"}},
	{"Finding a model's recipe", []string{"fit-pixels", "write"}},
	{"Reports", []string{"json", "report", "markdown", "junit", "per-image", "mistakes"}},
	thresholdGroup, promptGroup, exampleGroup, readingGroup, speedGroup,
}

func (o *evalOptions) checkUsage() error {
	given := o.validation.given
	switch {
	case o.Annotations == "":
		return usagef("found no --annotations, expected a COCO JSON file, a data.yaml or a dataset's folder")
	case o.Predictions == "" && o.validation.model.ref == "":
		return usagef("found nothing to score, expected -m MODEL or --predictions FILE")
	case o.Predictions != "" && slices.Contains(given, "model"):
		return usagef("--model and --predictions both give what is to be scored; to compare the two, give one as --baseline")
	case o.Predictions != "" && given != nil && (o.Baseline == "" || eval.IsPredictions(o.Baseline)):
		return usagef("--%s is for running a model, and with --predictions none is run", given[0])
	case o.Predictions == source.Stdin && o.Baseline == source.Stdin:
		return usagef("stdin (-) is named twice, and can be read only once")
	case o.Gates.MaxDrop.IsSet() && o.Baseline == "":
		return usagef("--max-drop needs a --baseline to compare with")
	case slices.Contains(o.Images, "") || slices.Contains(o.Images, source.Stdin):
		return usagef("expected IMAGES to name files or folders, since images are paired by their names")
	case o.MasksFrom != nil && *o.MasksFrom != 0 && *o.MasksFrom != 1:
		return usagef("--masks-from is %d, expected 0 or 1", *o.MasksFrom)
	case o.MaxPerClass != 0 && o.MaxPerClass < 100:
		return usagef("--max-per-class is %d, expected 100 or more", o.MaxPerClass)
	case o.Precision != nil && o.Thresholds.IsSet():
		return usagef("--precision and --at-conf both choose the thresholds, so give only one of them")
	}
	return cmp.Or(checkFraction("precision", *cmp.Or(o.Precision, new(0.0))), o.validation.check(), o.outputs.check())
}

func (o *evalOptions) run(ctx context.Context, a *app) (err error) {
	o.Model, err = o.validation.options(a)
	if err != nil {
		return err
	}
	o.Stdin, o.Note, o.Started = a.stdin, a.note, a.scoringStarted
	if o.fit.on {
		return o.runFit(ctx, a)
	}
	job, err := score.New(ctx, o.Options)
	if err != nil {
		return err
	}
	a.guard.ProtectAll(job.Inputs())
	if err := o.outputs.checkFiles(a); err != nil {
		return err
	}
	r, err := job.Run(ctx)
	if err != nil {
		return err
	}
	err = o.outputs.write(ctx, a, r)
	for _, f := range r.Report.Failures {
		a.notef("%s: %s", f.Source, f.Error)
	}
	switch {
	case err != nil:
	case r.Verdict.Misuse != nil:
		err = usageError{r.Verdict.Misuse}
	case r.Verdict.Failures() != nil:
		err = checkFailedf("%s", r.Verdict.Summary())
	}
	return outcome(err, len(r.Report.Failures))
}

// scoringStarted shows the progress of one model.
func (a *app) scoringStarted(p *predict.Predictor, isBaseline bool, images int) (advance, end func()) {
	a.showModel(p)
	a.showExamples(p.Model)
	label := ""
	if isBaseline {
		label = "baseline"
	}
	bar := a.progress(label, int64(images), "images")
	return func() { bar.Add(1) }, bar.Clear
}

func (a *app) note(message string) { a.notef("%s", message) }
