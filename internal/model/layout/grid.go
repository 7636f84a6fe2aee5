package layout

import (
	"maps"
	"slices"

	post "ortrun/internal/postprocess"
)

// Grid is the outputs of a detector whose graph ends before the boxes are decoded. The
// graph shows its strides, its anchors and the runs of fields, but not how a box is coded.
type Grid struct {
	Levels []Level

	model      *Model
	groups     [][]*table // the outputs of each level, finest first, or one group if the levels are joined
	prototypes *table
}

// Undecoded returns the outputs as such a grid, or nil.
func (m *Model) Undecoded() *Grid {
	g := &Grid{model: m, prototypes: m.prototypes()}
	byStride := map[int][]*table{}
	for _, t := range m.tables {
		if t != g.prototypes && t.levels != nil && t.rows > 1 {
			byStride[t.levels[0].Stride] = append(byStride[t.levels[0].Stride], t)
		}
	}
	for _, stride := range slices.Sorted(maps.Keys(byStride)) {
		group := byStride[stride]
		levels := group[0].levels
		differs := func(t *table) bool { return !slices.Equal(t.levels, levels) }
		if slices.ContainsFunc(group, differs) || len(levels) > 1 && len(byStride) > 1 {
			return nil
		}
		g.groups = append(g.groups, group)
		g.Levels = append(g.Levels, levels...)
	}
	const finest = 4 // stride of any detector
	if g.Levels == nil || slices.Min(stridesOf(g.Levels)) < finest {
		return nil
	}
	widths := g.Widths()
	scores := widths[Sigmoid] + widths[Softmax]
	others := widths[Raw] + widths[Computed]
	if scores+others < 5 || len(g.Levels) == 1 && (scores == 0 || others < 4) {
		return nil
	}
	return g
}

// Widths counts the fields of each kind at the first level.
func (g *Grid) Widths() map[Kind]int {
	widths := map[Kind]int{}
	for _, t := range g.groups[0] {
		for _, r := range t.runs() {
			widths[r.kind] += r.width
		}
	}
	return widths
}

// Outputs returns how many outputs hold the grid.
func (g *Grid) Outputs() int { return len(g.groups) * len(g.groups[0]) }

// CoarsestFirst says whether the model gives its coarsest level before its finest.
func (g *Grid) CoarsestFirst() bool {
	last := len(g.Levels) - 1
	return g.groups[0][0].Index > g.groups[len(g.groups)-1][0].Index || g.Levels[0].Stride > g.Levels[last].Stride
}

// Slot is a run of fields that hold a part.
type Slot struct {
	Lead     post.Part // if not PartSkip, another part that the run starts with
	Part     post.Part
	Kinds    []Kind
	Widths   []int // nil for any
	Optional bool
}

// boxes returns a reading with an empty layout, but for the prototypes.
func (g *Grid) boxes() *Boxes {
	b := g.model.newBoxes()
	b.Strides = stridesOf(g.Levels)
	b.arrange(g.groups[0])
	if g.prototypes != nil {
		b.Layout[g.prototypes.Index] = Row(post.PartPrototypes)
	}
	return b
}

// Fill gives each run of each level one of the slots, or returns nil. A cell has so many
// anchors, which a map that was never reshaped has one after the other in its channels.
func (g *Grid) Fill(slots []Slot, anchors int) *Boxes {
	b, inRow := g.boxes(), 1
	if g.Levels[0].Anchors == 1 {
		inRow = max(anchors, 1)
	}
	for _, group := range g.groups {
		filled := make([]bool, len(slots))
		for _, t := range group {
			for _, r := range t.runs() {
				at := slotFor(slots, filled, r, inRow)
				if at < 0 {
					return nil
				}
				filled[at] = true
				slot := slots[at]
				if slot.Part == post.PartKeypoints && g.prototypes != nil {
					slot.Part = post.PartMask
				}
				b.Logits = b.Logits || slot.Part == post.PartClasses && r.kind == Raw
				b.Layout[t.Index] = append(b.Layout[t.Index], slices.Repeat(slot.spans(r.width/inRow), inRow)...)
			}
		}
		for at, slot := range slots {
			if !filled[at] && !slot.Optional {
				return nil
			}
		}
	}
	return b
}

// slotFor returns the empty slot that a run fills, or -1. A slot for certain
// widths comes before one for any, so that a box is not taken for classes.
func slotFor(slots []Slot, filled []bool, r run, inRow int) int {
	if r.width%inRow != 0 || inRow > 1 && r.kind == Softmax {
		return -1
	}
	general := -1
	for at, slot := range slots {
		switch {
		case filled[at] || !slices.Contains(slot.Kinds, r.kind):
		case slices.Contains(slot.Widths, r.width/inRow):
			return at
		case slot.Widths == nil && general < 0 && (slot.Lead == post.PartSkip || r.width > inRow):
			general = at
		}
	}
	return general
}

