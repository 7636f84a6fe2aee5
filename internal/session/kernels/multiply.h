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

typedef enum { FLOAT32, INT16, INT16_VNNI, INT8, INT8_VNNI } arithmetic;

typedef struct {
	const char *patches;
	int64_t stride; // bytes between patches
	int64_t rows, words;
	const float *filters;
	int64_t channels; // a multiple of LANES
	float *sums;      // [rows][channels]; the bits of int32s for the integer types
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

// multiply_tile multiplies a few rows by one panel, with all their sums in registers.
// Meanwhile it asks for a line of memory at each step, from ahead on.
INLINE void multiply_tile(arithmetic type, int rows, int width, const product *p, int64_t row, const char *ahead) {
	floats sums[2 * TILE_ROWS][WIDEST_PANEL];
	UNROLLED for (int r = 0; r < rows; r++) {
		UNROLLED for (int v = 0; v < width; v++) {
			sums[r][v] = splat(0);
		}
	}
	const char *patch = p->patches + row * p->stride;
	const float *filters = p->filters;
	int64_t stride = p->stride;
	for (const char *end = patch + 4 * p->words; patch < end; patch += 4) {
		floats weights[WIDEST_PANEL];
		UNROLLED for (int v = 0; v < width; v++) {
			weights[v] = load(filters + v * LANES);
		}
		UNROLLED for (int r = 0; r < rows; r++) {
			float word;
			memcpy(&word, patch + r * stride, sizeof word);
			UNROLLED for (int v = 0; v < width; v++) {
				sums[r][v] = accumulate(type, splat(word), weights[v], sums[r][v]);
			}
		}
		filters += width * LANES;
		if (width >= USUAL_PANEL) {
			__builtin_prefetch(ahead, 0, 2);
			ahead += VECTOR;
		}
	}
	float *to = p->sums + row * p->channels;
	int64_t channels = p->channels;
	UNROLLED for (int r = 0; r < rows; r++) {
		UNROLLED for (int v = 0; v < width; v++) {
			store(to + r * channels + v * LANES, sums[r][v]);
		}
	}
}

// multiply_panel multiplies every row by one panel. Its first tiles fetch the next
// panel, which in a large layer has to come from main memory.
INLINE void multiply_panel(arithmetic type, int width, const product *p) {
	const char *next = (const char *)(p->filters + p->words * width * LANES);
	int64_t row = 0;
	if (2 * width <= WIDEST_PANEL) { // a narrow panel needs more rows to keep the multipliers busy
		for (; row + 2 * TILE_ROWS <= p->rows; row += 2 * TILE_ROWS) {
			multiply_tile(type, 2 * TILE_ROWS, width, p, row, next);
		}
	}
	for (int64_t tile = 0; row < p->rows; row += TILE_ROWS, tile++) {
		multiply_tile(type, TILE_ROWS, width, p, row, next + MIN(tile, width - 1) * p->words * VECTOR);
	}
}

INLINE void multiply_as(arithmetic type, product p) {
	for (int64_t left = p.channels / LANES; left > 0;) {
		int64_t width = panel_width(left);
		switch (width) {
		case 1:
			multiply_panel(type, 1, &p);
			break;
		case 2:
			multiply_panel(type, 2, &p);
			break;
#if WIDEST_PANEL == 5
		case 3:
			multiply_panel(type, 3, &p);
			break;
		case 4:
			multiply_panel(type, 4, &p);
			break;
		case 5:
			multiply_panel(type, 5, &p);
			break;
#endif
		}
		p.filters += p.words * width * LANES;
		p.sums += width * LANES;
		left -= width;
	}
}

// Each type has a function of its own, so that it has all the registers to itself.
#define SEPARATE static __attribute__((noinline))
SEPARATE void multiply_floats(const product *p) { multiply_as(FLOAT32, *p); }
SEPARATE void multiply_int16(const product *p) { multiply_as(INT16, *p); }
SEPARATE void multiply_int16_vnni(const product *p) { multiply_as(INT16_VNNI, *p); }
SEPARATE void multiply_int8(const product *p) { multiply_as(INT8, *p); }
SEPARATE void multiply_int8_vnni(const product *p) { multiply_as(INT8_VNNI, *p); }
