package labels

import "slices"

// coco is indexed by category id. The gaps were never annotated.
var coco = [...]string{
	1: "person", "bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck", "boat", "traffic light", "fire hydrant",
	13: "stop sign", "parking meter", "bench", "bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe",
	27: "backpack", "umbrella",
	31: "handbag", "tie", "suitcase", "frisbee", "skis", "snowboard", "sports ball", "kite", "baseball bat",
	40: "baseball glove", "skateboard", "surfboard", "tennis racket", "bottle",
	46: "wine glass", "cup", "fork", "knife", "spoon", "bowl", "banana", "apple", "sandwich", "orange", "broccoli",
	57: "carrot", "hot dog", "pizza", "donut", "cake", "chair", "couch", "potted plant", "bed",
	67: "dining table",
	70: "toilet",
	72: "tv", "laptop", "mouse", "remote", "keyboard", "cell phone", "microwave", "oven", "toaster", "sink", "refrigerator",
	84: "book", "clock", "vase", "scissors", "teddy bear", "hair drier", "toothbrush",
}

// COCO returns the names of COCO's 80 classes, as most detectors number them.
func COCO() []string {
	return slices.DeleteFunc(COCO91(), func(name string) bool { return name == "" })
}

// COCO91 returns COCO's names by category id, from 0 to 90, with "" in the gaps.
func COCO91() []string { return slices.Clone(coco[:]) }

// COCOCategory returns the category id of one of the 80 classes, and class + 1
// for any other.
func COCOCategory(class int) int {
	seen := 0
	for id, name := range &coco {
		if name == "" {
			continue
		}
		if seen == class {
			return id
		}
		seen++
	}
	return class + 1
}
