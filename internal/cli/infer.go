package cli

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"ortrun/internal/base/hint"
	"ortrun/internal/job"
	"ortrun/internal/media/imageio"
	"ortrun/internal/media/source"
	"ortrun/internal/media/video"
	"ortrun/internal/predict"
)

type inferOptions struct {
	model      modelFlags
	thresholds thresholdFlags
	inputs     inputFlags
	camera     cameraFlags
	outputs    outputFlags
	expect     expectFlags

	tile      int
	overlap   float64
	stride    int
	track     bool
	maxPixels int

	given func(flag string) bool

	expectations *expectations // is set once the model is known
}

func newInfer(a *app) *cobra.Command {
	var o inferOptions
	cmd := &cobra.Command{
		Use:   "infer [-m MODEL] INPUT...",
		Short: "Run a model on images and videos",
		Long: `Run a vision model on pictures, videos and documents. It can find objects, classify,
segment, estimate depth, enlarge, embed or read text. ortrun works out from the
model's file how to use it.

An INPUT is a file, a folder, a glob, a stream's address, or - for stdin. A terminal
gets a table. A pipe gets a line of JSON for each picture, frame or page.

The exit code is 1 if an --expect rule is broken, 2 if the command line is wrong,
3 if some inputs could not be read, and 4 if the model could not run.`,
		Example: `  ortrun infer photo.jpg
  ortrun infer -m yolo11n photos/ --save out/ -o found.csv
  ortrun infer -m yolo11n street.mp4 --track --classes car,bus
  ortrun infer -m best.onnx gate.jpg --expect 'person>=2'
  ortrun infer -m yunet photos/ --blur --save out/
  ortrun infer -m ocr scan.pdf --format text`,
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), a, args) },
	}
	flags := cmd.Flags()
	flags.SortFlags, o.given = false, flags.Changed
	o.model.add(flags)
	o.model.spec.prompts.add(flags)
	o.model.spec.examples.add(flags)
	o.thresholds.add(flags)
	o.model.then.add(flags)
	o.inputs.add(flags)
	flags.IntVar(&o.maxPixels, "max-pixels", imageio.DefaultMaxPixels, "refuse an image of more than `n` pixels")
	a.addBackground(flags)
	flags.IntVar(&o.tile, "tile", 0, "cut large images into tiles of this `size` in pixels, to find small objects or to enlarge a picture")
	flags.Float64Var(&o.overlap, "overlap", 0.2, "make neighbouring tiles overlap by this `fraction`")
	flags.IntVar(&o.stride, "stride", 1, "use only every `n`th frame of a video")
	flags.BoolVar(&o.track, "track", false, "give each object in a video a track_id")
	o.camera.add(flags)
	o.outputs.add(flags)
	o.expect.add(flags)
	groupFlags(cmd, inferGroups...)
	return cmd
}

var inferGroups = []flagGroup{
	everyday("model", "prompt", "conf", "classes", "output", "format", "save", "blur", "track", "resume"),
	thresholdGroup,
	{"Inputs", []string{"watch", "from", "null", "shard", "background", "max-pixels", "max-errors", "tile", "overlap"}},
	{"Video", []string{"track", "stride", "reconnect", "reconnect-timeout", "drop-frames", "insecure"}},
	{"Results", []string{"format", "json", "coco-ids", "resume", "retry-failed", "prune", "expect", "junit"}},
	{"Pictures and other files", []string{"blur", "save-txt", "save-crop", "save-map", "cutout", "sort-into", "link", "skip-empty", "save-tensors"}},
	thenGroup, promptGroup, exampleGroup, readingGroup, speedGroup,
}

// check finds the bad usage that needs no model to tell.
func (o *inferOptions) check(args []string) error {
	if err := checkStrayArguments(args, o.given); err != nil {
		return err
	}
	switch {
	case o.tile != 0 && o.tile < predict.MinTile:
		return usagef("--tile is %d; expected %d or more", o.tile, predict.MinTile)
	case !(o.overlap >= 0 && o.overlap <= 0.9):
		return usagef("--overlap is %g; expected 0 to 0.9", o.overlap)
	case o.tile != 0 && o.outputs.opts.Tensors != "":
		return usagef("--save-tensors writes one run for each image, and --tile makes several")
	case o.outputs.opts.Blur && o.outputs.opts.Tensors != "":
		return usagef("--save-tensors writes one run for each image, and --blur makes several")
	case o.stride < 1:
		return usagef("--stride is %d; expected 1 or more", o.stride)
	case o.maxPixels < 1:
		return usagef("--max-pixels is %d; expected 1 or more", o.maxPixels)
	}
	return cmp.Or(o.thresholds.check(), o.model.spec.examples.checkApartFrom(o.outputs.opts.PictureFolders()))
}

