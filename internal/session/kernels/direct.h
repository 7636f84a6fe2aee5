// A direct convolution is one matrix product of patches and filters, in float32,
// int16 or int8.

// Int16 needs no calibration. Each patch is scaled to one Euclidean length and each
// filter to at most another. Their dot product is at most the product of the lengths
// (the Cauchy-Schwarz inequality), which is below 2^31, so no sum can overflow.
enum { PATCH_LENGTH = 32767, FILTER_LENGTH = 65500 };

// rounding_room is the most by which rounding so many values can lengthen a vector,
// with some to spare for the error of the length itself.
static float rounding_room(int64_t values) { return 0.5f * sqrtf(values) + 8; }

static int64_t patch_values(const kernels_layer *layer) { return layer->spec.y.kernel * layer->spec.x.kernel * layer->inputs; }

// round_patches turns a product's float patches into int16 ones at rounded, and gives
// the scale that turns each back. That is NaN for a patch with NaN or infinity, since
// its integers mean nothing, and even their sign could pass for an answer after a ReLU.
SEPARATE void round_patches(product *p, int64_t values, char *rounded, float *scales) {
	int64_t whole = values / (2 * LANES) * (2 * LANES);
	int64_t low = MIN(values - whole, LANES), high = values - whole - low; // lanes in the last two vectors
	int64_t rows = p->rows, from_stride = p->stride, stride = patch_stride(2 * values);
	const char *from = p->patches;
	store(scales + (rows - 1) / LANES * LANES, splat(0));
	for (int64_t r = 0; r < rows; r++) {
		const float *patch = (const float *)(from + r * from_stride);
		floats a = splat(0), b = splat(0);
		for (int64_t at = 0; at < whole; at += 2 * LANES) {
			a = multiply_add(load(patch + at), load(patch + at), a);
			b = multiply_add(load(patch + at + LANES), load(patch + at + LANES), b);
		}
		if (low) {
			floats u = load_some(patch + whole, low), v = load_some(patch + whole + low, high);
			a = multiply_add(u, u, a);
			b = multiply_add(v, v, b);
		}
		scales[r] = total(a + b);
	}
	float step = 1 / (PATCH_LENGTH - rounding_room(values));
	for (int64_t r = 0; r < rows; r += LANES) {
		floats length = square_root(larger(splat(1e-30f), load(scales + r)));
		store(scales + r, choose(length < INFINITY, length * step, splat(NAN)));
	}
	for (int64_t r = 0; r < rows; r++) {
		const float *patch = (const float *)(from + r * from_stride);
		int16_t *to = (int16_t *)(rounded + r * stride);
		floats gain = splat(1 / scales[r]);
		for (int64_t at = 0; at < whole; at += 2 * LANES) {
			store(to + at, (floats)narrow_to_int16(nearest(load(patch + at) * gain), nearest(load(patch + at + LANES) * gain)));
		}
		if (low) {
			floats u = load_some(patch + whole, low), v = load_some(patch + whole + low, high);
			store(to + whole, (floats)narrow_to_int16(nearest(u * gain), nearest(v * gain)));
		}
	}
	p->patches = rounded;
	p->stride = stride;
}

// Where each part of a block's scratch memory starts, after its patches.
typedef struct {
	int64_t sums, rounded, scales, end;
} direct_scratch;

static direct_scratch lay_out_direct(const job *j) {
	const kernels_layer *layer = j->layer;
	direct_scratch at;
	at.sums = j->block_size * patch_stride(patch_values(layer) * layer->element);
	at.rounded = at.sums + round_up(j->block_size * layer->padded * sizeof(float), CACHE_LINE);
	at.scales = at.rounded + (layer->spec.method == KERNELS_INT16 ? j->block_size * patch_stride(2 * patch_values(layer)) : 0);
	at.end = at.scales + round_up(j->block_size, LANES) * sizeof(float);
	return at;
}

static bool is_pointwise(kernels_axis axis) { return axis.kernel == 1 && axis.stride == 1 && axis.before == 0 && axis.after == 0; }

// are_patches says whether the input's pixels can serve as patches where they lie.
static bool are_patches(const job *j) {
	const source *s = j->sources;
	return is_pointwise(j->y) && is_pointwise(j->x) && j->layer->spec.source_count == 1 && s->upsample == 1 && s->bytes % 4 == 0;
}

static void convolve_block(const job *j, int64_t block, char *scratch) {
	const kernels_layer *layer = j->layer;
	direct_scratch at = lay_out_direct(j);
	pixels out = {
		.sums = (float *)(scratch + at.sums),
		.first = j->first_row * j->width + block * j->block_size,
		.count = MIN(j->block_size, j->rows * j->width - block * j->block_size),
	};
	product p = {
		.patches = scratch,
		.stride = patch_stride(patch_values(layer) * layer->element),
		.rows = round_up(out.count, TILE_ROWS),
		.words = layer->words,
		.filters = layer->weights,
		.channels = layer->padded,
		.sums = out.sums,
	};
	if (are_patches(j) && p.rows == out.count) {
		p.stride = j->sources->pixel;
		p.patches = j->sources->data + out.first * p.stride;
	} else {
		gather(j, (patches){scratch, p.stride, out.count, j->y, j->x}, out.first);
		memset(scratch + out.count * p.stride, 0, (p.rows - out.count) * p.stride);
	}
	if (layer->spec.quantised) {
		(layer->vnni ? multiply_int8_vnni : multiply_int8)(&p);
	} else if (layer->spec.method == KERNELS_INT16) {
		float *scales = (float *)(scratch + at.scales);
		round_patches(&p, patch_values(layer), scratch + at.rounded, scales);
		(layer->vnni ? multiply_int16_vnni : multiply_int16)(&p);
		out.scales = scales;
	} else {
		multiply_floats(&p);
	}
	finish(j, out);
}

// A block is a number of pixels. Small filters stay in the cache, and then it is best
// that the block does too. Large ones are fetched for each block, so it takes more pixels.
static void plan_direct(job *j) {
	const kernels_layer *layer = j->layer;
	int64_t pixel = patch_values(layer) * layer->element + layer->padded * sizeof(float);
	int64_t filters = layer->words * layer->padded * sizeof(float);
	int64_t fitting = (16 << 10) / pixel / (2 * TILE_ROWS) * (2 * TILE_ROWS);
	j->block_size = filters > (256 << 10) ? 50 : MAX(fitting, 20);
	j->blocks = divide_up(j->rows * j->width, j->block_size);
	j->scratch = lay_out_direct(j).end;
	j->work = convolve_block;
}
