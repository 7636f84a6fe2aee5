// Most depthwise convolutions are in float, and three taps wide. They do little arithmetic
// for the memory that they touch, so this loop goes through it in order, shares its loads
// among neighbouring windows, and stores its results straight from the registers.

// three_wide_lanes works out TOGETHER windows, for so many channels from c on. Their
// first and last columns may be padding.
INLINE void three_wide_lanes(int stride, const job *j, windows w, const bool off_map[2], ending e, int64_t c, int64_t lanes) {
	const int last = (TOGETHER - 1) * stride + 2;
	const char *padding = j->layer->padding + c * sizeof(float);
	const source *s = j->sources;
	int64_t padded = j->layer->padded, pixel = s->pixel, row = j->y.dilation * s->row;
	const char *from = w.corner + c * sizeof(float);
	const float *weights = w.weights + c;
	floats v[TOGETHER];
	EACH(TOGETHER) { v[i] = load(e.bias + c); }
	for (int64_t ky = 0; ky < w.rows; ky++, from += row, weights += 3 * padded) {
		floats taps[] = {load(weights), load(weights + padded), load(weights + 2 * padded)};
		const char *next = from;
		UNROLLED for (int x = 0; x <= last; x++, next = opaque(next + pixel)) {
			floats input = load_lanes((const float *)((x == 0 && off_map[0]) || (x == last && off_map[1]) ? padding : next), lanes);
			EACH(TOGETHER) {
				if (x >= i * stride && x < i * stride + 3) {
					v[i] = multiply_add(input, taps[x - i * stride], v[i]);
				}
			}
		}
	}
	finish_vectors(e, TOGETHER, v, c, lanes);
}

INLINE void three_wide_as(int stride, const job *j, windows w, int64_t row) {
	const source *s = j->sources;
	int64_t channels = j->layer->inputs, whole = channels / LANES * LANES;
	const char *corner = w.corner;
	ending first = ending_for(j, (pixels){.first = row * j->width});
	for (int64_t next = 0; next < j->width; next += TOGETHER) {
		int64_t i = MIN(next, j->width - TOGETHER); // the last group overlaps the one before
		int64_t left = i * stride - j->x.before;
		bool off_map[] = {left < 0, left + (TOGETHER - 1) * stride + 3 > j->in_width};
		ending e = first;
		e.output += i * e.channels;
		e.added += i * e.added_stride;
		w.corner = corner + left * s->pixel;
		for (int64_t c = 0; c < whole; c += LANES) {
			three_wide_lanes(stride, j, w, off_map, e, c, LANES);
		}
		if (whole < channels) {
			three_wide_lanes(stride, j, w, off_map, e, whole, channels % LANES);
		}
	}
}

static bool is_three_wide(const job *j) {
	const kernels_spec *spec = &j->layer->spec;
	bool suits = j->x.kernel == 3 && j->x.dilation == 1 && j->x.stride <= 2 && j->x.before <= 1 && j->x.after <= 1;
	return spec->method == KERNELS_DEPTHWISE && !spec->quantised && suits && j->width >= TOGETHER;
}

static void three_wide_row(const job *j, int64_t block, char *scratch) {
	int64_t row = j->first_row + block, image = quotient(row, j->height);
	windows w = place_windows(j, image, (row - image * j->height) * j->y.stride - j->y.before, 0);
	if (j->x.stride == 1) {
		three_wide_as(1, j, w, row);
	} else {
		three_wide_as(2, j, w, row);
	}
}
