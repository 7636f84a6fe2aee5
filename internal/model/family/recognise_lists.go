package family

import (
	"slices"
	"strings"

	"ortrun/internal/model/family/trace"
	"ortrun/internal/onnx"
	post "ortrun/internal/postprocess"
	"ortrun/internal/tensor"
)

// The bins of each maker's DFL.
const (
	picoDetBins = 8
	yoloNASBins = 17 // PP-YOLOE and the larger YOLOv6 have as many
)

// recogniseLists tells whose a head of decoded boxes in its own arrangement is.
// That settles the pixels; findLists has already told which output is which.
func (r *resolver) recogniseLists() (verdict, error) {
	l := r.findLists(nil)
	if l == nil {
		return r.recogniseFlatTable()
	}
	decoded := slices.ContainsFunc(l.box.trace.Fields, trace.Field.OnGrid)
	if l.has(post.PartClasses) {
		if !decoded {
			return verdict{}, nil
		}
		return r.recogniseBoxesAndScores(l), nil
	}

	box := l.layout[l.box.index]
	switch {
	case len(box) >= 3 && !l.flat() && l.boxRowIs(chosenRow...):
		return verdict{}, nil // a table as Ultralytics exports it
	case len(box) >= 2 && !l.flat() && !l.has(post.PartClass) && !l.box.trace.Selected:
		return verdict{}, nil // a YOLO's table, with the score of its only class
	case r.takes(ImageSize):
		return verdict{"dfine", fromShape, "it takes the image's size, and gives labels, boxes and scores"}, nil
	case r.takes(ScaleFactor):
		return verdict{"paddle", fromShape, "it takes a scale factor, and gives the detections that it has chosen"}, nil
	case strings.HasPrefix(l.box.name, "detection_boxes"), l.has(post.PartCount) && r.image.channelsLast && r.givesOnlyFloats():
		return verdict{"tensorflow", fromShape, "it gives a count, boxes, scores and classes as TensorFlow does"}, nil
	case l.has(post.PartCount) && !l.flat() && r.looksLikeYOLONAS(l.box):
		return verdict{"yolo-nas", fromShape, "it gives a count, boxes, scores and classes as YOLO-NAS does"}, nil
	case l.has(post.PartCount) && !l.flat() && l.has(post.PartClass):
		return verdict{"yolov6-end2end", fromShape, "it gives a count, boxes, scores and classes"}, nil
	case l.boxRowIs(post.PartImage, post.PartBox, post.PartClass, post.PartScore):
		return verdict{"yolov7-end2end", fromGraph, "its graph gives rows of an image's place, a box, a class and a score"}, nil
	case l.boxRowIs(post.PartImage, post.PartBox, post.PartScore, post.PartClass):
		return verdict{"yolo-nas", fromGraph, "its graph gives rows of an image's place, a box, a score and a class"}, nil
	case l.boxRowIs(post.PartImage, post.PartClass):
		return verdict{"pinto", fromGraph, "it gives rows that start with an image's place and a class"}, nil
	case !r.graph.suppresses && !decoded && !r.namesItsLists(l):
		return verdict{}, nil // the shapes fit, but nothing shows that they hold boxes
	case len(box) == 2 && l.has(post.PartClass) && !l.flat():
		return r.recogniseMMDeploy(), nil
	case l.flat() && r.normalisesPixels():
		return verdict{"torchvision", fromGraph, "its graph normalises the pixels, and gives boxes, labels and scores"}, nil
	case r.hasSSDPriors(l):
		return verdict{"ssd", fromGraph, "its graph decodes boxes from priors in 0..1, and chooses among them"}, nil
	}
	return verdict{"detections", fromGraph, "it gives the boxes that it has chosen, with their scores"}, nil
}

func (r *resolver) givesOnlyFloats() bool {
	return !slices.ContainsFunc(r.parts.all, func(p part) bool { return !p.float })
}

// namesItsLists says whether the outputs' names say that they are boxes and their classes.
func (r *resolver) namesItsLists(l *lists) bool {
	classes := l.layout.Holder(post.PartClass)
	return (l.box.name == "dets" || strings.Contains(l.box.name, "box")) && classes >= 0 && l.namedColumn(r.parts.byIndex(classes)) == post.PartClass
}

// looksLikeYOLONAS says whether the model takes bytes, or has the names that SuperGradients' exporter gives.
func (r *resolver) looksLikeYOLONAS(box part) bool {
	return r.image.dtype == tensor.Uint8 || strings.HasPrefix(box.name, "graph2_") || strings.Contains(box.name, "flat_predictions")
}

func (r *resolver) normalisesPixels() bool { return r.graph.builtIn(r.image.name).Mean != nil }

