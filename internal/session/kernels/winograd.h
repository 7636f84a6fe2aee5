// Winograd's F(4x4, 3x3) computes a tile of 4x4 outputs from 6x6 inputs with 36
// multiplications for each pair of channels, where a direct convolution takes 144.
//
// Inputs and filters are each transformed to 6x6 points. Each point is then a matrix
// product of its own, over the channels, and the 36 products are transformed back.
// Every transform is a 1-dimensional one, applied to the columns and then to the rows.

enum { TILE = 4, SPAN = 6, POINTS = SPAN * SPAN };

INLINE void transform_inputs(const floats d[SPAN], floats t[SPAN]) {
	floats even = multiply_add(splat(-4), d[2], d[4]), odd = multiply_add(splat(-4), d[1], d[3]);
	floats near = d[4] - d[2], far = d[3] - d[1];
	t[0] = multiply_add(splat(4), d[0] - d[2], near);
	t[1] = even + odd;
	t[2] = even - odd;
	t[3] = multiply_add(splat(2), far, near);
	t[4] = multiply_add(splat(-2), far, near);
	t[5] = multiply_add(splat(-4), far, d[5] - d[3]);
}

INLINE void transform_weights(const floats g[3], floats t[SPAN]) {
	t[0] = g[0] / 4;
	t[1] = (g[0] + g[2] + g[1]) / -6;
	t[2] = (g[0] + g[2] - g[1]) / -6;
	t[3] = (g[0] + 4 * g[2] + 2 * g[1]) / 24;
	t[4] = (g[0] + 4 * g[2] - 2 * g[1]) / 24;
	t[5] = g[2];
}

INLINE void transform_products(const floats m[SPAN], floats y[TILE]) {
	floats sum1 = m[1] + m[2], difference1 = m[1] - m[2];
	floats sum2 = m[3] + m[4], difference2 = m[3] - m[4];
	y[0] = m[0] + sum1 + sum2;
	y[1] = multiply_add(splat(2), difference2, difference1);
	y[2] = multiply_add(splat(4), sum2, sum1);
	y[3] = multiply_add(splat(8), difference2, difference1) + m[5];
}

// enter_tile transforms one vector of channels of a tile's inputs, whose rows and
// pixels are so many bytes apart, into points that are step bytes apart.
INLINE void enter_tile(const char *from, int64_t row, int64_t pixel, char *to, int64_t step) {
	floats half[SPAN][SPAN], in[SPAN], out[SPAN];
	UNROLLED for (int y = 0; y < SPAN; y++, from += row) {
		UNROLLED for (int x = 0; x < SPAN; x++) {
			in[x] = load(from + x * pixel);
		}
		transform_inputs(in, half[y]);
	}
	UNROLLED for (int x = 0; x < SPAN; x++) {
		UNROLLED for (int y = 0; y < SPAN; y++) {
			in[y] = half[y][x];
		}
		transform_inputs(in, out);
		UNROLLED for (int y = 0; y < SPAN; y++, to += step) {
			store(to, out[y]);
		}
	}
}

// leave_tile is the way back, from points to outputs. Points are in the order [x][y].
INLINE void leave_tile(const char *from, int64_t step, char *to, int64_t row, int64_t pixel) {
	floats half[SPAN][TILE], in[SPAN], out[TILE];
	UNROLLED for (int x = 0; x < SPAN; x++) {
		UNROLLED for (int y = 0; y < SPAN; y++, from += step) {
			in[y] = load(from);
		}
		transform_products(in, half[x]);
	}
	UNROLLED for (int y = 0; y < TILE; y++, to += row) {
		UNROLLED for (int x = 0; x < SPAN; x++) {
			in[x] = half[x][y];
		}
		transform_products(in, out);
		UNROLLED for (int x = 0; x < TILE; x++) {
			store(to + x * pixel, out[x]);
		}
	}
}

// A block's scratch memory, in bytes. It starts with the inputs, as [point][tile][channel].
typedef struct {
	int64_t input_tile, input_point;   // from one to the next
	int64_t output_tile, output_point; // the same among the products
	int64_t products, spare, end;      // where each part starts; the spare one holds one tile
} winograd_scratch;

