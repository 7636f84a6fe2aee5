// The matrix product, in which nearly all the time goes.
//
// One loop serves every type. It broadcasts a 32-bit word of a patch, which is one
// float, two int16 or four uint8, and multiplies it with that word of LANES filters.
// Each sum is taken in the order of its words, so a pixel's result does not depend
// on the block or the thread that it falls to.
//
// Packed filters lie in panels of a few vectors of output channels, each as
// [word][channel], so that the loop reads memory in a straight line.
//
// AMD's processors have two adders that are idle while both multipliers are busy. The paired
// product gives them work, by an identity of Winograd's for words a of a patch and b of a filter:
//
//     a0*b0 + a1*b1 = (a0 + b1) * (a1 + b0) - a0*a1 - b0*b1
//
// The last two terms are each summed once, for a whole patch or a whole filter. Of each four words
// the first two are paired, which leaves three multiplications. The sums are exactly the same.
//
// The longer a sum of int16 is, the coarser its terms must be to stay within 32 bits. The chunked
// product starts a new sum after each CHUNK_VALUES of a piece, and adds those up as floats.
//
// Without VNNI, widening the products of bytes to 32 bits takes a second multiplication. The grouped
// product adds up GROUP_WORDS words in 16 bits, and widens only then. Rounding keeps those sums in range.
// A word before each group of a filter starts them, and takes back the 128 that stands for zero in a patch.

enum { TILE_ROWS = 5 };   // a product's rows are a multiple of this
enum { PAIRED_WORDS = 4 }; // and a paired product's pieces a multiple of this

typedef enum {
	FLOAT32,
	PLANAR_FLOAT32,
	INT16,
	INT16_VNNI,
	INT16_PAIRED,
	INT16_CHUNKED,
	INT16_CHUNKED_VNNI,
	INT8,
	INT8_VNNI,
	INT8_GROUPED,
} arithmetic;

INLINE bool is_chunked(arithmetic type) { return type == INT16_CHUNKED || type == INT16_CHUNKED_VNNI; }

// A product has a row for each patch. A patch need not lie in one place: it is a list of
// pieces, such as the pixels of a window, and each is read where it is.
//
// In a planar product every word is a piece, and only the first row's are listed. Each
// further row's lie PLANAR_STRIDE floats on.
typedef struct {
	arithmetic type;
	const char **pieces;    // [piece][row]
	const int64_t *lengths; // [piece], in bytes
	int64_t piece_count, piece_stride;
	int64_t rows, words;
	const float *filters;
	int64_t channels; // a multiple of LANES
	float *sums;      // [rows][channels]

	// Integer sums are multiplied by these to give floats. Without them, they stay the bits of int32s.
	const float *row_scales, *filter_scales;
	// For a paired product, these are the bits of the int32s -a0*a1 and -b0*b1. For int8 they are minus
	// the byte that stands for zero in a row, and the sum of a filter, whose product is added.
	const float *row_terms, *filter_terms;

	// Memory that will be needed soon is fetched a little at each step, so that the wait
	// for it is hidden. With none, that is the next panel of filters, which after the last
	// panel is what follows in memory. Asking for a page that was never touched is very slow.
	const char *wanted;
	int64_t wanted_bytes;
} product;

// panel_width is the width of the next panel, in vectors, when so many are left.
INLINE int64_t panel_width(int64_t left) { return left <= WIDEST_PANEL ? left : USUAL_PANEL; }

// A place among panels of filters: where a vector's first word is, and the floats from one word to the next.
typedef struct {
	float *data;
	int64_t step;
} column;

// find_column finds the vector of filters from first on, in a matrix of so many channels and words.
static column find_column(float *matrix, int64_t channels, int64_t words, int64_t first) {
	int64_t vectors = channels / LANES;
	int64_t last = MAX(divide_up(vectors - WIDEST_PANEL, USUAL_PANEL), 0);
	int64_t start = MIN(first / LANES / USUAL_PANEL, last) * USUAL_PANEL;
	return (column){matrix + start * LANES * words + first - start * LANES, panel_width(vectors - start) * LANES};
}

