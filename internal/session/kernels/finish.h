// Finishing turns the sums of some neighbouring output pixels into their outputs.

typedef struct {
	float *sums;   // [count][padded channels], which finishing may overwrite
	int64_t first; // pixel, counted through the batch
	int64_t count; // pixels
} pixels;

// Several pixels are finished together, one step at a time for all of them. SiLU is a long
// chain of steps, and a processor does not look far enough ahead to overlap two chains.
#define EACH(count) UNROLLED for (int i = 0; i < count; i++)

// silu is x / (1 + e^-x). The polynomial gives 2^f for f from -0.5 to 0.5, within 2e-7.
INLINE void silu(int count, floats x[]) {
	static const float terms[] = {1.32647272e-3f, 9.67151264e-3f, 5.55073374e-2f, 2.40222421e-1f, 6.93146978e-1f, 1};
	floats f[TOGETHER], whole[TOGETHER], power[TOGETHER];
	EACH(count) {
		f[i] = in_order(split_power(x[i] * -1.44269504f, &whole[i]));
		power[i] = splat(terms[0]);
	}
	UNROLLED for (int term = 1; term < 6; term++) {
		EACH(count) { power[i] = in_order(multiply_add(power[i], f[i], splat(terms[term]))); }
	}
	EACH(count) { power[i] = in_order(scale_by_power(power[i], whole[i]) + 1); }
	EACH(count) { x[i] /= power[i]; }
}

// An ending is what follows the sums of some pixels. Each stride is in floats, from one pixel to the next.
typedef struct {
	kernels_activation activation;
	kernels_residual residual;
	floats alpha, beta;
	const float *sums, *bias, *added;
	float *output;
	int64_t sums_stride, added_stride, channels;
} ending;

INLINE ending ending_for(const job *j, pixels p) {
	const kernels_layer *layer = j->layer;
	const kernels_spec *spec = &layer->spec;
	ending e = {spec->activation, spec->residual, splat(spec->alpha), splat(spec->beta), .sums = p.sums, .bias = layer->bias};
	e.channels = spec->outputs;
	e.sums_stride = layer->padded;
	e.added_stride = j->residual.pixel / sizeof(float);
	e.added = spec->residual ? (const float *)j->residual.data + p.first * e.added_stride : e.bias;
	e.output = (float *)j->output + p.first * e.channels;
	return e;
}

// Every activation gives NaN for NaN, so that a broken input cannot pass for a good one.
INLINE void activate(ending e, int count, floats x[]) {
	switch (e.activation) {
	case KERNELS_LINEAR:
		break;
	case KERNELS_SILU:
		silu(count, x);
		break;
	case KERNELS_CLIP:
		EACH(count) { x[i] = smaller(e.beta, larger(e.alpha, x[i])); }
		break;
	case KERNELS_LEAKY_RELU:
		EACH(count) { x[i] = choose(x[i] < 0, x[i] * e.alpha, x[i]); }
		break;
	case KERNELS_HARD_SWISH:
		EACH(count) { x[i] *= smaller(splat(1), larger(splat(0), multiply_add(x[i], e.alpha, e.beta))); }
		break;
	}
}

// finish_vectors takes the biased sums of count pixels to their outputs, for so many channels from c on.
INLINE void finish_vectors(ending e, int count, floats v[], int64_t c, int64_t lanes) {
	if (e.residual == KERNELS_BEFORE_ACTIVATION) {
		EACH(count) { v[i] += load_lanes(e.added + i * e.added_stride + c, lanes); }
	}
	activate(e, count, v);
	if (e.residual == KERNELS_AFTER_ACTIVATION) {
		EACH(count) { v[i] += load_lanes(e.added + i * e.added_stride + c, lanes); }
	}
	EACH(count) { store_lanes(e.output + i * e.channels + c, v[i], lanes); }
}

INLINE void finish_lanes(ending e, int count, int64_t c, int64_t lanes) {
	floats v[TOGETHER];
	EACH(count) { v[i] = load(e.sums + i * e.sums_stride + c) + load(e.bias + c); }
	finish_vectors(e, count, v, c, lanes);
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
	e->output += count * e->channels;
}

INLINE void finish_as(kernels_activation activation, kernels_residual residual, const job *j, pixels p) {
	ending e = ending_for(j, p);
	e.activation = activation;
	e.residual = residual;
	for (; p.count >= TOGETHER; p.count -= TOGETHER) {
		finish_pixels(&e, TOGETHER);
	}
	for (; p.count > 0; p.count--) {
		finish_pixels(&e, 1);
	}
}

INLINE void finish_with(kernels_activation activation, const job *j, pixels p) {
	switch (j->layer->spec.residual) {
	case KERNELS_NO_RESIDUAL:
		finish_as(activation, KERNELS_NO_RESIDUAL, j, p);
		break;
	case KERNELS_BEFORE_ACTIVATION:
		finish_as(activation, KERNELS_BEFORE_ACTIVATION, j, p);
		break;
	case KERNELS_AFTER_ACTIVATION:
		finish_as(activation, KERNELS_AFTER_ACTIVATION, j, p);
		break;
	}
}

// finish_bytes rounds int32 sums to bytes as ONNX's QuantizeLinear does. The layer's
// table then stands for the whole activation, with every rounding within it.
static void finish_bytes(const job *j, pixels p) {
	const kernels_layer *layer = j->layer;
	const float *bias = layer->bias, *scales = layer->scales;
	int64_t channels = layer->spec.outputs, padded = layer->padded;
	int32_t zero = layer->spec.output_zero;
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
	if (j->layer->spec.quantised) {
		finish_bytes(j, p);
		return;
	}
	switch (j->layer->spec.activation) {
	case KERNELS_LINEAR:
		finish_with(KERNELS_LINEAR, j, p);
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
	}
}
