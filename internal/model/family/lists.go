package family

import (
	"slices"
	"strings"

	"ortrun/internal/model/family/trace"
	post "ortrun/internal/postprocess"
	"ortrun/internal/result"
)

// This file finds the parts of a head that gives decoded boxes in its own
// arrangement: the detections that its graph has chosen, or boxes apart from their scores.

// lists is such a head.
type lists struct {
	layout post.Layout
	box    part // the output that holds the boxes
	yFirst bool // its name says that y comes before x
}

func (l *lists) has(p post.Part) bool { return l.layout.Width(p) > 0 }

// flat says whether the outputs have no axis for the batch.
func (l *lists) flat() bool { return len(l.box.shape) == 2 }

// boxRowIs says whether the output with the boxes starts with these parts.
func (l *lists) boxRowIs(parts ...post.Part) bool {
	row := l.layout[l.box.index]
	return len(row) >= len(parts) && slices.EqualFunc(row[:len(parts)], parts, func(s post.Span, p post.Part) bool { return s.Part == p })
}

// findLists returns the model's outputs as such a head, or nil. order is that of
// the fields in one flat table, for a graph and names that do not show it.
func (r *resolver) findLists(order []post.Part) *lists {
	l := &lists{layout: make(post.Layout, len(r.model.Graph.Outputs))}
	if !r.findBoxOutput(l, order) {
		return nil
	}
	others := slices.DeleteFunc(slices.Clone(r.parts.all), func(p part) bool { return p.index == l.box.index })
	if !l.has(post.PartScore) && !l.box.trace.Selected && l.findClassScores(others) {
		return l
	}
	// What is certain is placed first, and then the rest by their types.
	for _, guess := range []func(part) post.Part{l.namedColumn, l.tracedColumn, l.typedColumn} {
		for _, p := range others {
			if found := guess(p); l.isColumn(p) && l.layout[p.index] == nil && found != post.PartSkip && !l.has(found) {
				l.layout[p.index] = rowOf(found)
			}
		}
	}
	if !l.has(post.PartScore) {
		return nil
	}
	return l
}

// rowOf returns a row in which each part has its usual width.
func rowOf(parts ...post.Part) post.Row {
	var row post.Row
	for _, p := range parts {
		span := post.Span{Part: p, Width: 1}
		if p == post.PartBox {
			span.Width = 4
		}
		row = append(row, span)
	}
	return row
}

// findBoxOutput finds the output that holds the boxes, and what else its rows hold.
func (r *resolver) findBoxOutput(l *lists, order []post.Part) bool {
	tables := slices.DeleteFunc(slices.Clone(r.parts.all), func(p part) bool { return len(p.shape) != 2 && len(p.shape) != 3 })
	byShape := func(p part) post.Row {
		switch width := p.shape[len(p.shape)-1]; {
		case !p.float:
		case width == 4 || width < 0 && len(p.shape) == 3 && len(r.parts.tables) == 1 && len(r.parts.vectors) > 1:
			return rowOf(post.PartBox)
		case len(r.parts.all) == 2 && len(p.shape) == 3 && (width == 5 || width < 0 && p.name == "dets"):
			return rowOf(post.PartBox, post.PartScore)
		case len(p.shape) == 2 && order != nil && width == rowOf(order...).Width():
			return rowOf(order...)
		}
		return nil
	}
	for _, read := range []func(part) post.Row{spelledRow, tracedRow, byShape} {
		for _, p := range tables {
			if row := read(p); row.Count(post.PartBox) == 1 {
				l.box = p
				l.layout[p.index] = row
				l.yFirst = strings.Contains(p.name, "y1x1y2x2")
				return true
			}
		}
	}
	return false
}

// spelledRow reads a name that lists the fields, such as PINTO's batchno_classid_score_x1y1x2y2.
func spelledRow(p part) post.Row {
	name, _, _ := strings.Cut(p.name, ":")
	if name == "detection_boxes" { // TensorFlow's other boxes are raw_detection_boxes
		return rowOf(post.PartBox)
	}
	words := map[string]post.Part{
		"batchno": post.PartImage, "classid": post.PartClass, "score": post.PartScore, "x1y1x2y2": post.PartBox, "y1x1y2x2": post.PartBox,
	}
	var row post.Row
	for word := range strings.SplitSeq(name, "_") {
		if found, ok := words[word]; ok {
			row = append(row, rowOf(found)...)
		}
	}
	if row.Width() != p.shape[len(p.shape)-1] {
		return nil
	}
	return row
}

