package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"ortrun/internal/base/hint"
	"ortrun/internal/dataset"
	"ortrun/internal/media/source"
	"ortrun/internal/predict"
	"ortrun/internal/report"
	"ortrun/internal/result"
)

// outputFlags say what infer writes, and where.
type outputFlags struct {
	format  string
	json    bool
	file    string
	cocoIDs string
	opts    report.Options // the flags that need no interpreting
}

func (f *outputFlags) add(flags *pflag.FlagSet) {
	o := &f.opts
	flags.StringVar(&f.format, "format", "auto", "write the results in this `format`: auto, table, jsonl, csv or coco")
	flags.BoolVar(&f.json, "json", false, "the same as --format jsonl")
	flags.StringVarP(&f.file, "output", "o", "", "write the results to this `file`: .jsonl, .csv, .json (COCO), .txt, or .npy (embeddings)")
	flags.StringVar(&f.cocoIDs, "coco-ids", "", "in the COCO format, take each image_id and category_id from these `annotations`")
	flags.BoolVar(&o.Resume, "resume", false, "continue the job where an earlier run stopped; needs -o FILE.jsonl or FILE.npy")
	flags.BoolVar(&o.RetryFailed, "retry-failed", false, "with --resume, also try the inputs that failed again")
	flags.StringVar(&o.Pictures, "save", "", "write annotated pictures and videos to this `folder`")
	flags.BoolVar(&o.Blur, "blur", false, "with --save, blur each object instead of drawing its box")
	flags.StringVar(&o.Labels, "save-txt", "", "write labels in YOLO's format to this `folder`")
	flags.StringVar(&o.Crops, "save-crop", "", "write a cropped picture of each object to this `folder`")
	flags.StringVar(&o.Maps, "save-map", "", "write each class map, depth map or matte as a grey PNG to this `folder`")
	flags.StringVar(&o.Cutouts, "cutout", "", "write the subject on a transparent background, as a PNG, to this `folder`")
	flags.BoolVar(&o.SkipEmpty, "skip-empty", false, "save pictures and labels only for images in which something is found")
	flags.StringVar(&o.Tensors, "save-tensors", "", "write each image's exact input and raw outputs, as .npz, to this `folder`")
}

// options checks the flags. It touches no file, so call it before costly work.
// stride is the value of --stride.
func (f *outputFlags) options(a *app, stride int) (report.Options, error) {
	opts := f.opts
	opts.Stdout = a.stdout
	opts.Colour = wantsColour(a.stdout)
	if f.file != "-" && f.file != "/dev/stdout" { // to open it anew would empty a file that >> adds to
		opts.File = f.file
	}
	if info, err := os.Stat(opts.File); err == nil && info.IsDir() || source.IsMediaName(opts.File) ||
		opts.File != "" && os.IsPathSeparator(opts.File[len(opts.File)-1]) {
		return opts, hint.With(usagef("-o takes a file for the results, and %s is a picture, a video or a folder", opts.File),
			"--save FOLDER writes annotated pictures and videos")
	}
	var err error
	opts.Matrix = strings.EqualFold(filepath.Ext(opts.File), ".npy") && f.format == "auto" && !f.json
	if opts.Matrix {
		opts.Format = report.JSONL
	} else {
		opts.Format, err = f.chooseFormat(a, opts.File)
	}
	switch {
	case err != nil:
		return opts, err
	case opts.Resume && (opts.File == "" || opts.Format != report.JSONL):
		return opts, usagef("--resume needs a JSON Lines or .npy file, such as -o results.jsonl")
	case f.cocoIDs != "" && opts.Format != report.COCO:
		return opts, usagef("--coco-ids is for the COCO format, so it needs --format coco or -o FILE.json")
	case opts.RetryFailed && !opts.Resume:
		return opts, usagef("--retry-failed continues an earlier job, so it needs --resume")
	case opts.Blur && opts.Pictures == "":
		return opts, usagef("--blur needs --save FOLDER, for the blurred pictures and videos")
	case opts.Blur && stride > 1:
		return opts, usagef("--blur must see every frame, so it cannot be used with --stride")
	case opts.SkipEmpty && opts.Pictures+opts.Labels+opts.Crops+opts.Cutouts == "":
		return opts, usagef("--skip-empty chooses which files are saved, so it needs --save, --save-txt or --cutout")
	}
	return opts, nil
}

func (f *outputFlags) chooseFormat(a *app, file string) (report.Format, error) {
	format := report.Format(f.format)
	switch {
	case !slices.Contains([]report.Format{"auto", report.Table, report.JSONL, report.CSV, report.COCO}, format):
		return "", usagef("--format is %q; expected auto, table, jsonl, csv or coco", format)
	case f.json && format != "auto" && format != report.JSONL:
		return "", usagef("--json and --format %s contradict each other", format)
	case f.json:
		return report.JSONL, nil
	case format != "auto":
		return format, nil
	case file == "" && isTerminal(a.stdout):
		return report.Table, nil
	}
	format = report.FormatOf(file)
	if format == "" {
		return "", hint.With(usagef("cannot tell the format from the name %s", file), "end it in .jsonl, .csv, .json (COCO), .txt or .npy, or give --format")
	}
	return format, nil
}

// readCOCOIDs reads the annotations of --coco-ids, for a model with these class names.
func (f *outputFlags) readCOCOIDs(opts *report.Options, names []string) error {
	if f.cocoIDs == "" {
		return nil
	}
	annotations, err := dataset.Open(f.cocoIDs, "")
	if err == nil {
		opts.COCOIDs, err = report.NewAnnotatedIDs(annotations, names)
	}
	if err != nil {
		return fmt.Errorf("--coco-ids: %w", err)
	}
	opts.Model.Files = append(opts.Model.Files, f.cocoIDs)
	return nil
}

// checkOutputs refuses the outputs that the predictor's answers cannot fill.
func checkOutputs(opts *report.Options, p *predict.Predictor) error {
	task, then := p.Spec.Task, p.Second
	embeds := task == result.Embed || then != nil && then.Spec.Task == result.Embed
	gives := flagsByTask[task].gives
	if task.HasBoxes() {
		gives = "gives boxes (its task is " + string(task) + ")"
	}
	for _, output := range []struct {
		name, needs   string
		given, suited bool
	}{
		{"the COCO format", "boxes", opts.Format == report.COCO, task.HasBoxes()},
		{"--save-crop", "boxes", opts.Crops != "", task.HasBoxes()},
		{"--blur", "boxes", opts.Blur, task.HasBoxes()},
		{"--skip-empty", "boxes or text", opts.SkipEmpty, task.HasBoxes() || task == result.Text},
		{"--save-txt", "boxes or classes", opts.Labels != "", task.HasBoxes() || task == result.Classify},
		{"--save-map", "a class map, a depth map or a matte", opts.Maps != "", task == result.Semantic || task == result.Depth || task == result.Matte},
		{"--cutout", "a matte or masks", opts.Cutouts != "", task == result.Matte || task == result.Segment},
		{"a .npy file", "embeddings", opts.Matrix, embeds},
	} {
		if output.given && !output.suited {
			return usagef("%s needs %s, and this model %s", output.name, output.needs, gives)
		}
	}
	return nil
}
