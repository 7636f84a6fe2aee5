package tensor

import (
	"math"

	"github.com/x448/float16"
)

// Casts, arithmetic and statistics load elements into a wide type, a few at a
// time, and store them from there. That takes a loop for each dtype rather than
// for each pair, and loses nothing: every dtype fits one of the three exactly.
type wide interface{ int64 | uint64 | float64 }

func isFloat[W wide]() bool { return W(1)/2 != 0 }

type integer interface {
	int8 | int16 | int32 | int64 | word
}

// batch is how many elements are widened at once. They stay in the L1 cache.
const batch = 512

// convert is [assign] between different dtypes.
func convert(dst, src *Tensor) {
	switch {
	case dst.dtype == Float32 && src.dtype == Float16 && dst.IsContiguous() && src.IsContiguous():
		halvesToFloats(elements[float32](dst), elements[uint16](src))
	case dst.dtype == Float16 && src.dtype == Float32 && dst.IsContiguous() && src.IsContiguous():
		floatsToHalves(elements[uint16](dst), elements[float32](src))
	case src.dtype.IsFloat():
		convertThrough[float64](dst, src)
	case src.dtype == Uint64:
		convertThrough[uint64](dst, src)
	default:
		convertThrough[int64](dst, src)
	}
}

// elements returns those of a contiguous tensor that is not empty.
func elements[T any](t *Tensor) []T { return as[T](t.data)[t.offset:][:t.Len()] }

func convertThrough[W wide](dst, src *Tensor) {
	var buffer [batch]W
	newLoop(dst, src).rows(batch, func(at, step offsets, n int) {
		load(buffer[:n], src, at[1], step[1])
		store(dst, at[0], step[0], buffer[:n])
	})
}

// load fills values from t's storage, from position at in steps of step.
func load[W wide](values []W, t *Tensor, at, step int) {
	switch t.dtype {
	case Float32:
		loadAs(values, as[float32](t.data), at, step)
	case Float64:
		loadAs(values, as[float64](t.data), at, step)
	case Float16:
		from := as[float16.Float16](t.data)
		for i := range values {
			values[i] = W(from[at+i*step].Float32())
		}
	case BFloat16:
		from := as[uint16](t.data)
		for i := range values {
			values[i] = W(math.Float32frombits(uint32(from[at+i*step]) << 16))
		}
	case Int8:
		loadAs(values, as[int8](t.data), at, step)
	case Int16:
		loadAs(values, as[int16](t.data), at, step)
	case Int32:
		loadAs(values, as[int32](t.data), at, step)
	case Int64:
		loadAs(values, as[int64](t.data), at, step)
	case Uint8, Bool:
		loadAs(values, t.data, at, step)
	case Uint16:
		loadAs(values, as[uint16](t.data), at, step)
	case Uint32:
		loadAs(values, as[uint32](t.data), at, step)
	case Uint64:
		loadAs(values, as[uint64](t.data), at, step)
	}
}

func loadAs[W wide, T integer | float32 | float64](values []W, from []T, at, step int) {
	for i := range values {
		values[i] = W(from[at])
		at += step
	}
}

// store is the reverse of [load].
func store[W wide](t *Tensor, at, step int, values []W) {
	switch {
	case t.dtype == Float32:
		storeAs(as[float32](t.data), at, step, values)
	case t.dtype == Float64:
		storeAs(as[float64](t.data), at, step, values)
	case t.dtype == Float16:
		to := as[float16.Float16](t.data)
		for i, v := range values {
			to[at+i*step] = float16.Fromfloat32(roundToOdd(float64(v)))
		}
	case t.dtype == BFloat16:
		to := as[uint16](t.data)
		for i, v := range values {
			to[at+i*step] = bfloat16Bits(roundToOdd(float64(v)))
		}
	case t.dtype == Bool:
		to := as[bool](t.data)
		for i, v := range values {
			to[at+i*step] = v != 0
		}
	case t.dtype.Size() == 1:
		storeInteger(t.data, at, step, values)
	case t.dtype.Size() == 2:
		storeInteger(as[uint16](t.data), at, step, values)
	case t.dtype.Size() == 4:
		storeInteger(as[uint32](t.data), at, step, values)
	default:
		storeInteger(as[uint64](t.data), at, step, values)
	}
}

func storeAs[T word | float32 | float64, W wide](to []T, at, step int, values []W) {
	for _, v := range values {
		to[at] = T(v)
		at += step
	}
}

// storeInteger serves signed dtypes too, since wrapping gives the same bits.
func storeInteger[T word, W wide](to []T, at, step int, values []W) {
	if !isFloat[W]() {
		storeAs(to, at, step, values)
		return
	}
	for i, v := range values {
		to[at+i*step] = T(truncate(float64(v)))
	}
}

// truncate returns the bits of x's whole part. Go, like C, leaves the
// conversion of what is out of range to the processor.
func truncate(x float64) uint64 {
	switch {
	case x > -0x1p63 && x < 0x1p63:
		return uint64(int64(x))
	case x >= 0x1p64:
		return math.MaxUint64
	case x > 0:
		return uint64(x)
	case x < 0:
		return 1 << 63
	}
	return 0 // NaN
}
