// LayerNorm and RMSNorm, over the channels of each pixel or token. A block is a run of them.

// lanes_below is all ones in the first count lanes.
INLINE ints lanes_below(int64_t count) {
	ints places;
	EACH(LANES) { places[i] = i; }
	return places < (int32_t)MIN(count, LANES);
}

// sum_row adds up a row's differences from a mean, or their squares, lane by lane.
INLINE floats sum_row(bool squares, const float *row, int64_t channels, float mean) {
	floats sums[2] = {0};
	int64_t c = 0;
	for (; c + 2 * LANES <= channels; c += 2 * LANES) {
		EACH(2) {
			floats v = load(row + c + i * LANES) - mean;
			sums[i] = squares ? multiply_add(v, v, sums[i]) : sums[i] + v;
		}
	}
	for (; c < channels; c += LANES) {
		floats v = choose(lanes_below(channels - c), load_lanes(row + c, channels - c) - mean, splat(0));
		sums[0] = squares ? multiply_add(v, v, sums[0]) : sums[0] + v;
	}
	return sums[0] + sums[1];
}

// average_rows returns the average that sum_row gives for each of up to LANES rows.
INLINE floats average_rows(bool squares, const float *rows, int64_t count, int64_t channels, floats means) {
	floats sums[LANES] = {0};
	for (int64_t i = 0; i < count; i++) {
		sums[i] = sum_row(squares, rows + i * channels, channels, squares ? means[i] : 0);
	}
	return reduce_rows(SUM, sums) / (float)channels;
}

static void normalise_block(const job *j, int64_t block, char *scratch) {
	const layer *layer = j->layer;
	const float *weights = layer->weights, *bias = layer->bias;
	int64_t channels = layer->inputs, first = block * j->block_size, count = MIN(j->block_size, j->width - first);
	const float *from = (const float *)j->sources->data + first * channels;
	float *to = (float *)j->output + first * channels;
	floats means = splat(0);
	if (layer->spec->method == KERNELS_LAYER_NORM) {
		means = average_rows(false, from, count, channels, means);
	}
	floats gains = 1 / square_root(average_rows(true, from, count, channels, means) + (float)layer->spec->alpha);
	for (int64_t i = 0; i < count; i++, from += channels, to += channels) {
		floats mean = splat(means[i]), gain = splat(gains[i]);
		for (int64_t c = 0; c < channels; c += LANES) {
			floats v = (load_lanes(from + c, channels - c) - mean) * gain;
			store_lanes(to + c, multiply_add(v, load(weights + c), load(bias + c)), channels - c);
		}
	}
}

// A block is read three times, so it should stay in the first cache.
static void plan_normalise(job *j) {
	j->block_size = MAX(MIN(4096 / j->layer->inputs, LANES), 1);
	j->blocks = divide_up(j->width, j->block_size);
	j->scratch = 0;
	j->work = normalise_block;
}
