// Package mask holds binary masks as run lengths, pixel for pixel as COCO's
// tools rasterise and compare them.
//
// Pixels are numbered down each column, from the left: x*height + y. Only masks
// made for pictures of the same size can be compared.
package mask

import (
	"errors"
	"fmt"
	"image"
	"slices"
)

// MaxSide is the longest side of a picture with masks. It keeps the pixels'
// numbers within 32 bits.
const MaxSide = 1<<16 - 1

// Mask is a set of pixels, as runs in rising order that do not overlap.
type Mask []run

type run struct{ from, to uint32 } // to is excluded

// Area returns the number of pixels.
func (m Mask) Area() int {
	area := 0
	for _, r := range m {
		area += int(r.to - r.from)
	}
	return area
}

// Overlap returns the number of pixels that m and o share.
func (m Mask) Overlap(o Mask) int {
	shared := 0
	for len(m) > 0 && len(o) > 0 {
		if from, to := max(m[0].from, o[0].from), min(m[0].to, o[0].to); from < to {
			shared += int(to - from)
		}
		if m[0].to < o[0].to {
			m = m[1:]
		} else {
			o = o[1:]
		}
	}
	return shared
}

// Bounds returns the smallest rectangle that holds m, in a picture of this height.
func (m Mask) Bounds(height int) (bounds image.Rectangle) {
	for _, r := range m {
		first, last := int(r.from), int(r.to)-1
		part := image.Rect(first/height, 0, last/height+1, height)
		if part.Dx() == 1 {
			part.Min.Y, part.Max.Y = first%height, last%height+1
		}
		bounds = bounds.Union(part)
	}
	return bounds
}

// merge makes a Mask, in place, of runs that may overlap and come in any order.
func merge(runs []run) Mask {
	slices.SortFunc(runs, func(a, b run) int { return int(a.from) - int(b.from) })
	m := Mask(runs[:0])
	for _, r := range runs {
		m = m.add(r)
	}
	return m
}

// add takes a run that starts no earlier than m's last.
func (m Mask) add(r run) Mask {
	switch last := len(m) - 1; {
	case r.from == r.to:
	case last >= 0 && r.from <= m[last].to:
		m[last].to = max(m[last].to, r.to)
	default:
		return append(m, r)
	}
	return m
}

// FromCounts reads COCO's uncompressed RLE: the lengths of the runs outside and
// inside by turns, from outside.
func FromCounts(counts []int, size image.Point) (Mask, error) {
	m := make(Mask, 0, len(counts)/2)
	at := 0
	for i, count := range counts {
		if count < 0 || count > size.X*size.Y-at {
			return nil, fmt.Errorf("the mask's run lengths do not fit %dx%d pixels", size.X, size.Y)
		}
		if i%2 == 1 {
			m = m.add(run{uint32(at), uint32(at + count)})
		}
		at += count
	}
	return m, nil
}

// FromString reads COCO's compressed RLE. A count is a signed number, five bits
// to a character from the lowest, and from the fourth count on it is relative to
// the one two before.
func FromString(s string, size image.Point) (Mask, error) {
	const negative, more = 0x10, 0x20
	malformed := errors.New("the mask's counts are not COCO's compressed RLE")
	counts := make([]int, 0, len(s))
	count, shift := 0, 0
	for i := range len(s) {
		c := int(s[i]) - '0'
		if c < 0 || c >= 2*more || shift > 32 {
			return nil, malformed
		}
		count |= c % more << shift
		shift += 5
		if c&more != 0 {
			continue
		}
		if c&negative != 0 {
			count -= 1 << shift
		}
		if n := len(counts); n > 2 {
			count += counts[n-2]
		}
		counts = append(counts, count)
		count, shift = 0, 0
	}
	if shift > 0 {
		return nil, malformed
	}
	return FromCounts(counts, size)
}
