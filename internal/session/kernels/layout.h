// The layers that only move values, mostly for the nodes that ONNX Runtime runs itself.

static void copy_row(const job *j, int64_t block, char *scratch) {
	int64_t row = j->first_row + block, pixel = j->layer->inputs * j->layer->element;
	char *to = j->output + row * j->width * pixel;
	// Gathering overruns each pixel, which in the output is harmless only while the
	// next is yet to be written. So this goes by way of scratch memory.
	patches p = {scratch, patch_stride(pixel), 0, j->y, j->x};
	for (int64_t x = 0; x < j->width; x += p.count) {
		p.count = MIN(j->block_size, j->width - x);
		copy_pixels(j, p, scratch, row, x);
		int64_t spill = divide_up(VECTOR, pixel); // pixels at the end of the row, whose overrun would leave it
		int64_t quick = MAX(MIN(p.count, j->width - spill - x), 0);
		copy_pieces((patches){.stride = pixel, .count = quick}, to + x * pixel, scratch, p.stride, pixel, scratch + j->scratch);
		for (int64_t i = quick; i < p.count; i++) {
			memcpy(to + (x + i) * pixel, scratch + i * p.stride, pixel);
		}
	}
}

// A block is a row, which is copied block_size pixels at a time.
static void plan_copy(job *j) {
	j->blocks = j->rows;
	j->block_size = 16;
	j->scratch = j->block_size * patch_stride(j->layer->inputs * j->layer->element);
	j->work = copy_row;
}

static void shuffle_row(const job *j, int64_t block, char *scratch) {
	const source *a = &j->sources[0], *b = &j->sources[1];
	int64_t row = j->first_row + block, half = j->layer->inputs / 2;
	for (int64_t pixel = row * j->width; pixel < (row + 1) * j->width; pixel++) {
		const float *evens = (const float *)(a->data + pixel * a->pixel), *odds = (const float *)(b->data + pixel * b->pixel);
		float *to = (float *)j->output + pixel * 2 * half;
		for (int64_t c = 0; c < half; c += LANES) {
			floats mixed[2];
			interleave(load_lanes(evens + c, half - c), load_lanes(odds + c, half - c), mixed);
			store_lanes(to + 2 * c, mixed[0], 2 * (half - c));
			if (2 * (half - c) > LANES) {
				store_lanes(to + 2 * c + LANES, mixed[1], 2 * (half - c) - LANES);
			}
		}
	}
}

static void unshuffle_row(const job *j, int64_t block, char *scratch) {
	const source *end = j->sources + j->layer->spec->source_count;
	int64_t row = j->first_row + block, half = j->layer->inputs / 2;
	for (int64_t pixel = row * j->width; pixel < (row + 1) * j->width; pixel++) {
		float *evens = (float *)j->output + pixel * 2 * half;
		for (const source *s = j->sources; s < end; s++) {
			const float *from = (const float *)(s->data + pixel * s->pixel);
			int64_t pairs = s->bytes / (2 * sizeof(float));
			for (int64_t c = 0; c < pairs; c += LANES) {
				int64_t left = 2 * (pairs - c);
				floats parted[2];
				separate(load_lanes(from + 2 * c, left), left > LANES ? load_lanes(from + 2 * c + LANES, left - LANES) : splat(0), parted);
				store_lanes(evens + c, parted[0], pairs - c);
				store_lanes(evens + half + c, parted[1], pairs - c);
			}
			evens += pairs;
		}
	}
}

// A block is a row.
static void plan_shuffle(job *j) {
	j->blocks = j->rows;
	j->scratch = 0;
	j->work = j->layer->spec->method == KERNELS_SHUFFLE ? shuffle_row : unshuffle_row;
}

static void transpose_block(const job *j, int64_t block, char *scratch) {
	const source *s = j->sources;
	int64_t element = j->layer->element, channels = j->layer->inputs, plane = j->height * j->width;
	int64_t each = j->blocks / j->batch, image = block / each, first = block % each * j->block_size;
	int64_t count = MIN(j->block_size, plane - first);
	int64_t planar = (image * channels * plane + first) * element, pixel = image * plane + first;
	if (j->layer->spec->method == KERNELS_CHANNELS_FIRST) {
		matrix from = {(char *)s->data + pixel * s->pixel, s->pixel / element};
		transpose(element, from, (matrix){j->output + planar, plane}, count, channels);
	} else {
		matrix to = {j->output + pixel * channels * element, channels};
		transpose(element, (matrix){(char *)s->data + planar, plane}, to, channels, count);
	}
}

// A block is some pixels of one image, and the job must be the whole batch.
static void plan_transpose(job *j) {
	j->block_size = round_up(divide_up(4096, j->layer->inputs), 64);
	j->blocks = j->batch * divide_up(j->height * j->width, j->block_size);
	j->scratch = 0;
	j->work = transpose_block;
}
