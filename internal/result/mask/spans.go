package mask

import (
	"bytes"
	"image"
	"slices"
)

// A Span is the pixels of row Y from X1 up to, but not including, X2.
type Span struct{ Y, X1, X2 int32 }

// Spans is an object's shape in the photo's frame, from top to bottom and from
// left to right. No two spans touch. It takes about 12 bytes for each row of the
// object, where a bitmap takes one for each pixel of the object's box.
type Spans []Span

// Pack returns the pixels that are 255. All others must be 0.
func Pack(pixels *image.Alpha) Spans {
	bounds := pixels.Rect
	if bounds.Empty() {
		return nil
	}
	spans := make(Spans, 0, bounds.Dy())
	for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
		row := pixels.Pix[pixels.PixOffset(bounds.Min.X, y):][:bounds.Dx()]
		for x := 0; ; {
			gap := bytes.IndexByte(row[x:], 255)
			if gap < 0 {
				break
			}
			start := x + gap
			length := bytes.IndexByte(row[start:], 0)
			if length < 0 {
				length = len(row) - start
			}
			x = start + length
			spans = append(spans, Span{int32(y), int32(bounds.Min.X + start), int32(bounds.Min.X + x)})
		}
	}
	return spans
}

// Bounds returns the smallest rectangle that holds s.
func (s Spans) Bounds() image.Rectangle {
	if len(s) == 0 {
		return image.Rectangle{}
	}
	left, right := s[0].X1, s[0].X2
	for _, span := range s {
		left, right = min(left, span.X1), max(right, span.X2)
	}
	return image.Rect(int(left), int(s[0].Y), int(right), int(s[len(s)-1].Y)+1)
}

// Area returns the number of pixels.
func (s Spans) Area() int {
	area := 0
	for _, span := range s {
		area += int(span.X2 - span.X1)
	}
	return area
}

// Alpha unpacks s into a bitmap of its bounds, with 255 on the object.
func (s Spans) Alpha() *image.Alpha {
	pixels := image.NewAlpha(s.Bounds())
	s.Paint(pixels)
	return pixels
}

// Paint sets the object's pixels in dst to 255, as far as they lie in it.
func (s Spans) Paint(dst *image.Alpha) {
	opaque := bytes.Repeat([]byte{255}, dst.Rect.Dx())
	for _, span := range s {
		if part := span.rect().Intersect(dst.Rect); !part.Empty() {
			copy(dst.Pix[dst.PixOffset(part.Min.X, part.Min.Y):], opaque[:part.Dx()])
		}
	}
}

func (s Span) rect() image.Rectangle {
	return image.Rect(int(s.X1), int(s.Y), int(s.X2), int(s.Y)+1)
}

// Shift moves the object, in place.
func (s Spans) Shift(by image.Point) {
	dx, dy := int32(by.X), int32(by.Y)
	for i, span := range s {
		s[i] = Span{span.Y + dy, span.X1 + dx, span.X2 + dx}
	}
}

// Union returns the pixels that are in s or in o.
func (s Spans) Union(o Spans) Spans {
	all := slices.Concat(s, o)
	slices.SortFunc(all, func(a, b Span) int {
		if a.Y != b.Y {
			return int(a.Y - b.Y)
		}
		return int(a.X1 - b.X1)
	})
	union := all[:0]
	for _, span := range all {
		if last := len(union) - 1; last >= 0 && union[last].Y == span.Y && span.X1 <= union[last].X2 {
			union[last].X2 = max(union[last].X2, span.X2)
		} else {
			union = append(union, span)
		}
	}
	return union
}

// Mask returns the part of s that lies in a picture of this size, as runs down
// the columns. Its time grows with the object's border, and not with its area.
func (s Spans) Mask(size image.Point) Mask {
	edges := s.ColumnEdges(size)
	m := make(Mask, 0, len(edges)/2)
	for ; len(edges) > 0; edges = edges[2:] {
		m = append(m, run{uint32(edges[0]), uint32(edges[1])})
	}
	return m
}

// ColumnEdges returns, in rising order, the numbers of the pixels at which the
// object starts and stops by turns, going down each column of a picture of this size.
func (s Spans) ColumnEdges(size image.Point) []int {
	// A column changes between two rows wherever exactly one of them covers it.
	// Sorting the ends of both rows' spans together pairs up just those stretches.
	var edges, above, row, ends []int
	bounds := s.Bounds().Intersect(image.Rectangle{Max: size})
	for y := bounds.Min.Y; y <= bounds.Max.Y; y++ {
		above, row = row, above[:0]
		for ; len(s) > 0 && int(s[0].Y) <= y; s = s[1:] {
			if part := s[0].rect().Intersect(bounds); !part.Empty() {
				row = append(row, part.Min.X, part.Max.X)
			}
		}
		ends = append(append(ends[:0], above...), row...)
		slices.Sort(ends)
		for i := 0; i < len(ends); i += 2 {
			for x := ends[i]; x < ends[i+1]; x++ {
				edges = append(edges, x*size.Y+y)
			}
		}
	}
	slices.Sort(edges)
	// A run that goes on from the foot of one column to the top of the next has no edge there.
	joined := edges[:0]
	for _, edge := range edges {
		if last := len(joined) - 1; last >= 0 && joined[last] == edge {
			joined = joined[:last]
		} else {
			joined = append(joined, edge)
		}
	}
	return joined
}
