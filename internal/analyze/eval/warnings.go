package eval

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
	"ortrun/internal/dataset"
)

// examples counts cases of something, and keeps the one that sorts first, so
// that the order of the input does not show.
type examples struct {
	count int
	first string
}

func (e *examples) add(example string) {
	e.count++
	if e.count == 1 || example < e.first {
		e.first = example
	}
}

// belongTogether fails where predictions and annotations share no image or no class.
func (s *Scorer) belongTogether() error {
	seen := slices.ContainsFunc(s.runs, func(r run) bool { return r.seen })
	switch {
	case !seen && s.unannotated.count > 0:
		return hint.With(fmt.Errorf("none of the images is annotated: found %s, and the annotations begin with %s",
			s.unannotated.first, s.data.Images[0].File),
			"images are paired by their file names")
	case !seen && len(s.failures) > 0:
		return fmt.Errorf("%s: %s", s.failures[0].Source, s.failures[0].Error)
	case !seen && s.options.Subset:
		return errors.New("there are no predictions, so the subset has no image")
	case len(s.classes.Unknown) > 0 && len(s.data.Classes) > 0 && !slices.Contains(s.classes.Used, true):
		return s.classes.Mismatch(slices.Sorted(maps.Keys(s.classes.Unknown)))
	}
	return nil
}

// warningList gathers the warnings whose condition holds.
type warningList []string

func (w *warningList) addIf(condition bool, format string, args ...any) {
	if condition {
		*w = append(*w, fmt.Sprintf(format, args...))
	}
}

// warnings says why figures may be lower than the model deserves.
func (s *Scorer) warnings(report *Report) []string {
	w := warningList(slices.Clone(s.data.Notes))
	var absent examples
	for i, r := range s.runs {
		if !r.seen {
			absent.add(s.data.Images[i].File)
		}
	}
	subset := s.options.Subset
	w.addIf(s.unannotated.count > 0, "left out %s without annotations, such as %s",
		text.Count(s.unannotated.count, "image"), s.unannotated.first)
	w.addIf(subset && absent.count > 0, "scored %d of the %d annotated images", report.Images, len(s.runs))
	// COCO results cannot tell an image that was not run from one with nothing in it.
	w.addIf(!subset && absent.count > 0 && s.predictions > 0 && (!s.fromCOCO || absent.count > len(s.runs)/10),
		"there are no predictions for %d of the %d annotated images, such as %s: their objects count as missed, unless you give --subset",
		absent.count, len(s.runs), absent.first)
	w.addIf(s.resized.count > 0, "the size of %s is not the annotated one: %s",
		text.Count(s.resized.count, "image"), s.resized.first)
	w.addIf(s.predictions == 0, "there are no predictions")
	w.addIf(report.Objects == 0, "there are no annotated objects")
	w.addIf(s.classes.Ordered, "no annotated class has the name of one of the model's, so the classes were paired in their order")

	unknown := 0
	for _, n := range s.classes.Unknown {
		unknown += n
	}
	var unused []string
	for _, c := range report.Scores[0].Classes {
		if !s.classes.Used[c.index] {
			unused = append(unused, s.classes.Classes[c.index].Describe())
		}
	}
	w.addIf(unknown > 0, "%s of classes that are not annotated: %s",
		text.Count(unknown, "prediction"), dataset.Some(slices.Sorted(maps.Keys(s.classes.Unknown))))
	w.addIf((unknown > 0 || s.classes.Complete) && unused != nil, "these classes are annotated, but never predicted: %s",
		dataset.Some(unused))
	if s.method.warn != nil {
		s.method.warn(s, report, &w)
	}
	return w
}

func (s *Scorer) warnOfObjects(report *Report, w *warningList) {
	for part := range dataset.Parts {
		// Masks have the limit of the boxes, so they would only repeat the warning.
		limited := s.limited[part]
		w.addIf(limited.count > 0 && (part == dataset.Boxes || s.limit(part) != s.limit(dataset.Boxes)),
			"for %s, only the best %d predictions of a class count in each image, as in pycocotools, and %s; this lowers the mAP, so raise the limit with --max-per-class",
			kindNames[part], s.limit(part), limited.first)
	}
	w.addIf(s.truncated.count > 0, "the model reached --max-det %d in %s with many objects, such as %s; raise it to find them all",
		s.options.MaxDet, text.Count(s.truncated.count, "image"), s.truncated.first)
	w.addIf(s.fromCOCO && s.data.Format == dataset.VOC,
		"Pascal VOC has no category ids, so its classes were numbered from 1 in the order of their names; JSON Lines are paired by name instead")
	if s.predictions == 0 || report.Objects == 0 {
		return
	}
	lowest := s.lowestScore()
	w.addIf(s.predictions >= 100 && lowest >= 0.1,
		"no confidence is below %.2f, which lowers the mAP: published figures are measured at --conf %g", lowest, Confidence)
	suspicion := s.diagnose()
	w.addIf(suspicion != "", "%s", suspicion)
}

func (s *Scorer) lowestScore() float64 {
	lowest := 1.0
	for _, r := range s.scope() {
		for _, o := range r.found {
			lowest = min(lowest, o.Score)
		}
	}
	return lowest
}

// diagnose looks at the most confident prediction on each object, whatever its
// class, for the marks of wrong numbering or wrong coordinates.
func (s *Scorer) diagnose() string {
	const enough = 10 // pairs to judge by
	const mostSampled = 200
	confusions := map[[2]int32]int{}
	var objects, placed, right int
	for _, r := range s.scope() {
		// A sample is enough, and keeps the time linear in an image with thousands of objects.
		for i := range min(len(r.truth), mostSampled) {
			if counts(&r.truth[i], dataset.Boxes, anySize) {
				objects++
			}
			truth, best := &r.truth[i], (*dataset.Object)(nil)
			for j := 0; j < len(r.found) && !truth.Crowd; j++ {
				found := &r.found[j]
				if (best == nil || found.Score > best.Score) && boxIoU(found, truth) >= thresholds[at50] {
					best = found
				}
			}
			switch {
			case best == nil:
				continue
			case best.Class == truth.Class:
				right++
			default:
				confusions[[2]int32{truth.Class, best.Class}]++
			}
			placed++
		}
	}
	switch {
	case placed >= enough && right*4 < placed:
		commonest := slices.MaxFunc(slices.Collect(maps.Keys(confusions)), func(a, b [2]int32) int {
			return cmp.Or(cmp.Compare(confusions[a], confusions[b]), slices.Compare(b[:], a[:]))
		})
		return fmt.Sprintf("the classes seem to be numbered differently: %d of %d objects that were found have another class, most often %s taken for %s",
			placed-right, placed, s.classes.Classes[commonest[0]].Describe(), s.classes.Classes[commonest[1]].Describe())
	case objects >= enough && placed*20 < objects:
		return fmt.Sprintf("only %d of %d objects have a prediction on them: check that boxes are in pixels, and in COCO's files left, top, width and height",
			placed, objects)
	}
	return ""
}