INLINE floats accumulate(arithmetic type, floats a, floats b, floats sum) {
	switch (type) {
	case INT16:
	case INT16_CHUNKED:
		return (floats)dot_int16((ints)a, (ints)b, (ints)sum);
	case INT16_VNNI:
	case INT16_PAIRED:
	case INT16_CHUNKED_VNNI:
		return (floats)dot_int16_vnni((ints)a, (ints)b, (ints)sum);
	case INT8:
		return (floats)dot_int8((ints)a, (ints)b, (ints)sum);
	case INT8_VNNI:
		return (floats)dot_int8_vnni((ints)a, (ints)b, (ints)sum);
	case INT8_GROUPED:
		return (floats)((shorts)sum + dot_pairs((ints)a, (ints)b));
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

INLINE floats splat_word(const void *from) {
	float word;
	memcpy(&word, from, sizeof word);
	return splat(word);
}

typedef floats tile_sums[2 * TILE_ROWS][WIDEST_PANEL];

// multiply_word takes one step: the word at an offset in each row, times a word of the filters.
INLINE void multiply_word(arithmetic type, int rows, int width, const char *const *starts, int64_t at, const float *filters, tile_sums sums) {
	floats weights[WIDEST_PANEL];
	UNROLLED for (int v = 0; v < width; v++) {
		weights[v] = load(filters + v * LANES);
	}
	bool spills = type == INT16_PAIRED || type == INT8_GROUPED || is_chunked(type); // if GCC is left to order the steps
	UNROLLED for (int r = 0; r < rows; r++) {
		floats word = splat_word(starts[r] + at);
		UNROLLED for (int v = 0; v < width; v++) {
			sums[r][v] = accumulate(type, word, weights[v], sums[r][v]);
			sums[r][v] = spills ? in_order(sums[r][v]) : sums[r][v];
		}
	}
}

// multiply_pair takes two steps with the multiplications of one.
INLINE void multiply_pair(int rows, int width, const char *const *starts, int64_t at, const float *filters, tile_sums sums) {
	shorts b0[WIDEST_PANEL], b1[WIDEST_PANEL];
	UNROLLED for (int v = 0; v < width; v++) {
		b0[v] = (shorts)load(filters + v * LANES);
		b1[v] = (shorts)load(filters + (width + v) * LANES);
	}
	UNROLLED for (int r = 0; r < rows; r++) {
		shorts a0 = (shorts)splat_word(starts[r] + at), a1 = (shorts)splat_word(starts[r] + at + 4);
		UNROLLED for (int v = 0; v < width; v++) {
			sums[r][v] = in_order(accumulate(INT16_PAIRED, (floats)(a0 + b1[v]), (floats)(a1 + b0[v]), sums[r][v]));
		}
	}
}

// multiply_group takes the steps of one group. Its own sums fill the registers, so the tile's are in memory.
INLINE void multiply_group(int rows, int width, const char *const *starts, int64_t at, const float *filters, volatile tile_sums sums) {
	tile_sums halves;
	UNROLLED for (int r = 0; r < rows; r++) {
		UNROLLED for (int v = 0; v < width; v++) {
			halves[r][v] = load(filters + v * LANES);
		}
	}
	UNROLLED for (int word = 0; word < GROUP_WORDS; word++) {
		multiply_word(INT8_GROUPED, rows, width, starts, at + 4 * word, filters + (1 + word) * width * LANES, halves);
	}
	UNROLLED for (int r = 0; r < rows; r++) {
		UNROLLED for (int v = 0; v < width; v++) {
			sums[r][v] = (floats)dot_int16((ints)halves[r][v], (ints){0} + 0x10001, (ints)sums[r][v]);
		}
	}
}

// end_chunk moves the sums of a chunk into the tile's totals, which are in memory.
INLINE void end_chunk(int rows, int width, tile_sums sums, volatile tile_sums totals) {
	UNROLLED for (int r = 0; r < rows; r++) {
		UNROLLED for (int v = 0; v < width; v++) {
			totals[r][v] += to_floats((ints)sums[r][v]);
			sums[r][v] = splat(0);
		}
	}
}

INLINE void store_tile(arithmetic type, int rows, int width, const product *p, int64_t row, tile_sums sums) {
	float *to = p->sums + row * p->channels;
	int64_t channels = p->channels;
	if (type != FLOAT32 && type != PLANAR_FLOAT32 && p->row_scales) {
		const float *filter_scales = p->filter_scales, *filter_terms = p->filter_terms;
		UNROLLED for (int r = 0; r < rows; r++) {
			floats scale = splat(p->row_scales[row + r]);
			UNROLLED for (int v = 0; v < width; v++) {
				floats sum = is_chunked(type) ? sums[r][v] : to_floats((ints)sums[r][v]);
				if (type == INT8_VNNI) {
					sum = multiply_add(splat(p->row_terms[row + r]), load(filter_terms + v * LANES), sum);
				}
				sums[r][v] = in_order(sum * scale * load(filter_scales + v * LANES));
			}
		}
	}
	UNROLLED for (int r = 0; r < rows; r++, to += channels) {
		UNROLLED for (int v = 0; v < width; v++) {
			store(to + v * LANES, sums[r][v]);
		}
	}
}

// A walk is how far a tile has come through its piece and its filters. At each word it asks
// for the memory at ahead, which it then moves on by step.
typedef struct {
	int64_t at;
	const float *filters;
	const char *ahead;
	int64_t step;
} walk;

INLINE void multiply_words(arithmetic type, int rows, int width, const char *const *starts, walk *w, int64_t end, tile_sums sums) {
	int together = type == INT16_PAIRED ? PAIRED_WORDS : 1;
	do {
		UNROLLED for (int word = 0; word < together; word++) {
			if (type != INT16_PAIRED || word >= 2) {
				multiply_word(type, rows, width, starts, w->at, w->filters, sums);
			} else if (word == 0) {
				multiply_pair(rows, width, starts, w->at, w->filters, sums);
			}
			__builtin_prefetch(w->ahead, 0, 2);
			w->ahead += w->step;
			w->filters += width * LANES;
			w->at += 4;
		}
	} while (w->at != end);
}

INLINE void multiply_groups(int rows, int width, const char *const *starts, walk *w, int64_t end, tile_sums totals) {
	for (; w->at != end; w->at += GROUP_VALUES, w->filters += (1 + GROUP_WORDS) * width * LANES) {
		multiply_group(rows, width, starts, w->at, w->filters, totals);
		EACH(3) {
			__builtin_prefetch(w->ahead, 0, 2);
			w->ahead += (1 + GROUP_WORDS) / 3 * w->step;
		}
	}
}

// multiply_tile multiplies a few rows by one panel, with all their sums in registers.
INLINE void multiply_tile(arithmetic type, int rows, int width, const product *p, int64_t row, const char *ahead, int64_t step) {
	bool planar = type == PLANAR_FLOAT32, in_parts = is_chunked(type) || type == INT8_GROUPED;
	tile_sums sums, totals;
	UNROLLED for (int r = 0; r < rows; r++) {
		UNROLLED for (int v = 0; v < width; v++) {
			sums[r][v] = totals[r][v] = splat(0);
			if (type == INT16_PAIRED) {
				sums[r][v] = (floats)((words)splat_word(p->row_terms + row + r) + (words)load(p->filter_terms + v * LANES));
			}
		}
	}
	walk w = {0, p->filters, ahead, step};
	for (int64_t piece = 0; piece < p->piece_count; piece++) {
		const char *starts[2 * TILE_ROWS];
		const char *first = planar ? opaque(p->pieces[piece] + row * PLANAR_STRIDE * sizeof(float)) : NULL;
		UNROLLED for (int r = 0; r < rows; r++) {
			starts[r] = planar ? first + r * PLANAR_STRIDE * sizeof(float) : p->pieces[piece * p->piece_stride + row + r];
		}
		int64_t end = planar ? 4 : p->lengths[piece];
		w.at = 0;
		if (type == INT8_GROUPED) {
			multiply_groups(rows, width, starts, &w, end, totals);
		} else if (!in_parts) {
			multiply_words(type, rows, width, starts, &w, end, sums);
		}
		while (is_chunked(type) && w.at != end) {
			multiply_words(type, rows, width, starts, &w, MIN(w.at + 2 * CHUNK_VALUES, end), sums);
			end_chunk(rows, width, sums, totals);
		}
	}
	store_tile(type, rows, width, p, row, in_parts ? totals : sums);
}

// multiply_panel multiplies every row by one panel, and meanwhile fetches so many bytes
// for each row and word.
INLINE void multiply_panel(arithmetic type, int width, const product *p, const char *ahead, float pace) {
	int64_t row = 0;
	if (2 * width <= WIDEST_PANEL) { // a narrow panel needs more rows to keep the multipliers busy
		int64_t step = MIN(2 * TILE_ROWS * pace + 0.9f, CACHE_LINE);
		for (; row + 2 * TILE_ROWS <= p->rows; row += 2 * TILE_ROWS, ahead += step * p->words) {
			multiply_tile(type, 2 * TILE_ROWS, width, p, row, ahead, step);
		}
	}
	int64_t step = MIN(TILE_ROWS * pace + 0.9f, CACHE_LINE);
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
		const char *ahead = p.wanted ? p.wanted + p.wanted_bytes - (int64_t)(left * share) : (const char *)next;
		float pace = (p.wanted ? share * width : p.words * VECTOR * (left > width ? panel_width(left - width) : width)) * per_step;
		switch (width) {
		case 1: // which leaves a pair too few sums to work on
			multiply_panel(type == INT16_PAIRED ? INT16_VNNI : type, 1, &p, ahead, pace);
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
		case 5: // which leaves a pair too few registers
			multiply_panel(type == INT16_PAIRED ? INT16_VNNI : type, 5, &p, ahead, pace);
			break;
#endif
		}
		p.filters = next;
		p.sums += width * LANES;
		if (p.row_scales) {
			p.filter_scales += width * LANES;
			p.filter_terms += width * LANES;
		}
		left -= width;
	}
}

// Each type has a function of its own, so that it has all the registers to itself.
SEPARATE void multiply_floats(const product *p) { multiply_as(FLOAT32, *p); }
SEPARATE void multiply_planar(const product *p) { multiply_as(PLANAR_FLOAT32, *p); }
SEPARATE void multiply_int16(const product *p) { multiply_as(INT16, *p); }
SEPARATE void multiply_int16_vnni(const product *p) { multiply_as(INT16_VNNI, *p); }
SEPARATE void multiply_int16_paired(const product *p) { multiply_as(LANES == 16 ? INT16_PAIRED : INT16_VNNI, *p); }
SEPARATE void multiply_int16_chunked(const product *p) { multiply_as(INT16_CHUNKED, *p); }
SEPARATE void multiply_int16_chunked_vnni(const product *p) { multiply_as(INT16_CHUNKED_VNNI, *p); }
SEPARATE void multiply_int8(const product *p) { multiply_as(INT8, *p); }
SEPARATE void multiply_int8_vnni(const product *p) { multiply_as(INT8_VNNI, *p); }
SEPARATE void multiply_int8_grouped(const product *p) { multiply_as(INT8_GROUPED, *p); }

static void multiply(const product *p) {
	static void (*const functions[])(const product *) = {
		[FLOAT32] = multiply_floats,
		[PLANAR_FLOAT32] = multiply_planar,
		[INT16] = multiply_int16,
		[INT16_VNNI] = multiply_int16_vnni,
		[INT16_PAIRED] = multiply_int16_paired,
		[INT16_CHUNKED] = multiply_int16_chunked,
		[INT16_CHUNKED_VNNI] = multiply_int16_chunked_vnni,
		[INT8] = multiply_int8,
		[INT8_VNNI] = multiply_int8_vnni,
		[INT8_GROUPED] = multiply_int8_grouped,
	};
	functions[p->type](p);
}

// int16_type is how a layer multiplies int16 in pieces of so many values.
static arithmetic int16_type(const layer *layer, int64_t values) {
	bool pairs = layer->paired && values % (2 * PAIRED_WORDS) == 0;
	return pairs ? INT16_PAIRED : layer->vnni ? INT16_VNNI : INT16;
}

// type_of is how a layer with weights multiplies.
static arithmetic type_of(const layer *layer) {
	const kernels_spec *spec = layer->spec;
	if (spec->method == KERNELS_PLANAR_CONV) {
		return PLANAR_FLOAT32;
	}
	if (spec->arithmetic == KERNELS_FLOAT32) {
		return FLOAT32;
	}
	if (layer->chunked) {
		return layer->vnni ? INT16_CHUNKED_VNNI : INT16_CHUNKED;
	}
	if (spec->arithmetic == KERNELS_INT16 || spec->method == KERNELS_WINOGRAD_CONV) {
		return int16_type(layer, layer->values);
	}
	return layer->vnni ? INT8_VNNI : layer->grouped ? INT8_GROUPED : INT8;
}

// product_of starts the product with one of a layer's matrices, for so many channels from first on.
static product product_of(const layer *layer, int64_t matrix, int64_t first, int64_t channels) {
	int64_t place = matrix * layer->padded + first;
	return (product){
		.type = type_of(layer),
		.words = layer->words,
		.filters = layer->weights + place * layer->words,
		.channels = channels,
		.filter_scales = layer->scales + place,
		.filter_terms = layer->terms + place,
	};
}
