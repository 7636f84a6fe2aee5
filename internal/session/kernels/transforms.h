// Winograd's transforms. Along one axis, they compute TILE outputs of a filter with 3, 2
// or 1 taps from taps + 3 inputs, with one multiplication for each input. A tile of
// TILE x TILE outputs takes the transform along its rows and then along its columns.
//
// Three taps are F(4, 3), on the points 0, 2/3, -2/3, 3/2, -3/2 and infinity. With the usual 1 and 2,
// a tile's last output would magnify rounding errors 31 times, and with these none does more than 7 times.
// Two taps are F(4, 2), on 0, 1, -1, 2 and infinity. One tap needs no transform.

#define NEAR_POINT (2.0f / 3)
#define FAR_POINT 1.5f // their product is 1
#define NEAR_SQUARE (NEAR_POINT * NEAR_POINT)
#define FAR_SQUARE (FAR_POINT * FAR_POINT)

enum { TILE = 4, SPAN = 6 }; // the most points along an axis

INLINE int span_of(int taps) { return taps + TILE - 1; }

// weights_of is how many different weights the points along an axis are multiplied by.
INLINE int weights_of(int taps) { return taps == 1 ? 1 : span_of(taps); }

INLINE void transform_inputs(int taps, const floats d[SPAN], floats t[SPAN]) {
	if (taps == 3) {
		t[0] = multiply_add(splat(-NEAR_SQUARE - FAR_SQUARE), d[2], d[0] + d[4]);
		t[5] = multiply_add(splat(-NEAR_SQUARE - FAR_SQUARE), d[3], d[1] + d[5]);
		UNROLLED for (int i = 1; i <= 3; i += 2) {
			floats point = splat(i == 1 ? NEAR_POINT : FAR_POINT), other = splat(i == 1 ? FAR_SQUARE : NEAR_SQUARE);
			floats even = multiply_add(-other, d[2], d[4]), odd = multiply_add(-other, d[1], d[3]);
			t[i] = multiply_add(point, odd, even);
			t[i + 1] = multiply_add(-point, odd, even);
		}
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
		t[0] = g[0];
		UNROLLED for (int i = 1; i <= 4; i++) {
			float point = (i <= 2 ? NEAR_POINT : FAR_POINT) * (i % 2 ? 1 : -1), square = point * point;
			t[i] = (g[0] + point * g[1] + square * g[2]) * (1 / (2 * (square * square - 1)));
		}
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
	if (taps == 2) {
		y[0] = m[0] + sum1 + m[3];
		y[1] = multiply_add(splat(2), m[3], difference1);
		y[2] = multiply_add(splat(4), m[3], sum1);
		y[3] = multiply_add(splat(8), m[3], difference1) + m[4];
		return;
	}
	floats sum2 = m[3] + m[4], difference2 = m[3] - m[4];
	y[0] = m[0] + sum1 + sum2;
	y[1] = multiply_add(splat(FAR_POINT), difference2, difference1 * NEAR_POINT);
	y[2] = multiply_add(splat(FAR_SQUARE), sum2, sum1 * NEAR_SQUARE);
	y[3] = multiply_add(splat(FAR_SQUARE * FAR_POINT), difference2, multiply_add(splat(NEAR_SQUARE * NEAR_POINT), difference1, m[5]));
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

static const phase *phases_of(const layer *layer) { return layer->spec->x.stride == 1 ? unstrided_phases : strided_phases; }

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
