package tensor

import (
	"fmt"
	"strings"
	"unsafe"
)

// A large copy spends longer on getting its memory than on copying, so from this
// size on, which is also NumPy's, the system is asked for huge pages.
const hugeBytes = 4 << 20

// zeros is [New] for a shape that is known to be sound.
func zeros(dt DType, shape []int) *Tensor {
	size := count(shape) * dt.Size()
	words := make([]uint64, (size+7)/8) // aligned for any dtype
	return wrap(dt, as[byte](words)[:size], shape)
}

// blank is [zeros] for a caller that will write every element: the memory may
// hold anything.
func blank(dt DType, shape []int) *Tensor {
	size := count(shape) * dt.Size()
	if size < 64<<10 {
		return zeros(dt, shape)
	}
	// A Builder is the one allocator in the standard library that does not clear
	// what it returns. Its string is dropped here, so nothing sees that change.
	var b strings.Builder
	b.Grow(size)
	b.WriteByte(0)
	data := unsafe.Slice(unsafe.StringData(b.String()), size) // aligned to a page
	if size >= hugeBytes {
		preferHugePages(data)
	}
	return wrap(dt, data, shape)
}

// newBlank is [blank] for a shape that has yet to be checked.
func newBlank(dt DType, shape []int) (*Tensor, error) {
	if err := checkRoom(dt, shape); err != nil {
		return nil, err
	}
	return blank(dt, shape), nil
}

// checkRoom refuses a tensor that could never be allocated, as when a column and
// a row are broadcast together by mistake.
func checkRoom(dt DType, shape []int) error {
	size, err := ByteSize(dt, shape...)
	if err != nil || size < hugeBytes {
		return err
	}
	memory := totalMemory()
	if size > memory {
		return fmt.Errorf("%s %s needs %.1f GiB, and this machine has %.1f", dt, FormatShape(shape), float64(size)/(1<<30), float64(memory)/(1<<30))
	}
	return nil
}
