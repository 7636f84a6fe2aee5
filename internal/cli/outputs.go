package cli

import (
	"os"
	"slices"

	"github.com/spf13/pflag"

	"ortrun/internal/base/hint"
	"ortrun/internal/media/source"
	"ortrun/internal/report"
	"ortrun/internal/result"
)

// outputFlags say what infer writes, and where.
type outputFlags struct {
	format                  string
	json, resume            bool
	file                    string
	save, saveTxt, saveCrop string
}

func (f *outputFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.format, "format", "auto", "write the results in this `format`: auto, table, jsonl, csv or coco")
	flags.BoolVar(&f.json, "json", false, "the same as --format jsonl")
	flags.StringVarP(&f.file, "output", "o", "", "write the results to this `file` (.jsonl, .csv, .json for COCO, .txt)")
	flags.BoolVar(&f.resume, "resume", false, "continue the JSON Lines file of -o where an earlier run stopped")
	flags.StringVar(&f.save, "save", "", "write annotated pictures and videos to this `folder`")
	flags.StringVar(&f.saveTxt, "save-txt", "", "write labels in YOLO's format to this `folder`")
	flags.StringVar(&f.saveCrop, "save-crop", "", "write a picture of each object to this `folder`")
}

// options checks the flags. It touches no file, so call it before costly work.
func (f *outputFlags) options(a *app) (report.Options, error) {
	opts := report.Options{
		Stdout: a.stdout, Colour: wantsColour(a.stdout), Resume: f.resume,
		Pictures: f.save, Labels: f.saveTxt, Crops: f.saveCrop,
	}
	if f.file != "-" && f.file != "/dev/stdout" { // to open it anew would empty a file that >> adds to
		opts.File = f.file
	}
	if info, err := os.Stat(opts.File); err == nil && info.IsDir() || source.IsMediaName(opts.File) ||
		opts.File != "" && os.IsPathSeparator(opts.File[len(opts.File)-1]) {
		return opts, hint.With(usagef("-o takes a file for the results, not the picture, video or folder %s", opts.File),
			"--save FOLDER writes annotated pictures and videos")
	}
	var err error
	opts.Format, err = f.chooseFormat(a, opts.File)
	if err != nil {
		return opts, err
	}
	if f.resume && (opts.File == "" || opts.Format != report.JSONL) {
		return opts, usagef("--resume needs a JSON Lines file, such as -o results.jsonl")
	}
	return opts, nil
}

func (f *outputFlags) chooseFormat(a *app, file string) (report.Format, error) {
	format := report.Format(f.format)
	switch {
	case !slices.Contains([]report.Format{"auto", report.Table, report.JSONL, report.CSV, report.COCO}, format):
		return "", usagef("found --format %q, expected auto, table, jsonl, csv or coco", format)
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
		return "", hint.With(usagef("the name %s tells no format", file), "end it in .jsonl, .csv, .json (COCO) or .txt, or give --format")
	}
	return format, nil
}

// checkTask refuses the outputs that a model's task cannot fill.
func (f *outputFlags) checkTask(opts *report.Options, task result.Task) error {
	if task == result.Classify && (opts.Format == report.COCO || opts.Crops != "") {
		what := "the COCO format"
		if opts.Crops != "" {
			what = "--save-crop"
		}
		return usagef("%s needs boxes, and this model classifies whole images", what)
	}
	return nil
}
