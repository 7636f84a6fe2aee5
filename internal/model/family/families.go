package family

import (
	"slices"

	"ortrun/internal/model/layout"
	post "ortrun/internal/postprocess"
	pre "ortrun/internal/preprocess"
	"ortrun/internal/result"
)

// family is a row of usual settings, with the signature that suggests it. Its name is a
// public contract. Of the rows for one kind of model, the first whose signature fits is taken.
type family struct {
	name      string
	aliases   []string
	covers    string
	signature []clue

	settings Overrides // where they differ from defaults
	// various says that its makers prepare pixels in many ways, so that the settings are only the commonest.
	various  bool
	variants []variant

	task result.Task // of a model that gives no rows of boxes

	// The graph overrules these wherever it shows the boxes.
	head    post.Decoding
	parts   []post.Part  // of a row, where one table or one layer has them all
	scoring post.Scoring // of scores that are logits; a sigmoid unless it is set

	// A family whose graph leaves its boxes undecoded has so many anchors for each cell,
	// or else those of its head, and a slot for each run of fields or else one layer with its parts.
	anchors int
	slots   []layout.Slot

	keypointSize int
	faces        bool // with one class and five keypoints, it finds faces
	fullInput    bool // a photo is padded to the whole input, even where the input's size is dynamic
}

// variant is the settings of some models in a family. The first that fits is taken.
type variant struct {
	signature []clue
	settings  Overrides
	various   bool
}

func all(clues ...clue) []clue { return clues }

var (
	imageNetMean = Triple{0.485, 0.456, 0.406}
	imageNetStd  = Triple{0.229, 0.224, 0.225}
	clipMean     = Triple{0.48145466, 0.4578275, 0.40821073}
	clipStd      = Triple{0.26862954, 0.26130258, 0.27577711}
	bgrMean      = Triple{0.406, 0.456, 0.485} // ImageNet's
	bgrStd       = Triple{0.225, 0.224, 0.229}
	half         = Triple{0.5, 0.5, 0.5} // as mean and std, it gives pixels in -1..1
	over128      = Triple{128. / 255, 128. / 255, 128. / 255}
	bgr          = new(true)

	defaults = Overrides{
		Size: Size{640, 640}, Stride: 32, Resize: pre.Letterbox, Filter: pre.Linear, Keep: 1,
		Scale: 255, Mean: &Triple{}, Std: &Triple{1, 1, 1}, BGR: new(false),
	}
	imageNetPixels = Overrides{Mean: &imageNetMean, Std: &imageNetStd}
	signedPixels   = Overrides{Mean: &half, Std: &half}
	yoloxPixels    = Overrides{Resize: pre.TopLeft, Scale: 1, BGR: bgr}
	dfinePixels    = Overrides{Resize: pre.Stretch, Filter: pre.Bilinear}
	ssdPixels      = Overrides{Resize: pre.Stretch, Size: Size{240, 320}, Stride: 1, Mean: &Triple{127. / 255, 127. / 255, 127. / 255}, Std: &over128, IoU: 0.3}
	picoPixels     = Overrides{Resize: pre.Stretch, Size: Size{416, 416}, Mean: &imageNetMean, Std: &imageNetStd, IoU: 0.6}
	yunetPixels    = Overrides{Resize: pre.TopLeft, Scale: 1, BGR: bgr, IoU: 0.3, Pad: pre.PadBlack}
	retinaPixels   = Overrides{Scale: 1, Mean: &Triple{104, 117, 123}, BGR: bgr, IoU: 0.4}
	mapPixels      = Overrides{Resize: pre.Stretch, Size: Size{512, 512}}
	cropPixels     = Overrides{Resize: pre.Stretch, Size: Size{224, 224}}

	classRow      = []post.Part{post.PartBox, post.PartClasses}
	objectnessRow = []post.Part{post.PartBox, post.PartObjectness, post.PartClasses}
	chosenRow     = []post.Part{post.PartBox, post.PartScore, post.PartClass}
	yolov5FaceRow = []post.Part{post.PartBox, post.PartObjectness, post.PartKeypoints, post.PartClasses}
	yolov7FaceRow = []post.Part{post.PartBox, post.PartObjectness, post.PartClasses, post.PartKeypoints}
	yolov7List    = []post.Part{post.PartImage, post.PartBox, post.PartClass, post.PartScore}
	pintoList     = []post.Part{post.PartImage, post.PartClass, post.PartScore, post.PartBox}

	chosenHead = post.Decoding{Coding: post.Corners, Selection: post.EachRow}
	queryHead  = post.Decoding{Unit: post.Relative, Selection: post.EachRow}
	pairHead   = post.Decoding{Unit: post.Relative, Selection: post.EveryClass}

	// People add one exporter's post-processing to another maker's network.
	yoloVariants = []variant{
		{signature: all(anyYOLO)},
		{signature: all(yoloxBoxes, focusStem), settings: Overrides{Scale: 1, BGR: bgr, Mean: defaults.Mean, Std: defaults.Std, Pad: "114"}},
	}
)

