package eval

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"ortrun/internal/dataset"
	"ortrun/internal/model/labels"
)

// rounding is the error that a figure may have. A perfect mAP is that short of 1.
const rounding = 1e-12

// EveryClass is the name in [Limits] that stands for each class with no limit of its own.
const EveryClass = "*"

// Limits are bounds on a figure, overall and for single classes.
type Limits struct {
	Overall *float64 // nil for none
	Classes []labels.ClassShare
}

// Add reads a list such as "0.3,person=0.5", and adds its limits to l.
func (l *Limits) Add(list string) error {
	overall, byClass, err := labels.ParseShares(list)
	l.Overall = cmp.Or(overall, l.Overall)
	l.Classes = append(l.Classes, byClass...)
	return err
}

// IsSet says whether there is any limit.
func (l Limits) IsSet() bool { return l.Overall != nil || l.Classes != nil }

// FigureNames gives what messages call the first figure of each kind of [Scores].
var FigureNames = map[string]string{
	"boxes": "box mAP", "masks": "mask mAP", "keypoints": "keypoint mAP", "classes": "top-1 accuracy", "pixels": "mIoU",
}

// boundedClass is a class of the dataset, by its index, with its limit.
type boundedClass struct {
	index int
	value float64
}

// resolve looks the classes of l up. annotated are the ones that EveryClass stands for.
func (l Limits) resolve(classes []dataset.Class, annotated []int) (bounded []boundedClass, err error) {
	values := map[int]float64{}
	for _, limit := range l.Classes {
		if limit.Class == EveryClass {
			for _, index := range annotated {
				if _, set := values[index]; !set {
					values[index] = limit.Value
				}
			}
			continue
		}
		index, err := findClass(classes, annotated, limit.Class)
		if err != nil {
			return nil, err
		}
		values[index] = limit.Value
	}
	for _, index := range slices.Sorted(maps.Keys(values)) {
		bounded = append(bounded, boundedClass{index, values[index]})
	}
	return bounded, nil
}

// findClass returns the index of the class that a user means. A number is the class's
// number or, in COCO and VOC, its category id.
func findClass(classes []dataset.Class, annotated []int, name string) (int, error) {
	names := make([]string, len(classes))
	// Of two classes with one name, the one with objects is meant.
	for _, index := range annotated {
		names[index] = classes[index].Name
	}
	index := slices.Index(names, name)
	if index >= 0 {
		return index, nil
	}
	number, err := strconv.Atoi(name)
	if err == nil {
		index := slices.IndexFunc(classes, func(c dataset.Class) bool { return c.Number == number || c.Number < 0 && c.ID == number })
		if index < 0 || number < 0 {
			return 0, fmt.Errorf("the annotations have no class %d", number)
		}
		return index, nil
	}
	index, err = labels.Find(names, name)
	if err == nil {
		return index, nil
	}
	for index, class := range classes {
		names[index] = class.Name
	}
	return labels.Find(names, name)
}

// checkNames fails if limits name a class that is sure not to exist.
func (s *Scorer) checkNames(limits Limits) error {
	if !s.classes.Complete {
		return nil
	}
	every := make([]int, len(s.classes.Classes))
	for i := range every {
		every[i] = i
	}
	_, err := limits.resolve(s.classes.Classes, every)
	return err
}

func (s *Scores) classIndexes() (indexes []int) {
	for _, class := range s.Classes {
		indexes = append(indexes, class.index)
	}
	return indexes
}

// checkMinimum holds the first figure of one kind of scores against its minimums.
// flag is what the user gave them with. It is an error if the report has no such
// figure or no such class, so that a limit cannot pass unnoticed.
func (r *Report) checkMinimum(flag, kind string, limits Limits) (checks []check, err error) {
	scores := r.scores(kind)
	if scores == nil {
		return nil, fmt.Errorf("these annotations and predictions give no %s", FigureNames[kind])
	}
	hold := func(figure string, value, minimum float64) {
		c := check{name: fmt.Sprintf("%s >= %g", figure, minimum)}
		if value == Undefined {
			c.failure = undefinedFigure(figure)
		} else if value < minimum-rounding {
			c.failure = fmt.Sprintf("the %s is %.6g, below --%s %g", figure, value, flag, minimum)
		}
		checks = append(checks, c)
	}
	if limits.Overall != nil {
		hold(FigureNames[kind], scores.Figures[0].Value, *limits.Overall)
	}
	values := slices.Repeat([]float64{Undefined}, len(r.classes))
	for _, class := range scores.Classes {
		values[class.index] = class.Figures[0].Value
	}
	bounded, err := limits.resolve(r.classes, scores.classIndexes())
	for _, class := range bounded {
		hold(r.classFigure(kind, class.index), values[class.index], class.value)
	}
	return checks, err
}

// checkDrop holds the fall from the baseline against its limits, for each kind of
// scores. The interval plays no part.
func (r *Report) checkDrop(limits Limits) (checks []check, err error) {
	hold := func(figure string, change Change, most float64) {
		c := check{name: fmt.Sprintf("%s falls by at most %g", figure, most)}
		drop := -change.Difference()
		if change.Baseline == Undefined {
			c.failure = undefinedFigure(figure)
		} else if drop > most+rounding {
			c.failure = fmt.Sprintf("the %s fell by %.4g, from %.4f to %.4f, which is more than --max-drop %g",
				figure, drop, change.Baseline, change.New, most)
		}
		checks = append(checks, c)
	}
	for _, changes := range r.Baseline.Changes {
		if limits.Overall != nil {
			hold(FigureNames[changes.Kind], changes.Overall[0], *limits.Overall)
		}
		byClass := slices.Repeat([]Change{{Baseline: Undefined, New: Undefined}}, len(r.classes))
		var annotated []int
		for _, class := range changes.Classes {
			byClass[class.index] = class.Change
			annotated = append(annotated, class.index)
		}
		bounded, err := limits.resolve(r.classes, annotated)
		if err != nil {
			return nil, err
		}
		slices.SortStableFunc(bounded, func(a, b boundedClass) int { return byClass[a.index].compare(byClass[b.index]) })
		for _, class := range bounded {
			// A class that has boxes need not have masks or keypoints.
			if byClass[class.index].Baseline != Undefined || changes.Kind == r.Scores[0].Kind {
				hold(r.classFigure(changes.Kind, class.index), byClass[class.index], class.value)
			}
		}
	}
	return checks, nil
}

// classFigureName is what the first figure of a kind is called for a single class.
func classFigureName(kind string) string {
	if kind == "pixels" {
		return "IoU"
	}
	return FigureNames[kind]
}

func (r *Report) classFigure(kind string, class int) string {
	return classFigureName(kind) + " of " + r.classes[class].Name
}

func undefinedFigure(figure string) string {
	return fmt.Sprintf("there is no %s, as no object counts for it", figure)
}

func (r *Report) scores(kind string) *Scores {
	for i := range r.Scores {
		if r.Scores[i].Kind == kind {
			return &r.Scores[i]
		}
	}
	return nil
}
