package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"ortrun/internal/analyze/export"
	"ortrun/internal/base/text"
	"ortrun/internal/media/source"
)

type exportOptions struct {
	export.Options
	model string
	spec  specFlags
	given func(flag string) bool
}

func newExport(a *app) *cobra.Command {
	var o exportOptions
	cmd := &cobra.Command{
		Use:   "export RESULTS --to FORMAT -o PATH",
		Short: "Turn results into a dataset that you can correct and train on",
		Long: `Turn the results of 'ortrun infer' into a dataset, so that a person only has to
correct the model's labels. RESULTS is a JSON Lines file, or - for stdin.

  --to coco          writes a COCO file with images, categories and annotations
  --to yolo          writes a folder with data.yaml, images and labels
  --to label-studio  writes tasks with predictions, and their interface

Boxes, masks, keypoints and rotated boxes are exported, and images with no objects
are kept. The frames of a video are saved as JPEG files. Results name only the
classes that were found, so give -m or --labels to list them all.`,
		Example: `  ortrun infer -m yolo11n photos -o found.jsonl
  ortrun export found.jsonl --to yolo -o dataset -m yolo11n
  ortrun export found.jsonl --to coco -o instances.json
  ortrun export found.jsonl --to label-studio -o tasks.json --conf 0.5`,
		Args: resultArguments("export makes a dataset from the file of 'ortrun infer photos/ -o found.jsonl'", "RESULTS"),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), a, args[0]) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	o.given = flags.Changed
	flags.StringVar((*string)(&o.Format), "to", "", "write this `format`: coco, yolo or label-studio")
	flags.StringVarP(&o.Output, "output", "o", "", "write to this `path`: a folder for yolo, and otherwise a file")
	flags.StringVarP(&o.model, "model", "m", "", "take the full list of classes from this `model`, which is not run")
	flags.StringVar(&o.spec.labels, "labels", "", "take the full list of classes from this `file`: lines, JSON or data.yaml")
	flags.Float64Var(&o.Conf, "conf", 0, "leave out the detections whose confidence is below this `threshold`")
	flags.Float64Var(&o.Simplify, "simplify", 0, "let a mask's outline move by this many `pixels`, to have fewer corners (default 0, or 1 for label-studio)")
	flags.Float64Var(&o.Validation, "val", 0.2, "for yolo, put this `share` of the images in the validation split")
	flags.Uint64Var(&o.Seed, "seed", 0, "for yolo, choose the split with this `seed`")
	flags.StringVar(&o.Images, "images", "", "for coco and label-studio, copy the pictures to this `folder`")
	flags.BoolVar(&o.Link, "link", false, "make symbolic links to the pictures instead of copies")
	flags.StringVar(&o.URL, "url", "", "for label-studio, start each picture's address with this `prefix` (default: local storage)")
	a.addBackground(flags)
	groupFlags(cmd, everyday("to", "output", "model", "labels", "conf", "val", "link"))
	return cmd
}

func (o *exportOptions) run(ctx context.Context, a *app, results string) error {
	if err := o.check(); err != nil {
		return err
	}
	if o.Format == export.LabelStudio && !o.given("simplify") {
		o.Simplify = 1 // each corner is a handle that a person may have to drag
	}
	o.Guard, o.Background = &a.guard, a.background
	a.guard.Protect(o.spec.labels)
	if err := o.readNames(ctx, a); err != nil {
		return err
	}
	records, err := a.readRecords(ctx, results)
	if err != nil {
		return err
	}
	failed := 0
	o.Warn = func(warning string) { a.notef("warning: %s", warning) }
	o.Failed = func(name string, err error) {
		failed++
		a.notef("left out %s: %s", name, oneLine(err.Error()))
	}
	summary, err := export.Write(ctx, records, o.Options)
	if err != nil {
		return err
	}
	o.report(a, summary)
	return outcome(nil, failed)
}

func (o *exportOptions) check() error {
	isYOLO := o.Format == export.YOLO
	info, err := os.Stat(o.Output)
	switch {
	case o.Format == "":
		return usagef("--to is missing; expected coco, yolo or label-studio")
	case !slices.Contains(export.Formats, o.Format):
		return usagef("--to is %q; expected coco, yolo or label-studio", o.Format)
	case o.Output == "" || o.Output == source.Stdin:
		return usagef("-o must name the file or folder to write")
	case isYOLO && err == nil && !info.IsDir():
		return usagef("-o: %s is a file, and --to yolo writes a folder", o.Output)
	case !isYOLO && (err == nil && info.IsDir() || os.IsPathSeparator(o.Output[len(o.Output)-1])):
		return usagef("-o: %s is a folder, and --to %s writes a file", o.Output, o.Format)
	case !isYOLO && (o.given("val") || o.given("seed")):
		return usagef("--val and --seed choose the split of --to yolo, and --to %s has no split", o.Format)
	case isYOLO && o.Images != "":
		return usagef("--images does not apply to --to yolo, whose pictures always go into the dataset's folder")
	case !isYOLO && o.Link && o.Images == "":
		return usagef("--link needs --images; without it, the pictures stay where they are")
	case o.Format != export.LabelStudio && o.URL != "":
		return usagef("--url applies only to --to label-studio")
	case !(o.Simplify >= 0):
		return usagef("--simplify is %g; expected a distance in pixels, from 0", o.Simplify)
	}
	return cmp.Or(checkFraction("conf", o.Conf), checkFraction("val", o.Validation))
}

// readNames reads the classes from --labels, or else from the model.
func (o *exportOptions) readNames(ctx context.Context, a *app) error {
	overrides, err := o.spec.read()
	o.Names = overrides.Labels
	if err != nil || o.model == "" {
		return err
	}
	o.spec.overrides.AllowUnknown = true // only the names are needed
	o.spec.prompts.prompts.Later = true
	m, err := a.readModel(ctx, o.model, &o.spec)
	if err != nil {
		return err
	}
	names := m.Spec.Names()
	if len(names) > 0 && !m.NeedsPrompts() {
		o.Names = names
	}
	if len(m.Spec.Labels) > 0 { // a gap among these is no class at all
		copy(o.Names, m.Spec.Labels)
	}
	return nil
}

func (o *exportOptions) report(a *app, s *export.Summary) {
	wrote := fmt.Sprintf("wrote %s with %s to %s", text.Count(s.Images, "image"), text.Count(s.Objects, "object"), o.Output)
	switch {
	case o.Format != export.YOLO:
		a.notef("%s; the pictures are in %s", wrote, s.Folder)
	case s.Validation == 0 || s.Validation == s.Images:
		a.notef("%s; all of them serve for both training and validation", wrote)
	default:
		a.notef("%s: %d for training and %d for validation", wrote, s.Images-s.Validation, s.Validation)
	}
	if o.Format != export.LabelStudio {
		return
	}
	a.notef("in Label Studio, use %s as the project's labelling interface, and then import %s", s.Config, o.Output)
	if o.URL == "" {
		a.notef("start Label Studio with LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true and LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT=%s, and add %s to the project as local storage",
			filepath.Dir(s.Folder), s.Folder)
	}
}
