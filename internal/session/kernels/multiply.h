// The matrix product, in which nearly all the time goes.
//
// One loop serves every type. It broadcasts a 32-bit word of a patch, which is one
// float, two int16 or four uint8, and multiplies it with that word of LANES filters.
// Each sum is taken in the order of its words, so a pixel's result does not depend
// on the block or the thread that it falls to.
//
// Packed filters lie in panels of a few vectors of output channels, each as
// [word][channel], so that the loop reads memory in a straight line.

enum { TILE_ROWS = 5 }; // a product's rows are a multiple of this

typedef enum { FLOAT32, PLANAR_FLOAT32, INT16, INT16_VNNI, INT8, INT8_VNNI } arithmetic;

// A product has a row for each patch. A patch need not lie in one place: it is a list of
// pieces, such as the pixels of a window, and each is read where it is.
//
// In a planar product every word is a piece, and only the first row's are listed. Each
// further row's lie PLANAR_STRIDE floats on.
typedef struct {
	const char **pieces;    // [piece][row]
	const int64_t *lengths; // [piece], in bytes
	int64_t piece_count, piece_stride;
	int64_t offset; // bytes that are added to the address of each piece
	int64_t rows, words;
	const float *filters;
	int64_t channels; // a multiple of LANES
	float *sums;      // [rows][channels]; the bits of int32s for the integer types

	// Memory that will be needed soon is fetched a little at each step, so that the wait
	// for it is hidden. With none, that is the next panel of filters, and after the last
	// panel the following filters. Asking for a page that was never touched is very slow.
	const char *wanted;
	int64_t wanted_bytes;
	const float *following;
} product;

// panel_width is the width of the next panel, in vectors, when so many are left.
INLINE int64_t panel_width(int64_t left) { return left <= WIDEST_PANEL ? left : USUAL_PANEL; }

INLINE floats accumulate(arithmetic type, floats a, floats b, floats sum) {
	switch (type) {
	case INT16:
		return (floats)dot_int16((ints)a, (ints)b, (ints)sum);
	case INT16_VNNI:
		return (floats)dot_int16_vnni((ints)a, (ints)b, (ints)sum);
	case INT8:
		return (floats)dot_int8((ints)a, (ints)b, (ints)sum);
	case INT8_VNNI:
		return (floats)dot_int8_vnni((ints)a, (ints)b, (ints)sum);
	default:
		return multiply_add(a, b, sum);
	}
}

// opaque hides where an address came from, so that the compiler adds constants to it,
// and does not keep a register for each.
INLINE const char *opaque(const char *address) {
	__asm__("" : "+r"(address));
	return address;
}

typedef floats tile_sums[2 * TILE_ROWS][WIDEST_PANEL];

// multiply_word takes one step: the word at an offset in each row, times a word of the filters.
INLINE void multiply_word(arithmetic type, int rows, int width, const char *const *starts, int64_t at, const float *filters, tile_sums sums) {
	floats weights[WIDEST_PANEL];
	UNROLLED for (int v = 0; v < width; v++) {
		weights[v] = load(filters + v * LANES);
	}
	UNROLLED for (int r = 0; r < rows; r++) {
		float word;
		memcpy(&word, starts[r] + at, sizeof word);
		UNROLLED for (int v = 0; v < width; v++) {
			sums[r][v] = accumulate(type, splat(word), weights[v], sums[r][v]);
		}
	}
}

