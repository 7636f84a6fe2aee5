package geom

import "math"

// Rotated is a W by H box turned by Angle radians, clockwise on screen, about
// its centre.
type Rotated struct {
	Centre Point
	W, H   float64
	Angle  float64
}

// Quad is the four corners of a rotated box, in order around it.
type Quad [4]Point

// Corners returns r's corners in the order that Ultralytics reports them.
func (r Rotated) Corners() Quad {
	sin, cos := math.Sincos(r.Angle)
	corner := func(along, across float64) Point {
		x, y := along*r.W/2, across*r.H/2
		return Point{r.Centre.X + x*cos - y*sin, r.Centre.Y + x*sin + y*cos}
	}
	return Quad{corner(1, 1), corner(1, -1), corner(-1, -1), corner(-1, 1)}
}

// Rotated is the inverse of [Rotated.Corners].
func (q Quad) Rotated() Rotated {
	dx, dy := q[0].X-q[3].X, q[0].Y-q[3].Y
	return Rotated{
		Centre: Point{(q[0].X + q[2].X) / 2, (q[0].Y + q[2].Y) / 2},
		W:      math.Hypot(dx, dy),
		H:      math.Hypot(q[0].X-q[1].X, q[0].Y-q[1].Y),
		Angle:  math.Atan2(dy, dx),
	}
}

// Hull returns the smallest axis-aligned box that holds q.
func (q Quad) Hull() Box {
	hull := Box{q[0].X, q[0].Y, q[0].X, q[0].Y}
	for _, p := range q[1:] {
		hull = hull.Union(Box{p.X, p.Y, p.X, p.Y})
	}
	return hull
}

// ProbIoU is the probabilistic IoU: each box is read as the Gaussian with its
// own mean and covariance, and the result is 1 less their Hellinger distance.
func (r Rotated) ProbIoU(o Rotated) float64 {
	const eps = 1e-7 // keeps a box with no area finite
	xx1, yy1, xy1 := r.covariance()
	xx2, yy2, xy2 := o.covariance()
	xx, yy, xy := (xx1+xx2)/2, (yy1+yy2)/2, (xy1+xy2)/2
	det := xx*yy - xy*xy
	dx, dy := r.Centre.X-o.Centre.X, r.Centre.Y-o.Centre.Y

	apart := (yy*dx*dx - 2*xy*dx*dy + xx*dy*dy) / (8 * (det + eps))
	unlike := math.Log(det/(math.Abs(r.W*r.H*o.W*o.H)/144+eps)+eps) / 2
	bhattacharyya := max(apart+unlike, 0)
	return 1 - math.Sqrt(1-math.Exp(-bhattacharyya))
}

// covariance is that of a uniform distribution over r.
func (r Rotated) covariance() (xx, yy, xy float64) {
	sin, cos := math.Sincos(r.Angle)
	along, across := r.W*r.W/12, r.H*r.H/12
	return along*cos*cos + across*sin*sin, along*sin*sin + across*cos*cos, (along - across) * sin * cos
}
