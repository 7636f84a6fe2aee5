package family

import (
	"slices"
	"strings"

	"ortrun/internal/model/family/trace"
)

// This file tells apart the families that give one table for each image.

// isDetectorTable says whether the trace shows that the main table has decoded
// boxes, or is a YOLOX's.
func (r *resolver) isDetectorTable() bool {
	t := r.parts.table().trace
	return len(t.Fields) >= 5 && t.Fields[0].OnGrid() || isYOLOX(t)
}

// isYOLOX says whether a table joins levels of four offsets, an objectness and classes, each from its own layer.
func isYOLOX(t *trace.Value) bool {
	runs := t.Runs()
	return len(t.Levels) > 1 && t.Levels[0].Anchors == 1 && len(runs) == 3 &&
		runs[0].Kind == trace.Raw && runs[0].Width == 4 && runs[1].Width == 1 && allOf(t.Fields[4:], trace.Sigmoid)
}

// recogniseTable looks first at what each field holds, then at the operators of
// the tail, and only then at the metadata and the shape.
func (r *resolver) recogniseTable() (verdict, error) {
	traced := r.parts.table().trace
	switch {
	case len(traced.Fields) > 0 && len(traced.Fields) < 5:
		return verdict{}, r.unknownHead()
	case isYOLOX(traced):
		return verdict{"yolox", fromGraph, "its graph joins undecoded boxes, objectness and scores"}, nil
	case len(traced.Levels) > 0 && len(traced.Fields) >= 4 && (allOf(traced.Fields[:4], trace.Raw) || allOf(traced.Fields[:4], trace.Sigmoid)):
		return verdict{}, r.undecoded()
	case !traced.Selected && hasAnchors(traced) && len(traced.Fields) > 7 && traced.Fields[4].Kind == trace.Sigmoid:
		switch first, last := keypointRange(traced.Fields); {
		case first == 5 && last < len(traced.Fields):
			return verdict{"yolov5-face", fromGraph, "its graph decodes a box, an objectness, keypoints and then classes for each anchor"}, nil
		case first > 5 && last == len(traced.Fields):
			return verdict{"yolov7-face", fromGraph, "its graph decodes a box, an objectness, classes and then keypoints for each anchor"}, nil
		}
	}
	return r.recogniseTail()
}

func hasAnchors(t *trace.Value) bool { return len(t.Levels) > 0 && t.Levels[0].Anchors > 1 }

// keypointRange returns the fields of a row that follow its box and hold
// keypoints: positions, each perhaps with a score. Both are 0 if there are none.
func keypointRange(fields []trace.Field) (first, end int) {
	first = 4 + slices.IndexFunc(fields[4:], trace.Field.OnGrid)
	if first < 4 {
		return 0, 0
	}
	size := keypointSizeOf(fields[first:])
	for end = first; end+size <= len(fields) && fields[end].OnGrid() && fields[end+1].OnGrid(); {
		end += size
	}
	return first, end
}

// keypointSizeOf returns 3 if the first of some decoded keypoints has a score, and otherwise 2.
func keypointSizeOf(fields []trace.Field) int {
	if len(fields) >= 3 && !fields[2].OnGrid() {
		return 3
	}
	return 2
}

func (r *resolver) recogniseTail() (verdict, error) {
	t := r.tail
	rows, _, _ := r.axes(true)
	perCell := r.anchorsPerCell(rows)
	if levels := r.parts.table().trace.Levels; perCell == 0 && len(levels) > 0 {
		perCell = levels[0].Anchors
	}
	description, _ := r.model.Meta("description")
	constant := func(value string) bool { return !t.isLearned(value) && t.isLearned(t.output) }
	switch {
	case t.has("GridSample") && perCell == 0:
		return r.recogniseRTDETR(fromGraph, "it has deformable attention")
	case strings.HasPrefix(strings.ReplaceAll(strings.ToLower(description), "-", ""), "ultralytics rtdetr"):
		return r.recogniseRTDETR(fromMetadata, "its description says RT-DETR")
	case t.uses("NonMaxSuppression") != nil:
		return verdict{"end2end", fromGraph, "its graph suppresses overlapping boxes itself"}, nil
	case t.uses("TopK") != nil:
		return verdict{"end2end", fromGraph, "its graph chooses the best boxes itself"}, nil
	case r.saysEndToEnd() && perCell == 0 && t.boxesThenScores() == nil:
		return verdict{"end2end", fromMetadata, "its metadata says that it is end to end"}, nil
	case t.joins(t.isScore) && t.uses("Exp") != nil:
		return verdict{"yolox-decoded", fromGraph, "its graph joins boxes, objectness and scores, and decodes the boxes"}, nil
	case t.joins(t.isScore) && !r.isDetectorTable():
		return verdict{"yolox", fromGraph, "its graph joins undecoded boxes, objectness and scores"}, nil
	case t.joins(constant):
		return verdict{"yolov6", fromGraph, "its graph joins boxes, a constant objectness and scores"}, nil
	case t.boxesThenScores() != nil && perCell != 3:
		return verdict{"yolov8", fromGraph, "its graph joins decoded boxes and class scores, with no objectness"}, nil
	case t.uses("Exp") == nil && (perCell == 3 || perCell == 0 && t.uses("Pow") != nil):
		return r.recogniseYOLOv5()
	case r.ultralytics() && (perCell == 1 || min(r.parts.table().shape[1], r.parts.table().shape[2]) != 6):
		return verdict{"yolov8", fromMetadata, "it has Ultralytics' metadata, and is not end to end"}, nil
	}
	return r.recogniseShape(perCell)
}

