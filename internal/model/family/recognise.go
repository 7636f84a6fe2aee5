package family

import (
	"fmt"
	"slices"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/postprocess"
	"ortrun/internal/result"
	"ortrun/internal/tensor"
)

// verdict is a family, with the evidence for it.
type verdict struct{ family, origin, evidence string }

func (r *resolver) chooseFamily() (err error) {
	v := verdict{family: choose(r, "family", func(o *Overrides) string { return o.Family })}
	if v.family == "" {
		v = r.familyOfTask(choose(r, "task", func(o *Overrides) result.Task { return o.Task }))
	}
	var config modelConfig
	if _, _, detr := r.parts.logits(); detr || len(r.parts.tables) == 0 {
		config, err = r.addConfigs()
		if err != nil {
			return err
		}
	}
	switch {
	case v.family == "":
		v, err = r.recognise(config)
		if err != nil {
			return err
		}
	case v.origin == "":
		v.origin, v.evidence = r.origins["family"], "it was named"
	}
	r.family = find(v.family)
	r.Family, r.Evidence, r.origins["family"] = r.family.name, v.evidence, v.origin
	return nil
}

// recognise tells the family from the file's content.
func (r *resolver) recognise(config modelConfig) (verdict, error) {
	p := &r.parts
	lists, listed := p.lists()
	_, _, detr := p.logits()
	switch {
	case listed && r.takes(ImageSize):
		return verdict{"dfine", fromShape, "it takes the image's size, and gives labels, boxes and scores"}, nil
	case listed && lists.Count >= 0:
		return verdict{"yolov6-end2end", fromShape, "it gives a count, boxes, scores and classes"}, nil
	case detr:
		return r.recogniseDETR(config)
	case r.givesBatchRows():
		return verdict{"yolov7-end2end", fromShape, "it gives one table of 7 fields for the whole batch"}, nil
	}
	if v, err := r.recogniseTask(config); v.family != "" || err != nil {
		return v, err
	}
	switch {
	case len(p.tables) > 0 && !listed:
		return r.recogniseTable()
	case len(p.anchors) > 0:
		return verdict{}, hint.With(r.cannotRead("its outputs are raw anchor offsets, and the anchors are not in the file"),
			"export it again with its grid: for YOLOv7, --grid")
	}
	return verdict{}, r.unknownHead()
}

// givesBatchRows says whether the only output is one table of 7 fields for the whole batch.
func (r *resolver) givesBatchRows() bool {
	v, ok := r.onlyVector()
	return ok && v.shape[1] == 7 && (r.graph.has("NonMaxSuppression") || !r.perImage(v))
}

// onlyVector returns the model's output if it has only one, of floats in two axes.
func (r *resolver) onlyVector() (part, bool) {
	vectors := r.parts.vectors
	if len(vectors) != 1 || len(r.model.Graph.Outputs) != 1 || len(vectors[0].shape) < 2 || !vectors[0].float {
		return part{}, false
	}
	return vectors[0], true
}

// perImage says whether an output's first axis is the batch.
func (r *resolver) perImage(p part) bool {
	return r.Batch == 0 && p.shape[0] < 0 || p.shape[0] == max(r.Batch, 1)
}

func (r *resolver) recogniseDETR(config modelConfig) (verdict, error) {
	boxes, logits, _ := r.parts.logits()
	switch classes := logits.shape[2]; {
	case boxes.name == "dets" && logits.name == "labels":
		return verdict{"rfdetr", fromShape, "its outputs are dets and labels"}, nil
	case config.Type == "detr" || config.Type == "yolos" || config.Labels != nil && classes == len(config.Labels)+1:
		return verdict{"detr", "config.json", "it gives boxes, and logits for each label and the background"}, nil
	case config.Labels != nil && classes == len(config.Labels):
		return verdict{"detr-sigmoid", "config.json", "it gives boxes, and logits for each label"}, nil
	}
	return verdict{}, r.ambiguous("with no config.json and preprocessor_config.json beside it, the scoring of its logits is unknown",
		"--family detr, detr-sigmoid or rfdetr")
}

