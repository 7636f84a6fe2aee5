// Which layers there are kernels for, and where their packed constants lie. This file is
// portable, and all arithmetic is elsewhere.

#include "layer.h"

// Larger numbers in a spec could overflow our products of them.
enum { MAX_WINDOW = 1 << 14, MAX_CHANNELS = 1 << 24 };

static const instruction_set *find_set(int64_t instructions) {
#ifdef KERNELS_X86
	return instructions >= KERNELS_AVX512 ? &kernels_avx512 : &kernels_avx2;
#else
	return NULL;
#endif
}

static bool is_within(int64_t n, int64_t least, int64_t most) { return n >= least && n <= most; }

static bool is_valid(kernels_axis axis) {
	return MIN(MIN(axis.kernel, axis.stride), axis.dilation) > 0 && MIN(axis.before, axis.after) >= 0 &&
	       MAX(MAX(axis.kernel, axis.stride), MAX(axis.dilation, MAX(axis.before, axis.after))) <= MAX_WINDOW;
}

static bool suits_winograd(const kernels_spec *spec) {
	bool square = spec->y.kernel == 3 && spec->x.kernel == 3 && spec->y.dilation == 1 && spec->x.dilation == 1;
	bool strides = spec->y.stride == spec->x.stride && spec->x.stride <= (spec->arithmetic == KERNELS_BYTES ? 1 : 2);
	return square && strides && spec->arithmetic != KERNELS_INT8;
}

static bool has_whole_pairs(const kernels_spec *spec) {
	for (int64_t i = 0; i < spec->source_count; i++) {
		if (spec->sources[i].count % 2 != 0 || spec->sources[i].upsample != 1) {
			return false;
		}
	}
	return true;
}

static bool has_whole_groups(const kernels_spec *spec) {
	for (int64_t i = 0; i < spec->source_count; i++) {
		if (spec->sources[i].count % GROUP_VALUES != 0) {
			return false;
		}
	}
	return true;
}

static bool has_vnni(const kernels_spec *spec) { return spec->instructions == KERNELS_AVX2_VNNI || spec->instructions == KERNELS_AVX512_VNNI; }

static int64_t count_inputs(const kernels_spec *spec) {
	int64_t inputs = 0;
	for (int64_t i = 0; i < spec->source_count; i++) {
		inputs += spec->sources[i].count;
	}
	return inputs;
}

static bool is_supported(const kernels_spec *spec) {
	const kernels_source *sources = spec->sources;
	bool floats = spec->arithmetic == KERNELS_FLOAT32, bytes = spec->arithmetic == KERNELS_BYTES;
	bool one_plain_source = spec->source_count == 1 && sources[0].upsample == 1;
	bool whole_source = one_plain_source && sources[0].first == 0;
	bool keeps_channels = count_inputs(spec) == spec->outputs;
	switch (spec->method) {
	case KERNELS_CONV:
		return true;
	case KERNELS_PLANAR_CONV:
		return (floats || bytes) && whole_source && spec->x.stride == PLANAR_STRIDE;
	case KERNELS_WINOGRAD_CONV:
		return suits_winograd(spec);
	case KERNELS_LINEAR:
		return !bytes && whole_source && is_pointwise(spec);
	case KERNELS_LAYER_NORM:
	case KERNELS_RMS_NORM:
		return floats && whole_source && keeps_channels && is_pointwise(spec);
	case KERNELS_ATTENTION:
		return (floats || spec->arithmetic == KERNELS_INT16) && is_within(spec->source_count, 3, 3 + KERNELS_MAX_MASKS);
	case KERNELS_COPY:
		return (floats || bytes) && keeps_channels;
	case KERNELS_SHUFFLE:
		return floats && keeps_channels && spec->source_count == 2 && sources[0].count == sources[1].count &&
		       sources[0].upsample == 1 && sources[1].upsample == 1;
	case KERNELS_UNSHUFFLE:
		return floats && keeps_channels && has_whole_pairs(spec);
	case KERNELS_AVERAGE_POOL:
	case KERNELS_BILINEAR:
		return floats && one_plain_source && keeps_channels;
	case KERNELS_DEPTHWISE_CONV:
	case KERNELS_MAX_POOL:
	case KERNELS_CHANNELS_FIRST:
	case KERNELS_CHANNELS_LAST:
		return (floats || bytes) && one_plain_source && keeps_channels;
	}
	return false;
}

const char *kernels_check(const kernels_spec *spec) {
	if (!is_within(spec->source_count, 1, KERNELS_MAX_SOURCES)) {
		return "the layer has no sources, or too many";
	}
	for (int64_t i = 0; i < spec->source_count; i++) {
		kernels_source s = spec->sources[i];
		if (!is_within(s.first, 0, MAX_CHANNELS) || !is_within(s.count, 1, MAX_CHANNELS) || !is_within(s.upsample, 1, MAX_WINDOW)) {
			return "a source of the layer is not a range of channels";
		}
	}
	bool valid = is_valid(spec->y) && is_valid(spec->x) && is_within(spec->outputs, 1, MAX_CHANNELS) &&
	             is_within(spec->arithmetic, KERNELS_FLOAT32, KERNELS_BYTES) && is_within(spec->residual_first, 0, MAX_CHANNELS);
	bool grouped = spec->arithmetic == KERNELS_INT8 && !has_vnni(spec);
	bool conflicts = (spec->arithmetic == KERNELS_BYTES && spec->residual) || (grouped && !has_whole_groups(spec));
	if (!find_set(spec->instructions) || !valid || conflicts || !is_supported(spec)) {
		return "there is no kernel for the layer";
	}
	return NULL;
}

