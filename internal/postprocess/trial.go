package postprocess

import (
	"fmt"
	"image"
	"sync/atomic"

	"ortrun/internal/base/hint"
	"ortrun/internal/result/geom"
)

// A Trial holds a reading that nobody has confirmed against its first answers.
// Until one image has given a sensible answer, senseless ones are an error. After
// that they get only a warning, so one odd picture does not stop a long job.
// All the Decoders of a model share its Trial.
type Trial struct{ passed atomic.Bool }

// The signs of a wrong reading.
const (
	UnitBoxes  Warning = "every box lies within 2 pixels of the corner, so the model's boxes seem to be in 0..1 or not yet decoded"
	TinyBoxes  Warning = "nearly all boxes are one pixel wide or lie outside the picture, so the model's boxes seem to be coded in another way"
	PiledBoxes Warning = "hundreds of boxes pile up with high scores, so the model's scores seem to be read wrongly"
)

const (
	evidence = 0.25 // weaker boxes may be anything, even in a sound model
	thinSide = 1.5  // input pixels
	high     = 0.9  // a score
	pile     = 200  // boxes
)

// countHigh returns how many candidates have a high score, if most rows do. No
// detector sees an object at most of its anchors, but its background does.
func (d *Decoder) countHigh() int {
	count, rows := 0, 0
	for _, c := range d.candidates {
		if c.score > high {
			count++
		}
	}
	for i := range d.blocks {
		rows += d.blocks[i].rows
	}
	if !d.head.NeedsNMS() || 2*count < rows {
		return 0
	}
	return count
}

// judge looks for signs of a wrong reading in the boxes that will be reported.
// highRows is what countHigh gave before suppression.
func (d *Decoder) judge(kept []candidate, highRows int) error {
	sign, sensible := signOf(kept, d.input)
	if highRows >= pile {
		sign = PiledBoxes
	}
	return hint.With(d.try(sign, sensible),
		"'ortrun inspect' shows how the model was read. If that is right, confirm it with --family; if not, describe the head in a MODEL.ortrun.json, which 'ortrun inspect --write' starts")
}

// judgeRange is [Decoder.judge] for values that must lie in a range. sign says what it means if they do not.
func (d *Decoder) judgeRange(fits bool, sign Warning) error {
	if fits {
		sign = ""
	}
	return d.try(sign, fits)
}

// try puts one answer to the trial. sign is "" if it shows none.
func (d *Decoder) try(sign Warning, sensible bool) error {
	trial := d.head.Trial
	switch {
	case sign != "" && trial != nil && !trial.passed.Load():
		return fmt.Errorf("the first answers make no sense: %s", sign)
	case sign != "":
		d.warn(sign)
	case sensible && trial != nil:
		trial.passed.Store(true)
	}
	return nil
}

// signOf returns the sign that boxes show, or else whether any of them makes sense.
func signOf(kept []candidate, input image.Point) (sign Warning, sensible bool) {
	whole := geom.Box{X2: float64(input.X), Y2: float64(input.Y)}
	var inCorner, confident, senseless, highs int
	highArea := 0.0
	for _, c := range kept {
		if max(c.box.X2, c.box.Y2) <= 2 {
			inCorner++
		}
		if c.score <= evidence {
			continue
		}
		confident++
		if min(c.box.Width(), c.box.Height()) <= thinSide || c.box.Overlap(whole) <= 0 {
			senseless++
		}
		if c.score > high {
			highs++
			highArea += c.box.Overlap(whole)
		}
	}
	switch {
	case len(kept) > 0 && inCorner == len(kept):
		return UnitBoxes, false
	case confident > 0 && 10*senseless >= 9*confident:
		return TinyBoxes, false
	case highs >= pile && highArea > 10*whole.Area(): // a real crowd covers the picture a few times at most
		return PiledBoxes, false
	}
	return "", confident > 0
}
