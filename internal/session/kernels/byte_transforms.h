// Winograd's transforms for a quantised layer at stride 1. They are on the points
// 0, 1, -1, 2, -2 and infinity, and in integers, so the sums are exactly those of a direct convolution.
//
// A transformed input is at most 100 times a byte, and so fits an int16. The transformed
// weights have sixths and 24ths in them, so each axis scales them by 24. Its last point is
// scaled by only 12, which keeps them within an int16 too, and is doubled on the way back.
//
// The products then add up to 576 times the sum, modulo 2^32. As 576 is 9 * 64, multiplying
// by the inverse of 9 and shifting by 6 gives the sum, if that is less than 2^25 either way.

static const uint32_t inverse_of_9 = 0x38e38e39;

// The weights are whole numbers, and stay small enough to be exact as floats.
INLINE void transform_byte_weights(const floats g[3], floats t[SPAN]) {
	t[0] = 6 * g[0];
	t[1] = -4 * (g[0] + g[2] + g[1]);
	t[2] = -4 * (g[0] + g[2] - g[1]);
	t[3] = g[0] + 4 * g[2] + 2 * g[1];
	t[4] = g[0] + 4 * g[2] - 2 * g[1];
	t[5] = 12 * g[2];
}

INLINE void transform_byte_inputs(const shorts d[SPAN], shorts t[SPAN]) {
	shorts even = d[4] - 4 * d[2], odd = d[3] - 4 * d[1];
	shorts near = d[4] - d[2], far = d[3] - d[1];
	t[0] = 4 * (d[0] - d[2]) + near;
	t[1] = even + odd;
	t[2] = even - odd;
	t[3] = near + 2 * far;
	t[4] = near - 2 * far;
	t[5] = d[5] - d[3] - 4 * far;
}

INLINE void transform_byte_products(const words m[SPAN], words y[TILE]) {
	words sum1 = m[1] + m[2], difference1 = m[1] - m[2];
	words sum2 = m[3] + m[4], difference2 = m[3] - m[4];
	y[0] = m[0] + sum1 + sum2;
	y[1] = difference1 + 2 * difference2;
	y[2] = sum1 + 4 * sum2;
	y[3] = difference1 + 8 * difference2 + 2 * m[5];
}

// enter_byte_tile is enter_tile for 2 * LANES channels of bytes.
INLINE void enter_byte_tile(const char *from, int64_t row, int64_t pixel, char *to, int64_t step) {
	shorts half[SPAN][SPAN], in[SPAN], out[SPAN];
	UNROLLED for (int y = 0; y < SPAN; y++, from += row) {
		UNROLLED for (int x = 0; x < SPAN; x++) {
			in[x] = widen_bytes((const uint8_t *)from + x * pixel);
		}
		transform_byte_inputs(in, half[y]);
	}
	UNROLLED for (int x = 0; x < SPAN; x++) {
		UNROLLED for (int y = 0; y < SPAN; y++) {
			in[y] = half[y][x];
		}
		transform_byte_inputs(in, out);
		UNROLLED for (int y = 0; y < SPAN; y++, to += step) {
			store(to, (floats)out[y]);
		}
	}
}

// leave_byte_tile is leave_tile for int32 products.
INLINE void leave_byte_tile(const char *from, int64_t step, char *to, int64_t row, int64_t pixel) {
	words half[SPAN][TILE], in[SPAN], out[TILE];
	UNROLLED for (int x = 0; x < SPAN; x++) {
		UNROLLED for (int y = 0; y < SPAN; y++, from += step) {
			in[y] = (words)load(from);
		}
		transform_byte_products(in, half[x]);
	}
	UNROLLED for (int y = 0; y < TILE; y++, to += row) {
		UNROLLED for (int x = 0; x < SPAN; x++) {
			in[x] = half[x][y];
		}
		transform_byte_products(in, out);
		UNROLLED for (int x = 0; x < TILE; x++) {
			store(to + x * pixel, (floats)((ints)(out[x] * inverse_of_9) >> 6));
		}
	}
}