func (r *resolver) recogniseRTDETR(origin, evidence string) (verdict, error) {
	_, fields, _ := r.axes(false)
	perClass := verdict{"rtdetr", origin, evidence + ", and it gives a score for each class"}
	switch joined := pieces(r.tail.maker(r.tail.output)); {
	case fields > 6 || fields == 5, len(joined) == 2 && r.tail.isScore(joined[1]):
		return perClass, nil
	case len(joined) == 3, r.named() != nil && len(r.named()) != 2 && fields == 6:
		return verdict{"rtdetr-end2end", origin, evidence + ", and it gives a score and a class"}, nil
	}
	return verdict{}, r.undecided("its last two fields may be the scores of two classes, or a score and a class", "--family", "rtdetr", "rtdetr-end2end")
}

func (r *resolver) recogniseYOLOv5() (verdict, error) {
	_, fields, _ := r.axes(true)
	if _, yolov5 := r.model.Meta("stride"); fields == 6 && !yolov5 {
		return verdict{}, r.undecided("YOLOv5 and YOLOv7 score a lone class differently, and it has no metadata", "--family", "yolov5", "yolov7")
	}
	if r.isDetectorTable() {
		return verdict{"yolov5", fromGraph, "its graph decodes boxes for three anchors of each grid cell"}, nil
	}
	return verdict{"yolov5", fromShape, "it has three anchors for each grid cell"}, nil
}

// recogniseShape is for a table whose operators and metadata name no family. A
// shape settles it only if the trace shows decoded boxes, or shows nothing against them.
func (r *resolver) recogniseShape(perCell int) (verdict, error) {
	_, fields, fieldsFirst := r.axes(true)
	names := len(r.named())
	traced := r.parts.table().trace
	switch {
	case traced.Fields != nil && !r.isDetectorTable() && countOf(traced.Fields, trace.Unknown) == 0:
		return verdict{}, r.unknownHead()
	case perCell == 0 && slices.Contains(r.parts.table().shape[1:], 6):
		return verdict{}, r.undecided("its boxes may be corners in pixels, or centres in 0..1", "--family", "end2end", "rtdetr-end2end", "rtdetr")
	case perCell != 1 || fields < 5:
		return verdict{}, r.unknownHead()
	case names > 0 && fields == 4+names:
		return verdict{"yolov8", fromShape, "it has a row for each grid cell, of a box and a score for each label"}, nil
	case r.isDetectorTable() && len(traced.Fields) > 4 && allOf(traced.Fields[4:], trace.Sigmoid) && oneLayer(traced.Fields[4:]) && r.traced.Bins > 0:
		return verdict{"yolov8", fromGraph, "its graph decodes DFL boxes, and one layer gives all its scores"}, nil
	case fieldsFirst && (names == 0 || fields != 5+names):
		return verdict{"yolov8", fromShape, "it has a column for each grid cell"}, nil
	}
	readings := []string{"yolov8", "yolov6", "yolox", "yolox-decoded"}
	if r.isDetectorTable() {
		readings = slices.Delete(readings, 2, 3)
	}
	return verdict{}, r.undecided("several families have a row for each grid cell, and its graph does not tell which this is", "--family", readings...)
}

func oneLayer(fields []trace.Field) bool {
	return !slices.ContainsFunc(fields, func(f trace.Field) bool { return f.Layer != fields[0].Layer || f.Layer == 0 })
}