// decodedFamilies have graphs that compute their boxes.
var decodedFamilies = []family{
	{
		name: "dfine", aliases: []string{"deim"}, covers: "D-FINE, DEIM and the original RT-DETR",
		signature: all(takesSize, chosen, not(gridBoxes)), head: chosenHead, settings: dfinePixels,
	},
	{
		name: "rfdetr", covers: "RF-DETR", signature: all(queryLogits, named("dets"), named("labels")), head: pairHead,
		settings: Overrides{Resize: pre.Stretch, Mean: &imageNetMean, Std: &imageNetStd},
	},
	{
		name: "detr", aliases: []string{"yolos"}, covers: "Hugging Face's DETR and YOLOS",
		signature: all(queryLogits, configHasBackground), head: queryHead, scoring: post.Softmax,
		settings: Overrides{Resize: pre.Fit, Size: Size{800, 1333}, Filter: pre.Bilinear, Mean: &imageNetMean, Std: &imageNetStd},
	},
	{
		name: "detr-sigmoid", covers: "Hugging Face's RT-DETR, D-FINE and YOLO26",
		signature: all(queryLogits, configHasEachClass), head: pairHead, settings: dfinePixels,
	},
	{
		name: "rtdetr-end2end", covers: "Ultralytics' RT-DETR, with a score and a class",
		signature: all(rtdetrBoxes, has(post.PartScore)), parts: chosenRow, head: queryHead, settings: Overrides{Resize: pre.Stretch},
	},
	{
		name: "rtdetr", covers: "Ultralytics' RT-DETR, with a score per class",
		signature: all(rtdetrBoxes), parts: classRow, head: queryHead, settings: Overrides{Resize: pre.Stretch},
	},
	{
		name: "paddle", covers: "PaddleDetection's PicoDet and PP-YOLOE, with their post-processing",
		signature: all(either(takesScaleFactor, picoDetOutputs)), parts: []post.Part{post.PartClass, post.PartScore, post.PartBox},
		head: chosenHead, settings: picoPixels, various: true, variants: []variant{
			{signature: all(bins(8))},
			{signature: all(bins(17)), settings: Overrides{Size: defaults.Size, Mean: defaults.Mean, Std: defaults.Std}, various: true},
		},
	},
	{
		name: "tensorflow", covers: "TensorFlow's Object Detection API", signature: all(either(named("detection_boxes"), tensorFlowLists)),
		head:     post.Decoding{Coding: post.CornersYX, Unit: post.Relative, Selection: post.EachRow},
		settings: Overrides{Resize: pre.Native, Stride: 1, Mean: &half, Std: &half}, various: true, variants: []variant{{signature: all(takesBytes)}},
	},
	{
		name: "torchvision", covers: "torchvision's Faster R-CNN, RetinaNet, FCOS and SSD",
		signature: all(chosen, unbatched, resizesAndNormalises, not(anyYOLO)), head: chosenHead, settings: Overrides{Resize: pre.Native, Stride: 1},
	},
	{
		name: "yolov7-end2end", covers: "YOLOv7 with --end2end --max-wh", signature: all(columns(yolov7List...)),
		parts: yolov7List, head: chosenHead, various: true, variants: yoloVariants,
	},
	{
		name: "pinto", covers: "PINTO's model zoo, with its post-processing", signature: all(columns(post.PartImage, post.PartClass)),
		parts: pintoList, head: chosenHead, settings: Overrides{Resize: pre.Stretch}, various: true, variants: yoloVariants[1:],
	},
	{
		name: "yolo-nas", covers: "YOLO-NAS: flat, batched, or without NMS", signature: all(bins(17), yoloNASOutputs),
		parts: []post.Part{post.PartImage, post.PartBox, post.PartScore, post.PartClass}, head: chosenHead, fullInput: true,
	},
	{
		name: "yolov6-end2end", covers: "YOLOv6 with --end2end --ort", signature: all(has(post.PartCount)),
		head: chosenHead, various: true, variants: yoloVariants,
	},
	{
		name: "rtmdet", covers: "RTMDet, exported by mmdeploy", signature: all(rtmdetBoxes), head: chosenHead, fullInput: true,
		settings: Overrides{Resize: pre.TopLeft, Mean: &bgrMean, Std: &bgrStd, BGR: bgr},
		variants: []variant{{signature: all(stemWidth(8)), settings: Overrides{Size: Size{320, 320}}}}, // RTMDet-nano
	},
	{
		name: "yolox-decoded", covers: "YOLOX with --decode_in_inference",
		signature: all(yoloxBoxes, either(focusStem, columns(objectnessRow...))), parts: objectnessRow, settings: yoloxPixels,
	},
	{
		name: "end2end", aliases: []string{"yolov10"}, covers: "YOLOv10, end-to-end YOLO26, and exports with nms=True",
		signature: all(anyYOLO, chosen), parts: chosenRow, head: chosenHead,
	},
	{
		name: "yolov5-face", covers: "YOLOv5-face and the plate detectors made from it", signature: all(yolov5Boxes, pointsOf(2)),
		parts: yolov5FaceRow, keypointSize: 2, faces: true, settings: Overrides{IoU: 0.5},
	},
	{
		name: "yolov7-face", aliases: []string{"yolov7-plate", "yolov7-pose"}, covers: "YOLOv7-face, -plate and -pose",
		signature: all(yolov5Boxes, pointsOf(3)), parts: yolov7FaceRow, keypointSize: 3, faces: true, settings: Overrides{IoU: 0.45},
	},
	{name: "yolov5", covers: "YOLOv5, and YOLOv7 with --grid", signature: all(yolov5Boxes), parts: objectnessRow},
	{name: "yolov7", covers: "YOLOv7 with --grid", parts: objectnessRow, head: post.Decoding{Formula: post.ObjectnessOnly}},
	{name: "yolov6", covers: "YOLOv6", signature: all(constantObjectness), parts: objectnessRow},
	{
		name: "yolov8", aliases: []string{"yolov9", "yolo11", "yolo12", "yolov5u"}, covers: "YOLOv8, v9, 11, 12 and raw YOLO26",
		signature: all(anyYOLO), parts: classRow,
	},
	{
		name: "mmdeploy", covers: "other detectors that mmdeploy exports", signature: all(chosen, columns(post.PartBox, post.PartScore), not(unbatched)),
		head: chosenHead, fullInput: true, various: true,
		settings: Overrides{Resize: pre.TopLeft, Mean: &imageNetMean, Std: &imageNetStd, Pad: pre.PadZero},
	},
	{
		name: "ssd", aliases: []string{"ultraface"}, covers: "UltraFace and other SSDs that decode their boxes", signature: all(ssdBoxes),
		head: post.Decoding{Coding: post.Corners, Unit: post.Relative}, settings: ssdPixels, various: true, variants: []variant{
			{signature: all(has(post.PartKeypoints)), settings: Overrides{Scale: 1, Mean: retinaPixels.Mean, Std: defaults.Std, BGR: bgr, Size: defaults.Size}, various: true},
			{signature: all(ultraFaceLayers)},
		},
	},
	{
		name: "detections", covers: "any other detector that gives decoded boxes and their scores", signature: all(traced),
		head: post.Decoding{Coding: post.Corners}, fullInput: true, various: true,
	},
	{name: "custom", covers: `the head that the key "head" describes`, fullInput: true, various: true},
	{
		name: "owl", covers: "OWL-ViT and OWLv2, whose prompts describe their head", head: queryHead,
		settings: Overrides{Resize: pre.Stretch, Size: Size{768, 768}, Filter: pre.Bicubic, Mean: &clipMean, Std: &clipStd, Conf: 0.1},
	},
}

