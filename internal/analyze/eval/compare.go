package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"ortrun/internal/base/text"
	"ortrun/internal/dataset"
)

// Comparison holds a run against a baseline, on the images that both have.
type Comparison struct {
	Images  int
	Changes []Changes // for each kind of Scores that both have

	baseline *Scorer
	images   []int // those that were compared, in rising order
}

// Changes are the differences in one kind of [Scores].
type Changes struct {
	Kind    string
	Overall []Change
	Classes []ClassChange // in the first figure; see [Change.compare] for the order

	unit string
}

// Change is one figure of both runs. Both are Undefined where no object counts for it.
type Change struct {
	Key, Title    string
	Baseline, New float64
	Interval      *Interval // of the difference; nil if it is not defined
	Images        int       // how many images the figure rests on
}

// ClassChange is the change in one class.
type ClassChange struct {
	ID      int
	Name    string
	Objects int
	Change

	index int // among the dataset's classes
}

// Difference is positive where the new run is better.
func (c Change) Difference() float64 { return c.New - c.Baseline }

// fewestImages is the number of images from which a change is judged. Drawing from
// fewer hardly varies the sample, so the interval is far too narrow.
const fewestImages = 10

// A Direction is what the interval says of a change.
type Direction int

// The directions, in the order in which reports list them. The first two are the sure ones.
const (
	Worse Direction = iota
	Better
	Unclear // the interval includes 0
	TooFewImages
)

func (d Direction) String() string { return [...]string{"worse", "better", "", "too few images"}[d] }

// Direction judges the change.
func (c Change) Direction() Direction {
	switch {
	case c.Images < fewestImages:
		return TooFewImages
	case c.Interval != nil && c.Interval.High < -rounding:
		return Worse
	case c.Interval != nil && c.Interval.Low > rounding:
		return Better
	}
	return Unclear
}

// compare puts the sure changes first, and among changes of one direction the greatest
// fall. A class with one or two objects often falls by 1, which says nothing.
func (c Change) compare(other Change) int {
	return cmp.Or(cmp.Compare(c.Direction(), other.Direction()), cmp.Compare(c.Difference(), other.Difference()))
}

// Compare adds a comparison with a baseline to the scorer's report. Both runs have
// ended, and were scored against the same dataset.
//
// An image that the baseline lacks or failed on is left out of both. Counting it as
// missed would lower the baseline, and so let a worse model pass.
func (s *Scorer) Compare(ctx context.Context, baseline *Scorer) error {
	c := &Comparison{baseline: baseline}
	weights := make([]int32, len(s.runs))
	var lacking examples
	for i := range s.scope() {
		r := &baseline.runs[i]
		if r.failed || !baseline.inScope(i) || !r.seen && !baseline.fromCOCO && s.runs[i].seen {
			lacking.add(s.data.Images[i].File)
			continue
		}
		weights[i] = 1
		c.images = append(c.images, i)
	}
	c.Images = len(c.images)
	if !slices.ContainsFunc(c.images, func(i int) bool { return baseline.runs[i].seen }) {
		return errors.New("the baseline has no predictions for any of the images that were scored")
	}

	w := warningList(s.report.Warnings)
	for _, warning := range baseline.report.Warnings {
		w.addIf(!slices.Contains(s.report.Warnings, warning), "%s", AboutBaseline(warning))
	}
	w.addIf(lacking.count > 0, "the comparison leaves out %s for which the baseline has no result, such as %s",
		text.Count(lacking.count, "image"), lacking.first)
	const few = 30
	w.addIf(c.Images < few, "the intervals are unreliable with only %s", text.Count(c.Images, "image"))
	if s.data.Kind == dataset.Objects {
		warnOfCutOff(&w, baseline, s, "the baseline", "the new run")
		warnOfCutOff(&w, s, baseline, "the new run", "the baseline")
	}
	for _, before := range baseline.report.Scores {
		after := s.report.scores(before.Kind)
		w.addIf(after == nil, "only the baseline has %s, so they were not compared", before.Kind)
		if after == nil {
			continue
		}
		changes, err := c.measure(ctx, &before, after, weights)
		if err != nil {
			return err
		}
		c.Changes = append(c.Changes, changes)
	}
	s.report.Warnings = w
	s.report.Baseline = c
	for _, failure := range baseline.report.Failures {
		if !slices.Contains(s.report.Failures, failure) {
			s.report.Failures = append(s.report.Failures, Failure{failure.Source, "in the baseline: " + failure.Error})
		}
	}
	return nil
}

// warnOfCutOff warns if a run was made with a much higher --conf than the other. It
// then lacks the end of each precision-recall curve, and seems worse than it is.
func warnOfCutOff(w *warningList, cut, other *Scorer, cutName, otherName string) {
	const enough = 20 // predictions, for the lowest of them to show the threshold
	high, low := cut.lowestScore(), other.lowestScore()
	w.addIf(cut.predictions >= enough && high >= 0.05 && high > 5*low,
		"%s has no confidence below %.2f, and %s goes down to %.3f, which favours %[3]s; make both with the same --conf", cutName, high, otherName, low)
}

