package postprocess

import (
	"bytes"
	"image"
	"math"
	"slices"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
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

// mask measures and outlines pixels, and returns nil if none is set.
func (t *tracer) mask(pixels *image.Alpha) *result.Mask {
	area := bytes.Count(pixels.Pix, []byte{255})
	if area == 0 {
		return nil
	}
	size := pixels.Rect.Size()
	t.width = size.X + 2
	t.cells = resized(t.cells, t.width*(size.Y+2))
	clear(t.cells)
	for y := range size.Y {
		row := t.cells[(y+1)*t.width+1:]
		for x, v := range pixels.Pix[y*pixels.Stride:][:size.X] {
			row[x] = cell(v & 1)
		}
	}

	var outline []geom.Point
	within := false // of a border that is traced already
	for at := range t.cells {
		if !within && t.cells[at] == solid && t.cells[at-1] == empty {
			outline = join(outline, t.follow(at, pixels.Rect.Min))
		}
		if c := t.cells[at]; c >= border {
			within = c == border
		}
	}
	return &result.Mask{Area: area, Outline: outline, Pixels: pixels}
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
	i, j, nearest := 0, 0, math.Inf(1)
	for k, p := range a {
		for l, q := range b {
			if d := (p.X-q.X)*(p.X-q.X) + (p.Y-q.Y)*(p.Y-q.Y); d < nearest {
				i, j, nearest = k, l, d
			}
		}
	}
	return slices.Concat(a[:i+1], b[j:], b[:j+1], a[i:])
}
