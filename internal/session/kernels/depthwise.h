// Most depthwise convolutions are in float, and 3, 5 or 7 taps wide. They do little arithmetic for
// the memory that they touch, so this loop goes through it in order, and shares each load among
// ABREAST windows. With a dilation, the windows that share their pixels are that far apart.

// A group of windows, and where its results go. Strides are in floats, from one window to the next.
typedef struct {
	windows windows;
	int64_t step;     // bytes from one column that it reads to the next
	uint32_t outside; // a bit for each of those columns that is off the map
	int64_t count;    // of the windows that exist
	float *to;
	int64_t to_stride;
	const float *bias;
	floats lowest, highest;
} window_group;

// convolve_group works out a group's windows, for so many channels from c on.
INLINE void convolve_group(int taps, int stride, bool inner, const job *j, const window_group *g, int64_t c, int64_t lanes) {
	int64_t padded = j->layer->padded, row = j->y.dilation * j->sources->row, step = g->step;
	const char *from = g->windows.corner + c * sizeof(float);
	const float *weights = g->windows.weights + c;
	floats v[ABREAST], row_weights[7];
	EACH(ABREAST) { v[i] = load(g->bias + c); }
	for (int64_t ky = 0; ky < g->windows.rows; ky++, from += row) {
		EACH(taps) {
			row_weights[i] = load(weights);
			weights += padded;
		}
		const char *next = from;
		_Pragma("GCC unroll 32") for (int x = 0; x < (ABREAST - 1) * stride + taps; x++, next = opaque(next + step)) {
			if (!inner && g->outside >> x & 1) {
				continue;
			}
			floats input = in_order(load_lanes((const float *)next, lanes));
			EACH(ABREAST) {
				if (x >= i * stride && x < i * stride + taps) {
					v[i] = multiply_add(input, row_weights[x - i * stride], v[i]);
				}
			}
		}
	}
	float *to = g->to + c;
	EACH(ABREAST) {
		if (inner || i < g->count) {
			store_lanes(to, smaller(g->highest, larger(g->lowest, v[i])), lanes);
			to += g->to_stride;
		}
	}
}

INLINE void convolve_channels(int taps, int stride, const job *j, window_group g) {
	int64_t channels = j->layer->inputs, whole = channels / LANES * LANES;
	bool inner = !g.outside && g.count >= ABREAST;
	for (int64_t c = 0; c < whole && inner; c += LANES) {
		convolve_group(taps, stride, true, j, &g, c, LANES);
	}
	for (int64_t c = 0; c < whole && !inner; c += LANES) {
		convolve_group(taps, stride, false, j, &g, c, LANES);
	}
	if (whole < channels) {
		convolve_group(taps, stride, false, j, &g, whole, channels % LANES);
	}
}

INLINE void convolve_taps(int taps, const job *j, const window_group *g) {
	if (j->x.stride == 1) {
		convolve_channels(taps, 1, j, *g);
	} else {
		convolve_channels(taps, 2, j, *g);
	}
}

SEPARATE void convolve_windows(const job *j, const window_group *g) {
	if (j->x.kernel == 3) {
		convolve_taps(3, j, g);
	} else if (j->x.kernel == 5) {
		convolve_taps(5, j, g);
	} else {
		convolve_taps(7, j, g);
	}
}

// columns_outside has a bit for each column of a group that starts at left, and is off the map.
static uint32_t columns_outside(const job *j, int64_t left) {
	kernels_axis columns = {(ABREAST - 1) * j->x.stride + j->x.kernel, 1, j->x.dilation};
	int64_t first, count;
	taps_within(columns, left, 0, j->in_width, &first, &count);
	uint32_t inside = count > 0 ? ((1u << count) - 1) << first : 0;
	return ((1u << columns.kernel) - 1) & ~inside;
}

// depthwise_row stores its results straight from the registers, if a clip is all that follows them.
static void depthwise_row(const job *j, int64_t block, char *scratch) {
	const layer *layer = j->layer;
	const kernels_spec *spec = layer->spec;
	int64_t row = j->first_row + block, image = quotient(row, j->height), apart = j->x.dilation;
	bool finished = !spec->residual && (spec->activation == KERNELS_NO_ACTIVATION || spec->activation == KERNELS_CLIP);
	bool clips = finished && spec->activation == KERNELS_CLIP;
	int64_t stride = finished ? spec->outputs : layer->padded;
	window_group g = {place_windows(j, image, (row - image * j->height) * j->y.stride - j->y.before, 0), apart * j->sources->pixel};
	g.to_stride = apart * stride;
	g.bias = finished ? layer->bias : (const float *)layer->padding;
	g.lowest = splat(clips ? spec->alpha : -INFINITY);
	g.highest = splat(clips ? spec->beta : INFINITY);
	const char *corner = g.windows.corner;
	for (int64_t first = 0; first < j->width; first += ABREAST * apart) {
		float *to = finished ? (float *)j->output + (row * j->width + first) * stride : (float *)scratch;
		for (int64_t x = first; x < MIN(first + apart, j->width); x++, to += stride) {
			int64_t left = x * j->x.stride - j->x.before;
			g.windows.corner = corner + left * j->sources->pixel;
			g.outside = columns_outside(j, left);
			g.count = quotient(j->width - x + apart - 1, apart);
			g.to = to;
			convolve_windows(j, &g);
		}
		if (!finished) {
			finish(j, whole_pixels(j, scratch, row * j->width + first, MIN(ABREAST * apart, j->width - first)));
		}
	}
}

// A block is a row.
static void plan_depthwise(job *j) {
	plan_sliding(j);
	bool usual = (j->x.kernel == 3 || j->x.kernel == 5 || j->x.kernel == 7) && j->x.stride <= 2;
	if (usual && !j->layer->bytes && (j->x.stride == 1 || j->x.dilation == 1)) {
		j->scratch = MIN(ABREAST * j->x.dilation, j->width) * j->layer->padded * sizeof(float);
		j->work = depthwise_row;
	}
}
