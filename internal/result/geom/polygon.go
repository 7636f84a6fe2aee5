package geom

// SignedArea returns a polygon's area, which is positive if its corners go
// clockwise on screen and negative if they go the other way.
func SignedArea(polygon []Point) (area float64) {
	for i, p := range polygon {
		q := polygon[(i+1)%len(polygon)]
		area += (p.X*q.Y - q.X*p.Y) / 2
	}
	return area
}
