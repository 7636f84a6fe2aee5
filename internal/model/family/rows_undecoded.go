package family

import (
	"ortrun/internal/model/layout"
	post "ortrun/internal/postprocess"
	pre "ortrun/internal/preprocess"
)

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
