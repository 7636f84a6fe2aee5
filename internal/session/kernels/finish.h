// Finishing turns the sums of some neighbouring output pixels into their outputs.

typedef struct {
	float *sums;         // [count][padded channels], which finishing may overwrite
	int64_t first;       // pixel, counted through the batch
	int64_t count;       // pixels
	const float *scales; // of each pixel's patch, if the sums are of int16; otherwise NULL
} pixels;

// silu is x / (1 + e^-x). The polynomial gives 2^f for f from -0.5 to 0.5, within 2e-7.
INLINE floats silu(floats x) {
	floats whole;
	floats f = split_power(x * -1.44269504f, &whole);
	floats power = multiply_add(f, splat(1.32647272e-3f), splat(9.67151264e-3f));
	power = multiply_add(power, f, splat(5.55073374e-2f));
	power = multiply_add(power, f, splat(2.40222421e-1f));
	power = multiply_add(power, f, splat(6.93146978e-1f));
	power = multiply_add(power, f, splat(1));
	return x / (scale_by_power(power, whole) + 1);
}

// Every activation gives NaN for NaN, so that a broken input cannot pass for a good one.
INLINE floats activate(kernels_activation activation, floats x, floats alpha, floats beta) {
	switch (activation) {
	case KERNELS_SILU:
		return silu(x);
	case KERNELS_CLIP:
		return smaller(beta, larger(alpha, x));
	case KERNELS_LEAKY_RELU:
		return choose(x < 0, x * alpha, x);
	case KERNELS_HARD_SWISH:
		return x * smaller(splat(1), larger(splat(0), multiply_add(x, alpha, beta)));
	default:
		return x;
	}
}

INLINE floats load_lanes(const float *from, int64_t count) { return count >= LANES ? load(from) : load_some(from, count); }

INLINE void finish_as(kernels_activation activation, const job *j, pixels p) {
	const kernels_layer *layer = j->layer;
	const float *bias = layer->bias, *scales = layer->scales;
	int64_t channels = layer->spec.outputs, padded = layer->padded;
	kernels_residual residual = layer->spec.residual;
	floats alpha = splat(layer->spec.alpha), beta = splat(layer->spec.beta);
	float *output = (float *)j->output + p.first * channels;
	for (int64_t i = 0; i < p.count; i++, output += channels, p.sums += padded) {
		const float *added = residual ? (const float *)(j->residual.data + (p.first + i) * j->residual.pixel) : NULL;
		for (int64_t c = 0; c < channels; c += LANES) {
			floats v = load(p.sums + c);
			if (p.scales) {
				v = multiply_add(to_floats((ints)v), load(scales + c) * p.scales[i], load(bias + c));
			} else {
				v += load(bias + c);
			}
			if (residual == KERNELS_BEFORE_ACTIVATION) {
				v += load_lanes(added + c, channels - c);
			}
			v = activate(activation, v, alpha, beta);
			if (residual == KERNELS_AFTER_ACTIVATION) {
				v += load_lanes(added + c, channels - c);
			}
			if (channels - c >= LANES) {
				store(output + c, v);
			} else {
				store_some(output + c, v, channels - c);
			}
		}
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
		finish_as(KERNELS_LINEAR, j, p);
		break;
	case KERNELS_SILU:
		finish_as(KERNELS_SILU, j, p);
		break;
	case KERNELS_CLIP:
		finish_as(KERNELS_CLIP, j, p);
		break;
	case KERNELS_LEAKY_RELU:
		finish_as(KERNELS_LEAKY_RELU, j, p);
		break;
	case KERNELS_HARD_SWISH:
		finish_as(KERNELS_HARD_SWISH, j, p);
		break;
	}
}
