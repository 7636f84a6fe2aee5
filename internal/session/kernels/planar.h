// A model's first convolution reads a picture of three planes, at stride 2. Changing
// its layout and gathering its tiny pixels would cost more than the arithmetic, so this
// method reads [N, C, H, W] itself. A block is a run of pixels in one row. Bytes are
// worked on as floats, which hold their sums exactly.

// strip_floats is the room for the part of one input row that a block reads.
static int64_t strip_floats(const job *j) { return round_up(j->block_size * PLANAR_STRIDE + extent(j->x), LANES) + LANES; }

// copy_strip copies a row's values from column left on, with zeros where they are off the map.
static void copy_strip(const job *j, const char *row, int64_t left, float *to) {
	int64_t count = strip_floats(j) - LANES;
	int64_t first = row ? MIN(MAX(-left, 0), count) : count, end = MAX(MIN(j->in_width - left, count), first);
	int32_t zero = j->layer->spec->input_zero;
	for (int64_t i = 0; i < first; i += LANES) {
		store(to + i, splat(0));
	}
	for (int64_t i = first; i < end; i += LANES) {
		if (j->layer->bytes) {
			store(to + i, to_floats(load_bytes((const uint8_t *)row + left + i, MIN(end - i, LANES)) - zero));
		} else {
			store(to + i, load_lanes((const float *)row + left + i, end - i));
		}
	}
	for (int64_t i = end; i < count; i += LANES) {
		store(to + i, splat(0));
	}
}

static void planar_block(const job *j, int64_t block, char *scratch) {
	const layer *layer = j->layer;
	const source *s = j->sources;
	int64_t across = quotient(j->width + j->block_size - 1, j->block_size), down = quotient(block, across);
	int64_t row = j->first_row + down, x = (block - down * across) * j->block_size;
	int64_t image = quotient(row, j->height), top = (row - image * j->height) * j->y.stride - j->y.before;
	pixels out = whole_pixels(j, scratch, row * j->width + x, MIN(j->block_size, j->width - x));
	float *strip = out.sums + j->block_size * layer->padded;
	product p = product_for(j, out);
	p.pieces = (const char **)(strip + j->y.kernel * s->planes * strip_floats(j));
	p.piece_count = layer->words;
	for (int64_t ky = 0; ky < j->y.kernel; ky++) {
		int64_t y = top + ky * j->y.dilation;
		for (int64_t c = 0; c < s->planes; c++, strip += strip_floats(j)) {
			const char *from = y >= 0 && y < j->in_height ? s->data + ((image * s->planes + c) * j->in_height + y) * s->row : NULL;
			copy_strip(j, from, x * PLANAR_STRIDE - j->x.before, strip);
			for (int64_t kx = 0; kx < j->x.kernel; kx++) {
				p.pieces[(ky * j->x.kernel + kx) * s->planes + c] = (const char *)(strip + kx * j->x.dilation);
			}
		}
	}
	multiply(&p);
	for (int64_t i = 0; i < out.count * layer->padded && layer->bytes; i += LANES) {
		store(out.sums + i, (floats)nearest(load(out.sums + i)));
	}
	finish(j, out);
}

static void plan_planar(job *j) {
	const layer *layer = j->layer;
	j->block_size = 80;
	j->blocks = j->rows * divide_up(j->width, j->block_size);
	j->scratch = (j->block_size * layer->padded + j->y.kernel * layer->inputs * strip_floats(j)) * sizeof(float) + layer->words * sizeof(char *);
	j->work = planar_block;
}
