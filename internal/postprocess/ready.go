package postprocess

import (
	"image"
	"math"
)

// This file reads the heads whose graphs have chosen their detections already.

func (d *Decoder) readRows(main table, input image.Point) error {
	zero := main.rows > 0
	for row := range main.rows {
		zero = zero && main.at(row, 4) == 0
		if err := d.readReady(main, row, 0, main.at(row, 5), main.at(row, 4), input); err != nil {
			return err
		}
	}
	if zero && !d.head.Suppressed {
		d.warn(ZeroScores)
	}
	return nil
}

func (d *Decoder) readBatchRows(main table, slot int, input image.Point) error {
	for row := range main.rows {
		if main.at(row, 0) != float32(slot) {
			continue
		}
		if err := d.readReady(main, row, 1, main.at(row, 5), main.at(row, 6), input); err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) readLists(boxes table, in batch, input image.Point) error {
	scores, err := in.list(d.head.Outputs.Scores)
	if err != nil {
		return err
	}
	classes, err := in.list(d.head.Outputs.Classes)
	if err != nil {
		return err
	}
	if len(scores) != boxes.rows || len(classes) != boxes.rows {
		return misread("%d boxes have %d scores and %d classes", boxes.rows, len(scores), len(classes))
	}
	rows := boxes.rows
	if d.head.Outputs.Count >= 0 {
		count, err := in.list(d.head.Outputs.Count)
		if err != nil {
			return err
		}
		if len(count) != 1 {
			return misread("found %d numbers where the count of detections belongs", len(count))
		}
		rows = min(rows, int(count[0]))
	}
	for row := range rows {
		if err := d.readReady(boxes, row, 0, classes[row], scores[row], input); err != nil {
			return err
		}
	}
	return nil
}

// readReady offers one detection whose box starts at a field of a row. Other
// tools order such fields otherwise, so what can be checked is.
func (d *Decoder) readReady(main table, row, field int, class, score float32, input image.Point) error {
	switch {
	case !finite(class):
		d.warn(NaNs)
	case class < 0: // padding
	case float64(class) != math.Trunc(float64(class)) || class > 1<<24:
		return misread("found %g where a class number belongs", class)
	case d.passes(int(class), score):
		d.add(main, candidate{d.box(main, row, field, input), score, int(class), row})
	}
	return checkScore(score)
}
