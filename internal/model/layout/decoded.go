package layout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"ortrun/internal/model/trace"
	post "ortrun/internal/postprocess"
)

// This file reads a detector whose graph computes the boxes. Outputs with the same rows
// are laid side by side as columns, and each column is given a part by its formula:
// box.go finds the boxes and the keypoints, and scores.go finds the scores and the classes.

// column is one field of a table, in a sample of its rows.
type column struct {
	table *table
	field int
	rows  []int
	first trace.Term // in the first of the rows
	terms []trace.Term

	part  post.Part
	taken bool // it has its part, which may be to be skipped
}

// all returns the column's term in each of the sample's rows.
func (c *column) all() []trace.Term {
	if c.terms == nil {
		for _, row := range c.rows {
			c.terms = append(c.terms, c.table.at(row, c.field))
		}
	}
	return c.terms
}

func (c *column) source() trace.Source { return c.first.Source() }

func (c *column) take(part post.Part) { c.part, c.taken = part, true }

func (c *column) String() string { return fmt.Sprintf("field %d of %s", c.field, c.table.Name) }

// sheet is the columns of some tables that have the same rows.
type sheet struct {
	*Model
	*Boxes
	tables  []*table
	columns []*column

	box      [4]*column // for x and y, and then the second number of each
	boxAtoms trace.Term // has a part for each atom of the box
}

// free returns the columns that have no part yet, and pass a test.
func (s *sheet) free(test func(*column) bool) (columns []*column) {
	for _, c := range s.columns {
		if !c.taken && test(c) {
			columns = append(columns, c)
		}
	}
	return columns
}

// adjacent says whether columns follow each other in one table.
func adjacent(columns []*column) bool {
	for i, c := range columns {
		if c.table != columns[0].table || c.field != columns[0].field+i {
			return false
		}
	}
	return true
}

// Decoded reads a detector whose graph computes its boxes. It returns nil and no error
// if no output holds places in the picture.
func (m *Model) Decoded() (*Boxes, error) {
	var read []*sheet
	var failure error
	done := map[int]bool{}
	for _, t := range m.tables {
		if done[t.rows] || t.rows < 2 {
			continue
		}
		done[t.rows] = true
		s, err := m.readRows(t.rows)
		failure = cmp.Or(failure, err)
		if s != nil {
			read = append(read, s)
		}
	}
	// What the graph has chosen, or has joined from all levels, comes before its ingredients.
	for _, isWhole := range []func(*sheet) bool{
		func(s *sheet) bool { return s.Chosen },
		func(s *sheet) bool { return len(s.box[0].table.levels) != 1 },
	} {
		if at := slices.IndexFunc(read, isWhole); at >= 0 {
			return read[at].Boxes, read[at].checkOthers(read[at : at+1])
		}
	}
	if failure != nil || read == nil {
		return nil, failure
	}
	return joinLevels(read)
}

// readRows reads the tables with so many rows. Of two that are each a head with layers of
// its own, as in YOLOv9, the first is only for training.
func (m *Model) readRows(rows int) (*sheet, error) {
	tables := slices.DeleteFunc(slices.Clone(m.tables), func(t *table) bool { return t.rows != rows })
	if len(tables) == 2 && slices.Equal(tables[0].Shape, tables[1].Shape) {
		first, _ := m.readSheet(tables[:1])
		second, _ := m.readSheet(tables[1:])
		if first != nil && second != nil {
			second.Layout[tables[0].Index] = nil
			second.tables = tables
			return second, nil
		}
	}
	for _, o := range m.Outputs { // class numbers come from no layer
		if m.tableOf(o.Index) == nil && !o.Trace.Lost() && o.count() == rows {
			tables = append(tables, &table{Output: o, rows: rows, fields: 1})
		}
	}
	return m.readSheet(tables)
}

// sample returns some rows of a table that are no padding. The first is of a cell's first
// anchor, so that its channels are the layer's first.
func sample(t *table) []int {
	const wanted, tries = 20, 1024
	var rows []int
	add := func(row int) {
		if len(rows) < wanted && !slices.Contains(rows, row) && t.source(row).Layer != nil {
			rows = append(rows, row)
		}
	}
	add(t.rows - 1)
	for i := range min(t.rows, tries) {
		add(trace.Scatter(i, t.rows))
		if t.Trace.Chosen {
			add(i)
		}
	}
	slices.SortStableFunc(rows, func(a, b int) int { return t.source(a).Channel - t.source(b).Channel })
	return rows
}

func (m *Model) readSheet(tables []*table) (*sheet, error) {
	s := &sheet{Model: m, Boxes: m.newBoxes(), tables: tables}
	rows := sample(tables[0])
	if rows == nil {
		return nil, nil
	}
	for _, t := range tables {
		s.Chosen = s.Chosen || t.Trace.Chosen
		s.Suppressed = s.Suppressed || t.Trace.Suppressed
		for field := range t.fields {
			s.columns = append(s.columns, &column{table: t, field: field, rows: rows, first: t.at(rows[0], field)})
		}
	}
	if len(s.free(s.movesWithRow)) == 0 {
		return nil, nil
	}
	for _, step := range []func() error{s.findBox, s.findKeypoints, s.findMasks, s.findScores, s.checkRest} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	s.finish()
	return s, nil
}

