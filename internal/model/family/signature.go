package family

import (
	"maps"
	"slices"

	"ortrun/internal/model/family/trace"
	post "ortrun/internal/postprocess"
)

// signature is what the trace of an undecoded head shows at each of its levels:
// runs of fields, in one output or in several, each of which fills one slot.
type signature struct {
	slots []slot // where two runs fit a slot, it takes the first
	// anchors is the number of rows for each cell. If it is 0, the family's anchors give it for each level.
	anchors int
	// needs sets the family apart from others with these slots.
	needs clues
}

// slot is a run of fields that hold a part.
type slot struct {
	lead     post.Part // if not PartSkip, another part that the run starts with
	part     post.Part
	kinds    []trace.Kind
	widths   []int // nil for any
	optional bool
}

// clues are further facts about a model.
type clues int

const (
	threeLevels clues = 1 << iota
	fourLevels
	oneOutput       // holds all parts and all levels
	separateOutputs // one for each part at each level
	focusStem       // the first layer takes 2x2 blocks of pixels as channels
	yoloMaker       // it has Ultralytics' metadata, or the score sums of Rockchip's YOLO exports
)

// rawHead is the outputs of a head whose graph does not decode the boxes.
type rawHead struct {
	// groups has the outputs of each level, finest first, or one group if the levels are joined.
	groups     [][]part
	levels     []trace.Level
	prototypes *part
}

// findRawHead returns the model's outputs as an undecoded head, or nil.
func (r *resolver) findRawHead() *rawHead {
	h := &rawHead{}
	byStride := map[int][]part{}
	for _, p := range r.parts.all {
		t := p.trace
		switch {
		case t.Fields == nil || len(t.Levels) == 0 || t.Selected || slices.ContainsFunc(t.Fields, trace.Field.OnGrid):
			return nil
		case slices.ContainsFunc(t.Levels, func(l trace.Level) bool { return l.Stride == 0 }):
			return nil
		case len(p.shape) == 4 && len(t.Fields) > 1 && t.Fields[0].Kind == trace.Computed && h.prototypes == nil:
			h.prototypes = &p // they end in an activation, where the other outputs end in a layer
		default:
			byStride[t.Levels[0].Stride] = append(byStride[t.Levels[0].Stride], p)
		}
	}
	for _, stride := range slices.Sorted(maps.Keys(byStride)) {
		group := byStride[stride]
		levels := group[0].trace.Levels
		differs := func(p part) bool { return !slices.Equal(p.trace.Levels, levels) }
		if slices.ContainsFunc(group, differs) || len(levels) > 1 && len(byStride) > 1 {
			return nil
		}
		h.groups = append(h.groups, group)
		h.levels = append(h.levels, levels...)
	}
	if len(h.levels) < 2 {
		return nil
	}
	return h
}

func (h *rawHead) first() *trace.Value { return h.groups[0][0].trace }

// decoding returns the family's choices, with what the outputs themselves show and an empty layout.
func (h *rawHead) decoding(f *family, outputs int) post.Decoding {
	d := f.head
	d.Layout = make(post.Layout, outputs)
	d.Strides = stridesOf(h.levels)
	for _, p := range h.groups[0] {
		d.FieldsFirst = d.FieldsFirst || p.trace.FieldsFirst()
		if p.trace.ByAnchor {
			d.Order = post.ByAnchor
		}
	}
	if h.prototypes != nil {
		d.Layout[h.prototypes.index] = post.Row{{Part: post.PartPrototypes, Width: 1}}
	}
	return d
}

// reading is how a family would read a model's outputs.
type reading struct {
	post.Decoding
	scoring post.Scoring
}

// match fills the family's slots from each level's outputs.
func (h *rawHead) match(f *family, outputs int) (reading, bool) {
	found := reading{Decoding: h.decoding(f, outputs)}
	// A map that was never reshaped has a cell's anchors one after the other in its channels.
	inRow := 1
	if wanted := f.anchorsAt(0); h.levels[0].Anchors == 1 && f.anchorsAt(1) == wanted {
		inRow = wanted
	}
	for _, group := range h.groups {
		filled := make([]bool, len(f.signature.slots))
		for _, p := range group {
			for _, run := range p.trace.Runs() {
				at := f.signature.slotFor(run, inRow, filled)
				if at < 0 {
					return found, false
				}
				filled[at] = true
				s := f.signature.slots[at]
				if s.part == post.PartKeypoints && h.prototypes != nil {
					s.part = post.PartMask
				}
				if s.part == post.PartClasses && run.Kind == trace.Raw {
					found.scoring = s.activation()
				}
				found.Layout[p.index] = append(found.Layout[p.index], slices.Repeat(s.spans(run.Width/inRow), inRow)...)
			}
		}
		for at, s := range f.signature.slots {
			if !filled[at] && !s.optional {
				return found, false
			}
		}
	}
	return found, true
}

