// Winograd's method computes a tile of 4x4 outputs of a 3x3 convolution with 36
// multiplications for each pair of channels at stride 1, and with 81 at stride 2. A
// direct convolution takes 144.
//
// Inputs and filters are each transformed to a square of points. Each point is then a
// matrix product of its own, over the channels, and the products are transformed back.
// For a quantised layer, the points are int16 and the products are int32.
// A block is a number of tiles, and a job's rows must be of one image.

enum { MAX_TILES = 25 }; // in a block

// A block and its scratch memory. Sizes are in bytes.
typedef struct {
	int64_t tiles, image;
	int64_t ys[MAX_TILES], xs[MAX_TILES]; // of each tile's first output
	int64_t input_tile, input_point;      // from one to the next among the inputs
	int64_t output_tile, output_point;    // the same among the products
	char *inputs, *products;              // [point][tile][channel]
	char *sums;                           // [row of a tile][tile][column of a tile][channel]
	char *spare;                          // the inputs of one tile, where they have to be gathered
} tile_block;

// point_words is the length of a filter at one point.
static int64_t point_words(const kernels_layer *layer) { return layer->words / WINOGRAD_POINTS; }

// lay_out_tiles divides the scratch memory, and returns its size.
static int64_t lay_out_tiles(const job *j, tile_block *b, char *scratch) {
	int64_t points = j->x.stride == 1 ? span_of(3) * span_of(3) : span_of(2) * span_of(2);
	b->input_tile = round_up(point_words(j->layer), LANES) * sizeof(float);
	b->output_tile = j->layer->padded * sizeof(float);
	// An odd number of lines keeps the points of a tile in different cache sets.
	b->input_point = round_up(j->block_size * b->input_tile, 2 * CACHE_LINE) + CACHE_LINE;
	b->output_point = round_up(j->block_size * b->output_tile, 2 * CACHE_LINE) + CACHE_LINE;
	int64_t products = points * b->input_point, sums = products + points * b->output_point;
	int64_t spare = sums + j->block_size * TILE * TILE * b->output_tile;
	if (scratch) {
		b->inputs = scratch;
		b->products = scratch + products;
		b->sums = scratch + sums;
		b->spare = scratch + spare;
	}
	return spare + points * b->input_tile + VECTOR;
}

INLINE void enter_as(phase f, bool quantised, const job *j, const tile_block *b) {
	const source *s = j->sources;
	int64_t bytes = j->layer->inputs * j->layer->element, stride = j->x.stride, step = b->input_point;
	int64_t growth = quantised ? sizeof(int16_t) : 1; // from an input's size to a point's
	kernels_axis down = {span_of(f.down), 1, stride}, across = {span_of(f.across), 1, stride};
	int64_t reach = (extent(down) - 1) * s->row + (extent(across) - 1) * s->pixel + b->input_tile / growth;
	for (int64_t i = 0; i < b->tiles; i++) {
		int64_t top = b->ys[i] * stride - j->y.before + first_tap(f.down), left = b->xs[i] * stride - j->x.before + first_tap(f.across);
		bool on_map = top >= 0 && left >= 0 && top + extent(down) <= j->in_height && left + extent(across) <= j->in_width;
		int64_t corner = (b->image * j->in_height + top) * s->row + left * s->pixel;
		const char *from = b->spare;
		int64_t row = across.kernel * bytes, pixel = bytes;
		if (on_map && s->bytes == bytes && s->upsample == 1 && corner + reach <= s->end - s->data) {
			from = s->data + corner;
			row = stride * s->row;
			pixel = stride * s->pixel;
		} else {
			gather_alike(j, (patches){b->spare, 0, 1, down, across}, b->image, top, left);
		}
		char *to = b->inputs + i * b->input_tile;
		for (int64_t c = 0; c < bytes; c += VECTOR / growth) {
			if (quantised) {
				enter_byte_tile(from + c, row, pixel, to + c * growth, step);
			} else {
				enter_tile(f, from + c, row, pixel, to + c, step);
			}
		}
	}
}

// enter transforms one phase of the block's inputs.
SEPARATE void enter(phase f, const job *j, const tile_block *b) {
	if (j->layer->spec.quantised) {
		enter_as((phase){3, 3}, true, j, b);
	} else {
		FOR_PHASE(f, enter_as, false, j, b);
	}
}

INLINE void leave_as(phase f, bool quantised, const tile_block *b, int64_t first, int64_t count, char *to) {
	int64_t pixel = b->output_tile, step = b->output_point, row = b->tiles * TILE * pixel;
	const char *from = b->products + first * pixel;
	for (int64_t i = 0; i < count; i++, from += pixel, to += TILE * pixel) {
		for (int64_t c = 0; c < pixel; c += VECTOR) {
			if (quantised) {
				leave_byte_tile(from + c, step, to + c, row, pixel);
			} else {
				leave_tile(f, from + c, step, to + c, row, pixel);
			}
		}
	}
}

