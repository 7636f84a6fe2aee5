// The life of a layer: checking it, working out its shapes, and sharing its work
// among threads. This file is portable, and all arithmetic is elsewhere.

#include "layer.h"

#include <stdlib.h>

#ifdef KERNELS_X86
#include <pmmintrin.h>
#endif

// The words are those of ONNX Runtime, so that one explanation serves for both.
static const char out_of_memory[] = "Failed to allocate memory";

static const instruction_set *find_set(kernels_instructions instructions) {
#ifdef KERNELS_X86
	return instructions >= KERNELS_AVX512 ? &kernels_avx512 : &kernels_avx2;
#else
	return NULL;
#endif
}

static bool is_valid(kernels_axis axis) {
	return axis.kernel > 0 && axis.stride > 0 && axis.dilation > 0 && axis.before >= 0 && axis.after >= 0;
}

static bool suits_winograd(kernels_axis axis) { return axis.kernel == 3 && axis.stride <= 2 && axis.dilation == 1; }

static bool has_whole_pairs(const kernels_spec *spec) {
	for (int64_t i = 0; i < spec->source_count; i++) {
		if (spec->sources[i].count % 2 != 0 || spec->sources[i].upsample != 1) {
			return false;
		}
	}
	return true;
}

static bool is_supported(const kernels_spec *spec, int64_t inputs) {
	bool one_plain_source = spec->source_count == 1 && spec->sources[0].upsample == 1;
	if (!is_valid(spec->y) || !is_valid(spec->x) || spec->outputs < 1 || (spec->quantised && spec->residual)) {
		return false;
	}
	switch (spec->method) {
	case KERNELS_DIRECT:
		return true;
	case KERNELS_INT16:
		return !spec->quantised;
	case KERNELS_WINOGRAD:
		return suits_winograd(spec->y) && suits_winograd(spec->x) && spec->y.stride == spec->x.stride && (!spec->quantised || spec->x.stride == 1);
	case KERNELS_PLANAR:
		return one_plain_source && spec->sources[0].first == 0 && spec->x.stride == PLANAR_STRIDE;
	case KERNELS_COPY:
		return inputs == spec->outputs;
	case KERNELS_SHUFFLE:
		return !spec->quantised && spec->source_count == 2 && inputs == spec->outputs && inputs == 2 * spec->sources[0].count &&
		       spec->sources[0].upsample == 1 && spec->sources[1].upsample == 1;
	case KERNELS_UNSHUFFLE:
		return !spec->quantised && inputs == spec->outputs && has_whole_pairs(spec);
	case KERNELS_AVERAGE_POOL:
	case KERNELS_BILINEAR:
		return !spec->quantised && one_plain_source && inputs == spec->outputs;
	default:
		return one_plain_source && inputs == spec->outputs;
	}
}

static int64_t filter_words(const kernels_layer *layer) {
	const kernels_spec *spec = &layer->spec;
	int64_t taps = spec->y.kernel * spec->x.kernel;
	switch (spec->method) {
	case KERNELS_DIRECT:
		return divide_up(taps * layer->inputs * layer->element, 4);
	case KERNELS_INT16:
		return divide_up(taps * layer->inputs, 2);
	case KERNELS_WINOGRAD:
		return WINOGRAD_POINTS * (spec->quantised ? divide_up(layer->inputs, 2) : layer->inputs);
	case KERNELS_PLANAR:
		return taps * layer->inputs;
	case KERNELS_DEPTHWISE:
		return taps;
	default:
		return 0;
	}
}

// set_up fills in all of a layer that follows from its spec.
static void set_up(kernels_layer *layer, const kernels_spec *spec, const kernels_host *host, int64_t inputs) {
	layer->spec = *spec;
	layer->host = host;
	layer->set = find_set(spec->instructions);
	layer->vnni = spec->instructions == KERNELS_AVX2_VNNI || spec->instructions == KERNELS_AVX512_VNNI;
	layer->element = spec->quantised ? 1 : sizeof(float);
	layer->inputs = inputs;
	layer->padded = round_up(spec->outputs, layer->set->lanes);
	layer->words = filter_words(layer);
}

