// A direct convolution in integers, whose windows have several pixels. Rounding each patch by itself
// would round a pixel once for each window that it is in. So a block is a band of output rows, and
// the input under it is rounded once, with one scale, into a map that includes its padding.
//
// A job's rows must be of one image. The bands do not depend on the number of threads.

// A band and its scratch memory.
typedef struct {
	int64_t first_row, rows; // of the output, counted through the batch
	int64_t height, width;   // of the input under it
	int64_t run;             // output pixels in one product
	const char **lists;      // of the pieces of a product
	int64_t *lengths;
	float *staged; // [pixel][channel]
	char *rounded; // the same in integers
	// [pixel]: for int16, the square of its length, and then its term of a paired product.
	float *squares, *pixel_terms;
	float *scales, *terms, *sums; // [run]
} band;

// band_pieces is how many pieces a patch has. A row of a window is one, unless it has gaps or chunks.
static int64_t band_pieces(const job *j) { return j->y.kernel * (j->x.dilation == 1 && !j->layer->chunked ? 1 : j->x.kernel); }

// lay_out_band divides the scratch memory for a band of so many rows, and returns its size.
static int64_t lay_out_band(const job *j, band *b, int64_t rows, char *scratch) {
	const layer *layer = j->layer;
	b->rows = rows;
	b->height = (rows - 1) * j->y.stride + extent(j->y);
	b->width = (j->width - 1) * j->x.stride + extent(j->x);
	b->run = count_pixels(j, j->block_size * j->width);
	int64_t end = 0, count = b->height * b->width, pieces = MAX(band_pieces(j), layer->spec->source_count);
	b->sums = (float *)(scratch + take_room(&end, sums_room(layer, b->run)));
	b->lists = (const char **)(scratch + take_room(&end, pieces * list_room(MAX(b->run, b->width)) * sizeof(char *)));
	b->lengths = (int64_t *)(scratch + take_room(&end, pieces * sizeof(int64_t)));
	b->scales = (float *)(scratch + take_room(&end, (b->run + LANES) * sizeof(float)));
	b->terms = (float *)(scratch + take_room(&end, (b->run + LANES) * sizeof(float)));
	b->squares = (float *)(scratch + take_room(&end, (count + LANES) * sizeof(float)));
	b->pixel_terms = (float *)(scratch + take_room(&end, (count + LANES) * sizeof(float)));
	b->rounded = scratch + take_room(&end, count * rounded_bytes(rounding_of(layer)) + VECTOR);
	b->staged = (float *)(scratch + take_room(&end, count * layer->values * sizeof(float) + ROUNDING_OVERRUN));
	return end;
}

// largest_lane gives each lane the largest of them all. None may be negative.
INLINE floats largest_lane(floats v) {
	UNROLLED for (int bit = 1; bit < LANES; bit *= 2) {
		v = combine(LARGEST_BITS, v, exchange(v, bit));
	}
	return v;
}

// stage_band stages the input under a band, and returns the largest measures of its pixels.
static measures stage_band(const job *j, const band *b, rounding r) {
	int64_t image = quotient(b->first_row, j->height), top = (b->first_row - image * j->height) * j->y.stride - j->y.before;
	product row = {.pieces = b->lists, .lengths = b->lengths, .piece_count = j->layer->spec->source_count};
	row.piece_stride = list_room(b->width);
	measures most = {splat(0), splat(0)};
	for (int64_t y = 0; y < b->height; y++) {
		for (int64_t i = 0; i < row.piece_count; i++) {
			list_pixels(j, &j->sources[i], b->lists + i * row.piece_stride, image, top + y, -j->x.before, 1, b->width);
			b->lengths[i] = j->sources[i].bytes;
		}
		for (int64_t x = 0; x < b->width; x += LANES) {
			measures m = stage(r, &row, x, MIN(LANES, b->width - x), b->staged + (y * b->width + x) * r.values);
			store(b->squares + y * b->width + x, m.high);
			most = (measures){combine(LARGEST_BITS, most.high, absolute(m.high)), combine(LARGEST_BITS, most.low, absolute(m.low))};
		}
	}
	return most;
}

// sum_windows adds up a number for each pixel of the windows that start at count neighbouring pixels.
INLINE floats sum_windows(reduction how, const job *j, const band *b, const float *first, int64_t count) {
	floats sum = splat(0);
	for (int64_t ky = 0; ky < j->y.kernel; ky++) {
		for (int64_t kx = 0; kx < j->x.kernel; kx++) {
			sum = combine(how, sum, load_lanes(first + ky * j->y.dilation * b->width + kx * j->x.dilation, count));
		}
	}
	return sum;
}

