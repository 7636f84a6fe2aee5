package preprocess

import (
	"image"
	"math"
)

// pillow is Pillow's 8-bit resize: a kernel that widens when shrinking, applied
// along one axis and then the other, with a rounding to 8 bits after each.
type pillow struct {
	src           *source
	columns, rows kernel
	top           int // the first output row
	// Pillow 13 starts with y where the height shrinks by over twice as many pixels
	// as the width. Earlier versions never do, which moves a sample by a step or two.
	yFirst  bool
	between []uint8 // the first pass: one row, or all the rows that the second reads
	sums    []int32
}

// fractionBits is the precision of Pillow's weights.
const fractionBits = 22

// kernel holds the weights of a run of output samples along one axis.
type kernel struct {
	spans   []span
	weights []int32
	exact   []float64
	halves  []int16 // see split
}

// span is one output sample: the first source sample that it reads, and where
// its weights lie in the kernel.
type span struct{ first, from, to int }

func triangle(x float64) float64 { return max(1-math.Abs(x), 0) }

// cubic is Keys' kernel with a = -0.5.
func cubic(x float64) float64 {
	x = math.Abs(x)
	switch {
	case x < 1:
		return (1.5*x-2.5)*x*x + 1
	case x < 2:
		return (((x-5)*x+8)*x - 4) * -0.5
	}
	return 0
}

func lanczos(x float64) float64 {
	switch {
	case x == 0:
		return 1
	case x < -3 || x >= 3:
		return 0
	}
	sinc := func(x float64) float64 { return math.Sin(x*math.Pi) / (x * math.Pi) }
	return sinc(x) * sinc(x/3)
}

// setNearest gives each output sample one source sample. Pillow reaches it by
// adding up steps, and the rounding errors of that sum decide ties.
func (k *kernel) setNearest(from, to, m, n int) {
	k.spans, k.weights = k.spans[:0], append(k.weights[:0], 1<<fractionBits)
	step := float64(n) / float64(m)
	position := step / 2
	for i := range to {
		if i >= from {
			k.spans = append(k.spans, span{min(int(position), n-1), 0, 1})
		}
		position += step
	}
}

// set computes the weights of output samples [from, to) of m, from n samples.
func (k *kernel) set(filter Filter, from, to, m, n int) {
	curve, radius := triangle, 1.0
	switch filter {
	case Bicubic:
		curve, radius = cubic, 2
	case Lanczos:
		curve, radius = lanczos, 3
	case Nearest:
		k.setNearest(from, to, m, n)
		return
	}
	step := float64(n) / float64(m)
	widen := max(step, 1)
	k.spans, k.weights = k.spans[:0], k.weights[:0]
	for i := from; i < to; i++ {
		centre := (float64(i) + 0.5) * step
		first, end := max(int(centre-radius*widen+0.5), 0), min(int(centre+radius*widen+0.5), n)
		total := 0.0
		k.exact = k.exact[:0]
		for at := first; at < end; at++ {
			w := curve((float64(at) - centre + 0.5) / widen)
			k.exact = append(k.exact, w)
			total += w
		}
		k.spans = append(k.spans, span{first, len(k.weights), len(k.weights) + len(k.exact)})
		for _, w := range k.exact {
			k.weights = append(k.weights, int32(math.Round(w/total*(1<<fractionBits))))
		}
	}
}

// split fills in the weights as mixColumnsVector reads them. Each span has whole groups of eight. Each
// four weights are their bits from the 11th up, and then their lower bits, so that all fit an int16.
func (k *kernel) split() {
	k.halves = k.halves[:0]
	for _, s := range k.spans {
		start := len(k.halves)
		k.halves = append(k.halves, make([]int16, (s.to-s.from+7)/8*16)...)
		for i, w := range k.weights[s.from:s.to] {
			at := start + i/4*8 + i%4
			k.halves[at], k.halves[at+4] = int16(w>>11), int16(w&(1<<11-1))
		}
	}
}

func (p *pillow) start(src *source, size image.Point, window image.Rectangle, filter Filter) {
	img := src.img
	p.columns.set(filter, window.Min.X, window.Max.X, size.X, img.Width)
	p.columns.split()
	p.rows.set(filter, window.Min.Y, window.Max.Y, size.Y, img.Height)
	shrink := img.Size().Sub(size)
	p.src = src
	p.top = window.Min.Y
	p.yFirst = shrink.Y > max(2*shrink.X, 0)
	if p.yFirst {
		p.between = resized(p.between, 3*img.Width)
		return
	}
	first, last, width := p.rows.spans[0].first, p.rows.spans[len(p.rows.spans)-1], 3*window.Dx()
	rows := last.first + last.to - last.from - first
	p.between = resized(p.between, rows*width)
	for y := range rows {
		p.alongX(p.between[y*width:], src.row(first+y))
	}
}

func (p *pillow) row(dst []uint8, y int) {
	s := p.rows.spans[y-p.top]
	if p.yFirst {
		p.alongY(p.between, p.src.row, s)
		p.alongX(dst, p.between)
	} else {
		p.alongY(dst, func(y int) []uint8 { return p.between[(y-p.rows.spans[0].first)*len(dst):] }, s)
	}
}

func (p *pillow) alongX(dst, src []uint8) {
	x := 0
	if vector {
		x = mixColumnsVector(dst, src, p.columns.spans, p.columns.halves)
	}
	for ; x < len(p.columns.spans); x++ {
		s := p.columns.spans[x]
		var r, g, b int32
		for i, w := range p.columns.weights[s.from:s.to] {
			pixel := src[3*(s.first+i):][:3]
			r, g, b = r+w*int32(pixel[0]), g+w*int32(pixel[1]), b+w*int32(pixel[2])
		}
		dst[3*x], dst[3*x+1], dst[3*x+2] = toSample(r), toSample(g), toSample(b)
	}
}

// alongY mixes the rows of a span.
func (p *pillow) alongY(dst []uint8, row func(y int) []uint8, s span) {
	p.sums = resized(p.sums, len(dst))
	clear(p.sums)
	for i, w := range p.rows.weights[s.from:s.to] {
		samples, x := row(s.first + i)[:len(dst)], 0
		if vector {
			x = addRowVector(p.sums, samples, w)
		}
		for ; x < len(samples); x++ {
			p.sums[x] += w * int32(samples[x])
		}
	}
	for x, sum := range p.sums {
		dst[x] = toSample(sum)
	}
}

func toSample(sum int32) uint8 {
	return uint8(min(max((sum+1<<(fractionBits-1))>>fractionBits, 0), 255))
}
