package postprocess

import (
	"image"
	"math"
	"slices"
)

// readLogits finds the candidates of a DETR. Under a sigmoid each class of a
// query stands alone; under a softmax a query has its best class but the background.
func (d *Decoder) readLogits(boxes table, in batch, input image.Point) error {
	fields := d.head.Classes
	if d.head.Scoring == Softmax {
		fields++
	}
	logits, err := in.table(d.head.Outputs.Scores, fields)
	if err != nil {
		return err
	}
	if logits.rows != boxes.rows {
		return misread("%d boxes have %d rows of logits", boxes.rows, logits.rows)
	}
	scores := make([]float32, fields)
	for row := range logits.rows {
		for class := range scores {
			scores[class] = logits.at(row, class)
		}
		activate(scores, d.head.Scoring)
		from, to := 0, d.head.Classes
		if d.head.Scoring == Softmax {
			from = max(slices.Index(scores, slices.Max(scores[:to])), 0) // NaN equals nothing
			to = from + 1
		}
		for class := from; class < to; class++ {
			if d.passes(class, scores[class]) {
				d.add(boxes, candidate{d.box(boxes, row, 0, input), scores[class], class, row})
			}
		}
	}
	return nil
}

// activate turns logits into confidences, in place.
func activate(values []float32, scoring Scoring) {
	switch scoring {
	case Sigmoid:
		for i, v := range values {
			values[i] = float32(1 / (1 + math.Exp(-float64(v))))
		}
	case Softmax:
		highest, total := slices.Max(values), 0.0
		for i, v := range values {
			values[i] = float32(math.Exp(float64(v - highest)))
			total += float64(values[i])
		}
		for i := range values {
			values[i] /= float32(total)
		}
	}
}