// spans divides a run among the slot's parts.
func (s Slot) spans(width int) post.Row {
	if s.Lead == post.PartSkip {
		return post.Row{{Part: s.Part, Width: width}}
	}
	row := Row(s.Lead)
	return append(row, post.Span{Part: s.Part, Width: width - row.Width()})
}

// Anchored describes a grid at whose levels one output has everything for each of so many anchors.
type Anchored struct {
	Fields int // of one anchor
	// Unactivated counts the fields that stay raw where the others pass a sigmoid.
	Unactivated int
	// SecondLayer counts the fields of one anchor that a second layer adds.
	SecondLayer int
}

// Anchored returns the fields of one anchor. ok is false if the grid is not of this kind.
func (g *Grid) Anchored(anchors int) (a Anchored, ok bool) {
	first, rows := g.groups[0][0], g.Levels[0].Anchors
	a.Fields = first.fields * rows / anchors
	for _, group := range g.groups {
		if len(group) != 1 || group[0].fields != first.fields {
			return a, false
		}
	}
	uneven := slices.ContainsFunc(g.Levels, func(l Level) bool { return l.Anchors != rows })
	if uneven || rows != 1 && rows != anchors || first.fields*rows%anchors != 0 || a.Fields < 6 {
		return a, false
	}
	widths, runs := g.Widths(), first.runs()
	if widths[Raw]+widths[Sigmoid] != first.fields {
		return a, false
	}
	if widths[Sigmoid] > 0 {
		a.Unactivated = widths[Raw] * rows / anchors
		return a, runs[0].kind == Sigmoid && runs[0].width >= 5 && runs[0].layer == runs[len(runs)-1].layer
	}
	a.SecondLayer = a.Fields - runs[0].layer.Channels/anchors
	return a, a.SecondLayer == 0 && len(runs) == 1 || a.SecondLayer > 0 && a.SecondLayer%3 == 0 && a.Fields-a.SecondLayer >= 6
}

// Split divides an anchor's fields among some parts, or returns nil. keypoints counts their values.
func (g *Grid) Split(parts []post.Part, anchors, keypoints int) *Boxes {
	a, ok := g.Anchored(anchors)
	if !ok {
		return nil
	}
	masks := 0
	if g.prototypes != nil {
		masks = g.prototypes.fields
	}
	row := fitted(parts, a.Fields, keypoints, masks)
	if row == nil {
		return nil
	}
	b := g.boxes()
	b.Logits = g.Widths()[Sigmoid] == 0
	for _, group := range g.groups {
		b.Layout[group[0].Index] = slices.Repeat(row, anchors/g.Levels[0].Anchors)
	}
	return b
}

// Sketch returns the grid's layout as far as the graph shows it. Runs that could be
// several things are skipped.
func (g *Grid) Sketch() *Boxes {
	scores := []Kind{Sigmoid, Softmax, Raw}
	raw := []Kind{Raw}
	for _, slots := range [][]Slot{
		{{Part: post.PartBox, Kinds: raw, Widths: []int{4}}, {Lead: post.PartBackground, Part: post.PartClasses, Kinds: []Kind{Softmax}}},
		{{Part: post.PartBox, Kinds: raw, Widths: []int{4}}, {Part: post.PartClasses, Kinds: scores}},
		{{Part: post.PartBox, Kinds: raw, Widths: []int{4}}, {Part: post.PartObjectness, Kinds: scores, Widths: []int{1}}, {Part: post.PartClasses, Kinds: scores}},
		{{Lead: post.PartBox, Part: post.PartKeypoints, Kinds: raw, Widths: []int{12, 14, 16, 18}}, {Part: post.PartClasses, Kinds: scores}},
	} {
		keypoints := Slot{Part: post.PartKeypoints, Kinds: raw, Widths: []int{8, 10}, Optional: true}
		if b := g.Fill(append(slots, keypoints), 1); b != nil {
			return b
		}
	}
	return g.model.Skipped(g.boxes())
}

// Skipped lists every run of fields as a part to skip, for the user to name. b may be nil.
func (m *Model) Skipped(b *Boxes) *Boxes {
	if b == nil {
		b = m.newBoxes()
	}
	for _, o := range m.Outputs {
		t, last := m.tableOf(o.Index), len(o.Shape)-1
		switch {
		case b.Layout[o.Index] != nil:
		case t != nil:
			for _, r := range t.runs() {
				b.Layout[o.Index] = append(b.Layout[o.Index], post.Span{Part: post.PartSkip, Width: r.width})
			}
		case last >= 0 && o.Shape[last] > 0:
			b.Layout[o.Index] = post.Row{{Part: post.PartSkip, Width: o.Shape[last]}}
		}
	}
	return b
}
