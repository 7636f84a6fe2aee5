package family

import (
	"ortrun/internal/model/family/trace"
	post "ortrun/internal/postprocess"
	pre "ortrun/internal/preprocess"
	"ortrun/internal/result"
)

// The slots of which signatures are made.
var (
	rawOnly     = []trace.Kind{trace.Raw}
	sigmoidOnly = []trace.Kind{trace.Sigmoid}
	anyLogistic = []trace.Kind{trace.Sigmoid, trace.Raw}

	fourOffsets    = slot{part: post.PartBox, kinds: rawOnly, widths: []int{4}}
	fivePoints     = slot{part: post.PartKeypoints, kinds: rawOnly, widths: []int{10}}
	oneObjectness  = slot{part: post.PartObjectness, kinds: anyLogistic, widths: []int{1}}
	oneClass       = slot{part: post.PartClasses, kinds: anyLogistic, widths: []int{1}}
	anyClasses     = slot{part: post.PartClasses, kinds: anyLogistic}
	faceOrNot      = slot{lead: post.PartBackground, part: post.PartClasses, kinds: []trace.Kind{trace.Softmax, trace.Raw}, widths: []int{2}}
	nanoDetSlots   = []slot{{part: post.PartClasses, kinds: sigmoidOnly}, {part: post.PartBox, kinds: rawOnly, widths: []int{4 * 8, 4 * 11}}}
	retinaSlots    = []slot{fourOffsets, faceOrNot, fivePoints}
	optionalPoints = slot{part: post.PartKeypoints, kinds: rawOnly, widths: []int{10}, optional: true}
	// Rockchip's exports add the sum of the class scores, for a quick first test.
	scoreSum = slot{part: post.PartSkip, kinds: []trace.Kind{trace.Computed}, widths: []int{1}, optional: true}
	// These are keypoints, or mask weights where there are prototypes.
	yoloExtra = slot{part: post.PartKeypoints, kinds: rawOnly, optional: true}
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
)

var (
	yunetPixels  = Overrides{Resize: pre.TopLeft, Scale: 1, BGR: new(true), IoU: 0.3, PixelOverrides: onBlack}
	retinaPixels = Overrides{Scale: 1, Mean: &Triple{104, 117, 123}, BGR: new(true), IoU: 0.4}
	rawTasks     = []result.Task{result.Detect, result.Segment, result.Pose}
)

