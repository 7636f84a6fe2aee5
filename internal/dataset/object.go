package dataset

import (
	"fmt"
	"image"

	"github.com/go-json-experiment/json/jsontext"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
	"ortrun/internal/result/mask"
)

// Object is an annotation or a prediction.
type Object struct {
	Box   Rect
	Area  float64 // decides between small, medium and large
	Score float64
	Class int32 // index into the dataset's classes
	// Crowd marks a region with many objects. Any number of predictions may lie
	// in it, and they count as neither right nor wrong.
	Crowd bool
	// Difficult marks one object that need not be found, as Pascal VOC does.
	Difficult bool
	// Repeated marks a line that its YOLO label file has more than once.
	Repeated bool
	Shape    *Shape // nil for a plain box
}

// Rect is a box as COCO gives it. Going through corners would round differently,
// and move an IoU that lies on a threshold.
type Rect struct{ X, Y, W, H float64 }

// RectOf converts a box that is given by its corners.
func RectOf(b geom.Box) Rect { return Rect{b.X1, b.Y1, b.Width(), b.Height()} }

// Corners is the inverse of [RectOf].
func (r Rect) Corners() geom.Box { return geom.Box{X1: r.X, Y1: r.Y, X2: r.X + r.W, Y2: r.Y + r.H} }

// Area is rounded before use, so that arm64 cannot fuse it with a sum.
func (r Rect) Area() float64 { return float64(r.W * r.H) }

// extent returns the smallest box around points that take stride numbers each.
func extent(points []float64, stride int) Rect {
	box := geom.Box{X1: points[0], Y1: points[1], X2: points[0], Y2: points[1]}
	for ; len(points) >= stride; points = points[stride:] {
		box = box.Union(geom.Box{X1: points[0], Y1: points[1], X2: points[0], Y2: points[1]})
	}
	return RectOf(box)
}

// Shape is what an object has besides a box. Masks stay in the form that they
// came in until they are compared, which most never are.
type Shape struct {
	segmentation jsontext.Value // COCO's polygons or RLE
	Polygon      []float64      // x, y, x, y and so on
	Found        *result.Mask

	Keypoints []float64 // x, y and visibility of each
	Labelled  int       // how many of an annotation's keypoints are given
}

// Has says whether the object has this part. Every object has a box.
func (o *Object) Has(k Part) bool {
	s := o.Shape
	switch {
	case k == Boxes || s == nil:
		return k == Boxes
	case k == Masks:
		return s.segmentation != nil || s.Polygon != nil || s.Found != nil
	default:
		return len(s.Keypoints) > 0
	}
}

// Keypoints returns x, y and visibility for each keypoint, or nil.
func (o *Object) Keypoints() []float64 {
	if o.Shape == nil {
		return nil
	}
	return o.Shape.Keypoints
}

// Pixels returns the object's mask, which is its box if it has no other.
func (o *Object) Pixels(size image.Point) (mask.Mask, error) {
	if min(size.X, size.Y) < 1 || max(size.X, size.Y) > mask.MaxSide {
		return nil, fmt.Errorf("masks need an image size from 1 to %d a side, found %dx%d", mask.MaxSide, size.X, size.Y)
	}
	s, b := o.Shape, o.Box.Corners()
	switch {
	case !o.Has(Masks):
		return mask.FromPolygons([][]float64{{b.X1, b.Y1, b.X1, b.Y2, b.X2, b.Y2, b.X2, b.Y1}}, size), nil
	case s.segmentation != nil:
		return decodeSegmentation(s.segmentation, size)
	case s.Polygon != nil:
		return mask.FromPolygons([][]float64{s.Polygon}, size), nil
	case s.Found.Pixels != nil:
		return s.Found.Pixels.Mask(size), nil
	default:
		return mask.FromOutline(s.Found.Outline, size), nil
	}
}

// Visible counts the keypoints whose visibility is above 0.
func Visible(keypoints []float64) (n int) {
	for i := 2; i < len(keypoints); i += 3 {
		if keypoints[i] > 0 {
			n++
		}
	}
	return n
}

// Part is a part of an object that can be compared with the same part of another.
type Part int

// The parts. Parts is their number.
const (
	Boxes Part = iota
	Masks
	Keypoints
	Parts
)
