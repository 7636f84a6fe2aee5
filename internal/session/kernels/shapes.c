// Checking the inputs of a run, and working out the shape of its output.

#include "layer.h"

static int64_t count_values(const kernels_tensor *tensor) {
	int64_t count = 1;
	for (int64_t axis = 0; axis < tensor->rank; axis++) {
		count *= tensor->shape[axis];
	}
	return count;
}

// fit works out an axis's padding for an input of this size. It returns the size
// of the output, which is 0 if no window fits.
static int64_t fit(kernels_axis *axis, kernels_padding padding, int64_t size) {
	if (padding == KERNELS_GLOBAL) {
		*axis = (kernels_axis){.kernel = size, .stride = 1, .dilation = 1};
	}
	if (padding == KERNELS_SAME_UPPER || padding == KERNELS_SAME_LOWER) {
		int64_t needed = MAX((divide_up(size, axis->stride) - 1) * axis->stride + extent(*axis) - size, 0);
		axis->before = (needed + (padding == KERNELS_SAME_LOWER)) / 2;
		axis->after = needed - axis->before;
	}
	int64_t travel = size + axis->before + axis->after - extent(*axis);
	if (size < 1 || travel <= (padding == KERNELS_PADS_CEIL ? -axis->stride : -1)) {
		return 0;
	}
	if (padding == KERNELS_PADS_CEIL) {
		int64_t steps = divide_up(travel, axis->stride);
		return steps * axis->stride < size + axis->before ? steps + 1 : steps; // none starts in the padding
	}
	return travel / axis->stride + 1;
}

static source locate(const kernels_tensor *tensor, kernels_source range, int64_t element) {
	const int64_t *shape = tensor->shape;
	const char *data = tensor->data;
	return (source){
		.data = data + range.first * element,
		.end = data + count_values(tensor) * element,
		.bytes = range.count * element,
		.pixel = shape[3] * element,
		.row = shape[2] * shape[3] * element,
		.upsample = range.upsample,
		.planes = 1,
	};
}

// describe_planes takes the one source of a layer that reads [N, C, H, W].
static const char *describe_planes(job *j, const kernels_tensor *input) {
	const int64_t *shape = input->shape;
	int64_t element = j->layer->element;
	j->in_height = shape[2];
	j->in_width = shape[3];
	j->sources[0] = (source){input->data, .bytes = element, .pixel = element, .row = shape[3] * element, .upsample = 1, .planes = shape[1]};
	return shape[1] == j->layer->inputs ? NULL : "the input has another number of channels than the layer takes";
}

static const char *describe_sources(job *j, const kernels_tensor *inputs) {
	const kernels_spec *spec = j->layer->spec;
	j->in_height = inputs[0].shape[1] * spec->sources[0].upsample;
	j->in_width = inputs[0].shape[2] * spec->sources[0].upsample;
	for (int64_t i = 0; i < spec->source_count; i++) {
		kernels_source range = spec->sources[i];
		const int64_t *shape = inputs[i].shape;
		if (shape[0] != j->batch || shape[1] * range.upsample != j->in_height || shape[2] * range.upsample != j->in_width) {
			return "the feature maps that it concatenates differ in size";
		}
		if (range.first + range.count > shape[3]) {
			return "an input has fewer channels than the layer takes";
		}
		j->sources[i] = locate(&inputs[i], range, j->layer->element);
	}
	return NULL;
}

// describe_resize works out the size of the output as ONNX Runtime does, in floats.
static const char *describe_resize(job *j, const kernels_tensor *sizes) {
	enum { MAX_SIDE = 1 << 20 };
	const kernels_spec *spec = j->layer->spec;
	if (spec->alpha > 0) {
		j->height = MIN((float)spec->alpha * j->in_height, MAX_SIDE + 1);
		j->width = MIN((float)spec->beta * j->in_width, MAX_SIDE + 1);
	} else {
		const int64_t *wanted = sizes->data; // as [N, C, H, W]
		bool keeps_channels = wanted[0] == j->batch && wanted[1] == spec->outputs;
		j->height = keeps_channels ? wanted[2] : 0;
		j->width = wanted[3];
	}
	bool fits = MIN(MIN(j->height, j->width), MIN(j->in_height, j->in_width)) > 0 && MAX(j->height, j->width) <= MAX_SIDE;
	return fits ? NULL : "a feature map cannot be resized to that size";
}

static const char *describe_windows(job *j, const kernels_tensor *residual) {
	const kernels_spec *spec = j->layer->spec;
	j->height = fit(&j->y, spec->padding, j->in_height);
	j->width = fit(&j->x, spec->padding, j->in_width);
	if (j->height < 1 || j->width < 1) {
		return "the input is smaller than the kernel";
	}
	if (!spec->residual) {
		return NULL;
	}
	const int64_t *shape = residual->shape;
	if (shape[0] != j->batch || shape[1] != j->height || shape[2] != j->width || spec->residual_first + spec->outputs > shape[3]) {
		return "the feature maps that it adds differ in size";
	}
	j->residual = locate(residual, (kernels_source){spec->residual_first, spec->outputs, 1}, j->layer->element);
	return NULL;
}