// recogniseTable tells apart the families that give one table, by how the graph
// builds it and failing that by its shape.
func (r *resolver) recogniseTable() (verdict, error) {
	t := r.tail
	rows, _, _ := r.axes(postprocess.Dense)
	perCell := r.anchorsPerCell(rows)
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
	case t.joins(t.isScore):
		return verdict{"yolox", fromGraph, "its graph joins undecoded boxes, objectness and scores"}, nil
	case t.joins(constant):
		return verdict{"yolov6", fromGraph, "its graph joins boxes, a constant objectness and scores"}, nil
	case t.boxesThenScores() != nil && perCell != 3:
		return verdict{"yolov8", fromGraph, "its graph joins decoded boxes and class scores, with no objectness"}, nil
	case t.uses("Exp") == nil && (perCell == 3 || perCell == 0 && t.uses("Pow") != nil):
		return r.recogniseAnchors()
	case r.ultralytics() && (perCell == 1 || min(r.parts.table().shape[1], r.parts.table().shape[2]) != 6):
		return verdict{"yolov8", fromMetadata, "it has Ultralytics' metadata, and is not end to end"}, nil
	}
	return r.recogniseShape(perCell)
}

func (r *resolver) recogniseRTDETR(origin, evidence string) (verdict, error) {
	_, fields, _ := r.axes(postprocess.Rows)
	perClass := verdict{"rtdetr", origin, evidence + ", and it gives a score for each class"}
	switch joined := pieces(r.tail.maker(r.tail.output)); {
	case fields > 6 || fields == 5, len(joined) == 2 && r.tail.isScore(joined[1]):
		return perClass, nil
	case len(joined) == 3, r.named() != nil && len(r.named()) != 2 && fields == 6:
		return verdict{"rtdetr-end2end", origin, evidence + ", and it gives a score and a class"}, nil
	}
	return verdict{}, r.ambiguous("its last two fields may be the scores of two classes, or a score and a class", "--family rtdetr or rtdetr-end2end")
}

func (r *resolver) recogniseAnchors() (verdict, error) {
	_, fields, _ := r.axes(postprocess.Dense)
	if _, yolov5 := r.model.Meta("stride"); fields == 6 && !yolov5 {
		return verdict{}, r.ambiguous("YOLOv5 and YOLOv7 score a lone class differently, and it has no metadata", "--family yolov5 or yolov7")
	}
	return verdict{"yolov5", fromShape, "it has three anchors for each grid cell"}, nil
}

// recogniseShape is for a table whose graph and metadata tell nothing.
func (r *resolver) recogniseShape(perCell int) (verdict, error) {
	_, fields, fieldsFirst := r.axes(postprocess.Dense)
	names := len(r.named())
	switch {
	case perCell == 0 && slices.Contains(r.parts.table().shape[1:], 6):
		return verdict{}, r.ambiguous("its boxes may be corners in pixels, or centres in 0..1", "--family end2end, rtdetr-end2end or rtdetr")
	case perCell != 1 || fields < 5:
		return verdict{}, r.unknownHead()
	case names > 0 && fields == 4+names:
		return verdict{"yolov8", fromShape, "it has a row for each grid cell, of a box and a score for each label"}, nil
	case fieldsFirst && (names == 0 || fields != 5+names):
		return verdict{"yolov8", fromShape, "it has a column for each grid cell"}, nil
	}
	return verdict{}, r.ambiguous("several families have a row for each grid cell, and its graph does not tell which this is",
		"--family yolov8, yolov6, yolox or yolox-decoded")
}

// cannotRead reports why infer cannot use the model, with the outputs that it saw.
func (r *resolver) cannotRead(format string, args ...any) error {
	var outputs []string
	for _, info := range r.model.Graph.Outputs[:min(len(r.model.Graph.Outputs), 6)] {
		outputs = append(outputs, info.Name+" "+info.Type.String())
	}
	return fmt.Errorf("cannot decode a model that gives %s: %s", list(outputs), fmt.Sprintf(format, args...))
}

func (r *resolver) unknown(format string, args ...any) error {
	return hint.With(r.cannotRead(format, args...), "'ortrun run' runs any model and shows its raw outputs; --family names a head that was not recognised")
}

func (r *resolver) unknownHead() error {
	if planes, ok := r.parts.prototypes(); ok && len(r.model.Graph.Outputs) == 1 && min(planes.shape[1], planes.shape[3]) > 0 {
		return r.unknown("that is a value for each position, as in semantic segmentation, and no detection or classification head")
	}
	return r.unknown("that is no known detection or classification head")
}

func (r *resolver) ambiguous(why, flags string) error {
	return hint.With(r.cannotRead("it is ambiguous, as %s; pass %s", why, flags), "a MODEL.ortrun.json beside the model can hold the answer for good")
}

func (r *resolver) fixedSize(asked Size) error {
	return hint.With(
		fmt.Errorf("imgsz is %s, but the model's input is fixed at %s", tensor.FormatShape(asked[:]), tensor.FormatShape(r.image.size[:])),
		"leave out imgsz: it is for a model whose size is free, such as one that 'ortrun optimize' has written")
}
