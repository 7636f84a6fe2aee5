// Rounding floats to integers during a run, with no calibration. Each row of a product gets a
// scale of its own, and so does each filter. A row is staged first: its pieces are joined, each
// channel is multiplied by its gain (see pack.h), and the whole is measured.
//
// Int16. A row and a filter are each scaled to a Euclidean length of at most LONGEST_ROW. Their dot
// product is at most the product of their lengths (the Cauchy-Schwarz inequality), which is below
// 2^31, so no sum can overflow. No value exceeds LARGEST_VALUE, so a paired product can add two.
// In a chunked product the same holds for each chunk, with LONGEST_CHUNK and twice that for a filter.
//
// Int8. A row's range is spread over the bytes, and a filter's over -127 to 127. A few large values
// would use up that range, so each block of channels is first rotated by a Hadamard matrix, which
// spreads every value over its block. Filters are rotated too, so the product is unchanged.
//
// For a grouped product, 128 stands for zero. The 16 values that go into one sum of 16 bits are scaled to a
// length of at most LONGEST_GROUP in a row, and LONGEST_FILTER_GROUP in a filter. Rounding adds at most 2 to
// each, and 202 times 162 is below 2^15.
//
// A row with NaN or infinity gets the scale NaN, since its integers mean nothing, and even their
// sign could pass for an answer after a ReLU.

enum { LEAST_ROTATED = 128 }; // filters
enum { LONGEST_CHUNK = 32760, LONGEST_GROUP = 200, LONGEST_FILTER_GROUP = 160 };
enum { LONGEST_ROW = 46340, LARGEST_VALUE = 16382, MOST_ROTATED = 8 }; // the last is in vectors

typedef struct {
	arithmetic type;
	int rotated;        // vectors in a block, or 0
	int64_t values;     // in a row, with the zeros that fill it up
	const float *gains; // [values], or NULL
} rounding;

INLINE bool is_int8(arithmetic type) { return type == INT8_VNNI || type == INT8_GROUPED; }

// rotated_vectors is the largest block that divides each source. A layer with few filters would
// spend more time on rotating than on its product.
static int rotated_vectors(const layer *layer) {
	const kernels_spec *spec = layer->spec;
	int64_t counts = MOST_ROTATED * LANES;
	for (int64_t i = 0; i < spec->source_count; i++) {
		counts |= spec->sources[i].count;
	}
	int64_t reuse = MAX(spec->y.kernel * spec->x.kernel / (spec->y.stride * spec->x.stride), 1);
	bool repays = layer->grouped || spec->outputs * reuse >= LEAST_ROTATED;
	return spec->arithmetic == KERNELS_INT8 && repays ? (counts & -counts) / LANES : 0;
}

static rounding rounding_of(const layer *layer) { return (rounding){type_of(layer), rotated_vectors(layer), layer->values, layer->gains}; }

// rounded_bytes is the size of a row of integers.
INLINE int64_t rounded_bytes(rounding r) { return is_int8(r.type) ? r.values : 2 * r.values; }

// Measures are gathered lane by lane. For int16 both are sums of squares. For int8 they are the bits
// of the largest value, and of the smallest without its sign. As integers, NaN is the largest of all.
// For a chunked or a grouped product they are the largest sum of squares in one part, and for the latter
// the largest value without its sign.
typedef struct {
	floats high, low;
} measures;

INLINE measures measure(bool int8, measures m, floats v) {
	if (int8) {
		return (measures){(floats)larger_ints((ints)m.high, (ints)v), (floats)larger_words((words)m.low, (words)v)};
	}
	return (measures){multiply_add(v, v, m.low), m.high}; // two sums take turns, so that neither waits
}

// measure_group measures GROUP_VALUES values. The first two bytes of each word go into one sum, and the last two into another.
INLINE measures measure_group(measures m, const floats v[]) {
	floats squares = splat(0);
	EACH(GROUP_VALUES / LANES) {
		squares = multiply_add(v[i], v[i], squares);
		m.low = larger(m.low, absolute(v[i]));
	}
	UNROLLED for (int bit = 1; bit < LANES; bit *= 2) {
		squares = bit == 2 ? squares : squares + exchange(squares, bit);
	}
	return (measures){(floats)larger_words((words)m.high, (words)squares), m.low};
}

