package score

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"ortrun/internal/analyze/eval"
	"ortrun/internal/base/usage"
	"ortrun/internal/dataset"
	"ortrun/internal/media/source"
	"ortrun/internal/model/family"
	"ortrun/internal/postprocess"
	"ortrun/internal/predict"
	"ortrun/internal/result"
)

// Data says where the annotations and their images are, and how they count.
type Data struct {
	Annotations string
	Split       string   // "" for the validation split
	Images      []string // files, folders or globs; with none, the dataset's own are used
	MasksFrom   *int     // the value of the first class in PNG masks, if the user has stated it
	MaxPerClass int      // see [eval.Options]
}

// A Set is annotations with the images to run a model on. Scoring does not change it.
type Set struct {
	Dataset *dataset.Dataset
	Items   []source.Item // cut it short to score on fewer images

	data Data
}

// Open reads the annotations that a task is scored against, and lists their images.
func Open(task result.Task, data Data) (*Set, error) {
	d, err := eval.OpenFor(task, data.Annotations, data.Split)
	if err != nil {
		return nil, err
	}
	if data.MasksFrom != nil {
		if d.Kind != dataset.PixelClasses {
			return nil, usage.Errorf("--masks-from applies to PNG masks, and %s was not read as such", data.Annotations)
		}
		d.CountMasksFrom(*data.MasksFrom)
	}
	s := &Set{Dataset: d, data: data}
	if len(data.Images) > 0 {
		s.Items = slices.Collect(source.Walk(source.Options{Args: data.Images}))
		return s, nil
	}
	d.LookForImages()
	for _, file := range d.Files() {
		s.Items = append(s.Items, source.Item{Name: file, Path: file})
	}
	return s, nil
}

// Validation fills in the thresholds that t leaves open with those at which published
// figures are measured. Load a model with them before it is scored.
func Validation(t predict.Thresholds) predict.Thresholds {
	t.Conf = cmp.Or(t.Conf, new(eval.Confidence))
	t.IoU = cmp.Or(t.IoU, new(eval.IoU))
	t.MaxDet = cmp.Or(t.MaxDet, postprocess.Defaults().MaxDet)
	t.MultiLabel = true
	return t
}

func describeThresholds(t predict.Thresholds) string {
	t = Validation(t)
	return fmt.Sprintf("--conf %g --iou %g --max-det %d, and a box may have several labels", *t.Conf, *t.IoU, t.MaxDet)
}

// Score runs a model on the set's images, and calls advance after each. The scorer can then compare itself with another.
func (s *Set) Score(ctx context.Context, p *predict.Predictor, advance func()) (*eval.Scorer, *eval.Report, error) {
	if len(s.Items) == 0 {
		return nil, nil, ErrNoImages
	}
	scorer, err := s.scorerFor(p.Spec, p.Thresholds().MaxDet)
	if err != nil {
		return nil, nil, err
	}
	if err := feed(ctx, scorer, p, s.annotated(scorer), advance); err != nil {
		return nil, nil, err
	}
	report, err := scorer.Report(ctx)
	return scorer, report, err
}

// scorerFor fails if a model's answers cannot be scored against the set.
func (s *Set) scorerFor(spec *family.Spec, maxDet int) (*eval.Scorer, error) {
	return s.newScorer(eval.Options{Subset: true, Task: spec.Task, Labels: spec.Names(), MaxDet: maxDet})
}

func (s *Set) newScorer(opts eval.Options) (*eval.Scorer, error) {
	opts.MaxPerClass = s.data.MaxPerClass
	opts.Numbered = s.data.MasksFrom != nil
	return eval.NewScorer(s.Dataset, opts)
}

// annotated returns the items that are worth running. The scorer counts the others.
func (s *Set) annotated(scorer *eval.Scorer) []source.Item {
	return slices.DeleteFunc(slices.Clone(s.Items), func(item source.Item) bool {
		return item.Err == nil && !item.Video && scorer.Skip(item.Name)
	})
}

func feed(ctx context.Context, scorer *eval.Scorer, p *predict.Predictor, items []source.Item, advance func()) error {
	return p.Stream(ctx, slices.Values(items), func(out *predict.Output) error {
		advance()
		return scorer.Add(out.Record)
	})
}
