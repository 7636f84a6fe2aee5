package layout

import (
	"fmt"
	"image"
	"math"
	"slices"
	"strings"

	"ortrun/internal/model/trace"
	post "ortrun/internal/postprocess"
)

// table is an output seen as rows of fields. The fields of a row all come from one cell
// of a feature map, or from one token.
type table struct {
	*Output
	rows, fields int
	fieldsFirst  bool
	levels       []Level // nil unless the rows are all the cells of some maps, in order
	byAnchor     bool    // all cells with one anchor come before those with the next
}

// Level is the rows that come from one feature map.
type Level struct {
	Stride  int
	Anchors int // the rows for each cell
}

// Limits on a table. Real heads have up to some thousands of fields.
const (
	maxFields  = 1 << 15
	maxLevels  = 16
	maxAnchors = 256
	maxPadding = 1 << 12 // elements, before the first that comes from a layer
)

func (t *table) at(row, field int) trace.Term {
	if t.fieldsFirst {
		return t.Trace.At(field*t.rows + row)
	}
	return t.Trace.At(row*t.fields + field)
}

// source returns where a row comes from. It has no layer if the row is padding.
func (t *table) source(row int) trace.Source {
	for field := range min(t.fields, 8) {
		if source := t.at(row, field).Source(); source.Layer != nil {
			return source
		}
	}
	return trace.Source{}
}

// together says whether nothing shows that two sources belong to different rows.
func together(a, b trace.Source) bool {
	if a.Layer == nil || b.Layer == nil || a.Layer.IsMap != b.Layer.IsMap {
		return true
	}
	if a.Layer.Grid != b.Layer.Grid {
		return !a.Layer.IsMap
	}
	return a.Cell == b.Cell
}

// asTable finds the axes of an output's fields. It returns nil if no layer feeds the output.
func (m *Model) asTable(o *Output) *table {
	count, first := o.count(), 0
	for first < min(count, maxPadding) && o.Trace.At(first).Source().Layer == nil {
		first++
	}
	source := o.Trace.At(first).Source()
	if first >= count || source.Layer == nil {
		return nil
	}
	staysInRow := func(size, step int) bool {
		start := first - first/step%size*step
		for at := range min(size, 32) {
			if !together(source, o.Trace.At(start+at*step).Source()) {
				return false
			}
		}
		return together(source, o.Trace.At(start+(size-1)*step).Source())
	}

	t, sides := &table{Output: o, fields: 1}, o.sides()
	if last := len(sides) - 1; last >= 0 && staysInRow(sides[last], 1) {
		t.fields = sides[last]
	} else {
		for _, size := range sides {
			if t.fields*size > count || !staysInRow(size, count/t.fields/size) {
				break
			}
			t.fields *= size
			t.fieldsFirst = true
		}
	}
	if t.fields > maxFields {
		return nil
	}
	t.rows = count / t.fields
	if !o.Trace.Chosen {
		t.levels = m.levelsOf(t)
	}
	return t
}

// levelsOf follows a table's rows from one feature map to the next, and sets their order.
func (m *Model) levelsOf(t *table) (levels []Level) {
	for start := 0; start < t.rows; {
		layer := t.source(start).Layer
		if layer == nil || !layer.IsMap || len(levels) == maxLevels {
			return nil
		}
		grid := layer.Grid
		cells := grid.X * grid.Y
		isCell := func(row, cell int) bool {
			s := t.source(start + row)
			onGrid := start+row < t.rows && s.Layer != nil && s.Layer.Grid == grid
			return onGrid && s.Cell == image.Pt(cell%grid.X, cell/grid.X)
		}
		anchors, anchorStep, cellStep := 1, 1, 1
		if cells > 1 && !isCell(1, 0) {
			anchorStep = cells
		}
		for anchors < maxAnchors && isCell(anchors*anchorStep, 0) {
			anchors++
		}
		if anchorStep == 1 {
			cellStep = anchors
		} else if anchors > 1 {
			t.byAnchor = true
		}
		for _, cell := range []int{0, 1 % cells, grid.X % cells, cells / 2, cells - 1} {
			if !isCell(cell*cellStep+(anchors-1)*anchorStep, cell) {
				return nil
			}
		}
		levels = append(levels, Level{m.stride(grid), anchors})
		start += cells * anchors
	}
	return levels
}

// stride returns the input's pixels along a cell of a grid. It is 0 for a grid finer than the input.
func (m *Model) stride(grid image.Point) int {
	size := m.Trace.Size
	exact := float64(size.X) / float64(grid.X)
	for _, round := range []func(float64) float64{math.Round, math.Ceil} {
		power := int(math.Exp2(round(math.Log2(exact))))
		if power > 0 && (post.Grid(size, power) == grid || size.Div(power) == grid) {
			return power
		}
	}
	return int(math.Round(exact))
}

