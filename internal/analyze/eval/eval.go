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
func Score(ctx context.Context, d *Dataset, records []*result.Record, o Options) (*Report, error) {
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
	data    *Dataset
	subset  bool
	classes *classMap
	runs    []run          // for each image of the dataset
	tallies [kinds][]tally // for each class; nil for a kind that no prediction has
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
	truth  []object       // in pixels, by class
	found  []object       // by class, then by falling score
	ranked []result.Label // a classifier's best
}

// NewScorer starts a run.
func NewScorer(d *Dataset, o Options) (*Scorer, error) {
	if o.Task != "" {
		if err := d.takes(o.Task == result.Classify); err != nil {
			return nil, err
		}
	}
	classes, err := newClassMap(d, o.Labels)
	if err != nil {
		return nil, err
	}
	s := &Scorer{data: d, subset: o.Subset, classes: classes, runs: make([]run, len(d.images))}
	s.tallies[boxes] = make([]tally, len(d.classes))
	return s, nil
}

// Add takes the predictions for one image, and keeps nothing of rec's memory. An
// error record counts as an image in which nothing was found.
func (s *Scorer) Add(rec *result.Record) error {
	s.fromRecords = true
	if rec.Error != "" {
		s.failures = append(s.failures, Failure{rec.Source, rec.Error})
	}
	file := fileOf(rec)
	i, found, err := s.data.find(file)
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
		return hint.With(fmt.Errorf("the annotated image %s has two records, %s and %s", s.data.images[i].file, min(r.source, file), max(r.source, file)),
			"give each image once; shards must not overlap")
	}
	r.seen, r.source, r.size = true, file, rec.Size()
	if err := s.data.takes(rec.Classes != nil); err != nil && rec.Error == "" {
		return err
	}
	if s.data.classifies() {
		r.truth = s.data.images[i].objects
		s.addRanking(r, rec.Classes)
		return nil
	}
	if s.data.format == formatYOLO && len(rec.Detections) > 0 && min(rec.Width, rec.Height) < 1 {
		return fmt.Errorf(`the record of %s lacks "width" and "height", which YOLO's labels are fractions of`, file)
	}
	for _, d := range rec.Detections {
		s.predictions++
		if class, ok := s.classes.predicted(d.Label); ok {
			r.found = append(r.found, objectOf(d, class))
		}
	}
	return s.matchImage(i)
}

// Skip says whether an image has no annotations, so that it need not be run, and
// counts it for a warning.
func (s *Scorer) Skip(file string) bool {
	_, found, _ := s.data.find(file)
	if !found {
		s.strangers.add(file)
	}
	return !found
}

// Locate tells the scorer where the picture of an annotated image is, for the page.
func (s *Scorer) Locate(file string) {
	if i, found, err := s.data.find(file); found && err == nil {
		s.runs[i].source = file
	}
}

// matchImage adds the outcomes of an image's predictions to the tallies.
func (s *Scorer) matchImage(i int) error {
	r, p := &s.runs[i], s.data.images[i]
	if p.size.X > 0 && r.size.X > 0 && p.size != r.size {
		s.resized.add(fmt.Sprintf("%s is %dx%d, and annotated as %dx%d", r.source, r.size.X, r.size.Y, p.size.X, p.size.Y))
	}
	r.size = cmp.Or(p.size, r.size)
	r.truth = s.data.inPixels(p, r.size)
	slices.SortStableFunc(r.truth, func(a, b object) int { return cmp.Compare(a.class, b.class) })
	slices.SortStableFunc(r.found, func(a, b object) int {
		return cmp.Or(cmp.Compare(a.class, b.class), cmp.Compare(b.score, a.score))
	})
	for k := range kinds {
		if s.data.has[k] && slices.ContainsFunc(r.found, func(o object) bool { return o.has(k) }) || k == boxes {
			if err := s.matchClasses(k, i); err != nil {
				return fmt.Errorf("%s: %w", p.file, err)
			}
		}
	}
	for j := range r.found {
		r.found[j].shape = nil
	}
	return nil
}

func (s *Scorer) matchClasses(k kind, i int) error {
	if s.tallies[k] == nil {
		s.tallies[k] = make([]tally, len(s.data.classes))
	}
	r := &s.runs[i]
	for rest := r.found; len(rest) > 0; {
		class := rest[0].class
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
func ofClass(objects []object, class int32) []object {
	byClass := func(o object, class int32) int { return cmp.Compare(o.class, class) }
	from, _ := slices.BinarySearchFunc(objects, class, byClass)
	to, _ := slices.BinarySearchFunc(objects, class+1, byClass)
	return objects[from:to]
}

// measure finds an image's size. YOLO's labels and COCO's results both lack it,
// so between those two the picture itself must be read.
func (s *Scorer) measure(ctx context.Context, i int) error {
	r, p := &s.runs[i], s.data.images[i]
	r.size = cmp.Or(r.size, p.size)
	if r.size.X > 0 || s.data.format != formatYOLO {
		return nil
	}
	img, err := s.decoder.ReadFile(ctx, p.file)
	if err != nil {
		return fmt.Errorf("%s: %w", p.file, err)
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
			r.truth = s.data.inPixels(s.data.images[i], r.size)
		}
		report.Images++
		s.countObjects(r.truth)
	}
	if s.data.classifies() {
		report.Scores = []Scores{s.accuracy()}
	} else {
		for k, tallies := range s.tallies {
			if tallies != nil {
				report.Scores = append(report.Scores, summarise(kind(k), s.classes.list, tallies))
			}
		}
		report.BestF1 = bestF1(s.tallies[boxes])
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

func (s *Scorer) countObjects(truth []object) {
	for k, tallies := range s.tallies {
		for i := 0; tallies != nil && i < len(truth); i++ {
			for size := range sizes {
				if truth[i].counts(kind(k), size) {
					tallies[truth[i].class].objects[size]++
				}
			}
		}
	}
}