func (o *inferOptions) run(ctx context.Context, a *app, args []string) error {
	start := time.Now()
	in, err := o.inputs.open(a, args)
	if folder := o.outputs.opts.Pictures; len(args) == 0 && source.IsMediaName(folder) {
		err = hint.With(err, "--save takes a folder, as in 'ortrun infer %s --save out/'", folder)
	}
	if err != nil {
		return err
	}
	if err := cmp.Or(o.outputs.check(a, o.stride), o.check(args)); err != nil {
		return err
	}
	if o.outputs.watch {
		if err := in.CheckWatchable(); err != nil {
			return usagef("--watch: %w", err)
		}
	}
	in.Skip = o.outputs.opts.PictureFolders()
	a.guard.Protect(in.From)
	a.guard.ProtectAll(in.Files())
	reader := predict.NewReader(a.stdin, o.maxPixels, o.stride)
	reader.Background, o.outputs.opts.Background = a.background, a.background
	reader.Insecure = o.camera.insecure
	reader.Camera, err = o.camera.check(args, o.inputs.from)
	if err != nil {
		return err
	}
	images := o.countImages(args)
	if images > 0 && args[0] != source.Stdin && o.inputs.shard == "" {
		reader.Prefetch(ctx, args[0])
	}
	opts, err := o.loadOptions(a)
	if err != nil {
		return err
	}
	opts.Reader, opts.Images = reader, images
	predictor, err := a.load(ctx, opts)
	if err != nil {
		return err
	}
	// The session is left to the process's end: freeing it would only take time.

	if err := checkStrayClasses(args, o.thresholds.set.Classes, predictor.Spec.Names()); err != nil {
		return err
	}
	if err := o.checkModel(a, predictor); err != nil {
		return err
	}
	if err := o.outputs.readCOCOIDs(a, predictor.Spec.Names()); err != nil {
		return err
	}
	total := 0
	if !o.outputs.watch {
		total = in.total()
	}
	loading := time.Since(start)
	console := o.newConsole(a, total)
	o.camera.Note = console.note
	failed, err := job.Run(ctx, predictor, job.Options{
		Inputs: in.Options, Results: o.outputs.results, Output: o.outputs.opts, Guard: &a.guard, Track: o.track,
		Watch: o.outputs.watch, Settings: o.resumeSettings(a),
		Note: console.note, Warn: console.warn,
		BeforeWrite: console.beforeWrite, Written: console.written, Counted: console.counted,
	})
	console.clear()
	o.camera.showDropped(a)
	if err == nil || ctx.Err() != nil && (o.outputs.watch || slices.ContainsFunc(args, video.IsStream)) { // which end only so
		a.showTimes(predictor, loading, time.Since(start)-loading, console.times)
		console.summarise(time.Since(start))
	}
	if err != nil {
		return err
	}
	return outcome(o.expectations.Finish(), failed)
}

// resumeSettings returns the flags that the records depend on, and that the job
// cannot learn from the predictor.
func (o *inferOptions) resumeSettings(a *app) map[string]string {
	settings := map[string]string{"--stride": strconv.Itoa(o.stride), "--max-pixels": strconv.Itoa(o.maxPixels)}
	if colour := a.background.String(); colour != "" {
		settings["--background"] = colour
	}
	if o.model.fixedShape {
		settings["--fixed-shape"] = "true"
	}
	return settings
}

// loadOptions returns the flags that the loader takes.
func (o *inferOptions) loadOptions(a *app) (predict.Options, error) {
	opts, err := o.model.options(a)
	if err != nil {
		return opts, err
	}
	opts.Thresholds = o.thresholds.thresholds()
	opts.Thresholds.Thorough = o.outputs.opts.Blur
	opts.Tracked = o.track || o.outputs.opts.Blur
	opts.Tile, opts.Overlap = o.tile, o.overlap
	if o.outputs.opts.Tensors != "" {
		if opts.Precision.Rounds() {
			return opts, usagef("--precision %s needs ortrun's own kernels, and --save-tensors runs the graph as it is written", opts.Precision)
		}
		opts.WholeGraph, opts.NoKernels = true, true
	}
	opts.Precision = o.outputs.results.Precision(opts.Precision)
	return opts, nil
}

// checkModel checks the flags against the model, and reads the rules of --expect.
func (o *inferOptions) checkModel(a *app, p *predict.Predictor) (err error) {
	if err := cmp.Or(o.checkTask(p.Spec.Task), o.outputs.checkModel(p)); err != nil {
		return err
	}
	o.expectations, err = o.expect.open(a, p)
	o.warnOfIdleFlags(a, p.Spec, p.Second)
	return err
}

// countImages returns how many images there are if the arguments simply list a
// few, and otherwise 0.
func (o *inferOptions) countImages(args []string) int {
	if o.inputs.from != "" || o.outputs.watch || len(args) > maxWorkers {
		return 0
	}
	for _, arg := range args {
		if arg == source.Stdin {
			continue
		}
		if info, err := os.Stat(arg); err != nil || !info.Mode().IsRegular() || !imageio.IsImageName(arg) {
			return 0
		}
		if (imageio.File{Path: arg}).Content() != imageio.Single {
			return 0
		}
	}
	return len(args)
}
