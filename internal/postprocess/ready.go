package postprocess

import "math"

// This file reads the heads whose graphs have chosen a class for each row.

// countRows returns how many rows are detections. The rest are padding.
func (d *Decoder) countRows(b *block, in batch) (int, error) {
	output := d.head.Layout.Holder(PartCount)
	if output < 0 {
		return b.rows, nil
	}
	count, err := in.list(output)
	if err != nil {
		return 0, err
	}
	if len(count) != 1 {
		return 0, misread("found %d numbers where the count of detections belongs", len(count))
	}
	return min(b.rows, int(count[0])), nil
}

func (d *Decoder) readReady(b *block, in batch) error {
	rows, err := d.countRows(b, in)
	if err != nil {
		return err
	}
	for row := range rows {
		if b.has(PartImage) && b.parts[PartImage].at(row, 0) != float32(in.slot) {
			continue
		}
		if err := d.readReadyRow(b, row); err != nil {
			return err
		}
	}
	return nil
}

// readReadyRow offers one detection. Tools put these fields in different orders,
// so whatever can be checked is checked.
func (d *Decoder) readReadyRow(b *block, row int) error {
	score := float32(d.fromLogit(float64(b.parts[PartScore].at(row, 0))))
	if b.has(PartObjectness) {
		score *= float32(d.fromLogit(float64(b.parts[PartObjectness].at(row, 0))))
	}
	class := float32(0)
	if b.has(PartClass) {
		class = b.parts[PartClass].at(row, 0)
	}
	switch {
	case !finite(class):
		d.notFinite = true
	case class < 0: // padding
	case float64(class) != math.Trunc(float64(class)) || class > 1<<24:
		return misread("found %g where a class number belongs", class)
	default:
		d.offer(b, row, int(class), score)
	}
	return d.checkScore(score)
}