// findMasks looks for prototypes, and for a weight for each of them.
func (s *sheet) findMasks() error {
	prototypes := s.prototypes()
	if prototypes == nil || slices.Contains(s.tables, prototypes) {
		return nil
	}
	raw := s.free(func(c *column) bool { return kindOf(c.first) == Raw })
	weights := raw[max(len(raw)-prototypes.fields, 0):]
	if len(weights) < prototypes.fields {
		return nil
	}
	for i, c := range weights {
		if !adjacent(weights[:i+1]) || c.source().Channel != weights[0].source().Channel+i {
			return errors.New("its mask weights are not in the order of their prototypes")
		}
		c.take(post.PartMask)
	}
	s.Layout[prototypes.Index] = Row(post.PartPrototypes)
	return nil
}

// usedLayers returns the layers from which the parts are computed, in any of the sample's rows.
func (s *sheet) usedLayers() map[*trace.Layer]bool {
	used := map[*trace.Layer]bool{}
	for i, c := range s.columns {
		if c.part == post.PartSkip || i > 0 && s.columns[i-1].part == c.part && s.columns[i-1].source().Layer == c.source().Layer {
			continue
		}
		for _, term := range c.all() {
			for a := range term.Atoms() {
				used[a.Layer] = true
			}
		}
	}
	return used
}

// checkRest makes sure that the parts belong to the same rows, and that no column which
// is left could change an answer.
func (s *sheet) checkRest() error {
	used := s.usedLayers()
	for i, c := range s.columns {
		if c.part != post.PartSkip && (i == 0 || s.columns[i-1].part != c.part) {
			for row, term := range c.all() {
				if !together(term.Source(), s.box[0].all()[row].Source()) {
					return fmt.Errorf("%s is in another order than the boxes", c)
				}
			}
		}
		layer := c.source().Layer
		isRepeat := used[layer] && (layer != s.box[0].source().Layer || kindOf(c.first) != Raw || s.Bins > 0)
		isFeature := kindOf(c.first) == Computed && c.table != s.box[0].table && c.table.fields > 4 && !s.movesWithRow(c)
		if !c.taken && !c.first.IsNumber() && !isRepeat && !isFeature {
			return fmt.Errorf("nothing shows what %s holds", c)
		}
	}
	return nil
}

// checkOthers refuses a head of which a part, such as the keypoints, is left undecoded in other outputs.
func (s *sheet) checkOthers(sheets []*sheet) error {
	used, grids := map[*trace.Layer]bool{}, map[[2]int]bool{}
	for _, one := range sheets {
		for layer := range one.usedLayers() {
			used[layer] = true
			if layer != nil && layer.IsMap {
				grids[[2]int{layer.Grid.X, layer.Grid.Y}] = true
			}
		}
	}
	for _, t := range s.Model.tables {
		term := t.at(0, 0)
		layer := term.Source().Layer
		isRead := s.Layout[t.Index] != nil || slices.Contains(s.tables, t)
		if isRead || layer == nil || used[layer] || len(s.Consumers(layer.Node.Outputs[0])) > 1 {
			continue
		}
		if grids[[2]int{layer.Grid.X, layer.Grid.Y}] && len(term.Parts) == 1 && term.Parts[0].Op == trace.Raw {
			return fmt.Errorf("nothing shows what %s holds", t.Name)
		}
	}
	return nil
}

// finish writes the columns' parts into the layout.
func (s *sheet) finish() {
	var read []*table
	for _, c := range s.columns {
		row := &s.Layout[c.table.Index]
		last := len(*row) - 1
		if last >= 0 && (*row)[last].Part == c.part {
			(*row)[last].Width++
		} else {
			*row = append(*row, post.Span{Part: c.part, Width: 1})
		}
		if c.part != post.PartSkip && !slices.Contains(read, c.table) {
			read = append(read, c.table)
		}
	}
	for _, t := range s.tables {
		if !slices.Contains(read, t) {
			s.Layout[t.Index] = nil
		}
	}
	if s.Unit == post.InStrides {
		s.Strides = stridesOf(s.box[0].table.levels)
	}
	s.arrange(read)
}

// joinLevels joins the heads of a graph that was cut off before it joined them itself.
func joinLevels(levels []*sheet) (*Boxes, error) {
	stride := func(s *sheet) int { return s.box[0].table.levels[0].Stride }
	slices.SortFunc(levels, func(a, b *sheet) int { return stride(a) - stride(b) })
	whole := levels[0]
	whole.Strides = []int{stride(whole)}
	for _, s := range levels[1:] {
		if s.Coding != whole.Coding || s.Unit != whole.Unit || s.Logits != whole.Logits {
			return nil, errors.New("its levels code their boxes in different ways")
		}
		whole.Strides = append(whole.Strides, stride(s))
		for output, row := range s.Layout {
			if row != nil {
				whole.Layout[output] = row
			}
		}
	}
	whole.arrange(whole.tables[:1])
	return whole.Boxes, cmp.Or(whole.Check(), whole.checkOthers(levels))
}
