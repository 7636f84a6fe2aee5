// Packing puts a layer's filters into the order and the type in which its method reads them.
// It takes a vector of filters at a time: it copies each into a row in the order of a patch,
// rounds the rows as a run rounds its own, and transposes them. Channels past the last get zeros.

// One vector of filters while it is packed.
typedef struct {
	const layer *layer;
	const kernels_constants *constants;
	int64_t first;        // output channel
	int64_t inputs, taps; // of each filter
	int64_t values;       // the inputs with their padding
	float *rows;          // [LANES][taps][values]
	float *points;        // [WINOGRAD_POINTS][LANES][values]
	float *gains;         // [values], which undo those of the inputs
	float *staged;        // [LANES][taps][values]
	char *rounded;        // the same in integers
} filters;

// read_filters fills in the rows, with each filter multiplied by its scale.
static void read_filters(const filters *f) {
	const kernels_constants *constants = f->constants;
	int64_t outputs = f->layer->spec->outputs, lanes = MIN(LANES, outputs - f->first);
	int64_t inputs = f->inputs, taps = f->taps, length = taps * f->values;
	memset(f->rows, 0, LANES * length * sizeof(float));
	if (constants->transposed) {
		matrix from = {(char *)constants->weights + f->first * sizeof(float), outputs};
		transpose(sizeof(float), from, (matrix){(char *)f->rows, length}, inputs, lanes);
	}
	for (int64_t lane = 0; lane < lanes; lane++) {
		float *row = f->rows + lane * length;
		int64_t start = (f->first + lane) * inputs * taps;
		if (f->layer->bytes) {
			for (int64_t i = 0; i < inputs * taps; i++) {
				row[i % taps * f->values + i / taps] = ((const int8_t *)constants->weights)[start + i];
			}
			continue;
		}
		const float *from = (const float *)constants->weights + start;
		if (taps > 1) {
			transpose(sizeof(float), (matrix){(char *)from, taps}, (matrix){(char *)row, f->values}, inputs, taps);
		} else if (!constants->transposed) {
			memcpy(row, from, inputs * sizeof(float));
		}
		for (int64_t at = 0; at < length; at += LANES) {
			store_lanes(row + at, load_lanes(row + at, length - at) * constants->scales[f->first + lane], length - at);
		}
	}
}

// choose_gains gives each input channel the length of its weights as its gain, and those weights the
// inverse. The product is unchanged, but a channel with large values and small weights no longer sets
// the scale for all others. The signs are arbitrary, and keep a rotation from adding up a ReLU's outputs.
static void choose_gains(filters *f) {
	const layer *layer = f->layer;
	int64_t length = f->taps * f->values;
	for (f->first = 0; f->first < layer->padded; f->first += LANES) {
		read_filters(f);
		for (const float *row = f->rows; row < f->rows + LANES * length; row += length) {
			float weight = 1 / sqrtf(MAX(total(sum_row(true, row, length, 0)), 1e-30f)); // so that each filter counts alike
			for (const float *tap = row; tap < row + length; tap += f->values) {
				for (int64_t c = 0; c < f->values; c += LANES) {
					floats v = load_lanes(tap + c, f->values - c) * weight;
					store_lanes(layer->gains + c, multiply_add(v, v, load_lanes(layer->gains + c, f->values - c)), f->values - c);
				}
			}
		}
	}
	int rotated = rotated_vectors(layer);
	uint32_t noise = 1;
	for (int64_t c = 0; c < f->values; c++) {
		noise = noise * 1664525 + 1013904223;
		float gain = sqrtf(layer->gains[c]);
		layer->gains[c] = rotated && noise >> 31 ? -gain : gain;
		f->gains[c] = gain == 0 ? 0 : 1 / (layer->gains[c] * (rotated ? rotated * LANES : 1));
	}
}

// largest_weights returns, for each staged filter, the largest weight without its sign. With pairs,
// the sum of two neighbours counts too.
static floats largest_weights(const filters *f, int64_t taps, bool pairs) {
	floats most[LANES] = {0};
	for (int64_t row = 0; row < taps * LANES; row++) {
		for (int64_t c = 0; c < f->values; c += LANES) {
			floats v = load_lanes(f->staged + row * f->values + c, f->values - c);
			most[row % LANES] = larger(most[row % LANES], larger(absolute(v), absolute(pairs ? v + exchange(v, 1) : v)));
		}
	}
	return reduce_rows(LARGEST, most);
}

