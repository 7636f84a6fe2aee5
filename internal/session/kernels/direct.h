// A direct convolution is one matrix product of patches and filters, in float32,
// int16 or int8. A block is a run of output pixels.

// Int16 needs no calibration. Each patch is scaled to one Euclidean length and each
// filter to at most another. Their dot product is at most the product of the lengths
// (the Cauchy-Schwarz inequality), which is below 2^31, so no sum can overflow.
enum { PATCH_LENGTH = 32767, FILTER_LENGTH = 65500 };

// rounding_room is the most by which rounding so many values can lengthen a vector,
// with some to spare for the error of the length itself.
static float rounding_room(int64_t values) { return 0.5f * sqrtf(values) + 8; }

static int64_t patch_values(const kernels_layer *layer) { return layer->spec.y.kernel * layer->spec.x.kernel * layer->inputs; }

INLINE float square_of_length(const product *p, int64_t row) {
	floats a = splat(0), b = splat(0);
	for (int64_t piece = 0; piece < p->piece_count; piece++) {
		const float *from = (const float *)p->pieces[piece * p->piece_stride + row];
		int64_t left = p->lengths[piece] / sizeof(float);
		for (; left >= 2 * LANES; left -= 2 * LANES, from += 2 * LANES) {
			a = multiply_add(load(from), load(from), a);
			b = multiply_add(load(from + LANES), load(from + LANES), b);
		}
		for (; left > 0; left -= LANES, from += LANES) {
			floats v = load_lanes(from, left);
			a = multiply_add(v, v, a);
		}
	}
	return total(a + b);
}

// round_patch may write a vector past the end of the patch.
INLINE void round_patch(const product *p, int64_t row, floats gain, int16_t *to) {
	for (int64_t piece = 0; piece < p->piece_count; piece++) {
		const float *from = (const float *)p->pieces[piece * p->piece_stride + row];
		int64_t left = p->lengths[piece] / sizeof(float);
		for (; left >= 2 * LANES; left -= 2 * LANES, from += 2 * LANES, to += 2 * LANES) {
			store(to, (floats)narrow_to_int16(nearest(load(from) * gain), nearest(load(from + LANES) * gain)));
		}
		for (; left > 0; to += MIN(left, LANES), left -= LANES, from += LANES) {
			store(to, (floats)narrow_to_int16(nearest(load_lanes(from, left) * gain), (ints){0}));
		}
	}
}

// round_patches turns a product's float patches into int16 ones, and gives the scale
// that turns each back. That is NaN for a patch with NaN or infinity, since its integers
// mean nothing, and even their sign could pass for an answer after a ReLU.
SEPARATE void round_patches(const product *p, int64_t values, char *rounded, float *scales) {
	store(scales + (p->rows - 1) / LANES * LANES, splat(0));
	for (int64_t r = 0; r < p->rows; r++) {
		scales[r] = square_of_length(p, r);
	}
	float step = 1 / (PATCH_LENGTH - rounding_room(values));
	for (int64_t r = 0; r < p->rows; r += LANES) {
		floats length = square_root(larger(splat(1e-30f), load(scales + r)));
		store(scales + r, choose(length < INFINITY, length * step, splat(NAN)));
	}
	for (int64_t r = 0; r < p->rows; r++) {
		round_patch(p, r, splat(1 / scales[r]), (int16_t *)(rounded + r * patch_stride(2 * values)));
	}
}

// restore_sums turns the integer sums of int16 patches and filters into floats.
static void restore_sums(const kernels_layer *layer, pixels p, const float *scales) {
	const float *filter_scales = layer->scales;
	int64_t padded = layer->padded;
	for (int64_t i = 0; i < p.count; i++, p.sums += padded) {
		floats scale = splat(scales[i]);
		for (int64_t c = 0; c < padded; c += LANES) {
			store(p.sums + c, to_floats((ints)load(p.sums + c)) * load(filter_scales + c) * scale);
		}
	}
}

// list_whole_patches has a product read patches that each lie in one piece.
static void list_whole_patches(product *p, int64_t *lengths, const char *first, int64_t bytes) {
	list_evenly(p->pieces, first, patch_stride(bytes), p->rows);
	lengths[0] = round_up(bytes, 4);
	p->piece_count = 1;
}

