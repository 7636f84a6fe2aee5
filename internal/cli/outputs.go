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
	"ortrun/internal/job"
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
	watch   bool

	// These take the flags that need no interpreting.
	opts    report.Options
	results job.Results
}

func (f *outputFlags) add(flags *pflag.FlagSet) {
	o := &f.opts
	flags.StringVar(&f.format, "format", "auto", "write the results in this `format`: auto, table, jsonl, csv, coco or text")
	flags.BoolVar(&f.json, "json", false, "the same as --format jsonl")
	flags.StringVarP(&f.file, "output", "o", "", "write the results to this `file`: .jsonl, .csv, .json (COCO), .txt, or .npy (embeddings)")
	flags.StringVar(&f.cocoIDs, "coco-ids", "", "in the COCO format, take each image_id and category_id from these `annotations`")
	flags.BoolVar(&f.results.Resume, "resume", false, "do only the inputs that are new or changed since an earlier run; needs -o FILE.jsonl or FILE.npy")
	flags.BoolVar(&f.watch, "watch", false, "keep running, and handle each file that arrives in the input folders")
	flags.BoolVar(&f.results.RetryFailed, "retry-failed", false, "with --resume, also try the inputs that failed again")
	flags.BoolVar(&f.results.Prune, "prune", false, "with --resume, drop the records of files that are no longer among the inputs")
	flags.IntVar(&f.results.MaxErrors, "max-errors", -1, "stop with exit code 4 when more than `n` inputs have failed; -1 means no limit")
	flags.StringVar(&o.Pictures, "save", "", "write annotated pictures and videos to this `folder`")
	flags.BoolVar(&o.Blur, "blur", false, "with --save, blur each object instead of drawing its box")
	flags.StringVar(&o.Labels, "save-txt", "", "write labels in YOLO's format to this `folder`")
	flags.StringVar(&o.Crops, "save-crop", "", "write a cropped picture of each object to this `folder`")
	flags.StringVar(&o.Maps, "save-map", "", "write each class map, depth map or matte as a grey PNG to this `folder`")
	flags.StringVar(&o.Cutouts, "cutout", "", "write the subject on a transparent background, as a PNG, to this `folder`")
	flags.StringVar(&o.Sorted, "sort-into", "", "copy each input into this `folder`, below the name of each class found in it")
	flags.BoolVar(&o.Link, "link", false, "with --sort-into, make symbolic links instead of copies")
	flags.BoolVar(&o.SkipEmpty, "skip-empty", false, "save pictures and labels only for images in which something is found")
	flags.StringVar(&o.Tensors, "save-tensors", "", "write each image's exact input and raw outputs, as .npz, to this `folder`")
}

// check checks the flags, and completes opts and results. It touches no file, so call
// it before costly work. stride is the value of --stride.
func (f *outputFlags) check(a *app, stride int) (err error) {
	opts, results := &f.opts, &f.results
	results.Stdout = a.stdout
	if f.file != "-" && f.file != "/dev/stdout" { // to open it anew would empty a file that >> adds to
		results.File = f.file
	}
	if namesFolder(results.File) || source.IsMediaName(results.File) {
		return hint.With(usagef("-o takes a file for the results, and %s is a picture, a video or a folder", results.File),
			"--save FOLDER writes annotated pictures and videos")
	}
	opts.Colour = results.File == "" && wantsColour(a.stdout)
	results.Matrix = strings.EqualFold(filepath.Ext(results.File), ".npy") && f.format == "auto" && !f.json
	if results.Matrix {
		opts.Format = report.JSONL
	} else {
		opts.Format, err = f.chooseFormat(a, results.File)
	}
	opts.BriefVideos = f.format == "auto" && results.File == "" && opts.Format == report.Table
	results.Resume = results.Resume || f.watch && results.File != "" && opts.Format == report.JSONL
	switch {
	case err != nil:
		return err
	case f.watch && (results.Matrix || opts.Format == report.COCO || results.Prune):
		return usagef("a job with --watch never finishes, so it cannot write COCO or .npy files, or use --prune")
	case results.MaxErrors < -1:
		return usagef("--max-errors is %d; expected 0 or more, or -1", results.MaxErrors)
	case results.Resume && (results.File == "" || opts.Format != report.JSONL):
		return usagef("--resume needs a JSON Lines or .npy file, such as -o results.jsonl")
	case f.cocoIDs != "" && opts.Format != report.COCO:
		return usagef("--coco-ids is for the COCO format, so it needs --format coco or -o FILE.json")
	case results.RetryFailed && !results.Resume:
		return usagef("--retry-failed continues an earlier job, so it needs --resume")
	case results.Prune && !results.Resume:
		return usagef("--prune drops records of an earlier job, so it needs --resume")
	case opts.Blur && opts.Pictures == "":
		return usagef("--blur needs --save FOLDER, for the blurred pictures and videos")
	case opts.Blur && stride > 1:
		return usagef("--blur must see every frame, so it cannot be used with --stride")
	case opts.Link && opts.Sorted == "":
		return usagef("--link says how inputs are sorted, so it needs --sort-into")
	case opts.Blur && opts.Sorted != "":
		return usagef("--sort-into copies the inputs as they are, so it cannot be used with --blur")
	case opts.SkipEmpty && opts.Pictures+opts.Labels+opts.Crops+opts.Cutouts+opts.Sorted == "":
		return usagef("--skip-empty chooses which files are saved, so it needs --save, --save-txt, --cutout or --sort-into")
	}
	return nil
}

