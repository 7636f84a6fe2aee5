// Every method, for the instruction set whose file includes this one.
//
// A convolution or a linear layer works on a block of output pixels at a time, in steps that
// pass their results through scratch memory small enough to stay in the cache.
//
//  1. Find the inputs that each pixel needs, its patch: addresses.h lists where they
//     lie, or gather.h copies them.
//  2. In int16 or int8, round the patches: rounding.h.
//  3. Multiply the patches by the filters: multiply.h.
//  4. Add the bias, apply the activation, and store: finish.h.
//
// Each file needs only those above it.

// clang-format off
#include "activations.h"
#include "transpose.h"
#include "finish.h"
#include "gather.h"
#include "multiply.h"
#include "addresses.h"
#include "rounding.h"
#include "transforms.h"
#include "byte_transforms.h"

#include "direct.h"
#include "bands.h"
#include "planar.h"
#include "winograd.h"
#include "sliding.h"
#include "depthwise.h"
#include "normalise.h"
#include "attention.h"
#include "bilinear.h"
#include "layout.h"

#include "pack.h"
// clang-format on

static void plan(job *j) {
	static void (*const plans[])(job *) = {
		[KERNELS_CONV] = plan_direct,
		[KERNELS_PLANAR_CONV] = plan_planar,
		[KERNELS_WINOGRAD_CONV] = plan_winograd,
		[KERNELS_DEPTHWISE_CONV] = plan_depthwise,
		[KERNELS_LINEAR] = plan_direct,
		[KERNELS_LAYER_NORM] = plan_normalise,
		[KERNELS_RMS_NORM] = plan_normalise,
		[KERNELS_ATTENTION] = plan_attention,
		[KERNELS_MAX_POOL] = plan_sliding,
		[KERNELS_AVERAGE_POOL] = plan_sliding,
		[KERNELS_BILINEAR] = plan_bilinear,
		[KERNELS_COPY] = plan_copy,
		[KERNELS_SHUFFLE] = plan_shuffle,
		[KERNELS_UNSHUFFLE] = plan_shuffle,
		[KERNELS_CHANNELS_FIRST] = plan_transpose,
		[KERNELS_CHANNELS_LAST] = plan_transpose,
	};
	const kernels_spec *spec = j->layer->spec;
	bool in_bands = spec->method == KERNELS_CONV && j->layer->rounds && !is_pointwise(spec);
	(in_bands ? plan_bands : plans[spec->method])(j);
}

const instruction_set INSTRUCTION_SET = {LANES, pack, plan};
