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
	scoring post.Scoring
	pixels  Overrides // where it differs from defaults

	// The other fields are for detectors.

	// finder says how the parts are found among the outputs.
	finder finder
	// parts is their order in a row, where that is fixed. A task's extra fields follow, unless they are listed.
	parts []post.Part
	// signature is the evidence for a head that the graph leaves undecoded, and also finds its parts.
	signature *signature
	// head has the choices that all the family's files share. A file's own graph gives the rest.
	head post.Decoding

	guessed   bool // its makers have no one way to scale pixels, so the user is told what was assumed
	fullInput bool // a photo is padded to the whole input, even where the input's size is dynamic
	faces     bool // with one class, it finds faces
}

// finder is a way to find the parts of a head among a model's outputs.
type finder int

const (
	inTable     finder = iota // one table has them all, for each image
	inLogits                  // a DETR's two outputs
	inLists                   // the graph has chosen detections, or gives decoded boxes apart from their scores
	bySignature               // undecoded outputs
	inAnchors                 // the undecoded outputs of a YOLOv5 or a YOLOv7
	described                 // a JSON file lists them
)

var (
	detectOnly  = []result.Task{result.Detect}
	boxesMasks  = []result.Task{result.Detect, result.Segment}
	boxesPoints = []result.Task{result.Detect, result.Pose}
	anyBoxes    = []result.Task{result.Detect, result.Segment, result.Pose, result.OBB}

	imageNetMean    = Triple{0.485, 0.456, 0.406}
	imageNetStd     = Triple{0.229, 0.224, 0.225}
	imageNetMeanBGR = Triple{0.406, 0.456, 0.485}
	imageNetStdBGR  = Triple{0.225, 0.224, 0.229}
	over128         = Triple{128. / 255, 128. / 255, 128. / 255}
	onBlack         = PixelOverrides{Pad: pre.PadBlack}

	defaults = Overrides{
		Size: Size{640, 640}, Stride: 32, Resize: pre.Letterbox, Filter: pre.Linear, Keep: 1,
		Scale: 255, Mean: &Triple{}, Std: &Triple{1, 1, 1}, BGR: new(false),
	}
	yoloxPixels = Overrides{Resize: pre.TopLeft, Scale: 1, BGR: new(true)}
	dfinePixels = Overrides{Resize: pre.Stretch, Filter: pre.Bilinear}
	ssdPixels   = Overrides{Resize: pre.Stretch, Size: Size{240, 320}, Stride: 1, Mean: &Triple{127. / 255, 127. / 255, 127. / 255}, Std: &over128, IoU: 0.3}
	picoPixels  = Overrides{Resize: pre.Stretch, Size: Size{416, 416}, Mean: &imageNetMean, Std: &imageNetStd, IoU: 0.6}
	// ownPixels is for a graph that resizes and normalises a photo itself.
	ownPixels = Overrides{Resize: pre.Native, Stride: 1}

	classRow      = []post.Part{post.PartBox, post.PartClasses}
	objectnessRow = []post.Part{post.PartBox, post.PartObjectness, post.PartClasses}
	chosenRow     = []post.Part{post.PartBox, post.PartScore, post.PartClass}

	yoloxHead  = post.Decoding{Coding: post.GridOffsets}
	chosenHead = post.Decoding{Coding: post.Corners, Selection: post.EachRow}
	listHead   = post.Decoding{Coding: post.Corners}
	queryHead  = post.Decoding{Unit: post.Relative, Selection: post.EachRow}
	pairHead   = post.Decoding{Unit: post.Relative, Selection: post.EveryClass}
)

// families is every family that infer knows. To add one, see docs/families.md.
var families = slices.Concat(tableFamilies, listFamilies, rawFamilies, taskFamilies)

