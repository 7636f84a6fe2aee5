package eval

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"ortrun/internal/dataset"
	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
)

const (
	// cocoLimit and cocoKeypointLimit are the most predictions that COCO counts for
	// one class in one image.
	cocoLimit         = 100
	cocoKeypointLimit = 20
	// confident is infer's default threshold.
	confident = 0.25
)

// limit returns how many predictions count for one class in one image.
func (s *Scorer) limit(part dataset.Part) int {
	if part == dataset.Keypoints {
		return cmp.Or(s.options.MaxPerClass, cocoKeypointLimit)
	}
	return cmp.Or(s.options.MaxPerClass, cocoLimit)
}

func (s *Scorer) addDetections(i int, rec *result.Record) error {
	if s.data.Format == dataset.YOLO && len(rec.Detections) > 0 && min(rec.Width, rec.Height) < 1 {
		return fmt.Errorf(`the record of %s lacks "width" and "height", which are needed because YOLO's labels are fractions of them`, rec.Name())
	}
	r, p := &s.runs[i], s.data.Images[i]
	most := s.options.MaxDet
	if most > 0 && len(rec.Detections) >= most && len(p.Objects) > most/2 {
		s.truncated.add(p.File)
	}
	for _, d := range rec.Detections {
		s.predictions++
		if class, ok := s.classes.Predicted(d.Label); ok {
			r.found = append(r.found, objectOf(d, class))
		}
	}
	return s.matchImage(i)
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
	for part := range dataset.Parts {
		predicted := slices.ContainsFunc(r.found, func(o dataset.Object) bool { return o.Has(part) })
		if part == dataset.Boxes || s.data.Has[part] && predicted {
			if err := s.matchClasses(part, i); err != nil {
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
		truth := ofClass(r.truth, class)
		limit := s.limit(k)
		// At a low threshold many images pass the limit with predictions that are
		// nearly all false. It matters only where objects may be lost to it.
		if len(found) > limit && (len(truth) > min(limit, cocoLimit/2) || found[limit].Score >= confident) {
			s.limited[k].add(fmt.Sprintf("%s has %d of %s", s.data.Images[i].File, len(found),
				s.classes.Classes[class].Name))
		}
		if err := s.matcher.reset(k, r.size, truth); err != nil {
			return err
		}
		t := &s.tallies[k][class]
		for rank := range min(len(found), limit) {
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

func (s *Scorer) classesOfObjects(i int) (classes []int) {
	for _, o := range s.runs[i].truth {
		if !ignored(&o, dataset.Boxes) {
			classes = append(classes, int(o.Class))
		}
	}
	return classes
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
	size, err := imageio.ReadSize(ctx, p.Path)
	if err != nil {
		return fmt.Errorf("%s: %w", p.File, err)
	}
	r.size = size
	return nil
}

// scoreObjects gives COCO's figures for each part that both sides have.
func (s *Scorer) scoreObjects(ctx context.Context, report *Report) error {
	for i, r := range s.scope() {
		if r.size.X == 0 || !r.seen {
			// An image that cannot be read has no size, which matters only to
			// the figures by area.
			_ = s.measure(ctx, i)
			r.truth = s.data.InPixels(s.data.Images[i], r.size)
		}
		s.countObjects(r.truth)
	}
	for part := range dataset.Parts {
		tallies := s.tallies[part]
		if tallies != nil {
			scores := summarise(part, s.limit(part), s.classes.Classes, tallies)
			scores.statistic = func() statistic { return s.averagePrecisions(part) }
			report.Scores = append(report.Scores, scores)
		}
	}
	report.BestF1 = bestF1(s.tallies[dataset.Boxes])
	confidence := 0.0
	if report.BestF1 != nil {
		confidence = report.BestF1.Confidence
	}
	s.operating = operatingPoint{slices.Repeat([]float64{confidence}, len(s.data.Classes)), fmt.Sprintf("confidence %.3f", confidence)}
	return nil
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
