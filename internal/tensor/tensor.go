package tensor

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unsafe"
)

const (
	// MaxRank is the most axes that a tensor may have, as in NumPy.
	MaxRank = 64
	// MaxBytes is the largest size of a tensor. Go cannot recover from a failed
	// allocation, so absurd sizes are refused beforehand.
	MaxBytes = min(64<<30, math.MaxInt)
)

// Tensor is an n-dimensional array. See the package comment for its contract.
type Tensor struct {
	data    []byte // the whole storage, aligned for dtype
	shape   []int
	strides []int // in elements
	offset  int   // of element (0, 0, ...), in elements
	dtype   DType
	inline  [8]int // holds shape and strides up to rank 4, to spare an allocation
}

// New returns a contiguous tensor of zeros.
func New(dt DType, shape ...int) (*Tensor, error) {
	if err := checkRoom(dt, shape); err != nil {
		return nil, err
	}
	return zeros(dt, shape), nil
}

// From returns a contiguous view of data, which must fill shape exactly.
func From[T Element](data []T, shape ...int) (*Tensor, error) {
	dt := dtypeOf[T]()
	size, err := ByteSize(dt, shape...)
	if err != nil {
		return nil, err
	}
	n := size / dt.Size()
	if n != len(data) {
		return nil, fmt.Errorf("shape %s holds %d elements, not %d", FormatShape(shape), n, len(data))
	}
	return wrap(dt, as[byte](data), shape), nil
}

// FromBytes is [From] for elements in the machine's byte order. It copies data
// only if that is not aligned for dt, or has a bool other than 0 and 1.
func FromBytes(dt DType, data []byte, shape ...int) (*Tensor, error) {
	size, err := ByteSize(dt, shape...)
	if err != nil {
		return nil, err
	}
	if size != len(data) {
		return nil, fmt.Errorf("%s %s takes %d bytes, not %d", dt, FormatShape(shape), size, len(data))
	}
	if dt == Bool && slices.ContainsFunc(data, func(b byte) bool { return b > 1 }) {
		return wrap(Uint8, data, shape).Cast(Bool), nil
	}
	if address(data)%uintptr(dt.Size()) != 0 {
		t := zeros(dt, shape)
		copy(t.data, data)
		return t, nil
	}
	return wrap(dt, data, shape), nil
}

// ByteSize returns the bytes that a tensor would take, or why there can be none.
func ByteSize(dt DType, shape ...int) (int, error) {
	if !dt.valid() {
		return 0, fmt.Errorf("unknown %s", dt)
	}
	if len(shape) > MaxRank {
		return 0, fmt.Errorf("rank %d is above the limit of %d", len(shape), MaxRank)
	}
	// The other axes of an empty tensor count too, as its strides are made of them.
	size := dt.Size()
	for _, n := range shape {
		if n < 0 {
			return 0, fmt.Errorf("shape %s has a negative size", FormatShape(shape))
		}
		if n > MaxBytes/size {
			return 0, fmt.Errorf("%s %s is larger than the limit of %d GiB", dt, FormatShape(shape), MaxBytes>>30)
		}
		size *= max(n, 1)
	}
	return count(shape) * dt.Size(), nil
}

func wrap(dt DType, data []byte, shape []int) *Tensor {
	base := Tensor{data: data, dtype: dt}
	return base.packed(shape)
}

// header returns a tensor on t's storage and at its offset, for the caller to
// fill in the shape and strides.
func (t *Tensor) header(rank int) *Tensor {
	v := &Tensor{data: t.data, offset: t.offset, dtype: t.dtype}
	dims := v.inline[:]
	if 2*rank > len(dims) {
		dims = make([]int, 2*rank)
	}
	v.shape, v.strides = dims[:rank:rank], dims[rank:2*rank:2*rank]
	return v
}

// alias returns a view of all of t, for the caller to alter.
func (t *Tensor) alias() *Tensor {
	v := t.header(t.Rank())
	copy(v.shape, t.shape)
	copy(v.strides, t.strides)
	return v
}

// packed returns a row-major view of t's storage from its offset on.
func (t *Tensor) packed(shape []int) *Tensor {
	v := t.header(len(shape))
	stride := 1
	for axis, n := range slices.Backward(shape) {
		v.shape[axis], v.strides[axis] = n, stride
		stride *= max(n, 1)
	}
	return v
}

// DType returns the type of the elements.
func (t *Tensor) DType() DType { return t.dtype }

// Shape returns the size of each axis. The slice is t's own: do not change it.
func (t *Tensor) Shape() []int { return t.shape }

// Strides returns the step along each axis, in elements. The slice is t's own:
// do not change it.
func (t *Tensor) Strides() []int { return t.strides }

// Rank returns the number of axes.
func (t *Tensor) Rank() int { return len(t.shape) }

// Len returns the number of elements.
func (t *Tensor) Len() int { return count(t.shape) }

// IsContiguous says whether the elements lie in row-major order without gaps.
func (t *Tensor) IsContiguous() bool {
	stride := 1
	for axis, n := range slices.Backward(t.shape) {
		if n != 1 && t.strides[axis] != stride {
			return t.Len() == 0
		}
		stride *= n
	}
	return true
}

// String describes t without its values: "float32 [1,3,640,640]".
func (t *Tensor) String() string { return t.dtype.String() + " " + FormatShape(t.shape) }

// Bytes returns the memory of a contiguous tensor, shared.
func (t *Tensor) Bytes() ([]byte, error) {
	if !t.IsContiguous() {
		return nil, fmt.Errorf("%s with strides %s is not contiguous", t, FormatShape(t.strides))
	}
	if t.Len() == 0 {
		return nil, nil
	}
	start, end := t.offset*t.dtype.Size(), (t.offset+t.Len())*t.dtype.Size()
	return t.data[start:end:end], nil
}

// Data returns the elements of a contiguous tensor, shared.
func Data[T Element](t *Tensor) ([]T, error) {
	if _, _, err := Storage[T](t); err != nil {
		return nil, err
	}
	data, err := t.Bytes()
	return as[T](data), err
}

// Storage returns all the memory behind t, shared, and where in it t's first
// element lies. Walk it with [Tensor.Strides].
func Storage[T Element](t *Tensor) (data []T, offset int, err error) {
	want := dtypeOf[T]()
	if t.dtype != want {
		return nil, 0, fmt.Errorf("the tensor is %s, not %s", t.dtype, want)
	}
	return as[T](t.data), t.offset, nil
}

// FormatShape returns a shape as "[1,3,640,640]".
func FormatShape(shape []int) string {
	sizes := make([]string, len(shape))
	for i, n := range shape {
		sizes[i] = strconv.Itoa(n)
	}
	return "[" + strings.Join(sizes, ",") + "]"
}

func count(shape []int) int {
	total := 1
	for _, n := range shape {
		total *= n
	}
	return total
}

// as returns the memory of s, which must be aligned for To, as a slice of To.
func as[To, From any](s []From) []To {
	n := uintptr(len(s)) * unsafe.Sizeof(s[0]) / unsafe.Sizeof(*new(To))
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), n)
}

func address(data []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(data))) }