// rawFamilies leave the decoding of boxes to us. The strides, the number of
// anchors and the order of the outputs are read from each file's graph.
var rawFamilies = []family{
	{
		name: "yunet", covers: "YuNet from 2023 on", tasks: boxesPoints, finder: bySignature, faces: true, fullInput: true,
		signature: &signature{slots: []slot{oneClass, oneObjectness, fourOffsets, fivePoints}, anchors: 1},
		head:      post.Decoding{Coding: post.GridOffsets, Formula: post.GeometricMean},
		pixels:    yunetPixels,
	},
	{
		name: "yunet-2021", covers: "YuNet of 2021 and 2022", tasks: boxesPoints, finder: bySignature, faces: true, fullInput: true,
		signature: &signature{slots: []slot{
			{lead: post.PartBox, part: post.PartKeypoints, kinds: rawOnly, widths: []int{14}},
			{lead: post.PartBackground, part: post.PartClasses, kinds: []trace.Kind{trace.Softmax}, widths: []int{2}},
			{part: post.PartObjectness, kinds: rawOnly, widths: []int{1}},
		}},
		// OpenCV's FaceDetectorYN gives the width the first variance, and the height the second.
		head: post.Decoding{
			Coding: post.PriorOffsets, Origin: post.CellCentre, Anchors: smallFacePriors, Variances: [4]float64{0.1, 0.1, 0.1, 0.2}, Formula: post.GeometricMean,
		},
		pixels: yunetPixels,
	},
	{
		name: "scrfd", covers: "InsightFace's SCRFD, with or without keypoints", tasks: boxesPoints, finder: bySignature, faces: true, fullInput: true,
		signature: &signature{slots: []slot{oneClass, fourOffsets, optionalPoints}, anchors: 2},
		head:      post.Decoding{Coding: post.Distances},
		pixels:    Overrides{Resize: pre.TopLeft, Mean: &half, Std: &over128, IoU: 0.4, PixelOverrides: onBlack},
	},
	{
		name: "retinaface", covers: "RetinaFace for PyTorch", tasks: boxesPoints, finder: bySignature, faces: true, fullInput: true,
		signature: &signature{slots: retinaSlots},
		head:      post.Decoding{Coding: post.PriorOffsets, Origin: post.CellCentre, Anchors: retinaPriors},
		pixels:    retinaPixels,
	},
	{
		name: "retinaface-slim", covers: "RetinaFace on UltraFace's slim and RFB networks", tasks: boxesPoints, finder: bySignature, faces: true, fullInput: true,
		signature: &signature{slots: retinaSlots},
		head:      post.Decoding{Coding: post.PriorOffsets, Origin: post.CellCentre, Anchors: smallFacePriors},
		pixels:    retinaPixels,
	},
	{
		name: "ultraface-raw", covers: "UltraFace without its post-processing", tasks: detectOnly, finder: bySignature,
		signature: &signature{slots: []slot{fourOffsets, {lead: post.PartBackground, part: post.PartClasses, kinds: faceOrNot.kinds}}},
		head:      post.Decoding{Coding: post.PriorOffsets, Origin: post.Spread, Anchors: smallFacePriors},
		pixels:    ssdPixels,
	},
	{
		name: "nanodet", covers: "NanoDet", tasks: detectOnly, finder: bySignature, fullInput: true,
		signature: &signature{slots: nanoDetSlots, anchors: 1, needs: threeLevels},
		head:      post.Decoding{Coding: post.DFL, Origin: post.MiddlePixel},
		pixels:    Overrides{Size: Size{320, 320}, Mean: &imageNetMeanBGR, Std: &imageNetStdBGR, BGR: new(true), IoU: 0.6, PixelOverrides: onBlack},
	},
	{
		name: "nanodet-plus", covers: "NanoDet-Plus", tasks: detectOnly, finder: bySignature,
		signature: &signature{slots: nanoDetSlots, anchors: 1, needs: fourLevels | oneOutput},
		head:      post.Decoding{Coding: post.DFL},
		pixels:    Overrides{Resize: pre.Stretch, Size: Size{416, 416}, Mean: &imageNetMeanBGR, Std: &imageNetStdBGR, BGR: new(true), IoU: 0.6},
	},
	{
		name: "picodet", covers: "PicoDet without its post-processing", tasks: detectOnly, finder: bySignature,
		signature: &signature{slots: nanoDetSlots, anchors: 1, needs: fourLevels | separateOutputs},
		head:      post.Decoding{Coding: post.DFL, Origin: post.CellCentre, Selection: post.ClassNMS},
		pixels:    picoPixels,
	},
	{
		name: "yolov8-raw", covers: "YOLOv8, v9, v10, 11 and 12 cut off before their decoding", tasks: rawTasks, finder: bySignature,
		signature: &signature{slots: []slot{{part: post.PartBox, kinds: rawOnly, widths: []int{4 * 16}}, anyClasses, scoreSum, yoloExtra}, anchors: 1},
		head:      post.Decoding{Coding: post.DFL, Origin: post.CellCentre},
	},
	{
		name: "yolov6-raw", aliases: []string{"yolo26-raw"}, covers: "YOLOv6 and YOLO26 cut off before their decoding", tasks: detectOnly, finder: bySignature,
		signature: &signature{slots: []slot{fourOffsets, anyClasses, scoreSum}, anchors: 1, needs: yoloMaker},
		head:      post.Decoding{Coding: post.Distances, Origin: post.CellCentre},
	},
	{
		name: "yolox-raw", covers: "YOLOX with a map for each stride", tasks: detectOnly, finder: bySignature,
		signature: &signature{slots: []slot{fourOffsets, oneObjectness, anyClasses}, anchors: 1, needs: focusStem},
		head:      yoloxHead,
		pixels:    yoloxPixels,
	},

	// These have one layer for all their parts, so recognise_anchors.go has their evidence.
	{
		name: "yolov5-raw", covers: "YOLOv5 and YOLOv5-Lite cut off before their decoding", tasks: boxesMasks, finder: inAnchors,
		parts: objectnessRow, head: post.Decoding{Coding: post.AnchorOffsets, Anchors: yolov5Anchors},
	},
	{
		name: "yolov7-raw", covers: "YOLOv7 without --grid", tasks: boxesMasks, finder: inAnchors,
		parts: objectnessRow, head: post.Decoding{Coding: post.AnchorOffsets, Anchors: yolov7Anchors, Formula: post.ObjectnessOnly},
	},
	{
		name: "yolov7-tiny-raw", covers: "YOLOv7-tiny without --grid", tasks: detectOnly, finder: inAnchors,
		parts: objectnessRow, head: post.Decoding{Coding: post.AnchorOffsets, Anchors: yolov5Anchors, Formula: post.ObjectnessOnly},
	},
	{
		name: "yolov5-face-raw", covers: "YOLOv5-face cut off before its decoding", tasks: boxesPoints, finder: inAnchors, faces: true,
		parts: []post.Part{post.PartBox, post.PartObjectness, post.PartKeypoints, post.PartClasses},
		head:  post.Decoding{Coding: post.AnchorOffsets, Anchors: yolov5FaceAnchors}, pixels: Overrides{IoU: 0.5},
	},
	{
		name: "yolov7-face-raw", covers: "YOLOv7-face, -plate and -pose without --grid", tasks: boxesPoints, finder: inAnchors, faces: true,
		parts: []post.Part{post.PartBox, post.PartObjectness, post.PartClasses, post.PartKeypoints},
		head:  post.Decoding{Coding: post.AnchorOffsets, Anchors: yolov7FaceAnchors}, pixels: Overrides{IoU: 0.45},
	},
}
