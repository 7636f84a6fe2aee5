package cli

import (
	"cmp"
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ortrun/internal/media/imageio"
	"ortrun/internal/media/source"
	"ortrun/internal/postprocess"
	"ortrun/internal/predict"
	"ortrun/internal/report"
	"ortrun/internal/result"
	"ortrun/internal/result/track"
)

type inferOptions struct {
	model      modelFlags
	thresholds thresholdFlags
	inputs     inputFlags
	outputs    outputFlags
	expect     expectFlags

	tile        int
	overlap     float64
	stride      int
	track       bool
	maxPixels   int
	maxErrors   int
	saveTensors string

	given func(flag string) bool
}

func newInfer(a *app) *cobra.Command {
	var o inferOptions
	cmd := &cobra.Command{
		Use:   "infer [-m MODEL] INPUT...",
		Short: "Find objects in images and videos, or classify them",
		Long: `Run a detector, segmenter, pose model or classifier on images and videos.

An INPUT is a file, a folder, a glob, a stream's address, or - for an image on
stdin. The model's family is recognised from its content. Results are a table on
a terminal and JSON Lines elsewhere, one record for each image, in input order.

It exits 1 if an --expect rule is broken, 3 if some inputs could not be read, and
4 if it could not run.`,
		Example: `  ortrun infer photo.jpg
  ortrun infer -m yolo11n.onnx photos/ --save out/
  ortrun infer -m yolo11n.onnx 'shots/**/*.png' --conf 0.25,person=0.5 -o found.csv
  ortrun infer -m yolo11n.onnx street.mp4 --track --classes car,bus
  ortrun infer -m yolo11n.onnx gate.jpg --expect 'person>=2'`,
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), a, args) },
	}
	flags := cmd.Flags()
	flags.SortFlags, o.given = false, flags.Changed
	o.model.add(flags)
	o.thresholds.add(flags)
	o.inputs.add(flags)
	flags.IntVar(&o.maxPixels, "max-pixels", imageio.DefaultMaxPixels, "refuse an image of more than `n` pixels")
	flags.IntVar(&o.maxErrors, "max-errors", -1, "stop with exit 4 once more than `n` inputs have failed; -1 never stops")
	flags.IntVar(&o.tile, "tile", 0, "to find small objects, also run tiles of this `side`, in pixels")
	flags.Float64Var(&o.overlap, "overlap", 0.2, "let neighbouring tiles have this `share` in common")
	flags.IntVar(&o.stride, "stride", 1, "take every `n`th frame of a video")
	flags.BoolVar(&o.track, "track", false, "give each object in a video a track_id")
	o.outputs.add(flags)
	flags.StringVar(&o.saveTensors, "save-tensors", "", "write each image's exact input and raw outputs, as .npz, to this `folder`")
	o.expect.add(flags)
	return cmd
}

// minTile keeps the count of tiles, which grows with the inverse square, within reason.
const minTile = 32

// check finds the bad usage that needs no model to tell.
func (o *inferOptions) check(args []string) error {
	switch at := slices.IndexFunc(args, func(arg string) bool { return strings.EqualFold(filepath.Ext(arg), ".onnx") }); {
	case at >= 0 && !o.given("model"):
		return usagef("found a model among the inputs, expected it after -m: -m %s", args[at])
	case o.tile != 0 && o.tile < minTile:
		return usagef("--tile is %d; expected %d or more", o.tile, minTile)
	case !(o.overlap >= 0 && o.overlap <= 0.9):
		return usagef("--overlap is %g; expected 0 to 0.9", o.overlap)
	case o.tile != 0 && o.saveTensors != "":
		return usagef("--save-tensors writes one run for each image, and --tile makes several")
	case o.stride < 1:
		return usagef("--stride is %d; expected 1 or more", o.stride)
	case o.maxPixels < 1:
		return usagef("--max-pixels is %d; expected 1 or more", o.maxPixels)
	case o.maxErrors < -1:
		return usagef("--max-errors is %d; expected 0 or more, or -1", o.maxErrors)
	}
	return o.thresholds.check()
}