// rotate multiplies so many vectors by a Hadamard matrix, whose entries are 1 and -1.
INLINE void rotate(int count, floats v[]) {
	UNROLLED for (int bit = 1; bit < LANES; bit *= 2) {
		floats signs;
		EACH(LANES) { signs[i] = i & bit ? -1 : 1; }
		EACH(count) { v[i] = multiply_add(v[i], signs, exchange(v[i], bit)); }
	}
	UNROLLED for (int bit = 1; bit < count; bit *= 2) {
		EACH(count) {
			if (!(i & bit)) {
				floats difference = v[i] - v[i + bit];
				v[i] += v[i + bit];
				v[i + bit] = difference;
			}
		}
	}
}

// measure_chunks measures a row that has been staged, and which a vector of zeros follows.
INLINE measures measure_chunks(const float *row, int64_t values) {
	words most = {0};
	for (const float *end = row + values; row < end; row += CHUNK_VALUES) {
		floats squares[4] = {0};
		if (end - row >= CHUNK_VALUES) {
			EACH(CHUNK_VALUES / LANES) { squares[i % 4] = multiply_add(load(row + i * LANES), load(row + i * LANES), squares[i % 4]); }
		}
		for (const float *rest = row; end - row < CHUNK_VALUES && rest < end; rest += LANES) {
			squares[0] = multiply_add(load(rest), load(rest), squares[0]);
		}
		floats sum = (squares[0] + squares[1]) + (squares[2] + squares[3]);
		UNROLLED for (int bit = 1; bit < LANES; bit *= 2) {
			sum += exchange(sum, bit);
		}
		most = larger_words(most, (words)sum);
	}
	return (measures){absolute((floats)most), splat(0)};
}

// stage_row stages one row of a product, and may write a vector past its end.
INLINE measures stage_row(arithmetic type, int rotated, const product *p, int64_t row, const float *gains, float *to) {
	bool int8 = type == INT8_VNNI, grouped = type == INT8_GROUPED;
	measures m = {splat(0), splat(int8 ? -0.0f : 0)};
	int count = rotated ? rotated : 2;
	const float *start = to;
	for (int64_t piece = 0; piece < p->piece_count; piece++) {
		const float *from = (const float *)p->pieces[piece * p->piece_stride + row];
		int64_t length = p->lengths[piece] / sizeof(float), at = 0;
		for (; at + count * LANES <= length; at += count * LANES) {
			floats v[MOST_ROTATED];
			EACH(count) { v[i] = gains ? load(from + at + i * LANES) * load(gains + at + i * LANES) : load(from + at + i * LANES); }
			if (rotated) {
				rotate(count, v);
			}
			EACH(count) {
				store(to + at + i * LANES, v[i]);
				m = !grouped ? measure(int8, m, v[i]) : i * LANES % GROUP_VALUES == 0 ? measure_group(m, v + i) : m;
			}
		}
		for (; !rotated && at < length; at += LANES) {
			floats v = load_lanes(from + at, length - at);
			v = gains ? v * load_lanes(gains + at, length - at) : v;
			store(to + at, v);
			m = measure(int8, m, v);
		}
		to += length;
		gains = gains ? gains + length : NULL;
	}
	if (!rotated) {
		store(to, splat(0));
	}
	if (is_chunked(type)) {
		return measure_chunks(start, to - start);
	}
	if (grouped) {
		return (measures){absolute(m.high), absolute(m.low)};
	}
	return int8 ? (measures){m.high, absolute(m.low)} : (measures){m.high + m.low, m.high + m.low};
}

typedef enum { SUM, INTEGER_SUM, LARGEST, LARGEST_BITS } reduction;

// joining is how the high measures of several parts give that of the whole.
INLINE reduction joining(arithmetic type) { return is_int8(type) || is_chunked(type) ? LARGEST_BITS : SUM; }

INLINE floats combine(reduction how, floats a, floats b) {
	switch (how) {
	case SUM:
		return a + b;
	case INTEGER_SUM:
		return (floats)((words)a + (words)b);
	case LARGEST:
		return larger(a, b);
	default:
		return (floats)larger_ints((ints)a, (ints)b);
	}
}

