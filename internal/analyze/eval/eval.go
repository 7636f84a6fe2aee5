// Package eval scores predictions against annotations: COCO's figures for
// boxes, masks and keypoints, equal to those of pycocotools, or a classifier's
// accuracy.
//
// [Open] reads a [Dataset]. A [Scorer] takes records or a results file, in any
// order of images, and gives a [Report]. Each image is matched as it arrives, and
// only boxes are kept, so masks cost no memory beyond their image.
package eval

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"iter"
	"slices"

	"ortrun/internal/base/hint"
	"ortrun/internal/dataset"
	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
)

// Confidence and IoU are the thresholds at which published figures are measured,
// with several labels allowed on a box.
const (
	Confidence = 0.001
	IoU        = 0.7
)

// Options adjust a [Scorer].
type Options struct {
	// Subset leaves out the annotated images that have no predictions. Otherwise
	// their objects are missed.
	Subset bool
	// Task and Labels are the model's, if known. With them a wrong model is
	// refused before it is run.
	Task   result.Task
	Labels []string
}

// Score scores records, which it leaves unchanged, against d.
func Score(ctx context.Context, d *dataset.Dataset, records []*result.Record, o Options) (*Report, error) {
	s, err := NewScorer(d, o)
	if err != nil {
		return nil, err
	}
	for _, rec := range records {
		if err := s.Add(rec); err != nil {
			return nil, err
		}
	}
	return s.Report(ctx)
}

// Scorer gathers the predictions of one run. It serves one goroutine.
type Scorer struct {
	data    *dataset.Dataset
	subset  bool
	classes *dataset.Pairing
	runs    []run                  // for each image of the dataset
	tallies [dataset.Parts][]tally // for each class; nil for a kind that no prediction has
	matcher matcher
	decoder imageio.Decoder

	fromRecords bool
	predictions int
	failures    []Failure
	strangers   examples // sources that are not annotated
	resized     examples
}

// run is what is known of one image.
type run struct {
	seen   bool
	source string
	size   image.Point
	truth  []dataset.Object // in pixels, by class
	found  []dataset.Object // by class, then by falling score
	ranked []result.Label   // a classifier's best
}

// NewScorer starts a run.
func NewScorer(d *dataset.Dataset, o Options) (*Scorer, error) {
	if o.Task != "" {
		if err := d.Takes(o.Task == result.Classify); err != nil {
			return nil, err
		}
	}
	classes, err := dataset.NewPairing(d, o.Labels)
	if err != nil {
		return nil, err
	}
	s := &Scorer{data: d, subset: o.Subset, classes: classes, runs: make([]run, len(d.Images))}
	s.tallies[dataset.Boxes] = make([]tally, len(d.Classes))
	return s, nil
}

// Add takes the predictions for one image, and keeps nothing of rec's memory. An
// error record counts as an image in which nothing was found.
func (s *Scorer) Add(rec *result.Record) error {
	s.fromRecords = true
	if rec.Error != "" {
		s.failures = append(s.failures, Failure{rec.Source, rec.Error})
	}
	file := dataset.FileOf(rec)
	i, found, err := s.data.Find(file)
	if err != nil {
		return err
	} else if !found {
		if rec.Error == "" {
			s.strangers.add(file)
		}
		return nil
	}
	r := &s.runs[i]
	if r.seen {
		return hint.With(fmt.Errorf("the annotated image %s has two records, %s and %s", s.data.Images[i].File, min(r.source, file), max(r.source, file)),
			"give each image once; shards must not overlap")
	}
	r.seen, r.source, r.size = true, file, rec.Size()
	if err := s.data.Takes(rec.Classes != nil); err != nil && rec.Error == "" {
		return err
	}
	if s.data.Classifies() {
		r.truth = s.data.Images[i].Objects
		s.addRanking(r, rec.Classes)
		return nil
	}
	if s.data.Format == dataset.YOLO && len(rec.Detections) > 0 && min(rec.Width, rec.Height) < 1 {
		return fmt.Errorf(`the record of %s lacks "width" and "height", which YOLO's labels are fractions of`, file)
	}
	for _, d := range rec.Detections {
		s.predictions++
		if class, ok := s.classes.Predicted(d.Label); ok {
			r.found = append(r.found, objectOf(d, class))
		}
	}
	return s.matchImage(i)
}

// Skip says whether an image has no annotations, so that it need not be run, and
// counts it for a warning.
func (s *Scorer) Skip(file string) bool {
	_, found, _ := s.data.Find(file)
	if !found {
		s.strangers.add(file)
	}
	return !found
}

// Locate tells the scorer where the picture of an annotated image is, for the page.
func (s *Scorer) Locate(file string) {
	if i, found, err := s.data.Find(file); found && err == nil {
		s.runs[i].source = file
	}
}

