// Package eval scores predictions against annotations. It gives COCO's figures for
// boxes, masks and keypoints, equal to those of pycocotools, a classifier's
// accuracy, and the mIoU of semantic segmentation.
//
// A [Scorer] takes records or a results file, in any order of images, and gives a
// [Report]. Each image is matched as it arrives, and only boxes are kept, so masks
// cost no memory beyond their image. After the report, the scorer can compare
// itself with a baseline, seek thresholds, and list the annotations' likely mistakes.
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
	// MaxPerClass is how many predictions count for one class in one image. It is
	// at least 100, or 0 for COCO's own limits.
	MaxPerClass int
	// MaxDet is the most objects that the model reports in an image, if known.
	MaxDet int
	// Numbered says that the user has stated how the masks number their classes, so that it is not doubted.
	Numbered bool
}

// Scorer gathers the predictions of one run. It serves one goroutine.
type Scorer struct {
	data    *dataset.Dataset
	method  method
	options Options
	classes *dataset.Pairing
	runs    []run                  // for each image of the dataset
	tallies [dataset.Parts][]tally // for each class; nil for a part that no prediction has
	matcher matcher

	fromCOCO    bool // the predictions are COCO results, which leave out an image with nothing in it
	predictions int
	failures    []Failure
	unannotated examples
	resized     examples
	limited     [dataset.Parts]examples // classes of an image with more predictions than count
	truncated   examples                // images in which the model reached MaxDet

	report    *Report // set when the run has ended
	operating operatingPoint
}

// run is what is known of one image.
type run struct {
	seen   bool
	failed bool
	source string
	path   string // of its picture, for the page
	size   image.Point

	truth  []dataset.Object // in pixels, by class
	found  []dataset.Object // by class, then by falling score
	ranked []result.Label   // a classifier's best
	pixels *pixelCounts     // of semantic segmentation
}

// NewScorer starts a run.
func NewScorer(d *dataset.Dataset, o Options) (*Scorer, error) {
	if o.Task != "" {
		if err := checkTask(d, o.Task); err != nil {
			return nil, err
		}
	}
	classes, err := dataset.NewPairing(d, o.Labels)
	if err != nil {
		return nil, err
	}
	s := &Scorer{data: d, method: methods[d.Kind], options: o, classes: classes, runs: make([]run, len(d.Images))}
	s.matcher.sigmas = d.Sigmas
	s.tallies[dataset.Boxes] = make([]tally, len(d.Classes))
	return s, nil
}

// Add takes the predictions for one image, and keeps nothing of rec's memory. An
// error record counts as an image in which nothing was found.
func (s *Scorer) Add(rec *result.Record) error {
	failed := rec.Error != ""
	if failed {
		s.failures = append(s.failures, Failure{rec.Source, rec.Error})
	} else if err := checkTask(s.data, rec.Kind()); err != nil {
		return err
	}
	file := dataset.FileOf(rec)
	i, found, err := s.data.Find(file)
	if err != nil {
		return err
	}
	if !found {
		if !failed {
			s.unannotated.add(file)
		}
		return nil
	}
	r := &s.runs[i]
	if r.seen {
		return hint.With(fmt.Errorf("the annotated image %s has two records, %s and %s",
			s.data.Images[i].File, min(r.source, file), max(r.source, file)),
			"give each image only once; shards must not overlap")
	}
	*r = run{seen: true, failed: failed, source: file, path: file, size: rec.Size()}
	return s.method.add(s, i, rec)
}

// Skip says whether an image has no annotations, so that it need not be run, and
// counts it for a warning.
func (s *Scorer) Skip(file string) bool {
	_, found, _ := s.data.Find(file)
	if !found {
		s.unannotated.add(file)
	}
	return !found
}

// Locate tells the scorer where the picture of an annotated image is, for the page.
func (s *Scorer) Locate(file string) {
	i, found, err := s.data.Find(file)
	if found && err == nil {
		s.runs[i].path = file
	}
}

// Report ends the run. It fails where the predictions cannot be meant for these
// annotations, and warns where they seem not to be.
func (s *Scorer) Report(ctx context.Context) (*Report, error) {
	slices.SortFunc(s.failures, func(a, b Failure) int { return cmp.Compare(a.Source, b.Source) })
	if err := s.belongTogether(); err != nil {
		return nil, err
	}
	report := &Report{Predictions: s.predictions, Failures: s.failures, classes: s.classes.Classes}
	for range s.scope() {
		report.Images++
	}
	if err := s.method.score(s, ctx, report); err != nil {
		return nil, err
	}
	for _, class := range report.Scores[0].Classes {
		report.Objects += class.Objects
	}
	report.Warnings = s.warnings(report)
	s.report = report
	return report, ctx.Err()
}

// inScope says whether an image counts.
func (s *Scorer) inScope(i int) bool { return s.runs[i].seen || !s.options.Subset }

// scope yields the images that count.
func (s *Scorer) scope() iter.Seq2[int, *run] {
	return func(yield func(int, *run) bool) {
		for i := range s.runs {
			if s.inScope(i) && !yield(i, &s.runs[i]) {
				return
			}
		}
	}
}
