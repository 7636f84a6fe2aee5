package onnx

import (
	"fmt"
	"strconv"
	"strings"

	"ortrun/internal/tensor"
)

// ElemType is the type of a tensor's elements, with ONNX's numbers.
type ElemType int

// The element types that ortrun tells apart. The rest are only named and carried.
const (
	Float32 ElemType = iota + 1
	Uint8
	Int8
	Uint16
	Int16
	Int32
	Int64
	String
	Bool
	Float16
	Float64
	Uint32
	Uint64
	Complex64
	Complex128
	BFloat16
)

var elemTypes = [...]struct {
	name string // NumPy's, or else that of ml_dtypes
	bits int
}{
	{"undefined", 0}, {"float32", 32}, {"uint8", 8}, {"int8", 8}, {"uint16", 16}, {"int16", 16},
	{"int32", 32}, {"int64", 64}, {"string", 0}, {"bool", 8}, {"float16", 16}, {"float64", 64},
	{"uint32", 32}, {"uint64", 64}, {"complex64", 64}, {"complex128", 128}, {"bfloat16", 16},
	{"float8_e4m3fn", 8}, {"float8_e4m3fnuz", 8}, {"float8_e5m2", 8}, {"float8_e5m2fnuz", 8},
	{"uint4", 4}, {"int4", 4}, {"float4_e2m1fn", 4}, {"float8_e8m0fnu", 8}, {"uint2", 2}, {"int2", 2},
	{"float6_e2m3fn", 6}, {"float6_e3m2fn", 6},
}

var dtypes = [...]struct {
	elem  ElemType
	dtype tensor.DType
}{
	{Float32, tensor.Float32}, {Float64, tensor.Float64}, {Float16, tensor.Float16}, {BFloat16, tensor.BFloat16},
	{Int8, tensor.Int8}, {Int16, tensor.Int16}, {Int32, tensor.Int32}, {Int64, tensor.Int64},
	{Uint8, tensor.Uint8}, {Uint16, tensor.Uint16}, {Uint32, tensor.Uint32}, {Uint64, tensor.Uint64},
	{Bool, tensor.Bool},
}

func (e ElemType) known() bool { return e >= 0 && int(e) < len(elemTypes) }

func (e ElemType) String() string {
	if !e.known() {
		return "type " + strconv.Itoa(int(e))
	}
	return elemTypes[e].name
}

// Bits returns the size of one element, or 0 for strings and unknown types.
func (e ElemType) Bits() int {
	if !e.known() {
		return 0
	}
	return elemTypes[e].bits
}

// DType returns the array type that holds such elements, if there is one.
func (e ElemType) DType() (tensor.DType, bool) {
	for _, pair := range dtypes {
		if pair.elem == e {
			return pair.dtype, true
		}
	}
	return 0, false
}

// ElemOf is the inverse of [ElemType.DType].
func ElemOf(dtype tensor.DType) ElemType {
	for _, pair := range dtypes {
		if pair.dtype == dtype {
			return pair.elem
		}
	}
	return 0
}

// Kind is the outermost sort of a type. Each has the number of its field in a
// TypeProto.
type Kind int

// The kinds of type.
const (
	KindUnknown  Kind = 0
	KindTensor   Kind = 1
	KindSequence Kind = 4
	KindMap      Kind = 5
	KindSparse   Kind = 8
	KindOptional Kind = 9
)

// ValueInfo is a value's name and declared type.
type ValueInfo struct {
	Name string
	Type Type

	rest rest
}

// Type is a TypeProto.
type Type struct {
	Kind  Kind
	Elem  ElemType // of a tensor, or of a map's keys
	Shape []Dim    // of a tensor: nil if the rank is unknown, empty for a scalar
	Inner *Type    // what a sequence or optional holds, or a map's values

	rest, kindRest, shapeRest rest
}

// Dim is one dimension of a declared shape.
type Dim struct {
	Size int    // -1 if it is free
	Name string // of a free dimension, if it has one

	rest string // not a slice, so that dimensions can be compared
}

// TensorType returns the type of a tensor of known rank. A size of -1 is free.
func TensorType(elem ElemType, sizes ...int) Type {
	shape := make([]Dim, len(sizes))
	for i, size := range sizes {
		shape[i].Size = size
	}
	return Type{Kind: KindTensor, Elem: elem, Shape: shape}
}

// Sizes returns the shape with -1 for each free dimension, or nil if the rank
// is unknown, and whether it is wholly fixed.
func (t Type) Sizes() (sizes []int, fixed bool) {
	if t.Shape == nil {
		return nil, false
	}
	sizes, fixed = make([]int, len(t.Shape)), true
	for i, dim := range t.Shape {
		sizes[i] = dim.Size
		fixed = fixed && dim.Size >= 0
	}
	return sizes, fixed
}

// Innermost returns the type within any sequences, maps and optionals.
func (t Type) Innermost() Type {
	for t.Inner != nil {
		t = *t.Inner
	}
	return t
}

// String gives, say, "float32[batch,3,640,640]" or "sequence(map(int64,float32))".
func (t Type) String() string {
	inner := "unknown"
	if t.Inner != nil {
		inner = t.Inner.String()
	}
	switch t.Kind {
	case KindTensor:
		return t.Elem.String() + FormatDims(t.Shape)
	case KindSparse:
		return "sparse " + t.Elem.String() + FormatDims(t.Shape)
	case KindSequence:
		return "sequence(" + inner + ")"
	case KindOptional:
		return "optional(" + inner + ")"
	case KindMap:
		return fmt.Sprintf("map(%s,%s)", t.Elem, inner)
	}
	return "unknown"
}

// FormatDims gives, say, "[batch,3,?,?]", and "" for an unknown rank.
func FormatDims(shape []Dim) string {
	if shape == nil {
		return ""
	}
	parts := make([]string, len(shape))
	for i, dim := range shape {
		parts[i] = dim.String()
	}
	return "[" + strings.Join(parts, ",") + "]"
}

func (d Dim) String() string {
	switch {
	case d.Name != "":
		return d.Name
	case d.Size < 0:
		return "?"
	}
	return strconv.Itoa(d.Size)
}
