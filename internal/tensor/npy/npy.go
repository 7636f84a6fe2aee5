// Package npy reads and writes arrays as NumPy's users exchange them: .npy files
// of format 1.0 to 3.0, .npz archives of those, and literals in brackets.
//
// It allocates no more than a file's size accounts for, and never unpickles.
// Like the rest of ortrun it assumes a little-endian machine.
package npy

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"ortrun/internal/tensor"
)

// Array holds numbers or, if Tensor is nil, text.
type Array struct {
	Tensor  *tensor.Tensor
	Strings Strings
	// Image says that Tensor is the pixels of an image file: uint8, in the shape
	// [height, width, 3] and the order red, green, blue.
	Image bool
}

// Strings is an array of text.
type Strings struct {
	Values []string // in row-major order
	Shape  []int
}

// Numbers returns a's tensor, or an error if a holds text.
func (a Array) Numbers() (*tensor.Tensor, error) {
	if a.Tensor == nil {
		return nil, fmt.Errorf("the array holds strings (shape %s), not numbers", tensor.FormatShape(a.Strings.Shape))
	}
	return a.Tensor, nil
}

// IsArray says whether data starts as a .npy file does.
func IsArray(data []byte) bool { return bytes.HasPrefix(data, []byte(magic)) }

// Decode reads a whole .npy file. It takes data over: the tensor is a view of
// it, which for a file in Fortran order is not contiguous.
func Decode(data []byte) (Array, error) {
	h, body, err := decodeHeader(data)
	if err != nil {
		return Array{}, err
	}
	stored := slices.Clone(h.shape)
	axes := make([]int, len(stored))
	for i := range axes {
		axes[i] = i
	}
	if h.fortran {
		slices.Reverse(stored)
		slices.Reverse(axes)
	}
	if h.chars > 0 { // text is read as numbers, with one more axis for the characters
		stored, axes = append(stored, h.chars), append(axes, len(axes))
	}
	t, err := decodeBody(body, h, stored)
	if err == nil {
		t, err = t.Permute(axes...)
	}
	if err != nil || h.chars == 0 {
		return Array{Tensor: t}, err
	}
	values, err := decodeText(t.Contiguous(), h.chars)
	return Array{Strings: Strings{values, h.shape}}, err
}

func decodeBody(body []byte, h header, shape []int) (*tensor.Tensor, error) {
	size, err := tensor.ByteSize(h.dtype, shape...)
	switch {
	case err != nil:
		return nil, err
	case len(body) < size:
		return nil, fmt.Errorf("the file is cut short: it has %d bytes of data, and shape %s needs %d", len(body), tensor.FormatShape(h.shape), size)
	case len(body) > size:
		return nil, fmt.Errorf("%d bytes follow the array: expected one array in a file", len(body)-size)
	}
	if h.bigEndian {
		for element := range slices.Chunk(body, h.dtype.Size()) {
			slices.Reverse(element)
		}
	}
	return tensor.FromBytes(h.dtype, body, shape...)
}

// Write writes t as a .npy file in row-major order.
func Write(w io.Writer, t *tensor.Tensor) error { return Array{Tensor: t}.Write(w) }

// Write writes a as a .npy file in row-major order.
func (a Array) Write(w io.Writer) error {
	var h header
	t := a.Tensor
	if t != nil {
		h = header{dtype: t.DType(), shape: t.Shape()}
	} else {
		var err error
		t, err = encodeText(a.Strings)
		if err != nil {
			return err
		}
		h = header{dtype: tensor.Int32, shape: a.Strings.Shape, chars: t.Shape()[t.Rank()-1]}
	}
	body, err := t.Contiguous().Bytes()
	if err == nil {
		_, err = w.Write(h.encode())
	}
	if err == nil {
		_, err = w.Write(body)
	}
	return err
}