static winograd_scratch lay_out_winograd(const job *j) {
	winograd_scratch at;
	at.input_tile = round_up(j->layer->inputs, LANES) * sizeof(float);
	at.output_tile = j->layer->padded * sizeof(float);
	// An odd number of lines keeps the points of a tile in different cache sets.
	at.input_point = round_up(j->block_size * at.input_tile, 2 * CACHE_LINE) + CACHE_LINE;
	at.output_point = round_up(j->block_size * at.output_tile, 2 * CACHE_LINE) + CACHE_LINE;
	at.products = POINTS * at.input_point;
	at.spare = at.products + POINTS * at.output_point;
	at.end = at.spare + MAX(POINTS * at.input_tile + VECTOR, TILE * TILE * at.output_tile);
	return at;
}

// enter transforms the inputs of the tile whose first output is at x in a row.
SEPARATE void enter(const job *j, const winograd_scratch *at, int64_t row, int64_t x, char *to, char *spare) {
	const source *s = j->sources;
	int64_t bytes = j->layer->inputs * sizeof(float);
	int64_t image = row / j->height, top = row % j->height - j->y.before, left = x - j->x.before;
	const char *from = spare;
	int64_t row_step = SPAN * bytes, pixel_step = bytes;
	bool on_map = top >= 0 && left >= 0 && top + SPAN <= j->in_height && left + SPAN <= j->in_width;
	bool in_place = on_map && s->bytes == bytes && s->upsample == 1;
	int64_t corner = (image * j->in_height + top) * s->row + left * s->pixel;
	if (in_place && corner + (SPAN - 1) * (s->row + s->pixel) + at->input_tile <= s->end - s->data) {
		from = s->data + corner;
		row_step = s->row;
		pixel_step = s->pixel;
	} else {
		kernels_axis span = {.kernel = SPAN, .stride = TILE, .dilation = 1};
		gather_alike(j, (patches){spare, 0, 1, span, span}, image, top, left);
	}
	for (int64_t c = 0, step = at->input_point; c < bytes; c += VECTOR) {
		enter_tile(from + c, row_step, pixel_step, to + c, step);
	}
}

// leave finishes the outputs of that tile, as far as they lie within the job.
SEPARATE void leave(const job *j, const winograd_scratch *at, int64_t row, int64_t x, const char *from, char *spare) {
	int64_t pixel = at->output_tile, step = at->output_point;
	for (int64_t c = 0; c < pixel; c += VECTOR) {
		leave_tile(from + c, step, spare + c, TILE * pixel, pixel);
	}
	for (int64_t y = 0; y < MIN(TILE, j->first_row + j->rows - row); y++) {
		finish(j, (pixels){(float *)(spare + y * TILE * pixel), (row + y) * j->width + x, MIN(TILE, j->width - x)});
	}
}

static int64_t count_tiles(const job *j) { return divide_up(j->rows, TILE) * divide_up(j->width, TILE); }

static void winograd_block(const job *j, int64_t block, char *scratch) {
	const kernels_layer *layer = j->layer;
	winograd_scratch at = lay_out_winograd(j);
	int64_t across = divide_up(j->width, TILE);
	int64_t first = block * j->block_size, tiles = MIN(j->block_size, count_tiles(j) - first);
	for (int64_t i = 0; i < tiles; i++) {
		int64_t row = j->first_row + (first + i) / across * TILE, x = (first + i) % across * TILE;
		enter(j, &at, row, x, scratch + i * at.input_tile, scratch + at.spare);
	}
	int64_t rows = round_up(tiles, TILE_ROWS);
	for (int64_t point = 0; point < POINTS; point++) {
		char *inputs = scratch + point * at.input_point;
		if (rows > tiles) {
			memset(inputs + tiles * at.input_tile, 0, (rows - tiles) * at.input_tile);
		}
		multiply_floats(&(product){
			.patches = inputs,
			.stride = at.input_tile,
			.rows = rows,
			.words = layer->inputs,
			.filters = layer->weights + point * layer->inputs * layer->padded,
			.channels = layer->padded,
			.sums = (float *)(scratch + at.products + point * at.output_point),
		});
	}
	for (int64_t i = 0; i < tiles; i++) {
		int64_t row = j->first_row + (first + i) / across * TILE, x = (first + i) % across * TILE;
		leave(j, &at, row, x, scratch + at.products + i * at.output_tile, scratch + at.spare);
	}
}

// A block is a number of tiles, and the job's rows must be of one image.
static void plan_winograd(job *j) {
	int64_t filters = j->layer->words * j->layer->padded * sizeof(float);
	j->block_size = filters > (400 << 10) ? 25 : 10;
	j->blocks = divide_up(count_tiles(j), j->block_size);
	j->scratch = lay_out_winograd(j).end;
	j->work = winograd_block;
}