// The slots of which undecoded heads are made.
var (
	raw      = []layout.Kind{layout.Raw}
	logistic = []layout.Kind{layout.Sigmoid, layout.Raw}
	softmax  = []layout.Kind{layout.Softmax, layout.Raw}

	fourOffsets   = layout.Slot{Part: post.PartBox, Kinds: raw, Widths: []int{4}}
	fivePoints    = layout.Slot{Part: post.PartKeypoints, Kinds: raw, Widths: []int{10}}
	oneObjectness = layout.Slot{Part: post.PartObjectness, Kinds: logistic, Widths: []int{1}}
	oneClass      = layout.Slot{Part: post.PartClasses, Kinds: logistic, Widths: []int{1}}
	anyClasses    = layout.Slot{Part: post.PartClasses, Kinds: logistic}
	faceOrNot     = layout.Slot{Lead: post.PartBackground, Part: post.PartClasses, Kinds: softmax, Widths: []int{2}}
	// Rockchip's exports add the sum of the class scores, for a quick first test.
	scoreSum = layout.Slot{Kinds: []layout.Kind{layout.Computed}, Widths: []int{1}, Optional: true}

	yoloxSlots   = []layout.Slot{fourOffsets, oneObjectness, anyClasses}
	nanoDetSlots = []layout.Slot{{Part: post.PartClasses, Kinds: logistic[:1]}, {Part: post.PartBox, Kinds: raw, Widths: []int{4 * 8, 4 * 11}}}
	retinaSlots  = []layout.Slot{fourOffsets, faceOrNot, fivePoints}
)

