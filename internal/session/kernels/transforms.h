// Winograd's transforms. Along one axis, they compute TILE outputs of a filter with 3, 2
// or 1 taps from taps + 3 inputs, with one multiplication for each input. A tile of
// TILE x TILE outputs takes the transform along its rows and then along its columns.
//
// Three taps are F(4, 3), on the points 0, 1, -1, 2, -2 and infinity. Two taps are
// F(4, 2), without the point -2. One tap needs no transform.

enum { TILE = 4, SPAN = 6 }; // the most points along an axis

INLINE int span_of(int taps) { return taps + TILE - 1; }

// weights_of is how many different weights the points along an axis are multiplied by.
INLINE int weights_of(int taps) { return taps == 1 ? 1 : span_of(taps); }

INLINE void transform_inputs(int taps, const floats d[SPAN], floats t[SPAN]) {
	if (taps == 3) {
		floats even = multiply_add(splat(-4), d[2], d[4]), odd = multiply_add(splat(-4), d[1], d[3]);
		floats near = d[4] - d[2], far = d[3] - d[1];
		t[0] = multiply_add(splat(4), d[0] - d[2], near);
		t[1] = even + odd;
		t[2] = even - odd;
		t[3] = multiply_add(splat(2), far, near);
		t[4] = multiply_add(splat(-2), far, near);
		t[5] = multiply_add(splat(-4), far, d[5] - d[3]);
	} else if (taps == 2) {
		floats near = d[3] - d[2], far = d[3] - d[1];
		t[0] = multiply_add(splat(2), d[0] - d[2], far);
		t[1] = multiply_add(splat(-2), d[1], near);
		t[2] = multiply_add(splat(2), d[1] - d[2], near);
		t[3] = far;
		t[4] = multiply_add(splat(-2), far, d[4] - d[2]);
	} else {
		UNROLLED for (int i = 0; i < TILE; i++) {
			t[i] = d[i];
		}
	}
}

INLINE void transform_weights(int taps, const floats g[3], floats t[SPAN]) {
	if (taps == 3) {
		t[0] = g[0] * 0.25f;
		t[1] = (g[0] + g[2] + g[1]) * (-1.0f / 6);
		t[2] = (g[0] + g[2] - g[1]) * (-1.0f / 6);
		t[3] = (g[0] + 4 * g[2] + 2 * g[1]) * (1.0f / 24);
		t[4] = (g[0] + 4 * g[2] - 2 * g[1]) * (1.0f / 24);
		t[5] = g[2];
	} else if (taps == 2) {
		t[0] = g[0] * 0.5f;
		t[1] = (g[0] + g[1]) * -0.5f;
		t[2] = (g[1] - g[0]) * (1.0f / 6);
		t[3] = (g[0] + 2 * g[1]) * (1.0f / 6);
		t[4] = g[1];
	} else {
		t[0] = g[0];
	}
}

INLINE void transform_products(int taps, const floats m[SPAN], floats y[TILE]) {
	if (taps == 1) {
		UNROLLED for (int i = 0; i < TILE; i++) {
			y[i] = m[i];
		}
		return;
	}
	floats sum1 = m[1] + m[2], difference1 = m[1] - m[2];
	floats sum2 = taps == 3 ? m[3] + m[4] : m[3], difference2 = taps == 3 ? m[3] - m[4] : m[3];
	y[0] = m[0] + sum1 + sum2;
	y[1] = multiply_add(splat(2), difference2, difference1);
	y[2] = multiply_add(splat(4), sum2, sum1);
	y[3] = multiply_add(splat(8), difference2, difference1) + m[span_of(taps) - 1];
}

// A phase is the taps of a 3x3 filter that fall on one grid of input pixels. At stride 1
// that is all of them. At stride 2, the outer taps of an axis read the even pixels and
// the middle tap reads the odd ones, so the layer is the sum of four phases at stride 1.
typedef struct {
	int down, across; // taps
} phase;

// Either way, the phases have 36 transformed weights for each pair of channels.
static const phase unstrided_phases[] = {{3, 3}, {0}};
static const phase strided_phases[] = {{1, 1}, {1, 2}, {2, 1}, {2, 2}, {0}};

static const phase *phases_of(const kernels_layer *layer) { return layer->spec.x.stride == 1 ? unstrided_phases : strided_phases; }

// first_tap is where a phase with so many taps starts, in the filter and in the window.
INLINE int first_tap(int taps) { return taps == 1; }

// FOR_PHASE calls a template with the taps of a phase as constants.
#define FOR_PHASE(f, template, ...) \
	((f).down == 3                      ? template((phase){3, 3}, __VA_ARGS__) \
	 : (f).down == 2 && (f).across == 2 ? template((phase){2, 2}, __VA_ARGS__) \
	 : (f).down == 2                    ? template((phase){2, 1}, __VA_ARGS__) \
	 : (f).across == 2                  ? template((phase){1, 2}, __VA_ARGS__) \
	                                    : template((phase){1, 1}, __VA_ARGS__))

// enter_tile transforms one vector of channels of a tile's inputs into points that are
// step bytes apart, in the order [x][y].
INLINE void enter_tile(phase f, const char *from, int64_t row, int64_t pixel, char *to, int64_t step) {
	floats half[SPAN][SPAN], in[SPAN], out[SPAN];
	UNROLLED for (int y = 0; y < span_of(f.down); y++, from += row) {
		UNROLLED for (int x = 0; x < span_of(f.across); x++) {
			in[x] = load(from + x * pixel);
		}
		transform_inputs(f.across, in, half[y]);
	}
	UNROLLED for (int x = 0; x < span_of(f.across); x++) {
		UNROLLED for (int y = 0; y < span_of(f.down); y++) {
			in[y] = half[y][x];
		}
		transform_inputs(f.down, in, out);
		UNROLLED for (int y = 0; y < span_of(f.down); y++, to += step) {
			store(to, out[y]);
		}
	}
}

// leave_tile is the way back, from points to outputs. Each phase but a layer's first adds to them.
INLINE void leave_tile(phase f, const char *from, int64_t step, char *to, int64_t row, int64_t pixel) {
	bool adds = f.down == 2 || f.across == 2;
	floats half[SPAN][TILE], in[SPAN], out[TILE];
	UNROLLED for (int x = 0; x < span_of(f.across); x++) {
		UNROLLED for (int y = 0; y < span_of(f.down); y++, from += step) {
			in[y] = load(from);
		}
		transform_products(f.down, in, half[x]);
	}
	UNROLLED for (int y = 0; y < TILE; y++, to += row) {
		UNROLLED for (int x = 0; x < span_of(f.across); x++) {
			in[x] = half[x][y];
		}
		transform_products(f.across, in, out);
		UNROLLED for (int x = 0; x < TILE; x++) {
			store(to + x * pixel, adds ? out[x] + load(to + x * pixel) : out[x]);
		}
	}
}
