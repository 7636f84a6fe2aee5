package draw

import (
	"math"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

const (
	cocoKeypoints = 17
	minVisible    = 0.5

	leftSide  colour = 0x2ee6a6
	rightSide colour = 0xff9d2e
	middle    colour = 0xf2f4ff
)

// bones joins COCO's keypoints: the nose, then the left and right eye, ear,
// shoulder, elbow, wrist, hip, knee and ankle.
var bones = [...][2]int{
	{5, 6}, {11, 12}, {5, 11}, {6, 12}, // trunk
	{0, 1}, {0, 2}, {1, 3}, {2, 4}, {3, 5}, {4, 6}, // head and neck
	{5, 7}, {7, 9}, {6, 8}, {8, 10}, // arms
	{11, 13}, {13, 15}, {12, 14}, {14, 16}, // legs
}

func sideColour(keypoint int) colour {
	switch {
	case keypoint == 0:
		return middle
	case keypoint%2 == 1:
		return leftSide
	}
	return rightSide
}

// faceContours are the lines of the 68-point scheme of iBUG 300-W: the jaw, the
// brows, the nose's bridge and base, and then the closed eyes and lips.
var faceContours = []struct {
	first, last int
	closed      bool
}{
	{0, 16, false}, {17, 21, false}, {22, 26, false}, {27, 30, false}, {31, 35, false},
	{36, 41, true}, {42, 47, true}, {48, 59, true}, {60, 67, true},
}

const faceLandmarks = 68

// landmarks draws a body's skeleton, a face's contours, or any other points as dots.
func (c canvas) landmarks(rec *result.Record) {
	points := rec.Keypoints
	if len(points) == 0 {
		return
	}
	hull := geom.Centred(points[0].X, points[0].Y, 0, 0)
	for _, p := range points {
		hull = hull.Union(geom.Centred(p.X, p.Y, 0, 0))
	}
	if len(points) <= cocoKeypoints {
		c.pose(&result.Detection{Box: hull, Keypoints: points})
		return
	}
	// The dots must leave room between them, however small the face is.
	radius := max(min(math.Sqrt(hull.Area()/float64(len(points)))/7, 1.2*float64(c.line)), 0.8)
	if len(points) == faceLandmarks {
		for _, contour := range faceContours {
			for i := contour.first; i < contour.last; i++ {
				c.stroke(points[i].Point, points[i+1].Point, 0.7*radius, leftSide)
			}
			if contour.closed {
				c.stroke(points[contour.last].Point, points[contour.first].Point, 0.7*radius, leftSide)
			}
		}
	}
	for _, p := range points {
		if p.Visible >= minVisible {
			c.dot(p.Point, radius, leftSide)
		}
	}
}

// pose draws a person's skeleton, or any other set of keypoints as dots.
func (c canvas) pose(d *result.Detection) {
	points, person := d.Keypoints, len(d.Keypoints) == cocoKeypoints
	// A distant person would vanish under full-size joints.
	width := float64(c.line)
	if fitting := math.Sqrt(d.Box.Area()) / 50; fitting < width {
		width = max(fitting, width/2, 1)
	}
	if person {
		for _, bone := range bones {
			from, to := points[bone[0]], points[bone[1]]
			ink := sideColour(bone[1])
			if bone[0] != 0 && ink != sideColour(bone[0]) {
				ink = middle
			}
			if from.Visible >= minVisible && to.Visible >= minVisible {
				c.stroke(from.Point, to.Point, width, ink)
			}
		}
	}
	for i, p := range points {
		ink := classColour(i + 1)
		if person {
			ink = sideColour(i)
		}
		if p.Visible >= minVisible {
			c.dot(p.Point, 1.7*width, black)
			c.dot(p.Point, 1.35*width, ink)
		}
	}
}
