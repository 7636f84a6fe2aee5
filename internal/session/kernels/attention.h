// Attention is softmax(queries * keys + masks) * values, for each head. The operands are read
// where they lie, so nothing is transposed for it. A head's keys and values are packed as filters,
// and its queries then go through both products a few at a time. So only a few rows of the matrix
// of scores ever exist. A block is one head, or a share of its queries.

enum { QUERY_RUN = 30 };
enum { QUERIES, KEYS, VALUES, MASKS }; // the order of the sources

// Filters that are packed during a run.
typedef struct {
	rounding rounding; // of the rows that they multiply
	int64_t channels, words;
	float *data, *scales, *terms;
} head_filters;

// A head and its scratch memory.
typedef struct {
	const float *inputs[3 + KERNELS_MAX_MASKS];
	float *output;
	head_filters keys, values;
	const char **list;
	float *scores; // [QUERY_RUN][keys.channels]
	float *sums;   // [QUERY_RUN][values.channels]
	float *totals; // [QUERY_RUN], of the weights of each query
	char *rounded;
} head;

static void lay_out_filters(const layer *layer, head_filters *f, int64_t filters, int64_t values, char *scratch, int64_t *end) {
	f->rounding = (rounding){FLOAT32, .values = values};
	f->words = values;
	if (layer->rounds) {
		f->rounding.values = round_up(values, 2 * PAIRED_WORDS);
		f->rounding.type = int16_type(layer, f->rounding.values);
		f->words = f->rounding.values / 2;
	}
	f->channels = round_up(filters, LANES);
	f->data = (float *)(scratch + take_room(end, f->channels * f->words * sizeof(float)));
	f->scales = (float *)(scratch + take_room(end, f->channels * sizeof(float)));
	f->terms = (float *)(scratch + take_room(end, f->channels * sizeof(float)));
}

// lay_out_head divides the scratch memory, and returns its size.
static int64_t lay_out_head(const job *j, head *h, char *scratch) {
	const kernels_attention *a = &j->attention;
	int64_t end = 0;
	lay_out_filters(j->layer, &h->keys, a->keys, a->depth, scratch, &end);
	lay_out_filters(j->layer, &h->values, a->value_depth, a->keys, scratch, &end);
	h->list = (const char **)(scratch + take_room(&end, list_room(QUERY_RUN) * sizeof(char *)));
	h->scores = (float *)(scratch + take_room(&end, QUERY_RUN * h->keys.channels * sizeof(float) + ROUNDING_OVERRUN));
	h->sums = (float *)(scratch + take_room(&end, QUERY_RUN * h->values.channels * sizeof(float)));
	h->totals = (float *)(scratch + take_room(&end, (QUERY_RUN + LANES) * sizeof(float)));
	h->rounded = scratch + take_room(&end, MAX(rounding_room(h->keys.rounding, QUERY_RUN), rounding_room(h->values.rounding, QUERY_RUN)));
	return end;
}

// start_of is where an operand starts for one head, in floats.
static int64_t start_of(const kernels_attention *a, kernels_operand operand, int64_t number) {
	int64_t start = operand.first;
	for (int axis = KERNELS_BATCH_AXES - 1; axis >= 0; axis--) {
		start += number % a->batch[axis] * operand.batch[axis];
		number /= a->batch[axis];
	}
	return start;
}

// list_rows starts a product of so many rows, of which count exist. They are rows of an input, from first on.
static product list_rows(const job *j, const head *h, int input, int64_t first, int64_t count, int64_t rows, int64_t *length) {
	int64_t stride = j->attention.inputs[input].row;
	list_evenly(h->list, (const char *)(h->inputs[input] + first * stride), stride * sizeof(float), count);
	list_evenly(h->list + count, h->list[0], 0, rows - count);
	*length = j->attention.depth * sizeof(float);
	return (product){.pieces = h->list, .lengths = length, .piece_count = 1, .rows = rows};
}

static void pack_keys(const job *j, const head *h) {
	const head_filters *f = &h->keys;
	for (int64_t first = 0; first < f->channels; first += LANES) {
		int64_t count = MIN(LANES, j->attention.keys - first), length;
		column to = find_column(f->data, f->channels, f->words, first);
		product p = list_rows(j, h, KEYS, first, count, LANES, &length);
		matrix from = {(char *)h->list[0], j->attention.inputs[KEYS].row};
		if (j->layer->rounds) {
			rounded_rows rows = round_patches(f->rounding, &p, &length, h->rounded);
			store(f->scales + first, load(rows.scales));
			store(f->terms + first, load(rows.terms));
			from = (matrix){rows.data, rows.stride / sizeof(float)};
			count = LANES;
		}
		for (int64_t word = 0; word < f->words && count < LANES; word++) {
			store(to.data + word * to.step, splat(0));
		}
		transpose(sizeof(float), from, (matrix){(char *)to.data, to.step}, count, f->words);
	}
}

