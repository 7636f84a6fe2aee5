package postprocess

import (
	"cmp"
	"image"
	"math"
	"slices"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// semantic gives each pixel of the photo a class, and counts the pixels of each.
func (d *Decoder) semantic(rec *result.Record, in batch, t geom.Transform) error {
	p, err := in.planes()
	if err != nil {
		return err
	}
	if p.channels >= math.MaxUint16 {
		return misread("the map has %d channels, and the limit is %d classes", p.channels, math.MaxUint16)
	}
	classes := make([]uint16, t.Photo.X*t.Photo.Y)
	rec.ClassMap = &result.ClassMap{Classes: classes, Rect: image.Rectangle{Max: t.Photo}}
	d.resampler.start(&p, p.window(t), t.Photo, d.head.AlignCorners)
	switch {
	case d.head.Form == ClassIDs:
		err = nearestClasses(classes, &p, p.window(t), t.Photo)
	case p.channels == 1 || d.head.Independent:
		threshold := float32(0) // of a logit
		if d.head.Scoring == Direct {
			threshold = float32(d.head.Range[0]+cmp.Or(d.head.Range[1], 1)) / 2
		}
		rec.Areas = d.areasOf(d.resampler.classesAbove(classes, &p, threshold), len(classes))
		return nil
	default:
		d.resampler.bestClasses(classes, &p)
	}
	rec.Areas = d.Areas(classes)
	return err
}

// nearestClasses stretches a map of class ids, which cannot be blended. It takes
// the cells that PyTorch's "nearest" takes.
func nearestClasses(dst []uint16, p *planes, window image.Rectangle, size image.Point) error {
	if p.channels != 1 || slices.Min(p.data) < 0 || slices.Max(p.data) > math.MaxUint16 {
		return misread("expected one channel of class ids from 0 to %d", math.MaxUint16)
	}
	nearest := func(n, first, end, count int) []int {
		cells := make([]int, n)
		scale := float32(end-first) / float32(n)
		for i := range cells {
			cells[i] = min(max(first+int(float32(i)*scale), 0), end-1, count-1)
		}
		return cells
	}
	columns := nearest(size.X, window.Min.X, window.Max.X, p.size.X)
	for y, cellY := range nearest(size.Y, window.Min.Y, window.Max.Y, p.size.Y) {
		row := dst[y*size.X:][:size.X]
		for x, cellX := range columns {
			row[x] = uint16(p.at(0, cellX, cellY))
		}
	}
	return nil
}

// classesAbove takes channel k for the class k+1, which has each pixel at which its score
// exceeds a threshold. dst gets the best such class, or 0. It returns the pixels of each class.
func (r *resampler) classesAbove(dst []uint16, p *planes, threshold float32) []int {
	counts := make([]int, p.channels+1)
	scores, highest := make([]float32, len(r.columns)), make([]float32, len(r.columns))
	for y := range r.rows {
		out := dst[y*len(scores):][:len(scores)]
		counts[0] += len(out)
		for k := range p.channels {
			r.row(scores, p, k, y)
			for x, score := range scores {
				if score <= threshold {
					continue
				}
				counts[k+1]++
				if out[x] == 0 {
					counts[0]--
				}
				if out[x] == 0 || score > highest[x] {
					out[x], highest[x] = uint16(k+1), score
				}
			}
		}
	}
	return counts
}

// bestClasses gives the result of stretching every class's scores and then taking
// the best at each pixel, without doing most of that work. A pixel's scores are a
// weighted mean of four cells' scores, so a class that wins all four cells wins the
// pixel too. Scores are blended only along the borders between classes.
func (r *resampler) bestClasses(dst []uint16, p *planes) {
	r.findBestOfCells(p)
	r.line = resized(r.line, 2*p.channels)
	left, right := r.line[:p.channels], r.line[p.channels:]
	for y, row := range r.rows {
		out := dst[y*len(r.columns):][:len(r.columns)]
		above, below := r.best[row.low*p.size.X:], r.best[row.high*p.size.X:]
		blended := blend{low: -1} // the columns whose scores left and right hold
		for x, c := range r.columns {
			class := above[c.low]
			if class == above[c.high] && class == below[c.low] && class == below[c.high] { //nolint:gocritic // all four are meant to be equal
				out[x] = class
				continue
			}
			if c.low != blended.low || c.high != blended.high {
				blended = c
				for k := range left {
					left[k] = mix(p.at(k, c.low, row.low), p.at(k, c.low, row.high), row.share)
					right[k] = mix(p.at(k, c.high, row.low), p.at(k, c.high, row.high), row.share)
				}
			}
			highest := float32(math.Inf(-1))
			for k := range left {
				if score := mix(left[k], right[k], c.share); score > highest {
					highest, class = score, uint16(k)
				}
			}
			out[x] = class
		}
	}
}

// findBestOfCells reads the scores in the order of memory, or else a row of each
// channel at a time. The first of equal scores wins, as in NumPy's argmax.
func (r *resampler) findBestOfCells(p *planes) {
	r.best = resized(r.best, p.size.X*p.size.Y)
	if p.xStep == p.channels {
		for i := range r.best {
			r.best[i] = uint16(placeOfHighest(p.data[i*p.channels:][:p.channels]))
		}
		return
	}
	r.line = resized(r.line, p.size.X)
	highest := r.line
	for y := range p.size.Y {
		best := r.best[y*p.size.X:][:len(highest)]
		for k := range p.channels {
			for x, score := range p.data[k*p.channelStep+y*p.yStep:][:len(highest)] {
				if k == 0 || score > highest[x] {
					highest[x], best[x] = score, uint16(k)
				}
			}
		}
	}
}

func placeOfHighest(scores []float32) (place int) {
	for next := 0; next < len(scores); next += 1 + firstAbove(scores[next+1:], scores[next]) {
		place = next
	}
	return place
}

// Areas lists the classes that the user wants and the map shows, largest first.
func (d *Decoder) Areas(classes []uint16) []result.Area {
	var counts []int
	for start, end := 0, 0; start < len(classes); start = end {
		class := classes[start]
		for end < len(classes) && classes[end] == class {
			end++
		}
		if int(class) >= len(counts) {
			counts = append(counts, make([]int, int(class)+1-len(counts))...)
		}
		counts[class] += end - start
	}
	return d.areasOf(counts, len(classes))
}

// areasOf is [Decoder.Areas] for the number of pixels that each class has in a picture of so many.
func (d *Decoder) areasOf(counts []int, total int) []result.Area {
	areas := []result.Area{}
	for class, pixels := range counts {
		if pixels > 0 && d.wants(class) {
			share := float64(pixels) / float64(total)
			areas = append(areas, result.Area{Name: d.label(class, 0).Name, Class: class, Pixels: pixels, Share: share})
		}
	}
	slices.SortStableFunc(areas, func(a, b result.Area) int { return cmp.Compare(b.Pixels, a.Pixels) })
	return areas
}
