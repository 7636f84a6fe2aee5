package geom

// Affine maps a point (x, y) to Origin + x*X + y*Y.
type Affine struct{ Origin, X, Y Point }

// Apply maps p.
func (a Affine) Apply(p Point) Point {
	return Point{a.Origin.X + p.X*a.X.X + p.Y*a.Y.X, a.Origin.Y + p.X*a.X.Y + p.Y*a.Y.Y}
}

// Inverse returns the map that undoes a, and false if a flattens the plane.
func (a Affine) Inverse() (Affine, bool) {
	det := a.X.X*a.Y.Y - a.X.Y*a.Y.X
	if !(det > 0 || det < 0) {
		return Affine{}, false
	}
	inverse := Affine{X: Point{a.Y.Y / det, -a.X.Y / det}, Y: Point{-a.Y.X / det, a.X.X / det}}
	inverse.Origin = inverse.Apply(Point{-a.Origin.X, -a.Origin.Y})
	return inverse, true
}

// Similarity returns the rotation, scaling and shift that bring the points of from
// nearest to those of to, by least squares. It never mirrors.
func Similarity(from, to []Point) Affine {
	fromMean, toMean := mean(from), mean(to)
	var cos, sin, spread float64 // the first two are times the scale and the spread
	for i := range from {
		p := Point{from[i].X - fromMean.X, from[i].Y - fromMean.Y}
		q := Point{to[i].X - toMean.X, to[i].Y - toMean.Y}
		cos += p.X*q.X + p.Y*q.Y
		sin += p.X*q.Y - p.Y*q.X
		spread += p.X*p.X + p.Y*p.Y
	}
	a := Affine{X: Point{cos / spread, sin / spread}, Y: Point{-sin / spread, cos / spread}}
	moved := a.Apply(fromMean)
	a.Origin = Point{toMean.X - moved.X, toMean.Y - moved.Y}
	return a
}

func mean(points []Point) (m Point) {
	for _, p := range points {
		m.X += p.X / float64(len(points))
		m.Y += p.Y / float64(len(points))
	}
	return m
}

// Corners returns b's corners, clockwise from the top left.
func (b Box) Corners() Quad { return Quad{{b.X1, b.Y1}, {b.X2, b.Y1}, {b.X2, b.Y2}, {b.X1, b.Y2}} }