// anchorsAt returns the number of anchors that a family with a signature has at a level.
func (f *family) anchorsAt(level int) int {
	if level < len(f.head.Anchors) {
		return len(f.head.Anchors[level]) / 2
	}
	return f.signature.anchors
}

// hasAnchorsOf says whether each level has as many anchors as the family has there.
func (h *rawHead) hasAnchorsOf(f *family, found reading) bool {
	box := found.Layout.Holder(post.PartBox)
	inRow := found.Layout[box].Count(post.PartBox)
	for at, level := range h.levels {
		if level.Anchors*inRow != f.anchorsAt(at) {
			return false
		}
	}
	return f.head.Anchors == nil || len(f.head.Anchors) == len(h.levels) && slices.IsSorted(found.Strides)
}

// slotFor returns the empty slot that a run fills, or -1. A slot for certain
// widths comes before one for any, so that a box is not taken for classes.
func (s *signature) slotFor(run trace.Run, inRow int, filled []bool) int {
	if run.Width%inRow != 0 || inRow > 1 && run.Kind == trace.Softmax {
		return -1
	}
	general := -1
	for at, candidate := range s.slots {
		switch {
		case filled[at] || !slices.Contains(candidate.kinds, run.Kind):
		case slices.Contains(candidate.widths, run.Width/inRow):
			return at
		case candidate.widths == nil && general < 0 && (candidate.lead == post.PartSkip || run.Width > inRow):
			general = at
		}
	}
	return general
}

// spans divides a run among the slot's parts.
func (s slot) spans(width int) post.Row {
	switch s.lead {
	case post.PartBox:
		return post.Row{{Part: s.lead, Width: 4}, {Part: s.part, Width: width - 4}}
	case post.PartBackground:
		return post.Row{{Part: s.lead, Width: 1}, {Part: s.part, Width: width - 1}}
	default:
		return post.Row{{Part: s.part, Width: width}}
	}
}

// activation returns what turns the slot's logits into confidences.
func (s slot) activation() post.Scoring {
	if s.lead == post.PartBackground {
		return post.Softmax
	}
	return post.Sigmoid
}

// cluesOf gathers the facts that tell apart families with the same slots.
func (r *resolver) cluesOf(h *rawHead) (found clues) {
	var runs []trace.Run
	for _, p := range h.groups[0] {
		runs = append(runs, p.trace.Runs()...)
	}
	hasSum := slices.ContainsFunc(runs, func(run trace.Run) bool { return run.Kind == trace.Computed })
	for clue, holds := range map[clues]bool{
		threeLevels:     len(h.levels) == 3,
		fourLevels:      len(h.levels) == 4,
		oneOutput:       len(r.parts.all) == 1,
		separateOutputs: len(h.groups) > 1 && len(runs) == len(h.groups[0]),
		focusStem:       r.hasFocusStem(),
		yoloMaker:       hasSum || r.ultralytics(),
	} {
		if holds {
			found |= clue
		}
	}
	return found
}

// recogniseRaw finds the family of an undecoded head, or refuses the model.
func (r *resolver) recogniseRaw(h *rawHead) (verdict, error) {
	var sure, possible []string
	seen := r.cluesOf(h)
	for i := range rawFamilies {
		f := &rawFamilies[i]
		if f.signature == nil {
			continue
		}
		found, ok := h.match(f, len(r.model.Graph.Outputs))
		if !ok || !h.hasAnchorsOf(f, found) || found.Check() != nil || !fitsTasks(f, found.Layout) {
			continue
		}
		possible = append(possible, f.name)
		if f.signature.needs&seen == f.signature.needs {
			sure = append(sure, f.name)
		}
	}
	switch {
	case len(sure) == 1:
		return verdict{sure[0], fromGraph, "its graph ends before the boxes are decoded, with " + r.describeHead(h)}, nil
	case len(possible) > 0:
		return verdict{}, r.undecided("its graph ends before the boxes are decoded, and does not show whose head it is", "--family", possible...)
	}
	return r.recogniseAnchors(h)
}

// fitsTasks says whether the family has a task for the layout's extra fields.
func fitsTasks(f *family, layout post.Layout) bool {
	extra := layout.Extra()
	if extra.Part == post.PartKeypoints && extra.Width%2 != 0 && extra.Width%3 != 0 {
		return false
	}
	return slices.Contains(f.tasks, taskOf(extra))
}

// layOutBySignature finds the parts of a family that has a signature.
func (r *resolver) layOutBySignature() error {
	if h := r.findRawHead(); h != nil {
		if found, ok := h.match(r.family, len(r.model.Graph.Outputs)); ok {
			r.Head.Decoding = found.Decoding
			r.Head.Scoring = found.scoring
			return nil
		}
	}
	return r.mismatch("its graph does not end as that family's does")
}