const char *kernels_create(const kernels_spec *spec, const kernels_host *host, kernels_layer **made) {
	if (spec->source_count < 1 || spec->source_count > KERNELS_MAX_SOURCES) {
		return "the layer has no sources, or too many";
	}
	int64_t inputs = 0;
	for (int64_t i = 0; i < spec->source_count; i++) {
		kernels_source s = spec->sources[i];
		if (s.first < 0 || s.count < 1 || s.upsample < 1) {
			return "a source of the layer is not a range of channels";
		}
		inputs += s.count;
	}
	if (!find_set(spec->instructions) || !is_supported(spec, inputs)) {
		return "there is no kernel for the layer";
	}
	kernels_layer *layer = calloc(1, sizeof *layer);
	if (!layer) {
		return out_of_memory;
	}
	set_up(layer, spec, host, inputs);
	pthread_mutex_init(&layer->packing, NULL);
	*made = layer;
	return NULL;
}

void kernels_destroy(kernels_layer *layer) {
	pthread_mutex_destroy(&layer->packing);
	if (layer->weights) {
		layer->host->release(layer->weights);
	}
	free(layer);
}

const kernels_spec *kernels_spec_of(const kernels_layer *layer) { return &layer->spec; }

int64_t kernels_weight_count(const kernels_layer *layer) {
	const kernels_spec *spec = &layer->spec;
	int64_t inputs = spec->method == KERNELS_DEPTHWISE ? 1 : layer->inputs;
	return layer->words == 0 ? 0 : spec->outputs * inputs * spec->y.kernel * spec->x.kernel;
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
	if (padding == KERNELS_PADS_CEIL && travel > -axis->stride) {
		int64_t steps = divide_up(travel, axis->stride);
		return steps * axis->stride < size + axis->before ? steps + 1 : steps; // none starts in the padding
	}
	return travel < 0 || size < 1 ? 0 : travel / axis->stride + 1;
}

