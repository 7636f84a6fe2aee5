// A direct convolution is one matrix product of patches and filters, and a linear layer is
// one with a window of a single pixel. A block is a run of output pixels.

enum {
	GROUP = 8 * LANES, // large filters are multiplied and finished so many channels at a time
	MOST_PIXELS = 300, // in a block; with fewer, large filters would be fetched more often
};

static int64_t patch_values(const layer *layer) { return layer->spec->y.kernel * layer->spec->x.kernel * layer->inputs; }

// filters_stay says whether a layer's filters stay in the cache from one block to the next.
static bool filters_stay(const layer *layer) { return layer->words * layer->padded * sizeof(float) <= 256 << 10; }

// count_groups is how many groups of channels a layer has. Each starts where a panel does.
static int64_t count_groups(const layer *layer) {
	return filters_stay(layer) || layer->bytes ? 1 : MAX(divide_up(layer->padded - LANES, GROUP), 1);
}

// sums_room is the size of the sums of so many pixels, for the widest group.
static int64_t sums_room(const layer *layer, int64_t pixels) {
	return pixels * (count_groups(layer) == 1 ? layer->padded : GROUP + LANES) * sizeof(float);
}

// want_memory has a product fetch what would otherwise cause the longest wait on a large map. That is
// the input of the next pixels if it is the larger side of the layer, and else the residual or the output.
static void want_memory(const job *j, product *p, pixels out) {
	const kernels_spec *spec = j->layer->spec;
	const source *in = j->sources, *residual = &j->residual;
	int64_t pixel = spec->outputs * j->layer->element;
	bool in_order = is_pointwise(spec) && j->x.stride == 1 && spec->source_count == 1 && in->upsample == 1;
	if (in_order && in->bytes > pixel) {
		pixel = in->pixel;
		p->wanted = in->data + (out.first + out.count) * pixel;
	} else if (spec->residual && residual->pixel == pixel) {
		p->wanted = residual->data + out.first * pixel;
	} else {
		p->wanted = j->output + out.first * pixel;
	}
	p->wanted_bytes = out.count * pixel;
}

// product_for starts the product that gives some pixels.
static product product_for(const job *j, pixels out) {
	product p = product_of(j->layer, 0, out.first_channel, out.channels);
	p.rows = round_up(out.count, TILE_ROWS);
	p.sums = out.sums;
	if (filters_stay(j->layer)) {
		want_memory(j, &p, out);
	}
	return p;
}

// multiply_and_finish takes the patches of some pixels to one share of their outputs.
static void multiply_and_finish(const job *j, product p, pixels out, int64_t share) {
	const layer *layer = j->layer;
	int64_t groups = count_groups(layer);
	for (int64_t group = share * groups / j->shares; group < (share + 1) * groups / j->shares; group++) {
		out.first_channel = group * GROUP;
		out.channels = group + 1 < groups ? GROUP : layer->padded - out.first_channel;
		product filters = product_of(layer, 0, out.first_channel, out.channels);
		p.filters = filters.filters;
		p.channels = filters.channels;
		p.filter_scales = filters.filter_scales;
		p.filter_terms = filters.filter_terms;
		multiply(&p);
		finish(j, out);
	}
}

// count_shares returns into how many shares each of so many blocks is cut, so that every thread gets as much work.
static int64_t count_shares(const job *j, int64_t blocks, int64_t most) {
	int64_t threads = j->host->threads, shares = 1;
	while (shares < most && blocks * shares < 4 * threads && blocks * shares % threads != 0) {
		shares++;
	}
	return shares;
}

// count_pixels is how many pixels a block should have, of so many in all. Where the filters stay in the
// cache, it is best that a block's patches and sums do too. Larger filters are fetched for each block.
static int64_t count_pixels(const job *j, int64_t all) {
	const layer *layer = j->layer;
	if (filters_stay(layer)) {
		int64_t pixel = (layer->words + layer->padded) * sizeof(float);
		return MAX((32 << 10) / pixel / (2 * TILE_ROWS), 2) * (2 * TILE_ROWS);
	}
	int64_t most = layer->bytes ? 50 : MAX(MIN((768 << 10) / (layer->words * (int64_t)sizeof(float)), MOST_PIXELS), 100);
	int64_t blocks = MAX(divide_up(all, most), MIN(j->host->threads / 4, all / 50));
	return round_up(divide_up(all, blocks), TILE_ROWS);
}

// count_pieces returns how many pieces a patch is read in where it lies, or 0 if they
// are so short that it is quicker to gather them, or are not whole words.
static int64_t count_pieces(const job *j) {
	const kernels_spec *spec = j->layer->spec;
	int64_t pieces = spec->y.kernel * spec->x.kernel * spec->source_count;
	for (int64_t i = 0; i < spec->source_count; i++) {
		if (j->sources[i].bytes % 4 != 0) {
			return 0;
		}
	}
	return pieces == 1 || j->layer->rounds || patch_values(j->layer) * j->layer->element >= 32 * pieces ? pieces : 0;
}

// Where each part of a block's scratch memory starts.
typedef struct {
	int64_t sums, pieces, lengths, patches, end;
} direct_scratch;

static direct_scratch lay_out_direct(const job *j, int64_t pieces) {
	const layer *layer = j->layer;
	int64_t gathered = pieces ? 0 : j->block_size * patch_stride(patch_values(layer) * layer->element);
	direct_scratch at = {0};
	at.sums = take_room(&at.end, sums_room(layer, j->block_size));
	at.pieces = take_room(&at.end, MAX(pieces, 1) * list_room(j->block_size) * sizeof(char *));
	at.lengths = take_room(&at.end, MAX(pieces, 1) * sizeof(int64_t));
	at.patches = take_room(&at.end, layer->rounds ? rounding_room(rounding_of(layer), j->block_size) : gathered);
	return at;
}

static void convolve_block(const job *j, int64_t block, char *scratch) {
	const layer *layer = j->layer;
	int64_t pieces = count_pieces(j), first = quotient(block, j->shares) * j->block_size;
	direct_scratch at = lay_out_direct(j, pieces);
	pixels out = whole_pixels(j, scratch + at.sums, j->first_row * j->width + first, MIN(j->block_size, j->rows * j->width - first));
	int64_t *lengths = (int64_t *)(scratch + at.lengths);
	product p = product_for(j, out);
	p.pieces = (const char **)(scratch + at.pieces);
	p.piece_stride = list_room(j->block_size);
	p.piece_count = pieces;
	p.lengths = lengths;
	if (pieces) {
		list_windows(j, &p, lengths, out.first, out.count);
	} else {
		int64_t bytes = patch_values(layer) * layer->element;
		patches gathered = {scratch + at.patches, patch_stride(bytes), out.count, j->y, j->x};
		gather(j, gathered, out.first);
		memset(gathered.data + out.count * gathered.stride, 0, (p.rows - out.count) * gathered.stride);
		list_evenly(p.pieces, gathered.data, gathered.stride, p.rows);
		lengths[0] = round_up(bytes, 4);
		p.piece_count = 1;
	}
	if (layer->rounds) {
		round_patches(rounding_of(layer), &p, lengths, scratch + at.patches);
	}
	multiply_and_finish(j, p, out, block % j->shares);
}

static void plan_direct(job *j) {
	j->block_size = count_pixels(j, j->rows * j->width);
	int64_t runs = divide_up(j->rows * j->width, j->block_size);
	j->shares = count_shares(j, runs, count_groups(j->layer));
	j->blocks = runs * j->shares;
	j->scratch = lay_out_direct(j, count_pieces(j)).end;
	j->work = convolve_block;
}
