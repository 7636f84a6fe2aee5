// Running a layer, and sharing its work among threads.

#include "layer.h"

#ifdef KERNELS_X86
#include <pmmintrin.h>
#endif

// The words are those of ONNX Runtime, so that one explanation serves for both.
static const char out_of_memory[] = "Failed to allocate memory";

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

const char *kernels_pack(const kernels_spec *spec, const kernels_constants *constants, void *packed) {
	layer layer;
	kernels_set_up(&layer, spec, packed);
	memset(packed, 0, (char *)layer.weights - (char *)packed);
	memset(layer.padding, spec->input_zero, layer.inputs * layer.element);
	if (layer.bytes) {
		memcpy(layer.table, constants->table, TABLE_SIZE);
	} else if (spec->activation == KERNELS_LEAKY_RELU) {
		memcpy(layer.slopes, constants->table, spec->outputs * sizeof(float));
	}
	unsigned mode = flush_denormals();
	bool done = layer.set->pack(&layer, constants);
	restore_mode(mode);
	return done ? NULL : out_of_memory;
}

// A thread takes several blocks at a time, since neighbours share input rows.
enum { TURNS = 16 }; // for each thread

// take_blocks is one thread's part in a job.
static void take_blocks(void *argument, size_t task) {
	job *j = argument;
	if (atomic_load(&j->next_block) >= j->blocks) {
		return;
	}
	char *scratch = j->scratch ? j->host->allocate(j->scratch + CACHE_LINE) : NULL;
	if (j->scratch && !scratch) {
		return;
	}
	unsigned mode = flush_denormals();
	int64_t turn = divide_up(j->blocks, TURNS * j->host->threads);
	for (int64_t first; (first = atomic_fetch_add(&j->next_block, turn)) < j->blocks;) {
		int64_t count = MIN(turn, j->blocks - first);
		for (int64_t block = first; block < first + count; block++) {
			j->work(j, block, scratch);
		}
		atomic_fetch_add(&j->done_blocks, count);
	}
	restore_mode(mode);
	if (scratch) {
		j->host->release(scratch);
	}
}

bool kernels_share(job *j, block_work *work, int64_t blocks, int64_t scratch) {
	j->work = work;
	j->blocks = blocks;
	j->scratch = scratch;
	atomic_store(&j->next_block, 0);
	atomic_store(&j->done_blocks, 0);
	int64_t tasks = MIN(blocks, j->host->threads);
	if (tasks > 1) {
		j->host->parallel(j->host, take_blocks, j, tasks);
	} else {
		take_blocks(j, 0);
	}
	return atomic_load(&j->done_blocks) == blocks;
}

// compute fills some rows of the output, and says whether it had the memory.
static bool compute(job *j, int64_t first_row, int64_t rows) {
	j->first_row = first_row;
	j->rows = rows;
	j->layer->set->plan(j);
	return kernels_share(j, j->work, j->blocks, j->scratch);
}

// may_repeat says whether it is worth looking for rows that need not be computed.
static bool may_repeat(const job *j) {
	return j->layer->words > 0 && j->height >= LEAST_SEARCHED_ROWS && MAX(j->height, j->in_height) <= MOST_SEARCHED_ROWS;
}

static bool compute_image(job *j, int64_t image) {
	repeats r;
	r.image = image;
	j->repeats = &r;
	if (!may_repeat(j) || !kernels_find_repeats(j)) {
		return compute(j, image * j->height, j->height);
	}
	for (int64_t first = 0, end; first < j->height; first = end + 1) {
		for (end = first; end < j->height && !r.outputs[end];) {
			end++;
		}
		if (end > first && !compute(j, image * j->height + first, end - first)) {
			return false;
		}
	}
	kernels_copy_repeats(j);
	return true;
}

static bool compute_batch(job *j) {
	const kernels_spec *spec = j->layer->spec;
	bool in_bands = j->layer->rounds && !is_pointwise(spec);
	if (spec->method != KERNELS_WINOGRAD_CONV && !in_bands && !may_repeat(j)) {
		return compute(j, 0, j->batch * j->height);
	}
	for (int64_t image = 0; image < j->batch; image++) {
		if (!compute_image(j, image)) {
			return false;
		}
	}
	return true;
}

const char *kernels_run(const kernels_spec *spec, const void *packed, const kernels_tensor *inputs, void *output, const kernels_host *host) {
	layer layer;
	job j;
	kernels_set_up(&layer, spec, packed);
	const char *failure = kernels_describe(&j, &layer, inputs, &(kernels_tensor){0});
	if (failure || j.batch == 0) {
		return failure;
	}
	j.output = output;
	j.host = host;
	return compute_batch(&j) ? NULL : out_of_memory;
}