// The makers' anchors and priors: for each stride, a width and a height for each.
var (
	yolov5Anchors     = [][]float64{{10, 13, 16, 30, 33, 23}, {30, 61, 62, 45, 59, 119}, {116, 90, 156, 198, 373, 326}}
	yolov7Anchors     = [][]float64{{12, 16, 19, 36, 40, 28}, {36, 75, 76, 55, 72, 146}, {142, 110, 192, 243, 459, 401}}
	yolov5FaceAnchors = [][]float64{{4, 5, 8, 10, 13, 16}, {23, 29, 43, 55, 73, 105}, {146, 217, 231, 300, 335, 433}}
	yolov7FaceAnchors = [][]float64{{4, 5, 6, 8, 10, 12}, {15, 19, 23, 30, 39, 52}, {72, 97, 123, 164, 209, 297}}
	// p6Anchors are those of both YOLOv5 and YOLOv7 with a fourth level.
	p6Anchors = [][]float64{{19, 27, 44, 40, 38, 94}, {96, 68, 86, 152, 180, 137}, {140, 301, 303, 264, 238, 542}, {436, 615, 739, 380, 925, 792}}

	retinaPriors = [][]float64{{16, 16, 32, 32}, {64, 64, 128, 128}, {256, 256, 512, 512}}
	// smallFacePriors began with the first YuNet, and UltraFace took them over.
	smallFacePriors = [][]float64{{10, 10, 16, 16, 24, 24}, {32, 32, 48, 48}, {64, 64, 96, 96}, {128, 128, 192, 192, 256, 256}}

	yoloxHead = post.Decoding{Coding: post.GridOffsets, Strides: []int{8, 16, 32}}
)

