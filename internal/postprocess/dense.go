package postprocess

import (
	"image"
	"math"

	"ortrun/internal/result/geom"
)

// readDense finds the candidates of a table with a score for every class.
func (d *Decoder) readDense(main table, input image.Point) error {
	if d.head.Coding == GridOffsets && !fitsGrid(main.rows, input) {
		return misread("%d rows are not the grid cells of a %dx%d input", main.rows, input.X, input.Y)
	}
	floor := float32(d.opts.Lowest())
	d.markRows(main, floor)
	for row, marked := range d.rows {
		if !marked {
			continue
		}
		if err := d.readDenseRow(main, row, floor, input); err != nil {
			return err
		}
	}
	if len(d.candidates) == 0 && d.allZero(main) {
		d.warn(ZeroScores)
	}
	return nil
}

// markRows is the one pass over the whole table. It marks the few rows in which
// a score is NaN or exceeds floor, reading memory in order.
func (d *Decoder) markRows(main table, floor float32) {
	d.rows = resized(d.rows, main.rows)
	clear(d.rows)
	switch {
	case d.head.ScoresAt() == 5: // no product exceeds its objectness
		for row := range d.rows {
			d.rows[row] = !(main.at(row, 4) <= floor)
		}
	case main.fieldStep == 1:
		for row := range d.rows {
			d.rows[row] = firstAbove(main.data[row*main.rowStep+4:][:d.head.Classes], floor) < d.head.Classes
		}
	default:
		for class := range d.head.Classes {
			scores := main.data[(4+class)*main.fieldStep:][:main.rows]
			for row := firstAbove(scores, floor); row < len(scores); row += 1 + firstAbove(scores[row+1:], floor) {
				d.rows[row] = true
			}
		}
	}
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

// score returns the confidence that a row is of a class.
func (d *Decoder) score(main table, row, class int) float32 {
	switch {
	case d.head.ScoresAt() == 4:
		return main.at(row, 4+class)
	case d.head.Scoring == ObjectnessOnly && d.head.Classes == 1:
		return main.at(row, 4)
	default:
		return main.at(row, 4) * main.at(row, 5+class)
	}
}

func (d *Decoder) readDenseRow(main table, row int, floor float32, input image.Point) error {
	offer := func(class int, score float32) {
		if !d.passes(class, score) {
			return
		}
		box := d.box(main, row, 0, input)
		if d.head.Coding == GridOffsets {
			box = gridBox(main, row, input)
		}
		d.add(main, candidate{box, score, class, row})
	}
	every := d.opts.MultiLabel && d.head.Form == Dense
	best, bestScore := 0, float32(math.Inf(-1))
	for class := range d.head.Classes {
		score := d.score(main, row, class)
		if every && score > floor {
			offer(class, score)
		}
		if !finite(score) {
			d.warn(NaNs)
		} else if score > bestScore {
			best, bestScore = class, score
		}
	}
	if !every && finite(bestScore) {
		offer(best, bestScore)
	}
	return checkScore(bestScore)
}

// checkScore catches logits or coordinates where a family has confidences. The
// margin is for quantised models, which overshoot.
func checkScore(score float32) error {
	if score > 1.1 && finite(score) {
		return misread("found %g where a confidence in 0..1 belongs", score)
	}
	return nil
}

func (d *Decoder) allZero(main table) bool {
	for row := range main.rows {
		for class := range d.head.Classes {
			if d.score(main, row, class) != 0 {
				return false
			}
		}
	}
	return main.rows > 0
}

// gridStrides are the levels of a YOLOX head; only P6 models have the last.
var gridStrides = []int{8, 16, 32, 64}

// Grid returns the columns and rows of a level of a YOLO head.
func Grid(input image.Point, stride int) image.Point {
	return input.Add(image.Pt(stride-1, stride-1)).Div(stride)
}

func fitsGrid(rows int, input image.Point) bool {
	for _, stride := range gridStrides {
		grid := Grid(input, stride)
		rows -= grid.X * grid.Y
		if rows == 0 && stride >= 32 {
			return true
		}
	}
	return false
}

// gridBox decodes a row in the GridOffsets coding. Rows go by stride, then by
// y, then by x.
func gridBox(main table, row int, input image.Point) geom.Box {
	cell, stride := row, gridStrides[0]
	grid := Grid(input, stride)
	for cell >= grid.X*grid.Y {
		cell, stride = cell-grid.X*grid.Y, 2*stride
		grid = Grid(input, stride)
	}
	at, s := func(i int) float64 { return float64(main.at(row, i)) }, float64(stride)
	return geom.Centred((at(0)+float64(cell%grid.X))*s, (at(1)+float64(cell/grid.X))*s, math.Exp(at(2))*s, math.Exp(at(3))*s)
}
