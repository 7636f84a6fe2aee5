package layout

import (
	"slices"

	post "ortrun/internal/postprocess"
)

// This file reads outputs whose trace shows nothing, as behind a Loop. It needs a
// statement of what they hold: their names, or the parts of a family that was named.

// ByName reads boxes that have an output of their own, beside one of class logits or
// beside lists of scores and classes. Unless named is false, the boxes' name must say so.
// It returns nil for any other outputs. The coding of the boxes is left open.
func (m *Model) ByName(named bool) *Boxes {
	width := func(o *Output) int { return o.Shape[len(o.Shape)-1] }
	find := func(b *Boxes, fits func(*Output) bool, names ...string) *Output {
		free := slices.DeleteFunc(slices.Clone(m.Outputs), func(o *Output) bool {
			return len(o.Shape) == 0 || b.Layout[o.Index] != nil || o.IsNamed("raw_", "multiclass", "anchor") || !fits(o)
		})
		if at := slices.IndexFunc(free, func(o *Output) bool { return o.IsNamed(names...) }); at >= 0 {
			return free[at]
		}
		if named || len(free) == 0 {
			return nil
		}
		return free[0]
	}
	b := m.newBoxes()
	box := find(b, func(o *Output) bool { return o.Float && len(o.Shape) <= 3 && (width(o) == 4 || width(o) < 0 && named) }, "boxes", "dets")
	if box == nil || len(box.Shape) < 2 {
		return nil
	}
	b.Layout[box.Index] = Row(post.PartBox)
	b.Unbatched = len(box.Shape) == 2

	isTable := func(o *Output) bool {
		return o.Float && len(o.Shape) == 3 && width(o) != 1 && o.Shape[1] == box.Shape[1]
	}
	if logits := find(b, isTable, "logits", "labels"); logits != nil && !slices.Contains(m.Kinds(logits.Index), Sigmoid) {
		b.Logits, b.Style = true, Queries
		b.Classes = max(width(logits), 0)
		b.Layout[logits.Index] = post.Row{{Part: post.PartClasses, Width: b.Classes}}
		return b
	}

	isList := func(o *Output) bool {
		return len(o.Shape) < len(box.Shape) || len(o.Shape) == len(box.Shape) && width(o) == 1
	}
	for _, column := range []struct {
		part  post.Part
		fits  func(*Output) bool
		names []string
	}{
		{post.PartCount, func(o *Output) bool { return o.count() == 1 && !b.Unbatched || o.IsNamed("num") }, []string{"num", "count"}},
		{post.PartScore, func(o *Output) bool { return isList(o) && o.Float }, []string{"score"}},
		{post.PartClass, isList, []string{"label", "class"}},
	} {
		if o := find(b, column.fits, column.names...); o != nil {
			b.Layout[o.Index] = Row(column.part)
		} else if column.part != post.PartCount {
			return nil
		}
	}
	b.Selection = post.EachRow
	b.Chosen = true
	return b
}

// ByShape reads one table whose rows have these parts, or returns nil. Unless the parts
// have one, the table may have the extra part, which is keypoints or an angle.
func (m *Model) ByShape(parts []post.Part, extra post.Part) *Boxes {
	var main, prototypes *Output
	for _, o := range m.Outputs {
		switch rank := len(o.Shape); {
		case rank == 4 && o.Float:
			prototypes = o
		case (rank == 2 || rank == 3) && o.Float && (main == nil || slices.Equal(main.Shape, o.Shape)):
			main = o
		}
	}
	if main == nil {
		return nil
	}
	b, masks := m.newBoxes(), 0
	if prototypes != nil && extra == post.PartSkip {
		masks = prototypes.Shape[1]
		b.Layout[prototypes.Index] = Row(post.PartPrototypes)
	}
	if extra != post.PartSkip && !slices.Contains(parts, extra) {
		parts = append(slices.Clone(parts), extra)
	}
	b.Unbatched = len(main.Shape) == 2
	down, across := main.Shape[len(main.Shape)-2], main.Shape[len(main.Shape)-1]
	keypoints := m.Keypoints[0] * m.Keypoints[1]
	last, first := fitted(parts, across, keypoints, masks), fitted(parts, down, keypoints, masks)
	b.FieldsFirst = first != nil && (last == nil || down < across)
	switch {
	case b.FieldsFirst:
		b.Layout[main.Index] = first
	case last != nil:
		b.Layout[main.Index] = last
	default:
		return nil
	}
	return b
}

// fitted gives parts their widths in a row of so many fields, or returns nil if they do
// not fit. The classes take what is left, and mask weights come last.
func fitted(parts []post.Part, fields, keypoints, masks int) post.Row {
	row := Row(parts...)
	if at := slices.Index(parts, post.PartKeypoints); at >= 0 {
		row[at].Width = keypoints
	}
	if masks > 0 {
		row = append(row, post.Span{Part: post.PartMask, Width: masks})
	}
	if at := slices.Index(parts, post.PartClasses); at >= 0 {
		row[at].Width += fields - row.Width()
	}
	if row.Width() != fields || slices.ContainsFunc(row, func(s post.Span) bool { return s.Width < 1 }) {
		return nil
	}
	return row
}
