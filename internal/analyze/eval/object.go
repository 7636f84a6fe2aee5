package eval

import (
	"fmt"
	"image"
	"math"

	"github.com/go-json-experiment/json/jsontext"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
	"ortrun/internal/result/mask"
)

// object is an annotation or a prediction.
type object struct {
	box   rect
	area  float64 // decides between small, medium and large
	score float64
	class int32 // index into the dataset's classes
	crowd bool
	shape *shape // nil for a plain box
}

// rect is a box as COCO gives it. Going through corners would round differently,
// and move an IoU that lies on a threshold.
type rect struct{ x, y, w, h float64 }

func rectOf(b geom.Box) rect { return rect{b.X1, b.Y1, b.Width(), b.Height()} }

func (r rect) corners() geom.Box { return geom.Box{X1: r.x, Y1: r.y, X2: r.x + r.w, Y2: r.y + r.h} }

// size is rounded before use, so that arm64 cannot fuse it with a sum.
func (r rect) size() float64 { return float64(r.w * r.h) }

// extent returns the smallest box around points that take stride numbers each.
func extent(points []float64, stride int) rect {
	box := geom.Box{X1: points[0], Y1: points[1], X2: points[0], Y2: points[1]}
	for ; len(points) >= stride; points = points[stride:] {
		box = box.Union(geom.Box{X1: points[0], Y1: points[1], X2: points[0], Y2: points[1]})
	}
	return rectOf(box)
}

// shape is what an object has besides a box. Masks stay in the form that they
// came in until they are compared, which most never are.
type shape struct {
	segmentation jsontext.Value // COCO's polygons or RLE
	polygon      []float64      // x, y, x, y and so on
	found        *result.Mask

	keypoints []float64 // x, y and visibility of each
	labelled  int       // how many of an annotation's keypoints are given
}

func (o *object) has(k kind) bool {
	switch s := o.shape; {
	case k == boxes || s == nil:
		return k == boxes
	case k == masks:
		return s.segmentation != nil || s.polygon != nil || s.found != nil
	default:
		return len(s.keypoints) > 0
	}
}

func (o *object) keypoints() []float64 {
	if o.shape == nil {
		return nil
	}
	return o.shape.keypoints
}

// ignored says whether an annotation counts neither when found nor when missed.
func (o *object) ignored(k kind) bool {
	return o.crowd || k == keypoints && (o.shape == nil || o.shape.labelled == 0)
}

// pixels returns the object's mask, which is its box if it has no other.
func (o *object) pixels(size image.Point) (mask.Mask, error) {
	if min(size.X, size.Y) < 1 || max(size.X, size.Y) > mask.MaxSide {
		return nil, fmt.Errorf("masks need an image size from 1 to %d a side, found %dx%d", mask.MaxSide, size.X, size.Y)
	}
	switch s, b := o.shape, o.box.corners(); {
	case !o.has(masks):
		return mask.FromPolygons([][]float64{{b.X1, b.Y1, b.X1, b.Y2, b.X2, b.Y2, b.X2, b.Y1}}, size), nil
	case s.segmentation != nil:
		return decodeSegmentation(s.segmentation, size)
	case s.polygon != nil:
		return mask.FromPolygons([][]float64{s.polygon}, size), nil
	case s.found.Pixels != nil:
		return mask.FromPixels(s.found.Pixels, size), nil
	default:
		return mask.FromOutline(s.found.Outline, size), nil
	}
}

// objectOf converts a detection. An oriented box is its hull as a box, and itself
// as a mask.
func objectOf(d result.Detection, class int) object {
	o := object{box: rectOf(d.Box), score: d.Confidence, class: int32(class)}
	o.area = o.box.size()
	var s shape
	if d.Mask != nil && (d.Mask.Pixels != nil || d.Mask.Outline != nil) {
		s.found = d.Mask
	}
	if d.Corners != nil {
		for _, p := range d.Corners {
			s.polygon = append(s.polygon, p.X, p.Y)
		}
	}
	for _, k := range d.Keypoints {
		s.keypoints = append(s.keypoints, k.X, k.Y, k.Visible)
	}
	if s.found != nil || s.polygon != nil || s.keypoints != nil {
		o.shape = new(s)
	}
	return o
}

// boxIoU gives, against a crowd, the share of the prediction that lies in it.
func boxIoU(found, truth *object) float64 {
	shared := float64(found.box.corners().Overlap(truth.box.corners()))
	return overlapRatio(shared, found.box.size(), truth.box.size(), truth.crowd)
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
func oks(found, truth *object) float64 {
	got, want, b := found.keypoints(), truth.keypoints(), truth.box
	blind := visible(want) == 0
	sum, n, count := 0.0, 0, len(got)/3
	for i := range count {
		x, y := got[3*i], got[3*i+1]
		var dx, dy float64
		switch {
		case blind:
			dx, dy = max(b.x-b.w-x, x-(b.x+2*b.w), 0), max(b.y-b.h-y, y-(b.y+2*b.h), 0)
		case want[3*i+2] > 0:
			dx, dy = x-want[3*i], y-want[3*i+1]
		default:
			continue
		}
		sigma := 1 / float64(count) // as Ultralytics has it for other skeletons
		if count == len(cocoSigmas) {
			sigma = cocoSigmas[i] / 10
		}
		sum += math.Exp(-(dx*dx + dy*dy) / (4 * sigma * sigma) / (truth.area + epsilon) / 2)
		n++
	}
	return sum / float64(max(n, 1))
}

func visible(keypoints []float64) (n int) {
	for i := 2; i < len(keypoints); i += 3 {
		if keypoints[i] > 0 {
			n++
		}
	}
	return n
}
