package postprocess

import (
	"image"
	"math"
	"slices"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
	"ortrun/internal/result/mask"
)

// tracer finds the outermost borders of a mask, by the second algorithm of
// Suzuki and Abe (1985), on which OpenCV's findContours rests too.
type tracer struct {
	cells []cell // the mask with a margin of one empty cell
	width int
}

type cell uint8

const (
	empty     cell = iota
	solid          // not yet seen on a border
	border         // on a traced border
	rightEdge      // on a traced border, with the outside to its right
)

// mask measures and outlines pixels, and returns nil if there are none. It keeps
// pixels. Only the object's own cells are touched, and they are left empty again.
func (t *tracer) mask(pixels mask.Spans) *result.Mask {
	if len(pixels) == 0 {
		return nil
	}
	bounds := pixels.Bounds()
	t.width = bounds.Dx() + 2
	t.cells = resized(t.cells, t.width*(bounds.Dy()+2))
	solids := slices.Repeat([]cell{solid}, bounds.Dx())
	cellsOf := func(s mask.Span) (start int, cells []cell) {
		start = (int(s.Y)-bounds.Min.Y+1)*t.width + int(s.X1) - bounds.Min.X + 1
		return start, t.cells[start:][:s.X2-s.X1]
	}
	for _, span := range pixels {
		_, cells := cellsOf(span)
		copy(cells, solids)
	}

	var outline []geom.Point
	within := false // of a border that is traced already
	for _, span := range pixels {
		start, cells := cellsOf(span)
		if !within && cells[0] == solid {
			outline = join(outline, t.follow(start, bounds.Min))
		}
		for _, c := range slices.Backward(cells) { // the last border crossed decides
			if c >= border {
				within = c == border
				break
			}
		}
	}
	for _, span := range pixels {
		_, cells := cellsOf(span)
		clear(cells)
	}
	return &result.Mask{Area: pixels.Area(), Outline: slices.Clone(outline), Pixels: pixels}
}

// follow walks anticlockwise round the border whose topmost, leftmost cell is
// start, and returns the points at which it turns.
func (t *tracer) follow(start int, origin image.Point) []geom.Point {
	const east, west = 0, 4
	w := t.width
	steps := [8]int{1, 1 - w, -w, -1 - w, -1, w - 1, w, w + 1} // anticlockwise from east
	point := func(at int) geom.Point {
		return geom.Point{X: float64(origin.X + at%w - 1), Y: float64(origin.Y + at/w - 1)}
	}

	back := west // the way to the cell before this one
	for back = (back + 7) % 8; t.cells[start+steps[back]] == empty; back = (back + 7) % 8 {
		if back == west {
			t.cells[start] = rightEdge
			return []geom.Point{point(start)}
		}
	}
	var turns []geom.Point
	for at, last := start, start+steps[back]; ; {
		t.cells[at] = max(t.cells[at], border)
		way := (back + 1) % 8
		for ; t.cells[at+steps[way]] == empty; way = (way + 1) % 8 {
			if way == east {
				t.cells[at] = rightEdge
			}
		}
		if way != (back+4)%8 {
			turns = append(turns, point(at))
		}
		if at == last && at+steps[way] == start {
			return turns
		}
		at, back = at+steps[way], (way+4)%8
	}
}

// join makes one polygon of two, with a bridge of no width between their
// nearest corners.
func join(a, b []geom.Point) []geom.Point {
	if a == nil {
		return b
	}
	hull := geom.Box{X1: b[0].X, Y1: b[0].Y, X2: b[0].X, Y2: b[0].Y}
	for _, q := range b {
		hull = geom.Box{X1: min(hull.X1, q.X), Y1: min(hull.Y1, q.Y), X2: max(hull.X2, q.X), Y2: max(hull.Y2, q.Y)}
	}
	i, j, nearest := 0, 0, math.Inf(1)
	for k, p := range a {
		// No corner of b is nearer than its hull, which spares most of the pairs.
		dx, dy := max(hull.X1-p.X, p.X-hull.X2, 0), max(hull.Y1-p.Y, p.Y-hull.Y2, 0)
		if dx*dx+dy*dy >= nearest {
			continue
		}
		for l, q := range b {
			if d := (p.X-q.X)*(p.X-q.X) + (p.Y-q.Y)*(p.Y-q.Y); d < nearest {
				i, j, nearest = k, l, d
			}
		}
	}
	return slices.Insert(a, i+1, slices.Concat(b[j:], b[:j+1], a[i:i+1])...)
}