// reduce_rows returns a vector whose lane i combines the lanes of rows[i].
INLINE floats reduce_rows(reduction how, const floats rows[LANES]) {
	floats v[LANES], parted[2];
	EACH(LANES) { v[i] = rows[i]; }
	UNROLLED for (int count = LANES / 2; count > 0; count /= 2) {
		EACH(count) {
			separate(v[2 * i], v[2 * i + 1], parted);
			v[i] = combine(how, parted[0], parted[1]);
		}
	}
	return v[0];
}

INLINE measures stage_as(arithmetic type, int rotated, rounding r, const product *p, int64_t first, int64_t count, float *to) {
	floats highs[LANES], lows[LANES];
	for (int64_t i = 0; i < LANES; i++) {
		measures m = i < count ? stage_row(type, rotated, p, first + i, r.gains, to + i * r.values) : (measures){0};
		highs[i] = m.high;
		lows[i] = m.low;
	}
	return (measures){reduce_rows(joining(type), highs), reduce_rows(LARGEST_BITS, lows)};
}

// stage stages up to LANES rows of a product, one after the other, and returns the measures of each in
// a lane. For int16 those are the square of its length, and a bound on the square of its largest value.
SEPARATE measures stage(rounding r, const product *p, int64_t first, int64_t count, float *to) {
	if (is_chunked(r.type)) {
		return stage_as(INT16_CHUNKED, 0, r, p, first, count, to);
	}
	if (r.type == INT8_GROUPED) {
		return r.rotated == 8   ? stage_as(INT8_GROUPED, 8, r, p, first, count, to)
		       : r.rotated == 4 ? stage_as(INT8_GROUPED, 4, r, p, first, count, to)
		                        : stage_as(INT8_GROUPED, GROUP_VALUES / LANES, r, p, first, count, to);
	}
	switch (r.rotated) {
	case 1:
		return stage_as(INT8_VNNI, 1, r, p, first, count, to);
	case 2:
		return stage_as(INT8_VNNI, 2, r, p, first, count, to);
	case 4:
		return stage_as(INT8_VNNI, 4, r, p, first, count, to);
	case 8:
		return stage_as(INT8_VNNI, 8, r, p, first, count, to);
	}
	return is_int8(r.type) ? stage_as(INT8_VNNI, 0, r, p, first, count, to) : stage_as(INT16, 0, r, p, first, count, to);
}

// A coding says what an integer stands for: (integer - zero) * scale.
typedef struct {
	floats scale, zero;
} coding;

// int16_coding is for rows of so many values. Rounding can lengthen a row by half a step in each.
INLINE coding int16_coding(measures m, int64_t values) {
	float length = LONGEST_ROW - 0.5f * sqrtf(values) - 8;
	floats squares = larger(m.low * (1.0f / LARGEST_VALUE / LARGEST_VALUE), m.high * (1 / (length * length)));
	return (coding){choose(squares < INFINITY, square_root(larger(splat(1e-37f), squares)), splat(NAN)), splat(0)};
}

INLINE coding int8_coding(measures m) {
	floats scale = larger(splat(1e-37f), (m.high + m.low) * (1.0f / 254)); // one step is spare for rounding the zero
	return (coding){choose(scale < INFINITY, scale, splat(NAN)), to_floats(nearest(m.low / scale))};
}

// part_coding is for a chunked or a grouped product.
INLINE coding part_coding(measures m, float longest, float largest, float zero) {
	floats scale = larger(larger(splat(1e-37f), m.low * (1 / largest)), square_root(m.high) * (1 / longest));
	return (coding){choose(scale < INFINITY, scale, splat(NAN)), splat(zero)};
}

INLINE coding coding_of(rounding r, measures m, int64_t values) {
	if (is_chunked(r.type)) {
		return part_coding(m, LONGEST_CHUNK, LONGEST_CHUNK, 0);
	}
	return r.type == INT8_GROUPED ? part_coding(m, LONGEST_GROUP, 127, 128) : is_int8(r.type) ? int8_coding(m) : int16_coding(m, values);
}

enum { ROUNDING_OVERRUN = 4 * VECTOR }; // bytes that round_values may read past its floats

