// Packing puts ONNX's filters, which are [output][input][row][column], into the order
// and the type in which a method reads them. Channels past the last get zeros.

enum { WINDOW = 64 };

// One vector of filters while it is packed.
typedef struct {
	kernels_layer *layer;
	int64_t first, lanes; // output channels
	int64_t inputs, taps; // of each filter
	const char *weights;  // of the first filter
	float *to;            // its first word
	int64_t step;         // floats from one word to the next

	floats window[WINDOW]; // some weights of each filter, transposed
	int64_t window_start;
} filters;

// find_panel points f at its place among panels of filters with so many words.
static void find_panel(filters *f, int64_t words) {
	int64_t vectors = f->layer->padded / LANES, start = 0;
	while ((start + panel_width(vectors - start)) * LANES <= f->first) {
		start += panel_width(vectors - start);
	}
	f->step = panel_width(vectors - start) * LANES;
	f->to = f->layer->weights + start * LANES * words + f->first - start * LANES;
}

SEPARATE void move_window(filters *f, int64_t start) {
	int64_t size = f->inputs * f->taps, count = MIN(WINDOW, size - start);
	f->window_start = start;
	if (!f->layer->spec.quantised) {
		transpose(sizeof(float), (matrix){(char *)f->weights + start * sizeof(float), size}, (matrix){(char *)f->window, LANES}, f->lanes, count);
		return;
	}
	for (int64_t lane = 0; lane < f->lanes; lane++) {
		for (int64_t i = 0; i < count; i++) {
			f->window[i][lane] = ((const int8_t *)f->weights)[lane * size + start + i];
		}
	}
}

// read_weights returns one weight of each filter, as a float. It is quick if they are read in order.
INLINE floats read_weights(filters *f, int64_t input, int64_t tap) {
	int64_t at = input * f->taps + tap;
	if (at < f->window_start || at >= f->window_start + WINDOW) {
		move_window(f, at);
	}
	return f->window[at - f->window_start];
}

static void pack_floats(filters *f) {
	for (int64_t input = 0; input < f->inputs; input++) {
		for (int64_t tap = 0; tap < f->taps; tap++) {
			store(f->to + (tap * f->inputs + input) * f->step, read_weights(f, input, tap));
		}
	}
}

// pack_integers rounds each weight times its filter's gain to so many bits, and returns
// the sum of each rounded filter.
static ints pack_integers(filters *f, floats gain, int bits) {
	ints sums = {0};
	for (int64_t word = 0; word < f->layer->words; word++) {
		store(f->to + word * f->step, splat(0));
	}
	for (int64_t input = 0; input < f->inputs; input++) {
		for (int64_t tap = 0; tap < f->taps; tap++) {
			int64_t bit = (tap * f->inputs + input) * bits;
			float *to = f->to + bit / 32 * f->step;
			ints rounded = nearest(read_weights(f, input, tap) * gain);
			store(to, (floats)((words)load(to) | ((words)rounded & ((1u << bits) - 1)) << (uint32_t)(bit % 32)));
			sums += rounded;
		}
	}
	return sums;
}

static void pack_int16(filters *f) {
	floats squares = splat(0), peak = splat(0);
	for (int64_t input = 0; input < f->inputs; input++) {
		for (int64_t tap = 0; tap < f->taps; tap++) {
			floats v = read_weights(f, input, tap);
			squares = multiply_add(v, v, squares);
			peak = larger(peak, larger(v, -v));
		}
	}
	floats by_length = square_root(larger(splat(1e-30f), squares)) / (FILTER_LENGTH - rounding_room(f->inputs * f->taps));
	floats scales = larger(peak / (INT16_MAX - 1), by_length);
	store(f->layer->scales + f->first, scales);
	pack_integers(f, 1 / scales, 16);
}