// hasSSDPriors says whether the boxes are decoded in 0..1, from several priors for each cell.
func (r *resolver) hasSSDPriors(l *lists) bool {
	unit, _ := r.unitOf(l.box.trace.Fields)
	return unit != post.InPixels && len(r.traced.Levels) > 1 && r.traced.Levels[0].Anchors > 1
}

func (r *resolver) recogniseMMDeploy() verdict {
	evidence := "it gives dets and labels as mmdeploy does"
	// CSPNeXt weighs its channels with a HardSigmoid. MobileNetV3 does too, but has no SiLU, and PP-YOLOE has a DFL.
	if r.traced.Bins == 0 && r.graph.has("HardSigmoid") && r.graph.count(func(n *onnx.Node) bool { return op(n) == "Sigmoid" }) > 10 {
		return verdict{"rtmdet", fromGraph, evidence + ", and has RTMDet's backbone"}
	}
	return verdict{"mmdeploy", fromShape, evidence}
}

func (r *resolver) recogniseBoxesAndScores(l *lists) verdict {
	evidence := "its graph decodes the boxes, and gives them apart from a score for each class"
	scores := r.parts.byIndex(l.layout.Holder(post.PartClasses))
	switch {
	case r.takes(ScaleFactor), scores.trace.FieldsFirst() && r.traced.Bins == picoDetBins:
		return verdict{"paddle", fromGraph, evidence + ", as PaddleDetection does"}
	case l.has(post.PartBackground):
		return verdict{"ssd", fromGraph, evidence + " and the background"}
	case r.traced.Bins == yoloNASBins && l.box.index < scores.index && !scores.trace.FieldsFirst():
		return verdict{"yolo-nas", fromGraph, evidence + ", with the 17 bins of YOLO-NAS"}
	}
	return verdict{"detections", fromGraph, evidence}
}

// recogniseFlatTable is for one table for the whole batch, where neither the graph nor its name shows the fields' order.
func (r *resolver) recogniseFlatTable() (verdict, error) {
	if r.takes(ScaleFactor) && r.findLists(find("paddle").parts) != nil {
		return verdict{"paddle", fromShape, "it takes a scale factor, and gives rows of 6 fields"}, nil
	}
	v, ok := r.onlyVector()
	switch {
	case !ok || v.shape[1] != 7 || len(v.shape) != 2 || !r.graph.suppresses && r.perImage(v):
		return verdict{}, nil
	case strings.Contains(v.name, "flat_predictions"):
		return verdict{"yolo-nas", fromShape, "its output has the name of YOLO-NAS's flat table"}, nil
	case r.image.dtype == tensor.Uint8:
		return verdict{}, r.undecided("several exporters give one table of 7 fields, each in its own order", "--family", "yolo-nas", "yolov7-end2end", "pinto")
	}
	// Either other order has a fraction where this one has the class, which stops the first run.
	return verdict{"yolov7-end2end", fromShape, "it gives one table of 7 fields for the whole batch"}, nil
}

// yoloxWrappers are the families whose post-processing people also add to a YOLOX.
var yoloxWrappers = []string{"mmdeploy", "pinto", "detections", "yolov6-end2end", "yolov7-end2end"}

// variantPixels returns what the graph shows of a model's pixels, within a family
// that covers several networks. known says that it is more than a guess.
func (r *resolver) variantPixels() (o Overrides, known bool) {
	plain := Overrides{Mean: defaults.Mean, Std: defaults.Std}
	switch family := r.Family; {
	case family == "rtmdet" && r.stemWidth() == 8: // only RTMDet-nano is so narrow, and it is trained at 320
		return Overrides{Size: Size{320, 320}}, true
	case slices.Contains(yoloxWrappers, family) && r.hasFocusStem() && r.graph.has("Exp"):
		plain.Scale = 1
		plain.BGR = new(true)
		plain.Pad = "114"
		return plain, true
	case family == "paddle" && r.traced.Bins == yoloNASBins: // PP-YOLOE+, though the first PP-YOLOE has ImageNet's mean and std
		plain.Size = defaults.Size
		return plain, false
	case family == "paddle":
		return o, r.traced.Bins == picoDetBins
	case family == "ssd" && r.Head.KeypointSize > 0:
		return Overrides{Scale: 1, Mean: retinaPixels.Mean, Std: defaults.Std, BGR: new(true), Size: defaults.Size}, false
	case family == "ssd":
		return o, slices.EqualFunc(r.traced.Levels, smallFacePriors, func(l trace.Level, priors []float64) bool { return 2*l.Anchors == len(priors) })
	}
	return o, !r.family.guessed
}