func (c *Comparison) measure(ctx context.Context, before, after *Scores, weights []int32) (Changes, error) {
	baseline, current := before.statistic(), after.statistic()
	intervals, err := bootstrap(ctx, baseline, current, c.images, len(weights))
	if err != nil {
		return Changes{}, err
	}
	was, is := baseline(weights), current(weights)
	changes := Changes{Kind: after.Kind, unit: after.unit}
	for i, f := range after.Figures[:len(is.overall)] {
		changes.Overall = append(changes.Overall,
			Change{f.Key, f.Title, was.overall[i], is.overall[i], intervals[i], c.Images})
	}
	imagesWith := c.imagesByClass()
	for _, class := range after.Classes {
		f, i := class.Figures[0], class.index
		if is.byClass[i] != Undefined {
			change := Change{f.Key, f.Title, was.byClass[i], is.byClass[i], intervals[len(is.overall)+i], imagesWith[i]}
			changes.Classes = append(changes.Classes, ClassChange{class.ID, class.Name, class.Objects, change, i})
		}
	}
	slices.SortStableFunc(changes.Classes, func(a, b ClassChange) int { return a.compare(b.Change) })
	return changes, nil
}

// imagesByClass counts the compared images in which each class is annotated.
func (c *Comparison) imagesByClass() []int {
	s := c.baseline
	images := make([]int, len(s.data.Classes))
	for _, i := range c.images {
		for _, class := range slices.Compact(s.method.annotated(s, i)) {
			images[class]++
		}
	}
	return images
}

func (c Change) members() members {
	m := members{{"baseline", c.Baseline}, {"new", c.New}, {"difference", c.Difference()}}
	if c.Interval == nil {
		return append(m, member{"interval", nil})
	}
	return append(m, member{"interval", [2]float64{c.Interval.Low, c.Interval.High}})
}

func (c *Changes) members() (m members) {
	for _, change := range c.Overall {
		m = append(m, member{change.Key, change.members()})
	}
	var classes []members
	for _, class := range c.Classes {
		classes = append(classes, append(members{{"id", class.ID}, {"name", class.Name}, {c.unit + "s", class.Objects}, {"images", class.Images}}, class.members()...))
	}
	return append(m, member{"classes", classes})
}

// members puts the first of the Changes at the top level, as the report does.
func (c *Comparison) members() members {
	m := append(members{{"images", c.Images}, {"draws", draws}}, c.Changes[0].members()...)
	for _, changes := range c.Changes[1:] {
		m = append(m, member{changes.Kind, changes.members()})
	}
	if reading := c.baseline.report.ReadAs; reading != nil {
		m = append(m, member{"read_as", reading})
	}
	return m
}

var changeTitles = []string{"baseline", "new", "difference", "95 % interval", ""}

// cells returns the columns that changeTitles names.
func (c Change) cells() []string {
	if c.Interval == nil {
		return []string{"-", "-", "-", "-", ""}
	}
	return []string{
		Figure{Value: c.Baseline}.String(), Figure{Value: c.New}.String(), signed(c.Difference()),
		signed(c.Interval.Low) + " to " + signed(c.Interval.High), c.Direction().String(),
	}
}

// signed gives three decimals and a sign, which is + for what rounds to 0.
func signed(value float64) string { return fmt.Sprintf("%+.3f", math.Round(value*1000)/1000+0) }

// overallTable has a row for each figure of each kind.
func (c *Comparison) overallTable() [][]string {
	rows := [][]string{append([]string{"overall"}, changeTitles...)}
	for _, changes := range c.Changes {
		for _, change := range changes.Overall {
			title := change.Title
			if len(c.Changes) > 1 {
				title = changes.Kind + " " + title
			}
			rows = append(rows, append([]string{title}, change.cells()...))
		}
	}
	return rows
}

// sure returns the changes with only the classes that are worse or better.
func (c *Changes) sure() *Changes {
	sure := *c
	sure.Classes = slices.DeleteFunc(slices.Clone(c.Classes), func(c ClassChange) bool { return c.Direction() > Better })
	return &sure
}

// classTable has a row for each class.
func (c *Changes) classTable() (rows [][]string) {
	for i, class := range c.Classes {
		if i == 0 {
			rows = append(rows, append([]string{"class (" + classFigureName(c.Kind) + ")", c.unit + "s"}, changeTitles...))
		}
		rows = append(rows, append([]string{class.Name, strconv.Itoa(class.Objects)}, class.cells()...))
	}
	return rows
}

func (c *Comparison) method() string {
	return fmt.Sprintf("compared with the baseline on %s; the intervals come from %d paired bootstrap draws",
		text.Count(c.Images, "image"), draws)
}
