package eval

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/base/replace"
	"ortrun/internal/dataset"
	"ortrun/internal/report"
	"ortrun/internal/result"
)

// operatingPoint is the thresholds at which right and wrong predictions are counted.
type operatingPoint struct {
	byClass     []float64
	description string
}

func (p operatingPoint) keeps(class int32, score float64) bool { return score >= p.byClass[class] }

var errNoThresholds = errors.New("only a detector has confidence thresholds to choose")

// SetThresholds sets the confidences at which the page and the table of images count
// predictions. The overall value serves the classes that have none of their own. By
// default they are counted at the confidence with the best F1.
func (s *Scorer) SetThresholds(thresholds Limits) error {
	if s.data.Kind != dataset.Objects {
		return errNoThresholds
	}
	bounded, err := thresholds.resolve(s.classes.Classes, s.report.Scores[0].classIndexes())
	if err != nil {
		return err
	}
	general := *cmp.Or(thresholds.Overall, new(confident))
	s.operating = operatingPoint{slices.Repeat([]float64{general}, len(s.data.Classes)), fmt.Sprintf("confidence %g", general)}
	for _, class := range bounded {
		s.operating.byClass[class.index] = class.value
		s.operating.description = "the given confidence for each class"
	}
	return nil
}

// PrecisionReport holds the thresholds at which predictions reach a precision, at IoU 0.5.
type PrecisionReport struct {
	Target  float64          `json:"target"`
	Conf    string           `json:"conf"`    // a value for infer's --conf
	Overall PrecisionPoint   `json:"overall"` // of one threshold for all classes
	Classes []ClassPrecision `json:"classes"`
}

// PrecisionPoint is the threshold with the highest recall, among those that reach a
// precision. If none does, the threshold is 1, which keeps nothing.
type PrecisionPoint struct {
	Reached    bool    `json:"reached"`
	Confidence float64 `json:"confidence"`
	Precision  float64 `json:"precision"`
	Recall     float64 `json:"recall"`
	Kept       int     `json:"predictions"`
}

// ClassPrecision is the point of one class.
type ClassPrecision struct {
	ID      int    `json:"id"`
	Name    string `json:"name"`
	Objects int    `json:"objects"`
	PrecisionPoint
}

// SeekPrecision adds to the report the thresholds that reach a precision, and counts
// predictions at those thresholds from then on.
func (s *Scorer) SeekPrecision(target float64) error {
	if s.data.Kind != dataset.Objects {
		return errNoThresholds
	}
	tallies := s.tallies[dataset.Boxes]
	var all tally
	for _, t := range tallies {
		all.outcomes = append(all.outcomes, t.outcomes...)
		all.objects[anySize] += t.objects[anySize]
	}
	all.sort()
	p := &PrecisionReport{Target: target, Overall: all.reach(target)}

	// A class with no annotations cannot be measured, so it gets the overall threshold.
	s.operating = operatingPoint{
		byClass:     slices.Repeat([]float64{p.Overall.Confidence}, len(tallies)),
		description: fmt.Sprintf("the confidence at which each class reaches a precision of %g", target),
	}
	conf := []string{decimal(p.Overall.Confidence)}
	for _, class := range s.report.Scores[0].Classes {
		point := tallies[class.index].reach(target)
		p.Classes = append(p.Classes, ClassPrecision{class.ID, class.Name, class.Objects, point})
		s.operating.byClass[class.index] = point.Confidence
		if !point.Reached {
			s.operating.byClass[class.index] = math.Inf(1)
		}
		// --conf knows the model's names, and refuses a class that the model lacks.
		if s.classes.Used[class.index] {
			conf = append(conf, cmp.Or(s.classes.ModelNames[class.index], class.Name)+"="+decimal(point.Confidence))
		}
	}
	p.Conf = strings.Join(conf, ",")
	s.report.Precision = p
	return nil
}