// start_groups copies the rounded filters, and puts before each group the word that starts its sums.
static void start_groups(const filters *f, int64_t length, char *to) {
	for (const int8_t *group = (int8_t *)f->rounded; group < (int8_t *)f->rounded + LANES * length; group += GROUP_VALUES) {
		uint16_t starts[2] = {0};
		for (int i = 0; i < GROUP_VALUES; i += 4) {
			starts[0] -= 128 * (group[i] + group[i + 1]);
			starts[1] -= 128 * (group[i + 2] + group[i + 3]);
		}
		memcpy(to, starts, sizeof starts);
		memcpy(to + sizeof starts, group, GROUP_VALUES);
		to += sizeof starts + GROUP_VALUES;
	}
}

// round_filters rounds rows of so many taps, for a layer that rounds its inputs. It stores their scales and terms.
static void round_filters(const filters *f, const float *rows, int64_t taps, int64_t place) {
	rounding r = rounding_of(f->layer);
	r.gains = f->gains;
	const char *list[LANES + ADDRESSES];
	product p = {.pieces = list, .lengths = &(int64_t){f->values * sizeof(float)}, .piece_count = 1};
	int64_t length = taps * f->values, bytes = taps * rounded_bytes(r);
	measures all = {splat(0), splat(0)};
	for (int64_t tap = 0; tap < taps; tap++) {
		list_evenly(list, (const char *)(rows + tap * f->values), length * sizeof(float), LANES);
		measures m = stage(r, &p, 0, LANES, f->staged + tap * LANES * f->values);
		all = (measures){combine(joining(r.type), all.high, m.high), combine(LARGEST_BITS, all.low, m.low)};
	}
	floats scale = int16_coding(all, length).scale;
	if (r.type == INT8_GROUPED) {
		scale = part_coding((measures){all.high, largest_weights(f, taps, true)}, LONGEST_FILTER_GROUP, 127, 0).scale;
	} else if (is_chunked(r.type)) {
		scale = part_coding((measures){all.high, largest_weights(f, taps, false)}, 2 * LONGEST_CHUNK, LONGEST_CHUNK, 0).scale;
	} else if (is_int8(r.type)) {
		floats peak = combine(LARGEST_BITS, all.high, all.low);
		scale = int8_coding((measures){peak, peak}).scale;
	}
	floats terms = splat(0);
	for (int64_t lane = 0; lane < LANES; lane++) {
		char *row = f->rounded + lane * bytes;
		for (int64_t tap = 0; tap < taps; tap++) {
			const float *from = f->staged + (tap * LANES + lane) * f->values;
			round_values(r.type, from, f->values, 1 / scale[lane], 128, row + tap * rounded_bytes(r));
		}
		int32_t sum = 0;
		for (int64_t i = 0; i < bytes && is_int8(r.type); i++) {
			row[i] ^= 0x80; // from a byte around 128 to an int8
			sum += (int8_t)row[i];
		}
		terms[lane] = sum;
	}
	store(f->layer->scales + place, scale);
	store(f->layer->terms + place, is_int8(r.type) ? terms : pair_terms(f->rounded, bytes, LANES, bytes));
}

// narrow_filters stores rows of whole numbers as integers of so many bytes.
static void narrow_filters(const filters *f, const float *rows, int64_t length, int size) {
	int64_t bytes = f->layer->words * sizeof(float);
	memset(f->rounded, 0, LANES * bytes);
	for (int64_t lane = 0; lane < LANES; lane++) {
		for (int64_t i = 0; i < length; i++) {
			int16_t value = rows[lane * length + i];
			memcpy(f->rounded + lane * bytes + i * size, &value, size);
		}
	}
}

// pack_matrix puts rows of so many taps into one of the layer's matrices.
static void pack_matrix(const filters *f, const float *rows, int64_t taps, int64_t number) {
	const layer *layer = f->layer;
	const char *from = f->rounded;
	if (layer->rounds) {
		round_filters(f, rows, taps, number * layer->padded + f->first);
	} else if (layer->bytes && layer->spec->method == KERNELS_WINOGRAD_CONV) {
		narrow_filters(f, rows, f->values, sizeof(int16_t));
	} else if (layer->bytes && layer->spec->method == KERNELS_CONV) {
		narrow_filters(f, rows, taps * f->values, sizeof(int8_t));
	} else {
		from = (const char *)rows;
	}
	if (layer->grouped) {
		start_groups(f, taps * f->values, (char *)f->staged);
		from = (const char *)f->staged;
	}
	column to = find_column(layer->weights + number * layer->words * layer->padded, layer->padded, layer->words, f->first);
	if (layer->spec->method == KERNELS_DEPTHWISE_CONV) { // as [tap][channel]
		to = (column){layer->weights + f->first, layer->padded};
	}
	transpose(sizeof(float), (matrix){(char *)from, layer->words}, (matrix){(char *)to.data, to.step}, LANES, layer->words);
}