func (o *inferOptions) run(ctx context.Context, a *app, args []string) error {
	in, err := o.inputs.open(a, args)
	if err != nil {
		return err
	}
	output, err := o.outputs.options(a)
	err = cmp.Or(err, o.check(args))
	if err != nil {
		return err
	}
	job := &inferJob{app: a, opts: o, tableOnScreen: output.Format == report.Table && output.File == "" && isTerminal(a.stdout)}
	reader, images := predict.NewReader(a.stdin, o.maxPixels, o.stride), o.countImages(args)
	if images > 0 && args[0] != source.Stdin && o.inputs.shard == "" {
		reader.Prefetch(ctx, args[0])
	}
	predictor, err := a.openPredictor(ctx, &o.model, func(m model, opts *predict.Options) error {
		opts.Reader, opts.Images, opts.Tile, opts.Overlap = reader, images, o.tile, o.overlap
		opts.WholeGraph = opts.WholeGraph || o.saveTensors != ""
		return job.configure(m, opts)
	})
	if err != nil {
		return err
	}
	// The session is left to the process's end: freeing it would only take time.

	spec := job.model.spec
	files := slices.Concat(job.model.files(), spec.Files, []string{o.model.spec.labels})
	job.out, err = o.outputs.open(a, in, report.Model{
		Task: spec.Task, Names: spec.Names(), KeypointDims: spec.Head.KeypointSize, Files: files, Settings: job.settings,
	})
	if err != nil {
		return err
	}
	return job.run(ctx, predictor, in.total())
}

// configure checks the flags against the model, and sets the thresholds.
func (j *inferJob) configure(m model, opts *predict.Options) (err error) {
	o := j.opts
	if m.spec.Task == result.Classify && (o.tile != 0 || o.track) {
		return usagef("--tile and --track need boxes, and this model classifies whole images")
	}
	j.model = m
	j.thresholds, err = o.thresholds.options(m.spec)
	if err != nil {
		return err
	}
	most := j.thresholds.MaxDet
	if o.given("max-det") { // the default would cut a large picture short
		j.thresholds.MaxMerged = most
	} else if o.tile != 0 {
		most = math.MaxInt
	}
	opts.Decode = j.thresholds
	if o.track {
		opts.Decode = opts.Decode.AtMost(max(track.LowConfidence, m.spec.Floor))
	}
	j.expectations, err = o.expect.open(j.app, m.spec, j.thresholds.Classes, most)
	j.warnOfIdleFlags()
	return err
}

func (j *inferJob) warnOfIdleFlags() {
	idle := func(why string, flags ...string) {
		for _, flag := range flags {
			if j.opts.given(flag) {
				j.notef("warning: --%s has no effect, as %s", flag, why)
			}
		}
	}
	if j.opts.tile == 0 {
		idle("there is no --tile", "overlap")
	}
	form := j.model.spec.Head.Form
	if form == postprocess.Classes {
		idle("a classifier reports its --top classes", "conf", "iou", "agnostic-nms", "max-det")
		return
	}
	idle("the model is no classifier", "top")
	if form != postprocess.Dense {
		idle("the model chooses its own boxes", "iou")
		if j.opts.tile == 0 {
			idle("the model chooses its own boxes", "agnostic-nms")
		}
	}
}

// countImages returns how many images there are if the arguments simply list a
// few, and otherwise 0.
func (o *inferOptions) countImages(args []string) int {
	if o.inputs.from != "" || len(args) > maxWorkers {
		return 0
	}
	for _, arg := range args {
		if arg == source.Stdin {
			continue
		}
		if info, err := os.Stat(arg); err != nil || !info.Mode().IsRegular() || !imageio.IsImageName(arg) {
			return 0
		}
	}
	return len(args)
}
