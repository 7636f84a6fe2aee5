//go:build !purego

package tensor

import "golang.org/x/sys/cpu"

// Each function here does as much of its job as suits the vector unit and says
// how much that was. Its caller does the rest, or all of it on other machines.

// Every processor with AVX2 also has F16C, for which x/sys has no flag.
var hasAVX2 = cpu.X86.HasAVX2

func halvesToFloatsFast(dst []float32, src []uint16) int {
	n := len(src) &^ 7
	if !hasAVX2 || n == 0 {
		return 0
	}
	halvesToFloatsF16C(&dst[:n][0], &src[0], n)
	return n
}

func floatsToHalvesFast(dst []uint16, src []float32) int {
	n := len(src) &^ 7
	if !hasAVX2 || n == 0 {
		return 0
	}
	floatsToHalvesF16C(&dst[:n][0], &src[0], n)
	return n
}

// weaveFast moves elements between pixels and three channels, 16 bytes of each
// channel at a time, and returns how many pixels it did.
func weaveFast[T word](pixels []T, channels [3][]T, toPixels bool) int {
	size := sizeOf[T]()
	n := len(channels[0]) * size / 16
	if !hasAVX2 || n < 16 {
		return 0
	}
	var (
		woven, apart [3]*byte
		masks        [3][3][16]byte // [destination][source][byte]: its place in the source
	)
	for i := range 3 {
		woven[i], apart[i] = &as[byte](pixels)[16*i], &as[byte](channels[i])[0]
	}
	for i := range 48 {
		element := i / size
		to, from := 16*(element%3)+element/3*size+i%size, i
		if toPixels {
			to, from = from, to
		}
		for source := range 3 {
			masks[to/16][source][to%16] = 0x80 // takes nothing
		}
		masks[to/16][from/16][to%16] = byte(from % 16)
	}
	if toPixels {
		shuffleAVX(&woven, &apart, 48, 16, &masks, n)
	} else {
		shuffleAVX(&apart, &woven, 16, 48, &masks, n)
	}
	return n * 16 / size
}

// transposeFast copies a whole plane whose rows are dense in dst and whose
// columns are dense in src, or else nothing. Its last blocks overlap their
// neighbours, so that no edge is left over.
func transposeFast[T word](p *plane[T], at offsets) bool {
	rows, columns := p.rows, p.columns
	if !hasAVX2 || sizeOf[T]() != 4 || rows.step[1] != 1 || columns.step[0] != 1 || rows.n < 4 || columns.n < 8 {
		return false
	}
	const height, width = 64, 128 // of a tile
	to, from := as[uint32](p.to), as[uint32](p.from)
	for top := 0; top < rows.n; top += height {
		for left, n := 0, 0; left < columns.n; left += n {
			n = max(min(width, columns.n-left)&^7, 8)
			corner := at.plus(min(left, columns.n-n), columns.step)
			for row := top; row < min(top+height, rows.n); row += 4 {
				start := corner.plus(min(row, rows.n-4), rows.step)
				transposeAVX2(&to[start[0]], &from[start[1]], 4*rows.step[0], 4*columns.step[1], n)
			}
		}
	}
	return true
}

//go:noescape
func halvesToFloatsF16C(dst *float32, src *uint16, n int)

//go:noescape
func floatsToHalvesF16C(dst *uint16, src *float32, n int)

//go:noescape
func shuffleAVX(dst, src *[3]*byte, dstStep, srcStep int, masks *[3][3][16]byte, n int)

//go:noescape
func transposeAVX2(dst, src *uint32, dstStep, srcStep, n int)
