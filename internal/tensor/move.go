package tensor

import (
	"slices"
	"unsafe"
)

// word carries an element of any dtype of its size.
type word interface {
	uint8 | uint16 | uint32 | uint64
}

func sizeOf[T word]() int { return int(unsafe.Sizeof(T(0))) }

const (
	// A tile is the part of a plane that is copied at once. Both its source and
	// its destination stay in the L1 cache, so each line is fetched only once.
	tileBytes = 8 << 10
	tileSide  = 16
)

// newMover plans a copy between tensors of one dtype and shape. The plan can be
// run many times, from any offsets in the two storages.
func newMover(dst, src *Tensor) func(start offsets) {
	switch dst.dtype.Size() {
	case 1:
		return planMove[uint8](dst, src)
	case 2:
		return planMove[uint16](dst, src)
	case 4:
		return planMove[uint32](dst, src)
	}
	return planMove[uint64](dst, src)
}

// planMove copies plane by plane. A plane's columns are the axis along which dst
// is densest and its rows the one along which src is, or else dst's next.
func planMove[T word](dst, src *Tensor) func(start offsets) {
	to, from := as[T](dst.data), as[T](src.data)
	if dst.Len() == 1 { // as for each element that a mask picks
		return func(at offsets) { to[at[0]] = from[at[1]] }
	}
	axes := newLoop(dst, src).axes
	last := len(axes) - 1
	densest := last - 1
	for i, a := range axes[:last] {
		if a.step[1] != 0 && abs(a.step[1]) < min(abs(axes[densest].step[1]), abs(axes[last].step[1])) {
			densest = i
		}
	}
	p := plane[T]{to: to, from: from, rows: axes[densest], columns: axes[last]}
	outer, visit := slices.Delete(axes[:last], densest, densest+1), p.kernel()
	return func(start offsets) { walk(outer, start, visit) }
}

type plane[T word] struct {
	to, from      []T
	rows, columns loopAxis
}

func (p *plane[T]) kernel() func(at offsets) {
	dense := offsets{1, 1}
	rows, columns := p.rows, p.columns
	switch {
	case columns.step == dense && columns.n >= 8:
		return p.copyRows
	case columns.n == 3 && columns.step[0] == 1 && rows.step == offsets{3, 1}:
		return p.interleave
	case rows.n == 3 && rows.step[1] == 1 && columns.step == offsets{1, 3}:
		return p.deinterleave
	}
	return p.copyTiles
}

func (p *plane[T]) copyRows(at offsets) {
	// Given megabytes at once, Go's copy writes past the cache, which is slower.
	piece := 256 << 10 / sizeOf[T]()
	for range p.rows.n {
		for i := 0; i < p.columns.n; i += piece {
			copy(p.to[at[0]+i:][:min(piece, p.columns.n-i)], p.from[at[1]+i:])
		}
		at = at.plus(1, p.rows.step)
	}
}

// interleave turns three channels into pixels: CHW to HWC.
func (p *plane[T]) interleave(at offsets) {
	n, gap := p.rows.n, p.columns.step[1]
	pixels := p.to[at[0]:][:3*n]
	r, g, b := p.from[at[1]:][:n], p.from[at[1]+gap:][:n], p.from[at[1]+2*gap:][:n]
	for i := weaveFast(pixels, [3][]T{r, g, b}, true); i < n; i++ {
		pixel := pixels[3*i : 3*i+3 : 3*i+3]
		pixel[0], pixel[1], pixel[2] = r[i], g[i], b[i]
	}
}

// deinterleave turns pixels into three channels: HWC to CHW.
func (p *plane[T]) deinterleave(at offsets) {
	n, gap := p.columns.n, p.rows.step[0]
	pixels := p.from[at[1]:][:3*n]
	r, g, b := p.to[at[0]:][:n], p.to[at[0]+gap:][:n], p.to[at[0]+2*gap:][:n]
	for i := weaveFast(pixels, [3][]T{r, g, b}, false); i < n; i++ {
		pixel := pixels[3*i : 3*i+3 : 3*i+3]
		r[i], g[i], b[i] = pixel[0], pixel[1], pixel[2]
	}
}

// copyTiles serves any strides. Its innermost loop runs along the columns unless
// they are too few to pay for starting it.
func (p *plane[T]) copyTiles(at offsets) {
	if transposeFast(p, at) {
		return
	}
	long, short := p.columns, p.rows
	if long.n < 8 && short.n > long.n {
		long, short = short, long
	}
	length := tileBytes / sizeOf[T]() / min(short.n, tileSide)
	if abs(long.step[1]) <= abs(short.step[1]) && abs(long.step[0]) <= abs(short.step[0]) {
		length = long.n // both tensors are swept in order as it is
	}
	for i := 0; i < short.n; i += tileSide {
		for j := 0; j < long.n; j += length {
			corner := at.plus(j, long.step)
			for k := i; k < min(i+tileSide, short.n); k++ {
				line := corner.plus(k, short.step)
				copyLine(p.to, p.from, line[0], line[1], long.step[0], long.step[1], min(length, long.n-j))
			}
		}
	}
}

// copyLine checks the bounds of both ends of a line, and so of all between.
func copyLine[T word](to, from []T, toAt, fromAt, toStep, fromStep, n int) {
	_, _ = to[toAt+(n-1)*toStep], from[fromAt+(n-1)*fromStep]
	dst, src := unsafe.Pointer(&to[toAt]), unsafe.Pointer(&from[fromAt])
	size := sizeOf[T]()
	toStep, fromStep = toStep*size, fromStep*size
	for ; n > 4; n -= 4 { // not to the end, so that no pointer leaves its slice
		*(*T)(dst) = *(*T)(src)
		*(*T)(unsafe.Add(dst, toStep)) = *(*T)(unsafe.Add(src, fromStep))
		dst, src = unsafe.Add(dst, 2*toStep), unsafe.Add(src, 2*fromStep)
		*(*T)(dst) = *(*T)(src)
		*(*T)(unsafe.Add(dst, toStep)) = *(*T)(unsafe.Add(src, fromStep))
		dst, src = unsafe.Add(dst, 2*toStep), unsafe.Add(src, 2*fromStep)
	}
	for i := range n {
		*(*T)(unsafe.Add(dst, i*toStep)) = *(*T)(unsafe.Add(src, i*fromStep))
	}
}