// matchImage adds the outcomes of an image's predictions to the tallies.
func (s *Scorer) matchImage(i int) error {
	r, p := &s.runs[i], s.data.Images[i]
	if p.Size.X > 0 && r.size.X > 0 && p.Size != r.size {
		s.resized.add(fmt.Sprintf("%s is %dx%d, and annotated as %dx%d", r.source, r.size.X, r.size.Y, p.Size.X, p.Size.Y))
	}
	r.size = cmp.Or(p.Size, r.size)
	r.truth = s.data.InPixels(p, r.size)
	slices.SortStableFunc(r.truth, func(a, b dataset.Object) int { return cmp.Compare(a.Class, b.Class) })
	slices.SortStableFunc(r.found, func(a, b dataset.Object) int {
		return cmp.Or(cmp.Compare(a.Class, b.Class), cmp.Compare(b.Score, a.Score))
	})
	for k := range dataset.Parts {
		if s.data.Has[k] && slices.ContainsFunc(r.found, func(o dataset.Object) bool { return o.Has(k) }) || k == dataset.Boxes {
			if err := s.matchClasses(k, i); err != nil {
				return fmt.Errorf("%s: %w", p.File, err)
			}
		}
	}
	for j := range r.found {
		r.found[j].Shape = nil
	}
	return nil
}

func (s *Scorer) matchClasses(k dataset.Part, i int) error {
	if s.tallies[k] == nil {
		s.tallies[k] = make([]tally, len(s.data.Classes))
	}
	r := &s.runs[i]
	for rest := r.found; len(rest) > 0; {
		class := rest[0].Class
		found := ofClass(rest, class)
		rest = rest[len(found):]
		if err := s.matcher.reset(k, r.size, ofClass(r.truth, class)); err != nil {
			return err
		}
		t := &s.tallies[k][class]
		for rank := range min(len(found), limits[k]) {
			o, err := s.matcher.match(&found[rank])
			if err != nil {
				return err
			}
			o.image, o.rank = int32(i), int32(rank)
			t.outcomes = append(t.outcomes, o)
		}
	}
	return nil
}

// ofClass cuts one class out of objects that are sorted by class.
func ofClass(objects []dataset.Object, class int32) []dataset.Object {
	byClass := func(o dataset.Object, class int32) int { return cmp.Compare(o.Class, class) }
	from, _ := slices.BinarySearchFunc(objects, class, byClass)
	to, _ := slices.BinarySearchFunc(objects, class+1, byClass)
	return objects[from:to]
}

// measure finds an image's size. YOLO's labels and COCO's results both lack it,
// so between those two the picture itself must be read.
func (s *Scorer) measure(ctx context.Context, i int) error {
	r, p := &s.runs[i], s.data.Images[i]
	r.size = cmp.Or(r.size, p.Size)
	if r.size.X > 0 || s.data.Format != dataset.YOLO {
		return nil
	}
	img, err := s.decoder.ReadFile(ctx, p.File)
	if err != nil {
		return fmt.Errorf("%s: %w", p.File, err)
	}
	r.size = img.Size()
	return nil
}

// Report ends the run. It fails where the predictions cannot be meant for these
// annotations, and warns where they seem not to be.
func (s *Scorer) Report(ctx context.Context) (*Report, error) {
	slices.SortFunc(s.failures, func(a, b Failure) int { return cmp.Compare(a.Source, b.Source) })
	if err := s.belongTogether(); err != nil {
		return nil, err
	}
	report := &Report{Predictions: s.predictions, Failures: s.failures}
	for i, r := range s.scope() {
		if r.size.X == 0 || !r.seen {
			// An image that cannot be read has no size, which matters only to
			// the figures by area.
			_ = s.measure(ctx, i)
			r.truth = s.data.InPixels(s.data.Images[i], r.size)
		}
		report.Images++
		s.countObjects(r.truth)
	}
	if s.data.Classifies() {
		report.Scores = []Scores{s.accuracy()}
	} else {
		for k, tallies := range s.tallies {
			if tallies != nil {
				report.Scores = append(report.Scores, summarise(dataset.Part(k), s.classes.Classes, tallies))
			}
		}
		report.BestF1 = bestF1(s.tallies[dataset.Boxes])
	}
	for _, class := range report.Scores[0].Classes {
		report.Objects += class.Objects
	}
	report.Warnings = s.warnings(report)
	return report, ctx.Err()
}

// scope yields the images that count.
func (s *Scorer) scope() iter.Seq2[int, *run] {
	return func(yield func(int, *run) bool) {
		for i := range s.runs {
			if r := &s.runs[i]; (r.seen || !s.subset) && !yield(i, r) {
				return
			}
		}
	}
}

func (s *Scorer) countObjects(truth []dataset.Object) {
	for k, tallies := range s.tallies {
		for i := 0; tallies != nil && i < len(truth); i++ {
			for size := range sizes {
				if counts(&truth[i], dataset.Part(k), size) {
					tallies[truth[i].Class].objects[size]++
				}
			}
		}
	}
}
