package family

import (
	"slices"

	"ortrun/internal/model/family/trace"
	"ortrun/internal/onnx"
	post "ortrun/internal/postprocess"
)

// This file is for YOLOv5, YOLOv7 and their kin where they were cut off before
// decoding. One layer gives each level's box, objectness and classes for three anchors.

const yoloAnchors = 3 // for each cell

// anchorFields returns the fields of one anchor, or nil if the outputs are not of this kind.
func (h *rawHead) anchorFields() []trace.Field {
	first := h.first()
	for _, group := range h.groups {
		if len(group) != 1 || len(group[0].trace.Fields) != len(first.Fields) {
			return nil
		}
	}
	anchors := h.levels[0].Anchors
	if slices.ContainsFunc(h.levels, func(l trace.Level) bool { return l.Anchors != anchors }) {
		return nil
	}
	fields := first.Fields
	switch {
	case anchors == 1 && len(fields)%yoloAnchors == 0:
		fields = fields[:len(fields)/yoloAnchors]
	case anchors != yoloAnchors:
		return nil
	}
	if len(fields) < 6 {
		return nil
	}
	return fields
}

// recogniseAnchors tells these families apart, or refuses the model.
func (r *resolver) recogniseAnchors(h *rawHead) (verdict, error) {
	fields := h.anchorFields()
	all := h.first().Fields
	seen := "its graph ends before the boxes are decoded, with three anchors for each cell"
	switch {
	case fields == nil:
	case r.rawKeypointWidth(h) > 0:
		return verdict{"yolov7-face-raw", fromGraph, seen + ", and a second layer for keypoints"}, nil
	case allOf(fields[:5], trace.Sigmoid) && countOf(fields[5:], trace.Raw) > 0 && fields[len(fields)-1].Kind == trace.Sigmoid:
		return verdict{"yolov5-face-raw", fromGraph, seen + ", and keypoints that pass no sigmoid"}, nil
	case len(h.first().Runs()) != 1 || !allOf(all, trace.Raw) && !allOf(all, trace.Sigmoid):
	case r.isDarknet(h):
	case len(fields) == 16 && allOf(all, trace.Raw) && len(r.named()) == 1:
		return verdict{"yolov5-face-raw", fromGraph, seen + ", and ten fields more than its one class needs"}, nil
	case len(fields) == 16 && allOf(all, trace.Raw) && len(r.named()) != 11:
		return verdict{}, r.undecided("its 16 fields may hold 11 classes, or five keypoints and one class", "--family", "yolov5-raw", "yolov5-face-raw")
	case r.graph.count(halvesByPooling) < 3:
		return verdict{"yolov5-raw", fromGraph, seen}, nil
	case r.graph.has("LeakyRelu"):
		return verdict{"yolov7-tiny-raw", fromGraph, seen + ", and it has the pooling and the LeakyReLU of YOLOv7-tiny"}, nil
	default:
		return verdict{"yolov7-raw", fromGraph, seen + ", and it has the pooling of YOLOv7"}, nil
	}
	return verdict{}, r.undecoded()
}

// halvesByPooling is true of the step with which YOLOv7 goes from each stride to the next. YOLOv5 uses a convolution.
func halvesByPooling(n *onnx.Node) bool {
	return op(n) == "MaxPool" && slices.Contains(n.Ints("strides"), 2)
}

// isDarknet says whether the model looks like YOLOv3 or YOLOv4, whose outputs
// have these shapes but another coding. They give the coarsest level first, or use Mish.
func (r *resolver) isDarknet(h *rawHead) bool {
	coarsestFirst := h.groups[0][0].index > h.groups[len(h.groups)-1][0].index || h.levels[0].Stride > h.levels[1].Stride
	return coarsestFirst && r.graph.has("LeakyRelu") || r.graph.has("Softplus") || r.graph.has("Mish")
}

// rawKeypointWidth returns the values of one anchor's keypoints where, as in
// YOLOv7-face, a second layer gives them. Otherwise it returns 0.
func (r *resolver) rawKeypointWidth(h *rawHead) int {
	width := len(h.anchorFields())
	if !allOf(h.first().Fields, trace.Raw) {
		return 0
	}
	for _, join := range r.graph.tail(h.groups[0][0].name).uses("Concat") {
		if layers := pieces(join); len(layers) == 2 {
			boxes, points := r.graph.channels(layers[0]), r.graph.channels(layers[1])
			if boxes+points == yoloAnchors*width && boxes >= 6*yoloAnchors && points%(3*yoloAnchors) == 0 {
				return points / yoloAnchors
			}
		}
	}
	return 0
}

// layOutAnchors finds the parts of one of these families.
func (r *resolver) layOutAnchors() error {
	h := r.findRawHead()
	if h == nil || h.anchorFields() == nil {
		return r.mismatch("its graph does not end in one layer for each stride, with three anchors for each cell")
	}
	fields := h.anchorFields()
	extra := post.Span{Part: post.PartKeypoints}
	switch {
	case h.prototypes != nil:
		extra = post.Span{Part: post.PartMask, Width: len(h.prototypes.trace.Fields)}
	case r.rawKeypointWidth(h) > 0:
		extra.Width = r.rawKeypointWidth(h)
	case fields[0].Kind == trace.Sigmoid:
		extra.Width = countOf(fields, trace.Raw)
	}
	row, err := r.fixedRow(len(fields), extra)
	if err != nil {
		return err
	}

	r.Head.Decoding = h.decoding(r.family, len(r.model.Graph.Outputs))
	inRow := yoloAnchors / h.levels[0].Anchors
	if first := h.first(); first.FieldsFirst() && first.ByAnchor { // [anchor, field, y, x] lies in memory as one map does
		inRow = yoloAnchors
	}
	for _, group := range h.groups {
		r.Head.Layout[group[0].index] = slices.Repeat(row, inRow)
	}
	if fields[0].Kind == trace.Raw {
		r.Head.Scoring = post.Sigmoid
	}
	if len(h.levels) == len(p6Anchors) && h.levels[0].Stride == 8 && (!r.family.faces || extra.Width == 17*3) {
		r.Head.Anchors = p6Anchors
	}
	if len(h.levels) == len(r.Head.Anchors) && h.levels[0].Stride > h.levels[1].Stride {
		r.Head.Anchors = slices.Clone(r.Head.Anchors)
		slices.Reverse(r.Head.Anchors)
	}
	return nil
}

func countOf(fields []trace.Field, kind trace.Kind) int {
	count := 0
	for _, f := range fields {
		if f.Kind == kind {
			count++
		}
	}
	return count
}

func allOf(fields []trace.Field, kind trace.Kind) bool {
	return len(fields) > 0 && countOf(fields, kind) == len(fields)
}