// pack_phase transforms one input channel's weights, which go into a matrix for each point.
INLINE void pack_phase(phase p, const floats weights[9], float *to, int64_t matrix) {
	int apart = p.down == 3 ? 1 : 2;
	floats half[3][SPAN], in[3], out[SPAN];
	UNROLLED for (int y = 0; y < p.down; y++) {
		UNROLLED for (int x = 0; x < p.across; x++) {
			in[x] = weights[3 * (first_tap(p.down) + y * apart) + first_tap(p.across) + x * apart];
		}
		transform_weights(p.across, in, half[y]);
	}
	UNROLLED for (int x = 0; x < weights_of(p.across); x++) {
		UNROLLED for (int y = 0; y < p.down; y++) {
			in[y] = half[y][x];
		}
		transform_weights(p.down, in, out);
		UNROLLED for (int y = 0; y < weights_of(p.down); y++, to += matrix) {
			store(to, out[y]);
		}
	}
}

static void pack_winograd(filters *f) {
	int64_t matrix = f->inputs * f->layer->padded;
	for (int64_t input = 0; input < f->inputs; input++) {
		floats weights[9];
		for (int tap = 0; tap < 9; tap++) {
			weights[tap] = read_weights(f, input, tap);
		}
		float *to = f->to + input * f->step;
		for (const phase *p = phases_of(f->layer); p->down; p++) {
			FOR_PHASE(*p, pack_phase, weights, to, matrix);
			to += weights_of(p->down) * weights_of(p->across) * matrix;
		}
	}
}

// pack_byte_winograd puts two neighbouring input channels into each word, and returns the
// sum of each filter. The floats are near enough to round to the exact integers.
static ints pack_byte_winograd(filters *f) {
	int64_t matrix = point_words(f->layer) * f->layer->padded;
	ints sums = {0};
	for (int64_t input = 0; input < f->inputs; input++) {
		floats weights[9], points[WINOGRAD_POINTS];
		for (int tap = 0; tap < 9; tap++) {
			weights[tap] = read_weights(f, input, tap);
			sums += nearest(weights[tap]);
		}
		pack_phase((phase){3, 3}, weights, (float *)points, LANES);
		float *to = f->to + input / 2 * f->step;
		UNROLLED for (int i = 0; i < WINOGRAD_POINTS; i++, to += matrix) {
			words point = (words)nearest(points[i] * (weight_gain(i / SPAN) * weight_gain(i % SPAN)));
			store(to, (floats)(input % 2 == 0 ? point & 0xffff : (words)load(to) | point << 16));
		}
	}
	return sums;
}

static void pack(kernels_layer *layer, const kernels_constants *constants, int64_t vector) {
	const kernels_spec *spec = &layer->spec;
	filters f = {
		.layer = layer,
		.first = vector * LANES,
		.lanes = MIN(LANES, spec->outputs - vector * LANES),
		.inputs = spec->method == KERNELS_DEPTHWISE ? 1 : layer->inputs,
		.taps = spec->y.kernel * spec->x.kernel,
		.window_start = -WINDOW,
	};
	f.weights = (const char *)constants->weights + f.first * f.inputs * f.taps * layer->element;
	floats bias = load_some((const float *)constants->bias + f.first, f.lanes);
	if (spec->quantised) {
		store(layer->scales + f.first, load_some(constants->scales + f.first, f.lanes));
	}
	find_panel(&f, spec->method == KERNELS_WINOGRAD ? point_words(layer) : layer->words);
	if (spec->method == KERNELS_DEPTHWISE) { // as [tap][channel]
		f.to = layer->weights + f.first;
		f.step = layer->padded;
		pack_floats(&f);
	} else if (spec->quantised && spec->method != KERNELS_PLANAR) { // the product takes the inputs as they are, so the bias takes back their zero
		ints sums = spec->method == KERNELS_WINOGRAD ? pack_byte_winograd(&f) : pack_integers(&f, splat(1), 8);
		bias = (floats)((ints)bias - sums * (int32_t)spec->input_zero);
	} else if (spec->method == KERNELS_WINOGRAD) {
		pack_winograd(&f);
	} else if (spec->method == KERNELS_INT16) {
		pack_int16(&f);
	} else {
		pack_floats(&f);
	}
	store(layer->bias + f.first, bias);
}
