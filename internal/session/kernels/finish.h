// Finishing turns the sums of some neighbouring output pixels into their outputs.

typedef struct {
	float *sums;   // [count][channels], which finishing may overwrite
	int64_t first; // pixel, counted through the batch
	int64_t count; // pixels
	int64_t first_channel, channels; // multiples of LANES, so the last few may not exist
} pixels;

// whole_pixels are those with all of a layer's channels.
INLINE pixels whole_pixels(const job *j, void *sums, int64_t first, int64_t count) {
	return (pixels){sums, first, count, 0, j->layer->padded};
}

// An ending is what follows the sums of some pixels. Each stride is in floats, from one pixel to the next.
typedef struct {
	kernels_activation activation;
	kernels_residual residual;
	floats alpha, beta;
	const float *sums, *bias, *slopes, *added;
	float *output;
	int64_t sums_stride, added_stride, output_stride, channels;
} ending;

INLINE ending ending_for(const job *j, pixels p) {
	const kernels_spec *spec = j->layer->spec;
	ending e = {spec->activation, spec->residual, splat(spec->alpha), splat(spec->beta), .sums = p.sums};
	e.bias = j->layer->bias + p.first_channel;
	e.slopes = j->layer->slopes + p.first_channel;
	e.channels = MIN(p.channels, spec->outputs - p.first_channel);
	e.sums_stride = p.channels;
	e.added_stride = j->residual.pixel / sizeof(float);
	e.output_stride = spec->outputs;
	e.added = spec->residual ? (const float *)j->residual.data + p.first * e.added_stride + p.first_channel : e.bias;
	e.output = (float *)j->output + p.first * e.output_stride + p.first_channel;
	return e;
}

// finish_lanes finishes count pixels, for so many channels from c on.
INLINE void finish_lanes(ending e, int count, int64_t c, int64_t lanes) {
	floats v[TOGETHER];
	EACH(count) { v[i] = load(e.sums + i * e.sums_stride + c) + load(e.bias + c); }
	if (e.residual == KERNELS_ADD_BEFORE) {
		EACH(count) { v[i] += load_lanes(e.added + i * e.added_stride + c, lanes); }
	}
	activate(e.activation, e.activation == KERNELS_LEAKY_RELU ? load(e.slopes + c) : e.alpha, e.beta, count, v);
	if (e.residual == KERNELS_ADD_AFTER) {
		EACH(count) { v[i] += load_lanes(e.added + i * e.added_stride + c, lanes); }
	} else if (e.residual == KERNELS_MULTIPLY_AFTER) {
		EACH(count) { v[i] *= load_lanes(e.added + i * e.added_stride + c, lanes); }
	}
	EACH(count) { store_lanes(e.output + i * e.output_stride + c, v[i], lanes); }
}

// finish_pixels finishes count pixels, and moves the ending on past them.
INLINE void finish_pixels(ending *e, int count) {
	int64_t whole = e->channels / LANES * LANES;
	for (int64_t c = 0; c < whole; c += LANES) {
		finish_lanes(*e, count, c, LANES);
	}
	if (whole < e->channels) {
		finish_lanes(*e, count, whole, e->channels % LANES);
	}
	e->sums += count * e->sums_stride;
	e->added += count * e->added_stride;
	e->output += count * e->output_stride;
}

INLINE void finish_with(kernels_activation activation, const job *j, pixels p) {
	ending e = ending_for(j, p);
	e.activation = activation;
	for (; p.count >= TOGETHER; p.count -= TOGETHER) {
		finish_pixels(&e, TOGETHER);
	}
	for (; p.count > 0; p.count--) {
		finish_pixels(&e, 1);
	}
}

// finish_bytes rounds int32 sums to bytes as ONNX's QuantizeLinear does, and must get all channels.
// The layer's table then stands for the whole activation, with every rounding within it.
static void finish_bytes(const job *j, pixels p) {
	const layer *layer = j->layer;
	const float *bias = layer->bias, *scales = layer->scales;
	int64_t channels = layer->spec->outputs, padded = layer->padded;
	int32_t zero = layer->spec->output_zero;
	floats lowest = splat(-zero), highest = splat(255 - zero);
	uint8_t *rounded = (uint8_t *)p.sums; // bytes never catch up with the sums that are still to be read
	for (int64_t i = 0; i < p.count; i++) {
		for (int64_t c = 0; c < channels; c += LANES) {
			floats v = to_floats((ints)load(p.sums + i * padded + c) + (ints)load(bias + c)) * load(scales + c);
			store_bytes(rounded + i * channels + c, nearest(smaller(highest, larger(lowest, v))) + zero);
		}
	}
	uint8_t *output = (uint8_t *)j->output + p.first * channels;
	int64_t size = p.count * channels, at = 0;
	for (; at + VECTOR <= size; at += VECTOR) {
		store(output + at, (floats)look_up(layer->table, (ints)load(rounded + at)));
	}
	for (; at < size; at++) {
		output[at] = layer->table[rounded[at]];
	}
}

SEPARATE void finish(const job *j, pixels p) {
	if (j->layer->bytes) {
		finish_bytes(j, p);
		return;
	}
	switch (j->layer->spec->activation) {
	case KERNELS_NO_ACTIVATION:
		finish_with(KERNELS_NO_ACTIVATION, j, p);
		break;
	case KERNELS_SILU:
		finish_with(KERNELS_SILU, j, p);
		break;
	case KERNELS_CLIP:
		finish_with(KERNELS_CLIP, j, p);
		break;
	case KERNELS_LEAKY_RELU:
		finish_with(KERNELS_LEAKY_RELU, j, p);
		break;
	case KERNELS_HARD_SWISH:
		finish_with(KERNELS_HARD_SWISH, j, p);
		break;
	case KERNELS_GELU:
		finish_with(KERNELS_GELU, j, p);
		break;
	case KERNELS_TANH_GELU:
		finish_with(KERNELS_TANH_GELU, j, p);
		break;
	}
}
