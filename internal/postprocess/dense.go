package postprocess

import (
	"fmt"
	"math"

	"ortrun/internal/base/hint"
)

// This file reads the heads that have a score for every class of every row.

func (d *Decoder) readDense(b *block) error {
	floor := float32(d.opts.Lowest())
	d.markRows(b, floor)
	for row, marked := range d.rows {
		if !marked {
			continue
		}
		if err := d.readDenseRow(b, row, floor); err != nil {
			return err
		}
	}
	return nil
}

// markRows is the one pass over a whole block. It marks the few rows in which a
// score is NaN or may exceed floor, reading memory in order.
func (d *Decoder) markRows(b *block, floor float32) {
	d.rows = resized(d.rows, b.rows)
	clear(d.rows)
	classes := b.parts[PartClasses]
	switch {
	case b.has(PartObjectness): // no class's score exceeds 1, so the objectness bounds the confidence
		if d.head.Formula == GeometricMean {
			floor *= floor * 0.999
		} else if power := d.head.Powers[0]; power != 0 {
			floor = float32(math.Pow(float64(floor), 1/power) * 0.999)
		}
		least, objectness := d.rawFloor(floor), b.parts[PartObjectness]
		for row := range d.rows {
			d.rows[row] = !(objectness.at(row, 0) <= least)
		}
	case d.head.Scoring == Softmax: // no single logit tells its score
		for row := range d.rows {
			d.rows[row] = true
		}
	case classes.rowStep == 1:
		least := d.rawFloor(floor)
		for class := range classes.fields {
			scores := classes.data[class*classes.fieldStep:][:b.rows]
			for row := firstAbove(scores, least); row < len(scores); row += 1 + firstAbove(scores[row+1:], least) {
				d.rows[row] = true
			}
		}
	case classes.fieldStep == 1:
		least := d.rawFloor(floor)
		for row := range d.rows {
			d.rows[row] = firstAbove(classes.data[row*classes.rowStep:][:classes.fields], least) < classes.fields
		}
	default: // the fields come first, and the anchors take turns
		least := d.rawFloor(floor)
		for class := range classes.fields {
			for row := range d.rows {
				d.rows[row] = d.rows[row] || !(classes.at(row, class) <= least)
			}
		}
	}
}

// rawFloor returns a value of the output up to which the confidence cannot exceed floor.
func (d *Decoder) rawFloor(floor float32) float32 {
	if d.head.Scoring == Direct {
		return floor
	}
	p := float64(floor) * 0.999 // the margin is for rounding
	return float32(math.Log(p / (1 - p)))
}

// firstAbove returns the index of the first value that is NaN or exceeds floor,
// or len(values).
func firstAbove(values []float32, floor float32) int {
	i := 0
	if vector {
		i = skipBelowVector(values, floor)
	}
	for i < len(values) && values[i] <= floor {
		i++
	}
	return i
}

// confidences returns a row's confidence for each class. The next call overwrites them.
func (d *Decoder) confidences(b *block, row int) []float32 {
	classes := b.parts[PartClasses]
	d.scores = d.scores[:0]
	for class := range classes.fields {
		d.scores = append(d.scores, classes.at(row, class))
	}
	if b.has(PartBackground) {
		d.scores = append(d.scores, b.parts[PartBackground].at(row, 0))
	}
	activate(d.scores, d.head.Scoring)
	scores := d.scores[:classes.fields]
	if !b.has(PartObjectness) {
		return scores
	}

	objectness := float32(d.fromLogit(float64(b.parts[PartObjectness].at(row, 0))))
	for class, score := range scores {
		switch {
		case d.head.Formula == GeometricMean: // YuNet's objectness is an estimated IoU, which may leave 0..1
			scores[class] = float32(math.Sqrt(float64(score * min(max(objectness, 0), 1))))
		case d.head.Powers[0] != 0:
			scores[class] = float32(math.Pow(float64(objectness), d.head.Powers[0]) * math.Pow(float64(score), d.head.Powers[1]))
		case d.head.Formula == ObjectnessOnly && len(scores) == 1:
			scores[class] = objectness
		default:
			scores[class] = objectness * score
		}
	}
	return scores
}

func (d *Decoder) readDenseRow(b *block, row int, floor float32) error {
	every := d.head.Selection == EveryClass || d.head.Selection == ClassNMS || d.opts.MultiLabel && d.head.NeedsNMS()
	best, bestScore := 0, float32(math.Inf(-1))
	for class, score := range d.confidences(b, row) {
		if every && score > floor {
			d.offer(b, row, d.classNumber(class), score)
		}
		if !finite(score) {
			d.notFinite = true
		} else if score > bestScore {
			best, bestScore = class, score
		}
	}
	if !every && finite(bestScore) {
		d.offer(b, row, d.classNumber(best), bestScore)
	}
	return d.checkScore(bestScore)
}

// classNumber returns the number of the class whose score is in that place.
func (d *Decoder) classNumber(place int) int {
	if d.head.ClassNumbers != nil {
		return d.head.ClassNumbers[place]
	}
	return d.head.FirstClass + place
}

// checkScore catches logits or coordinates where a family has confidences. The
// margin is for quantised models, which overshoot.
func (d *Decoder) checkScore(score float32) error {
	switch {
	case score <= 1.1 || !finite(score):
		return nil
	case d.head.Quantised:
		return hint.With(
			fmt.Errorf("the model gave the confidence %g, because its head was quantised too: boxes and scores share one scale, which is too coarse for scores", score),
			"quantise the float model again with 'ortrun optimize --int8', which leaves the head in floats")
	}
	return misread("found %g where a confidence in 0..1 belongs", score)
}