// transform_phase transforms some input channels of one filter, which go into a row for each point.
INLINE void transform_phase(phase p, bool bytes, const floats weights[9], float *to, int64_t step, int64_t lanes) {
	int apart = p.down == 3 ? 1 : 2;
	floats half[3][SPAN], in[3], out[SPAN];
	UNROLLED for (int y = 0; y < p.down; y++) {
		UNROLLED for (int x = 0; x < p.across; x++) {
			in[x] = weights[3 * (first_tap(p.down) + y * apart) + first_tap(p.across) + x * apart];
		}
		bytes ? transform_byte_weights(in, half[y]) : transform_weights(p.across, in, half[y]);
	}
	UNROLLED for (int x = 0; x < weights_of(p.across); x++) {
		UNROLLED for (int y = 0; y < p.down; y++) {
			in[y] = half[y][x];
		}
		bytes ? transform_byte_weights(in, out) : transform_weights(p.down, in, out);
		UNROLLED for (int y = 0; y < weights_of(p.down); y++, to += step) {
			store_lanes(to, out[y], lanes);
		}
	}
}

static void pack_winograd(const filters *f) {
	int64_t step = LANES * f->values;
	for (int64_t lane = 0; lane < LANES; lane++) {
		for (int64_t c = 0; c < f->values; c += LANES) {
			floats weights[9];
			EACH(9) { weights[i] = load_lanes(f->rows + (lane * 9 + i) * f->values + c, f->values - c); }
			float *to = f->points + lane * f->values + c;
			for (const phase *p = phases_of(f->layer); p->down; p++) {
				FOR_PHASE(*p, transform_phase, p->down == 3 && f->layer->bytes, weights, to, step, f->values - c);
				to += weights_of(p->down) * weights_of(p->across) * step;
			}
		}
	}
	for (int64_t point = 0; point < WINOGRAD_POINTS; point++) {
		pack_matrix(f, f->points + point * step, 1, point);
	}
}

static void pack_bias(const filters *f) {
	const layer *layer = f->layer;
	const kernels_spec *spec = layer->spec;
	int64_t lanes = MIN(LANES, spec->outputs - f->first), length = f->taps * f->values;
	ints bias = (ints)load_some((const float *)f->constants->bias + f->first, lanes);
	if (layer->bytes) {
		store(layer->scales + f->first, load_some(f->constants->scales + f->first, lanes));
	}
	// These products take the inputs as they are, so the bias takes back their zero.
	if (layer->bytes && (spec->method == KERNELS_CONV || spec->method == KERNELS_WINOGRAD_CONV)) {
		for (int64_t i = 0; i < LANES * length; i++) {
			bias[i / length] -= (uint32_t)((int32_t)f->rows[i] * spec->input_zero);
		}
	}
	store(layer->bias + f->first, (floats)bias);
}

static bool pack(const layer *layer, const kernels_constants *constants) {
	const kernels_spec *spec = layer->spec;
	filters f = {layer, constants, .taps = spec->y.kernel * spec->x.kernel};
	f.inputs = kernels_weight_count(spec) / spec->outputs / f.taps;
	f.values = layer->rounds ? layer->values : f.inputs;
	int64_t pixels = LANES * f.values, rows = f.taps * pixels + ROUNDING_OVERRUN, points = layer->matrices * pixels;
	f.rows = calloc(3 * rows + points + f.values, sizeof(float));
	if (!f.rows) {
		return false;
	}
	f.staged = f.rows + rows;
	f.rounded = (char *)(f.staged + rows);
	f.points = f.staged + 2 * rows;
	f.gains = f.points + points;
	if (layer->rounds) {
		choose_gains(&f);
	}
	for (f.first = 0; f.first < layer->padded; f.first += LANES) {
		read_filters(&f);
		pack_bias(&f);
		if (spec->method == KERNELS_WINOGRAD_CONV) {
			pack_winograd(&f);
		} else {
			pack_matrix(&f, f.rows, f.taps, 0);
		}
	}
	free(f.rows);
	return true;
}
