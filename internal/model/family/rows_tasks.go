package family

import (
	pre "ortrun/internal/preprocess"
	"ortrun/internal/result"
)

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
