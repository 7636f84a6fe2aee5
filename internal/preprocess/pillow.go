package preprocess

import (
	"image"
	"math"

	"ortrun/internal/imageio"
)

// pillow is Pillow's 8-bit resize: a kernel that widens when shrinking, applied
// along x and then along y, with a rounding to 8 bits after each.
type pillow struct {
	columns, rows kernel
	top           int     // the first output row
	narrow        []uint8 // the rows of the photo that are read, resized along x
	sums          []int32
}

// fractionBits is the precision of Pillow's weights.
const fractionBits = 22

// kernel holds the weights of a run of output samples along one axis.
type kernel struct {
	spans   []span
	weights []int32
	exact   []float64
}

// span is one output sample: the first source sample that it reads, and where
// its weights lie in the kernel.
type span struct{ first, from, to int }

func triangle(x float64) float64 { return max(1-math.Abs(x), 0) }

// cubic is Keys' kernel with a = -0.5.
func cubic(x float64) float64 {
	switch x = math.Abs(x); {
	case x < 1:
		return (1.5*x-2.5)*x*x + 1
	case x < 2:
		return (((x-5)*x+8)*x - 4) * -0.5
	}
	return 0
}

// set computes the weights of output samples [from, to) of m, from n samples.
func (k *kernel) set(filter Filter, from, to, m, n int) {
	curve, radius := triangle, 1.0
	if filter == Bicubic {
		curve, radius = cubic, 2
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
			k.exact, total = append(k.exact, w), total+w
		}
		k.spans = append(k.spans, span{first, len(k.weights), len(k.weights) + len(k.exact)})
		for _, w := range k.exact {
			k.weights = append(k.weights, int32(math.Round(w/total*(1<<fractionBits))))
		}
	}
}

func (p *pillow) start(img *imageio.Image, size image.Point, window image.Rectangle, filter Filter) {
	p.columns.set(filter, window.Min.X, window.Max.X, size.X, img.Width)
	p.rows.set(filter, window.Min.Y, window.Max.Y, size.Y, img.Height)
	p.top, p.sums = window.Min.Y, resized(p.sums, 3*window.Dx())

	first, last := p.rows.spans[0], p.rows.spans[len(p.rows.spans)-1]
	p.narrow = p.narrow[:0]
	for y := first.first; y < last.first+last.to-last.from; y++ {
		src := img.Pix[y*img.Stride:]
		for _, s := range p.columns.spans {
			var r, g, b int32
			for i, w := range p.columns.weights[s.from:s.to] {
				pixel := src[3*(s.first+i):][:3]
				r, g, b = r+w*int32(pixel[0]), g+w*int32(pixel[1]), b+w*int32(pixel[2])
			}
			p.narrow = append(p.narrow, toSample(r), toSample(g), toSample(b))
		}
	}
}

func (p *pillow) row(dst []uint8, y int) {
	s := p.rows.spans[y-p.top]
	clear(p.sums)
	for i, w := range p.rows.weights[s.from:s.to] {
		for x, v := range p.narrow[(s.first+i-p.rows.spans[0].first)*len(dst):][:len(dst)] {
			p.sums[x] += w * int32(v)
		}
	}
	for x, sum := range p.sums {
		dst[x] = toSample(sum)
	}
}

func toSample(sum int32) uint8 {
	return uint8(min(max((sum+1<<(fractionBits-1))>>fractionBits, 0), 255))
}
