package examples

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"ortrun/internal/base/text"
)

// A Check says how each example fares when it is left out. The only example of a class is not tried.
type Check struct {
	Examples, Classes int
	Tried, Right      int
	Suspects          []Suspect // the surest first
}

// A Suspect is an example that seems to be in the wrong folder.
type Suspect struct {
	Path, LooksLike string
	Confidence      float64
}

// steepness is the logit that [Unknown] gains over the best class for each unit of similarity below the floor.
const steepness = 40

func (c *Classifier) check(examples []Example, labels []int, leftOut *mat.Dense, nearest []float64) {
	const sure = 0.7
	counts := sizes(labels)
	c.Check = Check{Examples: len(examples), Classes: len(counts)}
	for i, label := range labels {
		if counts[label] < 2 {
			continue
		}
		c.Check.Tried++
		logits := c.withUnknown(leftOut.RawRowView(i), nearest[i])
		best := floats.MaxIdx(logits)
		confidence := math.Exp(logits[best] - floats.LogSumExp(logits))
		switch {
		case best == label:
			c.Check.Right++
		case confidence >= sure:
			c.Check.Suspects = append(c.Check.Suspects, Suspect{examples[i].Path, c.Names[best], confidence})
		}
	}
	slices.SortStableFunc(c.Check.Suspects, func(a, b Suspect) int { return cmp.Compare(b.Confidence, a.Confidence) })
}

// withUnknown completes the logits of the linear layer, as the graph does.
func (c *Classifier) withUnknown(linear []float64, nearest float64) []float64 {
	known := len(c.Names) - 1
	unknown := slices.Max(linear[:known]) + steepness*(c.Floor-nearest)
	if len(linear) > known {
		unknown = max(unknown, linear[known])
	}
	return append(slices.Clone(linear[:known]), unknown)
}

// Summary says, in a few lines, how far the classifier can be trusted.
func (c *Classifier) Summary() []string {
	const mostNamed = 20
	check := c.Check
	accuracy := "no class has two, so the accuracy is not known"
	if check.Tried > 0 {
		accuracy = fmt.Sprintf("%d of %d (%.0f%%) get their own class when left out", check.Right, check.Tried, 100*float64(check.Right)/float64(check.Tried))
	}
	lines := []string{fmt.Sprintf("%s of %s; %s", text.Count(check.Examples, "example"), text.Count(check.Classes, "class"), accuracy)}
	if c.Floor > -1 {
		lines[0] += fmt.Sprintf("; a similarity below %g is %s", c.Floor, Unknown)
	}
	for i, s := range check.Suspects {
		switch {
		case i == mostNamed:
			return append(lines, fmt.Sprintf("%s may be in the wrong folder", text.Count(len(check.Suspects)-i, "more example")))
		case s.LooksLike == Unknown:
			lines = append(lines, s.Path+" may be in the wrong folder: it looks like none of the classes")
		default:
			lines = append(lines, fmt.Sprintf("%s may be in the wrong folder: it looks like %s (%.2f)", s.Path, s.LooksLike, s.Confidence))
		}
	}
	return lines
}