// count_pieces returns how many pieces a patch is read in where it lies, or 0 if they
// are so short that it is quicker to gather them, or are not whole words.
static int64_t count_pieces(const job *j) {
	const kernels_spec *spec = &j->layer->spec;
	int64_t pieces = spec->y.kernel * spec->x.kernel * spec->source_count;
	for (int64_t i = 0; i < spec->source_count; i++) {
		if (j->sources[i].bytes % 4 != 0) {
			return 0;
		}
	}
	return pieces == 1 || patch_values(j->layer) * j->layer->element >= 32 * pieces ? pieces : 0;
}

// Where each part of a block's scratch memory starts, after its sums.
typedef struct {
	int64_t pieces, lengths, gathered, rounded, scales, end;
} direct_scratch;

static direct_scratch lay_out_direct(const job *j, int64_t pieces) {
	const kernels_layer *layer = j->layer;
	int64_t values = patch_values(layer);
	direct_scratch at;
	at.pieces = j->block_size * layer->padded * sizeof(float);
	at.lengths = at.pieces + MAX(pieces, 1) * list_room(j->block_size) * sizeof(char *);
	at.gathered = round_up(at.lengths + MAX(pieces, 1) * sizeof(int64_t), CACHE_LINE);
	at.rounded = at.gathered + (pieces ? 0 : j->block_size * patch_stride(values * layer->element));
	at.scales = at.rounded + (layer->spec.method == KERNELS_INT16 ? j->block_size * patch_stride(2 * values) : 0);
	at.end = at.scales + round_up(j->block_size, LANES) * sizeof(float);
	return at;
}

// filters_stay says whether a layer's filters stay in the cache from one block to the next.
static bool filters_stay(const kernels_layer *layer) { return layer->words * layer->padded * sizeof(float) <= 256 << 10; }

// product_for starts the product that gives some pixels.
static product product_for(const job *j, pixels out) {
	const kernels_layer *layer = j->layer;
	int64_t pixel = layer->spec.outputs * layer->element;
	return (product){
		.rows = round_up(out.count, TILE_ROWS),
		.words = layer->words,
		.filters = layer->weights,
		.channels = layer->padded,
		.sums = out.sums,
		.wanted = filters_stay(layer) ? j->output + out.first * pixel : NULL,
		.wanted_bytes = out.count * pixel,
		.following = layer->weights,
	};
}

static void convolve_block(const job *j, int64_t block, char *scratch) {
	const kernels_layer *layer = j->layer;
	int64_t pieces = count_pieces(j), values = patch_values(layer);
	direct_scratch at = lay_out_direct(j, pieces);
	pixels out = {
		.sums = (float *)scratch,
		.first = j->first_row * j->width + block * j->block_size,
		.count = MIN(j->block_size, j->rows * j->width - block * j->block_size),
	};
	int64_t *lengths = (int64_t *)(scratch + at.lengths);
	product p = product_for(j, out);
	p.pieces = (const char **)(scratch + at.pieces);
	p.piece_stride = list_room(j->block_size);
	p.piece_count = pieces;
	p.lengths = lengths;
	if (pieces) {
		list_windows(j, &p, lengths, out.first, out.count);
	} else {
		patches gathered = {scratch + at.gathered, patch_stride(values * layer->element), out.count, j->y, j->x};
		gather(j, gathered, out.first);
		memset(gathered.data + out.count * gathered.stride, 0, (p.rows - out.count) * gathered.stride);
		list_whole_patches(&p, lengths, gathered.data, values * layer->element);
	}
	if (layer->spec.quantised) {
		(layer->vnni ? multiply_int8_vnni : multiply_int8)(&p);
	} else if (layer->spec.method == KERNELS_INT16) {
		float *scales = (float *)(scratch + at.scales);
		round_patches(&p, values, scratch + at.rounded, scales);
		list_whole_patches(&p, lengths, scratch + at.rounded, 2 * values);
		(layer->vnni ? multiply_int16_vnni : multiply_int16)(&p);
		restore_sums(layer, out, scales);
	} else {
		multiply_floats(&p);
	}
	finish(j, out);
}

// Where the filters stay in the cache, it is best that a block's patches and sums do too.
// Larger filters are fetched for each block, so it takes more pixels.
static void plan_direct(job *j) {
	const kernels_layer *layer = j->layer;
	int64_t pixel = patch_values(layer) * layer->element + layer->padded * sizeof(float);
	int64_t fitting = (32 << 10) / pixel / (2 * TILE_ROWS) * (2 * TILE_ROWS);
	j->block_size = filters_stay(layer) ? MAX(fitting, 20) : 50;
	j->blocks = divide_up(j->rows * j->width, j->block_size);
	j->scratch = lay_out_direct(j, count_pieces(j)).end;
	j->work = convolve_block;
}
