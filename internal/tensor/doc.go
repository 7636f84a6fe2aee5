// Package tensor provides strided n-dimensional arrays over Go memory, with a
// dtype chosen at run time. Names and meanings are NumPy's and PyTorch's.
//
// # Layout
//
// A [Tensor] is a window on a block of storage. Element (i, j, ...) lies at
//
//	offset + i*strides[0] + j*strides[1] + ...
//
// counted in elements, not bytes. A stride is negative along a reversed axis and
// zero along a broadcast one. A tensor is contiguous when its elements follow one
// another in row-major order; only then do [Data] and [Tensor.Bytes] serve it.
// Rank 0 holds one element, and a shape with a 0 holds none. A negative axis or
// index counts from the end.
//
// # Ownership
//
// Shape, strides and dtype never change, so goroutines may share a tensor as they
// would a slice. Every function says whether it returns a view or a copy. A view
// costs one small allocation and shares its base's storage: a write through
// either shows in both. A copy is contiguous and shares nothing.
//
// # Writing
//
// The source of a write is broadcast to the destination's shape and cast to its
// dtype. The two may overlap: the result is as if the source were read first. A
// broadcast view, whose elements share memory, is refused as a destination.
//
// # Numbers
//
// Arithmetic promotes dtypes as NumPy 2 does. Integers wrap. A cast to a float
// rounds to the nearest, ties to even. A cast from a float to an integer drops
// the fraction and then wraps; where NumPy leaves the result to the processor,
// NaN gives 0 and what exceeds 64 bits is first clamped.
//
// # Errors
//
// A bad shape, axis or index is an error, never a panic. So is a rank above
// [MaxRank] or a size above [MaxBytes] or, on Linux, the machine's memory.
package tensor