// tracedRow reads a row from where the graph gets each field. It returns nil if one is in doubt.
func tracedRow(p part) post.Row {
	var row post.Row
	for fields := p.trace.Fields; len(fields) > 0; {
		span := post.Span{Width: 1}
		switch f := fields[0]; {
		case f.OnGrid() && len(fields) >= 4 && row.Count(post.PartBox) == 0:
			span = post.Span{Part: post.PartBox, Width: 4}
		case f.OnGrid() && row.Count(post.PartScore) > 0 && len(fields)%keypointSizeOf(fields) == 0:
			span = post.Span{Part: post.PartKeypoints, Width: len(fields)}
		case f.Kind.IsScore():
			span.Part = post.PartScore
		case f.Kind == trace.Image:
			span.Part = post.PartImage
		case f.Kind.IsIndex():
			span.Part = post.PartClass
		}
		if span.Part == post.PartSkip || row.Count(span.Part) > 0 {
			return nil
		}
		row = append(row, span)
		fields = fields[span.Width:]
	}
	return row
}

// findClassScores looks for an output with a score for each class of each box, and one with keypoints.
func (l *lists) findClassScores(others []part) bool {
	if len(l.layout[l.box.index]) != 1 {
		return false
	}
	alike := func(p part) bool { return len(p.shape) == len(l.box.shape) && !p.trace.Selected }
	at := slices.IndexFunc(others, func(p part) bool {
		return alike(p) && (allOf(p.trace.Fields, trace.Sigmoid) || allOf(p.trace.Fields, trace.Softmax) && len(p.trace.Fields) > 1)
	})
	hasClass := slices.ContainsFunc(others, func(p part) bool { return !p.float || slices.ContainsFunc(p.trace.Fields, isIndex) })
	if at < 0 || hasClass {
		return false
	}
	scores := others[at].trace.Fields
	l.layout[others[at].index] = post.Row{{Part: post.PartClasses, Width: len(scores)}}
	if scores[0].Kind == trace.Softmax {
		l.layout[others[at].index] = post.Row{{Part: post.PartBackground, Width: 1}, {Part: post.PartClasses, Width: len(scores) - 1}}
	}
	for _, p := range others {
		if points := p.trace.Fields; alike(p) && len(points) > 4 && points[0].OnGrid() && len(points)%keypointSizeOf(points) == 0 {
			l.layout[p.index] = post.Row{{Part: post.PartKeypoints, Width: len(points)}}
			break
		}
	}
	return true
}

func isIndex(f trace.Field) bool { return f.Kind.IsIndex() }

// isColumn says whether an output has at most one number for each box.
func (l *lists) isColumn(p part) bool {
	rank := len(l.box.shape)
	return len(p.shape) < rank || len(p.shape) == rank && p.shape[rank-1] == 1
}

// isCount says whether an output has one number for each image.
func (l *lists) isCount(p part) bool {
	if l.flat() { // there, such an output looks like any other, and is a count only if nothing else is missing
		return l.has(post.PartScore) && l.has(post.PartClass) && !p.float
	}
	return len(p.shape) == 1 || len(p.shape) == 2 && p.shape[1] == 1 && l.box.shape[1] != 1
}

func (l *lists) namedColumn(p part) post.Part {
	name := strings.ToLower(p.name)
	switch {
	case strings.Contains(name, "num") || strings.Contains(name, "count"):
		return post.PartCount
	case strings.Contains(name, "score") && p.float:
		return post.PartScore
	case strings.Contains(name, "label") || strings.Contains(name, "class"):
		return post.PartClass
	}
	return post.PartSkip
}

func (l *lists) tracedColumn(p part) post.Part {
	switch {
	case l.isCount(p):
		return post.PartCount
	case slices.ContainsFunc(p.trace.Fields, isScore):
		return post.PartScore
	case allOf(p.trace.Fields, trace.Class):
		return post.PartClass
	}
	return post.PartSkip
}

func (l *lists) typedColumn(p part) post.Part {
	if p.float && !l.has(post.PartScore) {
		return post.PartScore
	}
	return post.PartClass
}

// findMasks looks for prototypes, and for an output with a weight for each of them.
func (r *resolver) findMasks(l *lists) {
	prototypes, ok := r.parts.prototypes()
	if !ok {
		return
	}
	count := len(prototypes.trace.Fields)
	for _, p := range r.parts.tables {
		if l.layout[p.index] == nil && count > 1 && len(p.trace.Fields) == count && allOf(p.trace.Fields, trace.Raw) {
			l.layout[p.index] = post.Row{{Part: post.PartMask, Width: count}}
			l.layout[prototypes.index] = rowOf(post.PartPrototypes)
			return
		}
	}
}

// layOutLists finds the parts of a family of this kind.
func (r *resolver) layOutLists() error {
	l := r.findLists(r.family.parts)
	if l == nil {
		return r.mismatch("it has other outputs")
	}
	h := &r.Head
	h.Layout = l.layout
	if slices.Contains(r.family.tasks, result.Segment) && !l.has(post.PartKeypoints) {
		r.findMasks(l)
	}
	if l.yFirst {
		h.Coding = post.CornersYX
	}
	if scores := h.Layout.Holder(post.PartClasses); scores >= 0 {
		h.Selection = post.NMS
		h.FieldsFirst = r.parts.byIndex(scores).trace.FieldsFirst() && l.box.trace.FieldsFirst()
	} else if r.graph.suppresses {
		h.Selection = post.EachRow
	}
	return nil
}