// round_column packs one vector of the values' columns in int16. Two keys share each word.
static void round_column(const job *j, const head *h, int64_t first, column to) {
	const head_filters *f = &h->values;
	int64_t keys = j->attention.keys, stride = j->attention.inputs[VALUES].row, lanes = j->attention.value_depth - first;
	const float *from = h->inputs[VALUES] + first;
	floats squares[2] = {0}, peaks[2] = {0};
	for (int64_t key = 0; key < keys; key += 2) {
		EACH(2) {
			floats v = key + i < keys ? load_lanes(from + (key + i) * stride, lanes) : splat(0);
			squares[i] += v * v;
			peaks[i] = larger(peaks[i], v * v);
		}
	}
	floats scale = int16_coding((measures){squares[0] + squares[1], larger(peaks[0], peaks[1])}, keys).scale, gain = 1 / scale;
	ints terms = {0}, previous = {0};
	for (int64_t word = 0; word < f->words; word++) {
		words halves[2];
		EACH(2) { halves[i] = 2 * word + i < keys ? (words)nearest(load_lanes(from + (2 * word + i) * stride, lanes) * gain) : (words){0}; }
		ints both = (ints)((halves[0] & 0xffff) | halves[1] << 16);
		store(to.data + word * to.step, (floats)both);
		terms = word % PAIRED_WORDS == 1 ? dot_int16(previous, both, terms) : terms;
		previous = both;
	}
	store(f->scales + first, scale);
	store(f->terms + first, (floats)(-(words)terms));
}

static void pack_values(const job *j, const head *h) {
	const head_filters *f = &h->values;
	for (int64_t first = 0; first < f->channels; first += LANES) {
		column to = find_column(f->data, f->channels, f->words, first);
		if (j->layer->rounds) {
			round_column(j, h, first, to);
			continue;
		}
		for (int64_t key = 0; key < f->words; key++) {
			const float *from = h->inputs[VALUES] + key * j->attention.inputs[VALUES].row;
			store(to.data + key * to.step, load_lanes(from + first, j->attention.value_depth - first));
		}
	}
}

static void multiply_by(const head_filters *f, product p, float *sums) {
	p.type = f->rounding.type;
	p.words = f->words;
	p.filters = f->data;
	p.channels = f->channels;
	p.filter_scales = f->scales;
	p.filter_terms = f->terms;
	p.sums = sums;
	p.wanted = (const char *)sums; // which is to say nothing, as the filters are in the cache
	multiply(&p);
}

// mask_row scales one query's scores, adds its masks, and returns the largest in each lane.
INLINE floats mask_row(const job *j, const head *h, int64_t query, float *scores) {
	const kernels_spec *spec = j->layer->spec;
	int64_t keys = j->attention.keys, seen = spec->causal ? MIN(keys, query + 1) : keys;
	floats scale = splat(spec->alpha), most = splat(-INFINITY);
	const float *masks[KERNELS_MAX_MASKS];
	EACH(KERNELS_MAX_MASKS) {
		masks[i] = h->inputs[MASKS + i] ? h->inputs[MASKS + i] + query * j->attention.inputs[MASKS + i].row : NULL;
	}
	int64_t at = 0;
	for (; at + LANES <= seen; at += LANES) {
		floats v = load(scores + at) * scale;
		EACH(KERNELS_MAX_MASKS) { v = masks[i] ? v + load(masks[i] + at) : v; }
		store(scores + at, v);
		most = larger(most, v);
	}
	for (; at < keys; at += LANES) {
		floats v = load(scores + at) * scale;
		EACH(KERNELS_MAX_MASKS) { v = masks[i] ? v + load_lanes(masks[i] + at, keys - at) : v; }
		v = choose(lanes_below(MAX(seen - at, 0)), v, splat(-INFINITY));
		store(scores + at, v);
		most = larger(most, v);
	}
	return most;
}

INLINE void weigh_vectors(int count, float *scores, floats most, floats *sum, floats *squares) {
	floats v[TOGETHER];
	EACH(count) { v[i] = larger(splat(-150), (load(scores + i * LANES) - most) * log2_e); }
	power_of_2(count, v);
	EACH(count) {
		store(scores + i * LANES, v[i]);
		*sum += v[i];
		*squares = multiply_add(v[i], v[i], *squares);
	}
}