// reach finds the point of a sorted tally.
func (t *tally) reach(target float64) PrecisionPoint {
	bit := setting(anySize, at50)
	best := PrecisionPoint{Confidence: 1}
	var hits, kept, bestHits int
	for i, o := range t.outcomes {
		if o.ignored&bit == 0 {
			kept++
		}
		if o.hit&bit != 0 {
			hits++
		}
		next := 0.0
		if i+1 < len(t.outcomes) {
			next = t.outcomes[i+1].score
		}
		// No threshold can part predictions of equal score.
		if next < o.score && hits > bestHits && ratio(hits, kept) >= target-rounding {
			bestHits = hits
			best = PrecisionPoint{true, between(next, o.score), ratio(hits, kept), ratio(hits, t.objects[anySize]), kept}
		}
	}
	return best
}

// between returns a short decimal that is just below high, and above low. It equals
// neither, so it keeps the same predictions whether or not their scores were rounded.
func between(low, high float64) float64 {
	middle := (low + high) / 2
	for scale := 1e3; scale <= 1e5; scale *= 10 {
		short := (math.Ceil(high*scale-1e-6) - 1) / scale
		if short > low {
			return short
		}
	}
	short := math.Round(middle*1e6) / 1e6
	if low < short && short < high {
		return short
	}
	return middle
}

func decimal(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

func (p *PrecisionReport) table() [][]string {
	rows := [][]string{{fmt.Sprintf("class (precision %g)", p.Target), "objects", "threshold", "precision", "recall", "predictions"}}
	objects := 0
	add := func(name string, objects int, point PrecisionPoint) {
		cells := []string{"not reached", "-", "-", "-"}
		if point.Reached {
			cells = []string{decimal(point.Confidence), Figure{Value: point.Precision}.String(), Figure{Value: point.Recall}.String(), strconv.Itoa(point.Kept)}
		}
		rows = append(rows, append([]string{name, strconv.Itoa(objects)}, cells...))
	}
	for _, class := range p.Classes {
		add(class.Name, class.Objects, class.PrecisionPoint)
		objects += class.Objects
	}
	add("all, at one threshold", objects, p.Overall)
	return rows
}

// flag returns --conf with its value, quoted for a POSIX shell.
func (p *PrecisionReport) flag() string {
	return "--conf '" + strings.ReplaceAll(p.Conf, "'", `'\''`) + "'"
}

// imageCounts are the annotations of an image that count, and its right and wrong predictions.
type imageCounts struct{ objects, right, wrong int }

func (s *Scorer) countDetections() []imageCounts {
	all := make([]imageCounts, len(s.runs))
	for i, r := range s.scope() {
		for j := range r.truth {
			if counts(&r.truth[j], dataset.Boxes, anySize) {
				all[i].objects++
			}
		}
	}
	bit := setting(anySize, at50)
	for class, t := range s.tallies[dataset.Boxes] {
		for _, o := range t.outcomes {
			switch {
			case !s.operating.keeps(int32(class), o.score) || o.ignored&bit != 0:
			case o.hit&bit != 0:
				all[o.image].right++
			default:
				all[o.image].wrong++
			}
		}
	}
	return all
}

// IsImageTable tells a table that [Scorer.WriteImages] wrote.
var IsImageTable = replace.StartingWith(`image,\w+,true_positives,false_positives,misses\n`)

// WriteImages writes, as CSV, the true positives, false positives and misses of each image.
func (s *Scorer) WriteImages(w io.Writer) error {
	out := csv.NewWriter(w)
	_ = out.Write([]string{"image", s.report.Scores[0].unit + "s", "true_positives", "false_positives", "misses"}) // Error reports a failure
	all := s.method.count(s)
	for i := range s.scope() {
		c := all[i]
		_ = out.Write([]string{csvFile(s.data.Images[i].File), strconv.Itoa(c.objects), strconv.Itoa(c.right), strconv.Itoa(c.wrong), strconv.Itoa(c.objects - c.right)})
	}
	out.Flush()
	return out.Error()
}

func csvFile(name string) string { return report.CSVText(result.EscapeSource(name)) }
