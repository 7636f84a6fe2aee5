// The kernels as their callers see them. Nothing here knows ONNX Runtime: a host
// describes a layer, lends memory and threads, and runs the layer on tensors.

#ifndef ORTRUN_KERNELS_H
#define ORTRUN_KERNELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { KERNELS_MAX_SOURCES = 32 };

typedef enum { KERNELS_AVX2, KERNELS_AVX2_VNNI, KERNELS_AVX512, KERNELS_AVX512_VNNI } kernels_instructions;

typedef enum {
	KERNELS_DIRECT,    // a convolution as one matrix product
	KERNELS_INT16,     // the same, with its floats rounded to 16-bit integers
	KERNELS_WINOGRAD,  // a 3x3 convolution at stride 1, or in floats at stride 2
	KERNELS_DEPTHWISE, // a convolution with one filter for each channel
	KERNELS_MAX_POOL,
	KERNELS_AVERAGE_POOL,
	KERNELS_COPY,           // joins and upsamples the sources
	KERNELS_CHANNELS_FIRST, // from [N, H, W, C] to [N, C, H, W]
	KERNELS_CHANNELS_LAST,  // from [N, C, H, W] to [N, H, W, C]
	KERNELS_PLANAR,         // a direct convolution of [N, C, H, W], at stride 2 along the rows
	KERNELS_SHUFFLE,        // takes a channel from each of two sources in turn, as ShuffleNet does
	KERNELS_BILINEAR,       // resizes, by the factors alpha and beta, or to a size if they are 0
	KERNELS_UNSHUFFLE,      // gives the even channels, and then the odd ones
} kernels_method;

typedef enum {
	KERNELS_LINEAR,
	KERNELS_SILU,
	KERNELS_CLIP,       // to the range from alpha to beta; ReLU is 0 to infinity
	KERNELS_LEAKY_RELU, // alpha is the slope below 0
	KERNELS_HARD_SWISH, // x * clip(alpha * x + beta, 0, 1)
} kernels_activation;

typedef enum { KERNELS_NO_RESIDUAL, KERNELS_BEFORE_ACTIVATION, KERNELS_AFTER_ACTIVATION } kernels_residual;

typedef enum {
	KERNELS_PADS,       // as the axis gives them
	KERNELS_PADS_CEIL,  // the same, and a last window may hang over the end
	KERNELS_SAME_UPPER, // enough for ceil(size / stride) outputs, with an odd one at the end
	KERNELS_SAME_LOWER, // the same, with an odd one at the start
	KERNELS_GLOBAL,     // one window covers the whole map
} kernels_padding;

// Where a resized pixel lies in the input, under the names of ONNX's Resize.
typedef enum { KERNELS_HALF_PIXEL, KERNELS_PYTORCH_HALF_PIXEL, KERNELS_ALIGN_CORNERS, KERNELS_ASYMMETRIC } kernels_coordinates;

// How a window moves along the rows or the columns, in pixels.
typedef struct {
	int64_t kernel, stride, dilation, before, after;
} kernels_axis;

// A source is a range of one tensor's channels, with each pixel repeated upsample
// times in both directions. A layer reads its sources as if they were concatenated.
typedef struct {
	int64_t first, count, upsample;
} kernels_source;

typedef struct {
	kernels_instructions instructions;
	kernels_method method;
	bool quantised; // tensors are uint8 and weights are int8; otherwise both are float

	int64_t source_count;
	kernels_source sources[KERNELS_MAX_SOURCES];
	int64_t outputs; // channels

	kernels_axis y, x;
	kernels_padding padding;
	bool count_padding; // an average is taken over the padding too

	kernels_activation activation;
	float alpha, beta;
	kernels_residual residual;
	int64_t residual_first; // channel

	// A quantised convolution gives table[round((sum + bias) * scale) + output_zero],
	// where sum is over (input - input_zero) * weight.
	int64_t input_zero, output_zero;

	kernels_coordinates coordinates; // of a resize
} kernels_spec;

// The constants of a convolution. They must be the same in every run.
typedef struct {
	const void *weights;  // [outputs, inputs, rows, columns], as ONNX has them
	const void *bias;     // [outputs]: float, or int32 if quantised
	const float *scales;  // [outputs], if quantised
	const uint8_t *table; // [256], if quantised
} kernels_constants;

// A contiguous tensor. Its shape is [N, H, W, C], except on the [N, C, H, W] side
// of a change of layout or of a planar convolution.
typedef struct {
	void *data;
	int64_t shape[4];
} kernels_tensor;

typedef struct {
	void *(*allocate)(size_t size);         // aligned to 64 bytes, or NULL
	void *(*allocate_lasting)(size_t size); // the same, for memory that outlives the run
	void (*release)(void *memory);
	// parallel calls task(argument, i) for each i below count, on any threads, and waits.
	void (*parallel)(void *context, void (*task)(void *, size_t), void *argument, size_t count);
	// packed says that a layer has its own copy of these weights, and will not read them again.
	void (*packed)(const void *weights, size_t size);
} kernels_host;

typedef struct kernels_layer kernels_layer;

// Each function that returns a string returns NULL, or a static description of a failure.

// kernels_create makes a layer. The host must outlive it, and the caller must have
// checked that the processor has the instructions.
const char *kernels_create(const kernels_spec *, const kernels_host *, kernels_layer **);
void kernels_destroy(kernels_layer *);

const kernels_spec *kernels_spec_of(const kernels_layer *);
// kernels_weight_count is the number of a convolution's weights, and 0 for other layers.
int64_t kernels_weight_count(const kernels_layer *);

// kernels_shape checks the inputs, and gives the shape of the output. There is an
// input for each source, and then one for the residual, if the layer has one. A resize
// to a size takes a second input with the shape that is wanted, and with no data.
const char *kernels_shape(const kernels_layer *, const kernels_tensor *inputs, int64_t shape[4]);

// kernels_run fills the output. Several threads may run one layer at once. The
// context goes to the host's parallel.
const char *kernels_run(kernels_layer *, const kernels_constants *, const kernels_tensor *inputs, void *output, void *context);

// kernels_on_amd says whether the processor is one of AMD's.
bool kernels_on_amd(void);

#endif
