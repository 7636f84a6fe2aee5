package dataset

import (
	"cmp"
	"fmt"
	"image"
	"math"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/base/hint"
)

// poseArea is the share of a box that a body is taken to fill, as Ultralytics and
// CrowdPose do where there is no mask.
const poseArea = 0.53

// parse reads a label file. A repeated line counts once, as in Ultralytics.
func (l *yoloLayout) parse(content string) (objects []Object, err error) {
	seen := map[string]int{} // the index of each line's object
	for i, line := range splitLines(content) {
		fields := strings.Fields(line)
		key := strings.Join(fields, " ")
		if len(fields) == 0 {
			continue
		}
		if earlier, repeated := seen[key]; repeated {
			objects[earlier].Repeated = true
			continue
		}
		seen[key] = len(objects)
		o, err := l.parseLine(fields)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		objects = append(objects, o)
	}
	return objects, nil
}

func (l *yoloLayout) parseLine(fields []string) (o Object, err error) {
	numbers := make([]float64, len(fields))
	for i, field := range fields {
		numbers[i], err = strconv.ParseFloat(field, 64)
		if err != nil || math.IsNaN(numbers[i]) {
			return o, fmt.Errorf("found %.40q, expected numbers with spaces between them and a point for decimals", field)
		}
	}
	class, v, classes := numbers[0], numbers[1:], cmp.Or(len(l.names), maxClasses)
	if class != math.Trunc(class) || class < 0 || class >= float64(classes) {
		return o, fmt.Errorf("found the class %s, expected one from 0 to %d", fields[0], classes-1)
	}
	o.Class = int32(class)
	stride := l.keypoints[1]
	switch {
	case stride > 0 && len(v) != 4+l.keypoints[0]*stride:
		return o, fmt.Errorf("found %d numbers, expected %d for kpt_shape %v",
			len(fields), 5+l.keypoints[0]*stride, l.keypoints)
	case stride > 0 || len(v) == 4:
	case len(v) >= 6 && len(v)%2 == 0:
		o.Box, o.Shape = extent(v, 2), &Shape{Polygon: v}
		return o, checkFractions(v)
	case len(v) > 4 && (len(v)-4)%3 == 0:
		stride = 3
	default:
		return o, hint.With(fmt.Errorf("found %d numbers, expected a class and then a box, a polygon, or a box with keypoints", len(fields)),
			"annotations have no column of confidences")
	}
	o.Box = Rect{v[0] - v[2]/2, v[1] - v[3]/2, v[2], v[3]}
	if stride > 0 {
		o.Shape = parseKeypoints(v[4:], stride)
	}
	return o, checkFractions(v[:4])
}

// parseKeypoints takes a negative position without a visibility for "not labelled".
func parseKeypoints(v []float64, stride int) *Shape {
	s := &Shape{}
	for point := range slices.Chunk(v, stride) {
		seen := 0.0
		if stride == 3 {
			seen = point[2]
		} else if min(point[0], point[1]) >= 0 {
			seen = 1
		}
		s.Keypoints = append(s.Keypoints, point[0], point[1], seen)
	}
	s.Labelled = Visible(s.Keypoints)
	return s
}

// checkFractions allows for objects that hang over the edge, and catches pixels.
func checkFractions(v []float64) error {
	for _, f := range v {
		if f < -0.5 || f > 1.5 {
			return fmt.Errorf("found the coordinate %g, expected a fraction of the image's width or height", f)
		}
	}
	return nil
}

// InPixels returns a copy of p's objects, for a picture of this size.
func (d *Dataset) InPixels(p *Image, size image.Point) []Object {
	objects := slices.Clone(p.Objects)
	if d.Format != YOLO {
		return objects
	}
	w, h := float64(size.X), float64(size.Y)
	scale := func(points []float64, stride int) []float64 {
		points = slices.Clone(points)
		for point := range slices.Chunk(points, stride) {
			point[0], point[1] = point[0]*w, point[1]*h
		}
		return points
	}
	for i := range objects {
		o := &objects[i]
		o.Box = Rect{o.Box.X * w, o.Box.Y * h, o.Box.W * w, o.Box.H * h}
		o.Area = o.Box.Area()
		s := o.Shape
		if s != nil {
			o.Shape = &Shape{Polygon: scale(s.Polygon, 2), Keypoints: scale(s.Keypoints, 3), Labelled: s.Labelled}
		}
		if o.Has(Keypoints) {
			o.Area *= poseArea
		}
	}
	return objects
}
