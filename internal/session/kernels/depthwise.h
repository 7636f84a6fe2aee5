// Most depthwise convolutions are in float, and three taps wide. They do little arithmetic
// for the memory that they touch, so this loop goes through it in order, shares its loads
// among neighbouring windows, and stores its results straight from the registers.

// three_wide_lanes works out TOGETHER windows, for so many channels from c on.
INLINE void three_wide_lanes(int stride, const job *j, windows w, ending e, int64_t c, int64_t lanes) {
	const source *s = j->sources;
	int64_t padded = j->layer->padded, pixel = s->pixel, row = j->y.dilation * s->row;
	const char *from = w.corner + c * sizeof(float);
	const float *weights = w.weights + c;
	floats v[TOGETHER];
	EACH(TOGETHER) { v[i] = load(e.bias + c); }
	for (int64_t ky = 0; ky < w.rows; ky++, from += row, weights += 3 * padded) {
		floats taps[] = {load(weights), load(weights + padded), load(weights + 2 * padded)};
		const char *next = from;
		UNROLLED for (int x = 0; x < (TOGETHER - 1) * stride + 3; x++, next = opaque(next + pixel)) {
			floats input = load_lanes((const float *)next, lanes);
			EACH(TOGETHER) {
				if (x >= i * stride && x < i * stride + 3) {
					v[i] = multiply_add(input, taps[x - i * stride], v[i]);
				}
			}
		}
	}
	finish_vectors(e, TOGETHER, v, c, lanes);
}

INLINE void three_wide_as(int stride, const job *j, windows w, pixels p) {
	const source *s = j->sources;
	int64_t channels = j->layer->inputs, whole = channels / LANES * LANES;
	const char *corner = w.corner;
	for (int64_t next = 0; next < p.count; next += TOGETHER) {
		int64_t i = MIN(next, p.count - TOGETHER); // the last group overlaps the one before
		ending e = ending_for(j, (pixels){.first = p.first + i});
		w.corner = corner + i * stride * s->pixel;
		for (int64_t c = 0; c < whole; c += LANES) {
			three_wide_lanes(stride, j, w, e, c, LANES);
		}
		if (whole < channels) {
			three_wide_lanes(stride, j, w, e, whole, channels % LANES);
		}
	}
}

static bool is_three_wide(const job *j) {
	const kernels_spec *spec = &j->layer->spec;
	return spec->method == KERNELS_DEPTHWISE && !spec->quantised && j->x.kernel == 3 && j->x.dilation == 1 && j->x.stride <= 2;
}

// three_wide computes and finishes at least TOGETHER pixels, whose windows lie within the map's width.
SEPARATE void three_wide(const job *j, windows w, pixels p) {
	if (j->x.stride == 1) {
		three_wide_as(1, j, w, p);
	} else {
		three_wide_as(2, j, w, p);
	}
}