func stridesOf(levels []Level) (strides []int) {
	for _, level := range levels {
		strides = append(strides, level.Stride)
	}
	return strides
}

// Kind is what was last done to a field.
type Kind string

// The kinds.
const (
	Raw      Kind = "raw" // a layer's channel as it is
	Sigmoid  Kind = "sigmoid"
	Softmax  Kind = "softmax"
	Computed Kind = "computed"
	Number   Kind = "number"
)

func kindOf(term trace.Term) Kind {
	switch lone := term.Lone(); {
	case term.IsNumber():
		return Number
	case lone == nil:
		return Computed
	case lone.Op == trace.Raw:
		return Raw
	case lone.Op == "Softmax":
		return Softmax
	case lone.Op == "Sigmoid":
		return Sigmoid
	}
	return Computed
}

// run is adjacent fields of one kind, from one layer.
type run struct {
	kind  Kind
	layer *trace.Layer
	width int
}

func (t *table) runs() (runs []run) {
	for field := range t.fields {
		term := t.at(0, field)
		next := run{kindOf(term), term.Source().Layer, 1}
		if last := len(runs) - 1; last >= 0 && runs[last].kind == next.kind && runs[last].layer == next.layer {
			runs[last].width++
		} else {
			runs = append(runs, next)
		}
	}
	return runs
}

// String describes the fields and the levels, as in "4 raw + 80 sigmoid at strides 8, 16, 32".
func (t *table) String() string {
	var fields, strides []string
	for i, r := range t.runs() {
		if i == 8 {
			fields = append(fields, "more")
			break
		}
		fields = append(fields, fmt.Sprint(r.width, " ", r.kind))
	}
	for _, level := range t.levels {
		stride := fmt.Sprint(level.Stride)
		if level.Anchors > 1 {
			stride += fmt.Sprintf(" (%d anchors)", level.Anchors)
		}
		strides = append(strides, stride)
	}
	at := []string{"", " at stride ", " at strides "}[min(len(strides), 2)]
	return strings.Join(fields, " + ") + at + strings.Join(strides, ", ")
}

// Fields describes the first few outputs that could be traced, or returns "".
func (m *Model) Fields() string {
	var seen []string
	for _, t := range m.tables[:min(len(m.tables), 4)] {
		seen = append(seen, t.String())
	}
	if len(m.tables) > len(seen) {
		seen = append(seen, "and more")
	}
	return strings.Join(seen, "; ")
}

// Kinds returns the kind of each field of an output's rows, or nil.
func (m *Model) Kinds(output int) (kinds []Kind) {
	if t := m.tableOf(output); t != nil {
		for field := range t.fields {
			kinds = append(kinds, kindOf(t.at(0, field)))
		}
	}
	return kinds
}

// FieldsFirst says whether an output's fields come before its rows.
func (m *Model) FieldsFirst(output int) bool {
	t := m.tableOf(output)
	return t != nil && t.fieldsFirst
}

// ByAnchor says whether an output has all cells with one anchor before those with the next.
func (m *Model) ByAnchor(output int) bool {
	t := m.tableOf(output)
	return t != nil && t.byAnchor
}

func (m *Model) tableOf(output int) *table {
	if at := slices.IndexFunc(m.tables, func(t *table) bool { return t.Index == output }); at >= 0 {
		return m.tables[at]
	}
	return nil
}

// arrange records how the tables of a head lie in memory.
func (b *Boxes) arrange(tables []*table) {
	var first, last, firstFitsBoth bool
	for _, t := range tables {
		b.Unbatched = b.Unbatched || !t.Batched
		if t.byAnchor && b.Strides != nil {
			b.Order = post.ByAnchor
		}
		first = first || t.fieldsFirst
		last = last || !t.fieldsFirst && t.fields > 1
		firstFitsBoth = firstFitsBoth || t.fieldsFirst && t.Shape[len(t.Shape)-1] == t.fields
	}
	b.FieldsFirst = first && !last || firstFitsBoth
}

// prototypes returns the map from which a segmenter mixes its masks, or nil. It ends in
// an activation, where a head's own maps end in a layer or a sigmoid.
func (m *Model) prototypes() *table {
	for _, t := range m.tables {
		if len(t.own()) == 3 && t.fields > 1 && len(t.levels) == 1 && t.levels[0].Anchors == 1 {
			if last := t.at(t.rows-1, 0); kindOf(last) == Computed && last.Lone() != nil {
				return t
			}
		}
	}
	return nil
}
