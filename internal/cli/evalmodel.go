package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/pflag"

	"ortrun/internal/analyze/eval"
	"ortrun/internal/dataset"
	"ortrun/internal/media/source"
	"ortrun/internal/postprocess"
	"ortrun/internal/predict"
	"ortrun/internal/result"
)

// validationFlags are the flags with which eval runs a model.
type validationFlags struct {
	model     modelFlags
	conf, iou float64
	maxDet    int
}

func (f *validationFlags) add(flags *pflag.FlagSet) {
	f.model.add(flags)
	flags.Float64Var(&f.conf, "conf", eval.Confidence, "score what the model finds above this `threshold`")
	flags.Float64Var(&f.iou, "iou", eval.IoU, "drop a box that overlaps a better one by more than this `share`")
	flags.IntVar(&f.maxDet, "max-det", postprocess.Defaults().MaxDet, "keep at most `n` objects in an image")
}

func (f *validationFlags) check() error {
	if f.maxDet < 1 {
		return usagef("--max-det is %d; expected 1 or more", f.maxDet)
	}
	return cmp.Or(checkFraction("conf", f.conf), checkFraction("iou", f.iou))
}

// runModel scores the model on images, or with none on the dataset's own.
func (o *evalOptions) runModel(ctx context.Context, a *app, data *dataset.Dataset, images []string) (scorer *eval.Scorer, err error) {
	var items []source.Item
	if len(images) > 0 {
		in, err := new(inputFlags).open(a, images)
		if err != nil {
			return nil, err
		}
		items = slices.Collect(in.items())
	} else {
		for _, file := range data.Files() {
			items = append(items, source.Item{Name: file, Path: file})
		}
	}
	if items == nil {
		return nil, usagef("found no IMAGES, and COCO annotations do not say where theirs are")
	}
	f := &o.validation
	predictor, err := a.openPredictor(ctx, &f.model, func(m model, opts *predict.Options) error {
		opts.Decode.Conf, opts.Decode.IoU, opts.Decode.MaxDet, opts.Decode.MultiLabel = f.conf, f.iou, f.maxDet, true
		opts.Reader = predict.NewReader(a.stdin, 0, 1)
		scorer, err = eval.NewScorer(data, eval.Options{Subset: true, Task: m.spec.Task, Labels: m.spec.Names()})
		return err
	})
	if err != nil {
		return nil, err
	}
	defer predictor.Close()
	if predictor.Spec.Task != result.Classify {
		a.notef("validation settings: --conf %g --iou %g --max-det %d, several labels to a box", f.conf, f.iou, f.maxDet)
	}

	items = slices.DeleteFunc(items, func(item source.Item) bool { return item.Err == nil && !item.Video && scorer.Skip(item.Name) })
	bar := a.progress("", int64(len(items)), "images")
	defer bar.Clear()
	return scorer, predictor.Stream(ctx, slices.Values(items), func(out *predict.Output) error {
		bar.Add(1)
		return scorer.Add(out.Record)
	})
}
