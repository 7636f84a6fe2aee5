// Depthwise convolutions and pooling. Each channel keeps to itself, so a window slides
// over the input where it lies, a vector of channels at a time. Bytes are worked on
// as floats, which hold their sums exactly.

enum { SLIDING_RUN = 3 * ABREAST }; // pixels that are finished together

// Some windows side by side, cut down to the taps that lie on the map.
typedef struct {
	const char *corner;   // the first such tap of the first window
	const float *weights; // of that tap
	int64_t rows, columns;
	float share; // of each tap in an average
} windows;

// taps_within finds the taps of a window at start that lie from low up to high.
static void taps_within(kernels_axis axis, int64_t start, int64_t low, int64_t high, int64_t *first, int64_t *count) {
	*first = 0;
	*count = axis.kernel;
	if (start < low || start + extent(axis) > high) {
		*first = quotient(MAX(low - start, 0) + axis.dilation - 1, axis.dilation);
		*count = MAX(MIN(axis.kernel, quotient(MAX(high - start, 0) + axis.dilation - 1, axis.dilation)) - *first, 0);
	}
}

static windows place_windows(const job *j, int64_t image, int64_t top, int64_t left) {
	const source *s = j->sources;
	windows w;
	int64_t ky, kx;
	taps_within(j->y, top, 0, j->in_height, &ky, &w.rows);
	taps_within(j->x, left, 0, j->in_width, &kx, &w.columns);
	w.corner = s->data + (image * j->in_height + top + ky * j->y.dilation) * s->row + (left + kx * j->x.dilation) * s->pixel;
	w.weights = j->layer->weights + (ky * j->x.kernel + kx) * j->layer->padded;
	int64_t rows = w.rows, columns = w.columns;
	if (j->layer->spec->count_padding) {
		taps_within(j->y, top, -j->y.before, j->in_height + j->y.after, &ky, &rows);
		taps_within(j->x, left, -j->x.before, j->in_width + j->x.after, &kx, &columns);
	}
	w.share = 1.0f / (rows * columns);
	return w;
}

// slide_vector works out count windows for so many lanes of channels from c on.
INLINE void slide_vector(kernels_method method, bool quantised, int count, const job *j, windows w, int64_t c, int64_t lanes, float *sums) {
	const source *s = j->sources;
	int64_t padded = j->layer->padded, apart = j->x.stride * s->pixel;
	int32_t zero = j->layer->spec->input_zero;
	floats results[ABREAST];
	UNROLLED for (int i = 0; i < count; i++) {
		results[i] = splat(method == KERNELS_MAX_POOL ? -INFINITY : 0);
	}
	for (int64_t ky = 0; ky < w.rows; ky++) {
		const char *tap = w.corner + ky * j->y.dilation * s->row + c * (quantised ? 1 : sizeof(float));
		const float *weight = w.weights + ky * j->x.kernel * padded + c;
		floats row_sums[ABREAST] = {0}; // one long sum over a whole map would lose precision
		for (int64_t kx = 0; kx < w.columns; kx++, tap += j->x.dilation * s->pixel, weight += padded) {
			UNROLLED for (int i = 0; i < count; i++) {
				const void *from = tap + i * apart;
				floats v = quantised ? to_floats(load_bytes(from, lanes) - zero) : load_lanes(from, lanes);
				if (method == KERNELS_DEPTHWISE_CONV) {
					results[i] = multiply_add(v, load(weight), results[i]);
				} else if (method == KERNELS_MAX_POOL) {
					results[i] = choose(v != v, v, larger(v, results[i])); // a NaN stays
				} else {
					row_sums[i] += v;
				}
			}
		}
		UNROLLED for (int i = 0; i < count && method == KERNELS_AVERAGE_POOL; i++) {
			results[i] += row_sums[i];
		}
	}
	UNROLLED for (int i = 0; i < count; i++) {
		floats v = method == KERNELS_AVERAGE_POOL ? results[i] * w.share : results[i];
		store(sums + i * padded + c, quantised ? (floats)nearest(v) : v);
	}
}

INLINE void slide_as(kernels_method method, bool quantised, const job *j, windows w, int64_t count, float *sums) {
	int64_t channels = j->layer->inputs, padded = j->layer->padded, apart = j->x.stride * j->sources->pixel;
	const char *corner = w.corner;
	for (int64_t c = 0; c < channels; c += LANES) {
		int64_t lanes = MIN(channels - c, LANES);
		for (int64_t next = 0; next < count; next += count < ABREAST ? 1 : ABREAST) {
			int64_t i = count < ABREAST ? next : MIN(next, count - ABREAST); // the last group overlaps the one before
			w.corner = corner + i * apart;
			if (count < ABREAST) {
				slide_vector(method, quantised, 1, j, w, c, lanes, sums + i * padded);
			} else if (lanes == LANES) {
				slide_vector(method, quantised, ABREAST, j, w, c, LANES, sums + i * padded);
			} else {
				slide_vector(method, quantised, ABREAST, j, w, c, lanes, sums + i * padded);
			}
		}
	}
}

SEPARATE void slide(const job *j, windows w, int64_t count, float *sums) {
	const kernels_spec *spec = j->layer->spec;
	if (spec->method == KERNELS_AVERAGE_POOL) {
		slide_as(KERNELS_AVERAGE_POOL, false, j, w, count, sums);
	} else if (spec->method == KERNELS_MAX_POOL && j->layer->bytes) {
		slide_as(KERNELS_MAX_POOL, true, j, w, count, sums);
	} else if (spec->method == KERNELS_MAX_POOL) {
		slide_as(KERNELS_MAX_POOL, false, j, w, count, sums);
	} else if (j->layer->bytes) {
		slide_as(KERNELS_DEPTHWISE_CONV, true, j, w, count, sums);
	} else {
		slide_as(KERNELS_DEPTHWISE_CONV, false, j, w, count, sums);
	}
}

// store_pooled is finishing for a pool, whose results are its outputs.
static void store_pooled(const job *j, pixels p) {
	const layer *layer = j->layer;
	int64_t channels = layer->inputs;
	for (int64_t i = 0; i < p.count; i++) {
		float *results = p.sums + i * layer->padded;
		for (int64_t c = 0; c < channels; c += LANES) {
			if (layer->bytes) {
				store_bytes((uint8_t *)results + c, (ints)load(results + c));
			} else {
				store_lanes((float *)j->output + (p.first + i) * channels + c, load(results + c), channels - c);
			}
		}
		if (layer->bytes) {
			memcpy(j->output + (p.first + i) * channels, results, channels);
		}
	}
}

static void slide_row(const job *j, int64_t block, char *scratch) {
	int64_t row = j->first_row + block;
	int64_t image = quotient(row, j->height), top = (row - image * j->height) * j->y.stride - j->y.before;
	pixels out = whole_pixels(j, scratch, 0, 0);
	for (int64_t x = 0; x < j->width; x += out.count) {
		int64_t left = x * j->x.stride - j->x.before;
		windows w = place_windows(j, image, top, left);
		out.first = row * j->width + x;
		out.count = MIN(MIN(count_alike(j, j->x, left), j->width - x), SLIDING_RUN);
		slide(j, w, out.count, out.sums);
		(j->layer->spec->method == KERNELS_DEPTHWISE_CONV ? finish : store_pooled)(j, out);
	}
}

// A block is a row.
static void plan_sliding(job *j) {
	j->blocks = j->rows;
	j->scratch = SLIDING_RUN * j->layer->padded * sizeof(float);
	j->work = slide_row;
}