static source locate(const kernels_tensor *tensor, kernels_source range, int64_t element) {
	const int64_t *shape = tensor->shape;
	const char *data = tensor->data;
	return (source){
		.data = data + range.first * element,
		.end = data + shape[0] * shape[1] * shape[2] * shape[3] * element,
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
	j->sources[0] = (source){.data = input->data, .bytes = element, .pixel = element, .row = shape[3] * element, .upsample = 1, .planes = shape[1]};
	return shape[1] == j->layer->inputs ? NULL : "the input has another number of channels than the layer takes";
}

static const char *describe_sources(job *j, const kernels_tensor *inputs) {
	const kernels_spec *spec = &j->layer->spec;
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

// describe_resize works out the size of the output as ONNX Runtime does.
static const char *describe_resize(job *j, const kernels_tensor *wanted) {
	enum { MAX_SIDE = 1 << 20 };
	const kernels_spec *spec = &j->layer->spec;
	if (spec->alpha > 0) {
		j->height = MIN(spec->alpha * j->in_height, MAX_SIDE + 1);
		j->width = MIN(spec->beta * j->in_width, MAX_SIDE + 1);
	} else if (wanted->shape[0] == j->batch && wanted->shape[3] == spec->outputs) {
		j->height = wanted->shape[1];
		j->width = wanted->shape[2];
	}
	bool fits = MIN(MIN(j->height, j->width), MIN(j->in_height, j->in_width)) > 0 && MAX(j->height, j->width) <= MAX_SIDE;
	return fits ? NULL : "a feature map cannot be resized to that size";
}

// describe fills in all of a job that follows from the inputs.
static const char *describe(job *j, const kernels_layer *layer, const kernels_tensor *inputs) {
	const kernels_spec *spec = &layer->spec;
	*j = (job){.layer = layer, .batch = inputs[0].shape[0], .y = spec->y, .x = spec->x};
	bool planar = spec->method == KERNELS_CHANNELS_LAST || spec->method == KERNELS_PLANAR;
	const char *failure = planar ? describe_planes(j, inputs) : describe_sources(j, inputs);
	if (failure) {
		return failure;
	}
	if (spec->method == KERNELS_BILINEAR) {
		return describe_resize(j, &inputs[1]);
	}
	j->height = fit(&j->y, spec->padding, j->in_height);
	j->width = fit(&j->x, spec->padding, j->in_width);
	if (j->height < 1 || j->width < 1) {
		return "the input is smaller than the kernel";
	}
	if (spec->residual) {
		const kernels_tensor *residual = &inputs[spec->source_count];
		const int64_t *shape = residual->shape;
		if (shape[0] != j->batch || shape[1] != j->height || shape[2] != j->width || spec->residual_first < 0 ||
		    spec->residual_first + spec->outputs > shape[3]) {
			return "the feature maps that it adds differ in size";
		}
		j->residual = locate(residual, (kernels_source){spec->residual_first, spec->outputs, 1}, layer->element);
	}
	return NULL;
}

const char *kernels_shape(const kernels_layer *layer, const kernels_tensor *inputs, int64_t shape[4]) {
	job j;
	const char *failure = describe(&j, layer, inputs);
	int64_t last[] = {j.batch, j.height, j.width, layer->spec.outputs};
	int64_t first[] = {j.batch, layer->spec.outputs, j.height, j.width};
	memcpy(shape, layer->spec.method == KERNELS_CHANNELS_FIRST ? first : last, sizeof last);
	return failure;
}

// Some trained models are full of weights below 1e-38, and arithmetic on such denormal
// numbers is a hundred times slower. So a thread counts them as zero while it works for
// us, and gets its own mode back afterwards.
#ifdef KERNELS_X86
static unsigned flush_denormals(void) {
	unsigned mode = _mm_getcsr();
	_mm_setcsr(mode | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
	return mode;
}

static void restore_mode(unsigned mode) { _mm_setcsr(mode); }
#else
static unsigned flush_denormals(void) { return 0; }
static void restore_mode(unsigned mode) {}
#endif

typedef struct {
	kernels_layer *layer;
	const kernels_constants *constants;
} packing;

static void pack_vector(void *argument, size_t vector) {
	packing *p = argument;
	unsigned mode = flush_denormals();
	p->layer->set->pack(p->layer, p->constants, vector);
	restore_mode(mode);
}

// pack gives a layer its packed constants, and says whether there was the memory.
static bool pack(kernels_layer *layer, const kernels_constants *constants, void *(*allocate)(size_t), void *context) {
	enum { TABLE = 256 };
	int64_t pixel = layer->inputs * layer->element;
	layer->weights = allocate((layer->words + 2) * layer->padded * sizeof(float) + TABLE + pixel);
	if (!layer->weights) {
		return false;
	}
	layer->bias = layer->weights + layer->words * layer->padded;
	layer->scales = layer->bias + layer->padded;
	layer->table = (uint8_t *)(layer->scales + layer->padded);
	layer->padding = memset(layer->table + TABLE, layer->spec.input_zero, pixel);
	if (layer->spec.quantised) {
		memcpy(layer->table, constants->table, TABLE);
	}
	layer->host->parallel(context, pack_vector, &(packing){layer, constants}, layer->padded / layer->set->lanes);
	return true;
}

static bool pack_for_good(kernels_layer *layer, const kernels_constants *constants, void *context) {
	if (atomic_load(&layer->packed)) {
		return true;
	}
	pthread_mutex_lock(&layer->packing);
	if (!atomic_load(&layer->packed) && pack(layer, constants, layer->host->allocate_lasting, context)) {
		layer->host->packed(constants->weights, kernels_weight_count(layer) * layer->element);
		atomic_store(&layer->packed, true);
	}
	pthread_mutex_unlock(&layer->packing);
	return atomic_load(&layer->packed);
}

enum {
	MAX_TASKS = 64,  // and so the most threads that work on one layer
	MAX_TURNS = 128, // blocks are taken several at a time, since neighbours share input rows
};

// take_blocks is one thread's part in a job. The host does not say how many threads
// it has, so there are more tasks than threads, and late ones find nothing left.
static void take_blocks(void *argument, size_t task) {
	job *j = argument;
	const kernels_host *host = j->layer->host;
	if (atomic_load(&j->next_block) >= j->blocks) {
		return;
	}
	char *scratch = j->scratch ? host->allocate(j->scratch + CACHE_LINE) : NULL;
	if (j->scratch && !scratch) {
		return;
	}
	unsigned mode = flush_denormals();
	int64_t turn = divide_up(j->blocks, MAX_TURNS);
	for (int64_t first; (first = atomic_fetch_add(&j->next_block, turn)) < j->blocks;) {
		int64_t count = MIN(turn, j->blocks - first);
		for (int64_t block = first; block < first + count; block++) {
			j->work(j, block, scratch);
		}
		atomic_fetch_add(&j->done_blocks, count);
	}
	restore_mode(mode);
	if (scratch) {
		host->release(scratch);
	}
}

bool kernels_share(job *j, block_work *work, int64_t blocks, int64_t scratch, void *context) {
	j->work = work;
	j->blocks = blocks;
	j->scratch = scratch;
	atomic_store(&j->next_block, 0);
	atomic_store(&j->done_blocks, 0);
	j->layer->host->parallel(context, take_blocks, j, MIN(blocks, MAX_TASKS));
	return atomic_load(&j->done_blocks) == blocks;
}

// compute fills some rows of the output, and says whether it had the memory.
static bool compute(job *j, int64_t first_row, int64_t rows, void *context) {
	j->first_row = first_row;
	j->rows = rows;
	j->layer->set->plan(j);
	return kernels_share(j, j->work, j->blocks, j->scratch, context);
}

// may_repeat says whether it is worth looking for rows that need not be computed.
static bool may_repeat(const job *j) {
	return j->layer->words > 0 && j->height >= LEAST_SEARCHED_ROWS && MAX(j->height, j->in_height) <= MOST_SEARCHED_ROWS;
}

static bool compute_image(job *j, int64_t image, void *context) {
	repeats r;
	r.image = image;
	j->repeats = &r;
	if (!may_repeat(j) || !kernels_find_repeats(j, context)) {
		return compute(j, image * j->height, j->height, context);
	}
	for (int64_t first = 0, end; first < j->height; first = end + 1) {
		for (end = first; end < j->height && !r.outputs[end];) {
			end++;
		}
		if (end > first && !compute(j, image * j->height + first, end - first, context)) {
			return false;
		}
	}
	kernels_copy_repeats(j, context);
	return true;
}

static bool compute_batch(job *j, void *context) {
	if (j->layer->spec.method != KERNELS_WINOGRAD && !may_repeat(j)) {
		return compute(j, 0, j->batch * j->height, context);
	}
	for (int64_t image = 0; image < j->batch; image++) {
		if (!compute_image(j, image, context)) {
			return false;
		}
	}
	return true;
}

// compute_once packs the constants for this run alone. Many processes run a model just
// once, and then each layer can use the same memory, which is in the cache already.
static bool compute_once(job *j, const kernels_constants *constants, void *context) {
	kernels_layer copy;
	set_up(&copy, &j->layer->spec, j->layer->host, j->layer->inputs);
	if (!pack(&copy, constants, copy.host->allocate, context)) {
		return false;
	}
	j->layer = &copy;
	bool done = compute_batch(j, context);
	copy.host->release(copy.weights);
	return done;
}

const char *kernels_run(kernels_layer *layer, const kernels_constants *constants, const kernels_tensor *inputs, void *output, void *context) {
	job j;
	const char *failure = describe(&j, layer, inputs);
	if (failure || j.batch == 0) {
		return failure;
	}
	j.output = output;
	bool done;
	if (layer->words == 0) {
		done = compute_batch(&j, context);
	} else if (!atomic_exchange(&layer->has_run, true)) {
		done = compute_once(&j, constants, context);
	} else {
		done = pack_for_good(layer, constants, context) && compute_batch(&j, context);
	}
	return done ? NULL : out_of_memory;
}
