package family

import (
	"slices"

	post "ortrun/internal/postprocess"
	pre "ortrun/internal/preprocess"
	"ortrun/internal/result"
)

// family is one way to feed and read a model. Its name is a public contract.
type family struct {
	name    string
	aliases []string
	covers  string
	tasks   []result.Task
	form    post.Form
	coding  post.Coding
	scoring post.Scoring
	pixels  Overrides // where it differs from defaults
}

var (
	detectOnly = []result.Task{result.Detect}
	boxesMasks = []result.Task{result.Detect, result.Segment}
	anyBoxes   = []result.Task{result.Detect, result.Segment, result.Pose, result.OBB}

	imageNetMean = Triple{0.485, 0.456, 0.406}
	imageNetStd  = Triple{0.229, 0.224, 0.225}

	defaults = Overrides{
		Size: Size{640, 640}, Stride: 32, Resize: pre.Letterbox, Filter: pre.Linear, Keep: 1,
		Scale: 255, Mean: &Triple{}, Std: &Triple{1, 1, 1}, BGR: new(false),
	}
	yoloxPixels  = Overrides{Resize: pre.TopLeft, Scale: 1, BGR: new(true)}
	legacyPixels = Overrides{Resize: pre.TopLeft, Mean: &imageNetMean, Std: &imageNetStd}
	rtdetrPixels = Overrides{Resize: pre.Stretch}
	dfinePixels  = Overrides{Resize: pre.Stretch, Filter: pre.Bilinear}
	rfdetrPixels = Overrides{Resize: pre.Stretch, Filter: pre.Bilinear, Mean: &imageNetMean, Std: &imageNetStd}
	detrPixels   = Overrides{Resize: pre.Fit, Size: Size{800, 1333}, Filter: pre.Bilinear, Mean: &imageNetMean, Std: &imageNetStd}
)

// families is every family that infer knows. To add one, see docs/architecture.md.
var families = slices.Concat(detectors, taskFamilies)

// detectors are the families whose outputs are rows of boxes.
var detectors = []family{
	{"yolov8", []string{"yolov9", "yolo11", "yolo12", "yolov5u"}, "YOLOv8, v9, 11, 12 and raw YOLO26", anyBoxes, post.Dense, post.Centres, post.Direct, Overrides{}},
	{"yolov5", nil, "YOLOv5, and YOLOv7 with --grid", boxesMasks, post.Dense, post.Centres, post.Objectness, Overrides{}},
	{"yolov6", nil, "YOLOv6", detectOnly, post.Dense, post.Centres, post.Objectness, Overrides{}},
	{"yolov7", nil, "YOLOv7 with --grid", detectOnly, post.Dense, post.Centres, post.ObjectnessOnly, Overrides{}},
	{"yolox", nil, "YOLOX", detectOnly, post.Dense, post.GridOffsets, post.Objectness, yoloxPixels},
	{"yolox-decoded", nil, "YOLOX with --decode_in_inference", detectOnly, post.Dense, post.Centres, post.Objectness, yoloxPixels},
	{"yolox-legacy", nil, "YOLOX from before August 2021", detectOnly, post.Dense, post.GridOffsets, post.Objectness, legacyPixels},
	{"end2end", []string{"yolov10"}, "YOLOv10, end-to-end YOLO26, and exports with nms=True", anyBoxes, post.Rows, post.Corners, post.Direct, Overrides{}},
	{"yolov6-end2end", nil, "YOLOv6 with --end2end --ort", detectOnly, post.Lists, post.Corners, post.Direct, Overrides{}},
	{"yolov7-end2end", nil, "YOLOv7 with --end2end --max-wh", detectOnly, post.BatchRows, post.Corners, post.Direct, Overrides{}},
	{"rtdetr", nil, "Ultralytics' RT-DETR, with a score per class", detectOnly, post.Queries, post.UnitCentres, post.Direct, rtdetrPixels},
	{"rtdetr-end2end", nil, "Ultralytics' RT-DETR, with a score and a class", detectOnly, post.Rows, post.UnitCentres, post.Direct, rtdetrPixels},
	{"dfine", nil, "D-FINE and the original RT-DETR", detectOnly, post.Lists, post.Corners, post.Direct, dfinePixels},
	{"rfdetr", nil, "RF-DETR", detectOnly, post.Logits, post.UnitCentres, post.Sigmoid, rfdetrPixels},
	{"detr", []string{"yolos"}, "Hugging Face's DETR and YOLOS", detectOnly, post.Logits, post.UnitCentres, post.Softmax, detrPixels},
	{"detr-sigmoid", nil, "Hugging Face's RT-DETR, D-FINE and YOLO26", detectOnly, post.Logits, post.UnitCentres, post.Sigmoid, dfinePixels},
}

// Tasks lists the tasks that some family has.
func Tasks() []result.Task {
	var tasks []result.Task
	for _, f := range families {
		for _, task := range f.tasks {
			if !slices.Contains(tasks, task) {
				tasks = append(tasks, task)
			}
		}
	}
	return tasks
}

// Names lists the families.
func Names() []string {
	var names []string
	for _, f := range families {
		names = append(names, f.name)
	}
	return names
}

// find returns the family with that name or alias, or nil.
func find(name string) *family {
	for i, f := range families {
		if f.name == name || slices.Contains(f.aliases, name) {
			return &families[i]
		}
	}
	return nil
}
