package eval

import (
	"math"

	"ortrun/internal/dataset"
	"ortrun/internal/result"
)

// boxIoU gives, against a crowd, the share of the prediction that lies in it.
func boxIoU(found, truth *dataset.Object) float64 {
	shared := float64(found.Box.Corners().Overlap(truth.Box.Corners()))
	return overlapRatio(shared, found.Box.Area(), truth.Box.Area(), truth.Crowd)
}

func overlapRatio(shared, found, truth float64, crowd bool) float64 {
	switch {
	case shared == 0:
		return 0
	case crowd:
		return shared / found
	}
	return shared / (found + truth - shared)
}

// cocoSigmas are the spreads of COCO's 17 keypoints, times ten.
var cocoSigmas = [...]float64{.26, .25, .25, .35, .35, .79, .79, .72, .72, .62, .62, 1.07, 1.07, .87, .87, .89, .89}

// epsilon is the gap between 1 and the next float64, with which pycocotools
// guards its divisions.
const epsilon = 0x1p-52

// oks is COCO's object keypoint similarity. Where truth has no visible keypoint,
// distances are to a box three times its size.
func oks(found, truth *dataset.Object, sigmas []float64) float64 {
	got, want, b := found.Keypoints(), truth.Keypoints(), truth.Box
	blind := dataset.Visible(want) == 0
	sum, n, count := 0.0, 0, len(got)/3
	for i := range count {
		x, y := got[3*i], got[3*i+1]
		var dx, dy float64
		switch {
		case blind:
			dx, dy = max(b.X-b.W-x, x-(b.X+2*b.W), 0), max(b.Y-b.H-y, y-(b.Y+2*b.H), 0)
		case want[3*i+2] > 0:
			dx, dy = x-want[3*i], y-want[3*i+1]
		default:
			continue
		}
		sigma := 1 / float64(count) // as Ultralytics has it for other skeletons
		if len(sigmas) > 0 {
			sigma = sigmas[i]
		} else if count == len(cocoSigmas) {
			sigma = cocoSigmas[i] / 10
		}
		sum += math.Exp(-(dx*dx + dy*dy) / (4 * sigma * sigma) / (truth.Area + epsilon) / 2)
		n++
	}
	return sum / float64(max(n, 1))
}

// ignored says whether an annotation counts neither when found nor when missed.
func ignored(o *dataset.Object, k dataset.Part) bool {
	return o.Crowd || o.Difficult || k == dataset.Keypoints && (o.Shape == nil || o.Shape.Labelled == 0)
}

// objectOf converts a detection. An oriented box is its hull as a box, and itself
// as a mask.
func objectOf(d result.Detection, class int) dataset.Object {
	o := dataset.Object{Box: dataset.RectOf(d.Box), Score: d.Confidence, Class: int32(class)}
	o.Area = o.Box.Area()
	var s dataset.Shape
	if d.Mask != nil && (d.Mask.Pixels != nil || d.Mask.Outline != nil) {
		s.Found = d.Mask
	}
	if d.Corners != nil {
		for _, p := range d.Corners {
			s.Polygon = append(s.Polygon, p.X, p.Y)
		}
	}
	for _, k := range d.Keypoints {
		s.Keypoints = append(s.Keypoints, k.X, k.Y, k.Visible)
	}
	if s.Found != nil || s.Polygon != nil || s.Keypoints != nil {
		o.Shape = new(s)
	}
	return o
}
