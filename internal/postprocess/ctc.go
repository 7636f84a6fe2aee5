package postprocess

import (
	"math"
	"strings"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
	"ortrun/internal/result/textorder"
)

// readText decodes CTC greedily: it takes the best class of each step, joins
// repeats, and drops the blanks. The Decoder's labels are the alphabet, by class.
func (d *Decoder) readText(rec *result.Record, in batch, _ geom.Transform) error {
	steps, err := in.vectors()
	if err != nil {
		return err
	}
	if steps.length != len(d.labels) {
		return misread("found %d scores at each step, and the alphabet has %d classes", steps.length, len(d.labels))
	}
	var text strings.Builder
	var total float64
	var characters int
	previous := d.head.Blank
	for step := range steps.count {
		class, score := steps.best(step)
		if !finite(score) {
			return ErrNotFinite
		}
		if class != previous && class != d.head.Blank {
			text.WriteString(d.labels[class])
			total += d.probability(steps, step, score)
			characters++
		}
		previous = class
	}
	rec.Text = &result.Reading{Text: textorder.Logical(text.String()), Confidence: total / float64(max(characters, 1))}
	return nil
}

// probability returns that of a step's best class, whose score is given.
func (d *Decoder) probability(steps vectors, step int, highest float32) float64 {
	if d.head.Scoring == Direct {
		return float64(highest)
	}
	total := 0.0
	for class := range steps.length {
		if score := steps.at(step, class); finite(score) {
			total += math.Exp(float64(score - highest))
		}
	}
	return 1 / total
}

// best returns the first of a vector's highest values, and its place. As in NumPy,
// NaN counts as the highest.
func (v vectors) best(vector int) (place int, highest float32) {
	values := v.data[vector*v.vectorStep:]
	highest = values[0]
	for i := range v.length {
		value := values[i*v.valueStep]
		if value <= highest {
			continue
		}
		place, highest = i, value
		if math.IsNaN(float64(value)) {
			break
		}
	}
	return place, highest
}
