package tensor

import (
	"math"
	"strconv"
	"strings"
)

// Values returns the first n elements in row-major order, or all if there are
// fewer. Each is the shortest text that reads back as the same value of t's
// dtype; besides numbers there are true, false, nan, inf and -inf.
func (t *Tensor) Values(n int) []string {
	values := make([]string, min(n, t.Len()))
	for i := range values {
		values[i] = t.format(t.position(i))
	}
	return values
}

// position returns where in storage the i-th element in row-major order lies.
func (t *Tensor) position(i int) int {
	at := t.offset
	for axis := t.Rank() - 1; axis >= 0; axis-- {
		at += i % t.shape[axis] * t.strides[axis]
		i /= t.shape[axis]
	}
	return at
}

func loadOne[W wide](t *Tensor, at int) W {
	var value [1]W
	load(value[:], t, at, 0)
	return value[0]
}

func (t *Tensor) format(at int) string {
	switch t.dtype.kind() {
	case boolean:
		return strconv.FormatBool(t.data[at] != 0)
	case unsigned:
		return strconv.FormatUint(loadOne[uint64](t, at), 10)
	case signed:
		return strconv.FormatInt(loadOne[int64](t, at), 10)
	}
	return formatFloat(loadOne[float64](t, at), t.dtype)
}

func formatFloat(x float64, dt DType) string {
	bits := 64
	switch {
	case math.IsNaN(x):
		return "nan"
	case math.IsInf(x, 1):
		return "inf"
	case math.IsInf(x, -1):
		return "-inf"
	case dt == Float32:
		bits = 32
	case dt.Size() == 2 && x != math.Trunc(x):
		x = fewestDigits(x, dt)
	case dt == BFloat16 && math.Abs(x) >= 1e9:
		x = fewestDigits(x, dt)
	}
	size := math.Abs(x)
	if size != 0 && (size < 1e-4 || size >= 1e9) {
		return strconv.FormatFloat(x, 'e', -1, bits)
	}
	return strconv.FormatFloat(x, 'f', -1, bits)
}

// fewestDigits returns a short decimal that rounds to x in dt, a 16-bit float,
// of which strconv knows nothing.
func fewestDigits(x float64, dt DType) float64 {
	cell := zeros(dt, nil)
	for digits := 1; ; digits++ {
		short, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64)
		store(cell, 0, 0, []float64{short})
		if loadOne[float64](cell, 0) == x {
			return short
		}
	}
}

// Dump returns the values in nested brackets and aligned columns, as NumPy
// prints them. Of a tensor with more than limit elements it shows the ends of
// each axis, with "..." between.
func (t *Tensor) Dump(limit int) string {
	if t.Len() == 0 {
		return "[]"
	}
	d := dumper{Tensor: t, shown: t.shown(limit)}
	d.block(0, t.offset) // once for the width of a column
	d.out.Reset()
	d.block(0, t.offset)
	return d.out.String()
}

// shown returns how many indices of each axis a dump has room for: three at each
// end, and fewer on the outer axes while that is still too many.
func (t *Tensor) shown(limit int) []int {
	shown := append([]int(nil), t.shape...)
	if t.Len() <= limit {
		return shown
	}
	for axis := range shown {
		shown[axis] = min(shown[axis], 6)
	}
	for _, most := range []int{2, 1} {
		for axis := 0; axis < len(shown)-1 && count(shown) > limit; axis++ {
			shown[axis] = min(shown[axis], most)
		}
	}
	return shown
}

const dumpColumns = 100

type dumper struct {
	*Tensor
	shown []int
	width int // of the widest value so far
	out   strings.Builder
}

func (d *dumper) block(axis, at int) {
	if axis == d.Rank() {
		value := d.format(at)
		d.width = max(d.width, len(value))
		d.out.WriteString(strings.Repeat(" ", d.width-len(value)) + value)
		return
	}
	n, shown := d.shape[axis], d.shown[axis]
	d.out.WriteByte('[')
	for i, place := 0, 0; i < n; i, place = i+1, place+1 {
		if i > 0 {
			d.separate(axis, place)
		}
		if shown < n && i == (shown+1)/2 {
			d.out.WriteString("...")
			i += n - shown - 1
		} else {
			d.block(axis+1, at+i*d.strides[axis])
		}
	}
	d.out.WriteByte(']')
}

// separate writes what comes before the entry at a place along an axis.
func (d *dumper) separate(axis, place int) {
	breaks := min(d.Rank()-1-axis, 2)
	perLine := max((dumpColumns-d.Rank())/(d.width+2), 7)
	if breaks == 0 && place%perLine == 0 {
		breaks = 1
	}
	if breaks == 0 {
		d.out.WriteString(", ")
	} else {
		d.out.WriteString("," + strings.Repeat("\n", breaks) + strings.Repeat(" ", axis+1))
	}
}
