package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"ortrun/internal/analyze/eval"
	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/hint"
	"ortrun/internal/media/source"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/optimize"
)

// checkedByDefault bounds the images that are checked where the user names none.
const checkedByDefault = 200

type optimizeOptions struct {
	optimize.Options
	spec               specFlags
	output             string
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
		Short:   "Rewrite a model to run faster on the CPU, and prove the result",
		Long: `Free the batch, height and width of a static export, so that a photo is padded
only to the stride, and turn float16 into float32. With --int8, quantise it too.

The result is a standard ONNX file with the same metadata. It is written only if
it passes: the float graph must give the original's outputs, and on images kept
out of the calibration the detections must agree, or with --annotations the mAP
must hold. Speed and agreement are printed before and after.`,
		Example: `  ortrun optimize yolov8n.onnx -o free.onnx
  ortrun optimize yolov8n.onnx -o fast.onnx --int8 --calibrate photos/
  ortrun optimize best.onnx -o fast.onnx --int8 --calibrate train/images --annotations data.yaml`,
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
	flags.StringArrayVar(&o.calibrate, "calibrate", nil, "take int8's ranges from these `images`: a file, folder or glob (repeatable)")
	flags.IntVar(&o.calibrationSize, "calibration-size", 32, "calibrate on at most `n` of them, evenly spaced")
	flags.StringArrayVar(&o.check, "check", nil, "compare the models on these `images` (default: those of --annotations, or the rest of --calibrate)")
	flags.StringVar(&o.annotations, "annotations", "", "judge by mAP or top-1 against this `path`, as 'ortrun eval' takes it")
	flags.StringVar(&o.split, "split", "", "the `part` of a data.yaml to use (default val)")
	flags.Float64Var(&o.MinAgreement, "min-agreement", 0.8, "refuse a result whose detections agree less than this `fraction`")
	flags.Float64Var(&o.MaxLoss, "max-loss", 0.02, "with --annotations, refuse a result whose mAP falls by more than this `fraction`")
	flags.BoolVar(&o.json, "json", false, "print the report as JSON")
	o.spec.add(flags)
	return cmd
}

func (o *optimizeOptions) validate(given func(flag string) bool) error {
	switch info, err := os.Stat(o.output); {
	case o.output == "" || o.output == "-":
		return usagef("found no file for -o, expected one such as fast.onnx")
	case err == nil && info.IsDir() || os.IsPathSeparator(o.output[len(o.output)-1]):
		return usagef("-o: %s is a folder, expected a file such as fast.onnx", o.output)
	case source.IsMediaName(o.output):
		return usagef("-o: %s names a picture or video, expected a file such as fast.onnx", o.output)
	case o.int8 && o.calibrate == nil:
		return usagef("--int8 needs --calibrate IMAGES: a few dozen photos like those that the model will see")
	case !o.int8 && (o.calibrate != nil || given("calibration-size")):
		return usagef("calibration is for --int8; to compare the models without it, give --check")
	case o.calibrationSize < 1:
		return usagef("--calibration-size is %d, expected 1 or more", o.calibrationSize)
	case o.annotations == "" && (given("max-loss") || given("split")):
		return usagef("--max-loss and --split need --annotations")
	case given("min-agreement") && o.annotations != "":
		return usagef("with --annotations it is --max-loss that decides, not --min-agreement")
	case given("min-agreement") && o.calibrate == nil && o.check == nil:
		return usagef("--min-agreement needs images: give --check")
	}
	return cmp.Or(checkFraction("min-agreement", o.MinAgreement), checkFraction("max-loss", o.MaxLoss))
}

func (o *optimizeOptions) run(ctx context.Context, a *app, ref string) error {
	m, err := a.readModel(ctx, ref, &o.spec)
	if err != nil {
		return err
	}
	images := &stills{a: a}
	if err := o.chooseImages(ctx, images); err != nil {
		return err
	}
	if err := o.protect(m); err != nil {
		return err
	}
	if err := a.startRuntime(ctx); err != nil {
		return err
	}
	for _, note := range m.spec.Notes {
		a.notef("warning: %s", note)
	}
	bar := &stageBar{a: a}
	o.Advance, o.Failed = bar.advance, func(name, reason string) { bar.Clear(); images.fail(name, reason) }
	result, report, err := optimize.Run(ctx, m.file, m.spec, o.Options)
	bar.Clear()
	if err != nil {
		return err
	}

	var refused error
	if result == nil {
		refused = checkFailedf("%s was not written: %s", o.output, report.Refusal)
	} else if err := writeModel(o.output, result); err != nil {
		return err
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

func writeModel(path string, m *onnx.Model) error {
	data, err := m.Marshal()
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(path, data)
}

// chooseImages settles which images calibrate and which check. None does both.
func (o *optimizeOptions) chooseImages(ctx context.Context, images *stills) (err error) {
	check := o.check
	if o.annotations != "" {
		o.Annotations, err = eval.Open(o.annotations, o.split)
		if err != nil {
			return err
		}
		if check == nil {
			check = o.Annotations.Files()
		}
		if check == nil && o.calibrate == nil {
			return usagef("COCO annotations do not say where their images are: give --check IMAGES")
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
	o.Calibrate = optimize.Spread(offered, o.calibrationSize)
	o.Check = without(pool, o.Calibrate)
	if 2*len(o.Check) < len(pool) { // at least half are kept back
		half := min(o.calibrationSize, len(offered)) / 2
		o.Calibrate = optimize.Spread(without(offered, pool), o.calibrationSize)
		if len(o.Calibrate) < max(half, 1) {
			o.Calibrate = optimize.Spread(offered, half)
		}
		o.Check = without(pool, o.Calibrate)
	}
	if o.int8 && (len(o.Calibrate) == 0 || len(o.Check) == 0) {
		return usagef("found too few images: --int8 needs some to calibrate on, and others to check")
	}
	if check == nil && o.Annotations == nil {
		o.Check = optimize.Spread(o.Check, checkedByDefault)
	}
	return nil
}

// without returns the items that are not among others, by whatever path.
func without(items, others []source.Item) []source.Item {
	place := func(item source.Item) string {
		path, _ := filepath.Abs(item.Path)
		path, _ = filepath.EvalSymlinks(path)
		return cmp.Or(path, item.Path)
	}
	taken := map[string]bool{}
	for _, item := range others {
		taken[place(item)] = true
	}
	return slices.DeleteFunc(slices.Clone(items), func(item source.Item) bool { return taken[place(item)] })
}

// protect refuses an output that is one of the inputs.
func (o *optimizeOptions) protect(m model) error {
	others := slices.Concat(m.files(), m.spec.Files, []string{o.spec.labels})
	if o.Annotations != nil {
		others = append(others, o.Annotations.Sources()...)
	}
	if source.NewGuard(source.Options{Args: slices.Concat(o.calibrate, o.check)}, others).Covers(o.output) {
		return usagef("-o: %s is an input, and would be overwritten", o.output)
	}
	return nil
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
		b.progressBar, b.stage, b.done = b.a.progress(stage, int64(total), "images"), stage, 0
	}
	b.Add(int64(done - b.done))
	b.done = done
}