int64_t kernels_weight_count(const kernels_spec *spec) {
	int64_t taps = spec->y.kernel * spec->x.kernel;
	switch (spec->method) {
	case KERNELS_CONV:
	case KERNELS_PLANAR_CONV:
	case KERNELS_WINOGRAD_CONV:
	case KERNELS_LINEAR:
		return spec->outputs * count_inputs(spec) * taps;
	case KERNELS_DEPTHWISE_CONV:
	case KERNELS_LAYER_NORM:
	case KERNELS_RMS_NORM:
		return spec->outputs * taps;
	}
	return 0;
}

int64_t kernels_number_count(const kernels_spec *spec) {
	if (spec->method == KERNELS_ATTENTION) {
		return sizeof(kernels_attention) / sizeof(int64_t);
	}
	return spec->method == KERNELS_BILINEAR && !(spec->alpha > 0) ? 4 : 0;
}

static int64_t filter_words(const layer *layer) {
	const kernels_spec *spec = layer->spec;
	int64_t taps = spec->y.kernel * spec->x.kernel;
	int64_t in_word = spec->arithmetic == KERNELS_FLOAT32 ? 1 : spec->arithmetic == KERNELS_INT16 ? 2 : 4;
	switch (spec->method) {
	case KERNELS_CONV:
	case KERNELS_LINEAR:
		return divide_up(taps * layer->values, in_word) + (layer->grouped ? taps * layer->values / GROUP_VALUES : 0);
	case KERNELS_WINOGRAD_CONV: // whose points are int16 even for bytes
		return divide_up(layer->values, MIN(in_word, 2));
	case KERNELS_PLANAR_CONV:
		return taps * layer->inputs;
	}
	return kernels_weight_count(spec) / spec->outputs;
}

// is_long_sum says whether int16 is added up in chunks. A transformer magnifies errors less
// than a convolutional network does, so most of its layers keep the quicker paired product.
static bool is_long_sum(const kernels_spec *spec, int64_t values) {
	bool is_long = spec->method == KERNELS_CONV ? values >= CHUNK_VALUES : spec->method == KERNELS_LINEAR && values >= 16 * CHUNK_VALUES;
	return spec->arithmetic == KERNELS_INT16 && is_long;
}

int64_t kernels_set_up(layer *l, const kernels_spec *spec, const void *packed) {
	*l = (layer){.spec = spec, .set = find_set(spec->instructions), .inputs = count_inputs(spec)};
	l->vnni = has_vnni(spec);
	l->grouped = spec->arithmetic == KERNELS_INT8 && !l->vnni;
	l->bytes = spec->arithmetic == KERNELS_BYTES;
	l->rounds = spec->arithmetic == KERNELS_INT16 || spec->arithmetic == KERNELS_INT8;
	l->element = l->bytes ? 1 : sizeof(float);
	l->values = l->rounds ? round_up(l->inputs, l->inputs > 4 ? 8 : 4) : l->inputs;
	l->paired = spec->instructions == KERNELS_AVX512_VNNI && spec->arithmetic == KERNELS_INT16 && kernels_on_amd();
	l->chunked = is_long_sum(spec, l->values);
	l->padded = round_up(spec->outputs, l->set->lanes);
	l->matrices = spec->method == KERNELS_WINOGRAD_CONV ? WINOGRAD_POINTS : 1;
	l->words = filter_words(l);
	if (l->words == 0) {
		return 0;
	}
	uintptr_t start = (uintptr_t)packed;
	int64_t end = 0, vector = l->padded * sizeof(float), integers = spec->arithmetic != KERNELS_FLOAT32;
	l->bias = (float *)(start + take_room(&end, vector));
	l->scales = (float *)(start + take_room(&end, integers * l->matrices * vector));
	l->terms = (float *)(start + take_room(&end, l->rounds * l->matrices * vector));
	l->gains = (float *)(start + take_room(&end, l->rounds * l->values * sizeof(float)));
	l->slopes = (float *)(start + take_room(&end, (spec->activation == KERNELS_LEAKY_RELU) * vector));
	l->table = (uint8_t *)(start + take_room(&end, l->bytes * TABLE_SIZE));
	l->padding = (char *)(start + take_room(&end, l->inputs * l->element));
	l->weights = (float *)(start + take_room(&end, l->matrices * l->words * vector));
	return end;
}

int64_t kernels_packed_size(const kernels_spec *spec) { return kernels_set_up(&(layer){0}, spec, NULL); }