// weigh turns the scores of up to LANES queries into weights, of which each row's largest is 1.
// It notes each row's total, and returns the measures for rounding them.
SEPARATE measures weigh(const job *j, const head *h, int64_t query, int64_t row, int64_t count) {
	int64_t stride = h->keys.channels;
	float *rows = h->scores + row * stride;
	floats sums[LANES] = {0}, squares[LANES] = {0};
	for (int64_t i = 0; i < count; i++) {
		sums[i] = mask_row(j, h, MIN(query + i, j->attention.queries - 1), rows + i * stride);
	}
	floats largest = reduce_rows(LARGEST, sums);
	for (int64_t i = 0; i < count; i++) {
		floats sum = splat(0), square = splat(0), most = splat(largest[i]);
		int64_t at = 0;
		for (; at + TOGETHER * LANES <= stride; at += TOGETHER * LANES) {
			weigh_vectors(TOGETHER, rows + i * stride + at, most, &sum, &square);
		}
		for (; at < stride; at += LANES) {
			weigh_vectors(1, rows + i * stride + at, most, &sum, &square);
		}
		sums[i] = sum;
		squares[i] = square;
	}
	floats totals = reduce_rows(SUM, sums), lengths = reduce_rows(SUM, squares);
	for (int64_t i = 0; i < count && j->layer->spec->empty_rows; i++) {
		if (isnan(totals[i])) {
			memset(rows + i * stride, 0, stride * sizeof(float));
			totals[i] = lengths[i] = 1;
		}
	}
	store(h->totals + row, totals);
	return (measures){lengths, splat(1)};
}

static void attend(const job *j, const head *h, int64_t first, int64_t count) {
	const kernels_attention *a = &j->attention;
	bool rounds = j->layer->rounds;
	int64_t length, stride = h->keys.channels;
	product p = list_rows(j, h, QUERIES, first, count, round_up(count, TILE_ROWS), &length);
	if (rounds) {
		round_patches(h->keys.rounding, &p, &length, h->rounded);
	}
	multiply_by(&h->keys, p, h->scores);

	rounded_rows weights;
	lay_out_rounded(h->values.rounding, p.rows, &weights, h->rounded);
	for (int64_t row = 0; row < p.rows; row += LANES) {
		int64_t rows = MIN(LANES, p.rows - row);
		measures m = weigh(j, h, first + row, row, rows);
		if (rounds) {
			round_staged(h->values.rounding, m, (matrix){(char *)(h->scores + row * stride), stride}, weights, row, rows);
		}
	}
	if (rounds) {
		read_rounded(h->values.rounding, &p, &length, weights);
	} else {
		list_evenly(h->list, (const char *)h->scores, stride * sizeof(float), p.rows);
		length = a->keys * sizeof(float);
	}
	multiply_by(&h->values, p, h->sums);

	for (int64_t i = 0; i < count; i++) {
		floats share = splat(1 / h->totals[i]);
		float *to = h->output + (first + i) * a->output.row;
		for (int64_t c = 0; c < a->value_depth; c += LANES) {
			store_lanes(to + c, load(h->sums + i * h->values.channels + c) * share, a->value_depth - c);
		}
	}
}

static void attend_block(const job *j, int64_t block, char *scratch) {
	const kernels_attention *a = &j->attention;
	int64_t number = block / j->shares, share = block % j->shares, runs = divide_up(a->queries, QUERY_RUN);
	head h = {.output = (float *)j->output + start_of(a, a->output, number)};
	lay_out_head(j, &h, scratch);
	for (int64_t i = 0; i < j->layer->spec->source_count; i++) {
		h.inputs[i] = j->sources[i].data ? (const float *)j->sources[i].data + start_of(a, a->inputs[i], number) : NULL;
	}
	pack_keys(j, &h);
	pack_values(j, &h);
	for (int64_t run = share * runs / j->shares; run < (share + 1) * runs / j->shares; run++) {
		attend(j, &h, run * QUERY_RUN, MIN(QUERY_RUN, a->queries - run * QUERY_RUN));
	}
}

static bool is_all_zeros(const source *s) {
	return s->data[0] == 0 && memcmp(s->data, s->data + 1, s->end - s->data - 1) == 0;
}

static void plan_attention(job *j) {
	const kernels_attention *a = &j->attention;
	for (int64_t i = MASKS; i < j->layer->spec->source_count; i++) {
		if (is_all_zeros(&j->sources[i])) { // as the mask of a picture without padding is
			j->sources[i].data = NULL;
		}
	}
	int64_t heads = a->batch[0] * a->batch[1] * a->batch[2];
	j->shares = count_shares(j, heads, divide_up(a->queries, QUERY_RUN));
	j->blocks = heads * j->shares;
	j->scratch = lay_out_head(j, &(head){0}, NULL);
	j->work = attend_block;
}
