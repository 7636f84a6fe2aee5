package cli

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"ortrun/internal/analyze/eval"
	"ortrun/internal/base/hint"
	"ortrun/internal/base/replace"
	"ortrun/internal/base/usage"
	"ortrun/internal/media/source"
	"ortrun/internal/model/family"
	"ortrun/internal/optimize"
	"ortrun/internal/result"
)

type optimizeOptions struct {
	optimize.Options
	output             string
	spec               specFlags
	int8, json         bool
	calibrate, check   []string
	calibrationSize    int
	annotations, split string
}

func newOptimize(a *app) *cobra.Command {
	var o optimizeOptions
	cmd := &cobra.Command{
		Use:     "optimize MODEL -o OUT.onnx",
		Aliases: []string{"optimise"},
		Short:   "Rewrite a model to run faster on the CPU, and check the result",
		Long: `Rewrite a model to run faster on the CPU, and check the result.

It makes the batch, height and width of a static export dynamic, so that a photo
is padded only to a multiple of the stride, and converts float16 to float32. With
--int8, it also quantises the model.

The result is a standard ONNX file with the same metadata. It is written only if
it passes two checks. The float graph must give the original's outputs. And on
images that were not used for calibration, the results must agree with the
original's or, with --annotations, the mAP, top-1 accuracy or mIoU must not fall
too far.

The speed and the agreement are measured on the saved file, as any program that
uses ONNX Runtime will run it.`,
		Example: `  ortrun optimize yolov8n.onnx -o dynamic.onnx
  ortrun optimize yolov8n.onnx -o fast.onnx --int8 --calibrate photos/
  ortrun optimize best.onnx -o fast.onnx --int8 --calibrate train/images \
    --annotations data.yaml`,
		Args: func(cmd *cobra.Command, args []string) error {
			err := arguments("MODEL")(cmd, args)
			if len(args) > 1 {
				return hint.With(err, "give --calibrate or --check a folder, or a glob in quotes")
			}
			return err
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.validate(cmd.Flags().Changed); err != nil {
				return err
			}
			return o.run(cmd.Context(), a, args[0])
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.output, "output", "o", "", "write the model to this `file`")
	flags.BoolVar(&o.KeepShape, "keep-shape", false, "leave the batch, height and width as they are")
	flags.BoolVar(&o.int8, "int8", false, "quantise to 8 bits; needs --calibrate")
	flags.StringArrayVar(&o.calibrate, "calibrate", nil, "calibrate the quantisation on these `images`: a file, folder or glob (repeatable)")
	flags.IntVar(&o.calibrationSize, "calibration-size", 32, "calibrate on at most `n` of them, evenly spaced")
	flags.StringArrayVar(&o.check, "check", nil, "compare the models on these `images` (default: those of --annotations, or the rest of --calibrate)")
	flags.StringVar(&o.annotations, "annotations", "", "judge by mAP, top-1 accuracy or mIoU, against the annotations at this `path`, in any form that 'ortrun eval' reads")
	flags.StringVar(&o.split, "split", "", "use this `split` of the dataset, such as train or test (default val)")
	flags.Float64Var(&o.MinAgreement, "min-agreement", 0.8, "refuse a model whose results agree with the original's in less than this `fraction` of cases")
	flags.Float64Var(&o.MaxLoss, "max-loss", 0.02, "with --annotations, refuse a model whose score falls by more than this `amount`")
	flags.IntVar(&o.Threads, "threads", 0, "give each run of the model `n` threads, also when it is timed (default: share out the cores)")
	flags.BoolVar(&o.json, "json", false, "print the report as JSON")
	o.spec.add(flags)
	o.spec.prompts.add(flags)
	a.addBackground(flags)
	groupFlags(cmd, everyday("output", "int8", "calibrate", "annotations", "keep-shape", "json"), promptGroup, readingGroup)
	return cmd
}

func (o *optimizeOptions) validate(given func(flag string) bool) error {
	info, err := os.Stat(o.output)
	switch {
	case o.output == "" || o.output == "-":
		return usagef("-o must name the file to write, such as fast.onnx")
	case err == nil && info.IsDir() || os.IsPathSeparator(o.output[len(o.output)-1]):
		return usagef("-o: %s is a folder, expected a file such as fast.onnx", o.output)
	case source.IsMediaName(o.output):
		return usagef("-o: %s names a picture or video, expected a file such as fast.onnx", o.output)
	case o.int8 && o.calibrate == nil:
		return usagef("--int8 needs --calibrate IMAGES: a few dozen photos like those that the model will see")
	case !o.int8 && (o.calibrate != nil || given("calibration-size")):
		return usagef("calibration is only for --int8; to compare the models without quantising, give --check")
	case o.calibrationSize < 1:
		return usagef("--calibration-size is %d, expected 1 or more", o.calibrationSize)
	case o.annotations == "" && (given("max-loss") || given("split")):
		return usagef("--max-loss and --split need --annotations")
	case given("min-agreement") && o.annotations != "":
		return usagef("--min-agreement has no effect with --annotations; use --max-loss")
	case given("min-agreement") && o.calibrate == nil && o.check == nil:
		return usagef("--min-agreement needs images: give --check")
	}
	_, badThreads := (&sessionFlags{threads: o.Threads}).options()
	return cmp.Or(badThreads, checkFraction("min-agreement", o.MinAgreement), checkFraction("max-loss", o.MaxLoss))
}

func (o *optimizeOptions) run(ctx context.Context, a *app, ref string) error {
	o.spec.overrides.AllowUnknown = o.calibrate == nil && o.check == nil && o.annotations == "" // with no photos, pixels do not matter
	m, err := a.readModel(ctx, ref, &o.spec)
	if err != nil {
		return err
	}
	images := &stills{a: a}
	if err := o.chooseImages(ctx, m.Spec.Task, images); err != nil {
		return err
	}
	o.Output, err = o.target(a)
	if err != nil {
		return err
	}
	if err := a.startRuntime(ctx); err != nil {
		return err
	}
	for _, note := range m.Spec.Notes {
		a.notef("warning: %s", note)
	}
	bar := &stageBar{a: a}
	o.Advance = bar.advance
	o.Failed = func(name, reason string) {
		bar.Clear()
		images.fail(name, reason)
	}
	o.Background = a.background
	report, err := optimize.Run(ctx, m, o.Options)
	bar.Clear()
	if err != nil {
		return err
	}

	var refused error
	if report.Refusal != "" {
		refused = checkFailedf("%s was not written: %s", o.output, report.Refusal)
	} else if sidecar := family.Sidecar(o.output); sidecar != "" {
		a.notef("warning: %s will override the settings with which %s was checked", sidecar, o.output)
	}
	if o.json {
		err = a.printJSON(report)
	} else {
		err = report.WriteText(a.stdout)
	}
	for _, note := range report.Notes {
		a.notef("%s", note)
	}
	return cmp.Or(err, images.outcome(refused))
}

// chooseImages lists the images that the flags name, and splits them between calibration and the check.
func (o *optimizeOptions) chooseImages(ctx context.Context, task result.Task, images *stills) (err error) {
	check := o.check
	if o.annotations != "" {
		o.Annotations, err = eval.OpenFor(task, o.annotations, o.split)
		if err != nil {
			return err
		}
		if check == nil {
			o.Annotations.LookForImages()
			check = o.Annotations.Files()
		}
		if check == nil && o.calibrate == nil {
			return usagef("the annotated images are not beside the annotations, so give them with --check IMAGES")
		}
	}
	offered, err := images.list(ctx, "--calibrate", o.calibrate)
	if err != nil {
		return err
	}
	pool := offered
	if check != nil {
		pool, err = images.list(ctx, "--check", check)
		if err != nil {
			return err
		}
	}
	o.Images = optimize.SplitImages(offered, pool, o.calibrationSize)
	if o.int8 && (len(o.Calibrate) == 0 || len(o.Check) == 0) {
		return usagef("found too few images: --int8 needs some to calibrate on, and others to check")
	}
	if check == nil && o.Annotations == nil {
		o.LimitChecks(optimize.DefaultChecks)
	}
	return nil
}

// target checks that the output may be written.
func (o *optimizeOptions) target(a *app) (replace.Target, error) {
	if o.Annotations != nil {
		a.guard.ProtectAll(slices.Values(o.Annotations.Sources()))
	}
	a.guard.ProtectAll(source.Options{Args: slices.Concat(o.calibrate, o.check)}.Files())
	target, err := a.guard.Target(o.output)
	return target, usage.Mark(err)
}

// stageBar is a progress bar that starts afresh with each stage of some work.
type stageBar struct {
	*progressBar
	a     *app
	stage string
	done  int
}

func (b *stageBar) advance(stage string, done, total int) {
	if stage != b.stage {
		b.Clear()
		b.progressBar = b.a.progress(stage, int64(total), "images")
		b.stage = stage
		b.done = 0
	}
	b.Add(int64(done - b.done))
	b.done = done
}
