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