// undecodedFamilies leave the decoding of boxes to us. Their slots are part of their signatures.
var undecodedFamilies = []family{
	{
		name: "yunet", covers: "YuNet from 2023 on", signature: all(levels(3)), anchors: 1, slots: []layout.Slot{oneClass, oneObjectness, fourOffsets, fivePoints},
		head: post.Decoding{Coding: post.GridOffsets, Formula: post.GeometricMean}, settings: yunetPixels, keypointSize: 2, faces: true, fullInput: true,
	},
	{
		name: "yunet-2021", covers: "YuNet of 2021 and 2022", signature: all(levels(4)),
		slots:    []layout.Slot{{Lead: post.PartBox, Part: post.PartKeypoints, Kinds: raw, Widths: []int{14}}, faceOrNot, oneObjectness},
		head:     post.Decoding{Coding: post.PriorOffsets, Origin: post.CellCentre, Anchors: smallFacePriors, Formula: post.GeometricMean},
		settings: yunetPixels, keypointSize: 2, faces: true, fullInput: true,
	},
	{
		name: "scrfd", covers: "InsightFace's SCRFD, with or without keypoints", signature: all(either(levels(3), levels(5))), anchors: 2,
		slots: []layout.Slot{oneClass, fourOffsets, {Part: post.PartKeypoints, Kinds: raw, Widths: []int{10}, Optional: true}},
		head:  post.Decoding{Coding: post.Distances}, keypointSize: 2, faces: true, fullInput: true,
		settings: Overrides{Resize: pre.TopLeft, Mean: &half, Std: &over128, IoU: 0.4, Pad: pre.PadBlack},
	},
	{
		name: "retinaface", covers: "RetinaFace for PyTorch", signature: all(levels(3)), slots: retinaSlots, scoring: post.Softmax,
		head:     post.Decoding{Coding: post.PriorOffsets, Origin: post.CellCentre, Anchors: retinaPriors},
		settings: retinaPixels, keypointSize: 2, faces: true, fullInput: true,
	},
	{
		name: "retinaface-slim", covers: "RetinaFace on UltraFace's slim and RFB networks", signature: all(levels(4)), slots: retinaSlots, scoring: post.Softmax,
		head:     post.Decoding{Coding: post.PriorOffsets, Origin: post.CellCentre, Anchors: smallFacePriors},
		settings: retinaPixels, keypointSize: 2, faces: true, fullInput: true,
	},
	{
		name: "ultraface-raw", covers: "UltraFace without its post-processing", signature: all(ultraFaceLayers), scoring: post.Softmax,
		slots: []layout.Slot{fourOffsets, {Lead: post.PartBackground, Part: post.PartClasses, Kinds: softmax}},
		head:  post.Decoding{Coding: post.PriorOffsets, Origin: post.Spread, Anchors: smallFacePriors}, settings: ssdPixels,
	},
	{
		name: "nanodet", covers: "NanoDet", signature: all(levels(3)), anchors: 1, slots: nanoDetSlots, fullInput: true,
		head:     post.Decoding{Coding: post.DFL, Origin: post.MiddlePixel},
		settings: Overrides{Size: Size{320, 320}, Mean: &bgrMean, Std: &bgrStd, BGR: bgr, IoU: 0.6, Pad: pre.PadBlack},
	},
	{
		name: "nanodet-plus", covers: "NanoDet-Plus", signature: all(levels(4), outputs(1)), anchors: 1, slots: nanoDetSlots,
		head:     post.Decoding{Coding: post.DFL},
		settings: Overrides{Resize: pre.Stretch, Size: Size{416, 416}, Mean: &bgrMean, Std: &bgrStd, BGR: bgr, IoU: 0.6},
	},
	{
		name: "picodet", covers: "PicoDet without its post-processing", signature: all(levels(4), outputs(8)), anchors: 1, slots: nanoDetSlots,
		head: post.Decoding{Coding: post.DFL, Origin: post.CellCentre, Selection: post.ClassNMS}, settings: picoPixels,
	},
	{
		name: "yolov8-raw", covers: "YOLOv8, v9, v10, 11 and 12 cut off before their decoding", signature: all(not(levels(1))), anchors: 1,
		slots: []layout.Slot{{Part: post.PartBox, Kinds: raw, Widths: []int{4 * 16}}, anyClasses, scoreSum, {Part: post.PartKeypoints, Kinds: raw, Optional: true}},
		head:  post.Decoding{Coding: post.DFL, Origin: post.CellCentre},
	},
	{
		name: "yolov6-raw", aliases: []string{"yolo26-raw"}, covers: "YOLOv6 and YOLO26 cut off before their decoding",
		signature: all(either(ultralytics, scoreSums)), anchors: 1, slots: []layout.Slot{fourOffsets, anyClasses, scoreSum},
		head: post.Decoding{Coding: post.Distances, Origin: post.CellCentre},
	},
	{
		name: "yolox", covers: "YOLOX", signature: all(outputs(1), columns(objectnessRow...), not(logits)),
		anchors: 1, slots: yoloxSlots, parts: objectnessRow, head: yoloxHead, settings: yoloxPixels,
	},
	{
		name: "yolox-raw", covers: "YOLOX with a map for each stride", signature: all(focusStem),
		anchors: 1, slots: yoloxSlots, head: yoloxHead, settings: yoloxPixels,
	},
	{
		name: "yolox-legacy", covers: "YOLOX from before August 2021", anchors: 1, slots: yoloxSlots, parts: objectnessRow, head: yoloxHead,
		settings: Overrides{Resize: pre.TopLeft, Mean: &imageNetMean, Std: &imageNetStd},
	},
	{
		name: "yolov7-face-raw", covers: "YOLOv7-face, -plate and -pose without --grid", signature: all(secondLayer), anchors: 3, parts: yolov7FaceRow,
		head: post.Decoding{Coding: post.AnchorOffsets, Anchors: yolov7FaceAnchors}, settings: Overrides{IoU: 0.45}, keypointSize: 3, faces: true,
	},
	{
		name: "yolov5-face-raw", covers: "YOLOv5-face cut off before its decoding", signature: all(faceFields), anchors: 3, parts: yolov5FaceRow,
		head: post.Decoding{Coding: post.AnchorOffsets, Anchors: yolov5FaceAnchors}, settings: Overrides{IoU: 0.5}, keypointSize: 2, faces: true,
	},
	{
		name: "yolov7-tiny-raw", covers: "YOLOv7-tiny without --grid", signature: all(classFields, poolsToShrink, uses("LeakyRelu")), anchors: 3, parts: objectnessRow,
		head: post.Decoding{Coding: post.AnchorOffsets, Anchors: yolov5Anchors, Formula: post.ObjectnessOnly},
	},
	{
		name: "yolov7-raw", covers: "YOLOv7 without --grid", signature: all(classFields, poolsToShrink), anchors: 3, parts: objectnessRow,
		head: post.Decoding{Coding: post.AnchorOffsets, Anchors: yolov7Anchors, Formula: post.ObjectnessOnly},
	},
	{
		name: "yolov5-raw", covers: "YOLOv5 and YOLOv5-Lite cut off before their decoding", signature: all(classFields), anchors: 3, parts: objectnessRow,
		head: post.Decoding{Coding: post.AnchorOffsets, Anchors: yolov5Anchors},
	},
}

