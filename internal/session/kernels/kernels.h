// The kernels as their callers see them. Nothing here knows ONNX Runtime: a host describes a
// layer, has its constants packed, lends memory and threads, and runs the layer on tensors.
// A layer keeps nothing from one run to the next, so any number of threads may run it at once.

#ifndef ORTRUN_KERNELS_H
#define ORTRUN_KERNELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The enums and the structs up to kernels_attention mirror those of package onnx/ops, which explains them.

enum { KERNELS_MAX_SOURCES = 32, KERNELS_MAX_RANK = 8, KERNELS_MAX_MASKS = 2, KERNELS_BATCH_AXES = 3 };

typedef enum { KERNELS_AVX2, KERNELS_AVX2_VNNI, KERNELS_AVX512, KERNELS_AVX512_VNNI } kernels_instructions;

typedef enum {
	KERNELS_CONV,
	KERNELS_PLANAR_CONV,
	KERNELS_WINOGRAD_CONV,
	KERNELS_DEPTHWISE_CONV,
	KERNELS_LINEAR,
	KERNELS_LAYER_NORM,
	KERNELS_RMS_NORM,
	KERNELS_ATTENTION,
	KERNELS_MAX_POOL,
	KERNELS_AVERAGE_POOL,
	KERNELS_BILINEAR,
	KERNELS_COPY,
	KERNELS_SHUFFLE,
	KERNELS_UNSHUFFLE,
	KERNELS_CHANNELS_FIRST,
	KERNELS_CHANNELS_LAST,
} kernels_method;

typedef enum { KERNELS_FLOAT32, KERNELS_INT16, KERNELS_INT8, KERNELS_BYTES } kernels_arithmetic;

typedef enum {
	KERNELS_NO_ACTIVATION,
	KERNELS_SILU,
	KERNELS_CLIP,
	KERNELS_LEAKY_RELU,
	KERNELS_HARD_SWISH,
	KERNELS_GELU,
	KERNELS_TANH_GELU,
} kernels_activation;

typedef enum { KERNELS_NO_RESIDUAL, KERNELS_ADD_BEFORE, KERNELS_ADD_AFTER, KERNELS_MULTIPLY_AFTER } kernels_residual;
typedef enum { KERNELS_PADS, KERNELS_PADS_CEIL, KERNELS_SAME_UPPER, KERNELS_SAME_LOWER, KERNELS_GLOBAL } kernels_padding;
typedef enum { KERNELS_HALF_PIXEL, KERNELS_PYTORCH_HALF_PIXEL, KERNELS_ALIGN_CORNERS, KERNELS_ASYMMETRIC } kernels_coordinates;

typedef struct {
	int64_t kernel, stride, dilation, before, after;
} kernels_axis;

typedef struct {
	int64_t first, count, upsample;
} kernels_source;

typedef struct {
	int64_t instructions, method, arithmetic;
	int64_t outputs;
	kernels_axis y, x;
	int64_t padding, count_padding;
	int64_t activation;
	double alpha, beta;
	int64_t residual, residual_first;
	int64_t input_zero, output_zero;
	int64_t coordinates;
	int64_t causal, empty_rows;
	int64_t packed_at;
	int64_t source_count;
	kernels_source sources[KERNELS_MAX_SOURCES];
} kernels_spec;

// Where one operand of an attention lies in its tensor, in floats. Its columns lie side by side.
typedef struct {
	int64_t first, row, batch[KERNELS_BATCH_AXES];
} kernels_operand;

// The last input of an attention. Heads count as a batch axis.
typedef struct {
	int64_t queries, keys, depth, value_depth, batch[KERNELS_BATCH_AXES];
	kernels_operand output, inputs[3 + KERNELS_MAX_MASKS]; // the queries, keys, values and masks
} kernels_attention;

// The constants of a layer, before they are packed.
typedef struct {
	// [outputs][inputs][rows][columns], as ONNX has a Conv's: floats, or int8 for KERNELS_BYTES.
	// With one row and one column, transposed says that they are [inputs][outputs].
	const void *weights;
	bool transposed;
	const void *bias;    // [outputs]: floats, or int32 for KERNELS_BYTES
	const float *scales; // [outputs], by which each filter is multiplied
	const void *table;   // [256] bytes for KERNELS_BYTES, or else [outputs] slopes for KERNELS_LEAKY_RELU
} kernels_constants;

// A contiguous tensor. A map is [N, H, W, C], except on the [N, C, H, W] side of a change of
// layout or of a planar convolution.
typedef struct {
	void *data;
	int64_t rank, shape[KERNELS_MAX_RANK];
} kernels_tensor;

// What a host lends to one run.
typedef struct kernels_host {
	void *(*allocate)(size_t size); // aligned to 64 bytes, or NULL
	void (*release)(void *memory);
	// parallel calls task(argument, i) for each i below count, on any threads, and waits.
	void (*parallel)(const struct kernels_host *, void (*task)(void *, size_t), void *argument, size_t count);
	int64_t threads; // that parallel has; the results do not depend on it
	void *context;
} kernels_host;

// Each function that returns a string returns NULL, or a static description of a failure.

// kernels_check must accept a spec before any other function gets it. The caller must have
// checked that the processor has the instructions.
const char *kernels_check(const kernels_spec *);

// kernels_weight_count is the number of a layer's weights, which may be 0.
int64_t kernels_weight_count(const kernels_spec *);
// kernels_packed_size is a multiple of 64 bytes, and is 0 for a layer without weights.
int64_t kernels_packed_size(const kernels_spec *);
// kernels_pack puts the constants into the order and the type in which the layer reads them.
const char *kernels_pack(const kernels_spec *, const kernels_constants *, void *packed);

// A layer's inputs are one for each source, then the residual if it has one, and then, if
// kernels_number_count is not 0, a list of so many int64.
int64_t kernels_number_count(const kernels_spec *);

// kernels_shape checks the inputs, and fills in the shape of the output.
const char *kernels_shape(const kernels_spec *, const kernels_tensor *inputs, kernels_tensor *output);
// kernels_run fills the output.
const char *kernels_run(const kernels_spec *, const void *packed, const kernels_tensor *inputs, void *output, const kernels_host *);

#endif
