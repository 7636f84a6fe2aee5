package textorder

import (
	"math"
	"slices"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// A stroke is a line's box, whose width runs along its text.
type stroke geom.Rotated

func strokeOf(d *result.Detection) stroke {
	if d.Corners == nil {
		return stroke{Centre: d.Box.Centre(), W: d.Box.Width(), H: d.Box.Height()}
	}
	bottomRight, topRight, topLeft, bottomLeft := d.Corners[0], d.Corners[1], d.Corners[2], d.Corners[3]
	along := geom.Point{X: topRight.X - topLeft.X + bottomRight.X - bottomLeft.X, Y: topRight.Y - topLeft.Y + bottomRight.Y - bottomLeft.Y}
	down := geom.Point{X: bottomLeft.X - topLeft.X + bottomRight.X - topRight.X, Y: bottomLeft.Y - topLeft.Y + bottomRight.Y - topRight.Y}
	return stroke{
		Centre: d.Corners.Hull().Centre(), Angle: math.Atan2(along.Y, along.X),
		W: math.Hypot(along.X, along.Y) / 2, H: math.Hypot(down.X, down.Y) / 2,
	}
}

// levelled returns the stroke's box on a page that lay at an angle, and has been turned level.
func (s stroke) levelled(angle float64) geom.Box {
	sin, cos := math.Sincos(angle)
	x, y := s.Centre.X*cos+s.Centre.Y*sin, s.Centre.Y*cos-s.Centre.X*sin
	if isAcross := math.Abs(math.Sin(s.Angle-angle)) > math.Sqrt2/2; isAcross {
		return geom.Centred(x, y, s.H, s.W)
	}
	return geom.Centred(x, y, s.W, s.H)
}

const degree = math.Pi / 180

// pageAngle returns the direction of the page's text, in radians clockwise from the x axis.
//
// The boxes' own angles are not exact enough. That of a short word is often 0 on a page
// that is tilted by 2 degrees, which moves a price by a whole row. So they only say where
// to search for the angle at which the rows and the margins line up best.
func pageAngle(strokes []stroke) float64 {
	const reach, steps = 4 * degree, 40
	rough := commonAngle(strokes)
	best, bestScore := rough, alignment(strokes, rough)
	for step := 1; step <= steps; step++ {
		offset := reach * float64(step) / steps
		for _, angle := range []float64{rough + offset, rough - offset} {
			if score := alignment(strokes, angle); score > bestScore {
				best, bestScore = angle, score
			}
		}
	}
	return best
}

// commonAngle returns the whole degree around which the most text lies.
func commonAngle(strokes []stroke) float64 {
	const spread = 5 // degrees
	var lengths [360]float64
	for _, s := range strokes {
		if math.IsNaN(s.Angle) {
			continue
		}
		nearest := int(math.Round(s.Angle / degree))
		for offset := -spread + 1; offset < spread; offset++ {
			lengths[(nearest+offset+360)%360] += s.W * (spread - math.Abs(float64(offset)))
		}
	}
	return float64(slices.Index(lengths[:], slices.Max(lengths[:]))) * degree
}

// alignment counts how many things line up on the page if it lies at an angle: the two
// ends of a line, and the centres, starts and ends of different lines.
func alignment(strokes []stroke, angle float64) (score float64) {
	var heights, centres, starts, ends []float64
	for _, s := range strokes {
		box := s.levelled(angle)
		heights = append(heights, s.H)
		centres, starts, ends = append(centres, box.Centre().Y), append(starts, box.X1), append(ends, box.X2)
	}
	tolerance := max(median(heights)/2, 1)
	closeness := func(distance float64) float64 { return max(1-math.Abs(distance)/tolerance, 0) }
	for _, s := range strokes {
		score += closeness(s.W * math.Sin(s.Angle-angle))
	}
	for _, places := range [][]float64{centres, starts, ends} {
		slices.Sort(places)
		for i := 1; i < len(places); i++ {
			score += closeness(places[i] - places[i-1])
		}
	}
	return score
}

// median returns the lower middle value. It reorders values, and returns 0 if there are none.
func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[(len(values)-1)/2]
}
