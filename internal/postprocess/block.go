package postprocess

import (
	"image"
	"slices"

	"ortrun/internal/result/geom"
)

// block is rows that are decoded alike: one for each cell of a level's grid, all
// with the same anchor. A head without strides is one block of all its rows.
type block struct {
	parts [PartCount]table // a part that the head lacks has no fields
	rows  int

	stride float64
	grid   image.Point // columns and rows
	anchor geom.Point  // width and height, in input pixels
}

func (b *block) has(part Part) bool { return b.parts[part].fields > 0 }

// holder is one output's views of a part: one view, or one for each anchor of a row.
type holder []table

func (h holder) rows() int { return h[0].rows }

// holders has, for each part, the one output that joins all levels or an output for each level.
type holders [PartCount][]holder

// level is the rows of one stride.
type level struct {
	grid    image.Point
	perCell int // rows
	first   int // where its rows start in an output that joins the levels
}

func (l level) rows() int { return l.grid.X * l.grid.Y * l.perCell }

// Grid returns the columns and rows of a level whose cells cover the whole input.
func Grid(input image.Point, stride int) image.Point {
	return input.Add(image.Pt(stride-1, stride-1)).Div(stride)
}

// cutBlocks sets d.blocks from one image's outputs.
func (d *Decoder) cutBlocks(in batch, input image.Point) error {
	held, err := d.findParts(in)
	if err != nil {
		return err
	}
	box := d.head.Layout.BoxPart()
	levels, ok := d.fitLevels(held[box], input)
	if !ok {
		return misread("its rows are not the cells of a %dx%d input at the strides %v", input.X, input.Y, d.head.Strides)
	}
	if err := held.check(levels); err != nil {
		return err
	}

	d.blocks = d.blocks[:0]
	inRow := len(held[box][0])
	for at, l := range levels {
		for anchor := range l.perCell * inRow {
			b := block{rows: l.grid.X * l.grid.Y, grid: l.grid}
			if len(d.head.Strides) > 0 {
				b.stride = float64(d.head.Strides[at])
			}
			if d.head.Anchors != nil {
				b.anchor = geom.Point{X: d.head.Anchors[at][2*anchor], Y: d.head.Anchors[at][2*anchor+1]}
			}
			first, step := anchor/inRow, l.perCell
			if d.head.Order == ByAnchor {
				first, step = first*b.rows, 1
			}
			for part, outputs := range held {
				if len(outputs) == 1 {
					b.parts[part] = outputs[0].of(anchor).every(l.first+first, step, b.rows)
				} else if len(outputs) > 1 {
					b.parts[part] = outputs[at].of(anchor).every(first, step, b.rows)
				}
			}
			d.blocks = append(d.blocks, b)
		}
	}
	return nil
}

// of returns an anchor's view.
func (h holder) of(anchor int) table { return h[anchor%len(h)] }

// findParts sorts the outputs' fields by part. The outputs of a part are put in
// the order of the strides, in which each has fewer rows than the one before.
func (d *Decoder) findParts(in batch) (held holders, err error) {
	for output, row := range d.head.Layout {
		if !row.isTable() {
			continue
		}
		t, err := in.table(output, row.Width())
		if err != nil {
			return held, err
		}
		var views [PartCount]holder
		field := 0
		for _, span := range row {
			views[span.Part] = append(views[span.Part], t.columns(field, span.Width))
			field += span.Width
		}
		for part := PartBox; part < PartCount; part++ {
			if views[part] != nil {
				held[part] = append(held[part], views[part])
			}
		}
	}
	for _, outputs := range held {
		slices.SortStableFunc(outputs, func(a, b holder) int { return b.rows() - a.rows() })
	}
	// The export of a model with one class may give that class once, as a constant.
	if class := held[PartClass]; len(class) == 1 && class[0].rows() == 1 {
		class[0][0].rows = held[d.head.Layout.BoxPart()][0].rows()
		class[0][0].rowStep = 0
	}
	return held, nil
}

// fitLevels divides the rows of boxes among the strides. Where a stride does not
// divide the input, convolutions round the grid up and pooling rounds it down.
func (d *Decoder) fitLevels(boxes []holder, input image.Point) ([]level, bool) {
	if len(d.head.Strides) == 0 {
		return []level{{grid: image.Pt(boxes[0].rows(), 1), perCell: 1}}, true
	}
	if levels, ok := d.levelsOn(boxes, input, Grid); ok {
		return levels, true
	}
	return d.levelsOn(boxes, input, image.Point.Div)
}

func (d *Decoder) levelsOn(boxes []holder, input image.Point, grid func(image.Point, int) image.Point) ([]level, bool) {
	levels := make([]level, len(d.head.Strides))
	cells, rows := 0, 0
	for at, stride := range d.head.Strides {
		levels[at].grid = grid(input, stride)
		cells += levels[at].grid.X * levels[at].grid.Y
	}
	for _, output := range boxes {
		rows += output.rows()
	}
	next := 0
	for at := range levels {
		l := &levels[at]
		l.first = next
		l.perCell = rows / max(cells, 1)
		switch {
		case d.head.Anchors != nil:
			l.perCell = len(d.head.Anchors[at]) / 2 / len(boxes[0])
		case len(boxes) == len(levels):
			l.perCell = boxes[at].rows() / max(l.grid.X*l.grid.Y, 1)
		}
		if l.rows() == 0 || l.perCell > maxAnchors {
			return nil, false
		}
		next += l.rows()
	}
	return levels, next == rows
}

// check makes sure that every part has the rows of the levels.
func (held *holders) check(levels []level) error {
	last := levels[len(levels)-1]
	for part, outputs := range held {
		for at, output := range outputs {
			want := levels[at].rows()
			if len(outputs) == 1 {
				want = last.first + last.rows()
			}
			if output.rows() != want {
				return misread("found %d rows of %s, expected %d", output.rows(), Part(part), want)
			}
		}
	}
	return nil
}