// round_band rounds the input under a band. It leaves the term of each window at the window's first pixel.
static coding round_band(const job *j, const band *b, rounding r) {
	measures most = stage_band(j, b, r);
	int64_t count = b->height * b->width, starts = b->width - extent(j->x) + 1;
	for (int64_t y = 0; y < b->rows && joining(r.type) == SUM; y++) {
		const float *row = b->squares + y * j->y.stride * b->width;
		for (int64_t x = 0; x < starts; x += LANES) {
			most.high = combine(LARGEST_BITS, most.high, absolute(sum_windows(SUM, j, b, row + x, starts - x)));
		}
	}
	coding c = coding_of(r, (measures){largest_lane(most.high), largest_lane(most.low)}, j->y.kernel * j->x.kernel * r.values);
	round_values(r.type, b->staged, count * r.values, 1 / c.scale[0], c.zero[0], b->rounded);
	if (r.type != INT16_PAIRED) {
		return c;
	}
	int64_t pixel = rounded_bytes(r);
	for (int64_t i = 0; i < count; i += LANES) {
		store(b->pixel_terms + i, pair_terms(b->rounded + i * pixel, pixel, MIN(LANES, count - i), pixel));
	}
	for (int64_t y = 0; y < b->rows; y++) {
		for (int64_t x = 0, at = y * j->y.stride * b->width; x < starts; x += LANES, at += LANES) {
			store_lanes(b->squares + at, sum_windows(INTEGER_SUM, j, b, b->pixel_terms + at, starts - x), starts - x);
		}
	}
	return c;
}

// list_band has a product read the patches of count pixels of the band, from first on.
static void list_band(const job *j, const band *b, product *p, int64_t first, int64_t count) {
	int64_t pixel = rounded_bytes(rounding_of(j->layer)), across = band_pieces(j) / j->y.kernel;
	p->pieces = b->lists;
	p->piece_stride = list_room(b->run);
	p->piece_count = band_pieces(j);
	p->lengths = b->lengths;
	p->row_scales = b->scales;
	p->row_terms = b->terms;
	int64_t y = quotient(first, j->width), x = first - y * j->width;
	for (int64_t done = 0, run; done < count; done += run, y++, x = 0) {
		int64_t corner = y * j->y.stride * b->width + x * j->x.stride, piece = 0;
		run = MIN(count - done, j->width - x);
		for (int64_t ky = 0; ky < j->y.kernel; ky++) {
			for (int64_t kx = 0; kx < across; kx++, piece++) {
				const char *start = b->rounded + (corner + ky * j->y.dilation * b->width + kx * j->x.dilation) * pixel;
				list_evenly(b->lists + piece * p->piece_stride + done, start, j->x.stride * pixel, run);
			}
		}
		for (int64_t i = 0; i < run && p->type == INT16_PAIRED; i++) {
			memcpy(b->terms + done + i, b->squares + corner + i * j->x.stride, sizeof(float));
		}
	}
	for (int64_t piece = 0; piece < p->piece_count; piece++) {
		list_evenly(b->lists + piece * p->piece_stride + count, b->rounded, 0, p->rows - count);
		b->lengths[piece] = j->x.kernel / across * pixel;
	}
}

static void convolve_band(const job *j, int64_t block, char *scratch) {
	int64_t first_row = quotient(block, j->shares) * j->block_size;
	band b = {.first_row = j->first_row + first_row};
	lay_out_band(j, &b, MIN(j->block_size, j->rows - first_row), scratch);
	coding c = round_band(j, &b, rounding_of(j->layer));
	for (int64_t i = 0; i < b.run; i += LANES) {
		store(b.scales + i, c.scale);
		store(b.terms + i, -c.zero);
	}
	for (int64_t first = 0; first < b.rows * j->width; first += b.run) {
		pixels out = whole_pixels(j, b.sums, b.first_row * j->width + first, MIN(b.run, b.rows * j->width - first));
		product p = product_for(j, out);
		list_band(j, &b, &p, first, out.count);
		multiply_and_finish(j, p, out, block % j->shares);
	}
}

// A band's floats should stay in the second cache, but neighbouring bands stage some rows twice.
static void plan_bands(job *j) {
	int64_t row = j->y.stride * j->in_width * j->layer->values * sizeof(float);
	int64_t least = MAX(divide_up(3 * MAX(extent(j->y) - j->y.stride, 0), j->y.stride), 1);
	int64_t enough = filters_stay(j->layer) ? 1 : divide_up(MOST_PIXELS * 2 / 3, j->width);
	int64_t bands = divide_up(j->rows, MAX(MAX((256 << 10) / row, least), enough));
	j->block_size = divide_up(j->rows, bands);
	bands = divide_up(j->rows, j->block_size);
	j->shares = count_shares(j, bands, count_groups(j->layer));
	j->blocks = bands * j->shares;
	j->scratch = lay_out_band(j, &(band){0}, j->block_size, NULL);
	j->work = convolve_band;
}
