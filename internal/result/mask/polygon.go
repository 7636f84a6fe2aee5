package mask

import (
	"image"
	"math"
	"slices"

	"ortrun/internal/result/geom"
)

// fine is the number of steps to a pixel in the grid on which COCO's tools draw
// a polygon's edges.
const fine = 5

// FromPolygons fills the union of polygons, each given as x, y, x, y and so on.
func FromPolygons(polygons [][]float64, size image.Point) Mask {
	var runs []run
	for _, polygon := range polygons {
		runs = fill(runs, polygon, size)
	}
	return merge(runs)
}

// FromOutline fills a polygon that passes through a shape's border pixels, which
// are given by index and belong to the shape.
func FromOutline(outline []geom.Point, size image.Point) Mask {
	var runs []run
	centres := make([]float64, 0, 2*len(outline))
	for i, p := range outline {
		p, q := p.Clip(size), outline[(i+1)%len(outline)].Clip(size)
		centres = append(centres, p.X+0.5, p.Y+0.5)
		steps := math.Ceil(max(math.Abs(q.X-p.X), math.Abs(q.Y-p.Y), 1))
		for step := 0.0; step < steps; step++ {
			x, y := int(p.X+(q.X-p.X)*step/steps+0.5), int(p.Y+(q.Y-p.Y)*step/steps+0.5)
			if x < size.X && y < size.Y {
				runs = append(runs, run{uint32(x*size.Y + y), uint32(x*size.Y + y + 1)})
			}
		}
	}
	return merge(fill(runs, centres, size))
}

// fill appends a polygon's runs by the even-odd rule.
func fill(runs []run, polygon []float64, size image.Point) []run {
	// The conversions to float64, here and below, stop arm64 from fusing a
	// product with a sum, which would round differently.
	snap := func(v float64) int { // bounded as an int too, since NaN passes through min
		return min(max(int(float64(fine*min(v, 2*MaxSide))+0.5), -fine*MaxSide), 2*fine*MaxSide)
	}
	vertex := func(i int) image.Point { return image.Pt(snap(polygon[2*i]), snap(polygon[2*i+1])) }
	var crossings []uint32
	for i, n := 0, len(polygon)/2; i < n; i++ {
		crossings = cross(crossings, vertex(i), vertex((i+1)%n), size)
	}
	slices.Sort(crossings)
	for ; len(crossings) >= 2; crossings = crossings[2:] {
		runs = append(runs, run{crossings[0], crossings[1]})
	}
	return runs
}

// cross appends the first pixel under the edge from p to q in each column whose
// middle it passes. The edge is on the fine grid, and is stepped along its longer
// axis from the lower end.
func cross(crossings []uint32, p, q, size image.Point) []uint32 {
	steep := abs(q.Y-p.Y) > abs(q.X-p.X)
	if steep {
		p, q = image.Pt(p.Y, p.X), image.Pt(q.Y, q.X)
	}
	if p.X > q.X {
		p, q = q, p
	}
	if p == q {
		return crossings
	}
	slope := float64(q.Y-p.Y) / float64(q.X-p.X)
	at := func(step int) image.Point {
		along, across := p.X+step, int(float64(p.Y)+float64(slope*float64(step))+0.5)
		if steep {
			return image.Pt(across, along)
		}
		return image.Pt(along, across)
	}
	for step, a := 1, at(0); step <= q.X-p.X; step++ {
		b := at(step)
		if x := min(a.X, b.X); a.X != b.X && x%fine == fine/2 && x/fine < size.X {
			y := min(max(min(a.Y, b.Y)+fine/2, 0)/fine, size.Y)
			crossings = append(crossings, uint32(x/fine*size.Y+y))
		}
		a = b
	}
	return crossings
}

func abs(n int) int { return max(n, -n) }
