package npy

import "ortrun/internal/tensor"

// MatrixHeader returns what comes before the values in the .npy file of a float32
// matrix in row-major order. It has 128 bytes whatever the shape, so a writer can
// fill it in once it has counted the rows.
func MatrixHeader(rows, columns int) []byte {
	return header{dtype: tensor.Float32, shape: []int{rows, columns}}.encode()
}
