// Transposing matrices of bytes or of 32-bit words.

// A matrix within a tensor. Its rows are stride elements apart.
typedef struct {
	char *data;
	int64_t stride;
} matrix;

typedef float four_floats __attribute__((vector_size(16), aligned(4), may_alias));

// transpose_four transposes 4x4 floats.
INLINE void transpose_four(const float *from, int64_t from_stride, float *to, int64_t to_stride) {
	four_floats r[4];
	UNROLLED for (int i = 0; i < 4; i++) {
		r[i] = *(const four_floats *)(from + i * from_stride);
	}
	UNROLLED for (int i = 0; i < 4; i += 2) {
		four_floats upper = {r[0][i], r[1][i], r[0][i + 1], r[1][i + 1]};
		four_floats lower = {r[2][i], r[3][i], r[2][i + 1], r[3][i + 1]};
		*(four_floats *)(to + i * to_stride) = (four_floats){upper[0], upper[1], lower[0], lower[1]};
		*(four_floats *)(to + (i + 1) * to_stride) = (four_floats){upper[2], upper[3], lower[2], lower[3]};
	}
}

// transpose_singly transposes the rows from first on, and the columns from left on.
INLINE void transpose_singly(int element, matrix from, matrix to, int64_t first, int64_t rows, int64_t left, int64_t columns) {
	for (int64_t r = first; r < rows; r++) {
		_Pragma("GCC unroll 4") for (int64_t c = left; c < columns; c++) {
			memcpy(to.data + (c * to.stride + r) * element, from.data + (r * from.stride + c) * element, element);
		}
	}
}

static void transpose_by_fours(matrix from, matrix to, int64_t rows, int64_t columns) {
	int64_t most_rows = rows / 4 * 4, most_columns = columns / 4 * 4;
	for (int64_t c = 0; c < most_columns; c += 4) {
		for (int64_t r = 0; r < most_rows; r += 4) {
			transpose_four((float *)from.data + r * from.stride + c, from.stride, (float *)to.data + c * to.stride + r, to.stride);
		}
	}
	transpose_singly(sizeof(float), from, to, 0, most_rows, most_columns, columns);
	transpose_singly(sizeof(float), from, to, most_rows, rows, 0, columns);
}

// transpose_square transposes LANES x LANES floats. Each round of interleaving moves one bit from
// the number of an element's row to that of its column.
INLINE void transpose_square(const float *from, int64_t from_stride, float *to, int64_t to_stride) {
	floats v[LANES], mixed[LANES];
	EACH(LANES) { v[i] = load(from + i * from_stride); }
	UNROLLED for (int bit = 1; bit < LANES; bit *= 2) {
		EACH(LANES / 2) { interleave(v[i], v[i + LANES / 2], &mixed[2 * i]); }
		EACH(LANES) { v[i] = mixed[i]; }
	}
	EACH(LANES) { store(to + i * to_stride, v[i]); }
}

// part_of is the matrix of floats from a row and a column on.
INLINE matrix part_of(matrix m, int64_t row, int64_t column) {
	return (matrix){m.data + (row * m.stride + column) * sizeof(float), m.stride};
}

SEPARATE void transpose(int64_t element, matrix from, matrix to, int64_t rows, int64_t columns) {
	if (element == 1) {
		transpose_singly(1, from, to, 0, rows, 0, columns);
		return;
	}
	int64_t most_rows = rows / LANES * LANES, most_columns = columns / LANES * LANES;
	for (int64_t c = 0; c < most_columns; c += LANES) {
		for (int64_t r = 0; r < most_rows; r += LANES) {
			transpose_square((float *)part_of(from, r, c).data, from.stride, (float *)part_of(to, c, r).data, to.stride);
		}
	}
	transpose_by_fours(part_of(from, 0, most_columns), part_of(to, most_columns, 0), most_rows, columns - most_columns);
	transpose_by_fours(part_of(from, most_rows, 0), part_of(to, 0, most_rows), rows - most_rows, columns);
}
