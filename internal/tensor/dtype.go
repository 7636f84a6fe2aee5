package tensor

import (
	"fmt"
	"strings"

	"github.com/x448/float16"
)

// DType is the type of a tensor's elements. The zero value is no type.
type DType uint8

// The dtypes. Their numbers are not stable: store their names.
const (
	Float32 DType = iota + 1
	Float64
	Float16
	BFloat16
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Bool
)

// Element is a Go type that stands for a dtype. Go has none for bfloat16.
type Element interface {
	float32 | float64 | float16.Float16 | bool |
		int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// kind is a family of dtypes, in the order in which promotion climbs.
type kind uint8

const (
	boolean kind = iota
	unsigned
	signed
	floating
)

var dtypes = [...]struct {
	name string
	size int
	kind kind
}{
	Float32:  {"float32", 4, floating},
	Float64:  {"float64", 8, floating},
	Float16:  {"float16", 2, floating},
	BFloat16: {"bfloat16", 2, floating},
	Int8:     {"int8", 1, signed},
	Int16:    {"int16", 2, signed},
	Int32:    {"int32", 4, signed},
	Int64:    {"int64", 8, signed},
	Uint8:    {"uint8", 1, unsigned},
	Uint16:   {"uint16", 2, unsigned},
	Uint32:   {"uint32", 4, unsigned},
	Uint64:   {"uint64", 8, unsigned},
	Bool:     {"bool", 1, boolean},
}

func (d DType) valid() bool { return d >= Float32 && d <= Bool }

func (d DType) kind() kind { return dtypes[d].kind }

// String returns NumPy's name for d.
func (d DType) String() string {
	if !d.valid() {
		return fmt.Sprintf("dtype(%d)", uint8(d))
	}
	return dtypes[d].name
}

// Size returns the bytes in one element.
func (d DType) Size() int { return dtypes[d].size }

// IsFloat says whether d is one of the four floating-point dtypes.
func (d DType) IsFloat() bool { return d.kind() == floating }

func dtypeOf[T Element]() DType {
	switch any((*T)(nil)).(type) {
	case *float32:
		return Float32
	case *float64:
		return Float64
	case *float16.Float16:
		return Float16
	case *int8:
		return Int8
	case *int16:
		return Int16
	case *int32:
		return Int32
	case *int64:
		return Int64
	case *uint8:
		return Uint8
	case *uint16:
		return Uint16
	case *uint32:
		return Uint32
	case *uint64:
		return Uint64
	}
	return Bool
}

// ParseDType returns the dtype that has one of NumPy's names.
func ParseDType(name string) (DType, error) {
	var names []string
	for d := Float32; d.valid(); d++ {
		if name == d.String() {
			return d, nil
		}
		names = append(names, d.String())
	}
	return 0, fmt.Errorf("unknown dtype %q: expected one of %s", name, strings.Join(names, ", "))
}
