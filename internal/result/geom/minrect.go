package geom

import (
	"cmp"
	"image"
	"math"
	"slices"
)

// MinAreaRect returns the rotated box of least area that holds the points, of
// which there must be at least one. It reorders them.
func MinAreaRect(points []image.Point) Rotated {
	hull := convexHull(points)
	best := Rotated{Centre: Point{float64(points[0].X), float64(points[0].Y)}}
	least := math.Inf(1)
	// The best box has a side along an edge of the hull.
	for i, from := range hull {
		edge := hull[(i+1)%len(hull)].Sub(from)
		if edge == (image.Point{}) {
			continue
		}
		length := math.Hypot(float64(edge.X), float64(edge.Y))
		cos, sin := float64(edge.X)/length, float64(edge.Y)/length
		var extent Box // along the edge and across it, from its start
		for _, p := range hull {
			x, y := float64(p.X-from.X), float64(p.Y-from.Y)
			along, across := x*cos+y*sin, y*cos-x*sin
			extent = extent.Union(Box{along, across, along, across})
		}
		if extent.Area() < least {
			least = extent.Area()
			middle := extent.Centre()
			centre := Point{float64(from.X) + middle.X*cos - middle.Y*sin, float64(from.Y) + middle.X*sin + middle.Y*cos}
			best = Rotated{Centre: centre, W: extent.Width(), H: extent.Height(), Angle: math.Atan2(sin, cos)}
		}
	}
	return best
}

// convexHull is Andrew's monotone chain. It sorts points.
func convexHull(points []image.Point) []image.Point {
	slices.SortFunc(points, func(a, b image.Point) int { return cmp.Or(a.Y-b.Y, a.X-b.X) })
	turnsRight := func(a, b, c image.Point) bool { return (b.X-a.X)*(c.Y-a.Y) > (b.Y-a.Y)*(c.X-a.X) }
	var hull []image.Point
	for range 2 { // down one side, and back up the other
		start := len(hull)
		for _, p := range points {
			for len(hull) >= start+2 && !turnsRight(hull[len(hull)-2], hull[len(hull)-1], p) {
				hull = hull[:len(hull)-1]
			}
			hull = append(hull, p)
		}
		hull = hull[:len(hull)-1] // the other side starts there
		slices.Reverse(points)
	}
	return hull
}