// torchHabit is the commonest recipe of a model from PyTorch, which keeps its backbone's.
var torchHabit = variant{signature: all(threePlanes), settings: imageNetPixels, various: true}

// taskFamilies give no rows of boxes. Their outputs tell the task, and so need no signature.
var taskFamilies = []family{
	{
		name: "classifier", covers: "any model with one score per class", task: result.Classify, various: true,
		settings: Overrides{Resize: pre.Crop, Size: Size{224, 224}, Filter: pre.Bilinear}, variants: []variant{
			{signature: all(ultralytics)},
			{signature: all(yolov5Metadata), settings: imageNetPixels},
			{signature: all(width(1000), shuffleNet), settings: Overrides{Keep: 0.875, Mean: &imageNetMean, Std: &imageNetStd}},
			{signature: all(width(10), mnist)},
			{signature: all(width(2), byPaddle, takesLine), settings: Overrides{Resize: pre.Height, Size: Size{48, 192}, Mean: &half, Std: &half, BGR: bgr}},
			{signature: all(width(1000), inColour), settings: Overrides{Keep: 0.875, Mean: &imageNetMean, Std: &imageNetStd}, various: true},
		},
	},
	{
		name: "semantic", covers: "DeepLab, SegFormer, U-Net and others with a class for each pixel", task: result.Semantic, various: true,
		settings: mapPixels, variants: []variant{
			{signature: all(ultralytics), settings: Overrides{Resize: pre.Letterbox}},
			{signature: all(tensorFlowDeepLab), settings: signedPixels},
			{signature: all(mediaPipeMatte)},
			{signature: all(byPaddle), settings: signedPixels, various: true},
			torchHabit,
		},
	},
	{
		name: "depth", covers: "MiDaS, Depth Anything and others with a depth for each pixel", task: result.Depth, various: true,
		settings: mapPixels, variants: []variant{
			{signature: all(ultralytics)},
			{signature: all(patches(14)), settings: Overrides{Size: Size{518, 518}, Mean: &imageNetMean, Std: &imageNetStd}}, // Depth Anything
			torchHabit,
		},
	},
	{
		name: "matte", covers: "MODNet, U2-Net and others that separate a subject from its background", task: result.Matte, various: true,
		settings: mapPixels, variants: []variant{{signature: all(mediaPipeMatte)}, {signature: all(named("fgr"), named("pha"))}},
	},
	{
		name: "image", covers: "super-resolution, denoising, enhancement and style transfer", task: result.Image, various: true,
		settings: Overrides{Resize: pre.Native, Stride: 8}, variants: []variant{
			{signature: all(endsInTanh), settings: signedPixels, various: true},
			{signature: all(shiftsByteMean), settings: Overrides{Scale: 1}},
			{signature: all(transfersStyle), settings: Overrides{Scale: 1}},
			{signature: all(restores)},
		},
	},
	{
		name: "embedder", covers: "DINOv2, CLIP, ArcFace and others that give a vector for comparing pictures", task: result.Embed, various: true,
		settings: cropPixels, variants: []variant{{signature: all(takesFace, linearNeck), settings: signedPixels}, {signature: all(takesFace), settings: signedPixels, various: true}},
	},
	{
		name: "landmarks", covers: "PFLD and others that place a fixed set of points", task: result.Landmarks, various: true,
		settings: cropPixels, variants: []variant{{signature: all(takesFace, pfldEnd)}, {signature: all(bodyHeatmaps), settings: imageNetPixels}, torchHabit},
	},
	{name: "values", covers: "regressors", task: result.Values, settings: cropPixels, various: true},
	{
		name: "ctc", aliases: []string{"crnn"}, covers: "PaddleOCR's recognisers, CRNN and others that read one line of text", task: result.Text, various: true,
		settings: Overrides{Resize: pre.Height, Size: Size{48, 320}, Stride: 1, Mean: &half, Std: &half, BGR: bgr}, variants: []variant{
			{signature: all(either(byPaddle, listsAlphabet)), settings: Overrides{TaskOverrides: TaskOverrides{Blank: "first"}}},
			{signature: all(fixedWidth), settings: Overrides{Resize: pre.Stretch}, various: true}, // a CRNN is not trained with padding
		},
	},
	{
		name: "db", aliases: []string{"dbnet"}, covers: "PaddleOCR's text detectors", task: result.OBB, various: true,
		settings: Overrides{Resize: pre.ShortSide, Size: Size{736, 2000}, Mean: &half, Std: &half, BGR: bgr},
		variants: []variant{{signature: all(byPaddle, not(unbatched))}},
	},
}

var families = slices.Concat(decodedFamilies, undecodedFamilies, taskFamilies)

// Names lists the families.
func Names() (names []string) {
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