// round_values multiplies by a gain, adds a zero and rounds. It may write a vector past the last integer.
INLINE void round_values(arithmetic type, const float *from, int64_t count, float gain, float zero, char *to) {
	const float *end = from + count;
	for (; is_int8(type) && from < end; from += 4 * LANES, to += VECTOR) {
		ints v[4];
		EACH(4) { v[i] = nearest(multiply_add(load(from + i * LANES), splat(gain), splat(zero))); }
		store(to, (floats)narrow_to_bytes(v));
	}
	for (; from < end; from += 2 * LANES, to += VECTOR) {
		store(to, (floats)narrow_to_int16(nearest(load(from) * gain), nearest(load(from + LANES) * gain)));
	}
}

// pair_terms returns the terms of a paired product for up to LANES rows of int16.
SEPARATE floats pair_terms(const char *rows, int64_t stride, int64_t count, int64_t bytes) {
	ints firsts;
	EACH(LANES) { firsts[i] = i % PAIRED_WORDS == 0 ? -1 : 0; }
	floats sums[LANES] = {0};
	for (int64_t row = 0; row < count; row++, rows += stride) {
		ints sum = {0};
		for (int64_t at = 0; at < bytes; at += VECTOR) {
			floats v = load_lanes((const float *)(rows + at), (bytes - at) / sizeof(float));
			sum = dot_int16((ints)v, (ints)exchange(v, 1), sum);
		}
		sums[row] = (floats)(sum & firsts);
	}
	return (floats)(-(words)reduce_rows(INTEGER_SUM, sums));
}

// Rows of integers, with what a product needs to know of each. The lists have a vector to spare.
typedef struct {
	char *data;
	int64_t stride;
	float *scales, *terms;
	float *staged; // room for the floats of a few rows
} rounded_rows;

// staged_rows is how many rows are staged at a time, so that they stay in the first cache.
static int64_t staged_rows(rounding r) { return MAX(MIN(quotient(4096, r.values), LANES), 2); }

// lay_out_rounded divides memory among so many rows, and returns its size.
static int64_t lay_out_rounded(rounding r, int64_t rows, rounded_rows *to, char *memory) {
	int64_t end = 0;
	to->stride = patch_stride(rounded_bytes(r));
	to->data = memory + take_room(&end, rows * to->stride);
	to->scales = (float *)(memory + take_room(&end, (rows + LANES) * sizeof(float)));
	to->terms = (float *)(memory + take_room(&end, (rows + LANES) * sizeof(float)));
	to->staged = (float *)(memory + take_room(&end, staged_rows(r) * r.values * sizeof(float) + ROUNDING_OVERRUN));
	return end;
}

static int64_t rounding_room(rounding r, int64_t rows) { return lay_out_rounded(r, rows, &(rounded_rows){0}, NULL); }

// round_staged rounds count rows of floats with these measures, which become the rows from first on.
SEPARATE void round_staged(rounding r, measures m, matrix staged, rounded_rows to, int64_t first, int64_t count) {
	coding c = coding_of(r, m, r.values);
	floats gains = 1 / c.scale;
	char *rows = to.data + first * to.stride;
	for (int64_t i = 0; i < count; i++) {
		round_values(r.type, (float *)staged.data + i * staged.stride, r.values, gains[i], c.zero[i], rows + i * to.stride);
	}
	store(to.scales + first, c.scale);
	store(to.terms + first, r.type == INT16_PAIRED ? pair_terms(rows, to.stride, count, rounded_bytes(r)) : -c.zero);
}

// read_rounded has a product read rows of integers. Its one length is kept where the caller says.
static void read_rounded(rounding r, product *p, int64_t *length, rounded_rows rows) {
	list_evenly(p->pieces, rows.data, rows.stride, p->rows);
	*length = rounded_bytes(r);
	p->lengths = length;
	p->piece_count = 1;
	p->row_scales = rows.scales;
	p->row_terms = rows.terms;
}

// round_patches rounds a product's patches into memory of rounding_room, and has it read them there.
static rounded_rows round_patches(rounding r, product *p, int64_t *length, char *memory) {
	rounded_rows to;
	lay_out_rounded(r, p->rows, &to, memory);
	for (int64_t first = 0, count = staged_rows(r); first < p->rows; first += count) {
		count = MIN(count, p->rows - first);
		round_staged(r, stage(r, p, first, count, to.staged), (matrix){(char *)to.staged, r.values}, to, first, count);
	}
	read_rounded(r, p, length, to);
	return to;
}