// leave transforms the products of some tiles back into sums.
SEPARATE void leave(phase f, const job *j, const tile_block *b, int64_t first, int64_t count, char *to) {
	if (j->layer->spec.quantised) {
		leave_as((phase){3, 3}, true, b, first, count, to);
	} else {
		FOR_PHASE(f, leave_as, false, b, first, count, to);
	}
}

// leave_and_finish takes the last phase's products through to the outputs that lie within
// the job. It works on a few tiles side by side, whose sums are still in the cache.
static void leave_and_finish(phase f, const job *j, const tile_block *b) {
	int64_t most = MAX(quotient(512, b->output_tile), 1), tile_bytes = TILE * b->output_tile;
	for (int64_t first = 0, count; first < b->tiles; first += count) {
		int64_t row = b->image * j->height + b->ys[first], x = b->xs[first];
		count = MIN(MIN(most, b->tiles - first), (j->width - x + TILE - 1) / TILE);
		char *sums = b->sums + (f.down == 3 ? 0 : first * tile_bytes);
		leave(f, j, b, first, count, sums);
		for (int64_t y = 0; y < MIN(TILE, j->first_row + j->rows - row); y++) {
			finish(j, (pixels){(float *)(sums + y * b->tiles * tile_bytes), (row + y) * j->width + x, MIN(count * TILE, j->width - x)});
		}
	}
}

// multiply_phase multiplies each point of a phase by its matrix of filters, and leaves
// the product's filters at the next phase's. Along an axis with one tap, the points
// share a matrix.
static void multiply_phase(phase f, const kernels_layer *layer, const tile_block *b, product *p) {
	void (*multiply)(const product *) = !layer->spec.quantised ? multiply_floats : layer->vnni ? multiply_int16_vnni : multiply_int16;
	int64_t matrix = p->words * layer->padded;
	int share_x = f.across == 1 ? TILE : 1, share_y = f.down == 1 ? TILE : 1;
	for (int x = 0; x < span_of(f.across); x += share_x) {
		for (int y = 0; y < span_of(f.down); y += share_y, p->filters += matrix) {
			p->following = p->filters + matrix < layer->bias ? p->filters + matrix : layer->weights;
			for (int i = 0; i < share_x * share_y; i++) {
				int64_t point = (x + (share_y == 1 ? i : i / TILE)) * span_of(f.down) + y + (share_y == 1 ? 0 : i % TILE);
				p->offset = point * b->input_point;
				p->sums = (float *)(b->products + point * b->output_point);
				multiply(p);
			}
		}
	}
}

static int64_t count_tiles(const job *j) { return divide_up(j->rows, TILE) * divide_up(j->width, TILE); }

static void winograd_block(const job *j, int64_t block, char *scratch) {
	const kernels_layer *layer = j->layer;
	tile_block b;
	lay_out_tiles(j, &b, scratch);
	int64_t first = block * j->block_size, across = divide_up(j->width, TILE), down = quotient(first, across);
	b.tiles = MIN(j->block_size, count_tiles(j) - first);
	b.image = quotient(j->first_row, j->height);
	for (int64_t i = 0, column = first - down * across; i < b.tiles; i++) {
		b.ys[i] = j->first_row - b.image * j->height + down * TILE;
		b.xs[i] = column * TILE;
		column++;
		if (column == across) {
			column = 0;
			down++;
		}
	}
	const char *tiles[MAX_TILES + 2 * ADDRESSES];
	product p = {
		.pieces = tiles,
		.lengths = &(int64_t){point_words(layer) * sizeof(float)},
		.piece_count = 1,
		.rows = round_up(b.tiles, TILE_ROWS),
		.words = point_words(layer),
		.filters = layer->weights,
		.channels = layer->padded,
	};
	list_evenly(tiles, b.inputs, b.input_tile, b.tiles);
	list_evenly(tiles + b.tiles, b.inputs, 0, p.rows - b.tiles); // the rows that fill the product up
	for (const phase *f = phases_of(layer); f->down; f++) {
		enter(*f, j, &b);
		multiply_phase(*f, layer, &b, &p);
		if (f[1].down) {
			leave(*f, j, &b, 0, b.tiles, b.sums);
		} else {
			leave_and_finish(*f, j, &b);
		}
	}
}

static void plan_winograd(job *j) {
	j->block_size = j->layer->inputs * j->layer->padded <= 32 * 64 ? 20 : MAX_TILES; // narrow panels take ten rows at a time
	j->blocks = divide_up(count_tiles(j), j->block_size);
	j->scratch = lay_out_tiles(j, &(tile_block){0}, NULL);
	j->work = winograd_block;
}
