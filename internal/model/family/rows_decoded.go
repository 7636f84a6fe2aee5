package family

import (
	post "ortrun/internal/postprocess"
	pre "ortrun/internal/preprocess"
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