static const char *describe_maps(job *j, const kernels_tensor *inputs, kernels_tensor *output) {
	const kernels_spec *spec = j->layer->spec;
	for (int64_t i = 0; i < spec->source_count + (spec->residual != KERNELS_NO_RESIDUAL); i++) {
		if (inputs[i].rank != 4) {
			return "an input is not a feature map";
		}
	}
	j->batch = inputs[0].shape[0];
	bool planar = spec->method == KERNELS_CHANNELS_LAST || spec->method == KERNELS_PLANAR_CONV;
	const char *failure = planar ? describe_planes(j, inputs) : describe_sources(j, inputs);
	if (!failure) {
		failure = (spec->method == KERNELS_BILINEAR ? describe_resize : describe_windows)(j, &inputs[spec->source_count]);
	}
	kernels_tensor last = {NULL, 4, {j->batch, j->height, j->width, spec->outputs}};
	kernels_tensor first = {NULL, 4, {j->batch, spec->outputs, j->height, j->width}};
	*output = spec->method == KERNELS_CHANNELS_FIRST ? first : last;
	return failure;
}

// as_one_row takes a tensor of any rank as a map that is one pixel high, whose channels are its last axis.
static kernels_tensor as_one_row(const kernels_tensor *tensor) {
	int64_t channels = tensor->rank > 0 ? tensor->shape[tensor->rank - 1] : 0;
	return (kernels_tensor){tensor->data, 4, {1, 1, channels > 0 ? count_values(tensor) / channels : 0, channels}};
}

static const char *describe_tokens(job *j, const kernels_tensor *inputs, kernels_tensor *output) {
	const kernels_spec *spec = j->layer->spec;
	kernels_tensor rows[2] = {as_one_row(inputs), as_one_row(&inputs[spec->residual != KERNELS_NO_RESIDUAL])};
	if (rows[0].shape[3] != j->layer->inputs) {
		return "the input has another number of channels than the layer takes";
	}
	const char *failure = rows[0].shape[2] > 0 ? describe_maps(j, rows, output) : NULL;
	*output = inputs[0];
	output->shape[output->rank - 1] = spec->outputs;
	return failure;
}

// lies_within says whether an operand with so many rows and columns lies within so many floats.
static bool lies_within(const kernels_attention *a, kernels_operand operand, int64_t rows, int64_t columns, int64_t floats) {
	double last = (double)operand.first + (double)operand.row * (rows - 1) + (columns - 1);
	int64_t least = MIN(operand.first, operand.row);
	for (int axis = 0; axis < KERNELS_BATCH_AXES; axis++) {
		last += (double)operand.batch[axis] * (a->batch[axis] - 1);
		least = MIN(least, operand.batch[axis]);
	}
	return least >= 0 && last < floats;
}

// describe_attention gives a flat output, in which the operands say where each value goes.
static const char *describe_attention(job *j, const kernels_tensor *inputs, kernels_tensor *output) {
	const double most_values = 1e12;
	int64_t count = j->layer->spec->source_count;
	kernels_attention *a = memcpy(&j->attention, inputs[count].data, sizeof *a);
	int64_t least = MIN(MIN(a->queries, a->keys), MIN(a->depth, a->value_depth));
	double values = (double)a->queries * a->value_depth;
	for (int axis = 0; axis < KERNELS_BATCH_AXES; axis++) {
		least = MIN(least, a->batch[axis]);
		values *= a->batch[axis];
	}
	bool fits = least > 0 && values < most_values && a->keys < INT32_MAX && lies_within(a, a->output, a->queries, a->value_depth, values);
	int64_t rows[] = {a->queries, a->keys, a->keys, a->queries, a->queries};
	int64_t columns[] = {a->depth, a->depth, a->value_depth, a->keys, a->keys};
	for (int64_t i = 0; i < count && fits; i++) {
		const char *data = inputs[i].data;
		j->sources[i] = (source){data, data + count_values(&inputs[i]) * sizeof(float)};
		fits = lies_within(a, a->inputs[i], rows[i], columns[i], count_values(&inputs[i]));
	}
	if (!fits) {
		return "the queries, keys and values are empty, or do not fit their tensors";
	}
	j->batch = j->height = 1;
	*output = (kernels_tensor){NULL, 1, {values}};
	return NULL;
}

const char *kernels_describe(job *j, const layer *layer, const kernels_tensor *inputs, kernels_tensor *output) {
	const kernels_spec *spec = layer->spec;
	*j = (job){.layer = layer, .y = spec->y, .x = spec->x};
	switch (spec->method) {
	case KERNELS_LINEAR:
	case KERNELS_LAYER_NORM:
	case KERNELS_RMS_NORM:
		return describe_tokens(j, inputs, output);
	case KERNELS_ATTENTION:
		return describe_attention(j, inputs, output);
	}
	return describe_maps(j, inputs, output);
}

const char *kernels_shape(const kernels_spec *spec, const kernels_tensor *inputs, kernels_tensor *output) {
	layer layer;
	job j;
	kernels_set_up(&layer, spec, NULL);
	return kernels_describe(&j, &layer, inputs, output);
}
