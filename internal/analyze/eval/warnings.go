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
	switch seen := slices.ContainsFunc(s.runs, func(r run) bool { return r.seen }); {
	case !seen && s.strangers.count > 0:
		return hint.With(fmt.Errorf("none of the images is annotated: found %s, and the annotations begin with %s", s.strangers.first, s.data.Images[0].File),
			"images pair by file name")
	case !seen && len(s.failures) > 0:
		return fmt.Errorf("%s: %s", s.failures[0].Source, s.failures[0].Error)
	case !seen && s.subset:
		return errors.New("there are no predictions, so the subset has no image")
	case len(s.classes.Unknown) > 0 && len(s.data.Classes) > 0 && !slices.Contains(s.classes.Used, true):
		return s.classes.Mismatch(slices.Sorted(maps.Keys(s.classes.Unknown)))
	}
	return nil
}

// warnings says why figures may be lower than the model deserves.
func (s *Scorer) warnings(report *Report) []string {
	warnings := slices.Clone(s.data.Notes)
	warn := func(when bool, format string, args ...any) {
		if when {
			warnings = append(warnings, fmt.Sprintf(format, args...))
		}
	}
	var absent examples
	for i, r := range s.runs {
		if !r.seen {
			absent.add(s.data.Images[i].File)
		}
	}
	warn(s.strangers.count > 0, "left out %s without annotations, such as %s", text.Count(s.strangers.count, "image"), s.strangers.first)
	warn(s.subset && absent.count > 0, "scored %d of the %d annotated images", report.Images, len(s.runs))
	// COCO results cannot tell an image that was not run from one with nothing in it.
	warn(!s.subset && absent.count > 0 && s.predictions > 0 && (s.fromRecords || absent.count > len(s.runs)/10),
		"no predictions for %d of the %d annotated images, such as %s: their objects count as missed, unless you give --subset",
		absent.count, len(s.runs), absent.first)
	warn(s.resized.count > 0, "the size of %s is not the annotated one: %s", text.Count(s.resized.count, "image"), s.resized.first)
	warn(s.predictions == 0, "there are no predictions")
	warn(report.Objects == 0, "there are no annotated objects")
	warn(s.classes.Ordered, "no folder is named as one of the model's classes, so they pair in the folders' order")

	unknown := 0
	for _, n := range s.classes.Unknown {
		unknown += n
	}
	var unused []string
	for i, c := range s.classes.Classes {
		if !s.classes.Used[i] && s.tallies[dataset.Boxes][i].objects[anySize] > 0 {
			unused = append(unused, c.Describe())
		}
	}
	warn(unknown > 0, "%s of classes that are not annotated: %s", text.Count(unknown, "prediction"), dataset.Some(slices.Sorted(maps.Keys(s.classes.Unknown))))
	warn((unknown > 0 || s.classes.Complete) && unused != nil, "annotated, but never predicted: %s", dataset.Some(unused))

	if s.data.Classifies() {
		warn(s.shortestRanking() < min(top, len(s.data.Classes)), "a record lists fewer than %d classes, so top-5 may be too low", top)
	} else if s.predictions > 0 && report.Objects > 0 {
		lowest := s.lowestScore()
		warn(s.predictions >= 100 && lowest >= 0.1, "no confidence is below %.2f, which lowers the mAP: published figures are at --conf %g", lowest, Confidence)
		suspicion := s.diagnose(report.Objects)
		warn(suspicion != "", "%s", suspicion)
	}
	return warnings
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
func (s *Scorer) diagnose(objects int) string {
	const enough = 10 // pairs to judge by
	counts := map[[2]int32]int{}
	placed, right := 0, 0
	for _, r := range s.scope() {
		for i := range r.truth {
			truth, best := &r.truth[i], (*dataset.Object)(nil)
			for j := 0; j < len(r.found) && !truth.Crowd; j++ {
				if found := &r.found[j]; (best == nil || found.Score > best.Score) && boxIoU(found, truth) >= thresholds[at50] {
					best = found
				}
			}
			switch {
			case best == nil:
				continue
			case best.Class == truth.Class:
				right++
			default:
				counts[[2]int32{truth.Class, best.Class}]++
			}
			placed++
		}
	}
	switch {
	case placed >= enough && right*4 < placed:
		commonest := slices.MaxFunc(slices.Collect(maps.Keys(counts)), func(a, b [2]int32) int {
			return cmp.Or(cmp.Compare(counts[a], counts[b]), slices.Compare(b[:], a[:]))
		})
		return fmt.Sprintf("the classes seem to be numbered differently: %d of %d objects that were found have another class, most often %s taken for %s",
			placed-right, placed, s.classes.Classes[commonest[0]].Describe(), s.classes.Classes[commonest[1]].Describe())
	case objects >= enough && placed*20 < objects:
		return fmt.Sprintf("only %d of %d objects have a prediction on them: check that boxes are in pixels, and in COCO's files left, top, width and height",
			placed, objects)
	}
	return ""
}