// multiply_tile multiplies a few rows by one panel, with all their sums in registers.
// At each word it asks for the memory at ahead, which it then moves on by step.
INLINE void multiply_tile(arithmetic type, int rows, int width, const product *p, int64_t row, const char *ahead, int64_t step) {
	tile_sums sums;
	UNROLLED for (int r = 0; r < rows; r++) {
		UNROLLED for (int v = 0; v < width; v++) {
			sums[r][v] = splat(0);
		}
	}
	const float *filters = p->filters;
	for (int64_t piece = 0; piece < p->piece_count; piece++) {
		bool planar = type == PLANAR_FLOAT32;
		const char *starts[2 * TILE_ROWS];
		const char *first = planar ? opaque(p->pieces[piece] + row * PLANAR_STRIDE * sizeof(float)) : NULL;
		UNROLLED for (int r = 0; r < rows; r++) {
			starts[r] = planar ? first + r * PLANAR_STRIDE * sizeof(float) : p->pieces[piece * p->piece_stride + row + r];
		}
		int64_t at = planar ? 0 : p->offset, end = at + (planar ? 4 : p->lengths[piece]);
		do {
			multiply_word(type, rows, width, starts, at, filters, sums);
			__builtin_prefetch(ahead, 0, 2);
			ahead += step;
			filters += width * LANES;
			at += 4;
		} while (at != end);
	}
	float *to = p->sums + row * p->channels;
	int64_t channels = p->channels;
	UNROLLED for (int r = 0; r < rows; r++, to += channels) {
		UNROLLED for (int v = 0; v < width; v++) {
			store(to + v * LANES, sums[r][v]);
		}
	}
}

// multiply_panel multiplies every row by one panel, and meanwhile fetches so many bytes
// for each row and word.
INLINE void multiply_panel(arithmetic type, int width, const product *p, const char *ahead, float pace) {
	int64_t row = 0;
	if (2 * width <= WIDEST_PANEL) { // a narrow panel needs more rows to keep the multipliers busy
		int64_t step = MIN(2 * TILE_ROWS * pace, CACHE_LINE);
		for (; row + 2 * TILE_ROWS <= p->rows; row += 2 * TILE_ROWS, ahead += step * p->words) {
			multiply_tile(type, 2 * TILE_ROWS, width, p, row, ahead, step);
		}
	}
	int64_t step = MIN(TILE_ROWS * pace, CACHE_LINE);
	for (; row < p->rows; row += TILE_ROWS, ahead += step * p->words) {
		multiply_tile(type, TILE_ROWS, width, p, row, ahead, step);
	}
}

INLINE void multiply_as(arithmetic type, product p) {
	float share = (float)p.wanted_bytes / (p.channels / LANES); // of each vector of channels
	float per_step = 1.0f / (p.rows * p.words);
	for (int64_t left = p.channels / LANES; left > 0;) {
		int64_t width = panel_width(left);
		const float *next = p.filters + p.words * width * LANES;
		const char *ahead = p.wanted ? p.wanted + p.wanted_bytes - (int64_t)(left * share) : (const char *)(left > width ? next : p.following);
		float pace = (p.wanted ? share * width : p.words * VECTOR * panel_width(left > width ? left - width : p.channels / LANES)) * per_step;
		switch (width) {
		case 1:
			multiply_panel(type, 1, &p, ahead, pace);
			break;
		case 2:
			multiply_panel(type, 2, &p, ahead, pace);
			break;
#if WIDEST_PANEL == 5
		case 3:
			multiply_panel(type, 3, &p, ahead, pace);
			break;
		case 4:
			multiply_panel(type, 4, &p, ahead, pace);
			break;
		case 5:
			multiply_panel(type, 5, &p, ahead, pace);
			break;
#endif
		}
		p.filters = next;
		p.sums += width * LANES;
		left -= width;
	}
}

// Each type has a function of its own, so that it has all the registers to itself.
SEPARATE void multiply_floats(const product *p) { multiply_as(FLOAT32, *p); }
SEPARATE void multiply_planar(const product *p) { multiply_as(PLANAR_FLOAT32, *p); }
SEPARATE void multiply_int16(const product *p) { multiply_as(INT16, *p); }
SEPARATE void multiply_int16_vnni(const product *p) { multiply_as(INT16_VNNI, *p); }
SEPARATE void multiply_int8(const product *p) { multiply_as(INT8, *p); }
SEPARATE void multiply_int8_vnni(const product *p) { multiply_as(INT8_VNNI, *p); }