// tableFamilies give a row for each anchor, query or detection. recognise_table.go has their evidence.
var tableFamilies = []family{
	{
		name: "yolov8", aliases: []string{"yolov9", "yolo11", "yolo12", "yolov5u"}, covers: "YOLOv8, v9, 11, 12 and raw YOLO26",
		tasks: anyBoxes, parts: classRow,
	},
	{name: "yolov5", covers: "YOLOv5, and YOLOv7 with --grid", tasks: boxesMasks, parts: objectnessRow},
	{name: "yolov6", covers: "YOLOv6", tasks: detectOnly, parts: objectnessRow},
	{name: "yolov7", covers: "YOLOv7 with --grid", tasks: detectOnly, parts: objectnessRow, head: post.Decoding{Formula: post.ObjectnessOnly}},
	{
		name: "yolov5-face", covers: "YOLOv5-face and the plate detectors made from it", tasks: boxesPoints, faces: true,
		parts: []post.Part{post.PartBox, post.PartObjectness, post.PartKeypoints, post.PartClasses}, pixels: Overrides{IoU: 0.5},
	},
	{
		name: "yolov7-face", aliases: []string{"yolov7-plate", "yolov7-pose"}, covers: "YOLOv7-face, -plate and -pose", tasks: boxesPoints, faces: true,
		parts: []post.Part{post.PartBox, post.PartObjectness, post.PartClasses, post.PartKeypoints}, pixels: Overrides{IoU: 0.45},
	},
	{name: "yolox", covers: "YOLOX", tasks: detectOnly, parts: objectnessRow, head: yoloxHead, pixels: yoloxPixels},
	{name: "yolox-decoded", covers: "YOLOX with --decode_in_inference", tasks: detectOnly, parts: objectnessRow, pixels: yoloxPixels},
	{
		name: "yolox-legacy", covers: "YOLOX from before August 2021", tasks: detectOnly, parts: objectnessRow, head: yoloxHead,
		pixels: Overrides{Resize: pre.TopLeft, Mean: &imageNetMean, Std: &imageNetStd},
	},
	{
		name: "end2end", aliases: []string{"yolov10"}, covers: "YOLOv10, end-to-end YOLO26, and exports with nms=True",
		tasks: anyBoxes, parts: chosenRow, head: chosenHead,
	},
	{
		name: "rtdetr", covers: "Ultralytics' RT-DETR, with a score per class",
		tasks: detectOnly, parts: classRow, head: queryHead, pixels: Overrides{Resize: pre.Stretch},
	},
	{
		name: "rtdetr-end2end", covers: "Ultralytics' RT-DETR, with a score and a class",
		tasks: detectOnly, parts: chosenRow, head: queryHead, pixels: Overrides{Resize: pre.Stretch},
	},
	{
		name: "rfdetr", covers: "RF-DETR", tasks: boxesMasks, finder: inLogits, scoring: post.Sigmoid, head: pairHead,
		pixels: Overrides{Resize: pre.Stretch, Mean: &imageNetMean, Std: &imageNetStd},
	},
	{
		name: "detr", aliases: []string{"yolos"}, covers: "Hugging Face's DETR and YOLOS", tasks: detectOnly, finder: inLogits, scoring: post.Softmax, head: queryHead,
		pixels: Overrides{Resize: pre.Fit, Size: Size{800, 1333}, Filter: pre.Bilinear, Mean: &imageNetMean, Std: &imageNetStd},
	},
	{
		name: "detr-sigmoid", covers: "Hugging Face's RT-DETR, D-FINE and YOLO26",
		tasks: detectOnly, finder: inLogits, scoring: post.Sigmoid, head: pairHead, pixels: dfinePixels,
	},
	{name: "custom", covers: `the head that the key "head" describes`, tasks: anyBoxes, finder: described, guessed: true, fullInput: true},
}

// listFamilies give boxes, scores and classes in any order, and in any number of
// outputs. The graph tells which is which, so these rows differ mostly in their
// pixels. recognise_lists.go has their evidence.
var listFamilies = []family{
	{name: "yolov6-end2end", covers: "YOLOv6 with --end2end --ort", tasks: detectOnly, finder: inLists, head: chosenHead},
	{
		name: "yolov7-end2end", covers: "YOLOv7 with --end2end --max-wh", tasks: boxesPoints, finder: inLists, head: chosenHead,
		parts: []post.Part{post.PartImage, post.PartBox, post.PartClass, post.PartScore},
	},
	{
		name: "yolo-nas", covers: "YOLO-NAS: flat, batched, or without NMS", tasks: detectOnly, finder: inLists, head: listHead, fullInput: true,
		parts: []post.Part{post.PartImage, post.PartBox, post.PartScore, post.PartClass},
	},
	{
		name: "pinto", covers: "PINTO's model zoo, with its post-processing", tasks: boxesPoints, finder: inLists, head: chosenHead, guessed: true,
		parts: []post.Part{post.PartImage, post.PartClass, post.PartScore, post.PartBox}, pixels: Overrides{Resize: pre.Stretch},
	},
	{name: "dfine", aliases: []string{"deim"}, covers: "D-FINE, DEIM and the original RT-DETR", tasks: detectOnly, finder: inLists, head: chosenHead, pixels: dfinePixels},
	{
		name: "rtmdet", covers: "RTMDet, exported by mmdeploy", tasks: detectOnly, finder: inLists, head: chosenHead, fullInput: true,
		pixels: Overrides{Resize: pre.TopLeft, Mean: &imageNetMeanBGR, Std: &imageNetStdBGR, BGR: new(true)},
	},
	{
		name: "mmdeploy", covers: "other detectors that mmdeploy exports", tasks: detectOnly, finder: inLists, head: chosenHead, guessed: true, fullInput: true,
		pixels: Overrides{Resize: pre.TopLeft, Mean: &imageNetMean, Std: &imageNetStd, PixelOverrides: PixelOverrides{Pad: pre.PadZero}},
	},
	{name: "torchvision", covers: "torchvision's Faster R-CNN, RetinaNet, FCOS and SSD", tasks: detectOnly, finder: inLists, head: chosenHead, pixels: ownPixels},
	{
		name: "tensorflow", covers: "TensorFlow's Object Detection API", tasks: detectOnly, finder: inLists, guessed: true,
		head:   post.Decoding{Coding: post.CornersYX, Unit: post.Relative, Selection: post.EachRow},
		pixels: Overrides{Resize: pre.Native, Stride: 1, Mean: &half, Std: &half},
	},
	{
		name: "paddle", covers: "PaddleDetection's PicoDet and PP-YOLOE, with their post-processing", tasks: detectOnly, finder: inLists, head: listHead, guessed: true,
		parts: []post.Part{post.PartClass, post.PartScore, post.PartBox}, pixels: picoPixels,
	},
	{
		name: "ssd", aliases: []string{"ultraface"}, covers: "UltraFace and other SSDs that decode their boxes", tasks: boxesPoints, finder: inLists, guessed: true,
		head: post.Decoding{Coding: post.Corners, Unit: post.Relative}, pixels: ssdPixels,
	},
	{name: "detections", covers: "any other detector that gives decoded boxes and their scores", tasks: rawTasks, finder: inLists, head: listHead, guessed: true, fullInput: true},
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