// places lists the file of the results and the save folders.
func (f *outputFlags) places() (places []string) {
	if f.results.File != "" {
		places = append(places, f.results.File)
	}
	for _, folder := range append(f.opts.PictureFolders(), f.opts.Labels, f.opts.Tensors) {
		place := filepath.Clean(folder) + string(filepath.Separator)
		if folder != "" && !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	return places
}

// namesFolder says whether path is a folder, or is spelt like one.
func namesFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir() || path != "" && os.IsPathSeparator(path[len(path)-1])
}

func (f *outputFlags) chooseFormat(a *app, file string) (report.Format, error) {
	format := report.Format(f.format)
	switch {
	case format == "json":
		return "", hint.With(usagef(`--format is "json"; expected jsonl or coco`), "jsonl has a line of JSON for each picture, and coco is one array of boxes")
	case !slices.Contains([]report.Format{"auto", report.Table, report.JSONL, report.CSV, report.COCO, report.Text}, format):
		return "", usagef("--format is %q; expected auto, table, jsonl, csv, coco or text", format)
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
func (f *outputFlags) readCOCOIDs(a *app, names []string) error {
	if f.cocoIDs == "" {
		return nil
	}
	annotations, err := dataset.Open(f.cocoIDs, "")
	if err == nil {
		f.opts.COCOIDs, err = report.NewAnnotatedIDs(annotations, names)
	}
	if err != nil {
		return fmt.Errorf("--coco-ids: %w", err)
	}
	a.guard.Protect(annotations.Sources()...)
	return nil
}

// checkModel refuses the outputs that the predictor's answers cannot fill.
func (f *outputFlags) checkModel(p *predict.Predictor) error {
	opts := &f.opts
	task, then := p.Spec.Task, p.Second
	embeds := task == result.Embed || then != nil && then.Spec.Task == result.Embed
	reads := task == result.Text || then != nil && then.Spec.Task == result.Text
	gives := flagsByTask[task].gives
	if task.HasBoxes() {
		gives = "gives boxes (its task is " + string(task) + ")"
	}
	for _, output := range []struct {
		name, needs   string
		given, suited bool
	}{
		{"the COCO format", "boxes", opts.Format == report.COCO, task.HasBoxes()},
		{"--format text", "a model that reads text", opts.Format == report.Text, reads},
		{"--save-crop", "boxes", opts.Crops != "", task.HasBoxes()},
		{"--blur", "boxes", opts.Blur, task.HasBoxes()},
		{"--skip-empty", "boxes or text", opts.SkipEmpty, task.HasBoxes() || task == result.Text},
		{"--save-txt", "boxes or classes", opts.Labels != "", task.HasBoxes() || task == result.Classify},
		{"--sort-into", "boxes or classes", opts.Sorted != "", task.HasBoxes() || task == result.Classify},
		{"--save-map", "a class map, a depth map or a matte", opts.Maps != "", task == result.Semantic || task == result.Depth || task == result.Matte},
		{"--cutout", "a matte or masks", opts.Cutouts != "", task == result.Matte || task == result.Segment},
		{"a .npy file", "embeddings", f.results.Matrix, embeds},
	} {
		if output.given && !output.suited {
			return usagef("%s needs %s, and this model %s", output.name, output.needs, gives)
		}
	}
	return nil
}
