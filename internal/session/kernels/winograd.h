// Winograd's method computes a tile of 4x4 outputs of a 3x3 convolution with 36
// multiplications for each pair of channels at stride 1, and with 81 at stride 2. A
// direct convolution takes 144.
//
// Inputs and filters are each transformed to a square of points. Each point is then a
// matrix product of its own, over the channels, and the products are transformed back.
// In int16, each point of each tile is rounded by itself. For a layer of bytes, the points
// are exact as int16, and the products as int32.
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
	char *rounded;                        // one point of each tile, in int16
} tile_block;

// lay_out_tiles divides the scratch memory, and returns its size.
static int64_t lay_out_tiles(const job *j, tile_block *b, char *scratch) {
	int64_t points = j->x.stride == 1 ? span_of(3) * span_of(3) : span_of(2) * span_of(2);
	b->input_tile = round_up(j->layer->inputs * (j->layer->bytes ? sizeof(int16_t) : sizeof(float)), VECTOR);
	b->output_tile = j->layer->padded * sizeof(float);
	// An odd number of lines keeps the points of a tile in different cache sets.
	b->input_point = round_up(j->block_size * b->input_tile, 2 * CACHE_LINE) + CACHE_LINE;
	b->output_point = round_up(j->block_size * b->output_tile, 2 * CACHE_LINE) + CACHE_LINE;
	int64_t end = 0;
	b->inputs = scratch + take_room(&end, points * b->input_point);
	b->products = scratch + take_room(&end, points * b->output_point);
	b->sums = scratch + take_room(&end, j->block_size * TILE * TILE * b->output_tile);
	b->spare = scratch + take_room(&end, points * b->input_tile + VECTOR);
	b->rounded = scratch + take_room(&end, j->layer->rounds ? rounding_room(rounding_of(j->layer), j->block_size) : 0);
	return end;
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
	if (j->layer->bytes) {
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
	if (j->layer->bytes) {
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
			finish(j, whole_pixels(j, sums + y * b->tiles * tile_bytes, (row + y) * j->width + x, MIN(count * TILE, j->width - x)));
		}
	}
}

// multiply_point multiplies one point of each tile by one of the layer's matrices.
static void multiply_point(const layer *layer, const tile_block *b, int64_t point, int64_t matrix) {
	const char *tiles[MAX_TILES + 2 * ADDRESSES];
	int64_t length = layer->rounds ? layer->inputs * sizeof(float) : layer->words * sizeof(float);
	product p = product_of(layer, matrix, 0, layer->padded);
	p.pieces = tiles;
	p.lengths = &length;
	p.piece_count = 1;
	p.rows = round_up(b->tiles, TILE_ROWS);
	p.sums = (float *)(b->products + point * b->output_point);
	list_evenly(tiles, b->inputs + point * b->input_point, b->input_tile, b->tiles);
	list_evenly(tiles + b->tiles, tiles[0], 0, p.rows - b->tiles); // the rows that fill the product up
	if (layer->rounds) {
		round_patches(rounding_of(layer), &p, &length, b->rounded);
	}
	multiply(&p);
}

// multiply_phase multiplies each point of a phase by its matrix of filters, from that matrix on, and
// returns the next phase's first. Along an axis with one tap, the points share a matrix.
static int64_t multiply_phase(phase f, const layer *layer, const tile_block *b, int64_t matrix) {
	int share_x = f.across == 1 ? TILE : 1, share_y = f.down == 1 ? TILE : 1;
	for (int x = 0; x < span_of(f.across); x += share_x) {
		for (int y = 0; y < span_of(f.down); y += share_y, matrix++) {
			for (int i = 0; i < share_x * share_y; i++) {
				int64_t point = (x + (share_y == 1 ? i : i / TILE)) * span_of(f.down) + y + (share_y == 1 ? 0 : i % TILE);
				multiply_point(layer, b, point, matrix);
			}
		}
	}
	return matrix;
}

static int64_t count_tiles(const job *j) { return divide_up(j->rows, TILE) * divide_up(j->width, TILE); }

static void winograd_block(const job *j, int64_t block, char *scratch) {
	const layer *layer = j->layer;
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
	int64_t matrix = 0;
	for (const phase *f = phases_of(layer); f->down; f++) {
		enter(*f, j, &b);
		matrix = multiply_phase(*f, layer, &b, matrix);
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
