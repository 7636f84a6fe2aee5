package preprocess

import (
	"image"
	"math"
)

// linear is OpenCV's 8-bit INTER_LINEAR: two taps an axis with 11-bit weights,
// and no antialiasing, so each output row reads two rows of the photo.
type linear struct {
	src     *source
	height  int   // of the resized photo
	columns []tap // with offsets in bytes
	// The last two rows of the photo that were resized along x. Enlarging
	// reads each several times.
	rows  [2][]int16
	rowAt [2]int
}

// tap is the two source samples of one output sample, with weights that add up to 2048.
// The assembly knows its layout.
type tap struct {
	at     [2]int32
	weight [2]int16
}

// tapAt returns the tap for output index i of m, from n samples. OpenCV snaps a
// column beyond the edge onto it, but lets such a row blend the edge with itself.
func tapAt(i, m, n int, snap bool) tap {
	// The inner conversion forbids a fused multiply-add, which rounds differently.
	position := float32(float64((float64(i)+0.5)*(1/(float64(m)/float64(n)))) - 0.5)
	left := int(math.Floor(float64(position)))
	share := position - float32(left)
	if snap && (left < 0 || left >= n-1) {
		share = 0
	}
	weight := func(share float32) int16 { return int16(math.RoundToEven(float64(share * 2048))) }
	clamp := func(at int) int32 { return int32(min(max(at, 0), n-1)) }
	return tap{[2]int32{clamp(left), clamp(left + 1)}, [2]int16{weight(1 - share), weight(share)}}
}

func (l *linear) start(src *source, size image.Point, window image.Rectangle) {
	l.src = src
	l.height = size.Y
	l.columns = l.columns[:0]
	for x := window.Min.X; x < window.Max.X; x++ {
		t := tapAt(x, size.X, src.img.Width, true)
		t.at = [2]int32{3 * t.at[0], 3 * t.at[1]}
		l.columns = append(l.columns, t)
	}
	for i := range l.rows {
		l.rows[i] = resized(l.rows[i], 3*window.Dx())
		l.rowAt[i] = -1
	}
}

func (l *linear) row(dst []uint8, y int) {
	t := tapAt(y, l.height, l.src.img.Height, false)
	if l.rowAt[1] == int(t.at[0]) {
		l.rows[0], l.rows[1] = l.rows[1], l.rows[0]
		l.rowAt[0], l.rowAt[1] = l.rowAt[1], l.rowAt[0]
	}
	for i, at := range t.at {
		if l.rowAt[i] != int(at) {
			l.rowAt[i] = int(at)
			blendColumns(l.rows[i], l.src.row(int(at)), l.columns)
		}
	}
	blendRows(dst, l.rows[0], l.rows[1], t.weight)
}

// blendColumns resizes an RGB row along x, keeping 7 bits of fraction.
func blendColumns(dst []int16, src []uint8, columns []tap) {
	x := 0
	if vector {
		x = blendColumnsVector(dst, src, columns)
	}
	for ; x < len(columns); x++ {
		t := columns[x]
		a, b, out := src[t.at[0]:][:3], src[t.at[1]:][:3], dst[3*x:][:3]
		wa, wb := int32(t.weight[0]), int32(t.weight[1])
		out[0] = int16((int32(a[0])*wa + int32(b[0])*wb) >> 4)
		out[1] = int16((int32(a[1])*wa + int32(b[1])*wb) >> 4)
		out[2] = int16((int32(a[2])*wa + int32(b[2])*wb) >> 4)
	}
}

// blendRows mixes two rows from blendColumns into 8-bit samples.
func blendRows(dst []uint8, above, below []int16, weight [2]int16) {
	above, below = above[:len(dst)], below[:len(dst)]
	wa, wb := int32(weight[0]), int32(weight[1])
	i := 0
	if vector {
		i = blendRowsVector(dst, above, below, weight[0], weight[1])
	}
	for ; i < len(dst); i++ {
		dst[i] = uint8(((int32(above[i])*wa)>>16 + (int32(below[i])*wb)>>16 + 2) >> 2)
	}
}
