package postprocess

import (
	"image"
	"math"
	"slices"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// DBSettings say how a DB (Differentiable Binarization) text detector's map
// becomes boxes. They have the meanings that PaddleOCR gives them.
type DBSettings struct {
	Threshold    float64 // a cell above it is text
	BoxThreshold float64 // the least mean probability within a box
	Unclip       float64 // a box grows on each side by this times its area over its perimeter
}

// findText makes a rotated box of each region of text in the map. The model marks
// only the core of a line, so the box is then grown. The steps and roundings are
// PaddleOCR's. The boxes are in reading order.
func (d *Decoder) findText(rec *result.Record, in batch, t geom.Transform) error {
	p, err := in.planes(1)
	if err != nil {
		return err
	}
	if d.head.Scoring != Direct {
		p.data = slices.Clone(p.data) // the outputs are not ours to change
		activate(p.data, d.head.Scoring)
	}
	const thinnest = 3 // cells
	settings := d.head.DB
	found := []result.Detection{}
	for _, region := range d.text.regions(&p, float32(settings.Threshold)) {
		core := geom.MinAreaRect(region)
		if min(core.W, core.H) < thinnest {
			continue
		}
		corners := wholeCorners(core.Corners())
		score := meanWithin(&p, corners)
		if score < d.leastScore(core) || !d.passes(0, float32(score)) {
			continue
		}
		line := geom.MinAreaRect(grow(corners, settings.Unclip*core.W*core.H/(2*(core.W+core.H))))
		quad := placeLine(line, &p, t)
		if placed := quad.Rotated(); min(line.W, line.H) >= thinnest+2 && min(placed.W, placed.H) >= thinnest+1 {
			found = append(found, result.Detection{Label: d.label(0, float32(score)), Box: quad.Hull(), Corners: &quad})
		}
	}
	if d.opts.ForReading && len(found) <= maxLines { // a character that lies in two boxes would be read twice
		found = joinPieces(found, t.Photo, 1.0/3)
	}
	rec.Detections = d.inReadingOrder(found)
	rec.Truncated = len(rec.Detections) < len(found)
	return nil
}

// leastScore returns the mean probability that the core of a line needs. On a tilted page
// whole lines fall just short of the model's threshold, as their boxes fit less tightly.
// Reading such a line then shows whether it is text.
func (d *Decoder) leastScore(core geom.Rotated) float64 {
	const long, leniency = 5, 0.7
	if d.opts.ForReading && max(core.W, core.H) >= long*min(core.W, core.H) {
		return leniency * d.head.DB.BoxThreshold
	}
	return d.head.DB.BoxThreshold
}

// wholeCorners drops the corners' fractions. The margin keeps a corner that lies
// exactly on a cell from falling into the one before it.
func wholeCorners(q geom.Quad) geom.Quad {
	const margin = 1e-6
	for i, p := range q {
		q[i] = geom.Point{X: math.Trunc(p.X + margin), Y: math.Trunc(p.Y + margin)}
	}
	return q
}

// meanWithin returns the mean of the cells in a convex quad, its edges included.
func meanWithin(p *planes, q geom.Quad) float64 {
	hull := q.Hull()
	total, cells := 0.0, 0
	for y := max(int(hull.Y1), 0); y <= min(int(hull.Y2), p.size.Y-1); y++ {
		left, right := crossing(q, float64(y))
		for x := max(int(math.Round(left)), 0); x <= min(int(math.Round(right)), p.size.X-1); x++ {
			total += float64(p.at(0, x, y))
			cells++
		}
	}
	return total / float64(max(cells, 1))
}

// crossing returns the leftmost and rightmost cell that a quad's edges touch in row y.
func crossing(q geom.Quad, y float64) (left, right float64) {
	left, right = math.Inf(1), math.Inf(-1)
	for i, a := range q {
		b := q[(i+1)%len(q)]
		if y < min(a.Y, b.Y) || y > max(a.Y, b.Y) {
			continue
		}
		from, to := min(a.X, b.X), max(a.X, b.X)
		if a.Y != b.Y {
			slope := (b.X - a.X) / (b.Y - a.Y)
			x, reach := a.X+(y-a.Y)*slope, max(math.Abs(slope)-1, 0)/2
			from, to = max(from, x-reach), min(to, x+reach)
		}
		left, right = min(left, from), max(right, to)
	}
	return left, right
}

// grow returns the outline, in whole cells, of all that lies within a distance of
// a convex quad. Each corner becomes an arc that strays by at most a quarter of a cell.
func grow(q geom.Quad, distance float64) []image.Point {
	// Rotated.Corners runs anticlockwise on the screen, so the normals' angles fall.
	normal := func(from, to geom.Point) float64 { return math.Atan2(to.X-from.X, from.Y-to.Y) }
	step := 2 * math.Acos(1-min(0.25/distance, 0.25))
	var outline []image.Point
	for i, corner := range q {
		from, to := normal(q[(i+3)%4], corner), normal(corner, q[(i+1)%4])
		turn := math.Mod(from-to+2*math.Pi, 2*math.Pi)
		add := func(angle float64) {
			sin, cos := math.Sincos(angle)
			outline = append(outline, image.Pt(int(math.Round(corner.X+distance*cos)), int(math.Round(corner.Y+distance*sin))))
		}
		for n := range max(int(math.Round(turn/step)), 1) {
			add(to + float64(n)*step)
		}
		add(from)
	}
	return outline
}

// placeLine maps a box from the map's cells to whole pixels of the photo.
func placeLine(line geom.Rotated, p *planes, t geom.Transform) geom.Quad {
	q := line.Corners()
	for i, corner := range q {
		q[i] = t.Point(geom.Point{X: corner.X * float64(t.Input.X) / float64(p.size.X), Y: corner.Y * float64(t.Input.Y) / float64(p.size.Y)})
	}
	return lineCorners(q, t.Photo)
}
